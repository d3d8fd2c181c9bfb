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
        let (colors, left) = match weights[..] {
            [x, y, ref left @ ..] if is_plain && self.view.state.format.is_unorm8() => {
                let words = texels.read(self.view, true);
                (words.chunks(4).map(|square| self.bilinear(square, x, y)).collect(), left)
            }
            _ => (self.colors(texels), &weights[..]),
        };
        let along = |colors: Vec<Color<'b>>, &weight| {
            colors.chunks(2).map(|pair| self.mix(pair[0], pair[1], weight)).collect()
        };
        left.iter().fold(colors, along)[0]
    }

    /// Each texel, after border replacement and depth comparison.
    pub fn colors(&self, texels: &Texels<'b>) -> Vec<Color<'b>> {
        let (b, axes) = (self.view.builder(), &texels.axes);
        let color = |(corner, words): (super::Point<'b>, Words<'b>)| {
            let beyond =
                axes.iter().zip(corner).filter_map(|(axis, at)| Some(at.uge(axis.border_from?)));
            self.color(&words, beyond.fold(b.bool(false), |any, one| any | one))
        };
        axis::corners(axes)
            .zip(texels.read(self.view, self.comparison.is_none()))
            .map(color)
            .collect()
    }

    fn color(&self, words: &[Expr<'b>], is_border: Expr<'b>) -> Color<'b> {
        let mut color = texel::unpack(self.view.state.format, words);
        if let Some(border) = self.border {
            color = array::from_fn(|i| is_border.select(border[i], color[i]));
        }
        if let Some((op, reference)) = self.comparison {
            color[0] = super::compare(op, reference, color[0]).select(reference.like(1.0), 0.0);
        }
        color
    }

    /// Combines two colours. A minimum or maximum leaves out one that has no weight.
    pub fn mix(&self, first: Color<'b>, second: Color<'b>, weight: Weight<'b>) -> Color<'b> {
        array::from_fn(|i| {
            let (a, b) = (first[i], second[i]);
            let of_weighted = |both| weight.steps.eq(0).select(a, both);
            match self.reduction {
                _ if self.view.state.format.channels[i].is_none() => a,
                Reduction::MIN => of_weighted(a.min(b)),
                Reduction::MAX => of_weighted(a.max(b)),
                // This form is exact where either has no weight.
                _ => weight.fraction.mul_add(b, (-weight.fraction).mul_add(a, a)),
            }
        })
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
