//! Wayland surfaces, whose images the compositor reads from shared memory.

mod compositor;
mod frame;
mod pace;

use std::ffi::c_void;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use ash::vk::{self, CompositeAlphaFlagsKHR as Alpha};

use self::compositor::Compositor;
use self::frame::WaylandFrame;
use super::claim::NativeWindow;
use super::surface::Surface;
use super::{Frame, Pixels, Window};
use crate::icd::debug_utils::Messengers;
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, Out, Ref, Unused, Valid};
use crate::icd::instance::Instance;
use crate::icd::physical_device::PhysicalDevice;
use crate::image::layout::TexelLayout;

pub fn create_surface(
    instance: Ref<Instance>,
    info: Valid<vk::WaylandSurfaceCreateInfoKHR>,
    _: Allocator,
    out: Out<vk::SurfaceKHR>,
) -> Result<()> {
    let [display, surface] = [info.display, info.surface].map(<*mut c_void>::expose_provenance);
    out.set(Surface::create(
        &instance,
        WaylandWindow { display, surface, compositor: Mutex::default() },
    ));
    Ok(())
}

/// Every compositor takes shared memory.
pub fn get_support(
    _: Ref<PhysicalDevice>,
    _family: Unused<u32>,
    _display: Unused<*mut vk::wl_display>,
) -> vk::Bool32 {
    vk::TRUE
}

struct WaylandWindow {
    /// The addresses of the application's `wl_display` and `wl_surface`.
    display: usize,
    surface: usize,
    /// The frames own it, as the application may disconnect once its swapchains have gone.
    compositor: Mutex<Weak<Compositor>>,
}

impl WaylandWindow {
    fn connected(&self) -> Option<Arc<Compositor>> {
        self.compositor.lock().unwrap().upgrade()
    }

    fn connect(&self) -> Result<Arc<Compositor>> {
        if let Some(compositor) = self.connected() {
            return Ok(compositor);
        }
        // SAFETY: the application keeps both for as long as it has a swapchain.
        let compositor = Arc::new(unsafe { Compositor::connect(self.display, self.surface) }?);
        *self.compositor.lock().unwrap() = Arc::downgrade(&compositor);
        Ok(compositor)
    }
}

impl Window for WaylandWindow {
    fn native(&self) -> Result<NativeWindow> {
        Ok(NativeWindow::Wayland(self.surface))
    }

    fn extent(&self) -> Result<Option<vk::Extent2D>> {
        // This is how a query learns that the compositor has gone.
        self.wait_until(Duration::ZERO, &|| false).map(|_| None)
    }

    /// The protocol requires these of every compositor.
    fn pixels(&self) -> Result<Pixels> {
        let formats = &[vk::Format::B8G8R8A8_SRGB, vk::Format::B8G8R8A8_UNORM];
        Ok(Pixels { formats, alpha: Alpha::OPAQUE | Alpha::PRE_MULTIPLIED })
    }

    /// A compositor may keep the image that it shows, and the one that it is about to.
    fn min_images(&self) -> u32 {
        3
    }

    /// Vulkan requires the commit to be sent within `vkQueuePresentKHR`, so that it takes with it the
    /// application's earlier requests and none of its later ones. Shared memory has no fence, so the
    /// image must be whole by then.
    fn prepare_to_show_later(&self, _: &Messengers) -> Result<bool> {
        Ok(false)
    }

    fn create_frame(&self, layout: &TexelLayout, alpha: Alpha) -> Result<Arc<dyn Frame>> {
        Ok(Arc::new(WaylandFrame::new(self.connect()?, layout, alpha)?))
    }

    fn wait_until(&self, timeout: Duration, is_ready: &dyn Fn() -> bool) -> Result<bool> {
        self.connected().map_or(Ok(is_ready()), |it| Ok(it.events.wait_until(timeout, is_ready)?))
    }

    fn wait_until_shown(&self, timeout: Duration) -> Result<bool> {
        self.connected().map_or(Ok(true), |it| Ok(it.pace.wait(&it.events, timeout)?))
    }
}
