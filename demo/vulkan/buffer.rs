//! Buffers that shaders and the host can both reach.

use anyhow::{Context, Result, ensure};
use ash::{Device as Api, vk};

use super::device::{Device, Owned};
use super::image::{Image, ImageInfo};

/// A descriptor's range is a 32-bit number.
pub const MAX_BUFFER_BYTES: usize = u32::MAX as usize;

pub struct Buffer<'d> {
    pub(super) buffer: Owned<'d, vk::Buffer>,
    /// The same bytes, for views: one of `buffer` needs a format that shaders can store.
    pub(super) uniform_texels: Owned<'d, vk::Buffer>,
    _memory: Owned<'d, vk::DeviceMemory>,
    mapped: *mut u8,
    len: usize,
    image: Option<Image<'d>>,
}

impl<'d> Buffer<'d> {
    /// With `image`, it also has an image that mirrors it.
    pub fn new(
        device: &'d Device,
        contents: &[u8],
        image: Option<&ImageInfo>,
    ) -> Result<Buffer<'d>> {
        use vk::BufferUsageFlags as Usage;
        let len = contents.len();
        let needed = image.map_or(0, ImageInfo::bytes);
        ensure!(len >= needed, "the image needs {needed} bytes, but has {len}");
        let image = image.map(|info| Image::new(device, info)).transpose()?;
        ensure!(len <= MAX_BUFFER_BYTES, "{len} bytes is more than a buffer can hold");
        let info = vk::BufferCreateInfo::default()
            // Vulkan has no empty buffers.
            .size(len.max(1) as u64)
            .usage(
                Usage::STORAGE_BUFFER
                    | Usage::UNIFORM_BUFFER
                    | Usage::STORAGE_TEXEL_BUFFER
                    | Usage::UNIFORM_TEXEL_BUFFER
                    | Usage::VERTEX_BUFFER
                    | Usage::INDEX_BUFFER
                    | Usage::TRANSFER_SRC
                    | Usage::TRANSFER_DST,
            );
        let no_room = || format!("cannot allocate a buffer of {len} bytes");
        // SAFETY: the memory is chosen to fit the buffer, and holds at least `len` bytes.
        unsafe {
            let buffer = device.create(Api::create_buffer, Api::destroy_buffer, &info);
            let buffer = buffer.with_context(no_room)?;
            let needs = device.api.get_buffer_memory_requirements(buffer.handle);
            let mappable =
                vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
            let memory = device.allocate(needs, mappable)?;
            device.api.bind_buffer_memory(buffer.handle, memory.handle, 0)?;
            let info = info.usage(Usage::UNIFORM_TEXEL_BUFFER);
            let uniform_texels = device.create(Api::create_buffer, Api::destroy_buffer, &info)?;
            device.api.bind_buffer_memory(uniform_texels.handle, memory.handle, 0)?;
            let flags = vk::MemoryMapFlags::empty();
            let mapped = device.api.map_memory(memory.handle, 0, vk::WHOLE_SIZE, flags)?.cast();
            std::ptr::copy_nonoverlapping(contents.as_ptr(), mapped, len);
            Ok(Buffer { buffer, uniform_texels, _memory: memory, mapped, len, image })
        }
    }

    pub(super) fn image(&self) -> Result<&Image<'d>> {
        self.image.as_ref().context("the buffer is not an image")
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the mapping lives as long as `self`, and a command borrows its buffers mutably.
        unsafe { std::slice::from_raw_parts(self.mapped, self.len) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`.
        unsafe { std::slice::from_raw_parts_mut(self.mapped, self.len) }
    }
}
