//! Pipeline caches. They keep kernels for as long as they live; their saved data is only a header.

use std::sync::{Arc, Mutex};

use ash::vk;
use rustc_hash::FxHashMap;

use super::shader::Stage;
use crate::exec::Kernel;
use crate::icd::device::Device;
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, Capacity, Count, Object, Objects, Out, OutBlob, Ref, Unused};
use crate::icd::physical_device::properties;
use crate::ir::resources::Layout;

#[derive(Default)]
pub struct PipelineCache {
    kernels: Mutex<FxHashMap<Key, Arc<Kernel>>>,
}

impl Object for PipelineCache {
    type Handle = vk::PipelineCache;
}

/// Everything that a kernel depends on, within one process.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub stage: Stage,
    pub layout: Layout,
}

impl PipelineCache {
    pub fn get(&self, key: &Key) -> Option<Arc<Kernel>> {
        self.kernels.lock().unwrap().get(key).cloned()
    }

    pub fn insert(&self, key: Key, kernel: Arc<Kernel>) {
        self.kernels.lock().unwrap().insert(key, kernel);
    }
}

pub fn create(
    _: Ref<Device>,
    _: Unused<*const vk::PipelineCacheCreateInfo>,
    _: Allocator,
    out: Out<vk::PipelineCache>,
) -> Result<()> {
    out.create(PipelineCache::default());
    Ok(())
}

pub fn merge(
    _: Ref<Device>,
    target: Ref<PipelineCache>,
    _: Count,
    sources: Objects<PipelineCache>,
) -> Result<()> {
    for source in sources.iter() {
        let kernels = source.kernels.lock().unwrap().clone();
        target.kernels.lock().unwrap().extend(kernels);
    }
    Ok(())
}

pub fn get_data(
    device: Ref<Device>,
    _: Ref<PipelineCache>,
    _: Capacity<usize>,
    data: OutBlob,
) -> vk::Result {
    let properties = properties::vulkan10(&device.physical);
    let words = [
        size_of::<vk::PipelineCacheHeaderVersionOne>() as u32,
        vk::PipelineCacheHeaderVersion::ONE.as_raw() as u32,
        properties.vendor_id,
        properties.device_id,
    ];
    data.set(
        &[words.map(u32::to_le_bytes).as_flattened(), &properties.pipeline_cache_uuid].concat(),
    )
}
