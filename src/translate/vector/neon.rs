//! What ARM's vector instructions do better than the portable code, or cannot do as x86's do.

use super::{Emitter, Simd};
use crate::ir::{Binary, Convert, Op, Value};
use crate::llvm_wrap as llvm;

/// The words of a register.
const LANES: u32 = 4;
/// The registers that one `tbl` looks up.
const TABLE_REGISTERS: usize = 4;

impl<'m> Emitter<'m> {
    /// One operation on two halves, whose result becomes a half again. A float has more than twice
    /// their digits, so rounding it first changes no bit.
    pub(super) fn half_arithmetic(&mut self, value: Value) -> Option<llvm::Value<'m>> {
        use Binary::*;
        let (b, function) = (self.b, self.function);
        let converted = |value: Value, op| {
            (function[value].op == Op::Convert(op)).then(|| function[value].args[0])
        };
        let exact = converted(value, Convert::FloatToHalf).filter(|_| self.simd.isa.has_halves)?;
        let Op::Binary(op @ (FAdd | FSub | FMul | FDiv)) = function[exact].op else { return None };
        let [x, y] = [0, 1].map(|at| converted(function[exact].args[at], Convert::HalfToFloat));
        let [x, y] = [x?, y?].map(|operand| {
            let bits = self.get_like(operand, value);
            b.bitcast(bits, bits.ty().with_element(b.module.float_type(16)))
        });
        Some(b.bitcast(self.simd.binary(op, x, y), x.ty().with_int(16)))
    }
}

impl<'m> Simd<'m> {
    /// There is no instruction that collects signs. Each lane keeps its own bit, and they are summed.
    pub(super) fn neon_mask(&self, words: llvm::Value<'m>) -> llvm::Value<'m> {
        let b = self.b;
        let part = |(words, number): (llvm::Value<'m>, u64)| {
            let lanes = words.ty().lanes().expect("a vector");
            let own = words.ty().element().constants((0..lanes).map(|lane| 1 << lane));
            let registers = b.split(b.and(words, own), LANES).into_iter();
            let all = registers.reduce(|x, y| b.or(x, y)).expect("a register");
            let bits = b.generic("llvm.vector.reduce.add", &[all]);
            let bits = b.resize(bits, self.mask_type().element_bits(), false);
            b.shl(bits, bits.like(32 * number))
        };
        let parts = b.split(words, self.lanes.min(32)).into_iter().zip(0..);
        parts.map(part).reduce(|x, y| b.or(x, y)).expect("a part")
    }

    /// Whether all the words, each of which is zeros or ones, are ones.
    pub(super) fn neon_all(&self, words: llvm::Value<'m>) -> llvm::Value<'m> {
        let (b, registers) = (self.b, self.b.split(words, LANES).into_iter());
        let all = registers.reduce(|x, y| b.and(x, y)).expect("a register");
        b.is_nonzero(b.generic("llvm.vector.reduce.umin", &[all]))
    }

    /// `None` if the CPU has no instruction for this product.
    pub(super) fn neon_dot(
        &self,
        op: Binary,
        x: llvm::Value<'m>,
        y: llvm::Value<'m>,
    ) -> Option<llvm::Value<'m>> {
        let (name, x, y) = match op {
            Binary::SDot4 if self.isa.dotprod => ("sdot", x, y),
            Binary::UDot4 if self.isa.dotprod => ("udot", x, y),
            Binary::SUDot4 if self.isa.i8mm => ("usdot", y, x),
            _ => return None,
        };
        let (b, name) = (self.b, format!("llvm.aarch64.neon.{name}"));
        let bytes = b.module.int_type(8).vector(4 * LANES);
        let piece = |(x, y): (llvm::Value<'m>, _)| {
            let args = [x.like(0), b.bitcast(x, bytes), b.bitcast(y, bytes)];
            b.intrinsic(&name, &[x.ty(), bytes], &args)
        };
        let pieces = b.split(x, LANES).into_iter().zip(b.split(y, LANES));
        Some(b.concat(&pieces.map(piece).collect::<Vec<_>>()))
    }

    /// As [`Self::permute_words`], for a table of up to 64 words.
    pub(super) fn neon_permute(
        &self,
        table: &[llvm::Value<'m>],
        indices: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        let (b, ty) = (self.b, self.b.module.int_type(8).vector(4 * LANES));
        let last = (LANES * table.len() as u32).next_power_of_two() - 1;
        let starts = b.mul(b.and(indices, indices.like(last.into())), indices.like(0x0404_0404));
        let piece = |starts: llvm::Value<'m>| {
            let places = b.bitcast(b.add(starts, starts.like(0x0302_0100)), ty);
            // A byte whose place is outside the registers is 0.
            let look_up = |(registers, number): (&[llvm::Value<'m>], u64)| {
                let places = b.sub(places, places.like(16 * TABLE_REGISTERS as u64 * number));
                let args = registers.iter().map(|&it| b.bitcast(it, ty)).chain([places]);
                let name = format!("llvm.aarch64.neon.tbl{}", registers.len());
                b.intrinsic(&name, &[ty], &Vec::from_iter(args))
            };
            let found = table.chunks(TABLE_REGISTERS).zip(0..).map(look_up);
            b.bitcast(found.reduce(|x, y| b.or(x, y)).expect("a register"), starts.ty())
        };
        b.concat(&b.split(starts, LANES).into_iter().map(piece).collect::<Vec<_>>())
    }
}
