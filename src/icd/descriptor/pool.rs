//! Descriptor pools. Each set has memory of its own, so a pool reserves none and cannot fragment.

use ash::vk;

use super::{DescriptorSet, SetLayout};
use crate::icd::device::Device;
use crate::icd::error::Result;
use crate::icd::ffi::{
    Allocator, Children, Count, Object, Objects, Out, OutArray, Ref, Unused, Valid, members,
};

pub struct DescriptorPool {
    max_sets: usize,
    sets: Children<DescriptorSet>,
}

impl Object for DescriptorPool {
    type Handle = vk::DescriptorPool;
}

members! {
    vk::DescriptorSetAllocateInfo<'a> {
        pool: Ref<'a, DescriptorPool> = descriptor_pool,
        layouts: Objects<'a, SetLayout> = p_set_layouts[descriptor_set_count],
    }
    vk::DescriptorSetVariableDescriptorCountAllocateInfo<'a> {
        counts: &'a [u32] = p_descriptor_counts[descriptor_set_count],
    }
}

pub fn create(
    _: Ref<Device>,
    info: Valid<vk::DescriptorPoolCreateInfo>,
    _: Allocator,
    out: Out<vk::DescriptorPool>,
) -> Result<()> {
    out.create(DescriptorPool { max_sets: info.max_sets as usize, sets: Children::new() });
    Ok(())
}

pub fn reset(
    _: Ref<Device>,
    pool: Ref<DescriptorPool>,
    _: Unused<vk::DescriptorPoolResetFlags>,
) -> Result<()> {
    pool.sets.clear();
    Ok(())
}

pub fn allocate_sets(
    _: Ref<Device>,
    info: Valid<vk::DescriptorSetAllocateInfo>,
    out: OutArray<vk::DescriptorSet>,
) -> Result<vk::Result> {
    let (pool, count) = (info.pool(), info.descriptor_set_count as usize);
    // SAFETY: the array has an element for each set.
    let mut out = unsafe { out.with_len(count) };
    out.set(std::iter::repeat(vk::DescriptorSet::null()));
    if pool.sets.count() + count > pool.max_sets {
        // This is how programs learn that they need another pool, so there is no message.
        return Ok(vk::Result::ERROR_OUT_OF_POOL_MEMORY);
    }
    let variable = info.next::<vk::DescriptorSetVariableDescriptorCountAllocateInfo>();
    let counts = variable.map(|variable| variable.counts()).unwrap_or_default();
    let sets = info.layouts().iter().enumerate().map(|(index, layout)| {
        DescriptorSet::new(layout.share(), counts.get(index).copied().unwrap_or(0))
    });
    let sets = sets.collect::<Result<Vec<_>>>()?;
    out.set(sets.into_iter().map(|set| pool.sets.adopt(set)));
    Ok(vk::Result::SUCCESS)
}

pub fn free_sets(
    _: Ref<Device>,
    pool: Ref<DescriptorPool>,
    _: Count,
    sets: &[vk::DescriptorSet],
) -> Result<()> {
    pool.sets.free(sets);
    Ok(())
}
