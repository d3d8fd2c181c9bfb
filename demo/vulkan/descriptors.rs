//! Descriptor set layouts and sets, made from a description of what is bound where.

use anyhow::{Context, Result, ensure};
use ash::{Device as Api, vk};

use super::binding::{Bindings, Descriptor, Written, is_dynamic};
use super::buffer::Buffer;
use super::device::{Device, Owned};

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
                    (binding.descriptor_type, binding.descriptors.len() as u32);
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

    /// Points every descriptor at its resource.
    pub fn write(&self, device: &'d Device, buffers: &[Buffer<'d>]) -> Result<Vec<Written<'d>>> {
        let mut all = Vec::new();
        for (&(set, number), binding) in &self.bindings {
            let written = binding.written(device, buffers);
            let written = written.with_context(|| format!("set {set}, binding {number}"))?;
            // The type decides which of the three lists is read.
            let write = vk::WriteDescriptorSet::default()
                .dst_set(self.sets[set as usize])
                .dst_binding(number)
                .descriptor_type(binding.descriptor_type)
                .buffer_info(&written.buffers)
                .texel_buffer_view(&written.texels)
                .image_info(&written.images)
                .descriptor_count(binding.descriptors.len() as u32);
            let mut structures = vk::WriteDescriptorSetAccelerationStructureKHR::default()
                .acceleration_structures(&written.structures);
            let write = if written.structures.is_empty() {
                write
            } else {
                write.push_next(&mut structures)
            };
            // SAFETY: the layout came from the same bindings, and the queue is idle.
            unsafe { device.api.update_descriptor_sets(&[write], &[]) };
            all.push(written);
        }
        Ok(all)
    }

    pub fn dynamic_offsets(&self) -> Vec<u32> {
        let dynamic = self.bindings.values().filter(|binding| is_dynamic(binding.descriptor_type));
        let offset = |descriptor: &Descriptor| match descriptor {
            Descriptor::Buffer(range) => range.dynamic_offset,
            _ => 0,
        };
        dynamic.flat_map(|binding| &binding.descriptors).map(offset).collect()
    }
}
