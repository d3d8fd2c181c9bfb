//! Where a thread shows others what it is doing, and where it sleeps.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::sync::{AtomicU8, Condvar, Mutex, fence};

#[derive(Default)]
pub struct Seat {
    state: AtomicU8,
    lock: Mutex<()>,
    bell: Condvar,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// It has no thread yet.
    Empty,
    Asleep,
    /// It will search in a while.
    Napping,
    /// It looks at every queue once more before it sleeps, and again after it has found work.
    Searching,
    Busy,
}

impl Seat {
    pub fn state(&self) -> State {
        use State::*;
        [Empty, Asleep, Napping, Searching, Busy][usize::from(self.state.load(Relaxed))]
    }

    /// For its own thread. Whoever adds work has a fence too, before it reads the state. So either
    /// that thread sees this state, or this one sees the work.
    pub fn set(&self, state: State) {
        self.state.store(state as u8, Relaxed);
        fence(SeqCst);
    }

    /// Returns whether the state was `from`.
    pub fn change(&self, from: State, to: State) -> bool {
        self.state.compare_exchange(from as u8, to as u8, Relaxed, Relaxed).is_ok()
    }

    /// Whoever makes `has_reason` true must have a fence, and then call [`Self::wake`].
    pub fn sleep_unless(&self, has_reason: impl FnOnce() -> bool) {
        self.set(State::Asleep);
        if has_reason() {
            return self.set(State::Searching);
        }
        let mut guard = self.lock.lock().unwrap();
        while self.state() == State::Asleep {
            guard = self.bell.wait(guard).unwrap();
        }
        drop(guard);
        fence(SeqCst);
    }

    /// Does nothing unless its thread is asleep.
    pub fn wake(&self, to: State) {
        if self.change(State::Asleep, to) {
            // The sleeper holds the lock from its last look until it is asleep.
            drop(self.lock.lock());
            self.bell.notify_one();
        }
    }
}
