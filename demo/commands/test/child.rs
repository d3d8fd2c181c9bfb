//! Runs one script in a child process, so that a crash or a hang fails that script alone.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use serde_json::json;

use super::Args;
use crate::amber;
use crate::files::Temporary;
use crate::source::SpirvVersion;

/// How much of a child's output is kept.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

pub struct Outcome {
    pub status: Status,
    /// Why the script failed or was skipped.
    pub message: String,
    /// What the driver and any layers printed.
    pub output: String,
    /// How many expectations held, if it passed.
    pub expectations: u64,
    /// Under `--portability`, each buffer's name and a hash of what it ended with.
    pub digests: Vec<(String, u64)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Pass,
    Fail,
    Skip,
}

impl Outcome {
    fn failed(message: String) -> Outcome {
        Outcome {
            status: Status::Fail,
            message,
            output: String::new(),
            expectations: 0,
            digests: Vec::new(),
        }
    }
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

/// The child's side: writes its outcome to `outcome_file`.
pub fn main(args: &Args, outcome_file: &Path) -> Result<ExitCode> {
    // SAFETY: the call takes no pointer. A shader that never ends must not outlive the runner.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
    let version = args.spirv_version.unwrap_or(SpirvVersion::DEFAULT);
    let reports = args.check.start()?;
    let mut digests = Vec::new();
    let digest = |name: &str, bytes: &[u8]| {
        if args.portability {
            digests.push((
                name.to_owned(),
                BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes),
            ));
        }
    };
    let result = amber::run(&args.paths[0], &args.driver, version, digest);
    let expectations = *result.as_ref().unwrap_or(&0);
    let (status, message) = match result {
        Ok(_) => match reports.verdict() {
            Ok(()) => (Status::Pass, String::new()),
            Err(error) => (Status::Fail, error.to_string()),
        },
        Err(error @ amber::Error::Missing(_)) => (Status::Skip, error.to_string()),
        Err(error) => (Status::Fail, error.to_string()),
    };
    fs::write(outcome_file, json!((status.name(), message, expectations, digests)).to_string())?;
    Ok(ExitCode::SUCCESS)
}

/// The parent's side. The child gets `variables` on top of ours.
pub fn run(args: &Args, script: &Path, variables: &[(&str, &str)]) -> Outcome {
    supervise(args, script, variables).unwrap_or_else(|error| Outcome::failed(format!("{error:#}")))
}

fn supervise(args: &Args, script: &Path, variables: &[(&str, &str)]) -> Result<Outcome> {
    let folder = Temporary::folder()?;
    let outcome_file = folder.path().join("outcome");
    let (mut reader, writer) = io::pipe()?;
    let mut command = Command::new(env::current_exe()?);
    command.arg("test").arg("--internal-outcome").arg(&outcome_file);
    if let Some(manifest) = &args.driver.manifest {
        command.arg("--driver").arg(manifest);
    }
    command.args(args.check.is_on.then_some("--check"));
    command.args(args.portability.then_some("--portability")).envs(variables.iter().copied());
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
    let outcome = if timed_out {
        Outcome::failed(format!("timed out after {} s", args.timeout.as_secs_f64()))
    } else if !exit.success() {
        Outcome::failed(format!("crashed ({exit})"))
    } else {
        read_outcome(&outcome_file).context("the process ended without a result")?
    };
    Ok(Outcome { output: String::from_utf8_lossy(&output).into_owned(), ..outcome })
}

fn read_outcome(file: &Path) -> Option<Outcome> {
    let (name, message, expectations, digests): (String, _, _, _) =
        serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    let status =
        [Status::Pass, Status::Fail, Status::Skip].into_iter().find(|s| s.name() == name)?;
    Some(Outcome { status, message, output: String::new(), expectations, digests })
}
