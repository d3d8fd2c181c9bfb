//! `VK_EXT_image_sliced_view_of_3d`, which is newer than Debian's validation layer.

use ash::ext;
use ash::vk::{self, DescriptorType as Type, Format, ImageUsageFlags as Usage};

use crate::gpu::Gpu;
use crate::images::image_kernel;
use crate::picture::{WHOLE, picture_info};

#[test]
fn only_a_storage_image_is_cut_to_the_slices_of_its_view() {
    let mut features =
        vk::PhysicalDeviceImageSlicedViewOf3DFeaturesEXT::default().image_sliced_view_of3_d(true);
    let gpu = Gpu::with(&[ext::image_sliced_view_of_3d::NAME], &mut [&mut features]);
    let info = picture_info(Format::R32_UINT, 1, 1)
        .image_type(vk::ImageType::TYPE_3D)
        .extent(vk::Extent3D { width: 1, height: 1, depth: 4 })
        .usage(Usage::STORAGE | Usage::SAMPLED | Usage::TRANSFER_DST);
    let mut middle = vk::ImageViewSlicedCreateInfoEXT::default().slice_offset(1).slice_count(2);
    let info = vk::ImageViewCreateInfo::default()
        .image(gpu.picture(info, &[5, 6, 7, 8]).image)
        .view_type(vk::ImageViewType::TYPE_3D)
        .format(Format::R32_UINT)
        .subresource_range(WHOLE)
        .push_next(&mut middle);
    let view =
        gpu.own(unsafe { gpu.create_image_view(&info, None) }, ash::Device::destroy_image_view);
    let read = |ty, declaration: &str, texel: &str| {
        let glsl = format!(
            "{declaration} volume; void main() {{ for (int z = 0; z < 3; z++) data[z] = {texel}.x; }}"
        );
        let data = gpu.buffer(3);
        let kernel = image_kernel(&gpu, &data, (ty, 1), &glsl);
        gpu.write_images(kernel.set, 1, ty, &[(view, gpu.plain_sampler(vk::Filter::NEAREST))]);
        gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
        data.read()
    };
    let image = "layout(binding = 1, r32ui) uniform uimage3D";
    assert_eq!(read(Type::STORAGE_IMAGE, image, "imageLoad(volume, ivec3(0, 0, z))"), [6, 7, 0]);
    let (sampler, ty) = ("layout(binding = 1) uniform usampler3D", Type::COMBINED_IMAGE_SAMPLER);
    assert_eq!(read(ty, sampler, "texelFetch(volume, ivec3(0, 0, z), 0)"), [5, 6, 7]);
}
