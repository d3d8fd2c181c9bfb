//! What a pass draws into.

use std::sync::Arc;

use ash::vk;

use super::description::MAX_COLOR_ATTACHMENTS;
use crate::exec::schedule::Footprint;
use crate::host::memory::{MemoryBlock, Region};
use crate::image::block_view::DecodedCopies;

/// The attachments of one dynamic rendering, or of one subpass.
#[derive(Clone, Default)]
pub struct RenderTarget {
    /// Nothing outside it is read or written. It lies within every attachment.
    pub area: vk::Rect2D,
    /// Ignored with multiview. Primitives sent to a layer past these are dropped, unless there is
    /// no attachment.
    pub layers: u32,
    /// Not 0 for multiview.
    pub view_mask: u32,
    pub colors: [Option<Attachment>; MAX_COLOR_ATTACHMENTS],
    pub depth: Option<Attachment>,
    pub stencil: Option<Attachment>,
    /// That of the attachments which stand in for others. Only a pass of several rounds touches it.
    pub own_memory: Vec<Arc<MemoryBlock>>,
}

impl RenderTarget {
    pub fn attachments(&self) -> impl Iterator<Item = (Slot, &Attachment)> {
        let colors = (0..).map(Slot::Color).zip(&self.colors);
        let all = colors.chain([(Slot::Depth, &self.depth), (Slot::Stencil, &self.stencil)]);
        all.filter_map(|(slot, attachment)| Some((slot, attachment.as_ref()?)))
    }

    /// All that a pass may write of its attachments.
    pub(super) fn footprint(&self) -> Footprint {
        let layers = self.view_mask.checked_ilog2().unwrap_or(self.layers.saturating_sub(1));
        let rows =
            u64::from(self.area.offset.y.cast_unsigned()) + u64::from(self.area.extent.height);
        let attachments = self.colors.iter().chain([&self.depth, &self.stencil]).flatten();
        let surfaces = attachments.flat_map(|it| [Some(it.surface), it.resolve.map(|(to, _)| to)]);
        let mut footprint = Footprint::default();
        for surface in surfaces.flatten() {
            let bytes = u64::from(layers) * surface.layer_pitch
                + u64::from(surface.samples - 1) * surface.sample_pitch
                + rows * surface.row_pitch;
            let is_alone = surface.decoded_copies.iter().all(Option::is_none);
            footprint.add(is_alone.then(|| Region::at(surface.address, bytes as usize)), true);
        }
        footprint
    }
}

/// Names an attachment of a [`RenderTarget`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Color(usize),
    Depth,
    Stencil,
}

/// The bits of a clear colour's components. A depth (as `f32`) or a stencil value comes first.
pub type ClearValue = [u32; 4];

#[derive(Clone, Copy, Debug)]
pub struct Attachment {
    pub surface: Surface,
    /// Without one, the contents are loaded.
    pub clear: Option<ClearValue>,
    /// Whether the store operation is `DONT_CARE`, so that results need not reach memory.
    pub is_discarded: bool,
    /// From where to where an image view must start for a shader to reach the surface through it.
    /// `None` if a shader may reach it in any way.
    pub addresses_of_views: Option<[u64; 2]>,
    /// A surface of the same format with one sample, written as the pass ends. `AVERAGE` of an
    /// integer format is sample zero.
    pub resolve: Option<(Surface, vk::ResolveModeFlags)>,
    /// Whether `surface` only stands in for that one while the pass lasts, and so is loaded from it.
    pub is_stand_in: bool,
}

/// One aspect of one level of an image. Pitches are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Surface {
    /// Of this aspect alone, so never a combined depth and stencil format.
    pub format: vk::Format,
    /// Of the first texel of the view's first layer.
    pub address: u64,
    pub row_pitch: u64,
    pub sample_pitch: u64,
    pub layer_pitch: u64,
    pub samples: u32,
    /// If its texels are the blocks of a compressed image.
    pub decoded_copies: DecodedCopies,
}
