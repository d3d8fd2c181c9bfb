//! The `vkCmd*` entry points for images. An older one converts its regions to the newest form.

use ash::vk::{self, ImageLayout};

use super::Image;
use super::regions::{self, Corner, Direction, Linear};
use super::sampler::color_bits;
use crate::exec::transfer::images::Transfer;
use crate::icd::buffer::Buffer;
use crate::icd::command::{Command, CommandBuffer};
use crate::icd::error::Result;
use crate::icd::ffi::{Count, List, Ref, Unused, Valid, members};
use crate::icd::newer::vk::ResolveImageModeInfoKHR;
use crate::image::blit::Method;

/// A layout changes nothing about how an image is stored.
type UnusedLayout = Unused<ImageLayout>;

/// The newer structure with the same members.
macro_rules! upgrade {
    ($old:expr => $new:ident { $($member:ident),* }) => {
        &vk::$new { $($member: $old.$member,)* ..Default::default() }
    };
}

members! {
    vk::CopyImageInfo2<'a> {
        source: Ref<'a, Image> = src_image,
        target: Ref<'a, Image> = dst_image,
        regions: &'a [vk::ImageCopy2<'a>] = p_regions[region_count],
    }
    vk::BlitImageInfo2<'a> {
        source: Ref<'a, Image> = src_image,
        target: Ref<'a, Image> = dst_image,
        regions: &'a [vk::ImageBlit2<'a>] = p_regions[region_count],
    }
    vk::ResolveImageInfo2<'a> {
        source: Ref<'a, Image> = src_image,
        target: Ref<'a, Image> = dst_image,
        regions: &'a [vk::ImageResolve2<'a>] = p_regions[region_count],
    }
    vk::CopyBufferToImageInfo2<'a> {
        buffer: Ref<'a, Buffer> = src_buffer,
        image: Ref<'a, Image> = dst_image,
        regions: &'a [vk::BufferImageCopy2<'a>] = p_regions[region_count],
    }
    vk::CopyImageToBufferInfo2<'a> {
        image: Ref<'a, Image> = src_image,
        buffer: Ref<'a, Buffer> = dst_buffer,
        regions: &'a [vk::BufferImageCopy2<'a>] = p_regions[region_count],
    }
    vk::ImageMemoryBarrier<'a> { image: Ref<'a, Image> = image }
    vk::ImageMemoryBarrier2<'a> { image: Ref<'a, Image> = image }
    vk::DependencyInfo<'a> {
        images: List<'a, vk::ImageMemoryBarrier2<'a>> =
            p_image_memory_barriers[image_memory_barrier_count],
    }
}

pub fn record<T>(
    commands: &CommandBuffer,
    regions: &[T],
    plan: impl Fn(&T) -> Result<Vec<Transfer>>,
) {
    commands.record_with(|recorder| {
        regions.iter().try_for_each(|region| {
            plan(region)?
                .into_iter()
                .try_for_each(|transfer| recorder.push(Command::Transfer(Box::new(transfer))))
        })
    });
}

pub fn copy_image(
    commands: Ref<CommandBuffer>,
    source: Ref<Image>,
    _: UnusedLayout,
    target: Ref<Image>,
    _: UnusedLayout,
    _: Count,
    regions: &[vk::ImageCopy],
) {
    record(&commands, regions, |old| {
        let region = upgrade!(old => ImageCopy2 { src_subresource, src_offset, dst_subresource, dst_offset, extent });
        plan_copy(&source, &target, region)
    });
}

pub fn copy_image2(commands: Ref<CommandBuffer>, info: Valid<vk::CopyImageInfo2>) {
    record(&commands, info.regions(), |region| plan_copy(&info.source(), &info.target(), region));
}

pub(super) fn plan_copy(
    source: &Image,
    target: &Image,
    region: &vk::ImageCopy2,
) -> Result<Vec<Transfer>> {
    regions::copy_between_images(
        Corner { image: source, subresource: region.src_subresource, offset: region.src_offset },
        Corner { image: target, subresource: region.dst_subresource, offset: region.dst_offset },
        region.extent,
    )
}

pub fn copy_buffer_to_image(
    commands: Ref<CommandBuffer>,
    buffer: Ref<Buffer>,
    image: Ref<Image>,
    _: UnusedLayout,
    _: Count,
    regions: &[vk::BufferImageCopy],
) {
    record(&commands, regions, |old| {
        plan_old_buffer_copy(&buffer, &image, old, Direction::ToImage)
    });
}

pub fn copy_image_to_buffer(
    commands: Ref<CommandBuffer>,
    image: Ref<Image>,
    _: UnusedLayout,
    buffer: Ref<Buffer>,
    _: Count,
    regions: &[vk::BufferImageCopy],
) {
    record(&commands, regions, |old| {
        plan_old_buffer_copy(&buffer, &image, old, Direction::FromImage)
    });
}

pub fn copy_buffer_to_image2(
    commands: Ref<CommandBuffer>,
    info: Valid<vk::CopyBufferToImageInfo2>,
) {
    record(&commands, info.regions(), |region| {
        plan_buffer_copy(&info.buffer(), &info.image(), region, Direction::ToImage)
    });
}

pub fn copy_image_to_buffer2(
    commands: Ref<CommandBuffer>,
    info: Valid<vk::CopyImageToBufferInfo2>,
) {
    record(&commands, info.regions(), |region| {
        plan_buffer_copy(&info.buffer(), &info.image(), region, Direction::FromImage)
    });
}

fn plan_old_buffer_copy(
    buffer: &Buffer,
    image: &Image,
    old: &vk::BufferImageCopy,
    direction: Direction,
) -> Result<Vec<Transfer>> {
    let region = upgrade!(old => BufferImageCopy2 {
        buffer_offset, buffer_row_length, buffer_image_height, image_subresource, image_offset,
        image_extent
    });
    plan_buffer_copy(buffer, image, region, direction)
}

fn plan_buffer_copy(
    buffer: &Buffer,
    image: &Image,
    region: &vk::BufferImageCopy2,
    direction: Direction,
) -> Result<Vec<Transfer>> {
    let linear = Linear {
        memory: buffer.slice(region.buffer_offset, vk::WHOLE_SIZE),
        lengths: Some([region.buffer_row_length, region.buffer_image_height]),
    };
    let corner =
        Corner { image, subresource: region.image_subresource, offset: region.image_offset };
    regions::copy_linear(linear, corner, region.image_extent, direction)
}

#[expect(clippy::too_many_arguments, reason = "the prototype is Vulkan's")]
pub fn blit_image(
    commands: Ref<CommandBuffer>,
    source: Ref<Image>,
    _: UnusedLayout,
    target: Ref<Image>,
    _: UnusedLayout,
    _: Count,
    regions: &[vk::ImageBlit],
    filter: vk::Filter,
) {
    record(&commands, regions, |old| {
        let region = upgrade!(old => ImageBlit2 { src_subresource, src_offsets, dst_subresource, dst_offsets });
        plan_blit(&commands, &source, &target, region, filter)
    });
}

pub fn blit_image2(commands: Ref<CommandBuffer>, info: Valid<vk::BlitImageInfo2>) {
    record(&commands, info.regions(), |region| {
        plan_blit(&commands, &info.source(), &info.target(), region, info.filter)
    });
}

fn plan_blit(
    commands: &CommandBuffer,
    source: &Image,
    target: &Image,
    region: &vk::ImageBlit2,
    filter: vk::Filter,
) -> Result<Vec<Transfer>> {
    let span = |image, subresource, [offset, end]: [vk::Offset3D; 2]| {
        (Corner { image, subresource, offset }, end)
    };
    regions::blit(
        commands.codegen,
        span(source, region.src_subresource, region.src_offsets),
        span(target, region.dst_subresource, region.dst_offsets),
        if filter == vk::Filter::LINEAR { Method::Linear } else { Method::Nearest },
    )
}

pub fn resolve_image(
    commands: Ref<CommandBuffer>,
    source: Ref<Image>,
    _: UnusedLayout,
    target: Ref<Image>,
    _: UnusedLayout,
    _: Count,
    regions: &[vk::ImageResolve],
) {
    record(&commands, regions, |old| {
        let region = upgrade!(old => ImageResolve2 { src_subresource, src_offset, dst_subresource, dst_offset, extent });
        plan_resolve(&commands, &source, &target, region, vk::ResolveModeFlags::AVERAGE)
    });
}

pub fn resolve_image2(commands: Ref<CommandBuffer>, info: Valid<vk::ResolveImageInfo2>) {
    use vk::ImageAspectFlags as Aspect;
    let modes = info.next::<ResolveImageModeInfoKHR>();
    let [mode, stencil_mode] = modes.map_or([vk::ResolveModeFlags::AVERAGE; 2], |it| {
        [it.resolve_mode, it.stencil_resolve_mode]
    });
    for (aspect, mode) in
        [(Aspect::COLOR, mode), (Aspect::DEPTH, mode), (Aspect::STENCIL, stencil_mode)]
    {
        record(&commands, info.regions(), |&(mut region)| {
            if !region.src_subresource.aspect_mask.contains(aspect) {
                return Ok(Vec::new());
            }
            (region.src_subresource.aspect_mask, region.dst_subresource.aspect_mask) =
                (aspect, aspect);
            plan_resolve(&commands, &info.source(), &info.target(), &region, mode)
        });
    }
}

fn plan_resolve(
    commands: &CommandBuffer,
    source: &Image,
    target: &Image,
    region: &vk::ImageResolve2,
    mode: vk::ResolveModeFlags,
) -> Result<Vec<Transfer>> {
    let vk::Extent3D { width, height, depth } = region.extent;
    let span = |image, subresource, offset: vk::Offset3D| {
        let [x, y, z] = [(offset.x, width), (offset.y, height), (offset.z, depth)]
            .map(|(start, length)| start.saturating_add_unsigned(length));
        (Corner { image, subresource, offset }, vk::Offset3D { x, y, z })
    };
    regions::blit(
        commands.codegen,
        span(source, region.src_subresource, region.src_offset),
        span(target, region.dst_subresource, region.dst_offset),
        Method::Resolve(source.layout.shape.samples, mode),
    )
}

pub fn clear_color_image(
    commands: Ref<CommandBuffer>,
    image: Ref<Image>,
    _: UnusedLayout,
    color: Valid<vk::ClearColorValue>,
    _: Count,
    ranges: &[vk::ImageSubresourceRange],
) {
    record(&commands, ranges, |range| regions::clear(&image, range, |_| color_bits(&color)));
}

pub fn clear_depth_stencil_image(
    commands: Ref<CommandBuffer>,
    image: Ref<Image>,
    _: UnusedLayout,
    value: Valid<vk::ClearDepthStencilValue>,
    _: Count,
    ranges: &[vk::ImageSubresourceRange],
) {
    let of_aspect = |aspect| match aspect {
        vk::ImageAspectFlags::DEPTH => [value.depth.to_bits(); 4],
        _ => [value.stencil & 0xFF; 4],
    };
    record(&commands, ranges, |range| regions::clear(&image, range, of_aspect));
}

/// Records the layout transitions of image barriers.
pub fn barriers(commands: &CommandBuffer, barriers: List<vk::ImageMemoryBarrier>) {
    for barrier in barriers.iter() {
        leave_layout(commands, &barrier.image(), barrier.subresource_range, barrier.old_layout);
    }
}

/// Like [`barriers`]. Equal layouts mean no transition.
pub fn barriers2(commands: &CommandBuffer, info: Valid<vk::DependencyInfo>) {
    for barrier in info.images().iter().filter(|it| it.old_layout != it.new_layout) {
        leave_layout(commands, &barrier.image(), barrier.subresource_range, barrier.old_layout);
    }
}

pub fn leave_layout(
    commands: &CommandBuffer,
    image: &Image,
    range: vk::ImageSubresourceRange,
    layout: ImageLayout,
) {
    if image.layout.shape.format.codec().is_some() {
        record(commands, &[range], |range| regions::leave_layout(image, range, layout));
    }
}
