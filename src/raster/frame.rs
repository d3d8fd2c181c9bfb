//! The extent of a pass: its pixels, its tiles and its layers.

use std::ops::Range;

use super::RenderTarget;
use super::prepared::Rectangle;
use super::records::TILE_SIDE;

/// `maxFramebufferWidth` and `maxFramebufferHeight`.
pub const MAX_FRAMEBUFFER_SIDE: u32 = 16_384;

/// So many entries are binned in one go at most, were each primitive to cover the whole frame.
const MAX_ENTRIES: u32 = 1 << 21;

#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub area: Rectangle,
    /// Tiles are numbered row by row from the framebuffer's origin, this many to a row.
    columns: u32,
    layers: u32,
    view_mask: u32,
    most_primitives: u32,
}

impl Frame {
    pub fn new(target: &RenderTarget) -> Self {
        let largest = Rectangle { start: [0; 2], end: [MAX_FRAMEBUFFER_SIDE as i32; 2] };
        let area = Some(largest.intersect(target.area.into())).filter(|area| !area.is_empty());
        let area = area.unwrap_or_default();
        let columns = (area.end[0] as u32).div_ceil(TILE_SIDE);
        // Vulkan leaves a layer past the last undefined. With nothing to draw into, Zink's
        // downloads of layered images count on its fragments being shaded.
        let mut attachments = target.colors.iter().chain([&target.depth, &target.stencil]);
        let layers = if attachments.any(Option::is_some) { target.layers } else { u32::MAX };
        let frame = Self { area, columns, layers, view_mask: target.view_mask, most_primitives: 0 };
        Self { most_primitives: MAX_ENTRIES / frame.tile_count().max(1) as u32, ..frame }
    }

    /// How many may be binned in one go.
    pub fn most_primitives(&self) -> u32 {
        self.most_primitives
    }

    /// One more than the highest layer of its attachments.
    pub fn layer_count(&self) -> u32 {
        match self.view_mask {
            0 if self.layers == u32::MAX => 1,
            0 => self.layers,
            mask => mask.ilog2() + 1,
        }
    }

    /// One more than the highest number of a tile.
    pub fn tile_count(&self) -> usize {
        (self.columns * (self.area.end[1] as u32).div_ceil(TILE_SIDE)) as usize
    }

    #[inline]
    pub fn tile_number(&self, [x, y]: [u32; 2]) -> u32 {
        y * self.columns + x
    }

    pub fn tile_at(&self, number: u32) -> [u32; 2] {
        [number % self.columns, number / self.columns]
    }

    /// A bit for each view to draw. Without multiview there is view 0.
    pub fn views(&self) -> u32 {
        self.view_mask.max(1)
    }

    /// Where a primitive of this view goes if its shader asks for this layer.
    pub fn layer_of(&self, view: u32, layer: u32) -> Option<u32> {
        match self.layers {
            _ if self.view_mask != 0 => Some(view),
            // Vulkan leaves it open. OpenGL ignores the layer there, and Zink passes it on.
            1 => Some(0),
            layers => (layer < layers).then_some(layer),
        }
    }

    pub fn view_of(&self, layer: u32) -> u32 {
        if self.view_mask != 0 { layer } else { 0 }
    }

    /// The layer of each view or, without multiview, those of `wanted` that exist.
    pub fn layers(&self, wanted: Range<u32>) -> impl Iterator<Item = u32> + use<> {
        let mask = self.view_mask;
        let range =
            if mask != 0 { 0..u32::BITS } else { wanted.start..wanted.end.min(self.layers) };
        range.filter(move |&layer| mask == 0 || mask >> layer & 1 != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raster::{Attachment, Surface};

    #[test]
    fn only_attachments_limit_the_layers() {
        let mut target = RenderTarget { layers: 2, ..RenderTarget::default() };
        assert_eq!(Frame::new(&target).layer_of(0, 2), Some(2));
        let format = ash::vk::Format::S8_UINT;
        let surface = Surface {
            format,
            address: 0,
            row_pitch: 0,
            sample_pitch: 0,
            layer_pitch: 0,
            samples: 1,
            decoded_copies: [None; 2],
        };
        target.stencil = Some(Attachment {
            surface,
            clear: None,
            is_discarded: false,
            is_stand_in: false,
            addresses_of_views: None,
            resolve: None,
        });
        assert_eq!([1, 2].map(|layer| Frame::new(&target).layer_of(0, layer)), [Some(1), None]);
        target.layers = 1;
        assert_eq!(Frame::new(&target).layer_of(0, 2), Some(0));
    }
}
