//! Images for tests: two-dimensional, in the general layout, and filled and read through buffers.

use ash::vk::{self, ImageUsageFlags as Usage};

use crate::gpu::Gpu;

pub const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;
pub const FIRST_LEVEL: vk::ImageSubresourceLayers = vk::ImageSubresourceLayers {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    mip_level: 0,
    base_array_layer: 0,
    layer_count: 1,
};
pub const WHOLE: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    base_mip_level: 0,
    level_count: 1,
    base_array_layer: 0,
    layer_count: 1,
};

#[derive(Clone, Copy)]
pub struct Picture {
    pub image: vk::Image,
    pub extent: vk::Extent3D,
    /// The first level of every layer.
    range: vk::ImageSubresourceRange,
}

/// For sampling and transfers.
pub fn picture_info(format: vk::Format, width: u32, height: u32) -> vk::ImageCreateInfo<'static> {
    vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(format)
        .extent(vk::Extent3D { width, height, depth: 1 })
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(Usage::SAMPLED | Usage::TRANSFER_SRC | Usage::TRANSFER_DST)
}

impl Picture {
    pub fn whole(self) -> [vk::BufferImageCopy; 1] {
        let vk::ImageSubresourceRange { aspect_mask, layer_count, .. } = self.range;
        let layers = FIRST_LEVEL.aspect_mask(aspect_mask).layer_count(layer_count);
        [vk::BufferImageCopy::default().image_subresource(layers).image_extent(self.extent)]
    }
}

impl Gpu {
    /// The first level holds `words`, unless there are none.
    pub fn picture(&self, info: vk::ImageCreateInfo, words: &[u32]) -> Picture {
        let allocate = |size| {
            let allocation = vk::MemoryAllocateInfo::default().allocation_size(size);
            self.own(unsafe { self.allocate_memory(&allocation, None) }, ash::Device::free_memory)
        };
        self.picture_in(info, words, allocate)
    }

    /// The same, in the memory that `memory_of` gives for so many bytes.
    pub fn picture_in(
        &self,
        info: vk::ImageCreateInfo,
        words: &[u32],
        memory_of: impl FnOnce(u64) -> vk::DeviceMemory,
    ) -> Picture {
        unsafe {
            let image = self.own(self.create_image(&info, None), ash::Device::destroy_image);
            let memory = memory_of(self.get_image_memory_requirements(image).size);
            self.bind_image_memory(image, memory, 0).unwrap();
            let aspect = match info.usage.contains(Usage::DEPTH_STENCIL_ATTACHMENT) {
                true => vk::ImageAspectFlags::DEPTH,
                false => vk::ImageAspectFlags::COLOR,
            };
            let range = WHOLE.aspect_mask(aspect).layer_count(info.array_layers);
            let picture = Picture { image, extent: info.extent, range };
            let transition = [vk::ImageMemoryBarrier2::default()
                .dst_stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
                .new_layout(GENERAL)
                .image(image)
                .subresource_range(range)];
            self.run(|commands| {
                self.cmd_pipeline_barrier2(
                    commands,
                    &vk::DependencyInfo::default().image_memory_barriers(&transition),
                );
                if !words.is_empty() {
                    let source = self.buffer(words.len());
                    source.write(words);
                    self.cmd_copy_buffer_to_image(
                        commands,
                        source.handle,
                        image,
                        GENERAL,
                        &picture.whole(),
                    );
                }
                self.barrier(commands);
            });
            picture
        }
    }

    /// The first level of a picture whose texels are words.
    pub fn texels(&self, picture: Picture) -> Vec<u32> {
        let vk::Extent3D { width, height, .. } = picture.extent;
        let target = self.buffer((width * height * picture.range.layer_count) as usize);
        self.run(|commands| unsafe {
            self.barrier(commands);
            self.cmd_copy_image_to_buffer(
                commands,
                picture.image,
                GENERAL,
                target.handle,
                &picture.whole(),
            );
        });
        target.read()
    }

    pub fn transition(
        &self,
        commands: vk::CommandBuffer,
        image: vk::Image,
        old: vk::ImageLayout,
        new: vk::ImageLayout,
    ) {
        let barrier = [vk::ImageMemoryBarrier2::default()
            .src_stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
            .src_access_mask(vk::AccessFlags2::MEMORY_WRITE)
            .dst_stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
            .old_layout(old)
            .new_layout(new)
            .image(image)
            .subresource_range(WHOLE)];
        let dependency = vk::DependencyInfo::default().image_memory_barriers(&barrier);
        unsafe { self.cmd_pipeline_barrier2(commands, &dependency) };
    }

    pub fn picture_view(
        &self,
        picture: Picture,
        format: vk::Format,
        usage: Usage,
    ) -> vk::ImageView {
        let mut usage = vk::ImageViewUsageCreateInfo::default().usage(usage);
        let info = vk::ImageViewCreateInfo::default()
            .image(picture.image)
            .view_type(match picture.range.layer_count {
                1 => vk::ImageViewType::TYPE_2D,
                _ => vk::ImageViewType::TYPE_2D_ARRAY,
            })
            .format(format)
            .subresource_range(picture.range)
            .push_next(&mut usage);
        self.own(unsafe { self.create_image_view(&info, None) }, ash::Device::destroy_image_view)
    }

    /// It repeats.
    pub fn plain_sampler(&self, filter: vk::Filter) -> vk::Sampler {
        let info = vk::SamplerCreateInfo::default().mag_filter(filter).min_filter(filter);
        self.own(unsafe { self.create_sampler(&info, None) }, ash::Device::destroy_sampler)
    }

    pub fn write_images(
        &self,
        set: vk::DescriptorSet,
        binding: u32,
        ty: vk::DescriptorType,
        images: &[(vk::ImageView, vk::Sampler)],
    ) {
        let info = |&(image_view, sampler)| vk::DescriptorImageInfo {
            sampler,
            image_view,
            image_layout: GENERAL,
        };
        let infos: Vec<_> = images.iter().map(info).collect();
        let write = vk::WriteDescriptorSet::default()
            .dst_set(set)
            .dst_binding(binding)
            .descriptor_type(ty)
            .image_info(&infos);
        unsafe { self.update_descriptor_sets(&[write], &[]) };
    }
}
