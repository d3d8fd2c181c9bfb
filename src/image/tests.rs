//! Runs image routines in the interpreter, against the specification's formulas in `f64`.

use std::mem::offset_of;

use ash::vk::{self, SamplerAddressMode as Mode};
use rustc_hash::FxHashSet;

use super::descriptor::Selection;
use super::format::Format;
use super::layout::{Shape, TexelLayout};
use super::lower::{CALL_HEADER_WORDS, RoutineContext, routine};
use super::state::{SamplerState, ViewState};
use super::texel::pack_constant;
use crate::abi::{
    CallFrame, CallRow, ImageDescriptor, MAX_LEVELS, MAX_SPAN_BYTES, SamplerDescriptor, Span,
};
use crate::ir::image::{Action, ImageOp};
use crate::ir::interpret::{Memory, interpret};
use crate::ir::{Address, Atomic, Binary, Op, Ordering, Type, verify};

const COLOR: vk::ImageAspectFlags = vk::ImageAspectFlags::COLOR;
const SAMPLE: Action = Action::Sample { has_gradients: false, compares: false, has_offset: false };
const BORDER: f32 = 0.75;
const MODES: [Mode; 5] = [
    Mode::REPEAT,
    Mode::MIRRORED_REPEAT,
    Mode::CLAMP_TO_EDGE,
    Mode::CLAMP_TO_BORDER,
    Mode::MIRROR_CLAMP_TO_EDGE,
];

struct Texture {
    memory: Memory,
    descriptor: ImageDescriptor,
}

impl Texture {
    /// Every channel of a texel holds `value(level, layer, [x, y, z])`.
    fn new(
        format: vk::Format,
        extent: [u32; 3],
        levels: u32,
        layers: u32,
        value: impl Fn(u32, u32, [u32; 3]) -> f32,
    ) -> Self {
        let (format, tiling) = (Format::of(format).unwrap(), vk::ImageTiling::OPTIMAL);
        let shape = Shape {
            format,
            extent,
            levels,
            layers,
            samples: 1,
            tiling,
            is_mutable: false,
            is_disjoint: false,
        };
        let layout = TexelLayout::new(shape).unwrap();
        // As floats, the gaps are NaN, which even a weight of 0 would let through.
        let mut bytes = vec![0xFF; layout.bytes as usize];
        for (level, layer) in (0..levels * layers).map(|i| (i % levels, i / levels)) {
            let part = layout.plane(COLOR).subresource(level, layer);
            let [width, height, depth] = part.extent;
            for at in (0..width * height * depth)
                .map(|i| [i % width, i / width % height, i / width / height])
            {
                let pitches = [format.bytes.into(), part.row_pitch, part.slice_pitch];
                let offset = part.offset
                    + at.iter().zip(pitches).map(|(&i, pitch)| u64::from(i) * pitch).sum::<u64>();
                let texel = pack_constant(format, [value(level, layer, at).to_bits(); 4]);
                bytes[offset as usize..][..texel.len()].copy_from_slice(&texel);
            }
        }
        let mut memory = Memory::default();
        let selection = Selection {
            levels: 0..levels,
            layers: 0..layers,
            ..Selection::single(&layout, COLOR, 0, 0)
        };
        let address = memory.add(bytes);
        let descriptor = selection.descriptor(&layout, |_| Some(address));
        Self { memory, descriptor }
    }

    /// The four results of one operation with these operand words.
    fn run(&mut self, op: ImageOp, sampler: SamplerState, words: &[u32]) -> [f32; 4] {
        let function = routine(op, [self.descriptor.state, sampler.to_bits()]);
        verify(&function, false).unwrap();
        let ImageDescriptor { state, layers, levels, min_lod, level_offsets, .. } = self.descriptor;
        let rest = [state, layers, levels, min_lod.to_bits()];
        let image = [&self.descriptor.head()[..], &rest, &level_offsets].concat();
        let mut numbers = [0f32; size_of::<SamplerDescriptor>() / 4];
        numbers[offset_of!(SamplerDescriptor, max_lod) / 4] = 100.0;
        numbers[offset_of!(SamplerDescriptor, max_anisotropy) / 4] = 16.0;
        numbers[offset_of!(SamplerDescriptor, border) / 4..][..4].fill(BORDER);
        let mut frame = vec![0u32; size_of::<CallFrame>() / 4];
        let lane_zero =
            frame[offset_of!(CallFrame, words) / 4..].iter_mut().step_by(size_of::<CallRow>() / 4);
        lane_zero.skip(CALL_HEADER_WORDS).zip(words).for_each(|(place, &word)| *place = word);

        let blocks: [&[u8]; 3] = [
            bytemuck::cast_slice(&image),
            bytemuck::cast_slice(&numbers),
            bytemuck::cast_slice(&frame),
        ];
        let spans = blocks.map(|block| [self.memory.add(block.to_vec()), block.len() as u64]);
        const { assert!(offset_of!(RoutineContext, active) == 3 * size_of::<Span>()) };
        let context =
            self.memory.add(bytemuck::cast_slice(&[spans.as_flattened(), &[1]].concat()).to_vec());
        interpret(&function, &mut self.memory, context, [0; 3]);
        let results = self.memory.at(spans[2][0]);
        [0, 1, 2, 3]
            .map(|row| bytemuck::pod_read_unaligned(&results[row * size_of::<CallRow>()..][..4]))
    }

    fn sample(&mut self, op: ImageOp, sampler: SamplerState, numbers: &[f32]) -> f32 {
        self.run(op, sampler, bytemuck::cast_slice(numbers))[0]
    }
}

fn flat(action: Action, dimensions: u8) -> ImageOp {
    ImageOp { action, dimensions, is_cube: false, is_arrayed: false, asks_residency: false }
}

fn sampler(is_linear: bool, mode: Mode) -> SamplerState {
    SamplerState {
        magnifies_linearly: is_linear,
        minifies_linearly: is_linear,
        address_modes: [mode; 3],
        ..Default::default()
    }
}

/// A number that 8 bits hold exactly, and that differs between neighbours.
fn noise([x, y, z]: [u32; 3]) -> f32 {
    ((x * 97 + y * 57 + z * 31 + 11) % 256) as f32 / 255.0
}

/// The specification's "Wrapping Operation"; `None` is the border.
fn wrap(i: i64, size: i64, mode: Mode) -> Option<u32> {
    let mirror = |n: i64| if n >= 0 { n } else { -(1 + n) };
    let wrapped = match mode {
        Mode::REPEAT => i.rem_euclid(size),
        Mode::MIRRORED_REPEAT => size - 1 - mirror(i.rem_euclid(2 * size) - size),
        Mode::CLAMP_TO_EDGE => i.clamp(0, size - 1),
        Mode::MIRROR_CLAMP_TO_EDGE => mirror(i).min(size - 1),
        _ => i,
    };
    (0..size).contains(&wrapped).then_some(wrapped as u32)
}

/// Filters [`noise`] at a point given in texels.
fn filtered(point: &[f64], extent: [u32; 3], mode: Mode, is_linear: bool) -> f64 {
    let corner = |corner: usize| {
        let (mut weight, mut at) = (1.0, [Some(0); 3]);
        for (axis, &u) in point.iter().enumerate() {
            let (u, step) = (if is_linear { u - 0.5 } else { u.floor() }, corner >> axis & 1);
            weight *= [1.0 - (u - u.floor()), u - u.floor()][step];
            at[axis] = wrap(u.floor() as i64 + step as i64, extent[axis].into(), mode);
        }
        let value = if at.contains(&None) { BORDER } else { noise(at.map(Option::unwrap)) };
        weight * f64::from(value)
    };
    (0..1 << point.len()).map(corner).sum()
}

#[test]
fn every_address_mode_filters_as_specified() {
    let mut rng = fastrand::Rng::with_seed(1);
    let formats = [
        vk::Format::R8G8B8A8_UNORM,
        vk::Format::R8G8_UNORM,
        vk::Format::R8_UNORM,
        vk::Format::R16_UNORM,
        vk::Format::R16G16B16A16_UNORM,
        vk::Format::R32_SFLOAT,
        vk::Format::R32G32_SFLOAT,
        vk::Format::R32G32B32A32_SFLOAT,
    ];
    for (format, extent) in
        formats.into_iter().flat_map(|f| [[5, 1, 1], [3, 4, 1], [1, 2, 3]].map(|e| (f, e)))
    {
        let mut texture = Texture::new(format, extent, 1, 1, |_, _, at| noise(at));
        let sides = &extent[..=extent.iter().rposition(|&side| side > 1).unwrap()];
        for (mode, round) in
            MODES.into_iter().flat_map(|mode| (0..8).map(move |round| (mode, round)))
        {
            let (is_linear, has_offset) = (round & 1 != 0, round & 2 != 0);
            // Sixteenths of a texel, clear of the edges where rounding could go either way.
            let texels: Vec<f64> =
                sides.iter().map(|_| f64::from(2 * rng.i32(-80..80) + 1) / 16.0).collect();
            let offsets: Vec<i32> =
                sides.iter().map(|_| if has_offset { rng.i32(-8..8) } else { 0 }).collect();
            let normalized =
                texels.iter().zip(sides).map(|(u, &side)| (*u as f32 / side as f32).to_bits());
            let words: Vec<u32> =
                normalized.chain([0]).chain(offsets.iter().map(|&by| by as u32)).collect();
            let op = flat(
                Action::Sample { has_gradients: false, compares: false, has_offset },
                sides.len() as u8,
            );
            let got = texture.run(op, sampler(is_linear, mode), &words)[0];
            let moved: Vec<f64> =
                texels.iter().zip(&offsets).map(|(u, &by)| u + f64::from(by)).collect();
            let expected = filtered(&moved, extent, mode, is_linear);
            assert!(
                (f64::from(got) - expected).abs() < 1e-5,
                "{format:?} {mode:?} {moved:?}: {got}, not {expected}"
            );
        }
    }
}

#[test]
fn a_bilinear_filter_reads_each_row_through_one_address() {
    for format in [vk::Format::R8_UNORM, vk::Format::R32_SFLOAT, vk::Format::R16G16B16A16_SFLOAT] {
        let state = ViewState::plain(Format::of(format).unwrap()).to_bits();
        for mode in MODES {
            let function = routine(flat(SAMPLE, 2), [state, sampler(true, mode).to_bits()]);
            let loads = function.iter().filter(|(_, inst)| matches!(inst.op, Op::Load(_)));
            let addresses = loads.map(|(load, _)| function.address(load));
            let unchecked =
                |it: &Address| function.constant(it.size) == Some(MAX_SPAN_BYTES.into());
            let places: FxHashSet<_> = addresses.filter(unchecked).map(|it| it.terms).collect();
            assert_eq!(places.len(), 2, "{format:?} {mode:?}");
        }
    }
}

#[test]
fn the_ends_of_the_widest_image_are_filtered_to_a_step() {
    const WIDTH: u32 = 1 << (MAX_LEVELS - 1);
    let extent = [WIDTH, 1, 1];
    let mut texture = Texture::new(vk::Format::R32_SFLOAT, extent, 1, 1, |_, _, at| noise(at));
    for (mode, end) in MODES.into_iter().flat_map(|mode| [-1.0, 0.0, 1.0].map(|end| (mode, end))) {
        for eighths in -13..=13 {
            let u = end * f64::from(WIDTH) + f64::from(eighths) / 8.0 + 1.0 / 256.0;
            let at = (u / f64::from(WIDTH)) as f32;
            let got = texture.sample(flat(SAMPLE, 1), sampler(true, mode), &[at, 0.0]);
            let expected = filtered(&[u], extent, mode, true);
            assert!(
                (f64::from(got) - expected).abs() < 1e-5,
                "{mode:?} {u}: {got}, not {expected}"
            );
        }
    }
}

#[test]
fn wild_coordinates_give_a_texel_or_the_border() {
    let mut texture = Texture::new(vk::Format::R8G8B8A8_UNORM, [3, 3, 1], 2, 1, |_, _, _| 1.0);
    for mode in MODES {
        for wild in [f32::NAN, f32::INFINITY, -1e30, -1e-30] {
            let got = texture.sample(flat(SAMPLE, 2), sampler(true, mode), &[wild; 3]);
            assert!(
                got == 1.0 || mode == Mode::CLAMP_TO_BORDER && got >= BORDER,
                "{mode:?} {wild}: {got}"
            );
        }
    }
}

#[test]
fn gradients_choose_levels_and_anisotropy_a_finer_one() {
    let mut texture =
        Texture::new(vk::Format::R32_SFLOAT, [16, 16, 1], 5, 1, |level, _, _| level as f32);
    let nearest = sampler(true, Mode::REPEAT);
    let blended = SamplerState { blends_levels: true, ..nearest };
    for (lod, on_nearest, on_blended) in
        [(-1.0, 0.0, 0.0), (0.5, 1.0, 0.5), (1.25, 1.0, 1.25), (2.75, 3.0, 2.75), (9.0, 4.0, 4.0)]
    {
        assert_eq!(texture.sample(flat(SAMPLE, 2), nearest, &[0.3, 0.3, lod]), on_nearest);
        assert_eq!(texture.sample(flat(SAMPLE, 2), blended, &[0.3, 0.3, lod]), on_blended);
    }
    // A bias of 1/2, and a footprint of 8 × 2 texels.
    let operands = [0.3, 0.3, 0.5, 0.0, 0.5, 0.0, 0.0, 0.125];
    let op = flat(Action::Sample { has_gradients: true, compares: false, has_offset: false }, 2);
    assert_eq!(texture.sample(op, blended, &operands), 3.5);
    assert_eq!(
        texture.sample(op, SamplerState { is_anisotropic: true, ..blended }, &operands),
        1.5
    );
}

#[test]
fn every_edge_of_a_cube_blends_the_two_faces_that_meet_there() {
    let op = ImageOp { is_cube: true, ..flat(SAMPLE, 3) };
    let linear = sampler(true, Mode::REPEAT);
    for format in [
        vk::Format::R8_UNORM,
        vk::Format::R8G8B8A8_UNORM,
        vk::Format::R32_SFLOAT,
        vk::Format::R32G32_SFLOAT,
    ] {
        let mut texture =
            Texture::new(format, [2, 2, 1], 1, 6, |_, face, [x, y, _]| noise([x, y, face]));
        for (first, second, third) in [(0, 1, 2), (1, 2, 0), (2, 0, 1)] {
            for signs in 0..8 {
                let [a, b, c] = [1, 2, 4].map(|bit| if signs & bit == 0 { 1.0 } else { -1.0 });
                let mut toward = |along_first: f32, along_second: f32| {
                    let mut direction = [0.0; 4];
                    (direction[first], direction[second], direction[third]) =
                        (a * along_first, b * along_second, c / 2.0);
                    texture.sample(op, linear, &direction)
                };
                let mean = (toward(1.0, 0.5) + toward(0.5, 1.0)) / 2.0;
                assert!((toward(1.0, 1.0) - mean).abs() < 1e-6, "{format:?} {first} {signs}");
            }
        }
        assert!(
            (texture.sample(op, linear, &[-1.0, 0.5, 0.5, 0.0]) - noise([1, 0, 1])).abs() < 1e-6
        );
    }
}

#[test]
fn a_cube_with_seams_applies_the_address_mode_to_each_face() {
    let op = ImageOp { is_cube: true, ..flat(SAMPLE, 3) };
    let mut texture = Texture::new(vk::Format::R32_SFLOAT, [2, 2, 1], 1, 6, |_, face, [x, ..]| {
        (10 * face + x) as f32
    });
    for (mode, expected) in [
        (Mode::CLAMP_TO_EDGE, 41.0),
        (Mode::REPEAT, 40.5),
        (Mode::CLAMP_TO_BORDER, (41.0 + BORDER) / 2.0),
    ] {
        let seamed = SamplerState { has_seams: true, ..sampler(true, mode) };
        assert_eq!(texture.sample(op, seamed, &[1.0, 0.0, 1.0, 0.0]), expected, "{mode:?}");
    }
}

#[test]
fn a_view_hides_the_levels_below_its_least_level_of_detail() {
    let mut texture =
        Texture::new(vk::Format::R32_SFLOAT, [8, 8, 1], 4, 1, |level, _, _| 1.0 + level as f32);
    let state = ViewState::from_bits(texture.descriptor.state).unwrap();
    texture.descriptor.state = ViewState { has_min_lod: true, ..state }.to_bits();
    texture.descriptor.min_lod = 1.25;
    let blended = SamplerState {
        blends_levels: true,
        magnifies_linearly: false,
        ..sampler(true, Mode::REPEAT)
    };
    let sampled =
        [0.0, 1.0, 2.5].map(|lod| texture.sample(flat(SAMPLE, 2), blended, &[0.5, 0.5, lod]));
    assert_eq!(sampled, [2.25, 2.25, 3.5]);
    let fetched =
        [0, 1].map(|level| texture.run(flat(Action::Fetch, 2), blended, &[0, 0, level])[0]);
    assert_eq!(fetched, [0.0, 2.0]);
}

#[test]
fn gathers_comparisons_and_reductions() {
    let mut texture = Texture::new(vk::Format::R32_SFLOAT, [2, 2, 1], 1, 1, |_, _, [x, y, _]| {
        (1 + x + 2 * y) as f32
    });
    let linear = sampler(true, Mode::CLAMP_TO_EDGE);
    let gather = flat(Action::Gather { component: 0, compares: false, has_offset: false }, 2);
    assert_eq!(texture.run(gather, linear, &[0.5f32.to_bits(); 2]), [3.0, 4.0, 2.0, 1.0]);
    let compare =
        flat(Action::Sample { has_gradients: false, compares: true, has_offset: false }, 2);
    let less = SamplerState { compare: vk::CompareOp::LESS, ..linear };
    assert_eq!(texture.sample(compare, less, &[0.5, 0.5, 0.0, 1.5]), 0.75);
    let most = SamplerState { reduction: vk::SamplerReductionMode::MAX, ..linear };
    assert_eq!(texture.sample(flat(SAMPLE, 2), most, &[0.5, 0.3, 0.0]), 4.0);
    assert_eq!(texture.sample(flat(SAMPLE, 2), most, &[0.5, 0.25, 0.0]), 2.0);
}

#[test]
fn storage_stays_inside_with_addresses_of_either_width() {
    for is_huge in [false, true] {
        let mut texture = Texture::new(vk::Format::R32_SFLOAT, [3, 2, 1], 1, 2, |_, _, _| 1.0);
        let state =
            ViewState { is_huge, ..ViewState::from_bits(texture.descriptor.state).unwrap() };
        texture.descriptor.state = state.to_bits();
        texture.descriptor.size /= if is_huge { 4 } else { 1 };
        let mut run = |action, [x, y, layer]: [u32; 3]| {
            let op = ImageOp { is_arrayed: true, ..flat(action, 2) };
            texture.run(op, SamplerState::default(), &[x, y, layer, 5f32.to_bits()])
        };
        let (read, write) = (Action::Read { volatile: false }, Action::Write { volatile: false });
        for outside in [[4, 0, 0], [u32::MAX, 1, 0], [0, 4, 0], [0, 0, 2]] {
            run(write, outside);
            assert_eq!(run(read, outside), [0.0, 0.0, 0.0, 1.0]);
        }
        assert_eq!([run(read, [0, 1, 0])[0], run(read, [0, 0, 1])[0]], [1.0; 2]);
        run(write, [2, 1, 1]);
        let add = Action::Atomic(Atomic::Update(Binary::FAdd), Ordering::Relaxed, Type::F32);
        assert_eq!([run(add, [2, 1, 1])[0], run(read, [2, 1, 1])[0]], [5.0, 10.0]);
    }
}
