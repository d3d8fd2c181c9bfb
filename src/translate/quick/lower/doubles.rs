//! Arithmetic on doubles. The two words of each lane are put side by side for one operation, which
//! takes two registers, and are then taken apart again.

use smallvec::SmallVec;

use super::Part;
use super::longs::{Halves, select};
use super::words::{self, SIGN, float_operation};
use super::writer::Word;
use crate::ir::{Binary, Compare, Convert, Op, Type, Unary};
use crate::translate::quick::steps::{Half, Operation};

const HALVES: [Half; 2] = [Half::Low, Half::High];

/// `op` has the type `ty`, and its first operand the type `from`. `None` if it has no steps.
pub fn apply<'w>(op: Op, ty: Type, from: Type, x: &[Part<'w>]) -> Option<Part<'w>> {
    let x: SmallVec<[_; 3]> = x.iter().map(|part| part.halves()).collect();
    let [low, high] = x[0];
    Some(Part::Halves(match op {
        Op::Unary(Unary::FNeg) => [low, high ^ SIGN],
        Op::Unary(Unary::FAbs) => [low, high & !SIGN],
        Op::Binary(op @ (Binary::NMin | Binary::NMax)) => {
            let plain = if op == Binary::NMin { Operation::FMin } else { Operation::FMax };
            select(
                compute(Operation::Compare(Compare::FNe), &[x[1]; 2])[0],
                x[0],
                compute(plain, &x),
            )
        }
        Op::Compare(op) => return Some(Part::Word(compute(Operation::Compare(op), &x)[0])),
        Op::Convert(Convert::FloatResize) if ty == Type::F64 => widen(low),
        Op::Convert(Convert::FloatResize) => return Some(Part::Word(narrow(x[0]))),
        Op::Convert(op @ (Convert::SignedToFloat | Convert::UnsignedToFloat))
            if from.bits() <= 32 =>
        {
            // Each piece is exact as a float, and so is their sum as a double.
            let whole = if op == Convert::SignedToFloat { words::signed(low, from) } else { low };
            let [a, b] = [whole & !0xFFFF, whole & 0xFFFF]
                .map(|it| words::apply(Op::Convert(op), Type::F32, Type::I32, &[it]));
            compute(Operation::FAdd, &[widen(a), widen(b)])
        }
        _ => compute(float_operation(op)?, &x),
    }))
}

fn compute<'w>(operation: Operation, x: &[Halves<'w>]) -> Halves<'w> {
    apart(HALVES.map(|half| {
        let operands: SmallVec<[_; 3]> = x.iter().map(|&it| together(it, half)).collect();
        x[0][0].w.compute_doubles(operation, &operands)
    }))
}

/// The doubles of the first two of each four lanes, or of the last two.
fn together([low, high]: Halves<'_>, half: Half) -> Word<'_> {
    low.binary(Operation::Interleave(half), high)
}

fn apart([first, second]: [Word<'_>; 2]) -> Halves<'_> {
    HALVES.map(|half| first.binary(Operation::Deinterleave(half), second))
}

fn widen(x: Word<'_>) -> Halves<'_> {
    apart([0, 2].map(|first| {
        let lanes = x.w.pattern(|at| at / 2 * 4 + first + at % 2);
        lanes.binary(Operation::Permute, x).unary(Operation::Widen)
    }))
}

fn narrow(x: Halves<'_>) -> Word<'_> {
    let w = x[0].w;
    let lanes = w.pattern(|lane| lane / 4 * 2 + lane % 2);
    let [first, second] = HALVES
        .map(|half| lanes.binary(Operation::Permute, together(x, half).unary(Operation::Narrow)));
    w.pattern(|lane| (lane >> 1 & 1).wrapping_neg()).select(second, first)
}
