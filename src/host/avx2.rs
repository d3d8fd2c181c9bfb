//! Lets hot Rust code use AVX2 and the bit instructions that came with it, where the CPU has them.

#[cfg(target_arch = "x86_64")]
use std::arch::{is_x86_feature_detected as has, x86_64::*};

use bytemuck::cast;
use wide::{i8x16, i16x8, i32x8, i32x16};

/// Proof that the CPU has those instructions.
#[derive(Clone, Copy)]
pub struct Avx2(());

/// Runs `body`, which is compiled once with them and once without. Only what is inlined into it gains,
/// so it should be marked `#[inline(always)]`. Rust fuses no products, so both give the same bits.
#[inline(always)]
pub fn with_best<T>(body: impl FnOnce(Option<Avx2>) -> T) -> T {
    with(Avx2::detect(), body)
}

/// The same, for a caller that has asked already. The body gets a function of its own.
#[inline(always)]
pub fn with<T>(avx2: Option<Avx2>, body: impl FnOnce(Option<Avx2>) -> T) -> T {
    #[inline(never)]
    fn plain<T>(body: impl FnOnce(Option<Avx2>) -> T) -> T {
        body(None)
    }
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
    #[inline(never)]
    fn wide<T>(body: impl FnOnce(Option<Avx2>) -> T) -> T {
        body(Some(Avx2(())))
    }
    match avx2 {
        // SAFETY: an `Avx2` is made only on a CPU with these features.
        #[cfg(target_arch = "x86_64")]
        Some(_) => unsafe { wide(body) },
        _ => plain(body),
    }
}

impl Avx2 {
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt") {
            return Some(Self(()));
        }
        None
    }
}

/// A bit for each lane in which any of `N` vectors is negative once its number is added.
#[inline(always)]
pub fn negative_sums<const N: usize>(
    avx2: Option<Avx2>,
    term: impl Fn(usize) -> (i32x16, i32),
) -> u16 {
    match avx2 {
        // SAFETY: an `Avx2` is made only on a CPU that has these instructions, which touch no memory.
        #[cfg(target_arch = "x86_64")]
        Some(_) => unsafe {
            let [mut low, mut high] = [_mm256_setzero_si256(); 2];
            for at in 0..N {
                let (vector, number) = term(at);
                let (halves, number): ([__m256i; 2], _) = (cast(vector), _mm256_set1_epi32(number));
                low = _mm256_or_si256(low, _mm256_add_epi32(halves[0], number));
                high = _mm256_or_si256(high, _mm256_add_epi32(halves[1], number));
            }
            (_mm256_movemask_ps(cast(low)) | _mm256_movemask_ps(cast(high)) << 8) as u16
        },
        _ => {
            let mut signs = i32x16::ZERO;
            for at in 0..N {
                let (vector, number) = term(at);
                signs |= vector + i32x16::splat(number);
            }
            let halves = cast::<_, [i32x8; 2]>(signs).map(i16x8::from_i32x8_saturate);
            i8x16::from_i16x16_saturate(cast(halves)).to_bitmask() as u16
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_find_the_negative_sums() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let mut number = || rng.i32(-1 << 28..1 << 29);
            let terms = [(); 3].map(|()| ([(); 16].map(|()| number()), number()));
            let is_negative = |&lane: &usize| terms.iter().any(|(all, one)| all[lane] + one < 0);
            let expected: u16 = (0..16).filter(is_negative).map(|lane| 1 << lane).sum();
            for avx2 in [None, Avx2::detect()] {
                let term = |at: usize| (i32x16::from_array(terms[at].0), terms[at].1);
                assert_eq!(with(avx2, |avx2| negative_sums::<3>(avx2, term)), expected);
            }
        }
    }
}
