//! Where the texels of an image are.
//!
//! An image is one or more *planes*: colour, luma, chroma, depth, stencil, compressed blocks, or a
//! decoded copy of those. A plane is an array of layers, a layer a chain of levels, a level a stack
//! of slices, and a slice rows of blocks. The samples of a multisampled image are its slices.

use ash::vk::{self, ImageAspectFlags as Aspect};
use smallvec::SmallVec;

use super::format::{Class, Format, PLANE_ASPECTS};
use crate::abi::MAX_LEVELS;
use crate::ir::Expr;

/// Rows hold a multiple of this many blocks, so a stamp never straddles two.
const ROW_ALIGNMENT: u32 = 4;
/// Rows whose length is a multiple of this would crowd into few cache sets.
const CROWDING_ROW_BYTES: u32 = 1024;
/// The blocks that an optimal image adds to such rows.
const ROW_PADDING: u32 = 16;
/// Levels start at a multiple of this many blocks: a cache line, for the usual four bytes.
const LEVEL_ALIGNMENT: u64 = 16;
const PLANE_ALIGNMENT: u64 = 64;
/// Spare bytes after a plane, because a filter loads two neighbouring texels at once.
pub const PLANE_TAIL_BYTES: u64 = 16;
/// Generated code numbers the blocks of a plane with 32 bits.
pub const MAX_PLANE_BLOCKS: u64 = u32::MAX as u64;

/// All that the layout of an image depends on.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub format: &'static Format,
    pub extent: [u32; 3],
    pub levels: u32,
    pub layers: u32,
    pub samples: u32,
    pub tiling: vk::ImageTiling,
    /// Whether views may have other formats.
    pub is_mutable: bool,
    /// Whether each plane is bound to memory by itself.
    pub is_disjoint: bool,
}

#[derive(Clone, Debug)]
pub struct TexelLayout {
    pub shape: Shape,
    /// One for each aspect, depth first. Decoded copies follow.
    planes: SmallVec<[Plane; 2]>,
    /// The memory that it needs, unless it is disjoint.
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Plane {
    /// What it holds.
    pub format: &'static Format,
    pub aspect: Aspect,
    /// Which of the image's bindings to memory it is in.
    pub binding: usize,
    /// For a decoded copy, the format that the blocks are read as.
    decoded_from: Option<&'static Format>,
    /// From the start of that binding, in bytes.
    pub offset: u64,
    /// Its size, including [`PLANE_TAIL_BYTES`].
    pub bytes: u64,
    /// In texels, with the samples as depth.
    extent: [u32; 3],
    /// In blocks, as are the next two.
    pub row_padding: u32,
    pub level_offsets: [u32; MAX_LEVELS],
    pub layer_pitch: u32,
}

/// One level of a plane, in one or more layers. Pitches are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Subresource {
    /// From the start of the plane's binding.
    pub offset: u64,
    /// In blocks, with the samples as depth.
    pub extent: [u32; 3],
    pub row_pitch: u64,
    pub slice_pitch: u64,
    pub layer_pitch: u64,
}

impl TexelLayout {
    /// `None` if a plane would have more than [`MAX_PLANE_BLOCKS`], or too many levels.
    pub fn new(shape: Shape) -> Option<Self> {
        let mut layout = Self { shape, planes: SmallVec::new(), bytes: 0 };
        let format = shape.format;
        match format.class {
            Class::DepthStencil(_) => {
                for aspect in [Aspect::DEPTH, Aspect::STENCIL] {
                    layout.add(format.of_aspect(aspect), aspect, shape.extent)?;
                }
            }
            Class::Ycbcr(ycbcr) if ycbcr.planes > 1 => {
                layout.add(ycbcr.luma(), Aspect::PLANE_0, shape.extent)?;
                for &aspect in &PLANE_ASPECTS[1..ycbcr.planes] {
                    layout.add(ycbcr.chroma(), aspect, ycbcr.chroma_extent(shape.extent))?;
                }
            }
            _ => _ = layout.add(format, format.aspects(), shape.extent)?,
        }
        if format.codec().is_some() {
            let other_sign = format.with_other_sign().filter(|_| shape.is_mutable);
            for from in [format].into_iter().chain(other_sign) {
                layout.add(from.decoded(), Aspect::COLOR, shape.extent)?.decoded_from = Some(from);
            }
        }
        Some(layout)
    }

    fn add(
        &mut self,
        format: &'static Format,
        aspect: Aspect,
        extent: [u32; 3],
    ) -> Option<&mut Plane> {
        let (binding, offset) = match self.shape.is_disjoint && self.shape.format.ycbcr().is_some()
        {
            true => (self.planes.len(), 0),
            false => (0, self.bytes),
        };
        let plane = Plane {
            aspect,
            binding,
            ..Plane::new(&Shape { format, extent, ..self.shape }, offset)?
        };
        self.bytes = plane.end();
        self.planes.push(plane);
        self.planes.last_mut()
    }

    /// The memory that the binding needs in which an aspect is.
    pub fn binding_bytes(&self, aspect: Aspect) -> u64 {
        let binding = self.plane(aspect).binding;
        self.planes.iter().rfind(|plane| plane.binding == binding).map_or(0, Plane::end)
    }

    /// The plane that holds an aspect, and that transfers copy. Of several, the first.
    pub fn plane(&self, aspect: Aspect) -> &Plane {
        self.planes(aspect).next().unwrap_or(&self.planes[0])
    }

    /// The planes of all these aspects.
    pub fn planes(&self, aspects: Aspect) -> impl Iterator<Item = &Plane> {
        let is_named = move |plane: &&Plane| plane.aspect.intersects(aspects);
        self.planes.iter().filter(|plane| plane.decoded_from.is_none()).filter(is_named)
    }

    /// The decoded copies, each with the format that the blocks are read as.
    pub fn decoded_planes(&self) -> impl Iterator<Item = (&Plane, &'static Format)> {
        self.planes.iter().filter_map(|plane| Some((plane, plane.decoded_from?)))
    }

    /// The plane that a view of this format reads.
    pub fn viewed_plane(&self, format: &Format, aspect: Aspect) -> &Plane {
        let serves =
            |from: &Format| format.codec().is_some() && from.is_signed() == format.is_signed();
        let decoded = self.planes.iter().find(|plane| plane.decoded_from.is_some_and(serves));
        decoded.unwrap_or_else(|| self.plane(aspect))
    }
}

impl Plane {
    fn new(shape: &Shape, offset: u64) -> Option<Self> {
        let (format, [width, height, depth]) = (shape.format, shape.extent);
        let row_bytes = width.div_ceil(format.block[0]).checked_mul(format.bytes)?;
        let is_padded = shape.tiling == vk::ImageTiling::OPTIMAL
            && row_bytes.is_multiple_of(CROWDING_ROW_BYTES);
        let mut plane = Self {
            format,
            aspect: format.aspects(),
            binding: 0,
            decoded_from: None,
            offset,
            bytes: 0,
            extent: [width, height, depth.checked_mul(shape.samples)?],
            row_padding: if is_padded { ROW_PADDING } else { 0 },
            level_offsets: [0; MAX_LEVELS],
            layer_pitch: 0,
        };
        for level in 0..shape.levels {
            *plane.level_offsets.get_mut(level as usize)? = plane.layer_pitch;
            let [width, height, depth] = plane.blocks(level);
            let rows = u64::from(height) * u64::from(depth);
            let blocks = row_pitch(width, plane.row_padding).checked_mul(rows)?;
            let blocks = blocks.checked_next_multiple_of(LEVEL_ALIGNMENT)?;
            plane.layer_pitch = plane.layer_pitch.checked_add(blocks.try_into().ok()?)?;
        }
        let blocks = plane.layer_pitch.checked_mul(shape.layers)?;
        // Code numbers the luma of a packed format texel by texel.
        blocks.checked_mul(format.bytes / format.luma().bytes)?;
        plane.bytes = u64::from(blocks) * u64::from(format.bytes) + PLANE_TAIL_BYTES;
        Some(plane)
    }

    /// Where the next plane can start.
    fn end(&self) -> u64 {
        (self.offset + self.bytes).next_multiple_of(PLANE_ALIGNMENT)
    }

    /// A level, from this layer on. The level must exist.
    pub fn subresource(&self, level: u32, layer: u32) -> Subresource {
        let bytes = u64::from(self.format.bytes);
        let extent = self.blocks(level);
        let row_pitch = row_pitch(extent[0], self.row_padding) * bytes;
        let layer_pitch = u64::from(self.layer_pitch) * bytes;
        let in_layer = u64::from(self.level_offsets[level as usize]) * bytes;
        Subresource {
            offset: self.offset + u64::from(layer) * layer_pitch + in_layer,
            extent,
            row_pitch,
            slice_pitch: row_pitch * u64::from(extent[1]),
            layer_pitch,
        }
    }

    fn blocks(&self, level: u32) -> [u32; 3] {
        let [width, height, depth] = self.extent.map(|side| (side >> level).max(1));
        [width.div_ceil(self.format.block[0]), height.div_ceil(self.format.block[1]), depth]
    }
}

impl Subresource {
    /// The size of one layer of it.
    pub fn bytes(&self) -> u64 {
        self.slice_pitch * u64::from(self.extent[2])
    }
}

/// The blocks from one row to the next, in a level that is `width` blocks wide.
pub fn row_pitch(width: u32, padding: u32) -> u64 {
    u64::from(width).next_multiple_of(ROW_ALIGNMENT.into()) + u64::from(padding)
}

/// [`row_pitch`] in generated code. The padding is a multiple of the alignment, so it can be added
/// before rounding.
pub(super) fn emit_row_pitch<'b>(width: Expr<'b>, padding: Expr<'b>) -> Expr<'b> {
    let slack = padding | (ROW_ALIGNMENT - 1);
    (width + slack) & !(ROW_ALIGNMENT - 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Type;
    use crate::ir::interpret::apply;

    #[test]
    fn generated_code_finds_the_same_row_pitch() {
        let rows: Vec<_> =
            (1..20).flat_map(|width| [vec![width, 0], vec![width, ROW_PADDING.into()]]).collect();
        let pitches = apply(&[Type::I32; 2], &rows, |row| vec![emit_row_pitch(row[0], row[1])]);
        for (row, pitch) in rows.iter().zip(pitches) {
            assert_eq!(pitch[0], row_pitch(row[0] as u32, row[1] as u32), "{row:?}");
        }
    }

    fn shape(format: vk::Format, extent: [u32; 3], levels: u32, layers: u32) -> Shape {
        let format = Format::of(format).unwrap();
        let tiling = vk::ImageTiling::OPTIMAL;
        Shape {
            format,
            extent,
            levels,
            layers,
            samples: 1,
            tiling,
            is_mutable: true,
            is_disjoint: false,
        }
    }

    #[test]
    fn subresources_never_overlap() {
        for format in Format::all() {
            let layout = TexelLayout::new(shape(format.vk, [256, 37, 3], 9, 2)).unwrap();
            let mut end = 0;
            for plane in &layout.planes {
                for (layer, level) in
                    (0..2).flat_map(|layer| (0..9).map(move |level| (layer, level)))
                {
                    let part = plane.subresource(level, layer);
                    assert!(part.offset >= end, "{}", format.name);
                    assert!(part.row_pitch >= u64::from(part.extent[0] * plane.format.bytes));
                    end = part.offset + part.bytes();
                }
            }
            assert!(end < layout.bytes);
        }
    }

    #[test]
    fn the_largest_2d_image_fits_and_absurd_ones_do_not() {
        let largest =
            TexelLayout::new(shape(vk::Format::R32G32B32A32_SFLOAT, [16_384, 16_384, 1], 15, 1));
        assert!(largest.unwrap().bytes > 5 << 30);
        assert!(
            TexelLayout::new(shape(vk::Format::R8_UNORM, [16_384, 16_384, 1], 1, 2048)).is_none()
        );
        assert!(TexelLayout::new(shape(vk::Format::R8_UNORM, [u32::MAX; 3], 1, 1)).is_none());
        assert!(TexelLayout::new(shape(vk::Format::R8_UNORM, [1; 3], 40, 1)).is_none());
    }
}
