//! Exact stand-ins for instructions that some CPUs lack. They have no branches.

use super::float_parts::is_ordinary;
use super::narrow::{add_to_odd, two_sum};
use super::{frexp, ldexp};
use crate::ir::{Expr, Type};

/// The difference between the exponent biases of `F32` and half floats, in place in an `F32`.
const REBIAS: u32 = (127 - 15) << 23;
/// The fraction bits that a half float has fewer.
const DROPPED_BITS: u32 = 13;
const HALF_MIN_NORMAL: f64 = 1.0 / 16_384.0;
const HALF_INFINITY: u32 = 0x7C00;

/// `Convert::HalfToFloat`.
pub fn soft_half_to_float(half: Expr<'_>) -> Expr<'_> {
    let half = half.resize_unsigned(Type::I32);
    let size = half & 0x7FFF;
    let normal = (size << DROPPED_BITS) + size.slt(HALF_INFINITY).select(REBIAS, 2 * REBIAS);
    let denormal = size.signed_to_float(Type::F32) * (HALF_MIN_NORMAL / 1024.0);
    (size.slt(0x400).select(denormal.bits(), normal) | ((half ^ size) << 16)).bitcast(Type::F32)
}

/// `Convert::FloatToHalf`.
pub fn soft_float_to_half(x: Expr<'_>) -> Expr<'_> {
    let size = x.abs();
    let to_even = ((size.bits() >> DROPPED_BITS) & 1) + ((1u32 << (DROPPED_BITS - 1)) - 1);
    let normal = ((size.bits() - REBIAS + to_even) >> DROPPED_BITS).smin(HALF_INFINITY);
    // The last place of 1/2 is that of a denormal half float, so the addition does the rounding.
    let denormal = (size + 0.5).bits() - x.like(0.5).bits();
    let number = size.lt(HALF_MIN_NORMAL).select(denormal, normal);
    let magnitude = x.eq(x).select(number, HALF_INFINITY | 0x200);
    (magnitude | ((x.bits() >> 16) & 0x8000)).resize_unsigned(Type::I16)
}

/// `Op::Fma`, on `F32` or `F64`.
pub fn soft_fma<'b>(a: Expr<'b>, b: Expr<'b>, c: Expr<'b>) -> Expr<'b> {
    if a.ty() == Type::F64 {
        return double_fma(a, b, c);
    }
    let [a, b, c] = [a, b, c].map(|x| x.resize_float(Type::F64));
    add_to_odd(a * b, c).resize_float(Type::F32)
}

/// Works on the significands, where nothing overflows or underflows, and scales the result back.
fn double_fma<'b>(a: Expr<'b>, b: Expr<'b>, c: Expr<'b>) -> Expr<'b> {
    let [(a_part, a_exponent), (b_part, b_exponent), (c_part, c_exponent)] = [a, b, c].map(frexp);
    let exponent = a_exponent + b_exponent;
    let lead = c_exponent - exponent;
    let (product, product_error) = two_product(a_part, b_part);
    // Far below the product's last bit, only the sign of the addend matters.
    let (high, low) = two_sum(ldexp(c_part, lead.smax(-200)), product);
    let (sum, error) = two_sum(high, add_to_odd(low, product_error));
    let fused = scale_rounded(sum, error, exponent);

    let addend_decides = lead.sgt(60) | !is_ordinary(c);
    let with_product = c.eq(0.0).select(a * b, addend_decides.select(c, fused));
    (is_ordinary(a) & is_ordinary(b)).select(with_product, a * b + c)
}

/// (x + error) × 2^exponent, where `error` is what rounding `x` lost. A denormal result rounds
/// again, and if that is a tie, the error breaks it.
fn scale_rounded<'b>(x: Expr<'b>, error: Expr<'b>, exponent: Expr<'b>) -> Expr<'b> {
    let scaled = ldexp(x, exponent);
    let lost = x - ldexp(scaled, -exponent);
    let is_tie = lost.abs().eq(ldexp(x.like(1.0), -1075 - exponent));
    (is_tie & (lost * error).gt(0.0)).select(ldexp(x + lost, exponent), scaled)
}

/// The rounded product of two `F64`, and exactly what it lacks (Dekker's method).
fn two_product<'b>(a: Expr<'b>, b: Expr<'b>) -> (Expr<'b>, Expr<'b>) {
    let [(a_high, a_low), (b_high, b_low)] = [a, b].map(|x| {
        let spread = x * ((1 << 27) + 1);
        let high = spread - (spread - x);
        (high, x - high)
    });
    let product = a * b;
    (product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low)
}
