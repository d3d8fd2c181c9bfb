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
    pub adjacency: Adjacency<'b>,
    /// If texels can be in the border: the size, at or above which they are, as unsigned numbers.
    pub border_from: Option<Expr<'b>>,
}

/// Where the second texel of an axis is, from the first. It decides how one load can fetch both.
#[derive(Clone, Copy)]
pub enum Adjacency<'b> {
    /// It is the next.
    Next,
    /// It is the next, or else the same and without weight.
    Clamped,
    /// It is the next or the same. The first may be before 0, in the border.
    Forward,
    /// It is the next, the same, or the one before.
    Mirrored,
    /// It is the next, but where this holds, it is anywhere. Its coordinate is then the second value.
    Unless(Expr<'b>, Expr<'b>),
}

/// The share of the second of two texels or levels.
#[derive(Clone, Copy)]
pub struct Weight<'b> {
    /// An `I32` below [`WHOLE_WEIGHT`].
    pub steps: Expr<'b>,
    /// The weight as an `F32` below 1.
    pub fraction: Expr<'b>,
}

/// Added to a smaller number, it leaves the nearest count of steps in the low bits.
const STEP_ROUNDER: f64 = ROUNDER / WHOLE_WEIGHT as f64;

/// A coordinate in texels. It is kept as a product, which is rounded only once, to steps.
#[derive(Clone, Copy)]
pub struct Position<'b> {
    pub at: Expr<'b>,
    pub scale: Option<Expr<'b>>,
}

impl<'b> Weight<'b> {
    /// Rounds `x` to steps, and returns the `I32` part and the weight of the next.
    pub fn split(x: Expr<'b>) -> (Expr<'b>, Self) {
        Self::of_rounded(x + STEP_ROUNDER)
    }

    /// The same for a number to which [`STEP_ROUNDER`] has been added. That is exact to a step for
    /// any coordinate in an image.
    fn of_rounded(rounded: Expr<'b>) -> (Expr<'b>, Self) {
        let fixed = rounded.bits();
        let steps = fixed & (WHOLE_WEIGHT - 1);
        let fraction = rounded - (fixed & !(WHOLE_WEIGHT - 1)).bitcast(Type::F32);
        let zero = rounded.like(STEP_ROUNDER).bits() >> WEIGHT_BITS;
        ((fixed >> WEIGHT_BITS) - zero, Self { steps, fraction })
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
        // A maximum makes a number of NaN, here once for all levels.
        let at = match mode {
            Mode::REPEAT => (at - at.floor()).max(0.0),
            Mode::MIRRORED_REPEAT => (at * 0.5).round_even().mul_add(-2.0, at),
            _ => at,
        };
        let Some(offset) = offset else {
            return Self::wrapped(Position { at, scale: Some(length) }, size, mode, footprint);
        };
        // Whole periods leave the sum exactly, as they would leave an integer.
        let moved = at.mul_add(length, offset.signed_to_float(Type::F32));
        let in_texels = match mode {
            Mode::REPEAT => (moved / length).floor().mul_add(-length, moved).max(0.0),
            Mode::MIRRORED_REPEAT => {
                (moved / (length * 2.0)).round_even().mul_add(length * -2.0, moved)
            }
            _ => moved,
        };
        Self::in_texels(in_texels, size, mode, footprint)
    }

    /// For a coordinate in texels. In a repeating mode, it is in the period around or after 0.
    pub fn in_texels(at: Expr<'b>, size: Expr<'b>, mode: Mode, footprint: Footprint) -> Self {
        Self::wrapped(Position { at, scale: None }, size, mode, footprint)
    }

    fn wrapped(position: Position<'b>, size: Expr<'b>, mode: Mode, footprint: Footprint) -> Self {
        let (last, length) = (size - 1, size.signed_to_float(Type::F32));
        let between = |low: Expr<'b>, past_end: f64| {
            Self::clamped(position, footprint, |x, bias| {
                x.max(low + bias).min(length + (past_end + bias))
            })
        };
        match mode {
            Mode::REPEAT if footprint == Footprint::Nearest => {
                Self::unwrapped(position, footprint).map(Adjacency::Next, |i| i.umin(last))
            }
            // Each texel can be one step outside: the first before 0, the second after the end.
            Mode::REPEAT => {
                let axis = Self::unwrapped(position, footprint);
                let second = axis.second.map(|(i, weight)| (i.umin(i - size), weight));
                let first = axis.first.umin(last);
                let adjacency = Adjacency::Unless(first.eq(last), last.like(0));
                Self { first, second, adjacency, border_from: None }
            }
            Mode::CLAMP_TO_BORDER => Self {
                border_from: Some(size),
                adjacency: Adjacency::Forward,
                ..between(length.like(-2.0), 0.0)
            },
            Mode::MIRRORED_REPEAT | Mode::MIRROR_CLAMP_TO_EDGE => {
                between(-1.0 - length, 0.0).map(Adjacency::Mirrored, |i| (i ^ i.sar(31)).smin(last))
            }
            _ if footprint == Footprint::Gather => {
                between(length.like(-1.0), 0.0).map(Adjacency::Forward, |i| i.smax(0).smin(last))
            }
            _ => {
                let inside = between(length.like(0.0), -1.0);
                let second = inside.second.map(|(i, weight)| (i.smin(last), weight));
                Self { second, adjacency: Adjacency::Clamped, ..inside }
            }
        }
    }

    /// The texel that a position is in, or else the two whose centres it is between.
    pub fn unwrapped(position: Position<'b>, footprint: Footprint) -> Self {
        Self::clamped(position, footprint, |x, _| x)
    }

    /// `clamp` limits the coordinate of the first texel, to which its second argument has been added.
    fn clamped(
        Position { at, scale }: Position<'b>,
        footprint: Footprint,
        clamp: impl Fn(Expr<'b>, f64) -> Expr<'b>,
    ) -> Self {
        let in_texels = scale.map_or(at, |scale| at * scale);
        let shift = STEP_ROUNDER - 0.5;
        let rounded = scale.map_or_else(|| at + shift, |scale| at.mul_add(scale, shift));
        let (whole, weight) = Weight::of_rounded(clamp(rounded, STEP_ROUNDER));
        let first = match footprint {
            Footprint::Linear => whole,
            Footprint::Nearest => nearest_integer(clamp(in_texels, 0.0).floor()),
            Footprint::Gather => nearest_integer(clamp(in_texels - 0.5, 0.0).floor()),
        };
        let second = (footprint != Footprint::Nearest).then(|| (first + 1, weight));
        Self { first, second, adjacency: Adjacency::Next, border_from: None }
    }

    /// Its one or two coordinates.
    pub fn choices(self) -> impl Iterator<Item = Expr<'b>> {
        std::iter::once(self.first).chain(self.second.map(|second| second.0))
    }

    fn map(self, adjacency: Adjacency<'b>, wrap: impl Fn(Expr<'b>) -> Expr<'b>) -> Self {
        let second = self.second.map(|(i, weight)| (wrap(i), weight));
        Self { first: wrap(self.first), second, adjacency, ..self }
    }
}

/// The coordinates of every texel of a footprint, the first axis changing fastest.
pub fn corners<'b>(axes: &[Axis<'b>]) -> impl Iterator<Item = Point<'b>> + use<'b> {
    let extend = |corners: Vec<Point<'b>>, axis: &Axis<'b>| {
        let with =
            |at| corners.iter().map(move |corner| corner.iter().copied().chain([at]).collect());
        axis.choices().flat_map(with).collect()
    };
    axes.iter().fold(vec![Point::new()], extend).into_iter()
}

/// Rounds an `F32` below 2^22 to an `I32`, with none of the work that saturating would need.
pub fn nearest_integer(x: Expr<'_>) -> Expr<'_> {
    (x + ROUNDER).bits() - x.like(ROUNDER).bits()
}
