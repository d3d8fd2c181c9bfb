//! `vkQueuePresentKHR`.
//!
//! It waits for the images and shows them on the caller's thread, as Vulkan allows. So its result
//! is about these very images, and no thread of the driver touches the application's connection to
//! the window system, which Xlib may not have prepared for threads.

use ash::vk;

use super::swapchain::Swapchain;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Objects, OutList, Ref, Valid, members};
use crate::icd::queue::Queue;
use crate::icd::sync::{Fence, Semaphore, TimePoint};

members! {
    vk::PresentInfoKHR<'a> {
        waits: Objects<'a, Semaphore> = p_wait_semaphores[wait_semaphore_count],
        swapchains: Objects<'a, Swapchain> = p_swapchains[swapchain_count],
        indices: &'a [u32] = p_image_indices[swapchain_count],
        results: OutList<'a, vk::Result> = p_results[swapchain_count],
    }
    vk::PresentIdKHR<'a> { ids: &'a [u64] = p_present_ids[swapchain_count] }
    vk::SwapchainPresentFenceInfoEXT<'a> { fences: Objects<'a, Fence> = p_fences[swapchain_count] }
}

/// The regions of `VK_KHR_incremental_present` are a hint, which is not taken: only the application
/// hears when a part of its window has been uncovered.
pub fn present(queue: Ref<Queue>, info: Valid<vk::PresentInfoKHR>) -> Result<vk::Result> {
    let waited = wait_for_images(&queue, info.waits());
    if waited != vk::Result::SUCCESS {
        info.results().set(std::iter::repeat(waited));
        return Ok(waited);
    }
    let ids = info.next::<vk::PresentIdKHR>().map(|ids| ids.ids()).unwrap_or_default();
    let ids = ids.iter().copied().chain(std::iter::repeat(0));
    let images = info.swapchains().iter().zip(info.indices()).zip(ids);
    // SAFETY: the application has ordered its writes before the semaphores.
    let outcomes = images.map(|((swapchain, &index), id)| unsafe { swapchain.present(index, id) });
    let outcomes: Vec<_> = outcomes.collect();

    if let Some(fences) = info.next::<vk::SwapchainPresentFenceInfoEXT>() {
        fences.fences().iter_nullable().flatten().for_each(|fence| fence.signaled.set(true));
    }
    queue.progress().notify();

    let code = |outcome: &Result<_>| outcome.as_ref().map_or_else(Error::code, |&code| code);
    info.results().set(outcomes.iter().map(code));
    outcomes.into_iter().try_fold(vk::Result::SUCCESS, |all, outcome| {
        outcome.map(|code| if code == vk::Result::SUCCESS { all } else { code })
    })
}

fn wait_for_images(queue: &Queue, semaphores: Objects<Semaphore>) -> vk::Result {
    let point = |semaphore: Ref<Semaphore>| TimePoint { semaphore: semaphore.share(), value: 0 };
    let mut points: Vec<_> = semaphores.iter().map(point).collect();
    points.iter_mut().for_each(TimePoint::submit_wait);
    queue.progress().wait(u64::MAX, || match &points[..] {
        // Programs that name no semaphore count on the order of their queue.
        [] => queue.is_idle(),
        points => points.iter().all(TimePoint::is_reached),
    })
}
