//! Finds drivers' manifests as the Vulkan loader does, and says which of them it leaves out.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::files;

/// The first of these that is set replaces the search.
const OVERRIDES: [&str; 2] = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"];
const ADDITIONS: &str = "VK_ADD_DRIVER_FILES";
const SELECT: &str = "VK_LOADER_DRIVERS_SELECT";
const DISABLE: &str = "VK_LOADER_DRIVERS_DISABLE";

/// A loader's major, minor and patch version.
pub type Version = [u32; 3];

/// The loader's variables that not every version knows, with the first that does.
const INTRODUCED: [(&str, Version); 4] = [
    (OVERRIDES[0], [1, 3, 207]),
    (ADDITIONS, [1, 3, 207]),
    (SELECT, [1, 3, 234]),
    (DISABLE, [1, 3, 234]),
];

pub struct Candidate {
    pub manifest: PathBuf,
    /// The variable that names it, unless it is in a standard folder.
    pub named_by: Option<&'static str>,
    /// The variable that makes the loader leave it out.
    pub hidden_by: Option<&'static str>,
}

/// The search of one version of the loader, or of the newest.
pub struct Search(pub Option<Version>);

impl Search {
    /// In the loader's order, with those that it leaves out.
    pub fn candidates(&self) -> Vec<Candidate> {
        let named = [OVERRIDES[0], OVERRIDES[1], ADDITIONS].into_iter().flat_map(|variable| {
            let list = self.heeded(variable).unwrap_or_default();
            Vec::from_iter(paths(&list).map(|path| (path, Some(variable))))
        });
        let standard = folders().into_iter().filter(|folder| folder.is_dir());
        let overriding = self.overriding();
        let mut seen = HashSet::new();
        let mut candidates = Vec::new();
        for (path, named_by) in named.chain(standard.map(|folder| (folder, None))) {
            for manifest in manifests_at(path) {
                let overridden = overriding.filter(|_| named_by != overriding);
                let hidden_by = overridden.or_else(|| self.filter_against(&manifest));
                if seen.insert(manifest.clone()) {
                    candidates.push(Candidate { manifest, named_by, hidden_by });
                }
            }
        }
        candidates
    }

    /// The variable that replaces the search of the standard folders.
    pub fn overriding(&self) -> Option<&'static str> {
        OVERRIDES.into_iter().find(|variable| self.heeded(variable).is_some())
    }

    /// The variables that are set, but are newer than the loader.
    pub fn unheeded(&self) -> impl Iterator<Item = &'static str> {
        let variables = INTRODUCED.into_iter().map(|(variable, _)| variable);
        variables.filter(|variable| value(variable).is_some() && self.heeded(variable).is_none())
    }

    fn heeded(&self, variable: &str) -> Option<OsString> {
        let is_too_new = |&(name, since): &(&str, Version)| {
            name == variable && self.0.is_some_and(|v| v < since)
        };
        value(variable).filter(|_| !INTRODUCED.iter().any(is_too_new))
    }

    /// The filter that rejects a manifest. Being selected outweighs being disabled.
    fn filter_against(&self, manifest: &Path) -> Option<&'static str> {
        let name = manifest.file_name()?.to_string_lossy();
        let matches = |filter| Some(is_listed(&name, &self.heeded(filter)?.to_string_lossy()));
        match (matches(SELECT), matches(DISABLE)) {
            (Some(false), _) => Some(SELECT),
            (None, Some(true)) => Some(DISABLE),
            _ => None,
        }
    }
}

/// The standard folders of manifests, in the loader's order.
pub fn folders() -> Vec<PathBuf> {
    roots().map(|root| root.join("vulkan/icd.d")).collect()
}

/// The file with which newer loaders can be told to add drivers or to hide devices.
pub fn settings_file() -> Option<PathBuf> {
    let mut files =
        roots().map(|root| root.join("vulkan/loader_settings.d/vk_loader_settings.json"));
    files.find(|file| file.is_file())
}

fn roots() -> impl Iterator<Item = PathBuf> {
    let in_home = |folder| Some(Path::new(&value("HOME")?).join(folder).into_os_string());
    let lists = [
        value("XDG_CONFIG_HOME").or_else(|| in_home(".config")),
        value("XDG_CONFIG_DIRS").or(Some("/etc/xdg".into())),
        Some("/etc".into()),
        value("XDG_DATA_HOME").or_else(|| in_home(".local/share")),
        value("XDG_DATA_DIRS").or(Some("/usr/local/share:/usr/share".into())),
    ];
    lists.into_iter().flatten().flat_map(|list| Vec::from_iter(paths(&list)))
}

fn value(variable: &str) -> Option<OsString> {
    env::var_os(variable).filter(|value| !value.is_empty())
}

fn paths(list: &OsString) -> impl Iterator<Item = PathBuf> {
    env::split_paths(list).filter(|path| !path.as_os_str().is_empty())
}

/// The manifests in a folder, or else the path itself.
fn manifests_at(path: PathBuf) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(&path) else { return vec![path] };
    let mut found: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    found.retain(|file| files::extension(file) == "json");
    found.sort();
    found
}

/// Whether a name matches one of the loader's globs, which have a star only at their ends.
fn is_listed(name: &str, globs: &str) -> bool {
    let name = name.to_lowercase();
    globs.to_lowercase().split(',').any(|glob| {
        let text = glob.trim_matches('*');
        match (glob.starts_with('*'), glob.ends_with('*')) {
            (true, true) => name.contains(text),
            (true, false) => name.ends_with(text),
            (false, true) => name.starts_with(text),
            (false, false) => name == text || text == "~all~",
        }
    })
}
