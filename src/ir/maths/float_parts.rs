//! Taking `F32` and `F64` numbers apart: sign, exponent, whole part and remainder.

use crate::ir::{Expr, Type};

/// The stored bits of the significand.
fn fraction_bits(ty: Type) -> i32 {
    if ty == Type::F32 { 23 } else { 52 }
}

fn exponent_bias(ty: Type) -> i32 {
    if ty == Type::F32 { 127 } else { 1023 }
}

/// The bits of `x` with all but the sign cleared.
pub(super) fn sign_bit(x: Expr<'_>) -> Expr<'_> {
    x.bits() & (1u64 << (x.ty().bits() - 1))
}

/// `magnitude`, whose own sign must be clear, with the sign of `sign`.
pub fn copy_sign<'b>(magnitude: Expr<'b>, sign: Expr<'b>) -> Expr<'b> {
    (magnitude.bits() | sign_bit(sign)).bitcast(magnitude.ty())
}

/// Whether `x` is neither zero, infinite nor NaN.
pub(super) fn is_ordinary(x: Expr<'_>) -> Expr<'_> {
    x.abs().gt(0.0) & x.abs().lt(f64::INFINITY)
}

/// The fraction and the whole part, both with the sign of `x`.
pub fn modf(x: Expr<'_>) -> (Expr<'_>, Expr<'_>) {
    let whole = x.trunc();
    (copy_sign(x.eq(whole).select(0.0, (x - whole).abs()), x), whole)
}

/// A significand in [1/2, 1) and an `I32` exponent. Zero, infinity and NaN give themselves and 0.
pub fn frexp(x: Expr<'_>) -> (Expr<'_>, Expr<'_>) {
    let ty = x.ty();
    let (shift, bias) = (fraction_bits(ty), exponent_bias(ty));
    let is_denormal = x.abs().lt(2f64.powi(1 - bias));
    let normal = is_denormal.select(x * 2f64.powi(shift), x);
    let field = (normal.abs().bits() >> shift).resize_unsigned(Type::I32);
    let exponent = field - is_denormal.select(bias - 1 + shift, bias - 1);
    let significand = (normal.bits() & ((1u64 << shift) - 1)) | x.like(0.5).bits();
    let is_ordinary = is_ordinary(x);
    (is_ordinary.select(copy_sign(significand.bitcast(ty), x), x), is_ordinary.select(exponent, 0))
}

/// `x` × 2^exponent, rounded once. The exponent is a signed integer of any width.
pub fn ldexp<'b>(x: Expr<'b>, exponent: Expr<'b>) -> Expr<'b> {
    let ty = x.ty();
    let bias = exponent_bias(ty);
    let exponent = match exponent.ty() {
        Type::I64 => exponent.smax(i32::MIN).smin(i32::MAX),
        _ => exponent,
    };
    // Three normal powers of two span every result. The largest step comes last, so that if an
    // earlier one rounds, the result is zero anyway.
    let mut left = exponent.resize_signed(Type::I32);
    let steps = [(); 3].map(|()| {
        let step = left.smax(1 - bias).smin(bias);
        left = left - step;
        ((step + bias).resize_unsigned(ty.to_int()) << fraction_bits(ty)).bitcast(ty)
    });
    steps.iter().rev().fold(x, |product, &step| product * step)
}

/// `OpFRem`, by Vulkan's formula. Unfused, a quotient that rounds to a whole number leaves 0.
pub fn frem<'b>(x: Expr<'b>, y: Expr<'b>) -> Expr<'b> {
    x - y * (x / y).trunc()
}

/// `OpFMod`, like [`frem`].
pub fn fmod<'b>(x: Expr<'b>, y: Expr<'b>) -> Expr<'b> {
    x - y * (x / y).floor()
}
