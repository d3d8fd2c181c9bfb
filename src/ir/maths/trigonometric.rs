//! The circular functions and their inverses.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_2, PI, TAU};

use super::float_parts::{copy_sign, sign_bit};
use super::{ROUNDER, clamp_numbers, odd_series, polynomial};
use crate::ir::{Expr, Type};

/// The odd series of the sine on [-π/2, π/2].
const SIN: [f64; 4] = [-0.166666582, 0.00833304599, -0.000198080117, 2.60210322e-6];
/// cos(√x) on [0, (π/2)²].
const COS: [f64; 5] = [1.0, -0.499999315, 0.0416639484, -0.00138555805, 2.31860377e-5];
/// The odd series of the tangent on [-π/4, π/4].
const TAN: [f64; 6] =
    [0.333331048, 0.133401781, 0.0532968603, 0.0248390306, 0.00246391725, 0.00977339223];
/// The odd series of the arc tangent on [-1, 1].
const ATAN: [f64; 7] = [
    -0.333323926,
    0.199742138,
    -0.140413284,
    0.0996847302,
    -0.060203135,
    0.0247340668,
    -0.00482253544,
];
/// The odd series of the arc sine on [-1/2, 1/2].
const ASIN: [f64; 4] = [0.166655794, 0.0754053146, 0.0400349833, 0.0499531217];

/// π as a sum. The first two parts are so short that their products with a period count are exact.
const PI_PARTS: [f64; 3] = [201.0 / 64.0, 507.0 / 524_288.0, PI - 1_647_099.0 / 524_288.0];
/// The largest angle for which that holds.
const MAX_QUICK_ANGLE: f64 = 32_768.0;
/// 1 / 2π as a sum. The first part has 29 bits, so its product with an `F32` is exact in `F64`.
const TURNS_PER_RADIAN: [f64; 2] = [341_782_637.0 / 2_147_483_648.0, 3.6704158172530464e-10];

/// Within 2^-21 up to 2^58, and never outside [-1, 1].
pub fn sin(x: Expr<'_>) -> Expr<'_> {
    let (count, rest) = reduce(x, 1.0);
    negate_if_odd(clamp_numbers(odd_series(rest, &SIN), -1.0, 1.0), count)
}

/// Within 2^-21 up to 2^58, and never outside [-1, 1].
pub fn cos(x: Expr<'_>) -> Expr<'_> {
    let (count, rest) = reduce(x, 1.0);
    negate_if_odd(polynomial(rest * rest, &COS), count)
}

/// Within 4 ULP on [-π, π].
pub fn tan(x: Expr<'_>) -> Expr<'_> {
    let (count, rest) = reduce(x, 0.5);
    let tangent = odd_series(rest, &TAN);
    (count & 1).eq(0).select(tangent, -1.0 / tangent)
}

/// The whole periods of `fraction` × π in an angle, in the low bits of an integer, and what is left.
fn reduce(x: Expr<'_>, fraction: f64) -> (Expr<'_>, Expr<'_>) {
    let b = x.builder();
    let angle = b.variable(x);
    b.when(x.abs().gt(MAX_QUICK_ANGLE), || {
        let [high, low] = TURNS_PER_RADIAN.map(|part| x.resize_float(Type::F64) * part);
        let turns = high - high.round_even() + low;
        angle.set(((turns - turns.round_even()) * TAU).resize_float(Type::F32));
    });
    let x = angle.get();
    let rounded = x.mul_add(FRAC_1_PI / fraction, ROUNDER);
    let count = rounded - ROUNDER;
    (rounded.bits(), PI_PARTS.iter().fold(x, |rest, part| count.mul_add(-part * fraction, rest)))
}

fn negate_if_odd<'b>(x: Expr<'b>, count: Expr<'b>) -> Expr<'b> {
    (x.bits() ^ (count << 31)).bitcast(Type::F32)
}

/// Within 6 ULP.
pub fn asin(x: Expr<'_>) -> Expr<'_> {
    let (is_steep, angle) = asin_of_magnitude(x);
    copy_sign(is_steep.select(angle.mul_add(-2.0, FRAC_PI_2), angle), x)
}

/// Within 4 ULP.
pub fn acos(x: Expr<'_>) -> Expr<'_> {
    let (is_steep, angle) = asin_of_magnitude(x);
    let of_magnitude = is_steep.select(angle + angle, FRAC_PI_2 - angle);
    x.lt(0.0).select(PI - of_magnitude, of_magnitude)
}

/// Whether |x| > 1/2, and then acos |x| / 2, or else asin |x|.
fn asin_of_magnitude(x: Expr<'_>) -> (Expr<'_>, Expr<'_>) {
    let x = x.abs();
    let is_steep = x.gt(0.5);
    (is_steep, odd_series(is_steep.select(x.mul_add(-0.5, 0.5).sqrt(), x), &ASIN))
}

/// Within 4 ULP.
pub fn atan(x: Expr<'_>) -> Expr<'_> {
    let is_steep = x.abs().gt(1.0);
    copy_sign(first_quadrant(is_steep.select(1.0 / x.abs(), x.abs()), is_steep), x)
}

/// Within 4 ULP. Zeros and infinities give what C gives.
pub fn atan2<'b>(y: Expr<'b>, x: Expr<'b>) -> Expr<'b> {
    let is_steep = y.abs().gt(x.abs());
    let (small, large) = (is_steep.select(x.abs(), y.abs()), is_steep.select(y.abs(), x.abs()));
    // Two infinities give 1 and two zeros 0, where the quotient is NaN.
    let slope = small.eq(large).select(small.eq(0.0).select(small, 1.0), small / large);
    let angle = first_quadrant(slope, is_steep);
    copy_sign(sign_bit(x).eq(0).select(angle, PI - angle), y)
}

/// The angle whose tangent, or cotangent if it is steep, is `slope`.
fn first_quadrant<'b>(slope: Expr<'b>, is_steep: Expr<'b>) -> Expr<'b> {
    let angle = odd_series(slope, &ATAN);
    is_steep.select(FRAC_PI_2 - angle, angle)
}
