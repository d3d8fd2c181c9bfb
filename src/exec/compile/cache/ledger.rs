//! Counts the space that a cache takes, so that it need not be scanned to know when it is full.
//!
//! The count is the length of a file, with a byte for each block. Appending is atomic, so writers
//! need no lock, and there are no contents to be damaged. Each eviction makes the count exact again.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use crate::host::private_files;

pub(super) const FILE_NAME: &str = "usage.softlane";
/// The unit in which file systems commonly hand out space.
pub(super) const BLOCK_BYTES: u64 = 4096;

pub struct Ledger(File);

impl Ledger {
    /// Also returns the count.
    pub fn open(folder: &Path) -> io::Result<(Self, u64)> {
        let path = folder.join(FILE_NAME);
        let open = || private_files::open(&path, OpenOptions::new().append(true).create(true));
        let (file, metadata) = open().or_else(|_| fs::remove_file(&path).and_then(|()| open()))?;
        Ok((Self(file), metadata.len()))
    }

    fn blocks(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    pub fn add(&self, blocks: u64) -> io::Result<()> {
        (&self.0).write_all(&vec![0; blocks as usize])
    }

    /// Replaces the count with what `count` returns, unless somebody else is doing so already.
    pub fn recount(self, count: impl FnOnce() -> io::Result<u64>) -> io::Result<()> {
        // A file system without locks only makes two processes do the same work.
        if matches!(self.0.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Ok(());
        }
        let before = self.blocks()?;
        let result = count().and_then(|counted| {
            let blocks = counted + self.blocks()?.saturating_sub(before);
            private_files::check_size(blocks)?;
            self.0.set_len(blocks)
        });
        // Closing would not be enough, if a child of `fork` had a copy of the descriptor.
        result.and(self.0.unlock())
    }
}

pub fn blocks_in(bytes: u64) -> u64 {
    bytes.div_ceil(BLOCK_BYTES).max(1)
}
