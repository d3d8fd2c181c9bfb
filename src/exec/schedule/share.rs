//! Lets one item of a loop hand out jobs of its own, and wait for them.
//!
//! Its thread takes jobs like any other, and so waits only for those that are running.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Condvar, Mutex};

use super::sync::spin_until;
use super::{Loop, Panic, Work, Worker};
use crate::profile::Errand;

type Body<'a> = dyn Fn(usize) + Sync + 'a;

struct Jobs {
    /// It is alive until all jobs have finished. A thread that comes later finds none to take.
    body: *const Body<'static>,
    count: usize,
    taken: AtomicUsize,
    finished: AtomicUsize,
    panic: Mutex<Option<Panic>>,
    have_finished: Condvar,
    errand: Errand,
}

// SAFETY: the body is `Sync`, and so is the rest.
unsafe impl Send for Jobs {}
// SAFETY: the body is `Sync`, and so is the rest.
unsafe impl Sync for Jobs {}

impl Worker<'_> {
    /// Calls `body` with each number below `count`. A panic in it continues in the caller.
    pub fn share(&self, count: usize, body: &Body) {
        if self.is_alone() || count < 2 {
            return (0..count).for_each(body);
        }
        let jobs = Arc::new(Jobs {
            // SAFETY: this only erases the lifetime.
            body: unsafe { std::mem::transmute::<*const Body<'_>, *const Body<'static>>(body) },
            count,
            taken: AtomicUsize::new(0),
            finished: AtomicUsize::new(0),
            panic: Mutex::default(),
            have_finished: Condvar::new(),
            errand: Errand::current(),
        });
        let helpers = count.min(self.threads()) - 1;
        self.spawn(Loop::new(helpers as u64, None), Box::new(jobs.clone()));
        self.hand_over();
        jobs.take_part();
        let are_done = || jobs.finished.load(Acquire) == count;
        spin_until(are_done);
        let waited = jobs.have_finished.wait_while(jobs.panic.lock().unwrap(), |_| !are_done());
        if let Some(payload) = { waited.unwrap().take() } {
            panic::resume_unwind(payload);
        }
    }
}

impl Jobs {
    fn take_part(&self) {
        let numbers = std::iter::repeat_with(|| self.taken.fetch_add(1, Relaxed));
        for number in numbers.take_while(|&number| number < self.count) {
            // SAFETY: this job has not finished, so the body is alive.
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| unsafe { (*self.body)(number) }));
            if let Err(payload) = outcome {
                self.panic.lock().unwrap().get_or_insert(payload);
            }
            if self.finished.fetch_add(1, Release) + 1 == self.count {
                let _waiter_is_not_looking = self.panic.lock().unwrap();
                self.have_finished.notify_one();
            }
        }
    }
}

impl Work for Arc<Jobs> {
    fn run(&self, _: &Worker, items: Range<u64>) -> u64 {
        if self.taken.load(Relaxed) < self.count {
            let _working = self.errand.enter();
            self.take_part();
        }
        items.end
    }

    fn finish(self: Box<Self>, _: &Worker, _: Option<Panic>) {}
}
