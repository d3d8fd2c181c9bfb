//! Replaces the operations that a CPU has no instruction for, where LLVM would call a library.

use super::rewrite;
use crate::ir::{Convert, Function, Op, maths};

/// Which operations the CPU has.
#[derive(Clone, Copy, Debug)]
pub struct Native {
    pub fma: bool,
    pub half_conversions: bool,
}

/// Removes every `MulAdd`, and all that is not native.
pub fn lower(function: &Function, native: Native) -> Function {
    rewrite(function, |rewriter, value| {
        let arg = |index: usize| rewriter.get(function[value].args[index]);
        Some(match function[value].op {
            Op::MulAdd if native.fma => arg(0).fma(arg(1), arg(2)),
            Op::MulAdd => arg(0) * arg(1) + arg(2),
            Op::Fma if !native.fma => maths::soft_fma(arg(0), arg(1), arg(2)),
            Op::Convert(_) if native.half_conversions => return None,
            Op::Convert(Convert::HalfToFloat) => maths::soft_half_to_float(arg(0)),
            Op::Convert(Convert::FloatToHalf) => maths::soft_float_to_half(arg(0)),
            _ => return None,
        })
    })
}
