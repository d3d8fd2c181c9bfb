//! Loads, stores and atomics. Each scalar is inside its span, or reads 0 and is not written.

use smallvec::{SmallVec, smallvec};

use super::frame::header;
use super::words::cut;
use super::writer::Word;
use super::{Lanes, Lowering, Part, part};
use crate::ir::analysis::Shape;
use crate::ir::{Address, Atomic, Compare, Op, Space, Type, Value};
use crate::translate::quick::protocol::{Access, Request};
use crate::translate::quick::steps::{Operation, Place, Register, Spread, Step};

/// Indices, each with its stride.
type Terms = SmallVec<[(Value, u32); 2]>;

/// The sums of terms that the latest accesses have needed: the members of a vector share them.
pub type RecentOffsets<'w> = SmallVec<[(Terms, Lanes<'w>); 2]>;
const MAX_RECENT_OFFSETS: usize = 4;

impl<'w> Lowering<'w> {
    pub(super) fn load(&mut self, load: Value) -> Lanes<'w> {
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
        let (inst, address) = (&self.function[store], self.function.address(store));
        let (ty, lanes) = (self.function.accessed_type(store), self.get(inst.args[0]));
        match inst.op {
            _ if address.space == Space::Private => {
                return self.store_private(&address, ty, &lanes);
            }
            _ if address.space == Space::Shared => {}
            Op::Store(kind) if kind.volatile || kind.space == Space::Tile => self.commit(),
            _ => self.note_store(&address, ty),
        }
        if !self.has_one_span(&address) {
            self.access_by_lane(Access::Store, ty, &address, &[lanes]);
            return;
        }
        let is_uniform = inst.args.iter().all(|&arg| self.is_uniform(arg));
        if is_uniform {
            let place = self.place(&address, ty, 0, false);
            return self.w.push(Step::Store {
                from: lanes[0].word().register,
                lanes: Register::NONE,
                place,
            });
        }
        for number in 0..self.parts {
            let place = self.place(&address, ty, number, true);
            for (at, word) in part(&lanes, number).words().into_iter().enumerate() {
                self.store_lanes(word, number, word_of(place, at, 4));
            }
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

    fn store_lanes(&self, word: Word, part: usize, place: Place) {
        let lanes = self.control.mask[part].unary(Operation::Bits).register;
        self.w.push(Step::Store { from: word.register, lanes, place });
    }

    fn load_private(&mut self, address: &Address, ty: Type, part: usize, word: usize) -> Word<'w> {
        if address.terms.is_empty() {
            return self
                .w
                .read(self.frame.local(address.base).slot(part, address.offset + 4 * word as u32));
        }
        let place = self.private_place(address, ty, part, word);
        self.w.load(place, false)
    }

    fn store_private(&mut self, address: &Address, ty: Type, lanes: &[Part<'w>]) {
        for number in 0..self.parts {
            for (at, word) in part(lanes, number).words().into_iter().enumerate() {
                if address.terms.iter().any(|&(index, _)| !self.is_uniform(index)) {
                    let place = self.private_place(address, ty, number, at);
                    self.store_lanes(word, number, place);
                    continue;
                }
                let old = self.load_private(address, ty, number, at);
                let new = self.control.mask[number].select(word, old);
                if address.terms.is_empty() {
                    let local = self.frame.local(address.base);
                    self.w.write(local.slot(number, address.offset + 4 * at as u32), new);
                } else {
                    let place = self.private_place(address, ty, number, at);
                    self.w.push(Step::Store { from: new.register, lanes: Register::NONE, place });
                }
            }
        }
    }

    /// One word of a private scalar that has an index.
    fn private_place(&mut self, address: &Address, ty: Type, part: usize, word: usize) -> Place {
        let (w, local) = (self.w, self.frame.local(address.base));
        let scaled = |bytes: u32| bytes.saturating_mul(local.scale).min(i32::MAX as u32);
        let terms = address.terms.iter().map(|&(index, stride)| (index, scaled(stride))).collect();
        let size = self.function.constant(address.size).map_or(0, |size| scaled(size as u32));
        let span = [w.address_of(local.slot(part, 0)), w.word(size.min(local.part_bytes))];
        let end = scaled(address.offset + ty.bytes());
        let (place, offsets) = self.place_in(span, terms, scaled(address.offset), part);
        let place = match offsets {
            None => Place { spread: Spread::Vector, end: Some(end), ..place },
            Some(offsets) => Place {
                offsets: offsets.saturating_add(w.pattern(|lane| 4 * lane)).register,
                // The last lane is this much further on than the first.
                end: Some(end - 4 * (w.lanes - 1)),
                spread: Spread::Near,
                ..place
            },
        };
        word_of(Place { bytes: 4, ..place }, word, 4 * local.scale)
    }

    /// Where a part of an access with one span goes. It has offsets if its lanes differ, or if `by_lane`.
    fn place(&mut self, address: &Address, ty: Type, part: usize, by_lane: bool) -> Place {
        let span = [address.base, address.size].map(|value| self.get_uniform(value));
        let (place, offsets) = self.place_in(span, address.terms.clone(), address.offset, part);
        let (bytes, end) = (ty.bytes() as u8, Some(address.offset.saturating_add(ty.bytes())));
        match offsets.or(by_lane.then(|| self.w.word(0))) {
            Some(offsets) => {
                let spread = self.spread(&address.terms, ty, part);
                Place { offsets: offsets.register, bytes, end, spread, ..place }
            }
            // The builder leaves out an access that is outside a constant size.
            None if address.terms.is_empty() && span[1].constant().is_some() => {
                Place { bytes, ..place }
            }
            None => Place { bytes, end, ..place },
        }
    }

    /// The place that all lanes share, not yet checked, and what each lane of a part adds to it.
    fn place_in(
        &mut self,
        [base, size]: [Word; 2],
        terms: Terms,
        displacement: u32,
        number: usize,
    ) -> (Place, Option<Word<'w>>) {
        let (uniform, varying): (Terms, Terms) =
            terms.into_iter().partition(|term| self.is_uniform(term.0));
        let (index, stride) = match uniform[..] {
            [] => (Register::NONE, 0),
            [(index, stride)] if stride <= i32::MAX as u32 => {
                (self.get_uniform(index).register, stride)
            }
            _ => (self.sum(uniform)[0].word().register, 1),
        };
        let place = Place {
            base: base.register,
            size: size.register,
            index,
            stride,
            displacement,
            end: None,
            offsets: Register::NONE,
            bytes: 0,
            spread: Spread::Scalar,
        };
        (place, (!varying.is_empty()).then(|| part(&self.sum(varying), number).word()))
    }

    /// The sum of some terms, in 32 bits. If it overflows, it is past the end of any span.
    fn sum(&mut self, terms: Terms) -> Lanes<'w> {
        if let Some((_, sum)) = self.recent_offsets.iter().find(|(recent, _)| *recent == terms) {
            return sum.clone();
        }
        let parts = terms.iter().map(|&(index, _)| self.parts_of(index)).max().unwrap_or(1);
        let (mut sum, mut most): (Lanes, u64) = (smallvec![Part::Word(self.w.word(0)); parts], 0);
        for &(index, stride) in &terms {
            let (indices, limit) = (self.get(index), u32::MAX / stride);
            let (is_first, reach) = (most == 0, self.ranges.max(index) * u64::from(stride));
            most = most.saturating_add(reach);
            for (number, sum) in sum.iter_mut().enumerate() {
                let index = part(&indices, number).word();
                let term = match reach <= u32::MAX.into() {
                    true => index * stride,
                    false if stride < 1 << 15 => index.umin(limit) * stride,
                    false => (index * stride) | self.w.word(limit).compare(Compare::ULt, index),
                };
                let cannot_wrap = is_first || most <= u32::MAX.into();
                *sum = Part::Word(if cannot_wrap {
                    sum.word() + term
                } else {
                    sum.word().saturating_add(term)
                });
            }
        }
        self.recent_offsets.truncate(MAX_RECENT_OFFSETS - 1);
        self.recent_offsets.insert(0, (terms, sum.clone()));
        sum
    }

    /// A guess, from the shapes of the indices.
    fn spread(&self, terms: &[(Value, u32)], ty: Type, part: usize) -> Spread {
        let lanes = self.w.lanes.min(self.options.lanes) as usize;
        let (mut distances, mut shortest_run) = ([0u32; 16], u32::MAX);
        for &(index, stride) in terms {
            let Some((offsets, run)) = self.shapes.offsets(index) else {
                let is_near = self.shapes.of(index) == Shape::Varying { near: true } && stride <= 4;
                return if is_near { Spread::Near } else { Spread::Far };
            };
            let own = &offsets[part * lanes..][..lanes];
            for (distance, offset) in distances.iter_mut().zip(own) {
                *distance = distance.wrapping_add(offset.wrapping_sub(own[0]).wrapping_mul(stride));
            }
            shortest_run = shortest_run.min(run);
        }
        let is_near = distances.iter().all(|&distance| distance < 4 * self.w.lanes);
        let is_four =
            |four: &[u32]| (0..4).all(|at| four[at] == four[0].wrapping_add(4 * at as u32));
        let has_fours = ty.bytes() == 4 && distances[..lanes].chunks(4).all(is_four);
        match (is_near, has_fours) {
            (true, _) if shortest_run as usize >= lanes => Spread::Near,
            (_, true) => Spread::Fours,
            (true, _) => Spread::Near,
            _ => Spread::Far,
        }
    }

    fn has_one_span(&self, address: &Address) -> bool {
        self.is_uniform(address.base) && self.is_uniform(address.size)
    }
}

/// One of the words of a scalar, which lie this far apart. Both are inside, or neither is.
fn word_of(place: Place, word: usize, distance: u32) -> Place {
    let displacement = place.displacement.saturating_add(word as u32 * distance);
    Place { displacement, bytes: place.bytes.min(4), ..place }
}
