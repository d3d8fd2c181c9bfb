//! Accesses at one offset for all lanes, with no branch: one that is outside goes to a harmless place.
//!
//! Private memory is interleaved by lane, so one offset in it is a whole vector.

use super::{Emitter, Site};
use crate::ir::{Space, Unary, Value};
use crate::llvm_wrap as llvm;

/// Private memory is cleared in steps of this many bytes.
const CLEAR_STEP: u32 = 128;

impl<'m> Emitter<'m> {
    pub(in super::super) fn load_uniform(&mut self, load: Value) -> llvm::Value<'m> {
        let site = self.site(&[load]);
        self.load_at_start(&site)
    }

    /// The one scalar of a site that has no varying terms.
    pub(super) fn load_at_start(&mut self, site: &Site<'m>) -> llvm::Value<'m> {
        let (ty, pointer) = (self.element_type(site), self.checked_pointer(site, false));
        match site.address.space {
            Space::Constant => self.b.load_invariant(ty, pointer),
            _ => self.b.load_with(ty, pointer, site.volatile),
        }
    }

    /// Of several lanes' values, the last one stays, as if they had been stored in turn.
    pub(super) fn store_uniform(&mut self, site: &Site<'m>) {
        let (b, source) = (self.b, self.function[site.members[0].access].args[0]);
        let value = match self.analyses.is_uniform(source) {
            true => self.get(source),
            false => {
                let top =
                    self.control.mask().like((self.control.mask().ty().element_bits() - 1).into());
                b.extract(
                    self.vector(source),
                    b.sub(top, self.simd.unary(Unary::LeadingZeros, self.control.mask())),
                )
            }
        };
        b.store_with(value, self.checked_pointer(site, true), site.volatile);
    }

    pub(super) fn load_private(&mut self, site: &Site<'m>) -> llvm::Value<'m> {
        self.b.load(
            self.element_type(site).vector(self.simd.lanes),
            self.checked_pointer(site, false),
        )
    }

    pub(super) fn store_private(&mut self, site: &Site<'m>) {
        let (b, pointer) = (self.b, self.checked_pointer(site, true));
        let value = self.stored_vector(site, site.members[0].access);
        let blend = |active| b.select(active, value, b.load(value.ty(), pointer));
        b.store(self.control.active_lanes().map_or(value, blend), pointer);
    }

    /// Sets memory aside for a local, and clears it.
    pub(in super::super) fn declare_local(&mut self, local: Value, bytes: u32) {
        let b = self.b;
        let bytes = (u64::from(bytes.max(1)) * u64::from(self.simd.lanes))
            .next_multiple_of(CLEAR_STEP.into());
        // Without a barrier, one subgroup is finished with it before the next begins.
        let has_barrier = self.analyses.shapes.flow(Value::ROOT).is_split;
        let subgroups = has_barrier.then(|| self.phases.subgroup_count());
        let base =
            self.memory.reserve_local(local, bytes, subgroups).element(b, self.phases.subgroup());

        let (before, body, after) = (b.block(), b.new_block(), b.new_block());
        b.jump(body);
        b.continue_in(body);
        let at = b.phi(&[(b.u64(0), before)]);
        b.store(b.module.int_type(32).vector(CLEAR_STEP / 4).zero(), b.offset(base, at));
        let next = b.add(at, b.u64(CLEAR_STEP.into()));
        b.add_input(at, next, body);
        b.branch(b.ult(next, b.u64(bytes)), body, after);
        b.continue_in(after);
    }

    pub(super) fn checked_pointer(&mut self, site: &Site<'m>, writes: bool) -> llvm::Value<'m> {
        let b = self.b;
        let base = self.base(site);
        let pointer = if site.address.space == Space::Private {
            // In two steps, so that the elements of an array share one register.
            let lowest = b.u64(site.address.offset.into());
            let steps = [b.sub(site.start, lowest), lowest];
            steps
                .into_iter()
                .fold(base, |at, step| b.offset(at, b.mul(step, b.u64(self.simd.lanes.into()))))
        } else {
            b.offset(base, site.start)
        };
        if site.is_inside {
            return pointer;
        }
        let size = self.get(site.address.size);
        b.select(
            self.simd.fits(site.start, site.bytes, size),
            pointer,
            self.memory.harmless_place(writes),
        )
    }
}
