//! Waits for a queue's presented images to be drawn, and shows them in order, on a thread that
//! starts with the first.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};

use ash::vk;

use super::swapchain::QueuedImage;
use crate::host::Thread;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::Shared;
use crate::icd::progress::Progress;
use crate::icd::sync::{Fence, TimePoint};
use crate::profile::{self, Part};

pub struct Presenter {
    progress: Arc<Progress>,
    /// How many requests the thread has been sent, and has not finished.
    unfinished: Arc<AtomicUsize>,
    /// The sender is dropped first, which ends the thread.
    thread: Mutex<Option<(Sender<Request>, Thread)>>,
}

/// One call of `vkQueuePresentKHR`.
pub(super) struct Request {
    pub gate: Gate,
    pub images: Vec<QueuedImage>,
    pub fences: Vec<Shared<Fence>>,
}

/// What says that the images have been drawn.
pub(super) enum Gate {
    Semaphores(Vec<TimePoint>),
    Fence(Shared<Fence>),
}

impl Presenter {
    pub fn new(progress: Arc<Progress>) -> Self {
        Self { progress, unfinished: Arc::default(), thread: Mutex::default() }
    }

    pub fn is_idle(&self) -> bool {
        self.unfinished.load(Acquire) == 0
    }

    /// Starts the thread, unless it is running.
    pub(super) fn start(&self) -> Result<()> {
        let mut thread = self.thread.lock().unwrap();
        if thread.is_none() {
            let (progress, unfinished) = (self.progress.clone(), self.unfinished.clone());
            let (sender, requests) = mpsc::channel();
            let serve = move || serve(requests.into_iter(), &progress, &unfinished);
            let started = Thread::spawn("softlane-show", serve).map_err(Error::Thread)?;
            *thread = Some((sender, started));
        }
        Ok(())
    }

    /// The thread must have been started.
    pub(super) fn show_later(&self, request: Request) {
        let thread = self.thread.lock().unwrap();
        let (sender, _) = thread.as_ref().expect("the thread has been started");
        self.unfinished.fetch_add(1, Release);
        sender.send(request).expect("the thread ends only with the sender");
    }

    /// On this thread, after the requests before it.
    pub(super) fn show_now(&self, request: Request) {
        let _ = self.progress.wait(u64::MAX, || self.is_idle());
        request.carry_out(&self.progress);
        self.progress.notify();
    }
}

fn serve(requests: impl Iterator<Item = Request>, progress: &Progress, unfinished: &AtomicUsize) {
    let _scope = profile::enter(Part::Idle);
    for request in requests {
        // The panic has been printed. Its fences will never be signalled, so nobody may wait for them.
        if panic::catch_unwind(AssertUnwindSafe(|| request.carry_out(progress))).is_err() {
            progress.lose();
        }
        unfinished.fetch_sub(1, Release);
        progress.notify();
    }
}

impl Request {
    /// If the device is lost, the images go back unseen. The caller notifies of ids and fences.
    fn carry_out(self, progress: &Progress) {
        if progress.wait(u64::MAX, || self.gate.is_open()) != vk::Result::SUCCESS {
            return;
        }
        let _scope = profile::enter(Part::Present);
        for image in self.images {
            // SAFETY: the application has ordered its writes before the gate, and may not write
            // again until it has acquired the image, which is queued until this returns.
            unsafe { image.show() };
        }
        self.fences.iter().for_each(|fence| fence.signal());
    }
}

impl Gate {
    fn is_open(&self) -> bool {
        match self {
            Self::Semaphores(points) => points.iter().all(TimePoint::is_reached),
            Self::Fence(fence) => fence.is_signaled(),
        }
    }
}
