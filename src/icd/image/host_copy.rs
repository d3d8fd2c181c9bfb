//! `VK_EXT_host_image_copy`: the transfers of a command buffer, run at once.

use std::ffi::c_void;

use ash::vk::{self, HostImageCopyFlagsEXT as Flags, ImageLayout};

use super::Image;
use super::commands::plan_copy;
use super::regions::{self, Corner, Direction, Linear};
use crate::exec::Scratch;
use crate::exec::transfer::images::Transfer;
use crate::host::memory::Region;
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Count, List, Ref, Valid, members};
use crate::profile::{self, Part};

/// A layout changes nothing about how an image is stored, so these are all that the device has.
pub const LAYOUTS: [ImageLayout; 19] = [
    ImageLayout::GENERAL,
    ImageLayout::COLOR_ATTACHMENT_OPTIMAL,
    ImageLayout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
    ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL,
    ImageLayout::SHADER_READ_ONLY_OPTIMAL,
    ImageLayout::TRANSFER_SRC_OPTIMAL,
    ImageLayout::TRANSFER_DST_OPTIMAL,
    ImageLayout::PREINITIALIZED,
    ImageLayout::DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL,
    ImageLayout::DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL,
    ImageLayout::DEPTH_ATTACHMENT_OPTIMAL,
    ImageLayout::DEPTH_READ_ONLY_OPTIMAL,
    ImageLayout::STENCIL_ATTACHMENT_OPTIMAL,
    ImageLayout::STENCIL_READ_ONLY_OPTIMAL,
    ImageLayout::READ_ONLY_OPTIMAL,
    ImageLayout::ATTACHMENT_OPTIMAL,
    ImageLayout::ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT,
    ImageLayout::RENDERING_LOCAL_READ_KHR,
    ImageLayout::PRESENT_SRC_KHR,
];

members! {
    vk::HostImageLayoutTransitionInfoEXT<'a> { image: Ref<'a, Image> = image }
    vk::CopyMemoryToImageInfoEXT<'a> {
        image: Ref<'a, Image> = dst_image,
        regions: &'a [vk::MemoryToImageCopyEXT<'a>] = p_regions[region_count],
    }
    vk::CopyImageToMemoryInfoEXT<'a> {
        image: Ref<'a, Image> = src_image,
        regions: &'a [vk::ImageToMemoryCopyEXT<'a>] = p_regions[region_count],
    }
    vk::CopyImageToImageInfoEXT<'a> {
        source: Ref<'a, Image> = src_image,
        target: Ref<'a, Image> = dst_image,
        regions: &'a [vk::ImageCopy2<'a>] = p_regions[region_count],
    }
}

pub fn copy_memory_to_image(
    device: Ref<Device>,
    info: Valid<vk::CopyMemoryToImageInfoEXT>,
) -> Result<()> {
    let image = info.image();
    info.regions().iter().try_for_each(|region| {
        let linear = host_memory(
            region.p_host_pointer,
            [region.memory_row_length, region.memory_image_height],
            info.flags,
        );
        let corner = Corner {
            image: &image,
            subresource: region.image_subresource,
            offset: region.image_offset,
        };
        run(&device, regions::copy_linear(linear, corner, region.image_extent, Direction::ToImage)?)
    })
}

pub fn copy_image_to_memory(
    device: Ref<Device>,
    info: Valid<vk::CopyImageToMemoryInfoEXT>,
) -> Result<()> {
    let image = info.image();
    info.regions().iter().try_for_each(|region| {
        let linear = host_memory(
            region.p_host_pointer,
            [region.memory_row_length, region.memory_image_height],
            info.flags,
        );
        let corner = Corner {
            image: &image,
            subresource: region.image_subresource,
            offset: region.image_offset,
        };
        run(
            &device,
            regions::copy_linear(linear, corner, region.image_extent, Direction::FromImage)?,
        )
    })
}

pub fn copy_image_to_image(
    device: Ref<Device>,
    info: Valid<vk::CopyImageToImageInfoEXT>,
) -> Result<()> {
    info.regions()
        .iter()
        .try_for_each(|region| run(&device, plan_copy(&info.source(), &info.target(), region)?))
}

pub fn transition_layouts(
    device: Ref<Device>,
    _: Count,
    transitions: List<vk::HostImageLayoutTransitionInfoEXT>,
) -> Result<()> {
    transitions.iter().try_for_each(|it| {
        run(&device, regions::leave_layout(&it.image(), &it.subresource_range, it.old_layout)?)
    })
}

/// The application does not say how long its memory is: only that it is long enough.
fn host_memory(start: *const c_void, lengths: [u32; 2], flags: Flags) -> Linear {
    let memory = Region::unbounded(start.expose_provenance() as u64);
    Linear { memory, lengths: (!flags.contains(Flags::MEMCPY)).then_some(lengths) }
}

fn run(device: &Device, transfers: Vec<Transfer>) -> Result<()> {
    let _scope = profile::enter(Part::Transfer);
    let scratch =
        Scratch::new(&device.pool, 0).map_err(|error| Error::HostMemory("a copy", error))?;
    for transfer in transfers {
        // SAFETY: the application keeps both sides alive and to itself, and none of these is a blit.
        unsafe { transfer.run(&device.pool, &scratch) }?;
        if let Some(shadows) = &device.checker.shadows {
            transfer.sides().1.iter().for_each(|row| shadows.mark_written(row));
        }
    }
    Ok(())
}
