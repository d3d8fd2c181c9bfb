//! Where the host and the queues of one device wait for each other, and how the device is lost.
//!
//! A loss has two steps. First the work *stops*: it ends early, and signals nothing more. The device
//! is *lost* only when all of it has ended, because a program that hears of the loss may free
//! whatever that work was using. In between, the host sees work that has not finished yet.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use ash::vk;

use crate::exec::{WATCHDOG_PERIOD, Watchdog};
use crate::host::Wakeup;
use crate::host::stop::Stop;

/// One place for all objects lets a thread wait for any of several.
#[derive(Default)]
pub struct Progress {
    pub stop: Stop,
    wakeup: Wakeup,
    /// The queues that wait. No thread waits for them.
    parked: Mutex<Vec<Waker>>,
    has_parked: AtomicBool,
    /// How many [`Running`] there are.
    running: AtomicUsize,
    lost: AtomicBool,
    host_waits: AtomicU64,
    watchdog: Option<Watchdog>,
}

/// The right to touch the program's memory. The device is not lost while there is one.
pub struct Running(Arc<Progress>);

impl Progress {
    pub fn new(watchdog: Option<Watchdog>) -> Self {
        Self { watchdog, ..Self::default() }
    }

    /// Waits on the host's behalf. Returns `SUCCESS` once `ready`, or `TIMEOUT`, or `ERROR_DEVICE_LOST`.
    pub fn wait(&self, nanoseconds: u64, ready: impl Fn() -> bool) -> vk::Result {
        let mut rest = Duration::from_nanos(nanoseconds);
        loop {
            let part = if self.watchdog.is_some() { rest.min(WATCHDOG_PERIOD) } else { rest };
            let ended = self.wakeup.wait_for(part, || ready() || self.is_lost());
            rest -= part;
            if ended || rest.is_zero() {
                return self.status(ended, vk::Result::TIMEOUT);
            }
            self.watchdog.iter().for_each(Watchdog::look);
        }
    }

    /// For a queue. Returns true if it has to wait: `waker` is then called after the next change. It does not
    /// wait once work has stopped, since the loss of the device waits for the queues.
    pub fn park_unless(&self, waker: &Waker, ready: impl Fn() -> bool) -> bool {
        let must_wait = || !ready() && !self.stop.is_raised();
        must_wait() && {
            let mut parked = self.parked.lock().unwrap();
            if !parked.iter().any(|other| other.will_wake(waker)) {
                parked.push(waker.clone());
            }
            self.has_parked.store(true, SeqCst);
            drop(parked);
            fence(SeqCst);
            must_wait()
        }
    }

    /// Must follow every change that somebody may wait for.
    pub fn notify(&self) {
        self.wakeup.notify_all();
        // That had a fence. So either this sees the queue, or the queue sees the change.
        if self.has_parked.load(SeqCst) && self.has_parked.swap(false, SeqCst) {
            let parked = std::mem::take(&mut *self.parked.lock().unwrap());
            parked.into_iter().for_each(Waker::wake);
        }
    }

    /// None if work has stopped.
    pub fn begin_running(self: &Arc<Self>) -> Option<Running> {
        self.running.fetch_add(1, SeqCst);
        Some(Running(self.clone())).filter(|_| !self.stop.is_raised())
    }

    /// Stops all work. The device is lost, for good, when that has ended.
    pub fn lose(&self) {
        self.stop.raise();
        self.notify();
        self.settle();
    }

    /// It grows whenever the host learns that something has ended.
    pub fn host_waits(&self) -> u64 {
        self.host_waits.load(Relaxed)
    }

    pub fn is_lost(&self) -> bool {
        self.lost.load(SeqCst)
    }

    /// `SUCCESS` if `ready` and else `otherwise`, unless the device is lost.
    pub fn status(&self, ready: bool, otherwise: vk::Result) -> vk::Result {
        match ready {
            _ if self.is_lost() => vk::Result::ERROR_DEVICE_LOST,
            true => {
                self.host_waits.fetch_add(1, Relaxed);
                vk::Result::SUCCESS
            }
            false => {
                self.watchdog.iter().for_each(Watchdog::look);
                // A program that polls would keep a core from the work that it is waiting for.
                std::thread::yield_now();
                otherwise
            }
        }
    }

    /// The flag is read first: whatever begins after the count has been read will see it raised.
    fn settle(&self) {
        if self.stop.is_raised() && self.running.load(SeqCst) == 0 {
            self.lost.store(true, SeqCst);
            self.notify();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, SeqCst);
        self.0.settle();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loss_is_reported_only_when_the_last_work_has_ended() {
        let progress = Arc::<Progress>::default();
        let [first, second] = [(); 2].map(|()| progress.begin_running().unwrap());
        progress.lose();
        assert!(!progress.park_unless(Waker::noop(), || false));
        assert!(progress.begin_running().is_none());
        drop(first);
        assert_eq!(progress.wait(0, || false), vk::Result::TIMEOUT);
        drop(second);
        assert_eq!(progress.wait(0, || true), vk::Result::ERROR_DEVICE_LOST);
    }
}
