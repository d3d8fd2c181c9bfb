//! Surfaces that show nothing.

use std::sync::Arc;

use ash::vk::{self, CompositeAlphaFlagsKHR as Alpha};

use super::claim::NativeWindow;
use super::surface::Surface;
use super::{Frame, Pixels, Showing, SurfaceError, Window, private_memory};
use crate::host::memory::{MemoryBlock, Region};
use crate::icd::debug_utils::Messengers;
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, Out, Ref, Unused};
use crate::icd::instance::Instance;
use crate::image::layout::TexelLayout;

pub fn create_surface(
    instance: Ref<Instance>,
    _: Unused<*const vk::HeadlessSurfaceCreateInfoEXT>,
    _: Allocator,
    out: Out<vk::SurfaceKHR>,
) -> Result<()> {
    out.set(Surface::create(&instance, Headless));
    Ok(())
}

struct Headless;

impl Window for Headless {
    /// The surface's allocation, which has its counts of references and so an address of its own.
    fn native(&self) -> Result<NativeWindow> {
        Ok(NativeWindow::Headless(std::ptr::from_ref(self).addr()))
    }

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

    fn prepare_to_show_later(&self, _: &Messengers) -> Result<bool> {
        Ok(true)
    }

    fn create_frame(&self, layout: &TexelLayout, _: Alpha) -> Result<Arc<dyn Frame>> {
        Ok(Arc::new(UnseenFrame(private_memory(layout)?)))
    }
}

struct UnseenFrame(MemoryBlock);

impl Frame for UnseenFrame {
    fn memory(&self) -> Region {
        self.0.region()
    }

    unsafe fn show(&self, _: &Showing) -> Result<(), SurfaceError> {
        Ok(())
    }
}
