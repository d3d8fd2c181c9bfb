//! Swapchains, and the commands that acquire their images and wait for them.

use std::process;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ash::vk;

use super::claim::Claim;
use super::rotation::{Rotation, Turn};
use super::surface::{MAX_IMAGES, Surface};
use super::{Frame, Showing, Window};
use crate::host::memory::Region;
use crate::icd::device::Device;
use crate::icd::error::{Error, Result, check_limit};
use crate::icd::ffi::{
    Allocator, Capacity, Count, Enumeration, Object, Out, Ref, Shared, Unused, Valid, members,
};
use crate::icd::image::Image;
use crate::icd::memory::Charge;
use crate::icd::sync::{Fence, Semaphore, TimePoint};

pub struct Swapchain {
    /// None once another swapchain has replaced it.
    claim: Mutex<Option<Claim>>,
    window: Arc<dyn Window>,
    extent: vk::Extent2D,
    images: Vec<Presentable>,
    rotation: Arc<Rotation>,
    /// Whether its images may be shown after `vkQueuePresentKHR` has returned.
    pub(super) shows_later: bool,
    mode: Mutex<vk::PresentModeKHR>,
    has_presented: AtomicBool,
    /// Whether the latest acquisition was willing to wait, but not for ever.
    has_time_limit: AtomicBool,
    /// The process that made it.
    process: u32,
}

/// What `vkQueuePresentKHR` asks of one swapchain.
pub(super) struct Presentation {
    pub index: u32,
    /// 0 if it has none.
    pub id: u64,
    /// For this image and those after it.
    pub mode: Option<vk::PresentModeKHR>,
    pub damage: Vec<vk::RectLayerKHR>,
}

/// An image that has been presented. Dropping it gives it back to its swapchain.
pub(super) struct QueuedImage {
    /// Dropped before the turn ends, so the swapchain is always the last to hold the frame.
    frame: Arc<dyn Frame>,
    turn: Turn,
    id: u64,
    showing: Showing,
}

impl QueuedImage {
    /// # Safety
    /// No thread may write the image meanwhile.
    pub unsafe fn show(self) {
        // SAFETY: the frame's memory is the image's, which no thread writes until this returns.
        self.turn.record(self.id, unsafe { self.frame.show(&self.showing) });
    }
}

impl Object for Swapchain {
    type Handle = vk::SwapchainKHR;
}

struct Presentable {
    image: Shared<Image>,
    frame: Arc<dyn Frame>,
    _charge: Charge,
}

impl Swapchain {
    /// Takes an image that the application holds, to be shown.
    pub(super) fn queue(&self, presentation: Presentation) -> Result<QueuedImage> {
        use vk::PresentModeKHR as Mode;
        let Presentation { index, id, mode, damage } = presentation;
        let (frame, turn) = (self.image(index)?.frame.clone(), self.rotation.queue(index)?);
        let mut current = self.mode.lock().unwrap();
        *current = mode.unwrap_or(*current);
        let showing = Showing {
            // Until then the window has another swapchain's image.
            damage: if self.has_presented.swap(true, Relaxed) { damage } else { Vec::new() },
            waits_its_turn: matches!(*current, Mode::FIFO | Mode::FIFO_RELAXED),
        };
        Ok(QueuedImage { frame, turn, id, showing })
    }

    /// Comes last in `vkQueuePresentKHR`.
    ///
    /// Programs choose their time limits for GPUs, and take a timeout for a failure: wgpu's is a
    /// second. So once such a program has no image left to acquire, it waits here, where there is no
    /// limit, for an earlier one. The latest is still queued, so the device stays busy.
    pub(super) fn end_presenting(&self) -> Result<()> {
        if self.has_time_limit.load(Relaxed) {
            self.rotation
                .wait_while(Duration::MAX, |it| it.available.is_empty() && it.queued.len() > 1);
        }
        self.rotation.check_for_failure()
    }

    /// What an image that is bound to this one's memory gets.
    pub fn memory(&self, index: u32) -> Result<Region> {
        Ok(self.image(index)?.frame.memory())
    }

    fn is_retired(&self) -> bool {
        self.claim.lock().unwrap().is_none()
    }

    fn image(&self, index: u32) -> Result<&Presentable> {
        self.images.get(index as usize).ok_or(Error::Usage("the swapchain has no such image"))
    }

    /// `SUBOPTIMAL_KHR` while the window has another size than the images.
    pub(super) fn status(&self) -> Result<vk::Result> {
        self.rotation.check_for_failure()?;
        let fits = self.window.extent()?.is_none_or(|extent| extent == self.extent);
        Ok(if fits { vk::Result::SUCCESS } else { vk::Result::SUBOPTIMAL_KHR })
    }

    /// Hands over the first image that neither the application nor the window system has.
    fn take(&self, timeout: Duration) -> Result<Option<u32>> {
        let (start, rotation) = (Instant::now(), &self.rotation);
        rotation.wait_while(timeout, |it| it.available.is_empty() && !it.queued.is_empty());
        let is_free = |&index: &u32| self.images[index as usize].frame.is_free();
        let free = || rotation.state().available.iter().position(is_free);
        if !rotation.state().available.is_empty() {
            let left = timeout.saturating_sub(start.elapsed());
            self.window.wait_until(left, &|| free().is_some())?;
        }
        // Other threads only add images, at the back.
        Ok(free().and_then(|at| rotation.state().available.remove(at)))
    }

    fn release(&self, index: u32) -> Result<()> {
        self.image(index)?;
        self.rotation.release(index)
    }
}

impl Drop for Swapchain {
    fn drop(&mut self) {
        // The child of a `fork` has no thread that would show them.
        if self.process == process::id() {
            self.rotation.wait_while(Duration::MAX, |state| !state.queued.is_empty());
        }
    }
}

members! {
    vk::SwapchainCreateInfoKHR<'a> {
        old: Option<Ref<'a, Swapchain>> = old_swapchain,
    }
    vk::AcquireNextImageInfoKHR<'a> {
        swapchain: Ref<'a, Swapchain> = swapchain,
        semaphore: Option<Ref<'a, Semaphore>> = semaphore,
        fence: Option<Ref<'a, Fence>> = fence,
    }
    vk::ReleaseSwapchainImagesInfoEXT<'a> {
        swapchain: Ref<'a, Swapchain> = swapchain,
        indices: &'a [u32] = p_image_indices[image_index_count],
    }
}

pub fn create(
    device: Ref<Device>,
    info: Valid<vk::SwapchainCreateInfoKHR>,
    _: Allocator,
    out: Out<vk::SwapchainKHR>,
) -> Result<vk::Result> {
    // Vulkan retires it even if the new one cannot be made.
    if let Some(old) = info.old() {
        drop(old.claim.lock().unwrap().take());
        device.progress.notify();
    }
    if device.progress.is_lost() {
        return Ok(vk::Result::ERROR_DEVICE_LOST);
    }
    let window = Surface::find(&device.physical, info.surface)?.window.clone();
    if !window.pixels()?.formats.contains(&info.image_format) {
        return Err(Error::SurfaceFormat(info.image_format));
    }
    let claim = Claim::new(window.native()?)?;
    let count = info.min_image_count.max(1);
    check_limit("the number of a swapchain's images", count.into(), MAX_IMAGES.into())?;
    let shows_later = window.prepare_to_show_later(&device.physical.messengers)?;
    let create_image = |_| {
        let image = Image::new(&image_info(&info))?;
        let charge = Charge::new(&device.physical.heap, image.layout.bytes)?;
        let frame = window.create_frame(&image.layout, info.composite_alpha)?;
        image.bind(vk::ImageAspectFlags::COLOR, frame.memory())?;
        Ok(Presentable { image: Shared::new(image), frame, _charge: charge })
    };
    out.create(Swapchain {
        images: (0..count).map(create_image).collect::<Result<_>>()?,
        window,
        extent: info.image_extent,
        rotation: Arc::new(Rotation::new(count)),
        shows_later,
        claim: Mutex::new(Some(claim)),
        mode: info.present_mode.into(),
        has_presented: false.into(),
        has_time_limit: false.into(),
        process: process::id(),
    });
    Ok(vk::Result::SUCCESS)
}

/// The image that the specification equates with a presentable one.
fn image_info(info: &vk::SwapchainCreateInfoKHR) -> vk::ImageCreateInfo<'static> {
    let flags = match info.flags.contains(vk::SwapchainCreateFlagsKHR::MUTABLE_FORMAT) {
        true => vk::ImageCreateFlags::MUTABLE_FORMAT | vk::ImageCreateFlags::EXTENDED_USAGE,
        false => vk::ImageCreateFlags::empty(),
    };
    vk::ImageCreateInfo::default()
        .flags(flags)
        .image_type(vk::ImageType::TYPE_2D)
        .format(info.image_format)
        .extent(info.image_extent.into())
        .mip_levels(1)
        .array_layers(info.image_array_layers)
        .samples(vk::SampleCountFlags::TYPE_1)
        .tiling(vk::ImageTiling::OPTIMAL)
        .usage(info.image_usage)
}

pub fn get_images(
    _: Ref<Device>,
    swapchain: Ref<Swapchain>,
    _: Capacity,
    out: Enumeration<vk::Image>,
) -> vk::Result {
    out.set(swapchain.images.iter().map(|presentable| presentable.image.handle()))
}

/// It hands over only an image that is free already, and so keeps the application from running
/// further ahead than it has images.
pub fn acquire(
    device: Ref<Device>,
    swapchain: Ref<Swapchain>,
    timeout: u64,
    semaphore: Option<Ref<Semaphore>>,
    fence: Option<Ref<Fence>>,
    out: Out<u32>,
) -> Result<vk::Result> {
    if device.progress.is_lost() {
        return Ok(vk::Result::ERROR_DEVICE_LOST);
    }
    if swapchain.is_retired() {
        return Ok(vk::Result::ERROR_OUT_OF_DATE_KHR);
    }
    let status = swapchain.status()?;
    swapchain.has_time_limit.store((1..u64::MAX).contains(&timeout), Relaxed);
    let taken = swapchain.take(Duration::from_nanos(timeout))?;
    if device.progress.is_lost() {
        return Ok(vk::Result::ERROR_DEVICE_LOST);
    }
    let Some(index) = taken else {
        return Ok(if timeout == 0 { vk::Result::NOT_READY } else { vk::Result::TIMEOUT });
    };
    out.set(index);
    if let Some(semaphore) = semaphore {
        let mut point = TimePoint::new(semaphore, 0);
        point.submit_signal();
        point.signal();
    }
    if let Some(fence) = fence {
        fence.signal();
    }
    device.progress.notify();
    Ok(status)
}

pub fn acquire2(
    device: Ref<Device>,
    info: Valid<vk::AcquireNextImageInfoKHR>,
    out: Out<u32>,
) -> Result<vk::Result> {
    acquire(device, info.swapchain(), info.timeout, info.semaphore(), info.fence(), out)
}

pub fn release_images(
    _: Ref<Device>,
    info: Valid<vk::ReleaseSwapchainImagesInfoEXT>,
) -> Result<()> {
    info.indices().iter().try_for_each(|&index| info.swapchain().release(index))
}

pub fn wait_for_present(
    device: Ref<Device>,
    swapchain: Ref<Swapchain>,
    id: u64,
    timeout: u64,
) -> Result<vk::Result> {
    let (start, rotation) = (Instant::now(), &swapchain.rotation);
    let latest = || rotation.state().present_id;
    // A retired swapchain still shows what has been queued.
    let has_ended = || swapchain.is_retired() && rotation.state().queued.is_empty();
    let is_over = || latest() >= id || has_ended() || rotation.state().failure.is_some();
    let waited = device.progress.wait(timeout, is_over);
    if waited == vk::Result::SUCCESS {
        rotation.check_for_failure()?;
    }
    Ok(match waited {
        vk::Result::SUCCESS if latest() < id => vk::Result::ERROR_OUT_OF_DATE_KHR,
        // An earlier image has been shown or replaced by now.
        vk::Result::SUCCESS if latest() == id => {
            let left = Duration::from_nanos(timeout).saturating_sub(start.elapsed());
            let is_shown = swapchain.window.wait_until_shown(left)?;
            if is_shown { vk::Result::SUCCESS } else { vk::Result::TIMEOUT }
        }
        result => result,
    })
}

/// No surface has a colour space to which it applies.
pub fn set_hdr_metadata(
    _: Ref<Device>,
    _: Count,
    _: Unused<*const vk::SwapchainKHR>,
    _: Unused<*const vk::HdrMetadataEXT>,
) {
}
