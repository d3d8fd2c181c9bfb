//! Which CPU code is generated for: the host, or the lower one that `SOFTLANE_CPU` names.

use super::cache::Key;
use crate::host::cpu_features::{LEVELS, host_features, host_levels};
use crate::host::environment::{Variable, parse_switch};
use crate::host::fork::Lazy;
use crate::llvm_wrap::{self, Architecture, TargetCpu};
use crate::translate::Registers;

const VARIABLE: &str = "SOFTLANE_CPU";

/// Why there is no CPU to generate code for.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CpuError {
    #[error("{VARIABLE} is {0:?}, but must be native, {levels}", levels = LEVELS.join(", "))]
    Unknown(String),
    #[error("{VARIABLE} is {0}, which this CPU cannot run; choose a lower level or unset it")]
    Beyond(&'static str),
    #[error("this CPU is below {}, the least that Softlane needs", LEVELS[0])]
    TooOld,
}

/// A CPU that the host can run code for. Choosing one does not start LLVM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cpu {
    Native,
    Level(&'static str),
}

impl Cpu {
    pub fn from_environment() -> Result<Self, CpuError> {
        Self::parse(&Variable::read(VARIABLE).text())
    }

    pub(in crate::exec) fn parse(name: &str) -> Result<Self, CpuError> {
        let is_native = name.is_empty()
            || name.eq_ignore_ascii_case("native")
            || parse_switch(name) == Some(false);
        match LEVELS.iter().position(|level| level.eq_ignore_ascii_case(name)) {
            Some(index) if index < host_levels() => Ok(Self::Level(LEVELS[index])),
            Some(index) => Err(CpuError::Beyond(LEVELS[index])),
            None if !is_native => Err(CpuError::Unknown(name.into())),
            None if host_levels() == 0 => Err(CpuError::TooOld),
            None => Ok(Self::Native),
        }
    }

    /// The level, for the device's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Level(name) => name,
            Self::Native => LEVELS[host_levels().saturating_sub(1)],
        }
    }

    /// The features of the levels that generated code may use.
    pub fn features(self) -> impl Iterator<Item = &'static str> {
        let last = LEVELS.iter().position(|&level| self == Self::Level(level));
        host_features(last.map_or(LEVELS.len(), |last| last + 1))
    }

    /// Whether generated code may use a feature, by LLVM's name for it.
    pub fn has(self, feature: &str) -> bool {
        self.features().any(|name| name == feature)
    }

    pub fn registers(self) -> Registers {
        Registers::of(|feature| self.has(feature))
    }

    /// Whether its code fuses a product and a sum.
    pub fn has_fma(self) -> bool {
        Architecture::HOST == Architecture::AArch64 || self.has("fma")
    }

    /// Stands for this build's code for this CPU. Finding it does not start LLVM either.
    pub fn key(self) -> Key {
        static HOST: Lazy<Key> = Lazy::new(|| Key::of(&Cpu::Native.target().ok()));
        if self == Self::Native { *HOST } else { Key::of(&self) }
    }

    pub fn target(self) -> Result<TargetCpu, llvm_wrap::Error> {
        match self {
            _ if Architecture::HOST == Architecture::AArch64 => Ok(TargetCpu::arm(self.features())),
            Self::Native => Ok(TargetCpu::host()),
            Self::Level(name) => TargetCpu::named(Architecture::X86_64, name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_levels_that_the_host_has_are_accepted() {
        for (index, level) in LEVELS.into_iter().enumerate() {
            assert_eq!(
                Cpu::parse(level).ok(),
                (index < host_levels()).then_some(Cpu::Level(level))
            );
        }
        assert_eq!(Cpu::parse("").unwrap(), Cpu::Native);
        assert!(Cpu::parse("z80").unwrap_err().to_string().contains(LEVELS[1]));
    }

    #[test]
    fn the_interpreter_and_llvm_agree_on_what_each_level_has() {
        for cpu in LEVELS[..host_levels()].iter().map(|level| Cpu::Level(level)) {
            let target = cpu.target().unwrap();
            assert_eq!(cpu.has_fma(), target.has("fma") || target.has("neon"), "{cpu:?}");
            assert_eq!(cpu.registers().lanes, Registers::of(|it| target.has(it)).lanes, "{cpu:?}");
        }
    }

    #[test]
    #[cfg(target_arch = "aarch64")]
    fn a_level_has_its_features_and_no_more() {
        let [v8, v82] = ["armv8-a", "armv8.2-a"].map(|name| Cpu::Level(name).target().unwrap());
        assert!(v8.has("neon") && !v8.has("dotprod") && !v8.has("fullfp16"));
        assert_eq!(v82.has("dotprod"), host_levels() > 1);
        assert!(!v82.has("i8mm"));
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn a_level_has_its_features_and_no_more() {
        let [v2, v3] = ["x86-64-v2", "x86-64-v3"].map(|name| Cpu::Level(name).target().unwrap());
        assert!(v2.has("sse4.2") && !v2.has("avx2") && !v2.has("fma"));
        assert!(v3.has("avx2") && v3.has("fma") && v3.has("f16c") && !v3.has("avx512f"));
    }
}
