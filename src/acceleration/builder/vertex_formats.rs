//! The formats that the vertices of a structure may have.

use ash::vk::Format;

use crate::host::memory::Readable;

/// A fourth component is ignored, and a missing third is zero.
#[derive(Clone, Copy)]
pub struct VertexFormat {
    component: Component,
    has_z: bool,
}

#[derive(Clone, Copy)]
enum Component {
    Float,
    Double,
    Half,
    Snorm16,
    Unorm16,
    Snorm8,
    Unorm8,
    Unorm10,
}

impl VertexFormat {
    pub fn of(format: Format) -> Option<Self> {
        use {Component::*, Format as F};
        let formats = [
            (Float, [F::R32G32_SFLOAT, F::R32G32B32_SFLOAT, F::R32G32B32A32_SFLOAT]),
            (Double, [F::R64G64_SFLOAT, F::R64G64B64_SFLOAT, F::R64G64B64A64_SFLOAT]),
            (Half, [F::R16G16_SFLOAT, F::R16G16B16_SFLOAT, F::R16G16B16A16_SFLOAT]),
            (Snorm16, [F::R16G16_SNORM, F::R16G16B16_SNORM, F::R16G16B16A16_SNORM]),
            (Unorm16, [F::R16G16_UNORM, F::R16G16B16_UNORM, F::R16G16B16A16_UNORM]),
            (Snorm8, [F::R8G8_SNORM, F::R8G8B8_SNORM, F::R8G8B8A8_SNORM]),
            (Unorm8, [F::R8G8_UNORM, F::R8G8B8_UNORM, F::R8G8B8A8_UNORM]),
        ];
        if format == F::A2B10G10R10_UNORM_PACK32 {
            return Some(Self { component: Unorm10, has_z: true });
        }
        formats.into_iter().find_map(|(component, formats)| {
            Some(Self { component, has_z: formats.iter().position(|&it| it == format)? > 0 })
        })
    }

    /// `None` if the vertex is outside its buffer.
    #[inline(always)]
    pub(super) fn read(self, memory: Readable, offset: u64) -> Option<[f32; 3]> {
        match (self.component, self.has_z) {
            (Component::Float, true) => memory.read(offset),
            _ => self.convert(memory.slice(offset, u64::MAX)),
        }
    }

    fn convert(self, vertex: Readable) -> Option<[f32; 3]> {
        let component = |at: u64| {
            Some(match self.component {
                Component::Float => vertex.read(4 * at)?,
                Component::Double => vertex.read::<f64>(8 * at)? as f32,
                Component::Half => half::f16::from_bits(vertex.read(2 * at)?).to_f32(),
                Component::Snorm16 => (f32::from(vertex.read::<i16>(2 * at)?) / 32767.0).max(-1.0),
                Component::Unorm16 => f32::from(vertex.read::<u16>(2 * at)?) / 65535.0,
                Component::Snorm8 => (f32::from(vertex.read::<i8>(at)?) / 127.0).max(-1.0),
                Component::Unorm8 => f32::from(vertex.read::<u8>(at)?) / 255.0,
                Component::Unorm10 => (vertex.read::<u32>(0)? >> (10 * at) & 1023) as f32 / 1023.0,
            })
        };
        Some([component(0)?, component(1)?, if self.has_z { component(2)? } else { 0.0 }])
    }
}
