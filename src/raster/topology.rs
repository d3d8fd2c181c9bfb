//! Which vertices of a strip make up each of its primitives. A list counts as one strip.

use ash::vk::PrimitiveTopology as Kind;
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy)]
pub struct Topology {
    kind: Kind,
    /// Of one primitive, not counting adjacent ones.
    pub vertices: u32,
    /// From the first vertex of one primitive to that of the next.
    pub step: u32,
    /// How many vertices the first primitive needs, which is how many a shader sees of each.
    pub reach: u32,
}

impl Topology {
    pub fn new(kind: Kind) -> Self {
        let (vertices, step, reach) = match kind {
            Kind::POINT_LIST => (1, 1, 1),
            Kind::LINE_LIST => (2, 2, 2),
            Kind::LINE_STRIP => (2, 1, 2),
            Kind::LINE_LIST_WITH_ADJACENCY => (2, 4, 4),
            Kind::LINE_STRIP_WITH_ADJACENCY => (2, 1, 4),
            Kind::TRIANGLE_STRIP | Kind::TRIANGLE_FAN => (3, 1, 3),
            Kind::TRIANGLE_LIST_WITH_ADJACENCY => (3, 6, 6),
            Kind::TRIANGLE_STRIP_WITH_ADJACENCY => (3, 2, 6),
            _ => (3, 3, 3),
        };
        Self { kind, vertices, step, reach }
    }

    pub fn of_patches(points: u32) -> Self {
        Self { kind: Kind::PATCH_LIST, vertices: points, step: points, reach: points }
    }

    /// Whether each so many vertices are one primitive, in order.
    pub fn is_list_of(self, vertices: u32) -> bool {
        self.step == vertices && self.reach == vertices
    }

    pub fn is_line_strip(self) -> bool {
        self.vertices == 2 && self.step == 1
    }

    /// The whole primitives in a strip of this many vertices.
    pub fn primitives_in(self, length: u32) -> u32 {
        length.checked_sub(self.reach).map_or(0, |spare| spare / self.step + 1)
    }

    /// The positions in the strip of a primitive's vertices, the last repeated to make three. The
    /// winding is the same either way, and the provoking vertex comes first or last.
    pub fn corners(self, primitive: u32, is_last_provoking: bool) -> [u32; 3] {
        let odd = primitive & 1;
        let in_strip = if is_last_provoking { [odd, 1 - odd, 2] } else { [0, 1 + odd, 2 - odd] };
        let offsets = match self.kind {
            Kind::TRIANGLE_FAN if is_last_provoking => return [0, primitive + 1, primitive + 2],
            Kind::TRIANGLE_FAN => return [primitive + 1, primitive + 2, 0],
            Kind::POINT_LIST => [0, 0, 0],
            Kind::LINE_LIST | Kind::LINE_STRIP => [0, 1, 1],
            Kind::LINE_LIST_WITH_ADJACENCY | Kind::LINE_STRIP_WITH_ADJACENCY => [1, 2, 2],
            Kind::TRIANGLE_STRIP => in_strip,
            Kind::TRIANGLE_LIST_WITH_ADJACENCY => [0, 2, 4],
            Kind::TRIANGLE_STRIP_WITH_ADJACENCY => in_strip.map(|offset| 2 * offset),
            _ => [0, 1, 2],
        };
        offsets.map(|offset| primitive * self.step + offset)
    }

    /// The positions of all that a geometry shader sees of a primitive of a strip or a fan. The last
    /// triangle of a strip has another neighbour, so this asks which positions the strip has.
    pub fn inputs(
        self,
        primitive: u32,
        is_last_provoking: bool,
        has_position: impl Fn(u32) -> bool,
    ) -> SmallVec<[u32; 6]> {
        let first = primitive * self.step;
        match self.kind {
            Kind::TRIANGLE_STRIP | Kind::TRIANGLE_FAN => {
                SmallVec::from_slice(&self.corners(primitive, is_last_provoking))
            }
            Kind::TRIANGLE_STRIP_WITH_ADJACENCY => {
                let goes_on = [6, 7].iter().all(|&ahead| has_position(first.saturating_add(ahead)));
                let [a, b, c, beside] = [0, 2, 4, 3].map(|offset| first + offset);
                let before = first.checked_sub(2).unwrap_or(1);
                let after = first + if goes_on { 6 } else { 5 };
                match (primitive % 2, is_last_provoking) {
                    (0, _) => smallvec![a, before, b, after, c, beside],
                    (_, false) => smallvec![a, beside, c, after, b, before],
                    (_, true) => smallvec![b, before, a, beside, c, after],
                }
            }
            _ => (first..first + self.reach).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(kind: Kind, length: u32, is_last_provoking: bool) -> Vec<[u32; 3]> {
        let topology = Topology::new(kind);
        (0..topology.primitives_in(length))
            .map(|at| topology.corners(at, is_last_provoking))
            .collect()
    }

    #[test]
    fn primitives_are_those_of_the_specification() {
        assert_eq!(all(Kind::TRIANGLE_LIST, 8, false), [[0, 1, 2], [3, 4, 5]]);
        assert_eq!(all(Kind::TRIANGLE_STRIP, 4, false), [[0, 1, 2], [1, 3, 2]]);
        assert_eq!(all(Kind::TRIANGLE_STRIP, 4, true), [[0, 1, 2], [2, 1, 3]]);
        assert_eq!(all(Kind::TRIANGLE_FAN, 4, false), [[1, 2, 0], [2, 3, 0]]);
        assert_eq!(all(Kind::TRIANGLE_STRIP_WITH_ADJACENCY, 9, false), [[0, 2, 4], [2, 6, 4]]);
        assert_eq!(all(Kind::LINE_STRIP_WITH_ADJACENCY, 5, false), [[1, 2, 2], [2, 3, 3]]);
        assert!(all(Kind::LINE_STRIP, 1, false).is_empty());
    }

    #[test]
    fn a_strip_has_the_neighbours_that_the_specification_gives_it() {
        let strip = Topology::new(Kind::TRIANGLE_STRIP_WITH_ADJACENCY);
        let all = |length| -> Vec<_> {
            let inputs = |number| strip.inputs(number, false, |at| at < length).to_vec();
            (0..strip.primitives_in(length)).map(inputs).collect()
        };
        assert_eq!(all(7), [[0, 1, 2, 5, 4, 3]]);
        assert_eq!(all(8), [[0, 1, 2, 6, 4, 3], [2, 5, 6, 7, 4, 0]]);
        assert_eq!(all(10)[1..], [[2, 5, 6, 8, 4, 0], [4, 2, 6, 9, 8, 7]]);
    }
}
