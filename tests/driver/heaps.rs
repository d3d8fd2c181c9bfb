//! Descriptors in a program's own memory: descriptor buffers, and descriptor heaps, which ash is too old for.

use std::ffi::{CStr, c_void};
use std::ptr::{from_ref, null};

use ash::ext::descriptor_buffer;
use ash::vk::{self, BufferUsageFlags as Usage, DescriptorType as Type};

use crate::gpu::{Buffer, Gpu};
use crate::kernel::COMPUTE;
use crate::picture::{GENERAL, WHOLE, picture_info};

const COPY: &str = "layout(binding = 0) buffer Target { uint target[]; };
    layout(binding = 1) buffer Source { uint source[]; };
    void main() { target[0] = source[0] + 1; target[1] = source.length(); }";

/// A structure of Vulkan's, with the members that follow `pNext`.
#[repr(C)]
pub struct Tagged<T>(u32, *const c_void, T);

pub fn tagged<T>(tag: u32, members: T) -> Tagged<T> {
    Tagged(tag, null(), members)
}

impl Gpu {
    pub fn address_of(&self, buffer: &Buffer) -> u64 {
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer.handle);
        unsafe { self.get_buffer_device_address(&info) }
    }

    /// A command that ash lacks.
    pub fn command<F: Copy>(&self, name: &CStr) -> F {
        let found = unsafe { self.instance.get_device_proc_addr(self.handle(), name.as_ptr()) };
        unsafe { std::mem::transmute_copy(&found.unwrap()) }
    }
}

/// Words that no driver wrote.
fn rubbish(round: u32, words: usize) -> Vec<u32> {
    (0..words as u32)
        .map(|at| (round + 1).wrapping_mul(0x9E37_79B9).rotate_left(at) | 1 << 31)
        .collect()
}

#[test]
fn a_descriptor_buffer_is_read_at_each_run_and_rubbish_in_it_is_null() {
    let mut features =
        vk::PhysicalDeviceDescriptorBufferFeaturesEXT::default().descriptor_buffer(true);
    let gpu = Gpu::with(&[descriptor_buffer::NAME], &mut [&mut features]);
    let api = descriptor_buffer::Device::new(&gpu.instance, &gpu);
    let mut sizes = vk::PhysicalDeviceDescriptorBufferPropertiesEXT::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut sizes);
    unsafe { gpu.instance.get_physical_device_properties2(gpu.physical, &mut properties) };
    let flags = vk::DescriptorSetLayoutCreateFlags::DESCRIPTOR_BUFFER_EXT;
    let layout = gpu.layout(&[(Type::STORAGE_BUFFER, 1); 2], flags);
    let info =
        gpu.pipeline_info(layout, COPY).flags(vk::PipelineCreateFlags::DESCRIPTOR_BUFFER_EXT);
    let pipeline = gpu.pipeline(Default::default(), info);
    let usage = Usage::RESOURCE_DESCRIPTOR_BUFFER_EXT;
    let (table, target, source) = (gpu.buffer_for(256, usage), gpu.buffer(2), gpu.buffer(8));
    source.write(&[10, 0, 0, 0, 20]);
    let describe = |words: &mut [u32], binding, address, range| unsafe {
        let place = vk::DescriptorAddressInfoEXT { address, range, ..Default::default() };
        let data = vk::DescriptorDataEXT { p_storage_buffer: &place };
        let start = api.get_descriptor_set_layout_binding_offset(layout.set, binding) as usize;
        let bytes =
            &mut bytemuck::cast_slice_mut(words)[start..][..sizes.storage_buffer_descriptor_size];
        api.get_descriptor(
            &vk::DescriptorGetInfoEXT::default().ty(Type::STORAGE_BUFFER).data(data),
            bytes,
        );
    };
    let commands = gpu.record(|commands| unsafe {
        let binding = vk::DescriptorBufferBindingInfoEXT::default().address(gpu.address_of(&table));
        api.cmd_bind_descriptor_buffers(commands, &[binding.usage(usage)]);
        api.cmd_set_descriptor_buffer_offsets(commands, COMPUTE, layout.pipeline, 0, &[0], &[0]);
        gpu.cmd_bind_pipeline(commands, COMPUTE, pipeline);
        gpu.cmd_dispatch(commands, 1, 1, 1);
    });
    for (round, (part, expected)) in (0..).zip([
        (Some((0, 32)), [11, 8]),
        (Some((16, 8)), [21, 2]),
        (None, [1, 0]),
        (None, [1, 0]),
    ]) {
        let mut words = rubbish(round, 256);
        describe(&mut words, 0, gpu.address_of(&target), 8);
        if let Some((offset, range)) = part {
            describe(&mut words, 1, gpu.address_of(&source) + offset, range);
        }
        table.write(&words);
        gpu.wait(gpu.submit(commands).unwrap());
        assert_eq!(target.read(), expected);
    }
}

/// A `VkDescriptorSetAndBindingMappingEXT` for one binding of set 0. `source` is a `VkDescriptorMappingSourceEXT`.
fn mapping(binding: u32, source: u32, data: &[u32]) -> Tagged<[u32; 20]> {
    let mut words = [0; 20];
    words[..5].copy_from_slice(&[0, binding, 1, 0x7FFF_FFFF, source]);
    words[6..][..data.len()].copy_from_slice(data);
    tagged(1_000_135_005, words)
}

const CONSTANT_OFFSET: u32 = 0;
const PUSH_INDEX: u32 = 1;
const PUSH_DATA: u32 = 5;
const PUSH_ADDRESS: u32 = 6;
/// The bytes from one descriptor to the next, which no size or alignment exceeds.
const STRIDE: u32 = 256;

#[repr(C)]
struct Pointing<T>(u32, *const T);

/// The heaps of resources and of samplers, of four descriptors each.
struct Heaps {
    gpu: Gpu,
    buffers: [Buffer; 2],
}

impl Heaps {
    fn new() -> Self {
        let gpu = Gpu::with(&[c"VK_EXT_descriptor_heap", ash::khr::maintenance5::NAME], &mut []);
        let buffers = [0, 1].map(|round| {
            let heap = gpu.buffer_for(STRIDE as usize, Usage::from_raw(1 << 28));
            heap.write(&rubbish(round, STRIDE as usize));
            heap
        });
        Self { gpu, buffers }
    }

    fn write<T>(&self, heap: usize, index: u32, info: &T) {
        type Write<T> = unsafe extern "system" fn(vk::Device, u32, &T, &[usize; 2]) -> vk::Result;
        let name = [c"vkWriteResourceDescriptorsEXT", c"vkWriteSamplerDescriptorsEXT"][heap];
        let mut words = self.buffers[heap].read();
        let place = [words[(index * STRIDE / 4) as usize..].as_mut_ptr() as usize, STRIDE as usize];
        unsafe { self.gpu.command::<Write<T>>(name)(self.gpu.handle(), 1, info, &place) }
            .result()
            .unwrap();
        self.buffers[heap].write(&words);
    }

    fn write_resource<T>(&self, index: u32, ty: Type, data: &T) {
        self.write(0, index, &tagged(1_000_135_002, Pointing(ty.as_raw() as u32, data)));
    }

    fn run(&self, glsl: &str, mappings: &[Tagged<[u32; 20]>], pushed: &[u32]) {
        let gpu = &self.gpu;
        let mappings = tagged(1_000_135_006, Pointing(mappings.len() as u32, mappings.as_ptr()));
        let mut flags = vk::PipelineCreateFlags2CreateInfoKHR::default()
            .flags(vk::PipelineCreateFlags2KHR::from_raw(1 << 36));
        let mut stage = gpu.stage(vk::ShaderStageFlags::COMPUTE, &crate::kernel::spirv(glsl));
        stage.p_next = from_ref(&mappings).cast();
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).push_next(&mut flags);
        let pipeline = gpu.pipeline(Default::default(), info);
        type Command<T> = unsafe extern "system" fn(vk::CommandBuffer, &Tagged<T>);
        gpu.run(|commands| unsafe {
            let names = [c"vkCmdBindResourceHeapEXT", c"vkCmdBindSamplerHeapEXT"];
            for (name, heap) in names.into_iter().zip(&self.buffers) {
                let (address, bytes) = (gpu.address_of(heap), 4 * STRIDE as u64);
                gpu.command::<Command<_>>(name)(
                    commands,
                    &tagged(1_000_135_003, [address, bytes, bytes, 0]),
                );
            }
            let data = tagged(1_000_135_004, [0, pushed.as_ptr() as usize, size_of_val(pushed)]);
            gpu.command::<Command<_>>(c"vkCmdPushDataEXT")(commands, &data);
            gpu.cmd_bind_pipeline(commands, COMPUTE, pipeline);
            gpu.cmd_dispatch(commands, 1, 1, 1);
        });
    }
}

#[test]
fn a_pushed_index_chooses_in_a_heap_and_rubbish_there_is_null() {
    let heaps = Heaps::new();
    let (target, source) = (heaps.gpu.buffer(2), heaps.gpu.buffer(8));
    source.write(&[10, 0, 0, 0, 20]);
    let [to, from] = [&target, &source].map(|buffer| heaps.gpu.address_of(buffer));
    for (index, range) in (0..).zip([[to, 8], [from, 32], [from + 16, 8]]) {
        heaps.write_resource(index, Type::STORAGE_BUFFER, &range);
    }
    let mappings =
        [mapping(0, CONSTANT_OFFSET, &[0]), mapping(1, PUSH_INDEX, &[STRIDE, 4, STRIDE])];
    for (index, expected) in [(0, [11, 8]), (1, [21, 2]), (2, [1, 0]), (100_000, [1, 0])] {
        heaps.run(COPY, &mappings, &[0, index]);
        assert_eq!(target.read(), expected, "{index}");
    }
}

#[test]
fn heaps_give_images_and_samplers_and_pushed_data_gives_blocks_and_addresses() {
    let heaps = Heaps::new();
    let format = vk::Format::R32_UINT;
    let picture = heaps.gpu.picture(picture_info(format, 2, 1), &[3, 4]);
    let view = vk::ImageViewCreateInfo::default()
        .image(picture.image)
        .view_type(vk::ImageViewType::TYPE_2D)
        .format(format)
        .subresource_range(WHOLE);
    let image = tagged(1_000_135_001, [from_ref(&view) as usize, GENERAL.as_raw() as usize]);
    heaps.write_resource(1, Type::SAMPLED_IMAGE, &image);
    let repeats = vk::SamplerCreateInfo::default();
    heaps.write(1, 2, &repeats);
    heaps.write(1, 3, &repeats.address_mode_u(vk::SamplerAddressMode::CLAMP_TO_EDGE));
    let glsl = "layout(binding = 0) buffer Target { uint target[2]; };
        layout(binding = 1) uniform Given { uint added; };
        layout(binding = 2) uniform usampler2D pictures[2];
        void main() {
            target[0] = textureLod(pictures[0], vec2(1.25, 0), 0).x + added;
            target[1] = textureLod(pictures[1], vec2(1.25, 0), 0).x + added;
        }";
    let mappings = [
        mapping(0, PUSH_ADDRESS, &[0]),
        mapping(1, PUSH_DATA, &[16]),
        mapping(2, CONSTANT_OFFSET, &[STRIDE, 0, 0, 0, 2 * STRIDE, STRIDE]),
    ];
    let target = heaps.gpu.buffer(2);
    let address = heaps.gpu.address_of(&target);
    heaps.run(glsl, &mappings, &[address as u32, (address >> 32) as u32, 0, 0, 100]);
    assert_eq!(target.read(), [103, 104]);
}
