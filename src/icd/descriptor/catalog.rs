//! The tables that the descriptors in a program's memory lead into.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, RwLock, RwLockReadGuard};

use ash::vk;
use rustc_hash::{FxHashMap, FxHashSet};

use super::heaps::Heaps;
use crate::abi::{ImageDescriptor, SamplerDescriptor};
use crate::icd::address_table::AddressTable;
use crate::icd::error::Result;
use crate::icd::ffi::{Opaque, Valid, members};
use crate::icd::image::Image;

/// An id takes the place of an address.
pub const ID_MASK: u64 = crate::abi::heaps::ENCODED_ADDRESS;

/// A device's.
pub struct Catalog {
    pub addresses: Arc<AddressTable>,
    entries: RwLock<Entries>,
    ids: AtomicU64,
    changes: AtomicU64,
    heaps: OnceLock<Heaps>,
    /// The views that are no objects, by the address of their image.
    tied: Mutex<FxHashMap<usize, FxHashSet<u64>>>,
}

/// The views and samplers whose descriptors a program has asked for, by their ids.
#[derive(Default)]
pub struct Entries {
    /// As a sampled image, and as a storage image.
    pub views: FxHashMap<u64, [ImageDescriptor; 2]>,
    pub samplers: FxHashMap<u64, SamplerDescriptor>,
}

members! {
    vk::OpaqueCaptureDescriptorDataCreateInfoEXT<'a> { word: Opaque<'a, u64> = opaque_capture_descriptor_data }
}

/// What a tool has captured of the object that `info` makes again.
pub fn captured_word(info: Valid<impl vk::TaggedStructure>) -> Option<u64> {
    // SAFETY: the data of every kind of object is one word.
    info.next::<vk::OpaqueCaptureDescriptorDataCreateInfoEXT>()
        .map(|it| unsafe { it.word().element(0, 0) })
}

impl Catalog {
    pub fn new(addresses: Arc<AddressTable>) -> Self {
        Self {
            addresses,
            entries: RwLock::default(),
            ids: 1.into(),
            changes: 0.into(),
            heaps: OnceLock::new(),
            tied: Mutex::default(),
        }
    }

    pub fn heaps(&self) -> Result<&Heaps> {
        match self.heaps.get() {
            Some(heaps) => Ok(heaps),
            None => Heaps::new().map(|new| self.heaps.get_or_init(|| new)),
        }
    }

    /// Has the view with this id removed with its image.
    pub fn tie_to(&self, image: &Image, id: u64) {
        self.tied.lock().unwrap().entry(std::ptr::from_ref(image).addr()).or_default().insert(id);
    }

    pub fn remove_views_of(&self, image: &Image) {
        let ids = self.tied.lock().unwrap().remove(&std::ptr::from_ref(image).addr());
        ids.into_iter().flatten().for_each(|id| self.remove(id));
    }

    /// For a new view or sampler. Ids are scattered, so that rubbish is none. One that may be captured is
    /// random, so that a replay has not given it away.
    pub fn id(&self, info: Valid<impl vk::TaggedStructure>, is_captured: bool) -> u64 {
        let fresh = || self.ids.fetch_add(1, Relaxed).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        captured_word(info).or_else(|| is_captured.then(getrandom::u64)?.ok()).unwrap_or_else(fresh)
            & ID_MASK
    }

    pub fn entries(&self) -> RwLockReadGuard<'_, Entries> {
        self.entries.read().unwrap()
    }

    pub fn add_view(&self, id: u64, descriptors: [ImageDescriptor; 2]) {
        self.note(self.entries.write().unwrap().views.insert(id, descriptors).is_none());
    }

    pub fn add_sampler(&self, id: u64, descriptor: SamplerDescriptor) {
        self.note(self.entries.write().unwrap().samplers.insert(id, descriptor).is_none());
    }

    pub fn remove(&self, id: u64) {
        let Entries { views, samplers } = &mut *self.entries.write().unwrap();
        self.note(views.remove(&id).is_some() | samplers.remove(&id).is_some());
    }

    /// It grows whenever the same bytes may stand for another descriptor.
    pub fn changes(&self) -> u64 {
        self.changes.load(Relaxed) + self.addresses.changes()
    }

    fn note(&self, has_changed: bool) {
        self.changes.fetch_add(has_changed.into(), Relaxed);
    }
}
