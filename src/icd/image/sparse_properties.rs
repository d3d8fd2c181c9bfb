//! The questions about images with sparse residency.

use ash::vk::{self, SparseImageMemoryRequirements as Requirements};

use super::{Image, formats};
use crate::icd::device::Device;
use crate::icd::ffi::{Capacity, Enumeration, Ref, Valid, members};
use crate::icd::physical_device::PhysicalDevice;
use crate::image::format::Format;
use crate::image::sparse::{BLOCK_BYTES, Blocks};

members! {
    vk::ImageSparseMemoryRequirementsInfo2<'a> { image: Ref<'a, Image> = image }
}

#[expect(clippy::too_many_arguments, reason = "the prototype is Vulkan's")]
pub fn of_format(
    _: Ref<PhysicalDevice>,
    format: vk::Format,
    ty: vk::ImageType,
    samples: vk::SampleCountFlags,
    usage: vk::ImageUsageFlags,
    tiling: vk::ImageTiling,
    _: Capacity,
    out: Enumeration<vk::SparseImageFormatProperties>,
) {
    let info = vk::PhysicalDeviceSparseImageFormatInfo2 {
        format,
        ty,
        samples,
        usage,
        tiling,
        ..Default::default()
    };
    let _ = out.set(format_properties(&info));
}

pub fn of_format2(
    _: Ref<PhysicalDevice>,
    info: Valid<vk::PhysicalDeviceSparseImageFormatInfo2>,
    _: Capacity,
    out: Enumeration<vk::SparseImageFormatProperties2>,
) {
    let _ = out.set_chained(
        format_properties(&info)
            .map(|it| vk::SparseImageFormatProperties2::default().properties(it)),
    );
}

pub fn of_image(_: Ref<Device>, image: Ref<Image>, _: Capacity, out: Enumeration<Requirements>) {
    let _ = out.set(requirements(&image));
}

pub fn of_image2(
    _: Ref<Device>,
    info: Valid<vk::ImageSparseMemoryRequirementsInfo2>,
    _: Capacity,
    out: Enumeration<vk::SparseImageMemoryRequirements2>,
) {
    set_chained(out, requirements(&info.image()));
}

pub fn of_description(
    _: Ref<Device>,
    info: Valid<vk::DeviceImageMemoryRequirements>,
    _: Capacity,
    out: Enumeration<vk::SparseImageMemoryRequirements2>,
) {
    set_chained(out, Image::new(&info.create_info()).ok().as_ref().and_then(requirements));
}

fn set_chained(
    out: Enumeration<vk::SparseImageMemoryRequirements2>,
    requirements: Option<Requirements>,
) {
    let _ = out.set_chained(
        requirements
            .map(|it| vk::SparseImageMemoryRequirements2::default().memory_requirements(it)),
    );
}

fn format_properties(
    info: &vk::PhysicalDeviceSparseImageFormatInfo2,
) -> Option<vk::SparseImageFormatProperties> {
    let &vk::PhysicalDeviceSparseImageFormatInfo2 { format, ty, samples, usage, tiling, .. } = info;
    let flags = vk::ImageCreateFlags::SPARSE_BINDING | vk::ImageCreateFlags::SPARSE_RESIDENCY;
    let image = vk::PhysicalDeviceImageFormatInfo2 {
        format,
        ty,
        tiling,
        usage,
        flags,
        ..Default::default()
    };
    let is_supported = formats::image_properties(&image)?.sample_counts.contains(samples);
    granularity(Format::of(format)?, ty).filter(|_| is_supported)
}

fn granularity(format: &Format, ty: vk::ImageType) -> Option<vk::SparseImageFormatProperties> {
    let [width, height, depth] = Blocks::shape(format, ty == vk::ImageType::TYPE_3D)?;
    let extent =
        vk::Extent3D { width: width * format.block[0], height: height * format.block[1], depth };
    Some(
        vk::SparseImageFormatProperties::default()
            .aspect_mask(format.aspects())
            .image_granularity(extent),
    )
}

fn requirements(image: &Image) -> Option<Requirements> {
    let blocks = image.blocks()?;
    let (level, tail) = blocks.tail();
    Some(Requirements {
        format_properties: granularity(image.layout.shape.format, image.ty)?,
        image_mip_tail_first_lod: level,
        image_mip_tail_size: (tail.end - tail.start) * BLOCK_BYTES,
        image_mip_tail_offset: tail.start * BLOCK_BYTES,
        image_mip_tail_stride: blocks.per_layer * BLOCK_BYTES,
    })
}
