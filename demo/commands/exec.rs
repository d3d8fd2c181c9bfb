//! `softlane exec`: runs a program with Softlane as its only Vulkan driver.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::Result;

use super::manifest;
use crate::usage::wrong_call;
use crate::vulkan::select_driver;

/// Programs, each with the variable and the value by which it agrees to a CPU or uncertified driver.
pub const CONSENTS: [(&str, &str, &str); 3] = [
    ("llama.cpp", "GGML_VK_VISIBLE_DEVICES", "0"),
    ("Zink", "LIBGL_ALWAYS_SOFTWARE", "1"),
    ("wgpu", "WGPU_ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER", "1"),
];

const AFTER_HELP: &str = "\
Examples:
  softlane exec -- vulkaninfo --summary
  softlane exec -- cargo test";

/// Run a program with Softlane as its only Vulkan driver
///
/// The program takes this process over, so the exit status is its own. The variables by which
/// llama.cpp, Zink and wgpu agree to a CPU or uncertified driver are set too, unless you have set them.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn main(args: &Args) -> Result<ExitCode> {
    let program = &args.command[0];
    let mut command = Command::new(program);
    for (name, value) in select_driver(&manifest::ensure()?)? {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let consents = CONSENTS.map(|(_, name, value)| (name, value));
    command.envs(consents.into_iter().filter(|(name, _)| env::var_os(name).is_none()));
    let error = command.args(&args.command[1..]).exec();
    Err(wrong_call!("cannot run {}: {error}", program.display()))
}
