//! Loads, stores and atomics. Each scalar is inside its span, or reads 0 and is not written.

use std::mem::offset_of;

use super::frame::header;
use super::places::word_of;
use super::words::cut;
use super::writer::Word;
use super::{Lanes, Lowering, Part, part};
use crate::ir::analysis::MAX_MEMBERS;
use crate::ir::{Address, Atomic, Op, Space, Type, Value};
use crate::translate::quick::protocol::{Access, Header, Request};
use crate::translate::quick::steps::{Area, Operation, Place, Register, Slot, Spread, Step, Width};

impl<'w> Lowering<'w> {
    pub(super) fn load(&mut self, load: Value) {
        let Some(members) = self.groups.led_by(load) else { return };
        let Some(address) = self.row_of(&members) else {
            for member in members {
                let lanes = self.load_alone(member);
                self.define(member, lanes);
            }
            return;
        };
        for number in 0..self.parts {
            self.move_rows(false, &address, number);
            for &member in &members {
                let word = self.w.read(self.column(&address, member));
                self.values[member.index()].push(Part::Word(word));
            }
        }
    }

    fn load_alone(&mut self, load: Value) -> Lanes<'w> {
        let (w, ty, address) = (self.w, self.function[load].ty, self.function.address(load));
        let parts = 0..self.parts_of(load);
        if address.space == Space::Private {
            let of_part = |number| {
                Part::from_words(ty, |word| cut(self.load_private(&address, ty, number, word), ty))
            };
            return parts.map(of_part).collect();
        }
        if !self.has_one_span(&address) {
            return self.access_by_lane(Access::Load, ty, &address, &[]);
        }
        let is_constant = address.space == Space::Constant;
        let of_part = |number| match self.place(&address, ty, number, false) {
            place @ Place { spread: Spread::Scalar, bytes: 8, .. } => {
                Part::Long(w.load(place, is_constant))
            }
            place => Part::from_words(ty, |word| w.load(word_of(place, word, 4), is_constant)),
        };
        parts.map(of_part).collect()
    }

    pub(super) fn store(&mut self, store: Value) {
        let Some(members) = self.groups.led_by(store) else { return };
        members.iter().for_each(|&member| self.prepare_undoing(member));
        let Some(address) = self.row_of(&members).filter(|_| members.len() == MAX_MEMBERS as usize)
        else {
            return members.into_iter().for_each(|member| self.store_alone(member));
        };
        for number in 0..self.parts {
            for &member in &members {
                let lanes = self.get(self.function[member].args[0]);
                self.w.write(self.column(&address, member), part(&lanes, number).word());
            }
            self.move_rows(true, &address, number);
        }
    }

    fn store_alone(&mut self, store: Value) {
        let (inst, address) = (&self.function[store], self.function.address(store));
        let (ty, lanes) = (self.function.accessed_type(store), self.get(inst.args[0]));
        if address.space == Space::Private {
            return self.store_private(&address, ty, &lanes);
        }
        if !self.has_one_span(&address) {
            self.access_by_lane(Access::Store, ty, &address, &[lanes]);
            return;
        }
        if inst.args.iter().all(|&arg| self.is_uniform(arg)) {
            let (from, place) = (lanes[0].word().register, self.place(&address, ty, 0, false));
            return self.w.push(Step::Store { from, lanes: Register::NONE, place });
        }
        for number in 0..self.parts {
            let place = self.place(&address, ty, number, true);
            for (at, word) in part(&lanes, number).words().into_iter().enumerate() {
                self.store_lanes(word, number, word_of(place, at, 4));
            }
        }
    }

    /// The address of the first of some words of each lane, if they are best moved as rows.
    fn row_of(&self, members: &[Value]) -> Option<Address> {
        let ty = self.function.accessed_type(members[0]);
        let addresses = members.iter().map(|&member| self.function.address(member));
        let first = (members.len() > 1 && ty.bytes() == 4)
            .then(|| addresses.min_by_key(|it| it.offset))??;
        (self.has_one_span(&first) && self.spread(&first, ty, 0, false) == Spread::Far)
            .then_some(first)
    }

    fn move_rows(&mut self, stores: bool, address: &Address, part: usize) {
        let place = self.place(address, Type::I32, part, true);
        let lanes = if stores {
            self.control.mask[part].unary(Operation::Bits).register
        } else {
            Register::NONE
        };
        self.w.push(Step::MoveRows { stores, lanes, place });
    }

    fn column(&self, row: &Address, member: Value) -> Slot {
        let word = (self.function.address(member).offset - row.offset) as usize / 4;
        let offset = offset_of!(Header, columns) + word * size_of::<[u32; 16]>();
        Slot { area: Area::Row, offset: offset as i32, width: Width::Vector }
    }

    fn prepare_undoing(&mut self, store: Value) {
        match self.function[store].op {
            Op::Store(kind) if matches!(kind.space, Space::Private | Space::Shared) => {}
            Op::Store(kind) if kind.volatile || kind.space == Space::Tile => self.commit(),
            _ => self.note_store(&self.function.address(store), self.function.accessed_type(store)),
        }
    }

    pub(super) fn atomic(&mut self, access: Value, atomic: Atomic) -> Lanes<'w> {
        let (inst, address) = (&self.function[access], self.function.address(access));
        if address.space == Space::Buffer && atomic != Atomic::Load {
            self.commit();
        }
        let data = [0, 1].map(|index| self.get(inst.args[index]));
        let kind =
            if address.space == Space::Shared { Access::SharedAtomic } else { Access::Atomic };
        self.access_by_lane(kind(atomic), inst.ty, &address, &data)
    }

    /// Has the caller keep what a store overwrites, if it wants that. Otherwise there is no way back.
    fn note_store(&mut self, address: &Address, ty: Type) {
        if !self.may_be_undone {
            return;
        }
        let (w, after, recent) = (self.w, self.w.label(), self.recent_offsets.clone());
        let notes_stores = w.read(header!(notes_stores));
        w.write(header!(may_undo), notes_stores);
        w.push(Step::Branch { condition: notes_stores.register, if_any: false, to: after });
        self.access_by_lane(Access::Note, ty, address, &[]);
        w.push(Step::Label(after));
        self.recent_offsets = recent;
    }

    fn access_by_lane(
        &mut self,
        access: Access,
        ty: Type,
        address: &Address,
        data: &[Lanes<'w>],
    ) -> Lanes<'w> {
        let start = self.w.word(address.offset);
        let offset = |sum: Part<'w>| Part::Word(sum.word().saturating_add(start));
        let offsets = self.sum(address.terms.clone()).into_iter().map(offset).collect();
        let operands = [&[self.get(address.base), self.get(address.size), offsets], data].concat();
        self.give_operands(&operands, self.parts);
        self.give_mask();
        self.ask_for(Request::Access(access, ty), ty, self.parts)
    }

    pub(super) fn store_lanes(&self, word: Word, part: usize, place: Place) {
        let lanes = self.control.mask[part].unary(Operation::Bits).register;
        self.w.push(Step::Store { from: word.register, lanes, place });
    }
}
