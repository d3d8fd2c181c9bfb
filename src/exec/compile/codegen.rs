//! The settings that decide how and when machine code is made.

use std::str::FromStr;

use super::cache::Disk;
use crate::exec::{Cpu, Tools};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Codegen {
    pub cpu: Cpu,
    pub timing: Timing,
    pub tools: Tools,
    pub disk: Option<&'static Disk>,
}

#[cfg(test)]
impl Codegen {
    /// With no tool and no cache.
    pub fn plain(cpu: Cpu, timing: Timing) -> Self {
        Self { cpu, timing, tools: Tools::default(), disk: None }
    }
}

/// When a kernel gets optimised code. One that no other tier can run gets it when it is created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Timing {
    /// When its work proves hot.
    #[default]
    Hot,
    /// When it is created, and for the states of its images when they are first used.
    Eager,
    /// Never: it has quick code, if the CPU has that tier.
    Quick,
    /// Never, and no quick code either: it is interpreted.
    Never,
}

impl FromStr for Timing {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        match name {
            "hot" => Ok(Self::Hot),
            "eager" => Ok(Self::Eager),
            "quick" => Ok(Self::Quick),
            "never" => Ok(Self::Never),
            _ => Err(()),
        }
    }
}
