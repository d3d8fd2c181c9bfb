//! Evaluates `OpSpecConstantOp`.

use half::{bf16, f16};
use rspirv::spirv::Op;

use super::constants::{sign_extend, truncate};
use super::{
    ConstantId, FloatControls, Id, Module, Problem, Scalar, TypeId, TypeKind, invalid, limits,
};

impl Module {
    /// `words` are an opcode and all the operands that its grammar requires.
    pub(super) fn evaluate(&mut self, ty: TypeId, words: &[u32]) -> Result<ConstantId, Problem> {
        let op = Op::from_u32(words[0]).ok_or_else(|| invalid!("the operation is unknown"))?;
        match (op, &words[1..]) {
            (Op::CompositeExtract, [composite, path @ ..]) => {
                let (mut found, mut constant) = self.constant(*composite)?;
                for &index in path {
                    found = self.part_type(found, index)?;
                    constant = self.constant_part(constant, index);
                }
                self.check_interchangeable(found, ty).map(|()| constant)
            }
            (Op::CompositeInsert, [object, composite, path @ ..]) => {
                self.insert(ty, *object, *composite, path)
            }
            (Op::VectorShuffle, [first, second, picks @ ..]) => {
                self.shuffle(ty, [*first, *second], picks)
            }
            (Op::Select, &[condition, yes, no]) => self.select(ty, condition, [no, yes]),
            (Op::CooperativeMatrixLengthKHR, &[matrix]) => match self[self.ty(matrix)?] {
                TypeKind::CooperativeMatrix(matrix) => self.add_vector(ty, &[matrix.length.into()]),
                _ => Err(invalid!("type %{matrix} is not a cooperative matrix")),
            },
            (_, &[operand]) => self.componentwise(op, ty, [operand; 2]),
            (_, &[left, right]) => self.componentwise(op, ty, [left, right]),
            _ => Err(not_allowed(op)),
        }
    }

    fn insert(
        &mut self,
        mut ty: TypeId,
        object: Id,
        composite: Id,
        path: &[u32],
    ) -> Result<ConstantId, Problem> {
        let mut constant = self.typed_constant(composite, ty)?;
        let mut levels = Vec::new();
        for &index in path {
            levels.push((constant, self.part_count(ty).unwrap_or(0), index));
            ty = self.part_type(ty, index)?;
            constant = self.constant_part(constant, index);
        }
        let mut changed = self.typed_constant(object, ty)?;
        for &(outer, count, index) in levels.iter().rev() {
            limits::CONSTITUENTS.check(count.into())?;
            let part = |at| if at == index { changed } else { self.constant_part(outer, at) };
            changed = self.add_composite((0..count).map(part).collect())?;
        }
        Ok(changed)
    }

    fn shuffle(&mut self, ty: TypeId, from: [Id; 2], picks: &[u32]) -> Result<ConstantId, Problem> {
        let pool = [self.vector_constant(from[0])?.1, self.vector_constant(from[1])?.1].concat();
        let picked = picks.iter().map(|&pick| match pool.get(pick as usize) {
            Some(&bits) => Ok(bits),
            None if pick == u32::MAX => Ok(0),
            None => Err(invalid!("its vectors have no component {pick}")),
        });
        self.add_vector(ty, &picked.collect::<Result<Vec<_>, _>>()?)
    }

    fn select(&mut self, ty: TypeId, condition: Id, arms: [Id; 2]) -> Result<ConstantId, Problem> {
        let arms = [self.typed_constant(arms[0], ty)?, self.typed_constant(arms[1], ty)?];
        match self.vector_constant(condition)? {
            (Scalar::Bool, choices) if choices.len() == 1 => Ok(arms[choices[0] as usize]),
            (Scalar::Bool, choices) if self.part_count(ty) == Some(choices.len() as u32) => {
                let parts =
                    (0..).zip(choices).map(|(at, c)| self.constant_part(arms[c as usize], at));
                self.add_composite(parts.collect())
            }
            _ => Err(invalid!("%{condition} is not a condition for this type")),
        }
    }

    /// An operation with one operand gets it twice.
    fn componentwise(&mut self, op: Op, ty: TypeId, ids: [Id; 2]) -> Result<ConstantId, Problem> {
        let ((from, left), (_, right)) =
            (self.vector_constant(ids[0])?, self.vector_constant(ids[1])?);
        let to = self.components(ty).map_or(from, |(scalar, _)| scalar);
        let results = left.iter().zip(&right).map(|(&a, &b)| match op {
            Op::FConvert => Ok(convert_float(a, [from, to], self.float_controls)),
            _ => compute(op, from, a, b),
        });
        self.add_vector(ty, &results.collect::<Result<Vec<_>, _>>()?)
    }

    /// The components of a scalar or a vector.
    fn vector_constant(&self, id: Id) -> Result<(Scalar, Vec<u64>), Problem> {
        let (ty, constant) = self.constant(id)?;
        let (scalar, count) =
            self.components(ty).ok_or_else(|| invalid!("%{id} is not a scalar or a vector"))?;
        Ok((
            scalar,
            (0..count).map(|at| self.constant_bits(self.constant_part(constant, at))).collect(),
        ))
    }

    fn add_vector(&mut self, ty: TypeId, components: &[u64]) -> Result<ConstantId, Problem> {
        let Some((scalar, _)) = self.components(ty).filter(|c| c.1 as usize == components.len())
        else {
            return Err(invalid!("its result type does not fit its operands"));
        };
        let parts: Vec<_> =
            components.iter().map(|&c| self.add_scalar(truncate(c, scalar))).collect();
        if let [only] = parts[..] { Ok(only) } else { self.add_composite(parts) }
    }
}

/// One component of the result, which may have stray high bits.
fn compute(op: Op, from: Scalar, a: u64, b: u64) -> Result<u64, Problem> {
    let bits = from.bits();
    let (signed_a, signed_b) = (sign_extend(a, bits), sign_extend(b, bits));
    // As at run time, a divisor of 0 counts as 1, and shift counts wrap.
    let (divisor, signed_divisor) = if signed_b == 0 { (1, 1) } else { (b, signed_b) };
    let shift = b % u64::from(bits);
    Ok(match op {
        Op::UConvert => a,
        Op::SConvert => signed_a as u64,
        Op::QuantizeToF16 => quantize_to_half(f32::from_bits(a as u32)).to_bits().into(),
        Op::SNegate => a.wrapping_neg(),
        Op::Not => !a,
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a / divisor,
        Op::UMod => a % divisor,
        Op::SDiv => signed_a.wrapping_div(signed_divisor) as u64,
        Op::SRem => signed_a.wrapping_rem(signed_divisor) as u64,
        Op::SMod => match signed_a.wrapping_rem(signed_divisor) {
            rest if rest != 0 && (rest < 0) != (signed_divisor < 0) => {
                (rest + signed_divisor) as u64
            }
            rest => rest as u64,
        },
        Op::ShiftLeftLogical => a << shift,
        Op::ShiftRightLogical => a >> shift,
        Op::ShiftRightArithmetic => (signed_a >> shift) as u64,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseXor => a ^ b,
        Op::LogicalNot => (a == 0).into(),
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual | Op::LogicalNotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        Op::SLessThan => (signed_a < signed_b).into(),
        Op::SLessThanEqual => (signed_a <= signed_b).into(),
        Op::SGreaterThan => (signed_a > signed_b).into(),
        Op::SGreaterThanEqual => (signed_a >= signed_b).into(),
        _ => return Err(not_allowed(op)),
    })
}

fn not_allowed(op: Op) -> Problem {
    invalid!("a shader cannot use Op{op:?} in a specialisation constant")
}

pub(super) fn float_value(value: u64, bits: u32) -> f64 {
    match bits {
        16 => f16::from_bits(value as u16).to_f64(),
        32 => f32::from_bits(value as u32).into(),
        _ => f64::from_bits(value),
    }
}

fn convert_float(bits: u64, [from, to]: [Scalar; 2], controls: FloatControls) -> u64 {
    let value_of = |bits: u64, scalar: Scalar| match scalar {
        Scalar::BFloat16 => bf16::from_bits(bits as u16).to_f64(),
        _ => float_value(bits, scalar.bits()),
    };
    let flushed = |value: f64, scalar: Scalar| {
        let smallest = match scalar.bits() {
            16 => f16::MIN_POSITIVE.to_f64(),
            32 => f32::MIN_POSITIVE.into(),
            _ => f64::MIN_POSITIVE,
        };
        if controls.flushes(scalar) && value.abs() < smallest {
            0f64.copysign(value)
        } else {
            value
        }
    };
    let value = flushed(flushed(value_of(bits, from), from), to);
    let nearest = match to {
        Scalar::BFloat16 => bf16::from_f64(value).to_bits().into(),
        _ => float_bits(value, to.bits()),
    };
    nearest - u64::from(controls.truncates(to) && value_of(nearest, to).abs() > value.abs())
}

fn float_bits(value: f64, bits: u32) -> u64 {
    match bits {
        // This conversion reads only the high word, so the low one must break a tie from there.
        16 => {
            let sticky = u64::from(value.to_bits() as u32 != 0) << 32;
            f16::from_f64_const(f64::from_bits(value.to_bits() | sticky)).to_bits().into()
        }
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// `OpQuantizeToF16` flushes what would be a denormal half.
fn quantize_to_half(value: f32) -> f32 {
    let half = f16::from_f32(value).to_f32();
    if half.abs() < f16::MIN_POSITIVE.to_f32() { 0f32.copysign(value) } else { half }
}
