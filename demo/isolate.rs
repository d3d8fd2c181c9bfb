//! Runs a closure in a forked process, so that a driver that crashes or hangs fails alone.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

/// How much of the end of a child's output is searched for its last words.
const TAIL_BYTES: u64 = 1000;

/// What `work` gave, or why it gave nothing.
pub type Outcome = std::result::Result<Value, Failure>;

#[derive(Debug)]
pub struct Failure {
    pub cause: String,
    /// The last line that the process printed, if any.
    pub last_words: Option<String>,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.cause)?;
        self.last_words.iter().try_for_each(|line| write!(f, "; it printed: {line}"))
    }
}

/// Must be called before any thread is started. Unlike a new program, the child has the inputs
/// that were read already, of which a pipe cannot be read again.
pub fn isolated(timeout: Duration, work: impl FnOnce() -> Result<Value>) -> Result<Outcome> {
    let mut output = tempfile::tempfile().context("cannot make a temporary file")?;
    let (mut receiver, sender) = UnixStream::pair()?;
    receiver.set_read_timeout(Some(timeout))?;
    io::stdout().flush()?;
    // SAFETY: the process has one thread, so the child may do anything.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()).context("cannot start a process"),
        0 => serve(work, &output, sender),
        child => child,
    };
    drop(sender);
    let mut reply = Vec::new();
    let in_time = receiver.read_to_end(&mut reply).is_ok();
    let mut status = 0;
    // SAFETY: the id is that of our child, which has not been waited for. One that has closed its
    // socket by ending has its status already.
    unsafe {
        libc::kill(child, libc::SIGKILL);
        libc::waitpid(child, &mut status, 0);
    }
    let cause = match serde_json::from_slice(&reply) {
        Ok(Ok(value)) => return Ok(Ok(value)),
        Ok(Err(message)) => message,
        Err(_) if in_time => format!("crashed ({})", ExitStatus::from_raw(status)),
        Err(_) => format!("timed out after {} s", timeout.as_secs_f64()),
    };
    Ok(Err(Failure { cause, last_words: last_line(&mut output)? }))
}

fn serve(work: impl FnOnce() -> Result<Value>, output: &File, mut sender: UnixStream) -> ! {
    // SAFETY: these take no pointers. A driver that hangs must not outlive the command.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
        libc::dup2(output.as_raw_fd(), libc::STDOUT_FILENO);
        libc::dup2(output.as_raw_fd(), libc::STDERR_FILENO);
    }
    let sent = panic::catch_unwind(AssertUnwindSafe(work)).is_ok_and(|result| {
        let reply = serde_json::to_vec(&result.map_err(|error| format!("{error:#}")));
        reply.is_ok_and(|reply| sender.write_all(&reply).is_ok())
    });
    // SAFETY: it ends the process, without the destructors that belong to the parent.
    unsafe { libc::_exit((!sent).into()) }
}

fn last_line(output: &mut File) -> io::Result<Option<String>> {
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut tail = Vec::new();
    output.take(TAIL_BYTES).read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).trim().lines().next_back().map(String::from))
}
