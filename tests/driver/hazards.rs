//! Checked mode across commands: missing barriers, unwritten and destroyed memory, and NaNs that travel.

use ash::vk::{self, DescriptorType as Type, PipelineStageFlags2 as Stages};

use crate::canvas::{COLOR, Points};
use crate::gpu::{Buffer, Gpu};
use crate::images::image_kernel;
use crate::kernel::{Kernel, storage_write};
use crate::picture::picture_info;
use crate::process::alone;

const CHECK: &[(&str, &str)] = &[("SOFTLANE_CHECK", "1")];
const WRITE: &str = "void main() { data[gl_WorkGroupID.x] = 1; }";
const DOUBLE: &str = "void main() { data[gl_WorkGroupID.x] *= 2; }";

impl Gpu {
    fn zeros(&self, words: usize) -> Buffer {
        let buffer = self.buffer(words);
        buffer.write(&vec![0; words]);
        buffer
    }

    /// With no barrier after it.
    fn launch(&self, commands: vk::CommandBuffer, kernel: &Kernel, groups: u32) {
        self.bind(commands, kernel, &[]);
        unsafe { self.cmd_dispatch(commands, groups, 1, 1) };
    }

    fn order(&self, commands: vk::CommandBuffer, source: Stages, target: Stages) {
        let barrier = [vk::MemoryBarrier2::default().src_stage_mask(source).dst_stage_mask(target)];
        let info = vk::DependencyInfo::default().memory_barriers(&barrier);
        unsafe { self.cmd_pipeline_barrier2(commands, &info) };
    }

    fn labelled(&self, commands: vk::CommandBuffer, label: &std::ffi::CStr, record: impl FnOnce()) {
        let utils = ash::ext::debug_utils::Device::new(&self.instance, self);
        let label = vk::DebugUtilsLabelEXT::default().label_name(label);
        unsafe { utils.cmd_begin_debug_utils_label(commands, &label) };
        record();
        unsafe { utils.cmd_end_debug_utils_label(commands) };
    }
}

#[test]
fn dispatches_need_a_barrier_only_for_the_bytes_that_both_touch() {
    alone(CHECK, || {
        let gpu = Gpu::new();
        let buffer = gpu.zeros(8);
        let halves = "#extension GL_EXT_shader_16bit_storage : require
            layout(binding = 0) buffer Halves { uint16_t halves[]; };";
        let half =
            |which| format!("{halves} void main() {{ halves[14 + {which}] = uint16_t(1); }}");
        let sources = [WRITE, DOUBLE, "void main() { data[4] = 1; }", &half(0), &half(1)];
        let [write, double, apart @ ..] = sources.map(|glsl| gpu.kernel(&buffer, glsl));
        gpu.run(|commands| {
            gpu.launch(commands, &write, 4);
            apart.iter().for_each(|kernel| gpu.launch(commands, kernel, 1));
            gpu.order(commands, Stages::COMPUTE_SHADER, Stages::COMPUTE_SHADER);
            gpu.launch(commands, &double, 4);
        });
        gpu.messages.expect_none();
        gpu.run(|commands| {
            gpu.labelled(commands, c"first", || gpu.launch(commands, &write, 4));
            gpu.order(commands, Stages::TRANSFER, Stages::COMPUTE_SHADER);
            gpu.launch(commands, &double, 4);
        });
        gpu.messages.expect_all(&[
            "race: a read of 'data' at index 0 of 8 races with a write by another command",
            "in dispatch 2 of submission 2\n",
            "in dispatch 1 of submission 2, under 'first'",
        ]);
    });
}

#[test]
fn a_chain_of_barriers_orders_and_so_does_a_wait_but_a_new_submission_does_not() {
    alone(CHECK, || {
        let gpu = Gpu::new();
        let (buffer, copy) = (gpu.zeros(4), gpu.buffer(4));
        let write = gpu.kernel(&buffer, WRITE);
        gpu.run(|commands| {
            gpu.launch(commands, &write, 4);
            gpu.order(commands, Stages::COMPUTE_SHADER, Stages::VERTEX_SHADER);
            gpu.order(commands, Stages::VERTEX_SHADER, Stages::TRANSFER);
            gpu.copy(commands, &buffer, &copy);
        });
        let commands = [gpu.record(|commands| gpu.launch(commands, &write, 4))];
        let info = vk::SubmitInfo::default().command_buffers(&commands);
        let second = gpu.record(|commands| gpu.copy(commands, &buffer, &copy));
        unsafe { gpu.queue_submit(gpu.queues[0], &[info], vk::Fence::null()) }.unwrap();
        gpu.wait(gpu.submit(second).unwrap());
        gpu.messages
            .expect("transfer 1 of submission 3: race: a read of memory races with a write");
    });
}

#[test]
fn a_device_address_needs_a_barrier_too() {
    alone(CHECK, || {
        let gpu = Gpu::new();
        let (result, source) = (gpu.buffer(1), gpu.zeros(4));
        let kernel = gpu.kernel(
            &result,
            "#extension GL_EXT_buffer_reference : require
            layout(buffer_reference) buffer Words { uint words[]; };
            layout(push_constant) uniform Push { Words source; };
            void main() { data[0] = source.words[3]; }",
        );
        let info = vk::BufferDeviceAddressInfo::default().buffer(source.handle);
        let address = unsafe { gpu.get_buffer_device_address(&info) };
        let read_then_fill = |bytes| {
            gpu.run(|commands| {
                gpu.push(commands, &kernel, 0, &address.to_ne_bytes());
                gpu.launch(commands, &kernel, 1);
                unsafe { gpu.cmd_fill_buffer(commands, source.handle, 0, bytes, 7) };
            })
        };
        read_then_fill(12);
        gpu.messages.expect_none();
        read_then_fill(16);
        gpu.messages.expect("a write to memory races with a read by another command");
    });
}

#[test]
fn vertices_indices_and_parameters_need_barriers() {
    alone(CHECK, || {
        let gpu = Gpu::new();
        let pipeline = Points { stride: Some(4), ..Points::of("given") }.build(&gpu);
        let buffers @ [vertices, indices, parameters] = &[(); 3].map(|()| gpu.zeros(5));
        parameters.write(&[1, 1, 0, 0, 0]);
        let places = ["of shader vertex main", "draw 1 of submission", "draw 1 of submission"];
        for (buffer, place) in buffers.iter().zip(places) {
            for has_barrier in [true, false] {
                let canvas = gpu.canvas(COLOR);
                gpu.run(|commands| unsafe {
                    gpu.cmd_update_buffer(commands, buffer.handle, 0, &1u32.to_ne_bytes());
                    gpu.cmd_update_buffer(commands, buffer.handle, 4, &1u32.to_ne_bytes());
                    if has_barrier {
                        gpu.order(commands, Stages::TRANSFER, Stages::DRAW_INDIRECT);
                    }
                    gpu.cmd_bind_pipeline(commands, crate::canvas::GRAPHICS, pipeline);
                    gpu.cmd_bind_vertex_buffers(commands, 0, &[vertices.handle], &[0]);
                    gpu.cmd_bind_index_buffer(commands, indices.handle, 0, vk::IndexType::UINT32);
                    gpu.cmd_begin_rendering(
                        commands,
                        &crate::canvas::rendering(&[canvas.cleared(0)]),
                    );
                    gpu.cmd_draw_indexed_indirect(commands, parameters.handle, 0, 1, 20);
                    gpu.cmd_end_rendering(commands);
                });
                match has_barrier {
                    true => gpu.messages.expect_none(),
                    // The last two are one place to a report.
                    false if std::ptr::eq(buffer, parameters) => gpu.messages.expect_none(),
                    false => gpu.messages.expect_all(&[place, "no barrier is between them"]),
                }
            }
        }
    });
}

#[test]
fn an_attachment_needs_a_barrier_before_it_is_sampled() {
    alone(CHECK, || {
        let gpu = Gpu::new();
        let (result, canvas) = (gpu.buffer(1), gpu.canvas(COLOR));
        let glsl = "layout(binding = 1) uniform usampler2D picture;
            void main() { data[0] = texture(picture, vec2(0.6)).x; }";
        let kernel = image_kernel(&gpu, &result, (Type::COMBINED_IMAGE_SAMPLER, 1), glsl);
        let image = [(canvas.view, gpu.plain_sampler(vk::Filter::NEAREST))];
        gpu.write_images(kernel.set, 1, Type::COMBINED_IMAGE_SAMPLER, &image);
        gpu.run(|commands| gpu.launch(commands, &kernel, 1));
        gpu.messages.expect("uninitialized: 'picture' is read, but was never written");
        let draw_then_sample = |target| {
            gpu.run(|commands| unsafe {
                gpu.cmd_begin_rendering(commands, &crate::canvas::rendering(&[canvas.cleared(5)]));
                gpu.cmd_end_rendering(commands);
                gpu.order(commands, Stages::COLOR_ATTACHMENT_OUTPUT, target);
                gpu.launch(commands, &kernel, 1);
            })
        };
        draw_then_sample(Stages::COMPUTE_SHADER);
        gpu.messages.expect_none();
        draw_then_sample(Stages::FRAGMENT_SHADER);
        gpu.messages.expect("the other is a write by pass 1 of submission");
    });
}

#[test]
fn fragments_race_unless_they_use_atomics() {
    alone(CHECK, || {
        let gpu = Gpu::new();
        let buffer = gpu.zeros(4);
        let binding = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(Type::STORAGE_BUFFER)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::FRAGMENT)];
        let layout =
            gpu.layout_of(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&binding));
        let (set, sets) = (gpu.set(layout), &[layout.set]);
        unsafe { gpu.update_descriptor_sets(&[storage_write(set, 0, &[buffer.whole()])], &[]) };
        let paint = |body: &str, instances| {
            let fragment = &format!(
                "layout(binding = 0) buffer B {{ uint counts[]; }}; void main() {{ {body}; color = 1; }}"
            );
            gpu.paint(
                Points { fragment, sets, ..Points::of("gl_VertexIndex") }.build(&gpu),
                |commands| unsafe {
                    let layout = gpu.pipeline_layout(sets);
                    gpu.cmd_bind_descriptor_sets(
                        commands,
                        crate::canvas::GRAPHICS,
                        layout,
                        0,
                        &[set],
                        &[],
                    );
                    gpu.cmd_draw(commands, 4, instances, 0, 0);
                },
            );
        };
        paint("atomicAdd(counts[0], 1)", 2);
        paint("counts[value] += 1", 1);
        gpu.messages.expect_none();
        paint("counts[0] = value", 1);
        gpu.messages
            .expect_all(&["a write to 'counts' at index 0 of 4 races", "in the fragment at ("]);
    });
}

#[test]
fn a_read_of_what_nothing_wrote_is_reported_with_and_without_the_race_check() {
    let kinds = |kinds| [("SOFTLANE_CHECK", kinds)];
    for kinds in [kinds("1"), kinds("-race")] {
        alone(&kinds, || {
            let gpu = Gpu::new();
            let (written, fresh) = (gpu.zeros(8), gpu.buffer(8));
            let [write, double] = [WRITE, DOUBLE].map(|glsl| gpu.kernel(&fresh, glsl));
            let of_host = gpu.kernel(&written, DOUBLE);
            gpu.run(|commands| {
                gpu.dispatch(commands, &of_host, 8);
                gpu.dispatch(commands, &write, 5);
                gpu.dispatch(commands, &double, 5);
                gpu.dispatch(commands, &double, 6);
            });
            gpu.messages.expect_all(&[
                "'data' is read at index 5 of 8, but was never",
                "dispatch 4",
                "1 time",
            ]);
        });
    }
}

#[test]
fn a_destroyed_buffer_and_freed_memory_are_reported_but_not_a_buffer_in_their_place() {
    alone(&[("SOFTLANE_CHECK", "-race")], || unsafe {
        let gpu = Gpu::new();
        let kernel = gpu.kernel(&gpu.buffer(1), DOUBLE);
        let memory = gpu
            .allocate_memory(&vk::MemoryAllocateInfo::default().allocation_size(64), None)
            .unwrap();
        let bound_buffer = || {
            let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::TRANSFER_DST;
            let buffer = gpu
                .create_buffer(&vk::BufferCreateInfo::default().size(64).usage(usage), None)
                .unwrap();
            gpu.bind_buffer_memory(buffer, memory, 0).unwrap();
            let whole = vk::DescriptorBufferInfo::default().buffer(buffer).range(vk::WHOLE_SIZE);
            gpu.update_descriptor_sets(&[storage_write(kernel.set, 0, &[whole])], &[]);
            buffer
        };
        let (first, run) =
            (bound_buffer(), || gpu.run(|commands| gpu.dispatch(commands, &kernel, 1)));
        gpu.run(|commands| gpu.cmd_fill_buffer(commands, first, 0, 64, 0));
        run();
        gpu.destroy_buffer(first, None);
        let second = bound_buffer();
        run();
        gpu.messages.expect_none();
        gpu.destroy_buffer(second, None);
        run();
        gpu.messages
            .expect_all(&["destroyed: a read of 'data' at index 0 of 16 is in a buffer or image"]);
        gpu.free_memory(memory, None);
        let other = Kernel {
            pipeline: gpu.kernel_with(kernel.layout, &crate::kernel::with_data(WRITE)).pipeline,
            ..kernel
        };
        gpu.run(|commands| gpu.dispatch(commands, &other, 1));
        gpu.messages.expect("a write to 'data' at index 0 of 16 is in memory that has been freed");
    });
}

#[test]
fn a_nan_leads_back_to_its_line_through_a_copy_an_image_and_a_filter() {
    alone(&[("SOFTLANE_CHECK", "nan")], || {
        let gpu = Gpu::new();
        let (first, result) = (gpu.zeros(4), gpu.buffer(1));
        let make = "void main() { data[gl_WorkGroupID.x] = floatBitsToUint(sqrt(2.5 - gl_WorkGroupID.x)); }";
        let (make, format) = (gpu.kernel(&first, make), vk::Format::R32_SFLOAT);
        let picture = gpu.picture(picture_info(format, 4, 1), &[]);
        let glsl = "layout(binding = 1) uniform sampler2D picture;
            void main() { data[0] = floatBitsToUint(2 * texture(picture, vec2(0.7, 0.5)).x); }";
        let sample = image_kernel(&gpu, &result, (Type::COMBINED_IMAGE_SAMPLER, 1), glsl);
        let view = gpu.picture_view(picture, format, vk::ImageUsageFlags::SAMPLED);
        gpu.write_images(
            sample.set,
            1,
            Type::COMBINED_IMAGE_SAMPLER,
            &[(view, gpu.plain_sampler(vk::Filter::LINEAR))],
        );
        gpu.run(|commands| gpu.labelled(commands, c"roots", || gpu.dispatch(commands, &make, 4)));
        gpu.messages.expect("the result is a NaN, and reaches 'data' at index 3 of 4");
        gpu.run(|commands| unsafe {
            gpu.cmd_copy_buffer_to_image(
                commands,
                first.handle,
                picture.image,
                crate::picture::GENERAL,
                &picture.whole(),
            );
            gpu.barrier(commands);
            gpu.dispatch(commands, &sample, 1);
        });
        gpu.messages.expect_all(&[
            "reaches 'data' at index 0 of 1",
            "Sqrt",
            "workgroup (3, 0, 0)",
            "under 'roots'",
        ]);
    });
}
