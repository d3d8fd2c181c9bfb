//! Combines the texels of a footprint.

use std::array;

use ash::vk::{self, SamplerReductionMode as Reduction};

use super::axis::{self, WEIGHT_BITS, Weight};
use super::fetch::Texels;
use crate::image::texel::{self, Color, Words};
use crate::image::view::View;
use crate::ir::{Binary, Expr, Type};

/// The bits of the weights of a bilinear filter on 8-bit texels, which must fit an `i16`.
const AREA_BITS: u32 = 14;

pub struct Filter<'a, 'b> {
    pub view: &'a View<'b>,
    pub reduction: Reduction,
    /// Present if any axis can reach the border.
    pub border: Option<Color<'b>>,
    /// A test, and the depth that texels are tested against.
    pub comparison: Option<(vk::CompareOp, Expr<'b>)>,
}

impl<'a, 'b> Filter<'a, 'b> {
    /// A weighted average, with no border.
    pub fn plain(view: &'a View<'b>) -> Self {
        Self { view, reduction: Reduction::WEIGHTED_AVERAGE, border: None, comparison: None }
    }

    /// The colour, before any swizzle.
    pub fn apply(&self, texels: &Texels<'b>) -> Color<'b> {
        let weights: Vec<_> = texels.axes.iter().filter_map(|axis| Some(axis.second?.1)).collect();
        let is_plain = self.reduction == Reduction::WEIGHTED_AVERAGE
            && self.border.is_none()
            && self.comparison.is_none();
        if let [x, y, ref left @ ..] = weights[..]
            && is_plain
            && self.view.state.format.is_unorm8()
        {
            let words = texels.read(self.view, true);
            let slices: Vec<_> =
                words.chunks(4).map(|square| self.bilinear(square, x, y)).collect();
            return left.first().map_or(slices[0], |&z| self.mix(slices[0], slices[1], z));
        }
        if let [x, ref rows @ ..] = weights[..]
            && is_plain
            && !rows.is_empty()
            && self.view.state.format.has_four_floats()
        {
            return self.by_columns(texels, x, rows);
        }
        // A component is finished before the next is unpacked, so that few values are live.
        let read = self.read(texels);
        array::from_fn(|index| {
            let values = read.iter().map(|texel| self.component(texel, index)).collect();
            self.mix_all(index, values, &weights)
        })
    }

    /// Combines a component of the corners of a box, the first axis changing fastest.
    fn mix_all(&self, index: usize, corners: Vec<Expr<'b>>, weights: &[Weight<'b>]) -> Expr<'b> {
        let along = |values: Vec<Expr<'b>>, &weight| {
            values.chunks(2).map(|it| self.mix_component(index, [it[0], it[1]], weight)).collect()
        };
        weights.iter().fold(corners, along)[0]
    }

    /// Each texel, after border replacement and depth comparison.
    pub fn colors(&self, texels: &Texels<'b>) -> Vec<Color<'b>> {
        let color = |texel| array::from_fn(|index| self.component(texel, index));
        self.read(texels).iter().map(color).collect()
    }

    /// The words of each texel, and whether it is in the border.
    fn read(&self, texels: &Texels<'b>) -> Vec<(Words<'b>, Expr<'b>)> {
        let (b, axes) = (self.view.builder(), &texels.axes);
        let is_border = |corner: super::Point<'b>| {
            let beyond =
                axes.iter().zip(corner).filter_map(|(axis, at)| Some(at.uge(axis.border_from?)));
            beyond.fold(b.bool(false), |any, one| any | one)
        };
        let words = texels.read(self.view, self.comparison.is_none());
        words.into_iter().zip(axis::corners(axes).map(is_border)).collect()
    }

    fn component(&self, (words, is_border): &(Words<'b>, Expr<'b>), index: usize) -> Expr<'b> {
        let value = texel::unpack_component(self.view.state.format, words, index);
        let value = self.border.map_or(value, |border| is_border.select(border[index], value));
        match self.comparison.filter(|_| index == 0) {
            Some((op, reference)) => {
                super::compare(op, reference, value).select(value.like(1.0), 0.0)
            }
            None => value,
        }
    }

    /// Combines two colours. A minimum or maximum leaves out one that has no weight.
    pub fn mix(&self, first: Color<'b>, second: Color<'b>, weight: Weight<'b>) -> Color<'b> {
        array::from_fn(|index| self.mix_component(index, [first[index], second[index]], weight))
    }

    fn mix_component(&self, index: usize, [a, b]: [Expr<'b>; 2], weight: Weight<'b>) -> Expr<'b> {
        let of_weighted = |both| weight.steps.eq(0).select(a, both);
        match self.reduction {
            _ if self.view.state.format.channels[index].is_none() => a,
            Reduction::MIN => of_weighted(a.min(b)),
            Reduction::MAX => of_weighted(a.max(b)),
            // This form is exact where either has no weight.
            _ => weight.fraction.mul_add(b, (-weight.fraction).mul_add(a, a)),
        }
    }

    /// Filters each column first. That is the same for all eight floats of a pair of texels, so vector
    /// code does it to each lane's pairs as they lie in memory, and transposes only the results.
    fn by_columns(&self, texels: &Texels<'b>, x: Weight<'b>, rows: &[Weight<'b>]) -> Color<'b> {
        let filter = |column: &[Words<'b>], index| {
            let value =
                |row: &Words<'b>| texel::unpack_component(self.view.state.format, row, index);
            self.mix_all(index, column.iter().map(value).collect(), rows)
        };
        let sums = texels.columns(self.view, true, |it| (0..4).map(|at| filter(it, at)).collect());
        array::from_fn(|index| self.mix_component(index, [sums[0][index], sums[1][index]], x))
    }

    /// Filters a square of 8-bit texels with two 16-bit dot products for each channel.
    fn bilinear(&self, texels: &[Words<'b>], x: Weight<'b>, y: Weight<'b>) -> Color<'b> {
        // The four weights add up to exactly 1, so a flat colour stays as it is.
        let lower_right = x.steps.binary(Binary::SDot2, y.steps) >> (2 * WEIGHT_BITS - AREA_BITS);
        // A row's word has its left weight in the low half. This factor moves a weight to the right.
        let (rightward, scale) = (0xFFFFu32, 1u32 << (AREA_BITS - WEIGHT_BITS));
        let lower = (lower_right << 16) - lower_right + y.steps * scale;
        let both = x.steps * (rightward * scale) + (1u32 << AREA_BITS);
        let weights = [both - lower, lower];
        texel::fill(self.view.state.format, self.view.builder(), |_, channel| {
            let row = |row: usize| {
                let (left, right) = (texels[2 * row][0], texels[2 * row + 1][0]);
                let halves = match channel.offset {
                    ..16 => (left & 0xFFFF) | (right << 16),
                    _ => (left >> 16) | (right & 0xFFFF_0000u32),
                };
                ((halves >> (channel.offset % 16)) & 0x00FF_00FF)
                    .binary(Binary::SDot2, weights[row])
            };
            (row(0) + row(1)).signed_to_float(Type::F32) * (1.0 / f64::from(255 << AREA_BITS))
        })
    }
}
