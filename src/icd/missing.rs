//! The commands of Vulkan 1.3 for what the driver cannot do: drawing and sparse memory.
//!
//! Creating an object that is missing fails with a message. Most of
//! the other commands need such an object, so no valid program reaches them.

use ash::vk;

use super::command::CommandBuffer;
use super::device::Device;
use super::error::{Error, Result};
use super::ffi::{Allocator, Capacity, Count, Enumeration, Out, OutList, Ref, Unused};
use super::physical_device::PhysicalDevice;
use super::queue::Queue;

/// A type of object that cannot be created.
pub trait Missing: Default {
    const WHAT: &str;
}

macro_rules! missing {
    ($($handle:ident: $what:literal,)*) => {$(
        impl Missing for vk::$handle {
            const WHAT: &str = $what;
        }
    )*};
}

missing! {
    Framebuffer: "framebuffers",
    RenderPass: "render passes",
    SamplerYcbcrConversion: "Y'CbCr conversions",
}

pub fn create<Info, Handle: Missing>(
    _: Ref<Device>,
    _: Unused<Info>,
    _: Allocator,
    out: Out<Handle>,
) -> Result<()> {
    out.set(Handle::default());
    Err(Error::Missing(Handle::WHAT))
}

/// The handle can only be null.
pub fn destroy<Handle: Missing>(_: Ref<Device>, _: Unused<Handle>, _: Allocator) {}

pub fn create_graphics_pipelines(
    _: Ref<Device>,
    _: Unused<vk::PipelineCache>,
    _: Count,
    _: Unused<*const vk::GraphicsPipelineCreateInfo>,
    _: Allocator,
    mut out: OutList<vk::Pipeline>,
) -> Result<()> {
    out.set(std::iter::repeat(vk::Pipeline::null()));
    Err(Error::Missing("graphics pipelines"))
}

/// Asks about an object that cannot exist.
pub fn get(_: Ref<Device>) {}

pub fn record_drawing_command(commands: Ref<CommandBuffer>) {
    commands.record_with(|_| Err(Error::Missing("drawing")));
}

/// Only a draw could tell that the state has changed.
pub fn set_drawing_state(_: Ref<CommandBuffer>) {}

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
