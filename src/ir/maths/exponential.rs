//! Powers and logarithms.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::{ROUNDER, clamp_numbers, polynomial};
use crate::ir::{Expr, Type, evaluate};

/// 2^x on [-1/2, 1/2].
const EXP2: [f64; 6] = [1.0, 0.693147004, 0.240222424, 0.0555073358, 0.00967151299, 0.00132647273];
/// e^x on [-ln(2)/2, ln(2)/2].
const EXP: [f64; 6] = [1.0, 1.0, 0.499992311, 0.166671157, 0.041890271, 0.00831250753];
/// ln(1 + x) / x on [√½ - 1, √2 - 1].
const LOG: [f64; 8] = [
    1.0,
    -0.500003219,
    0.333347142,
    -0.249712288,
    0.199068829,
    -0.172432244,
    0.161805004,
    -0.100823782,
];
/// log2(1 + x) / x on [√½ - 1, √2 - 1].
const LOG2: [f64; 8] = [
    1.4426949,
    -0.721352816,
    0.480923235,
    -0.360239625,
    0.287098706,
    -0.24887687,
    0.234042361,
    -0.145811647,
];
/// The first 9 bits of ln 2, whose product with an exponent is exact.
const LN_2_HIGH: f64 = 355.0 / 512.0;
/// Rounds like [`ROUNDER`], and adds the exponent biases of the two factors that [`scale`] makes.
const BIASED_ROUNDER: f64 = ROUNDER + 2.0 * 127.0;
/// The largest constant exponent that [`pow`] multiplies out.
const MAX_MULTIPLIED_EXPONENT: f64 = 64.0;

/// Within 3 ULP, and exact for integers.
pub fn exp2(x: Expr<'_>) -> Expr<'_> {
    let x = clamp_numbers(x, -152.0, 129.0);
    let rounded = x + BIASED_ROUNDER;
    scale(polynomial(x - (rounded - BIASED_ROUNDER), &EXP2), rounded)
}

/// Within 3 ULP.
pub fn exp(x: Expr<'_>) -> Expr<'_> {
    let x = clamp_numbers(x, -106.0, 91.0);
    let rounded = x.mul_add(LOG2_E, BIASED_ROUNDER);
    let n = rounded - BIASED_ROUNDER;
    let rest = n.mul_add(LN_2_HIGH - LN_2, n.mul_add(-LN_2_HIGH, x));
    scale(polynomial(rest, &EXP), rounded)
}

/// `x` × 2^n, given n + [`BIASED_ROUNDER`]. Two factors reach both denormals and infinity.
fn scale<'b>(x: Expr<'b>, rounded: Expr<'b>) -> Expr<'b> {
    let first = rounded.bits() >> 1 << 23;
    let second = (rounded.bits() << 23) - first;
    x * first.bitcast(Type::F32) * second.bitcast(Type::F32)
}

/// Within 3 ULP outside [1/2, 2] and 2^-22 inside, and exact for powers of two.
pub fn log2(x: Expr<'_>) -> Expr<'_> {
    let (exponent, rest) = split_near_one(x);
    rest.mul_add(polynomial(rest, &LOG2), exponent)
}

/// Within 3 ULP outside [1/2, 2] and 2^-22 inside.
pub fn log(x: Expr<'_>) -> Expr<'_> {
    let (exponent, rest) = split_near_one(x);
    exponent.mul_add(LN_2, rest * polynomial(rest, &LOG))
}

/// (e, f) with x = 2^e × (1 + f), and 1 + f in [√½, √2). Where the logarithm is not finite, e is it.
fn split_near_one(x: Expr<'_>) -> (Expr<'_>, Expr<'_>) {
    fn of_normal(x: Expr<'_>) -> (Expr<'_>, Expr<'_>) {
        let start = (FRAC_1_SQRT_2 as f32).to_bits();
        let distance = x.bits() - start;
        let near_one = ((distance & 0x007F_FFFF) + start).bitcast(Type::F32);
        (distance.sar(23).signed_to_float(Type::F32), near_one - 1.0)
    }
    let b = x.builder();
    let (exponent, rest) = of_normal(x);
    let (exponent, rest) = (b.variable(exponent), b.variable(rest));
    // Only a positive normal number stays above this when one is added to its exponent field.
    b.when((x.bits() + 0x0080_0000).slt(0x0100_0000), || {
        // The bits of a denormal are the number times 2^149.
        let (scaled_exponent, scaled_rest) = of_normal(x.bits().signed_to_float(Type::F32));
        let is_positive = x.gt(0.0);
        let otherwise = x.eq(0.0).select(x.like(f64::NEG_INFINITY), f64::NAN);
        let if_positive = x.lt(1.0).select(scaled_exponent - 149.0, x);
        exponent.set(is_positive.select(if_positive, otherwise));
        rest.set(scaled_rest);
    });
    (exponent.get(), rest.get())
}

/// `exp2(y × log2(x))`, or 1 if `y` is 0. Vulkan leaves a negative `x` undefined: it gives NaN,
/// unless `y` is a small constant whole number.
pub fn pow<'b>(x: Expr<'b>, y: Expr<'b>) -> Expr<'b> {
    match y.constant().map(|bits| evaluate::float(Type::F32, bits)) {
        Some(0.5) => x.sqrt(),
        Some(n) if n.fract() == 0.0 && (1.0..=MAX_MULTIPLIED_EXPONENT).contains(&n) => {
            let n = n as u32;
            (0..n.ilog2()).rev().fold(x, |power, bit| match n >> bit & 1 {
                0 => power * power,
                _ => power * power * x,
            })
        }
        _ => y.eq(0.0).select(1.0, exp2(y * log2(x))),
    }
}
