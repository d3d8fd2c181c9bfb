//! The `softlane` command: an ordinary Vulkan client with the driver linked in.

mod amber;
mod commands;
mod files;
mod scalar;
mod source;
mod usage;
mod vulkan;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use commands::test;

const AFTER_HELP: &str = "\
Examples:
  softlane test tests/shaders

Exit status: 0 for success, 1 for a failed shader or check, 2 for a wrong call.";

/// Runs, inspects, compiles and tests shaders on Softlane, a Vulkan driver for machines with no GPU
#[derive(Parser)]
#[command(name = "softlane", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Test(test::Args),
}

fn main() -> ExitCode {
    // SAFETY: no other thread exists yet. A closed pipe then ends the command quietly, as it does
    // any Unix filter.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let out = &mut io::stdout();
    let result = match Cli::parse().command {
        Command::Test(args) => test::main(&args, out),
    };
    result.unwrap_or_else(|error| report(&error))
}

/// Prints an error, and gives the exit status that it calls for.
fn report(error: &anyhow::Error) -> ExitCode {
    // There is nowhere left to report a failure to write to standard error.
    let _ = writeln!(io::stderr(), "error: {error:#}");
    ExitCode::from(if error.is::<usage::WrongCall>() { 2 } else { 1 })
}
