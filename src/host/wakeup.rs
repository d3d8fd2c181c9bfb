//! Waiting for a condition on atomics: a short spin, then sleep.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicUsize, fence};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use crossbeam_utils::Backoff;

/// A few times the cost of sleeping and being woken, which covers the gap between dependent work.
const SPIN: Duration = Duration::from_micros(60);

/// Where threads wait for a change. Notifying costs no system call while nobody sleeps.
#[derive(Default)]
pub struct Wakeup {
    sleepers: AtomicUsize,
    lock: Mutex<()>,
    changed: Condvar,
}

impl Wakeup {
    /// Returns once `ready` does. Whoever makes it true must notify afterwards.
    pub fn wait(&self, ready: impl Fn() -> bool) {
        self.wait_for(Duration::MAX, ready);
    }

    /// As [`Self::wait`], but gives up and returns false after `timeout`.
    pub fn wait_for(&self, timeout: Duration, ready: impl Fn() -> bool) -> bool {
        if ready() {
            return true;
        }
        let start = Instant::now();
        let backoff = Backoff::new();
        while start.elapsed() < SPIN.min(timeout) {
            // This soon yields the core, which the awaited thread may need.
            backoff.snooze();
            if ready() {
                return true;
            }
        }
        let Some(remaining) = timeout.checked_sub(start.elapsed()) else { return ready() };

        let guard = self.lock.lock().unwrap();
        self.sleepers.fetch_add(1, Relaxed);
        // With the fence in `notify`: either we see the change, or the notifier sees us.
        fence(SeqCst);
        let (_guard, wait) =
            self.changed.wait_timeout_while(guard, remaining, |()| !ready()).unwrap();
        self.sleepers.fetch_sub(1, Relaxed);
        !wait.timed_out()
    }

    pub fn notify_all(&self) {
        self.notify(usize::MAX);
    }

    /// Wakes up to `count` sleepers. Threads that still spin see the change by themselves.
    pub fn notify(&self, count: usize) {
        fence(SeqCst);
        let sleepers = self.sleepers.load(Relaxed);
        if sleepers == 0 {
            return;
        }
        // A sleeper holds the lock from its last check until it is asleep.
        drop(self.lock.lock());
        if count >= sleepers {
            self.changed.notify_all();
        } else {
            (0..count).for_each(|_| self.changed.notify_one());
        }
    }
}
