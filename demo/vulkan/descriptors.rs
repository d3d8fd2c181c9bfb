//! Descriptor set layouts and sets, made from a description of what is bound where.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use ash::{Device as Api, vk};

use super::buffer::Buffer;
use super::device::{Device, Owned};

/// By set and binding number, which is also the order of dynamic offsets.
pub type Bindings = BTreeMap<(u32, u32), Binding>;

#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub descriptor_type: vk::DescriptorType,
    /// One for each element of the descriptor array.
    pub buffers: Vec<BufferRange>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BufferRange {
    /// An index into the buffers that a dispatch is given.
    pub buffer: usize,
    pub offset: u64,
    /// `None` reaches to the end of the buffer.
    pub size: Option<u64>,
    pub dynamic_offset: u32,
}

impl Binding {
    pub fn is_dynamic(&self) -> bool {
        use vk::DescriptorType as Type;
        matches!(self.descriptor_type, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC)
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
}

/// The descriptor sets of one pipeline.
pub(super) struct Descriptors<'d> {
    pub sets: Vec<vk::DescriptorSet>,
    bindings: Bindings,
    layouts: Vec<Owned<'d, vk::DescriptorSetLayout>>,
    _pool: Option<Owned<'d, vk::DescriptorPool>>,
}

impl<'d> Descriptors<'d> {
    pub fn new(device: &'d Device, bindings: &Bindings) -> Result<Descriptors<'d>> {
        let mut descriptors =
            Descriptors { sets: vec![], bindings: bindings.clone(), layouts: vec![], _pool: None };
        let Some(&(last_set, _)) = bindings.keys().next_back() else { return Ok(descriptors) };
        let limit = device.limits.max_bound_descriptor_sets;
        ensure!(last_set < limit, "set {last_set} is beyond the device's {limit} descriptor sets");

        let mut sizes = Vec::new();
        for set in 0..=last_set {
            let mut entries = Vec::new();
            for (&(_, number), binding) in bindings.range((set, 0)..=(set, u32::MAX)) {
                let (ty, descriptor_count) =
                    (binding.descriptor_type, binding.buffers.len() as u32);
                sizes.push(vk::DescriptorPoolSize { ty, descriptor_count });
                entries.push(
                    vk::DescriptorSetLayoutBinding::default()
                        .binding(number)
                        .descriptor_type(ty)
                        .descriptor_count(descriptor_count)
                        .stage_flags(vk::ShaderStageFlags::ALL),
                );
            }
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&entries);
            let destroy = Api::destroy_descriptor_set_layout;
            // SAFETY: the keys of a map make the binding numbers distinct.
            let layout =
                unsafe { device.create(Api::create_descriptor_set_layout, destroy, &info) };
            descriptors.layouts.push(layout.with_context(|| format!("cannot lay out set {set}"))?);
        }
        let info =
            vk::DescriptorPoolCreateInfo::default().max_sets(last_set + 1).pool_sizes(&sizes);
        let layouts = descriptors.layouts();
        // SAFETY: the pool is sized for exactly these sets.
        unsafe {
            let pool =
                device.create(Api::create_descriptor_pool, Api::destroy_descriptor_pool, &info)?;
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.handle);
            descriptors.sets = device.api.allocate_descriptor_sets(&info.set_layouts(&layouts))?;
            descriptors._pool = Some(pool);
        }
        Ok(descriptors)
    }

    pub fn layouts(&self) -> Vec<vk::DescriptorSetLayout> {
        self.layouts.iter().map(|layout| layout.handle).collect()
    }

    /// Points every descriptor at its buffer.
    pub fn write(&self, device: &Device, buffers: &[Buffer]) -> Result<()> {
        for (&(set, number), binding) in &self.bindings {
            let infos = binding.buffers.iter().map(|&r| binding.buffer_info(r, &buffers[r.buffer]));
            let infos: Vec<_> = infos
                .collect::<Result<_>>()
                .with_context(|| format!("set {set}, binding {number}"))?;
            let write = vk::WriteDescriptorSet::default()
                .dst_set(self.sets[set as usize])
                .dst_binding(number)
                .descriptor_type(binding.descriptor_type)
                .buffer_info(&infos);
            // SAFETY: the layout came from the same bindings, and the queue is idle.
            unsafe { device.api.update_descriptor_sets(&[write], &[]) };
        }
        Ok(())
    }

    pub fn dynamic_offsets(&self) -> Vec<u32> {
        let dynamic = self.bindings.values().filter(|binding| binding.is_dynamic());
        dynamic.flat_map(|binding| &binding.buffers).map(|range| range.dynamic_offset).collect()
    }
}
