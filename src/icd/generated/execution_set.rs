//! The pipelines or shader objects among which generated commands choose.

use std::sync::RwLock;

use rustc_hash::FxHashMap;

use crate::host::memory::Readable;
use crate::icd::command::buffer::Recorder;
use crate::icd::command::record;
use crate::icd::device::Device;
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, Count, List, Object, Objects, Out, Ref, Shared, Valid, members};
use crate::icd::newer::vk;
use crate::icd::pipeline::Pipeline;
use crate::icd::pipeline::object::{self, ShaderObject};

pub const MAX_EXECUTION_SET: u32 = 1 << 20;

/// By their indices.
#[derive(Default)]
pub struct ExecutionSet {
    pipelines: RwLock<FxHashMap<u32, Shared<Pipeline>>>,
    objects: RwLock<FxHashMap<u32, Shared<ShaderObject>>>,
}

impl Object for ExecutionSet {
    type Handle = vk::IndirectExecutionSetEXT;
}

members! {
    vk::IndirectExecutionSetCreateInfoEXT<'a> {
        of_pipelines: Valid<'a, vk::IndirectExecutionSetPipelineInfoEXT<'a>> = info,
        of_objects: Valid<'a, vk::IndirectExecutionSetShaderInfoEXT<'a>> = info,
    }
    vk::IndirectExecutionSetPipelineInfoEXT<'a> { first: Ref<'a, Pipeline> = initial_pipeline }
    vk::IndirectExecutionSetShaderInfoEXT<'a> { first: Objects<'a, ShaderObject> = p_initial_shaders[shader_count] }
    vk::WriteIndirectExecutionSetPipelineEXT<'a> { pipeline: Ref<'a, Pipeline> = pipeline }
    vk::WriteIndirectExecutionSetShaderEXT<'a> { object: Ref<'a, ShaderObject> = shader }
}

impl ExecutionSet {
    /// `indices` has that of a pipeline, or one for each of these stages. One that names nothing leaves
    /// what was bound.
    pub fn bind(
        &self,
        recorder: &mut Recorder,
        stages: vk::ShaderStageFlags,
        indices: Readable,
    ) -> Result<()> {
        let index = |at: u32| indices.read::<u32>(4 * u64::from(at));
        if let Some(pipeline) =
            index(0).and_then(|it| self.pipelines.read().unwrap().get(&it).cloned())
        {
            return record::bind(recorder, &pipeline);
        }
        let objects = self.objects.read().unwrap();
        let chosen = (0..stages.as_raw().count_ones()).filter_map(|at| objects.get(&index(at)?));
        chosen.into_iter().try_for_each(|it| object::bind_one(recorder, it.stage, Some(it.clone())))
    }
}

pub fn create(
    _: Ref<Device>,
    info: Valid<vk::IndirectExecutionSetCreateInfoEXT>,
    _: Allocator,
    out: Out<vk::IndirectExecutionSetEXT>,
) -> Result<()> {
    const OF_PIPELINES: u32 = 0;
    let set = ExecutionSet::default();
    match info.ty {
        OF_PIPELINES => {
            _ = set.pipelines.write().unwrap().insert(0, info.of_pipelines().first().share())
        }
        _ => set
            .objects
            .write()
            .unwrap()
            .extend((0..).zip(info.of_objects().first().iter().map(|it| it.share()))),
    }
    out.create(set);
    Ok(())
}

pub fn update_pipelines(
    _: Ref<Device>,
    set: Ref<ExecutionSet>,
    _: Count,
    writes: List<vk::WriteIndirectExecutionSetPipelineEXT>,
) {
    set.pipelines
        .write()
        .unwrap()
        .extend(writes.iter().map(|it| (it.index, it.pipeline().share())));
}

pub fn update_objects(
    _: Ref<Device>,
    set: Ref<ExecutionSet>,
    _: Count,
    writes: List<vk::WriteIndirectExecutionSetShaderEXT>,
) {
    set.objects.write().unwrap().extend(writes.iter().map(|it| (it.index, it.object().share())));
}
