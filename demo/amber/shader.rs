//! Compiles a script's shaders to SPIR-V.

use std::fs;

use anyhow::Context;

use super::script::{Code, Script, Shader};
use super::{Error, Result};
use crate::files::{self, Temporary};
use crate::source::{Source, SpirvVersion};

/// The SPIR-V of each of the script's shaders, in order.
pub fn compile_all(script: &Script, mut default: SpirvVersion) -> Result<Vec<Vec<u8>>> {
    // The CTS picks the version in C++, and this extension is the script's only trace of that.
    if script.extensions.iter().any(|name| name == "VK_KHR_spirv_1_4") {
        default = default.max(SpirvVersion { minor: 4 });
    }
    let virtual_files = write_virtual_files(script).context("cannot write the virtual files")?;
    let compile = |shader: &Shader| match &shader.code {
        Code::Spirv(spirv) => Ok(spirv.clone()),
        Code::Text { language, path, text } => Source {
            text: &text.item,
            language: *language,
            path,
            first_line: text.line,
            include_folders: &[virtual_files.path(), files::folder_of(path)],
            version: shader.version.unwrap_or(default),
        }
        .compile()
        .map_err(|error| Error::at(shader.line, error)),
    };
    script.shaders.iter().map(compile).collect()
}

/// Puts the virtual files where `#include` can find them.
fn write_virtual_files(script: &Script) -> anyhow::Result<Temporary> {
    let folder = Temporary::folder()?;
    for (name, text) in &script.virtual_files {
        let path = folder.path().join(name);
        fs::create_dir_all(files::folder_of(&path))?;
        fs::write(path, &text.item)?;
    }
    Ok(folder)
}
