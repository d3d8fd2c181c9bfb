//! `softlane completions`: a shell's completion script.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

const AFTER_HELP: &str = "\
Examples:
  source <(softlane completions bash)
  softlane completions fish > ~/.config/fish/completions/softlane.fish";

/// Print a shell's completion script for this command
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn main(args: &Args, mut command: clap::Command, out: &mut dyn Write) -> Result<ExitCode> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "softlane", &mut script);
    out.write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
