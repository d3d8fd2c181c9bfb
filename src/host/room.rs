//! Asks whether memory could be had, before work that cannot recover from a failed allocation.
//!
//! LLVM and Rust's collections end the process when `malloc` fails. That is how a limit on the
//! address space or on data shows itself, so under one, such work first tries to map what it may need.

use memmap2::MmapOptions;

/// What every allocation leaves free, for the small ones that follow it.
const MARGIN: u64 = 4 << 20;

/// The system would not give this many bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} bytes could not be allocated")]
pub struct OutOfMemory(pub u64);

/// Whether addresses count against a limit, touched or not.
pub fn is_limited() -> bool {
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().any(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: it only writes the structure.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur != libc::RLIM_INFINITY
    })
}

/// Succeeds if there is room for `bytes`. Another thread may still take it.
pub fn check(bytes: u64) -> Result<(), OutOfMemory> {
    if !is_limited() {
        return Ok(());
    }
    let len = usize::try_from(bytes.saturating_add(MARGIN)).map_err(|_| OutOfMemory(bytes))?;
    let trial = MmapOptions::new().len(len).no_reserve_swap().map_anon();
    trial.map(drop).map_err(|_| OutOfMemory(bytes))
}
