//! The files that reports go to. Several processes may share them.

use std::fs::{File, OpenOptions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::ShaderId;
use crate::host::fork::NoFork;

/// The digits of the largest count. Each count is padded to them, so that it can grow in place.
const COUNT_WIDTH: usize = 20;

#[derive(Default)]
pub struct Log {
    /// JSON Lines.
    records: Option<PathBuf>,
    /// Exists once there has been a report.
    flag: Option<PathBuf>,
    /// The folder for the modules that reports name.
    shaders: Option<PathBuf>,
}

/// Where a report's count is in the file.
pub struct Entry {
    offset: u64,
    /// What stands before the count, which shows that the file is still the same.
    record: String,
}

impl Log {
    /// Paths are fixed now, since the program may change its folder. The file of records is created.
    pub fn new(records: Option<&Path>, flag: Option<&Path>) -> io::Result<Self> {
        records.map(open).transpose()?;
        let [records, flag] = [records, flag].map(|path| path.map(std::path::absolute).transpose());
        Ok(Self { records: records?, flag: flag?, shaders: None })
    }

    /// The folder is created.
    pub fn saving_shaders_in(self, folder: Option<&Path>) -> io::Result<Self> {
        folder.map(std::fs::create_dir_all).transpose()?;
        Ok(Self { shaders: folder.map(std::path::absolute).transpose()?, ..self })
    }

    pub(super) fn save_shader(&self, shader: &ShaderId) {
        if let Some(folder) = &self.shaders {
            let path = folder.join(format!("{}.spv", shader.hash()));
            let mut file = complain(&path, tempfile::NamedTempFile::new_in(folder));
            let written =
                file.as_mut().and_then(|file| complain(&path, file.write_all(&shader.spirv)));
            if let Some(file) = written.and(file) {
                complain(&path, file.persist(&path).map_err(|failure| failure.error));
            }
        }
    }

    pub(super) fn raise_flag(&self) {
        self.flag.iter().for_each(|flag| _ = complain(flag, open(flag)));
    }

    /// Adds a line: the object `report`, with `count` as its last field.
    pub(super) fn append(&self, report: serde_json::Value, count: u64) -> Option<Entry> {
        let mut record = report.to_string();
        record.replace_range(record.len() - 1.., ",\"count\":");
        let line = format!("{record}{count:<COUNT_WIDTH$}}}\n");
        let path = self.records.as_ref()?;
        // One write to a file opened for appending keeps the line whole.
        let written =
            open(path).and_then(|mut file| file.write_all(line.as_bytes()).map(|()| file));
        let end = complain(path, written)?.stream_position().ok()?;
        Some(Entry { offset: end.checked_sub(line.len() as u64)?, record })
    }

    /// Rewrites a count in place, so that the file is right however the process ends. A pipe keeps
    /// the first count.
    pub(super) fn recount(&self, Entry { offset, record }: &Entry, count: u64) {
        let reopen = |path| OpenOptions::new().read(true).write(true).open(path).ok();
        let Some(file) = self.records.as_ref().and_then(reopen) else { return };
        let mut found = vec![0; record.len()];
        if file.read_exact_at(&mut found, *offset).is_ok() && found == record.as_bytes() {
            let digits = format!("{count:<COUNT_WIDTH$}");
            let _ = file.write_all_at(digits.as_bytes(), offset + record.len() as u64);
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).open(path)
}

/// Says that a file cannot be written. The report itself still goes to standard error.
fn complain<T>(path: &Path, result: io::Result<T>) -> Option<T> {
    let say = |error: &io::Error| {
        let _no_fork = NoFork::enter();
        let _ = writeln!(io::stderr(), "softlane: cannot write {}: {error}", path.display());
    };
    result.inspect_err(say).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_count_grows_in_place_between_the_lines_of_others() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let [ours, theirs] = [(); 2].map(|()| Log::new(Some(file.path()), None).unwrap());
        let entry = ours.append(json!({"text": "\"}\n"}), 9).unwrap();
        theirs.append(json!({"text": "b"}), 1);
        ours.recount(&entry, u64::MAX);
        let text = std::fs::read_to_string(file.path()).unwrap();
        let lines: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
        let expected =
            [json!({"text": "\"}\n", "count": u64::MAX}), json!({"text": "b", "count": 1})];
        assert_eq!(lines, expected);

        std::fs::write(file.path(), "x".repeat(100)).unwrap();
        ours.recount(&entry, 5);
        assert_eq!(std::fs::read_to_string(file.path()).unwrap(), "x".repeat(100));
    }
}
