//! Acceleration structure objects. One is only a range of a buffer.

use std::sync::Arc;

use crate::acceleration::copies::{self, Version};
use crate::host::memory::Region;
use crate::icd::address_table::AddressTable;
use crate::icd::buffer::Buffer;
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Allocator, Object, Opaque, Out, Ref, Valid, members};
use crate::icd::newer::vk;
use crate::icd::physical_device::properties::driver_uuid;

/// Its buffer may be bound after it has been made.
pub struct Structure {
    addresses: Arc<AddressTable>,
    address: u64,
    size: u64,
}

impl Structure {
    pub fn region(&self) -> Region {
        self.addresses.region(self.address, self.size)
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Object for Structure {
    type Handle = vk::AccelerationStructureKHR;
}

members! {
    vk::AccelerationStructureCreateInfoKHR<'a> { buffer: Ref<'a, Buffer> = buffer }
    vk::AccelerationStructureDeviceAddressInfoKHR<'a> {
        structure: Ref<'a, Structure> = acceleration_structure,
    }
    vk::AccelerationStructureVersionInfoKHR<'a> { version: Opaque<'a, Version> = p_version_data }
}

/// That of serialised structures.
pub fn version() -> Version {
    copies::version(driver_uuid())
}

/// What a query of this type gives for the structure in `region`.
///
/// # Safety
/// The region must be alive during the call, and nothing may write to it.
pub unsafe fn property(region: Region, ty: vk::QueryType) -> Result<u64> {
    use vk::QueryType as Type;
    // SAFETY: it is alive, and is only read.
    let found = copies::properties(unsafe { region.bytes() });
    Ok(match ty {
        Type::ACCELERATION_STRUCTURE_COMPACTED_SIZE_KHR => found.compact_bytes,
        Type::ACCELERATION_STRUCTURE_SIZE_KHR => found.compact_bytes,
        Type::ACCELERATION_STRUCTURE_SERIALIZATION_SIZE_KHR => found.serialized_bytes,
        Type::ACCELERATION_STRUCTURE_SERIALIZATION_BOTTOM_LEVEL_POINTERS_KHR => found.handles,
        _ => return Err(Error::Usage("the query type is not one of an acceleration structure")),
    })
}

pub fn create(
    device: Ref<Device>,
    info: Valid<vk::AccelerationStructureCreateInfoKHR>,
    _: Allocator,
    out: Out<vk::AccelerationStructureKHR>,
) -> Result<()> {
    if info.buffer().address() == 0 {
        return Err(Error::Usage("the usage of a buffer does not allow acceleration structures"));
    }
    let address = info.buffer().address().wrapping_add(info.offset);
    if ![0, address].contains(&info.device_address) {
        return Err(Error::CapturedAddress(info.device_address));
    }
    out.create(Structure { addresses: device.addresses.clone(), address, size: info.size });
    Ok(())
}

pub fn create2(
    device: Ref<Device>,
    info: Valid<vk::AccelerationStructureCreateInfo2KHR>,
    _: Allocator,
    out: Out<vk::AccelerationStructureKHR>,
) -> Result<()> {
    let vk::DeviceAddressRangeKHR { address, size } = info.address_range;
    out.create(Structure { addresses: device.addresses.clone(), address, size });
    Ok(())
}

pub fn get_address(
    _: Ref<Device>,
    info: Valid<vk::AccelerationStructureDeviceAddressInfoKHR>,
) -> u64 {
    info.structure().address()
}

pub fn get_compatibility(
    _: Ref<Device>,
    info: Valid<vk::AccelerationStructureVersionInfoKHR>,
    out: Out<vk::AccelerationStructureCompatibilityKHR>,
) {
    use vk::AccelerationStructureCompatibilityKHR as Compatibility;
    // SAFETY: the data is two UUIDs.
    let is_ours = unsafe { info.version().element(0, 0) } == version();
    out.set(if is_ours { Compatibility::COMPATIBLE } else { Compatibility::INCOMPATIBLE });
}
