//! Dispatches, push constants, device addresses and the creation of pipelines.

use ash::vk;

use crate::gpu::Gpu;
use crate::kernel::{Kernel, with_data};

#[test]
fn every_workgroup_of_a_based_grid_runs_once() {
    let gpu = Gpu::new();
    let data = gpu.buffer(40 * 30 * 20);
    let kernel = gpu.kernel(
        &data,
        "void main() {
            uvec3 id = gl_WorkGroupID;
            atomicAdd(data[(id.z * 30 + id.y) * 40 + id.x], gl_NumWorkGroups.x);
        }",
    );
    gpu.run(|commands| {
        gpu.bind(commands, &kernel, &[]);
        unsafe { gpu.cmd_dispatch_base(commands, 3, 2, 1, 37, 28, 19) };
    });
    let expected = |at| if at % 40 >= 3 && at / 40 % 30 >= 2 && at / 1200 >= 1 { 37 } else { 0 };
    assert!(data.read().into_iter().eq((0..24_000).map(expected)));
}

#[test]
fn an_indirect_dispatch_reads_its_size_when_it_runs() {
    let gpu = Gpu::new();
    let (data, arguments) = (gpu.buffer(1), gpu.buffer(4));
    let kernel = gpu.kernel(&data, "void main() { atomicAdd(data[0], 1); }");
    gpu.run(|commands| unsafe {
        gpu.bind(commands, &kernel, &[]);
        gpu.cmd_dispatch_indirect(commands, arguments.handle, 4);
        gpu.barrier(commands);
        gpu.fill(commands, &arguments, 3);
        gpu.barrier(commands);
        gpu.cmd_dispatch_indirect(commands, arguments.handle, 4);
    });
    assert_eq!(data.read(), [27]);
}

#[test]
fn push_constants_change_in_part_between_dispatches() {
    let gpu = Gpu::new();
    let data = gpu.buffer(2);
    let kernel = gpu.kernel(
        &data,
        "layout(push_constant) uniform Push { uint index; layout(offset = 252) uint value; };
        void main() { data[index] = value + index; }",
    );
    gpu.run(|commands| {
        gpu.push(commands, &kernel, 252, &10u32.to_ne_bytes());
        for index in 0..2u32 {
            gpu.push(commands, &kernel, 0, &index.to_ne_bytes());
            gpu.dispatch(commands, &kernel, 1);
        }
    });
    assert_eq!(data.read(), [10, 11]);
}

#[test]
fn a_device_address_reaches_its_buffer_and_nothing_else() {
    let gpu = Gpu::new();
    let target = gpu.buffer(2);
    target.write(&[5, 6]);
    let layout = gpu.layout(&[], Default::default());
    let kernel = gpu.kernel_with(
        layout,
        "#extension GL_EXT_buffer_reference : require
        layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
        layout(push_constant) uniform Push { Words words; Words null; };
        void main() {
            words.at[2] = 100;
            null.at[0] = 100;
            words.at[0] += words.at[1] + words.at[2] + null.at[0];
        }",
    );
    let address = unsafe {
        gpu.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(target.handle))
    };
    gpu.run(|commands| {
        gpu.push(commands, &kernel, 0, bytemuck::bytes_of(&[address, 0]));
        gpu.dispatch(commands, &kernel, 1);
    });
    assert_eq!(target.read(), [11, 6]);
}

#[test]
fn a_cache_tells_pipelines_apart_and_survives_a_merge() {
    const SHADER: &str =
        "layout(constant_id = 3) const uint VALUE = 0; void main() { data[VALUE] = VALUE; }";
    let gpu = Gpu::new();
    let data = gpu.buffer(3);
    let plain = gpu.kernel(&data, SHADER);
    let base = gpu.pipeline_info(plain.layout, &with_data(SHADER));
    let caches = [(); 2].map(|()| {
        gpu.own(
            unsafe { gpu.create_pipeline_cache(&Default::default(), None) },
            ash::Device::destroy_pipeline_cache,
        )
    });
    let hits = |cache, value: u32| {
        let entries = [vk::SpecializationMapEntry { constant_id: 3, offset: 0, size: 4 }];
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(bytemuck::bytes_of(&value));
        let mut feedback = vk::PipelineCreationFeedback::default();
        let mut stages = [feedback];
        let mut request = vk::PipelineCreationFeedbackCreateInfo::default()
            .pipeline_creation_feedback(&mut feedback)
            .pipeline_stage_creation_feedbacks(&mut stages);
        let info = base.stage(base.stage.specialization_info(&constants)).push_next(&mut request);
        let kernel = Kernel { pipeline: gpu.pipeline(cache, info), ..plain };
        gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
        assert!(feedback.flags.contains(vk::PipelineCreationFeedbackFlags::VALID));
        feedback.flags.contains(vk::PipelineCreationFeedbackFlags::APPLICATION_PIPELINE_CACHE_HIT)
    };
    assert_eq!([1, 2, 1].map(|value| hits(caches[0], value)), [false, false, true]);
    assert_eq!(data.read(), [0, 1, 2]);
    unsafe { gpu.merge_pipeline_caches(caches[1], &caches[..1]) }.unwrap();
    assert!(hits(caches[1], 2));

    let info = base.flags(vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED);
    let refused = unsafe { gpu.create_compute_pipelines(caches[1], &[info], None) };
    assert_eq!(refused, Err((vec![vk::Pipeline::null()], vk::Result::PIPELINE_COMPILE_REQUIRED)));
}

#[test]
fn a_buffer_of_almost_4_gib_is_reached_to_its_last_word() {
    const WORDS: u32 = (u32::MAX - 0xFFFF) / 4;
    let gpu = Gpu::new();
    let data = gpu.buffer(WORDS as usize);
    // Linear, scattered and uniform accesses, on both sides of 2 GiB and of the end.
    let kernel = gpu.kernel(
        &data,
        "layout(local_size_x = 32) in;
        void main() {
            uint id = gl_LocalInvocationIndex, end = uint(data.length()), middle = 1u << 29;
            data[end - 24 + id] = id + 1;
            data[middle - 16 + (id * 7 & 31)] = id + 100;
            barrier();
            data[id] = data[end - 24 + (id * 5 & 31)] + data[end - 1];
            data[32 + id] = data[middle - 16 + id];
            data[64] = end;
        }",
    );
    let results = gpu.buffer(65);
    gpu.run(|commands| {
        gpu.dispatch(commands, &kernel, 1);
        gpu.barrier(commands);
        let first_words = [vk::BufferCopy::default().size(4 * 65)];
        unsafe { gpu.cmd_copy_buffer(commands, data.handle, results.handle, &first_words) };
    });
    let gathered = (0..32).map(|id| id * 5 % 32).map(|at| if at < 24 { at + 25 } else { 24 });
    // 23 is the inverse of 7, modulo 32.
    let scattered = (0..32).map(|at| at * 23 % 32 + 100);
    assert_eq!(results.read(), gathered.chain(scattered).chain([WORDS]).collect::<Vec<_>>());
}

#[test]
fn pipelines_compile_on_several_threads_at_once() {
    let compile_and_run = |factor: u32| {
        let gpu = Gpu::new();
        let data = gpu.buffer(21);
        for addend in 0..3 {
            let main = format!(
                "void main() {{ data[gl_WorkGroupID.x] = gl_WorkGroupID.x * {factor} + {addend}; }}"
            );
            let kernel = gpu.kernel(&data, &main);
            gpu.run(|commands| gpu.dispatch(commands, &kernel, 20));
            assert!(data.read().into_iter().eq((0..20).map(|x| x * factor + addend).chain([0])));
        }
    };
    std::thread::scope(|scope| {
        (1..5).for_each(|factor| _ = scope.spawn(move || compile_and_run(factor)))
    });
}
