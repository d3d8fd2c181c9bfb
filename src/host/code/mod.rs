//! Memory that machine code can run in.

mod files;
mod pages;

use std::ops::Range;

pub use files::FilePages;
pub use pages::Pages;

/// Why the system gives no such memory.
#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    OutOfMemory,
    /// By a policy, which will not change.
    Denied,
}

/// Makes new code visible to the instruction fetches of every core. x86-64 does that by itself.
///
/// # Safety
/// The addresses are mapped and readable.
#[cfg_attr(target_arch = "x86_64", expect(unused_variables))]
pub unsafe fn publish(code: Range<usize>) {
    #[cfg(target_arch = "aarch64")]
    {
        unsafe extern "C" {
            fn __clear_cache(start: usize, end: usize);
        }
        // SAFETY: the range is mapped.
        unsafe { __clear_cache(code.start, code.end) };
    }
}

/// Comes before a call of code that another thread may have published. An ARM core may have fetched
/// what used to be at those addresses, and only that core can discard it.
#[inline(always)]
pub fn refetch() {
    // SAFETY: the instruction changes no register and no memory.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("isb", options(nostack, preserves_flags))
    };
}
