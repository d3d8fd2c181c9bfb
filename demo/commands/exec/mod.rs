//! `softlane exec`: runs a program with Softlane as its only Vulkan driver.

use std::ffi::{OsString, c_int, c_void};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};
use std::{env, io};

use anyhow::Result;

use super::manifest;
use crate::check::Check;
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
/// The program takes this process over, so the exit status is its own. With --check it is a
/// child, and a report from it or from its own children turns success into status 1. The variables by which
/// llama.cpp, Zink and wgpu agree to a CPU or uncertified driver are set too, unless you have set them.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[command(flatten)]
    check: Check,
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
    command.args(&args.command[1..]);
    let cannot_run = |error| wrong_call!("cannot run {}: {error}", program.display());
    if !args.check.is_on {
        return Err(cannot_run(command.exec()));
    }
    let reports = args.check.start()?;
    let status = supervise(&mut command).map_err(cannot_run)?;
    match status.code().or(status.signal().map(|signal| 128 + signal)) {
        Some(0) | None => reports.verdict().map(|()| ExitCode::SUCCESS),
        Some(code) => Ok(ExitCode::from(code as u8)),
    }
}

/// Waits for the program, and passes on the signals that ask this process to end.
fn supervise(command: &mut Command) -> io::Result<ExitStatus> {
    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn forward(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the kernel passes valid information, and `kill` is safe in a handler.
        unsafe {
            // What a terminal sends has reached the program too.
            if (*info).si_code != libc::SI_KERNEL {
                libc::kill(CHILD.load(Ordering::Relaxed), signal);
            }
        }
    }
    let mut child = command.spawn()?;
    CHILD.store(child.id() as i32, Ordering::Relaxed);
    // SAFETY: zeros are a valid action, and the handler has the type that its flag asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = forward as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
    child.wait()
}
