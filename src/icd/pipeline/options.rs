//! What the creation of any kind of pipeline can ask for, besides its code.

use ash::vk::{
    self, PipelineRobustnessBufferBehaviorEXT as BufferBehavior,
    PipelineRobustnessImageBehaviorEXT as ImageBehavior, TaggedStructure,
};

use crate::check::{Request, Robustness};
use crate::exec::Codegen;
use crate::icd::device::Device;
use crate::icd::ffi::Valid;

/// How a pipeline is compiled.
#[derive(Clone, Copy)]
pub struct Compilation {
    pub codegen: Codegen,
    pub checks: Request,
}

impl Compilation {
    pub fn new<'a>(
        device: &Device,
        info: Valid<'a, impl TaggedStructure>,
        stages: impl IntoIterator<Item = Valid<'a, vk::PipelineShaderStageCreateInfo<'a>>>,
    ) -> Self {
        let mut checks = device.checker.request;
        if !checks.kinds.ignores_robustness() {
            let default = checks.robustness;
            let of_stage = |stage: Valid<vk::PipelineShaderStageCreateInfo>| {
                stage.next().or(info.next()).map_or(default, |asked| robustness(&asked, default))
            };
            // Stages are checked alike, and what is legal in one of them must not be reported.
            checks.robustness =
                stages.into_iter().map(of_stage).reduce(|a, b| a | b).unwrap_or(default);
        }
        Self { codegen: device.physical.settings.codegen, checks }
    }

    /// For the stages of both.
    pub fn union(mut self, other: Self) -> Self {
        self.checks.robustness = self.checks.robustness | other.checks.robustness;
        self
    }
}

/// The flags in the chain replace a structure's own. Those past 32 bits are left out.
pub fn flags(
    info: Valid<impl TaggedStructure>,
    own: vk::PipelineCreateFlags,
) -> vk::PipelineCreateFlags {
    let wide = info.next::<vk::PipelineCreateFlags2CreateInfoKHR>();
    wide.map_or(own, |wide| vk::PipelineCreateFlags::from_raw(wide.flags.as_raw() as u32))
}

pub fn uses_heaps(info: Valid<impl TaggedStructure>) -> bool {
    let wide = info.next::<vk::PipelineCreateFlags2CreateInfoKHR>();
    wide.is_some_and(|wide| {
        wide.flags.contains(crate::icd::newer::vk::PIPELINE_CREATE_2_DESCRIPTOR_HEAP_EXT)
    })
}

fn robustness(asked: &vk::PipelineRobustnessCreateInfoEXT, default: Robustness) -> Robustness {
    let of_buffers = |behavior, default| match behavior {
        BufferBehavior::DEVICE_DEFAULT => default,
        other => other != BufferBehavior::DISABLED,
    };
    Robustness {
        uniform_buffers: of_buffers(asked.uniform_buffers, default.uniform_buffers),
        storage_buffers: of_buffers(asked.storage_buffers, default.storage_buffers),
        images: match asked.images {
            ImageBehavior::DEVICE_DEFAULT => default.images,
            other => other != ImageBehavior::DISABLED,
        },
    }
}
