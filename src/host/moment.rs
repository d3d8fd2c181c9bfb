//! When something that has failed, or has not been answered, may be tried again.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// A point in time that threads share without a lock.
pub struct Moment {
    origin: Instant,
    nanoseconds: AtomicU64,
}

impl Moment {
    pub fn now() -> Self {
        Self { origin: Instant::now(), nanoseconds: AtomicU64::new(0) }
    }

    pub fn has_come(&self) -> bool {
        self.origin.elapsed() >= Duration::from_nanos(self.nanoseconds.load(Relaxed))
    }

    /// Moves it to this long from now.
    pub fn postpone(&self, delay: Duration) {
        self.nanoseconds.store((self.origin.elapsed() + delay).as_nanos() as u64, Relaxed);
    }
}
