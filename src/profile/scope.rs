//! The hooks by which the driver says what a thread is doing. Unless the process is being recorded,
//! each is one load and a branch.

use std::marker::PhantomData;

use super::entries::{Account, Entry, Id, Part, Slice, SliceKind, shortened};
use super::kernels;
use super::timer::{Activity, Current, Timer};

/// When it is dropped, the thread goes back to what it was doing.
#[must_use]
#[derive(Default)]
pub struct Scope {
    outer: Option<Current>,
    /// If it is in the trace: as what, and since when.
    slice: Option<(SliceKind, u64)>,
    stays_on_thread: PhantomData<*const ()>,
}

impl Scope {
    pub(super) fn new(timer: &mut Timer, activity: Activity, slice: Option<SliceKind>) -> Self {
        let outer = Some(timer.switch(activity));
        Self { outer, slice: slice.map(|kind| (kind, timer.now)), stays_on_thread: PhantomData }
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.outer.is_some()
    }

    /// Returns the CPU time of its last lap.
    #[inline]
    pub(super) fn close(&mut self, timer: &mut Timer) -> u64 {
        let Some(outer) = self.outer.take() else { return 0 };
        let lap = timer.lap();
        let (Activity { account, command, .. }, _) = std::mem::replace(&mut timer.current, outer);
        let Some((kind, start)) = self.slice.take() else { return lap };
        let time = start..timer.now.max(start);
        let wall = time.end - start;
        if matches!(account.part, Part::Creation | Part::QuickCompile | Part::Llvm) {
            kernels::add_to_advance(lap);
        }
        // A thread that had nothing else to do keeps nobody waiting.
        if account.part == Part::Llvm && outer.0.account.part != Part::Idle {
            timer.waiting.add(wall);
        }
        timer.add_to_trace(&Entry::Slice(Slice {
            thread: timer.thread,
            time,
            account,
            command,
            kind,
        }));
        lap
    }
}

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        if self.is_open() {
            Timer::with(|timer| self.close(timer));
        }
    }
}

/// For a call of the program's.
#[inline]
pub fn call() -> Scope {
    Timer::with(|timer| Scope::new(timer, Activity::of(Part::Other), None)).unwrap_or_default()
}

/// Goes on for the same item, in another part of the driver.
#[inline]
pub fn enter(part: Part) -> Scope {
    enter_for(part, item())
}

#[inline]
pub fn enter_for(part: Part, item: Id) -> Scope {
    let enter = |timer: &mut Timer| {
        let account = Account { item, ..Account::of(part) };
        let slice = matches!(part, Part::Creation | Part::Present).then_some(SliceKind::Work);
        Scope::new(timer, Activity { account, ..timer.current.0 }, slice)
    };
    Timer::with(enter).unwrap_or_default()
}

/// Until it ends, [`item`] is the new pipeline.
pub fn create_pipeline() -> Scope {
    enter_for(Part::Creation, Timer::with(|_| Id::new()).unwrap_or_default())
}

/// What this thread is working for.
#[inline]
pub fn item() -> Id {
    Timer::with(|timer| timer.current.0.account.item).unwrap_or_default()
}

/// Goes on for a draw, if it has an id, until another is named or the innermost scope ends.
#[inline]
pub fn charge_to(item: Id) {
    if item != Id::NONE {
        Timer::with(|timer| {
            let (activity, _) = timer.current;
            if activity.account.item != item {
                timer
                    .switch(Activity { account: Account { item, ..activity.account }, ..activity });
            }
        });
    }
}

/// A scope that only ends what [`charge_to`] begins.
#[inline]
pub fn keep() -> Scope {
    let outer = Timer::with(|timer| timer.current).filter(|(activity, _)| activity.is_detailed);
    Scope { outer, slice: None, stays_on_thread: PhantomData }
}

/// Brings the recording up to date, in work that the end of the process may cut short.
pub fn lap() {
    Timer::with(Timer::lap);
}

/// Names a pipeline or a kernel, in place of any earlier name.
pub fn name(id: Id, text: &str) {
    if id != Id::NONE && !text.is_empty() {
        Timer::with(|timer| {
            let (time, text) = (timer.recorder.clock.now(), shortened(text).into());
            timer.append::<0>(&Entry::Name { id, time, text })
        });
    }
}
