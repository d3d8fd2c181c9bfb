//! The shadow of one allocation: *planes*, each with a word for every word of it.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::stamp::{ALL_BYTES, DESTROYED, OLD};
use super::table::{Table, field};
use crate::host::memory::{Region, Zeros, resident_pages};

pub mod plane {
    /// The stamps of the latest write and of a latest read.
    pub const WRITTEN: u32 = 0;
    pub const READ: u32 = 1;
    /// The event that made the NaN which is there.
    pub const NAN: u32 = 2;
    /// What the race check keeps for images, and then for buffers, whose planes are four times as long.
    pub const IMAGE_RACES: u32 = 3;
    pub const BUFFER_RACES: u32 = IMAGE_RACES + RACE_WORDS;
    pub const RACE_WORDS: u32 = 10;
    pub(super) const COUNT: u32 = BUFFER_RACES + 4 * RACE_WORDS;
}

/// The bytes that one entry of `State::is_sound` is about.
const CHUNK_BYTES: usize = 4096;
/// No two planes share a page, nor start in the same set of a cache.
const GAP_WORDS: usize = (64 << 10) / 4 + 80;

pub struct Block {
    pub region: Region,
    pub(super) number: u32,
    table: Arc<Table>,
    planes: Zeros,
    stride: usize,
    state: Mutex<State>,
}

struct State {
    /// The bytes of each buffer and image that is bound here.
    resources: Vec<Range<u64>>,
    has_destroyed: bool,
    /// How many bytes the host might yet be found to have written. It is 0 unless they are mapped.
    unseen_bytes: usize,
    is_mapped: bool,
    /// For each chunk: whether it has been found resident, and whether all its words may be read.
    is_seen: Vec<bool>,
    is_sound: Vec<bool>,
}

impl Block {
    pub(super) fn new(region: Region, number: u32, table: &Arc<Table>) -> io::Result<Self> {
        let stride = region.len().div_ceil(4).next_multiple_of(1024) + GAP_WORDS;
        let planes = Zeros::new(stride * plane::COUNT as usize)?;
        let fields = [
            (field::START, region.addresses().start),
            (field::BYTES, region.len() as u64),
            (field::PLANES, planes.region().addresses().start),
            (field::STRIDE, 4 * stride as u64),
            (field::FLOOR, OLD.into()),
        ];
        for (at, value) in fields {
            let halves = table.record(number)[at..].iter().zip([value, value >> 32]);
            halves.for_each(|(word, half)| word.store(half as u32, Relaxed));
        }
        let chunks = vec![false; region.len().div_ceil(CHUNK_BYTES)];
        let state = State {
            resources: Vec::new(),
            has_destroyed: false,
            unseen_bytes: 0,
            is_mapped: false,
            is_seen: chunks.clone(),
            is_sound: chunks,
        };
        Ok(Self { region, number, table: table.clone(), planes, stride, state: Mutex::new(state) })
    }

    pub fn field(&self, at: usize) -> &AtomicU32 {
        &self.table.record(self.number)[at]
    }

    pub fn is_freed(&self) -> bool {
        self.field(field::FLOOR).load(Relaxed) == u32::MAX
    }

    /// Says that others may write it unseen, so that all of it counts as written.
    pub fn trust(&self) {
        self.field(field::FLOOR).store(0, Relaxed);
    }

    pub(super) fn free(&self) {
        self.field(field::FLOOR).store(u32::MAX, Relaxed);
        self.state.lock().unwrap().unseen_bytes = 0;
        self.planes.clear_from(0);
    }

    /// The words of a plane that stand for these addresses.
    pub fn words(&self, plane: u32, addresses: &Range<u64>) -> &[AtomicU32] {
        let Range { start, end } = self.offsets(addresses);
        let words = if start < end { start / 4..end.div_ceil(4) } else { 0..0 };
        &self.planes.words()[plane as usize * self.stride..][words]
    }

    /// Those words, each with its address and with the bytes of it that are among the addresses.
    pub fn cells(
        &self,
        plane: u32,
        addresses: &Range<u64>,
    ) -> impl Iterator<Item = (&AtomicU32, u64, u32)> {
        let Range { start, end } = *addresses;
        self.words(plane, addresses).iter().zip((start & !3..).step_by(4)).map(move |(word, at)| {
            let (before, after) = (start.saturating_sub(at), (at + 4).saturating_sub(end));
            (word, at, ALL_BYTES << before & ALL_BYTES >> after)
        })
    }

    /// Has what was never written count as written.
    pub fn mark_written(&self, addresses: &Range<u64>) {
        replace(self.words(plane::WRITTEN, addresses), |old| old == 0, OLD);
    }

    pub fn has_resource_at(&self, address: u64) -> bool {
        self.state.lock().unwrap().resources.iter().any(|it| it.contains(&address))
    }

    /// Whether all these addresses may be read.
    pub fn is_sound(&self, addresses: &Range<u64>) -> bool {
        let floor = self.field(field::FLOOR).load(Relaxed);
        if floor != OLD {
            return floor == 0;
        }
        let (Range { start, end }, mut state) =
            (self.offsets(addresses), self.state.lock().unwrap());
        (start / CHUNK_BYTES..end.div_ceil(CHUNK_BYTES)).all(|chunk| {
            state.is_sound[chunk] || {
                let part = start.max(chunk * CHUNK_BYTES)..end.min((chunk + 1) * CHUNK_BYTES);
                let words = &self.planes.words()[part.start / 4..part.end.div_ceil(4)];
                let is_sound = words.iter().all(|word| word.load(Relaxed) >= OLD);
                state.is_sound[chunk] = is_sound && part.len() == CHUNK_BYTES;
                is_sound
            }
        })
    }

    /// Says that the host may write it from now on.
    pub fn map(&self) {
        let mut state = self.state.lock().unwrap();
        if !std::mem::replace(&mut state.is_mapped, true) {
            state.unseen_bytes = self.region.len();
        }
    }

    /// The host's writes cannot be seen, so every page of mapped memory that has been touched counts as written.
    pub(super) fn look_for_host_writes(&self) {
        let mut state = self.state.lock().unwrap();
        if state.unseen_bytes == 0 {
            return;
        }
        for page in resident_pages(self.region) {
            if !std::mem::replace(&mut state.is_seen[page.start / CHUNK_BYTES], true) {
                state.unseen_bytes -= page.len();
                replace(
                    &self.planes.words()[page.start / 4..page.end.div_ceil(4)],
                    |old| old == 0,
                    OLD,
                );
            }
        }
    }

    pub(super) fn bind(&self, addresses: Range<u64>) {
        let mut state = self.state.lock().unwrap();
        if state.has_destroyed {
            replace(self.words(plane::WRITTEN, &addresses), |old| old == DESTROYED, OLD);
        }
        state.resources.push(addresses);
    }

    pub(super) fn unbind(&self, addresses: &Range<u64>) {
        self.look_for_host_writes();
        let mut state = self.state.lock().unwrap();
        if let Some(at) = state.resources.iter().position(|it| it == addresses) {
            state.resources.swap_remove(at);
        }
        let meets =
            |other: &&Range<u64>| other.start < addresses.end && addresses.start < other.end;
        let mut others: Vec<_> = state.resources.iter().filter(meets).cloned().collect();
        others.sort_by_key(|other| other.start);
        let mut start = addresses.start;
        for other in others.into_iter().chain(std::iter::once(addresses.end..addresses.end)) {
            let alone = start.next_multiple_of(4)..other.start;
            replace(self.words(plane::WRITTEN, &alone), |old| old != 0, DESTROYED);
            start = start.max(other.end);
        }
        let Range { start, end } = self.offsets(addresses);
        state.is_sound[start / CHUNK_BYTES..end.div_ceil(CHUNK_BYTES)].fill(false);
        state.has_destroyed = true;
    }

    /// Leaves no event in it.
    pub(super) fn forget(&self) {
        replace(self.words(plane::WRITTEN, &self.region.addresses()), |old| old > OLD, OLD);
        self.field(field::LATEST_NAN).store(0, Relaxed);
        self.planes.clear_from(self.stride);
    }

    fn offsets(&self, addresses: &Range<u64>) -> Range<usize> {
        let Range { start, end } = self.region.addresses();
        let offset = |address: u64| (address.clamp(start, end) - start) as usize;
        offset(addresses.start)..offset(addresses.end)
    }
}

fn replace(words: &[AtomicU32], is_replaced: impl Fn(u32) -> bool, new: u32) {
    let replaced = words.iter().filter(|word| is_replaced(word.load(Relaxed)));
    replaced.for_each(|word| word.store(new, Relaxed));
}
