//! Creating graphics pipelines, and drawing with too little bound.

use std::ptr::dangling;

use ash::vk::{self, DynamicState as Dynamic, PipelineCreationFeedbackFlags as Feedback};

use crate::canvas::{AREA, COLOR, GRAPHICS, Points, VIEWPORT, rendering};
use crate::gpu::Gpu;
use crate::kernel::stage_spirv;

#[test]
fn pointers_that_vulkan_ignores_are_not_followed() {
    let gpu = Gpu::new();
    let dynamic = &[Dynamic::VIEWPORT, Dynamic::SCISSOR];
    let [drawing, discarding] =
        Points { dynamic, ..Points::of("1") }.with_info(&gpu, |mut info| {
            let mut viewport = unsafe { *info.p_viewport_state };
            (viewport.p_viewports, viewport.p_scissors) = (dangling(), dangling());
            (info.p_tessellation_state, info.p_depth_stencil_state) = (dangling(), dangling());
            let drawing = gpu.graphics_pipeline(Default::default(), info.viewport_state(&viewport));

            let discard = unsafe { *info.p_rasterization_state }.rasterizer_discard_enable(true);
            (info.p_viewport_state, info.p_multisample_state) = (dangling(), dangling());
            info.p_color_blend_state = dangling();
            [drawing, gpu.graphics_pipeline(Default::default(), info.rasterization_state(&discard))]
        });
    let texels = gpu.paint(drawing, |commands| unsafe {
        gpu.cmd_set_viewport(commands, 0, &[VIEWPORT]);
        gpu.cmd_set_scissor(commands, 0, &[AREA]);
        gpu.points(commands, 0..1);
        gpu.cmd_bind_pipeline(commands, GRAPHICS, discarding);
        gpu.points(commands, 0..4);
    });
    assert_eq!(texels, [1, 0, 0, 0]);
}

#[test]
fn pipelines_share_cached_code_but_keep_their_own_state() {
    let gpu = Gpu::new();
    let cache = unsafe { gpu.create_pipeline_cache(&Default::default(), None) };
    let cache = gpu.own(cache, ash::Device::destroy_pipeline_cache);
    let build = |value, stride| {
        let mut feedback = vk::PipelineCreationFeedback::default();
        let pipeline =
            Points { stride: Some(stride), ..Points::of(value) }.with_info(&gpu, |info| {
                let mut request = vk::PipelineCreationFeedbackCreateInfo::default()
                    .pipeline_creation_feedback(&mut feedback);
                gpu.graphics_pipeline(cache, info.push_next(&mut request))
            });
        (pipeline, feedback.flags.contains(Feedback::APPLICATION_PIPELINE_CACHE_HIT))
    };
    let built = [build("given", 4), build("given", 8), build("given + 1", 4)];
    assert_eq!(built.map(|(_, hit)| hit), [false, true, false]);

    let vertices = gpu.buffer(8);
    vertices.write(&[1, 2, 3, 4, 5, 6, 7, 8]);
    let texels = gpu.paint(built[1].0, |commands| unsafe {
        gpu.cmd_bind_vertex_buffers(commands, 0, &[vertices.handle], &[0]);
        gpu.points(commands, 0..4);
    });
    assert_eq!(texels, [1, 3, 5, 7]);
}

#[test]
fn a_tessellation_shader_without_the_other_is_refused() {
    let gpu = Gpu::new();
    let control = stage_spirv("tesc", "layout(vertices = 1) out; void main() {}");
    let control = gpu.stage(vk::ShaderStageFlags::TESSELLATION_CONTROL, &control);
    Points::of("1").with_info(&gpu, |info| unsafe {
        let stages = [*info.p_stages, control];
        let made = gpu.create_graphics_pipelines(Default::default(), &[info.stages(&stages)], None);
        assert_eq!(made.unwrap_err().0, [vk::Pipeline::null()]);
    });
    gpu.messages.expect("one tessellation shader lacks the other");
}

#[test]
fn a_draw_with_too_little_bound_fails_when_recording_ends() {
    let gpu = Gpu::new();
    let (canvas, pipeline) = (gpu.canvas(COLOR), Points::of("1").build(&gpu));
    for (pipeline, message) in
        [(None, "neither a graphics pipeline"), (Some(pipeline), "no index buffer")]
    {
        let commands = gpu.begin(vk::CommandBufferLevel::PRIMARY);
        unsafe {
            gpu.cmd_begin_rendering(commands, &rendering(&[canvas.cleared(0)]));
            if let Some(pipeline) = pipeline {
                gpu.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
            }
            gpu.cmd_draw_indexed(commands, 1, 1, 0, 0, 0);
            gpu.cmd_end_rendering(commands);
            assert_eq!(gpu.end_command_buffer(commands), Err(vk::Result::ERROR_UNKNOWN));
        }
        gpu.messages.expect(message);
    }
}
