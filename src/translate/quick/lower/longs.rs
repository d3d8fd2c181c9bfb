//! Arithmetic with a 64-bit operand or result. A vector holds those as two words in each lane.

use super::words::{self, mul_high};
use super::writer::Word;
use super::{Part, doubles};
use crate::ir::Compare::{self, Eq, Ne, SLe, SLt, ULe, ULt};
use crate::ir::{Binary, Convert, Op, Type, Unary};
use crate::translate::quick::steps::Operation;

pub type Halves<'w> = [Word<'w>; 2];

/// `op` has the type `ty`, and its first operand the type `from`. `None` if it has no steps: 64-bit
/// divisions and the like are too rare in cold code to be worth them.
pub fn apply<'w>(op: Op, ty: Type, from: Type, x: &[Part<'w>]) -> Option<Part<'w>> {
    if let Some(result) = in_scalars(op, x) {
        return Some(result);
    }
    let halves = |index: usize| x[index].halves();
    let zero = halves(0)[0].w.word(0);
    Some(match op {
        Op::Select => Part::Halves(select(x[0].word(), halves(1), halves(2))),
        Op::Convert(Convert::Bitcast) => x[0],
        Op::Convert(Convert::ZeroExtend) => {
            Part::Halves([words::apply(op, Type::I32, from, &[x[0].word()]), zero])
        }
        Op::Convert(Convert::SignExtend) => {
            let low = words::signed(x[0].word(), from);
            Part::Halves([low, low.ashr(31)])
        }
        Op::Convert(Convert::Truncate) => Part::Word(words::cut(halves(0)[0], ty)),
        Op::Unary(op) if !op.is_float() => Part::Halves(unary(op, halves(0))),
        Op::Binary(op) if !op.is_float() => Part::Halves(binary(op, halves(0), halves(1))?),
        Op::Compare(op) if !op.is_float() => Part::Word(compare(op, halves(0), halves(1))),
        _ => return doubles::apply(op, ty, from, x),
    })
}

/// What addresses need, as one step if all lanes share the operands.
fn in_scalars<'w>(op: Op, x: &[Part<'w>]) -> Option<Part<'w>> {
    let &[Part::Long(a), Part::Long(b)] = x else { return None };
    let count = || b.unary(Operation::Low) & 63;
    Some(Part::Long(match op {
        Op::Binary(Binary::Add) => a + b,
        Op::Binary(Binary::Sub) => a - b,
        Op::Binary(Binary::Mul) => a * b,
        Op::Binary(Binary::And) => a & b,
        Op::Binary(Binary::Or) => a | b,
        Op::Binary(Binary::Shl) => a << count(),
        Op::Binary(Binary::LShr) => a >> count(),
        Op::Compare(op) if !op.is_float() => return Some(Part::Word(a.compare(op, b))),
        _ => return None,
    }))
}

pub fn select<'w>(condition: Word<'w>, a: Halves<'w>, b: Halves<'w>) -> Halves<'w> {
    [0, 1].map(|half| condition.select(a[half], b[half]))
}

fn unary(op: Unary, x: Halves<'_>) -> Halves<'_> {
    let [low, high] = x.map(|half| words::apply(Op::Unary(op), Type::I32, Type::I32, &[half]));
    let count = match op {
        Unary::ReverseBits => return [high, low],
        Unary::LeadingZeros => high + (x[1].compare(Eq, 0) & low),
        Unary::TrailingZeros => low + (x[0].compare(Eq, 0) & high),
        _ => low + high,
    };
    [count, count.w.word(0)]
}

fn binary<'w>(op: Binary, a: Halves<'w>, b: Halves<'w>) -> Option<Halves<'w>> {
    use Binary::*;
    Some(match op {
        Add => {
            let low = a[0] + b[0];
            [low, a[1] + b[1] - low.compare(ULt, a[0])]
        }
        Sub => [a[0] - b[0], a[1] - b[1] + a[0].compare(ULt, b[0])],
        Mul => [a[0] * b[0], mul_high(a[0], b[0]) + a[0] * b[1] + a[1] * b[0]],
        And => [a[0] & b[0], a[1] & b[1]],
        Or => [a[0] | b[0], a[1] | b[1]],
        Xor => [a[0] ^ b[0], a[1] ^ b[1]],
        Shl | LShr | AShr => shift(op, a, b[0]),
        UMin => select(compare(ULt, a, b), a, b),
        UMax => select(compare(ULt, a, b), b, a),
        SMin => select(compare(SLt, a, b), a, b),
        SMax => select(compare(SLt, a, b), b, a),
        _ => return None,
    })
}

fn shift<'w>(op: Binary, [low, high]: Halves<'w>, count: Word<'w>) -> Halves<'w> {
    let (is_far, count) = ((count & 32).compare(Ne, 0), count & 31);
    // The bits that change halves move in two shifts, since one cannot be by 32.
    let (rest, zero) = (count ^ 31, count.w.word(0));
    if op == Binary::Shl {
        let moved = low << count;
        return select(is_far, [zero, moved], [moved, high << count | low >> 1 >> rest]);
    }
    let (moved, fill) = match op {
        Binary::AShr => (high.ashr(count), high.ashr(31)),
        _ => (high >> count, zero),
    };
    select(is_far, [moved, fill], [low >> count | high << 1 << rest, moved])
}

fn compare<'w>(op: Compare, a: Halves<'w>, b: Halves<'w>) -> Word<'w> {
    let of_low = match op {
        Eq | Ne => return ((a[0] ^ b[0]) | (a[1] ^ b[1])).compare(op, 0),
        ULe | SLe => ULe,
        _ => ULt,
    };
    a[1].compare(Eq, b[1]).select(a[0].compare(of_low, b[0]), a[1].compare(op, b[1]))
}
