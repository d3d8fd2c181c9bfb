//! Compute pipelines and their dispatches.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use ash::{Device as Api, vk};

use super::buffer::Buffer;
use super::descriptors::{Bindings, Descriptors};
use super::device::{Device, Owned};

/// A shader, and how a pipeline is to use it.
pub struct Stage<'a> {
    pub spirv: &'a [u8],
    pub entry_point: &'a str,
    pub specialization: &'a BTreeMap<u32, Vec<u8>>,
    pub flags: vk::PipelineShaderStageCreateFlags,
    pub subgroup_size: Option<u32>,
}

pub struct ComputePipeline<'d> {
    pipeline: Owned<'d, vk::Pipeline>,
    layout: Owned<'d, vk::PipelineLayout>,
    descriptors: Descriptors<'d>,
    push_bytes: usize,
}

const COMPUTE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

impl<'d> ComputePipeline<'d> {
    pub fn new(
        device: &'d Device,
        stage: &Stage,
        bindings: &Bindings,
        push_bytes: usize,
    ) -> Result<ComputePipeline<'d>> {
        let push_bytes = push_bytes.next_multiple_of(4);
        let limit = device.limits.max_push_constants_size as usize;
        ensure!(push_bytes <= limit, "{push_bytes} bytes of push constants; the limit is {limit}");
        let descriptors = Descriptors::new(device, bindings)?;
        let set_layouts = descriptors.layouts();
        let push =
            vk::PushConstantRange { stage_flags: COMPUTE, offset: 0, size: push_bytes as u32 };
        let push = (push_bytes > 0).then_some(push);
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&set_layouts)
            .push_constant_ranges(push.as_slice());
        // SAFETY: the set count and the push constant size are within the device's limits.
        let layout = unsafe {
            device.create(Api::create_pipeline_layout, Api::destroy_pipeline_layout, &info)
        }?;
        let pipeline = create_pipeline(device, stage, layout.handle)?;
        Ok(ComputePipeline { pipeline, layout, descriptors, push_bytes })
    }

    /// Runs the pipeline on `buffers`, waits for it, and returns the time that it took.
    pub fn dispatch(
        &self,
        groups: [u32; 3],
        buffers: &mut [Buffer],
        push: &[u8],
    ) -> Result<Duration> {
        let device = self.pipeline.device;
        device.check_groups(groups)?;
        self.descriptors.write(device, buffers)?;
        let (sets, offsets) = (&self.descriptors.sets, self.descriptors.dynamic_offsets());
        let mut push = push.to_vec();
        push.resize(self.push_bytes, 0);
        let (api, layout, point) =
            (&device.api, self.layout.handle, vk::PipelineBindPoint::COMPUTE);
        // SAFETY: all that the layout declares is bound, and `buffers` is borrowed exclusively.
        let time = unsafe {
            device.submit(|commands| {
                api.cmd_bind_pipeline(commands, point, self.pipeline.handle);
                if !sets.is_empty() {
                    api.cmd_bind_descriptor_sets(commands, point, layout, 0, sets, &offsets);
                }
                if !push.is_empty() {
                    api.cmd_push_constants(commands, layout, COMPUTE, 0, &push);
                }
                api.cmd_dispatch(commands, groups[0], groups[1], groups[2]);
            })
        };
        time.context("the dispatch failed")
    }
}

fn create_pipeline<'d>(
    device: &'d Device,
    stage: &Stage,
    layout: vk::PipelineLayout,
) -> Result<Owned<'d, vk::Pipeline>> {
    let refused = |result: vk::Result| anyhow!("the driver refused the shader (VK_{result:?})");
    let code = ash::util::read_spv(&mut std::io::Cursor::new(stage.spirv)).context("not SPIR-V")?;
    let info = vk::ShaderModuleCreateInfo::default().code(&code);
    // SAFETY: Softlane checks the module. Another driver gets it on the user's word.
    let module =
        unsafe { device.create(Api::create_shader_module, Api::destroy_shader_module, &info) };
    let module = module.map_err(refused)?;

    let (mut entries, mut data) = (Vec::new(), Vec::new());
    for (&constant_id, value) in stage.specialization {
        let offset = data.len() as u32;
        entries.push(vk::SpecializationMapEntry { constant_id, offset, size: value.len() });
        data.extend_from_slice(value);
    }
    let specialization = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
    let name = CString::new(stage.entry_point).context("the entry point's name holds a NUL")?;
    let mut info = vk::PipelineShaderStageCreateInfo::default()
        .flags(stage.flags)
        .stage(COMPUTE)
        .module(module.handle)
        .name(&name)
        .specialization_info(&specialization);
    let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
    if let Some(size) = stage.subgroup_size {
        required.required_subgroup_size = size;
        info = info.push_next(&mut required);
    }
    let info = vk::ComputePipelineCreateInfo::default().stage(info).layout(layout);
    // SAFETY: `info` borrows all that it points to.
    let created =
        unsafe { device.api.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) };
    let handle = created.map_err(|(_, result)| refused(result))?[0];
    Ok(Owned { device, handle, destroy: Api::destroy_pipeline })
}
