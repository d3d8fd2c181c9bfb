//! Waiting for a condition on atomics: a short spin, then sleep.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicUsize, fence};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use rustix::thread::futex;

/// A few times the cost of sleeping and being woken, which covers the gap between dependent work.
const SPIN: Duration = Duration::from_micros(60);
/// A spinning thread offers its core to others after so many looks, which take a few microseconds.
const LOOKS: usize = 64;

/// Looks for a short while whether `ready`. Where other threads want the core, it gives way and so gives up.
pub fn spin_until(ready: impl Fn() -> bool) -> bool {
    spin(Instant::now(), SPIN, ready)
}

fn spin(start: Instant, time: Duration, ready: impl Fn() -> bool) -> bool {
    let look = |_| {
        std::hint::spin_loop();
        ready()
    };
    while start.elapsed() < time {
        if (0..LOOKS).any(look) {
            return true;
        }
        std::thread::yield_now();
    }
    false
}

/// Sleeps while a word of shared memory holds `seen`. It may return early.
pub fn wait_across_processes(word: &AtomicU32, seen: u32) {
    _ = futex::wait(word, futex::Flags::empty(), seen, None);
}

pub fn wake_across_processes(word: &AtomicU32) {
    _ = futex::wake(word, futex::Flags::empty(), i32::MAX as u32);
}

/// Where threads wait for a change. Notifying costs no system call while nobody sleeps.
#[derive(Default)]
pub struct Wakeup {
    sleepers: AtomicUsize,
    lock: Mutex<()>,
    changed: Condvar,
}

impl Wakeup {
    /// Returns once `ready` does, or false after `timeout`. Whoever makes it true must notify afterwards.
    pub fn wait_for(&self, timeout: Duration, ready: impl Fn() -> bool) -> bool {
        if ready() {
            return true;
        }
        let start = Instant::now();
        if spin(start, SPIN.min(timeout), &ready) {
            return true;
        }
        let Some(remaining) = timeout.checked_sub(start.elapsed()) else { return ready() };

        let guard = self.lock.lock().unwrap();
        self.sleepers.fetch_add(1, Relaxed);
        // With the fence in `notify_all`: either we see the change, or the notifier sees us.
        fence(SeqCst);
        let (_guard, wait) =
            self.changed.wait_timeout_while(guard, remaining, |()| !ready()).unwrap();
        self.sleepers.fetch_sub(1, Relaxed);
        !wait.timed_out()
    }

    /// Threads that still spin see the change by themselves.
    pub fn notify_all(&self) {
        fence(SeqCst);
        if self.sleepers.load(Relaxed) > 0 {
            // A sleeper holds the lock from its last check until it is asleep.
            drop(self.lock.lock());
            self.changed.notify_all();
        }
    }
}
