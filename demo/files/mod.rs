//! The user's files. They are read here, within a size limit, and remembered so that no output
//! replaces one.

mod output;
mod temporary;

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use crate::usage::wrong_call;
pub use output::Output;
pub use temporary::{Temporary, remove_temporaries};

/// The limit on shaders and scripts.
pub const MAX_SOURCE_BYTES: u64 = 256 << 20;

/// Reads a whole file. One that cannot be read is a wrong call.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let too_large = || io::Error::other(format!("it is larger than the limit of {limit} bytes"));
    let read = || {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        if length > limit {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length as usize)?;
        // A pipe or a device has no length to ask for.
        file.take(limit + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
    };
    protect(path);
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

/// Counts a file among the inputs, although it is read later or by another program.
pub fn protect(path: &Path) {
    if let Some(identity) = Identity::at(path) {
        inputs().entry(identity).or_insert_with(|| path.to_owned());
    }
}

/// Each with the name by which it was first met.
fn inputs() -> MutexGuard<'static, BTreeMap<Identity, PathBuf>> {
    static INPUTS: Mutex<BTreeMap<Identity, PathBuf>> = Mutex::new(BTreeMap::new());
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What all the names of a regular file have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    device: u64,
    inode: u64,
}

impl Identity {
    pub fn at(path: &Path) -> Option<Identity> {
        Identity::of(&path.metadata().ok()?)
    }

    fn of(file: &Metadata) -> Option<Identity> {
        file.is_file().then(|| Identity { device: file.dev(), inode: file.ino() })
    }
}
