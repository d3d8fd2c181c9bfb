//! Render passes. Each subpass becomes one dynamic rendering, which is planned here.

pub mod commands;
pub mod declaration;
pub mod framebuffer;

use ash::vk::{self, ImageAspectFlags as Aspect};

use self::declaration::{Declaration, SubpassDeclaration};
use super::command::dependency::Dependency;
use super::draw::target::{Formats, aspect_of};
use super::error::{Error, Result};
use super::ffi::Object;
use crate::raster::Slot;

pub struct RenderPass {
    subpasses: Vec<Subpass>,
    /// By attachment.
    initial_layouts: Vec<vk::ImageLayout>,
    /// That of the commands after it.
    exit: Dependency,
}

impl Object for RenderPass {
    type Handle = vk::RenderPass;
}

pub struct Subpass {
    /// What its pipelines are compiled for.
    pub formats: Formats,
    view_mask: u32,
    samples: u32,
    entry: Dependency,
    /// Clears that cannot be part of the rendering, each with its view mask: an input attachment
    /// is read from memory, and with multiview some views may have been drawn already.
    early_clears: Vec<(SubpassOutput, u32)>,
    outputs: Vec<SubpassOutput>,
}

/// One aspect of an attachment, as a subpass writes it.
#[derive(Clone, Copy, Debug, PartialEq)]
struct SubpassOutput {
    slot: Slot,
    attachment: usize,
    is_cleared: bool,
    is_discarded: bool,
    resolve: Option<(usize, vk::ResolveModeFlags)>,
    own_resolve: vk::ResolveModeFlags,
}

impl RenderPass {
    fn new(pass: &Declaration) -> Result<Self> {
        let mut last_uses = vec![0; pass.attachments.len()];
        for (index, subpass) in pass.subpasses.iter().enumerate() {
            for attachment in subpass.attachments() {
                *last_uses
                    .get_mut(attachment)
                    .ok_or(Error::Usage("a subpass uses an attachment that is not declared"))? =
                    index;
            }
        }
        let loaded_views = vec![0; pass.attachments.len()];
        let mut planner = Planner { pass, last_uses, loaded_views };
        let subpasses = (0..pass.subpasses.len()).map(|index| planner.plan(index));
        let initial_layouts = pass.attachments.iter().map(|it| it.initial_layout).collect();
        let exit = pass.dependency_of(vk::SUBPASS_EXTERNAL);
        Ok(Self { subpasses: subpasses.collect::<Result<_>>()?, initial_layouts, exit })
    }

    pub fn subpass(&self, index: u32) -> Result<&Subpass> {
        self.subpasses.get(index as usize).ok_or(Error::Usage("the pass has no such subpass"))
    }

    /// Whether it needs any clear value.
    fn clears(&self) -> bool {
        self.subpasses.iter().any(|subpass| {
            !subpass.early_clears.is_empty() || subpass.outputs.iter().any(|it| it.is_cleared)
        })
    }
}

/// Places each load operation at the first use of its attachment, and each store at the last.
struct Planner<'a> {
    pass: &'a Declaration,
    /// By attachment, the last subpass that uses it.
    last_uses: Vec<usize>,
    /// By attachment, the views that earlier subpasses used. Without multiview there is one.
    loaded_views: Vec<u32>,
}

impl Planner<'_> {
    fn plan(&mut self, index: usize) -> Result<Subpass> {
        let subpass = &self.pass.subpasses[index];
        let views = subpass.view_mask.max(1);
        let mut outputs = self.outputs(subpass);
        let mut formats = Formats::default();
        for output in &mut outputs {
            let attachment = &self.pass.attachments[output.attachment];
            formats.set(output.slot, attachment.format.vk)?;
            output.is_discarded = attachment.operations(output.slot).1
                == vk::AttachmentStoreOp::DONT_CARE
                && self.last_uses[output.attachment] == index
                && !subpass.inputs.contains(&output.attachment);
        }

        let mut early_clears = Vec::new();
        for attachment in subpass.attachments() {
            let fresh = views & !self.loaded_views[attachment];
            self.loaded_views[attachment] |= views;
            let is_input = subpass.inputs.contains(&attachment);
            for slot in self.pass.attachments[attachment].cleared_slots().filter(|_| fresh != 0) {
                let mut alike =
                    outputs.iter_mut().filter(|output| aspect_of(output.slot) == aspect_of(slot));
                let writer = alike.find(|output| {
                    output.attachment == attachment
                        || output.resolve.is_some_and(|(target, _)| target == attachment)
                });
                match writer.filter(|_| fresh == views && !is_input) {
                    // A resolve overwrites all that a clear would.
                    Some(output) => output.is_cleared |= output.attachment == attachment,
                    None => early_clears.push((
                        SubpassOutput {
                            is_cleared: true,
                            ..SubpassOutput::new(slot, attachment, None)
                        },
                        fresh & subpass.view_mask,
                    )),
                }
            }
        }
        let entry = self.pass.dependency_of(index as u32);
        Ok(Subpass {
            formats,
            view_mask: subpass.view_mask,
            samples: subpass.samples,
            entry,
            early_clears,
            outputs,
        })
    }

    fn outputs(&self, subpass: &SubpassDeclaration) -> Vec<SubpassOutput> {
        let has = |attachment: usize, aspect: Aspect| {
            self.pass.attachments[attachment].format.aspects().contains(aspect)
        };
        let outputs = subpass.outputs.iter().filter_map(|output| {
            let aspect = aspect_of(output.slot);
            let attachment = output.attachment.filter(|&attachment| has(attachment, aspect))?;
            let resolve = output.resolve.filter(|&target| has(target, aspect));
            let resolve = resolve.zip(Some(output.mode).filter(|mode| !mode.is_empty()));
            Some(SubpassOutput {
                own_resolve: output.mode,
                ..SubpassOutput::new(output.slot, attachment, resolve)
            })
        });
        outputs.collect()
    }
}

impl SubpassOutput {
    fn new(slot: Slot, attachment: usize, resolve: Option<(usize, vk::ResolveModeFlags)>) -> Self {
        Self {
            slot,
            attachment,
            is_cleared: false,
            is_discarded: false,
            resolve,
            own_resolve: Default::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::declaration::{Attachment, OutputDeclaration};
    use super::*;
    use crate::image::format::Format;

    /// Two colour attachments that are cleared and not stored. A subpass is its view mask, the
    /// attachment that it draws into, and its inputs.
    fn plan(subpasses: &[(u32, usize, &[usize])]) -> Result<Vec<Subpass>> {
        let operations = (vk::AttachmentLoadOp::CLEAR, vk::AttachmentStoreOp::DONT_CARE);
        let format = Format::of(vk::Format::R8_UNORM).unwrap();
        let attachment = || Attachment {
            format,
            initial_layout: Default::default(),
            operations,
            stencil_operations: operations,
        };
        let subpass = |&(view_mask, color, inputs): &(u32, usize, &[usize])| SubpassDeclaration {
            view_mask,
            samples: 0,
            inputs: inputs.to_vec(),
            outputs: vec![OutputDeclaration {
                slot: Slot::Color(0),
                attachment: Some(color),
                resolve: None,
                mode: vk::ResolveModeFlags::AVERAGE,
            }],
        };
        let declaration = Declaration {
            attachments: vec![attachment(), attachment()],
            subpasses: subpasses.iter().map(subpass).collect(),
            dependencies: Vec::new(),
        };
        RenderPass::new(&declaration).map(|pass| pass.subpasses)
    }

    fn early_clears(subpass: &Subpass) -> Vec<(usize, u32)> {
        subpass.early_clears.iter().map(|(output, views)| (output.attachment, *views)).collect()
    }

    #[test]
    fn the_first_use_clears_and_only_the_last_discards() {
        let subpasses = plan(&[(0, 0, &[]), (0, 1, &[0]), (0, 1, &[])]).unwrap();
        let outputs = subpasses.iter().map(|subpass| subpass.outputs[0]);
        let flags: Vec<_> = outputs.map(|it| (it.is_cleared, it.is_discarded)).collect();
        assert_eq!(flags, [(true, false), (true, false), (false, true)]);
        assert!(subpasses.iter().all(|subpass| subpass.early_clears.is_empty()));
    }

    #[test]
    fn an_input_is_cleared_before_the_subpass() {
        let subpasses = plan(&[(0, 0, &[0, 1])]).unwrap();
        assert_eq!(early_clears(&subpasses[0]), [(0, 0), (1, 0)]);
        let [SubpassOutput { attachment, is_cleared, .. }] = subpasses[0].outputs[..] else {
            panic!("it has one output")
        };
        assert_eq!((attachment, is_cleared), (0, false));
    }

    #[test]
    fn each_view_is_cleared_once() {
        let subpasses = plan(&[(0b011, 0, &[]), (0b110, 0, &[])]).unwrap();
        assert!(subpasses[0].outputs[0].is_cleared && !subpasses[1].outputs[0].is_cleared);
        assert_eq!(early_clears(&subpasses[1]), [(0, 0b100)]);
    }

    #[test]
    fn an_undeclared_attachment_is_refused() {
        assert!(matches!(plan(&[(0, 2, &[])]), Err(Error::Usage(_))));
    }
}
