//! Where the host and the queues of one device wait for each other, and how the device is lost.
//!
//! A loss has two steps. First the work *stops*: it ends early, and signals nothing more. The device
//! is *lost* only when all of it has ended, because a program that hears of the loss may free
//! whatever that work was using. In between, the host sees work that has not finished yet.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use ash::vk;

use crate::host::Wakeup;
use crate::host::stop::Stop;

/// One place for all objects lets a thread wait for any of several.
#[derive(Default)]
pub struct Progress {
    pub stop: Stop,
    wakeup: Wakeup,
    /// How many [`Running`] there are.
    running: AtomicUsize,
    lost: AtomicBool,
}

/// The right to touch the program's memory. The device is not lost while there is one.
pub struct Running<'a>(&'a Progress);

impl Progress {
    /// Waits on the host's behalf. Returns `SUCCESS` once `ready`, or `TIMEOUT`, or `ERROR_DEVICE_LOST`.
    pub fn wait(&self, nanoseconds: u64, ready: impl Fn() -> bool) -> vk::Result {
        let ended =
            self.wakeup.wait_for(Duration::from_nanos(nanoseconds), || ready() || self.is_lost());
        self.status(ended, vk::Result::TIMEOUT)
    }

    /// Waits on a queue's behalf, until `ready` or until work stops. It cannot wait for the device
    /// to be lost, since the loss waits for the queues.
    pub fn wait_in_queue(&self, ready: impl Fn() -> bool) {
        self.wakeup.wait(|| ready() || self.stop.is_raised());
    }

    /// Must follow every change that somebody may wait for.
    pub fn notify(&self) {
        self.wakeup.notify_all();
    }

    /// None if work has stopped.
    pub fn begin_running(&self) -> Option<Running<'_>> {
        self.running.fetch_add(1, SeqCst);
        Some(Running(self)).filter(|_| !self.stop.is_raised())
    }

    /// Stops all work. The device is lost, for good, when that has ended.
    pub fn lose(&self) {
        self.stop.raise();
        self.notify();
        self.settle();
    }

    pub fn is_lost(&self) -> bool {
        self.lost.load(SeqCst)
    }

    /// `SUCCESS` if `ready` and else `otherwise`, unless the device is lost.
    pub fn status(&self, ready: bool, otherwise: vk::Result) -> vk::Result {
        match ready {
            _ if self.is_lost() => vk::Result::ERROR_DEVICE_LOST,
            true => vk::Result::SUCCESS,
            false => {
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

impl Drop for Running<'_> {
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
        let progress = Progress::default();
        let [first, second] = [(); 2].map(|()| progress.begin_running().unwrap());
        progress.lose();
        progress.wait_in_queue(|| false);
        assert!(progress.begin_running().is_none());
        drop(first);
        assert_eq!(progress.wait(0, || false), vk::Result::TIMEOUT);
        drop(second);
        assert_eq!(progress.wait(0, || true), vk::Result::ERROR_DEVICE_LOST);
    }
}
