//! The vector registers of a CPU, which decide how much work is kept in them but never a result.

/// The AVX-512 features that generated code uses, if a CPU has them all.
pub const AVX512: [&str; 3] = ["avx512bw", "avx512dq", "avx512vl"];

#[derive(Clone, Copy, Debug)]
pub struct Registers {
    pub count: u32,
    /// The 32-bit lanes of one.
    pub lanes: u32,
}

impl Registers {
    pub const AVX2: Self = Self { count: 16, lanes: 8 };

    /// `has` says whether the CPU has a feature, by LLVM's name for it.
    pub fn of(has: impl Fn(&str) -> bool) -> Self {
        if AVX512.into_iter().all(&has) {
            Self { count: 32, lanes: 16 }
        } else if has("avx2") {
            Self::AVX2
        } else {
            Self { count: if has("sse4.2") { 16 } else { 32 }, lanes: 4 }
        }
    }
}
