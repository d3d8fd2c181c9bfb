//! The one physical device, and what it says about itself.

pub mod cooperative_matrix;
pub mod features;
pub mod limits;
pub mod profile;
pub mod properties;

use std::ffi::CStr;
use std::sync::Arc;

use super::debug_utils::Messengers;
use super::extensions::{self, Enabled};
use super::ffi::{Capacity, Children, Enumeration, Object, Out, Output, Ref, Valid};
use super::memory::{self, Heap};
use super::newer::vk::{self, QueueFlags, QueueGlobalPriorityKHR as Priority};
use super::settings::Settings;
use super::wsi::surface::Surface;

pub const API_VERSION: u32 = vk::HEADER_VERSION_COMPLETE;

/// Every queue can do everything. The narrower families are for programs that look for them.
pub const QUEUE_FAMILIES: [vk::QueueFamilyProperties; 3] = [
    queue_family(QueueFlags::GRAPHICS.as_raw() | QueueFlags::COMPUTE.as_raw()),
    queue_family(QueueFlags::COMPUTE.as_raw()),
    queue_family(0),
];

/// Vulkan promises nothing of a priority, and the pool serves all queues alike.
const PRIORITIES: [Priority; 4] =
    [Priority::LOW, Priority::MEDIUM, Priority::HIGH, Priority::REALTIME];

const fn queue_family(flags: u32) -> vk::QueueFamilyProperties {
    vk::QueueFamilyProperties {
        queue_flags: QueueFlags::from_raw(
            flags | QueueFlags::TRANSFER.as_raw() | QueueFlags::SPARSE_BINDING.as_raw(),
        ),
        queue_count: 4,
        timestamp_valid_bits: 64,
        min_image_transfer_granularity: vk::Extent3D { width: 1, height: 1, depth: 1 },
    }
}

pub struct PhysicalDevice {
    pub settings: Settings,
    /// What the instance was created with.
    pub enabled: Enabled,
    pub heap: Arc<Heap>,
    pub messengers: Arc<Messengers>,
    /// The surfaces that the instance has created.
    pub surfaces: Children<Surface>,
}

impl Object for PhysicalDevice {
    type Handle = vk::PhysicalDevice;

    fn messengers(&self) -> Option<&Messengers> {
        Some(&self.messengers)
    }
}

pub fn enumerate_extensions(
    device: Ref<PhysicalDevice>,
    layer: Option<&CStr>,
    _: Capacity,
    out: Enumeration<vk::ExtensionProperties>,
) -> vk::Result {
    let profile = device.settings.device_profile.as_ref();
    let offered = extensions::DEVICE
        .iter()
        .filter(|it| profile.is_none_or(|profile| profile.has_extension(it.name)));
    extensions::enumerate(offered, layer, out)
}

/// Layers and tools add themselves to these lists; the driver has none.
pub fn enumerate_none<T>(_: Ref<PhysicalDevice>, _: Capacity, out: Enumeration<T>) -> vk::Result {
    out.set([])
}

pub fn get_queue_families(
    _: Ref<PhysicalDevice>,
    _: Capacity,
    out: Enumeration<vk::QueueFamilyProperties>,
) {
    let _ = out.set(QUEUE_FAMILIES);
}

pub fn get_queue_families2(
    _: Ref<PhysicalDevice>,
    _: Capacity,
    out: Enumeration<vk::QueueFamilyProperties2>,
) {
    let wrap = |family| vk::QueueFamilyProperties2::default().queue_family_properties(family);
    let priorities = vk::QueueFamilyGlobalPriorityPropertiesKHR::default().priorities(&PRIORITIES);
    let _ = out.set_chained_with(QUEUE_FAMILIES.map(wrap), |family| {
        family.set_next(priorities);
        family.set_next(vk::QueueFamilyOwnershipTransferPropertiesKHR {
            optimal_image_transfer_to_queue_families: (1 << QUEUE_FAMILIES.len()) - 1,
            ..Default::default()
        });
        family.set_next(vk::QueueFamilyOptimalImageTransferGranularityPropertiesKHR {
            optimal_image_transfer_granularity: QUEUE_FAMILIES[0].min_image_transfer_granularity,
            ..Default::default()
        });
    });
}

pub fn get_memory(device: Ref<PhysicalDevice>, out: Out<vk::PhysicalDeviceMemoryProperties>) {
    out.set(device.heap.properties());
}

pub fn get_memory2(device: Ref<PhysicalDevice>, out: Output<vk::PhysicalDeviceMemoryProperties2>) {
    out.set(
        vk::PhysicalDeviceMemoryProperties2::default().memory_properties(device.heap.properties()),
    );
    out.set_next_with(|| device.heap.budget());
}

pub fn get_external_buffer(
    _: Ref<PhysicalDevice>,
    info: Valid<vk::PhysicalDeviceExternalBufferInfo>,
    out: Output<vk::ExternalBufferProperties>,
) {
    let properties = memory::external_properties(
        info.handle_type,
        info.flags.contains(vk::BufferCreateFlags::SPARSE_BINDING),
    );
    out.set(vk::ExternalBufferProperties::default().external_memory_properties(properties));
}
