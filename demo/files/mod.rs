//! Reads the user's files within a size limit, and writes them whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::usage::wrong_call;

/// The limit on shaders and scripts.
pub const MAX_SOURCE_BYTES: u64 = 256 << 20;

/// Reads a whole file. One that cannot be read is a wrong call.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let too_large = || io::Error::other(format!("it is larger than the limit of {limit} bytes"));
    let read = || {
        let file = File::open(path)?;
        if file.metadata()?.len() > limit {
            return Err(too_large());
        }
        // A pipe or a device has no length to ask for.
        let mut bytes = Vec::new();
        file.take(limit + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
    };
    read().map_err(|error| wrong_call!("cannot read {}: {error}", path.display()))
}

/// Reads a text file: UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(decode(&read(path, MAX_SOURCE_BYTES)?))
}

/// Invalid bytes are replaced, since they are usually in a comment saved in a legacy encoding.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

/// The folder that holds `path`, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file's extension in lower case, or nothing.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Replaces a file in one step, so that a failure leaves the old one as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let existing = path.metadata().ok();
        if existing.as_ref().is_some_and(|file| !file.is_file()) {
            // A pipe or a device must be written to, not replaced.
            return fs::write(path, bytes);
        }
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        // The umask applies, as to any new file.
        let permissions = existing.map_or(Permissions::from_mode(0o666), |file| file.permissions());
        let mut builder = tempfile::Builder::new();
        let mut file = builder.permissions(permissions).tempfile_in(folder_of(&target))?;
        file.write_all(bytes)?;
        file.persist(target).map(drop).map_err(|failed| failed.error)
    };
    // Only the kind: the full error would name the temporary file.
    write()
        .map_err(|error| io::Error::from(error.kind()))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Refuses a path that cannot be written, before any time is spent on its contents.
pub fn check_output(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Err(wrong_call!("cannot write {}: it is a folder", path.display()));
    }
    if !folder_of(path).is_dir() {
        return Err(wrong_call!("cannot write {}: its folder does not exist", path.display()));
    }
    Ok(())
}
