//! Gives device memory huge pages where it is used densely, and only there.
//!
//! A huge page makes streaming and scattered access faster, but one touched word costs all of it. So
//! an allocation starts with small pages, and each aligned *chunk* of the size of a huge one changes
//! over when the driver is about to fill it, or once most of its pages have been touched. The
//! [`Lookout`](super::Lookout) sees to the latter.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use super::block::HUGE_PAGE_BYTES;
use super::{MemoryBlock, Region, Spares, resident_pages};
use crate::host::fork::StaticMutex;
use crate::host::room::OutOfMemory;

/// A chunk with this share of its pages touched is dense, so huge pages add a third at most.
const DENSE_SHARE: f32 = 0.75;
/// Linux has it from 6.1 on.
const MADV_COLLAPSE: i32 = 25;

/// The allocations that have pages of their own, by address.
static ALLOCATIONS: StaticMutex<BTreeMap<usize, Weak<Allocation>>> =
    StaticMutex::new(BTreeMap::new());

/// Zeroed memory of which only what is touched is resident.
pub struct Allocation {
    region: Region,
    /// It is there until the allocation is dropped.
    block: Option<MemoryBlock>,
    spares: Arc<Spares>,
    /// For each whole chunk, whether it has been found dense.
    is_dense: Box<[AtomicBool]>,
}

impl Allocation {
    pub fn new(bytes: u64, spares: &Arc<Spares>) -> Result<Arc<Self>, OutOfMemory> {
        let block = spares.take(bytes)?;
        let (region, is_mapped) = (block.region().slice(0, bytes), block.is_mapped());
        let is_dense = (0..region.len() / HUGE_PAGE_BYTES).map(|_| false.into()).collect();
        let allocation =
            Arc::new(Self { region, block: Some(block), spares: spares.clone(), is_dense });
        if is_mapped {
            ALLOCATIONS.lock().insert(allocation.start(), Arc::downgrade(&allocation));
        }
        Ok(allocation)
    }

    pub fn region(&self) -> Region {
        self.region
    }

    /// Gives its pages back, and keeps its addresses. It must be one that has pages of its own.
    pub fn discard(&self) {
        // SAFETY: the pages are this allocation's, and nothing holds a reference to their contents.
        unsafe {
            libc::madvise(self.region.as_ptr().cast(), self.region.len(), libc::MADV_DONTNEED)
        };
    }

    pub fn has_sparse_chunks(&self) -> bool {
        self.sparse_chunks().next().is_some()
    }

    /// The chunks that have not been found dense.
    pub(super) fn sparse_chunks(&self) -> impl Iterator<Item = usize> {
        (0..self.is_dense.len()).filter(|&chunk| !self.is_dense[chunk].load(Relaxed))
    }

    /// Marks a chunk as dense if most of its pages have been touched, and says whether it did.
    pub(super) fn mark_if_dense(&self, chunk: usize) -> bool {
        let resident = resident_bytes(self.chunks(chunk..chunk + 1));
        if (resident as f32) < DENSE_SHARE * HUGE_PAGE_BYTES as f32 {
            return false;
        }
        // Two in a row are taken for the start of a fill, which is several times as fast if the
        // huge pages are there first.
        let is_run = chunk > 0 && self.is_dense[chunk - 1].load(Relaxed);
        let end = if is_run { self.is_dense.len() } else { chunk + 1 };
        self.advise(chunk..end, libc::MADV_HUGEPAGE);
        self.is_dense[chunk].store(true, Relaxed);
        true
    }

    /// Moves a chunk's small pages into a huge one. If that fails, the kernel does it in its own time.
    pub(super) fn collapse(&self, chunk: usize) {
        self.advise(chunk..chunk + 1, MADV_COLLAPSE);
    }

    fn start(&self) -> usize {
        self.region().as_ptr().addr()
    }

    fn chunks(&self, chunks: Range<usize>) -> Region {
        let [offset, len] = [chunks.start, chunks.len()].map(|it| (it * HUGE_PAGE_BYTES) as u64);
        self.region().slice(offset, len)
    }

    /// A refusal leaves small pages, which serve as well.
    fn advise(&self, chunks: Range<usize>, advice: i32) {
        let region = self.chunks(chunks);
        // SAFETY: the pages are this allocation's, and advice about their size leaves their contents
        // as they are, whichever threads use them meanwhile.
        unsafe { libc::madvise(region.as_ptr().cast(), region.len(), advice) };
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Some(block) = self.block.take() else { return };
        if block.is_mapped() {
            ALLOCATIONS.lock().remove(&self.start());
        }
        self.spares.keep(block);
    }
}

/// Says that all of `target` is about to be written. It may be any memory.
pub fn will_fill(target: Region) {
    if target.len() < HUGE_PAGE_BYTES {
        return;
    }
    let address = target.as_ptr().addr();
    let before = ALLOCATIONS.lock().range(..=address).next_back().map(|(_, it)| it.clone());
    let Some(allocation) = before.as_ref().and_then(Weak::upgrade) else { return };
    let offset = address - allocation.start();
    let end =
        (offset.saturating_add(target.len()) / HUGE_PAGE_BYTES).min(allocation.is_dense.len());
    let chunks = offset.div_ceil(HUGE_PAGE_BYTES)..end;
    if chunks.clone().any(|chunk| !allocation.is_dense[chunk].load(Relaxed)) {
        allocation.advise(chunks, libc::MADV_HUGEPAGE);
    }
}

/// Says that rows at the start of `memory` are about to be written. That counts if their gaps are small.
pub fn will_fill_rows(memory: Region, row_bytes: u64, row_pitch: u64, rows: u64) {
    if row_bytes as f32 >= DENSE_SHARE * row_pitch as f32 {
        will_fill(memory.slice(0, row_pitch.saturating_mul(rows)));
    }
}

/// What the allocations of this process have been promised, and the system does not count yet.
pub fn untouched_bytes() -> u64 {
    let untouched = |allocation: Arc<Allocation>| {
        allocation.region().len().saturating_sub(resident_bytes(allocation.region())) as u64
    };
    allocations().iter().filter_map(Weak::upgrade).map(untouched).sum()
}

pub(super) fn allocations() -> Vec<Weak<Allocation>> {
    ALLOCATIONS.lock().values().cloned().collect()
}

/// `region` starts a page. If the system does not say, none of it counts.
fn resident_bytes(region: Region) -> usize {
    resident_pages(region).map(|page| page.len()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_has_been_touched_is_resident() {
        const BYTES: u64 = 1 << 30;
        let allocation = Allocation::new(BYTES, &Arc::default()).unwrap();
        // SAFETY: the allocation is alive, and this thread's alone.
        unsafe { allocation.region().writable() }.slice(5 << 20, 1 << 18).fill_bytes(1);
        assert_eq!(resident_bytes(allocation.region()), 1 << 18);
        assert!(untouched_bytes() >= BYTES - (1 << 18));
    }
}
