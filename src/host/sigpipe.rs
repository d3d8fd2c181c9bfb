//! Keeps a write to a closed socket from ending the host process. libxcb does not.

use std::mem::MaybeUninit;
use std::ptr;

/// Runs `body`, and discards a `SIGPIPE` that it raises on this thread.
pub fn suppress<T>(body: impl FnOnce() -> T) -> T {
    let _blocked = Blocked::new();
    body()
}

/// A set of just that signal, which is blocked until this is dropped.
struct Blocked(libc::sigset_t);

impl Blocked {
    /// None if the host has blocked the signal itself, and so owns what is pending.
    fn new() -> Option<Self> {
        let (mut pipe, mut previous) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        // SAFETY: both sets are valid to write, and zeros are the empty set.
        unsafe {
            libc::sigaddset(pipe.as_mut_ptr(), libc::SIGPIPE);
            libc::pthread_sigmask(libc::SIG_BLOCK, pipe.as_ptr(), previous.as_mut_ptr());
            let was_blocked = libc::sigismember(previous.as_ptr(), libc::SIGPIPE) == 1;
            (!was_blocked).then(|| Self(pipe.assume_init()))
        }
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        let no_wait = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the set is valid, and the other pointers may be null.
        unsafe {
            libc::sigtimedwait(&self.0, ptr::null_mut(), &no_wait);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &self.0, ptr::null_mut());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Whether the signal is in a set of this thread's status.
    fn is_in(set: &str) -> bool {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        let bits = status.lines().find_map(|line| line.strip_prefix(set)).unwrap().trim();
        u64::from_str_radix(bits, 16).unwrap() >> (libc::SIGPIPE - 1) & 1 == 1
    }

    #[test]
    fn the_signal_is_held_back_and_then_discarded() {
        let (_, mut writer) = std::io::pipe().unwrap();
        suppress(|| {
            // A process that another test is starting may hold the other end for a moment.
            while writer.write(b"x").is_ok() {}
            assert!(is_in("SigPnd:"));
        });
        assert!(!is_in("SigPnd:") && !is_in("SigBlk:"));
    }
}
