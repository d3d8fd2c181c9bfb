//! Sparse buffers and images, and memory and signals that two devices share.

use ash::khr::{external_memory_fd, external_semaphore_fd};
use ash::vk::{self, BufferUsageFlags as Usage, DescriptorType as Type};

use crate::gpu::Gpu;
use crate::kernel::{storage_write, with_data};
use crate::picture::{FIRST_LEVEL, GENERAL, WHOLE, picture_info};

const BLOCK: u64 = 1 << 16;

fn memory(gpu: &Gpu, info: vk::MemoryAllocateInfo) -> (vk::DeviceMemory, *mut u32) {
    unsafe {
        let memory = gpu
            .own(gpu.allocate_memory(&info.allocation_size(BLOCK), None), ash::Device::free_memory);
        (memory, gpu.map_memory(memory, 0, BLOCK, Default::default()).unwrap().cast())
    }
}

fn sparse_type(needs: vk::MemoryRequirements) -> vk::MemoryAllocateInfo<'static> {
    vk::MemoryAllocateInfo::default().memory_type_index(needs.memory_type_bits.trailing_zeros())
}

fn bind(gpu: &Gpu, info: vk::BindSparseInfo) {
    let fence = gpu.fence();
    unsafe { gpu.queue_bind_sparse(gpu.queues[0], &[info], fence) }.unwrap();
    gpu.wait(fence);
}

#[test]
#[cfg_attr(emulated, ignore = "qemu's mremap cannot map pages twice")]
fn blocks_of_a_buffer_alias_one_memory_and_leave_it_when_unbound() {
    use vk::BufferCreateFlags as Flags;
    let gpu = Gpu::new();
    let flags = Flags::SPARSE_BINDING | Flags::SPARSE_RESIDENCY | Flags::SPARSE_ALIASED;
    let info = vk::BufferCreateInfo::default().flags(flags).size(3 * BLOCK);
    let info = info.usage(Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
    let buffer = gpu.own(unsafe { gpu.create_buffer(&info, None) }, ash::Device::destroy_buffer);
    let needs = unsafe { gpu.get_buffer_memory_requirements(buffer) };
    let ((memory, words), seen) = (memory(&gpu, sparse_type(needs)), gpu.buffer(3));
    let bind_block = |block, memory| {
        let binds = [vk::SparseMemoryBind::default()
            .resource_offset(block * BLOCK)
            .size(BLOCK)
            .memory(memory)];
        let binds = [vk::SparseBufferMemoryBindInfo::default().buffer(buffer).binds(&binds)];
        bind(&gpu, vk::BindSparseInfo::default().buffer_binds(&binds));
    };
    let fill_first_and_read = |word| {
        let starts = [0, 1, 2].map(|at| vk::BufferCopy {
            src_offset: at * BLOCK,
            dst_offset: 4 * at,
            size: 4,
        });
        gpu.run(|commands| unsafe {
            gpu.cmd_fill_buffer(commands, buffer, 0, 4, word);
            gpu.barrier(commands);
            gpu.cmd_copy_buffer(commands, buffer, seen.handle, &starts);
        });
        (seen.read(), unsafe { *words })
    };
    bind_block(0, memory);
    bind_block(2, memory);
    assert_eq!(fill_first_and_read(7), (vec![7, 0, 7], 7));
    bind_block(2, vk::DeviceMemory::null());
    assert_eq!(fill_first_and_read(8), (vec![8, 0, 0], 8));
}

#[test]
fn a_shader_learns_which_blocks_of_an_image_are_resident() {
    let gpu = Gpu::new();
    let flags = vk::ImageCreateFlags::SPARSE_BINDING | vk::ImageCreateFlags::SPARSE_RESIDENCY;
    let info = picture_info(vk::Format::R32_UINT, 256, 128).flags(flags);
    let image = gpu.own(unsafe { gpu.create_image(&info, None) }, ash::Device::destroy_image);
    let needs = unsafe { gpu.get_image_memory_requirements(image) };
    let right = [vk::SparseImageMemoryBind::default()
        .subresource(vk::ImageSubresource::default().aspect_mask(FIRST_LEVEL.aspect_mask))
        .offset(vk::Offset3D { x: 128, y: 0, z: 0 })
        .extent(vk::Extent3D { width: 128, height: 128, depth: 1 })
        .memory(memory(&gpu, sparse_type(needs)).0)];
    let binds = [vk::SparseImageMemoryBindInfo::default().image(image).binds(&right)];
    bind(&gpu, vk::BindSparseInfo::default().image_binds(&binds));
    let view =
        vk::ImageViewCreateInfo::default().image(image).view_type(vk::ImageViewType::TYPE_2D);
    let view = view.format(info.format).subresource_range(WHOLE);
    let view =
        gpu.own(unsafe { gpu.create_image_view(&view, None) }, ash::Device::destroy_image_view);
    let layout = gpu.layout(
        &[(Type::STORAGE_BUFFER, 1), (Type::COMBINED_IMAGE_SAMPLER, 1)],
        Default::default(),
    );
    let glsl = with_data(
        "layout(binding = 1) uniform usampler2D picture;
        void main() {
            uvec4 texel;
            int code = sparseTexelFetchARB(picture, ivec2(127 + gl_WorkGroupID.x, 5), 0, texel);
            data[gl_WorkGroupID.x] = sparseTexelsResidentARB(code) ? texel.x : 99;
        }",
    );
    let kernel =
        gpu.kernel_with(layout, &format!("#extension GL_ARB_sparse_texture2 : require\n{glsl}"));
    let data = gpu.buffer(2);
    unsafe { gpu.update_descriptor_sets(&[storage_write(kernel.set, 0, &[data.whole()])], &[]) };
    let sampled = [(view, gpu.plain_sampler(vk::Filter::NEAREST))];
    gpu.write_images(kernel.set, 1, Type::COMBINED_IMAGE_SAMPLER, &sampled);
    gpu.run(|commands| unsafe {
        gpu.transition(commands, image, vk::ImageLayout::UNDEFINED, GENERAL);
        gpu.cmd_clear_color_image(
            commands,
            image,
            GENERAL,
            &vk::ClearColorValue { uint32: [5; 4] },
            &[WHOLE],
        );
        gpu.barrier(commands);
        gpu.dispatch(commands, &kernel, 2);
    });
    assert_eq!(data.read(), [99, 5]);
}

#[test]
fn blocks_have_the_standard_shapes_and_formats_for_video_have_none() {
    let gpu = Gpu::new();
    use vk::Format as F;
    let widths = [F::R8_UNORM, F::R16G16_UNORM, F::R10X6_UNORM_PACK16, F::ASTC_4X4_UNORM_BLOCK]
        .map(|format| {
            let vk::ImageCreateInfo { image_type, samples, usage, tiling, .. } =
                picture_info(format, 1, 1);
            let all = unsafe {
                gpu.instance.get_physical_device_sparse_image_format_properties(
                    gpu.physical,
                    format,
                    image_type,
                    samples,
                    usage,
                    tiling,
                )
            };
            all.first().map(|it| it.image_granularity.width)
        });
    assert_eq!(widths, [Some(256), Some(128), None, Some(256)]);
}

#[test]
fn a_thin_level_has_blocks_of_its_own_if_it_is_long() {
    let gpu = Gpu::new();
    let first_level_of_tail = |width| {
        let flags = vk::ImageCreateFlags::SPARSE_BINDING | vk::ImageCreateFlags::SPARSE_RESIDENCY;
        let info = picture_info(vk::Format::R32_UINT, width, 8).mip_levels(4).flags(flags);
        unsafe {
            let image = gpu.create_image(&info, None).unwrap();
            let requirements = gpu.get_image_sparse_memory_requirements(image);
            gpu.destroy_image(image, None);
            requirements[0].image_mip_tail_first_lod
        }
    };
    assert_eq!([128, 129, 512].map(first_level_of_tail), [0, 1, 2]);
}

#[test]
fn two_devices_share_memory_and_a_semaphore_through_files() {
    const MEMORY: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
    const SIGNAL: vk::ExternalSemaphoreHandleTypeFlags =
        vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;
    let [giver, taker] = [(); 2]
        .map(|()| Gpu::with(&[external_memory_fd::NAME, external_semaphore_fd::NAME], &mut []));
    unsafe {
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(MEMORY);
        let (given, written) =
            memory(&giver, vk::MemoryAllocateInfo::default().push_next(&mut export));
        let info = vk::MemoryGetFdInfoKHR::default().memory(given).handle_type(MEMORY);
        let file =
            external_memory_fd::Device::new(&giver.instance, &giver).get_memory_fd(&info).unwrap();
        let mut import = vk::ImportMemoryFdInfoKHR::default().handle_type(MEMORY).fd(file);
        let (_, read) = memory(&taker, vk::MemoryAllocateInfo::default().push_next(&mut import));

        let [signal, wait] = [&giver, &taker].map(|gpu| {
            let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(SIGNAL);
            let mut kind =
                vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
            let info =
                vk::SemaphoreCreateInfo::default().push_next(&mut export).push_next(&mut kind);
            [gpu.own(gpu.create_semaphore(&info, None), ash::Device::destroy_semaphore)]
        });
        let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(signal[0]).handle_type(SIGNAL);
        let file = external_semaphore_fd::Device::new(&giver.instance, &giver)
            .get_semaphore_fd(&info)
            .unwrap();
        let info =
            vk::ImportSemaphoreFdInfoKHR::default().semaphore(wait[0]).handle_type(SIGNAL).fd(file);
        external_semaphore_fd::Device::new(&taker.instance, &taker)
            .import_semaphore_fd(&info)
            .unwrap();

        let (fence, stages) = (taker.fence(), [vk::PipelineStageFlags::ALL_COMMANDS]);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&[5]);
        let waiting = vk::SubmitInfo::default().wait_semaphores(&wait).wait_dst_stage_mask(&stages);
        taker.queue_submit(taker.queues[0], &[waiting.push_next(&mut values)], fence).unwrap();
        assert_eq!(taker.wait_for_fences(&[fence], true, 10_000_000), Err(vk::Result::TIMEOUT));
        *written = 42;
        giver
            .signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(signal[0]).value(5))
            .unwrap();
        taker.wait(fence);
        assert_eq!(*read, 42);
    }
}
