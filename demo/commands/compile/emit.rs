//! What `--emit` can write, and where it goes.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use softlane::aot;
use softlane::reflect::EntryPoint;

use super::Args;
use crate::files::{self, Output};
use crate::usage::wrong_call;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Emit {
    /// The module as SPIR-V assembly, or as a binary if the output ends in .spv
    Spirv,
    /// Softlane's IR for one invocation
    Ir,
    /// Vector LLVM IR, before LLVM's passes
    Llvm,
    /// LLVM IR after them
    LlvmOpt,
    /// LLVM bitcode
    Bc,
    /// Assembly
    Asm,
    /// An object file
    Obj,
}

impl Emit {
    /// `None` for what needs no compiler.
    pub fn stage(self) -> Option<aot::Emit> {
        self.facts().0
    }

    /// The compiler's stage, and the extension of its files.
    fn facts(self) -> (Option<aot::Emit>, &'static str) {
        match self {
            Emit::Spirv => (None, "spvasm"),
            Emit::Ir => (Some(aot::Emit::Ir), "ir"),
            Emit::Llvm => (Some(aot::Emit::Llvm), "ll"),
            Emit::LlvmOpt => (Some(aot::Emit::LlvmOpt), "opt.ll"),
            Emit::Bc => (Some(aot::Emit::Bitcode), "bc"),
            Emit::Asm => (Some(aot::Emit::Assembly), "s"),
            Emit::Obj => (Some(aot::Emit::Object), "o"),
        }
    }
}

pub enum Destination {
    Nowhere,
    StandardOutput { is_text: bool },
    File(PathBuf),
    Folder { folder: PathBuf, extension: &'static str },
}

impl Destination {
    pub fn new(args: &Args) -> Result<Destination> {
        let Some(emit) = args.emit else { return Ok(Destination::Nowhere) };
        let folder = |folder: &Path| Destination::Folder {
            folder: folder.to_owned(),
            extension: emit.facts().1,
        };
        let is_text = !matches!(emit, Emit::Bc | Emit::Obj);
        let destination = match args.output.as_deref() {
            None if !is_text => folder(Path::new(".")),
            None => Destination::StandardOutput { is_text },
            Some(path) if path == Path::new("-") || path == Path::new("/dev/stdout") => {
                Destination::StandardOutput { is_text }
            }
            Some(path) if path.is_dir() || path.to_string_lossy().ends_with('/') => {
                std::fs::create_dir_all(path)
                    .with_context(|| format!("cannot make {}", path.display()))?;
                folder(path)
            }
            Some(path) => Destination::File(path.to_owned()),
        };
        if args.json && destination.is_standard_output() {
            return Err(wrong_call!(
                "--json and --emit cannot share standard output; add --output"
            ));
        }
        if args.files.len() > 1 {
            destination.check_takes_several()?;
        }
        Ok(destination)
    }

    pub fn is_standard_output(&self) -> bool {
        matches!(self, Destination::StandardOutput { .. })
    }

    pub fn wants_binary_spirv(&self) -> bool {
        matches!(self, Destination::File(path) if files::extension(path) == "spv")
    }

    pub fn check_takes_several(&self) -> Result<()> {
        match self {
            Destination::File(path) => Err(wrong_call!(
                "there are several outputs, so --output must be a folder, such as {}/",
                path.with_extension("").display()
            )),
            _ => Ok(()),
        }
    }

    /// Writes what was made from `source`, or from one of its several entry points.
    pub fn write(
        &self,
        source: &Path,
        entry: Option<&EntryPoint>,
        bytes: &[u8],
        out: &mut dyn Write,
    ) -> Result<()> {
        match self {
            Destination::Nowhere => Ok(()),
            Destination::StandardOutput { is_text: true } => Ok(out.write_all(bytes)?),
            Destination::StandardOutput { .. } => Output::new(Path::new("-"))?.write(bytes),
            Destination::File(path) => Output::new(path)?.write(bytes),
            Destination::Folder { folder, extension } => {
                let mut name = source.file_stem().unwrap_or_default().to_owned();
                if let Some(entry) = entry {
                    // An entry point's name may hold anything, a slash included.
                    name.push(format!(
                        ".{}",
                        entry.name.replace(|c: char| !c.is_alphanumeric(), "_")
                    ));
                }
                name.push(format!(".{extension}"));
                Output::new(&folder.join(name))?.write(bytes)
            }
        }
    }
}
