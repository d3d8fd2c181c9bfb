//! The small additions of Vulkan 1.4 and after. Debian's validation layer is older than they are.

use std::ffi::CStr;

use ash::vk::{self, DescriptorType as Type, Format, ShaderStageFlags as Stages};
use ash::{ext, khr};

use crate::canvas::Points;
use crate::gpu::Gpu;
use crate::images::image_kernel;
use crate::kernel::{COMPUTE, spirv, storage_write, with_data};
use crate::picture::{FIRST_LEVEL, GENERAL, picture_info};

fn open() -> Gpu {
    let extensions = [
        khr::calibrated_timestamps::NAME,
        khr::maintenance5::NAME,
        khr::maintenance6::NAME,
        c"VK_KHR_maintenance8",
        khr::map_memory2::NAME,
        c"VK_EXT_zero_initialize_device_memory",
    ];
    let mut fifth = vk::PhysicalDeviceMaintenance5FeaturesKHR::default().maintenance5(true);
    let mut sixth = vk::PhysicalDeviceMaintenance6FeaturesKHR::default().maintenance6(true);
    Gpu::with(&extensions, &mut [&mut fifth, &mut sixth])
}

#[test]
fn promoted_commands_have_both_names() {
    let gpu = open();
    let find = |name: &CStr| unsafe {
        gpu.entry.get_instance_proc_addr(gpu.instance.handle(), name.as_ptr()).map(|it| it as usize)
    };
    let check = |name: &CStr| {
        let core = &name.to_bytes()[..name.count_bytes() - "KHR".len()];
        // These belong to descriptor buffers, and have not been promoted.
        if !core.ends_with(b"Offsets2") && !core.ends_with(b"Samplers2") {
            assert!(find(name).is_some(), "{name:?}");
            assert!(find(&std::ffi::CString::new(core).unwrap()).is_some(), "{name:?}");
        }
        std::ptr::null()
    };
    ext::host_image_copy::DeviceFn::load(check);
    khr::dynamic_rendering_local_read::DeviceFn::load(check);
    khr::line_rasterization::DeviceFn::load(check);
    khr::maintenance5::DeviceFn::load(check);
    khr::maintenance6::DeviceFn::load(check);
    khr::map_memory2::DeviceFn::load(check);
    khr::push_descriptor::DeviceFn::load(check);
}

#[test]
fn a_stage_carries_its_code_and_binding_commands_name_stages() {
    let gpu = open();
    let (data, layout) =
        (gpu.buffer(1), gpu.layout(&[(Type::STORAGE_BUFFER, 1)], Default::default()));
    let code = spirv(&with_data(
        "layout(push_constant) uniform Push { uint unused, word; }; void main() { data[0] = word; }",
    ));
    let mut module = vk::ShaderModuleCreateInfo::default().code(&code);
    let stage = vk::PipelineShaderStageCreateInfo::default().stage(Stages::COMPUTE).name(c"main");
    // The flags in the chain replace these.
    let mut flags = vk::PipelineCreateFlags2CreateInfoKHR::default();
    let info = vk::ComputePipelineCreateInfo::default()
        .flags(vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED)
        .stage(stage.push_next(&mut module))
        .layout(layout.pipeline)
        .push_next(&mut flags);
    let (pipeline, sets) = (gpu.pipeline(vk::PipelineCache::null(), info), [gpu.set(layout)]);
    let sixth = khr::maintenance6::Device::new(&gpu.instance, &gpu);
    gpu.run(|commands| unsafe {
        gpu.update_descriptor_sets(&[storage_write(sets[0], 0, &[data.whole()])], &[]);
        gpu.cmd_bind_pipeline(commands, COMPUTE, pipeline);
        let bind = vk::BindDescriptorSetsInfoKHR::default().layout(layout.pipeline);
        sixth.cmd_bind_descriptor_sets2(
            commands,
            &bind.stage_flags(Stages::ALL).descriptor_sets(&sets),
        );
        let push = vk::PushConstantsInfoKHR::default().layout(layout.pipeline).offset(4);
        sixth.cmd_push_constants2(
            commands,
            &push.stage_flags(Stages::COMPUTE).values(&[9, 0, 0, 0]),
        );
        gpu.cmd_dispatch(commands, 1, 1, 1);
    });
    assert_eq!(data.read(), [9]);
}

#[test]
fn indices_past_the_bound_size_or_of_no_buffer_are_zero() {
    let gpu = open();
    let fifth = khr::maintenance5::Device::new(&gpu.instance, &gpu);
    let (pipeline, indices) = (Points::of("7").build(&gpu), gpu.buffer(2));
    indices.write(&[2, 3]);
    let paint = |buffer| {
        gpu.paint(pipeline, |commands| unsafe {
            fifth.cmd_bind_index_buffer2(commands, buffer, 0, 4, vk::IndexType::UINT32);
            gpu.cmd_draw_indexed(commands, 2, 1, 0, 0, 0);
        })
    };
    assert_eq!(paint(indices.handle), [7, 0, 7, 0]);
    assert_eq!(paint(vk::Buffer::null()), [7, 0, 0, 0]);
}

#[test]
fn each_binding_hears_how_it_went() {
    let gpu = open();
    unsafe {
        let info = vk::MemoryAllocateInfo::default().allocation_size(4096);
        let memory = gpu.own(gpu.allocate_memory(&info, None), ash::Device::free_memory);
        let images = [1024, 4].map(|side| {
            let image = gpu.create_image(&picture_info(Format::R8_UNORM, side, side), None);
            gpu.own(image, ash::Device::destroy_image)
        });
        let mut results = [vk::Result::INCOMPLETE; 2];
        let mut statuses =
            results.each_mut().map(|it| vk::BindMemoryStatusKHR::default().result(it));
        let binds = images.iter().zip(&mut statuses).map(|(&image, status)| {
            vk::BindImageMemoryInfo::default().image(image).memory(memory).push_next(status)
        });
        assert!(gpu.bind_image_memory2(&binds.collect::<Vec<_>>()).is_err());
        gpu.messages.expect("too small");
        assert_eq!(results, [vk::Result::ERROR_UNKNOWN, vk::Result::SUCCESS]);
    }
}

#[test]
fn a_blit_turns_slices_into_layers() {
    let gpu = open();
    let flat = picture_info(Format::R32_UINT, 1, 1);
    let deep = flat.image_type(vk::ImageType::TYPE_3D).extent(flat.extent.depth(4));
    let (source, target) =
        (gpu.picture(deep, &[1, 2, 3, 4]), gpu.picture(flat.array_layers(3), &[]));
    let depths =
        |from, to| [vk::Offset3D { x: 0, y: 0, z: from }, vk::Offset3D { x: 1, y: 1, z: to }];
    let region = [vk::ImageBlit {
        src_subresource: FIRST_LEVEL,
        src_offsets: depths(4, 1),
        dst_subresource: FIRST_LEVEL.layer_count(vk::REMAINING_ARRAY_LAYERS),
        dst_offsets: depths(0, 1),
    }];
    let (from, to, filter) = (source.image, target.image, vk::Filter::NEAREST);
    gpu.run(|commands| unsafe {
        gpu.cmd_blit_image(commands, from, GENERAL, to, GENERAL, &region, filter)
    });
    assert_eq!(gpu.texels(target), [4, 3, 2]);
}

#[test]
fn a_compressed_image_that_starts_as_zeros_shows_what_those_blocks_mean() {
    const ZERO_INITIALIZED: vk::ImageLayout = vk::ImageLayout::from_raw(1_000_620_000);
    let (gpu, format) = (open(), Format::BC1_RGBA_UNORM_BLOCK);
    let picture = gpu.picture(picture_info(format, 4, 4), &[]);
    let view = gpu.picture_view(picture, format, vk::ImageUsageFlags::SAMPLED);
    let (data, ty) = (gpu.buffer(1), Type::COMBINED_IMAGE_SAMPLER);
    let glsl = "layout(binding = 1) uniform sampler2D map;
        void main() { data[0] = packUnorm4x8(texelFetch(map, ivec2(3), 0)); }";
    let kernel = image_kernel(&gpu, &data, (ty, 1), glsl);
    gpu.write_images(kernel.set, 1, ty, &[(view, gpu.plain_sampler(vk::Filter::NEAREST))]);
    gpu.run(|commands| {
        gpu.transition(commands, picture.image, ZERO_INITIALIZED, GENERAL);
        gpu.dispatch(commands, &kernel, 1);
    });
    assert_eq!(data.read(), [0xFF00_0000]);
}

#[test]
fn a_timestamp_lies_between_two_calibrations() {
    let gpu = open();
    let clock = khr::calibrated_timestamps::Device::new(&gpu.instance, &gpu);
    let read = |domain| unsafe {
        let info = vk::CalibratedTimestampInfoKHR::default().time_domain(domain);
        clock.get_calibrated_timestamps(&[info]).unwrap().0[0]
    };
    let info =
        vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(1);
    let pool =
        gpu.own(unsafe { gpu.create_query_pool(&info, None) }, ash::Device::destroy_query_pool);
    let (before, mut stamp) = (read(vk::TimeDomainKHR::DEVICE), [0u64]);
    gpu.run(|commands| unsafe {
        gpu.cmd_reset_query_pool(commands, pool, 0, 1);
        gpu.cmd_write_timestamp(commands, vk::PipelineStageFlags::TOP_OF_PIPE, pool, 0);
    });
    unsafe { gpu.get_query_pool_results(pool, 0, &mut stamp, vk::QueryResultFlags::TYPE_64) }
        .unwrap();
    assert!((before..=read(vk::TimeDomainKHR::CLOCK_MONOTONIC)).contains(&stamp[0]));
}
