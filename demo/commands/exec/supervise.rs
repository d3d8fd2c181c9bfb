//! Waits for a program so that, to those outside, this process is the program.

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::{io, mem};

use crate::signals;

/// These stop this process along with the program, so that a shell sees its job stop.
const STOPS: [c_int; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// Passes on every signal that is sent to this process, which must have one thread.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    let passed = signals::set_of((1..=libc::SIGRTMAX()).filter(|signal| !STOPS.contains(signal)));
    let blocked = signals::block(&passed);
    // SAFETY: it takes no pointer. While this signal is ignored, a child leaves no status.
    let on_child = unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    // SAFETY: the closure only makes system calls.
    unsafe {
        command.pre_exec(move || {
            // `SIGKILL` cannot be passed on.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            libc::signal(libc::SIGCHLD, on_child);
            signals::block_only(&blocked);
            Ok(())
        })
    };
    let mut child = command.spawn()?;
    release_descriptors();
    loop {
        // SAFETY: zeros are valid information, and the child keeps its id until it is waited for.
        unsafe {
            let mut info = mem::zeroed();
            match libc::sigwaitinfo(&passed, &mut info) {
                -1 => {}
                libc::SIGCHLD => match child.try_wait()? {
                    Some(status) => return Ok(status),
                    None => continue,
                },
                _ if has_reached(child.id(), &info) => {}
                signal => _ = libc::kill(child.id() as i32, signal),
            }
        }
    }
}

/// Ends this process as a signal ended the program, whose core dump is the one that matters.
pub fn die_likewise(signal: c_int) -> ! {
    // SAFETY: it takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong) };
    signals::die_of(signal)
}

/// A terminal signals the whole group, and so does a program that signals us. But when a terminal
/// hangs up, it tells only the leader of its session.
fn has_reached(child: u32, info: &libc::siginfo_t) -> bool {
    // SAFETY: the calls take no pointer, and a signal from a process has its sender.
    unsafe {
        match (info.si_code, info.si_signo) {
            (libc::SI_KERNEL, libc::SIGHUP | libc::SIGCONT) => libc::getsid(0) != libc::getpid(),
            (libc::SI_KERNEL, signal) => signal != libc::SIGALRM,
            (libc::SI_USER, _) => info.si_pid() == child as i32,
            _ => false,
        }
    }
}

/// So that a pipe ends when the program closes it. Only standard error is still needed.
fn release_descriptors() {
    // SAFETY: nothing in this process owns a descriptor now, or prints to standard output later.
    unsafe {
        libc::close(libc::STDIN_FILENO);
        libc::close(libc::STDOUT_FILENO);
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
    }
}
