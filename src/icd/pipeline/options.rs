//! What the creation of any kind of pipeline can ask for, besides its code.

use ash::vk::{
    self, PipelineRobustnessBufferBehaviorEXT as BufferBehavior,
    PipelineRobustnessImageBehaviorEXT as ImageBehavior, TaggedStructure,
};

use crate::check::{Request, Robustness};
use crate::icd::device::Device;
use crate::icd::ffi::Valid;

#[derive(Clone, Copy)]
pub struct Options {
    pub flags: vk::PipelineCreateFlags,
    pub checks: Request,
}

impl Options {
    /// `own_flags` is the member of `info`.
    pub fn new<'a>(
        device: &Device,
        info: Valid<'a, impl TaggedStructure>,
        own_flags: vk::PipelineCreateFlags,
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
        Self { flags: flags(info, own_flags), checks }
    }
}

/// The flags in the chain replace a structure's own. The driver has none of those past 32 bits.
pub fn flags(
    info: Valid<impl TaggedStructure>,
    own: vk::PipelineCreateFlags,
) -> vk::PipelineCreateFlags {
    let wide = info.next::<vk::PipelineCreateFlags2CreateInfoKHR>();
    wide.map_or(own, |wide| vk::PipelineCreateFlags::from_raw(wide.flags.as_raw() as u32))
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
