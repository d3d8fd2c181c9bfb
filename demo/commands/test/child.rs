//! Runs one script in a child process, so that a crash or a hang fails that script alone.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::{env, fs, thread};

use anyhow::{Context, Result};

use super::Args;
use crate::amber;
use crate::source::SpirvVersion;

/// How much of a child's output is kept.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

pub struct Outcome {
    pub status: Status,
    /// Why the script failed or was skipped.
    pub message: String,
    /// What the driver and any layers printed.
    pub output: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Pass,
    Fail,
    Skip,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Pass => "pass",
            Status::Fail => "fail",
            Status::Skip => "skip",
        }
    }
}

/// The child's side: writes the status on one line of `outcome_file`, and then the message.
pub fn main(args: &Args, outcome_file: &Path) -> Result<ExitCode> {
    // SAFETY: the call takes no pointer. A shader that never ends must not outlive the runner.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
    let version = args.spirv_version.unwrap_or(SpirvVersion::DEFAULT);
    let reports = args.check.start()?;
    let (status, message) = match amber::run(&args.paths[0], &args.driver, version) {
        Ok(()) => match reports.verdict() {
            Ok(()) => (Status::Pass, String::new()),
            Err(error) => (Status::Fail, error.to_string()),
        },
        Err(error @ amber::Error::Missing(_)) => (Status::Skip, error.to_string()),
        Err(error) => (Status::Fail, error.to_string()),
    };
    fs::write(outcome_file, format!("{}\n{message}", status.name()))?;
    Ok(ExitCode::SUCCESS)
}

/// The parent's side.
pub fn run(args: &Args, script: &Path) -> Outcome {
    supervise(args, script).unwrap_or_else(|error| Outcome {
        status: Status::Fail,
        message: format!("{error:#}"),
        output: String::new(),
    })
}

fn supervise(args: &Args, script: &Path) -> Result<Outcome> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let outcome_file = folder.path().join("outcome");
    let (mut reader, writer) = io::pipe()?;
    let mut command = Command::new(env::current_exe()?);
    command.arg("test").arg("--internal-outcome").arg(&outcome_file);
    if let Some(manifest) = &args.driver.manifest {
        command.arg("--driver").arg(manifest);
    }
    command.args(args.check.is_on.then_some("--check"));
    if let Some(version) = args.spirv_version {
        command.arg(format!("--spirv-version=1.{}", version.minor));
    }
    // A child that is killed cannot remove its temporary files.
    command.arg("--").arg(script).env("TMPDIR", folder.path());
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let mut child = command.spawn().context("cannot start a process")?;
    // This closes our ends of the pipe, which then ends when the child does.
    drop(command);

    let (sender, ended) = mpsc::channel();
    thread::spawn(move || {
        let mut output = Vec::new();
        let kept = reader.by_ref().take(MAX_OUTPUT_BYTES).read_to_end(&mut output);
        let drained = kept.and_then(|_| io::copy(&mut reader, &mut io::sink()));
        sender.send(drained.map(|_| output))
    });
    let in_time = ended.recv_timeout(args.timeout).ok();
    let timed_out = in_time.is_none();
    if timed_out {
        child.kill()?;
    }
    let exit = child.wait()?;
    let output = in_time.map_or_else(|| ended.recv(), Ok)??;
    let (status, message) = if timed_out {
        (Status::Fail, format!("timed out after {} s", args.timeout.as_secs_f64()))
    } else if !exit.success() {
        (Status::Fail, format!("crashed ({exit})"))
    } else {
        read_outcome(&outcome_file).context("the process ended without a result")?
    };
    Ok(Outcome { status, message, output: String::from_utf8_lossy(&output).into_owned() })
}

fn read_outcome(file: &Path) -> Option<(Status, String)> {
    let text = fs::read_to_string(file).ok()?;
    let (name, message) = text.split_once('\n')?;
    let status =
        [Status::Pass, Status::Fail, Status::Skip].into_iter().find(|s| s.name() == name)?;
    Some((status, message.to_owned()))
}
