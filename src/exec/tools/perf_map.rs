//! Tells perf the names of generated code, in the file where it looks for a JIT's symbols.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use crate::host::private_files;

/// perf has no use for more of a name.
const MAX_NAME_CHARACTERS: usize = 256;

/// perf looks nowhere else, whatever `TMPDIR` says.
pub fn path() -> PathBuf {
    format!("/tmp/perf-{}.map", std::process::id()).into()
}

/// Adds a line. Other JITs in the process append to the same file, so it is never truncated.
pub fn add(addresses: Range<usize>, name: &str) -> io::Result<()> {
    let line = line(addresses, name);
    let (mut file, metadata) =
        private_files::open(&path(), OpenOptions::new().append(true).create(true))?;
    private_files::check_size(metadata.len() + line.len() as u64)?;
    file.write_all(line.as_bytes())
}

fn line(addresses: Range<usize>, name: &str) -> String {
    let printable = |character: char| if character.is_control() { ' ' } else { character };
    let name: String = name.chars().take(MAX_NAME_CHARACTERS).map(printable).collect();
    // perf skips a line whose name has fewer than three bytes.
    format!("{:x} {:x} {name:3}\n", addresses.start, addresses.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_on_its_line() {
        assert_eq!(line(0x1000..0x1020, "a\n0 ff b\r\x1b[m"), "1000 20 a 0 ff b  [m\n");
    }
}
