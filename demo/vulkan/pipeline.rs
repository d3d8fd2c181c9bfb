//! What all kinds of pipeline share: shader stages, the layout, and binding it all.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use ash::{Device as Api, vk};

use super::binding::Bindings;
use super::buffer::Buffer;
use super::descriptors::Descriptors;
use super::device::{Device, Owned};
use super::image::{self, ImageUse};

/// A shader, and how a pipeline is to use it.
pub struct Stage<'a> {
    pub stage: vk::ShaderStageFlags,
    pub spirv: &'a [u8],
    pub entry_point: &'a str,
    pub specialization: &'a BTreeMap<u32, Vec<u8>>,
    pub flags: vk::PipelineShaderStageCreateFlags,
    pub subgroup_size: Option<u32>,
}

/// A pipeline's shaders, and the resources that they use.
pub struct Program<'a> {
    pub stages: &'a [Stage<'a>],
    pub bindings: &'a Bindings,
    pub push_bytes: usize,
}

pub(super) struct Pipeline<'d> {
    pipeline: Owned<'d, vk::Pipeline>,
    bind_point: vk::PipelineBindPoint,
    layout: Owned<'d, vk::PipelineLayout>,
    descriptors: Descriptors<'d>,
    push: vk::PushConstantRange,
}

/// What `vkCreate*Pipelines` returns.
type Created = Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>;

impl<'d> Pipeline<'d> {
    pub fn new(
        device: &'d Device,
        program: &Program,
        bind_point: vk::PipelineBindPoint,
        create: impl FnOnce(&[vk::PipelineShaderStageCreateInfo], vk::PipelineLayout) -> Created,
    ) -> Result<Pipeline<'d>> {
        let push_bytes = program.push_bytes.next_multiple_of(4);
        let limit = device.limits.max_push_constants_size as usize;
        ensure!(push_bytes <= limit, "{push_bytes} bytes of push constants; the limit is {limit}");
        let descriptors = Descriptors::new(device, program.bindings)?;
        let set_layouts = descriptors.layouts();
        let stage_flags = vk::ShaderStageFlags::ALL;
        let push = vk::PushConstantRange { stage_flags, offset: 0, size: push_bytes as u32 };
        let ranges = (push_bytes > 0).then_some(push);
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&set_layouts)
            .push_constant_ranges(ranges.as_slice());
        // SAFETY: the set count and the push constant size are within the device's limits.
        let layout = unsafe {
            device.create(Api::create_pipeline_layout, Api::destroy_pipeline_layout, &info)
        }?;

        let shaders = program.stages.iter().map(|stage| Shader::new(device, stage));
        let shaders = shaders.collect::<Result<Vec<_>>>()?;
        let mut extras: Vec<_> = shaders.iter().map(Shader::extras).collect();
        let infos = shaders.iter().zip(&mut extras).map(|(shader, (specialization, size))| {
            let info = vk::PipelineShaderStageCreateInfo::default()
                .flags(shader.stage.flags)
                .stage(shader.stage.stage)
                .module(shader.module.handle)
                .name(&shader.name)
                .specialization_info(specialization);
            if shader.stage.subgroup_size.is_some() { info.push_next(size) } else { info }
        });
        let created = create(&infos.collect::<Vec<_>>(), layout.handle);
        let handle = created.map_err(|(_, result)| refused(result))?[0];
        let pipeline = Owned { device, handle, destroy: Api::destroy_pipeline };
        Ok(Pipeline { pipeline, bind_point, layout, descriptors, push })
    }

    pub fn handle(&self) -> vk::Pipeline {
        self.pipeline.handle
    }

    pub fn device(&self) -> &'d Device {
        self.pipeline.device
    }

    /// Binds everything, runs the commands that `record` adds, and returns the time that they took.
    ///
    /// # Safety
    /// The commands are valid once the pipeline is bound, and use no images but `attachments`.
    pub unsafe fn run(
        &self,
        buffers: &mut [Buffer<'d>],
        push: &[u8],
        attachments: &[ImageUse],
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Result<Duration> {
        let device = self.device();
        let written = self.descriptors.write(device, buffers)?;
        let uses = written.iter().flat_map(|binding| &binding.uses).chain(attachments);
        let uses: Vec<_> = uses.copied().collect();
        let (sets, offsets) = (&self.descriptors.sets, self.descriptors.dynamic_offsets());
        let mut push = push.to_vec();
        push.resize(self.push.size as usize, 0);
        let (api, layout, point) = (&device.api, self.layout.handle, self.bind_point);
        image::mirrored(device, buffers, &uses, || {
            // SAFETY: all that the layout declares is bound, and `buffers` is borrowed exclusively.
            let time = unsafe {
                device.submit(|commands| {
                    api.cmd_bind_pipeline(commands, point, self.pipeline.handle);
                    if !sets.is_empty() {
                        api.cmd_bind_descriptor_sets(commands, point, layout, 0, sets, &offsets);
                    }
                    if !push.is_empty() {
                        api.cmd_push_constants(commands, layout, self.push.stage_flags, 0, &push);
                    }
                    record(commands);
                })
            };
            time.context("the device failed to run the shader")
        })
    }
}

/// Holds what the description of a stage points to.
struct Shader<'a> {
    stage: &'a Stage<'a>,
    module: Owned<'a, vk::ShaderModule>,
    name: CString,
    entries: Vec<vk::SpecializationMapEntry>,
    data: Vec<u8>,
}

impl<'a> Shader<'a> {
    fn new(device: &'a Device, stage: &'a Stage) -> Result<Shader<'a>> {
        let code =
            ash::util::read_spv(&mut std::io::Cursor::new(stage.spirv)).context("not SPIR-V")?;
        let info = vk::ShaderModuleCreateInfo::default().code(&code);
        // SAFETY: Softlane checks the module. Another driver gets it on the user's word.
        let module =
            unsafe { device.create(Api::create_shader_module, Api::destroy_shader_module, &info) };
        let (mut entries, mut data) = (Vec::new(), Vec::new());
        for (&constant_id, value) in stage.specialization {
            let offset = data.len() as u32;
            entries.push(vk::SpecializationMapEntry { constant_id, offset, size: value.len() });
            data.extend_from_slice(value);
        }
        let name = CString::new(stage.entry_point).context("the entry point's name holds a NUL")?;
        Ok(Shader { stage, module: module.map_err(refused)?, name, entries, data })
    }

    fn extras(&self) -> (vk::SpecializationInfo<'_>, RequiredSize) {
        let required_subgroup_size = self.stage.subgroup_size.unwrap_or(0);
        (
            vk::SpecializationInfo::default().map_entries(&self.entries).data(&self.data),
            RequiredSize { required_subgroup_size, ..Default::default() },
        )
    }
}

type RequiredSize = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo<'static>;

fn refused(result: vk::Result) -> anyhow::Error {
    anyhow!("the driver refused the shader (VK_{result:?})")
}
