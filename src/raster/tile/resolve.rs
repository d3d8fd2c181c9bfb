//! Combines the four samples of each pixel of a tile, in the planes of sample 0.

use std::array;
use std::ops::Range;

use ash::vk::ResolveModeFlags as Mode;
use half::f16;

use super::texels::Texel;
use crate::fork::Lazy;
use crate::image::format::{Channel, Format, Numeric};
use crate::image::texel::ALPHA;
use crate::raster::records::{PLANE_PITCH, plane_start};

/// `words` is the part of each plane to do.
pub fn resolve(format: &Format, mode: Mode, planes: &mut [u32], words: Range<usize>) {
    match mode {
        // Depths and stencil values that are in range are in the order of their bits.
        Mode::MIN => by_word(planes, words, |[a, b, c, d]| a.min(b).min(c).min(d)),
        Mode::MAX => by_word(planes, words, |[a, b, c, d]| a.max(b).max(c).max(d)),
        Mode::AVERAGE if format.is_unorm8() => by_word(planes, words, average_bytes),
        Mode::AVERAGE if !format.is_integer() => {
            words.for_each(|at| average_texel(format, &mut planes[at..]))
        }
        _ => {}
    }
}

fn by_word(planes: &mut [u32], words: Range<usize>, combine: impl Fn([u32; 4]) -> u32) {
    let (first, rest) = planes.split_at_mut(PLANE_PITCH);
    let [b, c, d] = [0, 1, 2].map(|later| &rest[plane_start(0, later)..][words.clone()]);
    for (((a, &b), &c), &d) in first[words].iter_mut().zip(b).zip(c).zip(d) {
        *a = combine([*a, b, c, d]);
    }
}

fn average_bytes([a, b, c, d]: [u32; 4]) -> u32 {
    const EVEN: u32 = 0x00FF_00FF;
    let half = |shift: u32| {
        let part = |word: u32| word >> shift & EVEN;
        ((part(a) + part(b) + part(c) + part(d) + 0x0002_0002) >> 2 & EVEN) << shift
    };
    half(0) | half(8)
}

/// `planes` starts at the pixel.
fn average_texel(format: &Format, planes: &mut [u32]) {
    let words = 0..format.bytes.div_ceil(4) as usize;
    let is_even =
        |word| (1..4).all(|s| planes[plane_start(word, s)] == planes[plane_start(word, 0)]);
    if words.clone().all(is_even) {
        return;
    }
    let mut texel = Texel::default();
    for (index, channel) in format.channels.iter().enumerate() {
        let Some(Channel { offset, bits }) = *channel else { continue };
        let (word, shift, mask) = (offset as usize / 32, offset % 32, u32::MAX >> (32 - bits));
        let fields = array::from_fn(|sample| planes[plane_start(word, sample)] >> shift & mask);
        let is_linear = format.numeric == Numeric::Srgb && index == ALPHA;
        let numeric = if is_linear { Numeric::Unorm } else { format.numeric };
        texel[word] |= (average_channel(numeric, bits, fields) & mask) << shift;
    }
    words.for_each(|word| planes[plane_start(word, 0)] = texel[word]);
}

fn average_channel(numeric: Numeric, bits: u32, fields: [u32; 4]) -> u32 {
    let mean =
        |value: &dyn Fn(u32) -> f32| fields.into_iter().map(|field| value(field) / 4.0).sum();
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
            ((fields.into_iter().map(signed).sum::<i32>() + 2) >> 2) as u32
        }
        _ => (fields.into_iter().sum::<u32>() + 2) >> 2,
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
        assert_eq!(average_channel(Numeric::Srgb, 8, [0, 0, 255, 255]), 188);
        assert_eq!(average_channel(Numeric::Srgb, 8, [255; 4]), 255);
        assert_eq!(average_channel(Numeric::Snorm, 8, [0x81, 0x81, 0x81, 0x7F]) as i8, -63);
        assert_eq!(average_channel(Numeric::Sfloat, 16, [0x3C00, 0x3C00, 0, 0]), 0x3800);
        assert_eq!(average_channel(Numeric::Ufloat, 11, [0x3C0, 0x3C0, 0, 0]), 0x380);
    }
}
