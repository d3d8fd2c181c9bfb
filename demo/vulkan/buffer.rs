//! Buffers that shaders and the host can both reach.

use anyhow::{Context, Result, ensure};
use ash::{Device as Api, vk};

use super::device::{Device, Owned};

/// A descriptor's range is a 32-bit number.
pub const MAX_BUFFER_BYTES: usize = u32::MAX as usize;

pub struct Buffer<'d> {
    pub(super) buffer: Owned<'d, vk::Buffer>,
    _memory: Owned<'d, vk::DeviceMemory>,
    mapped: *mut u8,
    len: usize,
}

impl<'d> Buffer<'d> {
    pub fn new(device: &'d Device, contents: &[u8]) -> Result<Buffer<'d>> {
        let len = contents.len();
        ensure!(len <= MAX_BUFFER_BYTES, "{len} bytes is more than a buffer can hold");
        let info = vk::BufferCreateInfo::default()
            // Vulkan has no empty buffers.
            .size(len.max(1) as u64)
            .usage(vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::UNIFORM_BUFFER);
        let no_room = || format!("cannot allocate a buffer of {len} bytes");
        // SAFETY: the memory is chosen to fit the buffer, and holds at least `len` bytes.
        unsafe {
            let buffer = device.create(Api::create_buffer, Api::destroy_buffer, &info);
            let buffer = buffer.with_context(no_room)?;
            let needs = device.api.get_buffer_memory_requirements(buffer.handle);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(coherent_type(device, needs.memory_type_bits)?);
            let memory = device.create(Api::allocate_memory, Api::free_memory, &info);
            let memory = memory.with_context(no_room)?;
            device.api.bind_buffer_memory(buffer.handle, memory.handle, 0)?;
            let flags = vk::MemoryMapFlags::empty();
            let mapped = device.api.map_memory(memory.handle, 0, vk::WHOLE_SIZE, flags)?.cast();
            std::ptr::copy_nonoverlapping(contents.as_ptr(), mapped, len);
            Ok(Buffer { buffer, _memory: memory, mapped, len })
        }
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the mapping lives as long as `self`, and a dispatch borrows its buffers mutably.
        unsafe { std::slice::from_raw_parts(self.mapped, self.len) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`.
        unsafe { std::slice::from_raw_parts_mut(self.mapped, self.len) }
    }
}

fn coherent_type(device: &Device, allowed: u32) -> Result<u32> {
    let wanted = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
    (0..)
        .zip(device.memory.memory_types_as_slice())
        .find(|(index, memory)| allowed >> index & 1 == 1 && memory.property_flags.contains(wanted))
        .map(|(index, _)| index)
        .context("the device has no memory that the host can map")
}
