//! Compute pipelines from GLSL, with one descriptor set.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Mutex;

use ash::vk;

use crate::gpu::{Buffer, Gpu};

pub const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

pub fn spirv(glsl: &str) -> Vec<u32> {
    stage_spirv("comp", glsl)
}

/// `stage` is named as glslang names it.
pub fn stage_spirv(stage: &str, glsl: &str) -> Vec<u32> {
    static COMPILED: Mutex<BTreeMap<[String; 2], Vec<u32>>> = Mutex::new(BTreeMap::new());
    let key = [stage, glsl].map(String::from);
    let known = COMPILED.lock().unwrap().get(&key).cloned();
    known.unwrap_or_else(|| {
        let words = run_glslang(stage, glsl);
        COMPILED.lock().unwrap().insert(key, words.clone());
        words
    })
}

fn run_glslang(stage: &str, glsl: &str) -> Vec<u32> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("test.glsl"), format!("#version 460\n{glsl}")).unwrap();
    let output = Command::new("glslangValidator")
        .args(["--target-env", "vulkan1.2", "-S", stage, "test.glsl", "-o", "test.spv"])
        .current_dir(&folder)
        .output()
        .expect("glslangValidator is needed on PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    ash::util::read_spv(&mut std::fs::File::open(folder.path().join("test.spv")).unwrap()).unwrap()
}

/// One set whose bindings are numbered from 0, and all of the push constants.
#[derive(Clone, Copy)]
pub struct Layout {
    pub set: vk::DescriptorSetLayout,
    pub pipeline: vk::PipelineLayout,
}

impl Gpu {
    pub fn layout(
        &self,
        bindings: &[(vk::DescriptorType, u32)],
        flags: vk::DescriptorSetLayoutCreateFlags,
    ) -> Layout {
        let binding = |(number, &(ty, count))| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(number)
                .descriptor_type(ty)
                .descriptor_count(count)
                .stage_flags(STAGE)
        };
        // Backwards, since bindings may come in any order.
        let bindings: Vec<_> =
            (0..bindings.len() as u32).zip(bindings).map(binding).rev().collect();
        self.layout_of(
            &vk::DescriptorSetLayoutCreateInfo::default().flags(flags).bindings(&bindings),
        )
    }

    pub fn layout_of(&self, info: &vk::DescriptorSetLayoutCreateInfo) -> Layout {
        unsafe {
            let set = [self.own(
                self.create_descriptor_set_layout(info, None),
                ash::Device::destroy_descriptor_set_layout,
            )];
            let constants = [vk::PushConstantRange { stage_flags: STAGE, offset: 0, size: 256 }];
            let info = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&set)
                .push_constant_ranges(&constants);
            let pipeline = self.own(
                self.create_pipeline_layout(&info, None),
                ash::Device::destroy_pipeline_layout,
            );
            Layout { set: set[0], pipeline }
        }
    }

    pub fn descriptor_pool(&self, sets: u32) -> vk::DescriptorPool {
        use vk::DescriptorType as Type;
        let sizes = [
            Type::STORAGE_BUFFER,
            Type::STORAGE_BUFFER_DYNAMIC,
            Type::INLINE_UNIFORM_BLOCK,
            Type::COMBINED_IMAGE_SAMPLER,
            Type::STORAGE_IMAGE,
            Type::UNIFORM_BUFFER,
            Type::UNIFORM_BUFFER_DYNAMIC,
            Type::UNIFORM_TEXEL_BUFFER,
        ]
        .map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 64 });
        let mut inline = vk::DescriptorPoolInlineUniformBlockCreateInfo::default()
            .max_inline_uniform_block_bindings(4);
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(sets)
            .pool_sizes(&sizes)
            .push_next(&mut inline);
        self.own(
            unsafe { self.create_descriptor_pool(&info, None) },
            ash::Device::destroy_descriptor_pool,
        )
    }

    pub fn set(&self, layout: Layout) -> vk::DescriptorSet {
        let layouts = [layout.set];
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.descriptor_pool(1))
            .set_layouts(&layouts);
        unsafe { self.allocate_descriptor_sets(&info) }.unwrap()[0]
    }

    pub fn stage(
        &self,
        stage: vk::ShaderStageFlags,
        code: &[u32],
    ) -> vk::PipelineShaderStageCreateInfo<'static> {
        let info = vk::ShaderModuleCreateInfo::default().code(code);
        let module = unsafe { self.create_shader_module(&info, None) };
        let module = self.own(module, ash::Device::destroy_shader_module);
        vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(c"main")
    }

    pub fn pipeline_info(
        &self,
        layout: Layout,
        glsl: &str,
    ) -> vk::ComputePipelineCreateInfo<'static> {
        vk::ComputePipelineCreateInfo::default()
            .flags(vk::PipelineCreateFlags::DISPATCH_BASE)
            .stage(self.stage(STAGE, &spirv(glsl)))
            .layout(layout.pipeline)
    }

    pub fn pipeline(
        &self,
        cache: vk::PipelineCache,
        info: vk::ComputePipelineCreateInfo,
    ) -> vk::Pipeline {
        let pipelines = unsafe { self.create_compute_pipelines(cache, &[info], None) };
        self.own(
            pipelines.map(|all| all[0]).map_err(|(_, code)| code),
            ash::Device::destroy_pipeline,
        )
    }

    pub fn kernel_with(&self, layout: Layout, glsl: &str) -> Kernel {
        let pipeline = self.pipeline(vk::PipelineCache::null(), self.pipeline_info(layout, glsl));
        Kernel { pipeline, layout, set: self.set(layout) }
    }

    /// A kernel in which `uint data[]` is `buffer`.
    pub fn kernel(&self, buffer: &Buffer, glsl: &str) -> Kernel {
        let layout = self.layout(&[(vk::DescriptorType::STORAGE_BUFFER, 1)], Default::default());
        let kernel = self.kernel_with(layout, &with_data(glsl));
        let buffers = [buffer.whole()];
        unsafe { self.update_descriptor_sets(&[storage_write(kernel.set, 0, &buffers)], &[]) };
        kernel
    }

    pub fn bind(&self, commands: vk::CommandBuffer, kernel: &Kernel, dynamic_offsets: &[u32]) {
        unsafe {
            self.cmd_bind_pipeline(commands, COMPUTE, kernel.pipeline);
            self.cmd_bind_descriptor_sets(
                commands,
                COMPUTE,
                kernel.layout.pipeline,
                0,
                &[kernel.set],
                dynamic_offsets,
            );
        }
    }

    pub fn push(&self, commands: vk::CommandBuffer, kernel: &Kernel, offset: u32, bytes: &[u8]) {
        unsafe { self.cmd_push_constants(commands, kernel.layout.pipeline, STAGE, offset, bytes) };
    }

    pub fn dispatch(&self, commands: vk::CommandBuffer, kernel: &Kernel, groups: u32) {
        self.bind(commands, kernel, &[]);
        unsafe { self.cmd_dispatch(commands, groups, 1, 1) };
        self.barrier(commands);
    }
}

pub struct Kernel {
    pub pipeline: vk::Pipeline,
    pub layout: Layout,
    pub set: vk::DescriptorSet,
}

pub fn with_data(glsl: &str) -> String {
    format!("layout(binding = 0) buffer Data {{ uint data[]; }};\n{glsl}")
}

pub fn storage_write(
    set: vk::DescriptorSet,
    binding: u32,
    buffers: &[vk::DescriptorBufferInfo],
) -> vk::WriteDescriptorSet<'_> {
    vk::WriteDescriptorSet::default()
        .dst_set(set)
        .dst_binding(binding)
        .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
        .buffer_info(buffers)
}
