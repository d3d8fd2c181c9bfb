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
    let whole =
        [[0.0, 0.0], [400.0, 0.0], [0.0, 400.0]].map(|at| vertex_at(at, 0.5, 1.0, [0.0; 4]));
    for (statement, runs) in [("", 1), ("gl_SampleID;", 4)] {
        let pipeline =
            pipeline(&adding_state(4), 16, &format!("{statement} atomicAdd(counter, 1);"));
        assert_eq!(Scene::new(&pipeline, whole.into()).render().counter, runs * SIZE[0] * SIZE[1]);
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
