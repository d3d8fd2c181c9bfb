//! Copies that write around the cache. A plain store first reads its cache line, which for a target
//! larger than the cache is a third of all the traffic.

use crate::host::memory::{Readable, Writable};

/// From this size on, little of a target would still be in the cache when it is next read.
pub const MIN_BYTES: u64 = 8 << 20;

/// Copies as much of each source as fits into its target.
///
/// # Safety
/// No target may overlap a source or another target: until the end of the call, the CPU keeps these
/// stores in no order with other accesses.
#[cfg(target_arch = "x86_64")]
pub unsafe fn copy<'a>(rows: impl Iterator<Item = (Readable<'a>, Writable<'a>)>) {
    use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};

    const LINE_BYTES: usize = 64;
    for (source, target) in rows {
        let (from, to) = (source.region().as_ptr(), target.region().as_ptr());
        let bytes = source.len().min(target.len());
        // The whole cache lines of the target.
        let start = to.align_offset(LINE_BYTES).min(bytes);
        let end = bytes - (bytes - start) % LINE_BYTES;
        target.slice(0, start as u64).copy_from(source);
        for at in (start..end).step_by(size_of::<__m128i>()) {
            // SAFETY: the vector is inside both views, and aligned in the target.
            unsafe { _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast())) };
        }
        target.slice(end as u64, u64::MAX).copy_from(source.slice(end as u64, u64::MAX));
    }
    // SAFETY: every x86-64 CPU has it. It orders those stores before whatever announces them.
    unsafe { _mm_sfence() };
}

/// Copies as much of each source as fits into its target.
///
/// # Safety
/// No target may overlap a source or another target.
#[cfg(not(target_arch = "x86_64"))]
pub unsafe fn copy<'a>(rows: impl Iterator<Item = (Readable<'a>, Writable<'a>)>) {
    rows.for_each(|(source, target)| target.copy_from(source));
}
