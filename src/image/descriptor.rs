//! Fills in the descriptors of image views and buffer views.

use std::ops::Range;

use ash::vk;

use super::block_view::{DecodedCopies, DecodedCopy};
use super::format::{Codec, Format};
use super::layout::{Plane, Subresource, TexelLayout, row_pitch};
use super::state::{Swizzle, ViewState};
use super::view::MAX_SMALL_VIEW_BYTES;
use crate::abi::{ImageDescriptor, Span};

/// A part of an image, and how it is read.
#[derive(Clone, Debug)]
pub struct Selection {
    pub format: &'static Format,
    pub aspect: vk::ImageAspectFlags,
    pub swizzle: [Swizzle; 4],
    /// Not empty, and within the image.
    pub levels: Range<u32>,
    /// Not empty, and within the image.
    pub layers: Range<u32>,
    /// Whether the layers are the slices of a 3D image.
    pub layers_are_slices: bool,
    /// The finest level that may be read, counted from the first of `levels`.
    pub min_lod: f32,
}

impl Selection {
    /// One level of one layer, as it is.
    pub fn single(
        layout: &TexelLayout,
        aspect: vk::ImageAspectFlags,
        level: u32,
        layer: u32,
    ) -> Self {
        Self {
            format: layout.shape.format,
            aspect,
            swizzle: Swizzle::IDENTITY,
            levels: level..level + 1,
            layers: layer..layer + 1,
            layers_are_slices: false,
            min_lod: 0.0,
        }
    }

    /// Its descriptor. `address_of` gives the start of a plane's binding; without one, it is null.
    pub fn descriptor(
        &self,
        layout: &TexelLayout,
        address_of: impl Fn(&Plane) -> Option<u64>,
    ) -> ImageDescriptor {
        let plane = layout.viewed_plane(self.format, self.aspect);
        let state = ViewState {
            format: self.format.of_aspect(self.aspect).decoded(),
            swizzle: self.swizzle.map(|source| match source {
                Swizzle::Alpha if is_opaque(self.format) => Swizzle::One,
                other => other,
            }),
            is_mipmapped: self.levels.len() > 1,
            is_huge: plane.offset + plane.bytes - self.first(plane).offset
                > MAX_SMALL_VIEW_BYTES.into(),
            has_min_lod: self.min_lod > 0.0,
            shows_blocks: self.shows_blocks(layout),
            marked_bytes: None,
        };
        let of = |plane, format| match address_of(plane) {
            Some(address) => self.of_plane(plane, address, format, state),
            None => ImageDescriptor::default(),
        };
        let mut descriptor = of(plane, state.format.luma());
        if let Some(ycbcr) = state.format.ycbcr() {
            let heads =
                ycbcr.chroma_aspects().map(|it| of(layout.plane(it), ycbcr.chroma()).head());
            descriptor.level_offsets.copy_from_slice(heads.as_flattened());
        }
        if let Some(address) = address_of(plane).filter(|_| state.shows_blocks) {
            descriptor.level_offsets = DecodedCopy::to_level_offsets(self.copies(layout, address));
        }
        descriptor
    }

    /// Whether its texels are the blocks of a compressed image. It then has one level.
    pub fn shows_blocks(&self, layout: &TexelLayout) -> bool {
        layout.shape.format.codec().is_some() && self.format.codec().is_none()
    }

    /// What must be decoded when a texel is written, in an image that starts at `address`.
    pub fn copies(&self, layout: &TexelLayout, address: u64) -> DecodedCopies {
        let mut copies = layout.decoded_planes().map(|(plane, format)| {
            let first = self.first(plane);
            let [width, height, depth] = first.extent;
            DecodedCopy {
                format,
                address: address + first.offset,
                row_pitch: first.row_pitch as u32,
                slice_pitch: if depth > 1 { first.slice_pitch } else { first.layer_pitch },
                extent: [width, height],
            }
        });
        std::array::from_fn(|_| copies.next())
    }

    /// Its first level, from its first layer on.
    fn first(&self, plane: &Plane) -> Subresource {
        let mut first = plane.subresource(self.levels.start, 0);
        if self.layers_are_slices {
            (first.layer_pitch, first.extent[2]) = (first.slice_pitch, 1);
        }
        Subresource {
            offset: first.offset + u64::from(self.layers.start) * first.layer_pitch,
            ..first
        }
    }

    /// One plane, as texels of `format`.
    fn of_plane(
        &self,
        plane: &Plane,
        address: u64,
        format: &Format,
        state: ViewState,
    ) -> ImageDescriptor {
        let (first, texel_bytes) = (self.first(plane), u64::from(format.bytes));
        let bytes = (plane.offset + plane.bytes).saturating_sub(first.offset);
        // Only the luma of a packed Y′CbCr format has several texels in a block.
        let is_luma = plane.format.ycbcr().is_some() && plane.format.luma() == format;
        let block_texels = if is_luma { plane.format.block[0] } else { 1 };
        let width = first.extent[0] * block_texels;
        let offsets = &plane.level_offsets[self.levels.start as usize..self.levels.end as usize];
        // Other texels are as large as the plane's blocks, or the view is invalid and shows nothing.
        if format.bytes * block_texels != plane.format.bytes {
            return ImageDescriptor::default();
        }
        ImageDescriptor {
            base: address + first.offset,
            size: if state.is_huge { bytes / texel_bytes } else { bytes } as u32,
            row_padding: (first.row_pitch / texel_bytes - row_pitch(width, 0)) as u32,
            layer_pitch: (first.layer_pitch / texel_bytes) as u32,
            extent: [width, first.extent[1], first.extent[2]],
            state: state.to_bits(),
            layers: self.layers.len() as u32,
            levels: offsets.len() as u32,
            min_lod: self.min_lod.min((offsets.len() - 1) as f32),
            level_offsets: std::array::from_fn(|level| {
                offsets.get(level).map_or(0, |at| at - offsets[0])
            }),
        }
    }
}

/// The descriptor of a texel buffer, which is a 1D image.
pub fn of_buffer(format: &'static Format, bytes: Span) -> ImageDescriptor {
    ImageDescriptor {
        base: bytes.base,
        size: bytes.size,
        state: ViewState::plain(format).to_bits(),
        extent: [bytes.size / format.bytes, 1, 1],
        layers: 1,
        levels: 1,
        ..Default::default()
    }
}

/// All that can be reached through a descriptor, if that is one span.
pub fn memory_of(descriptor: &ImageDescriptor) -> Option<Span> {
    let is_scattered =
        |state: ViewState| state.is_huge || state.shows_blocks || state.format.ycbcr().is_some();
    let span = Span { base: descriptor.base, size: descriptor.size };
    (!ViewState::from_bits(descriptor.state).is_some_and(is_scattered)).then_some(span)
}

/// Whether the decoded copy has an alpha channel that the format lacks.
fn is_opaque(format: &Format) -> bool {
    matches!(format.codec(), Some(Codec::Bc1Opaque | Codec::Bc6h | Codec::Etc2Opaque))
}
