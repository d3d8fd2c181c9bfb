//! Runs work whose optimised code is not there yet, in the best tier that there is, and moves it on
//! as better code comes.

use std::sync::Arc;

use super::Effort;
use super::kernel::{Addresses, AnyKernel};
use super::machine_code::MachineCode;
use super::variant::Variant;
use crate::exec::interpreter::Interpreter;
use crate::exec::journal::Pause;
use crate::exec::quick::QuickCode;
use crate::exec::{CompileError, Timing, Workgroups};
use crate::host::room::OutOfMemory;
use crate::host::stopwatch::Stopwatch;
use crate::profile::Part;

type GetScratch<'a> = &'a dyn Fn(usize) -> Result<*mut u8, OutOfMemory>;

/// Code, with the scratch memory that it has asked for.
enum Tier<'a> {
    Optimized(&'a MachineCode, *mut u8),
    Quick(&'a QuickCode, *mut u8),
    Interpreted(&'a Interpreter),
}

/// Tells a variant of the time that a row takes.
struct Meter<'a> {
    variant: &'a Arc<Variant>,
    stopwatch: Stopwatch,
    /// The first workgroup that it has not been told of.
    next: u32,
}

impl AnyKernel {
    /// # Safety
    /// `given` leads to the context and the arguments that the function was built for, and the memory
    /// that those lead to is alive and has room for this row. The thread is in a `FloatState`.
    /// The variant is this kernel's, for those descriptors. `scratch` gives as many bytes as it is asked
    /// for, 64-byte aligned and with no other user.
    pub(super) unsafe fn run_cold(
        &self,
        variant: &Arc<Variant>,
        given: Addresses,
        scratch: GetScratch,
        Workgroups { mut x, y, z }: Workgroups,
    ) -> Result<(), CompileError> {
        let timing = self.source.codegen.timing;
        if timing == Timing::Eager && variant.code().is_none() {
            variant.try_to_compile(Effort::on_all_cores());
        }
        let choices = || {
            [variant.code().is_some(), variant.wants_quick_code(), self.general.code().is_some()]
        };
        while !x.is_empty() {
            let (choices_before, tier) = (choices(), self.best_tier(variant, scratch)?);
            let mut meter = Meter::start(variant, x.start);
            let is_interpreted = matches!(tier, Tier::Interpreted(_));
            let goes_on = |pause: Pause| {
                meter.lap(pause.next);
                // Quick code is not so slow that any wait is better.
                if pause.is_last_chance
                    && timing == Timing::Hot
                    && (is_interpreted || variant.is_cheap())
                {
                    variant.try_to_compile(Effort::ALONE);
                }
                choices() == choices_before
            };
            let _run = self.tag().run(tier.part());
            // SAFETY: every tier is of the function that `given` is for, and has its scratch memory.
            x.start = unsafe {
                match tier {
                    Tier::Optimized(code, scratch) => {
                        code.run(given, scratch, Workgroups { x: x.clone(), y, z });
                        x.end
                    }
                    Tier::Quick(code, scratch) => {
                        code.run(given, scratch, x.clone(), [y, z], goes_on)
                    }
                    Tier::Interpreted(it) => it.run(given, x.clone(), [y, z], goes_on)?,
                }
            };
            meter.finish(x.start);
        }
        Ok(())
    }

    fn best_tier<'a>(
        &'a self,
        variant: &'a Variant,
        scratch: GetScratch,
    ) -> Result<Tier<'a>, CompileError> {
        let optimized =
            |code: &'a MachineCode| Ok(Tier::Optimized(code, scratch(code.scratch_bytes())?));
        let quick =
            |code: &'a QuickCode| Some(Tier::Quick(code, scratch(code.scratch_bytes()).ok()?));
        let of = |variant: &'a Variant| {
            variant
                .code()
                .and_then(|code| optimized(code).ok())
                .or_else(|| quick(variant.quick_code()?))
        };
        let best = of(variant).or_else(|| of(&self.general));
        let best = best.or_else(|| self.interpreter().map(Tier::Interpreted));
        best.map_or_else(|| optimized(self.general.compile()?), Ok)
    }
}

impl Tier<'_> {
    fn part(&self) -> Part {
        match self {
            Self::Optimized(..) => Part::Optimized,
            Self::Quick(..) => Part::Quick,
            Self::Interpreted(_) => Part::Interpreted,
        }
    }
}

impl<'a> Meter<'a> {
    fn start(variant: &'a Arc<Variant>, next: u32) -> Self {
        Self { variant, stopwatch: Stopwatch::start(variant.is_ordered()), next }
    }

    fn lap(&mut self, next: u32) {
        self.finish(next);
        *self = Self::start(self.variant, next);
    }

    fn finish(&self, next: u32) {
        self.variant.warm(self.stopwatch.read(), (next - self.next).into());
    }
}
