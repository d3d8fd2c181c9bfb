//! `softlane exec`: runs a program with Softlane as its only Vulkan driver.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::Result;

use super::manifest;
use crate::usage::wrong_call;
use crate::vulkan::select_driver;

const AFTER_HELP: &str = "\
Examples:
  softlane exec -- vulkaninfo --summary
  softlane exec -- cargo test";

/// Run a program with Softlane as its only Vulkan driver
///
/// The program takes this process over, so the exit status is its own.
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
    let error = command.args(&args.command[1..]).exec();
    Err(wrong_call!("cannot run {}: {error}", program.display()))
}
