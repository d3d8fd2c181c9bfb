//! Combines the samples of each pixel of a tile, in the planes of sample 0.

use std::array;
use std::ops::Range;

use ash::vk::ResolveModeFlags as Mode;
use half::f16;

use super::texels::{Texel, Texels};
use crate::host::fork::Lazy;
use crate::image::format::{Channel, Format, Numeric};
use crate::image::texel::ALPHA;
use crate::raster::records::{PLANE_PITCH, PLANE_WORDS, plane_start};

/// `words` is the part of each plane to do.
pub fn resolve(texels: &Texels, mode: Mode, planes: &mut [u32], words: Range<usize>) {
    match texels.samples {
        2 => combine::<2>(texels.format, mode, planes, words),
        4 => combine::<4>(texels.format, mode, planes, words),
        8 => combine::<8>(texels.format, mode, planes, words),
        _ => {}
    }
}

fn combine<const N: usize>(format: &Format, mode: Mode, planes: &mut [u32], words: Range<usize>) {
    match mode {
        // Depths and stencil values that are in range are in the order of their bits.
        Mode::MIN => by_word::<N>(planes, words, |all| all.into_iter().fold(u32::MAX, u32::min)),
        Mode::MAX => by_word::<N>(planes, words, |all| all.into_iter().fold(0, u32::max)),
        Mode::AVERAGE if format.is_unorm8() => by_word::<N>(planes, words, average_bytes),
        Mode::AVERAGE if !format.is_integer() => {
            words.for_each(|at| average_texel::<N>(format, &mut planes[at..]))
        }
        _ => {}
    }
}

fn by_word<const N: usize>(
    planes: &mut [u32],
    words: Range<usize>,
    combine: impl Fn([u32; N]) -> u32,
) {
    // With these two bounds known, the loop has no checks and is vectorised.
    let planes = &mut planes[..N * PLANE_PITCH];
    for at in words.start..words.end.min(PLANE_WORDS) {
        planes[at] = combine(array::from_fn(|sample| planes[plane_start(0, sample) + at]));
    }
}

#[inline(always)]
fn average_bytes<const N: usize>(words: [u32; N]) -> u32 {
    const EVEN: u32 = 0x00FF_00FF;
    let half = |shift: u32| {
        let sum: u32 = words.iter().map(|word| word >> shift & EVEN).sum();
        ((sum + 0x0001_0001 * (N as u32 / 2)) >> N.ilog2() & EVEN) << shift
    };
    half(0) | half(8)
}

/// `planes` starts at the pixel.
fn average_texel<const N: usize>(format: &Format, planes: &mut [u32]) {
    let words = 0..format.bytes.div_ceil(4) as usize;
    let is_even =
        |word| (1..N).all(|s| planes[plane_start(word, s)] == planes[plane_start(word, 0)]);
    if words.clone().all(is_even) {
        return;
    }
    let mut texel = Texel::default();
    for (index, channel) in format.channels.iter().enumerate() {
        let Some(Channel { offset, bits }) = *channel else { continue };
        let (word, shift, mask) = (offset as usize / 32, offset % 32, u32::MAX >> (32 - bits));
        let fields: [_; N] =
            array::from_fn(|sample| planes[plane_start(word, sample)] >> shift & mask);
        let is_linear = format.numeric == Numeric::Srgb && index == ALPHA;
        let numeric = if is_linear { Numeric::Unorm } else { format.numeric };
        texel[word] |= (average_channel(numeric, bits, fields) & mask) << shift;
    }
    words.for_each(|word| planes[plane_start(word, 0)] = texel[word]);
}

fn average_channel<const N: usize>(numeric: Numeric, bits: u32, fields: [u32; N]) -> u32 {
    let mean =
        |value: &dyn Fn(u32) -> f32| fields.into_iter().map(|field| value(field) / N as f32).sum();
    match numeric {
        Numeric::Sfloat if bits == 32 => f32::to_bits(mean(&f32::from_bits)),
        // The small floats are halves without a sign and their last bits.
        Numeric::Sfloat | Numeric::Ufloat => {
            let dropped = 15u32.saturating_sub(bits);
            let half =
                f16::from_f32(mean(&|field| f16::from_bits((field << dropped) as u16).to_f32()));
            (u32::from(half.to_bits()) + (1 << dropped >> 1)) >> dropped
        }
        Numeric::Srgb => {
            let light: f32 = mean(&|field| SRGB_LIGHT[2 * field as usize]);
            (SRGB_LIGHT.partition_point(|&step| step <= light) / 2) as u32
        }
        Numeric::Snorm => {
            let signed = |field: u32| (field << (32 - bits)) as i32 >> (32 - bits);
            ((fields.into_iter().map(signed).sum::<i32>() + N as i32 / 2) >> N.ilog2()) as u32
        }
        _ => (fields.into_iter().sum::<u32>() + N as u32 / 2) >> N.ilog2(),
    }
}

/// The linear light of each sRGB byte, and of the points halfway between them.
static SRGB_LIGHT: Lazy<[f32; 511]> = Lazy::new(|| {
    array::from_fn(|halves| {
        let x = halves as f64 / 510.0;
        (if x <= 0.04045 { x / 12.92 } else { ((x + 0.055) / 1.055).powf(2.4) }) as f32
    })
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn channels_average_as_the_numbers_that_they_stand_for() {
        assert_eq!(
            average_bytes([0xFF00_0001, 0xFF00_0002, 0xFFFF_0002, 0xFF00_0002]),
            0xFF40_0002
        );
        assert_eq!(average_bytes([0xFF00_0001, 0xFFFF_0002]), 0xFF80_0002);
        assert_eq!(average_bytes([0xFF00_FF04, 0, 0, 0, 0, 0, 0, 0xFF00]), 0x2000_4001);
        assert_eq!(average_channel(Numeric::Srgb, 8, [0, 0, 255, 255]), 188);
        assert_eq!(average_channel(Numeric::Srgb, 8, [255; 4]), 255);
        assert_eq!(average_channel(Numeric::Snorm, 8, [0x81, 0x81, 0x81, 0x7F]) as i8, -63);
        assert_eq!(average_channel(Numeric::Sfloat, 16, [0x3C00, 0x3C00, 0, 0]), 0x3800);
        assert_eq!(average_channel(Numeric::Ufloat, 11, [0x3C0, 0x3C0, 0, 0]), 0x380);
    }
}
