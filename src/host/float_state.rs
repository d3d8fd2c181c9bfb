//! The floating-point control state that shaders and the compiler rely on.

use std::arch::asm;
use std::marker::PhantomData;

/// While it lives, this thread rounds to nearest, keeps denormals and traps on nothing, whatever
/// the host program had chosen. Dropping it gives the host its state back, sticky flags included.
pub struct FloatState {
    saved: u64,
    _this_thread: PhantomData<*const ()>,
}

impl FloatState {
    pub fn enter() -> Self {
        Self { saved: swap(DEFAULT), _this_thread: PhantomData }
    }
}

impl Drop for FloatState {
    fn drop(&mut self) {
        swap(self.saved);
    }
}

/// MXCSR with every exception masked.
#[cfg(target_arch = "x86_64")]
const DEFAULT: u64 = 0x1F80;

#[cfg(target_arch = "x86_64")]
fn swap(new: u64) -> u64 {
    let (mut old, new) = (0u32, new as u32);
    // SAFETY: both operands are valid words, and the new state is the default or was read here.
    unsafe {
        asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new, options(nostack))
    };
    old.into()
}

/// FPCR in the low half, and the sticky flags of FPSR in the high one.
#[cfg(target_arch = "aarch64")]
const DEFAULT: u64 = 0;

#[cfg(target_arch = "aarch64")]
fn swap(new: u64) -> u64 {
    let (control, status): (u64, u64);
    // SAFETY: the new state is the default or was read here.
    unsafe {
        asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status, options(nostack));
        // Writing it waits for all that is in flight.
        if control as u32 != new as u32 {
            asm!("msr fpcr, {}", in(reg) u64::from(new as u32), options(nostack));
        }
        asm!("msr fpsr, {}", in(reg) new >> 32, options(nostack));
    }
    control | status << 32
}
