//! The tessellator: from the levels of a patch to a mesh over its domain.
//!
//! The vertices of an outer edge depend on that edge's level alone, and are the same from either
//! end. Patches that agree on a level therefore meet without a crack.

#![forbid(unsafe_code)]

mod division;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::kinds::Levels;
use division::{Division, snap};
pub use division::{MAX_LEVEL, Spacing};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Domain {
    Triangles,
    Quads,
    Isolines,
}

/// The execution modes that shape a mesh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern {
    pub domain: Domain,
    pub spacing: Spacing,
    pub makes_points: bool,
}

impl Pattern {
    pub fn vertices_per_primitive(self) -> u32 {
        match self.domain {
            _ if self.makes_points => 1,
            Domain::Isolines => 2,
            Domain::Triangles | Domain::Quads => 3,
        }
    }
}

#[derive(Default)]
pub struct Mesh {
    /// u and v of each distinct vertex.
    pub coordinates: Vec<[f32; 2]>,
    /// Places in `coordinates`, the last repeated to make three. No triangle has a negative area.
    pub primitives: Vec<[u16; 3]>,
    /// The vertices of every [`Side`]. Each has its place, and how far along the side of the whole
    /// domain it is.
    on_sides: Vec<(u16, f32)>,
    /// What it was made from. Neighbouring patches often have the same.
    source: Option<(Pattern, Levels)>,
}

/// One side of a ring of vertices, which goes round with the inside on its left.
type Side = Range<usize>;

impl Mesh {
    /// It is empty if the patch is discarded.
    pub fn make(&mut self, pattern: Pattern, levels: Levels) {
        if self.source.replace((pattern, levels)) == Some((pattern, levels)) {
            return;
        }
        self.coordinates.clear();
        self.primitives.clear();
        self.on_sides.clear();
        let edges = match pattern.domain {
            Domain::Isolines => 2,
            Domain::Triangles => 3,
            Domain::Quads => 4,
        };
        if !levels.outer[..edges].iter().all(|&level| level > 0.0) {
            return;
        }
        let outer = levels.outer.map(|level| Division::new(level, pattern.spacing));
        let inner = levels.inner.map(|level| Division::new(level, pattern.spacing));
        let is_undivided = |inner: &[Division]| {
            outer[..edges].iter().chain(inner).all(|division| division.segments == 1)
        };
        match pattern.domain {
            Domain::Isolines => {
                self.isolines(Division::new(levels.outer[0], Spacing::Equal), outer[1])
            }
            Domain::Triangles => {
                let ring = self.triangle_ring([outer[0], outer[1], outer[2]], 0);
                match is_undivided(&inner[..1]) {
                    true => self.primitives.push(self.corners(&ring)),
                    false => self.triangle_rings(ring, inner[0].at_least_two(pattern.spacing)),
                }
            }
            Domain::Quads => {
                let ring = self.outline([outer[1], outer[2], outer[3], outer[0]]);
                match is_undivided(&inner) {
                    // Any diagonal would do. This is Direct3D's.
                    true => {
                        let [a, b, c, d] = self.corners(&ring);
                        self.primitives.extend([[a, b, d], [d, b, c]]);
                    }
                    false => self.grid(&ring, inner.map(|it| it.at_least_two(pattern.spacing))),
                }
            }
        }
        if pattern.makes_points {
            self.primitives.clear();
            self.primitives.extend((0..self.coordinates.len() as u16).map(|place| [place; 3]));
        }
    }

    fn isolines(&mut self, lines: Division, along: Division) {
        for line in 0..lines.segments {
            let (first, v) = (self.next_place(), lines.at(line));
            self.coordinates.extend((0..=along.segments).map(|at| [along.at(at), v]));
            self.primitives.extend((first..first + along.segments).map(|at| [at, at + 1, at + 1]));
        }
    }

    /// Fills the inside of a triangle's outer ring.
    fn triangle_rings(&mut self, mut outer: [Side; 3], division: Division) {
        for depth in 1..=division.segments / 2 {
            let inner = self.triangle_ring([division; 3], depth);
            outer.iter().zip(&inner).for_each(|(outer, inner)| self.stitch(outer, inner));
            outer = inner;
        }
        if division.segments % 2 == 1 {
            self.primitives.push(self.corners(&outer));
        }
    }

    /// The ring this many steps in. Its sides are along u = 0, v = 0 and w = 0, as Direct3D and
    /// lavapipe have them, since programs come to depend on the order of points.
    fn triangle_ring(&mut self, divisions: [Division; 3], depth: u16) -> [Side; 3] {
        // A vertex lies on the perpendicular through the same vertex of the domain's side.
        let third = snap(divisions[0].at(depth) / 3.0);
        self.ring(divisions, depth, |side, along| {
            let (behind, ahead, height) = (1.0 - along - third, along - third, 2.0 * third);
            [[height, behind], [ahead, height], [behind, ahead]][side]
        })
    }

    /// The outer ring of a quad. Its sides are along v = 0, u = 1, v = 1 and u = 0.
    fn outline(&mut self, divisions: [Division; 4]) -> [Side; 4] {
        self.ring(divisions, 0, |side, along| {
            [[along, 0.0], [1.0, along], [1.0 - along, 1.0], [0.0, 1.0 - along]][side]
        })
    }

    /// Adds the vertices of a ring that leaves out `depth` segments at each end of each side. It
    /// may be a single vertex.
    fn ring<const N: usize>(
        &mut self,
        divisions: [Division; N],
        depth: u16,
        locate: impl Fn(usize, f32) -> [f32; 2],
    ) -> [Side; N] {
        let first = self.next_place();
        let sides = std::array::from_fn(|number| {
            let (division, start) = (divisions[number], self.on_sides.len());
            let last = division.segments - depth;
            for along in (depth..last).map(|at| division.at(at)) {
                self.on_sides.push((self.next_place(), along));
                self.coordinates.push(locate(number, along));
            }
            let end = if number == N - 1 { first } else { self.next_place() };
            self.on_sides.push((end, division.at(last)));
            start..self.on_sides.len()
        });
        if self.next_place() == first {
            self.coordinates.push(locate(0, 0.5));
        }
        sides
    }

    /// Fills the inside of a quad's outer ring.
    fn grid(&mut self, outer: &[Side; 4], [along_u, along_v]: [Division; 2]) {
        type Steps = SmallVec<[f32; MAX_LEVEL as usize]>;
        let (first, [columns, rows]) =
            (self.next_place(), [along_u.segments - 1, along_v.segments - 1]);
        let (mut us, mut vs) = (Steps::new(), Steps::new());
        us.extend((1..along_u.segments).map(|at| along_u.at(at)));
        vs.extend((1..along_v.segments).map(|at| along_v.at(at)));
        vs.iter().for_each(|&v| self.coordinates.extend(us.iter().map(|&u| [u, v])));
        let place = |column: u16, row: u16| first + row * columns + column;
        for row in 0..rows - 1 {
            let cells = (0..columns - 1).map(|column| {
                let [a, b] = [place(column, row), place(column + 1, row)];
                let [c, d] = [b + columns, a + columns];
                // Each diagonal points at the middle, so the mesh is symmetric.
                match (2 * column + 1 < columns) == (2 * row + 1 < rows) {
                    true => [[a, b, c], [a, c, d]],
                    false => [[a, b, d], [b, c, d]],
                }
            });
            self.primitives.extend(cells.flatten());
        }
        let inner = [
            self.side(&us, |at| place(at, 0)),
            self.side(&vs, |at| place(columns - 1, at)),
            self.side(&us, |at| place(columns - 1 - at, rows - 1)),
            self.side(&vs, |at| place(0, rows - 1 - at)),
        ];
        outer.iter().zip(&inner).for_each(|(outer, inner)| self.stitch(outer, inner));
    }

    /// A side of vertices that are there already.
    fn side(&mut self, along: &[f32], place: impl Fn(u16) -> u16) -> Side {
        let start = self.on_sides.len();
        self.on_sides.extend(along.iter().zip(0..).map(|(&along, at)| (place(at), along)));
        start..self.on_sides.len()
    }

    /// Fills the strip between two parallel sides, taking their segments in the order of their middles.
    fn stitch(&mut self, outer: &Side, inner: &Side) {
        let (mut outer, mut inner) = (&self.on_sides[outer.clone()], &self.on_sides[inner.clone()]);
        let middle =
            |side: &[(u16, f32)]| side.get(1).map_or(f32::INFINITY, |next| side[0].1 + next.1);
        while outer.len() + inner.len() > 2 {
            if middle(outer) <= middle(inner) {
                self.primitives.push([outer[0].0, outer[1].0, inner[0].0]);
                outer = &outer[1..];
            } else {
                self.primitives.push([outer[0].0, inner[1].0, inner[0].0]);
                inner = &inner[1..];
            }
        }
    }

    fn corners<const N: usize>(&self, ring: &[Side; N]) -> [u16; N] {
        ring.each_ref().map(|side| self.on_sides[side.start].0)
    }

    fn next_place(&self) -> u16 {
        self.coordinates.len() as u16
    }
}
