//! An image as a `wl_buffer`, which the compositor keeps from its commit until it releases it.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use ash::vk::{self, CompositeAlphaFlagsKHR as Alpha};
use wayland_client::protocol::wl_buffer::WlBuffer;
use wayland_client::protocol::wl_shm::{self, Format};
use wayland_client::protocol::wl_shm_pool::{self, WlShmPool};
use wayland_client::protocol::wl_surface::REQ_DAMAGE_BUFFER_SINCE;
use wayland_client::{Proxy, WEnum};

use super::compositor::{Compositor, create};
use crate::host::memory::Region;
use crate::host::room::OutOfMemory;
use crate::icd::error::{Error, Result, check_limit};
use crate::icd::wsi::{Frame, SharedMemory, Showing, SurfaceError};
use crate::image::layout::TexelLayout;

/// More rectangles than this are not worth their requests, which could fill the socket.
const MAX_DAMAGE_RECTANGLES: usize = 64;

pub struct WaylandFrame {
    compositor: Arc<Compositor>,
    buffer: WlBuffer,
    memory: SharedMemory,
    is_released: Arc<AtomicBool>,
}

impl WaylandFrame {
    pub fn new(compositor: Arc<Compositor>, layout: &TexelLayout, alpha: Alpha) -> Result<Self> {
        check_limit("the bytes of a Wayland surface's image", layout.bytes, i32::MAX as u64)?;
        let (memory, file) = SharedMemory::new(layout.bytes)
            .map_err(|_| Error::DeviceMemory("a swapchain's image", OutOfMemory(layout.bytes)))?;
        let request = wl_shm::Request::CreatePool { fd: file.as_fd(), size: layout.bytes as i32 };
        let pool: WlShmPool = create(&compositor.shm, request, drop)?;

        let level = layout.plane(vk::ImageAspectFlags::COLOR).subresource(0, 0);
        let format =
            if alpha == Alpha::PRE_MULTIPLIED { Format::Argb8888 } else { Format::Xrgb8888 };
        let request = wl_shm_pool::Request::CreateBuffer {
            offset: 0,
            width: level.extent[0] as i32,
            height: level.extent[1] as i32,
            stride: level.row_pitch as i32,
            format: WEnum::Value(format),
        };
        let is_released = Arc::new(AtomicBool::new(true));
        let flag = is_released.clone();
        let buffer = create(&pool, request, move |_| flag.store(true, Release))?;
        pool.destroy();
        let frame = Self { compositor, buffer, memory, is_released };
        frame.compositor.events.flush()?;
        Ok(frame)
    }
}

impl Frame for WaylandFrame {
    fn memory(&self) -> Region {
        self.memory.region()
    }

    unsafe fn show(&self, showing: &Showing) -> Result<(), SurfaceError> {
        let Compositor { surface, pace, events, .. } = &*self.compositor;
        pace.wait(events, if showing.waits_its_turn { Duration::MAX } else { Duration::ZERO })?;
        self.is_released.store(false, Release);
        surface.attach(Some(&self.buffer), 0, 0);
        // The older request is in the surface's units, and only the application knows its scale.
        let is_partial = (1..=MAX_DAMAGE_RECTANGLES).contains(&showing.damage.len());
        if is_partial && surface.version() >= REQ_DAMAGE_BUFFER_SINCE {
            for &vk::RectLayerKHR { offset, extent, .. } in &showing.damage {
                surface.damage_buffer(
                    offset.x,
                    offset.y,
                    extent.width as i32,
                    extent.height as i32,
                );
            }
        } else {
            surface.damage(0, 0, i32::MAX, i32::MAX);
        }
        pace.watch(surface)?;
        surface.commit();
        events.flush()
    }

    fn is_free(&self) -> bool {
        self.is_released.load(Acquire)
    }
}

impl Drop for WaylandFrame {
    fn drop(&mut self) {
        self.buffer.destroy();
        // A compositor that has gone holds nothing to free.
        let _ = self.compositor.events.flush();
    }
}
