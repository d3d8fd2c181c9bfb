//! The environment variables, read when an instance is created.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::dump;
use super::error::{Error, Result};
use super::physical_device::profile::DeviceProfile;
use crate::check::{Kinds, Log, Seed};
use crate::exec::compile::cache::{Disk, Keyring};
use crate::exec::compile::passes;
use crate::exec::{Codegen, Cpu, DEFAULT_SUBGROUP_SIZE, Timing, Tools};
use crate::host::environment::{PathSetting, Variable};
use crate::host::process::is_privileged;
use crate::profile;

pub const MIN_SUBGROUP_SIZE: u32 = 4;
pub const MAX_SUBGROUP_SIZE: u32 = 64;
const MAX_THREADS: usize = 1024;
const DEFAULT_CACHE_BYTES: u64 = 256 << 20;
const DEFAULT_PATIENCE: Duration = Duration::from_secs(60);
const PROFILE: &str = "SOFTLANE_PROFILE";
const KEY_FILE: &str = "key.softlane";

pub struct Settings {
    /// How many threads work on one command.
    pub threads: NonZeroUsize,
    /// For pipelines that ask for none.
    pub subgroup_size: u32,
    pub codegen: Codegen,
    /// What authenticates cached code.
    pub keyring: &'static Keyring,
    /// What checked mode reports.
    pub checks: Kinds,
    pub check_log: Arc<Log>,
    /// How long the shaders of one command may run.
    pub timeout: Option<Duration>,
    /// The byte that fills memory which nothing has written.
    pub poison: Option<u8>,
    /// What decides the orders that Vulkan leaves open.
    pub shuffle: Option<Seed>,
    /// When a workgroup that still runs is spoken of.
    pub patience: Option<Duration>,
    /// The one whose history is told.
    pub pixel: Option<[u32; 2]>,
    pub device_profile: Option<DeviceProfile>,
    pub dump: Option<Arc<dump::Folder>>,
    /// The folder in which the process is to be recorded.
    profile: Option<PathBuf>,
    /// The file that tells `softlane exec` that a device was made.
    pub device_flag: Option<PathBuf>,
    /// Zeros, unless the user has a program that hides an uncertified driver.
    pub conformance_version: vk::ConformanceVersion,
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        passes::prints_ir()?;
        let threads = Variable::read("SOFTLANE_THREADS")
            .off_is("1")
            .on_is("")
            .parse("a number from 1 to 1024", |count| (1..=MAX_THREADS).contains(count))?;
        let subgroup_size = Variable::read("SOFTLANE_SUBGROUP_SIZE")
            .off_is("")
            .parse("4, 8, 16, 32 or 64", is_subgroup_size)?;
        let Version([major, minor, subminor, patch]) =
            Variable::read("SOFTLANE_CONFORMANCE_VERSION")
                .off_is("")
                .parse("four numbers up to 255, such as 1.3.0.0", |_| true)?
                .unwrap_or_default();
        let checks = Variable::read("SOFTLANE_CHECK").parse(Kinds::SYNTAX, |_| true)?;
        let poison = Variable::read("SOFTLANE_POISON")
            .off_is("")
            .on_is("0xff")
            .parse("a byte such as 255 or 0xff, on or off", |_| true)?;
        let dump = path_variable("SOFTLANE_DUMP", "the path of a folder, or off")?;
        let wants_pictures = Variable::read("SOFTLANE_DUMP_PICTURES").is_on()?;
        let seed = |name| {
            Variable::read(name)
                .off_is("")
                .on_is("1")
                .parse("a seed from 1 to 4294967295, or off", |_| true)
        };
        let portability = seed("SOFTLANE_PORTABILITY")?.map(Seed);
        let shuffle = seed("SOFTLANE_SHUFFLE")?.map(Seed).or(portability);
        let pixel = Variable::read("SOFTLANE_PIXEL")
            .off_is("")
            .parse("a column and a row, such as 10,20", |_| true)?;
        let device_profile = device_profile()?;
        let subgroup_size = subgroup_size
            .or(device_profile.as_ref().and_then(|it| it.subgroup_size).filter(is_subgroup_size))
            .or(portability.map(Seed::subgroup_size));
        let cache_folder = cache_folder();
        let keyring = keyring(cache_folder.as_deref())?;
        Ok(Self {
            checks: checks.unwrap_or_default(),
            timeout: seconds("SOFTLANE_TIMEOUT", Duration::ZERO)?,
            patience: seconds("SOFTLANE_PATIENCE", DEFAULT_PATIENCE)?,
            poison: poison.map(|Byte(byte)| byte).or(portability.map(Seed::poison)),
            shuffle,
            pixel: pixel.map(|Pixel(at)| at),
            device_profile,
            dump: dump.map(|path| Arc::new(dump::Folder::new(path, wants_pictures))),
            profile: path_variable(PROFILE, "the path of a folder, or off")?,
            device_flag: path_variable("SOFTLANE_DEVICE_FLAG", "the path of a file, or off")?,
            // The standard library heeds the affinity mask and the cgroup's quota.
            threads: threads
                .or(shuffle.map(|_| 1))
                .and_then(NonZeroUsize::new)
                .or_else(|| std::thread::available_parallelism().ok())
                .unwrap_or(NonZeroUsize::MIN),
            subgroup_size: subgroup_size.unwrap_or(DEFAULT_SUBGROUP_SIZE),
            codegen: codegen(cache_folder, keyring)?,
            keyring,
            conformance_version: vk::ConformanceVersion { major, minor, subminor, patch },
            check_log: Arc::new(check_log()?),
        })
    }

    /// Whether anything may be said about a command as it runs.
    pub fn names_commands(&self) -> bool {
        !self.checks.is_empty()
            || self.timeout.is_some()
            || self.dump.is_some()
            || self.pixel.is_some()
    }

    /// It is done for each device, since the process may be a fork of the one that made the instance.
    pub fn start_profile(&self) -> Result<()> {
        let started = self.profile.as_deref().map_or(Ok(()), profile::start);
        started.map_err(|cause| unusable_file(PROFILE, cause))
    }
}

fn seconds(name: &'static str, default: Duration) -> Result<Option<Duration>> {
    let is_time = |&seconds: &f64| {
        Duration::try_from_secs_f64(seconds).is_ok_and(|time| time.is_zero() == (seconds == 0.0))
    };
    let seconds = Variable::read(name).off_is("0").parse("a number of seconds, or off", is_time)?;
    Ok(Some(seconds.map_or(default, Duration::from_secs_f64)).filter(|time| !time.is_zero()))
}

fn device_profile() -> Result<Option<DeviceProfile>> {
    const VARIABLE: &str = "SOFTLANE_DEVICE_PROFILE";
    let read = |path: PathBuf| match path == Path::new("minimum") {
        true => Ok(DeviceProfile::minimum()),
        false => DeviceProfile::read(&path).map_err(|cause| unusable_file(VARIABLE, cause)),
    };
    path_variable(VARIABLE, "the path of a file, minimum, or off")?.map(read).transpose()
}

fn codegen(cache_folder: Option<PathBuf>, keyring: &'static Keyring) -> Result<Codegen> {
    let cpu = Cpu::from_environment()?;
    let timing = Variable::read("SOFTLANE_COMPILE")
        .off_is("never")
        .on_is("hot")
        .parse("hot, eager, quick or never", |_| true)?
        .unwrap_or_default();
    let is_on = |name| Variable::read(name).is_on();
    let tools = Tools { perf: is_on("SOFTLANE_PERF")?, gdb: is_on("SOFTLANE_DEBUG")? };
    let size = Variable::read("SOFTLANE_CACHE_SIZE")
        .off_is("0")
        .on_is("")
        .parse("a size such as 500M or 2G", |_| true)?;
    let cache_bytes = size.map_or(DEFAULT_CACHE_BYTES, |Size(bytes)| bytes);
    let plain = Codegen { cpu, timing, tools: Tools::default(), disk: None };
    Ok(match tools.any() {
        // The interpreter and cached code have neither names nor lines.
        true if !is_privileged() => Codegen { timing: Timing::Eager, tools, ..plain },
        _ => {
            Codegen { disk: cache_folder.map(|it| Disk::shared(it, cache_bytes, keyring)), ..plain }
        }
    })
}

fn place_variable(name: &'static str) -> PathSetting {
    if is_privileged() { PathSetting::Off } else { Variable::read(name).place() }
}

fn path_variable(name: &'static str, expected: &'static str) -> Result<Option<PathBuf>> {
    Ok(Variable::read(name).path(expected)?.filter(|_| !is_privileged()))
}

fn unusable_file(variable: &'static str, cause: std::io::Error) -> Error {
    Error::SettingFile { variable, value: Variable::read(variable).text(), cause }
}

/// Ours in one of the folders of the XDG Base Directory Specification.
fn xdg_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
    Some(absolute(variable).or_else(|| Some(absolute("HOME")?.join(in_home)))?.join("softlane"))
}

fn cache_folder() -> Option<PathBuf> {
    match place_variable("SOFTLANE_CACHE") {
        PathSetting::Unset | PathSetting::On => xdg_folder("XDG_CACHE_HOME", ".cache"),
        PathSetting::Off => None,
        PathSetting::At(folder) => Some(folder),
    }
}

/// The key is kept apart from the cache, so that a folder from elsewhere does not vouch for itself.
/// The cache's folder has it only for a user who has nowhere else.
fn keyring(cache_folder: Option<&Path>) -> Result<&'static Keyring> {
    const VARIABLE: &str = "SOFTLANE_CACHE_KEY_FILE";
    match place_variable(VARIABLE) {
        PathSetting::Unset | PathSetting::On => {
            let state = xdg_folder("XDG_STATE_HOME", ".local/state");
            let folders = state.as_deref().into_iter().chain(cache_folder);
            Ok(Keyring::shared(folders.map(|folder| folder.join(KEY_FILE)).collect()))
        }
        PathSetting::Off => Ok(Keyring::shared(Vec::new())),
        PathSetting::At(file) => {
            Keyring::named(file).map_err(|cause| unusable_file(VARIABLE, cause))
        }
    }
}

fn check_log() -> Result<Log> {
    const RECORDS: &str = "SOFTLANE_CHECK_FILE";
    const SHADERS: &str = "SOFTLANE_CHECK_SHADERS";
    let [records, flag] = [RECORDS, "SOFTLANE_CHECK_FLAG"]
        .map(|name| path_variable(name, "the path of a file, or off"));
    let log = Log::new(records?.as_deref(), flag?.as_deref())
        .map_err(|cause| unusable_file(RECORDS, cause))?;
    let shaders = path_variable(SHADERS, "the path of a folder, or off")?;
    log.saving_shaders_in(shaders.as_deref()).map_err(|cause| unusable_file(SHADERS, cause))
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

/// Written as `x,y`.
struct Pixel([u32; 2]);

impl std::str::FromStr for Pixel {
    type Err = ();

    fn from_str(text: &str) -> std::result::Result<Self, ()> {
        let parts: Option<Vec<u32>> =
            text.split(',').map(|part| part.trim().parse().ok()).collect();
        parts.and_then(|parts| parts.try_into().ok()).map(Self).ok_or(())
    }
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
