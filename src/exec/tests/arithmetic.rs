//! Arithmetic against its definition, where it is a formula: most of the quick tier's, and divisions. Their
//! edges are seldom met by random programs.

use std::mem::offset_of;

use fastrand::Rng;

use super::program::Launch;
use super::{dispatching, kernel, run};
use crate::abi::{Resources, Span};
use crate::exec::{Cpu, Timing};
use crate::host::FloatState;
use crate::ir::evaluate::{evaluate, float, float_bits};
use crate::ir::{Binary, Builder, Compare, Convert, Function, Op, Space, Type, Unary, verify};

const INVOCATIONS: u32 = 32;
const GROUPS: u32 = 48;
const TYPES: [Type; 6] = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];

#[test]
fn quick_arithmetic_agrees_with_the_definitions() {
    let _float_state = FloatState::enter();
    let (mut random, mut checked) = (Rng::with_seed(1), 0);
    for (op, ty, from) in operations() {
        let operands: Vec<_> =
            (0..2 * INVOCATIONS * GROUPS).map(|_| edge(&mut random, from)).collect();
        // Whether each operand is the same in a whole workgroup.
        for are_shared in [[false, false], [false, true], [true, false], [true, true]] {
            let Some(function) = applying(op, ty, from, are_shared) else { continue };
            check(&function, Timing::Quick, (op, ty, from), &operands, are_shared);
            checked += 1;
        }
    }
    assert_eq!(checked, 4 * 220);
}

#[test]
fn optimised_division_by_a_shared_word_agrees_with_the_definition() {
    let (_float_state, mut random) = (FloatState::enter(), Rng::with_seed(2));
    for op in [Binary::UDiv, Binary::SDiv, Binary::URem, Binary::SRem].map(Op::Binary) {
        let (word, are_shared) = (Type::I32, [false, true]);
        let function = applying(op, word, word, are_shared).unwrap();
        let mut operands = Vec::new();
        for _ in 0..40 * GROUPS {
            let divisor = edge(&mut random, word);
            for _ in 0..INVOCATIONS {
                let any = edge(&mut random, word);
                let multiple = any - any.checked_rem(divisor).unwrap_or(0);
                let dividend = random.choice([any, multiple, multiple.saturating_sub(1)]).unwrap();
                operands.extend([dividend, divisor]);
            }
        }
        check(&function, Timing::Eager, (op, word, word), &operands, are_shared);
    }
}

/// Each with the types of its result and its operands, whether or not those suit it.
fn operations() -> impl Iterator<Item = (Op, Type, Type)> {
    use {Binary::*, Compare::*, Convert::*, Unary::*};
    let unary = [
        FNeg,
        FAbs,
        Sqrt,
        Floor,
        Ceil,
        Trunc,
        RoundEven,
        CountOnes,
        LeadingZeros,
        TrailingZeros,
        ReverseBits,
    ];
    let binary = [
        Add, Sub, Mul, UMulHigh, SMulHigh, UDiv, SDiv, URem, SRem, And, Or, Xor, Shl, LShr, AShr,
        UMin, UMax, SMin, SMax, UAddSat, SAddSat, SDot4, UDot4, SUDot4, SDot2, FAdd, FSub, FMul,
        FDiv, FMin, FMax, NMin, NMax,
    ];
    let compare = [Eq, Ne, ULt, ULe, SLt, SLe, FEq, FNe, FLt, FLe];
    let convert = [
        ZeroExtend,
        SignExtend,
        Truncate,
        SignedToFloat,
        UnsignedToFloat,
        FloatToSigned,
        FloatToUnsigned,
        FloatResize,
        HalfToFloat,
        FloatToHalf,
    ];
    TYPES.into_iter().flat_map(move |from| {
        let same = unary
            .map(Op::Unary)
            .into_iter()
            .chain(binary.map(Op::Binary))
            .map(move |op| (op, from));
        let others = TYPES.into_iter().filter(move |&ty| ty != from);
        let converted = others.flat_map(move |ty| convert.map(|op| (Op::Convert(op), ty)));
        let all = same.chain(compare.map(|op| (Op::Compare(op), Type::Bool))).chain(converted);
        all.map(move |(op, ty)| (op, ty, from))
    })
}

/// Mostly near a power of two, or a multiple of the number before it.
fn edge(random: &mut Rng, ty: Type) -> u64 {
    let (power, nudge) = (1u64 << random.u32(..64), random.i64(-2..=2) as u64);
    let bits = match (random.u32(..4), ty.is_float()) {
        (0, _) => random.u64(..) >> random.u32(..64),
        (1, true) => {
            float_bits(ty, random.choice([0.0, 0.5, 1.5, 2.5, f64::NAN, f64::INFINITY]).unwrap())
        }
        (1, false) => nudge,
        (_, true) => float_bits(ty, power as f64).wrapping_add(nudge),
        (_, false) => (power >> (64 - ty.bits()) | power).wrapping_add(nudge),
    };
    let sign = if ty.is_float() { 1 << (ty.bits() - 1) } else { u64::MAX };
    (bits ^ if random.u32(..3) == 0 { sign } else { 0 }) & ty.mask()
}

/// `None` if the types do not suit the operation.
fn applying(op: Op, ty: Type, from: Type, are_shared: [bool; 2]) -> Option<Function> {
    let b = Builder::new(INVOCATIONS, INVOCATIONS);
    let buffer = |number: usize| {
        let offset = offset_of!(Resources, sets) + number * size_of::<Span>();
        b.context(size_of::<Resources>()).offset(offset as u32).load_span(Space::Buffer)
    };
    let first = b.group_id(0) * INVOCATIONS;
    let own = first + b.invocation_index();
    let operand = |at: usize| {
        buffer(0)
            .offset(8 * at as u32)
            .index(if are_shared[at] { first } else { own }, 16)
            .load(from)
    };
    let count = if matches!(op, Op::Unary(_) | Op::Convert(_)) { 1 } else { 2 };
    let result = b.push(op, ty, &[operand(0), operand(1)][..count]);
    buffer(1).index(own, 8).store(if ty == Type::Bool {
        result.resize_unsigned(Type::I8)
    } else {
        result
    });
    Some(b.finish()).filter(|function| verify(function, true).is_ok())
}

fn check(
    function: &Function,
    timing: Timing,
    (op, ty, from): (Op, Type, Type),
    operands: &[u64],
    are_shared: [bool; 2],
) {
    let groups = operands.len() as u32 / (2 * INVOCATIONS);
    let launch = Launch { invocations: INVOCATIONS, groups, subgroup_size: None };
    let buffers =
        [bytemuck::cast_slice(operands).to_vec(), vec![0; 4 * operands.len()], Vec::new()];
    for cpu in ["native", "x86-64-v3"].map(Cpu::parse).into_iter().flatten() {
        let kernel = kernel(function.clone(), cpu, timing);
        let [_, results, _] = run(1, &launch, &buffers, dispatching(&kernel));
        for (own, got) in results
            .chunks(8)
            .map(bytemuck::pod_read_unaligned::<u64>)
            .enumerate()
            .take(operands.len() / 2)
        {
            let first = own - own % INVOCATIONS as usize;
            let given =
                [0, 1].map(|at| operands[2 * if are_shared[at] { first } else { own } + at]);
            let expected = evaluate(op, ty, from, &given).unwrap();
            let is_nan = |bits| match op {
                Op::Convert(Convert::FloatToHalf) => bits & 0x7FFF > 0x7C00,
                _ => ty.is_float() && float(ty, bits).is_nan(),
            };
            assert!(
                got == expected || is_nan(got) && is_nan(expected),
                "{op:?} of {from:?} {given:x?} to {ty:?} gives {got:x}, not {expected:x} ({cpu:?}, {are_shared:?})"
            );
        }
    }
}
