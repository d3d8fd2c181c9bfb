//! The commands of optional features that the driver does not offer.
//!
//! No valid program reaches those that fail, but each must have an entry point.

use ash::vk;

use super::command::CommandBuffer;
use super::device::Device;
use super::error::{Error, Result};
use super::ffi::{Allocator, Capacity, Count, Enumeration, Out, Ref, Unused};
use super::physical_device::PhysicalDevice;
use super::queue::Queue;

pub fn create_ycbcr_conversion(
    _: Ref<Device>,
    _: Unused<*const vk::SamplerYcbcrConversionCreateInfo>,
    _: Allocator,
    out: Out<vk::SamplerYcbcrConversion>,
) -> Result<()> {
    out.set(vk::SamplerYcbcrConversion::null());
    Err(Error::Feature("sampler_ycbcr_conversion".into()))
}

/// The handle can only be null.
pub fn destroy_ycbcr_conversion(
    _: Ref<Device>,
    _: Unused<vk::SamplerYcbcrConversion>,
    _: Allocator,
) {
}

pub fn set_logic_op(commands: Ref<CommandBuffer>, _: Unused<vk::LogicOp>) {
    commands.record_with(|_| Err(Error::Feature("extended_dynamic_state2_logic_op".into())));
}

/// No pipeline can turn stippling on, so the pattern is never used.
pub fn set_line_stipple(_: Ref<CommandBuffer>, _factor: Unused<u32>, _pattern: Unused<u16>) {}

pub fn set_patch_control_points(commands: Ref<CommandBuffer>, _: Unused<u32>) {
    let feature = "extended_dynamic_state2_patch_control_points";
    commands.record_with(|_| Err(Error::Feature(feature.into())));
}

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
