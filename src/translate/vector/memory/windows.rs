//! Cuts runs of lanes into windows of memory, each of which is one vector access.

use super::runs::{Run, halvings};
use super::{Emitter, Simd, Site, SiteMember};
use crate::llvm_wrap as llvm;

/// Scalars that are moved as one vector.
pub(super) struct Window {
    run: usize,
    /// The first lane that it serves.
    pub(super) first_lane: u32,
    /// Its offset in bytes from the start of its run.
    offset: u32,
    /// Where each lane's lowest member is in it.
    pub(super) elements: Vec<u32>,
    pub(super) length: u32,
}

/// Cuts the runs into the fewest equal parts whose windows are all `acceptable`.
pub(super) fn windows(
    site: &Site,
    runs: &[Run],
    acceptable: impl Fn(&Window) -> bool,
) -> Option<Vec<Window>> {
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

impl<'m> Emitter<'m> {
    pub(super) fn store_windows(
        &mut self,
        site: &Site<'m>,
        runs: &[Run<'m>],
        windows: &[Window],
        active: Option<llvm::Value<'m>>,
    ) {
        let (b, base, lanes) = (self.b, self.base(site), self.simd.lanes);
        let mut values: Vec<_> =
            site.members.iter().map(|m| self.stored_vector(site, m.access)).collect();
        values.resize(values.len().next_power_of_two(), values[0]);
        let values = b.concat(&values);
        for window in windows {
            let sources = window.sources(site).expect("a solid window");
            let value = b.pick(values, sources.iter().map(|(member, lane)| member * lanes + lane));
            let pointer = self.simd.window_pointer(base, runs, window);
            let owners = sources.iter().map(|&(_, lane)| lane);
            match active.map(|active| self.simd.pick_booleans(active, owners)) {
                None => b.store_with(value, pointer, site.volatile),
                Some(active) if site.address.space.is_of_thread() => {
                    b.store(b.select(active, value, b.load(value.ty(), pointer)), pointer);
                }
                Some(active) => {
                    let args = [value, pointer, b.u32(1), active];
                    b.intrinsic("llvm.masked.store", &[value.ty(), pointer.ty()], &args);
                }
            }
        }
    }
}

impl<'m> Simd<'m> {
    pub(super) fn window_pointer(
        &self,
        base: llvm::Value<'m>,
        runs: &[Run<'m>],
        window: &Window,
    ) -> llvm::Value<'m> {
        self.b.offset(self.b.offset(base, runs[window.run].start), self.b.u64(window.offset.into()))
    }
}

impl Window {
    /// The member and lane that fill each element, if exactly one does.
    pub(super) fn sources(&self, site: &Site) -> Option<Vec<(u32, u32)>> {
        if self.length as usize != self.elements.len() * site.members.len() {
            return None;
        }
        let mut sources = vec![None; self.length as usize];
        for (lane, element) in (self.first_lane..).zip(&self.elements) {
            for (member, &SiteMember { distance, .. }) in (0..).zip(&site.members) {
                sources[(element + distance / site.bytes) as usize] = Some((member, lane));
            }
        }
        sources.into_iter().collect()
    }
}
