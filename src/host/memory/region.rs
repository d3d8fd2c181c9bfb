//! A range of memory that the host, shaders and transfers share.

use crate::abi::{MAX_SPAN_BYTES, Span};

/// An address and a length. It owns nothing and borrows nothing: Vulkan leaves it to the
/// application to keep memory alive and free of races.
#[derive(Clone, Copy, Debug, Default)]
pub struct Region {
    address: usize,
    len: usize,
}

impl Region {
    pub fn new(start: *mut u8, len: usize) -> Self {
        Self { address: start.expose_provenance(), len }
    }

    pub fn as_ptr(self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    pub fn len(self) -> usize {
        self.len
    }

    /// The part of `offset..offset + len` that is inside, so `VK_WHOLE_SIZE` needs no special case.
    pub fn slice(self, offset: u64, len: u64) -> Self {
        let offset = offset.min(self.len as u64) as usize;
        let len = len.min((self.len - offset) as u64) as usize;
        Self { address: self.address + offset, len }
    }

    /// As much of the region as a shader can reach.
    pub fn span(self) -> Span {
        Span { base: self.address as u64, size: self.len.min(MAX_SPAN_BYTES as usize) as u32 }
    }

    /// Overwrites the start of the region with as much of `bytes` as fits.
    ///
    /// # Safety
    /// The memory must be alive, and no other thread may access these bytes.
    pub unsafe fn write(self, bytes: &[u8]) {
        // SAFETY: the caller's promise; the count is within both.
        unsafe { self.as_ptr().copy_from(bytes.as_ptr(), bytes.len().min(self.len)) }
    }

    /// Puts `value` at the start of the region, if it fits.
    ///
    /// # Safety
    /// As for [`Self::write`].
    pub unsafe fn write_value<T: Copy>(self, value: T) {
        if size_of::<T>() <= self.len {
            // SAFETY: the caller's promise; the value is inside.
            unsafe { self.as_ptr().cast::<T>().write_unaligned(value) }
        }
    }

    /// Overwrites the start of the region with as much of `source` as fits.
    ///
    /// # Safety
    /// Both must be alive, and no other thread may write either or read this one.
    pub unsafe fn copy_from(self, source: Self) {
        // SAFETY: the caller's promise; the count is within both.
        unsafe { self.as_ptr().copy_from(source.as_ptr(), source.len.min(self.len)) }
    }

    /// The value at the start of the region, if it fits.
    ///
    /// # Safety
    /// The memory must be alive, and no other thread may write these bytes.
    pub unsafe fn read<T: bytemuck::Pod>(self) -> Option<T> {
        // SAFETY: the caller's promise; the value is inside, and any bytes make a `T`.
        (size_of::<T>() <= self.len).then(|| unsafe { self.as_ptr().cast::<T>().read_unaligned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_stay_inside() {
        let whole = Region { address: 1000, len: 100 };
        assert_eq!(whole.slice(10, 20).span(), Span { base: 1010, size: 20 });
        assert_eq!(whole.slice(10, u64::MAX).span(), Span { base: 1010, size: 90 });
        assert_eq!(whole.slice(u64::MAX, u64::MAX).len(), 0);
    }

    #[test]
    fn a_span_is_capped() {
        assert_eq!(Region { address: 64, len: 1 << 32 }.span().size, MAX_SPAN_BYTES);
    }
}
