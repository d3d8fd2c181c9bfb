//! Steps that read and write memory.

use std::mem::offset_of;

use super::assembler::{Arithmetic, Condition, Memory, R9, R10, RAX, RCX, RDI, RDX, at};
use super::forms::{VMOVUPS, VPXOR};
use super::scalars::scalar_bytes;
use super::spreads::Subroutine;
use super::{Emitter, TEMPORARIES, address};
use crate::translate::quick::protocol::Header;
use crate::translate::quick::steps::{Place, Register, Slot, Spread, Width};

/// One of the header's spare vectors.
pub fn spare(number: i32) -> Memory {
    at(RDI, offset_of!(Header, spare) as i32 + 64 * number)
}

impl Emitter {
    pub(super) fn read(&mut self, to: Register, from: Memory) {
        match self.width(to) {
            Width::Vector => {
                let to = self.define(to);
                self.asm.vector(VMOVUPS, self.bytes, to, 0, from);
            }
            width => {
                self.asm.load_bytes(scalar_bytes(width), RAX, from);
                self.define_scalar(to);
            }
        }
    }

    pub(super) fn write(&mut self, from: Register, to: Memory, width: Width) {
        if width == Width::Vector || self.allocator.holder(from).is_some() {
            let held = self.held(from);
            return self.store_held(held, to, width);
        }
        self.write_scalar(from, to, scalar_bytes(width));
    }

    fn write_scalar(&mut self, from: Register, to: Memory, bytes: u8) {
        let home = self.home(from);
        self.asm.load(bytes == 8, RCX, home);
        self.asm.store_bytes(bytes, to, RCX);
    }

    pub(super) fn clear(&mut self, slot: Slot, vectors: u32) {
        let ([zeros, ..], again) = (TEMPORARIES, self.asm.label());
        self.asm.vector(VPXOR, 16, zeros, zeros, zeros);
        self.asm.load_address(RAX, address(slot));
        self.asm.load_constant(RCX, vectors);
        self.asm.bind(again);
        self.store_held(zeros, at(RAX, 0), Width::Vector);
        self.asm.by_constant(Arithmetic::Add, true, RAX, self.bytes.into());
        self.asm.by_constant(Arithmetic::Sub, false, RCX, 1);
        self.asm.jump_if(Condition::NotEqual, again);
    }

    pub(super) fn load(&mut self, to: Register, place: Place) {
        let Place { spread, bytes, .. } = place;
        match spread {
            Spread::Scalar => {
                self.find_or(place, self.zeros);
                self.asm.load_bytes(bytes, RAX, at(RAX, 0));
                self.define_scalar(to);
            }
            Spread::Vector => {
                self.find_or(place, self.zeros);
                self.read(to, at(RAX, 0));
            }
            _ => {
                self.find(place);
                self.copy_to(TEMPORARIES[0], place.offsets);
                self.call_subroutine(Subroutine { stores: false, spread, bytes });
                let to = self.define(to);
                self.asm.vector(VMOVUPS, self.bytes, to, 0, TEMPORARIES[0]);
            }
        }
    }

    pub(super) fn store(&mut self, from: Register, lanes: Register, place: Place) {
        let Place { spread, bytes, .. } = place;
        match spread {
            Spread::Scalar => {
                self.find_or(place, spare(0));
                self.write_scalar(from, at(RAX, 0), bytes);
            }
            Spread::Vector => {
                self.find_or(place, spare(0));
                self.write(from, at(RAX, 0), Width::Vector);
            }
            _ => {
                self.find(place);
                let lanes = self.home(lanes);
                self.asm.load(false, R10, lanes);
                self.copy_to(TEMPORARIES[0], place.offsets);
                self.copy_to(TEMPORARIES[1], from);
                self.call_subroutine(Subroutine { stores: true, spread, bytes });
            }
        }
    }

    pub(super) fn move_rows(&mut self, stores: bool, lanes: Register, place: Place) {
        self.find(place);
        if stores {
            let lanes = self.home(lanes);
            self.asm.load(false, R10, lanes);
        }
        self.copy_to(TEMPORARIES[0], place.offsets);
        self.call_subroutine(Subroutine { stores, spread: Spread::Rows, bytes: 4 });
    }

    /// Puts the address of a place that is not spread in `rax`, or a harmless one if it is outside.
    fn find_or(&mut self, place: Place, harmless: Memory) {
        self.find(place);
        if place.offsets != Register::NONE {
            let offset = self.home(place.offsets);
            self.asm.load(false, RCX, offset);
            self.asm.arithmetic(Arithmetic::Add, true, RAX, RCX);
            self.asm.arithmetic(Arithmetic::Sub, true, RDX, RCX);
        }
        if place.end.is_some() {
            self.asm.load_address(RCX, harmless);
            self.asm.move_if(Condition::Sign, true, RAX, RCX);
        }
    }

    /// Puts a place's address in `rax`. If it has an end, `rdx` becomes the greatest offset that is
    /// inside, and the sign flag says that there is none.
    fn find(&mut self, Place { base, size, index, stride, displacement, end, .. }: Place) {
        let (base, has_index) = (self.home(base), index != Register::NONE);
        self.asm.load(true, RAX, base);
        if has_index {
            let index = self.home(index);
            self.asm.load(false, RCX, index);
            self.asm.general(true, &[0x69], RCX, RCX);
            self.asm.raw(&stride.to_le_bytes());
            self.asm.arithmetic(Arithmetic::Add, true, RAX, RCX);
        }
        if displacement != 0 {
            self.by_unsigned(Arithmetic::Add, RAX, displacement);
        }
        let Some(end) = end else { return };
        let size = self.home(size);
        self.asm.load(false, RDX, size);
        if has_index {
            self.asm.arithmetic(Arithmetic::Sub, true, RDX, RCX);
        }
        self.by_unsigned(Arithmetic::Sub, RDX, end);
    }

    /// An instruction extends the sign of its constant.
    fn by_unsigned(&mut self, op: Arithmetic, to: u8, constant: u32) {
        match i32::try_from(constant) {
            Ok(constant) => self.asm.by_constant(op, true, to, constant),
            Err(_) => {
                self.asm.load_constant(R9, constant);
                self.asm.arithmetic(op, true, to, R9);
            }
        }
    }
}
