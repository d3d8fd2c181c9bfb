//! Gives device memory huge pages where it is used densely, and only there.
//!
//! A huge page makes streaming and scattered access faster, but one touched word costs all of it. So
//! an allocation starts with small pages, and each aligned *chunk* of the size of a huge one changes
//! over when the driver is about to fill it, or once most of its pages have been touched. The
//! [`Lookout`] sees to the latter, and to the chunks that a program is about to reach as it fills one
//! after another.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use super::block::HUGE_PAGE_BYTES;
use super::{MemoryBlock, Region, Spares};
use crate::host::fork::StaticMutex;
use crate::host::room::OutOfMemory;
use crate::host::thread::Thread;

/// A chunk with this share of its pages touched is dense, so huge pages add a third at most.
const DENSE_SHARE: f32 = 0.75;
/// Looking at a chunk costs about as much as a page fault. So the next look comes after as many
/// faults as there were chunks to look at, and no fewer than this.
const MIN_FAULTS: u64 = 256;
/// A program fills about one chunk of small pages in the shortest pause between two looks. While it
/// fills none, the pauses double, and after the longest the lookout sleeps.
const PAUSES: Range<Duration> = Duration::from_millis(1)..Duration::from_millis(500);
/// Linux has it from 6.1 on.
const MADV_COLLAPSE: i32 = 25;

/// Those that are mapped, by address.
static ALLOCATIONS: StaticMutex<BTreeMap<usize, Weak<Allocation>>> =
    StaticMutex::new(BTreeMap::new());
/// The process's count of page faults at which to look next.
static NEXT_LOOK: AtomicU64 = AtomicU64::new(0);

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

    pub fn has_sparse_chunks(&self) -> bool {
        self.is_dense.iter().any(|is_dense| !is_dense.load(Relaxed))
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

/// A thread that looks for dense chunks for a while after it is roused. It starts when first needed.
#[derive(Default)]
pub struct Lookout {
    /// Dropping the sender ends the thread. Without a thread, small pages serve.
    thread: OnceLock<(SyncSender<()>, Option<Thread>)>,
}

impl Lookout {
    pub fn rouse(&self) {
        let (sender, _) = self.thread.get_or_init(|| {
            let (sender, calls) = mpsc::sync_channel(1);
            let spawn = || Thread::spawn("softlane-pages", move || keep_looking(&calls)).ok();
            (sender, system_allows_huge_pages().then(spawn).flatten())
        });
        let _ = sender.try_send(());
    }

    /// Does nothing if it has never been needed, or if little has been touched since it last looked.
    pub fn rouse_if_due(&self) {
        if self.thread.get().is_some() && page_faults() >= NEXT_LOOK.load(Relaxed) {
            self.rouse();
        }
    }
}

fn keep_looking(calls: &Receiver<()>) {
    while calls.recv().is_ok() {
        let mut pause = PAUSES.start;
        while pause < PAUSES.end {
            let found = collapse_dense();
            pause = match calls.recv_timeout(pause) {
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) if !found => 2 * pause,
                _ => PAUSES.start,
            };
        }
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

/// The same for rows at the start of `memory`, if the gaps between them are small.
pub fn will_fill_rows(memory: Region, row_bytes: u64, row_pitch: u64, rows: u64) {
    if row_bytes as f32 >= DENSE_SHARE * row_pitch as f32 {
        will_fill(memory.slice(0, row_pitch.saturating_mul(rows)));
    }
}

/// Gives huge pages to chunks that have become dense, and says whether there were any. It takes next
/// to no time if little has been touched since the last call.
fn collapse_dense() -> bool {
    let faults = page_faults();
    let is_due = |next| (faults >= next).then_some(faults + MIN_FAULTS);
    if NEXT_LOOK.fetch_update(Relaxed, Relaxed, is_due).is_err() {
        return false;
    }
    let (mut sparse_chunks, mut found) = (0, Vec::new());
    for allocation in allocations().iter().filter_map(Weak::upgrade) {
        let is_dense = &allocation.is_dense;
        for chunk in (0..is_dense.len()).filter(|&chunk| !is_dense[chunk].load(Relaxed)) {
            let resident = resident_bytes(allocation.chunks(chunk..chunk + 1));
            if (resident as f32) < DENSE_SHARE * HUGE_PAGE_BYTES as f32 {
                sparse_chunks += 1;
                continue;
            }
            // Two in a row are taken for the start of a fill, which is several times as fast if the
            // huge pages are there first.
            let is_run = chunk > 0 && is_dense[chunk - 1].load(Relaxed);
            let end = if is_run { is_dense.len() } else { chunk + 1 };
            allocation.advise(chunk..end, libc::MADV_HUGEPAGE);
            is_dense[chunk].store(true, Relaxed);
            found.push((Arc::downgrade(&allocation), chunk));
        }
    }
    NEXT_LOOK.fetch_max(faults + sparse_chunks, Relaxed);
    // This is the slow part, so memory that the program frees meanwhile is not held. If it fails,
    // the kernel does the same in its own time.
    for (allocation, chunk) in &found {
        if let Some(allocation) = allocation.upgrade() {
            allocation.advise(*chunk..chunk + 1, MADV_COLLAPSE);
        }
    }
    !found.is_empty()
}

/// What the allocations of this process have been promised, and the system does not count yet.
pub fn untouched_bytes() -> u64 {
    let untouched = |allocation: Arc<Allocation>| {
        allocation.region().len().saturating_sub(resident_bytes(allocation.region())) as u64
    };
    allocations().iter().filter_map(Weak::upgrade).map(untouched).sum()
}

fn allocations() -> Vec<Weak<Allocation>> {
    ALLOCATIONS.lock().values().cloned().collect()
}

/// `region` starts a page. If the system does not say, none of it counts.
fn resident_bytes(region: Region) -> usize {
    // SAFETY: it only reads a setting.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let mut states = [0u8; 512];
    let step = states.len() * page;
    let resident_pages = |offset: usize| {
        let part = region.slice(offset as u64, step as u64);
        // SAFETY: it only writes a byte for each page, for which `states` has room.
        let result =
            unsafe { libc::mincore(part.as_ptr().cast(), part.len(), states.as_mut_ptr()) };
        let pages = if result == 0 { part.len().div_ceil(page) } else { 0 };
        states[..pages].iter().filter(|&state| state & 1 == 1).count()
    };
    page * (0..region.len()).step_by(step).map(resident_pages).sum::<usize>()
}

fn page_faults() -> u64 {
    // SAFETY: zeros are a valid `rusage`, and the call only writes to it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    usage.ru_minflt as u64
}

/// `MADV_COLLAPSE` does not heed the administrator's choice by itself.
fn system_allows_huge_pages() -> bool {
    let setting = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
    !setting.is_ok_and(|setting| setting.contains("[never]"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_has_been_touched_is_resident() {
        const BYTES: u64 = 1 << 30;
        let allocation = Allocation::new(BYTES, &Arc::default()).unwrap();
        // SAFETY: the allocation is alive, and this thread's alone.
        unsafe { allocation.region().slice(5 << 20, u64::MAX).write(&[1; 1 << 18]) };
        assert_eq!(resident_bytes(allocation.region()), 1 << 18);
        assert!(untouched_bytes() >= BYTES - (1 << 18));
    }
}
