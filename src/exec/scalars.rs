//! Accesses to one scalar at an address that has been checked, for the tiers that make some in Rust.

use std::ptr::with_exposed_provenance_mut as pointer_at;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::ir::{Atomic, Binary, Type, evaluate};

/// # Safety
/// The bytes must be readable.
#[inline(always)]
pub unsafe fn read(address: u64, bytes: u32) -> u64 {
    let mut bits = [0; 8];
    // SAFETY: the source is readable, and `bits` has room for the widest scalar.
    unsafe {
        pointer_at::<u8>(address as usize).copy_to_nonoverlapping(bits.as_mut_ptr(), bytes as usize)
    };
    u64::from_le_bytes(bits)
}

/// # Safety
/// The bytes must be writable.
#[inline(always)]
pub unsafe fn write(address: u64, bytes: u32, bits: u64) {
    let bits = bits.to_le_bytes();
    // SAFETY: the target is writable, and `bits` has the bytes of the widest scalar.
    unsafe {
        pointer_at::<u8>(address as usize).copy_from_nonoverlapping(bits.as_ptr(), bytes as usize)
    };
}

/// Changes 4 or 8 bytes atomically, and returns the old contents.
///
/// # Safety
/// The bytes must be inside a span. Spans start aligned, so the aligned word is inside too.
pub unsafe fn update(address: u64, bytes: u32, change: impl Fn(u64) -> Option<u64>) -> u64 {
    let aligned = (address & !u64::from(bytes - 1)) as usize;
    // SAFETY: the word is aligned, and inside a span, which other threads change only atomically
    // unless the shader has a race.
    let (Ok(old) | Err(old)) = unsafe {
        match bytes {
            8 => AtomicU64::from_ptr(pointer_at(aligned)).fetch_update(SeqCst, SeqCst, change),
            _ => AtomicU32::from_ptr(pointer_at(aligned))
                .fetch_update(SeqCst, SeqCst, |old| change(old.into()).map(|new| new as u32))
                .map(u64::from)
                .map_err(u64::from),
        }
    };
    old
}

/// What an atomic with these operands puts in place of `old`, if anything.
#[inline(always)]
pub fn change(atomic: Atomic, ty: Type, [value, comparator]: [u64; 2], old: u64) -> Option<u64> {
    match atomic {
        Atomic::Load => None,
        Atomic::Store | Atomic::Exchange => Some(value),
        Atomic::CompareExchange => (old == comparator).then_some(value),
        Atomic::Update(Binary::Add) => Some(old.wrapping_add(value) & ty.mask()),
        Atomic::Update(op) => Some(evaluate::binary(op, ty, old, value)),
    }
}
