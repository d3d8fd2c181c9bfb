//! The hyperbolic functions and their inverses, all within 8 ULP.
//!
//! `sinh` and `cosh` overflow where e^|x| does, a little before they have to. Vulkan defines their
//! precision by that formula, and the CTS accepts nothing but infinity there.

use std::f64::consts::LN_2;

use super::{copy_sign, exp, log, odd_series};
use crate::ir::Expr;

/// The odd series of sinh on [-1, 1].
const SINH: [f64; 3] = [0.166667163, 0.00833028369, 0.000203721938];
/// The odd series of tanh on [-1/2, 1/2].
const TANH: [f64; 4] = [-0.333331436, 0.13325879, -0.0530454926, 0.017241491];
/// Above this, x² ± 1 rounds to x², so both inverses are ln 2x.
const LARGE: f64 = 8192.0;

pub fn sinh(x: Expr<'_>) -> Expr<'_> {
    let size = x.abs();
    let half = exp(size) * 0.5;
    copy_sign(size.lt(1.0).select(odd_series(size, &SINH), half - 0.25 / half), x)
}

pub fn cosh(x: Expr<'_>) -> Expr<'_> {
    let half = exp(x.abs()) * 0.5;
    half + 0.25 / half
}

pub fn tanh(x: Expr<'_>) -> Expr<'_> {
    let size = x.abs();
    let far = 1.0 - 2.0 / (exp(size + size) + 1.0);
    copy_sign(size.lt(0.5).select(odd_series(size, &TANH), far), x)
}

pub fn asinh(x: Expr<'_>) -> Expr<'_> {
    let size = x.abs();
    let square = size * size;
    copy_sign(inverse(size, size + square / ((square + 1.0).sqrt() + 1.0)), x)
}

pub fn acosh(x: Expr<'_>) -> Expr<'_> {
    inverse(x, (x - 1.0).sqrt().mul_add((x + 1.0).sqrt(), x - 1.0))
}

pub fn atanh(x: Expr<'_>) -> Expr<'_> {
    let size = x.abs();
    copy_sign(log_1p((size + size) / (1.0 - size)) * 0.5, x)
}

/// ln(1 + excess), or ln 2x where `x` is so large that `excess` may have overflowed.
fn inverse<'b>(x: Expr<'b>, excess: Expr<'b>) -> Expr<'b> {
    let is_large = x.gt(LARGE);
    log_1p(is_large.select(x, excess)) + is_large.select(LN_2 - 1.0 / x, 0.0)
}

/// ln(1 + x), with what rounding the sum lost put back.
fn log_1p(x: Expr<'_>) -> Expr<'_> {
    let sum = x + 1.0;
    // The minimum turns the NaN that infinity gives into a harmless number.
    log(sum) + ((x - (sum - 1.0)) / sum).min(1.0)
}
