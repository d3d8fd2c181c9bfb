//! What is bound where, and the checks on it that Vulkan leaves to its client.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use ash::{Device as Api, vk};

use super::buffer::Buffer;
use super::device::{Device, Owned, Unsupported};
use super::image::{ImageUse, LAYOUT};
use crate::format::Format;

/// By set and binding number, which is also the order of dynamic offsets.
pub type Bindings = BTreeMap<(u32, u32), Binding>;

pub type Sampler = vk::SamplerCreateInfo<'static>;

#[derive(Clone, Debug)]
pub struct Binding {
    pub descriptor_type: vk::DescriptorType,
    /// One for each element of the descriptor array.
    pub descriptors: Vec<Descriptor>,
}

/// Each `buffer` is an index into the buffers that a command is given.
#[derive(Clone, Debug)]
pub enum Descriptor {
    Buffer(BufferRange),
    Texels { buffer: usize, format: Format },
    Image { buffer: usize, base_level: u32, sampler: Option<Sampler> },
    Sampler(Sampler),
    Structure { buffer: usize },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BufferRange {
    pub buffer: usize,
    pub offset: u64,
    /// `None` reaches to the end of the buffer.
    pub size: Option<u64>,
    pub dynamic_offset: u32,
}

/// What one binding is written with. The objects must outlive the command that uses them.
#[derive(Default)]
pub(super) struct Written<'d> {
    pub buffers: Vec<vk::DescriptorBufferInfo>,
    pub texels: Vec<vk::BufferView>,
    pub images: Vec<vk::DescriptorImageInfo>,
    pub structures: Vec<vk::AccelerationStructureKHR>,
    pub uses: Vec<ImageUse>,
    buffer_views: Vec<Owned<'d, vk::BufferView>>,
    image_views: Vec<Owned<'d, vk::ImageView>>,
    samplers: Vec<Owned<'d, vk::Sampler>>,
}

pub fn is_dynamic(descriptor_type: vk::DescriptorType) -> bool {
    use vk::DescriptorType as Type;
    matches!(descriptor_type, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC)
}

impl Binding {
    pub(super) fn written<'d>(
        &self,
        device: &'d Device,
        buffers: &[Buffer<'d>],
    ) -> Result<Written<'d>> {
        let mut written = Written::default();
        for descriptor in &self.descriptors {
            match *descriptor {
                Descriptor::Buffer(range) => {
                    written.buffers.push(self.buffer_info(range, &buffers[range.buffer])?);
                }
                Descriptor::Texels { buffer, ref format } => {
                    let view = self.buffer_view(&buffers[buffer], format)?;
                    written.texels.push(view.handle);
                    written.buffer_views.push(view);
                }
                Descriptor::Image { buffer, base_level, sampler } => {
                    let image = buffers[buffer].image()?;
                    let all = image.range(base_level, vk::REMAINING_MIP_LEVELS);
                    // A shader sees only one aspect.
                    let first = image.info.aspects().next().unwrap_or_default();
                    let view = image.view(all.aspect_mask(first))?;
                    let sampler = sampler.map(|sampler| written.sampler(device, &sampler));
                    written.images.push(vk::DescriptorImageInfo {
                        sampler: sampler.transpose()?.unwrap_or_default(),
                        image_view: view.handle,
                        image_layout: LAYOUT,
                    });
                    written.image_views.push(view);
                    let is_storage = self.descriptor_type == vk::DescriptorType::STORAGE_IMAGE;
                    written.uses.push(ImageUse { buffer, base_level, written: is_storage });
                }
                Descriptor::Structure { buffer } => {
                    written.structures.push(buffers[buffer].structure()?)
                }
                Descriptor::Sampler(sampler) => {
                    let sampler = written.sampler(device, &sampler)?;
                    written.images.push(vk::DescriptorImageInfo::default().sampler(sampler));
                }
            }
        }
        Ok(written)
    }

    /// Describes one element, having checked all that Vulkan leaves undefined.
    fn buffer_info(&self, range: BufferRange, buffer: &Buffer) -> Result<vk::DescriptorBufferInfo> {
        let limits = &buffer.buffer.device.limits;
        let (alignment, limit) = match self.descriptor_type {
            vk::DescriptorType::UNIFORM_BUFFER | vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC => {
                (limits.min_uniform_buffer_offset_alignment, limits.max_uniform_buffer_range)
            }
            _ => (limits.min_storage_buffer_offset_alignment, limits.max_storage_buffer_range),
        };
        for offset in [range.offset, range.dynamic_offset.into()] {
            ensure!(offset % alignment == 0, "offset {offset} is not a multiple of {alignment}");
        }
        let len = buffer.bytes().len() as u64;
        let start = range.offset.saturating_add(range.dynamic_offset.into());
        let left = len.saturating_sub(start);
        let size = range.size.unwrap_or(left);
        ensure!(
            (1..=left).contains(&size),
            "cannot bind {size} bytes at offset {start} of a buffer of {len} bytes"
        );
        ensure!(size <= limit.into(), "{size} bytes is more than the device's limit of {limit}");
        Ok(vk::DescriptorBufferInfo {
            buffer: buffer.buffer.handle,
            offset: range.offset,
            range: size,
        })
    }

    fn buffer_view<'d>(
        &self,
        buffer: &Buffer<'d>,
        format: &Format,
    ) -> Result<Owned<'d, vk::BufferView>> {
        let device = buffer.buffer.device;
        let (feature, viewed) = match self.descriptor_type {
            vk::DescriptorType::UNIFORM_TEXEL_BUFFER => {
                (vk::FormatFeatureFlags::UNIFORM_TEXEL_BUFFER, &buffer.uniform_texels)
            }
            _ => (vk::FormatFeatureFlags::STORAGE_TEXEL_BUFFER, &buffer.buffer),
        };
        let offered = device.format_properties(format.vk).buffer_features;
        ensure!(offered.contains(feature), Unsupported(format!("{format} for {feature:?}")));
        let texels = buffer.bytes().len() / format.texel_bytes();
        let limit = device.limits.max_texel_buffer_elements as usize;
        ensure!((1..=limit).contains(&texels), "{texels} texels; the device allows 1 to {limit}");
        let info = vk::BufferViewCreateInfo::default()
            .buffer(viewed.handle)
            .format(format.vk)
            .range(vk::WHOLE_SIZE);
        // SAFETY: the format and the size have just been checked.
        Ok(unsafe { device.create(Api::create_buffer_view, Api::destroy_buffer_view, &info) }?)
    }
}

impl<'d> Written<'d> {
    fn sampler(&mut self, device: &'d Device, info: &Sampler) -> Result<vk::Sampler> {
        let (asked, limit) = (info.max_anisotropy, device.limits.max_sampler_anisotropy);
        ensure!(asked <= limit, "an anisotropy of {asked}; the device's limit is {limit}");
        // SAFETY: `info` points to nothing.
        let sampler = unsafe { device.create(Api::create_sampler, Api::destroy_sampler, info) };
        let sampler = sampler.context("cannot create the sampler")?;
        let handle = sampler.handle;
        self.samplers.push(sampler);
        Ok(handle)
    }
}
