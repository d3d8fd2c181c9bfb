//! Records the pool's loops for the trace: each batch with its time, and what each loop had to wait for.
//!
//! What a thread does between loops, such as choosing the next command, is a *strand*: a loop of one batch.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use smallvec::SmallVec;

use super::entries::{Entry, Part, Slice, SliceKind};
use super::scope::Scope;
use super::timer::{Activity, Timer};

/// 0 unless the process is being recorded.
#[derive(Clone, Copy, Default)]
pub struct LoopId(u64);

/// A stretch of a thread's time that is, or is about to be, a batch.
#[derive(Clone)]
pub struct Stretch {
    pub activity: Activity,
    pub time: Range<u64>,
    pub cpu_time: u64,
}

/// A strand that has not ended.
#[derive(Clone, Copy)]
pub struct OpenStrand {
    id: u64,
    start: u64,
    charged_before: u64,
}

/// The strand ends when it is dropped.
#[must_use]
pub struct Strand(Scope);

/// Orders the strands that use some shared state.
#[derive(Default)]
pub struct Trail(Mutex<SmallVec<[u64; 4]>>);

impl LoopId {
    /// For a loop that the current strand starts. It need not wait for the rest of that.
    #[inline]
    pub fn begin() -> Self {
        let begin = |timer: &mut Timer| {
            let before = timer.cut_strand();
            timer.begin_loop(before.as_slice())
        };
        Self(Timer::with(begin).unwrap_or_default())
    }

    /// Says that the errand which this thread has just left was for these items.
    #[inline]
    pub fn has_run(self, items: Range<u64>) {
        Timer::with(|timer| {
            let instant = Stretch {
                activity: Activity::of(Part::Other),
                time: timer.now..timer.now,
                cpu_time: 0,
            };
            let stretch = timer.last_errand.take().unwrap_or(instant);
            timer.add_batch(self.0, items, stretch);
        });
    }
}

/// Begins a strand that follows a loop, or nothing for the default one.
#[inline]
pub fn continue_after(LoopId(id): LoopId) -> Strand {
    let begin = |timer: &mut Timer| {
        let scope = Scope::new(timer, Activity::of(Part::Other), None);
        timer.begin_strand(Some(id).filter(|&id| id != 0).as_slice());
        scope
    };
    Strand(Timer::with(begin).unwrap_or_default())
}

impl Drop for Strand {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_open() {
            Timer::with(|timer| {
                self.0.close(timer);
                timer.end_strand();
            });
        }
    }
}

impl Trail {
    /// Whoever follows next comes after the current strand.
    #[inline]
    pub fn leave(&self) {
        Timer::with(|timer| {
            self.0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .extend(timer.strand.map(|it| it.id));
        });
    }

    /// The rest of the current strand comes after all that have left or followed before.
    #[inline]
    pub fn follow(&self) {
        Timer::with(|timer| {
            timer.lap();
            let Some(own) = timer.end_strand() else { return };
            let mut left = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            left.retain(|id| *id != own);
            left.push(own);
            *left = smallvec::smallvec![timer.begin_strand(&left)];
        });
    }
}

impl Timer {
    /// The rest of the current strand is the new submission's.
    pub(super) fn begin_submission(&mut self) {
        self.recorder.submissions.fetch_add(1, Relaxed);
        self.cut_strand();
    }

    /// Has the rest of the current strand follow it as another. Returns the one that has ended.
    fn cut_strand(&mut self) -> Option<u64> {
        self.lap();
        self.end_strand().inspect(|&own| _ = self.begin_strand(&[own]))
    }

    fn begin_loop(&mut self, after: &[u64]) -> u64 {
        let id = self.recorder.serial.fetch_add(1, Relaxed) + 1;
        let submission = self.recorder.submissions.load(Relaxed);
        let (thread, time) = (self.thread, self.now);
        self.add_to_trace(&Entry::Loop { id, thread, time, submission, after: after.into() });
        id
    }

    fn begin_strand(&mut self, after: &[u64]) -> u64 {
        let id = self.begin_loop(after);
        self.strand = Some(OpenStrand { id, start: self.now, charged_before: self.charged });
        id
    }

    fn end_strand(&mut self) -> Option<u64> {
        let OpenStrand { id, start, charged_before } = self.strand.take()?;
        let (activity, cpu_time) = (Activity::of(Part::Other), self.charged - charged_before);
        self.add_batch(id, 0..1, Stretch { activity, time: start..self.now, cpu_time });
        self.last_errand = None;
        Some(id)
    }

    fn add_batch(&mut self, of_loop: u64, items: Range<u64>, stretch: Stretch) {
        let Stretch { activity: Activity { account, command, .. }, time, cpu_time } = stretch;
        let kind = SliceKind::Task { of_loop, items, cpu_time };
        self.add_to_trace(&Entry::Slice(Slice {
            thread: self.thread,
            time,
            account,
            command,
            kind,
        }));
    }
}
