//! Acceleration structures, and the buffers that are reached by their addresses.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use ash::vk::{self, BufferUsageFlags as Usage, GeometryTypeKHR as Kind};

use super::buffer::Buffer;
use super::device::{Device, Unsupported};

/// No device asks more of a binding table or of scratch memory.
const ALIGNMENT: usize = 256;

/// Triangles of nine coordinates each, or boxes of six.
pub struct Geometry {
    pub kind: Kind,
    pub flags: vk::GeometryFlagsKHR,
    pub coordinates: Vec<f32>,
}

#[derive(Clone)]
pub struct Instance {
    /// Instances that share these share a bottom level.
    pub geometries: Rc<[Geometry]>,
    /// Three rows of four.
    pub transform: [f32; 12],
    pub index: u32,
    pub mask: u8,
    pub offset: u32,
    pub flags: u8,
}

/// A top level, with its bottom levels.
pub(super) struct Scene<'d> {
    pub top: Structure<'d>,
    _bottoms: Vec<Structure<'d>>,
}

pub(super) struct Structure<'d> {
    api: ash::khr::acceleration_structure::Device,
    pub handle: vk::AccelerationStructureKHR,
    _buffer: Buffer<'d>,
}

pub(super) struct Addressed<'d> {
    pub address: u64,
    _buffer: Buffer<'d>,
}

impl Geometry {
    pub fn coordinates_of_each(kind: Kind) -> usize {
        if kind == Kind::TRIANGLES { 9 } else { 6 }
    }

    fn describe(&self, address: u64) -> (vk::AccelerationStructureGeometryKHR<'static>, usize) {
        let address = vk::DeviceOrHostAddressConstKHR { device_address: address };
        let mut data = vk::AccelerationStructureGeometryDataKHR::default();
        if self.kind == Kind::TRIANGLES {
            data.triangles = vk::AccelerationStructureGeometryTrianglesDataKHR::default()
                .vertex_format(vk::Format::R32G32B32_SFLOAT)
                .vertex_data(address)
                .vertex_stride(size_of::<[f32; 3]>() as u64)
                .max_vertex((self.coordinates.len() / 3).saturating_sub(1) as u32)
                .index_type(vk::IndexType::NONE_KHR);
        } else {
            data.aabbs = vk::AccelerationStructureGeometryAabbsDataKHR::default()
                .data(address)
                .stride(size_of::<vk::AabbPositionsKHR>() as u64);
        }
        let geometry = vk::AccelerationStructureGeometryKHR::default().geometry(data);
        let count = self.coordinates.len() / Self::coordinates_of_each(self.kind);
        (geometry.geometry_type(self.kind).flags(self.flags), count)
    }
}

impl Instance {
    /// It is where the geometries are, and every ray sees it.
    pub fn of(geometries: Rc<[Geometry]>) -> Instance {
        let transform = std::array::from_fn(|at| f32::from(at % 5 == 0));
        Instance { geometries, transform, index: 0, mask: u8::MAX, offset: 0, flags: 0 }
    }

    /// Its `VkAccelerationStructureInstanceKHR`.
    fn words(&self, bottom: u64) -> impl Iterator<Item = u32> + use<> {
        let packed = [(self.index, self.mask), (self.offset, self.flags)]
            .map(|(low, high)| low | u32::from(high) << 24);
        let rest = packed.into_iter().chain([bottom as u32, (bottom >> 32) as u32]);
        self.transform.map(f32::to_bits).into_iter().chain(rest)
    }
}

impl<'d> Scene<'d> {
    pub fn new(device: &'d Device, instances: &[Instance]) -> Result<Scene<'d>> {
        let is_offered = device.features.has("accelerationStructure") == Some(true);
        ensure!(is_offered, Unsupported("acceleration structures".into()));
        let (mut bottoms, mut numbers, mut words) = (Vec::new(), HashMap::new(), Vec::new());
        for instance @ Instance { geometries, .. } in instances {
            let number = *numbers.entry(Rc::as_ptr(geometries)).or_insert(bottoms.len());
            if number == bottoms.len() {
                bottoms.push(Structure::bottom(device, geometries)?);
            }
            words.extend(instance.words(bottoms[number].address()));
        }
        let input = Addressed::input(device, bytemuck::cast_slice(&words))?;
        let data = vk::AccelerationStructureGeometryInstancesDataKHR::default()
            .data(vk::DeviceOrHostAddressConstKHR { device_address: input.address });
        let geometry = vk::AccelerationStructureGeometryKHR::default()
            .geometry_type(Kind::INSTANCES)
            .geometry(vk::AccelerationStructureGeometryDataKHR { instances: data });
        let level = vk::AccelerationStructureTypeKHR::TOP_LEVEL;
        // SAFETY: `input` has the instances, and the bottom levels that they name are built.
        let top = unsafe { Structure::build(device, level, &[(geometry, instances.len())]) }?;
        Ok(Scene { top, _bottoms: bottoms })
    }
}

impl<'d> Structure<'d> {
    fn bottom(device: &'d Device, geometries: &[Geometry]) -> Result<Structure<'d>> {
        let input = |it: &Geometry| Addressed::input(device, bytemuck::cast_slice(&it.coordinates));
        let inputs = geometries.iter().map(input).collect::<Result<Vec<_>>>()?;
        let parts = geometries.iter().zip(&inputs).map(|(it, input)| it.describe(input.address));
        let level = vk::AccelerationStructureTypeKHR::BOTTOM_LEVEL;
        // SAFETY: each of `inputs` has the primitives of its geometry.
        unsafe { Structure::build(device, level, &parts.collect::<Vec<_>>()) }
    }

    /// # Safety
    /// Each geometry suits the level, and has the address of as many primitives as stand beside it.
    unsafe fn build(
        device: &'d Device,
        level: vk::AccelerationStructureTypeKHR,
        parts: &[(vk::AccelerationStructureGeometryKHR, usize)],
    ) -> Result<Structure<'d>> {
        use vk::BuildAccelerationStructureFlagsKHR as Flags;
        let api = ash::khr::acceleration_structure::Device::new(device.instance(), &device.api);
        let (geometries, counts): (Vec<_>, Vec<_>) =
            parts.iter().map(|&(geometry, count)| (geometry, count as u32)).unzip();
        let mut flags = Flags::PREFER_FAST_TRACE;
        if device.features.has("rayTracingPositionFetch") == Some(true) {
            flags |= Flags::ALLOW_DATA_ACCESS;
        }
        let info = vk::AccelerationStructureBuildGeometryInfoKHR::default()
            .ty(level)
            .flags(flags)
            .geometries(&geometries);
        let mut sizes = vk::AccelerationStructureBuildSizesInfoKHR::default();
        let on_device = vk::AccelerationStructureBuildTypeKHR::DEVICE;
        // SAFETY: there is a count for each geometry.
        unsafe {
            api.get_acceleration_structure_build_sizes(on_device, &info, &counts, &mut sizes)
        };
        let size = sizes.acceleration_structure_size;
        let buffer =
            Buffer::addressable(device, size as usize, Usage::ACCELERATION_STRUCTURE_STORAGE_KHR)?;
        let scratch =
            Addressed::new(device, sizes.build_scratch_size as usize, &[], Usage::STORAGE_BUFFER)?;
        let creation = vk::AccelerationStructureCreateInfoKHR::default()
            .buffer(buffer.buffer.handle)
            .size(size)
            .ty(level);
        // SAFETY: the buffer has that size and usage.
        let handle = unsafe { api.create_acceleration_structure(&creation, None) }?;
        let structure = Structure { api, handle, _buffer: buffer };
        let info = info
            .dst_acceleration_structure(handle)
            .scratch_data(vk::DeviceOrHostAddressKHR { device_address: scratch.address });
        let range =
            |&count| vk::AccelerationStructureBuildRangeInfoKHR::default().primitive_count(count);
        let ranges: Vec<_> = counts.iter().map(range).collect();
        // SAFETY: the target and the scratch memory have the sizes that the device has asked for.
        let built = unsafe {
            device.submit(|commands| {
                structure.api.cmd_build_acceleration_structures(commands, &[info], &[&ranges])
            })
        };
        built.context("the device failed to build an acceleration structure")?;
        Ok(structure)
    }

    fn address(&self) -> u64 {
        let info = vk::AccelerationStructureDeviceAddressInfoKHR::default()
            .acceleration_structure(self.handle);
        // SAFETY: the structure is alive, and its buffer has an address.
        unsafe { self.api.get_acceleration_structure_device_address(&info) }
    }
}

impl Drop for Structure<'_> {
    fn drop(&mut self) {
        // SAFETY: its buffer borrows the device, whose queue is idle between submissions.
        unsafe { self.api.destroy_acceleration_structure(self.handle, None) }
    }
}

impl<'d> Addressed<'d> {
    /// It has `len` bytes, and starts with `contents`.
    pub fn new(device: &'d Device, len: usize, contents: &[u8], usage: Usage) -> Result<Self> {
        let mut buffer = Buffer::addressable(device, len + ALIGNMENT, usage)?;
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer.buffer.handle);
        // SAFETY: the buffer is bound, and has the usage for it.
        let start = unsafe { device.api.get_buffer_device_address(&info) };
        let address = start.next_multiple_of(ALIGNMENT as u64);
        buffer.bytes_mut()[(address - start) as usize..][..contents.len()]
            .copy_from_slice(contents);
        Ok(Addressed { address, _buffer: buffer })
    }

    fn input(device: &'d Device, contents: &[u8]) -> Result<Self> {
        let usage = Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR;
        Addressed::new(device, contents.len(), contents, usage)
    }
}
