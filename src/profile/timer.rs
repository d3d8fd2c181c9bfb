//! Charges one thread's CPU time to its accounts.

use std::cell::RefCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::commands::KnownLabels;
use super::entries::{Account, Entry, Part};
use super::log::{Loss, Pen};
use super::loops::{OpenStrand, Stretch};
use super::recorder::Recorder;
use crate::host::process;
use crate::host::stopwatch::cpu_time;

/// A lap of so many nanoseconds may hold a sleep, or a wait for a core. Only then is the thread's CPU
/// time asked for, since that is a system call.
const LONG_LAP: u64 = 50_000;
const MAX_SLICES: u64 = 250_000;

thread_local! {
    static TIMER: RefCell<Option<Timer>> = const { RefCell::new(None) };
}

/// A number in the log that only one thread changes at a time.
#[derive(Clone, Copy)]
pub struct Counter(pub &'static AtomicU64);

/// What a thread is doing.
#[derive(Clone, Copy)]
pub struct Activity {
    pub account: Account,
    /// As in a slice, or 0.
    pub command: u64,
    /// Whether kernels and draws get accounts of their own.
    pub is_detailed: bool,
}

/// An activity, with the counter of its account. It has none outside the driver.
pub type Current = (Activity, Option<Counter>);

pub struct Timer {
    pub recorder: &'static Recorder,
    pub current: Current,
    /// When the current lap began.
    pub now: u64,
    pub laps: u64,
    /// The CPU time of all its laps.
    pub charged: u64,
    pub waiting: Counter,
    /// The time in kernels that none has had its share of, for samples.
    pub unpaid: u64,
    pub labels: KnownLabels,
    pub strand: Option<OpenStrand>,
    pub last_errand: Option<Stretch>,
    pub thread: i32,
    pen: Pen,
    /// The thread's CPU time as it was last read, plus the laps since.
    cpu_time: u64,
    /// For accounts with nothing but a part, and for those that the log has no room for.
    by_part: [Counter; Part::ALL.len()],
    by_account: FxHashMap<Account, Counter>,
}

impl Counter {
    /// For when the log is full.
    pub fn nowhere() -> Self {
        static NOWHERE: AtomicU64 = AtomicU64::new(0);
        Self(&NOWHERE)
    }

    pub fn add(self, amount: u64) {
        self.0.store(self.0.load(Relaxed).wrapping_add(amount), Relaxed);
    }
}

impl Activity {
    pub fn of(part: Part) -> Self {
        Self { account: Account::of(part), command: 0, is_detailed: false }
    }
}

impl Timer {
    /// Lends this thread's timer, if the process is being recorded.
    #[inline]
    pub fn with<T>(work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        Self::lend(Recorder::current()?, work)
    }

    #[inline(never)]
    fn lend<T>(recorder: &'static Recorder, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let lend = |timer: &RefCell<Option<Self>>| {
            let mut timer = timer.try_borrow_mut().ok()?;
            // After a fork, it is the parent's.
            if timer.as_ref().is_none_or(|it| !std::ptr::eq(it.recorder, recorder)) {
                Self::start(recorder, &mut timer);
            }
            timer.as_mut().map(work)
        };
        TIMER.try_with(lend).ok()?
    }

    #[cold]
    fn start(recorder: &'static Recorder, place: &mut Option<Self>) {
        let thread = process::thread_id();
        let mut pen = Pen::default();
        let mut counter = |entry| match recorder.log.append(&mut pen, &entry) {
            Some([counter]) => Counter(counter),
            None => Counter::nowhere(),
        };
        *place = Some(Self {
            recorder,
            current: (Activity::of(Part::Other), None),
            waiting: counter(Entry::Thread { id: thread, name: process::thread_name().into() }),
            by_part: Part::ALL.map(|part| counter(Entry::Account(Account::of(part)))),
            by_account: FxHashMap::default(),
            labels: KnownLabels::default(),
            strand: None,
            last_errand: None,
            charged: 0,
            laps: 0,
            unpaid: 0,
            thread,
            pen,
            cpu_time: cpu_time().as_nanos() as u64,
            now: recorder.clock.now(),
        });
    }

    /// Charges the time since the last lap to the current account, and returns it.
    #[inline]
    pub fn lap(&mut self) -> u64 {
        let now = self.recorder.clock.now();
        let mut time = now.saturating_sub(std::mem::replace(&mut self.now, now));
        if time < LONG_LAP {
            self.cpu_time += time;
        } else {
            let read = cpu_time().as_nanos() as u64;
            time = time.min(read.saturating_sub(std::mem::replace(&mut self.cpu_time, read)));
        }
        self.current.1.inspect(|counter| counter.add(time));
        self.laps += 1;
        self.charged += time;
        time
    }

    /// Returns what it was doing.
    #[inline]
    pub fn switch(&mut self, activity: Activity) -> Current {
        self.lap();
        let counter = self.counter(activity.account);
        std::mem::replace(&mut self.current, (activity, Some(counter)))
    }

    pub fn append<const N: usize>(&mut self, entry: &Entry) -> Option<[Counter; N]> {
        Some(self.recorder.log.append::<N>(&mut self.pen, entry)?.each_ref().map(Counter))
    }

    pub fn add_to_trace(&mut self, entry: &Entry) {
        let Recorder { log, slices, .. } = self.recorder;
        if slices.load(Relaxed) < MAX_SLICES {
            slices.fetch_add(1, Relaxed);
            self.append::<0>(entry);
        } else {
            log.note(Loss::Slices);
        }
    }

    #[inline]
    fn counter(&mut self, account: Account) -> Counter {
        let plain = self.by_part[account.part as usize];
        if account == Account::of(account.part) {
            return plain;
        }
        let known = self.by_account.get(&account).copied();
        known.or_else(|| self.open(account)).unwrap_or(plain)
    }

    #[cold]
    fn open(&mut self, account: Account) -> Option<Counter> {
        let [counter] = self.append(&Entry::Account(account))?;
        self.by_account.insert(account, counter);
        Some(counter)
    }
}
