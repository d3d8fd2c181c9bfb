//! Rounding toward zero and flushing to zero, from operations that do neither. The CPU's own modes hold for
//! all widths at once, and would also change the code around a shader.

use super::narrow::two_sum;
use super::{Rounding, to_single};
use crate::ir::{Binary, Expr, Type};

/// A zero of the same sign in place of a denormal. A half is its `I16` bits.
pub fn flush_denormal(x: Expr<'_>) -> Expr<'_> {
    let sign = 1u64 << (x.ty().bits() - 1);
    let exponent = sign - (1 << fraction_bits(x.ty()));
    (x.bits() & exponent).eq(0).select(x.bits() & sign, x.bits()).bitcast(x.ty())
}

/// `FAdd`, `FSub` or `FMul`, rounded toward zero.
pub fn truncated<'b>(op: Binary, a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    let (nearest, error) = match op {
        Binary::FAdd => two_sum(a, b),
        Binary::FSub => two_sum(a, -b),
        _ if a.ty() == Type::F32 => {
            let exact = a.resize_float(Type::F64) * b.resize_float(Type::F64);
            return to_single(exact, Rounding::TowardZero);
        }
        _ => two_product(a, b),
    };
    let is_finite = |x: Expr<'b>| x.abs().lt(f64::INFINITY);
    let has_overflowed = is_finite(a) & is_finite(b) & !is_finite(nearest);
    let is_past = nearest.gt(0.0) & error.lt(0.0) | nearest.lt(0.0) & error.gt(0.0);
    (is_past | has_overflowed).select(nearest.bits() - 1, nearest.bits()).bitcast(a.ty())
}

/// An integer as a float, rounded toward zero.
pub fn truncated_integer(x: Expr<'_>, is_signed: bool, to: Type) -> Expr<'_> {
    let x = if is_signed { x.resize_signed(Type::I64) } else { x.resize_unsigned(Type::I64) };
    let is_negative = x.slt(0) & x.builder().bool(is_signed);
    let size = is_negative.select(-x, x);
    let dropped = (x.like(63 - fraction_bits(to)) - size.leading_zeros()).smax(0);
    let size = (size >> dropped << dropped).unsigned_to_float(to);
    is_negative.select(-size, size)
}

/// The product of two `F64`, and a number with the sign of what it lacks.
fn two_product<'b>(a: Expr<'b>, b: Expr<'b>) -> (Expr<'b>, Expr<'b>) {
    let (product, is_first_smaller) = (a * b, a.abs().lt(b.abs()));
    // The error of a tiny product would underflow.
    let scale = product.abs().lt(2f64.powi(-900)).select(a.like(2f64.powi(200)), 1.0);
    let (smaller, larger) = (is_first_smaller.select(a, b), is_first_smaller.select(b, a));
    (product, (smaller * scale).fma(larger, -(product * scale)))
}

fn fraction_bits(ty: Type) -> u32 {
    match ty.bits() {
        16 => 10,
        32 => 23,
        _ => 52,
    }
}
