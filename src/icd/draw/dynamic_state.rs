//! The `vkCmd*` entry points that set dynamic state.

use ash::vk::{self, FALSE, StencilFaceFlags as Faces};

use super::state::GraphicsState;
use super::values::{depth_bias, items, sample_locations, set_attachments};
use crate::icd::command::CommandBuffer;
use crate::icd::error::Result;
use crate::icd::ffi::{Count, Ref, Unused, Valid};
use crate::raster::{AdvancedBlend, DrawState, LineStipple, MAX_VIEWPORTS, StencilOps};

fn try_set(commands: &CommandBuffer, change: impl FnOnce(&mut GraphicsState) -> Result<()>) {
    commands.record_with(|recorder| change(&mut recorder.graphics));
}

fn set(commands: &CommandBuffer, change: impl FnOnce(&mut GraphicsState)) {
    try_set(commands, |state| {
        change(state);
        Ok(())
    });
}

/// Commands that set one field of what `$values` returns: `command(parameter) => field = value`.
macro_rules! setters {
    ($values:ident: $(
        $name:ident($($parameter:tt: $ty:ty),+) => $($field:ident).+ = $value:expr;
    )*) => {$(
        pub fn $name(commands: Ref<CommandBuffer>, $($parameter: $ty),+) {
            set(&commands, |state| state.$values().$($field).+ = $value);
        }
    )*};
}

setters! { draw_mut:
    set_patch_control_points(count: u32) => patch_points = count;
    set_domain_origin(origin: vk::TessellationDomainOrigin) => domain_origin = origin;
    set_rasterization_stream(stream: u32) => rasterization_stream = stream;
    set_depth_clip_negative_one_to_one(on: bool) => has_signed_depth = on;
    set_line_stipple_enable(on: bool) => stipples_lines = on;
    set_line_width(width: f32) => line_width = width;
    set_line_stipple(factor: u32, pattern: u16) => line_stipple = LineStipple { factor, pattern };
    set_depth_bias(constant: f32, clamp: f32, slope: f32) =>
        depth_bias = depth_bias([constant, clamp, slope], None);
    set_depth_bias2(info: Valid<vk::DepthBiasInfoEXT>) => depth_bias = depth_bias(
        [info.depth_bias_constant_factor, info.depth_bias_clamp, info.depth_bias_slope_factor],
        info.next(),
    );
    set_depth_bias_enable(on: bool) => biases_depth = on;
    set_blend_constants(constants: Valid<[f32; 4]>) => blend_constants = *constants;
    set_depth_bounds(min: f32, max: f32) => depth_bounds = [min, max];
    set_cull_mode(mode: vk::CullModeFlags) => cull_mode = mode;
    set_front_face(face: vk::FrontFace) => front_face = face;
    set_primitive_restart_enable(on: bool) => restarts_primitives = on;
    set_rasterizer_discard_enable(on: bool) => discards_primitives = on;
    set_depth_test_enable(on: bool) => depth_stencil.tests_depth = on;
    set_depth_write_enable(on: bool) => depth_stencil.writes_depth = on;
    set_depth_compare_op(op: vk::CompareOp) => depth_stencil.depth_compare = op;
    set_depth_bounds_test_enable(on: bool) => depth_stencil.tests_bounds = on;
    set_stencil_test_enable(on: bool) => depth_stencil.tests_stencil = on;
}

pub fn set_primitive_topology(commands: Ref<CommandBuffer>, topology: vk::PrimitiveTopology) {
    set(&commands, |state| state.set_topology(topology));
}

/// Shader objects bring the commands of all states, even those of extensions that the driver lacks. No draw
/// can depend on such a state.
pub fn set_absent(_: Ref<CommandBuffer>) {}

/// The rasteriser finds feedback loops by itself, from the descriptors of each draw.
pub fn set_feedback_loop_enable(_: Ref<CommandBuffer>, _: Unused<vk::ImageAspectFlags>) {}

setters! { code_mut:
    set_polygon_mode(mode: vk::PolygonMode) => polygon_mode = mode;
    set_provoking_vertex_mode(mode: vk::ProvokingVertexModeEXT) => provoking_vertex = mode;
    set_line_mode(mode: vk::LineRasterizationModeKHR) => line_mode = mode;
    set_depth_clamp_enable(on: bool) => clamps_depth = on;
    set_depth_clip_enable(on: bool) => clips_depth = Some(on);
    set_rasterization_samples(count: vk::SampleCountFlags) => samples = Some(count);
    set_sample_mask(_: Unused<vk::SampleCountFlags>, mask: Option<Valid<u32>>) =>
        masked_samples = mask.map_or(0, |mask| !*mask);
    set_sample_locations_enable(on: bool) => has_custom_locations = on;
    set_sample_locations(info: Valid<vk::SampleLocationsInfoEXT>) =>
        sample_locations = sample_locations(info);
    set_alpha_to_coverage_enable(on: bool) => alpha_to_coverage = on;
    set_alpha_to_one_enable(on: bool) => alpha_to_one = on;
    set_logic_op_enable(on: bool) => applies_logic_op = on;
    set_logic_op(op: vk::LogicOp) => logic_op = op;
}

pub fn set_viewport(commands: Ref<CommandBuffer>, first: u32, _: Count, given: &[vk::Viewport]) {
    try_set(&commands, |state| {
        let viewports = items(&mut state.draw_mut().viewports, first, given.len(), MAX_VIEWPORTS)?;
        viewports.iter_mut().zip(given).for_each(|(viewport, &given)| *viewport = given.into());
        Ok(())
    });
}

pub fn set_viewport_with_count(commands: Ref<CommandBuffer>, count: Count, given: &[vk::Viewport]) {
    set(&commands, |state| state.draw_mut().viewports.clear());
    set_viewport(commands, 0, count, given);
}

pub fn set_scissor(commands: Ref<CommandBuffer>, first: u32, _: Count, given: &[vk::Rect2D]) {
    try_set(&commands, |state| {
        let scissors = items(&mut state.draw_mut().scissors, first, given.len(), MAX_VIEWPORTS)?;
        scissors.copy_from_slice(given);
        Ok(())
    });
}

pub fn set_scissor_with_count(commands: Ref<CommandBuffer>, count: Count, given: &[vk::Rect2D]) {
    set(&commands, |state| state.draw_mut().scissors.clear());
    set_scissor(commands, 0, count, given);
}

pub fn set_stencil_compare_mask(commands: Ref<CommandBuffer>, faces: Faces, mask: u32) {
    set_faces(&commands, faces, |draw, at| draw.stencil_values[at].compare_mask = mask);
}

pub fn set_stencil_write_mask(commands: Ref<CommandBuffer>, faces: Faces, mask: u32) {
    set_faces(&commands, faces, |draw, at| draw.stencil_values[at].write_mask = mask);
}

pub fn set_stencil_reference(commands: Ref<CommandBuffer>, faces: Faces, value: u32) {
    set_faces(&commands, faces, |draw, at| draw.stencil_values[at].reference = value);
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
    set_faces(&commands, faces, |draw, at| draw.depth_stencil.stencil_ops[at] = ops);
}

/// Calls `change` with 0 for the front and 1 for the back.
fn set_faces(commands: &CommandBuffer, faces: Faces, change: impl Fn(&mut DrawState, usize)) {
    set(commands, |state| {
        for (at, face) in [Faces::FRONT, Faces::BACK].into_iter().enumerate() {
            if faces.contains(face) {
                change(state.draw_mut(), at);
            }
        }
    });
}

pub fn set_color_blend_enable(commands: Ref<CommandBuffer>, first: u32, _: Count, given: &[u32]) {
    let blends = given.iter().map(|&on| on != FALSE);
    try_set(&commands, |state| set_attachments(&mut state.code_mut().blends, first, blends));
}

pub fn set_color_blend_equation(
    commands: Ref<CommandBuffer>,
    first: u32,
    _: Count,
    given: &[vk::ColorBlendEquationEXT],
) {
    let given = given.iter().copied();
    try_set(&commands, |state| {
        set_attachments(&mut state.code_mut().advanced_blends, first, given.clone().map(|_| None))?;
        set_attachments(&mut state.code_mut().equations, first, given)
    });
}

pub fn set_color_blend_advanced(
    commands: Ref<CommandBuffer>,
    first: u32,
    _: Count,
    given: &[vk::ColorBlendAdvancedEXT],
) {
    let given = given.iter().map(|it| {
        let is_premultiplied = [it.src_premultiplied, it.dst_premultiplied].map(|on| on != FALSE);
        Some(AdvancedBlend {
            op: it.advanced_blend_op,
            is_premultiplied,
            overlap: it.blend_overlap,
        })
    });
    try_set(&commands, |state| {
        set_attachments(&mut state.code_mut().advanced_blends, first, given)
    });
}

pub fn set_color_write_mask(
    commands: Ref<CommandBuffer>,
    first: u32,
    _: Count,
    given: &[vk::ColorComponentFlags],
) {
    let given = given.iter().copied();
    try_set(&commands, |state| set_attachments(&mut state.code_mut().write_masks, first, given));
}

pub fn set_color_write_enable(commands: Ref<CommandBuffer>, _: Count, given: &[u32]) {
    let skips = given.iter().map(|&on| on == FALSE);
    try_set(&commands, |state| set_attachments(&mut state.code_mut().skips_writes, 0, skips));
}

/// Only shader objects need them: a pipeline must repeat its locations.
pub fn set_attachment_locations(
    commands: Ref<CommandBuffer>,
    info: Valid<vk::RenderingAttachmentLocationInfoKHR>,
) {
    try_set(&commands, |state| state.set_locations(info));
}

/// An input attachment is read through its descriptor.
pub fn set_input_attachment_indices(
    _: Ref<CommandBuffer>,
    _: Unused<*const vk::RenderingInputAttachmentIndexInfoKHR>,
) {
}
