//! Presentation: surfaces, swapchains, and the window systems behind them.
//!
//! A window system implements [`Window`] and [`Frame`], and has a command that creates its
//! surfaces. Nothing else knows of it.

mod claim;
pub mod headless;
pub mod present;
pub mod presenter;
mod rotation;
pub mod surface;
pub mod swapchain;
pub mod wayland;
pub mod x11;

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use ash::vk::{self, CompositeAlphaFlagsKHR as Alpha};
use memmap2::MmapRaw;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

use self::claim::NativeWindow;
use super::debug_utils::Messengers;
use super::error::{Error, Result};
use crate::host::memory::{MemoryBlock, Region};
use crate::image::layout::TexelLayout;

/// What a surface shows its images in.
trait Window: Send + Sync {
    fn native(&self) -> Result<NativeWindow>;

    /// Its size now, or none if it takes the size of its swapchain.
    fn extent(&self) -> Result<Option<vk::Extent2D>>;

    /// The images that it can show.
    fn pixels(&self) -> Result<Pixels>;

    /// One would do, but programs take this for their count and expect to hold two images at once.
    fn min_images(&self) -> u32 {
        2
    }

    /// Comes before a swapchain's frames are made. Returns whether a thread of the driver may show
    /// them, whatever the application does meanwhile.
    fn prepare_to_show_later(&self, messengers: &Messengers) -> Result<bool>;

    fn create_frame(&self, layout: &TexelLayout, alpha: Alpha) -> Result<Arc<dyn Frame>>;

    /// Listens to the window system until `is_ready`, and returns whether that came in time.
    fn wait_until(&self, _timeout: Duration, is_ready: &dyn Fn() -> bool) -> Result<bool> {
        Ok(is_ready())
    }

    /// Waits for the latest image to be on the screen, and returns whether that came in time.
    fn wait_until_shown(&self, _timeout: Duration) -> Result<bool> {
        Ok(true)
    }
}

/// The memory of one presentable image, where the window system can best read it. It may use the
/// application's connection when it is dropped, so that must happen in a call of the application's.
trait Frame: Send + Sync {
    fn memory(&self) -> Region;

    /// Puts the image in its window. The memory may be written again once the frame is free.
    ///
    /// # Safety
    /// No thread may write the memory meanwhile.
    unsafe fn show(&self, showing: &Showing) -> Result<(), SurfaceError>;

    /// Whether the window system has finished with the memory.
    fn is_free(&self) -> bool {
        true
    }
}

/// How an image is to be shown.
struct Showing {
    /// What has changed since the image before. Empty if anything may have.
    damage: Vec<vk::RectLayerKHR>,
    /// Whether the image before must have been seen first.
    waits_its_turn: bool,
}

#[derive(Clone, Copy)]
struct Pixels {
    /// The best first. Empty if the window can show none.
    formats: &'static [vk::Format],
    /// The ways in which the window can be blended with what is behind it.
    alpha: Alpha,
}

/// Why a surface is lost.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SurfaceError {
    #[error("it is another driver's, of a kind that Softlane cannot present to")]
    Foreign,
    #[error("a library of its window system cannot be loaded: {0}")]
    Library(String),
    #[error("the connection to the X server is closed")]
    Disconnected,
    #[error("its window no longer exists")]
    Closed,
    #[error("the X server refused {request}: {reason}")]
    Refused { request: &'static str, reason: String },
    #[error("the connection to the Wayland compositor is closed")]
    CompositorGone,
    #[error("the Wayland compositor has closed the connection: {0}")]
    Protocol(String),
    #[error("the Wayland compositor has no wl_shm")]
    NoSharedMemory,
}

/// Memory for a frame that only this process sees.
fn private_memory(layout: &TexelLayout) -> Result<MemoryBlock> {
    MemoryBlock::zeroed(layout.bytes)
        .map_err(|error| Error::DeviceMemory("a swapchain's image", error))
}

/// Memory for a frame that the window system can map too.
struct SharedMemory(MmapRaw);

impl SharedMemory {
    /// New memory, and the file through which the window system can map it.
    fn new(bytes: u64) -> std::io::Result<(Self, File)> {
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = File::from(memfd_create("softlane-frame", flags)?);
        file.set_len(bytes)?;
        // Or the other process could make our accesses fault.
        fcntl_add_seals(&file, SealFlags::SHRINK)?;
        Ok((Self(MmapRaw::map_raw(&file)?), file))
    }

    fn region(&self) -> Region {
        Region::new(self.0.as_mut_ptr(), self.0.len())
    }
}
