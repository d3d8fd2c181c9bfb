//! Ray tracing pipelines. Each shader is compiled and cached alone, so linking is a list.

use std::sync::Arc;

use ash::vk::{self, PipelineCreateFlags as Flags};
use rspirv::spirv::RayFlags;

use super::cache::{self, Cacheable, Compiled, PipelineCache};
use super::options::{Compilation, flags, uses_heaps};
use super::shader::Stage;
use super::{Built, Pipeline, create_each};
use crate::abi::Layout;
use crate::check::{Probes, Request};
use crate::exec::compile::cache::Key;
use crate::exec::{AnyKernel, Codegen, Kernel, SavedKernel};
use crate::icd::descriptor::PipelineLayout;
use crate::icd::device::Device;
use crate::icd::error::{Error, Result, check_limit};
use crate::icd::ffi::{
    Allocator, Count, List, Objects, OutData, OutList, Ref, Unused, Valid, members,
};
use crate::icd::rays::deferred::{self, DeferredOperation};
use crate::profile;
use crate::rays::{self, Handle, MAX_RECURSION, Shader};

#[derive(Hash)]
pub(super) struct Inputs {
    stage: Stage,
    kind: rays::Stage,
    layout: Arc<Layout>,
}

members! {
    vk::RayTracingPipelineCreateInfoKHR<'a> {
        stages: List<'a, vk::PipelineShaderStageCreateInfo<'a>> = p_stages[stage_count],
        groups: &'a [vk::RayTracingShaderGroupCreateInfoKHR<'a>] = p_groups[group_count],
        library_info: Option<Valid<'a, vk::PipelineLibraryCreateInfoKHR<'a>>> = p_library_info,
        layout: Option<Ref<'a, PipelineLayout>> = layout,
    }
    vk::PipelineLibraryCreateInfoKHR<'a> {
        ray_libraries: Objects<'a, Pipeline> = p_libraries[library_count],
    }
}

pub fn create(
    device: Ref<Device>,
    deferred: Option<Ref<DeferredOperation>>,
    cache: Option<Ref<PipelineCache>>,
    _: Count,
    infos: List<vk::RayTracingPipelineCreateInfoKHR>,
    _: Allocator,
    out: OutList<vk::Pipeline>,
) -> vk::Result {
    let build = |info| build(&device, cache.as_deref(), info);
    match create_each(
        &device,
        "vkCreateRayTracingPipelinesKHR",
        &infos,
        |info| info.flags,
        build,
        out,
    ) {
        vk::Result::SUCCESS => deferred::outcome(deferred),
        other => other,
    }
}

pub fn get_handles(
    _: Ref<Device>,
    pipeline: Ref<Pipeline>,
    first: u32,
    count: u32,
    _: Count<usize>,
    mut data: OutData,
) -> Result<()> {
    let groups =
        ray_pipeline(&pipeline)?.groups.get(first as usize..first as usize + count as usize);
    data.write(
        0,
        bytemuck::cast_slice(groups.ok_or(Error::Usage("the pipeline has fewer groups"))?),
    );
    Ok(())
}

/// No shader uses the stack whose size a program sets.
pub fn get_stack_size(
    _: Ref<Device>,
    _: Ref<Pipeline>,
    _: Unused<u32>,
    _: Unused<vk::ShaderGroupShaderKHR>,
) -> u64 {
    0
}

fn build(
    device: &Device,
    cache: Option<&PipelineCache>,
    info: Valid<vk::RayTracingPipelineCreateInfoKHR>,
) -> Result<Option<Built>> {
    let (compilation, flags) =
        (Compilation::new(device, info, info.stages().iter()), flags(info, info.flags));
    let recursion = info.max_pipeline_ray_recursion_depth;
    check_limit("the depth of ray recursion", recursion.into(), MAX_RECURSION.into())?;
    let mut ray_flags = RayFlags::empty();
    ray_flags
        .set(RayFlags::SKIP_TRIANGLES_KHR, flags.contains(Flags::RAY_TRACING_SKIP_TRIANGLES_KHR));
    ray_flags.set(RayFlags::SKIP_AAB_BS_KHR, flags.contains(Flags::RAY_TRACING_SKIP_AABBS_KHR));

    let (mut pipeline, mut ids) = (rays::Pipeline::new(recursion, ray_flags), Vec::new());
    let (layout, mut cache_hit) = (
        Arc::new(info.layout().map(|it| it.resources.clone()).unwrap_or_default()),
        info.stage_count > 0,
    );
    for stage in info.stages().iter() {
        let kind = rays::Stage::of(stage.stage)
            .ok_or(Error::Usage("a stage is not one of ray tracing"))?;
        let inputs = Inputs {
            stage: Stage::new(device, stage, uses_heaps(info))?,
            kind,
            layout: layout.clone(),
        };
        let Some((shader, is_hit)) =
            cache::get_or_compile::<Shader>(cache, &inputs, None, compilation, flags)?
        else {
            return Ok(None);
        };
        inputs.stage.introduce(&shader.kernel, shader.kernel.probes.as_deref(), is_hit);
        if kind == rays::Stage::Generation {
            profile::name(profile::item(), &inputs.stage.profile_name);
        }
        cache_hit &= is_hit;
        ids.push(inputs.id());
        pipeline.add_shader(ids[ids.len() - 1], kind, shader);
    }
    pipeline.groups =
        info.groups().iter().map(|group| handle(group, &ids)).collect::<Result<_>>()?;
    for library in info.library_info().into_iter().flat_map(|it| it.ray_libraries().iter()) {
        pipeline.add_library(ray_pipeline(&library)?);
    }
    Ok(Some(Built { pipeline: Pipeline::Rays(Arc::new(pipeline), profile::item()), cache_hit }))
}

fn handle(group: &vk::RayTracingShaderGroupCreateInfoKHR, ids: &[u64]) -> Result<Handle> {
    use vk::RayTracingShaderGroupTypeKHR as Type;
    let id = |index| match index {
        vk::SHADER_UNUSED_KHR => Ok(0),
        _ => ids
            .get(index as usize)
            .copied()
            .ok_or(Error::Usage("a group names a stage that is not there")),
    };
    if group.ty == Type::GENERAL {
        return Ok(Handle { general: id(group.general_shader)?, ..Handle::default() });
    }
    Ok(Handle {
        general: 0,
        closest_hit: id(group.closest_hit_shader)?,
        any_hit: id(group.any_hit_shader)?,
        intersection: if group.ty == Type::PROCEDURAL_HIT_GROUP {
            id(group.intersection_shader)?
        } else {
            0
        },
    })
}

fn ray_pipeline(pipeline: &Pipeline) -> Result<&rays::Pipeline> {
    match pipeline {
        Pipeline::Rays(pipeline, _) => Ok(pipeline),
        _ => Err(Error::Usage("the pipeline is not one of ray tracing")),
    }
}

impl Inputs {
    /// It is never 0, and is the same in every process.
    fn id(&self) -> u64 {
        let key = Key::from_bytes([0; _]).with(&(&self.stage, self.kind));
        u64::from_le_bytes(*key.as_bytes().first_chunk().expect("a key is longer")) | 1
    }
}

impl Cacheable for Shader {
    type Inputs = Inputs;
    type Saved = (SavedKernel, u32);
    const KIND: &str = "rays";

    fn compile(inputs: &Inputs, codegen: Codegen, checks: Request) -> Compiled<Self> {
        Shader::compile(&inputs.stage.source(&inputs.layout, codegen, checks), inputs.kind)
    }

    fn restore(
        &(ref saved, payload_bytes): &Self::Saved,
        _: &Inputs,
        codegen: Codegen,
    ) -> Compiled<Self> {
        Ok(Self { kernel: Kernel::restore(saved, codegen)?, payload_bytes })
    }

    fn save(&self, save_kernel: fn(&AnyKernel) -> SavedKernel) -> Self::Saved {
        (save_kernel(&self.kernel), self.payload_bytes)
    }

    fn probes(&self) -> Option<&Probes> {
        self.kernel.probes.as_deref()
    }

    fn with_probes(mut self, probes: Option<Arc<Probes>>) -> Self {
        self.kernel.probes = probes;
        self
    }
}
