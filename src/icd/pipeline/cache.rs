//! Pipeline caches. They keep code for as long as they live; their saved data is only a header.

use std::hash::Hash;
use std::sync::{Arc, Mutex};

use ash::vk;
use rustc_hash::FxHashMap;

use super::{compute, graphics};
use crate::exec::{CompileError, Kernel};
use crate::icd::device::Device;
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, Capacity, Count, Object, Objects, Out, OutBlob, Ref, Unused};
use crate::icd::physical_device::properties;
use crate::raster;

#[derive(Default)]
pub struct PipelineCache {
    pub(super) compute: Table<compute::Key, Kernel>,
    pub(super) graphics: Table<graphics::Key, raster::Pipeline>,
}

type Table<Key, Code> = Mutex<FxHashMap<Key, Arc<Code>>>;

impl Object for PipelineCache {
    type Handle = vk::PipelineCache;
}

/// The code for `key`, and whether the table had it. None if `flags` forbid compiling it.
pub(super) fn get_or_compile<Key: Eq + Hash, Code>(
    table: Option<&Table<Key, Code>>,
    key: Key,
    flags: vk::PipelineCreateFlags,
    compile: impl FnOnce(&Key) -> std::result::Result<Code, CompileError>,
) -> Result<Option<(Arc<Code>, bool)>> {
    if let Some(code) = table.and_then(|table| table.lock().unwrap().get(&key).cloned()) {
        return Ok(Some((code, true)));
    }
    if flags.contains(vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED) {
        return Ok(None);
    }
    let code = Arc::new(compile(&key)?);
    if let Some(table) = table {
        table.lock().unwrap().insert(key, code.clone());
    }
    Ok(Some((code, false)))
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
        merge_tables(&target.compute, &source.compute);
        merge_tables(&target.graphics, &source.graphics);
    }
    Ok(())
}

fn merge_tables<Key: Clone + Eq + Hash, Code>(
    target: &Table<Key, Code>,
    source: &Table<Key, Code>,
) {
    let entries = source.lock().unwrap().clone();
    target.lock().unwrap().extend(entries);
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
