//! The decoded copy of a compressed image follows what is written to its blocks, and nothing else
//! touches it. The images here share their memory with a buffer, which shows what has changed.

use ash::vk::{self, DescriptorType as Type, Format, ImageCreateFlags as Flags};
use ash::vk::{ImageUsageFlags as Usage, ImageViewType as ViewType};

use crate::canvas::{Canvas, columns, rendering};
use crate::gpu::{Buffer, Gpu};
use crate::images::image_kernel;
use crate::picture::{FIRST_LEVEL, GENERAL, Picture, WHOLE, picture_info};

const BLOCK_VIEWS: Flags = Flags::from_raw(
    Flags::MUTABLE_FORMAT.as_raw()
        | Flags::BLOCK_TEXEL_VIEW_COMPATIBLE.as_raw()
        | Flags::EXTENDED_USAGE.as_raw(),
);
const BC1: Format = Format::BC1_RGB_UNORM_BLOCK;
const GREEN_BLOCK: u32 = 0x07E0;
const GREEN: u32 = 0xFF00_FF00;
const PATTERN: u32 = 0x1234_5678;

fn compressed(side: u32, flags: Flags) -> vk::ImageCreateInfo<'static> {
    let mut info = picture_info(BC1, side, side).flags(flags);
    if flags.contains(BLOCK_VIEWS) {
        info.usage |= Usage::STORAGE | Usage::COLOR_ATTACHMENT;
    }
    info
}

/// An image whose memory is full of the pattern.
fn over_pattern(gpu: &Gpu, info: vk::ImageCreateInfo) -> (Picture, Buffer) {
    let buffer = gpu.buffer(1 << 14);
    let picture = gpu.picture_in(info, &[], |_| buffer.memory);
    buffer.write(&[PATTERN; 1 << 14]);
    (picture, buffer)
}

fn changed_words(buffer: &Buffer) -> usize {
    buffer.read().into_iter().filter(|&word| word != PATTERN).count()
}

fn view(gpu: &Gpu, picture: Picture, format: Format, ty: ViewType, layer: u32) -> vk::ImageView {
    let usage =
        if format == BC1 { Usage::SAMPLED } else { Usage::STORAGE | Usage::COLOR_ATTACHMENT };
    let mut usage = vk::ImageViewUsageCreateInfo::default().usage(usage);
    let layers = if ty == ViewType::TYPE_2D { 1 } else { vk::REMAINING_ARRAY_LAYERS };
    let info = vk::ImageViewCreateInfo::default()
        .image(picture.image)
        .view_type(ty)
        .format(format)
        .subresource_range(WHOLE.base_array_layer(layer).layer_count(layers))
        .push_next(&mut usage);
    gpu.own(unsafe { gpu.create_image_view(&info, None) }, ash::Device::destroy_image_view)
}

/// Runs one invocation with a storage image at binding 1.
fn run_with(gpu: &Gpu, view: vk::ImageView, glsl: &str) {
    let kernel = image_kernel(gpu, &gpu.buffer(1), (Type::STORAGE_IMAGE, 1), glsl);
    gpu.write_images(kernel.set, 1, Type::STORAGE_IMAGE, &[(view, vk::Sampler::null())]);
    gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
}

/// Which texels of a cube with a side of 8 are green, through a view of this type.
fn green_texels(gpu: &Gpu, picture: Picture, ty: ViewType) -> Vec<[u32; 3]> {
    let sampler = if ty == ViewType::TYPE_3D { "sampler3D" } else { "sampler2DArray" };
    let glsl = format!(
        "layout(binding = 1) uniform {sampler} picture;
        void main() {{
            uint at = gl_WorkGroupID.x;
            data[at] = packUnorm4x8(texelFetch(picture, ivec3(at % 8, at / 8 % 8, at / 64), 0));
        }}"
    );
    let data = gpu.buffer(512);
    let kernel = image_kernel(gpu, &data, (Type::COMBINED_IMAGE_SAMPLER, 1), &glsl);
    let image = (view(gpu, picture, BC1, ty, 0), gpu.plain_sampler(vk::Filter::NEAREST));
    gpu.write_images(kernel.set, 1, Type::COMBINED_IMAGE_SAMPLER, &[image]);
    gpu.run(|commands| gpu.dispatch(commands, &kernel, 512));
    let green = (0..).zip(data.read()).filter(|&(_, texel)| texel == GREEN);
    green.map(|(at, _)| [at % 8, at / 8 % 8, at / 64]).collect()
}

fn texels_of_block([x, y, z]: [u32; 3]) -> Vec<[u32; 3]> {
    (0..16).map(|at| [4 * x + at % 4, 4 * y + at / 4, z]).collect()
}

#[test]
fn a_view_that_nothing_writes_through_leaves_its_memory_alone() {
    let gpu = Gpu::new();
    let (picture, buffer) = over_pattern(&gpu, compressed(64, BLOCK_VIEWS));
    let blocks = view(&gpu, picture, Format::R32G32_UINT, ViewType::TYPE_2D, 0);
    let declaration = "layout(binding = 1, rg32ui) uniform uimage2D blocks;";
    for body in [
        "data[0] = 1;",
        "data[0] = imageLoad(blocks, ivec2(1)).x;",
        "if (data[0] == 9) imageStore(blocks, ivec2(1), uvec4(0));",
        "imageStore(blocks, ivec2(16, 0), uvec4(0));",
    ] {
        run_with(&gpu, blocks, &format!("{declaration} void main() {{ {body} }}"));
    }
    let colors = [vk::RenderingAttachmentInfo::default()
        .image_view(blocks)
        .image_layout(GENERAL)
        .store_op(vk::AttachmentStoreOp::NONE)];
    gpu.run(|commands| unsafe {
        gpu.transition(commands, picture.image, GENERAL, GENERAL);
        gpu.cmd_begin_rendering(commands, &rendering(&colors));
        gpu.cmd_end_rendering(commands);
    });
    assert_eq!(changed_words(&buffer), 0);
}

/// A block is two words, and its texels sixteen.
#[test]
fn a_write_changes_one_block_and_its_texels() {
    let gpu = Gpu::new();
    let (picture, buffer) = over_pattern(&gpu, compressed(64, BLOCK_VIEWS | Flags::ALIAS));
    let blocks = view(&gpu, picture, Format::R32G32_UINT, ViewType::TYPE_2D, 0);
    let glsl = "layout(binding = 1, rg32ui) uniform uimage2D blocks;
        void main() { imageStore(blocks, ivec2(5, 3), uvec4(0)); }";
    run_with(&gpu, blocks, glsl);
    assert_eq!(changed_words(&buffer), 18);

    let colors = [Canvas { picture, view: blocks, usage: Usage::COLOR_ATTACHMENT }.cleared(0)];
    gpu.run(|commands| unsafe {
        gpu.cmd_begin_rendering(commands, &rendering(&colors).render_area(columns(2, 1)));
        gpu.cmd_end_rendering(commands);
    });
    assert_eq!(changed_words(&buffer), 2 * 18);

    let region = vk::BufferImageCopy::default()
        .image_subresource(FIRST_LEVEL)
        .image_offset(vk::Offset3D { x: 32, y: 32, z: 0 })
        .image_extent(vk::Extent3D { width: 4, height: 4, depth: 1 });
    gpu.run(|commands| unsafe {
        let source = gpu.buffer(2).handle;
        gpu.cmd_copy_buffer_to_image(commands, source, picture.image, GENERAL, &[region]);
        gpu.transition(commands, picture.image, GENERAL, GENERAL);
    });
    assert_eq!(changed_words(&buffer), 3 * 18);
}

#[test]
fn an_alias_shows_what_was_uploaded_to_its_twin() {
    let gpu = Gpu::new();
    let (info, memory) = (compressed(8, Flags::ALIAS), gpu.buffer(1 << 10).memory);
    let reader = gpu.picture_in(info, &[], |_| memory);
    gpu.picture_in(info, &[0, 0, GREEN_BLOCK, 0, 0, 0, 0, 0], |_| memory);
    assert_eq!(green_texels(&gpu, reader, ViewType::TYPE_2D_ARRAY), texels_of_block([1, 0, 0]));
}

#[test]
fn layers_and_slices_are_decoded_where_they_are_written() {
    let gpu = Gpu::new();
    let array = compressed(8, BLOCK_VIEWS).array_layers(8);
    let mut solid = compressed(8, BLOCK_VIEWS | Flags::TYPE_2D_ARRAY_COMPATIBLE);
    (solid.image_type, solid.extent.depth) = (vk::ImageType::TYPE_3D, 8);
    for (info, ty, image) in
        [(array, ViewType::TYPE_2D_ARRAY, "uimage2DArray"), (solid, ViewType::TYPE_3D, "uimage3D")]
    {
        let picture = gpu.picture(info, &[]);
        let glsl = format!(
            "layout(binding = 1, rg32ui) uniform {image} blocks;
            void main() {{ imageStore(blocks, ivec3(1, 1, 2), uvec4({GREEN_BLOCK}, 0, 0, 0)); }}"
        );
        run_with(&gpu, view(&gpu, picture, Format::R32G32_UINT, ty, 0), &glsl);
        let view = view(&gpu, picture, Format::R32G32_UINT, ViewType::TYPE_2D, 5);
        let colors =
            [Canvas { picture, view, usage: Usage::COLOR_ATTACHMENT }.cleared(GREEN_BLOCK)];
        gpu.run(|commands| unsafe {
            gpu.cmd_begin_rendering(commands, &rendering(&colors).render_area(columns(1, 1)));
            gpu.cmd_end_rendering(commands);
            gpu.barrier(commands);
        });
        let expected = [[1, 1, 2], [1, 0, 5]].map(texels_of_block).concat();
        assert_eq!(green_texels(&gpu, picture, ty), expected);
    }
}
