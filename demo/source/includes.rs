//! The files that a shader includes. They are inputs too, and may be saved in any way that the
//! shader itself may, but glslang reads them as they are.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::files::{self, MAX_SOURCE_BYTES};

/// Gives the text to compile in the folder `scratch`. If any included file needs decoding, it
/// includes copies that are made there.
pub fn prepare(text: &str, folders: &[&Path], scratch: &Path) -> Result<String> {
    let mut found = Vec::new();
    let folders: Vec<_> = folders.iter().map(std::path::absolute).collect::<Result<_, _>>()?;
    let redirected = redirect(text, &folders, &mut found);
    let (mut copies, mut needs_copies) = (Vec::new(), false);
    while let Some(Included { path, folders, .. }) = found.get(copies.len()).cloned() {
        let bytes = files::read(&path, MAX_SOURCE_BYTES)?;
        let text = files::decode(&bytes);
        needs_copies |= text.lines().ne(String::from_utf8_lossy(&bytes).lines());
        // Messages name the file itself.
        let name = path.to_string_lossy().replace(['"', '\n'], "_");
        copies.push(format!("#line 1 \"{name}\"\n{}", redirect(&text, &folders, &mut found)));
    }
    if !needs_copies {
        return Ok(text.to_owned());
    }
    for (index, copy) in copies.iter().enumerate() {
        fs::write(scratch.join(copy_name(index)), copy).context("cannot write a temporary file")?;
    }
    Ok(redirected)
}

#[derive(Clone)]
struct Included {
    path: PathBuf,
    real_path: PathBuf,
    /// Where its own includes are looked for: beside it, and then where it was.
    folders: Vec<PathBuf>,
}

/// Makes each `#include` name a copy, and adds the files that are new to `found`.
fn redirect(text: &str, folders: &[PathBuf], found: &mut Vec<Included>) -> String {
    let mut redirect_line = |line: &str| {
        let directive = line.trim_start().strip_prefix('#')?.trim_start();
        let quoted = directive.strip_prefix("include")?.trim_start().strip_prefix('"')?;
        let (name, rest) = quoted.split_once('"')?;
        let mut paths = folders.iter().map(|folder| folder.join(name.replace('\\', "/")));
        let path = paths.find(|path| path.is_file())?;
        let real_path = path.canonicalize().ok()?;
        let index = found.iter().position(|it| it.real_path == real_path).unwrap_or_else(|| {
            let folders = [&[files::folder_of(&path).to_owned()], folders].concat();
            found.push(Included { path, real_path, folders });
            found.len() - 1
        });
        Some(format!("#include \"{}\"{rest}", copy_name(index)))
    };
    text.lines().map(|line| redirect_line(line).unwrap_or_else(|| line.to_owned()) + "\n").collect()
}

fn copy_name(index: usize) -> String {
    format!("included-{index}")
}
