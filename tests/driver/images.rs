//! Images: transfers, and the general and specialised code of shaders that use them.

use ash::vk::{self, DescriptorType as Type, Format, ImageUsageFlags as Usage};

use crate::canvas::{Canvas, columns, rendering};
use crate::gpu::{Buffer, Gpu};
use crate::kernel::{Kernel, storage_write, with_data};
use crate::picture::{FIRST_LEVEL, GENERAL, Picture, WHOLE, picture_info};

const RGBA: Format = Format::R8G8B8A8_UNORM;
/// With 64 invocations each, enough for the driver to specialise before they are done.
const MANY_GROUPS: u32 = 1 << 14;

fn random_words(count: usize) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| rng.u32(..)).collect()
}

/// A kernel with `data[]`, and `count` descriptors of this type at binding 1.
pub fn image_kernel(gpu: &Gpu, data: &Buffer, (ty, count): (Type, u32), glsl: &str) -> Kernel {
    let layout = gpu.layout(&[(Type::STORAGE_BUFFER, 1), (ty, count)], Default::default());
    let source = format!("#extension GL_EXT_nonuniform_qualifier : require\n{}", with_data(glsl));
    let kernel = gpu.kernel_with(layout, &source);
    unsafe { gpu.update_descriptor_sets(&[storage_write(kernel.set, 0, &[data.whole()])], &[]) };
    kernel
}

fn blit(
    gpu: &Gpu,
    source: Picture,
    corners: [[i32; 2]; 2],
    target: Picture,
    filter: vk::Filter,
) -> Vec<u32> {
    let offsets = |[[x0, y0], [x1, y1]]: [[i32; 2]; 2]| {
        [vk::Offset3D { x: x0, y: y0, z: 0 }, vk::Offset3D { x: x1, y: y1, z: 1 }]
    };
    let region = vk::ImageBlit {
        src_subresource: FIRST_LEVEL,
        src_offsets: offsets(corners),
        dst_subresource: FIRST_LEVEL,
        dst_offsets: offsets([[0, 0], [target.extent.width as i32, target.extent.height as i32]]),
    };
    gpu.run(|commands| unsafe {
        gpu.cmd_blit_image(
            commands,
            source.image,
            GENERAL,
            target.image,
            GENERAL,
            &[region],
            filter,
        )
    });
    gpu.texels(target)
}

#[test]
fn a_copy_changes_only_its_region_of_a_cleared_image() {
    let gpu = Gpu::new();
    let words = random_words(2048 * 1100);
    let source = gpu.picture(picture_info(RGBA, 2048, 1100), &words);
    let target = gpu.picture(picture_info(Format::B8G8R8A8_UNORM, 2047, 1101), &[]);
    let region = vk::ImageCopy {
        src_subresource: FIRST_LEVEL,
        src_offset: vk::Offset3D { x: 5, y: 1, z: 0 },
        dst_subresource: FIRST_LEVEL,
        dst_offset: vk::Offset3D { x: 1, y: 2, z: 0 },
        extent: vk::Extent3D { width: 2041, height: 1098, depth: 1 },
    };
    gpu.run(|commands| unsafe {
        let red = vk::ClearColorValue { float32: [1.0, 0.0, 0.0, 0.2] };
        gpu.cmd_clear_color_image(commands, target.image, GENERAL, &red, &[WHOLE]);
        gpu.barrier(commands);
        gpu.cmd_copy_image(commands, source.image, GENERAL, target.image, GENERAL, &[region]);
    });
    for (index, texel) in gpu.texels(target).into_iter().enumerate() {
        let (x, y) = (index % 2047, index / 2047);
        let is_copied = (1..2042).contains(&x) && (2..1100).contains(&y);
        assert_eq!(
            texel,
            if is_copied { words[(y - 1) * 2048 + x + 4] } else { 0x33FF_0000 },
            "{x}, {y}"
        );
    }
}

#[test]
fn blits_mirror_convert_and_average() {
    let gpu = Gpu::new();
    let source = gpu.picture(picture_info(RGBA, 4, 2), &[0, 4, 8, 12, 40, 44, 48, 52]);
    let target = gpu.picture(picture_info(Format::B8G8R8A8_UNORM, 2, 1), &[]);
    assert_eq!(
        blit(&gpu, source, [[0, 0], [4, 2]], target, vk::Filter::LINEAR),
        [22 << 16, 30 << 16]
    );
    assert_eq!(
        blit(&gpu, source, [[4, 0], [0, 2]], target, vk::Filter::LINEAR),
        [30 << 16, 22 << 16]
    );
    assert_eq!(
        blit(&gpu, source, [[3, 1], [1, 2]], target, vk::Filter::NEAREST),
        [48 << 16, 44 << 16]
    );
}

#[test]
fn general_and_specialised_code_give_the_same_bits() {
    let gpu = Gpu::new();
    let data = gpu.buffer(64 * MANY_GROUPS as usize);
    let glsl = "layout(local_size_x = 64) in;
        layout(binding = 1) uniform sampler2D images[2];
        void main() {
            uint i = gl_GlobalInvocationID.x;
            vec4 c = textureLod(images[nonuniformEXT(i / 3 % 2)], vec2(i) * vec2(0.013, -0.007), 0);
            data[i] = floatBitsToUint(c.r * c.a + c.g * 0.3 + c.b);
        }";
    let kernel = image_kernel(&gpu, &data, (Type::COMBINED_IMAGE_SAMPLER, 2), glsl);
    for format in [RGBA, Format::R8G8B8A8_SRGB, Format::R16G16_UNORM] {
        let images = [7, 9].map(|side| {
            let picture = gpu
                .picture(picture_info(format, side, side), &random_words((side * side) as usize));
            (
                gpu.picture_view(picture, format, Usage::SAMPLED),
                gpu.plain_sampler(vk::Filter::LINEAR),
            )
        });
        gpu.write_images(kernel.set, 1, Type::COMBINED_IMAGE_SAMPLER, &images);
        let [general, _, specialised] = [4, MANY_GROUPS, 4].map(|groups| {
            data.write(&[0; 256]);
            gpu.run(|commands| gpu.dispatch(commands, &kernel, groups));
            data.read()[..256].to_vec()
        });
        assert!(general.windows(2).all(|pair| pair[0] != pair[1]));
        assert_eq!(general, specialised, "{format:?}");
    }
}

#[test]
fn each_lane_reads_its_own_format_and_an_index_past_the_array_reads_zero() {
    let gpu = Gpu::new();
    let data = gpu.buffer(20);
    let glsl = "layout(local_size_x = 20) in;
        layout(binding = 1) uniform usampler2D images[3];
        void main() {
            uint i = gl_GlobalInvocationID.x;
            data[i] = texelFetch(images[nonuniformEXT(i % 4)], ivec2(0), 0).r;
        }";
    let kernel = image_kernel(&gpu, &data, (Type::COMBINED_IMAGE_SAMPLER, 3), glsl);
    let images = [Format::R8G8B8A8_UINT, Format::R16G16_UINT, Format::R32_UINT].map(|format| {
        let picture = gpu.picture(picture_info(format, 1, 1), &[0x1234_5678]);
        (gpu.picture_view(picture, format, Usage::SAMPLED), gpu.plain_sampler(vk::Filter::NEAREST))
    });
    gpu.write_images(kernel.set, 1, Type::COMBINED_IMAGE_SAMPLER, &images);
    gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
    assert_eq!(data.read(), [0x78, 0x5678, 0x1234_5678, 0].repeat(5));
}

#[test]
fn a_long_table_of_many_formats_stays_right_as_code_is_specialised_and_as_it_changes() {
    const TABLE: u32 = 1000;
    let gpu = Gpu::new();
    let data = gpu.buffer(64 * MANY_GROUPS as usize);
    let glsl = "layout(local_size_x = 64) in;
        layout(binding = 1) uniform usampler2D images[1000];
        void main() {
            uint i = gl_GlobalInvocationID.x;
            data[i] = texelFetch(images[nonuniformEXT(i / 5 % 1001)], ivec2(0), 0).r
                + 3 * texelFetch(images[gl_WorkGroupID.x % 1000], ivec2(0), 0).r;
        }";
    let kernel = image_kernel(&gpu, &data, (Type::COMBINED_IMAGE_SAMPLER, TABLE), glsl);
    // More formats than a site tests for.
    let kinds = [
        (Format::R8G8B8A8_UINT, 0x78),
        (Format::R16G16_UINT, 0x5678),
        (Format::R32_UINT, 0x1234_5678),
        (Format::A2B10G10R10_UINT_PACK32, 0x278),
        (Format::R16_UINT, 0x5678),
        (Format::R8_UINT, 0x78),
    ]
    .map(|(format, red)| {
        let picture = gpu.picture(picture_info(format, 1, 1), &[0x1234_5678]);
        let view = gpu.picture_view(picture, format, Usage::SAMPLED);
        ((view, gpu.plain_sampler(vk::Filter::NEAREST)), red)
    });
    // At first, the start of the table is all of one kind.
    for (alike, count) in [(TABLE, 1), (300, 3), (300, 3), (0, 6), (0, 6)] {
        let kind = |index: u32| kinds[if index < alike { 0 } else { index % count } as usize];
        let images: Vec<_> = (0..TABLE).map(|index| kind(index).0).collect();
        gpu.write_images(kernel.set, 1, Type::COMBINED_IMAGE_SAMPLER, &images);
        gpu.run(|commands| gpu.dispatch(commands, &kernel, MANY_GROUPS));
        let red = |index| if index < TABLE { kind(index).1 } else { 0 };
        let expected = |i: u32| red(i / 5 % (TABLE + 1)) + 3 * red(i / 64 % TABLE);
        assert_eq!((0..).zip(data.read()).find(|&(i, got)| got != expected(i)), None);
    }
}

#[test]
fn blocks_are_decoded_after_a_copy_and_after_a_write_through_a_block_view() {
    use vk::ImageCreateFlags as Flags;
    let gpu = Gpu::new();
    let mut info = picture_info(Format::BC1_RGB_UNORM_BLOCK, 6, 3)
        .flags(Flags::MUTABLE_FORMAT | Flags::BLOCK_TEXEL_VIEW_COMPATIBLE | Flags::EXTENDED_USAGE);
    info.usage |= Usage::STORAGE | Usage::COLOR_ATTACHMENT;
    let (red, green, blue) = (0xFF00_00FF, 0xFF00_FF00, 0xFFFF_0000);
    let picture = gpu.picture(info, &[0xF800, 0, 0xF800, 0]);
    let target = gpu.picture(picture_info(RGBA, 2, 1), &[]);
    let across_blocks = || blit(&gpu, picture, [[3, 2], [5, 3]], target, vk::Filter::NEAREST);
    assert_eq!(across_blocks(), [red, red]);

    let glsl = "layout(binding = 1, rg32ui) uniform uimage2D blocks;
        void main() { imageStore(blocks, imageSize(blocks) - 1, uvec4(0x07E0, 0, 0, 0)); }";
    let kernel = image_kernel(&gpu, &gpu.buffer(1), (Type::STORAGE_IMAGE, 1), glsl);
    let view = gpu.picture_view(picture, Format::R32G32_UINT, Usage::STORAGE);
    gpu.write_images(kernel.set, 1, Type::STORAGE_IMAGE, &[(view, vk::Sampler::null())]);
    // The only barrier is a global one, which does not name the image.
    gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
    assert_eq!(across_blocks(), [red, green]);

    let usage = Usage::COLOR_ATTACHMENT;
    let view = gpu.picture_view(picture, Format::R32G32_UINT, usage);
    let colors = [Canvas { picture, view, usage }.cleared(0x001F)];
    gpu.run(|commands| unsafe {
        gpu.cmd_begin_rendering(commands, &rendering(&colors).render_area(columns(0, 1)));
        gpu.cmd_end_rendering(commands);
    });
    assert_eq!(across_blocks(), [blue, green]);
}
