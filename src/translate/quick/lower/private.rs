//! Accesses to private memory. It is interleaved by lane, so one offset in it is a whole vector.

use super::places::word_of;
use super::writer::Word;
use super::{Lowering, Part, part};
use crate::ir::{Address, Type};
use crate::translate::quick::steps::{Place, Register, Spread, Step};

impl<'w> Lowering<'w> {
    pub(super) fn load_private(
        &mut self,
        address: &Address,
        ty: Type,
        part: usize,
        word: usize,
    ) -> Word<'w> {
        if address.terms.is_empty() {
            return self
                .w
                .read(self.frame.local(address.base).slot(part, address.offset + 4 * word as u32));
        }
        let place = self.private_place(address, ty, part, word);
        self.w.load(place, false)
    }

    pub(super) fn store_private(&mut self, address: &Address, ty: Type, lanes: &[Part<'w>]) {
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
}
