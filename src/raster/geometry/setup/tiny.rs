//! Finds what eight tiny triangles cover, with one in each lane. Their tiles need only copy the result.
//!
//! The edge functions are those of `tile::coverage`. A word holds two of their values, for pixels that are
//! two rows apart.

use super::eights::Points;
use crate::host::lanes::Lanes;
use crate::raster::records::{PIXEL, STAMP_SIDE, SUBPIXEL_BITS};

const SIDE: i32 = STAMP_SIDE as i32;
/// Added to a value, it makes that positive, and is set unless the pixel is outside the edge.
const INSIDE_BIT: i32 = 14;
// A corner is less than a pixel outside the bounds.
const _: () = assert!(2 * (SIDE + 1) * (SIDE + 1) * PIXEL < 1 << INSIDE_BIT);
/// The bits of a row of pixels, in a word that has four rows.
const ROW_BITS: i32 = 8;

/// The masks of the 2×2 stamps from the one that holds the pixel `first`: the upper two, and the lower.
/// `flips` is all ones where the corners go anticlockwise.
#[inline(always)]
pub fn samples([a, b, c]: [Points; 3], flips: Lanes, first: Points) -> [Lanes; 2] {
    let centre = [first[0] << SUBPIXEL_BITS as i32, first[1] << SUBPIXEL_BITS as i32];
    let centre = [centre[0] + PIXEL / 2, centre[1] + PIXEL / 2];
    let mut edges = [
        Edge::new([a, b], flips, centre),
        Edge::new([b, c], flips, centre),
        Edge::new([c, a], flips, centre),
    ];
    let mut rows = flips.splat(0);
    for column in 0..SIDE {
        let mut inside = [flips.splat(both(1 << INSIDE_BIT)); 2];
        for Edge { values, steps } in &mut edges {
            inside = [inside[0] & *values, inside[1] & (*values + steps[1])];
            *values = *values + steps[0];
        }
        rows = rows | (inside[0] >> ROW_BITS | inside[1]) >> (INSIDE_BIT - ROW_BITS - column);
    }
    let (rows, lower) = (rows << (first[0] & (SIDE - 1)), (first[1] & (SIDE - 1)) << 3);
    [by_stamp(rows << lower), by_stamp(rows >> (lower.splat(SIDE * ROW_BITS) - lower))]
}

struct Edge {
    /// In rows 0 and 2 of a column.
    values: Lanes,
    /// For each pixel, along x and y.
    steps: [Lanes; 2],
}

impl Edge {
    #[inline(always)]
    fn new([from, to]: [Points; 2], flips: Lanes, centre: Points) -> Self {
        let [x, y] = [((from[1] - to[1]) ^ flips) - flips, ((to[0] - from[0]) ^ flips) - flips];
        let bias = (x + x - y.gt(y.splat(0)) - 1) >> 31;
        let exact = x * (centre[0] - from[0]) + y * (centre[1] - from[1]) + bias;
        let value = (exact >> SUBPIXEL_BITS as i32) + (1 << INSIDE_BIT);
        Self { values: both(value) + (y << 17), steps: [both(x), both(y)] }
    }
}

/// What adds a number to each half of a word.
#[inline(always)]
fn both<T>(number: T) -> T
where
    T: Copy + std::ops::Add<Output = T> + std::ops::Shl<i32, Output = T>,
{
    number + (number << 16)
}

/// From four rows of eight pixels to the masks of two stamps. A bit's number has the bits y1 y0 x2 x1 x0 of
/// its pixel before, and x2 y1 x1 y0 x0 after.
#[inline(always)]
fn by_stamp(rows: Lanes) -> Lanes {
    swap(swap(swap(rows, 0x0000_F0F0, 12), 0x00F0_00F0, 4), 0x0C0C_0C0C, 2)
}

/// Exchanges the `lower` bits with those that are so far above them.
#[inline(always)]
fn swap(bits: Lanes, lower: i32, distance: i32) -> Lanes {
    let changes = (bits ^ bits >> distance) & lower;
    bits ^ changes ^ changes << distance
}
