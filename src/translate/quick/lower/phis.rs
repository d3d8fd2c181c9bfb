//! The slots through which a value gets to a phi.

use smallvec::{SmallVec, smallvec};

use super::control::Mask;
use super::{Lanes, Lowering, Part, part};
use crate::ir::Value;
use crate::translate::quick::steps::{Slot, Width};

/// For each part of a value, a slot for each of its words; or one slot for a value that lanes share.
pub type Slots = SmallVec<[Slot; 4]>;
pub type Phis = Vec<(Value, Slots)>;

impl<'w> Lowering<'w> {
    /// Slots for the phis that follow a marker.
    pub(super) fn new_phis(&mut self, marker: Value) -> Phis {
        self.function.phis(marker).map(|phi| (phi, self.slots_for(phi))).collect()
    }

    pub(super) fn new_mask_slots(&mut self) -> Slots {
        (0..self.parts).map(|_| self.frame.slot(Width::Vector)).collect()
    }

    pub(super) fn write_mask(&self, slots: &[Slot]) {
        slots
            .iter()
            .zip(&self.control.mask)
            .for_each(|(&slot, &active)| self.w.write(slot, active));
    }

    pub(super) fn read_mask(&self, slots: &[Slot]) -> Mask<'w> {
        slots.iter().map(|&slot| self.w.read(slot)).collect()
    }

    pub(super) fn read_phis(&mut self, phis: &Phis) {
        for (phi, slots) in phis {
            self.values[phi.index()] = self.read_slots(*phi, slots);
        }
    }

    fn slots_for(&mut self, phi: Value) -> Slots {
        let words = self.function[phi].ty.bytes().div_ceil(4) as usize;
        match self.is_uniform(phi) {
            true => smallvec![self.frame.slot(if words == 1 { Width::Word } else { Width::Long })],
            false => (0..self.parts * words).map(|_| self.frame.slot(Width::Vector)).collect(),
        }
    }

    fn read_slots(&self, phi: Value, slots: &[Slot]) -> Lanes<'w> {
        let ty = self.function[phi].ty;
        if slots[0].width == Width::Long {
            return smallvec![Part::Long(self.w.read(slots[0]))];
        }
        let parts = slots.chunks(ty.bytes().div_ceil(4) as usize);
        parts.map(|slots| Part::from_words(ty, |word| self.w.read(slots[word]))).collect()
    }

    /// Writes the lanes of `mask`, or all of them.
    pub(super) fn write_phis(&self, args: &[Value], phis: &Phis, mask: Option<&Mask<'w>>) {
        let w = self.w;
        for (&arg, (_, slots)) in args.iter().zip(phis) {
            if slots[0].width != Width::Vector {
                w.write(slots[0], self.get_uniform(arg));
                continue;
            }
            let lanes = self.get(arg);
            for (number, slots) in slots.chunks(slots.len() / self.parts).enumerate() {
                for (&slot, word) in slots.iter().zip(part(&lanes, number).words()) {
                    w.write(
                        slot,
                        mask.map_or(word, |mask| mask[number].select(word, w.read(slot))),
                    );
                }
            }
        }
    }
}
