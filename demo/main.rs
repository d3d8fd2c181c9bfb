//! The `softlane` command: an ordinary Vulkan client with the driver linked in.

mod amber;
mod check;
mod commands;
mod data;
mod files;
mod format;
mod isolate;
mod memory;
mod module;
mod printable;
mod resources;
mod scalar;
mod signals;
mod source;
mod usage;
mod variables;
mod vulkan;

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use commands::{
    compile, completions, doctor, draw, exec, inspect, man, manifest, profile, run, test,
};
use printable::Printable;

#[global_allocator]
static ALLOCATOR: memory::Allocator = memory::Allocator;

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
    Env(commands::env::Args),
    Profile(profile::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    Man(man::Args),
}

fn main() -> ExitCode {
    signals::install();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return report_arguments(&error),
    };
    let out = &mut Printable(io::stdout());
    let result = match cli.command {
        Command::Run(args) => args.check.around(|| run::main(&args, out)),
        Command::Draw(args) => {
            args.pixel.start();
            args.check.around(|| draw::main(&args, out))
        }
        Command::Inspect(args) => inspect::main(&args, out),
        Command::Compile(args) => compile::main(&args, out),
        Command::Test(args) => test::main(&args, out),
        Command::Manifest(args) => manifest::main(&args, &mut io::stdout()),
        Command::Exec(args) => exec::main(&args),
        Command::Env(args) => commands::env::main(&args, &mut io::stdout()),
        Command::Profile(args) => profile::main(&args, out),
        Command::Doctor(args) => doctor::main(&args, out),
        Command::Completions(args) => completions::main(&args, Cli::command(), out),
        Command::Man(args) => man::main(&args, Cli::command()),
    };
    result.unwrap_or_else(|error| usage::report(&error))
}

/// clap repeats an argument as it is, among its own colour codes.
fn report_arguments(error: &clap::Error) -> ExitCode {
    let is_plain = env::args_os().all(|it| !it.to_string_lossy().contains(printable::is_control));
    if is_plain || !error.use_stderr() {
        error.exit();
    }
    let _ = write!(Printable(io::stderr()), "{error}");
    ExitCode::from(2)
}
