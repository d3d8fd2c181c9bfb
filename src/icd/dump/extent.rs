//! Where the data of a buffer or an image is in this process.

use std::io;
use std::ops::Range;

use ash::vk;
use rspirv::spirv::Dim;

use super::Refusal;
use crate::abi::{ImageDescriptor, MAX_LEVELS, Span};
use crate::host::process::OwnMemory;
use crate::image::format::{Class, Format};
use crate::image::layout::row_pitch;
use crate::image::state::{Swizzle, ViewState};
use crate::raster::Surface;
use crate::spirv_parse::Image;

#[derive(Clone, PartialEq)]
pub enum Extent {
    Bytes(Range<u64>),
    Texels(Box<Texels>),
}

#[derive(Clone, PartialEq)]
pub struct Texels {
    pub format: &'static Format,
    pub dim: Dim,
    pub is_arrayed: bool,
    pub size: [u32; 3],
    pub layers: u32,
    pub swizzle: [Swizzle; 4],
    /// For each level: its address, and the bytes from one row to the next.
    pub levels: Vec<[u64; 2]>,
    layer_pitch: u64,
    /// If it is a depth attachment: the stencil that goes with it.
    stencil: Option<Box<Self>>,
}

impl Extent {
    pub(super) fn of_span(Span { base, size }: Span) -> Result<Self, Refusal> {
        let bytes = (size > 0).then(|| Self::Bytes(base..base + u64::from(size)));
        bytes.ok_or(Refusal::Inexpressible("a null descriptor"))
    }

    pub(super) fn of_image(
        descriptor: &ImageDescriptor,
        image: Option<Image>,
        is_storage: bool,
    ) -> Result<Self, Refusal> {
        let (Some(view), Some(image)) = (ViewState::from_bits(descriptor.state), image) else {
            return Err(Refusal::Inexpressible("a null descriptor"));
        };
        Refusal::if_any([
            (image.multisampled, "the samples of an image"),
            (image.dim == Dim::DimSubpassData, "an input attachment"),
            (view.has_min_lod || view.shows_blocks, "so rare a kind of view"),
            (view.format.vk > vk::Format::D32_SFLOAT, "the format of an image"),
            (view.format.class == Class::Long, "64-bit texels"),
        ])?;
        let bytes = u64::from(view.format.bytes);
        let level = |number: usize| {
            let pitch = row_pitch((descriptor.extent[0] >> number).max(1), descriptor.row_padding);
            [descriptor.base + u64::from(descriptor.level_offsets[number]) * bytes, pitch * bytes]
        };
        let levels = if is_storage { 1 } else { (descriptor.levels as usize).min(MAX_LEVELS) };
        Ok(Self::Texels(Box::new(Texels {
            format: view.format,
            dim: image.dim,
            is_arrayed: image.arrayed,
            size: descriptor.extent,
            layers: descriptor.layers,
            swizzle: view.swizzle,
            levels: (0..levels).map(level).collect(),
            layer_pitch: u64::from(descriptor.layer_pitch) * bytes,
            stencil: None,
        })))
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(range) => range.end - range.start,
            Self::Texels(texels) => {
                texels.rows().map(|row| row.end - row.start).fold(0, u64::saturating_add)
            }
        }
    }

    /// Goes through the kernel, since a descriptor that the shader never reaches may lead to memory
    /// that has been freed.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let (process, mut bytes) = (OwnMemory::open()?, Vec::new());
        bytes.try_reserve_exact(self.size() as usize)?;
        let mut append = |row: Range<u64>| {
            let start = bytes.len();
            bytes.resize(start + (row.end - row.start) as usize, 0);
            process.read(row.start, &mut bytes[start..])
        };
        match self {
            Self::Bytes(range) => append(range.clone()),
            Self::Texels(texels) => texels.rows().try_for_each(append),
        }?;
        Ok(bytes)
    }
}

impl Texels {
    /// The first layer and sample of an attachment.
    pub fn of_surface(surface: &Surface, [width, height]: [u32; 2]) -> Option<Self> {
        Some(Self {
            format: Format::of(surface.format)?,
            dim: Dim::Dim2D,
            is_arrayed: false,
            size: [width, height, 1],
            layers: 1,
            swizzle: Swizzle::IDENTITY,
            levels: vec![[surface.address, surface.row_pitch]],
            layer_pitch: 0,
            stencil: None,
        })
    }

    pub fn with_stencil(self, stencil: Option<Self>) -> Self {
        Self { stencil: stencil.map(Box::new), ..self }
    }

    /// That of its format, with any stencil.
    pub fn format_name(&self) -> String {
        match self.stencil {
            Some(_) => {
                format!("{}_S8_UINT", self.format.name.replace("X8_", "").replace("_PACK32", ""))
            }
            None => self.format.name.into(),
        }
    }

    /// Level by level, and then layer by layer. The stencil comes last.
    fn rows(&self) -> impl Iterator<Item = Range<u64>> {
        [Some(self), self.stencil.as_deref()].into_iter().flatten().flat_map(|own| {
            own.levels.iter().zip(0..).flat_map(move |(&[address, pitch], level)| {
                let [width, height, depth] = own.size.map(|side| u64::from(side >> level).max(1));
                let layers =
                    (0..u64::from(own.layers)).map(move |layer| address + layer * own.layer_pitch);
                let starts = layers
                    .flat_map(move |first| (0..height * depth).map(move |row| first + row * pitch));
                starts.map(move |start| start..start + width * u64::from(own.format.bytes))
            })
        })
    }
}
