//! What generated code reads of a primitive.

use super::sample::to_pixels;
use super::{element_by_lane, field, load_array};
use crate::ir::{Expr, Pointer, Type, maths};
use crate::raster::FixedState;
use crate::raster::records::{PIXEL, Primitive, TileArguments};

/// Indices into `Interpolants`.
pub const DEPTH: usize = 0;
pub const INVERSE_W: usize = 1;
pub const WEIGHTS: [usize; 2] = [2, 3];

/// The primitive of each lane.
#[derive(Clone)]
pub struct Primitives<'b> {
    /// To a [`Primitive`].
    pub record: Pointer<'b>,
    /// From its first corner to the tile's origin, in pixels. Sums of this, pixels and sample
    /// positions are exact, so a value does not depend on how they were added up.
    pub to_tile: [Expr<'b>; 2],
    /// The same in subpixels.
    pub subpixels_to_tile: [Expr<'b>; 2],
    /// The numbers of its `Gradients`.
    gradients: [Expr<'b>; 12],
}

impl<'b> Primitives<'b> {
    pub fn new(arguments: &Pointer<'b>, number: Expr<'b>) -> Self {
        let all = field!(arguments, TileArguments, primitives).load(Type::I64);
        let record = element_by_lane(all, number, size_of::<Primitive>());
        let tile: [_; 2] = load_array(&field!(arguments, TileArguments, origin), Type::I32);
        let corner: [_; 2] = load_array(&field!(record, Primitive, corners), Type::I32);
        let subpixels_to_tile = [0, 1].map(|axis| tile[axis] * PIXEL - corner[axis]);
        Self {
            to_tile: subpixels_to_tile.map(to_pixels),
            subpixels_to_tile,
            gradients: load_array(&field!(record, Primitive, gradients), Type::F32),
            record,
        }
    }

    /// One of its `Interpolants`, this many pixels from its first corner.
    pub fn interpolate(&self, index: usize, [x, y]: [Expr<'b>; 2]) -> Expr<'b> {
        let [origin, along_x, along_y] = [0, 4, 8].map(|row| self.gradients[row + index]);
        x.mul_add(along_x, y.mul_add(along_y, origin))
    }

    /// Whether an interpolant is 1 all over it.
    pub fn is_one(&self, index: usize) -> Expr<'b> {
        let [origin, along_x, along_y] = [0, 4, 8].map(|row| self.gradients[row + index].bits());
        ((along_x | along_y) << 1 | origin ^ 1f32.to_bits()).eq(0)
    }

    /// How much of a pixel a smooth line covers, if its centre is this many pixels from the first
    /// corner. The corners are half a pixel outside the line, where its share falls to 0.
    pub fn line_coverage(&self, [x, y]: [Expr<'b>; 2]) -> Expr<'b> {
        let corners: [_; 8] = load_array(&field!(self.record, Primitive, corners), Type::I32);
        let towards = |corner: usize| {
            let side = [0, 1].map(|axis| to_pixels(corners[2 * corner + axis] - corners[axis]));
            let length = (side[0] * side[0] + side[1] * side[1]).sqrt();
            let along = (x * side[0] + y * side[1]) / length;
            maths::clamp(along.min(length - along).min(length - 1.0), 0.0, 1.0)
        };
        towards(1) * towards(3)
    }

    pub fn is_back_facing(&self) -> Expr<'b> {
        field!(self.record, Primitive, is_back_facing).load(Type::I8).ne(0)
    }

    pub fn clamp_depth(&self, fixed: &FixedState, depth: Expr<'b>) -> Expr<'b> {
        let [low, high] = load_array(&field!(self.record, Primitive, depth_range), Type::F32);
        match fixed {
            FixedState { clamps_depth: true, .. } => depth.max(low).min(high),
            FixedState { has_unrestricted_depth: true, .. } => depth,
            _ => maths::clamp(depth, 0.0, 1.0),
        }
    }
}
