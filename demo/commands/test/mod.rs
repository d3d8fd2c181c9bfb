//! `softlane test`: finds AmberScript files, runs several at once, and counts the results.

mod child;
mod portability;

use std::collections::BTreeMap;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use walkdir::WalkDir;

use super::seconds;
use crate::check::Check;
use crate::source::SpirvVersion;
use crate::usage::wrong_call;
use crate::vulkan::Driver;
use crate::{files, printable};
use child::{Outcome, Status};

const AFTER_HELP: &str = "\
Examples:
  softlane test tests/shaders
  softlane test scan.amber --timeout 5
  softlane test scan.amber --portability
  softlane test tests/shaders --driver /usr/share/vulkan/icd.d/lvp_icd.x86_64.json";

/// Run AmberScript files and check their expectations
///
/// Each script runs in a process of its own, so one that crashes or hangs fails alone. A script
/// that needs a feature which is not offered is skipped. The last line is
/// `N passed, N failed, N skipped`. A run that compares nothing fails.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Scripts, or folders to search for *.amber
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Scripts to run at once [default: the number of cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Time limit for each script
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// SPIR-V version for shaders with no TARGET_ENV [default: 1.3]
    #[arg(long, value_name = "VERSION")]
    spirv_version: Option<SpirvVersion>,
    /// Exit with status 1 if a script is skipped
    #[arg(long)]
    fail_on_skip: bool,
    /// Rerun at other subgroup sizes and with unset memory poisoned, and fail if the results change
    #[arg(long, conflicts_with = "manifest")]
    portability: bool,
    /// Print the results as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub check: Check,
    #[command(flatten)]
    driver: Driver,
    /// Run one script in this process and write its outcome to a file: how the children are started.
    #[arg(long, hide = true)]
    internal_outcome: Option<PathBuf>,
}

pub fn main(args: &Args, out: &mut dyn Write) -> Result<ExitCode> {
    if let Some(outcome_file) = &args.internal_outcome {
        return child::main(args, outcome_file);
    }
    let scripts = find_scripts(&args.paths)?;
    let (mut statuses, mut results) = (Vec::new(), Vec::new());
    let mut has_compared = false;
    run_all(args, &scripts, |script, Outcome { status, message, output, expectations, .. }| {
        // These two options have expectations of their own.
        let is_watched = args.check.is_on || args.portability;
        has_compared |= status == Status::Pass && (expectations > 0 || is_watched);
        statuses.push(status);
        if args.json {
            let (path, status) = (script.to_string_lossy(), status.name());
            results.push(
                json!({"path": path, "status": status, "message": message, "output": output}),
            );
            return Ok(());
        }
        let mut lines = message.lines();
        let reason = lines.next().map(|line| format!(": {line}")).unwrap_or_default();
        writeln!(
            out,
            "{} {}{reason}",
            status.name().to_uppercase(),
            printable::name(script.display())
        )?;
        lines.chain(output.lines()).try_for_each(|line| Ok(writeln!(out, "    {line}")?))
    })?;
    let [passed, failed, skipped] = [Status::Pass, Status::Fail, Status::Skip]
        .map(|wanted| statuses.iter().filter(|&&status| status == wanted).count());
    if args.json {
        let all =
            json!({"passed": passed, "failed": failed, "skipped": skipped, "scripts": results});
        writeln!(out, "{all:#}")?;
    } else {
        writeln!(out, "{passed} passed, {failed} failed, {skipped} skipped")?;
    }
    let cause = if passed == 0 { "every script was skipped" } else { "no script ran an EXPECT" };
    ensure!(has_compared || failed > 0, "nothing was compared: {cause}");
    let success = failed == 0 && !(args.fail_on_skip && skipped > 0);
    Ok(if success { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn find_scripts(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut scripts = Vec::new();
    for path in paths {
        let before = scripts.len();
        for entry in WalkDir::new(path).sort_by_file_name() {
            let entry = entry.map_err(|error| {
                let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
                wrong_call!("cannot read {}: {cause}", error.path().unwrap_or(path).display())
            })?;
            let is_script = files::extension(entry.path()) == "amber";
            if !entry.path().is_dir() && (is_script || entry.depth() == 0) {
                scripts.push(entry.into_path());
            }
        }
        if scripts.len() == before {
            return Err(wrong_call!("{} holds no .amber file", path.display()));
        }
    }
    Ok(scripts)
}

/// Calls `report` in the order of `scripts`, as soon as each outcome is known.
fn run_all(
    args: &Args,
    scripts: &[PathBuf],
    mut report: impl FnMut(&PathBuf, Outcome) -> Result<()>,
) -> Result<()> {
    let jobs = args.jobs.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let next = &AtomicUsize::new(0);
    thread::scope(|scope| {
        let (sender, finished) = mpsc::channel();
        for sender in vec![sender; jobs.min(scripts.len())] {
            scope.spawn(move || {
                loop {
                    let index = next.fetch_add(1, Ordering::Relaxed);
                    let Some(script) = scripts.get(index) else { break };
                    let outcome = match args.portability {
                        true => portability::run(args, script),
                        false => child::run(args, script, &[]),
                    };
                    if sender.send((index, outcome)).is_err() {
                        break;
                    }
                }
            });
        }
        let (mut waiting, mut reported) = (BTreeMap::new(), 0);
        for (index, outcome) in finished {
            waiting.insert(index, outcome);
            while let Some(outcome) = waiting.remove(&reported) {
                report(&scripts[reported], outcome)?;
                reported += 1;
            }
        }
        Ok(())
    })
}
