//! State that no thread owns. It is advanced by whichever thread has news for it, and a thread that finds
//! another at work leaves its news and goes on.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::sync::{AtomicUsize, Mutex};
use crate::profile::Trail;

pub struct Actor<T> {
    /// How many notices no step has seen yet.
    notices: AtomicUsize,
    /// Nobody ever waits for the lock.
    state: Mutex<T>,
    trail: Trail,
}

impl<T> Actor<T> {
    pub fn new(state: T) -> Self {
        Self { notices: AtomicUsize::new(0), state: Mutex::new(state), trail: Trail::default() }
    }

    /// Says that there is news, which some step will see. If it returns true, it is for the caller to
    /// have [`Self::advance`] called, on any thread.
    #[must_use]
    pub fn notify(&self) -> bool {
        self.trail.leave();
        self.notices.fetch_add(1, AcqRel) == 0
    }

    /// The same, but it says nothing if another thread is at work.
    #[must_use]
    pub fn claim(&self) -> bool {
        self.notices.compare_exchange(0, 1, AcqRel, Acquire).is_ok()
    }

    /// Takes steps until one has seen all the news.
    pub fn advance(&self, mut step: impl FnMut(&mut T)) {
        let mut unseen = self.notices.load(Acquire);
        while unseen > 0 {
            self.trail.follow();
            step(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner));
            self.trail.leave();
            unseen = self.notices.fetch_sub(unseen, AcqRel) - unseen;
        }
    }
}
