//! `vkQueuePresentKHR`.
//!
//! It queues the images and returns, unless a window can only be shown within the call. Its result
//! tells of the windows as they are now, and of any earlier image that could not be shown.

use ash::vk;

use super::presenter::{Gate, Request};
use super::swapchain::{Presentation, Swapchain};
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{List, Objects, OutList, Ref, Shared, Valid, members};
use crate::icd::queue::{Batches, Queue};
use crate::icd::sync::{Fence, Semaphore, TimePoint};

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
    let is_later = info.swapchains().iter().all(|swapchain| swapchain.shows_later);
    // What can run out of memory comes first, since that must leave everything as it was.
    if is_later {
        queue.presenter.start()?;
    }
    let gate = gate(&queue, info.waits())?;

    let mut images = Vec::new();
    let outcomes = info.swapchains().iter().zip(presentations(info)).map(|(swapchain, asked)| {
        images.push(swapchain.queue(asked)?);
        // On X11 this round trip also puts the application's requests so far before the image.
        swapchain.status()
    });
    let outcomes: Vec<_> = outcomes.collect();
    let request = Request { gate, images, fences: fences(info) };
    if is_later {
        queue.presenter.show_later(request);
    } else {
        queue.presenter.show_now(request);
    }

    let outcomes = info.swapchains().iter().zip(outcomes);
    let outcomes = outcomes.map(|(swapchain, outcome)| swapchain.end_presenting().and(outcome));
    let outcomes: Vec<_> = outcomes.collect();
    if queue.progress().is_lost() {
        info.results().set(std::iter::repeat(vk::Result::ERROR_DEVICE_LOST));
        return Ok(vk::Result::ERROR_DEVICE_LOST);
    }
    let code = |outcome: &Result<_>| outcome.as_ref().map_or_else(Error::code, |&code| code);
    info.results().set(outcomes.iter().map(code));
    outcomes.into_iter().try_fold(vk::Result::SUCCESS, |all, outcome| {
        outcome.map(|code| if code == vk::Result::SUCCESS { all } else { code })
    })
}

fn gate(queue: &Queue, semaphores: Objects<Semaphore>) -> Result<Gate> {
    let point = |semaphore: Ref<Semaphore>| TimePoint::new(semaphore, 0);
    let mut points: Vec<_> = semaphores.iter().map(point).collect();
    if points.is_empty() {
        // Programs that name no semaphore count on the order of their queue.
        let fence = Shared::new(Fence::unsignaled());
        let _ = queue.submit(Batches::new(), Some(fence.clone()))?;
        return Ok(Gate::Fence(fence));
    }
    points.iter_mut().for_each(TimePoint::submit_wait);
    Ok(Gate::Semaphores(points))
}

/// One for each swapchain.
fn presentations(info: Valid<vk::PresentInfoKHR>) -> Vec<Presentation> {
    let ids = info.next::<vk::PresentIdKHR>().map(|ids| ids.ids()).unwrap_or_default();
    let modes = info.next::<vk::SwapchainPresentModeInfoEXT>().map(|it| it.modes());
    let regions = info.next::<vk::PresentRegionsKHR>().map(|it| it.regions());
    let presentation = |(at, &index)| {
        let region = regions.as_ref().and_then(|regions| regions.iter().nth(at));
        Presentation {
            index,
            id: ids.get(at).copied().unwrap_or(0),
            mode: modes.and_then(|modes| modes.get(at).copied()),
            damage: region.map(|region| region.damage().to_vec()).unwrap_or_default(),
        }
    };
    info.indices().iter().enumerate().map(presentation).collect()
}

fn fences(info: Valid<vk::PresentInfoKHR>) -> Vec<Shared<Fence>> {
    let Some(info) = info.next::<vk::SwapchainPresentFenceInfoEXT>() else { return Vec::new() };
    info.fences().iter_nullable().flatten().map(|fence| fence.share()).collect()
}
