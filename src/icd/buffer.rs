//! Buffers.

use std::sync::{Arc, OnceLock};

use ash::vk::{self, BufferCreateFlags as Flags, BufferUsageFlags as Usage};

use super::address_table::AddressSlot;
use super::descriptor::catalog::captured_word;
use super::device::Device;
use super::error::{Error, Result, check_limit};
use super::ffi::{Allocator, Count, List, Object, Out, Output, Ref, Valid, members};
use super::memory::{self, Memory};
use super::physical_device::limits::MAX_BUFFER_BYTES;
use crate::check::{Lease, Shadowed};
use crate::host::memory::{Region, Reservation};

pub struct Buffer {
    size: u64,
    bound: OnceLock<Region>,
    /// It is emptied before the reservation goes.
    slot: Option<Arc<AddressSlot>>,
    /// In checked mode. Only a sparse buffer has a shadow of its own.
    lease: OnceLock<Lease>,
    _shadow: Option<Shadowed>,
    /// If it is sparse.
    pub reservation: Option<Arc<Reservation>>,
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

    fn place_at(&self, memory: Region) -> Result<()> {
        let region = memory.slice(0, self.size);
        self.bound.set(region).map_err(|_| Error::Usage("the buffer is bound already"))?;
        self.slot.iter().for_each(|slot| slot.set(region));
        Ok(())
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
    let is_captured = info.flags.intersects(
        Flags::DEVICE_ADDRESS_CAPTURE_REPLAY | Flags::DESCRIPTOR_BUFFER_CAPTURE_REPLAY_EXT,
    );
    // A dump replays the addresses that its data has.
    let slot = if is_captured || addressable && device.physical.settings.dump.is_some() {
        let asked = info
            .next::<vk::BufferOpaqueCaptureAddressCreateInfo>()
            .map(|it| it.opaque_capture_address);
        Some(
            device
                .addresses
                .take_captured_slot(asked.filter(|&it| it != 0).or(captured_word(info)))?,
        )
    } else {
        addressable.then(|| device.addresses.take_slot()).transpose()?
    };
    let is_sparse = info.flags.contains(Flags::SPARSE_BINDING);
    let reservation = is_sparse.then(|| memory::sparse::reserve(&device, info.size)).transpose()?;
    let _shadow = reservation.as_ref().and_then(|it| device.checker.shadow(it.region(), None));
    let buffer = Buffer {
        size: info.size,
        bound: OnceLock::new(),
        lease: OnceLock::new(),
        _shadow,
        slot: slot.map(Arc::new),
        reservation,
    };
    if let Some(reservation) = &buffer.reservation {
        buffer.place_at(reservation.region())?;
    }
    out.create(buffer);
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
    buffer.place_at(memory.region().slice(offset, buffer.size))?;
    memory
        .lease(buffer.slice(0, vk::WHOLE_SIZE))
        .into_iter()
        .for_each(|it| _ = buffer.lease.set(it));
    buffer.slot.iter().for_each(|slot| memory.watch(slot));
    Ok(())
}

pub fn get_requirements(_: Ref<Device>, buffer: Ref<Buffer>, out: Out<vk::MemoryRequirements>) {
    out.set(memory::requirements(buffer.size, buffer.reservation.is_some()));
}

pub fn get_requirements2(
    _: Ref<Device>,
    info: Valid<vk::BufferMemoryRequirementsInfo2>,
    out: Output<vk::MemoryRequirements2>,
) {
    memory::set_requirements(&out, info.buffer().size, info.buffer().reservation.is_some());
}

pub fn get_device_requirements(
    _: Ref<Device>,
    info: Valid<vk::DeviceBufferMemoryRequirements>,
    out: Output<vk::MemoryRequirements2>,
) {
    let info = info.create_info();
    memory::set_requirements(&out, info.size, info.flags.contains(Flags::SPARSE_BINDING));
}

pub fn get_device_address(_: Ref<Device>, info: Valid<vk::BufferDeviceAddressInfo>) -> u64 {
    info.buffer().address()
}
