//! A small scene and a pipeline with all six stages, on the driver in this process. The tests and the
//! fuzz target for rays share it.
//!
//! Ray (x, y) runs along z through (x + 0.25, y + 0.25). Each whole (x, y) has a triangle if x is below 4,
//! and a box otherwise.

use std::process::Command;

use ash::khr::{acceleration_structure, ray_tracing_pipeline};
use ash::vk::{
    self, AccelerationStructureTypeKHR as Level, BuildAccelerationStructureModeKHR as Mode,
};

pub const SIDE: u32 = 8;
pub const MISS: u32 = 7777;
/// Enough for any structure of the scene.
const STRUCTURE_BYTES: usize = 8192;

const HEADER: &str = "#version 460
    #extension GL_EXT_ray_tracing : require
    #extension GL_EXT_ray_query : require
    #extension GL_EXT_buffer_reference : require
    layout(buffer_reference) buffer Results { uvec2 of[]; };
    layout(push_constant) uniform Push { uvec2 top; Results results; };\n";
/// The pipeline's result is 100 times the distance and then the primitive. The query's is its last candidate.
const SHADERS: [(&str, vk::ShaderStageFlags, &str); 6] = [
    ("rgen", vk::ShaderStageFlags::RAYGEN_KHR, "layout(location = 0) rayPayloadEXT uint result;
        void main() {
            vec3 from = vec3(gl_LaunchIDEXT.xy, 0) + vec3(0.25, 0.25, 0), along = vec3(0, 0, 1);
            result = 0;
            traceRayEXT(accelerationStructureEXT(top), 0, 0xFF, 0, 0, 0, from, 0, along, 100, 0);
            rayQueryEXT query;
            rayQueryInitializeEXT(query, accelerationStructureEXT(top), 0, 0xFF, from, 0, along, 100);
            uint last = 7777;
            while (rayQueryProceedEXT(query))
                last = rayQueryGetIntersectionPrimitiveIndexEXT(query, false) + rayQueryGetIntersectionInstanceCustomIndexEXT(query, false);
            results.of[gl_LaunchIDEXT.y * 8 + gl_LaunchIDEXT.x] = uvec2(result, last);
        }"),
    ("rmiss", vk::ShaderStageFlags::MISS_KHR, "layout(location = 0) rayPayloadInEXT uint result; void main() { result = 7777; }"),
    ("rcall", vk::ShaderStageFlags::CALLABLE_KHR, "layout(location = 0) callableDataInEXT uint value; void main() { value *= 100; }"),
    ("rchit", vk::ShaderStageFlags::CLOSEST_HIT_KHR, "layout(location = 0) rayPayloadInEXT uint result;
        layout(location = 1) callableDataEXT uint value;
        layout(shaderRecordEXT) buffer Record { uint callable; };
        void main() { value = uint(gl_HitTEXT + 0.5); executeCallableEXT(callable, 1); result = value + gl_PrimitiveID; }"),
    ("rahit", vk::ShaderStageFlags::ANY_HIT_KHR, "void main() { if (gl_ObjectToWorldEXT[3].x > 50) ignoreIntersectionEXT; }"),
    ("rint", vk::ShaderStageFlags::INTERSECTION_KHR, "void main() { reportIntersectionEXT(9, 0); }"),
];
/// The bytes from one record of the table to the next. They are of generation, a miss, a call and a hit.
const STRIDE: usize = 64;

pub struct Rig {
    instance: ash::Instance,
    pub device: ash::Device,
    pub structures: acceleration_structure::Device,
    pipelines: ray_tracing_pipeline::Device,
    pool: vk::CommandPool,
    layout: vk::PipelineLayout,
    pipeline: vk::Pipeline,
    pub table: Memory,
    results: Memory,
    scratch: Memory,
}

#[derive(Clone, Copy, Default)]
pub struct Memory {
    pub buffer: vk::Buffer,
    pub memory: vk::DeviceMemory,
    pub address: u64,
    pub host: usize,
    len: usize,
}

#[derive(Clone, Copy)]
pub struct Structure {
    pub handle: vk::AccelerationStructureKHR,
    pub memory: Memory,
}

pub struct Scene {
    pub vertices: Memory,
    corners: Memory,
    instances: Memory,
    /// Of the triangles, the boxes and the instances.
    pub levels: [Structure; 3],
}

impl Memory {
    pub fn read(&self) -> Vec<u8> {
        unsafe { std::slice::from_raw_parts(self.host as *const u8, self.len) }.to_vec()
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        let all = unsafe { std::slice::from_raw_parts_mut(self.host as *mut u8, self.len) };
        all[offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

impl Rig {
    pub fn new() -> Self {
        let functions = ash::StaticFn { get_instance_proc_addr: softlane::get_instance_proc_addr };
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let names =
            [acceleration_structure::NAME, ray_tracing_pipeline::NAME, ash::khr::ray_query::NAME]
                .map(|name| name.as_ptr());
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let constants =
            [vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::ALL, offset: 0, size: 16 }];
        unsafe {
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance =
                ash::Entry::from_static_fn(functions).create_instance(&info, None).unwrap();
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&names);
            let device = instance
                .create_device(instance.enumerate_physical_devices().unwrap()[0], &info, None)
                .unwrap();
            let info = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&constants);
            let (pipeline, table, results, scratch) = Default::default();
            let mut rig = Self {
                structures: acceleration_structure::Device::new(&instance, &device),
                pipelines: ray_tracing_pipeline::Device::new(&instance, &device),
                pool: device.create_command_pool(&Default::default(), None).unwrap(),
                layout: device.create_pipeline_layout(&info, None).unwrap(),
                instance,
                device,
                pipeline,
                table,
                results,
                scratch,
            };
            rig.pipeline = rig.create_pipeline();
            let handles = rig
                .pipelines
                .get_ray_tracing_shader_group_handles(rig.pipeline, 0, 4, 128)
                .unwrap();
            rig.table = rig
                .memory(&Vec::from_iter(handles.chunks(32).flat_map(|it| [it, &[0; 32]].concat())));
            (rig.results, rig.scratch) =
                (rig.memory(&[0; 8 * (SIDE * SIDE) as usize]), rig.memory(&[0; STRUCTURE_BYTES]));
            rig
        }
    }

    fn create_pipeline(&self) -> vk::Pipeline {
        use vk::RayTracingShaderGroupTypeKHR as Type;
        let code = SHADERS.map(|(stage, _, glsl)| compile(stage, glsl));
        let mut modules =
            code.each_ref().map(|code| vk::ShaderModuleCreateInfo::default().code(code));
        let stages = Vec::from_iter(SHADERS.iter().zip(&mut modules).map(|(shader, module)| {
            vk::PipelineShaderStageCreateInfo::default()
                .stage(shader.1)
                .name(c"main")
                .push_next(module)
        }));
        let group = vk::RayTracingShaderGroupCreateInfoKHR::default();
        let hit = group
            .ty(Type::PROCEDURAL_HIT_GROUP)
            .closest_hit_shader(3)
            .any_hit_shader(4)
            .intersection_shader(5);
        let groups =
            [group.general_shader(0), group.general_shader(1), group.general_shader(2), hit];
        let info = vk::RayTracingPipelineCreateInfoKHR::default()
            .stages(&stages)
            .groups(&groups)
            .max_pipeline_ray_recursion_depth(1)
            .layout(self.layout);
        let (deferred, cache) = Default::default();
        unsafe { self.pipelines.create_ray_tracing_pipelines(deferred, cache, &[info], None) }
            .unwrap()[0]
    }

    pub fn memory(&self, contents: &[u8]) -> Memory {
        let (device, len) = (&self.device, contents.len());
        let usage = vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
        unsafe {
            let buffer = device
                .create_buffer(&vk::BufferCreateInfo::default().size(len as u64).usage(usage), None)
                .unwrap();
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(device.get_buffer_memory_requirements(buffer).size);
            let memory = device.allocate_memory(&info, None).unwrap();
            device.bind_buffer_memory(buffer, memory, 0).unwrap();
            let address = device
                .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));
            let host =
                device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()).unwrap() as usize;
            let memory = Memory { buffer, memory, address, host, len };
            memory.write(0, contents);
            memory
        }
    }

    pub fn structure(&self) -> Structure {
        let memory = self.memory(&[0; STRUCTURE_BYTES]);
        let info = vk::AccelerationStructureCreateInfoKHR::default()
            .buffer(memory.buffer)
            .size(STRUCTURE_BYTES as u64)
            .ty(Level::GENERIC);
        Structure {
            handle: unsafe { self.structures.create_acceleration_structure(&info, None) }.unwrap(),
            memory,
        }
    }

    /// Its triangles are at this distance. It is not built yet.
    pub fn scene(&self, distance: f32) -> Scene {
        let cells = || (0..32).map(|at| ((at % 4) as f32, (at / 4) as f32));
        let triangles =
            cells().flat_map(|(x, y)| [x, y, distance, x + 1.0, y, distance, x, y + 1.0, distance]);
        let boxes = cells().flat_map(|(x, y)| [x + 4.0, y, 8.0, x + 4.5, y + 0.5, 10.0]);
        let levels = [(); 3].map(|()| self.structure());
        let instance = |at: usize| {
            let rows = std::array::from_fn::<_, 12, _>(|at| f32::from(at % 5 == 0).to_bits());
            let address = levels[at].memory.address;
            [&rows[..], &[0xFF << 24, 0, address as u32, (address >> 32) as u32]].concat()
        };
        let [vertices, corners] = [Vec::from_iter(triangles), Vec::from_iter(boxes)]
            .map(|it| self.memory(bytemuck::cast_slice(&it)));
        Scene {
            vertices,
            corners,
            instances: self.memory(bytemuck::cast_slice(&[0, 1].map(instance).concat())),
            levels,
        }
    }

    /// Builds or updates one level of a scene, on the device or on the host.
    pub fn build(
        &self,
        scene: &Scene,
        level: usize,
        mode: Mode,
        on_host: bool,
    ) -> ash::prelude::VkResult<()> {
        let place = |memory: Memory| if on_host { memory.host as u64 } else { memory.address };
        let data = vk::DeviceOrHostAddressConstKHR {
            device_address: place([scene.vertices, scene.corners, scene.instances][level]),
        };
        let mut geometry = vk::AccelerationStructureGeometryKHR::default()
            .geometry_type(vk::GeometryTypeKHR::from_raw(level as i32));
        match level {
            0 => {
                geometry.geometry.triangles =
                    vk::AccelerationStructureGeometryTrianglesDataKHR::default()
                        .vertex_format(vk::Format::R32G32B32_SFLOAT)
                        .vertex_data(data)
                        .vertex_stride(12)
                        .max_vertex(95)
                        .index_type(vk::IndexType::NONE_KHR)
            }
            1 => {
                geometry.geometry.aabbs =
                    vk::AccelerationStructureGeometryAabbsDataKHR::default().data(data).stride(24)
            }
            _ => {
                geometry.geometry.instances =
                    vk::AccelerationStructureGeometryInstancesDataKHR::default().data(data)
            }
        }
        let (geometries, handle) = ([geometry], scene.levels[level].handle);
        let info = vk::AccelerationStructureBuildGeometryInfoKHR::default()
            .ty(if level == 2 { Level::TOP_LEVEL } else { Level::BOTTOM_LEVEL })
            .flags(vk::BuildAccelerationStructureFlagsKHR::ALLOW_UPDATE)
            .mode(mode)
            .src_acceleration_structure(handle)
            .dst_acceleration_structure(handle)
            .geometries(&geometries)
            .scratch_data(vk::DeviceOrHostAddressKHR { device_address: place(self.scratch) });
        let ranges = [vk::AccelerationStructureBuildRangeInfoKHR::default()
            .primitive_count([32, 32, 2][level])];
        if on_host {
            return unsafe {
                self.structures.build_acceleration_structures(
                    Default::default(),
                    &[info],
                    &[&ranges],
                )
            };
        }
        self.run(|commands| unsafe {
            self.structures.cmd_build_acceleration_structures(commands, &[info], &[&ranges])
        });
        Ok(())
    }

    pub fn built_scene(&self, distance: f32) -> Scene {
        let scene = self.scene(distance);
        (0..3).for_each(|level| self.build(&scene, level, Mode::BUILD, false).unwrap());
        scene
    }

    /// Serialises one structure into `through`, and deserialises that into another.
    pub fn transfer(&self, source: Structure, through: Memory, target: Structure) {
        let out = vk::CopyAccelerationStructureToMemoryInfoKHR::default()
            .src(source.handle)
            .dst(vk::DeviceOrHostAddressKHR { device_address: through.address })
            .mode(vk::CopyAccelerationStructureModeKHR::SERIALIZE);
        self.run(|commands| unsafe {
            self.structures.cmd_copy_acceleration_structure_to_memory(commands, &out)
        });
        self.deserialize(through, target);
    }

    pub fn deserialize(&self, source: Memory, target: Structure) {
        let back = vk::CopyMemoryToAccelerationStructureInfoKHR::default()
            .src(vk::DeviceOrHostAddressConstKHR { device_address: source.address })
            .dst(target.handle)
            .mode(vk::CopyAccelerationStructureModeKHR::DESERIALIZE);
        self.run(|commands| unsafe {
            self.structures.cmd_copy_memory_to_acceleration_structure(commands, &back)
        });
    }

    /// For each ray, the results of the pipeline and of the query.
    pub fn trace(&self, top: Structure) -> Vec<[u32; 2]> {
        let [first, misses, callables, hits] =
            [0, 1, 2, 3].map(|at| vk::StridedDeviceAddressRegionKHR {
                device_address: self.table.address + at * STRIDE as u64,
                stride: STRIDE as u64,
                size: STRIDE as u64,
            });
        let push = [top.memory.address, self.results.address];
        self.run(|commands| unsafe {
            self.device.cmd_bind_pipeline(
                commands,
                vk::PipelineBindPoint::RAY_TRACING_KHR,
                self.pipeline,
            );
            self.device.cmd_push_constants(
                commands,
                self.layout,
                vk::ShaderStageFlags::ALL,
                0,
                bytemuck::cast_slice(&push),
            );
            self.pipelines
                .cmd_trace_rays(commands, &first, &misses, &hits, &callables, SIDE, SIDE, 1);
        });
        bytemuck::pod_collect_to_vec(&self.results.read())
    }

    /// Fails if the device is lost.
    pub fn run(&self, record: impl FnOnce(vk::CommandBuffer)) {
        let device = &self.device;
        unsafe {
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(self.pool)
                .command_buffer_count(1);
            let (commands, queue) =
                (device.allocate_command_buffers(&info).unwrap(), device.get_device_queue(0, 0));
            device.begin_command_buffer(commands[0], &Default::default()).unwrap();
            record(commands[0]);
            device.end_command_buffer(commands[0]).unwrap();
            device
                .queue_submit(
                    queue,
                    &[vk::SubmitInfo::default().command_buffers(&commands)],
                    vk::Fence::null(),
                )
                .unwrap();
            device.queue_wait_idle(queue).unwrap();
            device.free_command_buffers(self.pool, &commands);
        }
    }

    /// Overwrites words of a built scene, its serialised top level and the table, as each seven bytes of
    /// `damage` say. It then uses them in every way, and puts them back.
    pub fn use_damaged(
        &self,
        scene: &Scene,
        (serialized, spare): (Memory, Structure),
        damage: &[u8],
    ) {
        let [triangles, boxes, top] = scene.levels;
        self.transfer(top, serialized, spare);
        let targets = [triangles.memory, boxes.memory, top.memory, self.table, serialized];
        let sound = targets.map(|it| it.read());
        for &[target, low, high, ref word @ ..] in damage.as_chunks::<7>().0 {
            let target = targets[usize::from(target) % targets.len()];
            target.write(
                4 * usize::from(u16::from_le_bytes([low, high])) % target.len.min(4096),
                word,
            );
        }
        self.deserialize(serialized, spare);
        self.trace(spare);
        self.trace(top);
        self.transfer(top, serialized, spare);
        // On the host, a source that is no structure is an error that leaves the device whole.
        (0..2).for_each(|level| _ = self.build(scene, level, Mode::UPDATE, true));
        self.build(scene, 2, Mode::BUILD, false).unwrap();
        self.trace(top);
        targets.iter().zip(sound).for_each(|(target, bytes)| target.write(0, &bytes));
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        unsafe {
            self.device.destroy_pipeline(self.pipeline, None);
            self.device.destroy_command_pool(self.pool, None);
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}

fn compile(stage: &str, glsl: &str) -> Vec<u32> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.glsl"), format!("{HEADER}{glsl}")).unwrap();
    let output = Command::new("glslangValidator")
        .args(["--target-env", "vulkan1.2", "-S", stage, "a.glsl", "-o", "a.spv"])
        .current_dir(&folder)
        .output()
        .expect("glslangValidator is needed on PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    bytemuck::pod_collect_to_vec(&std::fs::read(folder.path().join("a.spv")).unwrap())
}
