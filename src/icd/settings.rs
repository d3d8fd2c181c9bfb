//! The environment variables, read when an instance is created.

use std::num::NonZeroUsize;

use ash::vk;

use super::error::{Error, Result};
use crate::exec::{Codegen, Cpu, DEFAULT_SUBGROUP_SIZE};

pub const MIN_SUBGROUP_SIZE: u32 = 4;
pub const MAX_SUBGROUP_SIZE: u32 = 64;
const MAX_THREADS: usize = 1024;

pub struct Settings {
    /// How many threads work on one command.
    pub threads: NonZeroUsize,
    /// For pipelines that ask for none.
    pub subgroup_size: u32,
    pub codegen: Codegen,
    /// Zeros, unless the user has a program that hides an uncertified driver.
    pub conformance_version: vk::ConformanceVersion,
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let threads =
            read("SOFTLANE_THREADS", "a number from 1 to 1024", |count: &NonZeroUsize| {
                count.get() <= MAX_THREADS
            })?;
        let subgroup_size = read("SOFTLANE_SUBGROUP_SIZE", "4, 8, 16, 32 or 64", is_subgroup_size)?;
        let conformance = "four numbers up to 255, such as 1.3.0.0";
        let Version([major, minor, subminor, patch]) =
            read("SOFTLANE_CONFORMANCE_VERSION", conformance, |_| true)?.unwrap_or_default();
        Ok(Self {
            // The standard library heeds the affinity mask and the cgroup's quota.
            threads: threads
                .or_else(|| std::thread::available_parallelism().ok())
                .unwrap_or(NonZeroUsize::MIN),
            subgroup_size: subgroup_size.unwrap_or(DEFAULT_SUBGROUP_SIZE),
            codegen: Codegen {
                cpu: Cpu::from_environment()?,
                timing: read("SOFTLANE_COMPILE", "hot, eager or never", |_| true)?
                    .unwrap_or_default(),
            },
            conformance_version: vk::ConformanceVersion { major, minor, subminor, patch },
        })
    }
}

pub fn is_subgroup_size(size: &u32) -> bool {
    size.is_power_of_two() && (MIN_SUBGROUP_SIZE..=MAX_SUBGROUP_SIZE).contains(size)
}

/// Written as `a.b.c.d`.
#[derive(Default)]
struct Version([u8; 4]);

impl std::str::FromStr for Version {
    type Err = ();

    fn from_str(text: &str) -> std::result::Result<Self, ()> {
        let parts: Option<Vec<u8>> = text.split('.').map(|part| part.parse().ok()).collect();
        parts.and_then(|parts| parts.try_into().ok()).map(Self).ok_or(())
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_exactly_four_bytes() {
        let parse = |text: &str| text.parse().ok().map(|Version(parts)| parts);
        assert_eq!(parse("1.3.0.255"), Some([1, 3, 0, 255]));
        for wrong in ["1", "1.3.0", "1.3.0.0.0", "1.3.0.256", "1.3..0", "1.3.0.-1", "1,3,0,0"] {
            assert_eq!(parse(wrong), None, "{wrong}");
        }
    }
}
