//! Sets of the samples of a stamp.

use std::ops::{BitAnd, BitOr, Not, Shl, Shr};

use super::records::STAMP_PIXELS;

/// It has 16 bits for each sample of a pixel. Each four of those are a quad, and quads and their
/// pixels both go left to right and then down. Up to four samples take a `u64`, and eight a `u128`.
pub trait Mask:
    Copy
    + Default
    + Eq
    + From<u16>
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    const NONE: Self;
    /// How many it has room for.
    const SAMPLES: usize = size_of::<Self>() / size_of::<u16>();

    /// The pixels of the first sample.
    fn first(self) -> u16;

    fn count(self) -> u32;

    /// The pixels of two samples, of which the first is twice this number.
    fn word(self, number: usize) -> i32;

    /// One sample of these pixels.
    #[inline(always)]
    fn of_sample(sample: usize, pixels: u16) -> Self {
        Self::from(pixels) << (sample as u32 * STAMP_PIXELS)
    }

    /// The first `samples` of these pixels.
    #[inline(always)]
    fn of_pixels(samples: usize, pixels: u16) -> Self {
        (0..samples).fold(Self::NONE, |all, sample| all | Self::of_sample(sample, pixels))
    }

    /// The pixels that have this sample.
    #[inline(always)]
    fn sample(self, sample: usize) -> u16 {
        (self >> (sample as u32 * STAMP_PIXELS)).first()
    }

    /// The pixels that have one of their first `samples`.
    #[inline(always)]
    fn pixels(self, samples: usize) -> u16 {
        (0..samples).fold(0, |pixels, sample| pixels | self.sample(sample))
    }
}

macro_rules! masks {
    ($($integer:ty),*) => {$(
        impl Mask for $integer {
            const NONE: Self = 0;

            #[inline(always)]
            fn first(self) -> u16 {
                self as u16
            }

            #[inline(always)]
            fn count(self) -> u32 {
                self.count_ones()
            }

            #[inline(always)]
            fn word(self, number: usize) -> i32 {
                self.unbounded_shr(32 * number as u32) as i32
            }
        }
    )*};
}
masks!(u64, u128);

/// Whether so many samples take a `u128`.
pub fn is_wide(samples: u32) -> bool {
    samples as usize > u64::SAMPLES
}

/// Evaluates an expression with a number of samples, which fits the mask, as a constant.
macro_rules! with_samples {
    (@$count:literal, $name:ident => $value:expr) => {{
        const $name: usize = $count;
        $value
    }};
    ($mask:ty, $count:expr, $name:ident => $value:expr) => {
        match $count {
            _ if const { <$mask>::SAMPLES == 8 } => with_samples!(@8, $name => $value),
            1 => with_samples!(@1, $name => $value),
            2 => with_samples!(@2, $name => $value),
            _ => with_samples!(@4, $name => $value),
        }
    };
}
pub(super) use with_samples;
