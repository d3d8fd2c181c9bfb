//! Says once where a workgroup is that has run for long. It costs a run of a kernel with loops two atomics.
//!
//! Each run shows itself in a slot. A thread that waits for the device looks through those now and then,
//! and finds the line by running the workgroup again, in the interpreter and with no effects.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::kernel::{Addresses, AnyKernel, Workgroups};
use super::variant::Variant;
use crate::check;
use crate::exec::interpreter::{Count, Rehearsal};
use crate::host::{FloatState, fork};
use crate::ir::{Function, Op, Regions, Value};

/// How often it looks, and how long one workgroup and all of them are rehearsed for.
pub const PERIOD: Duration = Duration::from_millis(500);
const REHEARSAL: Duration = Duration::from_millis(200);
const ALL_REHEARSALS: Duration = Duration::from_secs(2);

/// Each is 0, or the address of a [`Run`] with the low bits of [`fork::generation`] above it.
static SLOTS: [CachePadded<AtomicUsize>; 256] =
    [const { CachePadded::new(AtomicUsize::new(0)) }; _];
const GENERATION_SHIFT: u32 = 56;
/// Set in a slot while the watchdog reads its run, which then does not end.
const HELD: usize = 1;

pub(super) struct Run<'a> {
    pub kernel: &'a AnyKernel,
    pub variant: &'a Arc<Variant>,
    pub given: Addresses,
    pub row: Workgroups,
    /// Only the watchdog uses it.
    pub first_seen: Cell<Option<Instant>>,
}

/// A run's hold on its slot.
pub(super) struct Shown(&'static AtomicUsize, usize);

pub struct Watchdog {
    patience: Duration,
    say: Box<dyn Fn(&str) + Send + Sync>,
    start: Instant,
    /// In periods from the start.
    next_look: AtomicU64,
}

impl Run<'_> {
    /// The run must stay where it is while the result lives.
    #[inline]
    pub fn show(&self) -> Option<Shown> {
        let address = std::ptr::from_ref(self).expose_provenance();
        let (tagged, first) =
            (address | generation(), (address >> 16).wrapping_mul(0x9E37_79B9) >> 16);
        let mut slots = (first..first + 8).map(|at| &*SLOTS[at % SLOTS.len()]);
        slots
            .find(|slot| slot.compare_exchange(0, tagged, Release, Relaxed).is_ok())
            .map(|slot| Shown(slot, tagged))
    }

    /// The position of the loop that goes round most each time it is entered, and the workgroup if it is known.
    fn find_loop(&self) -> Option<(u32, Option<[u32; 3]>)> {
        let (_float_state, function, start) =
            (FloatState::enter(), self.variant.lowered(), Instant::now());
        let is_left_out = |value| self.kernel.has_effect_outside(&function, value);
        let rehearsal =
            Rehearsal::new(&function, self.kernel.source.codegen.cpu.has_fma(), &is_left_out)?;
        let (Workgroups { x, y, z }, mut last) = (self.row.clone(), None);
        for x in x
            .step_by(self.kernel.groups_per_run() as usize)
            .take_while(|_| start.elapsed() < ALL_REHEARSALS)
        {
            let one = Workgroups { x: x..self.row.x.end, y, z };
            // SAFETY: the run is held, so all that it was given is still alive.
            let counts =
                unsafe { rehearsal.run(self.given, one, None, Instant::now() + REHEARSAL) }.ok()?;
            let is_known = !counts.is_whole && self.kernel.groups_per_run() == 1;
            last = busiest_loop(&function, &counts.by_instruction)
                .map(|it| (it, is_known.then_some([x, y, z])));
            if !counts.is_whole {
                break;
            }
        }
        last
    }
}

impl Drop for Shown {
    #[inline]
    fn drop(&mut self) {
        while self.0.compare_exchange(self.1, 0, Acquire, Relaxed).is_err() {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}

impl Watchdog {
    pub fn new(patience: Duration, say: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { patience, say: Box::new(say), start: Instant::now(), next_look: AtomicU64::new(1) }
    }

    /// It may be called as often as is handy.
    pub fn look(&self) {
        let period = self.start.elapsed().div_duration_f64(PERIOD) as u64;
        if self.next_look.load(Relaxed) > period
            || self.next_look.swap(period + 1, Relaxed) > period
        {
            return;
        }
        for slot in &SLOTS {
            let tagged = slot.load(Relaxed);
            let address = tagged ^ generation();
            // What the parent of a fork was running is not here.
            let is_run = tagged != 0 && address >> GENERATION_SHIFT == 0 && tagged & HELD == 0;
            if is_run && slot.compare_exchange(tagged, tagged | HELD, Acquire, Relaxed).is_ok() {
                // SAFETY: the slot is held, so the run is alive, and no other thread uses its cell.
                let run = unsafe { &*std::ptr::with_exposed_provenance::<Run>(address) };
                let text =
                    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.examine(run)));
                slot.store(tagged, Release);
                text.ok().flatten().inspect(|text| (self.say)(text));
            }
        }
    }

    fn examine(&self, run: &Run) -> Option<String> {
        let first_seen = run.first_seen.get().unwrap_or_else(Instant::now);
        run.first_seen.set(Some(first_seen));
        let shader = run.kernel.shader().filter(|_| first_seen.elapsed() >= self.patience)?;
        (!run.kernel.is_known_slow.swap(true, Relaxed))
            .then(|| check::still_running(shader, self.patience, run.find_loop()))
    }
}

#[inline]
fn generation() -> usize {
    usize::from(fork::generation()) << GENERATION_SHIFT
}

fn busiest_loop(function: &Function, counts: &[Count]) -> Option<u32> {
    let (regions, mut runs) = (Regions::new(function), vec![0; function.instructions.len()]);
    for ((value, inst), count) in function.iter().zip(counts) {
        if value != Value::ROOT
            && !inst.op.is_control()
            && !matches!(inst.op, Op::Const(_) | Op::Input(_) | Op::Phi)
        {
            let around =
                regions.crossed(value, Value::ROOT).find(|&it| function[it].op == Op::Loop);
            let most = &mut runs[around.unwrap_or(Value::ROOT).index()];
            *most = count.vectors.max(*most);
        }
    }
    let rounds = |marker: Value| {
        let outer = regions
            .crossed(marker, Value::ROOT)
            .find(|&it| it != marker && function[it].op == Op::Loop);
        runs[marker.index()] / runs[outer.unwrap_or(Value::ROOT).index()].max(1)
    };
    let loops = function.iter().filter(|(_, inst)| inst.op == Op::Loop && inst.position != 0);
    loops.max_by_key(|&(marker, _)| rounds(marker)).map(|(_, inst)| inst.position)
}
