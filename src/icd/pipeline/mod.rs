//! Pipelines, and the shader modules and caches that go into them.

pub mod cache;
pub mod shader;

use std::sync::Arc;
use std::time::Instant;

use ash::vk::{self, PipelineCreateFlags as Flags, PipelineCreationFeedbackFlags as Feedback};

use self::cache::{Key, PipelineCache};
use self::shader::Stage;
use super::debug_utils;
use super::descriptor::PipelineLayout;
use super::device::Device;
use super::error::Result;
use super::ffi::{Allocator, Count, List, Object, Out, OutList, Ref, Shared, Valid, members};
use crate::exec::{ComputeShader, Kernel, compile_compute};

pub enum Pipeline {
    Compute(Arc<Kernel>),
}

impl Object for Pipeline {
    type Handle = vk::Pipeline;
}

members! {
    vk::ComputePipelineCreateInfo<'a> { layout: Ref<'a, PipelineLayout> = layout }
    vk::PipelineCreationFeedbackCreateInfo<'a> {
        whole: Out<'a, vk::PipelineCreationFeedback> = p_pipeline_creation_feedback,
        stages: OutList<'a, vk::PipelineCreationFeedback> =
            p_pipeline_stage_creation_feedbacks[pipeline_stage_creation_feedback_count],
    }
}

/// A pipeline that was made, and whether the application's cache had it.
struct Built {
    pipeline: Pipeline,
    cache_hit: bool,
}

pub fn create_compute(
    device: Ref<Device>,
    cache: Option<Ref<PipelineCache>>,
    _: Count,
    infos: List<vk::ComputePipelineCreateInfo>,
    _: Allocator,
    out: OutList<vk::Pipeline>,
) -> vk::Result {
    let build = |info| build_compute(&device, cache.as_deref(), info);
    create_each(&device, "vkCreateComputePipelines", &infos, |info| info.flags, build, out)
}

/// Tries every pipeline, as Vulkan asks. One that fails gets a null handle and its own message.
/// `build` returns None where it would have to compile and may not.
fn create_each<'a, Info: vk::TaggedStructure>(
    device: &Device,
    command: &str,
    infos: &List<'a, Info>,
    flags: impl Fn(&Info) -> Flags,
    build: impl Fn(Valid<'a, Info>) -> Result<Option<Built>>,
    mut out: OutList<vk::Pipeline>,
) -> vk::Result {
    out.set(std::iter::repeat(vk::Pipeline::null()));
    let mut status = vk::Result::SUCCESS;
    let mut pipelines = Vec::new();
    for info in infos.iter() {
        let start = Instant::now();
        let built = build(info).unwrap_or_else(|error| {
            debug_utils::report(device.messengers(), command, &error);
            status = error.code();
            None
        });
        let feedback = built.as_ref().map(|built| vk::PipelineCreationFeedback {
            flags: match built.cache_hit {
                true => Feedback::VALID | Feedback::APPLICATION_PIPELINE_CACHE_HIT,
                false => Feedback::VALID,
            },
            duration: start.elapsed().as_nanos() as u64,
        });
        if let Some(request) = info.next::<vk::PipelineCreationFeedbackCreateInfo>() {
            request.whole().set(feedback.unwrap_or_default());
            request.stages().set(std::iter::repeat(feedback.unwrap_or_default()));
        }
        let failed = built.is_none();
        pipelines.push(built.map(|built| Shared::new(built.pipeline)));
        if failed && status == vk::Result::SUCCESS {
            status = vk::Result::PIPELINE_COMPILE_REQUIRED;
        }
        if failed && flags(&info).contains(Flags::EARLY_RETURN_ON_FAILURE) {
            break;
        }
    }
    out.set(
        pipelines.into_iter().map(|pipeline| pipeline.map(Shared::into_handle).unwrap_or_default()),
    );
    status
}

fn build_compute(
    device: &Device,
    cache: Option<&PipelineCache>,
    info: Valid<vk::ComputePipelineCreateInfo>,
) -> Result<Option<Built>> {
    let stage = Stage::new(device, info.part(|info| &info.stage))?;
    let key = Key { stage, layout: info.layout().resources.clone() };
    if let Some(kernel) = cache.and_then(|cache| cache.get(&key)) {
        return Ok(Some(Built { pipeline: Pipeline::Compute(kernel), cache_hit: true }));
    }
    if info.flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED) {
        return Ok(None);
    }
    let kernel = Arc::new(compile_compute(&ComputeShader {
        spirv: &key.stage.spirv,
        entry_point: &key.stage.entry_point,
        specialization: &key.stage.specialization,
        layout: &key.layout,
        subgroup_size: key.stage.subgroup_size,
        cpu: device.physical.settings.cpu,
    })?);
    if let Some(cache) = cache {
        cache.insert(key, kernel.clone());
    }
    Ok(Some(Built { pipeline: Pipeline::Compute(kernel), cache_hit: false }))
}
