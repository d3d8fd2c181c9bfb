//! Fences, semaphores and events.

use ash::vk;

use crate::gpu::{Gpu, PATIENCE};

fn semaphore(gpu: &Gpu, kind: vk::SemaphoreType) -> vk::Semaphore {
    let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(kind);
    let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
    gpu.own(unsafe { gpu.create_semaphore(&info, None) }, ash::Device::destroy_semaphore)
}

type Points<'a> = &'a [(vk::Semaphore, u64)];

fn submit(
    gpu: &Gpu,
    queue: usize,
    waits: Points,
    commands: vk::CommandBuffer,
    signals: Points,
) -> vk::Fence {
    let info = |&(semaphore, value)| {
        vk::SemaphoreSubmitInfo::default()
            .semaphore(semaphore)
            .value(value)
            .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
    };
    let [waits, signals] = [waits, signals].map(|points| Vec::from_iter(points.iter().map(info)));
    let commands = [vk::CommandBufferSubmitInfo::default().command_buffer(commands)];
    let info = vk::SubmitInfo2::default()
        .wait_semaphore_infos(&waits)
        .command_buffer_infos(&commands)
        .signal_semaphore_infos(&signals);
    let fence = gpu.fence();
    unsafe { gpu.queue_submit2(gpu.queues[queue], &[info], fence) }.unwrap();
    fence
}

fn signal(gpu: &Gpu, semaphore: vk::Semaphore, value: u64) {
    let info = vk::SemaphoreSignalInfo::default().semaphore(semaphore).value(value);
    unsafe { gpu.signal_semaphore(&info) }.unwrap();
}

fn assert_pending(gpu: &Gpu, fence: vk::Fence) {
    assert_eq!(unsafe { gpu.wait_for_fences(&[fence], true, 2_000_000) }, Err(vk::Result::TIMEOUT));
}

#[test]
fn a_timeline_wait_may_be_submitted_before_its_signal() {
    let gpu = Gpu::new();
    let [a, b, c] = [1; 3].map(|words| gpu.buffer(words));
    let timeline = semaphore(&gpu, vk::SemaphoreType::TIMELINE);
    let last = submit(
        &gpu,
        0,
        &[(timeline, 2)],
        gpu.record(|commands| gpu.copy(commands, &b, &c)),
        &[(timeline, 3)],
    );
    submit(
        &gpu,
        1,
        &[(timeline, 1)],
        gpu.record(|commands| gpu.copy(commands, &a, &b)),
        &[(timeline, 2)],
    );
    assert_pending(&gpu, last);
    a.write(&[42]);
    signal(&gpu, timeline, 1);
    let semaphores = [timeline];
    unsafe {
        gpu.wait_semaphores(
            &vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&[3]),
            PATIENCE,
        )
        .unwrap();
        assert_eq!(gpu.get_semaphore_counter_value(timeline), Ok(3));
    }
    assert_eq!(c.read(), [42]);
}

#[test]
fn a_binary_semaphore_orders_two_queues_each_time_it_is_used() {
    let gpu = Gpu::new();
    let [a, b] = [1; 2].map(|words| gpu.buffer(words));
    let binary = semaphore(&gpu, vk::SemaphoreType::BINARY);
    let large = gpu.buffer(1 << 20);
    for round in 1..=3 {
        let slow_fill = gpu.record(|commands| {
            gpu.fill(commands, &large, 0);
            gpu.fill(commands, &a, round);
        });
        submit(&gpu, 0, &[], slow_fill, &[(binary, 0)]);
        gpu.wait(submit(
            &gpu,
            1,
            &[(binary, 0)],
            gpu.record(|commands| gpu.copy(commands, &a, &b)),
            &[],
        ));
        assert_eq!(b.read(), [round]);
    }
}

#[test]
fn a_waiting_queue_holds_back_its_own_work_and_no_other() {
    let gpu = Gpu::new();
    let timeline = semaphore(&gpu, vk::SemaphoreType::TIMELINE);
    let large = gpu.buffer(1 << 20);
    let blocked = submit(&gpu, 0, &[(timeline, 1)], gpu.record(|_| {}), &[]);
    let behind = submit(&gpu, 0, &[], gpu.record(|_| {}), &[]);
    let other = submit(&gpu, 1, &[], gpu.record(|commands| gpu.fill(commands, &large, 1)), &[]);
    unsafe { gpu.wait_for_fences(&[blocked, other], false, PATIENCE) }.unwrap();
    assert_pending(&gpu, behind);
    signal(&gpu, timeline, 1);
    unsafe { gpu.queue_wait_idle(gpu.queues[0]) }.unwrap();
    assert_eq!(unsafe { gpu.get_fence_status(behind) }, Ok(true));
}

#[test]
fn an_empty_submit_is_complete_on_return() {
    let gpu = Gpu::new();
    let fence = gpu.submit(gpu.record(|commands| gpu.barrier(commands))).unwrap();
    unsafe {
        assert_eq!(gpu.get_fence_status(fence), Ok(true));
        gpu.reset_fences(&[fence]).unwrap();
        assert_eq!(gpu.get_fence_status(fence), Ok(false));
    }
}

#[test]
fn events_pass_between_the_host_and_a_queue() {
    use vk::PipelineStageFlags as Stage;
    let gpu = Gpu::new();
    unsafe {
        let [go, done] = [(); 2].map(|()| {
            gpu.own(gpu.create_event(&Default::default(), None), ash::Device::destroy_event)
        });
        let commands = gpu.record(|commands| {
            gpu.cmd_wait_events(commands, &[go], Stage::HOST, Stage::TRANSFER, &[], &[], &[]);
            gpu.cmd_set_event(commands, done, Stage::TRANSFER);
            gpu.cmd_reset_event(commands, go, Stage::TRANSFER);
        });
        gpu.set_event(go).unwrap();
        assert_eq!([go, done].map(|event| gpu.get_event_status(event)), [Ok(true), Ok(false)]);
        gpu.wait(gpu.submit(commands).unwrap());
        assert_eq!([go, done].map(|event| gpu.get_event_status(event)), [Ok(false), Ok(true)]);
    }
}
