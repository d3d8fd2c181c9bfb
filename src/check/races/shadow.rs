//! The recent accesses to each place, by its host address, so that aliases are seen through.

use std::sync::{Mutex, MutexGuard};

use super::record::PastAccess;
use super::{Grid, Watch, operand};
use crate::check::monitor::{Finding, Lane, Witness};
use crate::check::probes::{Action, Site};

/// The cells of a page. A cell is as wide as the narrowest write.
const PAGE_CELLS: usize = 512;
/// A page takes the slot of another that has the same hash, so memory is bounded. What is forgotten
/// can hide a race, but never invent one.
const SLOT_BITS: u32 = 13;

/// The latest accesses to each cell of memory. It serves one dispatch at a time.
pub struct Shadow {
    slots: Box<[Mutex<Page>]>,
    /// Pages of other generations are empty.
    generation: u64,
}

#[derive(Default)]
struct Page {
    /// The number and the generation of the page that it holds.
    tag: (u64, u64),
    /// Each of these is empty until it is needed.
    writes: Vec<PastAccess>,
    reads: Vec<[PastAccess; 2]>,
}

impl Default for Shadow {
    fn default() -> Self {
        Self { slots: (0..1 << SLOT_BITS).map(|_| Mutex::default()).collect(), generation: 1 }
    }
}

impl Shadow {
    pub fn emptied(self) -> Self {
        Self { generation: self.generation + 1, ..self }
    }

    /// Notes the access of each lane, and returns the races that they are in.
    pub fn record<'f>(
        &self,
        watch: &Watch,
        sites: &[Site],
        grid: Grid,
        lanes: impl Iterator<Item = Lane<'f>> + Clone,
    ) -> Vec<Finding> {
        let mut races = Vec::new();
        let first = lanes.clone().next().map(Lane::witness);
        let Some(Witness { site: site @ ..=PastAccess::MAX_SITE, identity: [x, y, z, _] }) = first
        else {
            return races;
        };
        let access = WatchedAccess { watch, sites, site, grid, workgroup: grid.number([x, y, z]) };
        for part in 0..u64::from(watch.bytes >> watch.cell_shift).max(1) {
            let known = races.len();
            let mut cells = lanes.clone().filter_map(|lane| {
                Some((lane, (address(lane, watch.bytes)? >> watch.cell_shift) + part))
            });
            let mut next = cells.next();
            while let Some(first) = next {
                let number = (first.1 / PAGE_CELLS as u64) << 1 | u64::from(watch.is_in_workgroup);
                next = self.page(number).apply(&access, first, &mut cells, &mut races);
            }
            // A wide access races once, however many of its cells do.
            if known > 0 {
                races.truncate(known);
            }
        }
        races
    }

    fn page(&self, number: u64) -> MutexGuard<'_, Page> {
        let slot = number.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - SLOT_BITS);
        let mut page = self.slots[slot as usize].lock().unwrap();
        if page.tag != (number, self.generation) {
            page.tag = (number, self.generation);
            page.writes.clear();
            page.reads.clear();
        }
        page
    }
}

impl Page {
    /// Records the lanes from `first` on that are in this page, and returns the next. Each comes with
    /// the number of its cell.
    #[inline(always)]
    fn apply<'f>(
        &mut self,
        access: &WatchedAccess,
        first: (Lane<'f>, u64),
        rest: &mut impl Iterator<Item = (Lane<'f>, u64)>,
        races: &mut Vec<Finding>,
    ) -> Option<(Lane<'f>, u64)> {
        let Self { writes, reads, .. } = self;
        let has_cells = if access.watch.writes { grow(writes) } else { grow(reads) };
        let (writes, reads) = (&mut writes[..], &mut reads[..]);
        // The cells of the last two lanes that read without a race: a third adds nothing.
        let mut settled = [u64::MAX; 2];
        let (mut lane, mut cell) = first;
        while cell / PAGE_CELLS as u64 == first.1 / PAGE_CELLS as u64 {
            if has_cells && (settled[0] != cell || settled[1] != cell) {
                let (now, at) = (
                    PastAccess::new(lane, access.workgroup, access.site),
                    cell as usize % PAGE_CELLS,
                );
                let rival = match access.watch.writes {
                    true => access.write(now, &mut writes[at], reads.get(at)),
                    false => access.read(now, writes.get(at), &mut reads[at]),
                };
                match rival {
                    Some(rival) => races.push(race(lane, rival, access.grid)),
                    None if !access.watch.writes => settled = [settled[1], cell],
                    None => {}
                }
            }
            (lane, cell) = rest.next()?;
        }
        Some((lane, cell))
    }
}

/// Gives a page its cells, and returns whether there was memory for them.
#[inline]
fn grow<T: Clone + Default>(cells: &mut Vec<T>) -> bool {
    if cells.is_empty() && cells.try_reserve_exact(PAGE_CELLS).is_ok() {
        cells.resize(PAGE_CELLS, T::default());
    }
    !cells.is_empty()
}

/// The access being recorded.
struct WatchedAccess<'a> {
    watch: &'a Watch,
    sites: &'a [Site],
    site: u32,
    grid: Grid,
    workgroup: u32,
}

impl WatchedAccess<'_> {
    /// Returns the write that races with this read.
    #[inline(always)]
    fn read(
        &self,
        now: PastAccess,
        write: Option<&PastAccess>,
        reads: &mut [PastAccess; 2],
    ) -> Option<PastAccess> {
        reads[usize::from(now.is_unordered(reads[0], self.watch))] = now;
        let write = *write?;
        let races =
            self.races(now, write) && !(self.watch.follows_own_write && write.is_repeated());
        races.then_some(write)
    }

    /// Returns an access that races with this write.
    #[inline(always)]
    fn write(
        &self,
        now: PastAccess,
        write: &mut PastAccess,
        reads: Option<&[PastAccess; 2]>,
    ) -> Option<PastAccess> {
        let earlier = std::mem::replace(write, now);
        if self.watch.has_value
            && now.is_unordered(earlier, self.watch)
            && now.has_value_of(earlier)
            && self.watch_of(earlier).has_value
        {
            *write = now.repeated();
            return None;
        }
        if self.races(now, earlier) {
            return Some(earlier);
        }
        let &[first, second] = reads?;
        if self.races(now, first) { Some(first) } else { self.races(now, second).then_some(second) }
    }

    #[inline(always)]
    fn races(&self, now: PastAccess, earlier: PastAccess) -> bool {
        now.is_unordered(earlier, self.watch)
            && !self.watch.may_follow(self.watch_of(earlier), earlier.workgroup() == self.workgroup)
    }

    #[inline(always)]
    fn watch_of(&self, record: PastAccess) -> &Watch {
        match &self.sites[record.site() as usize].action {
            Action::Watch(watch) => watch,
            _ => unreachable!("only a watched site leaves a record"),
        }
    }
}

/// Where a lane's access goes, if it is inside its memory.
#[inline(always)]
fn address(lane: Lane, bytes: u32) -> Option<u64> {
    let word = |index| u64::from(lane.operand(index));
    let base = word(operand::BASE_HIGH) << 32 | word(operand::BASE_LOW);
    let offset = word(operand::OFFSET);
    (offset + u64::from(bytes) <= word(operand::SIZE)).then_some(base + offset)
}

#[cold]
fn race(lane: Lane, rival: PastAccess, grid: Grid) -> Finding {
    let [x, y, z] = grid.id(rival.workgroup());
    let other = Witness { site: rival.site(), identity: [x, y, z, rival.invocation()] };
    let is_element = lane.operand(operand::LENGTH) != 0;
    let [index, size] = [operand::INDEX, operand::LENGTH]
        .map(|at| is_element.then(|| lane.operand(at)).into_iter().collect());
    Finding { witness: lane.witness(), other: Some(other), index, size, count: 1 }
}
