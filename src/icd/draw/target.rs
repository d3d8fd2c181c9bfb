//! Turns image views into what the rasteriser draws into.

use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspect};

use crate::host::memory::MemoryBlock;
use crate::icd::command::Command;
use crate::icd::command::buffer::Recorder;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Valid, members};
use crate::icd::image::sampler::color_bits;
use crate::icd::image::view::ImageView;
use crate::raster::{
    Attachment, ClearValue, MAX_COLOR_ATTACHMENTS, MAX_SAMPLES, RenderTarget, Slot, Surface,
};

pub(super) const TOO_MANY_COLORS: Error =
    Error::Usage("a colour attachment is past maxColorAttachments");

/// The formats of a pass's attachments. That of an unused one is `UNDEFINED`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Formats {
    pub colors: [vk::Format; MAX_COLOR_ATTACHMENTS],
    pub depth: vk::Format,
    pub stencil: vk::Format,
}

impl Formats {
    pub fn of(colors: &[vk::Format], depth: vk::Format, stencil: vk::Format) -> Result<Self> {
        let mut formats = Self { depth, stencil, ..Self::default() };
        formats.colors.get_mut(..colors.len()).ok_or(TOO_MANY_COLORS)?.copy_from_slice(colors);
        Ok(formats)
    }

    pub fn set(&mut self, slot: Slot, format: vk::Format) -> Result<()> {
        *match slot {
            Slot::Color(at) => self.colors.get_mut(at).ok_or(TOO_MANY_COLORS)?,
            Slot::Depth => &mut self.depth,
            Slot::Stencil => &mut self.stencil,
        } = format;
        Ok(())
    }
}

/// An [`Attachment`] as Vulkan gives it.
pub struct ViewAttachment<'a> {
    pub view: &'a ImageView,
    pub clear: Option<vk::ClearValue>,
    pub is_discarded: bool,
    pub resolve: Option<(&'a ImageView, vk::ResolveModeFlags)>,
    /// How its samples become one, if it has fewer than the rendering.
    pub own_resolve: vk::ResolveModeFlags,
}

/// What one pass draws into. Its area, layers and views stay within each of its attachments.
pub struct Rendering {
    target: RenderTarget,
    formats: Formats,
    /// With how many an attachment of one sample is drawn.
    samples: u32,
}

impl Rendering {
    pub fn new(area: vk::Rect2D, layers: u32, view_mask: u32, samples: u32) -> Self {
        let offset = vk::Offset2D { x: area.offset.x.max(0), y: area.offset.y.max(0) };
        let target =
            RenderTarget { area: area.offset(offset), layers, view_mask, ..Default::default() };
        Self { target, formats: Formats::default(), samples }
    }

    pub fn attach(&mut self, slot: Slot, given: ViewAttachment) -> Result<()> {
        let surface = self.surface(given.view, slot)?;
        self.formats.set(slot, given.view.selection.format.vk)?;
        let resolve = given.resolve.map(|(view, mode)| self.surface(view, slot).map(|s| (s, mode)));
        let mut attachment = Attachment {
            surface,
            clear: given.clear.map(|value| clear_value(&value, slot)),
            is_discarded: given.is_discarded,
            addresses_of_views: given.view.image.addresses_of_views(),
            resolve: resolve.transpose()?,
            is_stand_in: false,
        };
        if surface.samples == 1 && self.samples > 1 {
            attachment = Attachment {
                surface: self.stand_in_for(surface)?,
                resolve: Some((surface, given.own_resolve)),
                is_discarded: true,
                is_stand_in: true,
                ..attachment
            };
        }
        *match slot {
            Slot::Color(at) => self.target.colors.get_mut(at).ok_or(TOO_MANY_COLORS)?,
            Slot::Depth => &mut self.target.depth,
            Slot::Stencil => &mut self.target.stencil,
        } = Some(attachment);
        Ok(())
    }

    pub fn begin(self, recorder: &mut Recorder) -> Result<()> {
        recorder.graphics.set_formats(self.formats);
        recorder.push(Command::BeginRendering(Box::new(self.target)))
    }

    /// A surface with the rendering's samples.
    fn stand_in_for(&mut self, surface: Surface) -> Result<Surface> {
        let RenderTarget { area, layers, view_mask, .. } = self.target;
        let sample_pitch =
            surface.row_pitch * (area.offset.y as u64 + u64::from(area.extent.height));
        let (samples, layers) = (
            self.samples.min(MAX_SAMPLES),
            view_mask.checked_ilog2().map_or(layers, |last| last + 1),
        );
        let layer_pitch = sample_pitch * u64::from(samples);
        let memory = MemoryBlock::sparse(layer_pitch * u64::from(layers))
            .map_err(|error| Error::DeviceMemory("the samples of an attachment", error))?;
        let address = memory.region().span().base;
        self.target.own_memory.push(Arc::new(memory));
        Ok(Surface {
            address,
            sample_pitch,
            layer_pitch,
            samples,
            decoded_copies: Default::default(),
            ..surface
        })
    }

    /// The slot decides the aspect: Vulkan ignores that of a view which is an attachment.
    fn surface(&mut self, view: &ImageView, slot: Slot) -> Result<Surface> {
        let (image, selection, aspect) = (&view.image, &view.selection, aspect_of(slot));
        let plane = view.attached_plane(aspect);
        if image.memory(plane).len() == 0 {
            return Err(Error::Usage("an attachment has no memory"));
        }
        if !selection.format.aspects().contains(aspect) {
            return Err(Error::Usage("the format of an attachment does not suit its use"));
        }
        let level = plane.subresource(selection.levels.start, 0);
        self.shrink_to([level.extent[0], level.extent[1]], selection.layers.len() as u32)?;
        let layer_pitch =
            if selection.layers_are_slices { level.slice_pitch } else { level.layer_pitch };
        let offset = level.offset + u64::from(selection.layers.start) * layer_pitch;
        let start = image.memory(plane).span().base;
        Ok(Surface {
            format: selection.format.of_aspect(aspect).vk,
            address: start + offset,
            row_pitch: level.row_pitch,
            sample_pitch: level.slice_pitch,
            layer_pitch,
            samples: image.layout.shape.samples,
            decoded_copies: selection.copies(&image.layout, start),
        })
    }

    fn shrink_to(&mut self, [width, height]: [u32; 2], layers: u32) -> Result<()> {
        if self.target.view_mask.unbounded_shr(layers) != 0 {
            return Err(Error::Usage("an attachment has no layer for one of the views"));
        }
        let vk::Rect2D { offset, extent } = &mut self.target.area;
        extent.width = extent.width.min(width.saturating_sub(offset.x.cast_unsigned()));
        extent.height = extent.height.min(height.saturating_sub(offset.y.cast_unsigned()));
        self.target.layers = self.target.layers.min(layers);
        Ok(())
    }
}

pub fn aspect_of(slot: Slot) -> Aspect {
    match slot {
        Slot::Color(_) => Aspect::COLOR,
        Slot::Depth => Aspect::DEPTH,
        Slot::Stencil => Aspect::STENCIL,
    }
}

pub fn clear_value(value: &vk::ClearValue, slot: Slot) -> ClearValue {
    // SAFETY: the slot says which member of the union the application has set.
    unsafe {
        match slot {
            Slot::Color(_) => color_bits(&value.color),
            Slot::Depth => [value.depth_stencil.depth.to_bits(), 0, 0, 0],
            Slot::Stencil => [value.depth_stencil.stencil & 0xFF, 0, 0, 0],
        }
    }
}

members! {
    vk::DeviceGroupRenderPassBeginInfo<'a> {
        areas: &'a [vk::Rect2D] = p_device_render_areas[device_render_area_count],
    }
}

/// The area that `info` gives the one device of the group, or else `common`.
pub fn render_area<T: vk::TaggedStructure>(info: Valid<T>, common: vk::Rect2D) -> vk::Rect2D {
    let group = info.next::<vk::DeviceGroupRenderPassBeginInfo>();
    group.and_then(|group| group.areas().first().copied()).unwrap_or(common)
}

/// With how many samples `info` has an attachment of one drawn.
pub fn samples_for_single<T: vk::TaggedStructure>(info: Valid<T>) -> u32 {
    let given = info.next::<vk::MultisampledRenderToSingleSampledInfoEXT>();
    let given = given.filter(|it| it.multisampled_render_to_single_sampled_enable != vk::FALSE);
    given.map_or(1, |it| it.rasterization_samples.as_raw())
}
