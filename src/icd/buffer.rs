//! Buffers.

use std::sync::{Arc, OnceLock};

use ash::vk::{self, BufferUsageFlags as Usage};

use super::address_table::AddressSlot;
use super::device::Device;
use super::error::{Error, Result, check_limit};
use super::ffi::{Allocator, Count, List, Object, Out, Output, Ref, Valid, members};
use super::memory::{self, Memory};
use super::physical_device::limits::MAX_BUFFER_BYTES;
use crate::host::memory::Region;

pub struct Buffer {
    size: u64,
    bound: OnceLock<Region>,
    slot: Option<Arc<AddressSlot>>,
}

impl Object for Buffer {
    type Handle = vk::Buffer;
}

impl Buffer {
    /// 0 if it has none.
    pub fn address(&self) -> u64 {
        self.slot.as_deref().map_or(0, AddressSlot::address)
    }

    /// These bytes of the buffer, as far as they exist. A buffer with no memory has none.
    pub fn slice(&self, offset: u64, size: u64) -> Region {
        self.bound.get().copied().unwrap_or_default().slice(offset, size)
    }
}

members! {
    vk::BindBufferMemoryInfo<'a> {
        buffer: Ref<'a, Buffer> = buffer,
        memory: Ref<'a, Memory> = memory,
    }
    vk::BufferMemoryRequirementsInfo2<'a> { buffer: Ref<'a, Buffer> = buffer }
    vk::BufferDeviceAddressInfo<'a> { buffer: Ref<'a, Buffer> = buffer }
    vk::DeviceBufferMemoryRequirements<'a> {
        create_info: Valid<'a, vk::BufferCreateInfo<'a>> = p_create_info,
    }
}

pub fn create(
    device: Ref<Device>,
    info: Valid<vk::BufferCreateInfo>,
    _: Allocator,
    out: Out<vk::Buffer>,
) -> Result<()> {
    check_limit("the size of the buffer", info.size, MAX_BUFFER_BYTES)?;
    let wide = info.next::<vk::BufferUsageFlags2CreateInfoKHR>();
    let usage = wide.map_or(info.usage, |wide| Usage::from_raw(wide.usage.as_raw() as u32));
    let addressable =
        usage.intersects(Usage::SHADER_DEVICE_ADDRESS | Usage::ACCELERATION_STRUCTURE_STORAGE_KHR);
    let slot = addressable.then(|| device.addresses.take_slot()).transpose()?.map(Arc::new);
    out.create(Buffer { size: info.size, bound: OnceLock::new(), slot });
    Ok(())
}

pub fn bind(_: Ref<Device>, buffer: Ref<Buffer>, memory: Ref<Memory>, offset: u64) -> Result<()> {
    bind_memory(&buffer, &memory, offset)
}

pub fn bind2(_: Ref<Device>, _: Count, binds: List<vk::BindBufferMemoryInfo>) -> Result<()> {
    memory::bind_each(&binds, |bind| {
        bind_memory(&bind.buffer(), &bind.memory(), bind.memory_offset)
    })
}

fn bind_memory(buffer: &Buffer, memory: &Memory, offset: u64) -> Result<()> {
    let region = memory.region().slice(offset, buffer.size);
    buffer.bound.set(region).map_err(|_| Error::Usage("the buffer is bound already"))?;
    if let Some(slot) = &buffer.slot {
        slot.set(region);
        memory.watch(slot);
    }
    Ok(())
}

pub fn get_requirements(_: Ref<Device>, buffer: Ref<Buffer>, out: Out<vk::MemoryRequirements>) {
    out.set(memory::requirements(buffer.size));
}

pub fn get_requirements2(
    _: Ref<Device>,
    info: Valid<vk::BufferMemoryRequirementsInfo2>,
    out: Output<vk::MemoryRequirements2>,
) {
    memory::set_requirements(&out, info.buffer().size);
}

pub fn get_device_requirements(
    _: Ref<Device>,
    info: Valid<vk::DeviceBufferMemoryRequirements>,
    out: Output<vk::MemoryRequirements2>,
) {
    memory::set_requirements(&out, info.create_info().size);
}

pub fn get_device_address(_: Ref<Device>, info: Valid<vk::BufferDeviceAddressInfo>) -> u64 {
    info.buffer().address()
}
