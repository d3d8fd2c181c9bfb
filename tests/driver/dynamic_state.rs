//! Dynamic state that is compiled in, and conditional rendering.

use ash::ext;
use ash::vk::{self, ColorComponentFlags as Components, DynamicState as Dynamic};

use crate::canvas::{AREA, COLOR, Points, clear_value, columns};
use crate::gpu::Gpu;

#[test]
fn the_logic_operation_and_what_is_written_can_change_between_draws() {
    let gpu = Gpu::new();
    let second = ext::extended_dynamic_state2::Device::new(&gpu.instance, &gpu);
    let third = ext::extended_dynamic_state3::Device::new(&gpu.instance, &gpu);
    let enables = ext::color_write_enable::Device::new(&gpu.instance, &gpu);
    let dynamic = &[
        Dynamic::LOGIC_OP_ENABLE_EXT,
        Dynamic::LOGIC_OP_EXT,
        Dynamic::COLOR_WRITE_MASK_EXT,
        Dynamic::COLOR_WRITE_ENABLE_EXT,
    ];
    let pipeline = Points { dynamic, ..Points::of("6") }.build(&gpu);
    let texels = gpu.paint(pipeline, |commands| unsafe {
        let enable_writes = |on| (enables.fp().cmd_set_color_write_enable_ext)(commands, 1, &on);
        enable_writes(vk::TRUE);
        third.cmd_set_color_write_mask(commands, 0, &[Components::R]);
        second.cmd_set_logic_op(commands, vk::LogicOp::COPY_INVERTED);
        third.cmd_set_logic_op_enable(commands, false);
        gpu.points(commands, 0..1);
        third.cmd_set_logic_op_enable(commands, true);
        gpu.points(commands, 1..2);
        third.cmd_set_color_write_mask(commands, 0, &[Components::G]);
        gpu.points(commands, 2..3);
        third.cmd_set_color_write_mask(commands, 0, &[Components::R]);
        enable_writes(vk::FALSE);
        gpu.points(commands, 3..4);
    });
    assert_eq!(texels, [6, !6, 0, 0]);
}

/// There are more states than a pipeline keeps kernels for, and the first comes again at the end.
#[test]
fn draws_keep_their_kernels_however_many_vertex_layouts_follow() {
    const LAYOUTS: u32 = 70;
    let gpu = Gpu::new();
    let device = ext::vertex_input_dynamic_state::Device::new(&gpu.instance, &gpu);
    let dynamic = &[Dynamic::VERTEX_INPUT_EXT];
    let pipeline = Points { dynamic, stride: Some(0), ..Points::of("given") }.build(&gpu);
    let vertices = gpu.buffer(100);
    vertices.write(&Vec::from_iter(100..200));
    let texels = gpu.paint(pipeline, |commands| unsafe {
        gpu.cmd_bind_vertex_buffers(commands, 0, &[vertices.handle], &[0]);
        let draw = |column, stride, word: u32| {
            let binding = vk::VertexInputBindingDescription2EXT::default().divisor(1);
            let attribute = vk::VertexInputAttributeDescription2EXT::default().format(COLOR);
            let attributes = [attribute.offset(4 * word)];
            device.cmd_set_vertex_input(commands, &[binding.stride(stride)], &attributes);
            gpu.points(commands, column..column + 1);
        };
        draw(0, 4, 1);
        draw(1, 40, 1);
        (2..=LAYOUTS).for_each(|word| draw(2, 0, word));
        draw(3, 8, 1);
    });
    assert_eq!(texels, [101, 111, 100 + LAYOUTS, 107]);
}

/// Records `work` under the condition that a word is not zero or, inverted, that it is.
pub fn under_condition(
    gpu: &Gpu,
    commands: vk::CommandBuffer,
    (word, is_inverted): (u32, bool),
    work: impl FnOnce(),
) {
    let device = ext::conditional_rendering::Device::new(&gpu.instance, gpu);
    let predicate = gpu.buffer(2);
    predicate.write(&[!word, word]);
    let mut info = vk::ConditionalRenderingBeginInfoEXT::default().buffer(predicate.handle);
    if is_inverted {
        info.flags = vk::ConditionalRenderingFlagsEXT::INVERTED;
    }
    unsafe { (device.fp().cmd_begin_conditional_rendering_ext)(commands, &info.offset(4)) };
    work();
    unsafe { (device.fp().cmd_end_conditional_rendering_ext)(commands) };
}

const CONDITIONS: [(u32, bool); 4] = [(0, false), (256, false), (0, true), (256, true)];

#[test]
fn a_condition_discards_draws_and_clears_of_attachments() {
    let gpu = Gpu::new();
    let pipeline = Points::of("1").build(&gpu);
    let clear = |commands, rect, word| {
        let attachment = vk::ClearAttachment {
            aspect_mask: vk::ImageAspectFlags::COLOR,
            color_attachment: 0,
            clear_value: clear_value(word),
        };
        let rect = vk::ClearRect { rect, base_array_layer: 0, layer_count: 1 };
        unsafe { gpu.cmd_clear_attachments(commands, &[attachment], &[rect]) };
    };
    let paint = |work: &dyn Fn(vk::CommandBuffer, u32)| {
        gpu.paint(pipeline, |commands| {
            clear(commands, AREA, 9);
            for (column, condition) in (0..).zip(CONDITIONS) {
                under_condition(&gpu, commands, condition, || work(commands, column));
            }
        })
    };
    assert_eq!(paint(&|commands, at| gpu.points(commands, at..at + 1)), [9, 1, 1, 9]);
    assert_eq!(paint(&|commands, at| clear(commands, columns(at as i32, 1), 2)), [9, 2, 2, 9]);
}

#[test]
fn a_condition_discards_dispatches_but_not_transfers() {
    let gpu = Gpu::new();
    let (count, filled) = (gpu.buffer(1), gpu.buffer(1));
    let kernel = gpu.kernel(&count, "void main() { data[0]++; }");
    let results = CONDITIONS.map(|condition| {
        count.write(&[0]);
        filled.write(&[0]);
        gpu.run(|commands| {
            under_condition(&gpu, commands, condition, || {
                gpu.dispatch(commands, &kernel, 1);
                gpu.fill(commands, &filled, 7);
            });
        });
        [count.read()[0], filled.read()[0]]
    });
    assert_eq!(results, [[0, 7], [1, 7], [1, 7], [0, 7]]);
}

#[test]
fn a_secondary_inherits_the_condition() {
    let gpu = Gpu::new();
    let count = gpu.buffer(1);
    let kernel = gpu.kernel(&count, "void main() { data[0]++; }");
    let mut inherited = vk::CommandBufferInheritanceConditionalRenderingInfoEXT::default()
        .conditional_rendering_enable(true);
    let inheritance = vk::CommandBufferInheritanceInfo::default().push_next(&mut inherited);
    let secondary = gpu.begin_inheriting(vk::CommandBufferLevel::SECONDARY, inheritance);
    gpu.dispatch(secondary, &kernel, 1);
    unsafe { gpu.end_command_buffer(secondary) }.unwrap();
    let counts = CONDITIONS.map(|condition| {
        gpu.run(|commands| {
            let execute = || unsafe { gpu.cmd_execute_commands(commands, &[secondary]) };
            under_condition(&gpu, commands, condition, execute);
        });
        count.read()[0]
    });
    assert_eq!(counts, [0, 1, 2, 2]);
}
