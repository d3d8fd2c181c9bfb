//! Integer division, for which no CPU has a vector instruction. A divisor of 0 counts as 1.

use super::Simd;
use crate::ir::{Binary, Unary};
use crate::llvm_wrap as llvm;
use crate::llvm_wrap::Opcode::*;

impl<'m> Simd<'m> {
    pub(super) fn divide(
        &self,
        op: Binary,
        x: llvm::Value<'m>,
        y: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        let (b, bits) = (self.b, x.ty().element_bits());
        let signed = matches!(op, Binary::SDiv | Binary::SRem);
        let mut divisor = b.select(b.eq(y, y.like(0)), y.like(1), y);
        let minus_one = b.eq(y, y.ty().ones());
        if signed && minus_one != minus_one.ty().zero() {
            let overflows = b.and(minus_one, b.eq(x, x.like(1 << (bits - 1))));
            divisor = b.select(overflows, y.like(1), divisor);
        }
        // A float with twice the bits divides exactly.
        let quotient = if x.ty().lanes().is_some() && bits <= 32 && !divisor.is_constant() {
            let float = x.ty().with_element(b.module.float_type(2 * bits.max(16)));
            let plain = signed || bits < 32;
            let (there, back) =
                if plain { (LLVMSIToFP, LLVMFPToSI) } else { (LLVMUIToFP, LLVMFPToUI) };
            let [x, y] =
                [x, divisor].map(|value| b.cast(there, b.resize(value, 32, signed), float));
            b.resize(b.cast(back, b.binary(LLVMFDiv, x, y), float.with_int(32)), bits, false)
        } else {
            b.binary(if signed { LLVMSDiv } else { LLVMUDiv }, x, divisor)
        };
        match op {
            Binary::UDiv | Binary::SDiv => quotient,
            _ => b.sub(x, b.mul(quotient, divisor)),
        }
    }

    /// The same for a vector of words and a scalar divisor, such as the size of a tensor. All that follows
    /// from the divisor alone is free to leave the loops, and what stays is a product and shifts.
    pub(super) fn divide_by_scalar(
        &self,
        op: Binary,
        x: llvm::Value<'m>,
        y: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        let (b, splat) = (self.b, |scalar| self.b.splat(scalar, self.lanes));
        let divisor = b.select(b.eq(y, b.u32(0)), b.u32(1), y);
        let quotient = match op {
            Binary::UDiv | Binary::URem => self.unsigned_quotient(x, divisor),
            _ => {
                let sign = |it: llvm::Value<'m>| b.ashr(it, it.like(31));
                let with_sign = |it, sign| b.sub(b.xor(it, sign), sign);
                let [x_size, size] = [x, divisor].map(|it| with_sign(it, sign(it)));
                let signs = b.xor(sign(x), splat(sign(divisor)));
                with_sign(self.unsigned_quotient(x_size, size), signs)
            }
        };
        match op {
            Binary::UDiv | Binary::SDiv => quotient,
            _ => b.sub(x, b.mul(quotient, splat(divisor))),
        }
    }

    /// By Granlund and Montgomery's method. The factor has 33 bits, of which the first is implied.
    fn unsigned_quotient(&self, x: llvm::Value<'m>, divisor: llvm::Value<'m>) -> llvm::Value<'m> {
        let (b, splat) = (self.b, |scalar| self.b.splat(scalar, self.lanes));
        let bits = b.sub(b.u32(32), self.unary(Unary::LeadingZeros, b.sub(divisor, b.u32(1))));
        let long = b.resize(divisor, 64, false);
        let excess = b.sub(b.shl(b.u64(1), b.resize(bits, 64, false)), long);
        // LLVM moves a division of floats out of a loop, but none of integers.
        let double = |it| b.cast(LLVMSIToFP, it, b.module.float_type(64));
        let ratio = b.binary(
            LLVMFMul,
            b.binary(LLVMFDiv, double(excess), double(long)),
            double(b.u64(1 << 32)),
        );
        let estimate = b.cast(LLVMFPToSI, ratio, long.ty());
        let is_rounded_up = b.ult(b.shl(excess, b.u64(32)), b.mul(estimate, long));
        let factor = b.select(is_rounded_up, estimate, b.add(estimate, b.u64(1)));

        let high = self.binary(Binary::UMulHigh, x, splat(b.resize(factor, 32, false)));
        let halving = self.binary(Binary::UMin, bits, b.u32(1));
        let sum = b.add(high, b.lshr(b.sub(x, high), splat(halving)));
        b.lshr(sum, splat(b.sub(bits, halving)))
    }
}
