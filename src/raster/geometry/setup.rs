//! Turns triangles, lines and points on the screen into the records that tiles draw.

use std::array;

use ash::vk;

use super::bins::Bins;
use super::project::{ScreenVertex, nearest};
use crate::image::format::Numeric;
use crate::raster::prepared::{PreparedDraw, Rectangle, Window};
use crate::raster::records::{Gradients, Interpolants, PIXEL, Primitive, SUBPIXEL_BITS};
use crate::raster::{DepthBias, MAX_WIDTH};

/// A vertex of what is drawn, which may be one that clipping made.
#[derive(Clone, Copy)]
pub struct Corner {
    pub at: [i32; 2],
    pub values: Interpolants,
}

impl Corner {
    /// `weights` are those of the primitive's vertices 1 and 2.
    #[inline(always)]
    pub fn new(vertex: &ScreenVertex, weights: [f32; 2]) -> Self {
        let ScreenVertex { at, depth, inverse_w, .. } = *vertex;
        Self { at, values: [depth, inverse_w, weights[0] * inverse_w, weights[1] * inverse_w] }
    }
}

/// What all the pieces of one primitive share. The fields are those of [`Primitive`].
#[derive(Clone, Copy)]
pub struct Origin {
    pub vertices: [u32; 4],
    pub w: [f32; 2],
    pub id: u32,
    pub viewport: u16,
    pub is_back_facing: bool,
}

/// The rules of one draw in one viewport.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    draw: &'a PreparedDraw,
    pub window: &'a Window,
    scissor: Rectangle,
    /// Added to the least and the greatest coordinate, they round to the pixels that have a sample
    /// between the two.
    rounding: [i32; 2],
    is_clockwise_front: bool,
    /// For front faces, and for back faces.
    culls: [bool; 2],
    bias: Option<DepthBias>,
}

impl<'a> Setup<'a> {
    pub fn new(draw: &'a PreparedDraw, viewport: usize) -> Self {
        let (fixed, state) = (&draw.pipeline.fixed, &draw.state.given);
        let window = &draw.state.windows[viewport];
        let first_sample = if fixed.multisample.samples == 1 { PIXEL / 2 } else { PIXEL / 8 };
        let faces = [vk::CullModeFlags::FRONT, vk::CullModeFlags::BACK];
        Self {
            draw,
            window,
            scissor: window.visible,
            rounding: [first_sample - 1, PIXEL - first_sample - 1],
            is_clockwise_front: state.front_face == vk::FrontFace::CLOCKWISE,
            culls: faces.map(|face| state.cull_mode.contains(face)),
            bias: state.depth_bias,
        }
    }

    /// Whether a polygon of this signed area faces away; `None` if it is culled.
    #[inline(always)]
    pub fn facing(&self, area: i64) -> Option<bool> {
        let is_back_facing = (area > 0) != self.is_clockwise_front;
        (!self.culls[usize::from(is_back_facing)]).then_some(is_back_facing)
    }

    /// `area` is `doubled_area` of the corners, and not 0.
    #[inline(always)]
    pub fn triangle(&self, bins: &mut Bins, corners: [Corner; 3], area: i64, origin: &Origin) {
        let [a, b, c] = corners;
        let Some(bounds) = self.bounds([a.at, b.at, c.at]) else { return };
        let mut gradients = gradients(&corners, area);
        if self.bias.is_some() {
            gradients.origin[0] += self.depth_offset(&corners, area);
        }
        let (second, third) = if area > 0 { (b.at, c.at) } else { (c.at, b.at) };
        bins.add(self.record([a.at, second, third, a.at], bounds, gradients, origin));
    }

    /// The rectangle around a line.
    pub fn line(&self, bins: &mut Bins, [from, to]: [Corner; 2], origin: &Origin) {
        let along = [0, 1].map(|axis| (to.at[axis] - from.at[axis]) as f32);
        let length_squared = along[0] * along[0] + along[1] * along[1];
        if length_squared == 0.0 {
            return;
        }
        let reach = half_width(self.draw.state.given.line_width) / length_squared.sqrt();
        let across = [nearest(along[1] * reach), nearest(-along[0] * reach)];
        let beside = |at: [i32; 2], side: i32| [at[0] + side * across[0], at[1] + side * across[1]];
        let corners =
            [beside(from.at, 1), beside(to.at, 1), beside(to.at, -1), beside(from.at, -1)];
        let Some(bounds) = self.bounds(corners) else { return };

        let change = |at: usize| (to.values[at] - from.values[at]) / length_squared;
        let steps = along.map(|along| array::from_fn(|at| change(at) * along * PIXEL as f32));
        // Rounding has moved the first corner a little along the line.
        let drift = across[0] as f32 * along[0] + across[1] as f32 * along[1];
        let first = array::from_fn(|at| from.values[at] + change(at) * drift);
        bins.add(self.record(corners, bounds, Gradients { origin: first, steps }, origin));
    }

    /// The square around a point.
    pub fn point(&self, bins: &mut Bins, centre: Corner, size: f32, origin: &Origin) {
        let ([x, y], half) = (centre.at, nearest(half_width(size)));
        let corners = [
            [x - half, y - half],
            [x + half, y - half],
            [x + half, y + half],
            [x - half, y + half],
        ];
        let Some(bounds) = self.bounds(corners) else { return };
        let step = PIXEL as f32 / (2 * half) as f32;
        let gradients = Gradients {
            origin: [centre.values[0], centre.values[1], 0.0, 0.0],
            steps: [[0.0, 0.0, step, 0.0], [0.0, 0.0, 0.0, step]],
        };
        bins.add(self.record(corners, bounds, gradients, origin));
    }

    /// What depth bias adds to a triangle.
    pub fn depth_offset(&self, corners: &[Corner; 3], area: i64) -> f32 {
        let Some(DepthBias { constant, clamp, slope }) = self.bias else { return 0.0 };
        let [along_x, along_y] = gradients(corners, area).steps.map(|step| step[0].abs());
        let steepness = if area == 0 { 0.0 } else { along_x.max(along_y) };
        let resolution = match self.draw.pipeline.depth_plane.map(|f| (f.numeric, f.channels[0])) {
            // One step of so fine a format can vanish in the rounding of the interpolation. Vulkan
            // allows two.
            Some((Numeric::Unorm, Some(channel))) if channel.bits > 16 => {
                2.0 / (1u32 << channel.bits) as f32
            }
            Some((Numeric::Unorm, Some(channel))) => 1.0 / ((1u32 << channel.bits) - 1) as f32,
            _ => {
                let deepest = corners.iter().fold(0.0f32, |most, c| most.max(c.values[0].abs()));
                f32::from_bits(deepest.to_bits() & f32::INFINITY.to_bits()) * f32::EPSILON
            }
        };
        let offset = steepness * slope + resolution * constant;
        match clamp {
            _ if clamp > 0.0 => offset.min(clamp),
            _ if clamp < 0.0 => offset.max(clamp),
            _ => offset,
        }
    }

    /// A sample on the right or bottom limit is never covered, so it does not count.
    #[inline(always)]
    fn bounds<const N: usize>(&self, corners: [[i32; 2]; N]) -> Option<Rectangle> {
        let (mut low, mut high) = (corners[0], corners[0]);
        for [x, y] in corners {
            (low, high) = ([low[0].min(x), low[1].min(y)], [high[0].max(x), high[1].max(y)]);
        }
        let pixel = |[x, y]: [i32; 2], rounding: i32| {
            [(x + rounding) >> SUBPIXEL_BITS, (y + rounding) >> SUBPIXEL_BITS]
        };
        let whole =
            Rectangle { start: pixel(low, self.rounding[0]), end: pixel(high, self.rounding[1]) };
        Some(whole.intersect(self.scissor)).filter(|bounds| !bounds.is_empty())
    }

    #[inline(always)]
    fn record(
        &self,
        corners: [[i32; 2]; 4],
        Rectangle { start, end }: Rectangle,
        gradients: Gradients,
        origin: &Origin,
    ) -> Primitive {
        Primitive {
            corners,
            bounds: [[start[0] as u16, start[1] as u16], [end[0] as u16 - 1, end[1] as u16 - 1]],
            depth_range: self.window.depth_range,
            gradients,
            vertices: origin.vertices,
            w: origin.w,
            id: origin.id,
            viewport: origin.viewport,
            is_back_facing: origin.is_back_facing.into(),
        }
    }
}

/// In square subpixels. It is positive for a triangle that is clockwise on the screen.
#[inline(always)]
pub fn doubled_area([a, b, c]: [[i32; 2]; 3]) -> i64 {
    i64::from(b[0] - a[0]) * i64::from(c[1] - a[1])
        - i64::from(c[0] - a[0]) * i64::from(b[1] - a[1])
}

#[inline(always)]
fn gradients([a, b, c]: &[Corner; 3], area: i64) -> Gradients {
    let scale = PIXEL as f32 / area as f32;
    let side = |to: &Corner, axis: usize| (to.at[axis] - a.at[axis]) as f32 * scale;
    let step = |of_b: f32, of_c: f32| {
        array::from_fn(|at| {
            (b.values[at] - a.values[at]) * of_b + (c.values[at] - a.values[at]) * of_c
        })
    };
    Gradients {
        origin: a.values,
        steps: [step(side(c, 1), -side(b, 1)), step(-side(c, 0), side(b, 0))],
    }
}

/// In subpixels. NaN counts as the least width.
fn half_width(width: f32) -> f32 {
    let width = if width > 1.0 { width.min(MAX_WIDTH) } else { 1.0 };
    width * (PIXEL / 2) as f32
}
