//! The one heap, and what counts against it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use ash::vk::{self, MemoryPropertyFlags as Property};

use crate::host::memory::{huge_pages, limits};
use crate::icd::error::{Error, Result};

/// It has as much memory as the process may have.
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
            .memory_types(&[vk::MemoryType { property_flags, heap_index: 0 }; super::TYPES])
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
