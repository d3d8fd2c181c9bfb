//! Logic on vectors of booleans where the CPU has no mask registers. Comparisons give whole words
//! there, and blends take them, but LLVM would narrow all that lies between to bytes and back.

use super::Simd;
use crate::llvm_wrap::{self as llvm, Opcode};

impl<'m> Simd<'m> {
    /// `and`, `or` or `xor`, of any type.
    pub(super) fn logic(
        &self,
        opcode: Opcode,
        x: llvm::Value<'m>,
        y: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        let b = self.b;
        if !self.are_words(x) || x.is_constant() {
            return b.binary(opcode, x, y);
        }
        self.are_negative(b.binary(opcode, self.opaque_signs(x), self.opaque_signs(y)))
    }

    pub(super) fn select(
        &self,
        condition: llvm::Value<'m>,
        x: llvm::Value<'m>,
        y: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        match self.are_words(x) {
            true => self.are_negative(self.b.select(condition, self.signs(x), self.signs(y))),
            false => self.b.select(condition, x, y),
        }
    }

    pub(super) fn pick_booleans(
        &self,
        booleans: llvm::Value<'m>,
        lanes: impl IntoIterator<Item = u32>,
    ) -> llvm::Value<'m> {
        match self.are_words(booleans) {
            true => self.are_negative(self.b.pick(self.opaque_signs(booleans), lanes)),
            false => self.b.pick(booleans, lanes),
        }
    }

    /// Words that are negative where the booleans hold.
    pub(super) fn signs(&self, booleans: llvm::Value<'m>) -> llvm::Value<'m> {
        self.words_behind(booleans).unwrap_or_else(|| self.b.resize(booleans, 32, true))
    }

    fn words_behind(&self, booleans: llvm::Value<'m>) -> Option<llvm::Value<'m>> {
        let words = booleans.tested_for_sign().filter(|it| it.ty().element_bits() == 32);
        // NEON blends bit by bit, so there the rest of a word must match its sign.
        words.filter(|_| self.isa.x86)
    }

    pub(super) fn are_negative(&self, words: llvm::Value<'m>) -> llvm::Value<'m> {
        self.b.slt(words, words.like(0))
    }

    /// Whether a value is a vector of booleans, and those are best kept in words.
    pub(super) fn are_words(&self, value: llvm::Value<'m>) -> bool {
        let ty = value.ty();
        let lacks_masks = self.isa.avx2 && !self.isa.avx512 || self.isa.neon();
        lacks_masks && ty.element_bits() == 1 && ty.lanes() >= Some(self.isa.registers.lanes)
    }

    /// The fence is no instruction, but LLVM cannot see through it that the words are booleans.
    pub(super) fn opaque_signs(&self, booleans: llvm::Value<'m>) -> llvm::Value<'m> {
        let (b, words) = (self.b, self.signs(booleans));
        if booleans.is_constant() || self.words_behind(booleans).is_some() {
            return words;
        }
        let floats = b.bitcast(words, words.ty().with_element(b.module.float_type(32)));
        b.bitcast(b.generic("llvm.arithmetic.fence", &[floats]), words.ty())
    }
}
