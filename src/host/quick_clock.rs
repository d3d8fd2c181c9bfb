//! The monotonic clock, for those who read it so often that its cost would show.

use super::clock::monotonic;

/// The counter is compared with the system's clock for this many nanoseconds.
const CALIBRATION: u64 = 200_000;

pub struct QuickClock {
    /// The counter and the system's clock, at one moment.
    origin: (u64, u64),
    /// Nanoseconds for each tick, with 32 bits of fraction.
    rate: u64,
}

impl QuickClock {
    pub fn calibrated() -> Self {
        let origin = both_clocks();
        let mut end = origin;
        while end.1 < origin.1 + CALIBRATION {
            end = both_clocks();
        }
        let rate =
            (u128::from(end.1 - origin.1) << 32) / u128::from(end.0.wrapping_sub(origin.0).max(1));
        Self { origin, rate: rate as u64 }
    }

    /// In nanoseconds. It drifts a little from the clocks of other processes, and may step back
    /// when the thread changes its core.
    #[inline]
    pub fn now(&self) -> u64 {
        let ticks = u128::from(ticks().saturating_sub(self.origin.0));
        self.origin.1.wrapping_add(((ticks * u128::from(self.rate)) >> 32) as u64)
    }
}

/// The thread may lose its core between two readings, so this takes the closest of several pairs.
fn both_clocks() -> (u64, u64) {
    let pairs = [(); 4].map(|()| (ticks(), monotonic(), ticks()));
    let closest = pairs.into_iter().min_by_key(|(before, _, after)| after.wrapping_sub(*before));
    closest.map(|(before, time, _)| (before, time)).unwrap_or_default()
}

#[inline]
fn ticks() -> u64 {
    cfg_select! {
        // SAFETY: every x86-64 CPU has the instruction.
        target_arch = "x86_64" => unsafe { std::arch::x86_64::_rdtsc() },
        _ => monotonic(),
    }
}
