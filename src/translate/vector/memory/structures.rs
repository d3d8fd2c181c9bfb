//! Words at scattered places, loaded a lane at a time: all that a lane wants of its structure has one
//! bounds check and one address, and comes in rows of up to four words.

use super::rows::ROW_BYTES;
use super::{Emitter, Simd, Site, SiteMember};
use crate::ir::{Space, Value};
use crate::llvm_wrap as llvm;

const WORD_BYTES: u32 = 4;
const PAIR_BYTES: u32 = 8;

impl<'m> Emitter<'m> {
    /// The sites of later loads that can share the check and the addresses of this one.
    pub(super) fn followers(&mut self, site: &Site<'m>) -> Vec<Site<'m>> {
        let (function, analyses) = (self.function, self.analyses);
        let is_alike = |&load: &Value| function.address(load).terms == site.address.terms;
        if !self.is_structure(site) || !site.members.iter().all(|it| is_alike(&it.access)) {
            return Vec::new();
        }
        let groups = analyses.groups.followers(site.members[0].access);
        groups.filter(|members| members.iter().all(is_alike)).map(|it| self.site(it)).collect()
    }

    pub(super) fn is_structure(&self, site: &Site<'m>) -> bool {
        self.analyses.has_word_offsets(site)
            && site.address.space != Space::Private
            && (site.bytes == WORD_BYTES || site.bytes == PAIR_BYTES && site.members.len() == 1)
            && !self.analyses.is_linear(site)
    }

    /// The members of all the sites, in order. They differ only in their offsets.
    pub(super) fn load_structure(&mut self, sites: &[&Site<'m>]) -> Vec<llvm::Value<'m>> {
        let lowest = *sites.iter().min_by_key(|site| site.address.offset).expect("a site");
        let distance = |site: &Site| site.address.offset - lowest.address.offset;
        let bytes = sites.iter().map(|site| distance(site) + loaded_bytes(site)).max();
        let (b, clamped) = (self.b, self.clamp(lowest, bytes.expect("a site")));
        let usual = |this: &mut Self| {
            let place = this.places_at(lowest, clamped.offsets(b));
            // A register's worth of lanes at a time, so that their addresses stay in registers.
            let part = Simd::new(b, this.simd.lanes.min(this.simd.isa.registers.lanes));
            let mut members = vec![Vec::new(); sites.iter().map(|it| it.members.len()).sum()];
            for first in (0..this.simd.lanes as usize).step_by(part.lanes as usize) {
                let load = |site: &&Site<'m>| {
                    let place = |lane| b.offset(place(first + lane), b.u64(distance(site).into()));
                    part.load_members(site, this.element_type(site), place)
                };
                let loaded = sites.iter().flat_map(load);
                members.iter_mut().zip(loaded).for_each(|(parts, part)| parts.push(part));
            }
            members.iter().map(|parts| b.concat(parts)).collect()
        };
        let rare = |this: &mut Self| sites.iter().flat_map(|it| this.gather_site(it)).collect();
        self.usually(self.is_all_inside(clamped), usual, rare)
    }
}

fn loaded_bytes(site: &Site) -> u32 {
    site.extent().next_power_of_two().min(ROW_BYTES)
}

impl<'m> Simd<'m> {
    fn load_members(
        &self,
        site: &Site,
        element: llvm::Type<'m>,
        place: impl Fn(usize) -> llvm::Value<'m>,
    ) -> Vec<llvm::Value<'m>> {
        let words: Vec<_> = match loaded_bytes(site) {
            WORD_BYTES => vec![self.load_words(element, place)],
            PAIR_BYTES if site.bytes == PAIR_BYTES => vec![self.load_words(element, place)],
            PAIR_BYTES => self.load_pairs(place).into(),
            _ => self.load_rows(element, place).into(),
        };
        let member = |&SiteMember { distance, .. }: &SiteMember| {
            self.b.bitcast(words[(distance / site.bytes) as usize], element.vector(self.lanes))
        };
        site.members.iter().map(member).collect()
    }

    /// A broadcast is only a load, and more ports can blend than can insert.
    pub(super) fn load_words(
        &self,
        element: llvm::Type<'m>,
        place: impl Fn(usize) -> llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        let (b, lanes) = (self.b, self.lanes.min(32 / element.bytes()));
        if !self.isa.avx2 {
            let load = |lane: u32| b.load(element, place(lane as usize));
            let lanes = self.lanes.min(16 / element.bytes());
            let part = |first: u32| {
                let insert = |words, lane| b.insert(words, load(first + lane), lane);
                (1..lanes).fold(b.splat(load(first), lanes), insert)
            };
            return b
                .concat(&(0..self.lanes).step_by(lanes as usize).map(part).collect::<Vec<_>>());
        }
        let part = |first: u32| {
            let broadcast =
                |lane: u32| b.splat(b.load(element, place((first + lane) as usize)), lanes);
            (1..lanes).fold(broadcast(0), |words, own| {
                let sources = (0..lanes).map(|lane| if lane == own { lanes + lane } else { lane });
                b.shuffle(words, broadcast(own), sources)
            })
        };
        b.concat(&(0..self.lanes).step_by(lanes as usize).map(part).collect::<Vec<_>>())
    }

    pub(super) fn load_pairs(
        &self,
        place: impl Fn(usize) -> llvm::Value<'m>,
    ) -> [llvm::Value<'m>; 2] {
        let (b, lanes) = (self.b, self.lanes);
        // Lanes 0 and 1 of every four go into one vector, and lanes 2 and 3 into another, so that
        // sorting out the words crosses no 128-bit boundary.
        let [near, far] = [0, 2].map(|first: usize| {
            let place = |at: usize| place(at / 2 * 4 + first + at % 2);
            let pairs = Simd::new(b, lanes / 2).load_words(b.module.float_type(64), place);
            b.bitcast(pairs, b.module.float_type(32).vector(lanes))
        });
        [0, 1].map(|word| {
            let source = |lane: u32| (lane & 2) / 2 * lanes + (lane & !3) + (lane & 1) * 2 + word;
            b.bitcast(b.shuffle(near, far, (0..lanes).map(source)), near.ty().with_int(32))
        })
    }
}
