//! Lists the stamps of a tiny triangle, whose samples set-up has found.

use bytemuck::cast;

use super::{Rasterizer, Room};
use crate::raster::mask::Mask;
use crate::raster::records::{Primitive, STAMP_SIDE, Spot, Stamp, TILE_SIDE};

/// How many stamps a tile has along each axis.
const STAMPS: usize = (TILE_SIDE / STAMP_SIDE) as usize;

/// By axis, and by the number of the second of two stamps along it: which of 2×2 are in the tile.
static WITHIN: [[u64; STAMPS + 1]; 2] = {
    let mut within = [[u64::MAX; _]; _];
    (within[0][0], within[0][STAMPS]) = (0xFFFF_0000_FFFF_0000, 0x0000_FFFF_0000_FFFF);
    (within[1][0], within[1][STAMPS]) = (0xFFFF_FFFF_0000_0000, 0x0000_0000_FFFF_FFFF);
    within
};

/// Lists stamps from `count` on, and returns the new count. `template` is one that is all covered.
#[inline(always)]
pub fn cover<M: Mask>(
    rasterizer: &Rasterizer<M>,
    primitive: &Primitive,
    template: Stamp<M>,
    room: &mut Room<M>,
    count: usize,
) -> usize {
    // The last of the four stamps. The first may be before the tile.
    let [x, y] = [0, 1].map(|axis| {
        (u32::from(primitive.bounds[0][axis]) + STAMP_SIDE - rasterizer.origin[axis]) / STAMP_SIDE
    });
    let masks =
        cast::<_, u64>(primitive.corners[3]) & WITHIN[0][x as usize] & WITHIN[1][y as usize];
    let last = Spot::new([x * STAMP_SIDE, y * STAMP_SIDE]);
    let (stamps, mut added) = (room[count..].first_chunk_mut::<4>().expect("there is room"), 0);
    for (number, before) in [[1, 1], [0, 1], [1, 0], [0, 0]].into_iter().enumerate() {
        let live = M::from(masks.sample(number)) & template.live;
        let spot = Spot(last.0.wrapping_sub(Spot::new(before).0 * STAMP_SIDE));
        stamps[added] = Stamp { live, spot, ..template };
        added += usize::from(live != M::NONE);
    }
    count + added
}
