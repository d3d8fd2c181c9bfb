//! The questions about images with sparse residency, which the driver does not offer.

use ash::vk;

use super::ffi::{Capacity, Enumeration, Ref, Unused};
use super::physical_device::PhysicalDevice;

#[expect(clippy::too_many_arguments, reason = "the prototype is Vulkan's")]
pub fn get_sparse_format_properties(
    _: Ref<PhysicalDevice>,
    _: Unused<vk::Format>,
    _: Unused<vk::ImageType>,
    _: Unused<vk::SampleCountFlags>,
    _: Unused<vk::ImageUsageFlags>,
    _: Unused<vk::ImageTiling>,
    _: Capacity,
    out: Enumeration<vk::SparseImageFormatProperties>,
) {
    let _ = out.set([]);
}

/// Lists the sparse properties or requirements of an image, of which there are none.
pub fn get_sparse<Parent, Image, Item>(
    _: Unused<Parent>,
    _: Unused<Image>,
    _: Capacity,
    out: Enumeration<Item>,
) {
    let _ = out.set([]);
}
