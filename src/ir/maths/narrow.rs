//! Conversions to narrower floats that round once, in any direction.

use super::copy_sign;
use crate::ir::{Expr, Type};

/// The rounding directions of IEEE 754 that SPIR-V can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Up,
    Down,
}

/// From `F32` or `F64` to the `I16` bits of a half float.
pub fn to_half(x: Expr<'_>, rounding: Rounding) -> Expr<'_> {
    let x = if x.ty() == Type::F64 { to_odd_single(x) } else { x };
    let nearest = x.float_to_half();
    redirect(x, nearest, nearest.half_to_float(), rounding)
}

/// From `F64` to `F32`.
pub fn to_single(x: Expr<'_>, rounding: Rounding) -> Expr<'_> {
    let nearest = x.resize_float(Type::F32);
    redirect(x, nearest.bits(), nearest.resize_float(Type::F64), rounding).bitcast(Type::F32)
}

/// a × b + c on the bits of half floats, rounded once.
pub fn half_fma<'b>(a: Expr<'b>, b: Expr<'b>, c: Expr<'b>) -> Expr<'b> {
    add_to_odd(a.half_to_float() * b.half_to_float(), c.half_to_float()).float_to_half()
}

/// `OpQuantizeToF16`, which makes zeros of what a half float holds only as a denormal.
pub fn quantize_to_half(x: Expr<'_>) -> Expr<'_> {
    let rounded = x.float_to_half().half_to_float();
    rounded.abs().lt(2f64.powi(-14)).select(copy_sign(x.like(0.0), x), rounded)
}

/// Steps `bits`, the float nearest to `x`, to its neighbour if `nearest`, its value, is on the wrong
/// side.
fn redirect<'b>(x: Expr<'b>, bits: Expr<'b>, nearest: Expr<'b>, rounding: Rounding) -> Expr<'b> {
    let (inward, outward) = (bits - 1, bits + 1);
    match rounding {
        Rounding::NearestEven => bits,
        Rounding::TowardZero => nearest.abs().gt(x.abs()).select(inward, bits),
        Rounding::Up => nearest.lt(x).select(x.lt(0.0).select(inward, outward), bits),
        Rounding::Down => nearest.gt(x).select(x.lt(0.0).select(outward, inward), bits),
    }
}

/// Rounding to odd sets the last bit of an inexact result. Rounding that again, to at least two
/// bits fewer, is the same as rounding the exact value.
fn to_odd_single(x: Expr<'_>) -> Expr<'_> {
    let truncated = to_single(x, Rounding::TowardZero);
    let is_inexact = truncated.resize_float(Type::F64).ne(x);
    (truncated.bits() | is_inexact.resize_unsigned(Type::I32)).bitcast(Type::F32)
}

/// a + b, rounded to odd.
pub(super) fn add_to_odd<'b>(a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    let (sum, error) = two_sum(a, b);
    let overshot = (sum.bits() ^ error.bits()) >> (a.ty().bits() - 1);
    error.abs().gt(0.0).select(((sum.bits() - overshot) | 1).bitcast(a.ty()), sum)
}

/// The rounded sum, and exactly what it lacks.
pub(super) fn two_sum<'b>(a: Expr<'b>, b: Expr<'b>) -> (Expr<'b>, Expr<'b>) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// The `I16` bits of the bfloat16 for an `F32` or an `F64`.
pub fn to_bfloat(x: Expr<'_>, rounding: Rounding) -> Expr<'_> {
    let x = if x.ty() == Type::F64 { to_odd_single(x) } else { x };
    let high = x.bits() >> 16;
    let nearest = x.ne(x).select(high | 0x40, (x.bits() + 0x7FFF + (high & 1)) >> 16);
    let nearest = nearest.resize_unsigned(Type::I16);
    redirect(x, nearest, bfloat_to_single(nearest), rounding)
}

pub fn bfloat_to_single(bits: Expr<'_>) -> Expr<'_> {
    (bits.resize_unsigned(Type::I32) << 16).bitcast(Type::F32)
}
