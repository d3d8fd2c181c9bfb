//! Commands that run together, and the order that a program can still observe.

use std::time::Duration;

use ash::vk::{self, PipelineStageFlags as Stage};

use crate::canvas::{COLOR, GRAPHICS, Points, WIDTH, rendering};
use crate::gpu::{Buffer, Gpu};
use crate::kernel::Kernel;
use crate::process::{alone, eventually};

const TWO_THREADS: &[(&str, &str)] = &[("SOFTLANE_THREADS", "2")];

/// It runs until the host writes 1 to the buffer.
fn held(gpu: &Gpu) -> (Kernel, Buffer) {
    let flag = gpu.buffer(1);
    flag.write(&[0]);
    (gpu.kernel(&flag, "void main() { while (atomicAdd(data[0], 0) == 0) {} }"), flag)
}

/// No barrier follows it.
fn dispatch_once(gpu: &Gpu, commands: vk::CommandBuffer, kernel: &Kernel) {
    gpu.bind(commands, kernel, &[]);
    unsafe { gpu.cmd_dispatch(commands, 1, 1, 1) };
}

#[test]
fn a_later_submission_runs_meanwhile_but_signals_in_order() {
    alone(TWO_THREADS, || unsafe {
        let gpu = Gpu::new();
        let ((held, flag), marks) = (held(&gpu), gpu.buffer(1 << 16));
        let mark = gpu.kernel(&marks, "void main() { data[gl_WorkGroupID.x] = 7; }");
        let event =
            gpu.own(gpu.create_event(&Default::default(), None), ash::Device::destroy_event);
        gpu.submit(gpu.record(|commands| dispatch_once(&gpu, commands, &held))).unwrap();
        let later = gpu.record(|commands| {
            gpu.dispatch(commands, &mark, 1 << 15);
            gpu.cmd_set_event(commands, event, Stage::ALL_COMMANDS);
        });
        let fence = gpu.submit(later).unwrap();
        eventually("the later dispatch runs", || marks.read()[..1 << 15].iter().all(|&it| it == 7));
        assert_eq!(
            (gpu.get_fence_status(fence), gpu.get_event_status(event)),
            (Ok(false), Ok(false))
        );
        flag.write(&[1]);
        gpu.wait(fence);
        assert_eq!(gpu.get_event_status(event), Ok(true));
    });
}

#[test]
fn a_buffers_barrier_lets_other_dispatches_pass_but_no_transfer_and_a_global_one_nothing() {
    alone(TWO_THREADS, || {
        let gpu = Gpu::new();
        let (held, flag) = held(&gpu);
        let marks = [1; 3].map(|words| gpu.buffer(words));
        marks.iter().for_each(|mark| mark.write(&[0]));
        let [early, late] = [0, 2].map(|at| gpu.kernel(&marks[at], "void main() { data[0] = 7; }"));
        let commands = gpu.record(|commands| unsafe {
            dispatch_once(&gpu, commands, &held);
            let own = vk::BufferMemoryBarrier::default()
                .buffer(flag.handle)
                .size(vk::WHOLE_SIZE)
                .src_access_mask(vk::AccessFlags::SHADER_WRITE)
                .dst_access_mask(vk::AccessFlags::MEMORY_READ);
            let (source, target) = (Stage::COMPUTE_SHADER, Stage::ALL_COMMANDS);
            gpu.cmd_pipeline_barrier(
                commands,
                source,
                target,
                Default::default(),
                &[],
                &[own],
                &[],
            );
            dispatch_once(&gpu, commands, &early);
            gpu.fill(commands, &marks[1], 7);
            gpu.cmd_pipeline_barrier(commands, source, source, Default::default(), &[], &[], &[]);
            dispatch_once(&gpu, commands, &late);
        });
        let (fence, read) =
            (gpu.submit(commands).unwrap(), || marks.each_ref().map(|it| it.read()[0]));
        eventually("the early dispatch runs", || read()[0] == 7);
        std::thread::sleep(Duration::from_millis(50));
        assert_eq!(read(), [7, 0, 0]);
        flag.write(&[1]);
        gpu.wait(fence);
        assert_eq!(read(), [7; 3]);
    });
}

const STEP: &str = "layout(local_size_x = 16) in;
    layout(push_constant) uniform Constants { uint addend; };
    void main() { uint at = gl_GlobalInvocationID.x; data[at] = data[at] * 3 + addend; }";

/// Only two different dispatches on one buffer get a barrier, which is all that they need here.
fn random_commands_give_what_they_would_in_turn() {
    const WORDS: usize = 1 << 15;
    let gpu = Gpu::new();
    let buffers = [WORDS; 5].map(|words| gpu.buffer(words));
    let kernels = buffers.each_ref().map(|buffer| gpu.kernel(buffer, STEP));
    let mut expected = [0; 5].map(|word| vec![word; WORDS]);
    buffers.iter().for_each(|buffer| buffer.write(&expected[0]));
    let mut random = fastrand::Rng::with_seed(18);
    let mut record = |commands| unsafe {
        let mut is_unfenced = [false; 5];
        for _ in 0..random.usize(..150) {
            let (at, word) = (random.usize(..5), random.u32(..));
            let (words, other) = (16 << random.u32(..12), (at + random.usize(1..5)) % 5);
            let (handle, size) = (buffers[at].handle, 4 * words as u64);
            match random.u8(..8) {
                0 => {
                    gpu.cmd_fill_buffer(commands, handle, 0, size, word);
                    expected[at][..words].fill(word);
                }
                1 | 2 => {
                    let region = vk::BufferCopy { size, ..Default::default() };
                    gpu.cmd_copy_buffer(commands, buffers[other].handle, handle, &[region]);
                    let source = expected[other][..words].to_vec();
                    expected[at][..words].copy_from_slice(&source);
                }
                _ => {
                    if is_unfenced[at] {
                        gpu.barrier(commands);
                        is_unfenced = [false; 5];
                    }
                    is_unfenced[at] = true;
                    gpu.bind(commands, &kernels[at], &[]);
                    gpu.push(commands, &kernels[at], 0, &word.to_le_bytes());
                    for _ in 0..random.u8(1..3) {
                        gpu.cmd_dispatch(commands, words as u32 / 16, 1, 1);
                        let step = |it: &mut u32| *it = it.wrapping_mul(3).wrapping_add(word);
                        expected[at][..words].iter_mut().for_each(step);
                    }
                }
            }
        }
    };
    let fences = [(); 20].map(|()| gpu.submit(gpu.record(&mut record)).unwrap());
    gpu.wait(fences[19]);
    assert!(buffers.each_ref().map(Buffer::read) == expected);
}

#[test]
fn random_commands_keep_their_meaning_on_one_thread() {
    alone(&[("SOFTLANE_THREADS", "1")], random_commands_give_what_they_would_in_turn);
}

#[test]
fn random_commands_keep_their_meaning_on_many_threads() {
    alone(&[("SOFTLANE_THREADS", "7")], random_commands_give_what_they_would_in_turn);
}

#[test]
fn each_of_more_draws_than_one_flush_takes_has_its_own_query() {
    const DRAWS: u32 = 20_000;
    let gpu = Gpu::new();
    let info =
        vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::OCCLUSION).query_count(DRAWS);
    let pool =
        gpu.own(unsafe { gpu.create_query_pool(&info, None) }, ash::Device::destroy_query_pool);
    unsafe { gpu.reset_query_pool(pool, 0, DRAWS) };
    gpu.paint(Points::of("1").build(&gpu), |commands| unsafe {
        for query in 0..DRAWS {
            gpu.cmd_begin_query(commands, pool, query, vk::QueryControlFlags::PRECISE);
            gpu.points(commands, 0..query % WIDTH);
            gpu.cmd_end_query(commands, pool, query);
            gpu.points(commands, 0..query % 2);
        }
    });
    let mut results = vec![0u32; DRAWS as usize];
    unsafe { gpu.get_query_pool_results(pool, 0, &mut results, Default::default()) }.unwrap();
    assert!(results.into_iter().eq((0..DRAWS).map(|query| query % WIDTH)));
}

#[test]
fn more_passes_than_the_graph_holds_are_painted_in_order() {
    let gpu = Gpu::new();
    let (canvas, pipeline) = (gpu.canvas(COLOR), Points::of("gl_InstanceIndex").build(&gpu));
    gpu.run(|commands| unsafe {
        gpu.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
        for pass in 0..200 {
            let loaded = canvas.cleared(0).load_op(vk::AttachmentLoadOp::LOAD);
            gpu.cmd_begin_rendering(commands, &rendering(&[loaded]));
            gpu.cmd_draw(commands, 1, 1, pass % WIDTH, pass);
            gpu.cmd_end_rendering(commands);
        }
    });
    assert_eq!(gpu.texels(canvas.picture), [196, 197, 198, 199]);
}
