//! Combines the samples of each pixel of a tile, in the planes of sample 0.

use std::array;
use std::ops::Range;

use ash::vk::ResolveModeFlags as Mode;

use super::texels::{Texel, Texels};
use crate::host::avx2;
use crate::image::format::{Format, Numeric};
use crate::image::resolve::{average_bytes, average_channels, is_averaged};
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
        Mode::MIN | Mode::MAX if format.numeric == Numeric::Sfloat => {
            let pick = if mode == Mode::MIN { f32::min } else { f32::max };
            by_word::<N>(planes, words, |all| {
                all.map(f32::from_bits).into_iter().fold(f32::NAN, pick).to_bits()
            })
        }
        Mode::MIN => by_word::<N>(planes, words, |all| all.into_iter().fold(u32::MAX, u32::min)),
        Mode::MAX => by_word::<N>(planes, words, |all| all.into_iter().fold(0, u32::max)),
        Mode::AVERAGE if format.is_unorm8() => by_word::<N>(planes, words, average_bytes),
        Mode::AVERAGE if is_averaged(format) => {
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
    avx2::with_best(
        #[inline(always)]
        |_| {
            // With these two bounds known, the loop has no checks and is vectorised.
            let planes = &mut planes[..N * PLANE_PITCH];
            for at in words.start..words.end.min(PLANE_WORDS) {
                planes[at] = combine(array::from_fn(|sample| planes[plane_start(0, sample) + at]));
            }
        },
    );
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
    average_channels::<N>(format, |word, sample| planes[plane_start(word, sample)], &mut texel);
    words.for_each(|word| planes[plane_start(word, 0)] = texel[word]);
}
