//! Walks rays that run alike through a tree together.
//!
//! One test of the intervals that hold all the rays picks a node's children. Each child is then tested
//! against each ray, with the arithmetic of a single walk, as it is taken from the stack.

use super::GROUP;
use super::course::{Course, Slabs};
use super::search::Search;
use crate::acceleration::floats::Floats;
use crate::acceleration::tree::{Child, MAX_DEPTH, Node, WIDTH};
use crate::host::avx2::Avx2;
use crate::host::bits::Bits;

const VECTORS: usize = GROUP / WIDTH;

/// A number for each ray.
pub type Row = [f32; GROUP];

/// Gives the leaves that its rays meet.
pub struct Packet<'a> {
    avx2: Option<Avx2>,
    nodes: &'a [Node],
    /// The rows of a node that have the sides by which the rays enter.
    rows: [usize; 3],
    signs: usize,
    /// As in a [`Course`], by axis.
    inverse: [Row; 3],
    for_entry: [Row; 3],
    for_exit: [Row; 3],
    hull: Hull,
    /// Where each ray has entered the tree, and how far it reaches.
    floor: Row,
    reach: Row,
    /// Where each ray enters the child that was given last.
    pub entries: Row,
    steps_left: usize,
    waiting: [Waiting; (MAX_DEPTH + 1) * WIDTH],
    len: usize,
}

/// Intervals that hold all the rays, by axis.
#[derive(Clone, Copy, Default)]
struct Hull {
    inverse: [[f32; 2]; 3],
    /// Those that give the earliest entry and the latest exit.
    for_entry: [f32; 3],
    for_exit: [f32; 3],
    floor: f32,
}

#[derive(Clone, Copy, Default)]
struct Waiting {
    /// The number of its parent, times the width, and its slot there.
    place: u32,
    /// Those that meet its parent.
    rays: u32,
}

impl<'a> Packet<'a> {
    /// The courses of the `chosen` rays have the same signs. None reaches anywhere until it is shortened.
    #[inline(always)]
    pub fn new(
        avx2: Option<Avx2>,
        nodes: &'a [Node],
        (courses, floor): (&[Course; GROUP], &Row),
        chosen: u32,
    ) -> Self {
        let first = &courses[chosen.trailing_zeros() as usize % GROUP];
        let mut packet = Self {
            avx2,
            nodes,
            rows: first.entry_rows(),
            signs: first.signs,
            inverse: [[0.0; _]; _],
            for_entry: [[0.0; _]; _],
            for_exit: [[0.0; _]; _],
            hull: Hull::of(courses, floor, chosen),
            floor: *floor,
            reach: [-1.0; _],
            entries: [0.0; _],
            steps_left: nodes.len(),
            waiting: [Waiting::default(); _],
            len: 0,
        };
        for ray in Bits(chosen).map(|ray| ray % GROUP) {
            let course = &courses[ray];
            for axis in 0..3 {
                packet.inverse[axis][ray] = course.inverse[axis];
                packet.for_entry[axis][ray] = course.for_entry[axis];
                packet.for_exit[axis][ray] = course.for_exit[axis];
            }
        }
        packet.open(Child::ROOT, chosen);
        packet
    }

    /// The next leaf, and the rays that meet it. It counts the children that it tests, and their rays.
    #[inline(always)]
    pub fn next(&mut self, effort: &mut [u32; 2]) -> Option<(Child, u32)> {
        loop {
            self.len = self.len.checked_sub(1)?;
            let Waiting { place, rays } = self.waiting[self.len];
            let (node, slot) = (&self.nodes[place as usize / WIDTH], place as usize % WIDTH);
            let (child, rays) = (node.children[slot], self.meeting(node, slot, rays));
            *effort = [effort[0].wrapping_add(1), effort[1].wrapping_add(rays.count_ones())];
            match rays {
                0 => {}
                _ if child.is_leaf() => return Some((child, rays)),
                _ => self.open(child, rays),
            }
        }
    }

    /// Follows each search of a ray.
    #[inline(always)]
    pub fn shorten(&mut self, ray: usize, search: &Search) {
        self.reach[ray % GROUP] = search.reach;
    }

    #[inline(always)]
    fn open(&mut self, child: Child, rays: u32) {
        let is_sound = self.steps_left > 0 && self.len < MAX_DEPTH * WIDTH;
        let Some(node) = self.nodes.get(child.number()).filter(|_| is_sound) else { return };
        self.steps_left -= 1;
        let hull = &self.hull;
        let (mut entries, mut exits) = (self.splat(hull.floor), self.splat(f32::INFINITY));
        for axis in 0..3 {
            let (low, high) =
                (self.splat(hull.inverse[axis][0]), self.splat(hull.inverse[axis][1]));
            let near = Floats::new(self.avx2, node.sides[self.rows[axis]])
                - self.splat(hull.for_entry[axis]);
            let far = Floats::new(self.avx2, node.sides[self.rows[axis] ^ 1])
                - self.splat(hull.for_exit[axis]);
            entries = (near * low).min(near * high).max(entries);
            exits = (far * low).max(far * high).min(exits);
        }
        let (met, order) = (entries.le(exits), node.orders[self.signs % 8]);
        let waiting = &mut self.waiting[self.len..][..WIDTH];
        let mut count = 0;
        for slot in (0..WIDTH).map(|place| order >> (3 * place) & 7) {
            waiting[count % WIDTH] =
                Waiting { place: (child.number() * WIDTH) as u32 + slot, rays };
            count += (met >> slot & 1) as usize;
        }
        self.len += count;
    }

    /// Which of these rays meet a child. It notes their entries.
    #[inline(always)]
    fn meeting(&mut self, node: &Node, slot: usize, rays: u32) -> u32 {
        let (near, far, mut met) = (self.sides(node, slot, 0), self.sides(node, slot, 1), 0);
        for vector in 0..VECTORS {
            let slabs = Slabs {
                inverse: self.parts(&self.inverse, vector),
                for_entry: self.parts(&self.for_entry, vector),
                for_exit: self.parts(&self.for_exit, vector),
            };
            let entries = slabs.entry(near, self.part(&self.floor, vector));
            met |= entries.le(slabs.exit(far, self.part(&self.reach, vector))) << (WIDTH * vector);
            self.entries.as_chunks_mut().0[vector] = entries.get();
        }
        met & rays
    }

    #[inline(always)]
    fn sides(&self, node: &Node, slot: usize, far: usize) -> [Floats; 3] {
        let [x, y, z] = self.rows;
        let sides = &node.sides;
        [
            self.splat(sides[x ^ far][slot]),
            self.splat(sides[y ^ far][slot]),
            self.splat(sides[z ^ far][slot]),
        ]
    }

    #[inline(always)]
    fn parts(&self, [x, y, z]: &[Row; 3], vector: usize) -> [Floats; 3] {
        [self.part(x, vector), self.part(y, vector), self.part(z, vector)]
    }

    #[inline(always)]
    fn part(&self, row: &Row, vector: usize) -> Floats {
        Floats::new(self.avx2, row.as_chunks::<WIDTH>().0[vector])
    }

    #[inline(always)]
    fn splat(&self, value: f32) -> Floats {
        Floats::splat(self.avx2, value)
    }
}

impl Hull {
    #[inline(always)]
    fn of(courses: &[Course; GROUP], floors: &Row, chosen: u32) -> Self {
        use crate::acceleration::bounds::Bounds;
        let (mut spans, mut floor) = ([Bounds::EMPTY; 3], f32::INFINITY);
        for ray in Bits(chosen).map(|ray| ray % GROUP) {
            let Course { inverse, for_entry, for_exit, .. } = courses[ray];
            for (span, point) in spans.iter_mut().zip([inverse, for_entry, for_exit]) {
                *span = span.union(Bounds::of_point(point.into()));
            }
            floor = if floors[ray] < floor { floors[ray] } else { floor };
        }
        let (mut hull, [inverse, for_entry, for_exit]) =
            (Self { floor, ..Self::default() }, spans.map(Bounds::corners));
        for axis in 0..3 {
            let side = usize::from(inverse[0][axis] < 0.0);
            hull.inverse[axis] = [inverse[0][axis], inverse[1][axis]];
            (hull.for_entry[axis], hull.for_exit[axis]) =
                (for_entry[1 - side][axis], for_exit[side][axis]);
        }
        hull
    }
}

/// Takes the first of some rays out of them, with all whose courses have its signs.
#[inline(always)]
pub fn take_alike(rays: &mut u32, courses: &[Course; GROUP]) -> Option<u32> {
    let signs = courses.get(rays.trailing_zeros() as usize)?.signs;
    let alike =
        Bits(*rays).fold(0, |all, ray| all | u32::from(courses[ray % GROUP].signs == signs) << ray);
    *rays ^= alike;
    Some(alike)
}
