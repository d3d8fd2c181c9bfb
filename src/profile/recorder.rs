//! What the threads of a process that is being recorded share.

use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use super::entries::{Entry, shortened};
use super::log::{Log, Pen};
use crate::host::fork::StaticMutex;
use crate::host::quick_clock::QuickClock;
use crate::host::thread::keep_library_loaded;

/// Null, or leaked.
static CURRENT: AtomicPtr<Recorder> = AtomicPtr::new(std::ptr::null_mut());

pub struct Recorder {
    pub log: Log,
    pub clock: QuickClock,
    /// How many commands and loops have begun, and how many slices have ended.
    pub serial: AtomicU64,
    pub slices: AtomicU64,
    /// How many its queues have begun.
    pub submissions: AtomicU64,
}

/// Records the rest of this process's life in a new file in `folder`, unless it is being recorded.
/// The child of a `fork` is not, until it asks too.
pub fn start(folder: &Path) -> io::Result<()> {
    static HAS_FORK_HANDLER: StaticMutex<bool> = StaticMutex::new(false);
    extern "C" fn stop() {
        CURRENT.store(std::ptr::null_mut(), Relaxed);
    }

    let mut has_fork_handler = HAS_FORK_HANDLER.lock();
    if is_on() {
        return Ok(());
    }
    let log = Log::create(folder)?;
    let program = crate::host::process::name();
    let name = shortened(&program).into();
    log.append::<0>(&mut Pen::default(), &Entry::Process { id: std::process::id(), name });
    // Each thread's timer has a destructor.
    keep_library_loaded();
    if !std::mem::replace(&mut *has_fork_handler, true) {
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::pthread_atfork(None, None, Some(stop)) };
    }
    let clock = QuickClock::calibrated();
    let recorder =
        Recorder { log, clock, serial: 0.into(), slices: 0.into(), submissions: 0.into() };
    CURRENT.store(Box::leak(Box::new(recorder)), Release);
    Ok(())
}

#[inline]
pub fn is_on() -> bool {
    !CURRENT.load(Relaxed).is_null()
}

impl Recorder {
    #[inline]
    pub fn current() -> Option<&'static Self> {
        // SAFETY: a recorder is never freed, and is changed only through atomics.
        unsafe { CURRENT.load(Acquire).as_ref() }
    }
}
