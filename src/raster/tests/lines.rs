//! The modes of line rasterisation, and stipple.

use std::collections::BTreeSet;

use vk::{LineRasterizationModeKHR as Mode, PrimitiveTopology as Kind};

use super::*;

fn line_pipeline(topology: Kind, line_mode: Mode, samples: u32) -> Arc<Pipeline> {
    let fixed = FixedState { topology, line_mode, ..adding_state(samples) };
    pipeline(&fixed, 16, "color = vec4(1);")
}

fn scene(pipeline: &Arc<Pipeline>, points: &[[f32; 2]]) -> Scene {
    Scene::new(pipeline, points.iter().map(|&at| vertex_at(at, 0.5, 1.0, [0.0; 4])).collect())
}

/// The column, row and number of each sample that is drawn, which none may be twice.
fn drawn(scene: &Scene) -> BTreeSet<[u32; 3]> {
    let colors = scene.render().color;
    assert!(colors.iter().all(|color| color[0] <= 1.0));
    (0..colors.len()).filter(|&index| colors[index][0] != 0.0).map(locate).collect()
}

/// The specification's rule: the segment meets the pixel's diamond, and does not end inside it.
fn exits_diamond([from, to]: [[f32; 2]; 2], pixel: [u32; 2]) -> bool {
    // Turned by 45°, the diamond is a square.
    let turned = |at: [f32; 2]| {
        let [x, y] = [0, 1].map(|axis| f64::from(at[axis]) - f64::from(pixel[axis]) - 0.5);
        let [x, y] = [x - 1e-7, y - 1e-13];
        [x + y, x - y]
    };
    let (from, to) = (turned(from), turned(to));
    let (mut enters, mut leaves) = (f64::MIN, f64::MAX);
    for axis in 0..2 {
        let [a, b] = [-0.5, 0.5].map(|side| (side - from[axis]) / (to[axis] - from[axis]));
        (enters, leaves) = (enters.max(a.min(b)), leaves.min(a.max(b)));
    }
    enters < leaves && (0.0..1.0).contains(&leaves)
}

#[test]
fn bresenham_lines_follow_the_diamond_exit_rule_in_whole_pixels() {
    let mut random = fastrand::Rng::with_seed(20);
    for samples in [1, 8] {
        let pipeline = line_pipeline(Kind::LINE_LIST, Mode::BRESENHAM, samples);
        for _ in 0..40 / samples {
            // An odd x and an even y, in 64ths, keep the ends off the borders of diamonds.
            let reach = [2, 10, 80][random.usize(..3)] * 32;
            let ends = [(); 2]
                .map(|()| [1, 0].map(|odd| 15.0 + (2 * random.u32(..reach) + odd) as f32 / 64.0));
            let width = random.u32(1..5);
            let minor =
                usize::from((ends[0][0] - ends[1][0]).abs() >= (ends[0][1] - ends[1][1]).abs());
            let mut first_row = ends;
            first_row.iter_mut().for_each(|end| end[minor] -= (width - 1) as f32 / 2.0);

            let mut expected = BTreeSet::new();
            let pixels = (0..(SIZE[0] * SIZE[1]) as usize).map(locate);
            for [x, y, _] in pixels.filter(|&[x, y, _]| exits_diamond(first_row, [x, y])) {
                for step in 0..width * samples {
                    let mut sample = [x, y, step % samples];
                    sample[minor] += step / samples;
                    expected.insert(sample);
                }
            }
            let mut scene = scene(&pipeline, &ends);
            scene.state.line_width = width as f32 - 0.3;
            assert_eq!(drawn(&scene), expected, "{ends:?}, {width} wide");
        }
    }
}

#[test]
fn a_smooth_line_scales_alpha_by_the_area_that_it_covers() {
    let pipeline = line_pipeline(Kind::LINE_LIST, Mode::RECTANGULAR_SMOOTH, 4);
    let mut scene = scene(&pipeline, &[[60.25, 10.25], [70.0, 10.25]]);
    scene.state.line_width = 2.0;
    let overlap = |pixel: u32, start: f32, end: f32| {
        (end.min(pixel as f32 + 1.0) - start.max(pixel as f32)).max(0.0)
    };
    for (index, color) in scene.render().color.iter().enumerate() {
        let [x, y, _] = locate(index);
        let area = overlap(x, 60.25, 70.0) * overlap(y, 9.25, 11.25);
        assert!((color[3] - area).abs() < 1e-5, "{x} {y}: {color:?}");
    }
}

#[test]
fn stipple_runs_along_a_strip_of_any_length_and_restarts_with_the_next() {
    const STIPPLE: LineStipple = LineStipple { factor: 3, pattern: 0b1010_0000_1100_0111 };
    // Several jobs of tiny segments, in one row. The second strip starts at the first one's end.
    let points: Vec<_> = (0..=140 * 32).map(|at| [at as f32 / 32.0, 70.5]).collect();
    let indices: Vec<_> = (0..=100 * 32).chain([u32::MAX]).chain(100 * 32..=140 * 32).collect();
    let is_kept = |x: &u32| STIPPLE.pattern >> (x % 100 / STIPPLE.factor % 16) & 1 != 0;
    let expected: BTreeSet<_> = (0..140).filter(is_kept).map(|x| [x, 70, 0]).collect();
    for mode in [Mode::RECTANGULAR, Mode::BRESENHAM] {
        let mut scene = scene(&line_pipeline(Kind::LINE_STRIP, mode, 1), &points);
        (scene.indices, scene.threads) = (Some(indices.clone()), 3);
        (scene.state.line_stipple, scene.state.restarts_primitives) = (STIPPLE, true);
        scene.state.stipples_lines = true;
        assert_eq!(drawn(&scene), expected, "{mode:?}");
    }
}

#[test]
fn stipple_starts_afresh_at_each_segment_of_a_list() {
    let points = [[5.5, 69.0], [5.5, 60.0], [5.5, 60.0], [5.5, 55.0]];
    for mode in [Mode::RECTANGULAR, Mode::BRESENHAM, Mode::RECTANGULAR_SMOOTH] {
        let mut scene = scene(&line_pipeline(Kind::LINE_LIST, mode, 1), &points);
        scene.state.stipples_lines = true;
        scene.state.line_stipple = LineStipple { factor: 1, pattern: 0b1000_0110 };
        let rows: Vec<_> = drawn(&scene).iter().filter(|at| at[0] == 5).map(|at| at[1]).collect();
        assert_eq!(rows, [57, 58, 61, 66, 67], "{mode:?}");
    }
}
