//! Helper lanes, and the tests that fragments go through.

use super::*;

#[test]
fn helpers_serve_derivatives_but_never_store() {
    let main = "atomicAdd(counter, 1);
        float x = 3.0 * gl_FragCoord.x;
        if ((int(gl_FragCoord.x) & 1) == 0) demote;
        atomicAdd(counter, 0x10000);
        if ((int(gl_FragCoord.y) & 1) == 0) discard;
        color = vec4(dFdx(x), dFdy(gl_FragCoord.y), helperInvocationEXT(), 1);";
    let vertices = random_triangles(&mut fastrand::Rng::with_seed(4), 20, 40);
    let picture = Scene::new(&pipeline(&adding_state(1), 16, main), vertices.clone()).render();
    let mut counter = 0;
    for (index, color) in picture.color.iter().enumerate() {
        let (count, [x, y, _]) =
            (reference::fragments(&vertices, 1, index).count() as u32, locate(index));
        counter += count + 0x10000 * count * (x & 1);
        let kept = (count * (x & y & 1)) as f32;
        assert_eq!(*color, [3.0 * kept, kept, 0.0, kept], "{x} {y}");
    }
    assert_eq!(picture.counter, counter);
}

#[test]
fn naming_the_sample_id_shades_each_sample() {
    let whole = cover_all(0.5);
    for (statement, runs) in [("", 1), ("gl_SampleID;", 4)] {
        let pipeline =
            pipeline(&adding_state(4), 16, &format!("{statement} atomicAdd(counter, 1);"));
        assert_eq!(Scene::new(&pipeline, whole.into()).render().counter, runs * SIZE[0] * SIZE[1]);
    }
}

/// A triangle over the whole frame.
fn cover_all(depth: f32) -> [Vertex; 3] {
    [[0.0, 0.0], [400.0, 0.0], [0.0, 400.0]].map(|at| vertex_at(at, depth, 1.0, [0.0; 4]))
}

#[test]
fn an_interlock_orders_primitives_that_share_a_pixel_but_no_sample() {
    // Triangle n is a speck around one sample of the first pixel.
    let spots = [[0.375, 0.125], [0.875, 0.375], [0.125, 0.625], [0.625, 0.875]];
    let speck = |number: usize| {
        let [x, y] = spots[number % 4];
        [[x - 0.1, y - 0.1], [x + 0.12, y], [x, y + 0.12]]
            .map(|at| vertex_at(at, 0.5, 1.0, [number as f32; 4]))
    };
    let main = "beginInvocationInterlockARB();
        counter = 3 * counter + uint(flat_value.x);
        endInvocationInterlockARB();
        color = value;";
    let mut fixed = fixed_state();
    fixed.multisample.samples = 4;
    let pipeline = pipeline_declaring("layout(pixel_interlock_ordered) in;", &fixed, 16, main);
    let picture = Scene::new(&pipeline, (0..12).flat_map(speck).collect()).render();
    assert_eq!(picture.counter, (0..12).fold(0, |counter, number| 3 * counter + number));
}

#[test]
fn a_shader_may_give_the_stencil_reference() {
    let ops = StencilOps {
        pass: vk::StencilOp::REPLACE,
        compare: vk::CompareOp::GREATER,
        ..Default::default()
    };
    let tests = DepthStencil { tests_stencil: true, stencil_ops: [ops; 2], ..Default::default() };
    let fixed = FixedState { depth_stencil: Some(tests), ..fixed_state() };
    let pipeline = pipeline(&fixed, 16, "gl_FragStencilRefARB = 4 * int(gl_FragCoord.x);");
    let mut scene = Scene::new(&pipeline, cover_all(0.5).into());
    scene.state.stencil_values =
        [StencilValues { compare_mask: !0, write_mask: !0, reference: 7 }; 2];
    for (index, &stencil) in scene.render().stencil.iter().enumerate() {
        assert_eq!(stencil, (4 * locate(index)[0]) as u8);
    }
}

#[test]
fn the_sample_mask_lacks_what_failed_early_only_if_the_shader_asks() {
    let depth_compare = vk::CompareOp::LESS;
    let tests =
        DepthStencil { tests_depth: true, writes_depth: true, depth_compare, ..Default::default() };
    let mut fixed = FixedState { depth_stencil: Some(tests), ..adding_state(8) };
    fixed.multisample.mask = 0b0110_0001;
    let near = pipeline(&fixed, 16, "color = vec4(0);");
    fixed.multisample.mask = u32::MAX;
    for (mode, mask) in [("early_fragment_tests", 0xFF), ("post_depth_coverage", 0b1001_1110)] {
        let modes = format!("layout({mode}) in;");
        let far = pipeline_declaring(&modes, &fixed, 16, "color = vec4(gl_SampleMaskIn[0]);");
        let mut scene = Scene::new(&near, [cover_all(0.2), cover_all(0.7)].concat());
        scene.turns = vec![near.clone(), far];
        for (index, color) in scene.render().color.iter().enumerate() {
            let passes = 0b1001_1110 >> locate(index)[2] & 1;
            assert_eq!(color[0], (passes * mask) as f32, "{mode}");
        }
    }
}

#[test]
fn a_depth_that_equals_a_bound_is_within_it_in_any_format() {
    let depth_compare = vk::CompareOp::ALWAYS;
    for depth_format in [vk::Format::X8_D24_UNORM_PACK32, vk::Format::D32_SFLOAT] {
        let with = |tests, main| {
            pipeline(
                &FixedState { depth_format, depth_stencil: Some(tests), ..fixed_state() },
                16,
                main,
            )
        };
        let writes = DepthStencil {
            tests_depth: true,
            writes_depth: true,
            depth_compare,
            ..Default::default()
        };
        let steps = with(writes, "gl_FragDepth = floor(gl_FragCoord.x) / 256;");
        let bounded =
            with(DepthStencil { tests_bounds: true, ..Default::default() }, "color = vec4(1);");
        let mut scene = Scene::new(&steps, cover_all(0.0).repeat(2));
        (scene.turns, scene.state.depth_bounds) = (vec![steps.clone(), bounded], [0.25, 0.5]);
        for (index, color) in scene.render().color.iter().enumerate() {
            assert_eq!(color[0], f32::from((64..=128).contains(&locate(index)[0])), "{index}");
        }
    }
}

pub fn passes<T: PartialOrd>(op: vk::CompareOp, new: T, old: T) -> bool {
    [false, new < old, new == old, new <= old, new > old, new != old, new >= old, true]
        [op.as_raw() as usize]
}

fn operate(op: vk::StencilOp, old: u8, reference: u8) -> u8 {
    let stepped = [
        old.saturating_add(1),
        old.saturating_sub(1),
        !old,
        old.wrapping_add(1),
        old.wrapping_sub(1),
    ];
    [&[old, 0, reference][..], &stepped].concat()[op.as_raw() as usize]
}

/// The depth, the stencil value and the number of the triangle that a pixel is left with.
fn expected(scene: &Scene, index: usize) -> (f32, u8, f32) {
    let (tests, mut pixel) = (scene.state.depth_stencil, (1.0, 0, 0.0));
    for fragment in reference::fragments(&scene.vertices, 1, index) {
        let (face, number) = (usize::from(fragment.is_clockwise), fragment.value[3].round() as f32);
        let (ops, values) = (tests.stencil_ops[face], scene.state.stencil_values[face]);
        let [compared, written, reference] =
            [values.compare_mask, values.write_mask, values.reference].map(|x| x as u8);
        let depth = number % 5.0 / 4.0;
        let passes_stencil =
            !tests.tests_stencil || passes(ops.compare, reference & compared, pixel.1 & compared);
        let passes_depth = !tests.tests_depth || passes(tests.depth_compare, depth, pixel.0);
        let op = [ops.fail, [ops.depth_fail, ops.pass][usize::from(passes_depth)]]
            [usize::from(passes_stencil)];
        if tests.tests_stencil {
            pixel.1 = pixel.1 & !written | operate(op, pixel.1, reference) & written;
        }
        if passes_stencil && passes_depth {
            pixel = (
                if tests.tests_depth && tests.writes_depth { depth } else { pixel.0 },
                pixel.1,
                number,
            );
        }
    }
    pixel
}

#[test]
fn fixed_and_dynamic_tests_follow_the_specification() {
    let mut random = fastrand::Rng::with_seed(5);
    let main = "color = flat_value; gl_FragDepth = mod(flat_value.w, 5.0) / 4.0;";
    let dynamic = pipeline(&FixedState { depth_stencil: None, ..fixed_state() }, 16, main);
    for round in 0..16 {
        let mut scene = Scene::new(&dynamic, random_triangles(&mut random, 30, 300));
        let mut op = || vk::StencilOp::from_raw(random.i32(0..8));
        let compare = |step: i32| vk::CompareOp::from_raw((round * step + round / 8) % 8);
        let tests = DepthStencil {
            tests_depth: round % 7 != 0,
            writes_depth: round % 3 != 0,
            depth_compare: compare(1),
            tests_bounds: false,
            tests_stencil: round % 5 != 0,
            stencil_ops: [3, 5].map(|step| StencilOps {
                fail: op(),
                pass: op(),
                depth_fail: op(),
                compare: compare(step),
            }),
        };
        scene.state.depth_stencil = tests;
        scene.state.stencil_values = [(); 2].map(|()| StencilValues {
            compare_mask: random.u32(..),
            write_mask: random.u32(..) | random.u32(..),
            reference: random.u32(..),
        });
        let picture = scene.render();
        for index in (0..picture.color.len()).step_by(17) {
            let pixel = (picture.depth[index], picture.stencil[index], picture.color[index][3]);
            assert_eq!(pixel, expected(&scene, index), "{tests:?}");
        }
        scene.pipeline =
            pipeline(&FixedState { depth_stencil: Some(tests), ..fixed_state() }, 16, main);
        assert!(scene.render().bits() == picture.bits(), "{tests:?}");
    }
}
