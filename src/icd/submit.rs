//! Turns the two forms of `vkQueueSubmit` into batches.

use ash::vk;
use smallvec::SmallVec;

use super::command::CommandBuffer;
use super::error::Result;
use super::ffi::{Count, List, Objects, Ref, Valid, members};
use super::queue::{Batch, Queue};
use super::sync::{Fence, Semaphore, TimePoint};

members! {
    vk::SubmitInfo<'a> {
        waits: Objects<'a, Semaphore> = p_wait_semaphores[wait_semaphore_count],
        command_buffers: Objects<'a, CommandBuffer> = p_command_buffers[command_buffer_count],
        signals: Objects<'a, Semaphore> = p_signal_semaphores[signal_semaphore_count],
    }
    vk::TimelineSemaphoreSubmitInfo<'a> {
        wait_values: &'a [u64] = p_wait_semaphore_values[wait_semaphore_value_count],
        signal_values: &'a [u64] = p_signal_semaphore_values[signal_semaphore_value_count],
    }
    vk::SubmitInfo2<'a> {
        waits: List<'a, vk::SemaphoreSubmitInfo<'a>> =
            p_wait_semaphore_infos[wait_semaphore_info_count],
        command_buffers: List<'a, vk::CommandBufferSubmitInfo<'a>> =
            p_command_buffer_infos[command_buffer_info_count],
        signals: List<'a, vk::SemaphoreSubmitInfo<'a>> =
            p_signal_semaphore_infos[signal_semaphore_info_count],
    }
    vk::SemaphoreSubmitInfo<'a> { semaphore: Ref<'a, Semaphore> = semaphore }
    vk::CommandBufferSubmitInfo<'a> { command_buffer: Ref<'a, CommandBuffer> = command_buffer }
}

pub fn submit(
    queue: Ref<Queue>,
    _: Count,
    infos: List<vk::SubmitInfo>,
    fence: Option<Ref<Fence>>,
) -> Result<vk::Result> {
    let batch = |info: Valid<vk::SubmitInfo>| {
        let [waits, signals] = time_points(info, [info.waits(), info.signals()]);
        let recordings = info.command_buffers().iter().map(|buffer| buffer.recording());
        Ok(Batch {
            waits,
            recordings: recordings.collect::<Result<_>>()?,
            binds: Vec::new(),
            signals,
        })
    };
    queue.submit(infos.iter().map(batch).collect::<Result<_>>()?, fence.map(|fence| fence.share()))
}

/// The waits and the signals of a batch whose chain has their values.
pub fn time_points(
    info: Valid<impl vk::TaggedStructure>,
    [waits, signals]: [Objects<Semaphore>; 2],
) -> [SmallVec<[TimePoint; 1]>; 2] {
    let timeline = info.next::<vk::TimelineSemaphoreSubmitInfo>();
    [(waits, timeline.map(|it| it.wait_values())), (signals, timeline.map(|it| it.signal_values()))]
        .map(|(semaphores, values)| {
            let values = values.unwrap_or_default().iter().copied().chain(std::iter::repeat(0));
            semaphores
                .iter()
                .zip(values)
                .map(|(semaphore, value)| TimePoint::new(semaphore, value))
                .collect()
        })
}

pub fn submit2(
    queue: Ref<Queue>,
    _: Count,
    infos: List<vk::SubmitInfo2>,
    fence: Option<Ref<Fence>>,
) -> Result<vk::Result> {
    let point = |info: Valid<vk::SemaphoreSubmitInfo>| TimePoint::new(info.semaphore(), info.value);
    let batch = |info: Valid<vk::SubmitInfo2>| {
        let recordings =
            info.command_buffers().iter().map(|info| info.command_buffer().recording());
        Ok(Batch {
            waits: info.waits().iter().map(point).collect(),
            recordings: recordings.collect::<Result<_>>()?,
            binds: Vec::new(),
            signals: info.signals().iter().map(point).collect(),
        })
    };
    queue.submit(infos.iter().map(batch).collect::<Result<_>>()?, fence.map(|fence| fence.share()))
}
