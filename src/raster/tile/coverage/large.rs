//! Covers a primitive of any size.
//!
//! An edge function is computed in 64 bits at one pixel. Inside the guard band it changes by less
//! than 2^30 across a tile, so it is cut to ±2^30 and stepped in 32 bits.
//!
//! One operation serves two levels: the signs of all edges on a grid of 4×4 points. The points are
//! first the stamps of a *block*, and then the pixels of each stamp that an edge crosses.

use bytemuck::cast;
use wide::{i32x4, i32x16};

use super::{POINTS, Rasterizer, Room, bits, location};
use crate::host::avx2::{Avx2, negative_sums};
use crate::raster::mask::Mask;
use crate::raster::records::{PIXEL, Primitive, STAMP_SIDE, SUBPIXEL_BITS, Spot, Stamp};

const EDGE_LIMIT: i64 = 1 << 30;
const BLOCK_SIDE: u32 = STAMP_SIDE * STAMP_SIDE;

/// For each set of a grid's columns, and of its rows, the points that are in it.
const LINES: [[u16; 1 << STAMP_SIDE]; 2] = {
    let (mut lines, mut case) = ([[0; _]; _], 0);
    while case < 2 * 16 * POINTS.len() {
        let (axis, set, bit) = (case & 1, case >> 1 & 15, case >> 5);
        lines[axis][set] |= (set as u16 >> POINTS[bit][axis] & 1) << bit;
        case += 1;
    }
    lines
};

/// Each stamp of a block, from its first.
const SPOTS: [Spot; POINTS.len()] = {
    let (mut spots, mut bit) = ([Spot(0); _], 0);
    while bit < POINTS.len() {
        spots[bit] = Spot::new([POINTS[bit][0] * STAMP_SIDE, POINTS[bit][1] * STAMP_SIDE]);
        bit += 1;
    }
    spots
};

/// Lists stamps from `count` on, and returns the new count. `template` is one that is all covered.
/// Two edges are the sides of a line, which its bounds end.
#[inline(always)]
pub fn cover<M: Mask, const EDGES: usize, const SAMPLES: usize>(
    avx2: Option<Avx2>,
    rasterizer: &Rasterizer<M>,
    primitive: &Primitive,
    template: Stamp<M>,
    room: &mut Room<M>,
    mut count: usize,
) -> usize {
    // Coordinates count from the first stamp.
    let bounds = rasterizer.bounds(primitive);
    let start = bounds.start();
    let first = [bounds.first[0] - start[0], bounds.first[1] - start[1]];
    let last = [bounds.last[0] - start[0], bounds.last[1] - start[1]];
    let corner = |at: usize| {
        let origin = |axis: usize| (rasterizer.origin[axis] + start[axis]) as i32 * PIXEL;
        [0, 1].map(|axis| primitive.corners[at][axis] - origin(axis))
    };
    // Plain loops, here and below: the compiler would copy the results of `from_fn` and `map` about.
    let mut edges = [Edge::<SAMPLES>::FLAT; EDGES];
    for (at, edge) in edges.iter_mut().enumerate() {
        match EDGES {
            2 => edge.set(corner(2 * at), corner(2 * at + 1)),
            _ => edge.set(corner(at), corner((at + 1) % EDGES)),
        }
    }

    // A bit for each column and row: of pixels within the bounds, of stamps that have some of
    // those, and of stamps that have no others.
    let pixels = [0, 1].map(|axis| span(first[axis], last[axis] + 1));
    let touched = last.map(|last| span(0, last / STAMP_SIDE + 1));
    let whole = [0, 1].map(|axis| span(0, (last[axis] + 1) / STAMP_SIDE) & (pixels[axis] | !1));

    for row in 0..=last[1] / BLOCK_SIDE {
        for column in 0..=last[0] / BLOCK_SIDE {
            let block = [column * BLOCK_SIDE, row * BLOCK_SIDE];
            let origin = Spot::new([start[0] + block[0], start[1] + block[1]]);
            let mut changes = [0; EDGES];
            for (change, edge) in changes.iter_mut().zip(&edges) {
                *change = edge.steps[0] * block[0] as i32 + edge.steps[1] * block[1] as i32;
            }
            let of_block = |lines: [u64; 2]| {
                in_lines([lines[0] >> (column * STAMP_SIDE), lines[1] >> (row * STAMP_SIDE)])
            };
            let extreme = |edge: usize, which: usize| {
                (edges[edge].of_stamps, edges[edge].extremes[which] + changes[edge])
            };
            let some = of_block(touched) & !negative_sums::<EDGES>(avx2, |edge| extreme(edge, 1));
            if some == 0 {
                continue;
            }
            let full = of_block(whole) & !negative_sums::<EDGES>(avx2, |edge| extreme(edge, 0));
            let stamp =
                |bit: usize, live| Stamp { live, spot: Spot(origin.0 + SPOTS[bit].0), ..template };
            if full == u16::MAX {
                let all = &mut room[count..count + SPOTS.len()];
                (0..SPOTS.len()).for_each(|bit| all[bit] = stamp(bit, template.live));
                count += SPOTS.len();
                continue;
            }
            for bit in bits(full) {
                room[count] = stamp(bit, template.live);
                count += 1;
            }
            let [columns, rows] = [0, 1].map(|axis| pixels[axis] >> block[axis]);
            for bit in bits(some & !full) {
                let [x, y] = POINTS[bit].map(|at| at * STAMP_SIDE);
                let within = in_lines([columns >> x, rows >> y]);
                let mut live = M::NONE;
                for sample in 0..SAMPLES {
                    let covered = !negative_sums::<EDGES>(avx2, |at| {
                        let edge = &edges[at];
                        let change = changes[at] + edge.of_stamps.as_array()[bit];
                        (edge.of_pixels, edge.starts[sample] + change)
                    });
                    live = live | M::of_sample(sample, within & covered);
                }
                live = live & template.live;
                room[count] = stamp(bit, live);
                count += usize::from(live != M::NONE);
            }
        }
    }
    count
}

#[derive(Clone, Copy)]
struct Edge<const SAMPLES: usize> {
    /// Per pixel, along x and y.
    steps: [i32; 2],
    /// At each sample of the first pixel.
    starts: [i32; SAMPLES],
    /// Its least and its greatest value in the first stamp.
    extremes: [i32; 2],
    /// How it changes from the first pixel of a stamp to each, and from the first stamp of a block.
    of_pixels: i32x16,
    of_stamps: i32x16,
}

impl<const SAMPLES: usize> Edge<SAMPLES> {
    const FLAT: Self = Self {
        steps: [0; 2],
        starts: [0; _],
        extremes: [0; 2],
        of_pixels: i32x16::ZERO,
        of_stamps: i32x16::ZERO,
    };

    #[inline(always)]
    fn set(&mut self, from: [i32; 2], to: [i32; 2]) {
        let steps @ [x, y] = [from[1] - to[1], to[0] - from[0]];
        let bias = (x * 2 + i32::from(y > 0) - 1) >> 31;
        let (mut least, mut greatest) = (i32::MAX, i32::MIN);
        for (sample, start) in self.starts.iter_mut().enumerate() {
            let location = location::<SAMPLES>(sample);
            let along =
                |axis: usize| i64::from(steps[axis]) * i64::from(location[axis] - from[axis]);
            let exact = (along(0) + along(1) + i64::from(bias)) >> SUBPIXEL_BITS;
            *start = exact.clamp(-EDGE_LIMIT, EDGE_LIMIT) as i32;
            (least, greatest) = (least.min(*start), greatest.max(*start));
        }
        let across = STAMP_SIDE as i32 - 1;
        self.steps = steps;
        self.extremes =
            [least + across * (x.min(0) + y.min(0)), greatest + across * (x.max(0) + y.max(0))];

        let (x, y) = (i32x4::splat(x), i32x4::splat(y));
        let first =
            (x & i32x4::from_array([0, -1, 0, -1])) + (y & i32x4::from_array([0, 0, -1, -1]));
        let second = first + x + x;
        self.of_pixels = cast([first, second, first + y + y, second + y + y]);
        self.of_stamps = self.of_pixels << STAMP_SIDE.ilog2();
    }
}

/// The bits from `start` up to `end`, which is at most 64.
#[inline(always)]
fn span(start: u32, end: u32) -> u64 {
    !u64::MAX.unbounded_shl(end) & u64::MAX << start
}

/// The points of a grid in the columns and the rows that the low bits of these name.
#[inline(always)]
fn in_lines([columns, rows]: [u64; 2]) -> u16 {
    LINES[0][columns as usize & 15] & LINES[1][rows as usize & 15]
}
