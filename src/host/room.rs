//! Asks whether memory could be had, before work that cannot recover from a failed allocation.
//!
//! LLVM and Rust's collections end the process when `malloc` fails. That is how a limit on the
//! address space or on data shows itself, so under one, such work first tries to map what it may need.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::MmapOptions;

/// What every allocation leaves free, for the small ones that follow it.
const MARGIN: u64 = 4 << 20;
/// Asking for the limits takes system calls. So once there has been none, this many bytes are granted
/// without asking again, and a limit that is set later is noticed within them.
const ALLOWANCE: u64 = 256 << 10;
/// What a request counts for at least, since small allocations follow it.
const LEAST_REQUEST: u64 = 1 << 10;

static ALLOWANCE_LEFT: AtomicU64 = AtomicU64::new(0);

/// The system would not give this many bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} bytes could not be allocated")]
pub struct OutOfMemory(pub u64);

/// Whether addresses count against a limit, touched or not.
pub fn is_limited() -> bool {
    #[cfg(test)]
    tests::QUESTIONS.set(tests::QUESTIONS.get() + 1);
    let is_limited = [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().any(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: it only writes the structure.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur != libc::RLIM_INFINITY
    });
    ALLOWANCE_LEFT.store(if is_limited { 0 } else { ALLOWANCE }, Relaxed);
    is_limited
}

/// Succeeds if there is room for `bytes`. Another thread may still take it.
pub fn check(bytes: u64) -> Result<(), OutOfMemory> {
    let spend = |left: u64| left.checked_sub(bytes.max(LEAST_REQUEST));
    if ALLOWANCE_LEFT.fetch_update(Relaxed, Relaxed, spend).is_ok() || !is_limited() {
        return Ok(());
    }
    let len = usize::try_from(bytes.saturating_add(MARGIN)).map_err(|_| OutOfMemory(bytes))?;
    let trial = MmapOptions::new().len(len).no_reserve_swap().map_anon();
    trial.map(drop).map_err(|_| OutOfMemory(bytes))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    thread_local! {
        pub static QUESTIONS: Cell<u32> = const { Cell::new(0) };
    }

    #[test]
    fn small_requests_seldom_ask_for_the_limits_and_large_ones_always_do() {
        let questions = |bytes| {
            let before = QUESTIONS.get();
            (0..10_000).for_each(|_| check(bytes).unwrap());
            QUESTIONS.get() - before
        };
        assert_eq!(questions(ALLOWANCE + 1), 10_000);
        // Other tests draw on the same allowance, and renew it.
        assert!(is_limited() || questions(64) < 1000);
    }
}
