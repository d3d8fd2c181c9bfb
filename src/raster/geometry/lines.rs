//! Sets up line segments in each rasterisation mode. All of them become parallelograms.

use std::cell::Cell;

use ash::vk::LineRasterizationModeKHR as Mode;

use super::bins::Bins;
use super::project::nearest;
use super::setup::{Bounds, Corner, Origin, Setup, half_width};
use crate::raster::records::{Gradients, PIXEL, Primitive, SUBPIXEL_BITS};
use crate::raster::stipple::Ruler;

/// What a segment covers. Lengths are in subpixels.
struct Outline {
    /// Clockwise on the screen. The first two are beside the start and the end.
    corners: [[i32; 2]; 4],
    bounds: Option<Bounds>,
    /// If it is stippled.
    ruler: Option<Ruler>,
}

impl Setup<'_> {
    /// Bins a segment, and moves the stipple counter past it.
    pub fn line(&self, bins: &mut Bins, ends: [Corner; 2], origin: &Origin, counter: &Cell<f64>) {
        let (record, ruler) = self.segment(ends, origin);
        if let Some(ruler) = ruler {
            bins.measure_next(Ruler { counter: counter.get(), ..ruler });
            counter.set(counter.get() + ruler.length);
        }
        bins.add(record);
    }

    /// The record of a segment unless it covers nothing, and its ruler if it is stippled.
    #[inline(always)]
    pub fn segment(
        &self,
        ends: [Corner; 2],
        origin: &Origin,
    ) -> (Option<Primitive>, Option<Ruler>) {
        let ([from, to], mode) = (ends, self.draw.pipeline.fixed.line_mode);
        if from.at == to.at {
            return (None, None);
        }
        // A pixel's square meets the rectangle if its centre is within about half a pixel.
        let margin = if mode == Mode::RECTANGULAR_SMOOTH { (PIXEL / 2) as f32 } else { 0.0 };
        let Outline { corners, bounds, ruler } = match mode {
            Mode::BRESENHAM => self.bresenham([from.at, to.at]),
            _ => self.rectangle([from.at, to.at], margin),
        };
        (bounds.map(|bounds| self.line_record(ends, corners, bounds, origin)), ruler)
    }

    /// The rectangle around a segment, with a margin on all four sides.
    #[inline(always)]
    fn rectangle(&self, [from, to]: [[i32; 2]; 2], margin: f32) -> Outline {
        let along = difference(to, from);
        let length = dot(along, along).sqrt();
        let reach = (half_width(self.draw.state.given.line_width) + margin) / length;
        let across = [nearest(along[1] * reach), nearest(-along[0] * reach)];
        let beyond = [nearest(along[0] * margin / length), nearest(along[1] * margin / length)];
        let corners = parallelogram([moved(from, beyond, -1), moved(to, beyond, 1)], across);
        let ruler = self.draw.state.given.stipples_lines.then(|| Ruler {
            start: from,
            direction: along.map(|along| f64::from(along) / f64::from(length)),
            length: f64::from(length) / f64::from(PIXEL),
            counter: 0.0,
        });
        Outline { corners, bounds: self.bounds(corners), ruler }
    }

    /// In each column of an x-major segment, the diamond that it crosses is that of the pixel whose
    /// centre is within half a pixel of it. So two edges decide the rows, and the bounds hold the
    /// columns whose diamonds it leaves.
    #[inline(always)]
    fn bresenham(&self, [from, to]: [[i32; 2]; 2]) -> Outline {
        let major = usize::from(to[1].abs_diff(from[1]) > to[0].abs_diff(from[0]));
        let (minor, sign) = (1 - major, (to[major] - from[major]).signum());
        let pixels =
            (half_width(self.draw.state.given.line_width) as i32 + PIXEL / 4) / (PIXEL / 2);
        let half = pixels * (PIXEL / 2);
        let by_axis = |on_major, on_minor| match major {
            0 => [on_major, on_minor],
            _ => [on_minor, on_major],
        };

        // Where the first diamond that has not been left at a point begins. A wide segment takes
        // the diamonds of its first row.
        let border = |at: [i32; 2]| {
            let [along, across] =
                [at[major], at[minor] - half + PIXEL / 2].map(|at| (at & (PIXEL - 1)) - PIXEL / 2);
            let has_left = along * sign > 0 && along.abs() + across.abs() >= PIXEL / 2;
            let column = (at[major] >> SUBPIXEL_BITS) + sign * i32::from(has_left);
            (column + i32::from(sign < 0)) * PIXEL
        };
        let (start, end) = (border(from), border(to));
        let low = by_axis(start, from[minor].min(to[minor]) - half - PIXEL);
        let high = by_axis(end, from[minor].max(to[minor]) + half + PIXEL);
        Outline {
            corners: parallelogram([from, to], by_axis(0, [-sign, sign][major] * half)),
            bounds: self.bounds([low, high, low, high]),
            ruler: self.draw.state.given.stipples_lines.then(|| Ruler {
                start: by_axis(start, 0),
                direction: by_axis(sign, 0).map(f64::from),
                length: f64::from((end - start).abs() / PIXEL),
                counter: 0.0,
            }),
        }
    }

    /// Values change only along the segment.
    #[inline(always)]
    fn line_record(
        &self,
        [from, to]: [Corner; 2],
        corners: [[i32; 2]; 4],
        bounds: Bounds,
        origin: &Origin,
    ) -> Primitive {
        let along = difference(to.at, from.at);
        let change = (to.values - from.values) / dot(along, along);
        let gradients = Gradients {
            origin: from.values + change * dot(difference(corners[0], from.at), along),
            steps: [change * along[0] * PIXEL as f32, change * along[1] * PIXEL as f32],
        };
        self.record(corners, bounds, gradients, origin)
    }
}

fn parallelogram([from, to]: [[i32; 2]; 2], across: [i32; 2]) -> [[i32; 2]; 4] {
    [moved(from, across, 1), moved(to, across, 1), moved(to, across, -1), moved(from, across, -1)]
}

fn moved(at: [i32; 2], by: [i32; 2], times: i32) -> [i32; 2] {
    [at[0] + times * by[0], at[1] + times * by[1]]
}

fn difference(to: [i32; 2], from: [i32; 2]) -> [f32; 2] {
    [(to[0] - from[0]) as f32, (to[1] - from[1]) as f32]
}

fn dot(a: [f32; 2], b: [f32; 2]) -> f32 {
    a[0] * b[0] + a[1] * b[1]
}
