//! Reading what a rendering draws into, and pipelines whose attachments differ from its own.

use ash::vk;

use crate::canvas::{COLOR, Canvas, DEPTH, GRAPHICS, Points, rendering};
use crate::gpu::Gpu;
use crate::passes::pushed_set;
use crate::picture::GENERAL;

/// Clears `canvas` to 5, and draws points in overlapping columns with a barrier between them.
/// `fragment` reads the canvas through a descriptor of the given type.
fn draw_twice(
    gpu: &Gpu,
    canvas: &Canvas,
    (ty, layout): (vk::DescriptorType, vk::ImageLayout),
    flags: vk::PipelineCreateFlags,
    fragment: &str,
) -> Vec<u32> {
    let sets = &[pushed_set(gpu, ty)];
    let pipeline = Points { sets, fragment, ..Points::of("10") }
        .with_info(gpu, |info| gpu.graphics_pipeline(Default::default(), info.flags(flags)));
    let images = [vk::DescriptorImageInfo::default().image_view(canvas.view).image_layout(layout)];
    let write = vk::WriteDescriptorSet::default().descriptor_type(ty).image_info(&images);
    let barriers = [vk::MemoryBarrier2::default()
        .src_stage_mask(vk::PipelineStageFlags2::COLOR_ATTACHMENT_OUTPUT)
        .src_access_mask(vk::AccessFlags2::COLOR_ATTACHMENT_WRITE)
        .dst_stage_mask(vk::PipelineStageFlags2::FRAGMENT_SHADER)
        .dst_access_mask(vk::AccessFlags2::INPUT_ATTACHMENT_READ | vk::AccessFlags2::SHADER_READ)];
    let by_region = vk::DependencyInfo::default()
        .dependency_flags(vk::DependencyFlags::BY_REGION)
        .memory_barriers(&barriers);
    let pusher = ash::khr::push_descriptor::Device::new(&gpu.instance, gpu);
    gpu.run(|commands| unsafe {
        gpu.transition(commands, canvas.picture.image, GENERAL, layout);
        gpu.cmd_begin_rendering(commands, &rendering(&[canvas.cleared(5).image_layout(layout)]));
        gpu.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
        pusher.cmd_push_descriptor_set(commands, GRAPHICS, gpu.pipeline_layout(sets), 0, &[write]);
        gpu.points(commands, 0..2);
        gpu.cmd_pipeline_barrier2(commands, &by_region);
        gpu.points(commands, 1..3);
        gpu.cmd_end_rendering(commands);
        gpu.transition(commands, canvas.picture.image, layout, GENERAL);
    });
    gpu.texels(canvas.picture)
}

#[test]
fn an_input_attachment_has_the_clear_at_once_and_a_draw_after_a_barrier() {
    let gpu = Gpu::new();
    let fragment = "layout(input_attachment_index = 0, binding = 0) uniform usubpassInput own;
        void main() { color = value + subpassLoad(own).x; }";
    let input = (vk::DescriptorType::INPUT_ATTACHMENT, vk::ImageLayout::RENDERING_LOCAL_READ_KHR);
    let texels = draw_twice(&gpu, &gpu.canvas(COLOR), input, Default::default(), fragment);
    assert_eq!(texels, [15, 25, 15, 5]);
}

#[test]
fn a_feedback_loop_has_the_clear_at_once_and_a_draw_after_a_barrier() {
    let gpu = Gpu::new();
    let fragment = "
        #extension GL_EXT_samplerless_texture_functions : require
        layout(binding = 0) uniform utexture2D own;
        void main() { color = value + texelFetch(own, ivec2(gl_FragCoord.xy), 0).x; }";
    let layout = vk::ImageLayout::ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT;
    let flags = vk::PipelineCreateFlags::COLOR_ATTACHMENT_FEEDBACK_LOOP_EXT;
    let sampled = (vk::DescriptorType::SAMPLED_IMAGE, layout);
    let texels = draw_twice(&gpu, &gpu.canvas(COLOR), sampled, flags, fragment);
    assert_eq!(texels, [15, 25, 15, 5]);
}

#[test]
fn outputs_go_to_the_attachments_that_their_locations_are_mapped_to() {
    let gpu = Gpu::new();
    let device = ash::khr::dynamic_rendering_local_read::Device::new(&gpu.instance, &gpu);
    let fragment = "layout(location = 1) out uint second; void main() { color = 1; second = 2; }";
    let mapping =
        vk::RenderingAttachmentLocationInfoKHR::default().color_attachment_locations(&[1]);
    let pipeline = Points { fragment, ..Points::of("0") }.with_info(&gpu, |info| {
        gpu.graphics_pipeline(Default::default(), info.push_next(&mut { mapping }))
    });
    let texels = gpu.paint(pipeline, |commands| {
        unsafe { (device.fp().cmd_set_rendering_attachment_locations_khr)(commands, &mapping) };
        gpu.points(commands, 1..2);
    });
    assert_eq!(texels, [0, 2, 0, 0]);
}

#[test]
fn a_depth_test_passes_only_while_its_attachment_is_missing() {
    let gpu = Gpu::new();
    let pipeline = Points { depth_format: DEPTH, ..Points::of("1") }.with_info(&gpu, |info| {
        let never = vk::PipelineDepthStencilStateCreateInfo::default().depth_test_enable(true);
        gpu.graphics_pipeline(Default::default(), info.depth_stencil_state(&never))
    });
    let (canvases, depth) = ([gpu.canvas(COLOR), gpu.canvas(COLOR)], gpu.canvas(DEPTH));
    let (colors, depth) = (canvases.each_ref().map(|it| [it.cleared(0)]), depth.cleared(0));
    gpu.run(|commands| unsafe {
        gpu.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
        for info in [rendering(&colors[0]), rendering(&colors[1]).depth_attachment(&depth)] {
            gpu.cmd_begin_rendering(commands, &info);
            gpu.points(commands, 0..2);
            gpu.cmd_end_rendering(commands);
        }
    });
    assert_eq!(canvases.map(|it| gpu.texels(it.picture)), [[1, 1, 0, 0], [0; 4]]);
}
