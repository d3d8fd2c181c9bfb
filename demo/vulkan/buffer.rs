//! Buffers that shaders and the host can both reach.

use anyhow::{Context, Result, ensure};
use ash::Device as Api;
use ash::vk::{self, BufferUsageFlags as Usage};

use super::device::{Device, Owned};
use super::image::{Image, ImageInfo};
use super::structure::{Instance, Scene};

/// A descriptor's range is a 32-bit number.
pub const MAX_BUFFER_BYTES: usize = u32::MAX as usize;

pub struct Buffer<'d> {
    scene: Option<Box<Scene<'d>>>,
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
        Buffer::at(device, contents, image, None)
    }

    /// The same, perhaps at a device address that was captured.
    pub fn at(
        device: &'d Device,
        contents: &[u8],
        image: Option<&ImageInfo>,
        address: Option<u64>,
    ) -> Result<Buffer<'d>> {
        let len = contents.len();
        let needed = image.map_or(0, ImageInfo::bytes);
        ensure!(len >= needed, "the image needs {needed} bytes, but has {len}");
        let image = image.map(|info| Image::new(device, info)).transpose()?;
        let usage = Usage::STORAGE_BUFFER
            | Usage::UNIFORM_BUFFER
            | Usage::STORAGE_TEXEL_BUFFER
            | Usage::UNIFORM_TEXEL_BUFFER
            | Usage::VERTEX_BUFFER
            | Usage::INDEX_BUFFER
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST;
        let mut buffer = Buffer { image, ..Buffer::unfilled(device, len, usage, address)? };
        buffer.bytes_mut().copy_from_slice(contents);
        Ok(buffer)
    }

    /// It is empty, and stands for a top level with these instances.
    pub fn of_scene(device: &'d Device, instances: &[Instance]) -> Result<Buffer<'d>> {
        let scene = Some(Box::new(Scene::new(device, instances)?));
        Ok(Buffer { scene, ..Buffer::new(device, &[], None)? })
    }

    /// The device must have buffer device addresses.
    pub(super) fn addressable(device: &'d Device, len: usize, usage: Usage) -> Result<Buffer<'d>> {
        Buffer::unfilled(device, len, usage | Usage::SHADER_DEVICE_ADDRESS, None)
    }

    fn unfilled(
        device: &'d Device,
        len: usize,
        usage: Usage,
        address: Option<u64>,
    ) -> Result<Buffer<'d>> {
        ensure!(len <= MAX_BUFFER_BYTES, "{len} bytes is more than a buffer can hold");
        // Vulkan has no empty buffers.
        let info = vk::BufferCreateInfo::default().size(len.max(1) as u64).usage(usage);
        let mut captured = vk::BufferOpaqueCaptureAddressCreateInfo::default()
            .opaque_capture_address(address.unwrap_or(0));
        let (mut own, mut memory_flags) = (info, vk::MemoryAllocateFlags::empty());
        if address.is_some() {
            own = own
                .usage(usage | Usage::SHADER_DEVICE_ADDRESS)
                .flags(vk::BufferCreateFlags::DEVICE_ADDRESS_CAPTURE_REPLAY)
                .push_next(&mut captured);
            memory_flags |= vk::MemoryAllocateFlags::DEVICE_ADDRESS_CAPTURE_REPLAY;
        }
        if own.usage.contains(Usage::SHADER_DEVICE_ADDRESS) {
            memory_flags |= vk::MemoryAllocateFlags::DEVICE_ADDRESS;
        }
        let no_room = || format!("cannot allocate a buffer of {len} bytes");
        // SAFETY: the memory is chosen to fit the buffer, and holds at least `len` bytes.
        unsafe {
            let buffer = device.create(Api::create_buffer, Api::destroy_buffer, &own);
            let buffer = buffer.with_context(|| {
                address.map_or_else(no_room, |it| format!("cannot have the address {it:#x}"))
            })?;
            let needs = device.api.get_buffer_memory_requirements(buffer.handle);
            let mappable =
                vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
            let memory = device.allocate(needs, mappable, memory_flags)?;
            device.api.bind_buffer_memory(buffer.handle, memory.handle, 0)?;
            let info = info.usage(Usage::UNIFORM_TEXEL_BUFFER);
            let uniform_texels = device.create(Api::create_buffer, Api::destroy_buffer, &info)?;
            device.api.bind_buffer_memory(uniform_texels.handle, memory.handle, 0)?;
            let flags = vk::MemoryMapFlags::empty();
            let mapped = device.api.map_memory(memory.handle, 0, vk::WHOLE_SIZE, flags)?.cast();
            Ok(Buffer {
                scene: None,
                buffer,
                uniform_texels,
                _memory: memory,
                mapped,
                len,
                image: None,
            })
        }
    }

    pub(super) fn structure(&self) -> Result<vk::AccelerationStructureKHR> {
        Ok(self.scene.as_ref().context("the buffer is not an acceleration structure")?.top.handle)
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
