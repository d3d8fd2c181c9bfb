//! Files and folders that are removed when they are dropped, or when a signal ends the process.

use std::ffi::{CStr, CString, OsStr};
use std::fs::{File, Permissions};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, RawDir};

use crate::signals::Held;

const PREFIX: &str = ".softlane-";

/// Each with the process that made it, since a forked child has a copy of the list.
static ALL: Mutex<Vec<(u32, CString)>> = Mutex::new(Vec::new());

pub struct Temporary(CString);

impl Temporary {
    pub fn folder() -> Result<Temporary> {
        let make = || Ok((tempfile::Builder::new().prefix(PREFIX).tempdir()?.keep(), ()));
        Ok(Temporary::new(make).context("cannot make a temporary folder")?.0)
    }

    pub fn file_in(folder: &Path, mode: Permissions) -> io::Result<(Temporary, File)> {
        Temporary::new(|| {
            let file =
                tempfile::Builder::new().prefix(PREFIX).permissions(mode).tempfile_in(folder);
            let (file, path) = file?.keep()?;
            Ok((path, file))
        })
    }

    fn new<T>(make: impl FnOnce() -> io::Result<(PathBuf, T)>) -> io::Result<(Temporary, T)> {
        with_list(|all| {
            let (path, made) = make()?;
            let path = CString::new(path.as_os_str().as_bytes())?;
            all.push((process::id(), path.clone()));
            Ok((Temporary(path), made))
        })
    }

    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.0.as_bytes()))
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        remove(CWD, &self.0);
        with_list(|all| all.retain(|(_, path)| *path != self.0));
    }
}

/// No handler runs on a thread that has the lock.
fn with_list<T>(work: impl FnOnce(&mut Vec<(u32, CString)>) -> T) -> T {
    let _held = Held::endings();
    work(&mut ALL.lock().unwrap_or_else(PoisonError::into_inner))
}

/// For a signal's handler, so it allocates nothing. No temporary can be made afterwards.
pub fn remove_temporaries() {
    // The thread that has the lock may wait for this one, in `malloc`.
    for _ in 0..1000 {
        if let Ok(all) = ALL.try_lock() {
            for (_, path) in all.iter().filter(|(owner, _)| *owner == process::id()) {
                remove(CWD, path);
            }
            return std::mem::forget(all);
        }
        thread::sleep(Duration::from_millis(1));
    }
}

/// Removes a file, or a folder with all that is in it, without allocating.
fn remove(parent: BorrowedFd, name: &CStr) {
    if rustix::fs::unlinkat(parent, name, AtFlags::empty()).is_ok() {
        return;
    }
    // A child process may still be adding files.
    for _ in 0..3 {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Ok(folder) = rustix::fs::openat(parent, name, flags, Mode::empty()) else { return };
        let mut buffer = [MaybeUninit::uninit(); 512];
        let mut entries = RawDir::new(&folder, &mut buffer);
        while let Some(Ok(entry)) = entries.next() {
            if ![c".", c".."].contains(&entry.file_name()) {
                remove(folder.as_fd(), entry.file_name());
            }
        }
        if rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR).is_ok() {
            return;
        }
    }
}
