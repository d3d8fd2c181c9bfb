//! The instructions that treat each component by itself.

use super::{Arithmetic, Op};
use crate::ir::{Binary, Expr, Type, maths};

/// One component of a result of type `to`, from integers of one type.
pub fn integer<'b>(op: Op, operands: &[Expr<'b>], to: Type) -> Option<Expr<'b>> {
    let highest_bit = |x: Expr<'b>| x.like(x.ty().bits() - 1) - x.leading_zeros();
    Some(match (op, operands) {
        (Op::SAbs, &[x]) => x.smax(-x),
        (Op::SSign, &[x]) => x.smax(-1).smin(1),
        (Op::UMin, &[x, y]) => x.umin(y),
        (Op::SMin, &[x, y]) => x.smin(y),
        (Op::UMax, &[x, y]) => x.umax(y),
        (Op::SMax, &[x, y]) => x.smax(y),
        (Op::UClamp, &[x, low, high]) => x.umax(low).umin(high),
        (Op::SClamp, &[x, low, high]) => x.smax(low).smin(high),
        (Op::FindILsb, &[x]) => x.eq(0).select(-1, x.trailing_zeros()).resize_signed(to),
        (Op::FindUMsb, &[x]) => highest_bit(x).resize_signed(to),
        (Op::FindSMsb, &[x]) => highest_bit(x ^ x.sar(x.ty().bits() - 1)).resize_signed(to),
        _ => return None,
    })
}

/// One component, from `F32` or `F64` operands of one type.
pub fn float<'b>(op: Op, operands: &[Expr<'b>], arithmetic: Arithmetic) -> Option<Expr<'b>> {
    // These give their second operand for NaN. Like GPUs, prefer a constant to NaN.
    let extreme = |op, x: Expr<'b>, y: Expr<'b>| match x.constant() {
        Some(_) => arithmetic.extreme(op, y, x),
        None => arithmetic.extreme(op, x, y),
    };
    let clamp = |[max, min]: [Binary; 2], x, low, high| {
        arithmetic.extreme(min, arithmetic.extreme(max, x, low), high)
    };
    Some(match (op, operands) {
        (Op::Round | Op::RoundEven, &[x]) => x.round_even(),
        (Op::Trunc, &[x]) => x.trunc(),
        (Op::Floor, &[x]) => x.floor(),
        (Op::Ceil, &[x]) => x.ceil(),
        (Op::Fract, &[x]) => x - x.floor(),
        (Op::FAbs, &[x]) => x.abs(),
        (Op::FSign, &[x]) => x.abs().gt(0.0).select(maths::copy_sign(x.like(1.0), x), 0.0),
        (Op::Sqrt, &[x]) => x.sqrt(),
        (Op::InverseSqrt, &[x]) => 1.0 / x.sqrt(),
        (Op::FMin, &[x, y]) => extreme(Binary::FMin, x, y),
        (Op::FMax, &[x, y]) => extreme(Binary::FMax, x, y),
        (Op::NMin, &[x, y]) => arithmetic.extreme(Binary::NMin, x, y),
        (Op::NMax, &[x, y]) => arithmetic.extreme(Binary::NMax, x, y),
        (Op::FClamp, &[x, low, high]) => clamp([Binary::FMax, Binary::FMin], x, low, high),
        (Op::NClamp, &[x, low, high]) => clamp([Binary::NMax, Binary::NMin], x, low, high),
        (Op::Step, &[edge, x]) => x.lt(edge).select(x.like(0.0), 1.0),
        (Op::Fma, &[a, b, c]) => a.fma(b, c),
        // This form is exact at both ends.
        (Op::FMix, &[x, y, a]) => arithmetic.dot(&[x, y], &[1.0 - a, a]),
        (Op::SmoothStep, &[start, end, x]) => {
            let t = maths::clamp((x - start) / (end - start), 0.0, 1.0);
            arithmetic.mul(t * t, t.mul_add(-2.0, 3.0))
        }
        _ => return transcendental(op, operands),
    })
}

/// SPIR-V defines these for 16- and 32-bit floats only.
fn transcendental<'b>(op: Op, operands: &[Expr<'b>]) -> Option<Expr<'b>> {
    operands.first().filter(|x| x.ty() == Type::F32)?;
    Some(match (op, operands) {
        (Op::Sin, &[x]) => maths::sin(x),
        (Op::Cos, &[x]) => maths::cos(x),
        (Op::Tan, &[x]) => maths::tan(x),
        (Op::Asin, &[x]) => maths::asin(x),
        (Op::Acos, &[x]) => maths::acos(x),
        (Op::Atan, &[x]) => maths::atan(x),
        (Op::Atan2, &[y, x]) => maths::atan2(y, x),
        (Op::Sinh, &[x]) => maths::sinh(x),
        (Op::Cosh, &[x]) => maths::cosh(x),
        (Op::Tanh, &[x]) => maths::tanh(x),
        (Op::Asinh, &[x]) => maths::asinh(x),
        (Op::Acosh, &[x]) => maths::acosh(x),
        (Op::Atanh, &[x]) => maths::atanh(x),
        (Op::Pow, &[x, y]) => maths::pow(x, y),
        (Op::Exp, &[x]) => maths::exp(x),
        (Op::Log, &[x]) => maths::log(x),
        (Op::Exp2, &[x]) => maths::exp2(x),
        (Op::Log2, &[x]) => maths::log2(x),
        _ => return None,
    })
}
