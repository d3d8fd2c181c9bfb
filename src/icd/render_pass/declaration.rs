//! Reads both generations of `VkRenderPassCreateInfo` into one form.
//!
//! Layouts and preserved attachments are not read: nothing disturbs an attachment that a subpass does not use.

use ash::vk::{self, AttachmentLoadOp, AttachmentStoreOp, ResolveModeFlags};

use super::RenderPass;
use crate::icd::command::dependency::Dependency;
use crate::icd::device::Device;
use crate::icd::draw::target::{aspect_of, samples_for_single};
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, List, Out, Ref, Unused, Valid, members};
use crate::icd::image;
use crate::image::format::Format;
use crate::raster::Slot;

pub(super) struct Declaration {
    pub attachments: Vec<Attachment>,
    pub subpasses: Vec<SubpassDeclaration>,
    /// Each with the subpass that waits, or `SUBPASS_EXTERNAL`.
    pub dependencies: Vec<(u32, Dependency)>,
}

pub(super) struct Attachment {
    pub format: &'static Format,
    pub initial_layout: vk::ImageLayout,
    /// For colour or depth.
    pub operations: (AttachmentLoadOp, AttachmentStoreOp),
    pub stencil_operations: (AttachmentLoadOp, AttachmentStoreOp),
}

pub(super) struct SubpassDeclaration {
    pub view_mask: u32,
    /// With how many an attachment of one sample is drawn.
    pub samples: u32,
    pub inputs: Vec<usize>,
    pub outputs: Vec<OutputDeclaration>,
}

/// Its attachments may be unused, or lack the aspect of the slot.
pub(super) struct OutputDeclaration {
    pub slot: Slot,
    pub attachment: Option<usize>,
    pub resolve: Option<usize>,
    pub mode: ResolveModeFlags,
}

impl Declaration {
    /// What must come before a subpass, or before what follows the pass.
    pub fn dependency_of(&self, subpass: u32) -> Dependency {
        let own = self.dependencies.iter().filter(|&&(target, _)| target == subpass);
        own.fold(Dependency::default(), |all, &(_, dependency)| all.and(dependency))
    }
}

impl Attachment {
    pub fn operations(&self, slot: Slot) -> (AttachmentLoadOp, AttachmentStoreOp) {
        if slot == Slot::Stencil { self.stencil_operations } else { self.operations }
    }

    /// A slot for each aspect whose load operation clears.
    pub fn cleared_slots(&self) -> impl Iterator<Item = Slot> {
        [Slot::Color(0), Slot::Depth, Slot::Stencil].into_iter().filter(|&slot| {
            self.format.aspects().contains(aspect_of(slot))
                && self.operations(slot).0 == AttachmentLoadOp::CLEAR
        })
    }
}

impl SubpassDeclaration {
    /// All that it uses, some more than once.
    pub fn attachments(&self) -> impl Iterator<Item = usize> {
        let outputs = self.outputs.iter().flat_map(|output| [output.attachment, output.resolve]);
        self.inputs.iter().copied().chain(outputs.flatten())
    }
}

members! {
    vk::RenderPassCreateInfo<'a> {
        attachments: &'a [vk::AttachmentDescription] = p_attachments[attachment_count],
        subpasses: List<'a, vk::SubpassDescription<'a>> = p_subpasses[subpass_count],
        dependencies: List<'a, vk::SubpassDependency> = p_dependencies[dependency_count],
    }
    vk::RenderPassCreateInfo2<'a> {
        attachments: &'a [vk::AttachmentDescription2<'a>] = p_attachments[attachment_count],
        subpasses: List<'a, vk::SubpassDescription2<'a>> = p_subpasses[subpass_count],
        dependencies: List<'a, vk::SubpassDependency2<'a>> = p_dependencies[dependency_count],
    }
    vk::SubpassDescription<'a> {
        inputs: &'a [vk::AttachmentReference] = p_input_attachments[input_attachment_count],
        colors: &'a [vk::AttachmentReference] = p_color_attachments[color_attachment_count],
        resolves: &'a [vk::AttachmentReference] = p_resolve_attachments[color_attachment_count],
        depth_stencil: Option<Valid<'a, vk::AttachmentReference>> = p_depth_stencil_attachment,
    }
    vk::SubpassDescription2<'a> {
        inputs: &'a [vk::AttachmentReference2<'a>] = p_input_attachments[input_attachment_count],
        colors: &'a [vk::AttachmentReference2<'a>] = p_color_attachments[color_attachment_count],
        resolves: &'a [vk::AttachmentReference2<'a>] =
            p_resolve_attachments[color_attachment_count],
        depth_stencil: Option<Valid<'a, vk::AttachmentReference2<'a>>> = p_depth_stencil_attachment,
    }
    vk::SubpassDescriptionDepthStencilResolve<'a> {
        target: Option<Valid<'a, vk::AttachmentReference2<'a>>> =
            p_depth_stencil_resolve_attachment,
    }
    vk::RenderPassMultiviewCreateInfo<'a> { view_masks: &'a [u32] = p_view_masks[subpass_count] }
}

/// Reads the members that the generations share. `$extras` gives the rest of a subpass: its view
/// mask, its samples, and how its depth and stencil are resolved. `$stages` reads a dependency.
macro_rules! declaration {
    ($info:expr, $extras:expr, $stages:expr) => {{
        let attachments = $info.attachments().iter().map(|attachment| {
            Ok(Attachment {
                format: image::format(attachment.format)?,
                initial_layout: attachment.initial_layout,
                operations: (attachment.load_op, attachment.store_op),
                stencil_operations: (attachment.stencil_load_op, attachment.stencil_store_op),
            })
        });
        let subpasses = $info.subpasses().iter().enumerate().map(|(index, subpass)| {
            let (view_mask, samples, resolve): (u32, u32, DepthStencilResolve) =
                $extras(index, subpass);
            let colors = subpass.colors().iter().enumerate().map(|(at, color)| OutputDeclaration {
                slot: Slot::Color(at),
                attachment: used(color.attachment),
                resolve: subpass.resolves().get(at).and_then(|target| used(target.attachment)),
                mode: ResolveModeFlags::AVERAGE,
            });
            let depth_stencil = subpass.depth_stencil().and_then(|it| used(it.attachment));
            let inputs = subpass.inputs().iter().filter_map(|input| used(input.attachment));
            SubpassDeclaration {
                view_mask,
                samples,
                inputs: inputs.collect(),
                outputs: colors.chain(resolve.outputs(depth_stencil)).collect(),
            }
        });
        // One of a subpass on itself only allows barriers.
        let dependencies =
            $info.dependencies().iter().filter(|it| it.src_subpass != it.dst_subpass);
        Declaration {
            dependencies: dependencies.map(|it| (it.dst_subpass, $stages(it))).collect(),
            attachments: attachments.collect::<Result<_>>()?,
            subpasses: subpasses.collect(),
        }
    }};
}

pub fn create(
    _: Ref<Device>,
    info: Valid<vk::RenderPassCreateInfo>,
    _: Allocator,
    out: Out<vk::RenderPass>,
) -> Result<()> {
    let multiview = info.next::<vk::RenderPassMultiviewCreateInfo>();
    let view_masks = multiview.map(|multiview| multiview.view_masks()).unwrap_or_default();
    let extras = |index: usize, _| {
        (view_masks.get(index).copied().unwrap_or(0), 1, DepthStencilResolve::default())
    };
    let stages = |it: Valid<vk::SubpassDependency>| {
        Dependency::from_old(it.src_stage_mask, it.dst_stage_mask)
    };
    out.create(RenderPass::new(&declaration!(info, extras, stages))?);
    Ok(())
}

pub fn create2(
    _: Ref<Device>,
    info: Valid<vk::RenderPassCreateInfo2>,
    _: Allocator,
    out: Out<vk::RenderPass>,
) -> Result<()> {
    let extras = |_, subpass: Valid<vk::SubpassDescription2>| {
        (
            subpass.view_mask,
            samples_for_single(subpass),
            subpass.next().map(DepthStencilResolve::new).unwrap_or_default(),
        )
    };
    let stages = |it: Valid<vk::SubpassDependency2>| match it.next::<vk::MemoryBarrier2>() {
        Some(newer) => Dependency::new(newer.src_stage_mask, newer.dst_stage_mask),
        None => Dependency::from_old(it.src_stage_mask, it.dst_stage_mask),
    };
    out.create(RenderPass::new(&declaration!(info, extras, stages))?);
    Ok(())
}

/// No render area is slower than a larger one.
pub fn get_granularity<Pass>(_: Ref<Device>, _: Unused<Pass>, out: Out<vk::Extent2D>) {
    out.set(vk::Extent2D { width: 1, height: 1 });
}

#[derive(Default)]
struct DepthStencilResolve {
    target: Option<usize>,
    depth_mode: ResolveModeFlags,
    stencil_mode: ResolveModeFlags,
}

impl DepthStencilResolve {
    fn new(info: Valid<vk::SubpassDescriptionDepthStencilResolve>) -> Self {
        Self {
            target: info.target().and_then(|target| used(target.attachment)),
            depth_mode: info.depth_resolve_mode,
            stencil_mode: info.stencil_resolve_mode,
        }
    }

    fn outputs(&self, attachment: Option<usize>) -> [OutputDeclaration; 2] {
        [(Slot::Depth, self.depth_mode), (Slot::Stencil, self.stencil_mode)]
            .map(|(slot, mode)| OutputDeclaration { slot, attachment, resolve: self.target, mode })
    }
}

fn used(attachment: u32) -> Option<usize> {
    (attachment != vk::ATTACHMENT_UNUSED).then_some(attachment as usize)
}
