//! Stores that make no assumption about their lanes.

use super::{Emitter, Simd, Site};
use crate::ir::{Space, Unary};
use crate::llvm_wrap as llvm;

/// No vector is narrower.
const LANES_PER_ITERATION: u64 = 4;

impl<'m> Emitter<'m> {
    /// A loop over the active lanes is the last resort, since the CPU mispredicts where it ends.
    pub(super) fn store_varying(&mut self, site: &Site<'m>) {
        let has_words = site.bytes == 4 && self.analyses.has_word_offsets(site);
        let is_solid = site.extent() == site.members.len() as u32 * site.bytes;
        match site.members.len() {
            1 if has_words && self.simd.isa.avx512 => self.scatter(site),
            2.. if has_words
                && is_solid
                && site.is_inside
                && site.address.space == Space::Shared =>
            {
                self.store_in_every_lane(site)
            }
            _ => self.store_by_lane(site),
        }
    }

    /// For a store that is known to be scattered, and so is worth more code than a rare one.
    pub(super) fn store_scattered(&mut self, site: &Site<'m>) {
        let is_plain = site.members.len() == 1 && self.analyses.has_word_offsets(site);
        if !is_plain || !self.simd.isa.avx2 || self.simd.isa.avx512 && site.bytes == 4 {
            return self.store_varying(site);
        }
        let (b, offsets) = (self.b, self.lane_offsets(site));
        let inside = self.lanes_that_fit(site, offsets, site.bytes);
        let chosen = b.and(self.control.mask(), self.simd.lanes_to_mask(inside));
        let store = |this: &mut Self| {
            let values = this.stored_vector(site, site.members[0].access);
            let (pointer, offsets) = this.pointer_and_offsets(site, offsets, 0);
            let [offsets, values] = [offsets, values].map(|it| this.simd.fill_in(it, chosen));
            this.store_all_lanes(pointer, offsets, values);
            Vec::new()
        };
        self.usually(b.is_nonzero(chosen), store, |_| Vec::new());
    }

    /// A loop that always runs equally often, so that the CPU predicts its end.
    fn store_all_lanes(
        &mut self,
        pointer: llvm::Value<'m>,
        offsets: llvm::Value<'m>,
        values: llvm::Value<'m>,
    ) {
        let (offsets, values) = (self.store_as_array(offsets, 0), self.store_as_array(values, 1));
        let (b, simd) = (self.b, self.simd);
        let (before, head, after) = (b.block(), b.new_block(), b.new_block());
        b.jump(head);
        b.continue_in(head);
        let first = b.phi(&[(b.u64(0), before)]);
        for lane in (0..LANES_PER_ITERATION).map(|lane| b.add(first, b.u64(lane))) {
            let place = b.offset(pointer, b.resize(simd.in_lane(offsets, lane), 64, false));
            b.store(simd.in_lane(values, lane), place);
        }
        let next = b.add(first, b.u64(LANES_PER_ITERATION));
        b.add_input(first, next, head);
        b.branch(b.ult(next, b.u64(simd.lanes.into())), head, after);
        b.continue_in(after);
    }

    /// Scratch memory is near enough to workgroup memory for the inactive lanes to store there.
    fn store_in_every_lane(&mut self, site: &Site<'m>) {
        let (b, mut offsets) = (self.b, self.lane_offsets(site));
        if let Some(active) = self.control.active_lanes() {
            let address = |it| b.cast(llvm::Opcode::LLVMPtrToInt, it, b.module.int_type(64));
            let start = b.add(address(self.base(site)), site.start);
            let distance = b.resize(b.sub(address(self.memory.near_sink()), start), 32, false);
            offsets = b.select(active, offsets, b.splat(distance, self.simd.lanes));
        }
        let place = self.places_at(site, offsets);
        self.store_rows(site, place);
    }

    fn scatter(&mut self, site: &Site<'m>) {
        let (b, offsets) = (self.b, self.lane_offsets(site));
        let inside = self.lanes_that_fit(site, offsets, site.bytes);
        let chosen = self.control.active_lanes().map_or(inside, |active| b.and(active, inside));
        let words = b.bitcast(self.stored_vector(site, site.members[0].access), offsets.ty());
        let (pointer, offsets) = self.pointer_and_offsets(site, offsets, 0);
        // The instruction takes signed offsets, and ours go up to 2^32.
        let pointer = b.offset(pointer, b.u64(1 << 31));
        let offsets = b.xor(offsets, offsets.like(1 << 31));
        let lanes = self.simd.lanes.min(self.simd.isa.registers.lanes);
        let name = match lanes {
            4 => "llvm.x86.avx512.mask.scattersiv4.si",
            8 => "llvm.x86.avx512.mask.scattersiv8.si",
            _ => "llvm.x86.avx512.mask.scatter.dpi.512",
        };
        let [chosen, offsets, words] = [chosen, offsets, words].map(|all| b.split(all, lanes));
        for ((chosen, offsets), words) in chosen.into_iter().zip(offsets).zip(words) {
            b.intrinsic(name, &[], &[pointer, chosen, offsets, words, b.u32(1)]);
        }
    }
}

impl<'m> Simd<'m> {
    /// Gives the lanes outside `mask`, which is not empty, the value of the last that is in it. A store
    /// that they repeat is then one that would have stayed anyway.
    fn fill_in(&self, lanes: llvm::Value<'m>, mask: llvm::Value<'m>) -> llvm::Value<'m> {
        let b = self.b;
        if mask == self.full_mask() {
            return lanes;
        }
        let top = mask.like((mask.ty().element_bits() - 1).into());
        let last = b.extract(lanes, b.sub(top, self.unary(Unary::LeadingZeros, mask)));
        b.select(self.mask_to_lanes(mask), lanes, b.splat(last, self.lanes))
    }
}
