//! The environment variables, read when an instance is created.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::dump;
use super::error::{Error, Result};
use crate::check::{Kinds, Log};
use crate::exec::cache::Disk;
use crate::exec::{Codegen, Cpu, DEFAULT_SUBGROUP_SIZE, Timing, Tools};

pub const MIN_SUBGROUP_SIZE: u32 = 4;
pub const MAX_SUBGROUP_SIZE: u32 = 64;
const MAX_THREADS: usize = 1024;
const DEFAULT_CACHE_BYTES: u64 = 256 << 20;

pub struct Settings {
    /// How many threads work on one command.
    pub threads: NonZeroUsize,
    /// For pipelines that ask for none.
    pub subgroup_size: u32,
    pub codegen: Codegen,
    /// What checked mode reports.
    pub checks: Kinds,
    pub check_log: Arc<Log>,
    /// How long the shaders of one command may run.
    pub timeout: Option<Duration>,
    /// The byte that fills memory which nothing has written.
    pub poison: Option<u8>,
    pub dump: Option<Arc<dump::Folder>>,
    /// The file that tells `softlane exec` that a device was made.
    pub device_flag: Option<PathBuf>,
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
        let timeout =
            read("SOFTLANE_TIMEOUT", "a positive number of seconds", |&seconds: &f64| {
                Duration::try_from_secs_f64(seconds).is_ok_and(|time| !time.is_zero())
            })?;
        Ok(Self {
            checks: read("SOFTLANE_CHECK", Kinds::SYNTAX, |_| true)?.unwrap_or_default(),
            check_log: Arc::new(check_log()?),
            timeout: timeout.map(Duration::from_secs_f64),
            poison: read("SOFTLANE_POISON", "a byte, such as 255 or 0xff", |_| true)?
                .map(|Byte(byte)| byte),
            dump: dump_folder().map(|path| Arc::new(dump::Folder::new(path))),
            device_flag: std::env::var_os("SOFTLANE_DEVICE_FLAG")
                .filter(|_| !is_privileged())
                .and_then(|path| std::path::absolute(path).ok()),
            // The standard library heeds the affinity mask and the cgroup's quota.
            threads: threads
                .or_else(|| std::thread::available_parallelism().ok())
                .unwrap_or(NonZeroUsize::MIN),
            subgroup_size: subgroup_size.unwrap_or(DEFAULT_SUBGROUP_SIZE),
            codegen: codegen()?,
            conformance_version: vk::ConformanceVersion { major, minor, subminor, patch },
        })
    }
}

fn codegen() -> Result<Codegen> {
    let cpu = Cpu::from_environment()?;
    let timing = read("SOFTLANE_COMPILE", "hot, eager or never", |_| true)?.unwrap_or_default();
    let tools = Tools { perf: is_on("SOFTLANE_PERF")?, gdb: is_on("SOFTLANE_DEBUG")? };
    let size = read("SOFTLANE_CACHE_SIZE", "a size such as 500M or 2G", |_| true)?;
    let cache_bytes = size.map_or(DEFAULT_CACHE_BYTES, |Size(bytes)| bytes);
    let plain = Codegen { cpu, timing, tools: Tools::default(), disk: None };
    Ok(match tools.any() {
        _ if is_privileged() => plain,
        // The interpreter and cached code have neither names nor lines.
        true => Codegen { timing: Timing::Eager, tools, ..plain },
        false => Codegen { disk: cache_folder().map(|it| Disk::shared(it, cache_bytes)), ..plain },
    })
}

/// The variables of a set-uid program are its caller's, who must not choose its files.
fn is_privileged() -> bool {
    // SAFETY: it only reads what the kernel told the process.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// By the XDG Base Directory Specification, unless the user names one.
fn cache_folder() -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
    let named = std::env::var_os("SOFTLANE_CACHE").unwrap_or_default();
    match named.to_string_lossy().trim() {
        "" => {
            let caches =
                absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
            Some(caches?.join("softlane"))
        }
        word if word.eq_ignore_ascii_case("off") => None,
        // The program may change its directory later.
        _ => std::path::absolute(named).ok(),
    }
}

fn is_on(variable: &'static str) -> Result<bool> {
    Ok(read(variable, "0 or 1", |&number: &u8| number <= 1)? == Some(1))
}

/// A number of bytes, which may end in K, M or G for a power of 1024, and then in B or iB.
struct Size(u64);

impl std::str::FromStr for Size {
    type Err = ();

    fn from_str(text: &str) -> std::result::Result<Self, ()> {
        let digits = text.trim_end_matches(|c: char| !c.is_ascii_digit());
        let shift = match text[digits.len()..].trim().to_ascii_uppercase().as_str() {
            "" | "B" => 0,
            "K" | "KB" | "KIB" => 10,
            "M" | "MB" | "MIB" => 20,
            "G" | "GB" | "GIB" => 30,
            _ => return Err(()),
        };
        digits.parse::<u64>().ok().and_then(|it| it.checked_mul(1 << shift)).map(Self).ok_or(())
    }
}

fn check_log() -> Result<Log> {
    if is_privileged() {
        return Ok(Log::default());
    }
    let [records, flag] = ["SOFTLANE_CHECK_FILE", "SOFTLANE_CHECK_FLAG"]
        .map(|name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from));
    Log::new(records.as_deref(), flag.as_deref())
        .map_err(|error| Error::CheckFile(records.unwrap_or_default(), error))
}

fn dump_folder() -> Option<PathBuf> {
    let named = std::env::var_os("SOFTLANE_DUMP").filter(|_| !is_privileged())?;
    // The program may change its directory later. An empty path has no absolute form.
    std::path::absolute(named).ok()
}

/// In decimal, or in hexadecimal after `0x`.
struct Byte(u8);

impl std::str::FromStr for Byte {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        text.strip_prefix("0x").map_or(text.parse(), |hex| u8::from_str_radix(hex, 16)).map(Self)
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
