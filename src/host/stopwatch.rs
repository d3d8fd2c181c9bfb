//! Times a thread's work, and tells how much of that time it had to wait for a core.

use std::cell::Cell;
use std::time::{Duration, Instant};

thread_local! {
    /// How many stopwatches this thread has, and the time that it has left out while it had any.
    static RUNNING: Cell<u32> = const { Cell::new(0) };
    static LEFT_OUT: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

pub struct Stopwatch {
    /// Reading this clock is a system call, so it is done only on request.
    cpu_time: Option<Duration>,
    began: Instant,
    left_out: Duration,
}

#[derive(Clone, Copy)]
pub struct Lap {
    pub time: Duration,
    /// The part of it in which the thread was not running, if that was watched.
    pub lost: Option<Duration>,
}

impl Stopwatch {
    pub fn start(watches_core: bool) -> Self {
        RUNNING.set(RUNNING.get() + 1);
        Self {
            cpu_time: watches_core.then(cpu_time),
            began: Instant::now(),
            left_out: LEFT_OUT.get(),
        }
    }

    pub fn read(&self) -> Lap {
        let whole = self.began.elapsed();
        let time = whole.saturating_sub(LEFT_OUT.get() - self.left_out);
        let lost = self.cpu_time.map(|start| whole.saturating_sub(cpu_time() - start));
        let share = || time.div_duration_f64(whole.max(Duration::from_nanos(1)));
        Lap { time, lost: lost.map(|lost| lost.mul_f64(share())) }
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        RUNNING.set(RUNNING.get() - 1);
    }
}

/// Runs work that the stopwatches of this thread so far are not to count.
#[inline]
pub fn leave_out(work: impl FnOnce()) {
    let start = (RUNNING.get() > 0).then(|| (LEFT_OUT.get(), Instant::now()));
    work();
    start.inspect(|&(before, start)| LEFT_OUT.set(before + start.elapsed()));
}

/// That of this thread.
pub fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only writes the structure.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
