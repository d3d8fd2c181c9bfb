//! What the items of a loop cost, where only a run can tell.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// Rough instructions in a nanosecond.
const RATE: u64 = 4;

/// 0 until it has been measured.
#[derive(Default)]
pub struct Pace(AtomicU64);

impl Pace {
    /// That of an item lately, in rough instructions. The next may differ by any amount.
    pub fn cost(&self) -> Option<u64> {
        Some(self.0.load(Relaxed)).filter(|&cost| cost > 0)
    }

    /// Returns the cost of all the items. Many threads may call it, so it writes only what is news.
    pub fn note(&self, time: Duration, items: u64) -> u64 {
        let total = (time.as_nanos() as u64).saturating_mul(RATE);
        let (old, new) = (self.0.load(Relaxed), total.div_ceil(items.max(1)).max(1));
        if old.abs_diff(new) > old.min(new) {
            self.0.store(new, Relaxed);
        }
        total
    }
}
