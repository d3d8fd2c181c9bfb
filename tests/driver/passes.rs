//! Dynamic rendering, and the render passes that are lowered to it.

use ash::vk::{self, RenderingFlags};

use crate::canvas::{
    AREA, COLOR, Canvas, DEPTH, GRAPHICS, Points, WIDTH, clear_value, columns, rendering,
};
use crate::gpu::Gpu;
use crate::picture::{GENERAL, picture_info};

const ONE_SAMPLE: vk::SampleCountFlags = vk::SampleCountFlags::TYPE_1;
const INLINE: vk::SubpassContents = vk::SubpassContents::INLINE;

#[test]
fn clears_stay_inside_their_area_and_layers() {
    let gpu = Gpu::new();
    let canvas = gpu.canvas_with(COLOR, 2, ONE_SAMPLE);
    let clear = vk::ClearAttachment::default()
        .aspect_mask(vk::ImageAspectFlags::COLOR)
        .clear_value(clear_value(3));
    let rect = vk::ClearRect { rect: columns(2, 1), base_array_layer: 1, layer_count: 1 };
    gpu.run(|commands| unsafe {
        gpu.cmd_begin_rendering(commands, &rendering(&[canvas.cleared(1)]).layer_count(2));
        gpu.cmd_end_rendering(commands);
        gpu.barrier(commands);
        let colors = [canvas.cleared(2)];
        let info = rendering(&colors).render_area(columns(1, 2)).layer_count(2);
        gpu.cmd_begin_rendering(commands, &info);
        gpu.cmd_clear_attachments(commands, &[clear], &[rect]);
        gpu.cmd_end_rendering(commands);
    });
    assert_eq!(gpu.texels(canvas.picture), [1, 2, 2, 1, 1, 2, 3, 1]);
}

#[test]
fn a_suspended_rendering_is_cleared_once_and_may_go_on_in_a_secondary() {
    let gpu = Gpu::new();
    let (first, second) = (Points::of("1").build(&gpu), Points::of("2").build(&gpu));
    let canvas = gpu.canvas(COLOR);
    let colors = [canvas.cleared(9)];
    let part = |flags| rendering(&colors).flags(flags);
    let secondary = gpu.begin(vk::CommandBufferLevel::SECONDARY);
    unsafe {
        let flags = RenderingFlags::RESUMING | RenderingFlags::SUSPENDING;
        gpu.cmd_begin_rendering(secondary, &part(flags));
        gpu.cmd_bind_pipeline(secondary, GRAPHICS, second);
        gpu.points(secondary, 1..2);
        gpu.cmd_end_rendering(secondary);
        gpu.end_command_buffer(secondary).unwrap();
    }
    gpu.run(|commands| unsafe {
        let draw = |flags, column: u32| {
            gpu.cmd_begin_rendering(commands, &part(flags));
            gpu.cmd_bind_pipeline(commands, GRAPHICS, first);
            gpu.points(commands, column..column + 1);
            gpu.cmd_end_rendering(commands);
        };
        draw(RenderingFlags::SUSPENDING, 0);
        gpu.cmd_execute_commands(commands, &[secondary]);
        draw(RenderingFlags::RESUMING, 2);
    });
    assert_eq!(gpu.texels(canvas.picture), [1, 2, 1, 9]);
}

#[test]
fn attachments_that_are_not_stored_are_still_resolved() {
    let gpu = Gpu::new();
    let (color, depth) = (gpu.canvas(COLOR), gpu.canvas(DEPTH));
    let resolved = |format, word, target: &Canvas, mode| {
        gpu.canvas_with(format, 1, vk::SampleCountFlags::TYPE_4)
            .cleared(word)
            .store_op(vk::AttachmentStoreOp::DONT_CARE)
            .resolve_mode(mode)
            .resolve_image_view(target.view)
            .resolve_image_layout(GENERAL)
    };
    let colors = [resolved(COLOR, 7, &color, vk::ResolveModeFlags::SAMPLE_ZERO)];
    let depths = resolved(DEPTH, 0.25f32.to_bits(), &depth, vk::ResolveModeFlags::MAX);
    gpu.run(|commands| unsafe {
        gpu.cmd_begin_rendering(commands, &rendering(&colors).depth_attachment(&depths));
        gpu.cmd_end_rendering(commands);
    });
    assert_eq!(
        (gpu.texels(color.picture), gpu.texels(depth.picture)),
        (vec![7; 4], vec![0.25f32.to_bits(); 4])
    );
}

fn cleared_attachment(store: vk::AttachmentStoreOp) -> vk::AttachmentDescription {
    vk::AttachmentDescription::default()
        .format(COLOR)
        .samples(ONE_SAMPLE)
        .load_op(vk::AttachmentLoadOp::CLEAR)
        .store_op(store)
        .initial_layout(GENERAL)
        .final_layout(GENERAL)
}

fn references(attachment: u32) -> [vk::AttachmentReference; 1] {
    [vk::AttachmentReference { attachment, layout: GENERAL }]
}

/// A pass whose second subpass depends on the first.
fn render_pass(gpu: &Gpu, info: vk::RenderPassCreateInfo) -> vk::RenderPass {
    let dependencies = [vk::SubpassDependency::default()
        .dst_subpass(1)
        .src_stage_mask(vk::PipelineStageFlags::ALL_GRAPHICS)
        .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
        .dst_stage_mask(vk::PipelineStageFlags::ALL_GRAPHICS)
        .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)];
    let pass = unsafe { gpu.create_render_pass(&info.dependencies(&dependencies), None) };
    gpu.own(pass, ash::Device::destroy_render_pass)
}

/// Creates the framebuffer, and returns what begins `pass` on it.
fn begin_info(
    gpu: &Gpu,
    pass: vk::RenderPass,
    info: vk::FramebufferCreateInfo,
) -> vk::RenderPassBeginInfo<'static> {
    let info = info.render_pass(pass).width(WIDTH).height(1).layers(1);
    let framebuffer =
        gpu.own(unsafe { gpu.create_framebuffer(&info, None) }, ash::Device::destroy_framebuffer);
    vk::RenderPassBeginInfo::default().render_pass(pass).framebuffer(framebuffer).render_area(AREA)
}

/// A set of one pushed descriptor, for a fragment shader.
pub fn pushed_set(gpu: &Gpu, ty: vk::DescriptorType) -> vk::DescriptorSetLayout {
    let bindings = [vk::DescriptorSetLayoutBinding::default()
        .descriptor_type(ty)
        .descriptor_count(1)
        .stage_flags(vk::ShaderStageFlags::FRAGMENT)];
    let info = vk::DescriptorSetLayoutCreateInfo::default()
        .flags(vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR)
        .bindings(&bindings);
    let set = unsafe { gpu.create_descriptor_set_layout(&info, None) };
    gpu.own(set, ash::Device::destroy_descriptor_set_layout)
}

#[test]
fn a_subpass_reads_what_the_one_before_cleared_and_drew() {
    let gpu = Gpu::new();
    let attachments =
        [vk::AttachmentStoreOp::DONT_CARE, vk::AttachmentStoreOp::STORE].map(cleared_attachment);
    let (between, last) = (references(0), references(1));
    let subpasses = [
        vk::SubpassDescription::default().color_attachments(&between),
        vk::SubpassDescription::default().input_attachments(&between).color_attachments(&last),
    ];
    let pass = render_pass(
        &gpu,
        vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses),
    );

    let sets = &[pushed_set(&gpu, vk::DescriptorType::INPUT_ATTACHMENT)];
    let fragment = "layout(input_attachment_index = 0, binding = 0) uniform usubpassInput before;
        void main() { color = value + subpassLoad(before).x; }";
    let first = Points { subpass: (pass, 0), ..Points::of("1") }.build(&gpu);
    let second = Points { subpass: (pass, 1), sets, fragment, ..Points::of("10") }.build(&gpu);

    let canvases = [gpu.canvas(COLOR), gpu.canvas(COLOR)];
    let views = canvases.each_ref().map(|canvas| canvas.view);
    let images = [vk::DescriptorImageInfo::default().image_view(views[0]).image_layout(GENERAL)];
    let write = vk::WriteDescriptorSet::default()
        .descriptor_type(vk::DescriptorType::INPUT_ATTACHMENT)
        .image_info(&images);
    let begin = begin_info(&gpu, pass, vk::FramebufferCreateInfo::default().attachments(&views));
    gpu.run(|commands| unsafe {
        gpu.cmd_begin_render_pass(commands, &begin.clear_values(&[5, 6].map(clear_value)), INLINE);
        gpu.cmd_bind_pipeline(commands, GRAPHICS, first);
        gpu.points(commands, 0..2);
        gpu.cmd_next_subpass(commands, INLINE);
        gpu.cmd_bind_pipeline(commands, GRAPHICS, second);
        ash::khr::push_descriptor::Device::new(&gpu.instance, &gpu).cmd_push_descriptor_set(
            commands,
            GRAPHICS,
            gpu.pipeline_layout(sets),
            0,
            &[write],
        );
        gpu.points(commands, 1..3);
        gpu.cmd_end_render_pass(commands);
    });
    assert_eq!(gpu.texels(canvases[1].picture), [6, 11, 15, 6]);
}

#[test]
fn each_view_of_an_imageless_framebuffer_is_cleared_at_its_first_use() {
    let gpu = Gpu::new();
    let (attachments, color) = ([cleared_attachment(vk::AttachmentStoreOp::STORE)], references(0));
    let subpasses = [vk::SubpassDescription::default().color_attachments(&color); 2];
    let mut views = vk::RenderPassMultiviewCreateInfo::default().view_masks(&[0b001, 0b101]);
    let info = vk::RenderPassCreateInfo::default()
        .attachments(&attachments)
        .subpasses(&subpasses)
        .push_next(&mut views);
    let pass = render_pass(&gpu, info);
    let pipeline =
        |index| Points { subpass: (pass, index), ..Points::of("gl_ViewIndex + 1") }.build(&gpu);

    let canvas = gpu.canvas_with(COLOR, 3, ONE_SAMPLE);
    let images = [vk::FramebufferAttachmentImageInfo::default()
        .usage(canvas.usage)
        .width(WIDTH)
        .height(1)
        .layer_count(3)
        .view_formats(&[COLOR])];
    let mut images =
        vk::FramebufferAttachmentsCreateInfo::default().attachment_image_infos(&images);
    let info = vk::FramebufferCreateInfo::default()
        .flags(vk::FramebufferCreateFlags::IMAGELESS)
        .attachment_count(1)
        .push_next(&mut images);
    let (views, clears) = ([canvas.view], [clear_value(9)]);
    let mut views = vk::RenderPassAttachmentBeginInfo::default().attachments(&views);
    let begin = begin_info(&gpu, pass, info).clear_values(&clears).push_next(&mut views);
    gpu.run(|commands| unsafe {
        gpu.cmd_begin_render_pass2(commands, &begin, &Default::default());
        gpu.cmd_bind_pipeline(commands, GRAPHICS, pipeline(0));
        gpu.points(commands, 0..1);
        gpu.cmd_next_subpass2(commands, &Default::default(), &Default::default());
        gpu.cmd_bind_pipeline(commands, GRAPHICS, pipeline(1));
        gpu.points(commands, 1..2);
        gpu.cmd_end_render_pass2(commands, &Default::default());
    });
    assert_eq!(gpu.texels(canvas.picture), [[1, 1, 9, 9], [0; 4], [9, 3, 9, 9]].concat());
}

/// Zink asks for this usage for every texture that can be drawn to.
#[test]
fn a_draw_samples_its_own_attachment_in_a_feedback_loop() {
    use vk::ImageUsageFlags as Usage;
    const LOOP: vk::ImageLayout = vk::ImageLayout::ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT;
    let gpu = Gpu::new();
    let info = picture_info(COLOR, WIDTH, 1);
    let usage = info.usage | Usage::COLOR_ATTACHMENT | Usage::ATTACHMENT_FEEDBACK_LOOP_EXT;
    for (format, usage) in [(COLOR, usage), (DEPTH, usage & !Usage::COLOR_ATTACHMENT)] {
        let (ty, tiling, flags) = (info.image_type, info.tiling, info.flags);
        let query = ash::Instance::get_physical_device_image_format_properties;
        let found = unsafe { query(&gpu.instance, gpu.physical, format, ty, tiling, usage, flags) };
        assert_eq!(found.err(), None, "{format:?}");
    }

    let ty = vk::DescriptorType::COMBINED_IMAGE_SAMPLER;
    let sets = &[pushed_set(&gpu, ty)];
    let fragment = "layout(binding = 0) uniform usampler2D before;
        void main() { color = value + texelFetch(before, ivec2(gl_FragCoord), 0).x; }";
    let pipeline = Points { sets, fragment, ..Points::of("10") }.with_info(&gpu, |info| {
        let flags = vk::PipelineCreateFlags::COLOR_ATTACHMENT_FEEDBACK_LOOP_EXT;
        gpu.graphics_pipeline(Default::default(), info.flags(flags))
    });
    let picture = gpu.picture(info.usage(usage), &[1, 2, 3, 4]);
    let image_view = gpu.picture_view(picture, COLOR, usage);
    let sampler = gpu.plain_sampler(vk::Filter::NEAREST);
    let images = [vk::DescriptorImageInfo { sampler, image_view, image_layout: LOOP }];
    let write = vk::WriteDescriptorSet::default().descriptor_type(ty).image_info(&images);
    let colors = [vk::RenderingAttachmentInfo::default().image_view(image_view).image_layout(LOOP)];
    let push = ash::khr::push_descriptor::Device::new(&gpu.instance, &gpu);
    gpu.run(|commands| unsafe {
        gpu.transition(commands, picture.image, GENERAL, LOOP);
        gpu.cmd_begin_rendering(commands, &rendering(&colors));
        gpu.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
        push.cmd_push_descriptor_set(commands, GRAPHICS, gpu.pipeline_layout(sets), 0, &[write]);
        gpu.points(commands, 1..3);
        gpu.cmd_end_rendering(commands);
        gpu.transition(commands, picture.image, LOOP, GENERAL);
    });
    assert_eq!(gpu.texels(picture), [1, 12, 13, 4]);
}

#[test]
fn a_pipeline_may_see_the_device_index_in_every_view() {
    let gpu = Gpu::new();
    let canvas = gpu.canvas_with(COLOR, 2, ONE_SAMPLE);
    let points = Points { view_mask: 0b11, ..Points::of("gl_ViewIndex + 1") };
    let from_device = points.with_info(&gpu, |info| {
        let flags = vk::PipelineCreateFlags::VIEW_INDEX_FROM_DEVICE_INDEX;
        gpu.graphics_pipeline(Default::default(), info.flags(flags))
    });
    gpu.run(|commands| unsafe {
        gpu.cmd_begin_rendering(commands, &rendering(&[canvas.cleared(0)]).view_mask(0b11));
        for (column, pipeline) in (0..).zip([points.build(&gpu), from_device]) {
            gpu.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
            gpu.points(commands, column..column + 1);
        }
        gpu.cmd_end_rendering(commands);
    });
    assert_eq!(gpu.texels(canvas.picture), [1, 1, 0, 0, 2, 1, 0, 0]);
}
