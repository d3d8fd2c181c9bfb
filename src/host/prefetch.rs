//! Asks the CPU for memory ahead of its use.

const CACHE_LINE: usize = 64;

/// Starts to bring `item` into the cache.
#[inline(always)]
pub fn prefetch<T: ?Sized>(item: &T) {
    prefetch_bytes(std::ptr::from_ref(item).cast(), size_of_val(item));
}

/// The same for any addresses: those that are not mapped do no harm.
#[inline(always)]
pub fn prefetch_bytes(start: *const i8, count: usize) {
    for offset in (0..count).step_by(CACHE_LINE) {
        prefetch_line(start.wrapping_add(offset));
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn prefetch_line(line: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 CPU has the instruction, and it accesses nothing.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(line) }
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
fn prefetch_line(line: *const i8) {
    // SAFETY: the instruction accesses nothing.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) line, options(nostack, readonly, preserves_flags))
    }
}
