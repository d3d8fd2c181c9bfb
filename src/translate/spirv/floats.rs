//! Float arithmetic, comparisons and linear algebra.

use rspirv::spirv::Op;

use super::integers::Operation;
use super::numbers::{check_same_types, map, reduce, single, zip};
use super::values::Scalars;
use super::{Result, Translator};
use crate::ir::{Binary, Expr, maths};
use crate::spirv_parse::{Id, Instruction, Scalar, TypeKind, invalid};

/// What an instruction does to each pair of components, if it compares floats.
pub fn comparison(op: Op) -> Option<Operation> {
    Some(match op {
        Op::FOrdEqual => |a, b| a.eq(b),
        Op::FOrdNotEqual => |a, b| a.lt(b) | a.gt(b),
        Op::FOrdLessThan => |a, b| a.lt(b),
        Op::FOrdLessThanEqual => |a, b| a.le(b),
        Op::FOrdGreaterThan => |a, b| a.gt(b),
        Op::FOrdGreaterThanEqual => |a, b| a.ge(b),
        Op::FUnordEqual => |a, b| !(a.lt(b) | a.gt(b)),
        Op::FUnordNotEqual => |a, b| a.ne(b),
        Op::FUnordLessThan => |a, b| !a.ge(b),
        Op::FUnordLessThanEqual => |a, b| !a.gt(b),
        Op::FUnordGreaterThan => |a, b| !a.le(b),
        Op::FUnordGreaterThanEqual => |a, b| !a.lt(b),
        _ => return None,
    })
}

/// A scalar, a vector or a matrix, as columns.
struct Matrix<'b> {
    components: Scalars<'b>,
    rows: usize,
}

impl<'b> Matrix<'b> {
    fn columns(&self) -> std::slice::Chunks<'_, Expr<'b>> {
        self.components.chunks(self.rows)
    }

    fn transposed(&self) -> Self {
        let components =
            (0..self.rows).flat_map(|row| self.columns().map(move |column| column[row]));
        Self { components: components.collect(), rows: self.columns().len() }
    }
}

impl<'b> Translator<'b> {
    /// `FAdd`, `FSub` or `FMul`, fusible if the instruction allows that.
    fn float_operation(
        &self,
        inst: &Instruction,
    ) -> impl Fn(Binary, Expr<'b>, Expr<'b>) -> Expr<'b> + use<'b> {
        let arithmetic = self.arithmetic(inst);
        move |op, a, b| arithmetic.apply(op, a, b)
    }

    pub(super) fn float_unary(&mut self, inst: &Instruction) -> Result<()> {
        let id = inst.operands[0];
        let results = match (inst.op, self.numbers(id)?) {
            (Op::FNegate, (Scalar::Float { bits: 16 } | Scalar::BFloat16, halves)) => {
                map(&halves, |half| half ^ 0x8000)
            }
            (Op::FNegate, _) => map(&self.floats(id)?, |x| -x),
            (Op::IsNan, _) => map(&self.floats(id)?, |x| x.ne(x)),
            (Op::IsInf, _) => map(&self.floats(id)?, |x| x.abs().eq(f64::INFINITY)),
            (_, (Scalar::Float { bits: 32 }, floats)) => map(&floats, maths::quantize_to_half),
            _ => return Err(invalid!("%{id} is not of a 32-bit float type")),
        };
        self.define_scalars(inst, results)
    }

    pub(super) fn float_arithmetic(&mut self, inst: &Instruction) -> Result<()> {
        let apply = self.float_operation(inst);
        let (left, right) = (self.floats(inst.operands[0])?, self.floats(inst.operands[1])?);
        let results = zip(&left, &right, |a, b| match inst.op {
            Op::FAdd => apply(Binary::FAdd, a, b),
            Op::FSub => apply(Binary::FSub, a, b),
            Op::FMul => apply(Binary::FMul, a, b),
            Op::FDiv => a / b,
            Op::FRem => maths::frem(a, b),
            _ => maths::fmod(a, b),
        })?;
        self.define_floats(inst, results)
    }

    pub(super) fn scale(&mut self, inst: &Instruction) -> Result<()> {
        if let Scalar::Int { .. } = self.result_scalar(inst)? {
            return self.scale_integers(inst);
        }
        let apply = self.float_operation(inst);
        let components = self.floats(inst.operands[0])?;
        let factor = single(inst.operands[1], &self.floats(inst.operands[1])?)?;
        check_same_types(&components[..1], &[factor])?;
        self.define_floats(inst, map(&components, |x| apply(Binary::FMul, x, factor)))
    }

    /// Each product is one of matrices, with a vector as a column or a row.
    pub(super) fn product(&mut self, inst: &Instruction) -> Result<()> {
        let apply = self.float_operation(inst);
        let (left, right) = (self.matrix(inst.operands[0])?, self.matrix(inst.operands[1])?);
        let (rows, columns) = match inst.op {
            Op::Dot | Op::VectorTimesMatrix => (left, right),
            Op::OuterProduct => (left.transposed(), right.transposed()),
            _ => (left.transposed(), right),
        };
        let mut results = Scalars::new();
        for column in columns.columns() {
            for row in rows.columns() {
                let terms = zip(row, column, |a, b| apply(Binary::FMul, a, b))?;
                results.push(reduce(&terms, |a, b| apply(Binary::FAdd, a, b)));
            }
        }
        self.define_floats(inst, results)
    }

    pub(super) fn transpose(&mut self, inst: &Instruction) -> Result<()> {
        // Halves are only moved, so they keep their bits.
        let components = self.numbers(inst.operands[0])?.1;
        let matrix = Matrix { components, ..self.matrix(inst.operands[0])? };
        self.define_scalars(inst, matrix.transposed().components)
    }

    fn matrix(&self, id: Id) -> Result<Matrix<'b>> {
        let components = self.floats(id)?;
        let columns = match self.module[self.value(id)?.ty] {
            TypeKind::Matrix { count, .. } => count as usize,
            _ => 1,
        };
        Ok(Matrix { rows: components.len() / columns, components })
    }
}
