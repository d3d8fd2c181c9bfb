//! Which samples primitives cover, and with what values.

use super::*;

/// A grid of triangles over more than the frame, with its inner vertices moved about. Its rim is
/// `rim` pixels outside, and each vertex has a w of its own.
fn random_mesh(random: &mut fastrand::Rng, rim: f32) -> (Vec<Vertex>, Vec<u32>) {
    let fineness = random.u32(1..4);
    let cells = [fineness * random.u32(2..40), fineness * random.u32(2..30)];
    let is_coarse = random.bool();
    let mut vertices = Vec::new();
    for index in 0..(cells[0] + 1) * (cells[1] + 1) {
        let node = [index % (cells[0] + 1), index / (cells[0] + 1)];
        let at = [0, 1].map(|axis| {
            let side = SIZE[axis] as f32;
            let moved =
                (node[axis] as f32 + 0.3 * (random.f32() - 0.5)) * side / cells[axis] as f32;
            match node[axis] {
                0 => -rim,
                last if last == cells[axis] => side + rim,
                // Far from the rim, whose cells are too long to stay convex when they are bent.
                own if rim > 1.0 => own as f32 * side / cells[axis] as f32,
                _ if is_coarse => (moved * 2.0).round() / 2.0,
                _ => moved,
            }
        });
        vertices.push(vertex_at(at, random.f32(), 0.1 + 5.0 * random.f32(), [1.0; 4]));
    }
    let mut indices = Vec::new();
    for cell in 0..cells[0] * cells[1] {
        let (a, c) = (cell + cell / cells[0], cell + cell / cells[0] + cells[0] + 1);
        let halves = [[a, a + 1, c, c, a + 1, c + 1], [a, c + 1, a + 1, a, c + 1, c]];
        indices.extend(halves[random.usize(..2)]);
    }
    (vertices, indices)
}

#[test]
fn meshes_cover_each_sample_exactly_once() {
    let mut random = fastrand::Rng::with_seed(1);
    for (samples, subgroup_size) in
        [(1, 16), (4, 16), (1, 4), (1, 8), (4, 32), (1, 64), (2, 16), (8, 16)]
    {
        let pipeline =
            pipeline(&adding_state(samples), subgroup_size, "color = vec4(gl_SubgroupSize);");
        for rim in [0.0, 0.0, 0.0, 0.7, 5e3, 1e5, 1e9] {
            let (vertices, indices) = random_mesh(&mut random, rim);
            let picture =
                Scene { indices: Some(indices), ..Scene::new(&pipeline, vertices) }.render();
            let wrong = picture.color.iter().position(|color| color[0] != subgroup_size as f32);
            assert_eq!(
                wrong.map(locate),
                None,
                "{samples} samples, {subgroup_size} lanes, rim {rim}"
            );
            assert_eq!(picture.statistics.samples_passed, picture.color.len() as u64);
        }
    }
}

#[test]
fn triangles_agree_with_the_scalar_rasteriser() {
    let mut random = fastrand::Rng::with_seed(2);
    for samples in [1, 2, 4, 8] {
        let mut fixed = adding_state(samples);
        fixed.multisample.shades_samples = true;
        let pipeline =
            pipeline(&fixed, 16, "color = vec4(value.xy, gl_FragCoord.z, flat_value.w);");
        let [none, back] = [vk::CullModeFlags::NONE, vk::CullModeFlags::BACK];
        for (count, reach, cull_mode) in [(240, 5, none), (60, 12, none), (60, 200, back)] {
            let mut scene =
                Scene::new(&pipeline, random_triangles(&mut random, count / samples, reach));
            scene.state.cull_mode = cull_mode;
            let picture = scene.render();
            assert!(picture.statistics.samples_passed > 100);
            for (index, color) in picture.color.iter().enumerate() {
                let mut expected = [0.0; 4];
                let fragments = reference::fragments(&scene.vertices, samples, index);
                for fragment in fragments.filter(|f| cull_mode.is_empty() || !f.is_clockwise) {
                    let [x, y, _, number] = fragment.value;
                    (0..4).for_each(|at| expected[at] += [x, y, fragment.depth, number][at]);
                }
                let is_near = (0..4).all(|at| (f64::from(color[at]) - expected[at]).abs() < 1e-3);
                assert!(is_near, "{:?}: {color:?}, not {expected:?}", locate(index));
            }
        }
    }
}

#[test]
fn a_floor_that_reaches_behind_the_eye_keeps_its_perspective() {
    // The point (x, 1, distance) has clip coordinates (x, 1, distance - 1, distance).
    let corner =
        |x: f32, distance: f32| [[x, 1.0, distance - 1.0, distance], [x, distance, 0.0, 0.0]];
    let floor = vec![corner(-300.0, -20.0), corner(300.0, -20.0), corner(0.0, 200.0)];
    let picture = Scene::new(&pipeline(&adding_state(1), 16, "color = value;"), floor).render();
    for (index, color) in picture.color.iter().enumerate() {
        let [x, y] =
            [0, 1].map(|axis| (2 * locate(index)[axis] + 1) as f32 / SIZE[axis] as f32 - 1.0);
        if y > 0.05 {
            assert!(
                (color[0] * y - x).abs() < 0.01 && (color[1] * y - 1.0).abs() < 0.01,
                "{x} {y}"
            );
        } else if y < 0.0 {
            assert_eq!(*color, [0.0; 4]);
        }
    }
}

#[test]
fn the_view_volume_may_start_at_minus_w() {
    let fixed = adding_state(1);
    // The clip coordinate z is 2x, so only the middle half of the frame is inside.
    let corner = |x: f32, y: f32| [[x, y, 2.0 * x, 1.0], [0.0; 4]];
    let slope = vec![corner(-1.0, -1.0), corner(3.0, -1.0), corner(-1.0, 3.0)];
    let mut scene = Scene::new(&pipeline(&fixed, 16, "color = gl_FragCoord.zzzz;"), slope);
    scene.state.has_signed_depth = true;
    scene.state.viewports[0] =
        Viewport { origin: [0.0; 2], size: [100.0, 107.0], depths: [0.5, 1.0] };
    for (index, color) in scene.render().color.iter().enumerate() {
        let x = locate(index)[0];
        let depth = if (25..75).contains(&x) { (x as f32 + 25.5) / 100.0 } else { 0.0 };
        assert!((color[0] - depth).abs() < 1e-4, "{x}: {color:?}");
    }
}

#[test]
fn points_and_lines_are_rectangles() {
    let draw = |topology, vertices, width, main| {
        let mut scene =
            Scene::new(&pipeline(&FixedState { topology, ..adding_state(1) }, 16, main), vertices);
        scene.state.line_width = width;
        let colors = scene.render().color.into_iter().enumerate();
        let drawn = colors.filter(|(_, color)| color[3] != 0.0);
        drawn
            .map(|(index, color)| (locate(index), color.map(|x| (x * 16.0).round())))
            .collect::<Vec<_>>()
    };
    let point = vec![vertex_at([64.0, 10.0], 0.5, 2.0, [2.0; 4])];
    let square =
        draw(vk::PrimitiveTopology::POINT_LIST, point, 1.0, "color = vec4(gl_PointCoord, 0, 1);");
    let texel = |x, y, s, t| ([x, y, 0], [s, t, 0.0, 16.0]);
    let expected = [
        texel(63, 9, 4.0, 4.0),
        texel(64, 9, 12.0, 4.0),
        texel(63, 10, 4.0, 12.0),
        texel(64, 10, 12.0, 12.0),
    ];
    assert_eq!(square, expected);

    let end = |y, t| vertex_at([20.0, y], 0.5, 1.0, [t, 0.0, 0.0, 1.0]);
    let line = draw(
        vk::PrimitiveTopology::LINE_LIST,
        vec![end(65.0, 0.0), end(63.0, 1.0)],
        2.0,
        "color = value;",
    );
    let expected = [
        texel(19, 63, 12.0, 0.0),
        texel(20, 63, 12.0, 0.0),
        texel(19, 64, 4.0, 0.0),
        texel(20, 64, 4.0, 0.0),
    ];
    assert_eq!(line, expected);
}

#[test]
fn a_wide_line_stays_inside_the_viewport() {
    let fixed = FixedState { topology: vk::PrimitiveTopology::LINE_LIST, ..adding_state(1) };
    let vertices = [-1.0, 1.0].map(|x| [[x, 0.0, 0.5, 1.0], [100.0; 4]]).into();
    let mut scene = Scene::new(&pipeline(&fixed, 16, "color = vec4(1);"), vertices);
    scene.state.line_width = 100.0;
    scene.state.viewports[0] =
        Viewport { origin: [50.0, 30.0], size: [20.0, 40.0], depths: [0.0, 1.0] };
    for (index, color) in scene.render().color.iter().enumerate() {
        let [x, y, _] = locate(index);
        let is_inside = (50..70).contains(&x) && (30..70).contains(&y);
        assert_eq!(color[0], f32::from(is_inside), "{x} {y}");
    }
}

#[test]
fn wild_coordinates_and_indices_stay_inside_the_render_area() {
    use vk::{PolygonMode as Mode, PrimitiveTopology as Kind};
    let mut random = fastrand::Rng::with_seed(3);
    let area = vk::Rect2D {
        offset: vk::Offset2D { x: 3, y: 61 },
        extent: vk::Extent2D { width: 66, height: 6 },
    };
    let special = [f32::NAN, f32::INFINITY, f32::MAX, 1e20, 1e-40, 0.0, 1.0, 0.3];
    for (topology, polygon_mode, skips_depth_clip) in [
        (Kind::POINT_LIST, Mode::FILL, false),
        (Kind::LINE_STRIP, Mode::FILL, true),
        (Kind::TRIANGLE_FAN, Mode::LINE, false),
        (Kind::TRIANGLE_LIST, Mode::POINT, true),
        (Kind::TRIANGLE_STRIP, Mode::FILL, true),
    ] {
        let fixed = FixedState { topology, polygon_mode, skips_depth_clip, ..adding_state(1) };
        let mut number = || special[random.usize(..special.len())] * [1.0, -1.0][random.usize(..2)];
        let vertices = (0..3000).map(|_| [[(); 4].map(|()| number()), [number(); 4]]).collect();
        let mut scene =
            Scene { area, ..Scene::new(&pipeline(&fixed, 16, "color = vec4(1);"), vertices) };
        let index = |at| if at % 50 == 7 { random.u32(..) } else { at };
        scene.indices = Some((0..3000).map(index).collect());
        // One sound triangle, whose first vertex is also the centre of the fan.
        let sound = [[5.0, 62.0], [60.0, 62.0], [5.0, 90.0]];
        scene.vertices[..3].copy_from_slice(&sound.map(|at| vertex_at(at, 0.5, 1.0, [1.0; 4])));
        scene.state.line_width = f32::INFINITY;
        let picture = scene.render();
        assert!(picture.statistics.samples_passed > 0, "{topology:?}");
        for (index, color) in picture.color.iter().enumerate() {
            let [x, y, _] = locate(index);
            assert_eq!(!color[0].is_nan(), (3..69).contains(&x) && (61..67).contains(&y));
        }
    }
}
