//! Walks the stamps of a tile that a primitive touches, and finds the samples that it covers.
//!
//! An edge function is exact: it is computed in 64 bits at the tile's first pixel, and divided by
//! the size of a pixel, which keeps its sign. Inside the guard band it then changes by less than
//! 2^30 across the tile, so it is cut to ±2^30 and stepped in 32 bits.

use std::array;

use super::{field, load_array};
use crate::ir::{Builder, Expr, Pointer, Type};
use crate::raster::records::{PIXEL, Primitive, SAMPLE_LOCATIONS, SUBPIXEL_BITS, TILE_SIDE};

const EDGE_LIMIT: i32 = 1 << 30;
const MAX_UNTESTED_STAMPS: u32 = 2;

/// One sample of each pixel.
#[derive(Clone, Copy)]
pub struct Sample<'b> {
    pub number: Expr<'b>,
    /// Within the pixel, in subpixels.
    pub location: [Expr<'b>; 2],
}

impl<'b> Sample<'b> {
    /// One of `count`.
    pub fn new(number: Expr<'b>, count: u32) -> Self {
        let location = |axis: usize| {
            let all = SAMPLE_LOCATIONS.iter().rev().fold(0, |bits, at| bits << 4 | at[axis]);
            match count {
                1 => number.like(PIXEL / 2),
                _ => ((number.like(all) >> (number * 4)) & 15) * (PIXEL / 16),
            }
        };
        Self { number, location: array::from_fn(location) }
    }

    /// Within the pixel, in pixels.
    pub fn position(&self) -> [Expr<'b>; 2] {
        self.location.map(to_pixels)
    }
}

pub fn to_pixels(subpixels: Expr<'_>) -> Expr<'_> {
    subpixels.signed_to_float(Type::F32) * (1.0 / f64::from(PIXEL))
}

/// A vector of pixels. Each four lanes are a 2×2 quad.
pub struct Stamp<'b> {
    /// Its first pixel, within the tile.
    pub origin: [Expr<'b>; 2],
    /// For each of the samples that were asked for.
    pub covered: Vec<Expr<'b>>,
}

/// Each lane's pixel within its stamp: the even bits of its number, and the odd ones.
pub fn lane_pixel(b: &Builder) -> [Expr<'_>; 2] {
    let every_other = |bits| (0..3).fold(b.u32(0), |sum, at| sum + ((bits >> at) & (1 << at)));
    [every_other(b.lane()), every_other(b.lane() >> 1)]
}

struct Edge<'b> {
    /// Per pixel, along x and y.
    steps: [Expr<'b>; 2],
    /// At each sample of the tile's first pixel. A sample is inside unless this is negative.
    starts: Vec<Expr<'b>>,
}

impl<'b> Edge<'b> {
    fn new(from: [Expr<'b>; 2], to: [Expr<'b>; 2], samples: &[Sample<'b>]) -> Self {
        let steps = [from[1] - to[1], to[0] - from[0]];
        // A sample exactly on an edge belongs to the primitive whose left or top edge that is.
        let bias = (steps[0] * 2 + steps[1].sgt(0).select(1, 0) - 1).sar(31);
        let wide = |value: Expr<'b>| value.resize_signed(Type::I64);
        let start = |sample: &Sample<'b>| {
            let [x, y] = [0, 1].map(|i| wide(steps[i]) * wide(sample.location[i] - from[i]));
            let exact = (x + y + wide(bias)).sar(SUBPIXEL_BITS);
            exact.smax(-EDGE_LIMIT).smin(EDGE_LIMIT).resize_signed(Type::I32)
        };
        Self { steps, starts: samples.iter().map(start).collect() }
    }

    fn change(&self, [x, y]: [Expr<'b>; 2]) -> Expr<'b> {
        self.steps[0] * x + self.steps[1] * y
    }

    /// Its greatest value in the tile's first stamp.
    fn peak(&self, stamp_size: [u32; 2]) -> Expr<'b> {
        let [x, y] = [0, 1].map(|axis| self.steps[axis].smax(0) * (stamp_size[axis] - 1));
        self.starts.iter().copied().reduce(Expr::smax).expect("a sample") + x + y
    }
}

/// A primitive, as one tile sees it.
pub struct Outline<'b> {
    edges: Vec<Edge<'b>>,
    /// The first and the last pixel to draw, within the tile.
    bounds: [[Expr<'b>; 2]; 2],
    stamp_size: [u32; 2],
}

impl<'b> Outline<'b> {
    pub fn new(
        primitive: &Pointer<'b>,
        corner_count: usize,
        tile_origin: [Expr<'b>; 2],
        samples: &[Sample<'b>],
    ) -> Self {
        let corners: [_; 8] = load_array(&field!(primitive, Primitive, corners), Type::I32);
        let corner = |at: usize| {
            [0, 1].map(|axis| corners[at % corner_count * 2 + axis] - tile_origin[axis] * PIXEL)
        };
        let bounds: [_; 4] = load_array(&field!(primitive, Primitive, bounds), Type::I16);
        let bound = |at: usize| bounds[at].resize_unsigned(Type::I32) - tile_origin[at % 2];
        let lane_bits = tile_origin[0].builder().subgroup_size().ilog2();
        Self {
            edges: (0..corner_count)
                .map(|at| Edge::new(corner(at), corner(at + 1), samples))
                .collect(),
            bounds: [
                [0, 1].map(|at| bound(at).smax(0)),
                [2, 3].map(|at| bound(at).smin(TILE_SIDE - 1)),
            ],
            stamp_size: [1 << lane_bits.div_ceil(2), 1 << (lane_bits / 2)],
        }
    }

    /// Runs `body`, with all lanes active, for each stamp that may hold a covered sample.
    pub fn for_each_stamp(&self, body: impl FnOnce(Stamp<'b>)) {
        let ([first, last], [width, height]) = (self.bounds, self.stamp_size);
        let b = first[0].builder();
        let (lane_pixel, zero) = (lane_pixel(b), b.u32(0));
        let in_lanes: Vec<_> = self.edges.iter().map(|edge| edge.change(lane_pixel)).collect();
        let columns = (b.u32(2) << (last[0].udiv(width))) - (b.u32(1) << first[0].udiv(width));
        // With a lane for each stamp of a row, one test finds those that are worth a look. Narrow
        // vectors take several.
        let reach = b.subgroup_size() * width;
        let column = (b.lane() * width) & (TILE_SIDE - 1);
        let peak = |edge: &Edge<'b>| edge.steps[0] * column + edge.peak(self.stamp_size);
        let peaks: Vec<_> = self.edges.iter().map(peak).collect();
        let within = |axis: usize, start: Expr<'b>| {
            (lane_pixel[axis] + (start - first[axis])) | ((last[axis] - start) - lane_pixel[axis])
        };

        let row = b.variable(first[1] & !(height - 1));
        b.repeat(|tile_done| {
            let y = row.get();
            let touched_from = |x: u32| {
                let edges = self.edges.iter().zip(&peaks);
                let values = edges.map(|(edge, &peak)| peak + edge.change([b.u32(x), y]));
                let touched = b.ballot(values.fold(zero, |signs, value| signs | value).sge(0));
                touched.resize_unsigned(Type::I32) << (x / width)
            };
            let left = b.variable(columns);
            // Most stamps of a narrow primitive's row are touched.
            b.when(columns.count_ones().ugt(MAX_UNTESTED_STAMPS), || {
                let parts = (0..TILE_SIDE).step_by(reach as usize).map(touched_from);
                left.set(columns & parts.fold(zero, |all, part| all | part));
            });
            let within_rows = within(1, y);
            b.repeat(|row_done| {
                let stamps = left.get();
                b.exit_if(stamps.eq(0), row_done);
                left.set(stamps & (stamps - 1));
                let origin = [stamps.trailing_zeros() * width, y];
                let within_bounds = within(0, origin[0]) | within_rows;
                let covers = |sample: usize| {
                    let values = self.edges.iter().zip(&in_lanes).map(|(edge, &in_lane)| {
                        in_lane
                            + (edge.starts[sample] + edge.steps[1] * y + edge.steps[0] * origin[0])
                    });
                    values.fold(within_bounds, |signs, value| signs | value).sge(0)
                };
                let covered = (0..self.edges[0].starts.len()).map(covers).collect();
                body(Stamp { origin, covered });
            });
            row.set(y + height);
            b.exit_if((y + height).sgt(last[1]), tile_done);
        });
    }
}
