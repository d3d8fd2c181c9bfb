//! The `vkCmd*` entry points that set dynamic state and bind vertex buffers.

use ash::vk::{self, StencilFaceFlags as Faces};

use super::state::{Values, items};
use crate::icd::buffer::Buffer;
use crate::icd::command::CommandBuffer;
use crate::icd::error::Result;
use crate::icd::ffi::{Count, Objects, Ref, Valid};
use crate::raster::{DepthBias, MAX_VERTEX_INPUTS, MAX_VIEWPORTS, StencilOps};

fn try_set(commands: &CommandBuffer, change: impl FnOnce(&mut Values) -> Result<()>) {
    commands.record_with(|recorder| change(recorder.graphics.values_mut()));
}

fn set(commands: &CommandBuffer, change: impl FnOnce(&mut Values)) {
    try_set(commands, |values| {
        change(values);
        Ok(())
    });
}

/// Commands that set one field of [`Values`]. A row is `command(parameter) => field = value`.
macro_rules! setters {
    ($($name:ident($($parameter:ident: $ty:ty),+) => $($field:ident).+ = $value:expr;)*) => {$(
        pub fn $name(commands: Ref<CommandBuffer>, $($parameter: $ty),+) {
            set(&commands, |values| values.$($field).+ = $value);
        }
    )*};
}

setters! {
    set_line_width(width: f32) => draw.line_width = width;
    set_depth_bias(constant: f32, clamp: f32, slope: f32) =>
        depth_bias = DepthBias { constant, clamp, slope };
    set_depth_bias_enable(on: bool) => biases_depth = on;
    set_blend_constants(constants: Valid<[f32; 4]>) => draw.blend_constants = *constants;
    set_depth_bounds(min: f32, max: f32) => draw.depth_bounds = [min, max];
    set_cull_mode(mode: vk::CullModeFlags) => draw.cull_mode = mode;
    set_front_face(face: vk::FrontFace) => draw.front_face = face;
    set_primitive_topology(topology: vk::PrimitiveTopology) => draw.topology = topology;
    set_primitive_restart_enable(on: bool) => draw.restarts_primitives = on;
    set_rasterizer_discard_enable(on: bool) => draw.discards_primitives = on;
    set_depth_test_enable(on: bool) => draw.depth_stencil.tests_depth = on;
    set_depth_write_enable(on: bool) => draw.depth_stencil.writes_depth = on;
    set_depth_compare_op(op: vk::CompareOp) => draw.depth_stencil.depth_compare = op;
    set_depth_bounds_test_enable(on: bool) => draw.depth_stencil.tests_bounds = on;
    set_stencil_test_enable(on: bool) => draw.depth_stencil.tests_stencil = on;
}

pub fn set_viewport(commands: Ref<CommandBuffer>, first: u32, _: Count, given: &[vk::Viewport]) {
    try_set(&commands, |values| {
        let viewports = items(&mut values.draw.viewports, first, given.len(), MAX_VIEWPORTS)?;
        viewports.iter_mut().zip(given).for_each(|(viewport, &given)| *viewport = given.into());
        Ok(())
    });
}

pub fn set_viewport_with_count(commands: Ref<CommandBuffer>, count: Count, given: &[vk::Viewport]) {
    set(&commands, |values| values.draw.viewports.clear());
    set_viewport(commands, 0, count, given);
}

pub fn set_scissor(commands: Ref<CommandBuffer>, first: u32, _: Count, given: &[vk::Rect2D]) {
    try_set(&commands, |values| {
        items(&mut values.draw.scissors, first, given.len(), MAX_VIEWPORTS)?.copy_from_slice(given);
        Ok(())
    });
}

pub fn set_scissor_with_count(commands: Ref<CommandBuffer>, count: Count, given: &[vk::Rect2D]) {
    set(&commands, |values| values.draw.scissors.clear());
    set_scissor(commands, 0, count, given);
}

pub fn set_stencil_compare_mask(commands: Ref<CommandBuffer>, faces: Faces, mask: u32) {
    set_faces(&commands, faces, |values, at| values.draw.stencil_values[at].compare_mask = mask);
}

pub fn set_stencil_write_mask(commands: Ref<CommandBuffer>, faces: Faces, mask: u32) {
    set_faces(&commands, faces, |values, at| values.draw.stencil_values[at].write_mask = mask);
}

pub fn set_stencil_reference(commands: Ref<CommandBuffer>, faces: Faces, value: u32) {
    set_faces(&commands, faces, |values, at| values.draw.stencil_values[at].reference = value);
}

pub fn set_stencil_op(
    commands: Ref<CommandBuffer>,
    faces: Faces,
    fail: vk::StencilOp,
    pass: vk::StencilOp,
    depth_fail: vk::StencilOp,
    compare: vk::CompareOp,
) {
    let ops = StencilOps { fail, pass, depth_fail, compare };
    set_faces(&commands, faces, |values, at| values.draw.depth_stencil.stencil_ops[at] = ops);
}

/// Calls `change` with 0 for the front and 1 for the back.
fn set_faces(commands: &CommandBuffer, faces: Faces, change: impl Fn(&mut Values, usize)) {
    set(commands, |values| {
        for (at, face) in [Faces::FRONT, Faces::BACK].into_iter().enumerate() {
            if faces.contains(face) {
                change(values, at);
            }
        }
    });
}

pub fn bind_vertex_buffers(
    commands: Ref<CommandBuffer>,
    first: u32,
    count: Count,
    buffers: Objects<Buffer>,
    offsets: &[u64],
) {
    bind_vertex_buffers2(commands, first, count, buffers, offsets, &[], &[]);
}

pub fn bind_vertex_buffers2(
    commands: Ref<CommandBuffer>,
    first: u32,
    _: Count,
    buffers: Objects<Buffer>,
    offsets: &[u64],
    sizes: &[u64],
    strides: &[u64],
) {
    try_set(&commands, |values| {
        let bound =
            items(&mut values.draw.vertex_buffers, first, offsets.len(), MAX_VERTEX_INPUTS)?;
        for (at, (bound, buffer)) in bound.iter_mut().zip(buffers.iter_nullable()).enumerate() {
            let size = sizes.get(at).copied().unwrap_or(vk::WHOLE_SIZE);
            bound.bytes = buffer.map(|it| it.slice(offsets[at], size).span()).unwrap_or_default();
            bound.stride = strides.get(at).map_or(bound.stride, |&stride| stride as u32);
        }
        Ok(())
    });
}
