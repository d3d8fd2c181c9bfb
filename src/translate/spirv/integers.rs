//! Integer arithmetic, comparisons and bit operations.

use rspirv::spirv::Op;

use super::numbers::{map, zip};
use super::{Result, Translator};
use crate::ir::{Binary, Expr};
use crate::spirv_parse::Instruction;

/// An operation on two scalars of one type.
pub type Operation = for<'b> fn(Expr<'b>, Expr<'b>) -> Expr<'b>;

/// What an instruction does to each pair of components, if it takes two operands of one integer type.
pub fn binary(op: Op) -> Option<Operation> {
    Some(match op {
        Op::IAdd => |a, b| a + b,
        Op::ISub => |a, b| a - b,
        Op::IMul => |a, b| a * b,
        Op::UDiv => |a, b| a.udiv(b),
        Op::SDiv => |a, b| a.sdiv(b),
        Op::UMod => |a, b| a.urem(b),
        Op::SRem => |a, b| a.srem(b),
        Op::SMod => |a, b| signed_modulo(a, b),
        Op::BitwiseAnd => |a, b| a & b,
        Op::BitwiseOr => |a, b| a | b,
        Op::BitwiseXor => |a, b| a ^ b,
        Op::IEqual => |a, b| a.eq(b),
        Op::INotEqual => |a, b| a.ne(b),
        Op::ULessThan => |a, b| a.ult(b),
        Op::ULessThanEqual => |a, b| a.ule(b),
        Op::UGreaterThan => |a, b| a.ugt(b),
        Op::UGreaterThanEqual => |a, b| a.uge(b),
        Op::SLessThan => |a, b| a.slt(b),
        Op::SLessThanEqual => |a, b| a.sle(b),
        Op::SGreaterThan => |a, b| a.sgt(b),
        Op::SGreaterThanEqual => |a, b| a.sge(b),
        _ => return None,
    })
}

/// The remainder that has the sign of the divisor.
fn signed_modulo<'b>(dividend: Expr<'b>, divisor: Expr<'b>) -> Expr<'b> {
    if divisor
        .constant()
        .is_some_and(|bits| bits.is_power_of_two() && divisor.ty().signed(bits) > 0)
    {
        return dividend & (divisor - 1);
    }
    let rest = dividend.srem(divisor);
    (rest.ne(0) & (rest ^ divisor).slt(0)).select(rest + divisor, rest)
}

impl<'b> Translator<'b> {
    pub(super) fn integer_unary(&mut self, inst: &Instruction) -> Result<()> {
        let ty = self.integer_result(inst)?;
        let results = map(&self.integers(inst.operands[0])?, |x| match inst.op {
            Op::SNegate => -x,
            Op::Not => !x,
            Op::BitReverse => x.reverse_bits(),
            _ => x.count_ones().resize_unsigned(ty),
        });
        self.define_scalars(inst, results)
    }

    /// `OpMatrixTimesScalar`, of a cooperative matrix.
    pub(super) fn scale_integers(&mut self, inst: &Instruction) -> Result<()> {
        let components = self.integers(inst.operands[0])?;
        let factors = vec![self.integer(inst.operands[1])?; components.len()];
        self.define_scalars(inst, zip(&components, &factors, |x, factor| x * factor)?)
    }

    /// The count may be of another width.
    pub(super) fn shift(&mut self, inst: &Instruction) -> Result<()> {
        let values = self.integers(inst.operands[0])?;
        let counts = map(&self.integers(inst.operands[1])?, |n| n.resize_unsigned(values[0].ty()));
        let op = match inst.op {
            Op::ShiftLeftLogical => Binary::Shl,
            Op::ShiftRightLogical => Binary::LShr,
            _ => Binary::AShr,
        };
        let results = zip(&values, &counts, |value, count| value.binary(op, count))?;
        self.define_scalars(inst, self.suspect(inst, results)?)
    }

    pub(super) fn bit_field(&mut self, inst: &Instruction) -> Result<()> {
        let bases = self.integers(inst.operands[0])?;
        let (ty, last) = (bases[0].ty(), inst.operands.len() - 1);
        let offset = self.integer(inst.operands[last - 1])?.resize_unsigned(ty);
        let count = self.integer(inst.operands[last])?.resize_unsigned(ty);
        // A shift by the whole width would be one by 0.
        let mask = count.uge(ty.bits()).select(u64::MAX, (count.like(1) << count) - 1);
        let results = match inst.op {
            Op::BitFieldUExtract => map(&bases, |base| base >> offset & mask),
            Op::BitFieldSExtract => map(&bases, |base| {
                let unused = count.like(ty.bits()) - count;
                count.eq(0).select(0, (base << (unused - offset)).sar(unused))
            }),
            _ => zip(&bases, &self.integers(inst.operands[1])?, |base, field| {
                base & !(mask << offset) | (field & mask) << offset
            })?,
        };
        self.define_scalars(inst, results)
    }

    /// The result is a struct of the low parts and the high parts.
    pub(super) fn wide_arithmetic(&mut self, inst: &Instruction) -> Result<()> {
        let (low, high): (Operation, Operation) = match inst.op {
            Op::IAddCarry => (|a, b| a + b, |a, b| (a + b).ult(a).resize_unsigned(a.ty())),
            Op::ISubBorrow => (|a, b| a - b, |a, b| a.ult(b).resize_unsigned(a.ty())),
            Op::UMulExtended => (|a, b| a * b, |a, b| a.binary(Binary::UMulHigh, b)),
            _ => (|a, b| a * b, |a, b| a.binary(Binary::SMulHigh, b)),
        };
        let (left, right) = (self.integers(inst.operands[0])?, self.integers(inst.operands[1])?);
        let mut results = zip(&left, &right, low)?;
        results.extend(zip(&left, &right, high)?);
        self.define_scalars(inst, results)
    }
}
