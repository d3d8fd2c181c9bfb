//! Finds the samples of a tile that a primitive covers.
//!
//! Edge functions are exact. They are divided by the size of a pixel, which keeps their sign, and a
//! sample is inside unless one is negative. One exactly on an edge belongs to the primitive whose
//! left or top edge that is.

mod large;
mod small;

use crate::raster::prefetch::prefetch;
use crate::raster::records::{
    MAX_SAMPLES, PIXEL, Primitive, SAMPLE_LOCATIONS, STAMP_PIXELS, STAMP_SIDE, Stamp, TILE_SIDE,
};

pub const TILE_STAMPS: usize = (TILE_SIDE * TILE_SIDE / STAMP_PIXELS) as usize;
/// A batch ends with the primitive that gives it this many stamps. Small batches let late tests
/// spare the shading of those that follow.
const BATCH_STAMPS: usize = TILE_STAMPS / 2;
/// In primitives. Binning wrote them long ago, and perhaps on another thread.
const PREFETCH_DISTANCE: usize = 12;

/// Room for the stamps of a batch, and for one more that turns out to be empty.
pub type Room = [Stamp; ROOM_STAMPS];
pub const ROOM_STAMPS: usize = BATCH_STAMPS + TILE_STAMPS;

/// The column and the row of each of 4×4 points, in the order of the bits of a stamp's mask.
const POINTS: [[u32; 2]; STAMP_PIXELS as usize] = {
    let (mut points, mut bit) = ([[0; 2]; _], 0);
    while bit < STAMP_PIXELS {
        points[bit as usize] = [bit & 1 | bit >> 1 & 2, bit >> 1 & 1 | bit >> 2 & 2];
        bit += 1;
    }
    points
};

/// What the primitives of a draw share in one tile.
#[derive(Clone, Copy)]
pub struct Rasterizer {
    /// In pixels.
    origin: [u32; 2],
    /// The bits of a stamp's mask that the pipeline's sample mask allows.
    allowed: u64,
    cover: fn(&Self, &[Primitive], &mut &[u32], &mut Room) -> usize,
}

/// The part of a primitive's bounds that is in the tile, in pixels from the tile's first.
#[derive(Clone, Copy)]
struct Bounds {
    first: [u32; 2],
    last: [u32; 2],
}

impl Rasterizer {
    pub fn new(origin: [u32; 2], draws_triangles: bool, samples: u32, sample_mask: u32) -> Self {
        let allowed = (0..samples.min(MAX_SAMPLES)).filter(|sample| sample_mask >> sample & 1 != 0);
        let allowed = allowed.map(|sample| u64::from(u16::MAX) << (sample * STAMP_PIXELS)).sum();
        let cover = match (draws_triangles, samples) {
            (true, 1) => Self::cover_with::<3, 1>,
            (true, _) => Self::cover_with::<3, 4>,
            (false, 1) => Self::cover_with::<4, 1>,
            (false, _) => Self::cover_with::<4, 4>,
        };
        Self { origin, allowed, cover }
    }

    /// Lists the stamps of one batch that have a covered sample, and takes its primitives off
    /// `entries`. Their bounds must meet the tile. Returns how many stamps there are.
    pub fn cover(&self, primitives: &[Primitive], entries: &mut &[u32], room: &mut Room) -> usize {
        (self.cover)(self, primitives, entries, room)
    }

    fn cover_with<const EDGES: usize, const SAMPLES: usize>(
        &self,
        primitives: &[Primitive],
        entries: &mut &[u32],
        room: &mut Room,
    ) -> usize {
        let (mut count, mut left) = (0, *entries);
        while count < BATCH_STAMPS
            && let Some(&number) = left.split_off_first()
        {
            if let Some(&later) = left.get(PREFETCH_DISTANCE) {
                prefetch(&primitives[later as usize]);
            }
            let primitive = &primitives[number as usize];
            let template = Stamp { live: self.allowed, primitive: number, ..Stamp::default() };
            count = match primitive.is_small {
                true => small::cover::<EDGES, SAMPLES>(self, primitive, template, room, count),
                false => large::cover::<EDGES, SAMPLES>(self, primitive, template, room, count),
            };
        }
        *entries = left;
        count
    }

    #[inline(always)]
    fn bounds(&self, primitive: &Primitive) -> Bounds {
        let bound = |end: usize, axis: usize| u32::from(primitive.bounds[end][axis]);
        Bounds {
            first: [0, 1].map(|axis| bound(0, axis).saturating_sub(self.origin[axis])),
            last: [0, 1].map(|axis| (bound(1, axis) - self.origin[axis]).min(TILE_SIDE - 1)),
        }
    }
}

impl Bounds {
    /// The first pixel of its first stamp.
    #[inline(always)]
    fn start(self) -> [u32; 2] {
        self.first.map(|at| at & !(STAMP_SIDE - 1))
    }
}

/// Within its pixel, in subpixels.
#[inline(always)]
fn location<const SAMPLES: usize>(sample: usize) -> [i32; 2] {
    match SAMPLES {
        1 => [PIXEL / 2; 2],
        _ => SAMPLE_LOCATIONS[sample].map(|at| at as i32 * (PIXEL / 16)),
    }
}
