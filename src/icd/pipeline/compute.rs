//! Compute pipelines.

use ash::vk;

use super::cache::{self, PipelineCache};
use super::shader::Stage;
use super::{Built, Pipeline, create_each};
use crate::exec::{ComputeShader, compile_compute};
use crate::icd::descriptor::PipelineLayout;
use crate::icd::device::Device;
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, Count, List, OutList, Ref, Valid, members};
use crate::ir::resources::Layout;

/// Everything that a kernel depends on, within one process.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    stage: Stage,
    layout: Layout,
}

members! {
    vk::ComputePipelineCreateInfo<'a> { layout: Ref<'a, PipelineLayout> = layout }
}

pub fn create(
    device: Ref<Device>,
    cache: Option<Ref<PipelineCache>>,
    _: Count,
    infos: List<vk::ComputePipelineCreateInfo>,
    _: Allocator,
    out: OutList<vk::Pipeline>,
) -> vk::Result {
    let build = |info| build(&device, cache.as_deref(), info);
    create_each(&device, "vkCreateComputePipelines", &infos, |info| info.flags, build, out)
}

fn build(
    device: &Device,
    cache: Option<&PipelineCache>,
    info: Valid<vk::ComputePipelineCreateInfo>,
) -> Result<Option<Built>> {
    let stage = Stage::new(device, info.part(|info| &info.stage))?;
    let key = Key { stage, layout: info.layout().resources.clone() };
    let found = cache::get_or_compile(cache.map(|cache| &cache.compute), key, info.flags, |key| {
        compile_compute(&ComputeShader {
            spirv: &key.stage.spirv,
            entry_point: &key.stage.entry_point,
            specialization: &key.stage.specialization,
            layout: &key.layout,
            subgroup_size: key.stage.subgroup_size,
            codegen: device.physical.settings.codegen,
        })
    })?;
    Ok(found.map(|(kernel, cache_hit)| Built { pipeline: Pipeline::Compute(kernel), cache_hit }))
}
