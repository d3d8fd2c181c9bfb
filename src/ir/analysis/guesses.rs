//! Values that are linear in most vectors, though not in all: an index that is clamped, wrapped,
//! split into row and column, or scaled by a stride that is usually 1. A few scalar tests then tell
//! whether a vector is one of the usual ones.
//!
//! A counter is guessed too after a loop whose lanes usually leave together, since the next loop often
//! goes on from it, to do what an unrolled one has left.

use rustc_hash::FxHashMap;

use super::linear::Offsets;
use super::{Shape, Shapes};
use crate::ir::{Binary, Compare, Function, Op, Regions, Type, Value};

/// A guess that rests on more instructions than this is not made.
const MAX_STEPS: u32 = 48;
/// Lanes further apart than this are not reasoned about.
const MAX_SPAN: u32 = 1 << 12;

/// What must hold for one instruction to act on all lanes as it does on lane 0, given that its
/// operands are as guessed. `span` is the greatest offset of the operand that is not uniform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    None,
    /// It is a phi, and its lanes are equal.
    AllEqual,
    /// This operand is 1.
    IsOne(usize),
    /// The condition of a select has this value.
    Chooses(bool),
    /// The lanes of this operand do not wrap, and the other operand is not among them.
    Apart {
        lanes: usize,
        span: u32,
        signed: bool,
    },
    /// A minimum or a maximum: the lanes of this operand do not wrap, and the other operand clamps
    /// none of them.
    Unclamped {
        lanes: usize,
        span: u32,
        signed: bool,
    },
    /// The first operand's lanes are not negative and do not wrap, and lane 0 is a multiple of this.
    Aligned {
        divisor: u32,
        span: u32,
    },
    /// They are not negative and do not wrap, and all have the same quotient.
    SameQuotient {
        span: u32,
    },
}

#[derive(Clone)]
pub struct Guess {
    /// What each lane adds to lane 0. They are all zero unless it is an `I32`.
    pub offsets: Offsets,
    pub test: Test,
    steps: u32,
}

pub struct Guesses(FxHashMap<Value, Guess>);

impl Guesses {
    pub fn new(function: &Function, regions: &Regions, shapes: &Shapes, lanes: u32) -> Self {
        let mut this = Self(FxHashMap::default());
        for (value, inst) in function.iter() {
            if inst.op == Op::Phi && this.is_likely_uniform(function, regions, shapes, value) {
                let offsets = Offsets::from_elem(0, lanes as usize);
                this.0.insert(value, Guess { offsets, test: Test::AllEqual, steps: 1 });
            }
            let is_arithmetic = inst.op.is_pure() && inst.op.memory().is_none();
            if !is_arithmetic
                || inst.ty.is_float()
                || !matches!(shapes.of(value), Shape::Varying { .. })
            {
                continue;
            }
            let likely = |&arg: &Value| match shapes.offsets(arg) {
                Some((offsets, run)) => (run == lanes).then_some((offsets, 0)),
                None => this.get(arg).map(|guess| (&guess.offsets[..], guess.steps)),
            };
            let Some((operands, steps)) =
                inst.args.iter().map(likely).collect::<Option<(Vec<_>, Vec<_>)>>()
            else {
                continue;
            };
            let steps = 1 + steps.iter().sum::<u32>();
            if let Some((offsets, test)) =
                guess(function, value, &operands).filter(|_| steps <= MAX_STEPS)
            {
                this.0.insert(value, Guess { offsets, test, steps });
            }
        }
        this
    }

    pub fn get(&self, value: Value) -> Option<&Guess> {
        self.0.get(&value)
    }

    fn is_likely_uniform(
        &self,
        function: &Function,
        regions: &Regions,
        shapes: &Shapes,
        phi: Value,
    ) -> bool {
        if function[phi].ty != Type::I32 || !matches!(shapes.of(phi), Shape::Varying { .. }) {
            return false;
        }
        let is_flat = |value| {
            matches!(shapes.of(value), Shape::Uniform(_))
                || self.get(value).is_some_and(|it| it.offsets.iter().all(|&offset| offset == 0))
        };
        let region = regions.phi_region(phi);
        let mut inputs = regions.phi_inputs(function, phi);
        if function[region].op == Op::Loop {
            let counts = |next: Value| {
                let (op, args) = (function[next].op, &function[next].args);
                op == Op::Binary(Binary::Add) && args[0] == phi && is_flat(args[1])
            };
            return inputs.all(|input| if input < phi { is_flat(input) } else { counts(input) });
        }
        let &[exit] = regions.exits(region) else { return false };
        let branch = &function[regions.parent(exit)];
        branch.op == Op::If && is_flat(branch.args[0]) && inputs.all(is_flat)
    }
}

/// What the second operand of a division, a right shift or a mask of low bits divides by.
pub fn constant_divisor(op: Binary, bits: u64) -> Option<u32> {
    match op {
        Binary::LShr | Binary::AShr => Some(1 << (bits % 32)),
        Binary::And => (bits as u32).checked_add(1).filter(|divisor| divisor.is_power_of_two()),
        _ => Some(bits as u32).filter(|&divisor| divisor != 0),
    }
}

fn guess(function: &Function, value: Value, operands: &[&[u32]]) -> Option<(Offsets, Test)> {
    use Binary::*;
    let inst = &function[value];
    let is_flat = |offsets: &[u32]| offsets.iter().all(|&offset| offset == 0);
    let flat = Offsets::from_elem(0, operands.first()?.len());
    let Some(lanes) = operands.iter().position(|offsets| !is_flat(offsets)) else {
        return Some((flat, Test::None));
    };
    let (own, is_alone) =
        (operands[lanes], operands[lanes + 1..].iter().all(|other| is_flat(other)));
    let map = |change: &dyn Fn(u32) -> u32| own.iter().map(|&offset| change(offset)).collect();
    let span = own.iter().copied().max().filter(|&span| span <= MAX_SPAN);
    let constant = inst.args.get(1).and_then(|&arg| function.constant(arg));
    Some(match (inst.op, constant) {
        (Op::Binary(op @ (Add | Sub)), _) => {
            let apply = if op == Add { u32::wrapping_add } else { u32::wrapping_sub };
            (operands[0].iter().zip(operands[1]).map(|(&a, &b)| apply(a, b)).collect(), Test::None)
        }
        (Op::Select, _) if operands[1] == operands[2] => (own.into(), Test::None),
        _ if !is_alone => return None,
        (Op::Select, _) => (own.into(), Test::Chooses(lanes == 1)),
        (Op::Binary(Mul), Some(factor)) => {
            (map(&|offset| offset.wrapping_mul(factor as u32)), Test::None)
        }
        (Op::Binary(Shl), Some(count)) => (map(&|offset| offset << (count % 32)), Test::None),
        (Op::Binary(Mul), None) => (own.into(), Test::IsOne(1 - lanes)),
        (Op::Binary(op @ (UMin | UMax | SMin | SMax)), _) => {
            (own.into(), Test::Unclamped { lanes, span: span?, signed: matches!(op, SMin | SMax) })
        }
        (Op::Compare(op), _) => (
            flat,
            Test::Apart { lanes, span: span?, signed: matches!(op, Compare::SLt | Compare::SLe) },
        ),
        (Op::Binary(op @ (UDiv | SDiv | URem | SRem | LShr | AShr | And)), _)
            if lanes == 0 && inst.ty == Type::I32 =>
        {
            let (span, is_remainder) = (span?, matches!(op, URem | SRem | And));
            let divisor = match constant {
                Some(bits) => constant_divisor(op, bits).filter(|&divisor| divisor <= 1 << 30)?,
                None if matches!(op, LShr | AShr | And) => return None,
                None => u32::MAX,
            };
            match (divisor > span, is_remainder) {
                (true, true) => (own.into(), Test::SameQuotient { span }),
                (true, false) => (flat, Test::SameQuotient { span }),
                _ if !divisor.is_power_of_two() => return None,
                (false, true) => (map(&|offset| offset % divisor), Test::Aligned { divisor, span }),
                (false, false) => {
                    (map(&|offset| offset / divisor), Test::Aligned { divisor, span })
                }
            }
        }
        _ => return None,
    })
}
