//! Finds the samples of a tile that a primitive covers.
//!
//! Edge functions are exact. They are divided by the size of a pixel, which keeps their sign, and a
//! sample is inside unless one is negative. One exactly on an edge belongs to the primitive whose
//! left or top edge that is.

mod large;
mod small;
mod tiny;

use ash::vk::LineRasterizationModeKHR as LineMode;

use crate::host::avx2::{self, Avx2};
use crate::host::lanes::Lanes;
use crate::host::prefetch::prefetch;
use crate::raster::LineStipple;
use crate::raster::geometry::bins::Bins;
use crate::raster::mask::{Mask, with_samples};
use crate::raster::prepared::PreparedDraw;
use crate::raster::records::{
    MAX_SAMPLES, PIXEL, Primitive, STAMP_PIXELS, STAMP_SIDE, Size, Stamp, TILE_SIDE,
};

pub const TILE_STAMPS: usize = (TILE_SIDE * TILE_SIDE / STAMP_PIXELS) as usize;
/// A batch ends with the primitive that gives it this many stamps. Small batches let late tests
/// spare the shading of those that follow.
const BATCH_STAMPS: usize = TILE_STAMPS / 2;
/// In primitives. Binning wrote them long ago, and perhaps on another thread.
pub const PREFETCH_DISTANCE: usize = 20;

/// Room for the stamps of a batch, and for a vector of them that turn out to be empty.
pub type Room<M> = [Stamp<M>; ROOM_STAMPS];
pub const ROOM_STAMPS: usize = BATCH_STAMPS + TILE_STAMPS + Lanes::COUNT;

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
pub struct Rasterizer<M> {
    /// In pixels.
    origin: [u32; 2],
    /// The samples that the pipeline's sample mask allows.
    allowed: M,
    /// How many points of a pixel are tested, and how many samples it has.
    points: usize,
    samples: usize,
    /// Of each point within its pixel, in subpixels.
    locations: [[i16; 2]; MAX_SAMPLES as usize],
    stipple: Option<LineStipple>,
    cover: Cover<M>,
}

type Cover<M> = fn(&Rasterizer<M>, &[Primitive], &mut &[u32], &mut Room<M>) -> usize;

/// The part of a primitive's bounds that is in the tile, in pixels from the tile's first.
#[derive(Clone, Copy)]
struct Bounds {
    first: [u32; 2],
    last: [u32; 2],
}

impl<M: Mask> Rasterizer<M> {
    pub fn new(origin: [u32; 2], draw: &PreparedDraw) -> Self {
        let (pipeline, fixed) = (draw.pipeline, &draw.pipeline.fixed);
        let samples = fixed.multisample.samples as usize;
        let allowed = (0..samples).filter(|sample| fixed.multisample.mask >> sample & 1 != 0);
        let allowed = allowed.fold(M::NONE, |all, sample| all | M::of_sample(sample, u16::MAX));
        let lines = if pipeline.draws_triangles { None } else { fixed.drawn_lines() };
        let cover: Cover<M> = match lines {
            Some(LineMode::BRESENHAM) => Self::cover_with::<2, 1>,
            Some(LineMode::RECTANGULAR_SMOOTH) => Self::cover_with::<4, 1>,
            _ if pipeline.draws_triangles => {
                with_samples!(M, samples, N => Self::cover_with::<3, N>)
            }
            _ => with_samples!(M, samples, N => Self::cover_with::<4, N>),
        };
        let (given, mut locations) = (fixed.coverage_points(), [[0; 2]; _]);
        for (location, sixteenths) in locations.iter_mut().zip(given) {
            *location = sixteenths.map(|at| i16::from(at) * (PIXEL / 16) as i16);
        }
        let state = &draw.state.given;
        let stipple = (state.stipples_lines && lines.is_some()).then_some(state.line_stipple);
        Self { origin, allowed, points: given.len(), samples, locations, stipple, cover }
    }

    /// Lists the stamps of one batch that may have a covered sample, and takes its primitives off
    /// `entries`. Their bounds must meet the tile. Returns how many stamps there are.
    pub fn cover(&self, bins: &Bins, entries: &mut &[u32], room: &mut Room<M>) -> usize {
        let count = (self.cover)(self, &bins.primitives, entries, room);
        if let Some(stipple) = self.stipple {
            room[..count].iter_mut().for_each(|stamp| self.apply_stipple(stipple, bins, stamp));
        }
        if self.points != self.samples {
            for stamp in &mut room[..count] {
                stamp.live = M::of_pixels(self.samples, stamp.live.first()) & self.allowed;
            }
        }
        count
    }

    fn apply_stipple(&self, stipple: LineStipple, bins: &Bins, stamp: &mut Stamp<M>) {
        let ruler = &bins.rulers[stamp.primitive as usize];
        let first = stamp.spot.pixel().to_le_bytes().map(u32::from);
        for (sample, location) in self.locations[..self.points].iter().enumerate() {
            for bit in bits(stamp.live.sample(sample)) {
                let pixel = |axis: usize| self.origin[axis] + first[axis] + POINTS[bit][axis];
                let at = [0, 1].map(|axis| pixel(axis) as i32 * PIXEL + i32::from(location[axis]));
                if !stipple.keeps(ruler, at) {
                    stamp.live = stamp.live & !M::of_sample(sample, 1 << bit);
                }
            }
        }
    }

    fn cover_with<const EDGES: usize, const SAMPLES: usize>(
        &self,
        primitives: &[Primitive],
        entries: &mut &[u32],
        room: &mut Room<M>,
    ) -> usize {
        avx2::with_best(
            #[inline(always)]
            |avx2| self.cover_each::<EDGES, SAMPLES>(avx2, primitives, entries, room),
        )
    }

    #[inline(always)]
    fn cover_each<const EDGES: usize, const SAMPLES: usize>(
        &self,
        avx2: Option<Avx2>,
        primitives: &[Primitive],
        entries: &mut &[u32],
        room: &mut Room<M>,
    ) -> usize {
        // Where the centre stands for all samples, the sample mask is applied later.
        let live = if SAMPLES == self.samples { self.allowed } else { M::of_sample(0, u16::MAX) };
        let (mut count, mut left) = (0, *entries);
        while count < BATCH_STAMPS
            && let Some(&number) = left.split_off_first()
        {
            if let Some(&later) = left.get(PREFETCH_DISTANCE) {
                prefetch(&primitives[later as usize]);
            }
            let primitive = &primitives[number as usize];
            let template = Stamp { live, primitive: number, ..Stamp::default() };
            count = match primitive.size {
                Size::TINY if EDGES == 3 && SAMPLES == 1 => {
                    tiny::cover(self, primitive, template, room, count)
                }
                Size::SMALL if EDGES != 2 => {
                    small::cover::<M, EDGES, SAMPLES>(self, primitive, template, room, count)
                }
                _ => avx2::with(
                    avx2,
                    #[inline(always)]
                    |avx2| {
                        large::cover::<M, EDGES, SAMPLES>(
                            avx2, self, primitive, template, room, count,
                        )
                    },
                ),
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

#[inline(always)]
fn bits(mut set: u16) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = std::num::NonZeroU16::new(set)?.trailing_zeros();
        set &= set - 1;
        Some(lowest as usize)
    })
}
