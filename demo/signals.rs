//! What the command does when a signal ends it: it leaves nothing half done, and dies of that signal.

use std::ffi::c_int;
use std::{mem, ptr};

use crate::{files, memory};

/// The signals by which a user, a reader or a limit ends a process.
const ENDINGS: [c_int; 6] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGPIPE, libc::SIGXCPU];

/// Must be called before any thread is started.
pub fn install() {
    extern "C" fn on_ending(signal: c_int) {
        // SAFETY: these take no pointer.
        unsafe {
            // Only the first thread can know whether it is holding signals back.
            if libc::syscall(libc::SYS_gettid) != i64::from(libc::getpid()) {
                libc::syscall(libc::SYS_tgkill, libc::getpid(), libc::getpid(), signal);
                return;
            }
        }
        files::remove_temporaries();
        die_of(signal)
    }
    extern "C" fn on_abort(_: c_int) {
        files::remove_temporaries();
        memory::exit_if_exhausted();
    }
    /// Past `ulimit -f`, the write then fails. A child would inherit `SIG_IGN`, but not this.
    extern "C" fn on_file_limit(_: c_int) {}

    // SAFETY: it takes no pointer. Rust ignores this signal, but a closed pipe should end the
    // command quietly, as it does any Unix filter.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    ENDINGS.into_iter().for_each(|signal| handle(signal, on_ending));
    handle(libc::SIGABRT, on_abort);
    handle(libc::SIGXFSZ, on_file_limit);
}

/// A signal that is ignored, as under `nohup`, stays so.
fn handle(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: zeros are a valid action, and the handlers call only what is safe in one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        if action.sa_sigaction == libc::SIG_DFL {
            action.sa_sigaction = handler as usize;
            action.sa_mask = set_of(ENDINGS);
            action.sa_flags = libc::SA_RESTART;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

/// Ends the process so that its parent sees this signal.
pub fn die_of(signal: c_int) -> ! {
    // SAFETY: the set is valid, and the rest take no pointer.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set_of([signal]), ptr::null_mut());
        libc::raise(signal);
        // The first process of a container is immune to its own signals.
        libc::_exit(128 + signal)
    }
}

pub fn set_of(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: the set is made valid before it is added to.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// Blocks signals on this thread, and gives the set that was blocked before.
pub fn block(signals: &libc::sigset_t) -> libc::sigset_t {
    let mut before = set_of([]);
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, signals, &mut before) };
    before
}

pub fn block_only(signals: &libc::sigset_t) {
    // SAFETY: the set is valid.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, signals, ptr::null_mut()) };
}

/// While it lives, the handler of an ending does not run on this thread. If that is the first
/// thread, the ending waits.
pub struct Held(libc::sigset_t);

impl Held {
    pub fn endings() -> Held {
        Held(block(&set_of(ENDINGS)))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        block_only(&self.0);
    }
}
