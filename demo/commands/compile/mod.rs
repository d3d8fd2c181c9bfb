//! `softlane compile`: compiles entry points ahead of time, and says where the time goes.

mod emit;
mod report;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use softlane::aot;
use softlane::reflect::{self, EntryPoint};

use crate::files;
use crate::module::{self, Module};
use crate::usage::{self, WrongCall, wrong_call};
use emit::{Destination, Emit};

const AFTER_HELP: &str = "\
With no --output, text goes to standard output (and the report to standard error), and binary
files go to the current folder.

Examples:
  softlane compile shaders/*.spv
  softlane compile blur.comp --emit asm --cpu x86-64-v4
  softlane compile blur.spv --emit obj --target aarch64 -o blur.o
  softlane compile blur.spv --emit llvm-opt --passes sroa,instcombine";

/// Compile every entry point, and report code size, time, gathers and divergent branches
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// SPIR-V, or source as for `run`
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write out one stage of the compilation
    #[arg(long, value_name = "KIND")]
    emit: Option<Emit>,
    /// A file for it, or a folder if there are several
    #[arg(short, long, value_name = "PATH", requires = "emit")]
    output: Option<PathBuf>,
    /// Optimisation level, 0 to 3 [default: 2, as in the driver]
    #[arg(short = 'O', value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(0..=3))]
    level: Option<u8>,
    /// LLVM passes to run instead of the level's, as for `opt -passes`
    #[arg(long, value_name = "LIST")]
    passes: Option<String>,
    /// The CPU to compile for, by LLVM's name [default: this one]
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,
    /// The architecture to compile for [default: this one]
    #[arg(long, ignore_case = true)]
    target: Option<Target>,
    #[command(flatten)]
    module: module::Options,
    /// Print the reports as one JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    #[value(name = "x86-64", alias = "x86_64")]
    X86_64,
    #[value(name = "aarch64", alias = "arm64")]
    AArch64,
}

pub fn main(args: &Args, out: &mut dyn Write) -> Result<ExitCode> {
    args.files.iter().for_each(|file| files::protect(file));
    let destination = Destination::new(args)?;
    let mut compiler = Compiler { args, destination, out, records: Vec::new(), failed: false };
    for file in &args.files {
        let compiled = compiler.file(file);
        compiler.carry_on(file, None, compiled)?;
    }
    if args.json {
        writeln!(compiler.out, "{:#}", Value::Array(compiler.records))?;
    }
    Ok(if compiler.failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

struct Compiler<'a> {
    args: &'a Args,
    destination: Destination,
    out: &'a mut dyn Write,
    /// What `--json` prints at the end.
    records: Vec<Value>,
    failed: bool,
}

impl Compiler<'_> {
    /// Reports a shader's failure, so that the others still compile. A wrong call ends it all.
    fn carry_on(&mut self, file: &Path, entry: Option<&str>, result: Result<()>) -> Result<()> {
        let Err(error) = result else { return Ok(()) };
        if error.is::<WrongCall>() {
            return Err(error);
        }
        usage::report(&error);
        let (file, error) = (file.to_string_lossy(), format!("{error:#}"));
        self.records.push(json!({"file": file, "entry_point": entry, "error": error}));
        self.failed = true;
        Ok(())
    }

    fn file(&mut self, file: &Path) -> Result<()> {
        let options = &self.args.module;
        let spirv = module::read_spirv(file, &options.compilation)?;
        // This comes first, since a listing helps most with a module that is refused.
        if self.args.emit == Some(Emit::Spirv) && self.destination.wants_binary_spirv() {
            self.destination.write(file, None, &spirv, self.out)?;
        } else if self.args.emit == Some(Emit::Spirv) {
            let listing =
                reflect::disassemble(&spirv).with_context(|| file.display().to_string())?;
            self.destination.write(file, None, listing.as_bytes(), self.out)?;
        }
        let module = Module::new(file, spirv, options)?;
        let several = module.entry_points(&options.entry).count() > 1;
        if several && self.args.emit != Some(Emit::Spirv) {
            self.destination.check_takes_several()?;
        }
        for (index, entry) in module.entry_points(&options.entry) {
            let compiled = self.entry_point(file, &module, index, several.then_some(entry));
            self.carry_on(file, Some(&entry.name), compiled)?;
        }
        Ok(())
    }

    /// `named` is the entry point if its output needs a name of its own.
    fn entry_point(
        &mut self,
        file: &Path,
        module: &Module,
        index: usize,
        named: Option<&EntryPoint>,
    ) -> Result<()> {
        let entry = &module.reflection.entry_points[index];
        let options = self.options(module);
        let report = aot::compile(&module.spirv, index, &options).map_err(|error| {
            if error.is_bad_option() {
                wrong_call!("{error}")
            } else {
                anyhow::Error::new(error).context(file.display().to_string())
            }
        })?;
        if options.emit.is_some() {
            self.destination.write(file, named, &report.output, self.out)?;
        }
        if self.args.json {
            self.records.push(report::json(file, entry, &report));
        } else if self.destination.is_standard_output() {
            report::text(file, entry, &report, &mut io::stderr())?;
        } else {
            report::text(file, entry, &report, self.out)?;
        }
        Ok(())
    }

    fn options(&self, module: &Module) -> aot::Options {
        let args = self.args;
        let mut options = aot::Options::default();
        options.level = args.level.unwrap_or(options.level);
        options.passes.clone_from(&args.passes);
        options.cpu.clone_from(&args.cpu);
        options.target = args.target.map(|target| match target {
            Target::X86_64 => aot::Target::X86_64,
            Target::AArch64 => aot::Target::AArch64,
        });
        options.emit = args.emit.and_then(Emit::stage);
        options.specialization.clone_from(&module.specialization);
        options
    }
}
