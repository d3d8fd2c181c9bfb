//! `softlane doctor`: says whether programs will pick Softlane, and if not, why.

mod advice;
mod examination;
mod json;
mod probe;
mod search;
mod text;

use std::env;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::exec::{CONFORMANCE, CONSENTS};
use super::seconds;
use advice::Advice;
use examination::Examination;
use probe::Prober;

const AFTER_HELP: &str = "\
Examples:
  softlane doctor
  softlane exec -- softlane doctor --json";

/// Say which loader and drivers are found, and what to do if programs would not pick Softlane
///
/// Each driver is loaded in a process of its own. The exit status is 0 if a program that takes the
/// first device will run on Softlane, and 1 if not.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
    /// How long a driver may take to answer
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    timeout: Duration,
}

struct Report {
    found: Examination,
    programs: Vec<Program>,
    problems: Vec<Advice>,
    notes: Vec<Advice>,
}

/// A program that refuses a CPU or uncertified driver unless a variable is set.
struct Program {
    name: &'static str,
    variable: &'static str,
    value: &'static str,
    is_set: bool,
}

pub fn main(args: &Args, out: &mut dyn Write) -> Result<ExitCode> {
    let found = Examination::new(&Prober(args.timeout))?;
    let program = |(name, variable, value)| Program {
        name,
        variable,
        value,
        is_set: env::var_os(variable).is_some(),
    };
    let programs = CONSENTS.into_iter().chain([CONFORMANCE]).map(program).collect();
    let (problems, notes) = (advice::problems(&found), advice::notes(&found));
    let report = Report { found, programs, problems, notes };
    if args.json {
        writeln!(out, "{:#}", json::report(&report))?;
    } else {
        text::print(&report, out)?;
    }
    Ok(if report.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn dotted(version: search::Version) -> String {
    version.map(|part| part.to_string()).join(".")
}
