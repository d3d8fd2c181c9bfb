//! The system's clocks, in nanoseconds.

pub fn monotonic() -> u64 {
    read(libc::CLOCK_MONOTONIC)
}

/// The same, without the corrections that keep it in step with other machines.
pub fn monotonic_raw() -> u64 {
    read(libc::CLOCK_MONOTONIC_RAW)
}

fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only writes the structure.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
