//! Between `F32` and normalised integers of up to 24 bits, held in `I32`.

use super::clamp;
use crate::ir::{Expr, Type};

/// Added to a smaller positive number, it leaves the nearest integer in the low bits.
const UNIT_IN_LAST_PLACE: f64 = (1 << 23) as f64;

pub fn unorm_to_float(value: Expr<'_>, bits: u32) -> Expr<'_> {
    // value / (2^n - 1) without a division: the first product is exact, and the second tiny.
    let value = value.signed_to_float(Type::F32);
    let power = f64::from(1u32 << bits);
    match bits {
        1 => value,
        2..=16 => value.mul_add(1.0 / power, value * (1.0 / (power - 1.0) - 1.0 / power)),
        _ => value / (power - 1.0),
    }
}

/// `value` is sign-extended.
pub fn snorm_to_float(value: Expr<'_>, bits: u32) -> Expr<'_> {
    unorm_to_float(value, bits - 1).max(-1.0)
}

/// Rounds to nearest. NaN gives 0.
pub fn float_to_unorm(x: Expr<'_>, bits: u32) -> Expr<'_> {
    let most = (1u32 << bits) - 1;
    // With the clamp first, LLVM would fold its minimum into a slower masked product.
    let scaled = clamp(x * most, 0.0, most.into());
    match bits {
        ..=23 => (scaled + UNIT_IN_LAST_PLACE).bits() & most,
        _ => scaled.round_even().float_to_signed(Type::I32),
    }
}

/// Rounds to nearest, and leaves the higher bits clear. NaN gives 0.
pub fn float_to_snorm(x: Expr<'_>, bits: u32) -> Expr<'_> {
    let scaled = x.eq(x).select(clamp(x, -1.0, 1.0), 0.0) * ((1u32 << (bits - 1)) - 1);
    (scaled + super::ROUNDER).bits() & ((1u32 << bits) - 1)
}
