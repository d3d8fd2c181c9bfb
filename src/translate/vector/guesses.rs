//! Computes lane 0 of a value that is guessed to be linear, and tests the guess, all in scalars.

use smallvec::SmallVec;

use super::{Emitter, Simd};
use crate::ir::analysis::{Test, constant_divisor};
use crate::ir::{Binary, Op, Value};
use crate::llvm_wrap as llvm;

impl<'m> Emitter<'m> {
    /// Lane 0 of a value that is scalar or guessed. Adds to `holds` what the guess depends on.
    pub(super) fn first_lane(
        &mut self,
        value: Value,
        holds: &mut llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        let Some(guess) = self.analyses.guesses.get(value) else { return self.get(value) };
        let (b, inst) = (self.b, &self.function[value]);
        if guess.test == Test::AllEqual {
            let lanes = self.vector(value);
            let first = b.extract(lanes, b.u32(0));
            let equal = b.eq(lanes, b.splat(first, self.simd.lanes));
            let equal = b.bitcast(equal, b.module.int_type(self.simd.lanes));
            *holds = b.and(b.eq(equal, equal.ty().ones()), *holds);
            return first;
        }
        let x: SmallVec<[_; 3]> =
            inst.args.iter().map(|&arg| self.first_lane(arg, holds)).collect();
        let result = self.apply(value, &x);
        let is_plain = |span: u32| b.ult(x[0], b.u32((1 << 31) - span));
        let passes = match (guess.test, inst.op) {
            (Test::IsOne(operand), _) => b.eq(x[operand], b.u32(1)),
            (Test::Chooses(first), _) => b.eq(x[0], x[0].like(first.into())),
            (Test::Apart { lanes, span, signed }, _) => b.and(
                self.simd.does_not_wrap(x[lanes], span, signed),
                b.ult(b.u32(span), b.sub(x[1 - lanes], x[lanes])),
            ),
            (Test::Unclamped { lanes, span, signed }, Op::Binary(op)) => {
                let is_minimum = matches!(op, Binary::UMin | Binary::SMin);
                let nearest = if is_minimum { b.add(x[lanes], b.u32(span)) } else { x[lanes] };
                let kept = b.eq(self.simd.binary(op, nearest, x[1 - lanes]), nearest);
                b.and(self.simd.does_not_wrap(x[lanes], span, signed), kept)
            }
            (Test::Aligned { divisor, span }, _) => {
                b.and(is_plain(span), b.eq(b.and(x[0], b.u32(divisor - 1)), b.u32(0)))
            }
            (Test::SameQuotient { span }, Op::Binary(op)) => {
                let known = x[1].to_integer().and_then(|bits| constant_divisor(op, bits));
                let divisor = known.map_or(x[1], |divisor| b.u32(divisor));
                let last = b.add(self.simd.binary(Binary::URem, x[0], divisor), b.u32(span));
                b.and(is_plain(span), b.slt(last, divisor))
            }
            _ => return result,
        };
        *holds = b.and(passes, *holds);
        result
    }

    /// LLVM will not move a division out of a loop, so the scalar twin of one is made where the
    /// division stands. Accesses further on then find it there, and it goes if none does.
    pub(super) fn prepare_guess(&mut self, value: Value) {
        if self.function[value].op.cost() > 1 && self.analyses.guesses.get(value).is_some() {
            self.first_lane(value, &mut self.b.module.int_type(1).ones());
        }
    }
}

impl<'m> Simd<'m> {
    /// Whether the numbers from `first` to `first + span` are in order.
    pub(super) fn does_not_wrap(
        &self,
        first: llvm::Value<'m>,
        span: u32,
        signed: bool,
    ) -> llvm::Value<'m> {
        let (b, past_safe) = (self.b, (u32::MAX >> u32::from(signed)) - span + 1);
        if signed { b.slt(first, b.u32(past_safe)) } else { b.ult(first, b.u32(past_safe)) }
    }
}
