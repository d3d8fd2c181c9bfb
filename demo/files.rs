//! Reading the user's files within a size limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Result;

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
