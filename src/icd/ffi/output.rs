//! Places where a command writes its results. They may be uninitialised, so none can be read.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use super::input::chain;
use super::null::Null;
use super::{Argument, Call, Object, Origin, Shared};
use crate::icd::newer::vk::{self, TaggedStructure};

/// The bytes of `sType` and `pNext`.
pub const HEADER_BYTES: usize = size_of::<vk::BaseOutStructure>();

/// One plain result.
pub struct Out<'a, T>(&'a mut MaybeUninit<T>);

impl<T> Out<'_, T> {
    pub fn set(self, value: T) {
        self.0.write(value);
    }

    /// Gives the application a new object.
    pub fn create(self, object: impl Object<Handle = T>) {
        self.set(Shared::new(object).into_handle());
    }
}

impl<T> Argument for Out<'_, T> {
    type Raw = *mut T;

    unsafe fn from_raw(raw: *mut T, call: &mut Call) -> Self {
        // SAFETY: a result's pointer is null, or to a place that only this call uses.
        let place = unsafe { raw.cast::<MaybeUninit<T>>().as_mut() };
        Self(place.unwrap_or_else(|| call.origin.refuse(Null::Pointer)))
    }
}

/// A result structure whose `sType` and `pNext` the application has set.
pub struct Output<'a, T>(*mut T, PhantomData<&'a mut T>);

impl<'a, T: TaggedStructure> Output<'a, T> {
    /// Writes every member but `sType` and `pNext`.
    pub fn set(&self, value: T) {
        self.set_bytes(&value, HEADER_BYTES..size_of::<T>());
    }

    /// As [`Self::set`], but leaves the bytes at the offsets in `kept` as they are.
    pub fn set_but(&self, value: T, kept: Range<usize>) {
        self.set_bytes(&value, HEADER_BYTES..kept.start);
        self.set_bytes(&value, kept.end..size_of::<T>());
    }

    fn set_bytes(&self, value: &T, Range { start, end }: Range<usize>) {
        assert!(start <= end && end <= size_of::<T>());
        let source = std::ptr::from_ref(value).cast::<u8>();
        // SAFETY: the structure is writable, and the bytes lie within it.
        unsafe { self.0.cast::<u8>().add(start).copy_from(source.add(start), end - start) };
    }

    /// Writes the structure of this type in the chain, if there is one.
    pub fn set_next<U: TaggedStructure>(&self, value: U) {
        self.set_next_with(|| value);
    }

    /// As [`Self::set_next`], for a value that is costly to find.
    pub fn set_next_with<U: TaggedStructure>(&self, value: impl FnOnce() -> U) {
        if let Some(next) = self.next() {
            next.set(value());
        }
    }

    /// The structure of this type in the chain.
    pub fn next<U: TaggedStructure>(&self) -> Option<Output<'a, U>> {
        let (_, at) = self.chain().find(|&(tag, _)| tag == U::STRUCTURE_TYPE)?;
        Some(Output(at.cast(), PhantomData))
    }

    /// The tag and address of this structure and of each in its chain.
    pub fn chain(&self) -> impl Iterator<Item = (vk::StructureType, *mut c_void)> + use<'a, T> {
        // SAFETY: the structure is tagged and its chain is valid.
        unsafe { chain(self.0.cast()) }
    }
}

/// Gives [`Output`] structures a method for an [`Enumeration`] that a structure in their chain holds.
/// A row is `method: item = structure.array[count]`, and restates the specification.
macro_rules! enumerations {
    ($($parent:ident { $($method:ident: $item:ty = $structure:ident.$array:ident[$count:ident],)* })*) => {$(
        impl Output<'_, vk::$parent<'_>> {$(
            pub fn $method(&mut self) -> Option<Enumeration<'_, $item>> {
                let Output(next, _) = self.next::<vk::$structure>()?;
                let call = &mut Call::with_count(0);
                // SAFETY: these two members are set as the parameters of an enumeration are.
                unsafe {
                    Capacity::from_raw(&raw mut (*next).$count, call);
                    Some(Enumeration::from_raw((*next).$array.cast(), call))
                }
            }
        )*}
    )*};
}

enumerations! {
    SurfaceCapabilities2KHR {
        compatible_present_modes: vk::PresentModeKHR =
            SurfacePresentModeCompatibilityEXT.p_present_modes[present_mode_count],
    }
    PhysicalDeviceProperties2 {
        copy_source_layouts: vk::ImageLayout =
            PhysicalDeviceHostImageCopyPropertiesEXT.p_copy_src_layouts[copy_src_layout_count],
        copy_target_layouts: vk::ImageLayout =
            PhysicalDeviceHostImageCopyPropertiesEXT.p_copy_dst_layouts[copy_dst_layout_count],
        core_copy_source_layouts: vk::ImageLayout =
            PhysicalDeviceVulkan14Properties.p_copy_src_layouts[copy_src_layout_count],
        core_copy_target_layouts: vk::ImageLayout =
            PhysicalDeviceVulkan14Properties.p_copy_dst_layouts[copy_dst_layout_count],
        layered_apis: () = PhysicalDeviceLayeredApiPropertiesListKHR.p_layered_apis[layered_api_count],
    }
}

impl<T> Argument for Output<'_, T> {
    type Raw = *mut T;

    unsafe fn from_raw(raw: *mut T, call: &mut Call) -> Self {
        if raw.is_null() {
            call.origin.refuse(Null::Pointer);
        }
        Self(raw, PhantomData)
    }
}

/// An array of plain results.
pub struct OutList<'a, T>(&'a mut [MaybeUninit<T>]);

impl<T> OutList<'_, T> {
    /// Writes from the start, until either the array or the values end.
    pub fn set(&mut self, values: impl IntoIterator<Item = T>) {
        for (place, value) in self.0.iter_mut().zip(values) {
            place.write(value);
        }
    }
}

impl<T> Argument for OutList<'_, T> {
    type Raw = *mut T;

    unsafe fn from_raw(raw: *mut T, call: &mut Call) -> Self {
        if call.is_empty(raw) {
            return Self(&mut []);
        }
        // SAFETY: the array is not null, so it has room for the call's count of elements, and only
        // this call uses it. They need not be initialised.
        Self(unsafe { std::slice::from_raw_parts_mut(raw.cast(), call.count) })
    }
}

/// An array of results whose length is not a parameter.
pub struct OutArray<'a, T>(*mut T, Origin, PhantomData<&'a mut T>);

impl<'a, T> OutArray<'a, T> {
    /// # Safety
    /// The array must have room for `len` elements, unless it is null.
    pub unsafe fn with_len(self, len: usize) -> OutList<'a, T> {
        // SAFETY: the array is an output of this call, with room for `len` elements.
        unsafe { OutList::from_raw(self.0, &mut Call::new(self.1, len)) }
    }
}

impl<T> Argument for OutArray<'_, T> {
    type Raw = *mut T;

    unsafe fn from_raw(raw: *mut T, call: &mut Call) -> Self {
        Self(raw, call.origin, PhantomData)
    }
}

/// An untyped array of result bytes.
pub struct OutData<'a>(OutList<'a, u8>);

impl OutData<'_> {
    /// Writes as much of `bytes` as fits from `offset` on.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        OutList(self.0.0.get_mut(offset..).unwrap_or_default()).set(bytes.iter().copied());
    }
}

impl Argument for OutData<'_> {
    type Raw = *mut c_void;

    unsafe fn from_raw(raw: Self::Raw, call: &mut Call) -> Self {
        // SAFETY: the data is null, or has room for the call's count of bytes, which only it uses.
        Self(unsafe { OutList::from_raw(raw.cast(), call) })
    }
}

/// The count of the [`Enumeration`] that follows, or as a `usize` the size of the [`OutBlob`].
pub struct Capacity<T = u32>(PhantomData<T>);

impl<T> Argument for Capacity<T> {
    type Raw = *mut T;

    unsafe fn from_raw(raw: *mut T, call: &mut Call) -> Self {
        if raw.is_null() {
            call.origin.refuse(Null::Pointer);
        }
        call.capacity = raw.cast();
        Self(PhantomData)
    }
}

/// The array of a command that is called twice: for the count, and then for the items.
pub struct Enumeration<'a, T> {
    count: Out<'a, u32>,
    /// None when only the count is wanted.
    items: Option<OutList<'a, T>>,
}

impl<T> Enumeration<'_, T> {
    /// Returns `INCOMPLETE` if the array is too short.
    pub fn set(
        self,
        values: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> vk::Result {
        self.write(values.into_iter(), |place, value| _ = place.write(value))
    }

    /// As [`Self::set`], for structures whose `sType` and `pNext` the application has set.
    pub fn set_chained(
        self,
        values: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> vk::Result
    where
        T: TaggedStructure,
    {
        self.set_chained_with(values, |_| {})
    }

    /// As [`Self::set_chained`]. `extend` writes the structures in each one's chain.
    pub fn set_chained_with(
        self,
        values: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        extend: impl Fn(&Output<T>),
    ) -> vk::Result
    where
        T: TaggedStructure,
    {
        self.write(values.into_iter(), |place, value| {
            let out = Output(place.as_mut_ptr(), PhantomData);
            out.set(value);
            extend(&out);
        })
    }

    fn write(
        self,
        values: impl ExactSizeIterator<Item = T>,
        put: impl Fn(&mut MaybeUninit<T>, T),
    ) -> vk::Result {
        let available = values.len();
        let mut count = available;
        if let Some(OutList(places)) = self.items {
            count = count.min(places.len());
            places.iter_mut().zip(values).for_each(|(place, value)| put(place, value));
        }
        self.count.set(count as u32);
        if count < available { vk::Result::INCOMPLETE } else { vk::Result::SUCCESS }
    }
}

impl<T> Argument for Enumeration<'_, T> {
    type Raw = *mut T;

    unsafe fn from_raw(raw: *mut T, call: &mut Call) -> Self {
        // SAFETY: the count is writable, and where there is an array it holds the length.
        unsafe {
            let count: Out<u32> = Out::from_raw(call.capacity.cast(), call);
            let items = (!raw.is_null()).then(|| {
                OutList::from_raw(raw, &mut Call::with_count(count.0.assume_init() as usize))
            });
            Self { count, items }
        }
    }
}

/// The bytes of a command that is called twice: for their size, and then for the bytes.
pub struct OutBlob<'a> {
    size: Out<'a, usize>,
    /// None when only the size is wanted.
    bytes: Option<OutList<'a, u8>>,
}

impl OutBlob<'_> {
    pub fn wants_only_size(&self) -> bool {
        self.bytes.is_none()
    }

    /// Writes as many of `parts` as fit whole, and returns `INCOMPLETE` unless that is all.
    pub fn set(mut self, parts: impl IntoIterator<Item = Vec<u8>>) -> vk::Result {
        let (mut size, mut result) = (0, vk::Result::SUCCESS);
        for part in parts {
            if let Some(OutList(bytes)) = &mut self.bytes {
                let Some(place) = bytes.get_mut(size..size + part.len()) else {
                    result = vk::Result::INCOMPLETE;
                    break;
                };
                place.write_copy_of_slice(&part);
            }
            size += part.len();
        }
        self.size.set(size);
        result
    }
}

impl Argument for OutBlob<'_> {
    type Raw = *mut c_void;

    unsafe fn from_raw(raw: Self::Raw, call: &mut Call) -> Self {
        // SAFETY: the size is writable, and where there are bytes it says how many.
        unsafe {
            let size: Out<usize> = Out::from_raw(call.capacity.cast(), call);
            let bytes = (!raw.is_null()).then(|| {
                OutList::from_raw(raw.cast(), &mut Call::with_count(size.0.assume_init()))
            });
            Self { size, bytes }
        }
    }
}
