//! Sums over the bytes or the halves of each word: dot products, and counts of bits.

use super::{Analyses, Simd};
use crate::ir::{Binary, Convert, Op, Value};
use crate::llvm_wrap::Opcode::*;
use crate::llvm_wrap::{self as llvm};

const TOP_BITS: u64 = 0x8080_8080;
/// How many instructions deep the bits of an operand are followed.
const MAX_DEPTH: u32 = 6;

impl<'m> Simd<'m> {
    pub(super) fn dot_product(
        &self,
        op: Binary,
        x: llvm::Value<'m>,
        y: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        use Binary::*;
        let b = self.b;
        // Even for one word, the vector instructions are far fewer.
        if (self.isa.x86 || self.isa.dotprod) && x.ty().lanes().is_none() {
            return b.extract(self.dot_product(op, b.splat(x, 4), b.splat(y, 4)), b.u32(0));
        }
        if let Some(sums) = self.neon_dot(op, x, y) {
            return sums;
        }
        // Flipping the top bits changes the sign of one side, and adds what `tops` would.
        let tops = x.like(TOP_BITS);
        match (op, self.isa.vnni) {
            (SDot2, _) => self.dot_of_halves(x, y),
            (SDot4, true) => {
                b.sub(self.dot_of_bytes(b.xor(x, tops), y), self.dot_of_bytes(tops, y))
            }
            (UDot4, true) => {
                b.sub(self.dot_of_bytes(x, b.xor(y, tops)), self.dot_of_bytes(x, tops))
            }
            (_, true) => self.dot_of_bytes(y, x),
            (SUDot4, _) if self.isa.dotprod => {
                b.sub(self.dot_product(SDot4, x, b.xor(y, tops)), self.dot_product(SDot4, x, tops))
            }
            (_, false) => {
                let (x, y) = (self.widen_bytes(x, op != UDot4), self.widen_bytes(y, op == SDot4));
                b.add(self.dot_of_halves(x[0], y[0]), self.dot_of_halves(x[1], y[1]))
            }
        }
    }

    /// Bytes below 128, such as unpacked weights, are both signed and unsigned, as x86 wants its
    /// operands. Nor can two of their products overflow 16 bits, unless the other side is above 128.
    pub(super) fn dot_of_known_bytes(
        &self,
        op: Binary,
        [x, y]: [llvm::Value<'m>; 2],
        are_small: [bool; 2],
    ) -> llvm::Value<'m> {
        match (op, are_small) {
            (Binary::SUDot4, [_, true]) if self.isa.dotprod => {
                self.dot_product(Binary::SDot4, x, y)
            }
            _ if !self.isa.avx2 || x.ty().lanes().is_none() => self.dot_product(op, x, y),
            (Binary::SDot4 | Binary::SUDot4, [_, true]) => self.dot_of_bytes(y, x),
            (Binary::SDot4, [true, _]) | (_, [true, true]) => self.dot_of_bytes(x, y),
            (Binary::UDot4, [true, _]) if self.isa.vnni => self.dot_of_bytes(y, x),
            (Binary::UDot4, [_, true]) if self.isa.vnni => self.dot_of_bytes(x, y),
            _ => self.dot_product(op, x, y),
        }
    }

    /// LLVM takes five instructions to sum the counts of a word's bytes.
    pub(super) fn count_ones(&self, x: llvm::Value<'m>) -> llvm::Value<'m> {
        let (b, ty) = (self.b, x.ty());
        if !self.isa.avx2 || self.isa.counts_bits || ty.lanes().is_none() || ty.element_bits() != 32
        {
            return b.generic("llvm.ctpop", &[x]);
        }
        let bytes = b.bitcast(x, b.module.int_type(8).vector(ty.bytes()));
        self.dot_of_bytes(b.bitcast(b.generic("llvm.ctpop", &[bytes]), ty), x.like(0x0101_0101))
    }

    /// The even and the odd bytes of each word, extended to its halves.
    fn widen_bytes(&self, words: llvm::Value<'m>, signed: bool) -> [llvm::Value<'m>; 2] {
        let b = self.b;
        let halves = b.bitcast(words, b.module.int_type(16).vector(words.ty().bytes() / 2));
        let shift = if signed { LLVMAShr } else { LLVMLShr };
        [b.shl(halves, halves.like(8)), halves]
            .map(|high| b.bitcast(b.binary(shift, high, halves.like(8)), words.ty()))
    }

    /// Without VNNI, the sum of two neighbouring products must fit in 16 bits.
    fn dot_of_bytes(&self, unsigned: llvm::Value<'m>, signed: llvm::Value<'m>) -> llvm::Value<'m> {
        let b = self.b;
        let lanes = signed.ty().lanes().expect("a vector").min(self.isa.registers.lanes);
        let piece = |(x, y): (llvm::Value<'m>, _)| {
            if self.isa.vnni {
                let name = format!("llvm.x86.avx512.vpdpbusd.{}", 32 * lanes);
                return b.intrinsic(&name, &[], &[x.like(0), x, y]);
            }
            let name = match lanes {
                4 => "llvm.x86.ssse3.pmadd.ub.sw.128",
                8 => "llvm.x86.avx2.pmadd.ub.sw",
                _ => "llvm.x86.avx512.pmaddubs.w.512",
            };
            let bytes = [x, y].map(|it| b.bitcast(it, b.module.int_type(8).vector(4 * lanes)));
            self.dot_of_halves(b.bitcast(b.intrinsic(name, &[], &bytes), x.ty()), x.like(0x1_0001))
        };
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
}

impl Analyses<'_> {
    pub(super) fn has_small_bytes(&self, value: Value) -> bool {
        self.possible_bits(value, MAX_DEPTH) & TOP_BITS == 0
    }

    fn possible_bits(&self, value: Value, depth: u32) -> u64 {
        let inst = &self.function[value];
        let operand = |at: usize| self.possible_bits(inst.args[at], depth - 1);
        let count =
            || self.function.constant(inst.args[1]).map(|it| it % u64::from(inst.ty.bits()));
        let bits = match inst.op {
            Op::Const(bits) => Some(bits),
            _ if depth == 0 => None,
            Op::Binary(Binary::And) => Some(operand(0) & operand(1)),
            Op::Binary(Binary::Or | Binary::Xor) => Some(operand(0) | operand(1)),
            Op::Binary(Binary::Shl) => count().map(|count| operand(0) << count),
            Op::Binary(Binary::LShr) => count().map(|count| operand(0) >> count),
            Op::Select => Some(operand(1) | operand(2)),
            Op::Convert(Convert::ZeroExtend | Convert::Truncate) => Some(operand(0)),
            _ => None,
        };
        bits.unwrap_or(u64::MAX) & inst.ty.mask()
    }
}
