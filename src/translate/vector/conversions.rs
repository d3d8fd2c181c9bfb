//! Conversions between the types of numbers.

use super::Simd;
use crate::ir::evaluate::float_bits;
use crate::ir::{Binary, Convert, Type};
use crate::llvm_wrap::Opcode::*;
use crate::llvm_wrap::RealPredicate::*;
use crate::llvm_wrap::{self as llvm};

/// Tells an AVX-512 instruction to round as all others do.
const CURRENT_ROUNDING: u32 = 4;

impl<'m> Simd<'m> {
    pub(super) fn convert(
        &self,
        op: Convert,
        x: llvm::Value<'m>,
        from: Type,
        to: Type,
    ) -> llvm::Value<'m> {
        let (b, ty) = (self.b, x.ty().with_element(self.scalar_type(to)));
        let half = x.ty().with_element(b.module.float_type(16));
        match op {
            Convert::ZeroExtend | Convert::Truncate => b.resize(x, to.bits(), false),
            Convert::SignExtend => b.resize(x, to.bits(), true),
            Convert::Bitcast => b.bitcast(x, ty),
            Convert::SignedToFloat => b.cast(LLVMSIToFP, x, ty),
            Convert::UnsignedToFloat => b.cast(LLVMUIToFP, x, ty),
            Convert::FloatToSigned => self.saturate(x, from, to, true),
            Convert::FloatToUnsigned => self.saturate(x, from, to, false),
            Convert::FloatResize if to == Type::F64 => b.cast(LLVMFPExt, x, ty),
            Convert::FloatResize => b.cast(LLVMFPTrunc, x, ty),
            Convert::HalfToFloat => b.cast(LLVMFPExt, b.bitcast(x, half), ty),
            Convert::FloatToHalf => b.bitcast(b.cast(LLVMFPTrunc, x, half), ty),
        }
    }

    /// Float to integer. LLVM's own saturating conversion takes x86's vectors apart.
    fn saturate(&self, x: llvm::Value<'m>, from: Type, to: Type, signed: bool) -> llvm::Value<'m> {
        let b = self.b;
        if self.isa.x86
            && (from, to) == (Type::F32, Type::I32)
            && let Some(words) = self.saturate_words(x, signed)
        {
            return words;
        }
        if self.isa.neon() && from.bits() == to.bits() {
            let name = if signed { "llvm.fptosi.sat" } else { "llvm.fptoui.sat" };
            return b.intrinsic(name, &[x.ty().with_int(to.bits()), x.ty()], &[x]);
        }
        let greatest = to.mask() >> u32::from(signed);
        let beyond = float_bits(from, greatest as f64 + 1.0);
        let least = float_bits(from, if signed { -(greatest as f64 + 1.0) } else { 0.0 });
        let number = if signed { b.select(b.fcmp(LLVMRealORD, x, x), x, x.like(0)) } else { x };
        let raised = self.binary(Binary::FMax, number, x.like(least));
        let clamped = self.binary(Binary::FMin, raised, x.like(beyond - 1));
        let opcode = if signed || to.bits() < 32 { LLVMFPToSI } else { LLVMFPToUI };
        let whole =
            b.resize(b.cast(opcode, clamped, x.ty().with_int(to.bits().max(32))), to.bits(), false);
        let digits = if from == Type::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        match to.bits() <= digits {
            true => whole,
            false => b.select(b.fcmp(LLVMRealOGE, x, x.like(beyond)), whole.like(greatest), whole),
        }
    }

    /// x86's own conversions give one value for all that is out of range, which is right at one end.
    fn saturate_words(&self, x: llvm::Value<'m>, signed: bool) -> Option<llvm::Value<'m>> {
        let (b, lanes) = (self.b, x.ty().lanes()?.min(self.isa.registers.lanes));
        let convert = |floats: llvm::Value<'m>| match lanes {
            16 => {
                let name = if signed { "cvttps2dq" } else { "cvttps2udq" };
                let (unused, all) = (floats.ty().with_int(32).zero(), b.module.int_type(16).ones());
                let args = [floats, unused, all, b.u32(CURRENT_ROUNDING)];
                b.intrinsic(&format!("llvm.x86.avx512.mask.{name}.512"), &[], &args)
            }
            8 => b.intrinsic("llvm.x86.avx.cvtt.ps2dq.256", &[], &[floats]),
            _ => b.intrinsic("llvm.x86.sse2.cvttps2dq", &[], &[floats]),
        };
        let convert = |x| b.concat(&Vec::from_iter(b.split(x, lanes).into_iter().map(convert)));
        if !signed {
            return (lanes == 16).then(|| convert(self.binary(Binary::FMax, x, x.like(0))));
        }
        let (whole, beyond) = (convert(x), x.like(float_bits(Type::F32, 2f64.powi(31))));
        let is_above = b.fcmp(LLVMRealOGE, x, beyond);
        let whole = match self.isa.avx512 {
            true => b.select(is_above, whole.like(i32::MAX as u64), whole),
            false => b.xor(whole, b.resize(is_above, 32, true)),
        };
        Some(b.select(b.fcmp(LLVMRealORD, x, x), whole, whole.like(0)))
    }
}
