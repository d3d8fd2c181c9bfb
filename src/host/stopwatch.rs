//! Times a thread's work, and tells how much of that time it had to wait for a core.

use std::time::{Duration, Instant};

pub struct Stopwatch {
    /// Reading this clock is a system call, so it is done only on request.
    cpu_time: Option<Duration>,
    began: Instant,
}

#[derive(Clone, Copy)]
pub struct Lap {
    pub time: Duration,
    /// The part of it in which the thread was not running, if that was watched.
    pub lost: Option<Duration>,
}

impl Stopwatch {
    pub fn start(watches_core: bool) -> Self {
        Self { cpu_time: watches_core.then(cpu_time), began: Instant::now() }
    }

    pub fn read(&self) -> Lap {
        let time = self.began.elapsed();
        Lap { time, lost: self.cpu_time.map(|start| time.saturating_sub(cpu_time() - start)) }
    }
}

/// That of this thread.
pub fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only writes the structure.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
