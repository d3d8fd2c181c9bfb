//! Writes, copies, templates, pushes and dynamic offsets, as shaders see them.

use ash::khr;
use ash::vk::{self, DescriptorType as Type};

use crate::gpu::{Buffer, Gpu};
use crate::kernel::{COMPUTE, storage_write, with_data};

/// Bindings 0 to 2 hold one, two and one buffers.
const BINDINGS: [(Type, u32); 3] =
    [(Type::STORAGE_BUFFER, 1), (Type::STORAGE_BUFFER, 2), (Type::STORAGE_BUFFER, 1)];
const GATHER: &str = "layout(binding = 1) buffer Pair { uint word; } pair[2];
    layout(binding = 2) buffer Last { uint last; };
    void main() { data[0] = data[0] * 1000 + pair[0].word * 100 + pair[1].word * 10 + last; }";

/// Buffers that hold 0, 1, 2 and 3.
fn numbers(gpu: &Gpu) -> [Buffer; 4] {
    [0, 1, 2, 3].map(|number| {
        let buffer = gpu.buffer(1);
        buffer.write(&[number]);
        buffer
    })
}

#[test]
fn writes_and_copies_run_on_into_later_bindings() {
    let gpu = Gpu::new();
    let buffers = numbers(&gpu);
    let kernel = gpu.kernel_with(gpu.layout(&BINDINGS, Default::default()), &with_data(GATHER));
    let other = gpu.set(kernel.layout);
    let infos = buffers.each_ref().map(Buffer::whole);
    let copy = vk::CopyDescriptorSet::default()
        .src_set(other)
        .src_binding(1)
        .src_array_element(1)
        .dst_set(kernel.set)
        .dst_binding(1)
        .descriptor_count(2);
    let writes = [
        storage_write(other, 0, &infos),
        storage_write(kernel.set, 0, &infos[..1]),
        storage_write(kernel.set, 2, &infos[1..2]),
    ];
    unsafe {
        gpu.update_descriptor_sets(&writes, &[]);
        gpu.update_descriptor_sets(&[], &[copy]);
    }
    gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
    assert_eq!(buffers[0].read(), [231]);
}

#[test]
fn a_template_writes_strided_buffers_and_inline_bytes() {
    #[repr(C)]
    struct Data {
        inline: [u32; 2],
        buffers: [vk::DescriptorBufferInfo; 4],
    }
    let gpu = Gpu::new();
    let buffers = numbers(&gpu);
    let layout = gpu
        .layout(&[(Type::STORAGE_BUFFER, 2), (Type::INLINE_UNIFORM_BLOCK, 16)], Default::default());
    let kernel = gpu.kernel_with(
        layout,
        "layout(binding = 0) buffer Pair { uint word; } pair[2];
        layout(binding = 1) uniform Inline { uvec4 words; };
        void main() { pair[0].word = pair[1].word * 100 + words.y * 10 + words.z; }",
    );
    let entry = vk::DescriptorUpdateTemplateEntry::default();
    let entries = [
        entry
            .descriptor_type(Type::STORAGE_BUFFER)
            .descriptor_count(2)
            .offset(std::mem::offset_of!(Data, buffers))
            .stride(3 * size_of::<vk::DescriptorBufferInfo>()),
        entry
            .descriptor_type(Type::INLINE_UNIFORM_BLOCK)
            .dst_binding(1)
            .dst_array_element(4)
            .descriptor_count(8),
    ];
    let info = vk::DescriptorUpdateTemplateCreateInfo::default()
        .descriptor_update_entries(&entries)
        .descriptor_set_layout(layout.set);
    let data = Data { inline: [8, 9], buffers: buffers.each_ref().map(Buffer::whole) };
    unsafe {
        let template = gpu.own(
            gpu.create_descriptor_update_template(&info, None),
            ash::Device::destroy_descriptor_update_template,
        );
        gpu.update_descriptor_set_with_template(kernel.set, template, (&raw const data).cast());
    }
    gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
    assert_eq!(buffers[0].read(), [389]);
}

#[test]
fn a_push_keeps_the_other_bindings_and_spares_earlier_dispatches() {
    let gpu = Gpu::new();
    let buffers = numbers(&gpu);
    let infos = buffers.each_ref().map(Buffer::whole);
    let layout = gpu.layout(&BINDINGS, vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR);
    let pipeline =
        gpu.pipeline(vk::PipelineCache::null(), gpu.pipeline_info(layout, &with_data(GATHER)));
    let push = khr::push_descriptor::Device::new(&gpu.instance, &gpu);
    gpu.run(|commands| unsafe {
        gpu.cmd_bind_pipeline(commands, COMPUTE, pipeline);
        for (binding, infos) in [(0, &infos[..]), (2, &infos[1..2])] {
            let write = storage_write(vk::DescriptorSet::null(), binding, infos);
            push.cmd_push_descriptor_set(commands, COMPUTE, layout.pipeline, 0, &[write]);
            gpu.cmd_dispatch(commands, 1, 1, 1);
            gpu.barrier(commands);
        }
    });
    assert_eq!(buffers[0].read(), [123_121]);
}

#[test]
fn dynamic_offsets_are_taken_at_each_bind() {
    let gpu = Gpu::new();
    let data = gpu.buffer(12);
    let layout = gpu.layout(&[(Type::STORAGE_BUFFER_DYNAMIC, 1)], Default::default());
    let kernel = gpu
        .kernel_with(layout, &with_data("void main() { data[0] = data.length(); data[2] = 9; }"));
    let range = [data.whole().offset(16).range(8)];
    let write = storage_write(kernel.set, 0, &range).descriptor_type(Type::STORAGE_BUFFER_DYNAMIC);
    unsafe { gpu.update_descriptor_sets(&[write], &[]) };
    gpu.run(|commands| {
        for offset in [0, 16] {
            gpu.bind(commands, &kernel, &[offset]);
            unsafe { gpu.cmd_dispatch(commands, 1, 1, 1) };
        }
    });
    assert_eq!(data.read(), [0, 0, 0, 0, 2, 0, 0, 0, 2, 0, 0, 0]);
}
