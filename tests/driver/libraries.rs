//! Graphics pipeline libraries.

use std::ptr::dangling;

use ash::vk::{
    self, DynamicState as Dynamic, GraphicsPipelineLibraryFlagsEXT as Parts,
    PipelineCreateFlags as Flags, PipelineCreationFeedbackFlags as Feedback,
};

use crate::canvas::{AREA, GRAPHICS, Points, columns};
use crate::gpu::Gpu;

const PARTS: [Parts; 4] = [
    Parts::VERTEX_INPUT_INTERFACE,
    Parts::PRE_RASTERIZATION_SHADERS,
    Parts::FRAGMENT_SHADER,
    Parts::FRAGMENT_OUTPUT_INTERFACE,
];

/// One part of a pipeline. The pointers that belong to the other parts lead nowhere.
fn library(gpu: &Gpu, points: &Points, part: Parts) -> vk::Pipeline {
    points.with_info(gpu, |mut info| {
        if part != Parts::VERTEX_INPUT_INTERFACE {
            (info.p_vertex_input_state, info.p_input_assembly_state) = (dangling(), dangling());
        }
        if part != Parts::PRE_RASTERIZATION_SHADERS {
            (info.p_viewport_state, info.p_rasterization_state) = (dangling(), dangling());
        }
        if part != Parts::FRAGMENT_OUTPUT_INTERFACE {
            info.p_color_blend_state = dangling();
        }
        (info.stage_count, info.p_stages) = match part {
            Parts::PRE_RASTERIZATION_SHADERS => (1, info.p_stages),
            Parts::FRAGMENT_SHADER => (1, info.p_stages.wrapping_add(1)),
            _ => (2, dangling()),
        };
        let mut parts = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(part);
        let flags = Flags::LIBRARY_KHR | Flags::RETAIN_LINK_TIME_OPTIMIZATION_INFO_EXT;
        gpu.graphics_pipeline(Default::default(), info.flags(flags).push_next(&mut parts))
    })
}

/// Also says whether `cache` had the code.
fn link(
    gpu: &Gpu,
    cache: vk::PipelineCache,
    libraries: &[vk::Pipeline],
    flags: Flags,
) -> (vk::Pipeline, bool) {
    let mut list = vk::PipelineLibraryCreateInfoKHR::default().libraries(libraries);
    let mut feedback = vk::PipelineCreationFeedback::default();
    let mut request =
        vk::PipelineCreationFeedbackCreateInfo::default().pipeline_creation_feedback(&mut feedback);
    let info = vk::GraphicsPipelineCreateInfo::default()
        .flags(flags)
        .layout(gpu.pipeline_layout(&[]))
        .push_next(&mut list)
        .push_next(&mut request);
    let pipeline = gpu.graphics_pipeline(cache, info);
    (pipeline, feedback.flags.contains(Feedback::APPLICATION_PIPELINE_CACHE_HIT))
}

#[test]
fn each_library_gives_only_its_own_part() {
    let gpu = Gpu::new();
    let fragment = "void main() { color = value + 1000; }";
    let sources = [
        // The scissor is not this part's to make dynamic.
        Points { stride: Some(8), dynamic: &[Dynamic::SCISSOR], ..Points::of("0") },
        Points { stride: Some(4), ..Points::of("given + 100") },
        Points { fragment, ..Points::of("0") },
        Points::of("0"),
    ];
    let parts = Vec::from_iter(sources.iter().zip(PARTS).map(|(it, part)| library(&gpu, it, part)));
    let no_cache = vk::PipelineCache::null();
    let retain = Flags::LIBRARY_KHR | Flags::RETAIN_LINK_TIME_OPTIMIZATION_INFO_EXT;
    let nested = [parts[3], link(&gpu, no_cache, &parts[1..3], retain).0, parts[0]];

    let vertices = gpu.buffer(8);
    vertices.write(&[1, 2, 3, 4, 5, 6, 7, 8]);
    for libraries in [&parts[..], &nested] {
        for flags in [Flags::empty(), Flags::LINK_TIME_OPTIMIZATION_EXT] {
            let texels = gpu.paint(link(&gpu, no_cache, libraries, flags).0, |commands| unsafe {
                gpu.cmd_bind_vertex_buffers(commands, 0, &[vertices.handle], &[0]);
                gpu.points(commands, 0..4);
            });
            assert_eq!(texels, [1101, 1103, 1105, 1107]);
        }
    }
}

#[test]
fn pipelines_of_the_same_shaders_keep_their_own_state() {
    let gpu = Gpu::new();
    let build = |dynamic| {
        let parts = PARTS.map(|part| library(&gpu, &Points { dynamic, ..Points::of("1") }, part));
        link(&gpu, Default::default(), &parts, Flags::empty()).0
    };
    let (moving, fixed) = (build(&[Dynamic::SCISSOR]), build(&[]));
    let texels = gpu.paint(moving, |commands| unsafe {
        gpu.cmd_set_scissor(commands, 0, &[columns(1, 1)]);
        gpu.points(commands, 0..AREA.extent.width);
        gpu.cmd_bind_pipeline(commands, GRAPHICS, fixed);
        gpu.points(commands, 3..4);
    });
    assert_eq!(texels, [0, 1, 0, 1]);
}

#[test]
fn an_optimized_link_goes_through_the_cache() {
    let gpu = Gpu::new();
    let cache = unsafe { gpu.create_pipeline_cache(&Default::default(), None) };
    let cache = gpu.own(cache, ash::Device::destroy_pipeline_cache);
    let parts = PARTS.map(|part| library(&gpu, &Points::of("1"), part));
    let hits = [(); 2].map(|_| link(&gpu, cache, &parts, Flags::LINK_TIME_OPTIMIZATION_EXT).1);
    assert_eq!(hits, [false, true]);
}

#[test]
fn a_missing_entry_point_is_named_before_anything_is_compiled() {
    let gpu = Gpu::new();
    let dynamic = &[Dynamic::POLYGON_MODE_EXT];
    Points { dynamic, ..Points::of("1") }.with_info(&gpu, |info| unsafe {
        let stages = [(*info.p_stages).name(c"absent")];
        let mut part = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(PARTS[1]);
        let whole = info.stages(&stages);
        for info in [whole, whole.flags(Flags::LIBRARY_KHR).push_next(&mut part)] {
            assert!(gpu.create_graphics_pipelines(Default::default(), &[info], None).is_err());
            gpu.messages.expect("absent");
        }
    });
}
