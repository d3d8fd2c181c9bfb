//! Surfaces, and what the physical device says about them.
//!
//! A loader offers a kind of surface if any driver has it, and may then hand this driver a handle
//! that it did not create. So a surface's handle is looked up, and never followed.

use std::sync::Arc;

use ash::vk::{self, Handle, ImageUsageFlags as Usage, PresentModeKHR as Mode};

use super::{SurfaceError, Window};
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{
    Allocator, Capacity, Enumeration, Object, Out, Output, Ref, Shared, Unused, Valid,
};
use crate::icd::instance::Instance;
use crate::icd::newer::vk as newer;
use crate::icd::physical_device::PhysicalDevice;
use crate::icd::physical_device::limits::MAX_IMAGE_SIDE;

pub const MAX_IMAGES: u32 = 64;

/// They differ only in whether an image waits for the one before, so a swapchain can change
/// between them.
const PRESENT_MODES: [Mode; 4] = [Mode::IMMEDIATE, Mode::MAILBOX, Mode::FIFO, Mode::FIFO_RELAXED];

pub struct Surface {
    pub(super) window: Arc<dyn Window>,
}

impl Object for Surface {
    type Handle = vk::SurfaceKHR;
}

impl Surface {
    pub(super) fn create(instance: &Instance, window: impl Window + 'static) -> vk::SurfaceKHR {
        instance.physical_device.surfaces.adopt(Self { window: Arc::new(window) })
    }

    pub(super) fn find(device: &PhysicalDevice, handle: vk::SurfaceKHR) -> Result<Shared<Self>> {
        device.surfaces.find(handle).ok_or_else(|| match handle.is_null() {
            true => Error::Usage("surface is VK_NULL_HANDLE"),
            false => SurfaceError::Foreign.into(),
        })
    }

    fn capabilities(&self) -> Result<vk::SurfaceCapabilitiesKHR> {
        let square = |side| vk::Extent2D { width: side, height: side };
        let extent = self.window.extent()?;
        Ok(vk::SurfaceCapabilitiesKHR {
            min_image_count: self.window.min_images(),
            max_image_count: MAX_IMAGES,
            current_extent: extent.unwrap_or(square(u32::MAX)),
            min_image_extent: extent.unwrap_or(square(1)),
            max_image_extent: extent.unwrap_or(square(MAX_IMAGE_SIDE)),
            max_image_array_layers: 1,
            supported_transforms: vk::SurfaceTransformFlagsKHR::IDENTITY,
            current_transform: vk::SurfaceTransformFlagsKHR::IDENTITY,
            supported_composite_alpha: self.window.pixels()?.alpha,
            supported_usage_flags: Usage::TRANSFER_SRC
                | Usage::TRANSFER_DST
                | Usage::SAMPLED
                | Usage::STORAGE
                | Usage::COLOR_ATTACHMENT
                | Usage::INPUT_ATTACHMENT
                | Usage::ATTACHMENT_FEEDBACK_LOOP_EXT,
        })
    }
}

/// Without a surface, they are those that any of 24 bits has.
fn formats_of(
    device: &PhysicalDevice,
    surface: vk::SurfaceKHR,
) -> Result<Vec<vk::SurfaceFormatKHR>> {
    let formats = match surface.is_null() {
        true => &[vk::Format::B8G8R8A8_UNORM, vk::Format::B8G8R8A8_SRGB],
        false => Surface::find(device, surface)?.window.pixels()?.formats,
    };
    let color_space = vk::ColorSpaceKHR::SRGB_NONLINEAR;
    Ok(formats.iter().map(|&format| vk::SurfaceFormatKHR { format, color_space }).collect())
}

pub fn destroy(instance: Ref<Instance>, surface: vk::SurfaceKHR, _: Allocator) {
    instance.physical_device.surfaces.free(&[surface]);
}

pub fn get_support(
    device: Ref<PhysicalDevice>,
    _family: Unused<u32>,
    surface: vk::SurfaceKHR,
    out: Out<vk::Bool32>,
) -> Result<()> {
    let formats = match Surface::find(&device, surface) {
        Err(Error::SurfaceLost(SurfaceError::Foreign)) => &[],
        found => found?.window.pixels()?.formats,
    };
    out.set((!formats.is_empty()).into());
    Ok(())
}

pub fn get_capabilities(
    device: Ref<PhysicalDevice>,
    surface: vk::SurfaceKHR,
    out: Out<vk::SurfaceCapabilitiesKHR>,
) -> Result<()> {
    out.set(Surface::find(&device, surface)?.capabilities()?);
    Ok(())
}

pub fn get_capabilities2(
    device: Ref<PhysicalDevice>,
    info: Valid<vk::PhysicalDeviceSurfaceInfo2KHR>,
    mut out: Output<vk::SurfaceCapabilities2KHR>,
) -> Result<()> {
    let capabilities = match info.surface.is_null() {
        true => vk::SurfaceCapabilitiesKHR::default(),
        false => Surface::find(&device, info.surface)?.capabilities()?,
    };
    out.set(vk::SurfaceCapabilities2KHR::default().surface_capabilities(capabilities));
    // The loader offers the extension of this one if any driver has it.
    out.set_next(vk::SurfaceProtectedCapabilitiesKHR::default());
    out.set_next(newer::SwapchainFlagsSurfaceCapabilitiesEXT {
        swapchain_supported_flags: vk::SwapchainCreateFlagsKHR::MUTABLE_FORMAT
            | vk::SwapchainCreateFlagsKHR::DEFERRED_MEMORY_ALLOCATION_EXT
            | newer::SWAPCHAIN_CREATE_MULTISAMPLED_RENDER_TO_SINGLE_SAMPLED_EXT,
        ..Default::default()
    });
    out.set_next(
        vk::SurfacePresentScalingCapabilitiesEXT::default()
            .min_scaled_image_extent(capabilities.min_image_extent)
            .max_scaled_image_extent(capabilities.max_image_extent),
    );
    if let Some(compatible) = out.compatible_present_modes() {
        // The mode that is asked about must be in the list, however short that is cut.
        let asked = info.next::<vk::SurfacePresentModeEXT>().map(|asked| asked.present_mode);
        let mut modes = PRESENT_MODES;
        modes.sort_by_key(|&mode| Some(mode) != asked);
        let _ = compatible.set(modes);
    }
    Ok(())
}

pub fn get_formats(
    device: Ref<PhysicalDevice>,
    surface: vk::SurfaceKHR,
    _: Capacity,
    out: Enumeration<vk::SurfaceFormatKHR>,
) -> Result<vk::Result> {
    let formats = formats_of(&device, surface);
    list(formats, |formats| out.set(formats))
}

pub fn get_formats2(
    device: Ref<PhysicalDevice>,
    info: Valid<vk::PhysicalDeviceSurfaceInfo2KHR>,
    _: Capacity,
    out: Enumeration<vk::SurfaceFormat2KHR>,
) -> Result<vk::Result> {
    let formats = formats_of(&device, info.surface);
    let wrap = |format| vk::SurfaceFormat2KHR::default().surface_format(format);
    list(formats, |formats| out.set_chained(formats.into_iter().map(wrap)))
}

pub fn get_present_modes(
    device: Ref<PhysicalDevice>,
    surface: vk::SurfaceKHR,
    _: Capacity,
    out: Enumeration<Mode>,
) -> Result<vk::Result> {
    let found = if surface.is_null() { Ok(()) } else { Surface::find(&device, surface).map(drop) };
    list(found.map(|()| PRESENT_MODES.into()), |modes| out.set(modes))
}

/// A failure lists nothing, since many programs look at the count and not at the result.
fn list<T>(items: Result<Vec<T>>, write: impl FnOnce(Vec<T>) -> vk::Result) -> Result<vk::Result> {
    match items {
        Ok(items) => Ok(write(items)),
        Err(error) => {
            let _ = write(Vec::new());
            Err(error)
        }
    }
}

pub fn get_present_rectangles(
    device: Ref<PhysicalDevice>,
    surface: vk::SurfaceKHR,
    _: Capacity,
    out: Enumeration<vk::Rect2D>,
) -> vk::Result {
    // This command cannot report a lost surface, which has nowhere to present.
    let capabilities = Surface::find(&device, surface).and_then(|surface| surface.capabilities());
    out.set(capabilities.ok().map(|capabilities| capabilities.max_image_extent.into()))
}

pub fn get_group_capabilities(
    _: Ref<Device>,
    out: Output<vk::DeviceGroupPresentCapabilitiesKHR>,
) -> Result<()> {
    let modes = vk::DeviceGroupPresentModeFlagsKHR::LOCAL;
    let mut capabilities = vk::DeviceGroupPresentCapabilitiesKHR::default().modes(modes);
    capabilities.present_mask[0] = 1;
    out.set(capabilities);
    Ok(())
}

pub fn get_group_present_modes(
    device: Ref<Device>,
    surface: vk::SurfaceKHR,
    out: Out<vk::DeviceGroupPresentModeFlagsKHR>,
) -> Result<()> {
    Surface::find(&device.physical, surface)?;
    out.set(vk::DeviceGroupPresentModeFlagsKHR::LOCAL);
    Ok(())
}
