//! The exact meaning of the arithmetic operations, on zero-extended bit patterns.

use half::f16;
use smallvec::SmallVec;

use super::{Binary, Compare, Convert, Op, Scan, Type, Unary};

/// The result of `op` with type `ty`, whose first operand has type `from`; `None` if it is not
/// arithmetic, or depends on the CPU.
pub fn evaluate(op: Op, ty: Type, from: Type, args: &[u64]) -> Option<u64> {
    let bits = match op {
        Op::Const(bits) => bits,
        Op::Unary(op) => unary(op, ty, args[0]),
        Op::Binary(op) | Op::Contractible(op) => binary(op, ty, args[0], args[1]),
        Op::Compare(op) => compare(op, from, args[0], args[1]).into(),
        Op::Convert(op) => convert(op, ty, from, args[0]),
        Op::Select => args[if args[0] != 0 { 1 } else { 2 }],
        Op::Fma if ty == Type::F32 => {
            let [a, b, c] = [0, 1, 2].map(|i| f32::from_bits(args[i] as u32));
            a.mul_add(b, c).to_bits().into()
        }
        Op::Fma => float(ty, args[0]).mul_add(float(ty, args[1]), float(ty, args[2])).to_bits(),
        _ => return None,
    };
    Some(bits & ty.mask())
}

/// The number that a float of type `ty` stands for.
pub fn float(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// `value` rounded to a float of type `ty`. For the basic operations on `F32`, computing in `f64`
/// and rounding again gives the correctly rounded result.
pub fn float_bits(ty: Type, value: f64) -> u64 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

fn unary(op: Unary, ty: Type, a: u64) -> u64 {
    let sign = 1 << (ty.bits() - 1);
    let through = |function: fn(f64) -> f64| float_bits(ty, function(float(ty, a)));
    match op {
        Unary::FNeg => a ^ sign,
        Unary::FAbs => a & !sign,
        Unary::Sqrt => through(f64::sqrt),
        Unary::Floor => through(f64::floor),
        Unary::Ceil => through(f64::ceil),
        Unary::Trunc => through(f64::trunc),
        Unary::RoundEven => through(f64::round_ties_even),
        Unary::CountOnes => a.count_ones().into(),
        Unary::LeadingZeros => (a.leading_zeros() - (64 - ty.bits())).into(),
        Unary::TrailingZeros => a.trailing_zeros().min(ty.bits()).into(),
        Unary::ReverseBits => a.reverse_bits() >> (64 - ty.bits()),
    }
}

/// The result of a binary operation.
pub fn binary(op: Binary, ty: Type, a: u64, b: u64) -> u64 {
    use Binary::*;
    let (sa, sb) = (ty.signed(a), ty.signed(b));
    let (fa, fb) = (float(ty, a), float(ty, b));
    let count = b % u64::from(ty.bits());
    let divisor = if sb == 0 { 1 } else { sb };
    let first_if = |condition| if condition { a } else { b };
    let dot = |part: Type, a_signed, b_signed| {
        let read = |bits: u64, signed| match signed {
            true => part.signed(bits),
            false => (bits & part.mask()) as i64,
        };
        let shifts = (0..32).step_by(part.bits() as usize);
        shifts.map(|by| read(a >> by, a_signed) * read(b >> by, b_signed)).sum::<i64>() as u64
    };
    let bits = match op {
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        UMulHigh => ((u128::from(a) * u128::from(b)) >> ty.bits()) as u64,
        SMulHigh => ((i128::from(sa) * i128::from(sb)) >> ty.bits()) as u64,
        UDiv => a / b.max(1),
        URem => a % b.max(1),
        SDiv => sa.wrapping_div(divisor) as u64,
        SRem => sa.wrapping_rem(divisor) as u64,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << count,
        LShr => a >> count,
        AShr => (sa >> count) as u64,
        UMin => a.min(b),
        UMax => a.max(b),
        SMin => first_if(sa < sb),
        SMax => first_if(sa > sb),
        UAddSat => a.saturating_add(b).min(ty.mask()),
        SAddSat => {
            let most = (ty.mask() >> 1) as i64;
            sa.saturating_add(sb).clamp(!most, most) as u64
        }
        SDot4 => dot(Type::I8, true, true),
        UDot4 => dot(Type::I8, false, false),
        SUDot4 => dot(Type::I8, true, false),
        SDot2 => dot(Type::I16, true, true),
        FAdd => float_bits(ty, fa + fb),
        FSub => float_bits(ty, fa - fb),
        FMul => float_bits(ty, fa * fb),
        FDiv => float_bits(ty, fa / fb),
        FMin => first_if(fa < fb),
        FMax => first_if(fa > fb),
        NMin => first_if(fa < fb || fb.is_nan()),
        NMax => first_if(fa > fb || fb.is_nan()),
    };
    bits & ty.mask()
}

/// Each lane's result of a scan over a subgroup, whose inactive lanes are `None`. The order in which
/// floats are combined is part of the meaning.
pub fn scan(op: Binary, scan: Scan, ty: Type, operands: &[Option<u64>]) -> SmallVec<[u64; 64]> {
    let (identity, neutral) = op.identity(ty).zip(op.neutral(ty)).expect("an operation of scans");
    let mut lanes: SmallVec<[_; 64]> = operands.iter().map(|it| it.unwrap_or(neutral)).collect();
    let cluster = if let Scan::Reduce(cluster) = scan { cluster as usize } else { lanes.len() };
    for distance in (0..cluster.ilog2()).map(|step| 1 << step) {
        for low in (0..lanes.len()).filter(|at| at & distance == 0) {
            let high = low | distance;
            match scan {
                Scan::Reduce(_) => {
                    lanes[high] = binary(op, ty, lanes[low], lanes[high]);
                    lanes[low] = lanes[high];
                }
                _ => lanes[high] = binary(op, ty, lanes[low | (distance - 1)], lanes[high]),
            }
        }
    }
    if scan == Scan::Exclusive {
        let first = operands.iter().position(Option::is_some).unwrap_or(0);
        lanes.rotate_right(1);
        lanes[..=first].fill(identity);
    }
    lanes
}

fn compare(op: Compare, ty: Type, a: u64, b: u64) -> bool {
    match op {
        Compare::Eq => a == b,
        Compare::Ne => a != b,
        Compare::ULt => a < b,
        Compare::ULe => a <= b,
        Compare::SLt => ty.signed(a) < ty.signed(b),
        Compare::SLe => ty.signed(a) <= ty.signed(b),
        Compare::FEq => float(ty, a) == float(ty, b),
        Compare::FNe => float(ty, a) != float(ty, b),
        Compare::FLt => float(ty, a) < float(ty, b),
        Compare::FLe => float(ty, a) <= float(ty, b),
    }
}

fn convert(op: Convert, to: Type, from: Type, a: u64) -> u64 {
    match op {
        Convert::ZeroExtend | Convert::Truncate | Convert::Bitcast => a,
        Convert::SignExtend => from.signed(a) as u64,
        // Through f64, a 64-bit integer would be rounded twice.
        Convert::SignedToFloat if to == Type::F32 => (from.signed(a) as f32).to_bits().into(),
        Convert::UnsignedToFloat if to == Type::F32 => (a as f32).to_bits().into(),
        Convert::SignedToFloat => (from.signed(a) as f64).to_bits(),
        Convert::UnsignedToFloat => (a as f64).to_bits(),
        Convert::FloatToSigned => {
            let most = (to.mask() >> 1) as i64;
            (float(from, a) as i64).clamp(!most, most) as u64
        }
        Convert::FloatToUnsigned => (float(from, a) as u64).min(to.mask()),
        Convert::FloatResize => float_bits(to, float(from, a)),
        Convert::HalfToFloat => f16::from_bits(a as u16).to_f32().to_bits().into(),
        Convert::FloatToHalf => f16::from_f32(f32::from_bits(a as u32)).to_bits().into(),
    }
}
