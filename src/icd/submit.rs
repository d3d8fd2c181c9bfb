//! Turns the two forms of `vkQueueSubmit` into batches.

use ash::vk;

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
    let points = |semaphores: Objects<Semaphore>, values: Option<&[u64]>| {
        let values = values.unwrap_or_default().iter().copied().chain(std::iter::repeat(0));
        let pairs = semaphores.iter().zip(values);
        pairs.map(|(semaphore, value)| TimePoint { semaphore: semaphore.share(), value }).collect()
    };
    let batch = |info: Valid<vk::SubmitInfo>| {
        let timeline = info.next::<vk::TimelineSemaphoreSubmitInfo>();
        let recordings = info.command_buffers().iter().map(|buffer| buffer.recording());
        Ok(Batch {
            waits: points(info.waits(), timeline.map(|timeline| timeline.wait_values())),
            recordings: recordings.collect::<Result<_>>()?,
            signals: points(info.signals(), timeline.map(|timeline| timeline.signal_values())),
        })
    };
    queue.submit(infos.iter().map(batch).collect::<Result<_>>()?, fence.map(|fence| fence.share()))
}

pub fn submit2(
    queue: Ref<Queue>,
    _: Count,
    infos: List<vk::SubmitInfo2>,
    fence: Option<Ref<Fence>>,
) -> Result<vk::Result> {
    let point = |info: Valid<vk::SemaphoreSubmitInfo>| TimePoint {
        semaphore: info.semaphore().share(),
        value: info.value,
    };
    let batch = |info: Valid<vk::SubmitInfo2>| {
        let recordings =
            info.command_buffers().iter().map(|info| info.command_buffer().recording());
        Ok(Batch {
            waits: info.waits().iter().map(point).collect(),
            recordings: recordings.collect::<Result<_>>()?,
            signals: info.signals().iter().map(point).collect(),
        })
    };
    queue.submit(infos.iter().map(batch).collect::<Result<_>>()?, fence.map(|fence| fence.share()))
}
