//! Fills in the descriptors of image views and buffer views.

use std::ops::Range;

use ash::vk;

use super::format::{Codec, Format};
use super::layout::Layout;
use super::state::{Source, ViewState};
use crate::ir::resources::{ImageDescriptor, MAX_SPAN_BYTES, Span};

/// A part of an image, and how it is read.
#[derive(Clone, Debug)]
pub struct Selection {
    pub format: &'static Format,
    pub aspect: vk::ImageAspectFlags,
    pub swizzle: [Source; 4],
    /// Not empty, and within the image.
    pub levels: Range<u32>,
    /// Likewise.
    pub layers: Range<u32>,
    /// Whether the layers are the slices of a 3D image.
    pub layers_are_slices: bool,
}

impl Selection {
    /// One level of one layer, as it is.
    pub fn single(layout: &Layout, aspect: vk::ImageAspectFlags, level: u32, layer: u32) -> Self {
        Self {
            format: layout.shape.format,
            aspect,
            swizzle: Source::IDENTITY,
            levels: level..level + 1,
            layers: layer..layer + 1,
            layers_are_slices: false,
        }
    }

    /// Its descriptor, in an image whose memory starts at `address`.
    pub fn descriptor(&self, layout: &Layout, address: u64) -> ImageDescriptor {
        let plane = layout.viewed_plane(self.format, self.aspect);
        let block_bytes = u64::from(plane.format.bytes);
        let mut first = plane.subresource(self.levels.start, 0);
        if self.layers_are_slices {
            (first.layer_pitch, first.extent[2]) = (first.slice_pitch, 1);
        }
        let start = first.offset + u64::from(self.layers.start) * first.layer_pitch;
        let bytes = (plane.offset + plane.bytes).saturating_sub(start);
        let offsets = &plane.level_offsets[self.levels.start as usize..self.levels.end as usize];
        let state = ViewState {
            format: self.format.of_aspect(self.aspect).decoded(),
            swizzle: self.swizzle.map(|source| match source {
                Source::Alpha if is_opaque(self.format) => Source::One,
                other => other,
            }),
            is_mipmapped: offsets.len() > 1,
            is_huge: bytes > MAX_SPAN_BYTES.into(),
        };
        ImageDescriptor {
            base: address + start,
            // A view's texels are as large as the plane's blocks, or it is invalid and shows nothing.
            size: match u64::from(state.format.bytes) == block_bytes {
                true if state.is_huge => bytes / block_bytes,
                true => bytes,
                false => 0,
            } as u32,
            state: state.to_bits(),
            extent: first.extent,
            layers: self.layers.len() as u32,
            levels: offsets.len() as u32,
            row_padding: plane.row_padding,
            layer_pitch: (first.layer_pitch / block_bytes) as u32,
            level_offsets: std::array::from_fn(|level| {
                offsets.get(level).map_or(0, |at| at - offsets[0])
            }),
        }
    }
}

/// The descriptor of a texel buffer, which is a 1D image.
pub fn of_buffer(format: &'static Format, bytes: Span) -> ImageDescriptor {
    let state =
        ViewState { format, swizzle: Source::IDENTITY, is_mipmapped: false, is_huge: false };
    ImageDescriptor {
        base: bytes.base,
        size: bytes.size,
        state: state.to_bits(),
        extent: [bytes.size / format.bytes, 1, 1],
        layers: 1,
        levels: 1,
        ..Default::default()
    }
}

/// Whether the decoded copy has an alpha channel that the format lacks.
fn is_opaque(format: &Format) -> bool {
    matches!(format.codec(), Some(Codec::Bc1Opaque | Codec::Bc6h | Codec::Etc2Opaque))
}
