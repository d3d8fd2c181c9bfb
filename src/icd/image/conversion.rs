//! Sampler Y′CbCr conversions. A view takes the swizzle from one, and a sampler the rest.

use ash::vk::{self, ChromaLocation, TaggedStructure};

use crate::icd::device::Device;
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, Object, Out, Ref, Valid, members};
use crate::image::state::Conversion;

#[derive(Clone, Copy)]
pub struct YcbcrConversion {
    pub state: Conversion,
    pub components: vk::ComponentMapping,
}

impl Object for YcbcrConversion {
    type Handle = vk::SamplerYcbcrConversion;
}

members! {
    vk::SamplerYcbcrConversionInfo<'a> { conversion: Option<Ref<'a, YcbcrConversion>> = conversion }
}

impl YcbcrConversion {
    /// The one that a structure's chain names.
    pub fn of(info: Valid<impl TaggedStructure>) -> Option<Self> {
        info.next::<vk::SamplerYcbcrConversionInfo>()?.conversion().map(|conversion| *conversion)
    }
}

pub fn create(
    _: Ref<Device>,
    info: Valid<vk::SamplerYcbcrConversionCreateInfo>,
    _: Allocator,
    out: Out<vk::SamplerYcbcrConversion>,
) -> Result<()> {
    super::format(info.format)?;
    let locations = [info.x_chroma_offset, info.y_chroma_offset];
    let state = Conversion {
        model: info.ycbcr_model,
        has_narrow_range: info.ycbcr_range == vk::SamplerYcbcrRange::ITU_NARROW,
        is_cosited: locations.map(|location| location == ChromaLocation::COSITED_EVEN),
        filters_linearly: info.chroma_filter == vk::Filter::LINEAR,
    };
    out.create(YcbcrConversion { state, components: info.components });
    Ok(())
}
