//! Accesses whose lanes lie at constant distances from each other: after one range check they are
//! plain vector accesses and shuffles. A load may read inactive lanes and the gaps between lanes.

use super::groups::MAX_MEMBERS;
use super::{Emitter, Site};
use crate::ir::analysis::Shape;
use crate::ir::resources::MAX_SPAN_BYTES;
use crate::ir::{Space, Value};
use crate::llvm_wrap as llvm;

/// The indices in a run differ by less than this. So if one of them wraps round 2^32, the least of
/// them is past the end of any span, and the range check fails.
const MAX_SPREAD: i64 = (u32::MAX - MAX_SPAN_BYTES) as i64;
const CACHE_LINE: usize = 64;
const PREFETCH_BYTES: u32 = 512;
const MIN_RUN: usize = 4;
/// For the widest vector.
const NO_OFFSETS: [u32; 64] = [0; _];
/// A window may hold this many scalars for each lane that it serves.
const MAX_WINDOW_PER_LANE: usize = 4;
/// How many lanes are tested together for being neighbours.
const NEAR_RUN: u32 = 8;
/// The bytes of one lane's members, when lanes are moved one by one and transposed.
pub(super) const ROW_BYTES: u32 = 4 * MAX_MEMBERS;

/// Lanes that share a start.
struct Run<'m> {
    /// From the base, in 64 bits.
    start: llvm::Value<'m>,
    /// Each lane's distance in bytes from `start`.
    distances: Vec<u32>,
}

/// Scalars that are moved as one vector.
struct Window {
    run: usize,
    /// The first lane that it serves.
    first_lane: u32,
    /// In bytes from the start of its run.
    offset: u32,
    /// Where each lane's lowest member is in it.
    elements: Vec<u32>,
    length: u32,
}

impl<'m> Emitter<'m> {
    /// `None` if the site is not linear.
    pub(super) fn load_linear(&mut self, site: &Site<'m>) -> Option<Vec<llvm::Value<'m>>> {
        let b = self.b;
        if let Some(results) = self.load_near(site) {
            return Some(results);
        }
        let (runs, holds) = self.runs(site)?;
        let rare = |this: &mut Self| this.load_varying(site);
        if has_rows(site, &runs) {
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
            && self.always_fits(site, ROW_BYTES);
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
                let pointer = this.window_pointer(base, &runs, window);
                match site.address.space {
                    Space::Constant => b.load_invariant(ty, pointer),
                    _ => b.load_with(ty, pointer, site.volatile),
                }
            };
            let loaded: Vec<_> = windows.iter().map(load).collect();
            // Windows that are as wide as their lanes are joined once, for all members.
            let is_square = |window: &Window| padded(window.length) == window.elements.len() as u32;
            let joined = windows.iter().all(is_square).then(|| b.concat(&loaded));
            let member = |&(_, distance): &(Value, u32)| {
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
        if 2 * places.len() > self.lanes as usize || site.volatile {
            return None;
        }
        let (b, inside) =
            (self.b, self.runs_fit(site, runs, |run| run.last() + site.extent(), holds));
        let usual = |this: &mut Self| {
            let (base, element) = (this.base(site), this.element_type(site));
            let member = |&(_, offset): &(Value, u32)| {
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
        if !self.isa.avx2 || self.lanes < NEAR_RUN || !is_one_word || site.terms.first()?.1 != 4 {
            return None;
        }
        let (runs, elements) = self.near_runs(site)?;
        let holds = self.in_all_lanes(b.eq(b.and(elements, elements.like(!7)), elements.like(0)));
        let inside = self.runs_fit(site, &runs, |run| run.last() + 4, holds);
        let usual = |this: &mut Self| {
            let (base, ty) = (this.base(site), this.element_type(site).vector(NEAR_RUN));
            let piece = |(run, lanes): (&Run<'m>, _)| {
                this.permute_eight(b.load_with(ty, b.offset(base, run.start), site.volatile), lanes)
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
        let is_solid = site.extent() == site.members.len() as u32 * site.bytes;
        let by_rows = is_solid && has_rows(site, &runs);
        let windows = match by_rows {
            true => Vec::new(),
            false => windows(site, &runs, |window| window.sources(site).is_some())?,
        };
        let inside = self.runs_fit(site, &runs, |run| run.last() + site.extent(), holds);
        let by_lane = |this: &mut Self| {
            this.store_by_lane(site);
            Vec::new()
        };
        let whole = |this: &mut Self| {
            this.prefetch(site, &runs);
            match by_rows {
                true => this.store_rows(site, &runs),
                false => this.store_windows(site, &runs, &windows, None),
            }
            Vec::new()
        };
        // Workgroup memory is this thread's own, so its inactive lanes can be written back.
        let is_own = site.address.space == Space::Shared;
        let can_mask = !by_rows && (is_own || self.isa.avx512 || self.isa.avx2 && site.bytes >= 4);
        let partial = |this: &mut Self| {
            let masked = |this: &mut Self| {
                this.store_windows(site, &runs, &windows, this.active_lanes());
                Vec::new()
            };
            match can_mask && this.mask != this.full_mask() {
                true => this.usually(inside, masked, by_lane),
                false => by_lane(this),
            }
        };
        // Lanes that are scattered like this are too often ragged for a branch to pay.
        if is_own && can_mask && runs.len() > 2 && self.mask != self.full_mask() {
            partial(self);
            return Some(());
        }
        let is_full = b.eq(self.mask, self.full_mask());
        self.usually(b.and(is_full, inside), whole, partial);
        Some(())
    }

    fn store_windows(
        &mut self,
        site: &Site<'m>,
        runs: &[Run<'m>],
        windows: &[Window],
        active: Option<llvm::Value<'m>>,
    ) {
        let (b, base, lanes) = (self.b, self.base(site), self.lanes);
        let mut values: Vec<_> =
            site.members.iter().map(|m| self.stored_vector(site, m.0)).collect();
        values.resize(values.len().next_power_of_two(), values[0]);
        let values = b.concat(&values);
        for window in windows {
            let sources = window.sources(site).expect("a solid window");
            let value = b.pick(values, sources.iter().map(|(member, lane)| member * lanes + lane));
            let pointer = self.window_pointer(base, runs, window);
            match active.map(|active| b.pick(active, sources.iter().map(|source| source.1))) {
                None => b.store_with(value, pointer, site.volatile),
                Some(active) if site.address.space == Space::Shared => {
                    b.store(b.select(active, value, b.load(value.ty(), pointer)), pointer);
                }
                Some(active) => {
                    let args = [value, pointer, b.u32(1), active];
                    b.intrinsic("llvm.masked.store", &[value.ty(), pointer.ty()], &args);
                }
            }
        }
    }

    /// Loads [`ROW_BYTES`] for each lane, and returns the site's members.
    pub(super) fn load_rows(
        &self,
        site: &Site<'m>,
        place: impl Fn(usize) -> llvm::Value<'m>,
    ) -> Vec<llvm::Value<'m>> {
        let (b, row) = (self.b, self.element_type(site).vector(4));
        let every_fourth = |first: usize| {
            let lanes = (first..self.lanes as usize).step_by(4);
            let rows = lanes.map(|lane| b.load(row, place(lane)));
            b.concat(&rows.collect::<Vec<_>>())
        };
        let columns = self.transpose([0, 1, 2, 3].map(every_fourth));
        site.members.iter().map(|member| columns[member.1 as usize / 4]).collect()
    }

    fn store_rows(&mut self, site: &Site<'m>, runs: &[Run<'m>]) {
        let mut columns = [self.element_type(site).vector(self.lanes).zero(); 4];
        for &(member, distance) in &site.members {
            columns[distance as usize / 4] = self.stored_vector(site, member);
        }
        let rows = self.transpose(columns);
        for (lane, pointer) in (0..).zip(self.lane_pointers(site, runs)) {
            let elements = lane & !3..(lane & !3) + site.members.len() as u32;
            self.b.store(self.b.pick(rows[lane as usize % 4], elements), pointer);
        }
    }

    /// Transposes each block of 4 × 4, which no CPU has to move across 128 bits for.
    fn transpose(&self, [p, q, r, s]: [llvm::Value<'m>; 4]) -> [llvm::Value<'m>; 4] {
        let lanes = self.lanes;
        let mix = |x, y, block: [u32; 4]| {
            self.b.shuffle(x, y, (0..lanes).map(|lane| (lane & !3) + block[lane as usize % 4]))
        };
        let (low, high) = ([0, lanes, 1, lanes + 1], [2, lanes + 2, 3, lanes + 3]);
        let (left, right) = ([0, 1, lanes, lanes + 1], [2, 3, lanes + 2, lanes + 3]);
        let [pq_low, pq_high, rs_low, rs_high] =
            [mix(p, q, low), mix(p, q, high), mix(r, s, low), mix(r, s, high)];
        [
            mix(pq_low, rs_low, left),
            mix(pq_low, rs_low, right),
            mix(pq_high, rs_high, left),
            mix(pq_high, rs_high, right),
        ]
    }

    /// The runs of a site, and whether its lanes really lie as they say.
    fn runs(&mut self, site: &Site<'m>) -> Option<(Vec<Run<'m>>, llvm::Value<'m>)> {
        let b = self.b;
        if let Some((runs, elements)) = self.near_runs(site) {
            let run = self.lanes.min(NEAR_RUN);
            let in_order =
                elements.ty().element().constants((0..self.lanes).map(|lane| (lane % run).into()));
            return Some((runs, self.in_all_lanes(b.eq(elements, in_order))));
        }
        if site.address.space == Space::Private || !self.has_one_span(site) {
            return None;
        }
        let (shapes, guesses, lanes) = (self.shapes, self.guesses, self.lanes);
        let likely = |&(index, _): &(Value, u32)| {
            let guessed = || Some((&guesses.get(index)?.offsets[..], lanes));
            let looked_up = || Some((&NO_OFFSETS[..lanes as usize], self.scalar_run(index)?));
            shapes.offsets(index).or_else(guessed).or_else(looked_up)
        };
        let terms: Vec<_> = site.terms.iter().map(likely).collect::<Option<_>>()?;
        let longest = terms.iter().map(|term| term.1 as usize).min()?;
        let is_tight = |&length: &usize| {
            let spread =
                |run: &[u32]| steps(run).max().unwrap_or(0) - steps(run).min().unwrap_or(0);
            terms.iter().zip(&site.terms).all(|((offsets, _), &(_, stride))| {
                let limit = MAX_SPREAD.min((1 << 24) / i64::from(stride) + 1);
                offsets.chunks(length).all(|run| spread(run) < limit)
            })
        };
        let length = halvings(longest).find(is_tight).filter(|_| terms.len() < 16)?;
        let firsts = (0..self.lanes as usize).step_by(length);
        let mut holds = b.module.int_type(1).ones();
        let run = |first: usize| {
            let (mut start, mut distances) = (site.start, vec![0; length]);
            for (&(index, stride), &(offsets, run)) in site.terms.iter().zip(&terms) {
                let offsets = &offsets[first..first + length];
                let least = steps(offsets).min().unwrap_or(0);
                let own = if shapes.offsets(index).is_none() && guesses.get(index).is_none() {
                    self.scalar_in_lane(index, first)
                } else if run == lanes {
                    b.add(self.first_lane(index, &mut holds), b.u32(offsets[0]))
                } else {
                    b.extract(self.get(index), b.u32(first as u32))
                };
                start = b.add(self.scale(b.add(own, b.u32(least as u32)), stride), start);
                for (distance, step) in distances.iter_mut().zip(steps(offsets)) {
                    *distance += (step - least) as u32 * stride;
                }
            }
            Run { start, distances }
        };
        Some((firsts.map(run).collect(), holds))
    }

    /// For a site with one index that is probably near: runs that start at their first lane and
    /// count up, and how far each lane's index really is from that start.
    fn near_runs(&mut self, site: &Site<'m>) -> Option<(Vec<Run<'m>>, llvm::Value<'m>)> {
        let (b, length) = (self.b, self.lanes.min(NEAR_RUN));
        let &[(index, stride)] = &site.terms[..] else { return None };
        let is_near = self.shapes.of(index) == Shape::Varying { near: true } && stride <= ROW_BYTES;
        if !is_near
            || self.guesses.get(index).is_some()
            || site.address.space == Space::Private
            || !self.has_one_span(site)
        {
            return None;
        }
        let indices = self.get(index);
        let run = |first: u32| Run {
            start: b.add(self.scale(b.extract(indices, b.u32(first)), stride), site.start),
            distances: (0..length).map(|lane| lane * stride).collect(),
        };
        let runs = (0..self.lanes).step_by(length as usize).map(run).collect();
        Some((
            runs,
            b.sub(indices, b.pick(indices, (0..self.lanes).map(|lane| lane - lane % length))),
        ))
    }

    /// Whether `holds` does, and the first `reach` bytes of each run may be accessed.
    fn runs_fit(
        &mut self,
        site: &Site<'m>,
        runs: &[Run<'m>],
        reach: impl Fn(&Run) -> u32,
        holds: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        // Scratch memory has room after workgroup memory for what a load reads beyond its need.
        let beyond_last = runs.iter().map(|run| reach(run) - run.last()).max().unwrap_or(0);
        // Lanes that are only guessed to be linear could start anywhere.
        let is_certain = holds.to_integer().is_some() && self.always_fits(site, beyond_last);
        if is_certain || site.is_inside && site.address.space == Space::Shared {
            return holds;
        }
        let size = self.get(site.address.size);
        runs.iter().fold(holds, |all, run| self.b.and(self.fits(run.start, reach(run), size), all))
    }

    /// Asks for the memory that a later subgroup will want. The CPU does not foresee that when a
    /// workgroup walks down a tile, or a subgroup takes long strides through a loop.
    fn prefetch(&mut self, site: &Site<'m>, runs: &[Run<'m>]) {
        let (b, base) = (self.b, self.base(site));
        let bytes = |run: &Run| run.last() + site.extent();
        let is_dense = |run: &&Run| bytes(run) <= ROW_BYTES * run.distances.len() as u32;
        for run in runs.iter().filter(is_dense).filter(|_| site.address.space == Space::Buffer) {
            for line in (0..bytes(run)).step_by(CACHE_LINE) {
                let ahead =
                    b.offset(b.offset(base, run.start), b.u64((PREFETCH_BYTES + line).into()));
                let (to_read, into_every_cache, as_data) = (b.u32(0), b.u32(3), b.u32(1));
                b.generic("llvm.prefetch", &[ahead, to_read, into_every_cache, as_data]);
            }
        }
    }

    fn window_pointer(
        &self,
        base: llvm::Value<'m>,
        runs: &[Run<'m>],
        window: &Window,
    ) -> llvm::Value<'m> {
        self.b.offset(self.b.offset(base, runs[window.run].start), self.b.u64(window.offset.into()))
    }

    fn lane_pointers(&mut self, site: &Site<'m>, runs: &[Run<'m>]) -> Vec<llvm::Value<'m>> {
        let (b, base) = (self.b, self.base(site));
        let lanes = runs.iter().flat_map(|run| {
            let start = b.offset(base, run.start);
            run.distances.iter().map(move |&distance| b.offset(start, b.u64(distance.into())))
        });
        lanes.collect()
    }
}

impl Run<'_> {
    fn last(&self) -> u32 {
        self.distances.iter().copied().max().unwrap_or(0)
    }
}

impl Window {
    /// The member and lane that fill each element, if exactly one does.
    fn sources(&self, site: &Site) -> Option<Vec<(u32, u32)>> {
        if self.length as usize != self.elements.len() * site.members.len() {
            return None;
        }
        let mut sources = vec![None; self.length as usize];
        for (lane, element) in (self.first_lane..).zip(&self.elements) {
            for (member, &(_, distance)) in (0..).zip(&site.members) {
                sources[(element + distance / site.bytes) as usize] = Some((member, lane));
            }
        }
        sources.into_iter().collect()
    }
}

/// Whether each lane has several words of its own, clear of its neighbour's.
fn has_rows(site: &Site, runs: &[Run]) -> bool {
    let step = runs[0].distances[0].abs_diff(runs[0].distances[1]);
    site.bytes == 4 && site.members.len() > 1 && step >= 3 * site.bytes
}

/// Cuts the runs into the fewest equal parts whose windows are all `acceptable`.
fn windows(site: &Site, runs: &[Run], acceptable: impl Fn(&Window) -> bool) -> Option<Vec<Window>> {
    let run_length = runs[0].distances.len();
    if runs.iter().flat_map(|run| &run.distances).any(|distance| distance % site.bytes != 0) {
        return None;
    }
    let cut = |length: usize| -> Vec<Window> {
        let parts = runs.iter().flat_map(|run| run.distances.chunks(length));
        let window = |(part, distances): (usize, &[u32])| {
            let offset = distances.iter().copied().min().unwrap_or(0);
            let elements: Vec<u32> =
                distances.iter().map(|at| (at - offset) / site.bytes).collect();
            let last = elements.iter().copied().max().unwrap_or(0);
            let (run, first_lane) = (part * length / run_length, (part * length) as u32);
            Window { run, first_lane, offset, elements, length: last + site.extent() / site.bytes }
        };
        parts.enumerate().map(window).collect()
    };
    halvings(run_length).map(cut).find(|windows| windows.iter().all(&acceptable))
}

fn halvings(length: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(length), |length| Some(length / 2))
        .take_while(|&length| length >= MIN_RUN)
}

/// How far each lane's index is from the first lane's.
fn steps(offsets: &[u32]) -> impl Iterator<Item = i64> {
    offsets.iter().map(|offset| (offset.wrapping_sub(offsets[0]) as i32).into())
}
