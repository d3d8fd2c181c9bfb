//! Graphics pipeline libraries.

use std::ptr::dangling;

use ash::vk::{
    self, DynamicState as Dynamic, GraphicsPipelineLibraryFlagsEXT as Parts,
    PipelineCreateFlags as Flags, PipelineCreationFeedbackFlags as Feedback,
};

use crate::canvas::{AREA, GRAPHICS, Points, columns};
use crate::gpu::Gpu;
use crate::kernel::{stage_spirv, storage_write};
use crate::passes::pushed_set;

const PARTS: [Parts; 4] = [
    Parts::VERTEX_INPUT_INTERFACE,
    Parts::PRE_RASTERIZATION_SHADERS,
    Parts::FRAGMENT_SHADER,
    Parts::FRAGMENT_OUTPUT_INTERFACE,
];

/// One part of a pipeline. The pointers that belong to the other parts lead nowhere.
fn library(gpu: &Gpu, points: &Points, part: Parts) -> vk::Pipeline {
    points.with_info(gpu, |info| library_of(gpu, info, part))
}

fn library_of(gpu: &Gpu, mut info: vk::GraphicsPipelineCreateInfo, part: Parts) -> vk::Pipeline {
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
}

/// Also says whether `cache` had the code.
fn link(
    gpu: &Gpu,
    (cache, layout): (vk::PipelineCache, vk::PipelineLayout),
    libraries: &[vk::Pipeline],
    flags: Flags,
) -> (vk::Pipeline, bool) {
    let mut list = vk::PipelineLibraryCreateInfoKHR::default().libraries(libraries);
    let mut feedback = vk::PipelineCreationFeedback::default();
    let mut request =
        vk::PipelineCreationFeedbackCreateInfo::default().pipeline_creation_feedback(&mut feedback);
    let info = vk::GraphicsPipelineCreateInfo::default()
        .flags(flags)
        .layout(layout)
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
    let no_cache = (vk::PipelineCache::null(), gpu.pipeline_layout(&[]));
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
        link(&gpu, (Default::default(), gpu.pipeline_layout(&[])), &parts, Flags::empty()).0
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
fn a_library_may_know_only_its_own_sets_and_bring_code_in_place_of_a_module() {
    let gpu = Gpu::new();
    let independent = |sets: &[vk::DescriptorSetLayout]| {
        let info = vk::PipelineLayoutCreateInfo::default()
            .flags(vk::PipelineLayoutCreateFlags::INDEPENDENT_SETS_EXT)
            .set_layouts(sets);
        let layout = unsafe { gpu.create_pipeline_layout(&info, None) };
        gpu.own(layout, ash::Device::destroy_pipeline_layout)
    };
    let (hole, set) = (Default::default(), pushed_set(&gpu, vk::DescriptorType::STORAGE_BUFFER));
    let (holes, whole) = (independent(&[hole, hole]), independent(&[hole, set]));
    let code = stage_spirv(
        "frag",
        "layout(location = 0) out uint color;
        layout(set = 1, binding = 0) buffer Data { uint word; };
        void main() { color = word; }",
    );
    let mut module = vk::ShaderModuleCreateInfo::default().code(&code);
    let parts = Points::of("0").with_info(&gpu, |info| {
        let [vertex, fragment] =
            unsafe { *info.p_stages.cast::<[vk::PipelineShaderStageCreateInfo; 2]>() };
        let stages = [vertex, fragment.module(Default::default()).push_next(&mut module)];
        PARTS.map(|part| {
            let layout = if part == Parts::FRAGMENT_SHADER { whole } else { holes };
            library_of(&gpu, info.stages(&stages).layout(layout), part)
        })
    });

    let data = gpu.buffer(1);
    data.write(&[7]);
    let pusher = ash::khr::push_descriptor::Device::new(&gpu.instance, &gpu);
    let pipeline = link(&gpu, (Default::default(), whole), &parts, Flags::empty()).0;
    let texels = gpu.paint(pipeline, |commands| unsafe {
        let buffers = [data.whole()];
        let writes = [storage_write(Default::default(), 0, &buffers)];
        pusher.cmd_push_descriptor_set(commands, GRAPHICS, whole, 1, &writes);
        gpu.points(commands, 1..3);
    });
    assert_eq!(texels, [0, 7, 7, 0]);
}

#[test]
fn an_optimized_link_goes_through_the_cache() {
    let gpu = Gpu::new();
    let cache = unsafe { gpu.create_pipeline_cache(&Default::default(), None) };
    let cache = gpu.own(cache, ash::Device::destroy_pipeline_cache);
    let parts = PARTS.map(|part| library(&gpu, &Points::of("1"), part));
    let given = (cache, gpu.pipeline_layout(&[]));
    let hits = [(); 2].map(|_| link(&gpu, given, &parts, Flags::LINK_TIME_OPTIMIZATION_EXT).1);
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
