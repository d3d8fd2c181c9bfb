//! Finds a shader's source for gdb, which reads it only from files.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

use crate::host::private_files;
use crate::llvm_wrap::Line;
use crate::spirv_parse::{SourceLine, Sources};

/// A `#line` directive can ask for any number, and the file would have to be that long.
const MAX_LINES: u32 = 1 << 20;
/// A larger file is not read to see whether it is the source.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// The files that a module names. Dropping it deletes those that were written from the module.
#[derive(Default)]
pub struct SourceFiles {
    /// The index in `paths` of each name.
    indices: BTreeMap<String, usize>,
    paths: Vec<PathBuf>,
    folders: Vec<TempDir>,
}

impl SourceFiles {
    pub fn locate(&mut self, embedded: &Sources, SourceLine { file, number }: SourceLine) -> Line {
        let file = self.indices.get(&file).copied().unwrap_or_else(|| {
            let path = self.find(&file, embedded.file(&file).unwrap_or(&BTreeMap::new()));
            self.paths.push(path);
            *self.indices.entry(file).or_insert(self.paths.len() - 1)
        });
        Line { file, number }
    }

    /// By [`Line::file`].
    pub fn paths(&self) -> Vec<PathBuf> {
        self.paths.clone()
    }

    /// The user's own file comes first, as an editor's breakpoints name that.
    fn find(&mut self, name: &str, embedded: &BTreeMap<u32, String>) -> PathBuf {
        let name = Path::new(name);
        match std::path::absolute(name) {
            Ok(path) if agrees(&path, embedded) => path,
            // gdb looks for it in the folders that its `directory` command was given.
            Ok(_) if embedded.is_empty() => name.into(),
            _ => self.write(name, embedded).unwrap_or_else(|_| inside(name)),
        }
    }

    fn write(&mut self, name: &Path, lines: &BTreeMap<u32, String>) -> io::Result<PathBuf> {
        let count = lines.range(..=MAX_LINES).next_back().map_or(0, |(&number, _)| number);
        let line = |number| [lines.get(&number).map_or("", String::as_str), "\n"];
        let text: String = (1..=count).flat_map(line).collect();
        private_files::check_size(text.len() as u64)?;

        let private = Permissions::from_mode(private_files::FOLDER_MODE);
        let folder = tempfile::Builder::new().prefix("softlane-").permissions(private).tempdir()?;
        let path = folder.path().join(inside(name));
        fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
        fs::write(&path, text)?;
        self.folders.push(folder);
        Ok(path)
    }
}

/// Whether there is a file, and its lines are those that the module has.
fn agrees(path: &Path, embedded: &BTreeMap<u32, String>) -> bool {
    let is_plain = fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES);
    let Some(bytes) = is_plain.then(|| fs::read(path).ok()).flatten() else { return false };
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.lines().collect();
    // Tools put comments and directives of their own before the text.
    let is_code = |line: &str| !line.is_empty() && !line.starts_with(['#', '/', '\u{FEFF}']);
    embedded.iter().filter(|(_, line)| is_code(line.trim())).all(|(&number, line)| {
        lines.get((number as usize).wrapping_sub(1)).is_some_and(|own| own.trim() == line.trim())
    })
}

/// A path that ends as `name` does, but cannot leave the folder that it is joined to.
fn inside(name: &Path) -> PathBuf {
    let path: PathBuf =
        name.components().filter(|part| matches!(part, Component::Normal(_))).collect();
    if path.as_os_str().is_empty() { "shader".into() } else { path }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn embedded_text_is_written_inside_its_folder_and_goes_with_it() {
        let text = BTreeMap::from([(2, "two".into()), (u32::MAX, "far".into())]);
        let mut files = SourceFiles::default();
        let path = files.find("/../../shaders/absent.comp", &text);
        assert_eq!(path, files.folders[0].path().join("shaders/absent.comp"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "\ntwo\n");

        let name = path.to_str().unwrap();
        assert_eq!(files.find(name, &BTreeMap::from([(2, "two".into())])), path);
        assert_ne!(files.find(name, &BTreeMap::from([(2, "edited".into())])), path);
        drop(files);
        assert!(!path.exists());
    }
}
