//! Covers a primitive of any size.
//!
//! It first finds the *span* of covered columns in each row of pixels, eight rows at a time, and then
//! cuts the spans into stamps, eight at a time. So no branch depends on a single stamp.
//!
//! An edge function is computed in 64 bits at one pixel. Inside the guard band it changes by less
//! than 2^30 across a tile, so it is cut to ±2^30 and stepped in 32 bits.

use super::{Rasterizer, Room};
use crate::host::avx2::Avx2;
use crate::host::lanes::Lanes;
use crate::raster::mask::Mask;
use crate::raster::records::{PIXEL, Primitive, STAMP_SIDE, SUBPIXEL_BITS, Spot, Stamp, TILE_SIDE};

const EDGE_LIMIT: i64 = 1 << 30;
/// More than any column.
const FAR: i32 = 0x7F;
/// The row of pixels that each lane has. Each half is a row of stamps.
const ROWS: [i32; Lanes::COUNT] = [0, 2, 1, 3, 4, 6, 5, 7];
/// The stamp that each lane has, so that a transposition leaves them in order.
const STAMPS: [i32; Lanes::COUNT] = [0, 2, 4, 6, 1, 3, 5, 7];
/// The bits of a mask for the first 0 to 4 pixels of a stamp's top row.
const PREFIXES: [u8; 16] = [0, 0x01, 0x03, 0x13, 0x33, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
/// Times a byte, it is that byte in each place of a word.
const EACH_BYTE: i32 = 0x0101_0101;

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
    let bounds = rasterizer.bounds(primitive);
    let mut top = bounds.start()[1];
    let mut rows = Lanes::new(avx2, ROWS) + top as i32;
    let corner = |at: usize| {
        [0, 1].map(|axis| primitive.corners[at][axis] - rasterizer.origin[axis] as i32 * PIXEL)
    };
    // Plain loops, here and below: the compiler would copy the results of `from_fn` and `map` about.
    let mut edges = [Edge::<SAMPLES>::FLAT; EDGES];
    for (at, edge) in edges.iter_mut().enumerate() {
        match EDGES {
            2 => edge.set(corner(2 * at), corner(2 * at + 1), &rasterizer.locations),
            _ => edge.set(corner(at), corner((at + 1) % EDGES), &rasterizer.locations),
        }
    }
    let [left, right] = [bounds.first[0] as i32, bounds.last[0] as i32 + 1];
    let [above, below] = [bounds.first[1] as i32 - 1, bounds.last[1] as i32 + 1];
    while top <= bounds.last[1] {
        let is_within = rows.gt(rows.splat(above)) & rows.splat(below).gt(rows);
        let (mut spans, mut extent) = ([[[0; 4]; 2]; SAMPLES], rows.splat(0));
        for (sample, spans) in spans.iter_mut().enumerate() {
            let (mut start, mut end) = (rows.splat(left), rows.splat(right));
            for edge in &edges {
                let crossing = edge.crossing(rows, sample);
                (start, end) = (start.max(crossing & edge.opens), end.min(crossing | edge.opens));
            }
            let (span, has_pixels) = (start | end << 16, end.gt(start) & is_within);
            extent = extent.max_halves((span ^ FAR) & has_pixels);
            let by_ends = rows.with([[0u8, 4, 8, 12, 2, 6, 10, 14]; 4]);
            *spans = (span & has_pixels).pick_bytes(by_ends).get();
        }
        let extent = extent.max_halves(extent.pick([1, 0, 3, 2, 5, 4, 7, 6]));
        let extents = extent.max_halves(extent.pick([2, 3, 0, 1, 6, 7, 4, 5])).words();
        for half in 0..2 {
            let extent = extents[4 * half] as u32;
            let (mut x, end) = ((extent ^ FAR as u32) & 0xFFFF & !(STAMP_SIDE - 1), extent >> 16);
            while x < end {
                let first = Stamp { spot: Spot::new([x, top]), ..template };
                let mut live = [rows.splat(0); 4];
                for (sample, spans) in spans.iter().enumerate() {
                    let pixels = cut(rows.with(STAMPS), x, [spans[half][0], spans[half][1]]);
                    live[sample / 2] = live[sample / 2] | pixels << (sample as i32 % 2 * 16);
                }
                put_stamps(room[count..].first_chunk_mut().expect("there is room"), first, live);
                count += (end - x).div_ceil(STAMP_SIDE).min(Lanes::COUNT as u32) as usize;
                x += Lanes::COUNT as u32 * STAMP_SIDE;
            }
            top += STAMP_SIDE;
        }
        rows = rows + Lanes::COUNT as i32;
    }
    count
}

/// The masks of these stamps, counted from column `x`. The bytes of `starts` and `ends` are those
/// of the spans of four [`ROWS`].
#[inline(always)]
fn cut(stamps: Lanes, x: u32, [starts, ends]: [i32; 2]) -> Lanes {
    let columns = stamps * (STAMP_SIDE as i32 * EACH_BYTE) + x as i32 * EACH_BYTE;
    let (prefixes, side) =
        (stamps.with([PREFIXES; 2]), stamps.splat(STAMP_SIDE as i32 * EACH_BYTE));
    let starts = stamps.splat(starts).saturating_sub_bytes(columns).min_bytes(side);
    let ends = stamps.splat(ends).saturating_sub_bytes(columns).min_bytes(side);
    // The odd rows are in the high half, and belong two bits above the even ones.
    (prefixes.pick_bytes(ends) ^ prefixes.pick_bytes(starts)).dot_halves(stamps.splat(4 << 16 | 1))
}

/// Writes a row of stamps. Of the words of their masks, `first` has the samples that are allowed.
#[inline(always)]
fn put_stamps<M: Mask>(stamps: &mut [Stamp<M>; Lanes::COUNT], first: Stamp<M>, live: [Lanes; 4]) {
    let [mut a, mut b, c, d] = live;
    (a, b) = (a & first.live.word(0), b & first.live.word(1));
    let primitives = a.splat(first.primitive as i32);
    let spots = a.with(STAMPS) * Spot::new([STAMP_SIDE, 0]).0 as i32 + first.spot.0 as i32;
    if M::SAMPLES == u64::SAMPLES {
        return Stamp::put_part(stamps, 0, Lanes::transpose([a, b, primitives, spots]));
    }
    let (c, d) = (c & first.live.word(2), d & first.live.word(3));
    Stamp::put_part(stamps, 0, Lanes::transpose([a, b, c, d]));
    Stamp::put_part(stamps, 1, Lanes::transpose([primitives, spots, spots, spots]));
}

impl<M: Mask> Stamp<M> {
    /// Sets four words of each stamp: the first four, or the second if it has eight.
    #[inline(always)]
    fn put_part(stamps: &mut [Self; Lanes::COUNT], part: usize, pairs: [Lanes; 4]) {
        assert!((part + 1) * size_of::<[i32; 4]>() <= size_of::<Self>());
        for (stamps, pair) in stamps.as_chunks_mut::<2>().0.iter_mut().zip(pairs) {
            for (stamp, words) in stamps.iter_mut().zip(pair.get::<[wide::i32x4; 2]>()) {
                let parts = std::ptr::from_mut(stamp).cast::<wide::i32x4>();
                // SAFETY: the part is within the stamp, which is aligned like it and has only integers.
                unsafe { parts.add(part).write(words) };
            }
        }
    }
}

/// An edge function, or its complement, whichever does not fall from left to right.
#[derive(Clone, Copy)]
struct Edge<const SAMPLES: usize> {
    /// [`FAR`] if the inside is to its right, and otherwise 0.
    opens: i32,
    /// Per pixel, along x and y.
    steps: [i32; 2],
    /// From a value to the column at which it would have become 0.
    scale: f32,
    /// At each sample of the tile's first pixel.
    starts: [i32; SAMPLES],
}

impl<const SAMPLES: usize> Edge<SAMPLES> {
    const FLAT: Self = Self { opens: 0, steps: [0; 2], scale: 0.0, starts: [0; _] };

    #[inline(always)]
    fn set(&mut self, from: [i32; 2], to: [i32; 2], locations: &[[i16; 2]]) {
        let steps @ [x, y] = [from[1] - to[1], to[0] - from[0]];
        let (bias, flip) = ((x * 2 + i32::from(y > 0) - 1) >> 31, x >> 31);
        for (sample, start) in self.starts.iter_mut().enumerate() {
            let location = locations[sample].map(i32::from);
            let along =
                |axis: usize| i64::from(steps[axis]) * i64::from(location[axis] - from[axis]);
            let exact = (along(0) + along(1) + i64::from(bias)) >> SUBPIXEL_BITS;
            *start = exact.clamp(-EDGE_LIMIT, EDGE_LIMIT) as i32 ^ flip;
        }
        self.opens = FAR & !flip;
        self.steps = [x.abs(), (y ^ flip) - flip];
        // In a row where a level edge is negative, it crosses beyond the tile.
        self.scale = -1.0 / (x.abs() as f32).max(1.0 / TILE_SIDE as f32);
    }

    /// The first column at which it is not negative, or one past the tile. Floats find the nearest
    /// column, and the exact value there tells whether it is that or the next.
    #[inline(always)]
    fn crossing(&self, rows: Lanes, sample: usize) -> Lanes {
        let values = rows * self.steps[1] + self.starts[sample];
        let estimate = values.to_floats().mul_floats(rows.splat(self.scale.to_bits() as i32));
        let last = rows.splat((TILE_SIDE as f32).to_bits() as i32);
        let nearest = estimate.max_floats(rows.splat(0)).min_floats(last).round_floats();
        nearest - ((nearest * self.steps[0] + values) >> 31)
    }
}
