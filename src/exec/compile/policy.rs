//! When LLVM is worth its time: renting against buying. Work runs in slower code until the time that
//! it has taken, with the time that it is known still to take, would pay for compiling. So whatever
//! comes later, the loss against a choice made with hindsight is bounded.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use crate::host::stopwatch::Lap;
use crate::ir::{Function, Op};

/// The part of its time that optimised code saves.
const SAVING: f64 = 0.7;
/// What it is likely to save for each second that has been spent, by how often the commands have repeated.
const LIKELY_SAVINGS: [f64; 3] = [1.5, 6.0, 12.0];
/// What the first compilation of a process takes besides.
const LLVM_START: Duration = Duration::from_millis(6);
const FIXED_PRICE: Duration = Duration::from_millis(2);
/// The estimates count as this much experience, against the compilations that the process has seen.
const TRUST: Duration = Duration::from_millis(100);
/// What inlining an image operation adds for each unit of its cost, to LLVM's time and to that of
/// making quick code. The latter is done at once if it comes to no more than the allowance.
const PRICE_PER_SITE_COST: Duration = Duration::from_micros(170);
const QUICK_PRICE_PER_SITE_COST: Duration = Duration::from_nanos(2500);
const QUICK_ALLOWANCE: Duration = Duration::from_millis(2);
/// What quick code takes to make for each instruction, more than the interpreter's steps do.
const QUICK_PRICE_PER_INSTRUCTION: Duration = Duration::from_nanos(400);
/// The interpreter takes about this many times an account's least time.
const INTERPRETER_FACTOR: u32 = 40;
/// Work has no core of its own if it has waited for one this long, and for a third of its time.
const CROWDED_TIME: Duration = Duration::from_millis(3);

/// What this process's compilations were estimated to take, and what they took.
static ESTIMATED: Total = Total::new();
static MEASURED: Total = Total::new();
static REPEATS: AtomicU32 = AtomicU32::new(0);

/// What a variant's work has taken in slower code, and what better code would take to make.
pub struct Account {
    price: Total,
    quick_price: Duration,
    /// For one workgroup, until there is a measurement.
    least_time: Duration,
    is_minor: bool,
    spent: Total,
    workgroups: AtomicU64,
    /// Of the time since it was ordered.
    watched: Total,
    lost: Total,
}

/// The figures that decide.
#[derive(Clone, Copy)]
pub struct Outlook {
    pub price: Duration,
    pub spent: Duration,
    /// For the work that is known to be coming.
    pub expected: Duration,
    /// See [`note_repeats`].
    pub repeats: u32,
}

impl Outlook {
    pub fn pays(self) -> bool {
        self.worth() >= 1.0
    }

    /// Whether it pays even if the work must stop meanwhile.
    pub fn pays_to_wait(self) -> bool {
        self.worth() >= 3.0
    }

    /// What compiling would save, for each second that it takes. Work that has been done is a sign of
    /// more to come, and far more so if the program is seen to repeat it.
    pub fn worth(self) -> f64 {
        let likely = LIKELY_SAVINGS[(self.repeats as usize).min(LIKELY_SAVINGS.len() - 1)];
        (likely * self.spent.as_secs_f64() + SAVING * self.expected.as_secs_f64())
            / self.price.as_secs_f64()
    }
}

/// Says how often the commands that are about to run have run before.
pub fn note_repeats(count: u32) {
    REPEATS.store(count, Relaxed);
}

impl Account {
    /// `copies` says how often each image operation is inlined, by its number.
    pub fn new(function: &Function, is_minor: bool, copies: impl Fn(usize) -> usize) -> Self {
        let sites = function.instructions.iter().filter(|inst| matches!(inst.op, Op::Image(_)));
        let sizes = sites.enumerate().map(|(number, site)| copies(number) as u32 * site.op.cost());
        let sizes = sizes.sum::<u32>();
        let cost: u64 = function.instructions.iter().map(|inst| u64::from(inst.op.cost())).sum();
        Self {
            price: Total::of(price(function) + PRICE_PER_SITE_COST * sizes),
            quick_price: QUICK_PRICE_PER_SITE_COST * sizes,
            // Branches may leave much of it out.
            least_time: Duration::from_nanos(cost * u64::from(function.invocations) / 256)
                * (1 + function.extra_invocations)
                / (1 + function.extra_groups),
            is_minor,
            spent: Total::new(),
            workgroups: AtomicU64::new(0),
            watched: Total::new(),
            lost: Total::new(),
        }
    }

    /// Replaces the guess at the size of its image operations by the function that has them inlined.
    pub fn reprice(&self, lowered: &Function) {
        self.price.0.store(price(lowered).as_nanos() as u64, Relaxed);
    }

    /// Notes that so many workgroups were finished in a lap.
    pub fn add(&self, lap: Lap, workgroups: u64) {
        self.spent.add(lap.time);
        self.workgroups.fetch_add(workgroups, Relaxed);
        if let Some(lost) = lap.lost {
            self.watched.add(lap.time);
            self.lost.add(lost);
        }
    }

    /// With this many workgroups known to be `coming`.
    pub fn outlook(&self, coming: u64) -> Outlook {
        let (spent, estimated) = (self.spent.get(), ESTIMATED.get());
        // One workgroup may be under way.
        let each = match spent.is_zero() {
            true => self.least_time.as_secs_f64(),
            false => spent.as_secs_f64() / (self.workgroups.load(Relaxed) + 1) as f64,
        };
        let price = match estimated.is_zero() {
            true => self.price.get() + LLVM_START,
            false => self
                .price
                .get()
                .mul_f64((TRUST + MEASURED.get()).div_duration_f64(TRUST + estimated)),
        };
        let expected = Duration::try_from_secs_f64(each * coming as f64).unwrap_or(Duration::MAX);
        Outlook {
            price,
            spent,
            expected,
            repeats: if self.is_minor { 0 } else { REPEATS.load(Relaxed) },
        }
    }

    /// Whether it is worth quick code of its own. Until then, general code calls for its images.
    pub fn pays_for_quick_code(&self) -> bool {
        self.quick_price <= QUICK_ALLOWANCE + self.spent.get()
    }

    /// Whether a function of so many instructions is interpreted for all the workgroups that are
    /// `coming` in less time than its quick code would take to make.
    pub fn is_trifle(&self, instructions: usize, coming: u64) -> bool {
        let expected = self
            .least_time
            .saturating_mul(INTERPRETER_FACTOR)
            .saturating_mul(coming.try_into().unwrap_or(u32::MAX));
        coming > 0
            && self.spent.get().saturating_add(expected)
                < QUICK_PRICE_PER_INSTRUCTION * instructions as u32
    }

    /// Whether running it takes a core from others, the compiler perhaps among them.
    pub fn is_crowded(&self) -> bool {
        self.lost.get() >= CROWDED_TIME.max(self.watched.get() / 3)
    }

    /// Whether a free thread would have begun to compile it by now.
    pub fn has_waited(&self) -> bool {
        self.watched.get() >= CROWDED_TIME
    }

    /// Corrects later estimates by the time that compiling has taken.
    pub fn learn(&self, time: Duration) {
        ESTIMATED.add(
            self.price.get() + if ESTIMATED.get().is_zero() { LLVM_START } else { Duration::ZERO },
        );
        MEASURED.add(time);
    }
}

/// About how long LLVM takes. On real shaders this is typically off by a fifth.
fn price(function: &Function) -> Duration {
    let microseconds = |op| match op {
        Op::Image(_) | Op::Call | Op::Atomic(..) | Op::Scan(..) => 270,
        Op::Load(_) | Op::Store(_) | Op::If | Op::Loop | Op::Barrier => 130,
        Op::Const(_) | Op::Input(_) | Op::Nop => 0,
        _ => 18,
    };
    FIXED_PRICE
        + Duration::from_micros(function.iter().map(|(_, inst)| microseconds(inst.op)).sum())
}

/// A sum of times that threads share.
struct Total(AtomicU64);

impl Total {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    fn of(time: Duration) -> Self {
        Self(AtomicU64::new(time.as_nanos() as u64))
    }

    fn add(&self, time: Duration) {
        self.0.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    fn get(&self) -> Duration {
        Duration::from_nanos(self.0.load(Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How much faster optimised code is.
    const GAINS: [f64; 3] = [2.0, 3.0, 5.0];

    /// On one core, for work that takes this long in slower code, and a price of one second.
    fn total_time(work: f64, gain: f64, is_known: bool) -> f64 {
        let pays_after = |spent: &f64| {
            let expected = Duration::from_secs_f64(if is_known { work - spent } else { 0.0 });
            Outlook {
                price: Duration::from_secs(1),
                spent: Duration::from_secs_f64(*spent),
                expected,
                repeats: 0,
            }
            .pays()
        };
        let start = (0..1000).map(|step| work * f64::from(step) / 1000.0).find(pays_after);
        start.map_or(work, |spent| spent + 1.0 + (work - spent) / gain)
    }

    #[test]
    fn the_loss_against_hindsight_is_bounded() {
        for (gain, work) in
            GAINS.into_iter().flat_map(|gain| (1..400).map(move |n| (gain, f64::from(n) / 20.0)))
        {
            let eager = 1.0 + work / gain;
            assert!(total_time(work, gain, false) <= 1.5 * eager, "{gain} {work}");
            assert!(total_time(work, gain, false) <= 2.5 * work, "{gain} {work}");
            // What is known to be heavy loses nothing.
            assert!(work < 1.5 || total_time(work, gain, true) == eager, "{gain} {work}");
        }
    }

    #[test]
    fn work_is_crowded_only_if_it_has_lost_much_of_its_time() {
        let after = |laps: &[(u64, Option<u64>)]| {
            let account = Account::new(&Function::default(), false, |_| 0);
            for &(time, lost) in laps {
                account.add(
                    Lap {
                        time: Duration::from_millis(time),
                        lost: lost.map(Duration::from_millis),
                    },
                    1,
                );
            }
            account.is_crowded()
        };
        assert!(after(&[(1000, None), (10, Some(5))]));
        assert!(!after(&[(2, Some(1))]));
        assert!(!after(&[(10, Some(5)), (100, Some(0))]));
    }
}
