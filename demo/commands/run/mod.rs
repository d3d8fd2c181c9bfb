//! `softlane run`: one dispatch of a compute shader, with data from the command line.

mod inputs;
mod outputs;
mod places;

use std::convert::Infallible;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use softlane::reflect::{self, EntryPoint};

use super::milliseconds;
use crate::module::{self, Module, assignment, list};
use crate::usage::wrong_call;
use crate::vulkan::{Buffer, ComputePipeline, Device, Driver, Stage};
use outputs::Outputs;
use places::Places;

const AFTER_HELP: &str = "\
NAME is a buffer's name in the shader, SET.BINDING, or one of its members: `params.scale`, or just
`scale`. An element of an array of buffers is `NAME[2]`. `softlane inspect` lists them all.

DATA is one of:
  1,2.5,0xff   every scalar, in the order of declaration; padding is added for you
  zeros:N      zeros, with N elements in the run-time array (just `zeros` if there is none)
  @in.npy      a NumPy array, converted to the shader's types
  @in.txt      numbers in a .txt, .csv, .tsv or .json file
  @in.bin      any other file, as raw bytes

Examples:
  softlane run double.comp -b values=1,2,3,4
  softlane run saxpy.spv -g 4096 -p a=2.5 -b x=@x.npy -b y=@y.npy -o y=out.npy --time
  softlane run sky.comp -g 80,60 -b 0.0=zeros:307200 -o 0.0=sky.png --size 640x480";

/// Run a compute shader, and print or save its buffers
///
/// With neither --print nor --save, every buffer that the shader can write is printed.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// SPIR-V, or source: .comp, .glsl, .hlsl (with glslangValidator) or .spvasm (with spirv-as)
    file: PathBuf,
    /// The number of workgroups
    #[arg(short, long, value_name = "X[,Y,Z]", default_value = "1", value_parser = groups)]
    groups: [u32; 3],
    /// Fill a buffer, or one of its members
    #[arg(short, long, value_name = "NAME=DATA", value_parser = assignment)]
    buffer: Vec<(String, String)>,
    /// Set a push constant, or all of them if there is no name
    #[arg(short, long, value_name = "[NAME=]DATA", value_parser = push, allow_hyphen_values = true)]
    push: Vec<(String, String)>,
    #[command(flatten)]
    module: module::Options,
    /// Print a buffer or a member, in full
    #[arg(long, value_name = "NAME")]
    print: Vec<String>,
    /// Save a buffer or a member as .npy, as .png, or else as raw bytes
    #[arg(short = 'o', long, value_name = "NAME=FILE", value_parser = assignment)]
    save: Vec<(String, String)>,
    /// The size of a PNG [default: that of the .npy input, else of the dispatch]
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = size)]
    size: Option<[u32; 2]>,
    /// Print the times to compile and to run
    #[arg(short, long)]
    time: bool,
    /// Print the values and the times as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    driver: Driver,
}

fn groups(text: &str) -> Result<[u32; 3], &'static str> {
    match *counts(text) {
        [x] => Ok([x, 1, 1]),
        [x, y] => Ok([x, y, 1]),
        [x, y, z] => Ok([x, y, z]),
        _ => Err("expected one to three counts, such as 64 or 8,8"),
    }
}

fn size(text: &str) -> Result<[u32; 2], &'static str> {
    counts(text).try_into().map_err(|_| "expected a width and a height, such as 640x480")
}

/// Empty if any is not a count.
fn counts(text: &str) -> Vec<u32> {
    let counts = text.split([',', 'x']).map(|count| count.trim().parse());
    counts.collect::<Result<_, _>>().unwrap_or_default()
}

fn push(text: &str) -> Result<(String, String), Infallible> {
    let named = assignment(text).ok().filter(|_| !text.starts_with('@'));
    Ok(named.unwrap_or_else(|| (String::new(), text.to_owned())))
}

pub fn main(args: &Args, out: &mut dyn Write) -> Result<ExitCode> {
    let module = Module::load(&args.file, &args.module)?;
    let out = &mut BufWriter::new(out);
    run(args, &module, out).with_context(|| args.file.display().to_string())?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn run(args: &Args, module: &Module, out: &mut dyn Write) -> Result<()> {
    let entry = entry_point(args, module)?;
    let names: Vec<_> = args.buffer.iter().map(|(name, _)| name.as_str()).collect();
    let (places, bindings) = Places::of_buffers(entry, &names)?;
    let inputs = inputs::fill(&places, "--buffer", &args.buffer)?;
    let mut push = inputs::fill(&Places::of_push_constants(entry), "--push", &args.push)?;
    let missing = [inputs.missing, push.missing].concat();
    if !missing.is_empty() {
        return Err(wrong_call!("the shader needs data for:\n  {}", missing.join("\n  ")));
    }
    let push = push.buffers.pop().unwrap_or_default().bytes;
    let workgroup = entry.workgroup_size.unwrap_or([1; 3]);
    let invocations = [0, 1].map(|axis| args.groups[axis].saturating_mul(workgroup[axis]));
    let outputs = Outputs::plan(args, &places, &inputs.buffers, invocations)?;

    let device = Device::open(&args.driver)?;
    device.check_groups(args.groups).map_err(|error| wrong_call!("--groups: {error}"))?;
    let buffers = inputs.buffers.into_iter().map(|input| Buffer::new(&device, &input.bytes));
    let mut buffers = buffers.collect::<Result<Vec<_>>>()?;
    let stage = Stage {
        spirv: &module.spirv,
        entry_point: &entry.name,
        specialization: &module.specialization,
        flags: Default::default(),
        subgroup_size: None,
    };
    let start = Instant::now();
    let pipeline = ComputePipeline::new(&device, &stage, &bindings, push.len())?;
    let compile_ms = milliseconds(start.elapsed());
    let run_ms = milliseconds(pipeline.dispatch(args.groups, &mut buffers, &push)?);

    outputs.save(&buffers)?;
    if args.json {
        write!(out, "{{\"values\": ")?;
        outputs.print_json(&buffers, out)?;
        if args.time {
            write!(out, ", \"compile_ms\": {compile_ms}, \"run_ms\": {run_ms}")?;
        }
        writeln!(out, "}}")?;
    } else {
        outputs.print(&buffers, out)?;
        if args.time {
            writeln!(out, "compiled in {compile_ms} ms, ran in {run_ms} ms")?;
        }
    }
    Ok(())
}

fn entry_point<'a>(args: &Args, module: &'a Module) -> Result<&'a EntryPoint> {
    let selected = module.entry_points(&args.module).map(|(_, entry)| entry);
    let (compute, others): (Vec<_>, Vec<_>) =
        selected.partition(|e| e.stage == reflect::Stage::Compute);
    match compute[..] {
        [entry] => match &entry.refusal {
            // Another driver may support what Softlane does not.
            Some(refusal) if args.driver.manifest.is_none() => Err(refusal.clone().into()),
            _ => Ok(entry),
        },
        [] => bail!("`run` needs a compute shader, not {}", list(others.iter().map(|e| e.stage))),
        _ => Err(wrong_call!("choose with --entry from {}", list(compute.iter().map(|e| &e.name)))),
    }
}
