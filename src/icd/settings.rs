//! The environment variables, read when an instance is created.

use std::num::NonZeroUsize;

use super::error::{Error, Result};
use crate::exec::{Cpu, DEFAULT_SUBGROUP_SIZE};

pub const MIN_SUBGROUP_SIZE: u32 = 4;
pub const MAX_SUBGROUP_SIZE: u32 = 64;
const MAX_THREADS: usize = 1024;

pub struct Settings {
    /// How many threads work on one command.
    pub threads: NonZeroUsize,
    /// For pipelines that ask for none.
    pub subgroup_size: u32,
    /// The CPU that code is generated for.
    pub cpu: Cpu,
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let threads =
            read("SOFTLANE_THREADS", "a number from 1 to 1024", |count: &NonZeroUsize| {
                count.get() <= MAX_THREADS
            })?;
        let subgroup_size = read("SOFTLANE_SUBGROUP_SIZE", "4, 8, 16, 32 or 64", is_subgroup_size)?;
        Ok(Self {
            // The standard library heeds the affinity mask and the cgroup's quota.
            threads: threads
                .or_else(|| std::thread::available_parallelism().ok())
                .unwrap_or(NonZeroUsize::MIN),
            subgroup_size: subgroup_size.unwrap_or(DEFAULT_SUBGROUP_SIZE),
            cpu: Cpu::from_environment()?,
        })
    }
}

pub fn is_subgroup_size(size: &u32) -> bool {
    size.is_power_of_two() && (MIN_SUBGROUP_SIZE..=MAX_SUBGROUP_SIZE).contains(size)
}

/// An empty variable counts as unset.
fn read<T: std::str::FromStr>(
    variable: &'static str,
    expected: &'static str,
    allowed: impl Fn(&T) -> bool,
) -> Result<Option<T>> {
    let value = std::env::var_os(variable).unwrap_or_default().to_string_lossy().trim().to_owned();
    if value.is_empty() {
        return Ok(None);
    }
    value.parse().ok().filter(allowed).map(Some).ok_or(Error::Setting { variable, value, expected })
}
