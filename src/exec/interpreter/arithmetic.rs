//! Steps for pure operations. The common ones are vector loops, and the rest use `ir::evaluate`.

use bytemuck::Pod;

use super::machine::{LANES, lanes};
use super::registers::Register;
use super::{Step, Writer, is_wide, step};
use crate::ir::evaluate::{self, evaluate};
use crate::ir::{Binary, Compare, Convert, Op, Type, Unary, Value};

/// The greatest float that an `i32` holds.
const MAX_SIGNED: f32 = 2147483520.0;

impl Writer<'_> {
    pub(super) fn arithmetic(&self, value: Value) -> Step {
        let inst = &self.function[value];
        let from = self.function[inst.args[0]].ty;
        let op = match inst.op {
            Op::MulAdd if self.has_fma => Op::Fma,
            Op::Contractible(op) => Op::Binary(op),
            op => op,
        };
        let vector = match op {
            Op::Unary(op) => self.unary(value, op),
            Op::Binary(op) => self.binary(value, op),
            Op::Compare(op) => self.compare(value, op, from),
            Op::Convert(op) => self.convert(value, op, from),
            Op::Select if is_wide(inst.ty) => Some(self.select::<u64>(value)),
            Op::Select => Some(self.select::<u32>(value)),
            _ if inst.ty != Type::F32 => None,
            Op::Fma => self.map(value, |[a, b, c]: [f32; 3]| a.mul_add(b, c)),
            _ => self.map(value, |[a, b, c]: [f32; 3]| a * b + c),
        };
        vector.unwrap_or_else(|| self.lane_by_lane(value, op, from))
    }

    fn unary(&self, value: Value, op: Unary) -> Option<Step> {
        match (op, self.function[value].ty) {
            (Unary::FNeg, Type::F32) => self.map(value, |[a]: [f32; 1]| -a),
            (Unary::FAbs, Type::F32) => self.map(value, |[a]: [f32; 1]| a.abs()),
            (Unary::Sqrt, Type::F32) => self.map(value, |[a]: [f32; 1]| a.sqrt()),
            (Unary::Floor, Type::F32) => self.map(value, |[a]: [f32; 1]| a.floor()),
            (Unary::Ceil, Type::F32) => self.map(value, |[a]: [f32; 1]| a.ceil()),
            (Unary::Trunc, Type::F32) => self.map(value, |[a]: [f32; 1]| a.trunc()),
            (Unary::RoundEven, Type::F32) => self.map(value, |[a]: [f32; 1]| a.round_ties_even()),
            _ => None,
        }
    }

    fn binary(&self, value: Value, op: Binary) -> Option<Step> {
        use {Binary::*, Type::*};
        macro_rules! of {
            ($ty:ty, $formula:expr) => {
                self.map(value, |[a, b]: [$ty; 2]| ($formula)(a, b))
            };
        }
        match (op, self.function[value].ty) {
            (Add, I32) => of!(u32, u32::wrapping_add),
            (Sub, I32) => of!(u32, u32::wrapping_sub),
            (Mul, I32) => of!(u32, u32::wrapping_mul),
            (Shl, I32) => of!(u32, u32::wrapping_shl),
            (LShr, I32) => of!(u32, u32::wrapping_shr),
            (AShr, I32) => of!(i32, |a: i32, b| a.wrapping_shr(b as u32)),
            (UMin, I32) => of!(u32, u32::min),
            (UMax, I32) => of!(u32, u32::max),
            (SMin, I32) => of!(i32, i32::min),
            (SMax, I32) => of!(i32, i32::max),
            (UMulHigh, I32) => of!(u32, |a, b| ((u64::from(a) * u64::from(b)) >> 32) as u32),
            (UAddSat, I32) => of!(u32, u32::saturating_add),
            (SDot2, I32) => of!(i32, |a: i32, b: i32| {
                (i32::from(a as i16) * i32::from(b as i16)).wrapping_add((a >> 16) * (b >> 16))
            }),
            (And, Bool | I8 | I16 | I32) => of!(u32, |a, b| a & b),
            (Or, Bool | I8 | I16 | I32) => of!(u32, |a, b| a | b),
            (Xor, Bool | I8 | I16 | I32) => of!(u32, |a, b| a ^ b),
            (Add, I64) => of!(u64, u64::wrapping_add),
            (Mul, I64) => of!(u64, u64::wrapping_mul),
            (FAdd, F32) => of!(f32, |a, b| a + b),
            (FSub, F32) => of!(f32, |a, b| a - b),
            (FMul, F32) => of!(f32, |a, b| a * b),
            (FDiv, F32) => of!(f32, |a, b| a / b),
            (FMin, F32) => of!(f32, |a, b| if a < b { a } else { b }),
            (FMax, F32) => of!(f32, |a, b| if a > b { a } else { b }),
            (NMin, F32) => of!(f32, |a, b: f32| if (a < b) | b.is_nan() { a } else { b }),
            (NMax, F32) => of!(f32, |a, b: f32| if (a > b) | b.is_nan() { a } else { b }),
            _ => None,
        }
    }

    fn compare(&self, value: Value, op: Compare, from: Type) -> Option<Step> {
        use {Compare::*, Type::*};
        macro_rules! of {
            ($ty:ty, $operator:tt) => {
                self.map(value, |[a, b]: [$ty; 2]| u32::from(a $operator b))
            };
        }
        match (op, from) {
            (Eq, I64) => of!(u64, ==),
            (Ne, I64) => of!(u64, !=),
            (_, I64 | F64) => None,
            (Eq, _) => of!(u32, ==),
            (Ne, _) => of!(u32, !=),
            (ULt, _) => of!(u32, <),
            (ULe, _) => of!(u32, <=),
            (SLt, I32) => of!(i32, <),
            (SLe, I32) => of!(i32, <=),
            (SLt | SLe, _) => None,
            (FEq, _) => of!(f32, ==),
            (FNe, _) => of!(f32, !=),
            (FLt, _) => of!(f32, <),
            (FLe, _) => of!(f32, <=),
        }
    }

    fn convert(&self, value: Value, op: Convert, from: Type) -> Option<Step> {
        use {Convert::*, Type::*};
        let to = self.function[value].ty;
        let kept = to.mask() as u32;
        match (op, from, to) {
            (ZeroExtend, ..) => self.map(value, |[a]: [u32; 1]| u64::from(a)),
            (Truncate, I64, _) => self.map(value, move |[a]: [u64; 1]| a as u32 & kept),
            (Truncate, ..) => self.map(value, move |[a]: [u32; 1]| a & kept),
            (SignExtend, I8, I32) => self.map(value, |[a]: [u32; 1]| i32::from(a as i8)),
            (SignedToFloat, I32, F32) => self.map(value, |[a]: [i32; 1]| a as f32),
            (UnsignedToFloat, I8 | I16 | I32, F32) => self.map(value, |[a]: [u32; 1]| a as f32),
            (FloatToSigned, F32, I32) => self.map(value, |[a]: [f32; 1]| saturate(a)),
            (HalfToFloat, ..) => self.map(value, |[a]: [u32; 1]| half_to_float(a)),
            _ => None,
        }
    }

    /// Applies a formula to each lane. `A` and `R` are as wide as the operands and the result.
    fn map<A: Pod, R: Pod, const N: usize>(
        &self,
        value: Value,
        formula: impl Fn([A; N]) -> R + Send + Sync + 'static,
    ) -> Option<Step> {
        let (result, operands) = (self.registers.of(value), self.operands::<N>(value));
        Some(step(
            #[inline(always)]
            move |machine| {
                let varies = operands.iter().fold(false, |any, &it| any | machine.varies(it));
                machine.define(
                    result,
                    varies,
                    #[inline(always)]
                    |machine, chunk| {
                        let mut rows = [[A::zeroed(); LANES]; N];
                        for (row, operand) in rows.iter_mut().zip(operands) {
                            *row = machine.get(operand, chunk);
                        }
                        lanes(|lane| formula(std::array::from_fn(|at| rows[at][lane])))
                    },
                );
            },
        ))
    }

    fn select<T: Pod>(&self, value: Value) -> Step {
        let (result, [condition, first, second]) = (self.registers.of(value), self.operands(value));
        step(
            #[inline(always)]
            move |machine| {
                if !machine.varies(condition) {
                    let holds = machine.lane(condition, 0) != 0;
                    return machine.copy(result, if holds { first } else { second });
                }
                machine.define(
                    result,
                    true,
                    #[inline(always)]
                    |machine, chunk| {
                        let holds = machine.get::<u32>(condition, chunk);
                        let (a, b) = (machine.get::<T>(first, chunk), machine.get(second, chunk));
                        lanes(|lane| {
                            std::hint::select_unpredictable(holds[lane] != 0, a[lane], b[lane])
                        })
                    },
                );
            },
        )
    }

    fn lane_by_lane(&self, value: Value, op: Op, from: Type) -> Step {
        let (inst, result) = (&self.function[value], self.registers.of(value));
        let operand = |at: usize| self.registers.of(inst.args[at.min(inst.args.len() - 1)]);
        let (ty, operands): (_, [Register; 3]) = (inst.ty, std::array::from_fn(operand));
        let formula = move |[a, b, c]: [u64; 3]| match op {
            Op::Binary(op) => evaluate::binary(op, ty, a, b),
            Op::MulAdd => {
                evaluate::binary(Binary::FAdd, ty, evaluate::binary(Binary::FMul, ty, a, b), c)
            }
            _ => evaluate(op, ty, from, &[a, b, c]).expect("arithmetic"),
        };
        Box::new(move |machine| {
            if !operands.iter().any(|&operand| machine.varies(operand)) {
                let bits = formula(operands.map(|operand| machine.lane(operand, 0)));
                return machine.fill(result, bits);
            }
            machine.define_bits(result, true, |machine, chunk| {
                let [a, b, c] = operands.map(|operand| machine.get_bits(operand, chunk));
                lanes(|lane| formula([a[lane], b[lane], c[lane]]))
            });
        })
    }
}

/// `a as i32`, in a form that is vectorised.
#[inline(always)]
fn saturate(a: f32) -> i32 {
    let low = if a > i32::MIN as f32 { a } else { i32::MIN as f32 };
    // SAFETY: the number is within the range of an `i32`, and not NaN.
    let inside = unsafe { (if low < MAX_SIGNED { low } else { MAX_SIGNED }).to_int_unchecked() };
    let number = if a > MAX_SIGNED { i32::MAX } else { inside };
    if a.is_nan() { 0 } else { number }
}

#[inline(always)]
fn half_to_float(half: u32) -> u32 {
    let (sign, magnitude) = ((half & 0x8000) << 16, half & 0x7FFF);
    let normal = (magnitude << 13) + ((127 - 15) << 23);
    let finite = match magnitude < 0x400 {
        true => (magnitude as i32 as f32 / (1 << 24) as f32).to_bits(),
        false => normal,
    };
    let quiet = u32::from(magnitude > 0x7C00) << 22;
    sign | if magnitude < 0x7C00 { finite } else { normal | 0x7F80_0000 | quiet }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_conversions_agree_with_the_definitions() {
        for half in 0..=u16::MAX {
            assert_eq!(half_to_float(half.into()), half::f16::from_bits(half).to_f32().to_bits());
        }
        let edges = [MAX_SIGNED, MAX_SIGNED.next_up(), f32::INFINITY, f32::NAN, 0.9, 0.0];
        for number in edges.into_iter().flat_map(|number| [number, -number]) {
            assert_eq!(saturate(number), number as i32);
        }
    }
}
