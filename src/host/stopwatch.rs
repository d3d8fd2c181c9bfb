//! Measures a thread's own CPU time, which other programs on a busy machine do not inflate.

use std::time::{Duration, Instant};

/// Reading that clock is a system call, so a lap is at least this long.
const MIN_LAP: Duration = Duration::from_micros(200);

pub struct Stopwatch {
    lap_began: Instant,
    cpu_time: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: it only writes the structure.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        let cpu_time = Duration::new(time.tv_sec as u64, time.tv_nsec as u32);
        Self { lap_began: Instant::now(), cpu_time }
    }

    /// The time since the last lap, unless it is too soon to look.
    pub fn lap(&mut self) -> Option<Duration> {
        (self.lap_began.elapsed() >= MIN_LAP).then(|| self.last_lap())
    }

    pub fn last_lap(&mut self) -> Duration {
        let before = std::mem::replace(self, Self::start());
        self.cpu_time.saturating_sub(before.cpu_time)
    }
}
