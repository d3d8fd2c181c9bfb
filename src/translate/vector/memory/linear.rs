//! Accesses whose lanes lie at constant distances from each other: after one range check they are
//! plain vector accesses and shuffles. A load may read inactive lanes and the gaps between lanes.

use super::rows::{ROW_BYTES, has_narrow_rows, has_rows};
use super::runs::{NEAR_RUN, Run};
use super::windows::{Window, windows};
use super::{Emitter, Site, SiteMember};
use crate::ir::Space;
use crate::ir::analysis::MAX_MEMBERS;
use crate::llvm_wrap as llvm;

/// A window may hold this many scalars for each lane that it serves.
const MAX_WINDOW_PER_LANE: usize = 4;

impl<'m> Emitter<'m> {
    /// `None` if the site is not linear.
    pub(super) fn load_linear(&mut self, site: &Site<'m>) -> Option<Vec<llvm::Value<'m>>> {
        let b = self.b;
        if let Some(results) = self.load_near(site) {
            return Some(results);
        }
        let (runs, holds) = self.runs(site)?;
        // A guess often fails only for a stride of 2 or 3, and a gather waits long for memory.
        if !holds.is_constant() {
            self.prefetch(site, &runs);
        }
        let rare = |this: &mut Self| this.load_varying(site);
        if has_rows(site, &runs) && !self.simd.shuffles_rows(&runs) {
            let inside = self.runs_fit(site, &runs, |run| run.last() + ROW_BYTES, holds);
            let usual = |this: &mut Self| {
                this.prefetch(site, &runs);
                let pointers = this.lane_pointers(site, &runs);
                this.load_rows(site, |lane| pointers[lane])
            };
            return Some(self.usually(inside, usual, rare));
        }
        let Some(windows) = windows(site, &runs, |window| {
            window.length as usize <= MAX_WINDOW_PER_LANE * window.elements.len()
        }) else {
            return self.load_sparse(site, &runs, holds);
        };
        // A row that four lanes share is best loaded whole.
        let is_shared_row = site.bytes == 4
            && site.members.len() > 1
            && windows[0].elements == [0; 4]
            && self.analyses.always_fits(site, ROW_BYTES);
        let padded = |length: u32| match is_shared_row {
            true => MAX_MEMBERS.max(length.next_power_of_two()),
            false => length.next_power_of_two().min(length.next_multiple_of(8)),
        };
        let padding = windows.iter().map(|window| padded(window.length) - window.length).max()?;
        let inside = self.runs_fit(
            site,
            &runs,
            |run| run.last() + site.extent() + padding * site.bytes,
            holds,
        );
        let usual = |this: &mut Self| {
            let (base, element) = (this.base(site), this.element_type(site));
            this.prefetch(site, &runs);
            let load = |window: &Window| {
                let ty = element.vector(padded(window.length));
                let pointer = this.simd.window_pointer(base, &runs, window);
                match site.address.space {
                    Space::Constant => b.load_invariant(ty, pointer),
                    _ => b.load_with(ty, pointer, site.volatile),
                }
            };
            let loaded: Vec<_> = windows.iter().map(load).collect();
            // Windows that are as wide as their lanes are joined once, for all members.
            let is_square = |window: &Window| padded(window.length) == window.elements.len() as u32;
            let joined = windows.iter().all(is_square).then(|| b.concat(&loaded));
            let member = |&SiteMember { distance, .. }: &SiteMember| {
                if let Some(joined) = joined {
                    let elements = windows.iter().flat_map(|window| {
                        let first = window.first_lane + distance / site.bytes;
                        window.elements.iter().map(move |element| first + element)
                    });
                    return b.pick(joined, elements);
                }
                let piece = |(window, &vector): (&Window, _)| {
                    b.pick(
                        vector,
                        window.elements.iter().map(|element| element + distance / site.bytes),
                    )
                };
                b.concat(&windows.iter().zip(&loaded).map(piece).collect::<Vec<_>>())
            };
            site.members.iter().map(member).collect()
        };
        Some(self.usually(inside, usual, rare))
    }

    /// Lanes that lie far apart, but share places: a scalar load for each place, and a shuffle.
    fn load_sparse(
        &mut self,
        site: &Site<'m>,
        runs: &[Run<'m>],
        holds: llvm::Value<'m>,
    ) -> Option<Vec<llvm::Value<'m>>> {
        let by_lane = runs.iter().enumerate().flat_map(|(number, run)| {
            run.distances.iter().map(move |&distance| (number, distance))
        });
        let mut places: Vec<_> = by_lane.clone().collect();
        places.sort_unstable();
        places.dedup();
        // Where no check is needed, even a load for each lane is less code than the varying way.
        let is_certain = site.is_inside && holds.is_constant() && self.simd.lanes <= 8;
        if 2 * places.len() > self.simd.lanes as usize && !is_certain || site.volatile {
            return None;
        }
        let (b, inside) =
            (self.b, self.runs_fit(site, runs, |run| run.last() + site.extent(), holds));
        let usual = |this: &mut Self| {
            let (base, element) = (this.base(site), this.element_type(site));
            let member = |&SiteMember { distance: offset, .. }: &SiteMember| {
                let empty = element.vector(places.len().next_power_of_two() as u32).zero();
                let loaded = (0..).zip(&places).fold(empty, |loaded, (at, &(run, distance))| {
                    let start = b.offset(base, runs[run].start);
                    b.insert(
                        loaded,
                        b.load(element, b.offset(start, b.u64((distance + offset).into()))),
                        at,
                    )
                });
                b.pick(
                    loaded,
                    by_lane.clone().map(|own| places.partition_point(|&it| it < own) as u32),
                )
            };
            site.members.iter().map(member).collect()
        };
        Some(self.usually(inside, usual, |this| this.load_varying(site)))
    }

    /// Words whose index is probably within eight of that of the run's first lane, as after a clamp
    /// or a division: one load and one permutation for each run.
    fn load_near(&mut self, site: &Site<'m>) -> Option<Vec<llvm::Value<'m>>> {
        let b = self.b;
        let is_one_word = site.bytes == 4 && site.members.len() == 1;
        if !self.simd.isa.avx2
            || self.simd.lanes < NEAR_RUN
            || !is_one_word
            || site.terms.first()?.1 != 4
        {
            return None;
        }
        let (runs, elements) = self.near_runs(site)?;
        let holds =
            self.simd.in_all_lanes(b.eq(b.and(elements, elements.like(!7)), elements.like(0)));
        let inside = self.runs_fit(site, &runs, |run| run.last() + 4, holds);
        let usual = |this: &mut Self| {
            let (base, ty) = (this.base(site), this.element_type(site).vector(NEAR_RUN));
            let piece = |(run, lanes): (&Run<'m>, _)| {
                this.simd
                    .permute_eight(b.load_with(ty, b.offset(base, run.start), site.volatile), lanes)
            };
            vec![b.concat(
                &runs.iter().zip(b.split(elements, NEAR_RUN)).map(piece).collect::<Vec<_>>(),
            )]
        };
        Some(self.usually(inside, usual, |this| this.load_varying(site)))
    }

    /// `None` if the site is not linear, or leaves gaps.
    pub(super) fn store_linear(&mut self, site: &Site<'m>) -> Option<()> {
        let b = self.b;
        let (runs, holds) = self.runs(site)?;
        let is_solid = site.is_solid();
        let windows = match is_solid && has_rows(site, &runs) && !self.simd.shuffles_rows(&runs) {
            true => None,
            false => windows(site, &runs, |window| window.sources(site).is_some()),
        };
        let by_rows = windows.is_none();
        if by_rows && !(is_solid && (has_rows(site, &runs) || has_narrow_rows(site))) {
            return None;
        }
        let windows = windows.unwrap_or_default();
        let inside = self.runs_fit(site, &runs, |run| run.last() + site.extent(), holds);
        // Lanes that are only thought to be neighbours often are not.
        let by_lane = |this: &mut Self| {
            match this.analyses.is_near(site) {
                true => this.store_scattered(site),
                false => this.store_varying(site),
            }
            Vec::new()
        };
        let whole = |this: &mut Self| {
            this.prefetch(site, &runs);
            match by_rows {
                true if site.bytes < 4 => this.store_narrow_rows(site, &runs),
                true => {
                    let pointers = this.lane_pointers(site, &runs);
                    this.store_rows(site, |lane| pointers[lane])
                }
                false => this.store_windows(site, &runs, &windows, None),
            }
            Vec::new()
        };
        // Workgroup memory is this thread's own, so its inactive lanes can be written back.
        let is_own = site.address.space.is_of_thread();
        let can_mask =
            !by_rows && (is_own || self.simd.isa.avx512 || self.simd.isa.avx2 && site.bytes >= 4);
        let partial = |this: &mut Self| {
            let masked = |this: &mut Self| {
                this.store_windows(site, &runs, &windows, this.control.active_lanes());
                Vec::new()
            };
            match can_mask && !this.control.is_full() {
                true => this.usually(inside, masked, by_lane),
                false => by_lane(this),
            }
        };
        // Lanes that are scattered like this are too often ragged for a branch to pay.
        if is_own && can_mask && runs.len() > 2 && !self.control.is_full() {
            partial(self);
            return Some(());
        }
        let is_full = b.eq(self.control.mask(), self.simd.full_mask());
        self.usually(b.and(is_full, inside), whole, partial);
        Some(())
    }
}
