//! Clips lines and triangles. A new vertex is a set of weights of the primitive's own, so no
//! varying is touched here.
//!
//! An edge is always cut from its inner end towards its outer one, and by the planes in one order.
//! Two triangles that share it therefore get the same new vertices, and no crack opens.

use std::array;

use smallvec::SmallVec;

use super::project::GUARD_BAND;
use crate::raster::MAX_DISTANCES;
use crate::raster::prepared::Window;

pub type Polygon = SmallVec<[ClipVertex; 8]>;

/// In double precision, so that a cut between huge coordinates still lands near its plane.
#[derive(Clone, Copy)]
pub struct ClipVertex {
    pub position: [f64; 4],
    /// Of the primitive's vertices 1 and 2.
    pub weights: [f64; 2],
    pub distances: [f64; MAX_DISTANCES],
}

#[derive(Clone, Copy)]
enum Plane {
    /// The factors of x, y, z and w.
    Position([f64; 4]),
    /// The clip distance with this number.
    User(usize),
}

pub struct Volume(SmallVec<[Plane; 10]>);

impl Volume {
    /// Without `clips_sides`, it reaches sideways as far as the guard band.
    pub fn new(
        window: &Window,
        clips_sides: bool,
        clips_depth: bool,
        clip_distances: usize,
    ) -> Self {
        let mut planes = SmallVec::new();
        if clips_depth {
            let lowest = f64::from(window.lowest.to_array()[2]);
            planes.extend([[0.0, 0.0, 1.0, -lowest], [0.0, 0.0, -1.0, 1.0]].map(Plane::Position));
        }
        for axis in 0..2 {
            let plane = |factor: f32, of_w: f32| {
                let mut factors = [0.0, 0.0, 0.0, of_w.into()];
                factors[axis] = factor.into();
                Plane::Position(factors)
            };
            let (scale, offset) = (window.scale.to_array()[axis], window.offset.to_array()[axis]);
            if clips_sides {
                planes.extend([plane(1.0, 1.0), plane(-1.0, 1.0)]);
            }
            planes.extend([
                plane(scale, offset - GUARD_BAND[0]),
                plane(-scale, GUARD_BAND[1] - offset),
            ]);
        }
        planes.extend((0..clip_distances).map(Plane::User));
        Self(planes)
    }

    pub fn clip_line(&self, ends: [ClipVertex; 2]) -> Option<[ClipVertex; 2]> {
        self.0.iter().try_fold(ends, |[a, b], plane| match (plane.keeps(&a), plane.keeps(&b)) {
            (true, true) => Some([a, b]),
            (true, false) => Some([a, plane.cut(&a, &b)]),
            (false, true) => Some([plane.cut(&b, &a), b]),
            (false, false) => None,
        })
    }

    pub fn clip_triangle(&self, corners: [ClipVertex; 3]) -> Polygon {
        let mut polygon = Polygon::from_slice(&corners);
        for plane in &self.0 {
            if polygon.iter().all(|vertex| plane.keeps(vertex)) {
                continue;
            }
            let mut kept = Polygon::new();
            for (a, b) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
                match (plane.keeps(a), plane.keeps(b)) {
                    (true, true) => kept.push(*a),
                    (true, false) => kept.extend([*a, plane.cut(a, b)]),
                    (false, true) => kept.push(plane.cut(b, a)),
                    (false, false) => {}
                }
            }
            polygon = kept;
        }
        polygon
    }
}

impl Plane {
    fn distance(&self, vertex: &ClipVertex) -> f64 {
        match *self {
            Self::Position(factors) => {
                factors.iter().zip(vertex.position).map(|(f, x)| f * x).sum()
            }
            Self::User(number) => vertex.distances[number],
        }
    }

    fn keeps(&self, vertex: &ClipVertex) -> bool {
        self.distance(vertex) >= 0.0
    }

    fn cut(&self, inner: &ClipVertex, outer: &ClipVertex) -> ClipVertex {
        fn mix<const N: usize>(a: [f64; N], b: [f64; N], [s, t]: [f64; 2]) -> [f64; N] {
            array::from_fn(|at| a[at] * s + b[at] * t)
        }
        let (inside, outside) = (self.distance(inner), -self.distance(outer));
        let shares = [outside / (inside + outside), inside / (inside + outside)];
        ClipVertex {
            position: mix(inner.position, outer.position, shares),
            weights: mix(inner.weights, outer.weights, shares),
            distances: mix(inner.distances, outer.distances, shares),
        }
    }
}
