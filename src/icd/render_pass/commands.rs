//! The `vkCmd*` entry points for render passes, which record dynamic renderings.

use ash::vk;

use super::framebuffer::Framebuffer;
use super::{RenderPass, SubpassOutput};
use crate::icd::command::buffer::Recorder;
use crate::icd::command::dependency::Dependency;
use crate::icd::command::{Command, CommandBuffer};
use crate::icd::draw::target::{self, Rendering, ViewAttachment};
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Objects, Ref, Shared, Unused, Valid, members};
use crate::icd::image::commands::leave_layout;
use crate::icd::image::view::ImageView;

/// A render pass that has been begun.
pub struct PassInstance {
    pass: Shared<RenderPass>,
    subpass: u32,
    area: vk::Rect2D,
    layers: u32,
    /// By attachment, as is the next.
    views: Vec<Shared<ImageView>>,
    clear_values: Vec<vk::ClearValue>,
}

members! {
    vk::RenderPassBeginInfo<'a> {
        pass: Ref<'a, RenderPass> = render_pass,
        framebuffer: Ref<'a, Framebuffer> = framebuffer,
        clear_values: &'a [vk::ClearValue] = p_clear_values[clear_value_count],
    }
    vk::RenderPassAttachmentBeginInfo<'a> {
        views: Objects<'a, ImageView> = p_attachments[attachment_count],
    }
}

pub fn begin<Contents>(
    commands: Ref<CommandBuffer>,
    info: Valid<vk::RenderPassBeginInfo>,
    _: Unused<Contents>,
) {
    let (pass, framebuffer) = (info.pass(), info.framebuffer());
    let given_views = || {
        let given = info.next::<vk::RenderPassAttachmentBeginInfo>().into_iter();
        given.flat_map(|given| given.views().iter()).map(|view| view.share()).collect()
    };
    // If nothing is cleared, the pointer to the values may be anything.
    let clear_values = if pass.clears() { info.clear_values() } else { &[] };
    let instance = PassInstance {
        pass: pass.share(),
        subpass: 0,
        area: target::render_area(info, info.render_area),
        layers: framebuffer.layers,
        views: framebuffer.views.clone().unwrap_or_else(given_views),
        clear_values: clear_values.to_vec(),
    };
    for (view, &layout) in instance.views.iter().zip(&pass.initial_layouts) {
        leave_layout(&commands, &view.image, view.range(), layout);
    }
    commands.record_with(|recorder| instance.begin_subpass(recorder));
}

pub fn next_subpass<Contents>(commands: Ref<CommandBuffer>, _: Unused<Contents>) {
    commands.record_with(|recorder| {
        let mut instance = end_subpass(recorder)?;
        instance.subpass += 1;
        instance.begin_subpass(recorder)
    });
}

pub fn next_subpass2(
    commands: Ref<CommandBuffer>,
    begin: Unused<*const vk::SubpassBeginInfo>,
    _: Unused<*const vk::SubpassEndInfo>,
) {
    next_subpass(commands, begin);
}

pub fn end(commands: Ref<CommandBuffer>) {
    commands.record_with(|recorder| {
        let instance = end_subpass(recorder)?;
        recorder.push(Command::Barrier(instance.pass.exit))
    });
}

pub fn end2(commands: Ref<CommandBuffer>, _: Unused<*const vk::SubpassEndInfo>) {
    end(commands);
}

fn end_subpass(recorder: &mut Recorder) -> Result<PassInstance> {
    recorder.push(Command::EndRendering)?;
    recorder.render_pass.take().ok_or(Error::Usage("no render pass has been begun"))
}

impl PassInstance {
    fn begin_subpass(self, recorder: &mut Recorder) -> Result<()> {
        let subpass = self.pass.subpass(self.subpass)?;
        recorder.push(Command::Barrier(subpass.entry))?;
        for &(output, view_mask) in &subpass.early_clears {
            self.rendering(&[output], view_mask, 1)?.begin(recorder)?;
            recorder.push(Command::EndRendering)?;
            recorder.push(Command::Barrier(Dependency::PAINTING_FIRST))?;
        }
        self.rendering(&subpass.outputs, subpass.view_mask, subpass.samples)?.begin(recorder)?;
        recorder.render_pass = Some(self);
        Ok(())
    }

    fn rendering(
        &self,
        outputs: &[SubpassOutput],
        view_mask: u32,
        samples: u32,
    ) -> Result<Rendering> {
        let view = |attachment: usize| {
            let view = self.views.get(attachment).map(|view| &**view);
            view.ok_or(Error::Usage("the framebuffer lacks an attachment of the render pass"))
        };
        let clear_value = |attachment: usize| {
            let value = self.clear_values.get(attachment).copied();
            value.ok_or(Error::Usage("an attachment that is cleared has no clear value"))
        };
        let mut rendering = Rendering::new(self.area, self.layers, view_mask, samples);
        for output in outputs {
            let resolve = output.resolve.map(|(at, mode)| view(at).map(|view| (view, mode)));
            let attachment = ViewAttachment {
                view: view(output.attachment)?,
                clear: output.is_cleared.then(|| clear_value(output.attachment)).transpose()?,
                is_discarded: output.is_discarded,
                resolve: resolve.transpose()?,
                own_resolve: output.own_resolve,
            };
            rendering.attach(output.slot, attachment)?;
        }
        Ok(rendering)
    }
}
