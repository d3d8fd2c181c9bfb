//! Device memory, which is the host's: one heap, with two types that are coherent and mappable.
//!
//! The second is slower to allocate, and is for sparse resources.

mod external;
mod heap;
pub mod sparse;

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use ash::vk;

use super::address_table::AddressSlot;
use super::device::Device;
use super::error::{Error, Result};
use super::ffi::{Allocator, Count, List, Object, Out, Output, Ref, Unused, Valid, members};
use super::newer::vk::MEMORY_ALLOCATE_ZERO_INITIALIZE_EXT;
use crate::check::{Lease, Shadowed};
use crate::host::memory::huge_pages::{self, Allocation};
use crate::host::memory::{BLOCK_ALIGNMENT, LASTING_MAPPED_BYTES, Region, SharedPages};
pub use external::{
    external_properties, get_fd, get_fd_properties, get_host_pointer_properties, take_file,
};
pub use heap::{Charge, Heap};

/// The smallest page. An imported range is whole pages, so its last word can be read whole.
pub const IMPORT_ALIGNMENT: u64 = 4096;
const TYPES: usize = 2;
const SPARSE_TYPE: u32 = 1;

pub struct Memory {
    /// In checked mode. It goes before the backing.
    shadow: Option<Shadowed>,
    backing: Backing,
    /// None if the memory is imported.
    _charge: Option<Charge>,
    /// The device addresses of the buffers that are bound here.
    slots: Mutex<Vec<Weak<AddressSlot>>>,
}

enum Backing {
    Own(Arc<Allocation>),
    Shared(Arc<SharedPages>),
    Host(Region),
}

impl Backing {
    fn region(&self) -> Region {
        match self {
            Self::Own(allocation) => allocation.region(),
            Self::Shared(pages) => pages.region(),
            Self::Host(region) => *region,
        }
    }
}

impl Object for Memory {
    type Handle = vk::DeviceMemory;
}

impl Memory {
    pub fn region(&self) -> Region {
        self.backing.region()
    }

    /// Tells checked mode that a resource has these bytes.
    pub fn lease(&self, region: Region) -> Option<Lease> {
        self.shadow.as_ref().map(|shadow| shadow.lease(region))
    }

    fn map(&self, device: &Device, offset: u64) -> *mut c_void {
        self.expect_filling(device);
        self.shadow.iter().for_each(|shadow| shadow.block().map());
        self.region().slice(offset, vk::WHOLE_SIZE).as_ptr().cast()
    }

    fn expect_filling(&self, device: &Device) {
        if matches!(&self.backing, Backing::Own(it) if it.has_sparse_chunks()) {
            device.lookout.rouse();
        }
    }

    /// Makes sure that `slot` leads nowhere once this memory is freed.
    pub fn watch(&self, slot: &Arc<AddressSlot>) {
        let mut slots = self.slots.lock().unwrap();
        if slots.len() == slots.capacity() {
            slots.retain(|slot| slot.strong_count() > 0);
        }
        slots.push(Arc::downgrade(slot));
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        for slot in self.slots.get_mut().unwrap().iter().filter_map(Weak::upgrade) {
            slot.set(Region::default());
        }
    }
}

members! {
    vk::BindMemoryStatusKHR<'a> { result: Out<'a, vk::Result> = p_result }
    vk::MemoryMapInfoKHR<'a> { memory: Ref<'a, Memory> = memory }
}

/// Tries every binding, and tells those that ask how theirs went. Returns the first failure.
pub fn bind_each<'a, Info: vk::TaggedStructure>(
    binds: &List<'a, Info>,
    bind: impl Fn(Valid<'a, Info>) -> Result<()>,
) -> Result<()> {
    let mut all = Ok(());
    for info in binds.iter() {
        let result = bind(info);
        if let Some(status) = info.next::<vk::BindMemoryStatusKHR>() {
            status.result().set(result.as_ref().map_or_else(Error::code, |()| vk::Result::SUCCESS));
        }
        all = all.and(result);
    }
    all
}

/// What a resource of `size` bytes needs of memory.
pub fn requirements(size: u64, is_sparse: bool) -> vk::MemoryRequirements {
    let (alignment, memory_type_bits) = match is_sparse {
        true => (sparse::BLOCK_BYTES, 1 << SPARSE_TYPE),
        false => (BLOCK_ALIGNMENT as u64, (1 << TYPES) - 1),
    };
    let size = size.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
    vk::MemoryRequirements { size, alignment, memory_type_bits }
}

/// Answers `vkGet*MemoryRequirements2`.
pub fn set_requirements(out: &Output<vk::MemoryRequirements2>, size: u64, is_sparse: bool) {
    out.set(vk::MemoryRequirements2::default().memory_requirements(requirements(size, is_sparse)));
    out.set_next(vk::MemoryDedicatedRequirements::default());
}

pub fn allocate(
    device: Ref<Device>,
    info: Valid<vk::MemoryAllocateInfo>,
    _: Allocator,
    out: Out<vk::DeviceMemory>,
) -> Result<()> {
    let (backing, charge) = match external::import(info)? {
        Some(imported) => {
            device.has_aliases.store(true, Relaxed);
            (imported, None)
        }
        None => {
            let charge = Charge::new(&device.physical.heap, info.allocation_size)?;
            (fresh(&device, info)?, Some(charge))
        }
    };
    let own = match &backing {
        Backing::Own(allocation) => Some(allocation),
        _ => None,
    };
    let shadow = device.checker.shadow(backing.region(), own);
    shadow.iter().filter(|_| wants_zeros(info)).for_each(|shadow| shadow.block().trust());
    let memory = Memory { shadow, backing, _charge: charge, slots: Mutex::default() };
    memory.expect_filling(&device);
    out.create(memory);
    Ok(())
}

fn fresh(device: &Device, info: Valid<vk::MemoryAllocateInfo>) -> Result<Backing> {
    let (size, is_exported) = (info.allocation_size, external::is_exported(info));
    let backing = if is_exported || info.memory_type_index == SPARSE_TYPE {
        let pages =
            SharedPages::new(size).map_err(|error| Error::System("shared memory", error))?;
        Backing::Shared(Arc::new(if is_exported { pages } else { pages.closed() }))
    } else {
        // A shadow needs whole pages.
        let least = if device.checker.shadows.is_some() { LASTING_MAPPED_BYTES as u64 } else { 0 };
        Backing::Own(
            Allocation::new(size.max(least), &device.spares)
                .map_err(|e| Error::DeviceMemory("an allocation", e))?,
        )
    };
    if let Some(byte @ 1..) = device.physical.settings.poison.filter(|_| !wants_zeros(info)) {
        huge_pages::will_fill(backing.region());
        // SAFETY: the memory is alive, and so new that no other thread uses it.
        unsafe { backing.region().writable() }.fill_bytes(byte);
    }
    Ok(backing)
}

fn wants_zeros(info: Valid<vk::MemoryAllocateInfo>) -> bool {
    let flags = info.next::<vk::MemoryAllocateFlagsInfo>().map(|it| it.flags);
    flags.is_some_and(|it| it.contains(MEMORY_ALLOCATE_ZERO_INITIALIZE_EXT))
}

pub fn map(
    device: Ref<Device>,
    memory: Ref<Memory>,
    offset: u64,
    _size: Unused<u64>,
    _: Unused<vk::MemoryMapFlags>,
    out: Out<*mut c_void>,
) -> Result<()> {
    out.set(memory.map(&device, offset));
    Ok(())
}

pub fn map2(
    device: Ref<Device>,
    info: Valid<vk::MemoryMapInfoKHR>,
    out: Out<*mut c_void>,
) -> Result<()> {
    out.set(info.memory().map(&device, info.offset));
    Ok(())
}

pub fn unmap(_: Ref<Device>, _: Ref<Memory>) {}

pub fn unmap2(_: Ref<Device>, _: Valid<vk::MemoryUnmapInfoKHR>) -> Result<()> {
    Ok(())
}

/// A priority says what to move to another heap first, and there is no other.
pub fn set_priority(_: Ref<Device>, _: Ref<Memory>, _priority: Unused<f32>) {}

/// Flushes or invalidates, which coherent memory does not need.
pub fn synchronize(
    _: Ref<Device>,
    _: Count,
    _: Unused<*const vk::MappedMemoryRange>,
) -> Result<()> {
    Ok(())
}

pub fn get_commitment(_: Ref<Device>, memory: Ref<Memory>, out: Out<u64>) {
    out.set(memory.region().len() as u64);
}

/// A device address depends on its buffer alone, so memory has nothing to replay.
pub fn get_opaque_capture_address<Info>(_: Ref<Device>, _: Unused<Info>) -> u64 {
    0
}
