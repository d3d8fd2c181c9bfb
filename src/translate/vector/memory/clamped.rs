//! The bounds check of a scattered access: one minimum makes every lane safe, and a lane is inside
//! if that has not changed it.

use super::{Emitter, Site};
use crate::ir::Binary;
use crate::llvm_wrap as llvm;

/// Where the lanes of a site go, with those that are outside moved to the last place that is inside.
#[derive(Clone, Copy)]
pub(super) struct Clamped<'m> {
    /// In steps of `stride` bytes from the start of the site.
    pub indices: llvm::Value<'m>,
    pub stride: u32,
    /// Whether any place is inside. If not, the indices are all 0.
    pub has_room: llvm::Value<'m>,
    /// The lanes that have not been moved.
    pub unmoved: llvm::Value<'m>,
}

impl<'m> Emitter<'m> {
    /// For an access of `bytes` in each lane.
    pub(super) fn clamp(&mut self, site: &Site<'m>, bytes: u32) -> Clamped<'m> {
        let b = self.b;
        let (indices, stride) = match site.terms[..] {
            [(index, stride)] => (self.vector(index), stride),
            _ => (self.lane_offsets(site), 1),
        };
        if self.analyses.always_fits(site, bytes) {
            let unmoved = indices.ty().with_int(1).ones();
            return Clamped { indices, stride, has_room: unmoved.ty().element().ones(), unmoved };
        }
        let size = b.resize(self.get(site.address.size), 64, false);
        let room = b.sub(b.sub(size, b.u64(bytes.into())), site.start);
        let has_room = b.slt(room.ty().ones(), room);
        let room = b.resize(b.select(has_room, room, b.u64(0)), 32, false);
        let last = b.splat(b.binary(llvm::Opcode::LLVMUDiv, room, b.u32(stride)), self.simd.lanes);
        let safe = self.simd.binary(Binary::UMin, indices, last);
        Clamped { indices: safe, stride, has_room, unmoved: b.eq(safe, indices) }
    }

    /// Whether all active lanes are inside. An inactive one often holds the very index that ended
    /// its loop.
    pub(super) fn is_all_inside(&self, clamped: Clamped<'m>) -> llvm::Value<'m> {
        let b = self.b;
        if clamped.unmoved == clamped.unmoved.ty().ones() {
            return clamped.has_room;
        }
        let outside = b.and(self.control.mask(), b.not(self.simd.lanes_to_mask(clamped.unmoved)));
        b.and(b.eq(outside, outside.like(0)), clamped.has_room)
    }
}

impl<'m> Clamped<'m> {
    pub fn offsets(self, b: &llvm::Builder<'m>) -> llvm::Value<'m> {
        b.mul(self.indices, self.indices.like(self.stride.into()))
    }
}
