//! Structures and arrays that the application passes in.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ops::Deref;

use ash::vk::{self, TaggedStructure};

use super::null::Null;
use super::{Argument, Call, Object, Origin, Ref};

/// A structure that obeys valid usage: its chain, pointers and handles can be followed.
pub struct Valid<'a, T>(&'a T);

impl<'a, T: TaggedStructure> Valid<'a, T> {
    /// The structure of this type in the `pNext` chain.
    pub fn next<U: TaggedStructure>(self) -> Option<Valid<'a, U>> {
        // SAFETY: a structure's tag says what it is.
        self.chain()
            .find(|&(tag, _)| tag == U::STRUCTURE_TYPE)
            .map(|(_, at)| Valid(unsafe { &*at.cast() }))
    }

    /// The tag and address of this structure and of each in its chain.
    pub fn chain(self) -> impl Iterator<Item = (vk::StructureType, *mut c_void)> {
        // SAFETY: the structure is tagged and valid.
        unsafe { chain(std::ptr::from_ref(self.0).cast_mut().cast()) }
    }
}

impl<'a, T> Valid<'a, T> {
    /// A structure that is a member of this one.
    pub fn part<U>(self, member: impl FnOnce(&'a T) -> &'a U) -> Valid<'a, U> {
        let part = member(self.0);
        let offset =
            std::ptr::from_ref(part).addr().wrapping_sub(std::ptr::from_ref(self.0).addr());
        assert!(offset < size_of::<T>(), "only members share a structure's validity");
        Valid(part)
    }
}

impl<'a, T> Valid<'a, *const T> {
    /// The array that an element of an array of arrays leads to.
    ///
    /// # Safety
    /// Unless it is null, it must have so many elements.
    pub unsafe fn array(self, count: u32) -> &'a [T] {
        if self.0.is_null() && count > 0 {
            Origin::Parameter(0).refuse(Null::Element);
        }
        // SAFETY: it has so many valid elements, which nothing writes.
        unsafe { Argument::from_raw(*self.0, &mut Call::with_count(count as usize)) }
    }
}

/// # Safety
/// `first` must be null or start a valid `pNext` chain that outlives the iterator.
pub(super) unsafe fn chain(
    first: *mut c_void,
) -> impl Iterator<Item = (vk::StructureType, *mut c_void)> {
    let mut next = first;
    std::iter::from_fn(move || {
        // SAFETY: the link is null or part of the chain, which outlives the iterator. Every link
        // starts like a `BaseOutStructure`.
        let link = unsafe { next.cast::<vk::BaseOutStructure>().as_ref() }?;
        Some((link.s_type, std::mem::replace(&mut next, link.p_next.cast())))
    })
}

impl<T> Clone for Valid<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Valid<'_, T> {}

impl<T> Deref for Valid<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0
    }
}

impl<T> Argument for Option<Valid<'_, T>> {
    type Raw = *const T;

    unsafe fn from_raw(raw: *const T, _: &mut Call) -> Self {
        // SAFETY: an input pointer is null, or leads to a valid `T` that outlives the result.
        unsafe { raw.as_ref() }.map(Valid)
    }
}

impl<T> Argument for Valid<'_, T> {
    type Raw = *const T;

    unsafe fn from_raw(raw: *const T, call: &mut Call) -> Self {
        // SAFETY: an input pointer is null, or leads to a valid `T` that outlives the result.
        unsafe { Option::<Self>::from_raw(raw, call) }
            .unwrap_or_else(|| call.origin.refuse(Null::Pointer))
    }
}

/// An array of plain values.
impl<T> Argument for &[T] {
    type Raw = *const T;

    unsafe fn from_raw(raw: *const T, call: &mut Call) -> Self {
        if call.is_empty(raw) {
            return &[];
        }
        // SAFETY: the array is not null, so it has the call's count of elements, which nothing writes.
        unsafe { std::slice::from_raw_parts(raw, call.count) }
    }
}

/// An array parameter that may be null whatever its count, and is then empty.
pub struct Optional<Array>(pub Array);

impl<T, Array: Argument<Raw = *const T>> Argument for Optional<Array> {
    type Raw = *const T;

    unsafe fn from_raw(raw: *const T, call: &mut Call) -> Self {
        let count = if raw.is_null() { 0 } else { call.count };
        // SAFETY: an array that is not null has the call's count of valid elements.
        Self(unsafe { Array::from_raw(raw, &mut Call::new(call.origin, count)) })
    }
}

/// An untyped array of bytes.
pub struct Data<'a>(pub &'a [u8]);

impl Argument for Data<'_> {
    type Raw = *const c_void;

    unsafe fn from_raw(raw: Self::Raw, call: &mut Call) -> Self {
        // SAFETY: the data is null, or has the call's count of bytes, which nothing writes.
        Self(unsafe { Argument::from_raw(raw.cast(), call) })
    }
}

/// Valid data whose types or places are described elsewhere.
pub struct Opaque<'a, T = c_void>(*const T, Origin, PhantomData<&'a ()>);

impl<T> Clone for Opaque<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Opaque<'_, T> {}

impl<T> Opaque<'_, T> {
    fn start(self) -> *const T {
        if self.0.is_null() { self.1.refuse(Null::Pointer) } else { self.0 }
    }
}

impl<T: Copy> Opaque<'_, T> {
    /// An element of an array whose elements are `stride` bytes apart.
    ///
    /// # Safety
    /// The array must have an initialised `T` at `index * stride` bytes from its start.
    pub unsafe fn element(self, index: u32, stride: u32) -> T {
        // SAFETY: the array has a `T` at this distance from its start, and it is read unaligned.
        unsafe { self.start().byte_add(index as usize * stride as usize).read_unaligned() }
    }
}

impl Opaque<'_> {
    /// Hands the value at `offset`, which need not be aligned, to `read`.
    ///
    /// # Safety
    /// A `T` must stand there, and the pointers and handles in it must be valid during the call.
    pub unsafe fn with<T: Copy, R>(self, offset: usize, read: impl FnOnce(Valid<T>) -> R) -> R {
        // SAFETY: a valid `T` stands at the offset. It is read unaligned, and the copy is lent only to
        // `read`, during which its handles are alive.
        read(Valid(&unsafe { self.start().byte_add(offset).cast::<T>().read_unaligned() }))
    }
}

impl<T> Argument for Opaque<'_, T> {
    type Raw = *const T;

    unsafe fn from_raw(raw: Self::Raw, call: &mut Call) -> Self {
        Self(raw, call.origin, PhantomData)
    }
}

/// An array of [`Valid`] structures.
pub struct List<'a, T>(&'a [T], Origin);

impl<'a, T> List<'a, T> {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Valid<'a, T>> + use<'a, T> {
        self.0.iter().map(Valid)
    }
}

impl<'a> List<'a, *const c_char> {
    pub fn strings(&self) -> impl Iterator<Item = &'a CStr> + use<'a> {
        let origin = self.1;
        self.0.iter().map(move |&string| match string.is_null() {
            true => origin.refuse(Null::Element),
            // SAFETY: the array is valid, so each element is a string.
            false => unsafe { CStr::from_ptr(string) },
        })
    }
}

impl<T> Argument for List<'_, T> {
    type Raw = *const T;

    unsafe fn from_raw(raw: *const T, call: &mut Call) -> Self {
        // SAFETY: the array is null, or has the call's count of valid structures, which nothing writes.
        Self(unsafe { Argument::from_raw(raw, call) }, call.origin)
    }
}

/// An array of handles.
pub struct Objects<'a, T: Object>(&'a [T::Handle], Origin, PhantomData<&'a T>);

impl<'a, T: Object> Objects<'a, T> {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Ref<'a, T>> + use<'a, T> {
        let origin = self.1;
        self.iter_nullable()
            .map(move |object| object.unwrap_or_else(|| origin.refuse(Null::Element)))
    }

    pub fn iter_nullable(&self) -> impl ExactSizeIterator<Item = Option<Ref<'a, T>>> + use<'a, T> {
        // SAFETY: the array is valid, so its handles are.
        self.0.iter().map(|&handle| unsafe { Option::from_raw(handle, &mut Call::with_count(0)) })
    }
}

impl<T: Object> Argument for Objects<'_, T> {
    type Raw = *const T::Handle;

    unsafe fn from_raw(raw: Self::Raw, call: &mut Call) -> Self {
        // SAFETY: the array is null, or has the call's count of handles, each null or a live `T`'s.
        Self(unsafe { Argument::from_raw(raw, call) }, call.origin, PhantomData)
    }
}

/// Gives [`Valid`] structures safe methods for their pointers and handles. A row is
/// `method: Argument = member` or, for an array, `method: Argument = member[length]`.
///
/// Each row restates the specification, which is what makes it sound. A member that the
/// specification ignores in some case must not be asked for in that case.
macro_rules! members {
    ($($structure:ty {
        $($method:ident: $ty:ty = $member:ident $([$length:ident])?),* $(,)?
    })*) => {$(
        impl<'a> $crate::icd::ffi::Valid<'a, $structure> {$(
            fn $method(self) -> $ty {
                let origin =
                    $crate::icd::ffi::Origin::Member(&(stringify!($structure), stringify!($member)));
                let call = &mut $crate::icd::ffi::Call::new(origin, 0 $(+ self.$length as usize)?);
                // SAFETY: the structure is valid, and the row says what this member is.
                unsafe { <$ty as $crate::icd::ffi::Argument>::from_raw(self.$member as _, call) }
            }
        )*}
    )*};
}

pub(in crate::icd) use members;
