//! The samples of a pixel.

use std::array;

use crate::ir::{Expr, Type};
use crate::raster::records::{PIXEL, sample_locations};

/// One sample of each pixel.
#[derive(Clone, Copy)]
pub struct Sample<'b> {
    pub number: Expr<'b>,
    /// Within the pixel, in pixels.
    pub position: [Expr<'b>; 2],
}

impl<'b> Sample<'b> {
    /// One of `count`.
    pub fn new(number: Expr<'b>, count: u32) -> Self {
        let location = |axis: usize| {
            let locations = sample_locations(count as usize).iter();
            let all = locations.rev().fold(0, |bits, at| bits << 4 | at[axis]);
            match count {
                1 => number.like(PIXEL / 2),
                _ => ((number.like(all) >> (number * 4)) & 15) * (PIXEL / 16),
            }
        };
        Self { number, position: array::from_fn(|axis| to_pixels(location(axis))) }
    }
}

pub fn to_pixels(subpixels: Expr<'_>) -> Expr<'_> {
    subpixels.signed_to_float(Type::F32) * (1.0 / f64::from(PIXEL))
}
