//! A plain scalar rasteriser: every sample against every triangle, by the specification's formulas.

use super::{SIZE, Vertex, locate};

/// The specification's standard locations of 1, 2, 4 and 8 samples, one after the other.
#[rustfmt::skip]
const LOCATIONS: [[f64; 2]; 15] = [
    [0.5, 0.5],
    [0.75, 0.75], [0.25, 0.25],
    [0.375, 0.125], [0.875, 0.375], [0.125, 0.625], [0.625, 0.875],
    [0.5625, 0.3125], [0.4375, 0.6875], [0.8125, 0.5625], [0.3125, 0.1875],
    [0.1875, 0.8125], [0.0625, 0.4375], [0.6875, 0.9375], [0.9375, 0.0625],
];

pub struct Fragment {
    pub depth: f64,
    /// Interpolated at the sample.
    pub value: [f64; 4],
    pub is_clockwise: bool,
}

/// The fragments, in order, at a place in a picture. No triangle may need clipping.
pub fn fragments(
    vertices: &[Vertex],
    samples: u32,
    index: usize,
) -> impl Iterator<Item = Fragment> {
    let [x, y, sample] = locate(index);
    let within = LOCATIONS[(samples - 1 + sample) as usize];
    let point = [f64::from(x) + within[0], f64::from(y) + within[1]];
    vertices.as_chunks().0.iter().filter_map(move |triangle| fragment(triangle, point))
}

fn fragment(triangle: &[Vertex; 3], point: [f64; 2]) -> Option<Fragment> {
    let on_screen = |corner: usize, axis: usize| {
        let position = triangle[corner % 3][0];
        let at = (f64::from(position[axis] / position[3]) + 1.0) / 2.0 * f64::from(SIZE[axis]);
        (at * 256.0).round() / 256.0
    };
    let side = |opposite: usize, [x, y]: [f64; 2]| {
        let (from, to) = (opposite + 1, opposite + 2);
        (on_screen(to, 0) - on_screen(from, 0)) * (y - on_screen(from, 1))
            - (on_screen(to, 1) - on_screen(from, 1)) * (x - on_screen(from, 0))
    };
    let area = side(0, [on_screen(0, 0), on_screen(0, 1)]);
    // The top-left rule is that of a sample moved a little to the right, and far less downwards.
    let nudged = [point[0] + 1e-9, point[1]];
    let is_inside = |opposite| match (side(opposite, point), side(opposite, nudged)) {
        (0.0, 0.0) => side(opposite, [point[0], point[1] + 1.0]) * area > 0.0,
        (0.0, moved) | (moved, _) => moved * area > 0.0,
    };
    if !(0..3).all(is_inside) {
        return None;
    }
    let over_w = [0, 1, 2].map(|at| side(at, point) / area / f64::from(triangle[at][0][3]));
    let sum = |of: &dyn Fn(&Vertex) -> f32| {
        (0..3).map(|at| over_w[at] * f64::from(of(&triangle[at]))).sum::<f64>()
    };
    Some(Fragment {
        depth: sum(&|vertex| vertex[0][2]),
        value: [0, 1, 2, 3].map(|at| sum(&|vertex| vertex[1][at]) / sum(&|_| 1.0)),
        is_clockwise: area > 0.0,
    })
}
