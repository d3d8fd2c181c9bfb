//! Samplers.

use ash::vk::{self, BorderColor};

use super::conversion::YcbcrConversion;
use crate::abi::SamplerDescriptor;
use crate::icd::device::Device;
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, Object, Out, Owned, Ref, Valid};
use crate::image::state::SamplerState;

pub struct Sampler {
    pub descriptor: SamplerDescriptor,
    /// Its name in the device's catalog.
    pub id: u64,
}

impl Object for Sampler {
    type Handle = vk::Sampler;
}

pub fn create(
    device: Ref<Device>,
    info: Valid<vk::SamplerCreateInfo>,
    _: Allocator,
    out: Out<vk::Sampler>,
) -> Result<()> {
    let id = device.catalog.id(
        info,
        info.flags.contains(vk::SamplerCreateFlags::DESCRIPTOR_BUFFER_CAPTURE_REPLAY_EXT),
    );
    out.create(Sampler { descriptor: descriptor(info), id });
    Ok(())
}

pub fn destroy(device: Ref<Device>, sampler: Owned<Sampler>, _: Allocator) {
    sampler.0.inspect(|sampler| device.catalog.remove(sampler.id));
}

pub fn descriptor(info: Valid<vk::SamplerCreateInfo>) -> SamplerDescriptor {
    let reduction = info.next::<vk::SamplerReductionModeCreateInfo>();
    let state = SamplerState {
        magnifies_linearly: info.mag_filter == vk::Filter::LINEAR,
        minifies_linearly: info.min_filter == vk::Filter::LINEAR,
        blends_levels: info.mipmap_mode == vk::SamplerMipmapMode::LINEAR,
        is_anisotropic: info.anisotropy_enable != vk::FALSE && info.max_anisotropy > 1.0,
        is_unnormalized: info.unnormalized_coordinates != vk::FALSE,
        has_seams: info.flags.contains(vk::SamplerCreateFlags::NON_SEAMLESS_CUBE_MAP_EXT),
        address_modes: [info.address_mode_u, info.address_mode_v, info.address_mode_w],
        compare: if info.compare_enable != vk::FALSE {
            info.compare_op
        } else {
            vk::CompareOp::ALWAYS
        },
        reduction: reduction.map(|info| info.reduction_mode).unwrap_or_default(),
        conversion: YcbcrConversion::of(info).map(|it| it.state).unwrap_or_default(),
    };
    SamplerDescriptor {
        state: state.to_bits(),
        lod_bias: info.mip_lod_bias,
        min_lod: info.min_lod,
        max_lod: info.max_lod,
        border: border(info),
        max_anisotropy: info.max_anisotropy,
    }
}

fn border(info: Valid<vk::SamplerCreateInfo>) -> [u32; 4] {
    let one = 1f32.to_bits();
    match info.border_color {
        BorderColor::FLOAT_OPAQUE_BLACK => [0, 0, 0, one],
        BorderColor::INT_OPAQUE_BLACK => [0, 0, 0, 1],
        BorderColor::FLOAT_OPAQUE_WHITE => [one; 4],
        BorderColor::INT_OPAQUE_WHITE => [1; 4],
        BorderColor::FLOAT_CUSTOM_EXT | BorderColor::INT_CUSTOM_EXT => {
            let custom = info.next::<vk::SamplerCustomBorderColorCreateInfoEXT>();
            custom.map_or([0; 4], |custom| color_bits(&custom.custom_border_color))
        }
        _ => [0; 4],
    }
}

/// The bits of each component, whichever type they have.
pub fn color_bits(color: &vk::ClearColorValue) -> [u32; 4] {
    // SAFETY: every member of the union is four plain words.
    unsafe { color.uint32 }
}
