//! Surfaces, and what the physical device says about them.

use std::sync::Arc;

use ash::vk::{self, ImageUsageFlags as Usage, PresentModeKHR as Mode};

use super::Window;
use crate::icd::device::Device;
use crate::icd::error::Result;
use crate::icd::ffi::{
    Allocator, Capacity, Enumeration, Object, Out, Output, Owned, Ref, Unused, Valid, members,
};
use crate::icd::instance::Instance;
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
    pub(super) fn new(window: impl Window + 'static) -> Self {
        Self { window: Arc::new(window) }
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

    fn formats(&self) -> Result<impl ExactSizeIterator<Item = vk::SurfaceFormatKHR>> {
        let color_space = vk::ColorSpaceKHR::SRGB_NONLINEAR;
        let formats = self.window.pixels()?.formats.iter();
        Ok(formats.map(move |&format| vk::SurfaceFormatKHR { format, color_space }))
    }
}

members! {
    vk::PhysicalDeviceSurfaceInfo2KHR<'a> { surface: Ref<'a, Surface> = surface }
}

pub fn destroy(_: Ref<Instance>, _: Owned<Surface>, _: Allocator) {}

pub fn get_support(
    _: Ref<PhysicalDevice>,
    _family: Unused<u32>,
    surface: Ref<Surface>,
    out: Out<vk::Bool32>,
) -> Result<()> {
    out.set((!surface.window.pixels()?.formats.is_empty()).into());
    Ok(())
}

pub fn get_capabilities(
    _: Ref<PhysicalDevice>,
    surface: Ref<Surface>,
    out: Out<vk::SurfaceCapabilitiesKHR>,
) -> Result<()> {
    out.set(surface.capabilities()?);
    Ok(())
}

pub fn get_capabilities2(
    _: Ref<PhysicalDevice>,
    info: Valid<vk::PhysicalDeviceSurfaceInfo2KHR>,
    mut out: Output<vk::SurfaceCapabilities2KHR>,
) -> Result<()> {
    let capabilities = info.surface().capabilities()?;
    out.set(vk::SurfaceCapabilities2KHR::default().surface_capabilities(capabilities));
    // The loader offers the extension of this one if any driver has it.
    out.set_next(vk::SurfaceProtectedCapabilitiesKHR::default());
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
    _: Ref<PhysicalDevice>,
    surface: Ref<Surface>,
    _: Capacity,
    out: Enumeration<vk::SurfaceFormatKHR>,
) -> Result<vk::Result> {
    Ok(out.set(surface.formats()?))
}

pub fn get_formats2(
    _: Ref<PhysicalDevice>,
    info: Valid<vk::PhysicalDeviceSurfaceInfo2KHR>,
    _: Capacity,
    out: Enumeration<vk::SurfaceFormat2KHR>,
) -> Result<vk::Result> {
    let wrap = |format| vk::SurfaceFormat2KHR::default().surface_format(format);
    Ok(out.set_chained(info.surface().formats()?.map(wrap)))
}

pub fn get_present_modes(
    _: Ref<PhysicalDevice>,
    _: Ref<Surface>,
    _: Capacity,
    out: Enumeration<Mode>,
) -> vk::Result {
    out.set(PRESENT_MODES)
}

pub fn get_present_rectangles(
    _: Ref<PhysicalDevice>,
    surface: Ref<Surface>,
    _: Capacity,
    out: Enumeration<vk::Rect2D>,
) -> vk::Result {
    // This command cannot report a lost surface, which has nowhere to present.
    out.set(surface.capabilities().ok().map(|capabilities| capabilities.max_image_extent.into()))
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
    _: Ref<Device>,
    _: Ref<Surface>,
    out: Out<vk::DeviceGroupPresentModeFlagsKHR>,
) -> Result<()> {
    out.set(vk::DeviceGroupPresentModeFlagsKHR::LOCAL);
    Ok(())
}
