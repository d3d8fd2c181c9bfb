//! The recent accesses to each place, by its host address, so that aliases are seen through.

use std::sync::{Mutex, MutexGuard};

use super::{Grid, Watch, operand};
use crate::check::monitor::{Finding, Lane, Witness};
use crate::check::probes::{Action, Site};

/// The cells of a page. A cell is as wide as the narrowest write.
const PAGE_CELLS: usize = 512;
/// A page takes the slot of another that has the same hash, so memory is bounded. What is forgotten
/// can hide a race, but never invent one.
const SLOT_BITS: u32 = 13;

/// For one dispatch at a time.
pub struct Shadow {
    slots: Box<[Mutex<Page>]>,
    /// Pages of other generations are empty.
    generation: u64,
}

#[derive(Default)]
struct Page {
    /// Its number and its generation.
    tag: (u64, u64),
    /// Each of these is empty until it is needed.
    writes: Vec<Record>,
    reads: Vec<[Record; 2]>,
}

/// One access. All zeros is none.
#[derive(Clone, Copy, Default)]
struct Record {
    workgroup: u32,
    barriers: u32,
    subgroup_barriers: u16,
    invocation: u16,
    /// One more than its number.
    site: u16,
    /// A hash of the value that it wrote, and [`Self::REPEATED`].
    value: u16,
}

impl Record {
    /// Set if several invocations wrote this value.
    const REPEATED: u16 = 1;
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
        lanes: impl Iterator<Item = Lane<'f>>,
    ) -> Vec<Finding> {
        let mut lanes = lanes.peekable();
        let mut races = Vec::new();
        let Some(Witness { site, identity: [x, y, z, _] }) = lanes.peek().map(|l| l.witness())
        else {
            return races;
        };
        let Ok(site) = u16::try_from(site + 1) else { return races };
        let workgroup = grid.number([x, y, z]);
        let mut page: Option<MutexGuard<Page>> = None;
        // The place of the last two lanes that read without a race: a third adds nothing.
        let mut settled = [None; 2];
        for lane in lanes {
            let Some(address) = address(lane, watch.bytes) else { continue };
            if settled == [Some(address); 2] {
                continue;
            }
            let record = Record {
                workgroup,
                barriers: lane.operand(operand::BARRIERS),
                subgroup_barriers: lane.operand(operand::SUBGROUP_BARRIERS) as u16,
                invocation: lane.witness().identity[3] as u16,
                site,
                value: (lane.operand(operand::VALUE).wrapping_mul(0x9E37_79B1) >> 16) as u16
                    & !Record::REPEATED,
            };
            let access = Access { record, watch, sites };
            let (mut rival, last) = (None, address + u64::from(watch.bytes) - 1);
            for cell in address >> watch.cell_shift..(last >> watch.cell_shift) + 1 {
                let number = (cell / PAGE_CELLS as u64) << 1 | u64::from(watch.is_in_workgroup);
                // One lock is held at a time.
                page.take_if(|page| page.tag.0 != number);
                let page = page.get_or_insert_with(|| self.page(number));
                rival = rival.or(page.apply(cell as usize % PAGE_CELLS, &access));
            }
            match rival {
                Some(rival) => races.push(race(lane, rival, grid)),
                None if !watch.writes => settled = [settled[1], Some(address)],
                None => {}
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
    /// Returns an access that races with this one.
    #[inline]
    fn apply(&mut self, cell: usize, access: &Access) -> Option<Record> {
        let written = self.writes.get(cell).copied().filter(|&write| access.is_unordered(write));
        let (watch, mut record) = (access.watch, access.record);
        if !watch.writes {
            let reads = grown(&mut self.reads)?;
            let slot = usize::from(access.is_unordered(reads[cell][0]));
            reads[cell][slot] = record;
            let is_own =
                |write: Record| watch.follows_own_write && write.value & Record::REPEATED != 0;
            return written.filter(|&write| !is_own(write) && access.races_with(write));
        }
        let repeats = written.is_some_and(|write| {
            write.value & !Record::REPEATED == record.value
                && watch.has_value
                && access.watch_of(write).is_some_and(|earlier| earlier.has_value)
        });
        record.value |= u16::from(repeats);
        grown(&mut self.writes)?[cell] = record;
        if repeats {
            return None;
        }
        let reads = self.reads.get(cell).into_iter().flatten().copied();
        let mut rivals = written.into_iter().chain(reads.filter(|&read| access.is_unordered(read)));
        rivals.find(|&rival| access.races_with(rival))
    }
}

/// The cells of a page, unless there is no memory for them.
#[inline]
fn grown<T: Clone + Default>(cells: &mut Vec<T>) -> Option<&mut [T]> {
    if cells.is_empty() {
        cells.try_reserve_exact(PAGE_CELLS).ok()?;
        cells.resize(PAGE_CELLS, T::default());
    }
    Some(cells)
}

/// The access being recorded.
struct Access<'a> {
    record: Record,
    watch: &'a Watch,
    sites: &'a [Site],
}

impl Access<'_> {
    /// Whether `earlier` is of another invocation, with no barrier between them.
    #[inline]
    fn is_unordered(&self, earlier: Record) -> bool {
        let now = self.record;
        if earlier.site == 0 {
            return false;
        }
        if earlier.workgroup != now.workgroup {
            return !self.watch.is_in_workgroup;
        }
        let is_one_subgroup =
            u32::from(earlier.invocation ^ now.invocation) < self.watch.subgroup_size;
        earlier.invocation != now.invocation
            && earlier.barriers == now.barriers
            && !(is_one_subgroup && earlier.subgroup_barriers != now.subgroup_barriers)
    }

    fn races_with(&self, earlier: Record) -> bool {
        let is_one_workgroup = earlier.workgroup == self.record.workgroup;
        self.watch_of(earlier).is_some_and(|watch| !self.watch.may_follow(watch, is_one_workgroup))
    }

    fn watch_of(&self, record: Record) -> Option<&Watch> {
        match &self.sites[usize::from(record.site) - 1].action {
            Action::Watch(watch) => Some(watch),
            _ => None,
        }
    }
}

/// Where a lane's access goes, if it is inside its memory.
#[inline]
fn address(lane: Lane, bytes: u32) -> Option<u64> {
    let word = |index| u64::from(lane.operand(index));
    let base = word(operand::BASE_HIGH) << 32 | word(operand::BASE_LOW);
    let offset = word(operand::OFFSET);
    (offset + u64::from(bytes) <= word(operand::SIZE)).then_some(base + offset)
}

fn race(lane: Lane, rival: Record, grid: Grid) -> Finding {
    let [x, y, z] = grid.id(rival.workgroup);
    let other =
        Witness { site: u32::from(rival.site) - 1, identity: [x, y, z, rival.invocation.into()] };
    let is_element = lane.operand(operand::LENGTH) != 0;
    let [index, size] = [operand::INDEX, operand::LENGTH]
        .map(|at| is_element.then(|| lane.operand(at)).into_iter().collect());
    Finding { witness: lane.witness(), other: Some(other), index, size, count: 1 }
}
