//! Device memory, which is the host's: one heap with one coherent, mappable type.

use std::ffi::c_void;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use ash::vk::{self, ExternalMemoryHandleTypeFlags as HandleType, MemoryPropertyFlags as Property};

use super::address_table::AddressSlot;
use super::device::Device;
use super::error::{Error, Result};
use super::ffi::{Allocator, Count, List, Object, Out, Output, Ref, Unused, Valid, members};
use super::newer::vk::MEMORY_ALLOCATE_ZERO_INITIALIZE_EXT;
use crate::host::memory::huge_pages::{self, Allocation};
use crate::host::memory::{BLOCK_ALIGNMENT, Region, limits};

/// The smallest page. An imported range is whole pages, so its last word can be read whole.
pub const IMPORT_ALIGNMENT: u64 = 4096;
const MEMORY_TYPE_BITS: u32 = 1;

pub struct Memory {
    region: Region,
    /// None if the memory is imported.
    allocation: Option<(Arc<Allocation>, Charge)>,
    /// The device addresses of the buffers that are bound here.
    slots: Mutex<Vec<Weak<AddressSlot>>>,
}

impl Object for Memory {
    type Handle = vk::DeviceMemory;
}

impl Memory {
    pub fn region(&self) -> Region {
        self.region
    }

    fn address(&self, offset: u64) -> *mut c_void {
        self.region.slice(offset, vk::WHOLE_SIZE).as_ptr().cast()
    }

    fn expect_filling(&self, device: &Device) {
        if self.allocation.as_ref().is_some_and(|(it, _)| it.has_sparse_chunks()) {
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
pub fn requirements(size: u64) -> vk::MemoryRequirements {
    let alignment = BLOCK_ALIGNMENT as u64;
    let size = size.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
    vk::MemoryRequirements { size, alignment, memory_type_bits: MEMORY_TYPE_BITS }
}

/// Answers `vkGet*MemoryRequirements2`.
pub fn set_requirements(out: &Output<vk::MemoryRequirements2>, size: u64) {
    out.set(vk::MemoryRequirements2::default().memory_requirements(requirements(size)));
    out.set_next(vk::MemoryDedicatedRequirements::default());
}

pub fn external_properties(handle_type: HandleType) -> vk::ExternalMemoryProperties {
    let mut properties =
        vk::ExternalMemoryProperties::default().compatible_handle_types(handle_type);
    if is_host_pointer(handle_type) {
        properties.external_memory_features = vk::ExternalMemoryFeatureFlags::IMPORTABLE;
    }
    properties
}

fn is_host_pointer(handle_type: HandleType) -> bool {
    matches!(
        handle_type,
        HandleType::HOST_ALLOCATION_EXT | HandleType::HOST_MAPPED_FOREIGN_MEMORY_EXT
    )
}

pub fn allocate(
    device: Ref<Device>,
    info: Valid<vk::MemoryAllocateInfo>,
    _: Allocator,
    out: Out<vk::DeviceMemory>,
) -> Result<()> {
    let size = info.allocation_size;
    let import = info.next::<vk::ImportMemoryHostPointerInfoEXT>();
    let (region, allocation) = match import.filter(|import| !import.handle_type.is_empty()) {
        Some(import) => {
            check_import(import.handle_type, import.p_host_pointer)?;
            device.has_imports.store(true, std::sync::atomic::Ordering::Relaxed);
            (Region::new(import.p_host_pointer.cast(), size as usize), None)
        }
        None => {
            let charge = Charge::new(&device.physical.heap, size)?;
            let block = Allocation::new(size, &device.spares)
                .map_err(|e| Error::DeviceMemory("an allocation", e))?;
            let flags = info.next::<vk::MemoryAllocateFlagsInfo>().map(|it| it.flags);
            let wants_zeros =
                flags.is_some_and(|it| it.contains(MEMORY_ALLOCATE_ZERO_INITIALIZE_EXT));
            if let Some(byte @ 1..) = device.physical.settings.poison.filter(|_| !wants_zeros) {
                huge_pages::will_fill(block.region());
                // SAFETY: the block is alive, and so new that no other thread uses it.
                unsafe { block.region().writable() }.fill_bytes(byte);
            }
            (block.region(), Some((block, charge)))
        }
    };
    let memory = Memory { region, allocation, slots: Mutex::default() };
    memory.expect_filling(&device);
    out.create(memory);
    Ok(())
}

fn check_import(handle_type: HandleType, pointer: *const c_void) -> Result<()> {
    let aligned = !pointer.is_null() && (pointer.addr() as u64).is_multiple_of(IMPORT_ALIGNMENT);
    if aligned && is_host_pointer(handle_type) { Ok(()) } else { Err(Error::Import) }
}

pub fn get_host_pointer_properties(
    _: Ref<Device>,
    handle_type: HandleType,
    pointer: *const c_void,
    out: Output<vk::MemoryHostPointerPropertiesEXT>,
) -> Result<()> {
    check_import(handle_type, pointer)?;
    out.set(vk::MemoryHostPointerPropertiesEXT::default().memory_type_bits(MEMORY_TYPE_BITS));
    Ok(())
}

pub fn map(
    device: Ref<Device>,
    memory: Ref<Memory>,
    offset: u64,
    _size: Unused<u64>,
    _: Unused<vk::MemoryMapFlags>,
    out: Out<*mut c_void>,
) -> Result<()> {
    memory.expect_filling(&device);
    out.set(memory.address(offset));
    Ok(())
}

pub fn map2(
    device: Ref<Device>,
    info: Valid<vk::MemoryMapInfoKHR>,
    out: Out<*mut c_void>,
) -> Result<()> {
    info.memory().expect_filling(&device);
    out.set(info.memory().address(info.offset));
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
    out.set(memory.region.len() as u64);
}

/// Addresses cannot be captured and replayed.
pub fn get_opaque_capture_address<Info>(_: Ref<Device>, _: Unused<Info>) -> u64 {
    0
}

/// The one heap: as much memory as the process may have.
#[derive(Default)]
pub struct Heap {
    size: OnceLock<u64>,
    used: AtomicU64,
}

impl Heap {
    pub fn size(&self) -> u64 {
        *self.size.get_or_init(limits::total)
    }

    pub fn properties(&self) -> vk::PhysicalDeviceMemoryProperties {
        let property_flags = Property::DEVICE_LOCAL
            | Property::HOST_VISIBLE
            | Property::HOST_COHERENT
            | Property::HOST_CACHED;
        vk::PhysicalDeviceMemoryProperties::default()
            .memory_types(&[vk::MemoryType { property_flags, heap_index: 0 }])
            .memory_heaps(&[vk::MemoryHeap {
                size: self.size(),
                flags: vk::MemoryHeapFlags::DEVICE_LOCAL,
            }])
    }

    pub fn budget(&self) -> vk::PhysicalDeviceMemoryBudgetPropertiesEXT<'static> {
        let used = self.used.load(Relaxed);
        let available = limits::available().unwrap_or(u64::MAX);
        // The system has counted what is touched already, and the rest will come out of what is left.
        let touched = used.saturating_sub(huge_pages::untouched_bytes());
        let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        budget.heap_usage[0] = used;
        budget.heap_budget[0] = touched.saturating_add(available).clamp(1, self.size());
        budget
    }
}

/// Bytes that count against the heap until this is dropped. The system hands out addresses that it
/// cannot back, and kills the process later, so the driver has to do the refusing.
pub struct Charge {
    heap: Arc<Heap>,
    bytes: u64,
}

impl Charge {
    pub fn new(heap: &Arc<Heap>, bytes: u64) -> Result<Self> {
        let add = |used: u64| used.checked_add(bytes).filter(|&total| total <= heap.size());
        if let Err(used) = heap.used.fetch_update(Relaxed, Relaxed, add) {
            let asked = used.saturating_add(bytes);
            return Err(Error::Limit {
                what: "the total of device memory",
                asked,
                limit: heap.size(),
            });
        }
        Ok(Self { heap: heap.clone(), bytes })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.heap.used.fetch_sub(self.bytes, Relaxed);
    }
}
