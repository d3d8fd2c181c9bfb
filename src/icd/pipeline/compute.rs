//! Compute pipelines.

use std::sync::Arc;

use ash::vk;

use super::cache::{self, Cacheable, Compiled, PipelineCache};
use super::options::{Compilation, flags, uses_heaps};
use super::recent::Bequest;
use super::shader::Stage;
use super::{Built, Pipeline, create_each};
use crate::abi::Layout;
use crate::check::{Probes, Request};
use crate::exec::compile::cache::Key;
use crate::exec::{AnyKernel, Codegen, Kernel, SavedKernel, compile_compute};
use crate::icd::descriptor::PipelineLayout;
use crate::icd::device::Device;
use crate::icd::dump::Recipe;
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, Count, List, OutList, Ref, Valid, members};
use crate::profile;

#[derive(Hash)]
pub(super) struct Inputs {
    stage: Stage,
    layout: Layout,
}

members! {
    vk::ComputePipelineCreateInfo<'a> { layout: Option<Ref<'a, PipelineLayout>> = layout }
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
    let stage_info = info.part(|info| &info.stage);
    let (compilation, flags) =
        (Compilation::new(device, info, [stage_info]), flags(info, info.flags));
    let inputs = Inputs {
        stage: Stage::new(device, stage_info, uses_heaps(info))?,
        layout: info.layout().map(|it| it.resources.clone()).unwrap_or_default(),
    };
    compile(device, cache, inputs, compilation, flags)
}

/// That of a shader object.
pub(super) fn of_stage(
    device: &Device,
    stage: Stage,
    layout: Layout,
    compilation: Compilation,
) -> Result<Pipeline> {
    let built = compile(device, None, Inputs { stage, layout }, compilation, Default::default())?;
    Ok(built.expect("no flag forbids compiling").pipeline)
}

fn compile(
    device: &Device,
    cache: Option<&PipelineCache>,
    inputs: Inputs,
    compilation: Compilation,
    flags: vk::PipelineCreateFlags,
) -> Result<Option<Built>> {
    let key = Key::of(&(&inputs, compilation.checks.in_code()));
    // Whether compiling is required is for the caches to say.
    let may_compile = !flags.contains(vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED);
    let known = device.kernels.get(key).filter(|_| may_compile);
    let found = cache::get_or_compile(cache, &inputs, known, compilation, flags)?;
    if let Some((kernel, is_hit)) = &found {
        inputs.stage.introduce(kernel, kernel.probes.as_deref(), *is_hit);
    }
    // Reports and tools name one pipeline, so their kernels are not passed on.
    let kept =
        found.as_ref().filter(|it| it.0.probes.is_none() && !compilation.codegen.tools.any());
    let bequest = kept.map(|(kernel, _)| Bequest {
        heir: Arc::downgrade(&device.kernels),
        key,
        kernel: kernel.clone(),
        spirv_bytes: inputs.stage.spirv.len(),
    });
    profile::name(profile::item(), &inputs.stage.profile_name);
    let recipe =
        |folder| Arc::new(Recipe::new(folder, vec![Arc::new(inputs.stage)], inputs.layout));
    let recipe = device.physical.settings.dump.clone().map(recipe);
    Ok(found.map(|(kernel, cache_hit)| Built {
        pipeline: Pipeline::Compute(kernel, recipe, bequest, profile::item()),
        cache_hit,
    }))
}

impl Cacheable for Kernel {
    type Inputs = Inputs;
    type Saved = SavedKernel;
    const KIND: &str = "compute";

    fn compile(
        Inputs { stage, layout }: &Inputs,
        codegen: Codegen,
        checks: Request,
    ) -> Compiled<Self> {
        compile_compute(&stage.source(layout, codegen, checks))
    }

    fn restore(saved: &SavedKernel, _: &Inputs, codegen: Codegen) -> Compiled<Self> {
        Kernel::restore(saved, codegen)
    }

    fn save(&self, save_kernel: fn(&AnyKernel) -> SavedKernel) -> SavedKernel {
        save_kernel(self)
    }

    fn probes(&self) -> Option<&Probes> {
        self.probes.as_deref()
    }

    fn with_probes(mut self, probes: Option<Arc<Probes>>) -> Self {
        self.probes = probes;
        self
    }
}
