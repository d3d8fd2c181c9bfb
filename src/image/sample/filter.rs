//! Reads the texels of a footprint and combines them.

use std::array;

use ash::vk::{self, SamplerReductionMode as Reduction};

use super::axis::{self, Adjacency, Axis, WEIGHT_BITS, WHOLE_WEIGHT, Weight};
use crate::image::format::Numeric;
use crate::image::texel::{self, Color};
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

    /// The colour, before any swizzle. `indices` are the numbers of the corners of `axes`.
    pub fn apply(&self, axes: &[Axis<'b>], indices: &[Expr<'b>]) -> Color<'b> {
        let weights: Vec<_> = axes.iter().filter_map(|axis| Some(axis.second?.1)).collect();
        let is_plain = self.reduction == Reduction::WEIGHTED_AVERAGE
            && self.border.is_none()
            && self.comparison.is_none();
        let (colors, left) = match weights[..] {
            [x, y, ref left @ ..] if is_plain && self.view.state.format.is_unorm8() => {
                let words = self.words(&axes[0], indices);
                (words.chunks(4).map(|square| self.bilinear(square, x, y)).collect(), left)
            }
            [_, ..] if self.can_read_pairs() => {
                let words = self.words(&axes[0], indices);
                (words.iter().map(|&word| self.color(&[word], None)).collect(), &weights[..])
            }
            _ => (self.colors(axes, indices), &weights[..]),
        };
        let along = |colors: Vec<Color<'b>>, &weight| {
            colors.chunks(2).map(|pair| self.mix(pair[0], pair[1], weight)).collect()
        };
        left.iter().fold(colors, along)[0]
    }

    /// Each texel, after border replacement and depth comparison.
    pub fn colors(&self, axes: &[Axis<'b>], indices: &[Expr<'b>]) -> Vec<Color<'b>> {
        let (b, format) = (self.view.builder(), self.view.state.format);
        let color = |(corner, &index): (super::Point<'b>, _)| {
            let beyond =
                axes.iter().zip(corner).filter_map(|(axis, at)| Some(at.uge(axis.border_from?)));
            let is_border = beyond.fold(b.bool(false), |any, one| any | one);
            self.color(&texel::load(format, &self.view.filtered_texel(index)), Some(is_border))
        };
        axis::corners(axes).zip(indices).map(color).collect()
    }

    fn color(&self, words: &[Expr<'b>], is_border: Option<Expr<'b>>) -> Color<'b> {
        let mut color = texel::unpack(self.view.state.format, words);
        if let Some((border, is_border)) = self.border.zip(is_border) {
            color = array::from_fn(|i| is_border.select(border[i], color[i]));
        }
        if let Some((op, reference)) = self.comparison {
            color[0] = super::compare(op, reference, color[0]).select(reference.like(1.0), 0.0);
        }
        color
    }

    /// Whether [`Self::words`] will do. It may give any bits for a texel with no weight, and those
    /// must not be able to become an infinity or a NaN.
    fn can_read_pairs(&self) -> bool {
        let format = self.view.state.format;
        let is_finite = matches!(format.numeric, Numeric::Unorm | Numeric::Srgb);
        format.bytes == 4 && self.border.is_none() && (is_finite || self.comparison.is_some())
    }

    /// Combines two colours. A minimum or maximum leaves out one that has no weight.
    pub fn mix(&self, first: Color<'b>, second: Color<'b>, weight: Weight<'b>) -> Color<'b> {
        array::from_fn(|i| {
            let (a, b) = (first[i], second[i]);
            let of_weighted =
                |both| weight.steps.eq(0).select(a, weight.steps.eq(WHOLE_WEIGHT).select(b, both));
            match self.reduction {
                _ if self.view.state.format.channels[i].is_none() => a,
                Reduction::MIN => of_weighted(a.min(b)),
                Reduction::MAX => of_weighted(a.max(b)),
                // This form is exact at both ends.
                _ => weight.fraction.mul_add(b, (-weight.fraction).mul_add(a, a)),
            }
        })
    }

    /// The texels of a format that fits a word. Neighbours along x are read in one access,
    /// which halves the cost of gathering them.
    fn words(&self, x: &Axis<'b>, indices: &[Expr<'b>]) -> Vec<Expr<'b>> {
        let (b, format) = (self.view.builder(), self.view.state.format);
        let place = |index| self.view.filtered_texel(index);
        let single = |&index| texel::load(format, &place(index))[0];
        if x.second.is_none() || !matches!(format.bytes, 2 | 4) {
            return indices.iter().map(single).collect();
        }
        let pair = |&left| {
            let word = place(left).load(Type::I32);
            [
                word,
                if format.bytes == 2 { word >> 16 } else { place(left).offset(4).load(Type::I32) },
            ]
        };
        let (lefts, mut rights): (Vec<_>, Vec<_>) =
            indices.iter().step_by(2).map(pair).map(|[left, right]| (left, right)).unzip();
        if x.adjacency != Adjacency::Always {
            let variables: Vec<_> = rights.iter().map(|&word| b.variable(word)).collect();
            let is_apart = |pair: &[Expr<'b>]| pair[1].ne(pair[0] + 1);
            let rows = if x.adjacency == Adjacency::ByRow { indices } else { &indices[..2] };
            let any_apart = rows.chunks(2).map(is_apart).fold(b.bool(false), |any, one| any | one);
            b.when(any_apart, || {
                variables
                    .iter()
                    .zip(indices.chunks(2))
                    .for_each(|(right, pair)| right.set(single(&pair[1])));
            });
            rights = variables.iter().map(|right| right.get()).collect();
        }
        lefts.into_iter().zip(rights).flat_map(|(left, right)| [left, right]).collect()
    }

    /// Filters a square of 8-bit texels with two 16-bit dot products for each channel.
    fn bilinear(&self, words: &[Expr<'b>], x: Weight<'b>, y: Weight<'b>) -> Color<'b> {
        // The four weights add up to exactly 1, so a flat colour stays as it is.
        let lower_right = x.steps.binary(Binary::SDot2, y.steps) >> (2 * WEIGHT_BITS - AREA_BITS);
        let [right, lower] = [x, y].map(|weight| weight.steps << (AREA_BITS - WEIGHT_BITS));
        let lower_left = lower - lower_right;
        let upper_left = (1 << AREA_BITS) - right - lower_left;
        let weights =
            [upper_left | ((right - lower_right) << 16), lower_left | (lower_right << 16)];
        texel::fill(self.view.state.format, self.view.builder(), |_, channel| {
            let row = |row: usize| {
                let (left, right) = (words[2 * row], words[2 * row + 1]);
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
