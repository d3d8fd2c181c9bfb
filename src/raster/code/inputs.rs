//! What a fragment shader is given: interpolated varyings and built-ins.

use std::array;
use std::cell::{Cell, OnceCell, RefCell};

use rspirv::spirv::BuiltIn;

use super::coverage::{Sample, Stamp, lane_pixel, to_pixels};
use super::{element, field, load_array, record_at};
use crate::ir::{Expr, Pointer, Type, Variable};
use crate::raster::FixedState;
use crate::raster::records::{PIXEL, Primitive, TileCall};
use crate::translate::spirv::{Interpolation, Position, Stage, Word};

/// Indices into `Interpolants`.
const DEPTH: usize = 0;
const INVERSE_W: usize = 1;
const WEIGHTS: [usize; 2] = [2, 3];
/// The index of the provoking vertex in `Primitive::vertices`.
const PROVOKING: usize = 3;

/// A place within a pixel, in pixels.
type Offset<'b> = [Expr<'b>; 2];

/// What the shader turns out to ask for.
#[derive(Default)]
pub struct Requests {
    /// The outputs of the vertex shader, in the order in which they are stored.
    pub varyings: RefCell<Vec<Word>>,
    /// Whether an input makes it run once for each sample.
    pub sample_shading: Cell<bool>,
}

/// The fragments of one stamp.
pub struct Fragments<'b> {
    pub fixed: &'b FixedState,
    pub call: Pointer<'b>,
    pub primitive: Pointer<'b>,
    /// Those that this run of the shader stands for: one, or all of the pixel's.
    pub samples: Vec<Sample<'b>>,
    pub stamp: Stamp<'b>,
    pub is_helper: Variable<'b>,
    /// See [`Self::find_w`].
    pub pixel_w: OnceCell<Expr<'b>>,
    pub requests: &'b Requests,
}

impl<'b> Stage<'b> for Fragments<'b> {
    fn input(&self, word: Word, interpolation: Interpolation<'b>) -> Option<Expr<'b>> {
        let Word::BuiltIn(built_in, index) = word else {
            return Some(self.varying(word, interpolation));
        };
        let (index, own) = (index as usize, self.offset(Position::Pixel));
        let half_word = |place: Pointer<'b>| place.load(Type::I16).resize_unsigned(Type::I32);
        if matches!(built_in, BuiltIn::SampleId | BuiltIn::SamplePosition) {
            self.requests.sample_shading.set(true);
        }
        let value = match (built_in, index) {
            (BuiltIn::ClipDistance | BuiltIn::CullDistance, _) => self.varying(word, interpolation),
            (BuiltIn::FragCoord, 0 | 1) => self.pixel(index, own[index], self.tile_origin(index)),
            (BuiltIn::FragCoord, 2) => self.interpolant(DEPTH, own),
            (BuiltIn::FragCoord, 3) => self.interpolant(INVERSE_W, own),
            (BuiltIn::PointCoord, 0 | 1) => self.interpolant(WEIGHTS[index], own),
            (BuiltIn::SamplePosition, 0 | 1) => own[index],
            (BuiltIn::SampleId, 0) => self.samples[0].number,
            (BuiltIn::SampleMask, 0) => self.sample_mask(),
            (BuiltIn::SampleMask, _) => self.samples[0].number.like(0),
            (BuiltIn::FrontFacing, 0) => {
                half_word(field!(self.primitive, Primitive, is_back_facing)) ^ 1
            }
            (BuiltIn::HelperInvocation, 0) => self.is_helper.get().select(1, 0),
            (BuiltIn::PrimitiveId, 0) => field!(self.primitive, Primitive, id).load(Type::I32),
            (BuiltIn::ViewportIndex, 0) => half_word(field!(self.primitive, Primitive, viewport)),
            (BuiltIn::Layer, 0) => field!(self.call, TileCall, layer).load(Type::I32),
            (BuiltIn::ViewIndex, 0) => field!(self.call, TileCall, view).load(Type::I32),
            _ => return None,
        };
        Some(value.bits())
    }

    fn helper(&self) -> Option<Variable<'b>> {
        Some(self.is_helper)
    }
}

impl<'b> Fragments<'b> {
    /// The primitive's depth at a sample, before any clamp.
    pub fn depth(&self, sample: &Sample<'b>) -> Expr<'b> {
        self.interpolant(DEPTH, sample.position())
    }

    fn sample_mask(&self) -> Expr<'b> {
        let samples = self.samples.iter().zip(&self.stamp.covered);
        let bits = samples.map(|(sample, covered)| covered.select(1, 0) << sample.number);
        bits.reduce(|mask, bit| mask | bit).expect("a sample")
    }

    fn varying(&self, word: Word, interpolation: Interpolation<'b>) -> Expr<'b> {
        let mut varyings = self.requests.varyings.borrow_mut();
        let index = varyings.iter().position(|&known| known == word).unwrap_or_else(|| {
            varyings.push(word);
            varyings.len() - 1
        });
        let rows: [_; 4] = load_array(&field!(self.primitive, Primitive, vertices), Type::I32);
        let all = field!(self.call, TileCall, varyings).load(Type::I64);
        let of = |vertex: usize| {
            record_at::<f32>(element(all, rows[vertex], 16) + 4 * index as u64).load(Type::F32)
        };
        if matches!(interpolation.position, Position::OwnSample) {
            self.requests.sample_shading.set(true);
        }
        if interpolation.is_flat {
            return of(PROVOKING).bits();
        }
        if self.fixed.draws_points() {
            return of(0).bits();
        }
        let [first, second] = self.weights(interpolation);
        second.mul_add(of(2) - of(0), first.mul_add(of(1) - of(0), of(0))).bits()
    }

    /// The barycentric coordinates of vertices 1 and 2.
    fn weights(&self, interpolation: Interpolation<'b>) -> [Expr<'b>; 2] {
        let offset = self.offset(interpolation.position);
        let factors = match interpolation.is_linear {
            true => load_array(&field!(self.primitive, Primitive, w), Type::F32),
            false => [self.w(interpolation.position, offset); 2],
        };
        array::from_fn(|at| self.interpolant(WEIGHTS[at], offset) * factors[at])
    }

    /// The clip coordinate w.
    fn w(&self, position: Position<'b>, offset: Offset<'b>) -> Expr<'b> {
        let known = self.pixel_w.get().filter(|_| matches!(position, Position::Pixel));
        known.copied().unwrap_or_else(|| 1.0 / self.interpolant(INVERSE_W, offset))
    }

    /// Finds w where the fragments are shaded. A primitive that faces the screen has one w, and is
    /// spared a division for each pixel, with the same result.
    pub fn find_w(&self) {
        let b = self.stamp.origin[0].builder();
        let gradients = self.gradients();
        let w = b.variable(1.0 / gradients[INVERSE_W]);
        b.when(gradients[4 + INVERSE_W].ne(0.0) | gradients[8 + INVERSE_W].ne(0.0), || {
            w.set(self.w(Position::Pixel, self.offset(Position::Pixel)));
        });
        _ = self.pixel_w.set(w.get());
    }

    /// The numbers of a `Gradients`.
    fn gradients(&self) -> [Expr<'b>; 12] {
        load_array(&field!(self.primitive, Primitive, gradients), Type::F32)
    }

    fn offset(&self, position: Position<'b>) -> Offset<'b> {
        let b = self.stamp.origin[0].builder();
        let centre = [b.float(Type::F32, 0.5); 2];
        match (position, &self.samples[..]) {
            (Position::Offset(offset), _) => offset.map(|along| along + 0.5),
            (Position::Sample(number), _) => {
                Sample::new(number, self.fixed.multisample.samples).position()
            }
            (_, [only]) => only.position(),
            (Position::Centroid, samples) => {
                // The centre if the whole pixel is covered, and otherwise its first covered sample.
                let covered = &self.stamp.covered;
                let is_whole = covered.iter().fold(b.bool(true), |all, &one| all & one);
                array::from_fn(|axis| {
                    let choices = samples.iter().zip(covered).rev();
                    let first = choices.fold(centre[axis], |later, (sample, covered)| {
                        covered.select(sample.position()[axis], later)
                    });
                    is_whole.select(centre[axis], first)
                })
            }
            _ => centre,
        }
    }

    fn interpolant(&self, index: usize, offset: Offset<'b>) -> Expr<'b> {
        let gradients = self.gradients();
        let corner: [_; 2] = load_array(&field!(self.primitive, Primitive, corners), Type::I32);
        let [x, y] = [0, 1]
            .map(|axis| self.pixel(axis, offset[axis], self.tile_origin(axis) - corner[axis]));
        x.mul_add(gradients[4 + index], y.mul_add(gradients[8 + index], gradients[index]))
    }

    /// In subpixels.
    fn tile_origin(&self, axis: usize) -> Expr<'b> {
        load_array::<2>(&field!(self.call, TileCall, origin), Type::I32)[axis] * PIXEL
    }

    /// A coordinate of each lane, if the tile starts at `tile` subpixels. It is exact, so a value
    /// does not depend on the stamp that it falls in.
    fn pixel(&self, axis: usize, offset: Expr<'b>, tile: Expr<'b>) -> Expr<'b> {
        let in_stamp = lane_pixel(tile.builder())[axis].signed_to_float(Type::F32) + offset;
        to_pixels(tile + self.stamp.origin[axis] * PIXEL) + in_stamp
    }
}
