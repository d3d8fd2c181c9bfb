//! Threads that do not disturb the host process.

use std::mem::MaybeUninit;
use std::thread::JoinHandle;
use std::{io, process, ptr};

use super::FloatState;

/// Room for the spills of the largest kernel. Untouched pages cost nothing.
const STACK_BYTES: usize = 8 << 20;

/// A thread of the driver. Dropping it joins it, so that the library can be unloaded.
pub struct Thread {
    handle: Option<JoinHandle<()>>,
    process: u32,
}

impl Thread {
    /// Runs `body` with the shaders' floating-point state, and takes none of the host's signals.
    pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        // A thread inherits its mask, so there is no moment at which it could take a signal.
        let _blocked = BlockedSignals::new();
        let builder = std::thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES);
        let handle = builder.spawn(|| {
            let _float_state = FloatState::enter();
            body();
        })?;
        Ok(Self { handle: Some(handle), process: process::id() })
    }

    /// False after `fork`: it then exists only in the parent.
    pub fn exists(&self) -> bool {
        self.process == process::id()
    }

    /// Lets it end by itself. The library then stays loaded for good, since nobody knows when that is.
    pub fn detach(mut self) {
        keep_library_loaded();
        if self.exists() {
            self.handle = None;
        }
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        match self.handle.take() {
            // A panic in the thread has been printed already.
            Some(handle) if self.exists() => drop(handle.join()),
            inherited => std::mem::forget(inherited),
        }
    }
}

/// From now on, the loader cannot unload the driver.
pub fn keep_library_loaded() {
    let mut library = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` fills in the structure, and `dlopen` only marks what is loaded already.
    unsafe {
        if libc::dladdr(keep_library_loaded as *const _, library.as_mut_ptr()) != 0 {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            libc::dlopen(library.assume_init().dli_fname, flags);
        }
    }
}

/// Blocks asynchronous signals on this thread until dropped.
struct BlockedSignals {
    previous: libc::sigset_t,
}

impl BlockedSignals {
    fn new() -> Self {
        let (mut blocked, mut previous) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        // SAFETY: both sets are valid to write, and zeros are a valid set.
        unsafe {
            libc::sigfillset(blocked.as_mut_ptr());
            // Hosts that track writes to mapped memory rely on their handlers for faults.
            for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGSYS] {
                libc::sigdelset(blocked.as_mut_ptr(), fault);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), previous.as_mut_ptr());
            Self { previous: previous.assume_init() }
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is the one that `new` saved.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.previous, ptr::null_mut()) };
    }
}
