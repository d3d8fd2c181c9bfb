//! Draw commands, vertex and index buffers, and dynamic state.

use ash::ext;
use ash::vk::{self, DynamicState as Dynamic};

use crate::canvas::{COLOR, DEPTH, GRAPHICS, Points, VIEWPORT, columns, rendering};
use crate::gpu::{Buffer, Gpu};

/// Its digits are 1, the draw, the instance and the base vertex.
const PARAMETERS: &str = "1000 + 100 * gl_DrawID + 10 * gl_InstanceIndex + gl_BaseVertex";

fn holding(gpu: &Gpu, words: &[u32]) -> Buffer {
    let buffer = gpu.buffer(words.len());
    buffer.write(words);
    buffer
}

#[test]
fn direct_draws_give_shaders_their_parameters() {
    let gpu = Gpu::new();
    let indices = holding(&gpu, &[9, 1 << 16 | 9]);
    let texels = gpu.paint(Points::of(PARAMETERS).build(&gpu), |commands| unsafe {
        gpu.cmd_draw(commands, 1, 2, 1, 5);
        gpu.cmd_bind_index_buffer(commands, indices.handle, 4, vk::IndexType::UINT16);
        gpu.cmd_draw_indexed(commands, 1, 1, 1, 2, 7);
    });
    assert_eq!(texels, [0, 1061, 0, 1072]);
}

#[test]
fn indirect_draws_follow_their_stride_and_the_lower_count() {
    let gpu = Gpu::new();
    let pipeline = Points::of(PARAMETERS).build(&gpu);
    let (indices, two) = (holding(&gpu, &[0, 1]), holding(&gpu, &[0, 2]));
    let plain = holding(&gpu, &[[1, 1, 0, 4, 9], [1, 1, 1, 5, 9], [1, 1, 2, 6, 9]].concat());
    let indexed = holding(&gpu, &[[1, 1, 0, 1, 4], [1, 1, 1, 2, 5], [1, 1, 0, 0, 6]].concat());
    let paint = |draw: &dyn Fn(vk::CommandBuffer)| {
        gpu.paint(pipeline, |commands| unsafe {
            gpu.cmd_bind_index_buffer(commands, indices.handle, 0, vk::IndexType::UINT32);
            draw(commands);
        })
    };
    unsafe {
        let texels = paint(&|commands| gpu.cmd_draw_indirect(commands, plain.handle, 0, 3, 20));
        assert_eq!(texels, [1040, 1151, 1262, 0]);
        let texels = paint(&|commands| {
            gpu.cmd_draw_indirect_count(commands, plain.handle, 0, two.handle, 4, 1, 20);
        });
        assert_eq!(texels, [1040, 0, 0, 0]);
        let texels =
            paint(&|commands| gpu.cmd_draw_indexed_indirect(commands, indexed.handle, 20, 2, 20));
        assert_eq!(texels, [1160, 0, 0, 1052]);
        let texels = paint(&|commands| {
            gpu.cmd_draw_indexed_indirect_count(commands, indexed.handle, 0, two.handle, 4, 3, 20);
        });
        assert_eq!(texels, [0, 1041, 0, 1152]);
    }
}

#[test]
fn multiple_draws_are_numbered_and_may_share_a_vertex_offset() {
    let gpu = Gpu::new();
    let device = ext::multi_draw::Device::new(&gpu.instance, &gpu);
    let indices = holding(&gpu, &[0, 1]);
    let plain = [1, 0].map(|first_vertex| vk::MultiDrawInfoEXT { first_vertex, vertex_count: 1 });
    let indexed = [0, 1].map(|first_index| vk::MultiDrawIndexedInfoEXT {
        first_index,
        index_count: 1,
        vertex_offset: 0,
    });
    let texels = gpu.paint(Points::of(PARAMETERS).build(&gpu), |commands| unsafe {
        (device.fp().cmd_draw_multi_ext)(commands, 2, plain.as_ptr(), 1, 3, 8);
        gpu.cmd_bind_index_buffer(commands, indices.handle, 0, vk::IndexType::UINT32);
        (device.fp().cmd_draw_multi_indexed_ext)(commands, 2, indexed.as_ptr(), 1, 4, 12, &2);
    });
    assert_eq!(texels, [1130, 1031, 1042, 1142]);
}

#[test]
fn a_vertex_buffer_has_its_dynamic_stride_and_ends_at_its_bound_size() {
    let gpu = Gpu::new();
    let dynamic = &[Dynamic::VERTEX_INPUT_BINDING_STRIDE];
    let pipeline = Points { stride: Some(4), dynamic, ..Points::of("given + 100") }.build(&gpu);
    let vertices = [holding(&gpu, &[1, 2, 3, 4, 5, 6, 7, 8]).handle];
    let texels = gpu.paint(pipeline, |commands| unsafe {
        gpu.cmd_bind_vertex_buffers2(commands, 0, &vertices, &[4], Some(&[20]), Some(&[8]));
        gpu.points(commands, 0..4);
    });
    assert_eq!(texels, [102, 104, 106, 100]);
}

#[test]
fn each_draw_sees_the_state_of_its_own_moment() {
    let gpu = Gpu::new();
    let dynamic = &[Dynamic::VIEWPORT, Dynamic::SCISSOR];
    let (moving, fixed) = (Points { dynamic, ..Points::of("1") }, Points::of("2"));
    let texels = gpu.paint(moving.build(&gpu), |commands| unsafe {
        gpu.cmd_set_viewport(commands, 0, &[VIEWPORT]);
        gpu.cmd_set_scissor(commands, 0, &[columns(2, 1)]);
        gpu.points(commands, 0..4);
        gpu.cmd_set_viewport(commands, 0, &[VIEWPORT.x(-1.0)]);
        gpu.cmd_set_scissor(commands, 0, &[columns(0, 2)]);
        gpu.points(commands, 1..2);
        gpu.cmd_bind_pipeline(commands, GRAPHICS, fixed.build(&gpu));
        gpu.points(commands, 3..4);
    });
    assert_eq!(texels, [1, 0, 1, 2]);
}

#[test]
fn the_depth_test_and_discarding_can_change_between_draws() {
    let gpu = Gpu::new();
    let dynamic = &[
        Dynamic::DEPTH_TEST_ENABLE,
        Dynamic::DEPTH_WRITE_ENABLE,
        Dynamic::DEPTH_COMPARE_OP,
        Dynamic::RASTERIZER_DISCARD_ENABLE,
    ];
    let pipeline = Points { dynamic, depth_format: DEPTH, ..Points::of("1") }.build(&gpu);
    let (color, depth) = (gpu.canvas(COLOR), gpu.canvas(DEPTH));
    let (colors, cleared) = ([color.cleared(0)], depth.cleared(1f32.to_bits()));
    let (less, greater) = (vk::CompareOp::LESS, vk::CompareOp::GREATER);
    let draws =
        [(false, greater, false), (true, greater, false), (true, less, false), (true, less, true)];
    gpu.run(|commands| unsafe {
        gpu.cmd_begin_rendering(commands, &rendering(&colors).depth_attachment(&cleared));
        gpu.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
        gpu.cmd_set_depth_write_enable(commands, true);
        for (column, (tests, compare, discards)) in (0..).zip(draws) {
            gpu.cmd_set_depth_test_enable(commands, tests);
            gpu.cmd_set_depth_compare_op(commands, compare);
            gpu.cmd_set_rasterizer_discard_enable(commands, discards);
            gpu.points(commands, column..column + 1);
        }
        gpu.cmd_end_rendering(commands);
    });
    assert_eq!(gpu.texels(color.picture), [1, 0, 1, 0]);
    assert_eq!(gpu.texels(depth.picture), [1.0, 1.0, 0.5, 1.0].map(f32::to_bits));
}
