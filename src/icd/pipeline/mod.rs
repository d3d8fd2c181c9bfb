//! Pipelines, and the shader modules and caches that go into them.

pub mod cache;
pub mod cache_data;
pub mod compute;
pub mod graphics;
mod graphics_state;
mod library;
pub mod object;
mod options;
pub mod program;
pub mod rays;
pub mod recent;
pub mod shader;
pub mod shader_binary;

use std::sync::Arc;
use std::time::Instant;

use ash::vk::{self, PipelineCreateFlags as Flags, PipelineCreationFeedbackFlags as Feedback};

use self::graphics::GraphicsPipeline;
use self::library::Library;
use self::options::flags;
use super::debug_utils;
use super::device::Device;
use super::dump::Recipe;
use super::error::Result;
use super::ffi::{List, Object, Out, OutList, Shared, Valid, members};
use crate::exec::Kernel;
use crate::profile;

pub enum Pipeline {
    /// It has a recipe if dispatches are dumped. Its bequest acts when it is dropped.
    Compute(
        Arc<Kernel>,
        Option<Arc<Recipe>>,
        #[expect(dead_code)] Option<recent::Bequest>,
        profile::Id,
    ),
    Graphics(Arc<GraphicsPipeline>),
    Library(Box<Library>),
    /// It may be a library too.
    Rays(Arc<crate::rays::Pipeline>, profile::Id),
}

impl Object for Pipeline {
    type Handle = vk::Pipeline;
}

impl Pipeline {
    pub fn profile_id(&self) -> profile::Id {
        match self {
            Self::Compute(.., id) | Self::Rays(_, id) => *id,
            Self::Graphics(pipeline) => pipeline.profile_id,
            Self::Library(_) => profile::Id::NONE,
        }
    }

    pub fn set_name(&self, name: &str) {
        profile::name(self.profile_id(), name);
        match self {
            Self::Compute(kernel, ..) => {
                kernel.set_name(name);
                kernel.probes.iter().for_each(|probes| probes.set_pipeline_name(name));
            }
            Self::Graphics(pipeline) => pipeline.program.set_name(name),
            Self::Rays(pipeline, _) => {
                let probes = pipeline.shaders().filter_map(|shader| shader.kernel.probes.as_ref());
                probes.for_each(|probes| probes.set_pipeline_name(name));
            }
            Self::Library(_) => {}
        }
    }
}

members! {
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

/// Tries every pipeline, as Vulkan asks. One that fails gets a null handle and its own message.
/// `build` returns None where it would have to compile and may not.
fn create_each<'a, Info: vk::TaggedStructure>(
    device: &Device,
    command: &str,
    infos: &List<'a, Info>,
    own_flags: impl Fn(&Info) -> Flags,
    build: impl Fn(Valid<'a, Info>) -> Result<Option<Built>>,
    mut out: OutList<vk::Pipeline>,
) -> vk::Result {
    out.set(std::iter::repeat(vk::Pipeline::null()));
    let mut status = vk::Result::SUCCESS;
    let mut pipelines = Vec::new();
    for info in infos.iter() {
        let _scope = profile::create_pipeline();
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
        if failed && flags(info, own_flags(&info)).contains(Flags::EARLY_RETURN_ON_FAILURE) {
            break;
        }
    }
    out.set(
        pipelines.into_iter().map(|pipeline| pipeline.map(Shared::into_handle).unwrap_or_default()),
    );
    status
}
