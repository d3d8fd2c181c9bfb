//! Attachments, and the render pass that keeps their contents.

use anyhow::{Context, Result, ensure};
use ash::{Device as Api, vk};

use super::buffer::Buffer;
use super::device::{Device, Owned};
use super::image::{self, ImageInfo, ImageUse, LAYOUT};

/// What is drawn to. Each image is given by the index of its buffer.
#[derive(Clone, Default)]
pub struct Attachments {
    pub size: [u32; 2],
    /// By location, each with its mip level.
    pub colors: Vec<(usize, u32)>,
    pub depth_stencil: Option<usize>,
    /// Either none, or one for each colour attachment.
    pub resolves: Vec<usize>,
}

impl Attachments {
    /// The buffer and mip level of the colour, depth and resolve attachments, in that order.
    pub fn all(&self) -> impl Iterator<Item = (usize, u32)> {
        let others = self.depth_stencil.iter().chain(&self.resolves).map(|&buffer| (buffer, 0));
        self.colors.iter().copied().chain(others)
    }
}

#[derive(Clone, Copy)]
pub struct ClearValues {
    pub color: vk::ClearColorValue,
    pub depth_stencil: vk::ClearDepthStencilValue,
}

impl Default for ClearValues {
    fn default() -> ClearValues {
        let depth_stencil = vk::ClearDepthStencilValue { depth: 1.0, stencil: 0 };
        ClearValues { color: Default::default(), depth_stencil }
    }
}

pub struct Framebuffer<'d> {
    framebuffer: Owned<'d, vk::Framebuffer>,
    pub(super) pass: Owned<'d, vk::RenderPass>,
    _views: Vec<Owned<'d, vk::ImageView>>,
    pub(super) attachments: Attachments,
    pub(super) uses: Vec<ImageUse>,
    pub(super) area: vk::Rect2D,
    pub(super) samples: vk::SampleCountFlags,
}

impl<'d> Framebuffer<'d> {
    /// There is at least one colour attachment.
    pub fn new(
        device: &'d Device,
        attachments: &Attachments,
        buffers: &[Buffer<'d>],
    ) -> Result<Framebuffer<'d>> {
        let Attachments { size: [width, height], colors, .. } = attachments;
        let limit = device.limits.max_color_attachments as usize;
        ensure!(colors.len() <= limit, "more than the device's {limit} colour attachments");
        let (mut uses, mut views, mut infos) = (Vec::new(), Vec::new(), Vec::new());
        for (buffer, base_level) in attachments.all() {
            let image = buffers[buffer].image()?;
            uses.push(ImageUse { buffer, base_level, written: true });
            views.push(image.view(image.range(base_level, 1))?);
            infos.push(&image.info);
        }
        check_samples(attachments, &infos)?;
        let pass = render_pass(device, attachments, &infos)?;
        let handles: Vec<_> = views.iter().map(|view| view.handle).collect();
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(pass.handle)
            .attachments(&handles)
            .width(*width)
            .height(*height)
            .layers(1);
        // SAFETY: the pass was made for these views.
        let framebuffer =
            unsafe { device.create(Api::create_framebuffer, Api::destroy_framebuffer, &info) };
        Ok(Framebuffer {
            framebuffer: framebuffer.context("cannot create the framebuffer")?,
            pass,
            _views: views,
            attachments: attachments.clone(),
            uses,
            area: vk::Extent2D { width: *width, height: *height }.into(),
            samples: vk::SampleCountFlags::from_raw(infos[0].samples),
        })
    }

    pub fn clear(&self, values: ClearValues, buffers: &mut [Buffer]) -> Result<()> {
        let ClearValues { color, depth_stencil } = values;
        let colors = (0..self.attachments.colors.len() as u32).map(|index| vk::ClearAttachment {
            aspect_mask: vk::ImageAspectFlags::COLOR,
            color_attachment: index,
            clear_value: vk::ClearValue { color },
        });
        let mut clears: Vec<_> = colors.collect();
        if let Some(buffer) = self.attachments.depth_stencil {
            let aspects = buffers[buffer].image()?.info.format.aspects();
            let clear = vk::ClearAttachment::default().aspect_mask(aspects);
            clears.push(clear.clear_value(vk::ClearValue { depth_stencil }));
        }
        let whole = [vk::ClearRect { rect: self.area, base_array_layer: 0, layer_count: 1 }];
        let device = self.pass.device;
        image::mirrored(device, buffers, &self.uses, || {
            // SAFETY: every attachment that is cleared exists.
            let done = unsafe {
                device.submit(|commands| {
                    self.render(commands, || {
                        device.api.cmd_clear_attachments(commands, &clears, &whole)
                    });
                })
            };
            done.map(drop).context("the clear failed")
        })
    }

    /// Calls `record` inside the render pass.
    ///
    /// # Safety
    /// `commands` is recording, and outside any pass.
    pub(super) unsafe fn render(&self, commands: vk::CommandBuffer, record: impl FnOnce()) {
        let api = &self.pass.device.api;
        let info = vk::RenderPassBeginInfo::default()
            .render_pass(self.pass.handle)
            .framebuffer(self.framebuffer.handle)
            .render_area(self.area);
        // SAFETY: the caller's promise.
        unsafe {
            api.cmd_begin_render_pass(commands, &info, vk::SubpassContents::INLINE);
            record();
            api.cmd_end_render_pass(commands);
        }
    }
}

/// `infos` are in the order of [`Attachments::all`].
fn check_samples(attachments: &Attachments, infos: &[&ImageInfo]) -> Result<()> {
    let (drawn, resolves) = infos.split_at(infos.len() - attachments.resolves.len());
    let samples = drawn[0].samples;
    ensure!(drawn.iter().all(|info| info.samples == samples), "the attachments differ in samples");
    let resolves_each = samples > 1
        && resolves.len() == attachments.colors.len()
        && drawn.iter().zip(resolves).all(|(from, to)| to.samples == 1 && to.format == from.format);
    ensure!(
        resolves.is_empty() || resolves_each,
        "resolves must match multisampled colour attachments one to one, and in format"
    );
    Ok(())
}

fn render_pass<'d>(
    device: &'d Device,
    attachments: &Attachments,
    infos: &[&ImageInfo],
) -> Result<Owned<'d, vk::RenderPass>> {
    // The default operations load and store.
    let describe = |info: &&ImageInfo| {
        vk::AttachmentDescription::default()
            .format(info.format.vk)
            .samples(vk::SampleCountFlags::from_raw(info.samples))
            .initial_layout(LAYOUT)
            .final_layout(LAYOUT)
    };
    let descriptions: Vec<_> = infos.iter().map(describe).collect();
    let reference = |attachment| vk::AttachmentReference { attachment, layout: LAYOUT };
    let references: Vec<_> = (0..infos.len() as u32).map(reference).collect();
    let (colors, rest) = references.split_at(attachments.colors.len());
    let (depth_stencil, resolves) = rest.split_at(rest.len() - attachments.resolves.len());
    let mut subpass = vk::SubpassDescription::default().color_attachments(colors);
    if let [reference] = depth_stencil {
        subpass = subpass.depth_stencil_attachment(reference);
    }
    if !resolves.is_empty() {
        subpass = subpass.resolve_attachments(resolves);
    }
    let subpasses = [subpass];
    let info = vk::RenderPassCreateInfo::default().attachments(&descriptions).subpasses(&subpasses);
    // SAFETY: `info` borrows all that it points to.
    let pass = unsafe { device.create(Api::create_render_pass, Api::destroy_render_pass, &info) };
    pass.context("cannot create the render pass")
}
