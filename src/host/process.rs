//! What the system knows of this process and its threads.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use rustix::fs::{MemfdFlags, memfd_create};

use super::private_files;

pub fn name() -> String {
    name_in("/proc/self/comm")
}

pub fn thread_name() -> String {
    name_in("/proc/thread-self/comm")
}

pub fn thread_id() -> i32 {
    rustix::thread::gettid().as_raw_pid()
}

fn name_in(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default().trim_end().into()
}

/// The variables of a set-uid program are its caller's, who must not choose its files.
pub fn is_privileged() -> bool {
    // SAFETY: it only reads what the kernel told the process.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// A file in memory, and a path at which a debugger finds it too while it is open.
pub fn named_copy(name: &str, contents: &[u8]) -> io::Result<(File, String)> {
    let mut file = File::from(memfd_create(name, MemfdFlags::CLOEXEC)?);
    private_files::check_size(contents.len() as u64)?;
    file.write_all(contents)?;
    let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
    Ok((file, path))
}

/// The process's memory as the kernel reads it, for which an address that is not mapped is only an error.
pub struct OwnMemory(File);

impl OwnMemory {
    pub fn open() -> io::Result<Self> {
        File::open("/proc/self/mem").map(Self)
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(bytes, address)
    }
}
