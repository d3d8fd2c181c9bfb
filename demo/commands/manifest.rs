//! `softlane manifest`: the file by which the Vulkan loader finds the driver's library.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::files::{self, Output};
use crate::vulkan::instance_version;

const LIBRARY: &str = "libsoftlane.so";
const MANIFEST: &str = "softlane_icd.json";
const MAX_MANIFEST_BYTES: u64 = 1 << 20;

const AFTER_HELP: &str = "\
Examples:
  VK_DRIVER_FILES=$(softlane manifest) vulkaninfo --summary
  softlane manifest --output ~/.local/share/vulkan/icd.d/softlane_icd.json";

/// Print the path of a Vulkan loader manifest for the driver
///
/// The manifest is written if need be. It names libsoftlane.so, which must be beside this command
/// or in ../lib.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Write the manifest here
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The path of the library to name in it, for packaging
    #[arg(long, value_name = "PATH", requires = "output")]
    library: Option<PathBuf>,
}

pub fn main(args: &Args, out: &mut dyn Write) -> Result<ExitCode> {
    let path = match &args.output {
        None => ensure()?,
        Some(path) => {
            let library = match &args.library {
                Some(library) => std::path::absolute(library)?,
                None => own_library()?,
            };
            files::protect(&library);
            let output = Output::new(path)?;
            output.write(contents(&library)?.as_bytes())?;
            if output.is_stream() {
                return Ok(ExitCode::SUCCESS);
            }
            std::path::absolute(path)?
        }
    };
    writeln!(out, "{}", path.display())?;
    Ok(ExitCode::SUCCESS)
}

/// The path of a manifest that is up to date.
pub fn ensure() -> Result<PathBuf> {
    let folder = own_folder()?;
    let library = find_library(&folder)?;
    let contents = contents(&library)?;
    let installed = folder.with_file_name("share").join("vulkan/icd.d").join(MANIFEST);
    let beside = folder.join(MANIFEST);
    let is_current = |path: &Path| fs::read_to_string(path).is_ok_and(|old| old == contents);
    let update = |path: &Path| {
        if is_current(path) { Ok(()) } else { Output::new(path)?.write(contents.as_bytes()) }
    };
    // A relocatable one names the library by a relative path. The loader cannot take a colon.
    let real_path = |path: PathBuf| path.canonicalize().ok();
    let named = library_of(&installed).ok().and_then(real_path);
    if named.is_some()
        && named == real_path(library.clone())
        && env::join_paths([&installed]).is_ok()
    {
        return Ok(installed);
    }
    // A build folder is a fine place for it, and an installation's bin is not.
    if library.starts_with(&folder) && update(&beside).is_ok() {
        return Ok(beside);
    }
    let cached = cache_path(&library)?;
    update(&cached).map(|()| cached)
}

/// The library that belongs to this command.
pub fn own_library() -> Result<PathBuf> {
    find_library(&own_folder()?)
}

/// The library that any driver's manifest names: a path, or a name for the dynamic linker to find.
pub fn library_of(manifest: &Path) -> Result<PathBuf> {
    // Opening a pipe could take for ever.
    ensure!(manifest.metadata().context("cannot read it")?.is_file(), "it is not a file");
    let text = files::decode(&files::read(manifest, MAX_MANIFEST_BYTES)?);
    let json: Value = serde_json::from_str(&text).context("it is not JSON")?;
    let library = json["ICD"]["library_path"].as_str().filter(|path| !path.is_empty());
    let library = library.context("it has no ICD.library_path")?;
    Ok(if library.contains('/') {
        files::folder_of(manifest).join(library)
    } else {
        library.into()
    })
}

fn own_folder() -> Result<PathBuf> {
    let command = env::current_exe().context("cannot find this command's own path")?;
    Ok(files::folder_of(&command).to_owned())
}

fn find_library(folder: &Path) -> Result<PathBuf> {
    let existing = |folder: PathBuf| {
        let library = folder.join(LIBRARY);
        Some((library.metadata().ok()?.modified().ok()?, library))
    };
    // `cargo test` and `cargo run` rebuild the one in deps, and leave the one beside it stale.
    let built = [folder.join("deps"), folder.to_owned()].into_iter().filter_map(existing);
    // The .deb has the second.
    let mut installed = ["lib", "lib/softlane"].into_iter().map(|name| folder.with_file_name(name));
    let found = built.max_by_key(|found| found.0).or_else(|| installed.find_map(existing));
    found.map(|(_, library)| library).with_context(|| {
        format!(
            "{LIBRARY} is not in {} or in ../lib. `cargo install` installs only the command; to \
             give other programs the driver, run `make install` in Softlane's source",
            folder.display()
        )
    })
}

fn contents(library: &Path) -> Result<String> {
    let library = library.to_str().context("the library's path is not UTF-8, as JSON must be")?;
    // SAFETY: the driver is part of this command, and is built from the same source as the library.
    let [major, minor, patch] = unsafe { instance_version(softlane::get_instance_proc_addr) }?;
    let manifest = json!({
        "file_format_version": "1.0.0",
        "ICD": {"library_path": library, "api_version": format!("{major}.{minor}.{patch}")},
    });
    Ok(format!("{manifest:#}\n"))
}

/// A path in the user's cache that differs for each copy of the library.
fn cache_path(library: &Path) -> Result<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = named.or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder =
        cache.context("there is nowhere to write a manifest; set XDG_CACHE_HOME")?.join("softlane");
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let mut hasher = DefaultHasher::new();
    library.hash(&mut hasher);
    Ok(folder.join(format!("{:016x}_{MANIFEST}", hasher.finish())))
}
