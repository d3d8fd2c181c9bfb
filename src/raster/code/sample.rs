//! The samples of a pixel.

use std::array;

use crate::ir::{Expr, Type};
use crate::raster::Multisample;
use crate::raster::records::PIXEL;

/// One sample of each pixel.
#[derive(Clone, Copy)]
pub struct Sample<'b> {
    pub number: Expr<'b>,
    /// Within the pixel, in pixels.
    pub position: [Expr<'b>; 2],
}

impl<'b> Sample<'b> {
    pub fn new(number: Expr<'b>, multisample: &Multisample) -> Self {
        let location = |axis: usize| {
            let locations = multisample.locations().iter();
            let all = locations.rev().fold(0, |bits, at| bits << 4 | u32::from(at[axis]));
            match multisample.samples {
                1 => number.like(all) * (PIXEL / 16),
                _ => ((number.like(all) >> (number * 4)) & 15) * (PIXEL / 16),
            }
        };
        Self { number, position: array::from_fn(|axis| to_pixels(location(axis))) }
    }
}

pub fn to_pixels(subpixels: Expr<'_>) -> Expr<'_> {
    subpixels.signed_to_float(Type::F32) * (1.0 / f64::from(PIXEL))
}
