//! Framebuffers.

use ash::vk;

use crate::icd::device::Device;
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, Object, Objects, Out, Ref, Shared, Valid, members};
use crate::icd::image::view::ImageView;

pub struct Framebuffer {
    /// None if it is imageless: each render pass instance then brings its own.
    pub(super) views: Option<Vec<Shared<ImageView>>>,
    pub(super) layers: u32,
}

impl Object for Framebuffer {
    type Handle = vk::Framebuffer;
}

members! {
    vk::FramebufferCreateInfo<'a> { views: Objects<'a, ImageView> = p_attachments[attachment_count] }
}

pub fn create(
    _: Ref<Device>,
    info: Valid<vk::FramebufferCreateInfo>,
    _: Allocator,
    out: Out<vk::Framebuffer>,
) -> Result<()> {
    let has_images = !info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS);
    let views = has_images.then(|| info.views().iter().map(|view| view.share()).collect());
    out.create(Framebuffer { views, layers: info.layers });
    Ok(())
}
