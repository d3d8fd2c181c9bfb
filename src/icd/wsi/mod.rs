//! Presentation: surfaces, swapchains, and the window systems behind them.
//!
//! A window system implements [`Window`] and [`Frame`], and has a command that creates its
//! surfaces. Nothing else knows of it.

pub mod headless;
pub mod present;
pub mod surface;
pub mod swapchain;
pub mod x11;

use ash::vk;

use super::error::{Error, Result};
use crate::exec::{Block, Region};
use crate::image::layout::Layout;

/// What a surface shows its images in.
trait Window: Send + Sync {
    /// Its size now, or none if it takes the size of its swapchain.
    fn extent(&self) -> Result<Option<vk::Extent2D>>;

    /// The images that it can show.
    fn pixels(&self) -> Result<Pixels>;

    fn create_frame(&self, layout: &Layout) -> Result<Box<dyn Frame>>;
}

/// The memory of one presentable image, where the window system can best read it.
trait Frame: Send + Sync {
    fn memory(&self) -> Region;

    /// Puts the image in its window. The memory may be written again once this returns.
    ///
    /// # Safety
    /// No thread may write the memory meanwhile.
    unsafe fn show(&self) -> Result<()>;
}

#[derive(Clone, Copy)]
struct Pixels {
    /// The best first. Empty if the window can show none.
    formats: &'static [vk::Format],
    /// Whether the window system blends the window with what is behind it.
    has_alpha: bool,
}

/// Why a surface is lost.
#[derive(Debug, thiserror::Error)]
pub enum SurfaceError {
    #[error("a library of its window system cannot be loaded: {0}")]
    Library(String),
    #[error("the connection to the X server is closed")]
    Disconnected,
    #[error("its window no longer exists")]
    Closed,
    #[error("the X server refused {request}: {reason}")]
    Refused { request: &'static str, reason: String },
}

/// Memory for a frame that only this process sees.
fn private_memory(layout: &Layout) -> Result<Block> {
    Block::zeroed(layout.bytes).map_err(|error| Error::DeviceMemory("a swapchain's image", error))
}
