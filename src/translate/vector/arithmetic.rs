//! Arithmetic, the same for scalars and vectors. No input gives poison, a trap or a library call.

use super::{Emitter, Simd};
use crate::ir::{Binary, Compare, Op, Type, Unary, Value};
use crate::llvm_wrap::IntPredicate::*;
use crate::llvm_wrap::Opcode::*;
use crate::llvm_wrap::RealPredicate::*;
use crate::llvm_wrap::{self as llvm};

impl<'m> Emitter<'m> {
    pub(super) fn arithmetic(&mut self, value: Value) -> llvm::Value<'m> {
        use Binary::*;
        let inst = &self.function[value];
        if let (Op::Binary(op @ (UDiv | SDiv | URem | SRem)), Type::I32) = (inst.op, inst.ty)
            && let [x, y] = inst.args[..]
            && self.analyses.is_uniform(y)
            && self.function.constant(y).is_none()
            && !self.analyses.is_scalar(value)
        {
            let (x, y) = (self.vector(x), self.get(y));
            return self.simd.divide_by_scalar(op, x, y);
        }
        if let Some(result) = self.half_arithmetic(value) {
            return result;
        }
        let mut operand = |(index, &arg): (usize, &Value)| match inst.op {
            Op::Select if index == 0 && self.analyses.is_uniform(arg) => self.get(arg),
            _ => self.get_like(arg, value),
        };
        let x: smallvec::SmallVec<[_; 3]> =
            inst.args.iter().enumerate().map(&mut operand).collect();
        self.apply(value, &x)
    }

    /// Does what an instruction does, to these operands.
    pub(super) fn apply(&self, value: Value, x: &[llvm::Value<'m>]) -> llvm::Value<'m> {
        let (b, inst) = (self.b, &self.function[value]);
        match inst.op {
            Op::Unary(op) => self.simd.unary(op, x[0]),
            Op::Binary(op @ (Binary::SDot4 | Binary::UDot4 | Binary::SUDot4)) => {
                let are_small = [0, 1].map(|at| self.analyses.has_small_bytes(inst.args[at]));
                self.simd.dot_of_known_bytes(op, [x[0], x[1]], are_small)
            }
            Op::Binary(op) => self.simd.binary(op, x[0], x[1]),
            Op::Compare(op) => self.simd.compare(op, x[0], x[1]),
            Op::Convert(op) => self.simd.convert(op, x[0], self.function[inst.args[0]].ty, inst.ty),
            Op::Select => self.simd.select(x[0], x[1], x[2]),
            Op::Fma => b.generic("llvm.fma", x),
            op => unreachable!("{op:?} is removed by an earlier pass"),
        }
    }
}

impl<'m> Simd<'m> {
    pub(super) fn unary(&self, op: Unary, x: llvm::Value<'m>) -> llvm::Value<'m> {
        let b = self.b;
        let zero_is_poison = b.module.int_type(1).zero();
        let name = match op {
            Unary::FNeg => return b.fneg(x),
            Unary::LeadingZeros => return b.generic("llvm.ctlz", &[x, zero_is_poison]),
            Unary::TrailingZeros => return b.generic("llvm.cttz", &[x, zero_is_poison]),
            Unary::FAbs => "llvm.fabs",
            Unary::Sqrt => "llvm.sqrt",
            Unary::Floor => "llvm.floor",
            Unary::Ceil => "llvm.ceil",
            Unary::Trunc => "llvm.trunc",
            Unary::RoundEven => "llvm.roundeven",
            Unary::CountOnes => return self.count_ones(x),
            Unary::ReverseBits => "llvm.bitreverse",
        };
        b.generic(name, &[x])
    }

    pub(super) fn binary(
        &self,
        op: Binary,
        x: llvm::Value<'m>,
        y: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        use Binary::*;
        let (b, bits) = (self.b, x.ty().element_bits());
        let count = || b.and(y, y.like((bits - 1).into()));
        let first_if = |condition| b.select(condition, x, y);
        let first_if_or_nan =
            |condition| first_if(self.logic(LLVMOr, condition, b.fcmp(LLVMRealUNO, y, y)));
        match op {
            Add => b.add(x, y),
            Sub => b.sub(x, y),
            Mul => b.mul(x, y),
            UMulHigh | SMulHigh => {
                let [x, y] = [x, y].map(|value| b.resize(value, 2 * bits, op == SMulHigh));
                b.resize(b.lshr(b.mul(x, y), x.like(bits.into())), bits, false)
            }
            UDiv | SDiv | URem | SRem => self.divide(op, x, y),
            And => self.logic(LLVMAnd, x, y),
            Or => self.logic(LLVMOr, x, y),
            Xor => self.logic(LLVMXor, x, y),
            Shl => b.shl(x, count()),
            LShr => b.lshr(x, count()),
            AShr => b.ashr(x, count()),
            UMin => b.generic("llvm.umin", &[x, y]),
            UMax => b.generic("llvm.umax", &[x, y]),
            SMin => b.generic("llvm.smin", &[x, y]),
            SMax => b.generic("llvm.smax", &[x, y]),
            UAddSat => b.generic("llvm.uadd.sat", &[x, y]),
            SAddSat => b.generic("llvm.sadd.sat", &[x, y]),
            SDot4 | UDot4 | SUDot4 | SDot2 => self.dot_product(op, x, y),
            FAdd => b.binary(LLVMFAdd, x, y),
            FSub => b.binary(LLVMFSub, x, y),
            FMul => b.binary(LLVMFMul, x, y),
            FDiv => b.binary(LLVMFDiv, x, y),
            FMin => first_if(b.fcmp(LLVMRealOLT, x, y)),
            FMax => first_if(b.fcmp(LLVMRealOGT, x, y)),
            NMin => first_if_or_nan(b.fcmp(LLVMRealOLT, x, y)),
            NMax => first_if_or_nan(b.fcmp(LLVMRealOGT, x, y)),
        }
    }

    pub(super) fn compare(
        &self,
        op: Compare,
        x: llvm::Value<'m>,
        y: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        let b = self.b;
        match op {
            Compare::Ne if x.ty().element_bits() == 1 => self.logic(LLVMXor, x, y),
            Compare::Eq if x.ty().element_bits() == 1 => b.not(self.logic(LLVMXor, x, y)),
            Compare::Eq => b.icmp(LLVMIntEQ, x, y),
            Compare::Ne => b.icmp(LLVMIntNE, x, y),
            Compare::ULt => b.icmp(LLVMIntULT, x, y),
            Compare::ULe => b.icmp(LLVMIntULE, x, y),
            Compare::SLt => b.icmp(LLVMIntSLT, x, y),
            Compare::SLe => b.icmp(LLVMIntSLE, x, y),
            Compare::FEq => b.fcmp(LLVMRealOEQ, x, y),
            Compare::FNe => b.fcmp(LLVMRealUNE, x, y),
            Compare::FLt => b.fcmp(LLVMRealOLT, x, y),
            Compare::FLe => b.fcmp(LLVMRealOLE, x, y),
        }
    }
}
