//! Stores that make no assumption about their lanes.

use super::{Emitter, Site};

impl<'m> Emitter<'m> {
    /// AVX-512's scatter has no branch to mispredict. For several members, one loop is still faster.
    pub(super) fn store_varying(&mut self, site: &Site<'m>) {
        let is_word = site.bytes == 4 && site.members.len() == 1;
        if !(self.simd.isa.avx512 && is_word && self.analyses.has_word_offsets(site)) {
            return self.store_by_lane(site);
        }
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
