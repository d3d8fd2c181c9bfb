//! A thread that finds the chunks of device memory which a program has filled by itself, and gives
//! them [huge pages](super::huge_pages).

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use super::huge_pages::{Allocation, allocations};
use crate::host::moment::Moment;
use crate::host::thread::Thread;

/// Looking at a chunk costs about as much as a page fault. So the next look comes after as many
/// faults as there were chunks to look at, and no fewer than this.
const MIN_FAULTS: u64 = 256;
/// A program fills about one chunk of small pages in the shortest pause between two looks. While it
/// fills none, the pauses double, and after the longest the lookout sleeps.
const PAUSES: Range<Duration> = Duration::from_millis(1)..Duration::from_millis(500);
/// In a virtual machine, a fresh huge page may have to come from the host, and then takes ten times as long
/// as usual. A short run would never earn that back, so a rest follows: this many times the excess.
const REST_FACTOR: u32 = 16;
const USUAL_COLLAPSE: Duration = Duration::from_millis(1);

/// The process's count of page faults at which to look next.
static NEXT_LOOK: AtomicU64 = AtomicU64::new(0);

/// A thread that looks for dense chunks for a while after it is roused. It starts when first needed.
pub struct Lookout {
    around_look: Around,
    /// Dropping the sender ends the thread. Without a thread, small pages serve.
    thread: OnceLock<(SyncSender<()>, Option<Thread>)>,
}

/// Calls the function that it is given, and returns the result.
type Around = fn(&mut dyn FnMut() -> bool) -> bool;

impl Lookout {
    /// Each look is made through `around_look`, which may time it.
    pub fn new(around_look: Around) -> Self {
        Self { around_look, thread: OnceLock::new() }
    }

    pub fn rouse(&self) {
        let (sender, _) = self.thread.get_or_init(|| {
            let (sender, calls) = mpsc::sync_channel(1);
            let around_look = self.around_look;
            let spawn =
                || Thread::spawn("softlane-pages", move || keep_looking(&calls, around_look)).ok();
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

fn keep_looking(calls: &Receiver<()>, around_look: Around) {
    let mut backlog = Backlog { chunks: VecDeque::new(), rests_until: Moment::now() };
    while calls.recv().is_ok() {
        let mut pause = PAUSES.start;
        while pause < PAUSES.end || !backlog.chunks.is_empty() {
            let found = around_look(&mut || {
                let found = find_dense(&mut backlog.chunks);
                backlog.collapse() | found
            });
            pause = match calls.recv_timeout(pause.min(PAUSES.end)) {
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) if !found => 2 * pause,
                _ => PAUSES.start,
            };
        }
    }
}

/// Collapsing is slow, so weak references let the program free its memory meanwhile.
type Chunks = VecDeque<(Weak<Allocation>, usize)>;

/// Dense chunks that still have small pages.
struct Backlog {
    chunks: Chunks,
    rests_until: Moment,
}

impl Backlog {
    /// Says whether it has taken any.
    fn collapse(&mut self) -> bool {
        let count = self.chunks.len();
        while self.rests_until.has_come()
            && let Some((allocation, chunk)) = self.chunks.pop_front()
        {
            let start = Instant::now();
            allocation.upgrade().inspect(|allocation| allocation.collapse(chunk));
            self.rests_until.postpone(REST_FACTOR * start.elapsed().saturating_sub(USUAL_COLLAPSE));
        }
        self.chunks.len() < count
    }
}

/// Adds the chunks that have become dense, and says whether there were any. It takes next to no time if
/// little has been touched since the last call.
fn find_dense(found: &mut Chunks) -> bool {
    let faults = page_faults();
    let is_due = |next| (faults >= next).then_some(faults + MIN_FAULTS);
    if NEXT_LOOK.fetch_update(Relaxed, Relaxed, is_due).is_err() {
        return false;
    }
    let (known, mut still_sparse) = (found.len(), 0);
    for allocation in allocations().iter().filter_map(Weak::upgrade) {
        for chunk in allocation.sparse_chunks() {
            if allocation.mark_if_dense(chunk) {
                found.push_back((Arc::downgrade(&allocation), chunk));
            } else {
                still_sparse += 1;
            }
        }
    }
    NEXT_LOOK.fetch_max(faults + still_sparse, Relaxed);
    found.len() > known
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
