//! `vkQueuePresentKHR`.
//!
//! It waits for the images and shows them on the caller's thread, as Vulkan allows. So its result
//! is about these very images, and no thread of the driver touches the application's connection to
//! the window system, which Xlib may not have prepared for threads.

use ash::vk;

use super::swapchain::{Presentation, Swapchain};
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{List, Objects, OutList, Ref, Valid, members};
use crate::icd::queue::Queue;
use crate::icd::sync::{Fence, Semaphore, TimePoint};
use crate::profile::{self, Part};

members! {
    vk::PresentInfoKHR<'a> {
        waits: Objects<'a, Semaphore> = p_wait_semaphores[wait_semaphore_count],
        swapchains: Objects<'a, Swapchain> = p_swapchains[swapchain_count],
        indices: &'a [u32] = p_image_indices[swapchain_count],
        results: OutList<'a, vk::Result> = p_results[swapchain_count],
    }
    vk::PresentIdKHR<'a> { ids: &'a [u64] = p_present_ids[swapchain_count] }
    vk::PresentRegionsKHR<'a> {
        regions: List<'a, vk::PresentRegionKHR<'a>> = p_regions[swapchain_count],
    }
    vk::PresentRegionKHR<'a> { damage: &'a [vk::RectLayerKHR] = p_rectangles[rectangle_count] }
    vk::SwapchainPresentModeInfoEXT<'a> {
        modes: &'a [vk::PresentModeKHR] = p_present_modes[swapchain_count],
    }
    vk::SwapchainPresentFenceInfoEXT<'a> { fences: Objects<'a, Fence> = p_fences[swapchain_count] }
}

pub fn present(queue: Ref<Queue>, info: Valid<vk::PresentInfoKHR>) -> Result<vk::Result> {
    let waited = wait_for_images(&queue, info.waits());
    if waited != vk::Result::SUCCESS {
        info.results().set(std::iter::repeat(waited));
        return Ok(waited);
    }
    let _scope = profile::enter(Part::Present);
    let ids = info.next::<vk::PresentIdKHR>().map(|ids| ids.ids()).unwrap_or_default();
    let modes = info.next::<vk::SwapchainPresentModeInfoEXT>().map(|it| it.modes());
    let regions = info.next::<vk::PresentRegionsKHR>().map(|it| it.regions());
    let images = info.swapchains().iter().zip(info.indices()).enumerate();
    let outcomes = images.map(|(at, (swapchain, &index))| {
        let region = regions.as_ref().and_then(|regions| regions.iter().nth(at));
        let presentation = Presentation {
            index,
            id: ids.get(at).copied().unwrap_or(0),
            mode: modes.and_then(|modes| modes.get(at).copied()),
            damage: region.map(|region| region.damage()).unwrap_or_default(),
        };
        // SAFETY: the application has ordered its writes before the semaphores.
        unsafe { swapchain.present(presentation) }
    });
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
        [] => queue.has_finished(),
        points => points.iter().all(TimePoint::is_reached),
    })
}
