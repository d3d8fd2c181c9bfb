//! Descriptors whose memory has been freed.

use ash::vk::{self, DescriptorType as Type, ExternalMemoryHandleTypeFlags as HandleType};
use memmap2::MmapMut;

use crate::gpu::Gpu;
use crate::kernel::{Layout, storage_write, with_data};
use crate::process::alone;

/// A buffer in pages that the test owns, so that nothing is left at their address afterwards.
pub struct Imported {
    pub buffer: vk::Buffer,
    pub memory: vk::DeviceMemory,
    pages: MmapMut,
}

impl Imported {
    pub fn new(gpu: &Gpu) -> Self {
        const HOST: HandleType = HandleType::HOST_ALLOCATION_EXT;
        let mut pages = MmapMut::map_anon(4096).unwrap();
        let mut import = vk::ImportMemoryHostPointerInfoEXT::default()
            .handle_type(HOST)
            .host_pointer(pages.as_mut_ptr().cast());
        let allocation =
            vk::MemoryAllocateInfo::default().allocation_size(4096).push_next(&mut import);
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(HOST);
        let usage = vk::BufferUsageFlags::UNIFORM_BUFFER | vk::BufferUsageFlags::STORAGE_BUFFER;
        let info = vk::BufferCreateInfo::default().size(4096).usage(usage).push_next(&mut external);
        unsafe {
            let (buffer, memory) =
                (gpu.create_buffer(&info, None), gpu.allocate_memory(&allocation, None));
            let (buffer, memory) = (buffer.unwrap(), memory.unwrap());
            gpu.bind_buffer_memory(buffer, memory, 0).unwrap();
            Self { buffer, memory, pages }
        }
    }

    /// Any access to it is a crash from here on, for as long as the result lives.
    pub fn free(self, gpu: &Gpu) -> MmapMut {
        unsafe {
            gpu.destroy_buffer(self.buffer, None);
            gpu.free_memory(self.memory, None);
            assert_eq!(
                libc::mprotect(self.pages.as_ptr().cast_mut().cast(), 4096, libc::PROT_NONE),
                0
            );
        }
        self.pages
    }
}

impl Gpu {
    /// Like [`Gpu::layout`], with every binding partly bound.
    pub fn partly_bound_layout(&self, bindings: &[(Type, u32)]) -> Layout {
        let binding = |(number, &(ty, count))| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(number)
                .descriptor_type(ty)
                .descriptor_count(count)
                .stage_flags(vk::ShaderStageFlags::COMPUTE)
        };
        let bindings: Vec<_> = (0..).zip(bindings).map(binding).collect();
        let flags = vec![vk::DescriptorBindingFlags::PARTIALLY_BOUND; bindings.len()];
        let mut flags =
            vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
        self.layout_of(
            &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings).push_next(&mut flags),
        )
    }

    pub fn write_buffers(
        &self,
        set: vk::DescriptorSet,
        binding: u32,
        ty: Type,
        buffers: &[vk::Buffer],
    ) {
        let info = |&buffer| vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE };
        let infos: Vec<_> = buffers.iter().map(info).collect();
        let write = storage_write(set, binding, &infos).descriptor_type(ty);
        unsafe { self.update_descriptor_sets(&[write], &[]) };
    }
}

fn unused_descriptors_are_never_followed() {
    let gpu = Gpu::new();
    for (ty, kind, offsets) in [
        (Type::UNIFORM_BUFFER, "uniform", &[][..]),
        (Type::UNIFORM_BUFFER_DYNAMIC, "uniform", &[0]),
        (Type::STORAGE_BUFFER, "readonly buffer", &[]),
    ] {
        for statement in [
            "if (value > 1000) value += table[0].x;",
            "if (value > 1000) value += table[value % 4].y;",
            "for (uint i = 1000; i < data[0]; i++) value += table[1].x;",
        ] {
            let glsl = with_data(&format!(
                "layout(local_size_x = 64) in;
                layout(binding = 1) {kind} Freed {{ uvec4 table[4]; }};
                void main() {{
                    uint value = gl_LocalInvocationIndex + data[1];
                    {statement}
                    data[2 + gl_LocalInvocationIndex] = value;
                }}"
            ));
            let layout = gpu.partly_bound_layout(&[(Type::STORAGE_BUFFER, 1), (ty, 1)]);
            let (kernel, data, freed) =
                (gpu.kernel_with(layout, &glsl), gpu.buffer(66), Imported::new(&gpu));
            gpu.write_buffers(kernel.set, 0, Type::STORAGE_BUFFER, &[data.handle]);
            gpu.write_buffers(kernel.set, 1, ty, &[freed.buffer]);
            let _pages = freed.free(&gpu);
            gpu.run(|commands| {
                gpu.bind(commands, &kernel, offsets);
                unsafe { gpu.cmd_dispatch(commands, 1, 1, 1) };
            });
            assert!(data.read().into_iter().skip(2).eq(0..64), "{kind}: {statement}");
        }
    }
}

#[test]
fn the_interpreter_follows_no_descriptor_that_is_not_used() {
    alone(&[("SOFTLANE_COMPILE", "never")], unused_descriptors_are_never_followed);
}

#[test]
fn quick_code_follows_no_descriptor_that_is_not_used() {
    alone(&[("SOFTLANE_COMPILE", "quick")], unused_descriptors_are_never_followed);
}

#[test]
fn optimised_code_follows_no_descriptor_that_is_not_used() {
    alone(&[("SOFTLANE_COMPILE", "eager")], unused_descriptors_are_never_followed);
}

#[test]
fn following_a_descriptor_to_freed_memory_harms_nothing() {
    alone(&[], || {
        let gpu = Gpu::new();
        let glsl = with_data(
            "layout(binding = 1) buffer Freed { uint freed[]; };
            void main() { data[0] = freed[100]; freed[100] = 5; }",
        );
        for bytes in [1 << 10, 1 << 16, 1 << 26] {
            let layout = gpu.partly_bound_layout(&[(Type::STORAGE_BUFFER, 1); 2]);
            let (kernel, data) = (gpu.kernel_with(layout, &glsl), gpu.buffer(1));
            let usage = vk::BufferUsageFlags::STORAGE_BUFFER;
            let info = vk::BufferCreateInfo::default().size(bytes).usage(usage);
            let allocation = vk::MemoryAllocateInfo::default().allocation_size(bytes);
            gpu.write_buffers(kernel.set, 0, Type::STORAGE_BUFFER, &[data.handle]);
            unsafe {
                let buffer = gpu.create_buffer(&info, None).unwrap();
                let memory = gpu.allocate_memory(&allocation, None).unwrap();
                gpu.bind_buffer_memory(buffer, memory, 0).unwrap();
                let words = gpu.map_memory(memory, 0, bytes, Default::default()).unwrap();
                words.cast::<u32>().add(100).write(7);
                gpu.write_buffers(kernel.set, 1, Type::STORAGE_BUFFER, &[buffer]);
                gpu.destroy_buffer(buffer, None);
                gpu.free_memory(memory, None);
            }
            data.write(&[1]);
            gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
            assert_eq!(data.read(), [0]);
        }
    });
}
