//! The features of the host's CPU, by level.

/// The levels that code can be generated for, lowest first.
pub const LEVELS: [&str; 3] = match cfg!(target_arch = "x86_64") {
    true => ["x86-64-v2", "x86-64-v3", "x86-64-v4"],
    false => ["armv8-a", "armv8.2-a", "armv8.6-a"],
};

struct Feature {
    name: &'static str,
    is_present: fn() -> bool,
}

/// The features that each level adds to the one before.
#[cfg(target_arch = "x86_64")]
const FEATURES: &[&[Feature]] = {
    macro_rules! features {
        ($($name:tt)*) => {
            &[$(Feature { name: $name, is_present: || std::arch::is_x86_feature_detected!($name) }),*]
        };
    }
    &[
        features!("sse4.2" "ssse3" "popcnt" "cmpxchg16b"),
        features!("avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe"),
        features!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl"),
    ]
};
#[cfg(target_arch = "aarch64")]
const FEATURES: &[&[Feature]] = {
    macro_rules! features {
        ($($name:literal = $in_rust:tt),*) => {
            &[$(Feature { name: $name, is_present: || std::arch::is_aarch64_feature_detected!($in_rust) }),*]
        };
    }
    &[
        features!("neon" = "neon"),
        features!("lse" = "lse", "fullfp16" = "fp16", "dotprod" = "dotprod"),
        features!("i8mm" = "i8mm"),
    ]
};

/// How many of the [`LEVELS`] the host can run.
pub fn host_levels() -> usize {
    FEATURES.iter().take_while(|level| level.iter().all(|feature| (feature.is_present)())).count()
}

/// LLVM's names of the features that the host has, among those of the first `levels` levels.
pub fn host_features(levels: usize) -> impl Iterator<Item = &'static str> {
    let features = FEATURES.iter().take(levels).copied().flatten();
    features.filter(|feature| (feature.is_present)()).map(|feature| feature.name)
}
