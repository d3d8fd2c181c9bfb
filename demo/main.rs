//! The `softlane` command: an ordinary Vulkan client with the driver linked in.

mod amber;
mod check;
mod commands;
mod data;
mod files;
mod format;
mod isolate;
mod module;
mod resources;
mod scalar;
mod source;
mod usage;
mod variables;
mod vulkan;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use commands::{compile, completions, doctor, draw, exec, inspect, man, manifest, run, test};

const AFTER_HELP: &str = "\
Examples:
  softlane run double.comp --buffer values=1,2,3,4
  softlane draw plasma.frag -o plasma.png
  softlane inspect blur.spv
  softlane compile blur.spv --emit asm
  softlane test tests/shaders
  softlane exec -- vulkaninfo --summary
  softlane doctor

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
    Run(run::Args),
    Draw(Box<draw::Args>),
    Inspect(inspect::Args),
    Compile(compile::Args),
    Test(test::Args),
    Manifest(manifest::Args),
    Exec(exec::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    Man(man::Args),
}

fn main() -> ExitCode {
    // SAFETY: no other thread exists yet. A closed pipe then ends the command quietly, as it does
    // any Unix filter.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let out = &mut io::stdout();
    let result = match Cli::parse().command {
        Command::Run(args) => args.check.around(|| run::main(&args, out)),
        Command::Draw(args) => args.check.around(|| draw::main(&args, out)),
        Command::Inspect(args) => inspect::main(&args, out),
        Command::Compile(args) => compile::main(&args, out),
        Command::Test(args) => test::main(&args, out),
        Command::Manifest(args) => manifest::main(&args, out),
        Command::Exec(args) => exec::main(&args),
        Command::Doctor(args) => doctor::main(&args, out),
        Command::Completions(args) => completions::main(&args, Cli::command(), out),
        Command::Man(args) => man::main(&args, Cli::command()),
    };
    result.unwrap_or_else(|error| usage::report(&error))
}
