//! Swapchains: their images, and which of them the application holds.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ash::vk;

use super::claim::Claim;
use super::surface::{MAX_IMAGES, Surface};
use super::{Frame, Showing, Window};
use crate::host::memory::Region;
use crate::icd::device::Device;
use crate::icd::error::{Error, Result, check_limit};
use crate::icd::ffi::{Allocator, Capacity, Enumeration, Object, Out, Ref, Shared, Valid, members};
use crate::icd::image::Image;
use crate::icd::memory::Charge;
use crate::icd::sync::{Fence, Semaphore, TimePoint};

pub struct Swapchain {
    /// None once another swapchain has replaced it.
    claim: Mutex<Option<Claim>>,
    window: Arc<dyn Window>,
    extent: vk::Extent2D,
    images: Vec<Presentable>,
    /// The images that the application does not hold, in the order in which it will get them.
    available: Mutex<VecDeque<u32>>,
    /// The id of the latest presentation that had one.
    present_id: AtomicU64,
    mode: Mutex<vk::PresentModeKHR>,
    has_presented: AtomicBool,
}

/// What `vkQueuePresentKHR` asks of one swapchain.
pub(super) struct Presentation<'a> {
    pub index: u32,
    /// 0 if it has none.
    pub id: u64,
    /// For this image and those after it.
    pub mode: Option<vk::PresentModeKHR>,
    pub damage: &'a [vk::RectLayerKHR],
}

impl Object for Swapchain {
    type Handle = vk::SwapchainKHR;
}

struct Presentable {
    image: Shared<Image>,
    frame: Box<dyn Frame>,
    _charge: Charge,
}

impl Swapchain {
    /// Shows an image that the application holds, and takes it back even if that fails.
    ///
    /// # Safety
    /// No thread may write the image meanwhile.
    pub(super) unsafe fn present(&self, presentation: Presentation) -> Result<vk::Result> {
        use vk::PresentModeKHR as Mode;
        let Presentation { index, id, mode, damage } = presentation;
        self.release(index)?;
        let mut current = self.mode.lock().unwrap();
        *current = mode.unwrap_or(*current);
        let showing = Showing {
            // Until then the window has another swapchain's image.
            damage: if self.has_presented.swap(true, AcqRel) { damage } else { &[] },
            waits_its_turn: matches!(*current, Mode::FIFO | Mode::FIFO_RELAXED),
        };
        // SAFETY: the frame's memory is the image's, which no thread writes until this returns.
        let shown = unsafe { self.image(index)?.frame.show(&showing) };
        self.present_id.fetch_max(id, Release);
        shown.and_then(|()| self.status())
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
    fn status(&self) -> Result<vk::Result> {
        let fits = self.window.extent()?.is_none_or(|extent| extent == self.extent);
        Ok(if fits { vk::Result::SUCCESS } else { vk::Result::SUBOPTIMAL_KHR })
    }

    /// Hands over the first image that neither the application nor the window system has.
    fn take(&self, timeout: Duration) -> Result<Option<u32>> {
        let mut available = self.available.lock().unwrap();
        let free = || available.iter().position(|&at| self.images[at as usize].frame.is_free());
        if !available.is_empty() {
            self.window.wait_until(timeout, &|| free().is_some())?;
        }
        Ok(free().and_then(|at| available.remove(at)))
    }

    fn release(&self, index: u32) -> Result<()> {
        self.image(index)?;
        let mut available = self.available.lock().unwrap();
        if available.contains(&index) {
            return Err(Error::Usage("the swapchain's image has not been acquired"));
        }
        available.push_back(index);
        Ok(())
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
        available: Mutex::new((0..count).collect()),
        claim: Mutex::new(Some(claim)),
        present_id: 0.into(),
        mode: info.present_mode.into(),
        has_presented: false.into(),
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

/// Waits only for the window system: no other thread may present an image while this has the
/// swapchain.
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
    let Some(index) = swapchain.take(Duration::from_nanos(timeout))? else {
        return Ok(if timeout == 0 { vk::Result::NOT_READY } else { vk::Result::TIMEOUT });
    };
    out.set(index);
    if let Some(semaphore) = semaphore {
        let mut point = TimePoint { semaphore: semaphore.share(), value: 0 };
        point.submit_signal();
        point.signal();
    }
    if let Some(fence) = fence {
        fence.signaled.set(true);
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
    let (start, latest) = (Instant::now(), || swapchain.present_id.load(Acquire));
    let is_over = || latest() >= id || swapchain.is_retired();
    Ok(match device.progress.wait(timeout, is_over) {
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
