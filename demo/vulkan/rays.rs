//! Ray tracing pipelines and their launches.

use std::time::Duration;

use anyhow::{Result, ensure};
use ash::vk::{self, RayTracingShaderGroupTypeKHR as GroupType, ShaderStageFlags as Stage};

use super::buffer::Buffer;
use super::device::{Device, Unsupported};
use super::pipeline::{Pipeline, Program};
use super::structure::Addressed;

#[derive(Clone)]
pub struct RayState {
    /// The stages of each group, by their places in the program. Its libraries' groups follow these.
    pub groups: Vec<Vec<usize>>,
    pub flags: vk::PipelineCreateFlags,
    pub max_recursion: u32,
    pub interface: vk::RayTracingPipelineInterfaceCreateInfoKHR<'static>,
}

/// The group of each record in the tables of ray generation, miss, hit and callable shaders.
pub type Tables = [Vec<u32>; 4];

pub struct RayPipeline<'d> {
    pipeline: Pipeline<'d>,
    api: ash::khr::ray_tracing_pipeline::Device,
}

impl<'d> RayPipeline<'d> {
    pub fn new(
        device: &'d Device,
        program: &Program,
        state: &RayState,
        libraries: &[&RayPipeline],
    ) -> Result<RayPipeline<'d>> {
        let (asked, limit) = (state.max_recursion, device.features.rays.max_ray_recursion_depth);
        ensure!(asked <= limit, Unsupported(format!("a recursion depth of {asked}")));
        let api = ash::khr::ray_tracing_pipeline::Device::new(device.instance(), &device.api);
        let groups: Vec<_> = state.groups.iter().map(|members| group(program, members)).collect();
        let libraries: Vec<_> = libraries.iter().map(|it| it.pipeline.handle()).collect();
        let libraries = vk::PipelineLibraryCreateInfoKHR::default().libraries(&libraries);
        let point = vk::PipelineBindPoint::RAY_TRACING_KHR;
        let pipeline = Pipeline::new(device, program, point, |stages, layout| {
            let mut info = vk::RayTracingPipelineCreateInfoKHR::default()
                .flags(state.flags)
                .stages(stages)
                .groups(&groups)
                .max_pipeline_ray_recursion_depth(state.max_recursion)
                .layout(layout);
            if libraries.library_count > 0
                || state.flags.contains(vk::PipelineCreateFlags::LIBRARY_KHR)
            {
                info = info.library_info(&libraries).library_interface(&state.interface);
            }
            let (deferred, cache) = Default::default();
            // SAFETY: `info` borrows all that it points to.
            unsafe { api.create_ray_tracing_pipelines(deferred, cache, &[info], None) }
        })?;
        Ok(RayPipeline { pipeline, api })
    }

    /// Runs the pipeline on `buffers`, waits for it, and returns the time that it took. It is no library,
    /// and has the groups that `tables` name.
    pub fn trace(
        &self,
        tables: &Tables,
        size @ [x, y, z]: [u32; 3],
        buffers: &mut [Buffer<'d>],
        push: &[u8],
    ) -> Result<Duration> {
        let limit = self.pipeline.device().features.rays.max_ray_dispatch_invocation_count;
        let fits = size.into_iter().map(u128::from).product::<u128>() <= limit.into();
        ensure!(fits, "{size:?} rays is beyond the device's limit of {limit}");
        let tables = tables.iter().map(|groups| self.table(groups)).collect::<Result<Vec<_>>>()?;
        let [first, misses, hits, callables] = std::array::from_fn(|at| &tables[at].0);
        // SAFETY: the size is within the device's limit, and the tables have this pipeline's handles.
        unsafe {
            self.pipeline.run(buffers, push, &[], |commands| {
                self.api.cmd_trace_rays(commands, first, misses, hits, callables, x, y, z)
            })
        }
    }

    fn table(&self, groups: &[u32]) -> Result<(vk::StridedDeviceAddressRegionKHR, Addressed<'d>)> {
        let (device, handle) = (self.pipeline.device(), self.pipeline.handle());
        let limits = &device.features.rays;
        let size = limits.shader_group_handle_size as usize;
        let stride = size.next_multiple_of(limits.shader_group_handle_alignment as usize);
        let mut bytes = Vec::new();
        for &group in groups {
            // SAFETY: the pipeline has the group, and is no library.
            bytes.extend(unsafe {
                self.api.get_ray_tracing_shader_group_handles(handle, group, 1, size)
            }?);
            bytes.resize(bytes.len().next_multiple_of(stride), 0);
        }
        let usage = vk::BufferUsageFlags::SHADER_BINDING_TABLE_KHR;
        let memory = Addressed::new(device, bytes.len(), &bytes, usage)?;
        let region = vk::StridedDeviceAddressRegionKHR::default()
            .device_address(memory.address)
            .stride(stride as u64)
            .size(bytes.len() as u64);
        Ok((if groups.is_empty() { Default::default() } else { region }, memory))
    }
}

fn group(program: &Program, members: &[usize]) -> vk::RayTracingShaderGroupCreateInfoKHR<'static> {
    let find =
        |stages: Stage| members.iter().find(|&&at| stages.contains(program.stages[at].stage));
    let number = |stages| find(stages).map_or(vk::SHADER_UNUSED_KHR, |&at| at as u32);
    let general = Stage::RAYGEN_KHR | Stage::MISS_KHR | Stage::CALLABLE_KHR;
    let ty = match (find(general), find(Stage::INTERSECTION_KHR)) {
        (Some(_), _) => GroupType::GENERAL,
        (_, Some(_)) => GroupType::PROCEDURAL_HIT_GROUP,
        _ => GroupType::TRIANGLES_HIT_GROUP,
    };
    vk::RayTracingShaderGroupCreateInfoKHR::default()
        .ty(ty)
        .general_shader(number(general))
        .closest_hit_shader(number(Stage::CLOSEST_HIT_KHR))
        .any_hit_shader(number(Stage::ANY_HIT_KHR))
        .intersection_shader(number(Stage::INTERSECTION_KHR))
}
