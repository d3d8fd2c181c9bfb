//! A loss is reported only when nothing touches the program's memory, and that comes soon.

use std::sync::Once;
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::{khr, vk};

use crate::canvas::{COLOR, GRAPHICS, Points, rendering};
use crate::chain::Chain;
use crate::gpu::{Buffer, Gpu, PATIENCE};
use crate::process::{alone, eventually};

const LIMITED: &[(&str, &str)] = &[("SOFTLANE_TIMEOUT", "0.05"), ("SOFTLANE_THREADS", "2")];
const LOST: vk::Result = vk::Result::ERROR_DEVICE_LOST;

/// What the work on the second queue would signal if it ever came to its end.
struct Ends {
    fence: vk::Fence,
    timeline: vk::Semaphore,
    event: vk::Event,
    queries: vk::QueryPool,
}

/// Starts `work`, which must keep changing `counter` for hours, and then has another queue pass the
/// time limit. `ask` is called until it reports the loss, and must never report success.
fn lose_during(
    gpu: &Gpu,
    counter: &Buffer,
    work: impl FnOnce(vk::CommandBuffer),
    ask: impl Fn(&Ends) -> VkResult<bool>,
) {
    let spin = gpu.kernel(&gpu.buffer(1), "void main() { while (data[0] == 0) {} }");
    let spin = gpu.record(|commands| gpu.dispatch(commands, &spin, 1));
    let mut kind =
        vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    let timeline = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
    let queries =
        vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(1);
    unsafe {
        let ends = Ends {
            fence: gpu.fence(),
            timeline: gpu
                .own(gpu.create_semaphore(&timeline, None), ash::Device::destroy_semaphore),
            event: gpu.own(gpu.create_event(&Default::default(), None), ash::Device::destroy_event),
            queries: gpu
                .own(gpu.create_query_pool(&queries, None), ash::Device::destroy_query_pool),
        };
        let commands = [gpu.record(|commands| {
            let stage = vk::PipelineStageFlags::ALL_COMMANDS;
            work(commands);
            gpu.cmd_set_event(commands, ends.event, stage);
            gpu.cmd_write_timestamp(commands, stage, ends.queries, 0);
        })];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&[1]);
        let signals = [ends.timeline];
        let info = vk::SubmitInfo::default().command_buffers(&commands).signal_semaphores(&signals);
        gpu.queue_submit(gpu.queues[1], &[info.push_next(&mut values)], ends.fence).unwrap();
        eventually("the work starts", || counter.read() != [0]);
        gpu.submit(spin).unwrap();
        eventually("the loss is reported", || match ask(&ends) {
            Ok(is_done) => {
                assert!(!is_done, "work that was stopped counts as done");
                false
            }
            Err(code) => {
                assert!([LOST, vk::Result::TIMEOUT, vk::Result::NOT_READY].contains(&code));
                code == LOST
            }
        });
    }
    let (last, start) = (counter.read(), Instant::now());
    while start.elapsed() < Duration::from_millis(20) {
        assert_eq!(counter.read(), last, "work goes on after the loss");
    }
    gpu.messages.expect("this loop was still running");
    gpu.is_lost.set(true);
}

#[test]
fn no_command_reports_the_loss_while_a_dispatch_runs() {
    type Ask = unsafe fn(&Gpu, &Ends) -> VkResult<bool>;
    fn done(result: VkResult<()>) -> VkResult<bool> {
        result.map(|()| true)
    }
    unsafe fn query(gpu: &Gpu, ends: &Ends, flags: vk::QueryResultFlags) -> VkResult<bool> {
        done(unsafe { gpu.get_query_pool_results(ends.queries, 0, &mut [0u32], flags) })
    }
    let asks: [Ask; 11] = unsafe {
        [
            |gpu, _| done(gpu.device_wait_idle()),
            |gpu, _| done(gpu.queue_wait_idle(gpu.queues[0])),
            |gpu, _| done(gpu.queue_wait_idle(gpu.queues[1])),
            |gpu, _| gpu.queue_submit(gpu.queues[0], &[], vk::Fence::null()).map(|()| false),
            |gpu, ends| gpu.get_fence_status(ends.fence),
            |gpu, ends| done(gpu.wait_for_fences(&[ends.fence], true, PATIENCE)),
            |gpu, ends| gpu.get_event_status(ends.event),
            |gpu, ends| gpu.get_semaphore_counter_value(ends.timeline).map(|value| value > 0),
            |gpu, ends| {
                let semaphores = [ends.timeline];
                let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&[1]);
                done(gpu.wait_semaphores(&info, PATIENCE))
            },
            |gpu, ends| query(gpu, ends, vk::QueryResultFlags::empty()),
            |gpu, ends| query(gpu, ends, vk::QueryResultFlags::WAIT),
        ]
    };
    alone(LIMITED, || {
        for ask in asks {
            let gpu = Gpu::new();
            let counter = gpu.buffer(1);
            let work = |commands| endless_dispatch(&gpu, &counter, commands);
            lose_during(&gpu, &counter, work, |ends| unsafe { ask(&gpu, ends) });
        }
    });
}

/// No invocation loops, so the time limit alone would never stop it.
fn endless_dispatch(gpu: &Gpu, counter: &Buffer, commands: vk::CommandBuffer) {
    gpu.bind(commands, &gpu.kernel(counter, "void main() { atomicAdd(data[0], 1); }"), &[]);
    unsafe { gpu.cmd_dispatch(commands, 65535, 65535, 65535) };
}

#[test]
fn a_queued_image_waits_for_the_loss_and_no_swapchain_is_made_after_it() {
    alone(LIMITED, || {
        let gpu = Gpu::new();
        let (chain, counter) = (Chain::new(&gpu, gpu.headless_surface(), [4, 4]), gpu.buffer(1));
        let (handles, indices) = ([chain.handle], [chain.acquire().unwrap().0]);
        let mut id = vk::PresentIdKHR::default().present_ids(&[1]);
        let info = vk::PresentInfoKHR::default().swapchains(&handles).image_indices(&indices);
        let info = info.push_next(&mut id);
        let present = || unsafe { chain.api.queue_present(gpu.queues[1], &info) };
        let (waiter, once) = (khr::present_wait::Device::new(&gpu.instance, &gpu), Once::new());
        let work = |commands| endless_dispatch(&gpu, &counter, commands);
        lose_during(&gpu, &counter, work, |_| {
            once.call_once(|| assert!([Ok(false), Err(LOST)].contains(&present())));
            unsafe { waiter.wait_for_present(chain.handle, 1, PATIENCE) }.map(|()| true)
        });
        assert_eq!(present(), Err(LOST));
        assert_eq!([chain.acquire().err(), chain.replace([4, 4]).err()], [Some(LOST); 2]);
    });
}

#[test]
fn a_render_pass_on_another_queue_stops() {
    alone(LIMITED, || {
        let gpu = Gpu::new();
        let (canvas, pipeline) = (gpu.canvas(COLOR), Points::of("7").build(&gpu));
        let started = gpu.buffer(1);
        let work = |commands| unsafe {
            gpu.fill(commands, &started, 1);
            gpu.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
            gpu.cmd_begin_rendering(commands, &rendering(&[canvas.cleared(0)]));
            gpu.points(commands, 0..1);
            gpu.cmd_draw(commands, u32::MAX, u32::MAX, 0, 0);
            gpu.cmd_end_rendering(commands);
        };
        lose_during(&gpu, &started, work, |ends| unsafe { gpu.get_fence_status(ends.fence) });
    });
}
