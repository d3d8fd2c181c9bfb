//! Functions built from the IR's arithmetic, so that they are vectorised with their caller.
//!
//! The transcendental ones take `F32`. Their polynomials are minimax fits, and hold their stated
//! error with and without FMA. Denormals are kept, and NaN goes in and comes out.

mod exponential;
mod float_parts;
mod hyperbolic;
mod narrow;
mod normalized;
mod soft;
#[cfg(test)]
mod tests;
mod toward_zero;
mod trigonometric;

pub use exponential::{exp, exp2, log, log2, pow};
pub use float_parts::{copy_sign, fmod, frem, frexp, ldexp, modf};
pub use hyperbolic::{acosh, asinh, atanh, cosh, sinh, tanh};
pub use narrow::{
    Rounding, bfloat_to_single, half_fma, quantize_to_half, to_bfloat, to_half, to_single,
};
pub use normalized::{float_to_snorm, float_to_unorm, snorm_to_float, unorm_to_float};
pub use soft::{soft_float_to_half, soft_fma, soft_half_to_float};
pub use toward_zero::{flush_denormal, truncated, truncated_integer};
pub use trigonometric::{acos, asin, atan, atan2, cos, sin, tan};

use super::Expr;

/// 1.5 × 2^23. Adding it to an `F32` below 2^22 rounds that to an integer, which the low bits of
/// the sum then hold in two's complement.
pub const ROUNDER: f64 = 12_582_912.0;

/// `x` limited to a range. NaN gives `low`.
pub fn clamp(x: Expr<'_>, low: f64, high: f64) -> Expr<'_> {
    x.max(low).min(high)
}

/// `x` limited to a range. NaN stays.
fn clamp_numbers(x: Expr<'_>, low: f64, high: f64) -> Expr<'_> {
    x.like(high).min(x.like(low).max(x))
}

/// The polynomial with these coefficients, the constant first.
pub fn polynomial<'b>(x: Expr<'b>, coefficients: &[f64]) -> Expr<'b> {
    let terms = coefficients.iter().rev().map(|&coefficient| x.like(coefficient));
    terms.reduce(|sum, coefficient| sum.mul_add(x, coefficient)).unwrap_or(x.like(0.0))
}

/// `x + x³ P(x²)`, which is exact for tiny `x`.
fn odd_series<'b>(x: Expr<'b>, coefficients: &[f64]) -> Expr<'b> {
    let square = x * x;
    (x * square).mul_add(polynomial(square, coefficients), x)
}
