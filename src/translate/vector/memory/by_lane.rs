//! Accesses as a loop over the active lanes, which serves any address on any CPU.

use super::{Emitter, Simd, Site, SiteMember};
use crate::ir::{Space, Unary, Value};
use crate::llvm_wrap as llvm;
use crate::translate::vector::kernel_memory::Temporary;

/// A value that a loop over lanes can read.
#[derive(Clone, Copy)]
pub(super) enum PerLane<'m> {
    Same(llvm::Value<'m>),
    /// An array of this type.
    Array(llvm::Type<'m>, llvm::Value<'m>),
}

/// What a loop over lanes needs to find each lane's place.
pub(super) struct LaneAddress<'m> {
    base: PerLane<'m>,
    size: PerLane<'m>,
    indices: Vec<PerLane<'m>>,
}

impl<'m> Emitter<'m> {
    pub(super) fn load_by_lane(&mut self, site: &Site<'m>) -> Vec<llvm::Value<'m>> {
        if site.may_wrap {
            return self.take_apart(site).iter().flat_map(|it| self.load_by_lane(it)).collect();
        }
        let (b, element) = (self.b, self.element_type(site));
        let ty = element.vector(self.simd.lanes);
        let (address, first) = self.lane_address(site);
        let results: Vec<_> = (first..first + site.members.len())
            .map(|at| self.memory.temporary(ty, Temporary::Operand(at)))
            .collect();
        self.for_each_lane(false, |this, lane| {
            for (pointer, &result) in
                this.member_pointers(site, &address, lane, false).into_iter().zip(&results)
            {
                b.store(
                    b.load_with(element, pointer, site.volatile),
                    this.simd.lane_of(result, element, lane),
                );
            }
        });
        results.into_iter().map(|result| b.load(ty, result)).collect()
    }

    pub(super) fn store_by_lane(&mut self, site: &Site<'m>) {
        if site.may_wrap {
            return self.take_apart(site).iter().for_each(|it| self.store_varying(it));
        }
        let (address, first) = self.lane_address(site);
        let sources = site.members.iter().map(|member| self.function[member.access].args[0]);
        let sources: Vec<_> = sources.collect();
        let values: Vec<_> =
            (first..).zip(sources).map(|(at, value)| self.per_lane(value, at)).collect();
        self.for_each_lane(false, |this, lane| {
            for (pointer, &value) in
                this.member_pointers(site, &address, lane, true).into_iter().zip(&values)
            {
                this.b.store_with(this.simd.in_lane(value, lane), pointer, site.volatile);
            }
        });
    }

    /// Runs `body` for each active lane in ascending order, with its number in 64 bits. A body that
    /// `is_tiny` would be outweighed by the loop, so it is also written out for a full mask.
    pub(super) fn for_each_lane(
        &mut self,
        is_tiny: bool,
        body: impl Fn(&mut Self, llvm::Value<'m>),
    ) {
        let b = self.b;
        let written_out = |this: &mut Self| {
            (0..this.simd.lanes).for_each(|lane| body(this, b.u64(lane.into())));
            Vec::new()
        };
        let looped = |this: &mut Self| {
            this.loop_over_lanes(&body);
            Vec::new()
        };
        let is_full = if is_tiny {
            b.eq(self.control.mask(), self.simd.full_mask())
        } else {
            b.module.int_type(1).zero()
        };
        self.usually(is_full, written_out, looped);
    }

    fn loop_over_lanes(&mut self, body: impl Fn(&mut Self, llvm::Value<'m>)) {
        let b = self.b;
        let (before, head, after) = (b.block(), b.new_block(), b.new_block());
        b.jump(head);
        b.continue_in(head);
        let left = b.phi(&[(self.control.mask(), before)]);
        body(self, b.resize(self.simd.unary(Unary::TrailingZeros, left), 64, false));
        let rest = b.and(left, b.sub(left, left.like(1)));
        b.add_input(left, rest, b.block());
        b.branch(b.is_nonzero(rest), head, after);
        b.continue_in(after);
    }

    /// Also returns the first number of a temporary that it has not used.
    pub(super) fn lane_address(&mut self, site: &Site<'m>) -> (LaneAddress<'m>, usize) {
        let base = match self.analyses.has_one_span(site) {
            true => PerLane::Same(self.base(site)),
            false => self.per_lane(site.address.base, 0),
        };
        let size = self.per_lane(site.address.size, 1);
        let indices =
            (2..).zip(&site.terms).map(|(at, &(index, _))| self.per_lane(index, at)).collect();
        (LaneAddress { base, size, indices }, 2 + site.terms.len())
    }

    /// Where each member is for one lane, or a harmless place if it is outside.
    pub(super) fn member_pointers(
        &mut self,
        site: &Site<'m>,
        address: &LaneAddress<'m>,
        lane: llvm::Value<'m>,
        writes: bool,
    ) -> Vec<llvm::Value<'m>> {
        let harmless = self.memory.harmless_place(writes);
        let places = self.member_places(site, address, lane).into_iter();
        places.map(|(pointer, inside)| self.b.select(inside, pointer, harmless)).collect()
    }

    /// Where each member would be for one lane, and whether that is inside.
    pub(super) fn member_places(
        &self,
        site: &Site<'m>,
        address: &LaneAddress<'m>,
        lane: llvm::Value<'m>,
    ) -> Vec<(llvm::Value<'m>, llvm::Value<'m>)> {
        let b = self.b;
        let offset = address.indices.iter().zip(&site.terms).fold(
            site.start,
            |sum, (&index, &(_, stride))| {
                b.add(self.simd.scale(self.simd.in_lane(index, lane), stride), sum)
            },
        );
        let (base, size) =
            (self.simd.in_lane(address.base, lane), self.simd.in_lane(address.size, lane));
        let lowest = match site.address.space {
            Space::Private => {
                let column = b.offset(base, b.mul(offset, b.u64(self.simd.lanes.into())));
                self.simd.lane_of(column, self.element_type(site), lane)
            }
            _ if self.analyses.has_one_span(site) => b.offset(base, offset),
            _ => b.offset(self.simd.pointer_at(base), offset),
        };
        let place = |&SiteMember { distance, .. }: &SiteMember| {
            let inside = match site.is_inside {
                true => b.module.int_type(1).ones(),
                false => self.simd.fits(offset, distance + site.bytes, size),
            };
            (b.offset(lowest, b.u64(distance.into())), inside)
        };
        site.members.iter().map(place).collect()
    }

    /// Makes `value` readable by lane, in the temporary with this number.
    pub(super) fn per_lane(&mut self, value: Value, number: usize) -> PerLane<'m> {
        if self.analyses.is_uniform(value) {
            return PerLane::Same(self.get(value));
        }
        let vector = self.vector(value);
        self.store_as_array(vector, number)
    }

    /// Picks from `source` by `lanes`, which are all within it. LLVM would store the whole vector
    /// again for each lane that is extracted by a variable index, and take seconds to schedule that.
    pub(in crate::translate::vector) fn permute_in_memory(
        &mut self,
        source: llvm::Value<'m>,
        lanes: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        let (b, array) = (self.b, self.store_as_array(source, 0));
        (0..self.simd.lanes).fold(source, |result, lane| {
            let from = b.resize(b.extract(lanes, b.u32(lane)), 64, false);
            b.insert(result, self.simd.in_lane(array, from), lane)
        })
    }

    pub(super) fn store_as_array(&mut self, vector: llvm::Value<'m>, number: usize) -> PerLane<'m> {
        let array = self.memory.temporary(vector.ty(), Temporary::Operand(number));
        self.b.store(vector, array);
        PerLane::Array(vector.ty().element(), array)
    }
}

impl<'m> Simd<'m> {
    pub(super) fn in_lane(&self, value: PerLane<'m>, lane: llvm::Value<'m>) -> llvm::Value<'m> {
        match value {
            PerLane::Same(value) => value,
            // Volatile, or LLVM would turn these loads into slower moves out of the vector.
            PerLane::Array(element, array) => {
                self.b.load_with(element, self.lane_of(array, element, lane), true)
            }
        }
    }

    pub(super) fn lane_of(
        &self,
        array: llvm::Value<'m>,
        element: llvm::Type<'m>,
        lane: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        self.b.offset(array, self.b.mul(lane, self.b.u64(element.bytes().into())))
    }
}
