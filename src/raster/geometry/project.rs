//! From clip coordinates to the screen.

use crate::raster::prepared::Window;
use crate::raster::records::PIXEL;

/// The guard band, in subpixels. Even with the widest line added, it spans less than 2^23.
pub const GUARD_BAND: [f32; 2] = [-7168.0 * PIXEL as f32, 23_552.0 * PIXEL as f32];
/// A vertex is spared clipping only this far inside the band, where the clipper would agree.
const GUARD_MARGIN: f32 = 64.0 * PIXEL as f32;

/// The bits of an outcode: four for the sides of the view volume, and two for its ends.
pub const SIDES: u32 = 0b1111;
pub const ENDS: u32 = 0b11_0000;
/// Outside the guard band, behind the eye, or not a number.
pub const UNGUARDED: u32 = 1 << 6;

#[derive(Clone, Copy, Default)]
pub struct ScreenVertex {
    /// In subpixels. It means nothing if the outcode has `UNGUARDED`.
    pub at: [i32; 2],
    pub depth: f32,
    pub inverse_w: f32,
    pub w: f32,
    pub outcode: u32,
}

impl ScreenVertex {
    #[inline(always)]
    pub fn new([x, y, z, w]: [f32; 4], window: &Window) -> Self {
        let inverse_w = 1.0 / w;
        let place =
            |value: f32, axis: usize| value * inverse_w * window.scale[axis] + window.offset[axis];
        let (screen_x, screen_y) = (place(x, 0), place(y, 1));
        let is_guarded =
            |at: f32| (at > GUARD_BAND[0] + GUARD_MARGIN) & (at < GUARD_BAND[1] - GUARD_MARGIN);
        let is_guarded =
            is_guarded(screen_x) & is_guarded(screen_y) & (inverse_w > 0.0) & !z.is_nan();
        let outside = [x < -w, x > w, y < -w, y > w, z < 0.0, z > w, !is_guarded];
        let outcode = outside.into_iter().rev().fold(0, |code, bit| code << 1 | u32::from(bit));
        let at = [nearest(screen_x), nearest(screen_y)];
        Self { at, depth: place(z, 2), inverse_w, w, outcode }
    }

    /// For a vertex that has been clipped, and so is outside the band only by rounding.
    pub fn clipped(position: [f32; 4], window: &Window) -> Self {
        let vertex = Self::new(position, window);
        Self {
            at: vertex.at.map(|at| at.clamp(GUARD_BAND[0] as i32, GUARD_BAND[1] as i32)),
            ..vertex
        }
    }
}

/// Rounds to the nearest integer, with no call into libm on a CPU that lacks the instruction.
#[inline(always)]
pub fn nearest(x: f32) -> i32 {
    const ROUNDER: f64 = (3u64 << 51) as f64;
    (f64::from(x) + ROUNDER).to_bits() as i32
}
