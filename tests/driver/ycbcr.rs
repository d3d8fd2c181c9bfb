//! Y′CbCr images: their planes, and sampling with a conversion.

use ash::vk::{
    self, ChromaLocation as Location, DescriptorType as Type, Format, ImageAspectFlags as Aspect,
    ImageCreateFlags as Flags, SamplerYcbcrModelConversion as Model,
};

use crate::gpu::Gpu;
use crate::images::image_kernel;
use crate::kernel::{storage_write, with_data};
use crate::picture::{FIRST_LEVEL, GENERAL, WHOLE, picture_info};

const PLANES: [Aspect; 3] = [Aspect::PLANE_0, Aspect::PLANE_1, Aspect::PLANE_2];
/// Samples the centres of the first row.
const FIRST_ROW: &str = "layout(binding = 1) uniform sampler2D video;
    void main() {
        uint x = gl_WorkGroupID.x;
        vec2 centre = vec2(x + 0.5, 0.5) / textureSize(video, 0);
        data[x] = packUnorm4x8(textureLod(video, centre, 0));
    }";

/// An image of 4 by 2 texels. Each plane is given with its width and height in texels.
fn frame(gpu: &Gpu, format: Format, flags: Flags, planes: &[([u32; 2], &[u8])]) -> vk::Image {
    let info = picture_info(format, 4, 2).flags(flags);
    let image = gpu.own(unsafe { gpu.create_image(&info, None) }, ash::Device::destroy_image);
    let aspects = if planes.len() == 1 { &[Aspect::COLOR] } else { &PLANES[..planes.len()] };
    match flags.contains(Flags::DISJOINT) {
        true => bind_planes(gpu, image, aspects),
        false => unsafe {
            let memory = allocate(gpu, gpu.get_image_memory_requirements(image));
            gpu.bind_image_memory(image, memory, 0).unwrap();
        },
    }
    gpu.run(|commands| {
        gpu.transition(commands, image, vk::ImageLayout::UNDEFINED, GENERAL);
        for (&aspect, &([width, height], bytes)) in aspects.iter().zip(planes) {
            let source = gpu.buffer(8);
            let mut words = [0u32; 8];
            bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
            source.write(&words);
            let region = [vk::BufferImageCopy::default()
                .image_subresource(FIRST_LEVEL.aspect_mask(aspect))
                .image_extent(vk::Extent3D { width, height, depth: 1 })];
            unsafe {
                gpu.cmd_copy_buffer_to_image(commands, source.handle, image, GENERAL, &region)
            };
        }
        gpu.barrier(commands);
    });
    image
}

fn allocate(gpu: &Gpu, needs: vk::MemoryRequirements) -> vk::DeviceMemory {
    let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size);
    gpu.own(unsafe { gpu.allocate_memory(&info, None) }, ash::Device::free_memory)
}

fn bind_planes(gpu: &Gpu, image: vk::Image, aspects: &[Aspect]) {
    let plane_info = |&aspect| vk::BindImagePlaneMemoryInfo::default().plane_aspect(aspect);
    let mut planes: Vec<_> = aspects.iter().map(plane_info).collect();
    let binds = planes.iter_mut().map(|plane| {
        let mut asked =
            vk::ImagePlaneMemoryRequirementsInfo::default().plane_aspect(plane.plane_aspect);
        let info = vk::ImageMemoryRequirementsInfo2::default().image(image).push_next(&mut asked);
        let mut needs = vk::MemoryRequirements2::default();
        unsafe { gpu.get_image_memory_requirements2(&info, &mut needs) };
        let memory = allocate(gpu, needs.memory_requirements);
        vk::BindImageMemoryInfo::default().image(image).memory(memory).push_next(plane)
    });
    unsafe { gpu.bind_image_memory2(&binds.collect::<Vec<_>>()) }.unwrap();
}

fn view_info(image: vk::Image, format: Format) -> vk::ImageViewCreateInfo<'static> {
    let info = vk::ImageViewCreateInfo::default().image(image).format(format);
    info.view_type(vk::ImageViewType::TYPE_2D).subresource_range(WHOLE)
}

/// The red, green and blue bytes of the first row.
fn converted(
    gpu: &Gpu,
    image: vk::Image,
    info: vk::SamplerYcbcrConversionCreateInfo,
) -> Vec<[u8; 3]> {
    let data = gpu.buffer(4);
    let kernel = unsafe {
        let conversion = gpu.own(
            gpu.create_sampler_ycbcr_conversion(&info, None),
            ash::Device::destroy_sampler_ycbcr_conversion,
        );
        let mut named = [vk::SamplerYcbcrConversionInfo::default().conversion(conversion); 2];
        let [for_view, for_sampler] = &mut named;
        let view = gpu.create_image_view(&view_info(image, info.format).push_next(for_view), None);
        let view = gpu.own(view, ash::Device::destroy_image_view);
        let edge = vk::SamplerAddressMode::CLAMP_TO_EDGE;
        let sampler = vk::SamplerCreateInfo::default().address_mode_u(edge).address_mode_v(edge);
        let sampler =
            gpu.create_sampler(&sampler.address_mode_w(edge).push_next(for_sampler), None);
        let sampler = [gpu.own(sampler, ash::Device::destroy_sampler)];
        let binding = vk::DescriptorSetLayoutBinding::default()
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE);
        let bindings = [
            binding.descriptor_type(Type::STORAGE_BUFFER),
            binding
                .binding(1)
                .descriptor_type(Type::COMBINED_IMAGE_SAMPLER)
                .immutable_samplers(&sampler),
        ];
        let layout =
            gpu.layout_of(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
        let kernel = gpu.kernel_with(layout, &with_data(FIRST_ROW));
        gpu.update_descriptor_sets(&[storage_write(kernel.set, 0, &[data.whole()])], &[]);
        gpu.write_images(kernel.set, 1, Type::COMBINED_IMAGE_SAMPLER, &[(view, sampler[0])]);
        kernel
    };
    gpu.run(|commands| gpu.dispatch(commands, &kernel, 4));
    data.read().into_iter().map(u32::to_le_bytes).map(|[r, g, b, _]| [r, g, b]).collect()
}

fn conversion(format: Format) -> vk::SamplerYcbcrConversionCreateInfo<'static> {
    vk::SamplerYcbcrConversionCreateInfo::default().format(format)
}

#[test]
fn every_arrangement_of_planes_shows_the_same_picture() {
    let gpu = Gpu::new();
    let luma = ([4, 2], &[1, 2, 3, 4, 5, 6, 7, 8][..]);
    let wide = |bytes: &[u8]| Vec::from_iter(bytes.iter().flat_map(|&byte| [byte & 0xC0, byte]));
    let (wide_luma, wide_chroma) = (wide(luma.1), wide(&[10, 30, 20, 40]));
    let arrangements: [(_, _, &[_]); 6] = [
        (Format::G8_B8R8_2PLANE_420_UNORM, Flags::empty(), &[luma, ([2, 1], &[10, 30, 20, 40])]),
        (
            Format::G8_B8_R8_3PLANE_420_UNORM,
            Flags::DISJOINT,
            &[luma, ([2, 1], &[10, 20]), ([2, 1], &[30, 40])],
        ),
        (
            Format::G8_B8_R8_3PLANE_444_UNORM,
            Flags::empty(),
            &[luma, ([4, 2], &[10, 10, 20, 20]), ([4, 2], &[30, 30, 40, 40])],
        ),
        (Format::G8B8G8R8_422_UNORM, Flags::empty(), &[([4, 2], &[1, 10, 2, 30, 3, 20, 4, 40])]),
        (Format::B8G8R8G8_422_UNORM, Flags::empty(), &[([4, 2], &[10, 1, 30, 2, 20, 3, 40, 4])]),
        (
            Format::G10X6_B10X6R10X6_2PLANE_422_UNORM_3PACK16,
            Flags::DISJOINT,
            &[([4, 2], &wide_luma), ([2, 2], &wide_chroma)],
        ),
    ];
    for (format, flags, planes) in arrangements {
        let row = converted(&gpu, frame(&gpu, format, flags, planes), conversion(format));
        assert_eq!(row, [[30, 1, 10], [30, 2, 10], [40, 3, 20], [40, 4, 20]], "{format:?}");
    }
}

#[test]
fn chroma_is_interpolated_from_where_it_is_said_to_lie() {
    let (gpu, format) = (Gpu::new(), Format::G8_B8R8_2PLANE_420_UNORM);
    let image = frame(&gpu, format, Flags::empty(), &[([4, 2], &[]), ([2, 1], &[0, 0, 200, 0])]);
    for (location, expected) in
        [(Location::COSITED_EVEN, [0, 100, 200, 200]), (Location::MIDPOINT, [0, 50, 150, 200])]
    {
        let info = conversion(format).chroma_filter(vk::Filter::LINEAR).x_chroma_offset(location);
        assert_eq!(converted(&gpu, image, info), expected.map(|blue| [0, 0, blue]), "{location:?}");
    }
}

#[test]
fn each_model_gives_the_colours_of_its_own_bars() {
    let (gpu, format) = (Gpu::new(), Format::G8_B8_R8_3PLANE_444_UNORM);
    let (narrow, full) = (vk::SamplerYcbcrRange::ITU_NARROW, vk::SamplerYcbcrRange::ITU_FULL);
    // The Y′, Cb and Cr of white, black, red and green.
    for (model, range, planes) in [
        (Model::YCBCR_601, narrow, [[235, 16, 81, 145], [128, 128, 90, 54], [128, 128, 240, 34]]),
        (Model::YCBCR_709, narrow, [[235, 16, 63, 173], [128, 128, 102, 42], [128, 128, 240, 26]]),
        (Model::YCBCR_2020, narrow, [[235, 16, 74, 164], [128, 128, 97, 47], [128, 128, 240, 25]]),
        (Model::YCBCR_601, full, [[255, 0, 76, 150], [128, 128, 85, 44], [128, 128, 255, 21]]),
    ] {
        let planes = planes.each_ref().map(|bytes| ([4, 2], &bytes[..]));
        let image = frame(&gpu, format, Flags::empty(), &planes);
        let row = converted(&gpu, image, conversion(format).ycbcr_model(model).ycbcr_range(range));
        let bars = [[255; 3], [0; 3], [255, 0, 0], [0, 255, 0]];
        let errors =
            row.as_flattened().iter().zip(bars.as_flattened()).map(|(a, b)| a.abs_diff(*b));
        assert!(errors.max() <= Some(1), "{model:?}, {range:?}: {row:?}");
    }
}

#[test]
fn a_view_of_one_plane_is_an_ordinary_image() {
    let gpu = Gpu::new();
    let planes = [([4, 2], &[][..]), ([2, 1], &[1, 2, 3, 4])];
    let flags = Flags::MUTABLE_FORMAT | Flags::DISJOINT;
    let image = frame(&gpu, Format::G8_B8R8_2PLANE_420_UNORM, flags, &planes);
    let info = view_info(image, Format::R8G8_UNORM).subresource_range(WHOLE.aspect_mask(PLANES[1]));
    let view =
        gpu.own(unsafe { gpu.create_image_view(&info, None) }, ash::Device::destroy_image_view);
    let (data, ty) = (gpu.buffer(2), Type::COMBINED_IMAGE_SAMPLER);
    let kernel = image_kernel(&gpu, &data, (ty, 1), FIRST_ROW);
    gpu.write_images(kernel.set, 1, ty, &[(view, gpu.plain_sampler(vk::Filter::NEAREST))]);
    gpu.run(|commands| gpu.dispatch(commands, &kernel, 2));
    assert_eq!(data.read(), [0xFF00_0201, 0xFF00_0403]);
}
