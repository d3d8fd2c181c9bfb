//! `softlane inspect`: what a module offers and needs.

mod json;
mod text;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use softlane::reflect::{self, SpecConstant};

use crate::module::{self, Module};
use crate::scalar::Scalar;

const AFTER_HELP: &str = "\
Examples:
  softlane inspect blur.spv
  softlane inspect tiles.comp --spec TILE=32
  softlane inspect blur.spv --json | jq '.entry_points[].runnable'";

/// Show a module's entry points, bindings, layouts and constants, and whether Softlane can run it
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// SPIR-V, or source as for `run`
    file: PathBuf,
    #[command(flatten)]
    module: module::Options,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, out: &mut dyn Write) -> Result<ExitCode> {
    let module = Module::load(&args.file, &args.module)?;
    let entry_points: Vec<_> =
        module.entry_points(&args.module.entry).map(|(_, entry)| entry).collect();
    if args.json {
        writeln!(out, "{:#}", json::module(&module.reflection, &entry_points))?;
    } else {
        text::module(&module.reflection, &entry_points, out)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A constant's default, as `--spec` would take it.
fn default_value(constant: &SpecConstant) -> String {
    let scalar = Scalar::from(constant.ty);
    match (constant.ty, scalar.load(&constant.default)) {
        (reflect::Scalar::Bool, value) => (value.to_f64() != 0.0).to_string(),
        (_, value) => scalar.display(value),
    }
}

/// The type inside any arrays, and the strides of those from the outside in.
fn innermost(mut ty: &reflect::Type) -> (&reflect::Type, Vec<u32>) {
    let mut strides = Vec::new();
    while let reflect::Type::Array { element, stride, .. } = ty {
        strides.push(*stride);
        ty = element;
    }
    (ty, strides)
}
