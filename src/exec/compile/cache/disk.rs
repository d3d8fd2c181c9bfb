//! A folder with a file for each entry, which any number of processes share.
//!
//! A file is written once, and may be replaced but is never changed. Nothing is flushed: one that is
//! still being written, or that a power cut has left, fails authentication. A file's time of
//! modification is when it was last used.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::hash::{Hash, Hasher};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ledger::{BLOCK_BYTES, Ledger, blocks_in};
use super::{Key, Keyring, entry};
use crate::host::fork::StaticMutex;
use crate::host::private_files;

const SUFFIX: &str = ".softlane";
/// A larger file is neither written nor read.
pub(super) const MAX_ENTRY_BYTES: u64 = 64 << 20;
/// An eviction frees one part in this many, so that the next scan is many writes away.
const FREED_FRACTION: u64 = 8;

#[derive(Debug)]
pub struct Disk {
    folder: PathBuf,
    max_blocks: u64,
    keyring: &'static Keyring,
}

impl Disk {
    /// Touches no file. `folder` is absolute, and is made when the first entry is stored. It is kept
    /// for good, like the routines that use it.
    pub fn shared(folder: PathBuf, max_bytes: u64, keyring: &'static Keyring) -> &'static Self {
        static ALL: StaticMutex<Vec<&Disk>> = StaticMutex::new(Vec::new());
        let (new, mut all) = (Self::new(folder, max_bytes, keyring), ALL.lock());
        let is_same = |old: &&Self| {
            (&old.folder, old.max_blocks) == (&new.folder, new.max_blocks)
                && std::ptr::eq(old.keyring, keyring)
        };
        all.iter().copied().find(is_same).unwrap_or_else(|| all.push_mut(Box::leak(Box::new(new))))
    }

    pub(super) fn new(folder: PathBuf, max_bytes: u64, keyring: &'static Keyring) -> Self {
        Self { folder, max_blocks: max_bytes / BLOCK_BYTES, keyring }
    }

    pub fn load<T: DeserializeOwned>(&self, key: &Key) -> Option<T> {
        let bytes = self.read(key).ok()?;
        entry::deserialize(entry::open(self.keyring.lasting()?, key, &bytes)?)
    }

    /// Stores `value` if that is possible.
    pub fn store(&self, key: &Key, value: &impl Serialize) {
        let _ = self.write(key, || entry::serialize(value));
    }

    pub(super) fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(format!("{key}{SUFFIX}"))
    }

    fn read(&self, key: &Key) -> io::Result<Vec<u8>> {
        let (file, metadata) = private_files::open(&self.path(key), OpenOptions::new().read(true))?;
        private_files::check_folder(&self.folder)?;
        if metadata.len() > MAX_ENTRY_BYTES {
            return Err(ErrorKind::FileTooLarge.into());
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(metadata.len() as usize)?;
        (&file).take(metadata.len()).read_to_end(&mut bytes)?;
        // On a read-only file system, the entry is good all the same.
        let _ = file.set_modified(SystemTime::now());
        Ok(bytes)
    }

    fn write(&self, key: &Key, contents: impl FnOnce() -> Vec<u8>) -> io::Result<()> {
        private_files::make_folder(&self.folder)?;
        let secret = self.keyring.lasting().ok_or(ErrorKind::PermissionDenied)?;
        let (ledger, used) = Ledger::open(&self.folder)?;
        let entry = entry::seal(secret, key, &contents());
        let (bytes, blocks) = (entry.len() as u64, blocks_in(entry.len() as u64));
        if bytes > MAX_ENTRY_BYTES || blocks > self.blocks_after_eviction() {
            return Err(ErrorKind::FileTooLarge.into());
        }
        private_files::check_size(bytes.max(used + blocks))?;
        // It is counted first, so that what a killed process leaves is counted too.
        ledger.add(blocks)?;
        let written = create_or_replace(&self.path(key), &entry);
        // An empty ledger may have been deleted from a folder that is full.
        if used == 0 || used + blocks > self.max_blocks {
            ledger.recount(|| self.evict(used + blocks))?;
        }
        written
    }

    /// Deletes the entries that were used least recently, and returns the blocks that are left.
    fn evict(&self, estimate: u64) -> io::Result<u64> {
        let mut files: Vec<_> = fs::read_dir(&self.folder)?
            .filter_map(|file| {
                let file = file.ok().filter(|file| is_entry_name(&file.file_name()))?;
                let metadata = file.metadata().ok()?;
                (metadata.is_file() && private_files::is_own(&metadata))
                    .then(|| (metadata.modified().ok(), blocks_in(metadata.len()), file.path()))
            })
            .collect();
        let mut blocks: u64 = files.iter().map(|file| file.1).sum();
        if blocks.max(estimate) <= self.max_blocks {
            return Ok(blocks);
        }
        files.sort_unstable();
        for (_, freed, path) in files {
            if blocks <= self.blocks_after_eviction() {
                break;
            }
            match fs::remove_file(path) {
                Err(error) if error.kind() != ErrorKind::NotFound => {}
                _ => blocks -= freed,
            }
        }
        Ok(blocks)
    }

    fn blocks_after_eviction(&self) -> u64 {
        self.max_blocks - self.max_blocks / FREED_FRACTION
    }
}

/// [`Disk::shared`] makes only one of each.
impl PartialEq for Disk {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Disk {}

impl Hash for Disk {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::ptr::hash(self, hasher);
    }
}

/// A new entry gets its name at once, since renaming costs a good part of what writing does.
fn create_or_replace(path: &Path, entry: &[u8]) -> io::Result<()> {
    match private_files::write_new(path, entry) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            private_files::write_whole(path, entry, |whole| fs::rename(whole, path))
        }
        written => written,
    }
}

/// Whether it is the name of an entry, whole or not. The folder may hold the user's files as well.
fn is_entry_name(name: &OsStr) -> bool {
    let stem = name.to_str().and_then(|name| name.strip_suffix(SUFFIX)?.split('.').next());
    stem.is_some_and(|key| {
        key.len() == 2 * Key::BYTES && key.bytes().all(|c| c.is_ascii_hexdigit())
    })
}
