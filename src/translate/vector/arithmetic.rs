//! Arithmetic, the same for scalars and vectors. No input gives poison, a trap or a library call.

use super::{Emitter, Simd};
use crate::ir::evaluate::float_bits;
use crate::ir::{Binary, Compare, Convert, Op, Type, Unary, Value};
use crate::llvm_wrap::IntPredicate::*;
use crate::llvm_wrap::Opcode::*;
use crate::llvm_wrap::RealPredicate::*;
use crate::llvm_wrap::{self as llvm};

impl<'m> Emitter<'m> {
    pub(super) fn arithmetic(&mut self, value: Value) -> llvm::Value<'m> {
        let inst = &self.function[value];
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
            Op::Binary(op) => self.simd.binary(op, x[0], x[1]),
            Op::Compare(op) => self.simd.compare(op, x[0], x[1]),
            Op::Convert(op) => self.simd.convert(op, x[0], self.function[inst.args[0]].ty, inst.ty),
            Op::Select => b.select(x[0], x[1], x[2]),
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
            Unary::CountOnes => "llvm.ctpop",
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
        let first_if_or_nan = |condition| first_if(b.or(condition, b.fcmp(LLVMRealUNO, y, y)));
        match op {
            Add => b.add(x, y),
            Sub => b.sub(x, y),
            Mul => b.mul(x, y),
            UMulHigh | SMulHigh => {
                let [x, y] = [x, y].map(|value| b.resize(value, 2 * bits, op == SMulHigh));
                b.resize(b.lshr(b.mul(x, y), x.like(bits.into())), bits, false)
            }
            UDiv | SDiv | URem | SRem => self.divide(op, x, y),
            And => b.and(x, y),
            Or => b.or(x, y),
            Xor => b.xor(x, y),
            Shl => b.shl(x, count()),
            LShr => b.lshr(x, count()),
            AShr => b.ashr(x, count()),
            UMin => b.generic("llvm.umin", &[x, y]),
            UMax => b.generic("llvm.umax", &[x, y]),
            SMin => b.generic("llvm.smin", &[x, y]),
            SMax => b.generic("llvm.smax", &[x, y]),
            UAddSat => b.generic("llvm.uadd.sat", &[x, y]),
            SAddSat => b.generic("llvm.sadd.sat", &[x, y]),
            // Even for one word, the vector instructions are far fewer.
            SDot4 | UDot4 | SUDot4 | SDot2 if self.isa.x86 && x.ty().lanes().is_none() => {
                b.extract(self.binary(op, b.splat(x, 4), b.splat(y, 4)), b.u32(0))
            }
            SDot4 | UDot4 | SUDot4 if self.isa.vnni => {
                // Flipping the top bits changes the sign of one side, and adds what `tops` would.
                let tops = x.like(0x8080_8080);
                match op {
                    SDot4 => {
                        b.sub(self.dot_of_bytes(b.xor(x, tops), y), self.dot_of_bytes(tops, y))
                    }
                    UDot4 => {
                        b.sub(self.dot_of_bytes(x, b.xor(y, tops)), self.dot_of_bytes(x, tops))
                    }
                    _ => self.dot_of_bytes(y, x),
                }
            }
            SDot4 | UDot4 | SUDot4 => {
                let (x, y) = (self.widen_bytes(x, op != UDot4), self.widen_bytes(y, op == SDot4));
                b.add(self.dot_of_halves(x[0], y[0]), self.dot_of_halves(x[1], y[1]))
            }
            SDot2 => self.dot_of_halves(x, y),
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

    fn divide(&self, op: Binary, x: llvm::Value<'m>, y: llvm::Value<'m>) -> llvm::Value<'m> {
        let (b, bits) = (self.b, x.ty().element_bits());
        let signed = matches!(op, Binary::SDiv | Binary::SRem);
        let mut divisor = b.select(b.eq(y, y.like(0)), y.like(1), y);
        let minus_one = b.eq(y, y.ty().ones());
        if signed && minus_one != minus_one.ty().zero() {
            let overflows = b.and(minus_one, b.eq(x, x.like(1 << (bits - 1))));
            divisor = b.select(overflows, y.like(1), divisor);
        }
        // There is no vector integer division, but a float with twice the bits divides exactly.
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

    /// The even and the odd bytes of each word, extended to its halves.
    fn widen_bytes(&self, words: llvm::Value<'m>, signed: bool) -> [llvm::Value<'m>; 2] {
        let b = self.b;
        let halves = b.bitcast(words, b.module.int_type(16).vector(words.ty().bytes() / 2));
        let shift = if signed { LLVMAShr } else { LLVMLShr };
        [b.shl(halves, halves.like(8)), halves]
            .map(|high| b.bitcast(b.binary(shift, high, halves.like(8)), words.ty()))
    }

    fn dot_of_bytes(&self, unsigned: llvm::Value<'m>, signed: llvm::Value<'m>) -> llvm::Value<'m> {
        let b = self.b;
        let lanes = signed.ty().lanes().expect("a vector").min(self.isa.registers.lanes);
        let name = format!("llvm.x86.avx512.vpdpbusd.{}", 32 * lanes);
        let piece = |(x, y): (llvm::Value<'m>, _)| b.intrinsic(&name, &[], &[x.like(0), x, y]);
        let pieces = b.split(unsigned, lanes).into_iter().zip(b.split(signed, lanes));
        b.concat(&pieces.map(piece).collect::<Vec<_>>())
    }

    fn dot_of_halves(&self, x: llvm::Value<'m>, y: llvm::Value<'m>) -> llvm::Value<'m> {
        let b = self.b;
        let Some(lanes) = x.ty().lanes().filter(|_| self.isa.x86) else {
            let high = |word| b.ashr(word, x.like(16));
            let low = |word| high(b.shl(word, x.like(16)));
            return b.add(b.mul(low(x), low(y)), b.mul(high(x), high(y)));
        };
        let lanes = lanes.min(self.isa.registers.lanes);
        let name = match lanes {
            4 => "llvm.x86.sse2.pmadd.wd",
            8 => "llvm.x86.avx2.pmadd.wd",
            _ => "llvm.x86.avx512.pmaddw.d.512",
        };
        let halves = |words| b.bitcast(words, b.module.int_type(16).vector(2 * lanes));
        let pieces = b.split(x, lanes).into_iter().zip(b.split(y, lanes));
        b.concat(
            &pieces
                .map(|(x, y)| b.intrinsic(name, &[], &[halves(x), halves(y)]))
                .collect::<Vec<_>>(),
        )
    }

    pub(super) fn compare(
        &self,
        op: Compare,
        x: llvm::Value<'m>,
        y: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        let b = self.b;
        match op {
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

    fn convert(&self, op: Convert, x: llvm::Value<'m>, from: Type, to: Type) -> llvm::Value<'m> {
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

    /// Float to integer. LLVM's own saturating conversion takes vectors apart.
    fn saturate(&self, x: llvm::Value<'m>, from: Type, to: Type, signed: bool) -> llvm::Value<'m> {
        let b = self.b;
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
}
