//! Loads that make no assumption about their lanes: gathers, and what beats them.

use std::cell::RefCell;

use super::rows::ROW_BYTES;
use super::{Analyses, Emitter, Simd, Site, SiteMember};
use crate::ir::{Binary, Space, Value};
use crate::llvm_wrap as llvm;
use crate::translate::vector::kernel_memory::Temporary;

const PAIR_BYTES: u32 = 8;

/// Gives the offset of a lane, in 64 bits.
pub(super) type Offsets<'m> = Box<dyn Fn(usize) -> llvm::Value<'m> + 'm>;

impl<'m> Emitter<'m> {
    pub(super) fn load_varying(&mut self, site: &Site<'m>) -> Vec<llvm::Value<'m>> {
        if !self.simd.isa.avx2 || !self.analyses.has_word_offsets(site) {
            return self.load_by_lane(site);
        }
        let is_linear =
            site.terms.iter().all(|&(index, _)| self.analyses.shapes.offsets(index).is_some());
        if !is_linear && let Some(results) = self.look_up(site) {
            return results;
        }
        let offsets = self.lane_offsets(site);
        let gather = |this: &mut Self| this.gather_members(site, offsets);
        if let Some(results) = self.load_narrow(site, offsets, gather) {
            return results;
        }
        if site.address.space == Space::Private {
            return gather(self);
        }
        if site.extent() == PAIR_BYTES && site.bytes >= 4 && !is_linear {
            return self.load_if_inside(site, offsets, PAIR_BYTES, |this, offsets| {
                let words = this.load_pairs(site, offsets);
                let member = |&SiteMember { distance, .. }: &SiteMember| match site.bytes {
                    4 => words[distance as usize / 4],
                    _ => this.simd.join_words(words),
                };
                let ty = this.element_type(site).vector(this.simd.lanes);
                site.members.iter().map(member).map(|bits| this.b.bitcast(bits, ty)).collect()
            });
        }
        if site.is_inside && site.extent() == 4 && site.bytes == 4 {
            return vec![self.load_words(site, offsets, self.element_type(site))];
        }
        if site.bytes != 4 || site.members.len() < 2 || is_linear {
            return gather(self);
        }
        // One load for each lane's row beats a gather for each member.
        self.load_if_inside(site, offsets, ROW_BYTES, |this, offsets| {
            let place = this.places_at(site, offsets);
            this.load_rows(site, place)
        })
    }

    /// Gives `load` offsets from which every lane may read `bytes`, unless an active lane may not.
    /// An inactive one often holds the very index that ended its loop.
    pub(super) fn load_if_inside(
        &mut self,
        site: &Site<'m>,
        offsets: llvm::Value<'m>,
        bytes: u32,
        load: impl FnOnce(&mut Self, llvm::Value<'m>) -> Vec<llvm::Value<'m>>,
    ) -> Vec<llvm::Value<'m>> {
        let (b, inside) = (self.b, self.lanes_that_fit(site, offsets, bytes));
        let gather = |this: &mut Self| this.gather_members(site, offsets);
        if self.control.is_full() || inside.is_constant() {
            return self.usually(
                self.simd.in_all_lanes(inside),
                |this| load(this, offsets),
                gather,
            );
        }
        let outside = b.and(self.control.mask(), b.not(self.simd.lanes_to_mask(inside)));
        // Some lane is active and inside, so offset 0 is inside too.
        let usual = |this: &mut Self| load(this, b.select(inside, offsets, offsets.like(0)));
        self.usually(b.eq(outside, outside.like(0)), usual, gather)
    }

    pub(super) fn gather_members(
        &mut self,
        site: &Site<'m>,
        offsets: llvm::Value<'m>,
    ) -> Vec<llvm::Value<'m>> {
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
            true => self.offsets_inside(site, Temporary::Offsets),
            false => self.scalar_offsets(offsets, 1, Temporary::Offsets),
        };
        self.prefetch_texels(site, || b.offset(start, offset(0)));
        move |lane| b.offset(start, offset(lane))
    }

    /// The offsets of a site that needs no check. The CPU scales small strides for nothing.
    pub(super) fn offsets_inside(&mut self, site: &Site<'m>, temporary: Temporary) -> Offsets<'m> {
        let (b, stride) = (self.b, site.terms[0].1);
        if !matches!(stride, 2 | 4 | 8) || site.terms.iter().any(|term| term.1 != stride) {
            let offsets = self.lane_offsets(site);
            return self.scalar_offsets(offsets, 1, temporary);
        }
        let indices = site.terms.iter().map(|&(index, _)| self.vector(index));
        let sum = indices.reduce(|sum, index| b.add(sum, index)).expect("a term that varies");
        self.scalar_offsets(sum, stride, temporary)
    }

    /// The numbers go through memory, and the volatile loads keep them there: that costs less than
    /// taking a vector apart.
    fn scalar_offsets(
        &mut self,
        numbers: llvm::Value<'m>,
        scale: u32,
        temporary: Temporary,
    ) -> Offsets<'m> {
        let (b, array) = (self.b, self.memory.temporary(numbers.ty(), temporary));
        b.store(numbers, array);
        // A CPU forwards few loads from a store in each cycle, so one load serves two lanes.
        let loaded = RefCell::new(vec![None; self.simd.lanes.div_ceil(2) as usize]);
        Box::new(move |lane: usize| {
            let latest = &mut loaded.borrow_mut()[lane / 2];
            let two = match *latest {
                Some((block, two)) if block == b.block() => two,
                _ => {
                    let own = b.offset(array, b.u64(4 * (lane as u64 & !1)));
                    b.load_with(b.module.int_type(64), own, true)
                }
            };
            *latest = Some((b.block(), two));
            let half = if lane.is_multiple_of(2) {
                b.and(two, b.u64(u32::MAX.into()))
            } else {
                b.lshr(two, b.u64(32))
            };
            b.mul(half, b.u64(scale.into()))
        })
    }

    /// One load for each lane, which on most CPUs beats a gather.
    pub(super) fn load_words(
        &mut self,
        site: &Site<'m>,
        offsets: llvm::Value<'m>,
        element: llvm::Type<'m>,
    ) -> llvm::Value<'m> {
        let (b, place) = (self.b, self.places_at(site, offsets));
        (0..self.simd.lanes).fold(element.vector(self.simd.lanes).zero(), |words, lane| {
            b.insert(words, b.load_with(element, place(lane as usize), true), lane)
        })
    }

    /// One load of two words for each lane, which beats two gathers.
    pub(super) fn load_pairs(
        &mut self,
        site: &Site<'m>,
        offsets: llvm::Value<'m>,
    ) -> [llvm::Value<'m>; 2] {
        let (b, lanes, place) = (self.b, self.simd.lanes, self.places_at(site, offsets));
        // Lanes 0 and 1 of every four go into one vector, and lanes 2 and 3 into another, so that
        // sorting out the words crosses no 128-bit boundary.
        let [near, far] = [0, 2].map(|first: usize| {
            let double = b.module.float_type(64);
            let join = |four: usize| {
                let insert = |pair, at: usize| {
                    b.insert(pair, b.load_with(double, place(four + first + at), true), at as u32)
                };
                (0..2).fold(double.vector(2).zero(), insert)
            };
            let pairs = b.concat(&(0..lanes as usize).step_by(4).map(join).collect::<Vec<_>>());
            b.bitcast(pairs, b.module.float_type(32).vector(lanes))
        });
        [0, 1].map(|word| {
            let source = |lane: u32| (lane & 2) / 2 * lanes + (lane & !3) + (lane & 1) * 2 + word;
            b.bitcast(b.shuffle(near, far, (0..lanes).map(source)), offsets.ty())
        })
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
        let (b, lanes) = (self.b, self.lanes.min(self.isa.registers.lanes));
        // The instruction takes signed offsets, and ours go up to 2^32.
        let pointer = b.offset(pointer, b.u64(1 << 31));
        let offsets = b.split(b.xor(offsets, offsets.like(1 << 31)), lanes);
        let (name, masks, scale) = match lanes {
            4 => ("llvm.x86.avx2.gather.d.d", b.resize(inside, 32, true), 8),
            8 => ("llvm.x86.avx2.gather.d.d.256", b.resize(inside, 32, true), 8),
            _ => ("llvm.x86.avx512.mask.gather.dpi.512", inside, 32),
        };
        let scale = b.module.int_type(scale).constant(1);
        let piece = |(offsets, mask): (llvm::Value<'m>, _)| {
            b.intrinsic(name, &[], &[offsets.ty().zero(), pointer, offsets, mask, scale])
        };
        b.concat(&offsets.into_iter().zip(b.split(masks, lanes)).map(piece).collect::<Vec<_>>())
    }
}
