//! `softlane env`: the variables that `exec` sets, for those who set them themselves.

use std::env;
use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::{exec, manifest};
use crate::vulkan::select_driver;

const AFTER_HELP: &str = "\
Examples:
  eval \"$(softlane env)\"
  softlane env --format lines >> \"$GITHUB_ENV\"";

/// Print the variables that make Softlane the only Vulkan driver
///
/// They are those that `exec` would set or remove, in the present environment.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[arg(long, value_enum, default_value = "shell")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Commands for a POSIX shell
    Shell,
    /// An object, with null for a variable to remove
    Json,
    /// NAME=VALUE, with no value for a variable to remove
    Lines,
}

pub fn main(args: &Args, out: &mut dyn Write) -> Result<ExitCode> {
    let (mut text, mut object) = (String::new(), Map::new());
    for (name, value) in changes()? {
        let value = value.map(|it| it.into_string().ok().context("Softlane's path is not UTF-8"));
        match (args.format, value.transpose()?) {
            (Format::Json, value) => _ = object.insert(name.into(), value.into()),
            (Format::Shell, None) => text += &format!("unset {name}\n"),
            (Format::Shell, Some(value)) => {
                text += &format!("export {name}={}\n", shlex::try_quote(&value)?)
            }
            (Format::Lines, value) => {
                let value = value.unwrap_or_default();
                ensure!(!value.contains(['\n', '\r']), "Softlane's path has a line break");
                text += &format!("{name}={value}\n");
            }
        }
    }
    match args.format {
        Format::Json => writeln!(out, "{:#}", Value::Object(object))?,
        _ => write!(out, "{text}")?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Each variable with its new value, or with none if it is to be removed.
pub fn changes() -> Result<Vec<(&'static str, Option<OsString>)>> {
    let is_set = |name: &str| env::var_os(name).is_some();
    let selection = select_driver(&manifest::ensure()?)?.into_iter();
    let consents = exec::settings().filter(|(name, _)| !is_set(name));
    Ok((selection.filter(|(name, value)| value.is_some() || is_set(name)))
        .chain(consents.map(|(name, value)| (name, Some(value.into()))))
        .collect())
}
