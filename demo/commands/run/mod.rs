//! `softlane run`: one dispatch of a compute shader, with data from the command line.

mod outputs;

use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use ash::vk;
use softlane::reflect;

use super::compare::{self, Finished};
use super::{milliseconds, size};
use crate::check::Check;
use crate::module::{self, Module, assignment};
use crate::resources::{self, Resources};
use crate::usage::wrong_call;
use crate::vulkan::{ComputePipeline, Device, Driver, Program, Stage};
use outputs::Outputs;

const EXAMPLES: &str = "\
Examples:
  softlane run double.comp -b values=1,2,3,4
  softlane run saxpy.spv -g 4096 -p a=2.5 -b x=@x.npy -b y=@y.npy -o y=out.npy --time
  softlane run sky.comp -g 80,60 -b 0.0=zeros:307200 -o 0.0=sky.png --size 640x480
  softlane run blur.comp -g 80,60 -i photo=@in.png -i result=zeros:640x480 -o result=out.png
  softlane run path.comp -g 80,45 -b scene=@bunny.obj -i picture=zeros:640x360 -o picture=out.png
  softlane run scan.comp -g 4096 -b data=@in.npy --compare /usr/share/vulkan/icd.d/lvp_icd.x86_64.json";

/// Run a compute shader, and print or save its buffers and images
///
/// With neither --print nor --save, all that the shader can write is printed.
#[derive(clap::Args)]
#[command(after_help = format!("{}\n\n{EXAMPLES}", resources::HELP))]
pub struct Args {
    /// SPIR-V, or source: .comp, .glsl, .hlsl (with glslangValidator) or .spvasm (with spirv-as)
    file: PathBuf,
    /// The number of workgroups
    #[arg(short, long, value_name = "X[,Y,Z]", default_value = "1", value_parser = super::groups)]
    groups: [u32; 3],
    #[command(flatten)]
    resources: resources::Options,
    #[command(flatten)]
    module: module::Options,
    /// Print a buffer, a member or an image, in full
    #[arg(long, value_name = "NAME")]
    print: Vec<String>,
    /// Save a buffer, a member or an image as .npy, .png, .csv, .tsv, .txt or .json, or else as raw bytes
    #[arg(short = 'o', long, value_name = "NAME=FILE", value_parser = assignment)]
    save: Vec<(String, String)>,
    /// The size of a buffer's PNG [default: that of the .npy input, else of the dispatch]
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = size)]
    size: Option<[u32; 2]>,
    /// Print the times to compile and to run
    #[arg(short, long)]
    time: bool,
    /// Print the values and the times as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub check: Check,
    #[command(flatten)]
    driver: Driver,
    #[command(flatten)]
    compare: compare::Options,
}

pub fn main(args: &Args, out: &mut dyn Write) -> Result<ExitCode> {
    // SAFETY: no other thread exists yet.
    unsafe { args.compare.prepare_timing(args.time) };
    let module = Module::load(&args.file, &args.module)?;
    let out = &mut BufWriter::new(out);
    run(args, &module, out).with_context(|| args.file.display().to_string())?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn run(args: &Args, module: &Module, out: &mut dyn Write) -> Result<()> {
    let selected = module.entry_points(&args.module.entry).map(|(_, entry)| entry);
    let entry =
        module::only_entry_point(selected, reflect::Stage::Compute, "--entry", &args.driver)?;
    let mut resources = Resources::gather(&[entry], &args.resources)?;
    let workgroup = entry.workgroup_size.unwrap_or([1; 3]);
    let invocations = [0, 1].map(|axis| args.groups[axis].saturating_mul(workgroup[axis]));
    let outputs = Outputs::plan(args, &resources.places, &resources.inputs, invocations)?;
    let compared = outputs::compared(&resources.places, &resources.inputs);

    let stages = &[module.stage(entry, vk::ShaderStageFlags::COMPUTE)];
    let peers = args
        .compare
        .run_peers(compared, |device| dispatch(args, stages, &mut resources, device))?;
    let device = Device::open(&args.driver)?;
    let finished = dispatch(args, stages, &mut resources, &device)?;
    let comparison = peers.against(&args.driver, &device, &finished)?;
    let Finished { buffers, times } = finished;
    let [compile_ms, run_ms] = [times.compile, times.first_run].map(milliseconds);

    outputs.save(&buffers)?;
    if args.json {
        write!(out, "{{\"values\": ")?;
        outputs.print_json(&buffers, out)?;
        if args.time {
            write!(out, ", \"compile_ms\": {compile_ms}, \"run_ms\": {run_ms}")?;
        }
        if let Some(comparison) = comparison {
            write!(out, ", \"comparison\": {}", comparison.json())?;
        }
        writeln!(out, "}}")?;
    } else {
        outputs.print(&buffers, out)?;
        if args.time {
            writeln!(out, "compiled in {compile_ms} ms, ran in {run_ms} ms")?;
        }
        comparison.iter().try_for_each(|comparison| comparison.print(out))?;
    }
    Ok(())
}

fn dispatch<'d>(
    args: &Args,
    stages: &[Stage],
    resources: &mut Resources,
    device: &'d Device,
) -> Result<Finished<'d>> {
    device.check_groups(args.groups).map_err(|error| wrong_call!("--groups: {error}"))?;
    let buffers = resources.create(device)?;
    let Resources { bindings, push, .. } = resources;
    let start = Instant::now();
    let pipeline =
        ComputePipeline::new(device, &Program { stages, bindings, push_bytes: push.len() })?;
    let dispatch = |buffers: &mut [_]| pipeline.dispatch(args.groups, buffers, push);
    args.compare.measure(start.elapsed(), buffers, dispatch)
}
