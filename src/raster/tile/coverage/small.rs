//! Covers a small primitive: all edges are set up in one vector, and every stamp of its bounds is
//! tested in 16-bit lanes, with no branch.

use std::array;

use bytemuck::cast;
use wide::{i8x16, i16x8, i16x16, i32x4, i32x8};

use super::{POINTS, Rasterizer, Room};
use crate::raster::mask::Mask;
use crate::raster::records::{
    PIXEL, Primitive, SMALL_SIDE, STAMP_SIDE, SUBPIXEL_BITS, Spot, Stamp,
};

/// More than an edge can change for each pixel.
const STEP_LIMIT: i16 = (SMALL_SIDE + 2) * PIXEL as i16;
// No change within a stamp can then undo saturation.
const _: () = assert!(STEP_LIMIT.checked_mul(2 * (STAMP_SIDE as i16 - 1)).is_some());

/// Lists stamps from `count` on, and returns the new count. `template` is one that is all covered.
#[inline(always)]
pub fn cover<M: Mask, const EDGES: usize, const SAMPLES: usize>(
    rasterizer: &Rasterizer<M>,
    primitive: &Primitive,
    template: Stamp<M>,
    room: &mut Room<M>,
    mut count: usize,
) -> usize {
    // Each 32 bits hold the x and the y of one corner, or of the edge that starts there.
    let [left, top] = rasterizer.origin.map(|at| at as i32 * PIXEL);
    let origin = i32x8::from_array([left, top, left, top, left, top, left, top]);
    let corners = i16x8::from_i32x8_saturate(cast::<_, i32x8>(primitive.corners) - origin);
    let along: i32x4 =
        cast(cast::<_, i16x8>(words(corners).shuffle_consts::<1, 2, 3, 0>()) - corners);
    let swapped = along << 16 | (along >> 16) & i32x4::splat(0xFFFF);
    let steps = cast::<_, i16x8>(swapped) * pairs([-1, 1]);
    let bias: i32x4 = (steps.dot(pairs([STEP_LIMIT.into(), 1])) - i32x4::ONE) >> 31;
    let starts: [i32x4; SAMPLES] = array::from_fn(|sample| {
        (steps.dot(pairs(rasterizer.locations[sample].map(i32::from)) - corners) + bias)
            >> SUBPIXEL_BITS
    });
    let doubled = [steps.interleave_low(steps), steps.interleave_high(steps)];
    let grids: [[i16x8; 2]; EDGES] = array::from_fn(|edge| {
        let [x, y] = [0, 1].map(|axis| spread(doubled[edge / 2], edge % 2 * 2 + axis));
        let point = |axis: usize| i16x8::from_array(array::from_fn(|bit| POINTS[bit][axis] as i16));
        let upper = x * point(0) + y * point(1);
        [upper, upper + y + y]
    });

    let bounds = rasterizer.bounds(primitive);
    let (start, last) = (bounds.start(), bounds.last);
    let [mut x, mut y] = start;
    loop {
        let change = steps.dot(cast(i32x4::splat((y << 16 | x) as i32)));
        let mut live = M::NONE;
        for (sample, &first) in starts.iter().enumerate() {
            let values = i16x8::from_i32x8_saturate(cast([first + change; 2]));
            let values = values.interleave_low(values);
            let mut signs = [i16x8::ZERO; 2];
            for (edge, grid) in grids.iter().enumerate() {
                let value = spread(values, edge);
                signs = [0, 1].map(|half| signs[half] | grid[half].saturating_add(value));
            }
            let outside = i8x16::from_i16x16_saturate(cast::<_, i16x16>(signs)).to_bitmask();
            live = live | M::of_sample(sample, !outside as u16);
        }
        live = live & template.live;
        room[count] = Stamp { live, spot: Spot::new([x, y]), ..template };
        count += usize::from(live != M::NONE);

        let ends_row = x + STAMP_SIDE > last[0];
        x = std::hint::select_unpredictable(ends_row, start[0], x + STAMP_SIDE);
        y += u32::from(ends_row) * STAMP_SIDE;
        if y > last[1] {
            return count;
        }
    }
}

#[inline(always)]
fn words(halves: i16x8) -> i32x4 {
    cast(halves)
}

#[inline(always)]
fn pairs([x, y]: [i32; 2]) -> i16x8 {
    cast(i32x4::splat(y << 16 | x & 0xFFFF))
}

/// One 32-bit word, in all four places.
#[inline(always)]
fn spread(halves: i16x8, word: usize) -> i16x8 {
    cast(i32x4::splat(words(halves).to_array()[word]))
}
