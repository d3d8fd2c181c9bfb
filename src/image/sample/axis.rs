//! From a coordinate to the texels that it touches along one axis, by the address mode.

use ash::vk::SamplerAddressMode as Mode;

use super::Point;
use crate::ir::maths::ROUNDER;
use crate::ir::{Expr, Type};

/// `subTexelPrecisionBits` and `mipmapPrecisionBits`.
pub const WEIGHT_BITS: u32 = 8;
/// The steps in a weight of 1.
pub const WHOLE_WEIGHT: u32 = 1 << WEIGHT_BITS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Footprint {
    Nearest,
    Linear,
    /// Like `Linear`, but a texel matters even if its weight is 0.
    Gather,
}

impl Footprint {
    pub fn of_filter(is_linear: bool) -> Self {
        if is_linear { Self::Linear } else { Self::Nearest }
    }
}

/// One or two texel coordinates.
#[derive(Clone, Copy)]
pub struct Axis<'b> {
    pub first: Expr<'b>,
    pub second: Option<(Expr<'b>, Weight<'b>)>,
    pub adjacency: Adjacency,
    /// If texels can be in the border: the size, at or above which they are, as unsigned numbers.
    pub border_from: Option<Expr<'b>>,
}

/// When the second texel of an axis follows the first, or else has no weight.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adjacency {
    Always,
    /// Except where the coordinate wraps.
    Mostly,
    /// Except at the edges of a cube, where the rows of a footprint can differ.
    ByRow,
}

/// The share of the second of two texels or levels.
#[derive(Clone, Copy)]
pub struct Weight<'b> {
    /// An `I32` up to [`WHOLE_WEIGHT`].
    pub steps: Expr<'b>,
    /// The weight as an `F32` up to 1.
    pub fraction: Expr<'b>,
}

impl<'b> Weight<'b> {
    /// The `I32` below `x`, and the weight of the next.
    pub fn split(x: Expr<'b>) -> (Expr<'b>, Self) {
        let rounder = ROUNDER / f64::from(WHOLE_WEIGHT);
        let rounded = x - x.floor() + rounder;
        let steps = rounded.bits() & (2 * WHOLE_WEIGHT - 1);
        (nearest_integer(x.floor()), Self { steps, fraction: rounded - rounder })
    }
}

impl<'b> Axis<'b> {
    /// For a normalised coordinate, and an offset in texels.
    pub fn new(
        at: Expr<'b>,
        offset: Option<Expr<'b>>,
        size: Expr<'b>,
        mode: Mode,
        footprint: Footprint,
    ) -> Self {
        let length = size.signed_to_float(Type::F32);
        let within_period = |at: Expr<'b>| match mode {
            Mode::REPEAT => at - at.floor(),
            _ => (at * 0.5).round_even().mul_add(-2.0, at),
        };
        let offset = offset.map(|offset| offset.signed_to_float(Type::F32));
        let in_texels = match (mode, offset) {
            (Mode::REPEAT | Mode::MIRRORED_REPEAT, None) => within_period(at) * length,
            // Whole periods leave the sum exactly, as they would leave an integer.
            (Mode::REPEAT | Mode::MIRRORED_REPEAT, Some(offset)) => {
                let moved = within_period(at).mul_add(length, offset);
                match mode {
                    Mode::REPEAT => (moved / length).floor().mul_add(-length, moved),
                    _ => (moved / (length * 2.0)).round_even().mul_add(length * -2.0, moved),
                }
            }
            (_, None) => at * length,
            (_, Some(offset)) => at.mul_add(length, offset),
        };
        Self::in_texels(in_texels, size, mode, footprint)
    }

    /// For a coordinate in texels. In a repeating mode, it is in the period around or after 0.
    pub fn in_texels(at: Expr<'b>, size: Expr<'b>, mode: Mode, footprint: Footprint) -> Self {
        let (last, length) = (size - 1, size.signed_to_float(Type::F32));
        let at = if footprint == Footprint::Nearest { at } else { at - 0.5 };
        // Every arm has a maximum, which also makes a number of NaN.
        match mode {
            Mode::REPEAT if footprint == Footprint::Nearest => {
                Self::unwrapped(at.max(0.0), footprint).map(|i| i.umin(last))
            }
            // Each texel can be one step outside: the first before 0, the second after the end.
            Mode::REPEAT => {
                let Self { first, second, .. } = Self::unwrapped(at.max(-1.0), footprint);
                let second = second.map(|(i, weight)| (i.umin(i - size), weight));
                Self {
                    first: first.umin(last),
                    second,
                    adjacency: Adjacency::Mostly,
                    border_from: None,
                }
            }
            Mode::CLAMP_TO_BORDER => Self {
                border_from: Some(size),
                ..Self::unwrapped(at.max(-2.0).min(length), footprint)
            },
            Mode::MIRRORED_REPEAT | Mode::MIRROR_CLAMP_TO_EDGE => {
                Self::unwrapped(at.max(-1.0 - length).min(length), footprint)
                    .map(|i| (i ^ i.sar(31)).smin(last))
            }
            _ if footprint == Footprint::Gather => {
                Self::unwrapped(at.max(-1.0).min(length), footprint).map(|i| i.smax(0).smin(last))
            }
            _ => {
                let inside = Self::unwrapped(at.max(0.0).min(length - 1.0), footprint);
                Self { second: inside.second.map(|(i, weight)| (i.smin(last), weight)), ..inside }
            }
        }
    }

    /// The texel that `at` is in, and unless the footprint is `Nearest`, the next.
    pub fn unwrapped(at: Expr<'b>, footprint: Footprint) -> Self {
        let (first, weight) = Weight::split(at);
        let second = (footprint != Footprint::Nearest).then(|| (first + 1, weight));
        Self { first, second, adjacency: Adjacency::Always, border_from: None }
    }

    fn map(self, wrap: impl Fn(Expr<'b>) -> Expr<'b>) -> Self {
        let second = self.second.map(|(i, weight)| (wrap(i), weight));
        Self { first: wrap(self.first), second, adjacency: Adjacency::Mostly, ..self }
    }
}

/// The coordinates of every texel of a footprint, the first axis changing fastest.
pub fn corners<'b>(axes: &[Axis<'b>]) -> impl Iterator<Item = Point<'b>> + use<'b> {
    let extend = |corners: Vec<Point<'b>>, axis: &Axis<'b>| {
        let choices = std::iter::once(axis.first).chain(axis.second.map(|second| second.0));
        let with =
            |at| corners.iter().map(move |corner| corner.iter().copied().chain([at]).collect());
        choices.flat_map(with).collect()
    };
    axes.iter().fold(vec![Point::new()], extend).into_iter()
}

/// Rounds an `F32` below 2^22 to an `I32`, with none of the work that saturating would need.
pub fn nearest_integer(x: Expr<'_>) -> Expr<'_> {
    (x + ROUNDER).bits() - x.like(ROUNDER).bits()
}
