//! Seeded random compute shaders against a model. They reach one buffer and one image through two
//! descriptors each, and pass by descriptors whose memory is gone.

use ash::vk::{self, DescriptorType as Type, Format, ImageUsageFlags as Usage};
use fastrand::Rng;

use crate::gpu::Gpu;
use crate::picture::picture_info;
use crate::process::alone;
use crate::stale::Imported;

const INVOCATIONS: u32 = 48 * 40;
/// Of the four descriptors of `tables` and of `textures`, the odd ones are stale.
const PRELUDE: &str = "#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 48) in;
layout(binding = 0) buffer Words { uint words[]; } buffers[2];
layout(binding = 1, r32ui) uniform uimage2D images[2];
layout(binding = 2) uniform Table { uvec4 table; } tables[4];
layout(binding = 3) uniform usampler2D textures[4];
#define ID gl_GlobalInvocationID.x
#define TEXEL ivec2(gl_LocalInvocationID.x, gl_WorkGroupID.x)
";

/// What one invocation owns.
#[derive(Clone, Copy)]
struct State {
    id: u32,
    variables: [u32; 3],
    word: u32,
    texel: u32,
}

/// GLSL, and what it means.
type Code<T> = (String, Box<dyn Fn(&mut State) -> T>);

fn constant_word(descriptor: u32, index: u32) -> u32 {
    1000 * (descriptor + 1) + 77 * index
}

struct Generator(Rng);

impl Generator {
    fn statements(&mut self, depth: u32, count: u32) -> Code<()> {
        let (texts, effects): (Vec<_>, Vec<_>) = (0..count).map(|_| self.statement(depth)).unzip();
        (texts.join("\n"), Box::new(move |state| effects.iter().for_each(|effect| effect(state))))
    }

    fn statement(&mut self, depth: u32) -> Code<()> {
        let ((text, value), at, which) = (self.value(2), self.0.usize(..3), self.0.u32(..2));
        match self.0.u32(..if depth < 2 { 8 } else { 6 }) {
            0 | 1 => (format!("v{at} = {text};"), Box::new(move |s| s.variables[at] = value(s))),
            2 => (
                format!("buffers[{which}].words[ID] = {text};"),
                Box::new(move |s| s.word = value(s)),
            ),
            3 => (
                format!("imageStore(images[{which}], TEXEL, uvec4({text}));"),
                Box::new(move |s| s.texel = value(s)),
            ),
            4 => (
                format!("v{at} = imageAtomicXor(images[{which}], TEXEL, {text});"),
                Box::new(move |s| (s.variables[at], s.texel) = (s.texel, s.texel ^ value(s))),
            ),
            5 => self.guarded_read(at, (text, value)),
            6 => {
                let ((yes, then), (no, otherwise)) =
                    (self.statements(depth + 1, 2), self.statements(depth + 1, 1));
                (
                    format!("if ({text} % 3 == 0) {{\n{yes}\n}} else {{\n{no}\n}}"),
                    Box::new(move |s| if value(s) % 3 == 0 { then(s) } else { otherwise(s) }),
                )
            }
            _ => {
                let (body, effect) = self.statements(depth + 1, 2);
                (
                    format!("for (uint n = {text} % 4; n > 0; n--) {{\n{body}\n}}"),
                    Box::new(move |s| (0..value(s) % 4).for_each(|_| effect(s))),
                )
            }
        }
    }

    /// Reads through a descriptor that the value names, or through a fixed one, unless it is stale.
    fn guarded_read(&mut self, at: usize, (text, value): Code<u32>) -> Code<()> {
        let (fixed, component) = (self.0.bool().then(|| self.0.u32(..4)), self.0.u32(..4));
        let index = fixed.map_or("nonuniformEXT(k)".into(), |index| index.to_string());
        let read = match self.0.bool() {
            true => format!("tables[{index}].table[{component}]"),
            false => format!("texelFetch(textures[{index}], ivec2({component}, 0), 0).x"),
        };
        let wanted = fixed.map_or("k".into(), |index| index.to_string());
        (
            format!("k = {text} % 4; if (k % 2 == 0 && k == {wanted}) v{at} += {read};"),
            Box::new(move |state| {
                let k = value(state) % 4;
                if k % 2 == 0 && fixed.is_none_or(|fixed| k == fixed) {
                    state.variables[at] =
                        state.variables[at].wrapping_add(constant_word(k, component));
                }
            }),
        )
    }

    fn value(&mut self, depth: u32) -> Code<u32> {
        let (at, which) = (self.0.usize(..3), self.0.u32(..2));
        match self.0.u32(..if depth == 0 { 5 } else { 9 }) {
            0 => ("ID".into(), Box::new(|state| state.id)),
            1 => ("gl_WorkGroupID.x".into(), Box::new(|state| state.id / 48)),
            2 => (format!("v{at}"), Box::new(move |state| state.variables[at])),
            3 => (format!("buffers[{which}].words[ID]"), Box::new(|state| state.word)),
            4 => (format!("imageLoad(images[{which}], TEXEL).x"), Box::new(|state| state.texel)),
            _ => {
                let ((first, a), (second, b)) = (self.value(depth - 1), self.value(depth - 1));
                (
                    format!("({first} * 5 + ({second} >> 1))"),
                    Box::new(move |state| a(state).wrapping_mul(5).wrapping_add(b(state) >> 1)),
                )
            }
        }
    }
}

/// `SOFTLANE_TEST_SEEDS=1000..2000` runs other seeds.
fn agree_with_the_model() {
    let range = std::env::var("SOFTLANE_TEST_SEEDS").unwrap_or("0..12".into());
    let (first, end) = range.split_once("..").expect("FIRST..END");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let (body, effect) = Generator(Rng::with_seed(seed)).statements(0, 8);
        let glsl = format!(
            "{PRELUDE}void main() {{\nuint k, v0 = ID * ID, v1 = 7, v2 = ID / 3;\n{body}
            buffers[0].words[ID] += v0 ^ v1 ^ v2;\n}}"
        );
        let model = |id| {
            let mut state =
                State { id, variables: [id * id, 7, id / 3], word: id + 9, texel: 3 * id };
            effect(&mut state);
            let [a, b, c] = state.variables;
            (state.word.wrapping_add(a ^ b ^ c), state.texel)
        };
        assert!(run(&glsl) == (0..INVOCATIONS).map(model).unzip(), "seed {seed}\n{glsl}");
    }
}

/// The words and the texels afterwards.
fn run(glsl: &str) -> (Vec<u32>, Vec<u32>) {
    let gpu = Gpu::new();
    let layout = gpu.partly_bound_layout(&[
        (Type::STORAGE_BUFFER, 2),
        (Type::STORAGE_IMAGE, 2),
        (Type::UNIFORM_BUFFER, 4),
        (Type::COMBINED_IMAGE_SAMPLER, 4),
    ]);
    let (kernel, words) = (gpu.kernel_with(layout, glsl), gpu.buffer(INVOCATIONS as usize));
    words.write(&Vec::from_iter(9..INVOCATIONS + 9));
    gpu.write_buffers(kernel.set, 0, Type::STORAGE_BUFFER, &[words.handle; 2]);

    let mut info = picture_info(Format::R32_UINT, 48, INVOCATIONS / 48);
    info.usage |= Usage::STORAGE;
    let picture = gpu.picture(info, &Vec::from_iter((0..INVOCATIONS).map(|id| 3 * id)));
    let views = [(); 2]
        .map(|()| (gpu.picture_view(picture, info.format, Usage::STORAGE), vk::Sampler::null()));
    gpu.write_images(kernel.set, 1, Type::STORAGE_IMAGE, &views);

    let (freed, sampler) = (Imported::new(&gpu), gpu.plain_sampler(vk::Filter::NEAREST));
    let (tables, textures): (Vec<_>, Vec<_>) = (0..4)
        .map(|descriptor| {
            let (contents, table) =
                ([0, 1, 2, 3].map(|at| constant_word(descriptor, at)), gpu.buffer(4));
            table.write(&contents);
            let info = picture_info(Format::R32_UINT, 4, 1);
            let (table, texture) = match descriptor % 2 {
                0 => (table.handle, gpu.picture(info, &contents)),
                _ => (freed.buffer, gpu.picture_in(info, &[], |_| freed.memory)),
            };
            (table, (gpu.picture_view(texture, info.format, Usage::SAMPLED), sampler))
        })
        .unzip();
    gpu.write_buffers(kernel.set, 2, Type::UNIFORM_BUFFER, &tables);
    gpu.write_images(kernel.set, 3, Type::COMBINED_IMAGE_SAMPLER, &textures);
    let _pages = freed.free(&gpu);

    gpu.run(|commands| gpu.dispatch(commands, &kernel, INVOCATIONS / 48));
    (words.read(), gpu.texels(picture))
}

#[test]
fn in_the_interpreter() {
    alone(&[("SOFTLANE_COMPILE", "never"), ("SOFTLANE_THREADS", "3")], agree_with_the_model);
}

#[test]
fn in_quick_code() {
    alone(&[("SOFTLANE_COMPILE", "quick"), ("SOFTLANE_THREADS", "2")], agree_with_the_model);
}

#[test]
fn in_optimised_code() {
    alone(&[("SOFTLANE_COMPILE", "eager"), ("SOFTLANE_THREADS", "4")], agree_with_the_model);
}
