//! Several scalars for each lane, such as a `vec4`: moved a lane at a time, and transposed.

use super::runs::Run;
use super::{Emitter, Simd, Site, SiteMember};
use crate::ir::analysis::MAX_MEMBERS;
use crate::llvm_wrap as llvm;

/// The bytes of one lane's members, when lanes are moved one by one and transposed.
pub(super) const ROW_BYTES: u32 = 4 * MAX_MEMBERS;

/// Whether each lane has several words of its own, clear of its neighbour's.
pub(super) fn has_rows(site: &Site, runs: &[Run]) -> bool {
    let step = runs[0].distances[0].abs_diff(runs[0].distances[1]);
    site.bytes == 4 && site.members.len() > 1 && step >= 3 * site.bytes
}

/// Whether each lane has two or four narrow members, which make one integer if they leave no gap.
pub(super) fn has_narrow_rows(site: &Site) -> bool {
    site.bytes < 4 && matches!(site.members.len(), 2 | 4)
}

impl<'m> Emitter<'m> {
    /// Loads [`ROW_BYTES`] for each lane, and returns the site's members.
    pub(super) fn load_rows(
        &self,
        site: &Site<'m>,
        place: impl Fn(usize) -> llvm::Value<'m>,
    ) -> Vec<llvm::Value<'m>> {
        let columns = self.simd.load_rows(self.element_type(site), place);
        site.members.iter().map(|member| columns[member.distance as usize / 4]).collect()
    }

    /// The members must leave no gap.
    pub(super) fn store_rows(&mut self, site: &Site<'m>, place: impl Fn(usize) -> llvm::Value<'m>) {
        let mut columns = [self.element_type(site).vector(self.simd.lanes).zero(); 4];
        for &SiteMember { access, distance } in &site.members {
            columns[distance as usize / 4] = self.stored_vector(site, access);
        }
        let rows = self.simd.transpose(columns);
        for lane in 0..self.simd.lanes {
            let elements = lane & !3..(lane & !3) + site.members.len() as u32;
            self.b.store(self.b.pick(rows[lane as usize % 4], elements), place(lane as usize));
        }
    }

    pub(super) fn store_narrow_rows(&mut self, site: &Site<'m>, runs: &[Run<'m>]) {
        let (b, lanes, count) = (self.b, self.simd.lanes, site.members.len() as u32);
        let mut members = site.members.clone();
        members.sort_unstable_by_key(|member| member.distance);
        let columns: Vec<_> = members.iter().map(|m| self.stored_vector(site, m.access)).collect();
        let by_lane = (0..lanes * count).map(|at| at % count * lanes + at / count);
        let row = b.module.int_type(8 * site.extent());
        let rows = b.bitcast(b.pick(b.concat(&columns), by_lane), row.vector(lanes));
        for (lane, pointer) in (0..).zip(self.lane_pointers(site, runs)) {
            b.store(b.extract(rows, b.u32(lane)), pointer);
        }
    }

    pub(super) fn lane_pointers(
        &mut self,
        site: &Site<'m>,
        runs: &[Run<'m>],
    ) -> Vec<llvm::Value<'m>> {
        let (b, base) = (self.b, self.base(site));
        let lanes = runs.iter().flat_map(|run| {
            let start = b.offset(base, run.start);
            run.distances.iter().map(move |&distance| b.offset(start, b.u64(distance.into())))
        });
        lanes.collect()
    }
}

impl<'m> Simd<'m> {
    /// Loads four scalars for each lane, and returns a vector for each of the four.
    pub(super) fn load_rows(
        &self,
        element: llvm::Type<'m>,
        place: impl Fn(usize) -> llvm::Value<'m>,
    ) -> [llvm::Value<'m>; 4] {
        let every_fourth = |first: usize| {
            let lanes = (first..self.lanes as usize).step_by(4);
            let rows = lanes.map(|lane| self.b.load(element.vector(4), place(lane)));
            self.b.concat(&rows.collect::<Vec<_>>())
        };
        self.transpose([0, 1, 2, 3].map(every_fourth))
    }

    /// Whether rows lie side by side, and the CPU sorts whole registers of them faster than it
    /// moves each by itself.
    pub(super) fn shuffles_rows(&self, runs: &[Run]) -> bool {
        let is_dense = |run: &Run| {
            let lanes = run.distances.len() as u32;
            lanes >= self.isa.registers.lanes && run.last() < ROW_BYTES * lanes
        };
        self.isa.avx512 && runs.iter().all(is_dense)
    }

    /// Transposes each block of 4 × 4, which no CPU has to move across 128 bits for.
    pub(super) fn transpose(&self, [p, q, r, s]: [llvm::Value<'m>; 4]) -> [llvm::Value<'m>; 4] {
        let lanes = p.ty().lanes().expect("a vector");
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
}
