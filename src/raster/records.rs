//! The memory that the rasteriser shares with its generated code.

use std::mem::offset_of;
use std::ops::{Add, BitAnd, Mul};

use bytemuck::{Pod, Zeroable};
use wide::f32x4;

use super::description::{MAX_COLOR_ATTACHMENTS, MAX_VERTEX_INPUTS};
use super::state::{DepthStencil, StencilValues, VertexBuffer};
use super::target::Slot;
use crate::abi::Resources;

/// `subPixelPrecisionBits`.
pub const SUBPIXEL_BITS: u32 = 8;
/// The side of a pixel, in subpixels.
pub const PIXEL: i32 = 1 << SUBPIXEL_BITS;
/// The side of a tile, in pixels.
pub const TILE_SIDE: u32 = 64;
/// The side of a [`Stamp`], in pixels.
pub const STAMP_SIDE: u32 = 4;
pub const STAMP_PIXELS: u32 = STAMP_SIDE * STAMP_SIDE;
/// Up to this side, in pixels, the edge functions of a primitive fit 16 bits.
pub const SMALL_SIDE: i16 = 15;
pub const MAX_SAMPLES: u32 = 8;

/// The standard locations of so many samples, in sixteenths of a pixel.
pub const fn standard_locations(count: usize) -> &'static [[u8; 2]] {
    match count {
        1 => &[[8, 8]],
        2 => &[[12, 12], [4, 4]],
        4 => &[[6, 2], [14, 6], [2, 10], [10, 14]],
        _ => &[[9, 5], [7, 11], [13, 9], [5, 3], [3, 13], [1, 7], [11, 15], [15, 1]],
    }
}

/// A *plane* is one 32-bit word of one sample of every pixel of a tile. It holds rows of 2×2 quads.
pub const PLANE_WORDS: usize = (TILE_SIDE * TILE_SIDE) as usize;
/// The gap keeps the same pixel of different planes in different cache sets.
pub const PLANE_PITCH: usize = PLANE_WORDS + 80;
pub const MAX_TEXEL_WORDS: usize = 4;
pub const SLOTS: usize = MAX_COLOR_ATTACHMENTS + 2;
/// The words of all the planes of one attachment.
pub const SLOT_WORDS: usize = MAX_TEXEL_WORDS * MAX_SAMPLES as usize * PLANE_PITCH;

impl Slot {
    /// Its place among the [`SLOTS`].
    pub fn index(self) -> usize {
        match self {
            Self::Color(location) => location.min(MAX_COLOR_ATTACHMENTS - 1),
            Self::Depth => MAX_COLOR_ATTACHMENTS,
            Self::Stencil => MAX_COLOR_ATTACHMENTS + 1,
        }
    }
}

/// Where a plane starts among those of its attachment, in words.
pub fn plane_start(word: usize, sample: usize) -> usize {
    (word * MAX_SAMPLES as usize + sample) * PLANE_PITCH
}

/// The context of the kernels of a draw.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct DrawContext {
    pub resources: Resources,
    /// The address of its [`Constants`].
    pub constants: u64,
    /// That of a `PixelDraw`, if the pipeline logs a pixel.
    pub pixel_draw: u64,
    pub base_vertex: u32,
    pub base_instance: u32,
    pub draw_index: u32,
    pub counts_fragments: u32,
}

/// What code reads of a `DrawState`.
#[repr(C)]
pub struct Constants {
    pub vertex_buffers: [VertexBuffer; MAX_VERTEX_INPUTS],
    pub tests: Tests,
    pub depth_bounds: [f32; 2],
    pub stencil_values: [StencilValues; 2],
    pub blend_constants: [f32; 4],
}

/// A [`DepthStencil`] as words, with no switch that another one overrides.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tests {
    pub tests_depth: u32,
    pub writes_depth: u32,
    pub depth_compare: u32,
    pub tests_bounds: u32,
    pub tests_stencil: u32,
    /// For each face: the fail, pass and depth-fail operations, and the comparison.
    pub stencil_ops: [[u32; 4]; 2],
}

impl From<DepthStencil> for Tests {
    fn from(state: DepthStencil) -> Self {
        Self {
            tests_depth: state.tests_depth.into(),
            writes_depth: (state.tests_depth && state.writes_depth).into(),
            depth_compare: state.depth_compare.as_raw() as u32,
            tests_bounds: state.tests_bounds.into(),
            tests_stencil: state.tests_stencil.into(),
            stencil_ops: state.stencil_ops.map(|ops| {
                [
                    ops.fail.as_raw(),
                    ops.pass.as_raw(),
                    ops.depth_fail.as_raw(),
                    ops.compare.as_raw(),
                ]
                .map(i32::cast_unsigned)
            }),
        }
    }
}

/// The arguments of the test kernel, each of whose workgroups tests one [`Stamp`], and of the
/// fragment kernel, whose one workgroup shades all the [`Quads`].
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct TileArguments {
    /// The addresses of: the tile's planes; the stamps or the quads; the array of [`Primitive`];
    /// the varyings; and the [`FragmentCounts`].
    pub planes: u64,
    pub fragments: u64,
    pub primitives: u64,
    pub varyings: u64,
    pub counts: u64,
    /// The address of that of each attachment in memory, by `Slot::index`.
    pub attachments: u64,
    /// Of the tile, in pixels.
    pub origin: [u32; 2],
    pub layer: u32,
    pub view: u32,
}

/// A pixel of a tile whose column and row are even. Two of them can be added as numbers.
#[repr(C, align(4))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spot(pub u32);

impl Spot {
    /// The low half is its place in a plane, in words. The bytes above are its column and its row.
    pub const fn new([x, y]: [u32; 2]) -> Self {
        Self(x * (1 << 16 | 2) + y * (1 << 24 | TILE_SIDE))
    }

    pub const fn pixel(self) -> u16 {
        (self.0 >> 16) as u16
    }
}

/// What one primitive covers of 4×4 pixels.
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp<M> {
    /// A `Mask` of the samples that are still worth shading.
    pub live: M,
    pub primitive: u32,
    /// Its first pixel.
    pub spot: Spot,
}

/// Quads to shade, in whole vectors, with a column for each property. No primitive has a lower
/// number than the one before it, and a vector of [`Quads::END`] follows the last.
#[repr(C, align(64))]
pub struct Quads {
    pub primitives: QuadColumn,
    /// The [`Spot`] of its first pixel.
    pub spots: QuadColumn,
    /// Four bits for each sample, from [`Quads::first_bit`] on.
    pub live: QuadColumn,
    /// Likewise, as they were before the early tests.
    pub covered: QuadColumn,
}

pub type QuadColumn = [u32; Quads::CAPACITY];

impl Quads {
    pub const CAPACITY: usize = 608;
    pub const END: u32 = u32::MAX;

    /// Where the pixels of a sample are in a mask.
    pub fn first_bit<T>(sample: T) -> T
    where
        T: Copy + Add<Output = T> + BitAnd<u32, Output = T> + Mul<u32, Output = T>,
    {
        (sample & 1) * 16 + (sample & 6) * 2
    }
}

#[repr(C)]
#[derive(Default)]
pub struct FragmentCounts {
    pub invocations: u64,
    pub samples: u64,
}

/// A triangle, or the parallelogram of a line or a point, after set-up.
#[repr(C, align(64))]
#[derive(Clone, Copy, Default)]
pub struct Primitive {
    /// In subpixels, clockwise on the screen. A triangle repeats the first, unless it is [`Size::TINY`].
    pub corners: [[i32; 2]; 4],
    /// The first and the last pixel that it may touch, within the scissor.
    pub bounds: [[u16; 2]; 2],
    pub depth_range: [f32; 2],
    pub gradients: Gradients,
    /// Where the varyings of its three vertices are, and of the provoking one, in rows of 16 bytes.
    pub vertices: [u32; 4],
    /// The clip coordinate w of vertices 1 and 2.
    pub w: [f32; 2],
    pub id: u32,
    pub viewport: u16,
    /// 0 or 1.
    pub is_back_facing: u8,
    pub size: Size,
}

// SAFETY: it has only numbers, and its fields add up to its size.
unsafe impl Zeroable for Primitive {}
// SAFETY: so any bytes are valid, and none is padding.
unsafe impl Pod for Primitive {}

/// How a primitive is covered. One that the scissor cuts counts as large.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Size(pub u8);

impl Size {
    pub const LARGE: Self = Self(0);
    /// Its bounds are at most [`SMALL_SIDE`] pixels each way.
    pub const SMALL: Self = Self(1);
    /// A triangle with one sample in each pixel, whose bounds are no larger than a stamp. In place of
    /// its last corner it has the masks of 2×2 stamps, from the one that holds its first pixel.
    pub const TINY: Self = Self(2);
}

/// Four numbers that are linear on the screen: the depth, 1/w, and the weights of vertices 1 and 2
/// over w. For a point, the last two are `PointCoord`.
pub type Interpolants = f32x4;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Gradients {
    /// At the first corner.
    pub origin: Interpolants,
    /// Per pixel, along x and y.
    pub steps: [Interpolants; 2],
}

const _: () = assert!(size_of::<Primitive>() == 128 && offset_of!(DrawContext, resources) == 0);

/// The address of an array, for generated code to read.
pub fn address_of<T>(items: &[T]) -> u64 {
    items.as_ptr().expose_provenance() as u64
}

/// The address of an array, for generated code to write.
pub fn address_of_mut<T>(items: &mut [T]) -> u64 {
    items.as_mut_ptr().expose_provenance() as u64
}
