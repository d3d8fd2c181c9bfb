//! The `vkCmd*` entry points for dynamic rendering, and for clears inside a pass.

use ash::vk::{self, RenderingFlags};

use super::target::{self, Rendering, ViewAttachment};
use crate::icd::command::{Command, CommandBuffer};
use crate::icd::error::Result;
use crate::icd::ffi::{Count, List, Ref, Unused, Valid, members};
use crate::icd::image::view::ImageView;
use crate::icd::newer::vk::RenderingEndInfoKHR;
use crate::raster::{ClearRegion, MAX_COLOR_ATTACHMENTS, Slot};

members! {
    vk::RenderingInfo<'a> {
        colors: List<'a, vk::RenderingAttachmentInfo<'a>> =
            p_color_attachments[color_attachment_count],
        depth: Option<Valid<'a, vk::RenderingAttachmentInfo<'a>>> = p_depth_attachment,
        stencil: Option<Valid<'a, vk::RenderingAttachmentInfo<'a>>> = p_stencil_attachment,
    }
    vk::RenderingAttachmentInfo<'a> {
        view: Option<Ref<'a, ImageView>> = image_view,
        resolve_view: Option<Ref<'a, ImageView>> = resolve_image_view,
    }
}

pub fn begin(commands: Ref<CommandBuffer>, info: Valid<vk::RenderingInfo>) {
    commands.record_with(|recorder| rendering(info)?.begin(recorder));
}

/// Each part of a suspended rendering is a pass of its own. The first loads and the last stores.
fn rendering(info: Valid<vk::RenderingInfo>) -> Result<Rendering> {
    let is_first = !info.flags.contains(RenderingFlags::RESUMING);
    let is_last = !info.flags.contains(RenderingFlags::SUSPENDING);
    let area = target::render_area(info, info.render_area);
    let mut rendering =
        Rendering::new(area, info.layer_count, info.view_mask, target::samples_for_single(info));
    let slots = (0..).map(Slot::Color).zip(info.colors().iter());
    let slots = slots.chain(info.depth().map(|depth| (Slot::Depth, depth)));
    for (slot, given) in slots.chain(info.stencil().map(|stencil| (Slot::Stencil, stencil))) {
        let Some(view) = given.view() else { continue };
        let resolves = is_last && !given.resolve_mode.is_empty();
        let resolve_view = resolves.then(|| given.resolve_view()).flatten();
        let clears = is_first && given.load_op == vk::AttachmentLoadOp::CLEAR;
        let attachment = ViewAttachment {
            view: &view,
            clear: clears.then_some(given.clear_value),
            is_discarded: is_last && given.store_op == vk::AttachmentStoreOp::DONT_CARE,
            resolve: resolve_view.as_deref().map(|view| (view, given.resolve_mode)),
            own_resolve: given.resolve_mode,
        };
        rendering.attach(slot, attachment)?;
    }
    Ok(rendering)
}

pub fn end(commands: Ref<CommandBuffer>) {
    commands.record(Command::EndRendering);
}

pub fn end2(commands: Ref<CommandBuffer>, _: Unused<*const RenderingEndInfoKHR>) {
    end(commands);
}

pub fn clear_attachments(
    commands: Ref<CommandBuffer>,
    _: Count,
    attachments: &[vk::ClearAttachment],
    _: Count,
    rects: &[vk::ClearRect],
) {
    for attachment in attachments {
        let slots = [Slot::Color(attachment.color_attachment as usize), Slot::Depth, Slot::Stencil];
        let is_named = |slot: &Slot| attachment.aspect_mask.contains(target::aspect_of(*slot));
        // `VK_ATTACHMENT_UNUSED` names no colour attachment.
        let exists = |slot: &Slot| !matches!(slot, Slot::Color(MAX_COLOR_ATTACHMENTS..));
        for slot in slots.into_iter().filter(is_named).filter(exists) {
            let value = target::clear_value(&attachment.clear_value, slot);
            for &vk::ClearRect { rect: area, base_array_layer: first, layer_count } in rects {
                let region = ClearRegion { area, layers: first..first.saturating_add(layer_count) };
                commands.record(Command::ClearAttachment(Box::new((slot, value, region))));
            }
        }
    }
}
