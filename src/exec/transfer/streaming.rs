//! Copies that write around the cache. A plain store first reads its cache line, which for a target
//! larger than the cache is a third of all the traffic.

use crate::host::memory::Region;

/// From this size on, little of a target would still be in the cache when it is next read.
pub const MIN_BYTES: u64 = 8 << 20;

/// Like [`Region::copy_from`], for each (source, target) in turn.
///
/// # Safety
/// As for that, and the two must not overlap.
#[cfg(target_arch = "x86_64")]
pub unsafe fn copy(rows: impl Iterator<Item = (Region, Region)>) {
    use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};

    const LINE_BYTES: usize = 64;
    for (source, target) in rows {
        let bytes = source.len().min(target.len());
        let start = target.as_ptr().align_offset(LINE_BYTES).min(bytes);
        let end = bytes - (bytes - start) % LINE_BYTES;
        // SAFETY: the caller's promise; all is within both, and the whole lines are aligned.
        unsafe {
            target.slice(0, start as u64).copy_from(source);
            for at in (start..end).step_by(size_of::<__m128i>()) {
                _mm_stream_si128(
                    target.as_ptr().add(at).cast(),
                    _mm_loadu_si128(source.as_ptr().add(at).cast()),
                );
            }
            target.slice(end as u64, u64::MAX).copy_from(source.slice(end as u64, u64::MAX));
        }
    }
    // SAFETY: every x86-64 CPU has it. It orders those stores before whatever announces them.
    unsafe { _mm_sfence() };
}

/// # Safety
/// As for [`Region::copy_from`].
#[cfg(not(target_arch = "x86_64"))]
pub unsafe fn copy(rows: impl Iterator<Item = (Region, Region)>) {
    // SAFETY: the caller's promise.
    rows.for_each(|(source, target)| unsafe { target.copy_from(source) });
}
