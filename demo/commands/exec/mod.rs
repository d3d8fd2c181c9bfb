//! `softlane exec`: runs a program with Softlane as its only Vulkan driver.

mod portability;
mod supervise;

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::Result;

use super::profile;
use crate::check::{Check, PixelHistory};
use crate::files::Temporary;
use crate::usage::{self, wrong_call};

/// Programs, each with the variable and the value by which it takes a CPU or uncertified driver.
pub const CONSENTS: [(&str, &str, &str); 6] = [
    ("llama.cpp", "GGML_VK_VISIBLE_DEVICES", "0"),
    ("OpenGL", "MESA_LOADER_DRIVER_OVERRIDE", "zink"),
    ("Zink", "LIBGL_ALWAYS_SOFTWARE", "1"),
    ("wgpu", "WGPU_ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER", "1"),
    // Or wgpu prefers OpenGL, whose device it does not know to be a CPU.
    ("wgpu", "WGPU_BACKEND", "vulkan"),
    ("wgpu-py", "WGPU_BACKEND_TYPE", "Vulkan"),
];

/// Like [`CONSENTS`], for the programs that have no variable of their own.
pub const CONFORMANCE: (&str, &str, &str) =
    ("wgpu-py and pygfx", "SOFTLANE_CONFORMANCE_VERSION", "1.3.0.0");

/// The driver creates the file that this names when it makes a device, in whichever process.
const DEVICE_FLAG: &str = "SOFTLANE_DEVICE_FLAG";

const AFTER_HELP: &str = "\
Examples:
  softlane exec -- vulkaninfo --summary
  softlane exec -- cargo test
  softlane exec --profile -- ./my-program";

/// Run a program with Softlane as its only Vulkan driver
///
/// The variables that bring OpenGL (through Zink), llama.cpp, wgpu and wgpu-py to Softlane are set
/// too, unless you have set them. If neither the program nor a child of it makes a device on
/// Softlane, a warning says so. The exit status is the program's, but with --check a report turns
/// success into status 1.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[command(flatten)]
    check: Check,
    #[command(flatten)]
    pixel: PixelHistory,
    #[command(flatten)]
    portability: portability::Portability,
    #[command(flatten)]
    profile: profile::Options,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn main(args: &Args) -> Result<ExitCode> {
    let status = run(args)?;
    match status.signal() {
        Some(signal) if args.check.is_on => Ok(ExitCode::from(128 + signal as u8)),
        Some(signal) => supervise::die_likewise(signal),
        None => Ok(ExitCode::from(status.code().unwrap_or(1) as u8)),
    }
}

fn run(args: &Args) -> Result<ExitStatus> {
    let program = args.command[0].display();
    let mut command = command(args)?;
    args.pixel.start();
    let reports = args.check.start()?;
    let profile = args.profile.start(&mut command)?;
    // The program runs even where nothing can be written.
    let folder = Temporary::folder().inspect_err(|error| {
        usage::warn(format_args!("whether {program} uses Softlane is not known: {error:#}"));
    });
    let flag = folder.as_ref().ok().map(|folder| folder.path().join("device"));
    command.envs(flag.iter().map(|flag| (DEVICE_FLAG, flag)));
    let status = args.portability.run(&mut command, |command| {
        supervise::run(command).map_err(|error| wrong_call!("cannot run {program}: {error}"))
    })?;
    match flag.map(|flag| flag.exists()) {
        // This command may itself run under `exec`.
        Some(true) => _ = env::var_os(DEVICE_FLAG).filter(is_path).map(File::create),
        Some(false) => usage::warn(format_args!(
            "{program} never made a device on Softlane; `softlane exec -- softlane doctor` \
             shows what it was offered{}",
            overridden()
        )),
        None => {}
    }
    let profiled = profile.map_or(Ok(()), profile::Session::report);
    if status.success() {
        profiled?;
        reports.verdict()?;
    } else if let Err(error) = profiled {
        usage::warn(format_args!("{error:#}"));
    }
    Ok(status)
}

/// As the driver has it, a word for on or off is none.
fn is_path(value: &OsString) -> bool {
    softlane::parse_switch(&value.to_string_lossy()).is_none()
}

fn command(args: &Args) -> Result<Command> {
    let mut command = Command::new(&args.command[0]);
    for (name, value) in super::env::changes()? {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.args(&args.command[1..]);
    Ok(command)
}

pub fn settings() -> impl Iterator<Item = (&'static str, &'static str)> {
    CONSENTS.into_iter().chain([CONFORMANCE]).map(|(_, name, value)| (name, value))
}

/// A line for each variable whose value was not ours.
fn overridden() -> String {
    let line = |(name, ours)| {
        let own = env::var_os(name).filter(|own| own != ours)?;
        Some(format!("\n  {name} was left as `{}`, not set to `{ours}`", own.display()))
    };
    settings().filter_map(line).collect()
}
