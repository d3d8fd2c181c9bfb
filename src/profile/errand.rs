//! One run of a command, for which any threads may work at any time.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::entries::{Account, Entry, Part, Slice, SliceKind};
use super::loops::Stretch;
use super::scope::Scope;
use super::timer::{Activity, Counter, Timer};

/// It is empty unless the process is being recorded.
#[derive(Default)]
pub struct Errand(Option<Box<Times>>);

struct Times {
    activity: Activity,
    wall_time: Counter,
    start: AtomicU64,
    end: AtomicU64,
    /// Summed over its threads.
    laps: AtomicU64,
    cpu_time: AtomicU64,
}

/// A thread works for the errand until this is dropped.
#[must_use]
pub struct Working<'a> {
    times: &'a Times,
    scope: Scope,
    start: u64,
    laps_before: u64,
    charged_before: u64,
}

impl Errand {
    pub(super) fn new(activity: Activity, wall_time: Counter) -> Self {
        let (start, [end, laps, cpu_time]) = (AtomicU64::new(u64::MAX), Default::default());
        Self(Some(Box::new(Times { activity, wall_time, start, end, laps, cpu_time })))
    }

    /// Lets others do what this thread is doing.
    pub fn current() -> Self {
        Timer::with(|timer| Self::new(timer.current.0, Counter::nowhere())).unwrap_or_default()
    }

    #[inline]
    pub fn enter(&self) -> Option<Working<'_>> {
        self.enter_as(self.0.as_ref()?.activity.account.part)
    }

    #[inline]
    pub fn enter_as(&self, part: Part) -> Option<Working<'_>> {
        let times = self.0.as_deref()?;
        Timer::with(|timer| {
            let account = Account { part, ..times.activity.account };
            let scope = Scope::new(timer, Activity { account, ..times.activity }, None);
            let Timer { now: start, laps: laps_before, charged: charged_before, .. } = *timer;
            if start < times.start.load(Relaxed) {
                times.start.fetch_min(start, Relaxed);
            }
            Working { times, scope, start, laps_before, charged_before }
        })
    }

    /// To be called once, by its queue, when all its work has ended.
    #[inline]
    pub fn end(&self) {
        let Some(times) = &self.0 else { return };
        let time = times.start.load(Relaxed)..times.end.load(Relaxed);
        if time.start <= time.end {
            times.wall_time.add(time.end - time.start);
            let Activity { account, command, .. } = times.activity;
            let slice = Slice { thread: 0, time, account, command, kind: SliceKind::Command };
            Timer::with(|timer| timer.add_to_trace(&Entry::Slice(slice)));
        }
    }

    /// How often its threads have changed accounts, and their CPU time.
    pub(super) fn effort(&self) -> [u64; 2] {
        self.0.as_ref().map_or([0; 2], |it| [&it.laps, &it.cpu_time].map(|sum| sum.load(Relaxed)))
    }
}

impl Drop for Working<'_> {
    fn drop(&mut self) {
        Timer::with(|timer| {
            let (activity, _) = timer.current;
            self.scope.close(timer);
            let cpu_time = timer.charged - self.charged_before;
            self.times.end.fetch_max(timer.now, Relaxed);
            self.times.laps.fetch_add(timer.laps - self.laps_before, Relaxed);
            self.times.cpu_time.fetch_add(cpu_time, Relaxed);
            timer.last_errand = Some(Stretch { activity, time: self.start..timer.now, cpu_time });
        });
    }
}
