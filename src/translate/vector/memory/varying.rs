//! Loads that make no assumption about their lanes: gathers, and what beats them.

use super::{Analyses, Emitter, Simd, Site, SiteMember};
use crate::ir::{Binary, Space, Value};
use crate::llvm_wrap as llvm;

/// Gives the offset of a lane, in 64 bits.
pub(super) type Offsets<'m> = Box<dyn Fn(usize) -> llvm::Value<'m> + 'm>;

impl<'m> Emitter<'m> {
    /// For a load that is known to be scattered, and so is worth more code than a rare one.
    pub(super) fn load_scattered(&mut self, site: &Site<'m>) -> Vec<llvm::Value<'m>> {
        let followers = self.followers(site);
        if followers.is_empty() {
            let is_hot = self.analyses.regions.is_in_loop(site.members[0].access);
            let beats_gather = !self.simd.isa.avx2 || is_hot && !self.simd.isa.gathers_fast;
            return match beats_gather && self.is_structure(site) {
                true => self.load_structure(&[site]),
                false if self.simd.isa.avx2 => self.load_varying(site),
                false => self.load_without_gathers(site),
            };
        }
        let sites: Vec<_> = [site].into_iter().chain(&followers).collect();
        let mut results = self.load_structure(&sites).into_iter();
        let own = results.by_ref().take(site.members.len()).collect();
        followers.iter().for_each(|follower| self.define_members(follower, &mut results));
        own
    }

    pub(super) fn load_varying(&mut self, site: &Site<'m>) -> Vec<llvm::Value<'m>> {
        if !self.simd.isa.avx2 || !self.analyses.has_word_offsets(site) {
            return self.load_by_lane(site);
        }
        if !self.analyses.is_linear(site)
            && let Some(results) = self.look_up(site)
        {
            return results;
        }
        if site.bytes < 4 {
            let offsets = self.lane_offsets(site);
            let gather = |this: &mut Self| this.gather_members(site, offsets);
            return self.load_narrow(site, offsets, gather).unwrap_or_else(|| gather(self));
        }
        // One load for each lane's row beats a gather for each member.
        match self.is_structure(site) && (site.extent() > 4 || site.is_inside) {
            true => self.load_structure(&[site]),
            false => self.gather_site(site),
        }
    }

    /// A load for each lane and member, written out.
    fn load_without_gathers(&mut self, site: &Site<'m>) -> Vec<llvm::Value<'m>> {
        if !self.analyses.has_word_offsets(site) || site.address.space == Space::Private {
            return self.load_by_lane(site);
        }
        let (b, clamped) = (self.b, self.clamp(site, site.extent()));
        let usual = |this: &mut Self| {
            let (place, element) =
                (this.places_at(site, clamped.offsets(b)), this.element_type(site));
            let member = |&SiteMember { distance, .. }: &SiteMember| {
                this.simd.load_words(element, |lane| b.offset(place(lane), b.u64(distance.into())))
            };
            site.members.iter().map(member).collect()
        };
        self.usually(self.is_all_inside(clamped), usual, |this| this.load_by_lane(site))
    }

    pub(super) fn gather_site(&mut self, site: &Site<'m>) -> Vec<llvm::Value<'m>> {
        if !self.simd.isa.avx2 {
            return self.load_by_lane(site);
        }
        let is_word = site.extent() == 4 && site.bytes == 4 && site.address.space != Space::Private;
        if is_word && matches!(site.terms[..], [(_, 4 | 8)]) {
            return vec![self.gather_elements(site)];
        }
        let offsets = self.lane_offsets(site);
        self.gather_members(site, offsets)
    }

    /// Words whose stride the instruction can scale by. The indices that are inside are then below 2^31.
    fn gather_elements(&mut self, site: &Site<'m>) -> llvm::Value<'m> {
        let (b, clamped) = (self.b, self.clamp(site, site.bytes));
        let start = b.offset(self.base(site), site.start);
        let start = b.select(clamped.has_room, start, self.memory.harmless_place(false));
        let words =
            self.simd.gather_scaled(start, clamped.indices, clamped.stride, clamped.unmoved);
        b.bitcast(words, self.element_type(site).vector(self.simd.lanes))
    }

    pub(super) fn gather_members(
        &mut self,
        site: &Site<'m>,
        offsets: llvm::Value<'m>,
    ) -> Vec<llvm::Value<'m>> {
        if !self.simd.isa.avx2 {
            return self.load_by_lane(site);
        }
        if !site.may_wrap {
            return site.members.iter().map(|it| self.gather(site, offsets, it.distance)).collect();
        }
        let sites = self.take_apart(site);
        let alone = |site: &Site<'m>| {
            let offsets = self.lane_offsets(site);
            self.gather(site, offsets, 0)
        };
        sites.iter().map(alone).collect()
    }

    /// Finds the place of a lane. Each should be asked for just before its use, as there are more
    /// lanes than registers.
    pub(super) fn places_at(
        &mut self,
        site: &Site<'m>,
        offsets: llvm::Value<'m>,
    ) -> impl Fn(usize) -> llvm::Value<'m> + use<'m> {
        let b = self.b;
        let start = b.offset(self.base(site), site.start);
        let offset = match site.is_inside && site.address.space == Space::Buffer {
            true => self.offsets_inside(site),
            false => self.simd.scalar_offsets(offsets, 1),
        };
        self.prefetch_texels(site, || b.offset(start, offset(0)));
        move |lane| b.offset(start, offset(lane))
    }

    /// The offsets of a site that needs no check. The CPU scales small strides for nothing.
    pub(super) fn offsets_inside(&mut self, site: &Site<'m>) -> Offsets<'m> {
        let (b, stride) = (self.b, site.terms[0].1);
        if !matches!(stride, 2 | 4 | 8) || site.terms.iter().any(|term| term.1 != stride) {
            let offsets = self.lane_offsets(site);
            return self.simd.scalar_offsets(offsets, 1);
        }
        let indices = site.terms.iter().map(|&(index, _)| self.vector(index));
        let sum = indices.reduce(|sum, index| b.add(sum, index)).expect("a term that varies");
        self.simd.scalar_offsets(sum, stride)
    }

    /// One load for each lane, which on most CPUs beats a gather.
    pub(super) fn load_words(
        &mut self,
        site: &Site<'m>,
        offsets: llvm::Value<'m>,
        element: llvm::Type<'m>,
    ) -> llvm::Value<'m> {
        self.simd.load_words(element, self.places_at(site, offsets))
    }

    /// One load of two words for each lane, which beats two gathers.
    pub(super) fn load_pairs(
        &mut self,
        site: &Site<'m>,
        offsets: llvm::Value<'m>,
    ) -> [llvm::Value<'m>; 2] {
        self.simd.load_pairs(self.places_at(site, offsets))
    }

    /// The sum of the terms that vary, in 32 bits. If it overflows, it is past the end of any span.
    pub(super) fn lane_offsets(&mut self, site: &Site<'m>) -> llvm::Value<'m> {
        let b = self.b;
        let term = |&(index, stride): &(Value, u32)| {
            let (indices, limit) = (self.vector(index), u64::from(u32::MAX / stride));
            let scaled = |indices: llvm::Value<'m>| b.mul(indices, indices.like(stride.into()));
            match self.analyses.ranges.max(index) <= limit {
                true => scaled(indices),
                false if stride < 1 << 15 => {
                    scaled(self.simd.binary(Binary::UMin, indices, indices.like(limit)))
                }
                false => b.select(
                    b.ult(indices.like(limit), indices),
                    indices.ty().ones(),
                    scaled(indices),
                ),
            }
        };
        let terms: Vec<_> = site.terms.iter().map(term).collect();
        let add = if site.is_inside { Binary::Add } else { Binary::UAddSat };
        terms
            .into_iter()
            .reduce(|sum, term| self.simd.binary(add, sum, term))
            .expect("a term that varies")
    }

    /// The lanes for which `bytes` from their offset are inside.
    pub(super) fn lanes_that_fit(
        &mut self,
        site: &Site<'m>,
        offsets: llvm::Value<'m>,
        bytes: u32,
    ) -> llvm::Value<'m> {
        let b = self.b;
        if self.analyses.always_fits(site, bytes) {
            return offsets.ty().with_int(1).ones();
        }
        let size = b.resize(self.get(site.address.size), 64, false);
        let room = b.sub(b.sub(size, b.u64(u64::from(bytes) - 1)), site.start);
        let limit = b.resize(self.simd.binary(Binary::SMax, room, b.u64(0)), 32, false);
        b.ult(offsets, b.splat(limit, self.simd.lanes))
    }

    /// A pointer for the member at `distance`, and how far each lane's scalar is from it.
    pub(super) fn pointer_and_offsets(
        &mut self,
        site: &Site<'m>,
        mut offsets: llvm::Value<'m>,
        distance: u32,
    ) -> (llvm::Value<'m>, llvm::Value<'m>) {
        let (b, lanes) = (self.b, self.simd.lanes);
        let mut start = b.add(site.start, b.u64(distance.into()));
        if site.address.space == Space::Private {
            let own =
                offsets.ty().element().constants((0..lanes).map(|lane| (lane * site.bytes).into()));
            offsets = b.add(b.mul(offsets, offsets.like(lanes.into())), own);
            start = b.mul(start, b.u64(lanes.into()));
        }
        (b.offset(self.base(site), start), offsets)
    }

    /// The member at `distance`, with zero in the lanes that are outside.
    fn gather(
        &mut self,
        site: &Site<'m>,
        offsets: llvm::Value<'m>,
        distance: u32,
    ) -> llvm::Value<'m> {
        let (b, lanes) = (self.b, self.simd.lanes);
        let inside = self.lanes_that_fit(site, offsets, distance + site.bytes);
        let (pointer, offsets) = self.pointer_and_offsets(site, offsets, distance);
        let bits = match site.bytes {
            4 => self.simd.gather_words(pointer, offsets, inside),
            8 => {
                self.simd.join_words([0, 4].map(|at| {
                    self.simd.gather_words(b.offset(pointer, b.u64(at)), offsets, inside)
                }))
            }
            // The aligned word around a narrow scalar is always readable.
            _ => {
                let skew =
                    b.and(b.cast(llvm::Opcode::LLVMPtrToInt, pointer, site.start.ty()), b.u64(3));
                let offsets = b.add(offsets, b.splat(b.resize(skew, 32, false), lanes));
                let aligned = b.offset(pointer, b.sub(b.u64(0), skew));
                let words =
                    self.simd.gather_words(aligned, b.and(offsets, offsets.like(!3)), inside);
                let shift = b.shl(b.and(offsets, offsets.like(3)), offsets.like(3));
                b.resize(b.lshr(words, shift), 8 * site.bytes, false)
            }
        };
        b.bitcast(bits, self.element_type(site).vector(lanes))
    }
}

impl Analyses<'_> {
    pub(super) fn is_linear(&self, site: &Site) -> bool {
        site.terms.iter().all(|&(index, _)| self.shapes.offsets(index).is_some())
    }

    /// Whether one pointer and 32 bits for each lane can say where the lanes of a site go.
    pub(super) fn has_word_offsets(&self, site: &Site) -> bool {
        let interleaved_bytes = match site.address.space {
            Space::Private => self.function.constant(site.address.size).unwrap_or(0),
            _ => 0,
        } * u64::from(self.lanes);
        !site.volatile && self.has_one_span(site) && interleaved_bytes < 1 << 31
    }
}

impl<'m> Simd<'m> {
    /// Moves out of a vector are scarce, so each serves two lanes.
    fn scalar_offsets(&self, numbers: llvm::Value<'m>, scale: u32) -> Offsets<'m> {
        let b = self.b;
        let pairs = b.bitcast(numbers, b.module.int_type(64).vector(self.lanes / 2));
        Box::new(move |lane: usize| {
            let pair = b.extract(pairs, b.u32(lane as u32 / 2));
            let own = match lane % 2 {
                0 => b.and(pair, b.u64(u32::MAX.into())),
                _ => b.lshr(pair, b.u64(32)),
            };
            b.mul(own, b.u64(scale.into()))
        })
    }

    fn join_words(&self, words: [llvm::Value<'m>; 2]) -> llvm::Value<'m> {
        let [low, high] = words.map(|word| self.b.resize(word, 64, false));
        self.b.or(low, self.b.shl(high, high.like(32)))
    }

    /// LLVM's own gather would become a branch for each lane on most CPUs.
    pub(super) fn gather_words(
        &self,
        pointer: llvm::Value<'m>,
        offsets: llvm::Value<'m>,
        inside: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        // The instruction takes signed offsets, and ours go up to 2^32.
        let (b, pointer) = (self.b, self.b.offset(pointer, self.b.u64(1 << 31)));
        self.gather_scaled(pointer, b.xor(offsets, offsets.like(1 << 31)), 1, inside)
    }

    fn gather_scaled(
        &self,
        pointer: llvm::Value<'m>,
        indices: llvm::Value<'m>,
        scale: u32,
        inside: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        let (b, lanes) = (self.b, self.lanes.min(self.isa.registers.lanes));
        let offsets = b.split(indices, lanes);
        let (name, masks, scale_bits) = match lanes {
            4 => ("llvm.x86.avx2.gather.d.d", b.resize(inside, 32, true), 8),
            8 => ("llvm.x86.avx2.gather.d.d.256", b.resize(inside, 32, true), 8),
            _ => ("llvm.x86.avx512.mask.gather.dpi.512", inside, 32),
        };
        let scale = b.module.int_type(scale_bits).constant(scale.into());
        let piece = |(offsets, mask): (llvm::Value<'m>, _)| {
            b.intrinsic(name, &[], &[offsets.ty().zero(), pointer, offsets, mask, scale])
        };
        b.concat(&offsets.into_iter().zip(b.split(masks, lanes)).map(piece).collect::<Vec<_>>())
    }
}
