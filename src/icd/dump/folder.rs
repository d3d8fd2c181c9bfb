//! The folder that is dumped to. Its files are whole, private, and limited in number and size.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::{fmt, fs};

use crate::check::module_hash;
use crate::host::fork::{NoFork, StaticMutex};

/// What one process may write.
const MAX_FILES: usize = 10_000;
const MAX_BYTES: usize = 1 << 30;

pub struct Folder {
    path: PathBuf,
    pub wants_pictures: bool,
}

/// What this process has written. Programs make many instances, so it is not theirs to count.
struct DumpLedger {
    /// The size of each file.
    files: BTreeMap<PathBuf, usize>,
    has_warned: bool,
}

static LEDGER: StaticMutex<DumpLedger> =
    StaticMutex::new(DumpLedger { files: BTreeMap::new(), has_warned: false });

impl Folder {
    /// The folder itself is made only when there is something to save.
    pub fn new(path: PathBuf, wants_pictures: bool) -> Self {
        Self { path, wants_pictures }
    }

    pub fn save_module(&self, spirv: &[u8]) {
        self.save(&format!("{}.spv", module_hash(spirv)), spirv);
    }

    /// A name stands for its contents, so a file that has been saved is left alone.
    pub(super) fn save(&self, name: &str, bytes: &[u8]) {
        let (path, mut ledger) = (self.path.join(name), LEDGER.lock());
        if !ledger.files.contains_key(&path) {
            self.write(&mut ledger, path, bytes);
        }
    }

    pub(super) fn replace(&self, name: &str, bytes: &[u8]) {
        self.write(&mut LEDGER.lock(), self.path.join(name), bytes);
    }

    /// A failure is said once, and does not affect the program.
    fn write(&self, ledger: &mut DumpLedger, path: PathBuf, bytes: &[u8]) {
        let write = || {
            if !ledger.has_room(&path, bytes.len()) {
                let limit = format!("{MAX_FILES} files or {} MiB", MAX_BYTES >> 20);
                return Err(io::Error::other(format!("a process may save only {limit}")));
            }
            fs::create_dir_all(&self.path)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
            file.write_all(bytes)?;
            Ok(file.persist(&path)?)
        };
        match write() {
            Ok(_) => drop(ledger.files.insert(path, bytes.len())),
            Err(_) if std::mem::replace(&mut ledger.has_warned, true) => {}
            Err(error) => warn(format_args!("cannot save {}: {error}", path.display())),
        }
    }
}

impl DumpLedger {
    fn has_room(&self, path: &PathBuf, bytes: usize) -> bool {
        let others = self.files.iter().filter(|(other, _)| *other != path).map(|(_, size)| size);
        others.clone().count() < MAX_FILES && others.sum::<usize>() + bytes <= MAX_BYTES
    }
}

/// A file name that follows from the contents alone, so every process picks the same.
pub(super) fn name_of(contents: &[u8]) -> String {
    blake3::hash(contents).to_hex()[..16].into()
}

/// A warning does not go to debug messengers, since the program has done nothing wrong.
pub(super) fn warn(message: fmt::Arguments) {
    let _no_fork = NoFork::enter();
    let _ = io::stderr().write_all(format!("softlane: SOFTLANE_DUMP: {message}\n").as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limits_count_a_replaced_file_once() {
        let ledger = |count: usize, size| DumpLedger {
            files: (0..count).map(|index| (index.to_string().into(), size)).collect(),
            has_warned: false,
        };
        let (old, new) = (&"0".into(), &"new".into());
        assert!(ledger(MAX_FILES - 1, 1).has_room(new, 1));
        assert!(!ledger(MAX_FILES, 1).has_room(new, 1) && ledger(MAX_FILES, 1).has_room(old, 2));
        assert!(!ledger(1, MAX_BYTES).has_room(new, 1) && ledger(1, 9).has_room(old, MAX_BYTES));
    }
}
