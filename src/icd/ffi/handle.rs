//! Vulkan objects and their handles. A handle is the address of a reference-counted object.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr;
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};
use rustc_hash::FxHashMap;

use super::null::Null;
use super::{Argument, Call, Origin, Valid};
use crate::icd::command::CommandBuffer;
use crate::icd::debug_utils::Messengers;
use crate::icd::private_data::PrivateData;

/// What the loader expects in its slot of a new dispatchable object.
const LOADER_MAGIC: usize = 0x01CD_C0DE;

/// A type that applications hold by handle.
pub trait Object: Send + Sync + Sized {
    type Handle: Handle + Copy;

    /// Who hears of a failed call on this object. Dispatchable objects have an answer.
    fn messengers(&self) -> Option<&Messengers> {
        None
    }

    /// A command buffer has an answer, since its commands cannot return their failures.
    fn as_command_buffer(&self) -> Option<&CommandBuffer> {
        None
    }
}

/// The start of every object, whatever its type.
#[repr(C)]
pub struct Header {
    loader_slot: UnsafeCell<usize>,
    pub private_data: PrivateData,
}

// SAFETY: only the loader touches its slot.
unsafe impl Sync for Header {}

/// An object of any type, by its handle as an integer.
impl Argument for &Header {
    type Raw = u64;

    unsafe fn from_raw(raw: u64, call: &mut Call) -> Self {
        if raw == 0 {
            call.origin.refuse(Null::Handle);
        }
        // SAFETY: a valid handle is the address of a `Headed`, which starts with its header.
        unsafe { &*ptr::with_exposed_provenance(raw as usize) }
    }
}

#[repr(C)]
struct Headed<T> {
    header: Header,
    object: T,
}

/// A counted reference to an object. It keeps the object alive after its handle is destroyed.
pub struct Shared<T>(Arc<Headed<T>>);

impl<T: Object> Shared<T> {
    pub fn new(object: T) -> Self {
        let header =
            Header { loader_slot: LOADER_MAGIC.into(), private_data: PrivateData::default() };
        Self(Arc::new(Headed { header, object }))
    }

    /// The handle of an object that its parent keeps alive.
    pub fn handle(&self) -> T::Handle {
        T::Handle::from_raw(Arc::as_ptr(&self.0).expose_provenance() as u64)
    }

    /// Gives this reference to the application, which returns it as an [`Owned`].
    pub fn into_handle(self) -> T::Handle {
        ManuallyDrop::new(self).handle()
    }

    /// # Safety
    /// The handle must be null or a live `T`'s. The result may be dropped only if the handle came
    /// from [`Self::into_handle`], and is never used again.
    unsafe fn from_handle(handle: T::Handle) -> Option<Self> {
        let address = ptr::with_exposed_provenance::<Headed<T>>(handle.as_raw() as usize);
        // SAFETY: a live `T`'s handle is the address that `Arc::as_ptr` gave in `Self::handle`.
        (!address.is_null()).then(|| Self(unsafe { Arc::from_raw(address) }))
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.object
    }
}

/// An object that the application lends for one call.
pub struct Ref<'a, T>(ManuallyDrop<Shared<T>>, PhantomData<&'a T>);

impl<T> Ref<'_, T> {
    pub fn share(&self) -> Shared<T> {
        Shared::clone(&self.0)
    }
}

impl<T: Object> Ref<'_, T> {
    /// For a handle that the application has put in memory.
    ///
    /// # Safety
    /// It must be null, or name a `T` that outlives the result.
    pub unsafe fn of(handle: T::Handle) -> Option<Self> {
        // SAFETY: the handle is valid.
        unsafe { Option::from_raw(handle, &mut Call::with_count(0)) }
    }
}

impl<T> Deref for Ref<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Object> Argument for Option<Ref<'_, T>> {
    type Raw = T::Handle;

    unsafe fn from_raw(raw: T::Handle, call: &mut Call) -> Self {
        // SAFETY: the handle is valid, and the reference is never dropped.
        let object = ManuallyDrop::new(unsafe { Shared::<T>::from_handle(raw) }?);
        if let Some(messengers) = object.messengers() {
            call.messengers = messengers;
        }
        if let (Some(buffer), Origin::Parameter(1)) = (object.as_command_buffer(), call.origin) {
            call.recording = buffer;
        }
        Some(Ref(object, PhantomData))
    }
}

impl<T: Object> Argument for Ref<'_, T> {
    type Raw = T::Handle;

    unsafe fn from_raw(raw: T::Handle, call: &mut Call) -> Self {
        // SAFETY: the handle is null, or names a `T` that outlives the result.
        unsafe { Option::<Self>::from_raw(raw, call) }
            .unwrap_or_else(|| call.origin.refuse(Null::Handle))
    }
}

impl<'a> Valid<'a, vk::DebugUtilsObjectNameInfoEXT<'a>> {
    /// The object that is being named, if it is a `T`.
    pub fn object<T: Object>(self) -> Option<Ref<'a, T>> {
        let handle = (self.object_type == T::Handle::TYPE).then_some(self.object_handle)?;
        // SAFETY: the handle is of a live object of that type, and the reference is never dropped.
        let object = unsafe { Shared::from_handle(T::Handle::from_raw(handle)) }?;
        Some(Ref(ManuallyDrop::new(object), PhantomData))
    }
}

/// The reference that the application gives up by destroying a handle, which may be null.
pub struct Owned<T>(pub Option<Shared<T>>);

impl<T: Object> Argument for Owned<T> {
    type Raw = T::Handle;

    unsafe fn from_raw(raw: T::Handle, _: &mut Call) -> Self {
        // SAFETY: the handle came from `into_handle`, and the application will not use it again.
        Self(unsafe { Shared::from_handle(raw) })
    }
}

/// The objects that were allocated from a pool, and go with it.
pub struct Children<T>(Mutex<FxHashMap<u64, Shared<T>>>);

impl<T: Object> Children<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn adopt(&self, object: T) -> T::Handle {
        let child = Shared::new(object);
        let handle = child.handle();
        self.0.lock().unwrap().insert(handle.as_raw(), child);
        handle
    }

    /// The child with this handle, which may be any number at all.
    pub fn find(&self, handle: T::Handle) -> Option<Shared<T>> {
        self.0.lock().unwrap().get(&handle.as_raw()).cloned()
    }

    /// Handles that are not those of children are ignored.
    pub fn free(&self, handles: &[T::Handle]) {
        let mut children = self.0.lock().unwrap();
        for handle in handles {
            children.remove(&handle.as_raw());
        }
    }

    pub fn clear(&self) {
        self.0.lock().unwrap().clear();
    }

    pub fn count(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    pub fn for_each(&self, visit: impl Fn(&T)) {
        self.0.lock().unwrap().values().for_each(|child| visit(child));
    }
}
