//! Images. Each mirrors a buffer: it is filled from that before a command, and copied back after.

use anyhow::{Context, Result, ensure};
use ash::{Device as Api, vk};

use super::buffer::Buffer;
use super::device::{Device, Owned, Unsupported};
use crate::format::Format;

/// The only layout that is used, since it serves every purpose.
pub(super) const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;

#[derive(Clone, Debug)]
pub struct ImageInfo {
    pub format: Format,
    pub view_type: vk::ImageViewType,
    pub extent: [u32; 3],
    pub layers: u32,
    pub levels: Levels,
    /// With more than one, the image keeps its contents to itself, and starts as zeros.
    pub samples: u32,
    /// Transfers are always allowed.
    pub usage: vk::ImageUsageFlags,
    /// Of its views.
    pub swizzle: vk::ComponentMapping,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Levels {
    /// This many, each mirroring the start of the buffer, as in Amber.
    Mirrored(u32),
    /// This many, one after another in the buffer.
    Stored(u32),
    /// A whole chain, filtered down from the first level.
    Generated,
}

impl ImageInfo {
    /// With one level, one layer and one sample.
    pub fn flat(format: Format, [width, height]: [u32; 2], usage: vk::ImageUsageFlags) -> Self {
        let (view_type, extent) = (vk::ImageViewType::TYPE_2D, [width, height, 1]);
        let levels = Levels::Mirrored(1);
        ImageInfo {
            format,
            view_type,
            extent,
            layers: 1,
            levels,
            samples: 1,
            usage,
            swizzle: Default::default(),
        }
    }

    /// In the first level.
    pub fn texels(&self) -> usize {
        self.extent.iter().fold(self.layers as usize, |n, &side| n.saturating_mul(side as usize))
    }

    /// The size of its buffer, where all stencil values follow all depths.
    pub fn bytes(&self) -> usize {
        let stencil = usize::from(self.aspects().count() > 1);
        self.stored_texels().saturating_mul(self.format.texel_bytes() + stencil)
    }

    /// Those that its buffer has.
    pub fn stored_texels(&self) -> usize {
        if let Levels::Stored(count) = self.levels {
            self.texels_before(count)
        } else {
            self.texels()
        }
    }

    fn texels_before(&self, level: u32) -> usize {
        let of_level = |level| {
            let vk::Extent3D { width, height, depth } = self.level_extent(level);
            ImageInfo { extent: [width, height, depth], ..self.clone() }.texels()
        };
        (0..level.min(u32::BITS)).map(of_level).fold(0, usize::saturating_add)
    }

    pub fn level_count(&self) -> u32 {
        match self.levels {
            Levels::Mirrored(count) | Levels::Stored(count) => count,
            Levels::Generated => self.most_levels(),
        }
    }

    fn most_levels(&self) -> u32 {
        self.extent.into_iter().fold(1, u32::max).ilog2() + 1
    }

    fn level_extent(&self, level: u32) -> vk::Extent3D {
        let [width, height, depth] = self.extent.map(|side| (side >> level).max(1));
        vk::Extent3D { width, height, depth }
    }

    /// Depth comes before stencil.
    pub(super) fn aspects(&self) -> impl Iterator<Item = vk::ImageAspectFlags> {
        use vk::ImageAspectFlags as Aspect;
        let all = [Aspect::COLOR, Aspect::DEPTH, Aspect::STENCIL];
        all.into_iter().filter(|&aspect| self.format.aspects().contains(aspect))
    }

    fn create_info(&self) -> vk::ImageCreateInfo<'static> {
        use vk::{ImageCreateFlags as Flags, ImageType as Type, ImageViewType as View};
        let (image_type, flags) = match self.view_type {
            View::TYPE_1D | View::TYPE_1D_ARRAY => (Type::TYPE_1D, Flags::empty()),
            View::TYPE_3D => (Type::TYPE_3D, Flags::empty()),
            View::CUBE | View::CUBE_ARRAY => (Type::TYPE_2D, Flags::CUBE_COMPATIBLE),
            _ => (Type::TYPE_2D, Flags::empty()),
        };
        let ImageInfo { format, layers, samples, usage, .. } = self;
        vk::ImageCreateInfo::default()
            .flags(flags)
            .image_type(image_type)
            .format(format.vk)
            .extent(self.level_extent(0))
            .mip_levels(self.level_count())
            .array_layers(*layers)
            .samples(vk::SampleCountFlags::from_raw(*samples))
            .usage(*usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST)
    }

    /// Whether the device can make the image.
    pub fn check(&self, device: &Device) -> Result<()> {
        let ImageInfo { format, extent: [width, height, depth], layers, samples, usage, .. } = self;
        let info = self.create_info();
        let limits = device.image_limits(&info);
        let limits = limits.ok_or_else(|| Unsupported(format!("{format} images for {usage:?}")))?;
        if !limits.sample_counts.contains(info.samples) {
            return Err(Unsupported(format!("{format} images with {samples} samples")).into());
        }
        let vk::Extent3D { width: x, height: y, depth: z } = limits.max_extent;
        ensure!(
            (1..=x).contains(width) && (1..=y).contains(height) && (1..=z).contains(depth),
            "a size of {width}x{height}x{depth}; the device allows from 1x1x1 to {x}x{y}x{z}"
        );
        let is_cube = info.flags.contains(vk::ImageCreateFlags::CUBE_COMPATIBLE);
        ensure!(!is_cube || width == height && layers % 6 == 0, "a cube has six square faces");
        let most = limits.max_array_layers;
        ensure!(*layers <= most, "{layers} layers; the device's limit is {most}");
        let (levels, most) = (info.mip_levels, if *samples > 1 { 1 } else { self.most_levels() });
        ensure!((1..=most).contains(&levels), "{levels} mip levels; the image can have {most}");
        if self.levels == Levels::Generated {
            use vk::FormatFeatureFlags as Feature;
            let needed =
                Feature::BLIT_SRC | Feature::BLIT_DST | Feature::SAMPLED_IMAGE_FILTER_LINEAR;
            let offered = device.format_properties(format.vk).optimal_tiling_features;
            let can_blit =
                offered.contains(needed) && format.aspects() == vk::ImageAspectFlags::COLOR;
            ensure!(can_blit, Unsupported(format!("the filtering of {format} into mip levels")));
        }
        Ok(())
    }
}

pub(super) struct Image<'d> {
    pub info: ImageInfo,
    image: Owned<'d, vk::Image>,
    _memory: Owned<'d, vk::DeviceMemory>,
}

/// The levels of a buffer's image that a command uses.
#[derive(Clone, Copy)]
pub(super) struct ImageUse {
    pub buffer: usize,
    pub base_level: u32,
    /// One that is written has a single level.
    pub written: bool,
}

impl<'d> Image<'d> {
    pub fn new(device: &'d Device, info: &ImageInfo) -> Result<Image<'d>> {
        info.check(device)?;
        let (api, create_info) = (&device.api, info.create_info());
        // SAFETY: the device supports the image, and the memory is chosen to fit it.
        let image = unsafe {
            let image = device.create(Api::create_image, Api::destroy_image, &create_info);
            let image = image.context("cannot create the image")?;
            let needs = api.get_image_memory_requirements(image.handle);
            let memory =
                device.allocate(needs, vk::MemoryPropertyFlags::empty(), Default::default())?;
            api.bind_image_memory(image.handle, memory.handle, 0)?;
            Image { info: info.clone(), image, _memory: memory }
        };
        image.initialize()?;
        Ok(image)
    }

    fn initialize(&self) -> Result<()> {
        let Owned { device, handle, .. } = self.image;
        let (api, all) = (&device.api, self.range(0, vk::REMAINING_MIP_LEVELS));
        let barrier = vk::ImageMemoryBarrier::default()
            .dst_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .new_layout(LAYOUT)
            .image(handle)
            .subresource_range(all);
        let (stage, flags) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::DependencyFlags::empty());
        // SAFETY: the image is new, and allows transfers.
        unsafe {
            device.submit(|commands| {
                api.cmd_pipeline_barrier(commands, stage, stage, flags, &[], &[], &[barrier]);
                if self.info.samples > 1 && all.aspect_mask == vk::ImageAspectFlags::COLOR {
                    api.cmd_clear_color_image(
                        commands,
                        handle,
                        LAYOUT,
                        &Default::default(),
                        &[all],
                    );
                } else if self.info.samples > 1 {
                    let zeros = &Default::default();
                    api.cmd_clear_depth_stencil_image(commands, handle, LAYOUT, zeros, &[all]);
                }
            })
        }?;
        Ok(())
    }

    pub fn range(&self, base_mip_level: u32, level_count: u32) -> vk::ImageSubresourceRange {
        let (aspect_mask, layer_count) = (self.info.format.aspects(), self.info.layers);
        let base_array_layer = 0;
        vk::ImageSubresourceRange {
            aspect_mask,
            base_mip_level,
            level_count,
            base_array_layer,
            layer_count,
        }
    }

    pub fn view(&self, range: vk::ImageSubresourceRange) -> Result<Owned<'d, vk::ImageView>> {
        let (level, levels) = (range.base_mip_level, self.info.level_count());
        ensure!(level < levels, "mip level {level} of an image that has {levels}");
        let info = vk::ImageViewCreateInfo::default()
            .image(self.image.handle)
            .view_type(self.info.view_type)
            .format(self.info.format.vk)
            .components(self.info.swizzle)
            .subresource_range(range);
        // SAFETY: the view has the image's own format, and a range within it.
        Ok(unsafe {
            self.image.device.create(Api::create_image_view, Api::destroy_image_view, &info)
        }?)
    }

    fn subresource(&self, aspect: vk::ImageAspectFlags, level: u32) -> vk::ImageSubresourceLayers {
        let layers = vk::ImageSubresourceLayers::default().layer_count(self.info.layers);
        layers.aspect_mask(aspect).mip_level(level)
    }

    fn regions(&self, level: u32) -> Vec<vk::BufferImageCopy> {
        let texel_bytes = self.info.format.texel_bytes();
        let plane_bytes = (self.info.stored_texels() * texel_bytes) as u64;
        let before = if let Levels::Stored(_) = self.info.levels {
            self.info.texels_before(level)
        } else {
            0
        };
        let region = |(plane, aspect)| {
            vk::BufferImageCopy::default()
                .buffer_offset(
                    plane * plane_bytes
                        + (before * if plane == 0 { texel_bytes } else { 1 }) as u64,
                )
                .image_subresource(self.subresource(aspect, level))
                .image_extent(self.info.level_extent(level))
        };
        (0..).zip(self.info.aspects()).map(region).collect()
    }

    /// # Safety
    /// `commands` is recording outside a pass, and `from` is the buffer that the image mirrors.
    unsafe fn fill(&self, commands: vk::CommandBuffer, from: vk::Buffer, level: u32) {
        let Owned { device, handle, .. } = self.image;
        let api = &device.api;
        if level == 0 || self.info.levels != Levels::Generated {
            let regions = self.regions(level);
            // SAFETY: the caller's promise.
            return unsafe {
                api.cmd_copy_buffer_to_image(commands, from, handle, LAYOUT, &regions)
            };
        }
        let corners = |level| {
            let vk::Extent3D { width, height, depth } = self.info.level_extent(level);
            [
                Default::default(),
                vk::Offset3D { x: width as i32, y: height as i32, z: depth as i32 },
            ]
        };
        let blit = [vk::ImageBlit {
            src_subresource: self.subresource(vk::ImageAspectFlags::COLOR, level - 1),
            src_offsets: corners(level - 1),
            dst_subresource: self.subresource(vk::ImageAspectFlags::COLOR, level),
            dst_offsets: corners(level),
        }];
        // SAFETY: `ImageInfo::check` has found that the format allows this.
        unsafe {
            api.cmd_blit_image(commands, handle, LAYOUT, handle, LAYOUT, &blit, vk::Filter::LINEAR)
        }
    }
}

/// Fills the images in `uses` from their buffers, calls `work`, and copies back the written ones.
pub(super) fn mirrored<T>(
    device: &Device,
    buffers: &mut [Buffer],
    uses: &[ImageUse],
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut copied = Vec::new();
    for used in uses {
        let buffer = &buffers[used.buffer];
        copied.push((used, buffer.buffer.handle, buffer.image()?));
    }
    copied.retain(|(.., image)| image.info.samples == 1);
    if copied.is_empty() {
        return work();
    }
    // SAFETY: each buffer is as large as its image, and is borrowed exclusively.
    unsafe {
        device.submit(|commands| {
            for &(used, buffer, image) in &copied {
                let end = if used.written { used.base_level + 1 } else { image.info.level_count() };
                for level in used.base_level..end {
                    image.fill(commands, buffer, level);
                    device.barrier(commands);
                }
            }
        })
    }?;
    let result = work()?;
    // SAFETY: as above.
    unsafe {
        device.submit(|commands| {
            for &(used, buffer, image) in copied.iter().filter(|(used, ..)| used.written) {
                let (from, regions) = (image.image.handle, image.regions(used.base_level));
                device.api.cmd_copy_image_to_buffer(commands, from, LAYOUT, buffer, &regions);
                device.barrier(commands);
            }
        })
    }?;
    Ok(result)
}
