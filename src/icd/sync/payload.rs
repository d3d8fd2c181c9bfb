//! The state of a fence or a semaphore, which other processes may share.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};

use crate::host::memory::SharedPages;
use crate::host::{Thread, wakeup};
use crate::icd::progress::Progress;

pub enum Payload {
    Own(State),
    Shared(Watched),
}

#[repr(C)]
#[derive(Default)]
pub struct State {
    value: AtomicU64,
    /// For a binary semaphore, how many signals have been submitted.
    signals: AtomicU64,
    /// If it is shared, it changes after the value does.
    changes: AtomicU32,
}

/// A shared state, with the thread that tells this device's waiters of its changes.
pub struct Watched {
    page: Arc<Page>,
    _thread: Thread,
}

struct Page {
    pages: SharedPages,
    is_closed: AtomicBool,
}

/// The payload that an object was given for good, and one that stands in for it for a while.
pub struct Payloads(Mutex<(Arc<Payload>, Option<Arc<Payload>>)>);

impl Payload {
    pub fn new(value: u64) -> Self {
        Self::Own(State { value: value.into(), ..State::default() })
    }

    pub fn exportable(value: u64, progress: &Arc<Progress>) -> io::Result<Self> {
        let payload = Self::watching(SharedPages::new(size_of::<State>() as u64)?, progress)?;
        payload.set(value);
        Ok(payload)
    }

    pub fn of_file(file: BorrowedFd, progress: &Arc<Progress>) -> io::Result<Self> {
        Self::watching(SharedPages::of_file(file, size_of::<State>() as u64)?, progress)
    }

    fn watching(pages: SharedPages, progress: &Arc<Progress>) -> io::Result<Self> {
        let (page, progress) =
            (Arc::new(Page { pages, is_closed: false.into() }), progress.clone());
        let watched = page.clone();
        let thread = Thread::spawn("softlane-watch", move || watched.watch(&progress))?;
        Ok(Self::Shared(Watched { page, _thread: thread }))
    }

    /// `None` unless it is shared.
    pub fn export(&self) -> Option<io::Result<OwnedFd>> {
        if let Self::Shared(watched) = self { watched.page.pages.export() } else { None }
    }

    pub fn get(&self) -> u64 {
        self.state().value.load(Acquire)
    }

    pub fn set(&self, value: u64) {
        self.state().value.store(value, Release);
        self.announce();
    }

    pub fn raise_to(&self, value: u64) {
        self.state().value.fetch_max(value, Release);
        self.announce();
    }

    pub fn submitted_signals(&self) -> u64 {
        self.state().signals.load(Relaxed)
    }

    /// Gives the value of the new signal.
    pub fn submit_signal(&self) -> u64 {
        self.state().signals.fetch_add(1, Relaxed).wrapping_add(1)
    }

    fn state(&self) -> &State {
        match self {
            Self::Own(state) => state,
            Self::Shared(watched) => watched.page.state(),
        }
    }

    fn announce(&self) {
        if let Self::Shared(watched) = self {
            watched.page.wake_watchers();
        }
    }
}

impl Page {
    fn state(&self) -> &State {
        // SAFETY: the pages are large enough and aligned, and a state is atomics for which any bits will do.
        unsafe { &*self.pages.region().as_ptr().cast() }
    }

    fn watch(&self, progress: &Progress) {
        loop {
            let seen = self.state().changes.load(SeqCst);
            if self.is_closed.load(SeqCst) {
                return;
            }
            progress.notify();
            wakeup::wait_across_processes(&self.state().changes, seen);
        }
    }

    fn wake_watchers(&self) {
        self.state().changes.fetch_add(1, SeqCst);
        wakeup::wake_across_processes(&self.state().changes);
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.page.is_closed.store(true, SeqCst);
        self.page.wake_watchers();
    }
}

impl Payloads {
    pub fn new(payload: Payload) -> Self {
        Self(Mutex::new((Arc::new(payload), None)))
    }

    pub fn current(&self) -> Arc<Payload> {
        let (permanent, temporary) = &*self.0.lock().unwrap();
        temporary.as_ref().unwrap_or(permanent).clone()
    }

    /// Gives the current one, and goes back to the permanent one.
    pub fn take(&self) -> Arc<Payload> {
        let (permanent, temporary) = &mut *self.0.lock().unwrap();
        temporary.take().unwrap_or_else(|| permanent.clone())
    }

    pub fn import(&self, payload: Payload, is_temporary: bool) {
        let (payload, both) = (Arc::new(payload), &mut *self.0.lock().unwrap());
        if is_temporary { both.1 = Some(payload) } else { *both = (payload, None) }
    }
}
