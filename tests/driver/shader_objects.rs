//! Shader objects, their binaries, and commands that the device generates.

use std::ptr::null;

use ash::ext::shader_object;
use ash::vk;

use crate::gpu::{Buffer, Gpu};
use crate::heaps::{Tagged, tagged};
use crate::kernel::{Kernel, spirv, with_data};

const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;
const ADDS: &str =
    "layout(constant_id = 0) const uint added = 1; void main() { data[0] += added; }";

struct Objects {
    gpu: Gpu,
    api: shader_object::Device,
    data: Buffer,
    kernel: Kernel,
}

impl Objects {
    fn new() -> Self {
        let mut features = vk::PhysicalDeviceShaderObjectFeaturesEXT::default().shader_object(true);
        let gpu = Gpu::with(&[shader_object::NAME], &mut [&mut features]);
        let (api, data) = (shader_object::Device::new(&gpu.instance, &gpu), gpu.buffer(1));
        let kernel = gpu.kernel(&data, "void main() { data[0] = 1000; }");
        Self { gpu, api, data, kernel }
    }

    fn create(&self, info: vk::ShaderCreateInfoEXT) -> Result<vk::ShaderEXT, vk::Result> {
        let sets = [self.kernel.layout.set];
        let info = info.stage(STAGE).name(c"main").set_layouts(&sets);
        let object =
            unsafe { self.api.create_shaders(&[info], None) }.map_err(|(_, code)| code)?[0];
        let api = self.api.clone();
        self.gpu.defer(move |_| unsafe { api.destroy_shader(object, None) });
        Ok(object)
    }

    fn read(&self, binary: &[u8]) -> Result<vk::ShaderEXT, vk::Result> {
        self.create(
            vk::ShaderCreateInfoEXT::default()
                .code_type(vk::ShaderCodeTypeEXT::BINARY)
                .code(binary),
        )
    }

    fn adding(&self, added: u32) -> vk::ShaderEXT {
        let (code, value) = (spirv(&with_data(ADDS)), added.to_le_bytes());
        let entries = [vk::SpecializationMapEntry::default().size(4)];
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&value);
        let info = vk::ShaderCreateInfoEXT::default().code_type(vk::ShaderCodeTypeEXT::SPIRV);
        self.create(info.code(bytemuck::cast_slice(&code)).specialization_info(&constants)).unwrap()
    }

    /// What the pipeline and then each object leave.
    fn run(&self, objects: &[vk::ShaderEXT]) -> u32 {
        self.gpu.run(|commands| unsafe {
            self.gpu.dispatch(commands, &self.kernel, 1);
            for &object in objects {
                self.api.cmd_bind_shaders(commands, &[STAGE], &[object]);
                self.gpu.cmd_dispatch(commands, 1, 1, 1);
                self.gpu.barrier(commands);
            }
        });
        self.data.read()[0]
    }
}

#[test]
fn a_binary_keeps_constants_and_a_damaged_one_is_refused() {
    let objects = Objects::new();
    let (first, second) = (objects.adding(20), objects.adding(3));
    let mut binary = unsafe { objects.api.get_shader_binary_data(first) }.unwrap();
    assert_eq!(objects.run(&[first, second, objects.read(&binary).unwrap()]), 1043);
    binary[100] ^= 1;
    assert_eq!(objects.read(&binary), Err(vk::Result::INCOMPATIBLE_SHADER_BINARY_EXT));
    objects.gpu.messages.expect("binary");
}

/// The file is what `vkGetShaderBinaryDataEXT` gave for `adding(20)`.
#[test]
fn a_binary_of_version_1_opens() {
    let objects = Objects::new();
    let binary =
        std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/driver/shader_binary_1.bin"));
    assert_eq!(objects.run(&[objects.read(&binary.unwrap()).unwrap()]), 1020);
}

#[test]
fn generated_sequences_push_and_dispatch_and_stop_at_their_count() {
    #[repr(C)]
    struct LayoutInfo([u32; 3], vk::PipelineLayout, u32, *const Tagged<[usize; 3]>);
    type Create = unsafe extern "system" fn(
        vk::Device,
        &Tagged<LayoutInfo>,
        *const u8,
        &mut u64,
    ) -> vk::Result;
    type Destroy = unsafe extern "system" fn(vk::Device, u64, *const u8);
    type Execute = unsafe extern "system" fn(vk::CommandBuffer, u32, &Tagged<[u64; 10]>);
    const PUSH_CONSTANT: usize = 1;
    const DISPATCH: usize = 9;

    let gpu = Gpu::with(&[c"VK_EXT_device_generated_commands"], &mut []);
    let (data, stream, count) = (gpu.buffer(3), gpu.buffer(12), gpu.buffer(1));
    let kernel = gpu.kernel(
        &data,
        "layout(push_constant) uniform Push { uint at; }; void main() { atomicAdd(data[at], 1); }",
    );
    let range = vk::PushConstantRange { stage_flags: STAGE, offset: 0, size: 4 };
    let tokens = [[PUSH_CONSTANT, &raw const range as usize, 0], [DISPATCH, 0, 4]];
    let tokens = tokens.map(|token| tagged(1_000_572_007, token));
    let info = tagged(
        1_000_572_006,
        LayoutInfo([0, STAGE.as_raw(), 16], kernel.layout.pipeline, 2, tokens.as_ptr()),
    );
    let mut sequence = 0;
    let create: Create = gpu.command(c"vkCreateIndirectCommandsLayoutEXT");
    unsafe { create(gpu.handle(), &info, null(), &mut sequence) }.result().unwrap();
    stream.write(&[2, 5, 1, 1, 0, 2, 3, 1, 1, 9, 1, 1]);
    let [from, counted] = [&stream, &count].map(|buffer| gpu.address_of(buffer));
    let commands = gpu.record(|commands| unsafe {
        gpu.bind(commands, &kernel, &[]);
        let info = tagged(
            1_000_572_004,
            [STAGE.as_raw().into(), 0, sequence, from, 48, 0, 0, 3, counted, 0],
        );
        gpu.command::<Execute>(c"vkCmdExecuteGeneratedCommandsEXT")(commands, vk::FALSE, &info);
    });
    for (sequences, expected) in [(2, [6, 0, 5]), (u32::MAX, [12, 9, 10])] {
        count.write(&[sequences]);
        gpu.wait(gpu.submit(commands).unwrap());
        assert_eq!(data.read(), expected);
    }
    unsafe {
        gpu.command::<Destroy>(c"vkDestroyIndirectCommandsLayoutEXT")(
            gpu.handle(),
            sequence,
            null(),
        )
    };
}
