//! Sorts the lanes of an access into runs, within which they lie at constant distances.

use super::rows::ROW_BYTES;
use super::{Analyses, Emitter, Site};
use crate::abi::MAX_SPAN_BYTES;
use crate::ir::analysis::Shape;
use crate::ir::{Space, Value};
use crate::llvm_wrap as llvm;

/// The indices in a run differ by less than this. So if one of them wraps round 2^32, the least of
/// them is past the end of any span, and the range check fails.
const MAX_SPREAD: i64 = (u32::MAX - MAX_SPAN_BYTES) as i64;
const MIN_RUN: usize = 4;
/// Scalar code finds the starts of up to this many runs.
const FEW_RUNS: usize = 4;
/// The offsets of an index that is equal in all lanes, for the widest vector.
const NO_OFFSETS: [u32; 64] = [0; _];
/// How many lanes are tested together for being neighbours.
pub(super) const NEAR_RUN: u32 = 8;

/// Lanes that share a start.
pub(super) struct Run<'m> {
    /// The offset of the run from the base, in 64 bits.
    pub(super) start: llvm::Value<'m>,
    /// Each lane's distance in bytes from `start`.
    pub(super) distances: Vec<u32>,
}

impl<'m> Emitter<'m> {
    /// The runs of a site, and whether its lanes really lie as they say.
    pub(super) fn runs(&mut self, site: &Site<'m>) -> Option<(Vec<Run<'m>>, llvm::Value<'m>)> {
        let b = self.b;
        if let Some((runs, elements)) = self.near_runs(site) {
            let run = self.simd.lanes.min(NEAR_RUN);
            let in_order = elements
                .ty()
                .element()
                .constants((0..self.simd.lanes).map(|lane| (lane % run).into()));
            return Some((runs, self.simd.in_all_lanes(b.eq(elements, in_order))));
        }
        if site.address.space == Space::Private || !self.analyses.has_one_span(site) {
            return None;
        }
        let (shapes, guesses, lanes) =
            (&self.analyses.shapes, &self.analyses.guesses, self.simd.lanes);
        let likely = |&(index, _): &(Value, u32)| {
            let guessed = || Some((&guesses.get(index)?.offsets[..], lanes));
            let looked_up =
                || Some((&NO_OFFSETS[..lanes as usize], self.analyses.scalar_run(index)?));
            shapes.offsets(index).or_else(guessed).or_else(looked_up)
        };
        let terms: Vec<_> = site.terms.iter().map(likely).collect::<Option<_>>()?;
        let longest = terms.iter().map(|&(_, run)| run as usize).min()?;
        let is_tight = |&length: &usize| {
            let spread =
                |run: &[u32]| steps(run).max().unwrap_or(0) - steps(run).min().unwrap_or(0);
            terms.iter().zip(&site.terms).all(|((offsets, _), &(_, stride))| {
                let limit = MAX_SPREAD.min((1 << 24) / i64::from(stride) + 1);
                offsets.chunks(length).all(|run| spread(run) < limit)
            })
        };
        let length = halvings(longest).find(is_tight).filter(|_| terms.len() < 16)?;
        let firsts = (0..self.simd.lanes as usize).step_by(length);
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
                } else if length >= self.simd.lanes as usize / FEW_RUNS
                    && self.analyses.scalar_run(index).is_some()
                {
                    // The way through a vector and back takes several times as long.
                    self.scalar_in_lane(index, first)
                } else {
                    b.extract(self.get(index), b.u32(first as u32))
                };
                start = b.add(self.simd.scale(b.add(own, b.u32(least as u32)), stride), start);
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
    pub(super) fn near_runs(&mut self, site: &Site<'m>) -> Option<(Vec<Run<'m>>, llvm::Value<'m>)> {
        let (b, length) = (self.b, self.simd.lanes.min(NEAR_RUN));
        let &(index, stride) = site.terms.first().filter(|_| self.analyses.is_near(site))?;
        let indices = self.get(index);
        let run = |first: u32| Run {
            start: b.add(self.simd.scale(b.extract(indices, b.u32(first)), stride), site.start),
            distances: (0..length).map(|lane| lane * stride).collect(),
        };
        let runs = (0..self.simd.lanes).step_by(length as usize).map(run).collect();
        Some((
            runs,
            b.sub(indices, b.pick(indices, (0..self.simd.lanes).map(|lane| lane - lane % length))),
        ))
    }

    /// Whether `holds` does, and the first `reach` bytes of each run may be accessed.
    pub(super) fn runs_fit(
        &mut self,
        site: &Site<'m>,
        runs: &[Run<'m>],
        reach: impl Fn(&Run) -> u32,
        holds: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        // Scratch memory has room after workgroup memory for what a load reads beyond its need.
        let beyond_last = runs.iter().map(|run| reach(run) - run.last()).max().unwrap_or(0);
        // Lanes that are only guessed to be linear could start anywhere.
        let is_certain =
            holds.to_integer().is_some() && self.analyses.always_fits(site, beyond_last);
        if is_certain || site.is_inside && site.address.space.is_of_thread() {
            return holds;
        }
        let size = self.get(site.address.size);
        runs.iter()
            .fold(holds, |all, run| self.b.and(self.simd.fits(run.start, reach(run), size), all))
    }
}

impl Analyses<'_> {
    /// Whether a site has one index, of which nothing is known but that it is probably near.
    pub(super) fn is_near(&self, site: &Site) -> bool {
        let &[(index, stride)] = &site.terms[..] else { return false };
        self.shapes.of(index) == Shape::Varying { near: true }
            && stride <= ROW_BYTES
            && self.guesses.get(index).is_none()
            && site.address.space != Space::Private
            && self.has_one_span(site)
    }
}

impl Run<'_> {
    pub(super) fn last(&self) -> u32 {
        self.distances.iter().copied().max().unwrap_or(0)
    }
}

pub(super) fn halvings(length: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(length), |length| Some(length / 2))
        .take_while(|&length| length >= MIN_RUN)
}

/// How far each lane's index is from the first lane's.
fn steps(offsets: &[u32]) -> impl Iterator<Item = i64> {
    offsets.iter().map(|offset| (offset.wrapping_sub(offsets[0]) as i32).into())
}
