//! Files that only this user can have written. A cache holds machine code, and /tmp is shared.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

const FILE_MODE: u32 = 0o600;
pub const FOLDER_MODE: u32 = 0o700;
const WRITABLE_BY_OTHERS: u32 = 0o022;
const ROOT: u32 = 0;

/// Opens a regular file that is private. It follows no link, and does not wait for a FIFO.
pub fn open(path: &Path, options: &mut OpenOptions) -> io::Result<(File, Metadata)> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = options.mode(FILE_MODE).custom_flags(flags).open(path)?;
    // Asking the open file leaves no moment in which it could be swapped.
    let metadata = file.metadata()?;
    permit(metadata.is_file() && is_private(&metadata)).map(|()| (file, metadata))
}

/// Writes a private file beside `path`, with its stem and extension, which `publish` then moves
/// there. The crates for temporary files leave a block on the caller's thread, which valgrind reports.
pub fn write_whole(
    path: &Path,
    bytes: &[u8],
    publish: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<()> {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let unique = format!("{}-{}-{now}", std::process::id(), COUNT.fetch_add(1, Relaxed));
    let unfinished =
        path.with_extension(unique).with_added_extension(path.extension().unwrap_or_default());
    write_new(&unfinished, bytes)?;
    publish(&unfinished).inspect_err(|_| _ = fs::remove_file(&unfinished))
}

/// Makes a private file where there is nothing, not even a link. After a failure there is none.
pub fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(FILE_MODE).open(path)?;
    file.write_all(bytes).inspect_err(|_| _ = fs::remove_file(path))
}

/// Succeeds if the folder exists and is private.
pub fn check_folder(path: &Path) -> io::Result<()> {
    let metadata = fs::metadata(path)?;
    permit(metadata.is_dir() && is_private(&metadata))
}

/// Like [`check_folder`], but makes one that is missing, and its parents.
pub fn make_folder(path: &Path) -> io::Result<()> {
    match check_folder(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        checked => return checked,
    }
    // Under `sudo` with the caller's HOME, a folder of root's would lock its owner out of ~/.cache.
    let parent = path.ancestors().find_map(|folder| fs::metadata(folder).ok());
    permit(user() != ROOT || parent.is_some_and(|parent| is_own(&parent)))?;
    DirBuilder::new().recursive(true).mode(FOLDER_MODE).create(path)?;
    check_folder(path)
}

/// Refuses a size past `ulimit -f`, since the kernel would answer the write with a fatal signal.
pub fn check_size(bytes: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: it only writes to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if bytes <= limit.rlim_cur { Ok(()) } else { Err(ErrorKind::FileTooLarge.into()) }
}

pub fn is_own(metadata: &Metadata) -> bool {
    metadata.uid() == user()
}

fn is_private(metadata: &Metadata) -> bool {
    is_own(metadata) && metadata.mode() & WRITABLE_BY_OTHERS == 0
}

fn user() -> u32 {
    // SAFETY: it only reads an id of the process.
    unsafe { libc::geteuid() }
}

fn permit(is_allowed: bool) -> io::Result<()> {
    if is_allowed { Ok(()) } else { Err(ErrorKind::PermissionDenied.into()) }
}
