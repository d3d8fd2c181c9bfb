//! A pass puts its clears off. A shader must see them all the same, however it reaches the attachment.

use ash::ext::mutable_descriptor_type;
use ash::vk::{self, DescriptorType as Type, ImageUsageFlags as Usage};

use crate::canvas::{COLOR, Canvas, DEPTH, GRAPHICS, Points, WIDTH, rendering};
use crate::gpu::Gpu;
use crate::kernel::storage_write;
use crate::picture::picture_info;

const OLD: u32 = 1;
/// As a depth, it is one half.
const CLEAR: u32 = 0x3F00_0000;
const INPUT: &str = "layout(input_attachment_index = 0, binding = 0) uniform usubpassInput own;";
const SAMPLED: &str = "layout(binding = 0) uniform utexture2D own";
const STORAGE: &str = "layout(binding = 0, r32ui) readonly uniform uimage2D own;";
const FETCH: &str = "texelFetch(own, ivec2(3, 0), 0).x";

/// How a shader reaches the attachment.
#[derive(Clone, Copy)]
struct Way<'a> {
    ty: Type,
    is_mutable: bool,
    /// Of the binding. The last descriptor is the attachment's.
    count: u32,
    declaration: &'a str,
    read: &'a str,
}

impl<'a> Way<'a> {
    fn new(ty: Type, declaration: &'a str, read: &'a str) -> Self {
        Self { ty, is_mutable: false, count: 1, declaration, read }
    }
}

fn open() -> Gpu {
    let mut features =
        vk::PhysicalDeviceMutableDescriptorTypeFeaturesEXT::default().mutable_descriptor_type(true);
    Gpu::with(&[mutable_descriptor_type::NAME], &mut [&mut features])
}

fn attachment_info(format: vk::Format) -> vk::ImageCreateInfo<'static> {
    let mut info = picture_info(format, WIDTH, 1);
    info.usage |= match format {
        DEPTH => Usage::DEPTH_STENCIL_ATTACHMENT,
        _ => Usage::COLOR_ATTACHMENT | Usage::INPUT_ATTACHMENT | Usage::STORAGE,
    };
    info
}

fn canvas_in(gpu: &Gpu, info: vk::ImageCreateInfo, memory: vk::DeviceMemory) -> Canvas {
    let picture = gpu.picture_in(info, &[OLD; WIDTH as usize], |_| memory);
    Canvas { picture, view: gpu.picture_view(picture, info.format, info.usage), usage: info.usage }
}

fn canvas(gpu: &Gpu, format: vk::Format) -> Canvas {
    canvas_in(gpu, attachment_info(format), gpu.buffer(256).memory)
}

/// What the first draw of a pass reads, which it draws in the first column of `color`. `write`
/// fills the set.
fn read(
    gpu: &Gpu,
    way: Way,
    (color, depth): (&Canvas, Option<&Canvas>),
    write: impl FnOnce(vk::DescriptorSet),
) -> u32 {
    let ty = if way.is_mutable { Type::MUTABLE_EXT } else { way.ty };
    let bindings = [vk::DescriptorSetLayoutBinding::default()
        .descriptor_type(ty)
        .descriptor_count(way.count)
        .stage_flags(vk::ShaderStageFlags::FRAGMENT)];
    let types = [way.ty];
    let lists = [vk::MutableDescriptorTypeListEXT::default().descriptor_types(&types)];
    let mut mutable = vk::MutableDescriptorTypeCreateInfoEXT::default()
        .mutable_descriptor_type_lists(&lists[..way.is_mutable.into()]);
    let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
    let layout = gpu.layout_of(&info.push_next(&mut mutable));
    let (set, sets) = (gpu.set(layout), &[layout.set]);
    write(set);

    let fragment = &format!(
        "\n#extension GL_EXT_samplerless_texture_functions : require
        {} void main() {{ color = {} + 1; }}",
        way.declaration, way.read
    );
    let depth_format = if depth.is_some() { DEPTH } else { vk::Format::UNDEFINED };
    let pipeline = Points { sets, fragment, depth_format, ..Points::of("0") }.build(gpu);
    let (colors, depth) = ([color.cleared(CLEAR)], depth.map(|depth| depth.cleared(CLEAR)));
    let info = depth.iter().fold(rendering(&colors), |info, depth| info.depth_attachment(depth));
    gpu.run(|commands| unsafe {
        gpu.cmd_begin_rendering(commands, &info);
        gpu.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
        gpu.cmd_bind_descriptor_sets(commands, GRAPHICS, gpu.pipeline_layout(sets), 0, &[set], &[]);
        gpu.points(commands, 0..1);
        gpu.cmd_end_rendering(commands);
    });
    gpu.texels(color.picture)[0] - 1
}

fn write_view(gpu: &Gpu, way: Way, view: vk::ImageView) -> impl FnOnce(vk::DescriptorSet) {
    let (ty, sampler) = (way.ty, gpu.plain_sampler(vk::Filter::NEAREST));
    let mut images = vec![(canvas(gpu, COLOR).view, sampler); way.count as usize - 1];
    images.push((view, sampler));
    move |set| gpu.write_images(set, 0, ty, &images)
}

#[test]
fn every_kind_of_image_descriptor_sees_the_clear() {
    let gpu = open();
    let (single, few, many) =
        (format!("{SAMPLED};"), format!("{SAMPLED}[4];"), format!("{SAMPLED}[300];"));
    let (last_of_few, last_of_many) =
        (FETCH.replace("own", "own[value + 3]"), FETCH.replace("own", "own[value + 299]"));
    let combined = "layout(binding = 0) uniform usampler2D own;";
    for way in [
        Way::new(Type::INPUT_ATTACHMENT, INPUT, "subpassLoad(own).x"),
        Way::new(Type::SAMPLED_IMAGE, &single, FETCH),
        Way::new(Type::COMBINED_IMAGE_SAMPLER, combined, "texture(own, vec2(0.9)).x"),
        Way::new(Type::STORAGE_IMAGE, STORAGE, "imageLoad(own, ivec2(3, 0)).x"),
        Way { count: 4, ..Way::new(Type::SAMPLED_IMAGE, &few, &last_of_few) },
        Way { count: 300, ..Way::new(Type::SAMPLED_IMAGE, &many, &last_of_many) },
    ] {
        for way in [way, Way { is_mutable: true, ..way }] {
            let color = canvas(&gpu, COLOR);
            let found = read(&gpu, way, (&color, None), write_view(&gpu, way, color.view));
            assert_eq!(found, CLEAR, "{}, mutable: {}", way.read, way.is_mutable);
        }
    }
}

#[test]
fn a_depth_attachment_that_is_sampled_has_its_clear() {
    let gpu = open();
    let (color, depth) = (canvas(&gpu, COLOR), canvas(&gpu, DEPTH));
    let declaration = "layout(binding = 0) uniform texture2D own;";
    let bits = format!("floatBitsToUint({FETCH})");
    let way = Way::new(Type::SAMPLED_IMAGE, declaration, &bits);
    assert_eq!(read(&gpu, way, (&color, Some(&depth)), write_view(&gpu, way, depth.view)), CLEAR);
}

#[test]
fn an_image_that_aliases_the_attachment_sees_the_clear() {
    let gpu = open();
    let (info, memory) =
        (attachment_info(COLOR).flags(vk::ImageCreateFlags::ALIAS), gpu.buffer(256).memory);
    let [color, alias] = [(); 2].map(|()| canvas_in(&gpu, info, memory));
    let way = Way::new(Type::STORAGE_IMAGE, STORAGE, "imageLoad(own, ivec2(3, 0)).x");
    assert_eq!(read(&gpu, way, (&color, None), write_view(&gpu, way, alias.view)), CLEAR);
}

#[test]
fn a_buffer_that_aliases_a_linear_attachment_sees_the_clear() {
    let gpu = open();
    let (info, buffer) = (attachment_info(COLOR).tiling(vk::ImageTiling::LINEAR), gpu.buffer(256));
    let address = vk::BufferDeviceAddressInfo::default().buffer(buffer.handle);
    let address = unsafe { gpu.get_buffer_device_address(&address) };
    let by_address = format!("word_at(uvec2({}, {}))", address as u32, address >> 32);
    let reference = "#extension GL_EXT_buffer_reference : require
        #extension GL_EXT_buffer_reference_uvec2 : require
        layout(buffer_reference) readonly buffer Words { uint words[]; };
        uint word_at(uvec2 address) { Words all = Words(address); return all.words[3]; }";
    let block = "layout(binding = 0) readonly buffer Words { uint words[]; };";
    for (declaration, word) in [(block, "words[3]"), (reference, &*by_address)] {
        let color = canvas_in(&gpu, info, buffer.memory);
        let write = |set| unsafe {
            gpu.update_descriptor_sets(&[storage_write(set, 0, &[buffer.whole()])], &[]);
        };
        let way = Way::new(Type::STORAGE_BUFFER, declaration, word);
        assert_eq!(read(&gpu, way, (&color, None), write), CLEAR, "{word}");
    }
}
