//! Operands and results that are numbers or booleans, or vectors or matrices of them.

use super::footprints::ir_type;
use super::values::Scalars;
use super::{Result, Translator};
use crate::ir::maths::{self, Rounding};
use crate::ir::{Expr, Type};
use crate::spirv_parse::{Id, Instruction, Scalar, TypeId, TypeKind, invalid};

impl<'b> Translator<'b> {
    /// The component type of a scalar, a vector or a matrix.
    pub(super) fn scalar_of(&self, ty: TypeId) -> Option<Scalar> {
        match self.module[ty] {
            TypeKind::CooperativeMatrix(matrix) => Some(matrix.scalar),
            TypeKind::Matrix { column, .. } => {
                self.module.components(column).map(|(scalar, _)| scalar)
            }
            _ => self.module.components(ty).map(|(scalar, _)| scalar),
        }
    }

    /// The components of an operand, with their type.
    pub(super) fn numbers(&self, id: Id) -> Result<(Scalar, Scalars<'b>)> {
        let value = self.value(id)?;
        let scalar = self
            .scalar_of(value.ty)
            .ok_or_else(|| invalid!("%{id} is not a scalar or a vector"))?;
        Ok((scalar, self.flatten(&value)?))
    }

    pub(super) fn integers(&self, id: Id) -> Result<Scalars<'b>> {
        match self.numbers(id)? {
            (Scalar::Int { .. }, components) => Ok(components),
            _ => Err(invalid!("%{id} is not of an integer type")),
        }
    }

    pub(super) fn booleans(&self, id: Id) -> Result<Scalars<'b>> {
        match self.numbers(id)? {
            (Scalar::Bool, components) => Ok(components),
            _ => Err(invalid!("%{id} is not of a boolean type")),
        }
    }

    /// Halves are widened to `F32`.
    pub(super) fn floats(&self, id: Id) -> Result<Scalars<'b>> {
        match self.flushed_operand(id)? {
            (Scalar::Float { bits: 16 }, halves) => Ok(map(&halves, Expr::half_to_float)),
            (Scalar::BFloat16, halves) => Ok(map(&halves, maths::bfloat_to_single)),
            (Scalar::Float { .. }, components) => Ok(components),
            _ => Err(invalid!("%{id} is not of a float type")),
        }
    }

    pub(super) fn integer(&self, id: Id) -> Result<Expr<'b>> {
        single(id, &self.integers(id)?)
    }

    pub(super) fn boolean(&self, id: Id) -> Result<Expr<'b>> {
        single(id, &self.booleans(id)?)
    }

    /// The component type of an instruction's result.
    pub(super) fn result_scalar(&self, inst: &Instruction) -> Result<Scalar> {
        self.scalar_of(self.result_type(inst)?)
            .ok_or_else(|| invalid!("its result is not a scalar or a vector"))
    }

    pub(super) fn integer_result(&self, inst: &Instruction) -> Result<Type> {
        match self.result_scalar(inst)? {
            scalar @ Scalar::Int { .. } => Ok(ir_type(scalar)),
            _ => Err(invalid!("its result is not of an integer type")),
        }
    }

    /// Defines a result that was computed from [`Self::floats`], and rounds it if it is of halves.
    pub(super) fn define_floats(&mut self, inst: &Instruction, results: Scalars<'b>) -> Result<()> {
        let scalar = self.result_scalar(inst)?;
        let truncates = self.fast_math.controls.truncates(scalar);
        let rounding = if truncates { Rounding::TowardZero } else { Rounding::NearestEven };
        let round = |x: Expr<'b>| match (scalar, x.ty()) {
            (Scalar::Float { bits: 16 }, Type::F32) => maths::to_half(x, rounding),
            (Scalar::BFloat16, Type::F32) => maths::to_bfloat(x, rounding),
            _ => x,
        };
        self.define_scalars(inst, map(&results, round))
    }
}

/// The only component of the operand `id`.
pub fn single<'b>(id: Id, components: &[Expr<'b>]) -> Result<Expr<'b>> {
    match components {
        &[only] => Ok(only),
        _ => Err(invalid!("%{id} is not a scalar")),
    }
}

pub fn map<'b>(
    components: &[Expr<'b>],
    operation: impl FnMut(Expr<'b>) -> Expr<'b>,
) -> Scalars<'b> {
    components.iter().copied().map(operation).collect()
}

/// Combines two operands, which must have the same number and type of components.
pub fn zip<'b>(
    left: &[Expr<'b>],
    right: &[Expr<'b>],
    operation: impl Fn(Expr<'b>, Expr<'b>) -> Expr<'b>,
) -> Result<Scalars<'b>> {
    check_same_types(left, right)?;
    Ok(left.iter().zip(right).map(|(&a, &b)| operation(a, b)).collect())
}

pub fn check_same_types(left: &[Expr], right: &[Expr]) -> Result<()> {
    match left.iter().map(|x| x.ty()).eq(right.iter().map(|x| x.ty())) {
        true => Ok(()),
        false => Err(invalid!("its operands are of different types")),
    }
}

/// Folds the components of a scalar or a vector from the left.
pub fn reduce<'b>(
    components: &[Expr<'b>],
    operation: impl Fn(Expr<'b>, Expr<'b>) -> Expr<'b>,
) -> Expr<'b> {
    components[1..].iter().copied().fold(components[0], operation)
}
