//! Graphics pipelines.

use std::sync::Arc;

use ash::vk;

use super::cache::{self, Cacheable, Compiled, PipelineCache};
use super::graphics_state::PipelineState;
use super::shader::{Stage, name_after_module};
use super::{Built, Options, Pipeline, create_each};
use crate::check::Request;
use crate::exec::{Codegen, Kernel, SavedKernel};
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

#[derive(Hash)]
pub(super) struct Inputs {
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
    let inputs = Inputs { vertex, fragment, layout: info.layout().resources.clone(), fixed };
    let options = Options::new(device, info, info.flags, info.stages().iter());
    let found = cache::get_or_compile::<raster::Pipeline>(cache, &inputs, device, options)?;
    if let Some((code, false)) = &found {
        for stage in info.stages().iter() {
            code.kernel_of(stage.stage).inspect(|kernel| name_after_module(kernel, stage));
        }
    }
    Ok(found.map(|(code, cache_hit)| Built {
        pipeline: Pipeline::Graphics(Arc::new(GraphicsPipeline { code, values, dynamic })),
        cache_hit,
    }))
}

impl Cacheable for raster::Pipeline {
    type Inputs = Inputs;
    type Saved = raster::SavedPipeline;
    const KIND: &str = "graphics";

    fn compile(inputs: &Inputs, codegen: Codegen, checks: Request) -> Compiled<Self> {
        raster::Pipeline::compile(&raster::Description {
            vertex: shader(&inputs.vertex),
            fragment: inputs.fragment.as_ref().map(shader),
            layout: &inputs.layout,
            subgroup_size: inputs.vertex.subgroup_size,
            codegen,
            checks,
            fixed: &inputs.fixed,
        })
    }

    fn restore(saved: &Self::Saved, inputs: &Inputs, codegen: Codegen) -> Compiled<Self> {
        raster::Pipeline::restore(saved, &inputs.fixed, codegen)
    }

    fn save(&self, save_kernel: fn(&Kernel) -> SavedKernel) -> Self::Saved {
        raster::Pipeline::save(self, save_kernel)
    }

    fn is_instrumented(&self) -> bool {
        self.probes.is_some()
    }

    fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        raster::Pipeline::kernels(self)
    }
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
