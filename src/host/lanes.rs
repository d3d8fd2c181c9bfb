//! Eight words in one vector, for hot Rust code. The `wide` crate picks its instructions when it is
//! compiled, and so would use only half of an AVX2 register.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::array;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Shl, Shr, Sub};

use bytemuck::{Pod, cast};

use super::avx2::Avx2;

#[cfg(target_arch = "x86_64")]
type Register = __m256i;
#[cfg(not(target_arch = "x86_64"))]
type Register = wide::i32x8;

/// Its operations wrap, and take the words as `i32` unless they say otherwise. Inside `avx2::with`
/// each is one instruction, and both forms give the same bits for all but NaN.
#[derive(Clone, Copy)]
pub struct Lanes {
    bits: Register,
    avx2: Option<Avx2>,
}

/// The first expression if the CPU has AVX2, and otherwise the second.
macro_rules! either {
    ($lanes:expr, $fast:expr, $portable:expr) => {
        match $lanes.avx2 {
            // SAFETY: an `Avx2` is made only on a CPU that has these instructions, which touch no memory.
            #[cfg(target_arch = "x86_64")]
            Some(_) => cast(unsafe { $fast }),
            _ => cast($portable),
        }
    };
}

/// Operations on the elements at the same place of two vectors.
macro_rules! elementwise {
    ($($(#[$doc:meta])* $visibility:vis $name:ident: $fast:ident, [$element:ty; $count:literal], $portable:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        $visibility fn $name(self, other: Self) -> Self {
            let bits = either!(self, $fast(self.get(), other.get()), {
                let [a, b]: [[$element; $count]; 2] = [self.get(), other.get()];
                let operation: fn($element, $element) -> $element = $portable;
                array::from_fn::<_, $count, _>(|at| operation(a[at], b[at]))
            });
            Self { bits, ..self }
        }
    )*};
}

macro_rules! operators {
    ($($trait:ident $name:ident: $fast:ident, $portable:expr;)*) => {$(
        impl $trait for Lanes {
            type Output = Self;
            elementwise!($name: $fast, [i32; 8], $portable;);
        }

        impl $trait<i32> for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: i32) -> Self {
                self.$name(self.splat(other))
            }
        }
    )*};
}

operators! {
    Add add: _mm256_add_epi32, i32::wrapping_add;
    Sub sub: _mm256_sub_epi32, i32::wrapping_sub;
    Mul mul: _mm256_mullo_epi32, i32::wrapping_mul;
    BitAnd bitand: _mm256_and_si256, |a, b| a & b;
    BitOr bitor: _mm256_or_si256, |a, b| a | b;
    BitXor bitxor: _mm256_xor_si256, |a, b| a ^ b;
    Shl shl: _mm256_sllv_epi32, |a, b| a.unbounded_shl(b as u32);
    Shr shr: _mm256_srav_epi32, |a, b| a.unbounded_shr(b as u32);
}

impl Lanes {
    pub const COUNT: usize = 8;

    /// From any 32 bytes.
    #[inline(always)]
    pub fn new(avx2: Option<Avx2>, contents: impl Pod) -> Self {
        Self { bits: cast(contents), avx2 }
    }

    /// Another one, of the same form.
    #[inline(always)]
    pub fn with(self, contents: impl Pod) -> Self {
        Self::new(self.avx2, contents)
    }

    #[inline(always)]
    pub fn splat(self, word: i32) -> Self {
        Self { bits: either!(self, _mm256_set1_epi32(word), [word; 8]), ..self }
    }

    /// Four of one word, and four of another.
    #[inline(always)]
    pub fn splat_halves(self, [low, high]: [i32; 2]) -> Self {
        let bits = either!(
            self,
            _mm256_blend_epi32::<0xF0>(_mm256_set1_epi32(low), _mm256_set1_epi32(high)),
            [[low; 4], [high; 4]]
        );
        Self { bits, ..self }
    }

    #[inline(always)]
    pub fn get<T: Pod>(self) -> T {
        cast(self.bits)
    }

    #[inline(always)]
    pub fn words(self) -> [i32; 8] {
        self.get()
    }

    elementwise! {
        pub min: _mm256_min_epi32, [i32; 8], Ord::min;
        pub max: _mm256_max_epi32, [i32; 8], Ord::max;
        /// All ones where it holds.
        pub gt: _mm256_cmpgt_epi32, [i32; 8], |a, b| -i32::from(a > b);
        pub eq: _mm256_cmpeq_epi32, [i32; 8], |a, b| -i32::from(a == b);
        pub max_halves: _mm256_max_epi16, [i16; 16], Ord::max;
        /// The sum of the products of the signed halves.
        pub dot_halves: _mm256_madd_epi16, [i32; 8],
            |a, b| ((a >> 16) * (b >> 16)).wrapping_add(i32::from(a as i16) * i32::from(b as i16));
        pub min_bytes: _mm256_min_epu8, [u8; 32], Ord::min;
        pub saturating_sub_bytes: _mm256_subs_epu8, [u8; 32], u8::saturating_sub;
        pub mul_floats: _mm256_mul_ps, [f32; 8], |a, b| a * b;
        pub div_floats: _mm256_div_ps, [f32; 8], |a, b| a / b;
        pub add_floats: _mm256_add_ps, [f32; 8], |a, b| a + b;
        pub sub_floats: _mm256_sub_ps, [f32; 8], |a, b| a - b;
        pub min_floats: _mm256_min_ps, [f32; 8], |a, b| if a < b { a } else { b };
        pub max_floats: _mm256_max_ps, [f32; 8], |a, b| if a > b { a } else { b };
    }

    /// All ones where it holds.
    #[inline(always)]
    pub fn lt_floats(self, other: Self) -> Self {
        let portable = || self.get::<wide::f32x8>().simd_lt(other.get::<wide::f32x8>());
        Self {
            bits: either!(self, _mm256_cmp_ps::<_CMP_LT_OQ>(self.get(), other.get()), portable()),
            ..self
        }
    }

    #[inline(always)]
    pub fn le_floats(self, other: Self) -> Self {
        let portable = || self.get::<wide::f32x8>().simd_le(other.get::<wide::f32x8>());
        Self {
            bits: either!(self, _mm256_cmp_ps::<_CMP_LE_OQ>(self.get(), other.get()), portable()),
            ..self
        }
    }

    /// The bits of `chosen` where this has ones, and those of `other` elsewhere.
    #[inline(always)]
    pub fn select(self, chosen: Self, other: Self) -> Self {
        (chosen ^ other) & self ^ other
    }

    #[inline(always)]
    pub fn to_floats(self) -> Self {
        let bits = either!(self, _mm256_cvtepi32_ps(self.bits), self.words().map(|it| it as f32));
        Self { bits, ..self }
    }

    /// The floats nearest to `a[0] * b[1] - a[1] * b[0]`, if no word is beyond ±2^26.
    #[inline(always)]
    pub fn cross(a: [Self; 2], b: [Self; 2]) -> Self {
        let bits = either!(
            a[0],
            {
                let mut halves = [_mm_setzero_ps(); 2];
                for (at, half) in halves.iter_mut().enumerate() {
                    let of = |lanes: Self| lanes.get::<[__m128i; 2]>()[at];
                    let [x, y] = [_mm256_cvtepi32_pd(of(a[0])), _mm256_cvtepi32_pd(of(a[1]))];
                    *half = _mm256_cvtpd_ps(_mm256_sub_pd(
                        _mm256_mul_pd(x, _mm256_cvtepi32_pd(of(b[1]))),
                        _mm256_mul_pd(y, _mm256_cvtepi32_pd(of(b[0]))),
                    ));
                }
                halves
            },
            array::from_fn::<_, 8, _>(|at| {
                let of = |lanes: Self| f64::from(lanes.words()[at]);
                (of(a[0]) * of(b[1]) - of(a[1]) * of(b[0])) as f32
            })
        );
        Self { bits, ..a[0] }
    }

    /// The integers nearest to floats, which must fit.
    #[inline(always)]
    pub fn round_floats(self) -> Self {
        let portable = || self.get::<wide::f32x8>().fast_round_int();
        Self { bits: either!(self, _mm256_cvtps_epi32(self.get()), portable()), ..self }
    }

    /// A bit for each word that is negative.
    #[inline(always)]
    pub fn signs(self) -> u8 {
        let bits: u32 =
            either!(self, _mm256_movemask_ps(self.get()), self.get::<wide::i32x8>().to_bitmask());
        bits as u8
    }

    /// The words with these numbers, which are below 8.
    #[inline(always)]
    pub fn pick(self, numbers: [u8; 8]) -> Self {
        let bits = either!(
            self,
            _mm256_permutevar8x32_epi32(self.bits, _mm256_cvtepu8_epi32(cast([numbers, [0; 8]]))),
            numbers.map(|number| self.words()[usize::from(number % 8)])
        );
        Self { bits, ..self }
    }

    /// The words with the numbers that the low three bits of another's words give.
    #[inline(always)]
    pub fn pick_words(self, numbers: Self) -> Self {
        let bits = either!(
            self,
            _mm256_permutevar8x32_epi32(self.bits, numbers.bits),
            numbers.words().map(|number| self.words()[number as usize % 8])
        );
        Self { bits, ..self }
    }

    /// One word, shifted right by each of these counts, which are below 32.
    #[inline(always)]
    pub fn shifts_of(self, word: u32, counts: [u8; 8]) -> Self {
        let bits = either!(
            self,
            _mm256_srlv_epi32(
                self.splat(word as i32).bits,
                _mm256_cvtepu8_epi32(cast([counts, [0; 8]]))
            ),
            counts.map(|count| word >> count)
        );
        Self { bits, ..self }
    }

    /// For each byte of `numbers`, which is below 16, that byte of the same half of this vector.
    #[inline(always)]
    pub fn pick_bytes(self, numbers: Self) -> Self {
        let bits = either!(self, _mm256_shuffle_epi8(self.bits, numbers.bits), {
            let [own, numbers]: [[wide::u8x16; 2]; 2] = [self.get(), numbers.get()];
            [own[0].shuffle(numbers[0]), own[1].shuffle(numbers[1])]
        });
        Self { bits, ..self }
    }

    /// Words 0, 1, 4 and 5 of this vector, and then of another.
    #[inline(always)]
    pub fn even_pairs(self, other: Self) -> Self {
        let bits = either!(
            self,
            _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_unpacklo_epi64(self.bits, other.bits)),
            [self, other].map(Self::get::<[u64; 4]>).map(|pairs| [pairs[0], pairs[2]])
        );
        Self { bits, ..self }
    }

    /// Words 0, 1, 4 and 5 of this vector, each followed by that of another.
    #[inline(always)]
    pub fn interleave_even_pairs(self, other: Self) -> Self {
        let portable = || [0, 1, 4, 5].map(|at| [self.words()[at], other.words()[at]]);
        Self {
            bits: either!(self, _mm256_unpacklo_epi32(self.bits, other.bits), portable()),
            ..self
        }
    }

    /// Swaps the rows and the columns of the low halves, and of the high halves.
    #[inline(always)]
    pub fn transpose([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        let all: [Register; 4] = either!(
            a,
            {
                let low =
                    [_mm256_unpacklo_epi32(a.bits, b.bits), _mm256_unpacklo_epi32(c.bits, d.bits)];
                let high =
                    [_mm256_unpackhi_epi32(a.bits, b.bits), _mm256_unpackhi_epi32(c.bits, d.bits)];
                [
                    _mm256_unpacklo_epi64(low[0], low[1]),
                    _mm256_unpackhi_epi64(low[0], low[1]),
                    _mm256_unpacklo_epi64(high[0], high[1]),
                    _mm256_unpackhi_epi64(high[0], high[1]),
                ]
            },
            {
                let rows = [a, b, c, d].map(Self::words);
                [0, 1, 2, 3].map(|column| [0, 4].map(|half| rows.map(|row| row[half + column])))
            }
        );
        [a.with(all[0]), a.with(all[1]), a.with(all[2]), a.with(all[3])]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_same_bits() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let given = [(); 2].map(|()| [(); 8].map(|()| rng.i32(..) >> rng.u32(..32)));
            let numbers = [(); 8].map(|()| rng.u8(..8));
            let results = |avx2| {
                let [a, b] = given.map(|words| Lanes::new(avx2, words));
                let [x, y] = [a, b].map(|it| (it >> 16).to_floats());
                let mut all = vec![a + b, a - b, a * b, a & b, a | b, a ^ b, a << b, a >> b];
                all.extend([
                    a.min(b),
                    a.max(b),
                    a.gt(b),
                    a.eq(b),
                    a.max_halves(b),
                    a.dot_halves(b),
                ]);
                all.extend([
                    a.min_bytes(b),
                    a.saturating_sub_bytes(b),
                    a.pick(numbers),
                    a.pick_words(b),
                    a.shifts_of(b.words()[0] as u32, numbers.map(|it| 4 * (it % 8))),
                    a.even_pairs(b),
                ]);
                all.extend([x.mul_floats(y).round_floats(), x.min_floats(y), x.max_floats(y)]);
                all.extend([a.pick_bytes(b & 0x0F0F_0F0F), a.splat_halves([1, a.signs().into()])]);
                all.extend([
                    a.interleave_even_pairs(b),
                    Lanes::cross([a >> 8, b >> 8], [b >> 6, a]),
                ]);
                all.extend([x.sub_floats(y), x.div_floats((b | 1).to_floats()), a.select(x, y)]);
                all.extend([x.add_floats(y), x.lt_floats(y), x.le_floats(y)]);
                all.extend(Lanes::transpose([a, b, x, y]));
                all.into_iter().map(Lanes::words).collect::<Vec<_>>()
            };
            assert_eq!(results(None), results(Avx2::detect()));
        }
    }
}
