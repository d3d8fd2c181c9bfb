//! A range of memory that the host, shaders and transfers share.

use std::ptr::with_exposed_provenance_mut;

use crate::abi::{MAX_SPAN_BYTES, Span};

/// An address and a length. It owns nothing and borrows nothing: Vulkan leaves it to the
/// application to keep memory alive and free of races. To reach the bytes, take a view with
/// [`Self::readable`] or [`Self::writable`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Region {
    address: usize,
    len: usize,
}

impl Region {
    pub fn new(start: *mut u8, len: usize) -> Self {
        Self { address: start.expose_provenance(), len }
    }

    /// The region at an address in the form that descriptors hold.
    pub fn at(address: u64, len: usize) -> Self {
        Self { address: address as usize, len }
    }

    /// Everything from an address on, for memory that is only known to be long enough.
    pub fn unbounded(address: u64) -> Self {
        Self::at(address, usize::MAX - address as usize)
    }

    pub fn as_ptr(self) -> *mut u8 {
        with_exposed_provenance_mut(self.address)
    }

    pub fn addresses(self) -> std::ops::Range<u64> {
        self.address as u64..(self.address + self.len) as u64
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

    /// # Safety
    /// The region must stay alive for `'a`, and nothing may write to the bytes that are read meanwhile.
    #[inline]
    pub unsafe fn bytes<'a>(self) -> &'a [u8] {
        if self.len == 0 {
            &[]
        } else {
            // SAFETY: a region that has bytes is not at 0, and they are alive.
            unsafe { std::slice::from_raw_parts(self.as_ptr(), self.len) }
        }
    }

    /// # Safety
    /// The region must stay alive for `'a`, and nothing else may use it meanwhile.
    pub unsafe fn bytes_mut<'a>(self) -> &'a mut [u8] {
        if self.len == 0 {
            &mut []
        } else {
            // SAFETY: a region that has bytes is not at 0, and they are alive and have no other user.
            unsafe { std::slice::from_raw_parts_mut(self.as_ptr(), self.len) }
        }
    }

    /// Puts `value` at the start of the region, if it fits.
    ///
    /// # Safety
    /// The region must be alive during the call, and no other thread may access the value's bytes.
    pub unsafe fn write_value<T: Copy>(self, value: T) {
        // SAFETY: the view ends with this call, and writes only the value's bytes.
        unsafe { self.writable() }.write_value(value);
    }
}

impl From<Span> for Region {
    fn from(span: Span) -> Self {
        Self::at(span.base, span.size as usize)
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
