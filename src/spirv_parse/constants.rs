//! Constants, with their specialised values.

use std::ops::Index;

use rspirv::spirv::{Decoration, Op};

use super::instruction::decode_number;
use super::{
    Declaration, Id, Instruction, Module, Problem, Scalar, Specialization, TypeId, TypeKind,
    invalid, limits,
};

/// Names a [`Constant`] of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConstantId(u32);

impl ConstantId {
    /// [`Constant::Zero`].
    pub const ZERO: Self = Self(0);
}

/// A value that fits the type that it was declared with.
#[derive(Debug)]
pub enum Constant {
    /// The null value of any type.
    Zero,
    /// The bits of a number, zero-extended; 0 or 1 for a boolean. It also stands for a cooperative
    /// matrix that has it in every component.
    Scalar(u64),
    Composite(Vec<ConstantId>),
}

/// A constant that a pipeline may set.
#[derive(Clone, Copy, Debug)]
pub struct SpecConstant {
    pub id: Id,
    pub spec_id: u32,
    pub scalar: Scalar,
    /// Its bits when it is not set.
    pub default: u64,
}

impl Index<ConstantId> for Module {
    type Output = Constant;

    fn index(&self, constant: ConstantId) -> &Constant {
        &self.constants[constant.0 as usize]
    }
}

impl Module {
    /// The type and value of the constant `id`.
    pub fn constant(&self, id: Id) -> Result<(TypeId, ConstantId), Problem> {
        match self.declaration(id) {
            Declaration::Constant(ty, constant) => Ok((ty, constant)),
            _ => Err(invalid!("%{id} is not a constant that is declared earlier")),
        }
    }

    /// The value of `id`, which must be an integer constant.
    pub fn integer_constant(&self, id: Id) -> Result<i128, Problem> {
        let (ty, constant) = self.constant(id)?;
        let value = self.constant_bits(constant);
        match self[ty] {
            TypeKind::Scalar(Scalar::Int { bits, signed: true }) => {
                Ok(sign_extend(value, bits).into())
            }
            TypeKind::Scalar(Scalar::Int { signed: false, .. }) => Ok(value.into()),
            _ => Err(invalid!("%{id} is not an integer")),
        }
    }

    /// The bits of a scalar.
    pub fn constant_bits(&self, constant: ConstantId) -> u64 {
        if let Constant::Scalar(bits) = self[constant] { bits } else { 0 }
    }

    /// A constituent of a composite. A scalar is its own at any index.
    pub fn constant_part(&self, constant: ConstantId, index: u32) -> ConstantId {
        match &self[constant] {
            Constant::Composite(parts) => parts[index as usize],
            _ => constant,
        }
    }

    pub(super) fn declare_constant(
        &mut self,
        inst: &Instruction,
        specialization: &Specialization,
    ) -> Result<Declaration, Problem> {
        let ty = self.ty(inst.result_type)?;
        let constant = match inst.op {
            _ if matches!(self[ty], TypeKind::Foreign(_)) => ConstantId::ZERO,
            Op::ConstantNull | Op::Undef => ConstantId::ZERO,
            Op::ConstantTrue | Op::ConstantFalse | Op::Constant => {
                let (_, bits) = self.literal(ty, inst)?;
                self.add_scalar(bits)
            }
            Op::SpecConstantTrue | Op::SpecConstantFalse | Op::SpecConstant => {
                let bits = self.specialize(ty, inst, specialization)?;
                self.add_scalar(bits)
            }
            Op::ConstantComposite | Op::SpecConstantComposite => self.composite(ty, inst)?,
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                self.replicate(ty, inst.operands[0])?
            }
            Op::ConstantSizeOfEXT => self.add_scalar(crate::abi::heaps::ENCODED_BYTES.into()),
            Op::SpecConstantOp => self.evaluate(ty, inst.operands)?,
            _ => return Ok(Declaration::Other),
        };
        Ok(Declaration::Constant(ty, constant))
    }

    fn literal(&self, ty: TypeId, inst: &Instruction) -> Result<(Scalar, u64), Problem> {
        match (&self[ty], inst.operands) {
            (TypeKind::Scalar(Scalar::Bool), []) => Ok((
                Scalar::Bool,
                matches!(inst.op, Op::ConstantTrue | Op::SpecConstantTrue).into(),
            )),
            (&TypeKind::Scalar(scalar), words @ [_, ..]) if scalar != Scalar::Bool => {
                Ok((scalar, truncate(decode_number(words), scalar)))
            }
            _ => Err(invalid!("its value is not of type %{}", inst.result_type)),
        }
    }

    fn specialize(
        &mut self,
        ty: TypeId,
        inst: &Instruction,
        specialization: &Specialization,
    ) -> Result<u64, Problem> {
        let (scalar, default) = self.literal(ty, inst)?;
        let Some(spec_id) = self.binary.decoration(inst.result, Decoration::SpecId) else {
            return Ok(default);
        };
        self.spec_constants.push(SpecConstant { id: inst.result, spec_id, scalar, default });
        let Some(bytes) = specialization.get(&spec_id) else { return Ok(default) };
        // Programs give a word for a narrower constant, or a byte for a boolean.
        let size = scalar.bits() as usize / 8;
        let least = if scalar == Scalar::Bool { 1 } else { size };
        if !(least..=size.max(4)).contains(&bytes.len()) {
            let given = bytes.len();
            return Err(invalid!(
                "specialisation constant {spec_id} takes {size} bytes, but was given {given}"
            ));
        }
        let bits = bytes.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        Ok(truncate(bits, scalar))
    }

    fn composite(&mut self, ty: TypeId, inst: &Instruction) -> Result<ConstantId, Problem> {
        if let (TypeKind::CooperativeMatrix(matrix), &[every]) = (&self[ty], inst.operands) {
            return self.typed_constant(every, matrix.component);
        }
        let given = inst.operands.len();
        if self.part_count(ty) != Some(given as u32) {
            return Err(invalid!("type %{} does not have {given} constituents", inst.result_type));
        }
        let parts = (0..)
            .zip(inst.operands)
            .map(|(index, &id)| self.typed_constant(id, self.part_type(ty, index)?));
        let parts = parts.collect::<Result<_, _>>()?;
        self.add_composite(parts)
    }

    fn replicate(&mut self, ty: TypeId, id: Id) -> Result<ConstantId, Problem> {
        if let TypeKind::CooperativeMatrix(matrix) = self[ty] {
            return self.typed_constant(id, matrix.component);
        }
        let count = self.part_count(ty).ok_or_else(|| invalid!("its type is not a composite"))?;
        limits::CONSTITUENTS.check(count.into())?;
        let parts = (0..count).map(|index| self.typed_constant(id, self.part_type(ty, index)?));
        let parts = parts.collect::<Result<_, _>>()?;
        self.add_composite(parts)
    }

    /// The constant `id`, which must be of type `ty`.
    pub(super) fn typed_constant(&self, id: Id, ty: TypeId) -> Result<ConstantId, Problem> {
        let (found, constant) = self.constant(id)?;
        self.check_interchangeable(found, ty)?;
        Ok(constant)
    }

    /// Older compilers declare scalars and vectors twice, and mix signed with unsigned ones.
    pub(super) fn check_interchangeable(&self, found: TypeId, ty: TypeId) -> Result<(), Problem> {
        let shape = |ty| self.components(ty).map(|(s, count)| (s == Scalar::Bool, s.bits(), count));
        if found == ty || shape(ty).is_some_and(|expected| shape(found) == Some(expected)) {
            return Ok(());
        }
        let (found, expected) = (self.type_id(found), self.type_id(ty));
        Err(invalid!("a value of type %{found} stands where one of type %{expected} must"))
    }

    pub(super) fn add_scalar(&mut self, bits: u64) -> ConstantId {
        self.add_constant(Constant::Scalar(bits))
    }

    pub(super) fn add_composite(&mut self, parts: Vec<ConstantId>) -> Result<ConstantId, Problem> {
        self.constituents += parts.len();
        limits::CONSTITUENTS.check(self.constituents as u64)?;
        Ok(self.add_constant(Constant::Composite(parts)))
    }

    fn add_constant(&mut self, constant: Constant) -> ConstantId {
        self.constants.push(constant);
        ConstantId(self.constants.len() as u32 - 1)
    }
}

/// Brings `bits` into the form of a [`Constant::Scalar`].
pub(super) fn truncate(bits: u64, scalar: Scalar) -> u64 {
    match scalar {
        Scalar::Bool => u64::from(bits != 0),
        _ => bits & u64::MAX >> (64 - scalar.bits()),
    }
}

pub(super) fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}
