//! Times the making and the running of a kernel, and says when a sample of its lines can be afforded.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::entries::{Account, Entry, Id, Part, Sample, SliceKind};
use super::scope::{self, Scope};
use super::timer::{Activity, Timer};

/// Samples take one part in this many of a kernel's time.
const SAMPLE_SHARE: u64 = 50;
/// A thread pays that share to whichever kernel it is running, after each so many nanoseconds.
const PAY_INTERVAL: u64 = 200_000;
/// After each so many samples, a kernel saves up twice as long for the next.
const SAMPLES_PER_DOUBLING: u32 = 8;
const MAX_DOUBLINGS: u32 = 24;

/// A kernel may borrow for its first sample once it has saved up one part in this many of the price.
const DEPOSIT_SHARE: i64 = 4;

/// The nanoseconds that kernels may borrow. It grows by a share of the time that making code takes.
/// A short program would get no samples without.
static ADVANCE: AtomicI64 = AtomicI64::new(2_000_000);

/// A kernel's place in the profile.
#[derive(Default)]
pub struct KernelTag {
    id: Id,
    /// That of its shader, if it has one.
    spirv: OnceLock<Arc<[u8]>>,
    /// Whether it may borrow before it has run, since its first run may be its only one.
    may_run_once: AtomicBool,
    /// In nanoseconds: about what a sample takes, and what there is to spend.
    price: i64,
    credit: AtomicI64,
    samples: AtomicU32,
    /// It goes up with each sample, and faster if they are cut short.
    thrift: AtomicU32,
}

/// A kernel that is running.
#[must_use]
pub struct Run<'a> {
    scope: Scope,
    tag: &'a KernelTag,
}

impl KernelTag {
    pub fn new(name: &str, sample_price: impl FnOnce() -> Duration) -> Self {
        let Some(id) = Timer::with(|_| Id::new()) else { return Self::default() };
        scope::name(id, name);
        Self { id, price: sample_price().as_nanos() as i64, ..Self::default() }
    }

    /// Says which shader it holds. One that pipelines share keeps the first.
    pub fn set_shader(&self, name: &str, spirv: &Arc<[u8]>, is_compute: bool) {
        if self.id != Id::NONE && self.spirv.set(spirv.clone()).is_ok() {
            scope::name(self.id, name);
            self.may_run_once.store(is_compute, Relaxed);
        }
    }

    /// For making its code.
    pub fn compile(&self, part: Part) -> Scope {
        let enter = |timer: &mut Timer| {
            let account = Account { kernel: self.id, ..Account::of(part) };
            let activity = Activity { account, is_detailed: false, ..timer.current.0 };
            Scope::new(timer, activity, Some(SliceKind::Work))
        };
        Timer::with(enter).unwrap_or_default()
    }

    /// The time of a kernel that another calls, or that does a transfer, stays with its user.
    #[inline]
    pub fn run(&self, tier: Part) -> Option<Run<'_>> {
        let enter = |timer: &mut Timer| {
            let (outer, _) = timer.current;
            let account = Account { part: tier, kernel: self.id, ..outer.account };
            let activity = Activity { account, is_detailed: false, ..outer };
            outer.is_detailed.then(|| Run { scope: Scope::new(timer, activity, None), tag: self })
        };
        Timer::with(enter).flatten()
    }

    pub fn note_slow_accesses(&self, positions: impl FnOnce() -> [Vec<u32>; 2]) {
        Timer::with(|timer| {
            let [gathers, scatters] = positions();
            timer.append::<0>(&Entry::SlowAccesses { kernel: self.id, gathers, scatters })
        });
    }

    #[inline]
    pub fn wants_sample(&self) -> bool {
        let doublings = || (self.thrift.load(Relaxed) / SAMPLES_PER_DOUBLING).min(MAX_DOUBLINGS);
        self.id != Id::NONE
            && self.spirv.get().is_some()
            && self.funds() >> doublings() >= self.price
    }

    /// Calls `take` with the time that it may use, and a number that differs from call to call.
    /// Only one thread may be in here.
    pub fn sample(&self, take: impl FnOnce(Duration, u32) -> Option<Sample>) {
        let Some(spirv) = self.spirv.get() else {
            return;
        };
        let _scope = self.compile(Part::Profile);
        let (funds, number) = (self.funds(), self.samples.fetch_add(1, Relaxed));
        let sample = take(Duration::from_nanos(funds.max(0) as u64), number);
        let is_whole = sample.as_ref().is_some_and(|sample| sample.is_whole);
        self.thrift.fetch_add(if is_whole { 1 } else { 2 * SAMPLES_PER_DOUBLING }, Relaxed);
        Timer::with(|timer| {
            if number == 0 {
                timer.append::<0>(&Entry::Module { kernel: self.id, spirv: spirv[..].into() });
            }
            sample.map(|sample| timer.append::<0>(&Entry::Sample { kernel: self.id, sample }));
            let spent = timer.lap() as i64;
            let borrowed = if number == 0 { spent.min(ADVANCE.load(Relaxed).max(0)) } else { 0 };
            ADVANCE.fetch_sub(borrowed, Relaxed);
            // What is left over is dropped, so that samples spread over the whole run.
            let left = (self.credit.load(Relaxed) - (spent - borrowed)).min(0);
            self.credit.store(left, Relaxed);
        });
    }

    #[inline]
    fn funds(&self) -> i64 {
        let credit = self.credit.load(Relaxed);
        let is_trusted = DEPOSIT_SHARE * credit >= self.price || self.may_run_once.load(Relaxed);
        let may_borrow = is_trusted && self.samples.load(Relaxed) == 0;
        credit + if may_borrow { ADVANCE.load(Relaxed).max(0) } else { 0 }
    }
}

/// Notes the time that making a pipeline or its code has taken.
pub(super) fn add_to_advance(nanoseconds: u64) {
    ADVANCE.fetch_add((nanoseconds / SAMPLE_SHARE) as i64, Relaxed);
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        Timer::with(|timer| {
            timer.unpaid += self.scope.close(timer);
            if timer.unpaid >= PAY_INTERVAL {
                let share = std::mem::take(&mut timer.unpaid) / SAMPLE_SHARE;
                self.tag.credit.fetch_add(share as i64, Relaxed);
            }
        });
    }
}
