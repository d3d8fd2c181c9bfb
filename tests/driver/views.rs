//! Views and descriptors that translation layers use: slices of 3D images, 64-bit texels, and
//! descriptors whose type changes.

use ash::ext;
use ash::vk::{self, DescriptorType as Type, Format, ImageUsageFlags as Usage};

use crate::gpu::Gpu;
use crate::images::image_kernel;
use crate::kernel::{storage_write, with_data};
use crate::picture::{WHOLE, picture_info};

#[test]
fn a_slice_of_a_3d_image_is_sampled_as_a_2d_image() {
    let mut features = vk::PhysicalDeviceImage2DViewOf3DFeaturesEXT::default()
        .image2_d_view_of3_d(true)
        .sampler2_d_view_of3_d(true);
    let gpu = Gpu::with(&[ext::image_2d_view_of_3d::NAME], &mut [&mut features]);
    let info = picture_info(Format::R32_UINT, 2, 1)
        .image_type(vk::ImageType::TYPE_3D)
        .extent(vk::Extent3D { width: 2, height: 1, depth: 3 })
        .flags(vk::ImageCreateFlags::TYPE_2D_VIEW_COMPATIBLE_EXT);
    let info = vk::ImageViewCreateInfo::default()
        .image(gpu.picture(info, &[1, 2, 3, 4, 5, 6]).image)
        .view_type(vk::ImageViewType::TYPE_2D)
        .format(Format::R32_UINT)
        .subresource_range(WHOLE.base_array_layer(2));
    let view =
        gpu.own(unsafe { gpu.create_image_view(&info, None) }, ash::Device::destroy_image_view);
    let (data, ty) = (gpu.buffer(1), Type::COMBINED_IMAGE_SAMPLER);
    let glsl = "layout(binding = 1) uniform usampler2D slice;
        void main() { data[0] = textureLod(slice, vec2(0.75), 0).x; }";
    let kernel = image_kernel(&gpu, &data, (ty, 1), glsl);
    gpu.write_images(kernel.set, 1, ty, &[(view, gpu.plain_sampler(vk::Filter::NEAREST))]);
    gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
    assert_eq!(data.read(), [6]);
}

#[test]
fn atomics_on_64_bit_texels_carry_into_the_high_word() {
    let mut features = vk::PhysicalDeviceShaderImageAtomicInt64FeaturesEXT::default()
        .shader_image_int64_atomics(true);
    let gpu = Gpu::with(&[ext::shader_image_atomic_int64::NAME], &mut [&mut features]);
    let info = picture_info(Format::R64_UINT, 2, 1).usage(Usage::STORAGE | Usage::TRANSFER_DST);
    let view = gpu.picture_view(gpu.picture(info, &[0, 5, 0, 0]), info.format, Usage::STORAGE);
    let data = gpu.buffer(2);
    let glsl = "layout(binding = 1, r64ui) uniform u64image2D sums;
        layout(local_size_x = 64) in;
        void main() {
            if (gl_LocalInvocationIndex == 0) {
                uint64_t sum = imageLoad(sums, ivec2(0)).x;
                imageStore(sums, ivec2(1, 0), u64vec4(sum));
                uvec2 words = unpackUint2x32(imageAtomicCompSwap(sums, ivec2(1, 0), sum, 0ul));
                data[0] = words.x, data[1] = words.y;
            }
            imageAtomicAdd(sums, ivec2(0), 0x80000001ul);
        }";
    let extensions = "#extension GL_EXT_shader_image_int64 : require
        #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require\n";
    let kernel = image_kernel(&gpu, &data, (Type::STORAGE_IMAGE, 1), &[extensions, glsl].concat());
    gpu.write_images(kernel.set, 1, Type::STORAGE_IMAGE, &[(view, vk::Sampler::null())]);
    gpu.run(|commands| (0..2).for_each(|_| gpu.dispatch(commands, &kernel, 1)));
    assert_eq!(data.read(), [64, 5 + 32]);
}

#[test]
fn a_mutable_descriptor_is_what_was_last_written_or_copied_to_it() {
    let mut features =
        vk::PhysicalDeviceMutableDescriptorTypeFeaturesEXT::default().mutable_descriptor_type(true);
    let gpu = Gpu::with(&[ext::mutable_descriptor_type::NAME], &mut [&mut features]);
    let binding = |number, ty, count| {
        let binding = vk::DescriptorSetLayoutBinding::default().binding(number).descriptor_type(ty);
        binding.descriptor_count(count).stage_flags(vk::ShaderStageFlags::COMPUTE)
    };
    let bindings = [
        binding(0, Type::STORAGE_BUFFER, 1),
        binding(1, Type::MUTABLE_EXT, 3),
        binding(2, Type::SAMPLER, 1),
    ];
    let types = [Type::STORAGE_BUFFER, Type::SAMPLED_IMAGE, Type::SAMPLER];
    let lists = [&[][..], &types, &[]]
        .map(|types| vk::MutableDescriptorTypeListEXT::default().descriptor_types(types));
    let mut lists =
        vk::MutableDescriptorTypeCreateInfoEXT::default().mutable_descriptor_type_lists(&lists);
    let info =
        vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings).push_next(&mut lists);
    let glsl = "layout(binding = 1) buffer Other { uint word; } buffers[3];
        layout(binding = 1) uniform texture2D images[3];
        layout(binding = 1) uniform sampler samplers[3];
        void main() {
            data[0] = uint(textureLod(sampler2D(images[0], samplers[2]), vec2(0.5), 0).x);
            data[1] = buffers[1].word;
        }";
    let kernel = gpu.kernel_with(gpu.layout_of(&info), &with_data(glsl));
    let (set, data, other) = (kernel.set, gpu.buffer(2), gpu.buffer(1));
    other.write(&[7]);
    let texels = [10f32, 30.0].map(f32::to_bits);
    let picture = gpu.picture(picture_info(Format::R32_SFLOAT, 2, 1), &texels);
    let view = gpu.picture_view(picture, Format::R32_SFLOAT, Usage::SAMPLED);
    let (own, others) = ([data.whole()], [other.whole(); 3]);
    let writes = [storage_write(set, 0, &own), storage_write(set, 1, &others)];
    unsafe { gpu.update_descriptor_sets(&writes, &[]) };
    gpu.write_images(set, 1, Type::SAMPLED_IMAGE, &[(view, vk::Sampler::null())]);
    let sampler = gpu.plain_sampler(vk::Filter::LINEAR);
    gpu.write_images(set, 2, Type::SAMPLER, &[(vk::ImageView::null(), sampler)]);
    let copy = vk::CopyDescriptorSet::default().src_set(set).src_binding(2).descriptor_count(1);
    let copy = copy.dst_set(set).dst_binding(1).dst_array_element(2);
    unsafe { gpu.update_descriptor_sets(&[], &[copy]) };
    gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
    assert_eq!(data.read(), [20, 7]);
}
