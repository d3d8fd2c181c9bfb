//! Views of a [`Region`] that is known to be alive. Taking one is unsafe. Using it is not, since
//! every access is cut off at its end.
//!
//! They are not slices, because other threads may use the bytes that a view leaves alone.

use std::cell::Cell;
use std::marker::PhantomData;

use bytemuck::AnyBitPattern;

use super::Region;

/// Memory that may be read for `'a`.
#[derive(Clone, Copy, Default)]
pub struct Readable<'a>(Region, PhantomData<&'a [u8]>);

/// Memory that this thread may write for `'a`. It cannot be sent to another.
#[derive(Clone, Copy)]
pub struct Writable<'a>(Region, PhantomData<&'a [Cell<u8>]>);

impl Region {
    /// # Safety
    /// The region must stay alive for `'a`. Nothing may depend on the value of a byte that another
    /// thread writes while it is read through the view.
    pub unsafe fn readable<'a>(self) -> Readable<'a> {
        Readable(self, PhantomData)
    }

    /// # Safety
    /// The region must stay alive and writable for `'a`, and no reference may point into it. No other
    /// thread may use a byte while it is written through the view.
    pub unsafe fn writable<'a>(self) -> Writable<'a> {
        Writable(self, PhantomData)
    }
}

impl Readable<'_> {
    pub fn region(self) -> Region {
        self.0
    }

    pub fn len(self) -> usize {
        self.0.len()
    }

    /// The part of `offset..offset + len` that is inside.
    pub fn slice(self, offset: u64, len: u64) -> Self {
        Self(self.0.slice(offset, len), PhantomData)
    }

    /// The value at `offset`, if it is wholly inside. It need not be aligned.
    pub fn read<T: AnyBitPattern>(self, offset: u64) -> Option<T> {
        let place = self.0.slice(offset, size_of::<T>() as u64);
        // SAFETY: the value is inside the view, and any bytes make a `T`.
        let read = || unsafe { place.as_ptr().cast::<T>().read_unaligned() };
        (place.len() == size_of::<T>()).then(read)
    }

    /// Overwrites the start of `target` with as much as fits.
    pub fn copy_to(self, target: &mut [u8]) {
        Writable::from(target).copy_from(self);
    }
}

impl<'a> From<&'a [u8]> for Readable<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self(Region::new(bytes.as_ptr().cast_mut(), bytes.len()), PhantomData)
    }
}

impl Writable<'_> {
    pub fn region(self) -> Region {
        self.0
    }

    pub fn len(self) -> usize {
        self.0.len()
    }

    /// The part of `offset..offset + len` that is inside.
    pub fn slice(self, offset: u64, len: u64) -> Self {
        Self(self.0.slice(offset, len), PhantomData)
    }

    /// Overwrites the start with as much of `source` as fits. The two may overlap.
    pub fn copy_from(self, source: Readable) {
        // SAFETY: the count is within both views.
        unsafe { self.0.as_ptr().copy_from(source.0.as_ptr(), source.len().min(self.len())) }
    }

    /// Overwrites the start with as much of `bytes` as fits.
    pub fn write(self, bytes: &[u8]) {
        self.copy_from(bytes.into());
    }

    /// Puts `value` at the start, if it fits. It need not be aligned.
    pub fn write_value<T: Copy>(self, value: T) {
        if size_of::<T>() <= self.len() {
            // SAFETY: the value is inside the view.
            unsafe { self.0.as_ptr().cast::<T>().write_unaligned(value) }
        }
    }

    /// Writes as many whole copies of `pattern` as fit.
    pub fn fill<const N: usize>(self, pattern: [u8; N]) {
        let count = self.len() / N;
        if count > 0 {
            // SAFETY: the copies are inside the view and need no alignment. All are written, so no
            // other thread uses any of them while the slice lives.
            unsafe { std::slice::from_raw_parts_mut(self.0.as_ptr().cast(), count) }.fill(pattern);
        }
    }

    /// Sets every byte to `byte`.
    pub fn fill_bytes(self, byte: u8) {
        // SAFETY: the count is the view's length.
        unsafe { self.0.as_ptr().write_bytes(byte, self.len()) }
    }
}

impl<'a> From<&'a mut [u8]> for Writable<'a> {
    fn from(bytes: &'a mut [u8]) -> Self {
        Self(Region::new(bytes.as_mut_ptr(), bytes.len()), PhantomData)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_read_only_if_it_is_wholly_inside() {
        let view = Readable::from(&[1, 2, 3, 4, 5][..]);
        assert_eq!(view.read(1), Some([2u8, 3, 4, 5]));
        assert_eq!(view.read::<u32>(2), None);
        assert_eq!(view.slice(0, 2).read::<u8>(2), None);
        assert_eq!(view.read::<u8>(u64::MAX), None);
    }

    #[test]
    fn writes_end_where_the_view_does() {
        let mut bytes = [0; 12];
        let view = Writable::from(&mut bytes[..]);
        view.slice(0, 2).write(&[1; 3]);
        view.slice(3, 3).write_value(u32::MAX);
        view.slice(6, 5).fill([2, 3]);
        view.slice(11, 100).fill_bytes(4);
        assert_eq!(bytes, [1, 1, 0, 0, 0, 0, 2, 3, 2, 3, 0, 4]);
    }
}
