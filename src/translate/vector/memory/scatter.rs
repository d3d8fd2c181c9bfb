//! Stores that make no assumption about their lanes.

use super::{Emitter, Simd, Site};
use crate::ir::Space;
use crate::llvm_wrap as llvm;
use crate::translate::vector::kernel_memory::Temporary;

/// No vector is narrower.
const LANES_PER_ITERATION: u64 = 4;

impl<'m> Emitter<'m> {
    /// A loop over the active lanes is the last resort, since the CPU mispredicts where it ends.
    pub(super) fn store_varying(&mut self, site: &Site<'m>) {
        let has_words = site.bytes == 4 && self.analyses.has_word_offsets(site);
        match site.members.len() {
            1 if has_words && self.simd.isa.avx512 => self.scatter(site),
            2.. if has_words && self.stores_in_every_lane(site) => self.store_in_every_lane(site),
            _ => self.store_by_lane(site),
        }
    }

    /// For a store that is known to be scattered, and so is worth more code than a rare one.
    pub(super) fn store_scattered(&mut self, site: &Site<'m>) {
        let (b, isa, is_single) = (self.b, self.simd.isa, site.members.len() == 1);
        let is_row = site.bytes == 4 && site.is_solid() && site.address.space != Space::Private;
        if !self.analyses.has_word_offsets(site)
            || !is_single && (!is_row || self.stores_in_every_lane(site))
            || is_single && site.bytes == 4 && isa.avx512
        {
            return self.store_varying(site);
        }
        let clamped = self.clamp(site, site.extent());
        let usual = |this: &mut Self| {
            let (pointer, offsets) = this.pointer_and_offsets(site, clamped.offsets(b), 0);
            let offsets = this.store_as_array(offsets, 0);
            let value_of = this.stored_values(site);
            this.simd.for_lanes_in_fours(this.control.mask(), |lane| {
                let offset = b.resize(this.simd.in_lane(offsets, lane), 64, false);
                b.store(value_of(lane), b.offset(pointer, offset));
            });
            Vec::new()
        };
        let rare = |this: &mut Self| {
            this.store_by_lane(site);
            Vec::new()
        };
        self.usually(self.is_all_inside(clamped), usual, rare);
    }

    /// Finds what a lane stores: its one member, or a row of all.
    fn stored_values(
        &mut self,
        site: &Site<'m>,
    ) -> impl Fn(llvm::Value<'m>) -> llvm::Value<'m> + use<'m> {
        let (b, lanes, count) = (self.b, self.simd.lanes, site.members.len() as u32);
        let (element, pitch) = (self.element_type(site), count.next_power_of_two());
        let mut columns = vec![element.vector(lanes).zero(); pitch as usize];
        for member in &site.members {
            columns[(member.distance / site.bytes) as usize] =
                self.stored_vector(site, member.access);
        }
        let rows = match columns[..] {
            [p, q, r, s] => {
                let by_lane = |at: u32| at / 4 % 4 * lanes + at / 16 * 4 + at % 4;
                b.pick(b.concat(&self.simd.transpose([p, q, r, s])), (0..4 * lanes).map(by_lane))
            }
            [p, q] => b.shuffle(p, q, (0..2 * lanes).map(|at| at % 2 * lanes + at / 2)),
            _ => columns[0],
        };
        let array = self.memory.temporary(rows.ty(), Temporary::Operand(1));
        b.store(rows, array);
        let (row, bytes) =
            (if count == 1 { element } else { element.vector(count) }, pitch * site.bytes);
        // Volatile, or LLVM would turn these loads into slower moves out of the vector.
        move |lane| b.load_with(row, b.offset(array, b.mul(lane, b.u64(bytes.into()))), true)
    }

    fn stores_in_every_lane(&self, site: &Site<'m>) -> bool {
        site.is_solid() && site.is_inside && site.address.space == Space::Shared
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
    /// Runs `body` for the lanes of a mask that is not empty, in ascending order, and may repeat it for
    /// the last. The count of rounds then varies less, so the CPU more often predicts their end.
    fn for_lanes_in_fours(&self, mask: llvm::Value<'m>, body: impl Fn(llvm::Value<'m>)) {
        let (b, is_full) = (self.b, mask == self.full_mask());
        let zero_is_poison = b.module.int_type(1).ones();
        let top = mask.like(1 << (mask.ty().element_bits() - 1));
        let last = b.lshr(top, b.generic("llvm.ctlz", &[b.or(mask, mask.like(1)), zero_is_poison]));
        let (before, head, after) = (b.block(), b.new_block(), b.new_block());
        b.jump(head);
        b.continue_in(head);
        let state = b.phi(&[(if is_full { b.u64(0) } else { mask }, before)]);
        let step = |state: llvm::Value<'m>, _| {
            if is_full {
                body(state);
                return b.add(state, b.u64(1));
            }
            body(b.resize(b.generic("llvm.cttz", &[b.or(state, last), zero_is_poison]), 64, false));
            b.and(state, b.sub(state, state.like(1)))
        };
        let next = (0..LANES_PER_ITERATION).fold(state, step);
        b.add_input(state, next, head);
        let end = next.like(if is_full { self.lanes.into() } else { 0 });
        b.branch(b.eq(next, end), after, head);
        b.continue_in(after);
    }
}
