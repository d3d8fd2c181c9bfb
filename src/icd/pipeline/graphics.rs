//! Graphics pipelines.

use std::sync::Arc;

use ash::vk;

use super::cache::{self, PipelineCache};
use super::graphics_state::PipelineState;
use super::shader::Stage;
use super::{Built, Pipeline, create_each};
use crate::icd::descriptor::PipelineLayout;
use crate::icd::device::Device;
use crate::icd::draw::state::Values;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Allocator, Count, List, OutList, Ref, Valid, members};
use crate::ir::resources::Layout;
use crate::raster::{self, FixedState};

pub struct GraphicsPipeline {
    pub code: Arc<raster::Pipeline>,
    /// Those of the states that are not dynamic.
    pub values: Values,
    pub dynamic: Vec<vk::DynamicState>,
}

/// Everything that the code depends on, within one process.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    vertex: Stage,
    fragment: Option<Stage>,
    layout: Layout,
    fixed: FixedState,
}

members! {
    vk::GraphicsPipelineCreateInfo<'a> {
        stages: List<'a, vk::PipelineShaderStageCreateInfo<'a>> = p_stages[stage_count],
        layout: Ref<'a, PipelineLayout> = layout,
    }
}

pub fn create(
    device: Ref<Device>,
    cache: Option<Ref<PipelineCache>>,
    _: Count,
    infos: List<vk::GraphicsPipelineCreateInfo>,
    _: Allocator,
    out: OutList<vk::Pipeline>,
) -> vk::Result {
    let build = |info| build(&device, cache.as_deref(), info);
    create_each(&device, "vkCreateGraphicsPipelines", &infos, |info| info.flags, build, out)
}

fn build(
    device: &Device,
    cache: Option<&PipelineCache>,
    info: Valid<vk::GraphicsPipelineCreateInfo>,
) -> Result<Option<Built>> {
    let (vertex, fragment) = stages(device, info)?;
    let PipelineState { fixed, values, dynamic, can_rasterize } = PipelineState::new(info)?;
    let fragment = fragment.filter(|_| can_rasterize);
    let key = Key { vertex, fragment, layout: info.layout().resources.clone(), fixed };
    let found =
        cache::get_or_compile(cache.map(|cache| &cache.graphics), key, info.flags, |key| {
            raster::Pipeline::compile(&raster::Description {
                vertex: shader(&key.vertex),
                fragment: key.fragment.as_ref().map(shader),
                layout: &key.layout,
                subgroup_size: key.vertex.subgroup_size,
                codegen: device.physical.settings.codegen,
                fixed: &key.fixed,
            })
        })?;
    Ok(found.map(|(code, cache_hit)| Built {
        pipeline: Pipeline::Graphics(Arc::new(GraphicsPipeline { code, values, dynamic })),
        cache_hit,
    }))
}

/// The vertex stage and the fragment stage.
fn stages(
    device: &Device,
    info: Valid<vk::GraphicsPipelineCreateInfo>,
) -> Result<(Stage, Option<Stage>)> {
    use vk::ShaderStageFlags as Kind;
    let (mut vertex, mut fragment) = (None, None);
    for stage in info.stages().iter() {
        let place = match stage.stage {
            Kind::VERTEX => &mut vertex,
            Kind::FRAGMENT => &mut fragment,
            Kind::GEOMETRY => return Err(Error::Feature("geometry_shader".into())),
            Kind::TESSELLATION_CONTROL | Kind::TESSELLATION_EVALUATION => {
                return Err(Error::Feature("tessellation_shader".into()));
            }
            _ => return Err(Error::Usage("a stage is neither a vertex nor a fragment shader")),
        };
        *place = Some(Stage::new(device, stage)?);
    }
    Ok((vertex.ok_or(Error::Usage("a graphics pipeline has no vertex shader"))?, fragment))
}

fn shader(stage: &Stage) -> raster::Shader<'_> {
    let Stage { spirv, entry_point, specialization, .. } = stage;
    raster::Shader { spirv, entry_point, specialization }
}
