//! Lets hot Rust code use AVX2 and the bit instructions that came with it, where the CPU has them.

#[cfg(target_arch = "x86_64")]
use std::arch::is_x86_feature_detected as has;

/// Proof that the CPU has those instructions.
#[derive(Clone, Copy)]
pub struct Avx2(());

/// Runs `body`, which is compiled once with them and once without. Only what is inlined into it gains,
/// so it should be marked `#[inline(always)]`, and have no closures that compute with `Lanes`. Rust fuses no products, so both give the same bits.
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
