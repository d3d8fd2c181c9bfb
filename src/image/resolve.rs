//! The average of a pixel's samples.
//!
//! A resolve command reads samples from an image, in generated code that works on colours. The end
//! of a pass has them packed in a tile, and averages them there without unpacking.

use std::array;

use half::f16;

use super::format::{Channel, Format, Numeric};
use super::texel::{ALPHA, Color};
use crate::host::fork::Lazy;

/// Whether samples of this format are averaged. If not, sample zero stands for the pixel.
pub fn is_averaged(format: &Format) -> bool {
    !format.is_integer()
}

/// Averages a power of two of colours. Halving before adding keeps the largest floats finite.
pub(super) fn average_colors<'b>(colors: &[Color<'b>]) -> Color<'b> {
    if let [only] = colors {
        return *only;
    }
    let (first, second) = colors.split_at(colors.len() / 2);
    let (first, second) = (average_colors(first), average_colors(second));
    array::from_fn(|i| first[i].mul_add(0.5, second[i] * 0.5))
}

/// Averages each of the four bytes of `N` words, two bytes at a time.
#[inline(always)]
pub fn average_bytes<const N: usize>(words: [u32; N]) -> u32 {
    const EVEN: u32 = 0x00FF_00FF;
    let half = |shift: u32| {
        let sum: u32 = words.iter().map(|word| word >> shift & EVEN).sum();
        ((sum + 0x0001_0001 * (N as u32 / 2)) >> N.ilog2() & EVEN) << shift
    };
    half(0) | half(8)
}

/// Averages `N` packed texels into `texel`, which starts as zeros. `word_of(word, sample)` reads them.
#[inline]
pub fn average_channels<const N: usize>(
    format: &Format,
    word_of: impl Fn(usize, usize) -> u32,
    texel: &mut [u32],
) {
    for (index, channel) in format.channels.iter().enumerate() {
        let Some(Channel { offset, bits }) = *channel else { continue };
        let (word, shift, mask) = (offset as usize / 32, offset % 32, u32::MAX >> (32 - bits));
        let fields: [_; N] = array::from_fn(|sample| word_of(word, sample) >> shift & mask);
        let is_linear = format.numeric == Numeric::Srgb && index == ALPHA;
        let numeric = if is_linear { Numeric::Unorm } else { format.numeric };
        texel[word] |= (average_channel(numeric, bits, fields) & mask) << shift;
    }
}

#[inline]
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
