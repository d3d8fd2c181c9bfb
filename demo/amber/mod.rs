//! AmberScript, the test format of google/amber and the Vulkan CTS.
//!
//! Where Amber's documentation and its program differ, scripts were written against the program,
//! so that is what is followed.

mod element;
mod execute;
mod expect;
mod lexer;
mod parse;
mod probe;
mod script;
mod shader;

use std::path::Path;

pub use parse::parse;

use crate::files;
use crate::source::SpirvVersion;
use crate::vulkan::{Driver, Unsupported};

/// Why a script did not pass.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The script needs something that the device or this runner lacks.
    #[error("needs {0}")]
    Missing(String),
    #[error("line {line}: {message}")]
    Line { line: usize, message: String },
    #[error("{0:#}")]
    Other(#[from] anyhow::Error),
}

type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    fn at(line: usize, message: impl std::fmt::Display) -> Error {
        Error::Line { line, message: format!("{message:#}") }
    }

    /// What the device lacks is a reason to skip, and anything else a failure.
    fn of_device(line: usize, error: anyhow::Error) -> Error {
        match error.downcast_ref() {
            Some(Unsupported(what)) => Error::missing(what),
            None => Error::at(line, error),
        }
    }

    fn missing(feature: &str) -> Error {
        Error::Missing(feature.to_owned())
    }
}

/// Runs the script at `path`. `version` is for shaders that name no target environment.
/// If it passes, `inspect` gets the name and the last contents of each buffer. Gives the number of
/// expectations that held.
pub fn run(
    path: &Path,
    driver: &Driver,
    version: SpirvVersion,
    inspect: impl FnMut(&str, &[u8]),
) -> Result<u64> {
    let script = parse(&files::read_text(path)?, path)?;
    execute::execute(script, driver, version, inspect)
}
