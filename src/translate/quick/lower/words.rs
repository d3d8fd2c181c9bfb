//! Arithmetic on types of up to 32 bits. A narrow integer is held zero-extended.

use super::writer::Word;
use crate::ir::Compare::{FEq, FLe, FLt, FNe, SLe, SLt, ULe};
use crate::ir::{Binary, Convert, Op, Type, Unary};
use crate::translate::quick::steps::{Operation, Rounding, Width};

pub const SIGN: u32 = 1 << 31;
const TWO_TO_31: f32 = SIGN as f32;

/// `op` has the type `ty`, and its first operand the type `from`.
pub fn apply<'w>(op: Op, ty: Type, from: Type, x: &[Word<'w>]) -> Word<'w> {
    if let Some(operation) = float_operation(op) {
        return x[0].w.compute(operation, x);
    }
    match op {
        Op::Unary(op) => unary(op, ty, x[0]),
        Op::Binary(op) => binary(op, ty, x[0], x[1]),
        Op::Compare(op @ (SLt | SLe)) => signed(x[0], from).compare(op, signed(x[1], from)),
        Op::Compare(op) => x[0].compare(op, x[1]),
        Op::Convert(op) => convert(op, ty, from, x[0]),
        Op::Select => x[0].select(x[1], x[2]),
        _ => unreachable!("{op:?} is not arithmetic"),
    }
}

/// The step for an operation on floats, if it is one step. A CPU with quick code fuses.
pub fn float_operation(op: Op) -> Option<Operation> {
    Some(match op {
        Op::Unary(Unary::Sqrt) => Operation::Sqrt,
        Op::Unary(Unary::Floor) => Operation::Round(Rounding::Down),
        Op::Unary(Unary::Ceil) => Operation::Round(Rounding::Up),
        Op::Unary(Unary::Trunc) => Operation::Round(Rounding::ToZero),
        Op::Unary(Unary::RoundEven) => Operation::Round(Rounding::Even),
        Op::Binary(Binary::FAdd) => Operation::FAdd,
        Op::Binary(Binary::FSub) => Operation::FSub,
        Op::Binary(Binary::FMul) => Operation::FMul,
        Op::Binary(Binary::FDiv) => Operation::FDiv,
        Op::Binary(Binary::FMin) => Operation::FMin,
        Op::Binary(Binary::FMax) => Operation::FMax,
        Op::Fma | Op::MulAdd => Operation::Fma,
        _ => return None,
    })
}

/// The bits of a word that a type has.
pub fn cut(x: Word<'_>, ty: Type) -> Word<'_> {
    x & ty.mask() as u32
}

pub fn signed(x: Word<'_>, ty: Type) -> Word<'_> {
    let unused = 32 - ty.bits();
    (x << unused).ashr(unused)
}

fn unary(op: Unary, ty: Type, x: Word<'_>) -> Word<'_> {
    match op {
        Unary::FNeg => x ^ SIGN,
        Unary::FAbs => x & !SIGN,
        Unary::CountOnes => count_ones(x),
        Unary::LeadingZeros => {
            x.w.word(ty.bits())
                - count_ones([1, 2, 4, 8, 16].into_iter().fold(x, |x, by| x | x >> by))
        }
        Unary::TrailingZeros => count_ones(cut((x - 1).without(x), ty)),
        Unary::ReverseBits => {
            let swap = |x, by: u32| swap_fields(x, by);
            [1, 2, 4, 8, 16].into_iter().fold(x, swap) >> (32 - ty.bits())
        }
        _ => unreachable!("{op:?} is one step"),
    }
}

/// Every other field of so many bits, starting with the lowest.
fn low_fields(bits: u32) -> u32 {
    u32::MAX / ((1 << bits) + 1)
}

fn swap_fields(x: Word<'_>, bits: u32) -> Word<'_> {
    (x & low_fields(bits)) << bits | x >> bits & low_fields(bits)
}

fn count_ones(x: Word<'_>) -> Word<'_> {
    let pairs = x - (x >> 1 & low_fields(1));
    let nibbles = (pairs & low_fields(2)) + (pairs >> 2 & low_fields(2));
    (((nibbles + (nibbles >> 4)) & low_fields(4)) * 0x0101_0101) >> 24
}

fn binary<'w>(op: Binary, ty: Type, a: Word<'w>, b: Word<'w>) -> Word<'w> {
    use Binary::*;
    let (bits, most) = (ty.bits(), ty.mask() as u32);
    let count = || b & (bits - 1);
    let as_signed = |operation| signed(a, ty).binary(operation, signed(b, ty));
    let sign = |x: Word<'w>| x.ashr(31);
    match op {
        Add => cut(a + b, ty),
        Sub => cut(a - b, ty),
        Mul => cut(a * b, ty),
        UMulHigh if bits < 32 => (a * b) >> bits,
        UMulHigh => mul_high(a, b),
        SMulHigh if bits < 32 => cut(as_signed(Operation::Mul) >> bits, ty),
        SMulHigh => mul_high(a, b) - (sign(a) & b) - (sign(b) & a),
        UDiv => divide(a, b.umax(1))[0],
        URem => divide(a, b.umax(1))[1],
        SDiv | SRem => {
            let (a, b) = (signed(a, ty), signed(b, ty));
            let with_sign = |x: Word<'w>, sign: Word<'w>| (x ^ sign) - sign;
            let [quotient, rest] = divide(with_sign(a, sign(a)), with_sign(b, sign(b)).umax(1));
            cut(
                if op == SDiv {
                    with_sign(quotient, sign(a ^ b))
                } else {
                    with_sign(rest, sign(a))
                },
                ty,
            )
        }
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => cut(a << count(), ty),
        LShr => a >> count(),
        AShr => cut(signed(a, ty).ashr(count()), ty),
        UMin => a.umin(b),
        UMax => a.umax(b),
        SMin => cut(as_signed(Operation::SMin), ty),
        SMax => cut(as_signed(Operation::SMax), ty),
        UAddSat if bits < 32 => (a + b).umin(most),
        UAddSat => a.saturating_add(b),
        SAddSat if bits < 32 => clamp_signed(as_signed(Operation::Add), ty),
        SAddSat => {
            let sum = a + b;
            sign((a ^ sum) & (b ^ sum)).select(sign(a) ^ !SIGN, sum)
        }
        SDot4 | UDot4 | SUDot4 => {
            let (a, b) = (widen_bytes(a, op != UDot4), widen_bytes(b, op == SDot4));
            a[0].binary(Operation::SDot2, b[0]) + a[1].binary(Operation::SDot2, b[1])
        }
        SDot2 => a.binary(Operation::SDot2, b),
        NMin => b.compare(FNe, b).select(a, a.binary(Operation::FMin, b)),
        NMax => b.compare(FNe, b).select(a, a.binary(Operation::FMax, b)),
        _ => unreachable!("{op:?} is one step"),
    }
}

fn clamp_signed(x: Word<'_>, ty: Type) -> Word<'_> {
    let most = ty.mask() as u32 >> 1;
    cut(x.binary(Operation::SMin, most).binary(Operation::SMax, !most), ty)
}

/// The high word of the unsigned product.
pub fn mul_high<'w>(a: Word<'w>, b: Word<'w>) -> Word<'w> {
    if a.width().max(b.width()) == Width::Word {
        let [a, b] = [a, b].map(|word| word.binary(Operation::Join, 0));
        return ((a * b) >> 32).unary(Operation::Low);
    }
    let odd = |x: Word<'w>| if x.width() == Width::Word { x } else { x.unary(Operation::OddLanes) };
    let is_odd = a.w.pattern(|lane| (lane & 1).wrapping_neg());
    is_odd.select(odd(a).binary(Operation::MulEven, odd(b)), odd(a.binary(Operation::MulEven, b)))
}

/// The quotient and the remainder, by a divisor that is not zero. Vectors have no such instruction,
/// so they multiply by a little less than 2^32 / divisor, and then mend the quotient.
fn divide<'w>(x: Word<'w>, divisor: Word<'w>) -> [Word<'w>; 2] {
    let w = x.w;
    let (quotient, most_error) = match (x.width(), divisor.width()) {
        (Width::Word, Width::Word) => (x.binary(Operation::UDiv, divisor), 0),
        (_, Width::Word) => (mul_high(x, w.word(u32::MAX).binary(Operation::UDiv, divisor)), 1),
        _ => {
            // The numerator allows for both roundings. One step of Newton's method follows.
            let numerator = w.word((2.0 * TWO_TO_31 - 512.0).to_bits());
            let rough = to_unsigned(numerator.binary(Operation::FDiv, unsigned_to_float(divisor)));
            (mul_high(x, rough + mul_high(rough, (w.word(0) - divisor) * rough)), 2)
        }
    };
    (0..most_error).fold([quotient, x - quotient * divisor], |[quotient, rest], _| {
        let is_short = divisor.compare(ULe, rest);
        [quotient - is_short, rest - (is_short & divisor)]
    })
}

/// The even and the odd bytes of a word, extended to its halves.
fn widen_bytes(x: Word<'_>, is_signed: bool) -> [Word<'_>; 2] {
    [x, x >> 8].map(|x| {
        let bytes = x & low_fields(8);
        if is_signed { bytes | ((bytes & 0x0080_0080) * 0x1FE) } else { bytes }
    })
}

fn convert(op: Convert, to: Type, from: Type, x: Word<'_>) -> Word<'_> {
    match op {
        Convert::ZeroExtend if from == Type::Bool => x & 1,
        Convert::ZeroExtend | Convert::Bitcast => x,
        Convert::SignExtend => cut(signed(x, from), to),
        Convert::Truncate => cut(x, to),
        Convert::SignedToFloat => signed(x, from).unary(Operation::SignedToFloat),
        Convert::UnsignedToFloat if from.bits() < 32 => x.unary(Operation::SignedToFloat),
        Convert::UnsignedToFloat => unsigned_to_float(x),
        Convert::FloatToSigned => {
            let is_too_great = x.w.word(TWO_TO_31.to_bits()).compare(FLe, x);
            let whole = (x.unary(Operation::FloatToSigned) ^ is_too_great) & x.compare(FEq, x);
            if to.bits() < 32 { clamp_signed(whole, to) } else { whole }
        }
        Convert::FloatToUnsigned if to.bits() < 32 => to_unsigned(x).umin(to.mask() as u32),
        Convert::FloatToUnsigned => to_unsigned(x),
        Convert::HalfToFloat => x.unary(Operation::HalfToFloat),
        Convert::FloatToHalf => x.unary(Operation::FloatToHalf),
        Convert::FloatResize => unreachable!("one of its types has 64 bits"),
    }
}

/// Both halves convert exactly, so only their sum is rounded.
fn unsigned_to_float(x: Word<'_>) -> Word<'_> {
    let [high, low] = [x >> 16, x & 0xFFFF].map(|half| half.unary(Operation::SignedToFloat));
    x.w.compute(Operation::Fma, &[high, x.w.word(65536f32.to_bits()), low])
}

fn to_unsigned(x: Word<'_>) -> Word<'_> {
    let x = x.binary(Operation::FMax, 0.0);
    let [low, high] =
        [x, x.binary(Operation::FSub, TWO_TO_31)].map(|it| it.unary(Operation::FloatToSigned));
    let is_too_great = x.w.word((2.0 * TWO_TO_31).next_down().to_bits()).compare(FLt, x);
    // From 2^31 on, `low` is that number.
    low | (low.ashr(31) & high) | is_too_great
}
