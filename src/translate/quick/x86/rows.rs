//! Subroutines that move a *row* of four words for each lane, such as a `vec4`. Word `n` of every lane
//! is the header's column `n`. They take what those of `spreads` do, for the first word.

use std::mem::offset_of;

use super::accesses::spare;
use super::assembler::{Arithmetic, Condition, Memory, R9, R10, R11, RAX, RCX, RDI, RDX, at, sum};
use super::forms::*;
use super::spreads::lane_of;
use super::{Emitter, TEMPORARIES};
use crate::translate::quick::protocol::Header;
use crate::translate::quick::steps::{Label, Width};

const A: u8 = TEMPORARIES[0];
const B: u8 = TEMPORARIES[1];
const C: u8 = TEMPORARIES[2];
/// The spare vector that keeps the offsets. Those before it are for other subroutines, or transposing.
const SAVED_OFFSETS: i32 = 4;
/// For `vshufps`: the first two of each four lanes of both operands, and the last two.
const PAIRS: [u8; 2] = [0b01_00_01_00, 0b11_10_11_10];

impl Emitter {
    pub(super) fn load_rows(&mut self, far: Label) {
        let [by_word, differ] = [(); 2].map(|()| self.asm.label());
        self.check_rows(by_word);
        // The pixels of a quad have the same row.
        self.asm.vector(VPSHUFD, self.bytes, C, 0, A);
        self.asm.raw(&[0]);
        self.check_distances(|_| 0, differ);
        self.load_every_fourth(A, 0);
        for word in 0..4 {
            self.asm.vector(VPSHUFD, self.bytes, B, 0, A);
            self.asm.raw(&[word * 0b01_01_01_01]);
            self.store_held(B, column(word.into()), Width::Vector);
        }
        self.asm.ret();

        self.asm.bind(differ);
        self.transpose(|this, to, first| this.load_every_fourth(to, first), column);
        self.asm.ret();

        self.asm.bind(by_word);
        self.for_each_word(|this, word| {
            this.asm.call(far);
            this.store_held(A, column(word), Width::Vector);
        });
    }

    pub(super) fn store_rows(&mut self, far: Label) {
        let by_word = self.asm.label();
        self.check_rows(by_word);
        let read = |this: &mut Self, to, word: u8| {
            this.asm.vector(VMOVUPS, this.bytes, to, 0, column(word.into()))
        };
        self.transpose(read, spare);
        self.for_each_lane(|Self { asm, .. }| {
            asm.load(false, R9, Memory { index: Some((RCX, 2)), ..spare(SAVED_OFFSETS) });
            // The row of lane 4a + b is 16a bytes into the spare vector b.
            asm.load(false, RDX, RCX);
            asm.by_constant(Arithmetic::And, false, RDX, 3);
            asm.general(false, &[0x6B], RDX, RDX);
            asm.raw(&[15]);
            asm.arithmetic(Arithmetic::Add, false, RCX, RDX);
            asm.vector(VMOVUPS, 16, A, 0, Memory { index: Some((RCX, 2)), ..spare(0) });
            asm.vector(VMOVUPS_STORE, 16, A, 0, sum(RAX, R9));
        });
        self.asm.ret();

        self.asm.bind(by_word);
        self.asm.load(false, R11, R10);
        self.for_each_word(|this, word| {
            this.asm.vector(VMOVUPS, this.bytes, B, 0, column(word));
            this.asm.load(false, R10, R11);
            this.asm.call(far);
        });
    }

    /// That the whole row of every lane is inside. It saves the offsets.
    fn check_rows(&mut self, otherwise: Label) {
        self.store_held(A, spare(SAVED_OFFSETS), Width::Vector);
        self.asm.load(true, RCX, RDX);
        self.asm.by_constant(Arithmetic::Sub, true, RCX, 12);
        self.asm.jump_if(Condition::Sign, otherwise);
        self.asm.vector(VMOVD, 16, C, 0, RCX);
        self.asm.vector(VPBROADCASTD, self.bytes, C, 0, C);
        self.asm.vector(VPMINUD, self.bytes, C, C, A);
        self.check_distances(|_| 0, otherwise);
    }

    /// Runs `body` with the address, the bound and the offsets of each word in turn.
    fn for_each_word(&mut self, body: impl Fn(&mut Self, i32)) {
        for word in 0..4 {
            self.asm.vector(VMOVUPS, self.bytes, A, 0, spare(SAVED_OFFSETS));
            body(self, word);
            self.asm.by_constant(Arithmetic::Add, true, RAX, 4);
            self.asm.by_constant(Arithmetic::Sub, true, RDX, 4);
        }
    }

    /// The rows of the lanes `first`, `first` + 4 and so on, side by side.
    fn load_every_fourth(&mut self, to: u8, first: u8) {
        for four in 0..self.bytes / 16 {
            self.asm.load(false, RCX, lane_of(spare(SAVED_OFFSETS), first + 4 * four));
            if four == 0 {
                self.asm.vector(VMOVUPS, 16, to, 0, sum(RAX, RCX));
            } else {
                self.asm.vector(VINSERTI128, self.bytes, to, to, sum(RAX, RCX));
                self.asm.raw(&[four]);
            }
        }
    }

    /// Transposes each four lanes of four vectors. `read` puts one of those into a register.
    fn transpose(&mut self, read: impl Fn(&mut Self, u8, u8), result: fn(i32) -> Memory) {
        let interleave = |this: &mut Self, first: u8| {
            read(this, A, first);
            read(this, B, first + 1);
            this.asm.vector(VUNPCKHPS, this.bytes, C, A, B);
            this.asm.vector(VUNPCKLPS, this.bytes, A, A, B);
        };
        interleave(self, 2);
        self.store_held(A, spare(1), Width::Vector);
        self.store_held(C, spare(3), Width::Vector);
        interleave(self, 0);
        for (number, pairs) in (0..4).zip(PAIRS.into_iter().cycle()) {
            self.asm.vector(
                VSHUFPS,
                self.bytes,
                B,
                if number < 2 { A } else { C },
                spare(number | 1),
            );
            self.asm.raw(&[pairs]);
            self.store_held(B, result(number), Width::Vector);
        }
    }
}

fn column(word: i32) -> Memory {
    at(RDI, offset_of!(Header, columns) as i32 + 64 * word)
}
