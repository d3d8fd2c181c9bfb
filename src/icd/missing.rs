//! The commands of optional features that the driver does not offer.
//!
//! No valid program reaches those that fail, but each must have an entry point.

use ash::vk;

use super::error::{Error, Result};
use super::ffi::{Capacity, Count, Enumeration, Ref, Unused};
use super::physical_device::PhysicalDevice;
use super::queue::Queue;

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

pub fn bind_sparse(
    _: Ref<Queue>,
    _: Count,
    _: Unused<*const vk::BindSparseInfo>,
    _: Unused<vk::Fence>,
) -> Result<()> {
    Err(Error::Feature("sparse_binding".into()))
}
