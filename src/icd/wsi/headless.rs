//! Surfaces that show nothing.

use ash::vk::{self, CompositeAlphaFlagsKHR as Alpha};

use super::surface::Surface;
use super::{Frame, Pixels, Showing, Window, private_memory};
use crate::exec::{Block, Region};
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, Out, Ref, Unused};
use crate::icd::instance::Instance;
use crate::image::layout::Layout;

pub fn create_surface(
    _: Ref<Instance>,
    _: Unused<*const vk::HeadlessSurfaceCreateInfoEXT>,
    _: Allocator,
    out: Out<vk::SurfaceKHR>,
) -> Result<()> {
    out.create(Surface::new(Headless));
    Ok(())
}

struct Headless;

impl Window for Headless {
    fn extent(&self) -> Result<Option<vk::Extent2D>> {
        Ok(None)
    }

    fn pixels(&self) -> Result<Pixels> {
        let formats = &[
            vk::Format::B8G8R8A8_SRGB,
            vk::Format::B8G8R8A8_UNORM,
            vk::Format::R8G8B8A8_SRGB,
            vk::Format::R8G8B8A8_UNORM,
        ];
        Ok(Pixels { formats, alpha: Alpha::OPAQUE | Alpha::INHERIT })
    }

    fn create_frame(&self, layout: &Layout, _: Alpha) -> Result<Box<dyn Frame>> {
        Ok(Box::new(UnseenFrame(private_memory(layout)?)))
    }
}

struct UnseenFrame(Block);

impl Frame for UnseenFrame {
    fn memory(&self) -> Region {
        self.0.region()
    }

    unsafe fn show(&self, _: &Showing) -> Result<()> {
        Ok(())
    }
}
