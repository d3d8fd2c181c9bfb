//! Executable memory for a process that may not make its own pages executable, but may map a file so.
//!
//! An arena is a file with no name and two mappings, and keeps no descriptor. One mapping is executable
//! from the start. The other covers only the pages that have no code yet, and can be written only
//! while one image is copied in. No page is used twice, because the child of a `fork` shares the
//! file and may still run what its parent has freed.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::ptr;
use std::sync::{Arc, Weak};

use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};

use super::Refusal;
use super::pages::{page_size, refusal};
use crate::host::fork::StaticMutex;

/// Enough for dozens of images to share a mapping, and little for the last of them to keep alive.
const ARENA_BYTES: usize = 256 << 10;

/// The arena that is being filled.
static OPEN: StaticMutex<Option<Open>> = StaticMutex::new(None);

/// One image's pages. Their arena goes with the last of its images.
pub struct FilePages {
    start: usize,
    arena: Arc<Mapping>,
}

struct Open {
    /// The child of a `fork` must leave its parent's pages alone.
    process: u32,
    executable: Weak<Mapping>,
    /// The pages at the end of the file that have no code.
    unwritten: Mapping,
}

impl FilePages {
    pub fn with(code: &[u8]) -> Result<Self, Refusal> {
        let bytes = code.len().max(1).next_multiple_of(page_size());
        let mut current = OPEN.lock();
        let has_room =
            |open: &Open| open.process == std::process::id() && open.unwritten.0.len() >= bytes;
        let usable = current.take().filter(has_room);
        let usable = usable.and_then(|open| Some((open.executable.upgrade()?, open)));
        let (arena, mut open) = usable.map_or_else(|| new_arena(bytes), Ok)?;
        let start = arena.0.end - open.unwritten.0.len();
        open.unwritten.take_front(bytes).write(code).map_err(refusal)?;
        *current = Some(open);
        Ok(Self { start, arena })
    }

    pub fn start(&self) -> usize {
        self.start
    }

    pub fn keep_addresses(&self) {
        std::mem::forget(self.arena.clone());
    }
}

/// A policy may refuse any of the kinds of file, and a folder may be mounted `noexec`.
fn new_arena(least_bytes: usize) -> Result<(Arc<Mapping>, Open), Refusal> {
    let bytes = ARENA_BYTES.min(most_file_bytes()).max(least_bytes);
    if bytes > most_file_bytes() {
        return Err(Refusal::OutOfMemory);
    }
    let in_memory = || Ok(File::from(memfd_create("softlane-code", MemfdFlags::CLOEXEC)?));
    let in_folder = |folder: PathBuf| {
        let file = tempfile::tempfile_in(folder)?;
        // On a full disk, writing to a mapped hole would raise a signal.
        fallocate(&file, FallocateFlags::empty(), 0, bytes as u64)?;
        Ok(file)
    };
    let folders = [std::env::temp_dir(), "/dev/shm".into(), "/var/tmp".into()];
    let mut failure = Refusal::Denied;
    for file in std::iter::once_with(in_memory).chain(folders.into_iter().map(in_folder)) {
        match file.and_then(|file| map_twice(&file, bytes)).map_err(refusal) {
            Ok(arena) => return Ok(arena),
            Err(Refusal::Denied) => {}
            Err(shortage) => failure = shortage,
        }
    }
    Err(failure)
}

fn map_twice(file: &File, bytes: usize) -> io::Result<(Arc<Mapping>, Open)> {
    file.set_len(bytes as u64)?;
    // A private mapping shows what is written to its file, and a debugger can set breakpoints in it.
    let executable =
        Mapping::new(file, bytes, libc::PROT_READ | libc::PROT_EXEC, libc::MAP_PRIVATE)?;
    let executable = Arc::new(executable);
    let unwritten = Mapping::new(file, bytes, libc::PROT_NONE, libc::MAP_SHARED)?;
    let open =
        Open { process: std::process::id(), executable: Arc::downgrade(&executable), unwritten };
    Ok((executable, open))
}

/// The whole pages under `ulimit -f`, past which the kernel answers with a fatal signal.
fn most_file_bytes() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: it only writes to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX) / page_size() * page_size()
}

/// Whole pages, which are unmapped when it is dropped.
struct Mapping(Range<usize>);

impl Mapping {
    fn new(file: &File, bytes: usize, protection: i32, sharing: i32) -> io::Result<Self> {
        // SAFETY: the kernel chooses addresses that nothing uses.
        match unsafe {
            libc::mmap(ptr::null_mut(), bytes, protection, sharing, file.as_raw_fd(), 0)
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self(start.expose_provenance()..start.addr() + bytes)),
        }
    }

    fn take_front(&mut self, bytes: usize) -> Self {
        assert!(bytes <= self.0.len());
        self.0.start += bytes;
        Self(self.0.start - bytes..self.0.start)
    }

    fn write(self, bytes: &[u8]) -> io::Result<()> {
        assert!(bytes.len() <= self.0.len());
        let start = ptr::with_exposed_provenance_mut(self.0.start);
        // SAFETY: the pages are this mapping's alone and have room, and are written only once that
        // has been allowed.
        unsafe {
            if libc::mprotect(start, self.0.len(), libc::PROT_READ | libc::PROT_WRITE) != 0 {
                return Err(io::Error::last_os_error());
            }
            ptr::copy_nonoverlapping(bytes.as_ptr(), start.cast(), bytes.len());
        }
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            // SAFETY: the pages are this mapping's, and whatever runs code in them holds it.
            unsafe { libc::munmap(ptr::with_exposed_provenance_mut(self.0.start), self.0.len()) };
        }
    }
}
