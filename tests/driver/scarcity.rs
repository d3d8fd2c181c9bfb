//! Under a limit on the address space, commands fail with a result and the device goes on working.

use ash::vk::{self, Result as Code};

use crate::canvas::{COLOR, GRAPHICS, Points, rendering};
use crate::gpu::Gpu;
use crate::kernel::with_data;
use crate::process::{
    alone, driver_threads, eventually, has_machine_code, status, with_spare_memory,
};

const MIB: u64 = 1 << 20;
const DOUBLE: &str =
    "layout(local_size_x = 64) in; void main() { data[gl_GlobalInvocationID.x] *= 2; }";

fn create(gpu: &Gpu, info: vk::ComputePipelineCreateInfo) -> Result<(), Code> {
    let created = unsafe { gpu.create_compute_pipelines(Default::default(), &[info], None) };
    created.map(|all| unsafe { gpu.destroy_pipeline(all[0], None) }).map_err(|(_, code)| code)
}

fn info(gpu: &Gpu, glsl: &str) -> vk::ComputePipelineCreateInfo<'static> {
    let layout = gpu.layout(&[(vk::DescriptorType::STORAGE_BUFFER, 1)], Default::default());
    gpu.pipeline_info(layout, &with_data(glsl))
}

#[test]
#[cfg_attr(emulated, ignore = "qemu ignores limits on memory")]
fn the_code_generator_is_not_started_without_room() {
    alone(&[("SOFTLANE_COMPILE", "eager")], || {
        let gpu = Gpu::new();
        let info = info(&gpu, DOUBLE);
        for spare in [MIB, 30 * MIB] {
            let result = with_spare_memory(spare, || create(&gpu, info));
            assert_eq!(result, Err(Code::ERROR_OUT_OF_HOST_MEMORY));
            gpu.messages.expect("could not be allocated");
        }
        assert_eq!(with_spare_memory(200 * MIB, || create(&gpu, info)), Ok(()));
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu ignores limits on memory")]
fn a_shader_that_grows_as_it_is_inlined_stops_when_room_runs_out() {
    alone(&[], || {
        let gpu = Gpu::new();
        let calls =
            (1..16).map(|n| format!("uint f{n}(uint x) {{ return f{0}(f{0}(x)); }}", n - 1));
        let glsl = format!(
            "uint f0(uint x) {{ return x * x + 1; }} {} void main() {{ data[0] = f15(data[0]); }}",
            String::from_iter(calls)
        );
        let info = info(&gpu, &glsl);
        let result = with_spare_memory(12 * MIB, || create(&gpu, info));
        assert_eq!(result, Err(Code::ERROR_OUT_OF_HOST_MEMORY));
        gpu.messages.expect("there is no room to compile it");
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu ignores limits on memory")]
fn hot_work_stays_in_the_interpreter_until_there_is_room_to_compile_it() {
    // This level has no quick code, which would look like any other.
    let least = if cfg!(target_arch = "x86_64") { "x86-64-v2" } else { "armv8-a" };
    alone(&[("SOFTLANE_THREADS", "2"), ("SOFTLANE_CPU", least)], || {
        let gpu = Gpu::new();
        let data = gpu.buffer(1 << 18);
        data.write(&vec![3; 1 << 18]);
        let kernel = gpu.kernel(&data, DOUBLE);
        let commands = gpu.record(|commands| gpu.dispatch(commands, &kernel, 1 << 12));
        with_spare_memory(48 * MIB, || gpu.wait(gpu.submit(commands).unwrap()));
        assert!(data.read().iter().all(|&word| word == 6));
        assert!(!has_machine_code());
        eventually("machine code arrives", || {
            gpu.wait(gpu.submit(commands).unwrap());
            has_machine_code()
        });
    });
}

#[test]
fn workers_that_could_not_be_started_are_started_later() {
    alone(&[("SOFTLANE_THREADS", "4")], || {
        let gpu = Gpu::new();
        let data = gpu.buffer(1 << 20);
        let fill = gpu.record(|commands| gpu.fill(commands, &data, 5));
        let workers_after_work = || {
            gpu.wait(gpu.submit(fill).unwrap());
            let is_worker = |name: &String| name.contains("worker");
            driver_threads().iter().filter_map(|it| status(it, "Name")).filter(is_worker).count()
        };
        // There is room for the stacks of the queue's thread and of one worker at most.
        assert!(with_spare_memory(20 * MIB, workers_after_work) < 3);
        eventually("all workers run", || workers_after_work() == 3);
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu ignores limits on memory")]
fn drawing_without_room_for_bins_is_refused_and_can_be_repeated() {
    alone(&[], || {
        let gpu = Gpu::new();
        let (canvas, pipeline) = (gpu.canvas(COLOR), Points::of("7").build(&gpu));
        let commands = gpu.record(|commands| unsafe {
            gpu.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
            gpu.cmd_begin_rendering(commands, &rendering(&[canvas.cleared(0)]));
            gpu.points(commands, 0..2);
            gpu.cmd_end_rendering(commands);
        });
        let result = with_spare_memory(16 * MIB, || gpu.submit(commands));
        assert_eq!(result, Err(Code::ERROR_OUT_OF_HOST_MEMORY));
        gpu.messages.expect("out of memory for bins");
        gpu.wait(gpu.submit(commands).unwrap());
        assert_eq!(gpu.texels(canvas.picture), [7, 7, 0, 0]);
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu ignores limits on memory")]
fn device_memory_runs_out_while_small_objects_can_still_be_made() {
    alone(&[], || {
        let gpu = Gpu::new();
        let data = gpu.buffer(2);
        with_spare_memory(24 * MIB, || {
            let info = vk::MemoryAllocateInfo::default().allocation_size(128 << 10);
            let allocate = || unsafe { gpu.allocate_memory(&info, None) }.ok();
            let all = Vec::from_iter(std::iter::from_fn(allocate));
            gpu.messages.expect("an allocation");
            (0..2000).for_each(|_| _ = gpu.fence());
            all.into_iter().for_each(|memory| unsafe { gpu.free_memory(memory, None) });
            gpu.run(|commands| gpu.fill(commands, &data, 5));
            assert_eq!(data.read(), [5, 5]);
        });
    });
}
