//! `softlane draw`: one draw into one frame, with data from the command line.

mod frame;
mod shaders;
mod vertices;
mod whole_frame;

use std::io::Write;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use serde_json::json;
use softlane::reflect;

use super::compare::{self, Finished, Output, Values};
use super::milliseconds;
use crate::check::{Check, PixelHistory};
use crate::data::Shape;
use crate::data::print::Value;
use crate::data::save::{Contents, Layout, Save};
use crate::resources::{self, Resources};
use crate::usage::wrong_call;
use crate::vulkan::{Buffer, Device, Draw, Driver, Framebuffer, GraphicsPipeline, Program, Stage};

const EXAMPLES: &str = "\
Examples:
  softlane draw plasma.frag -o plasma.png --size 1280x720 -p time=2.5
  softlane draw flat.vert.spv flat.frag.spv -a position=0,-1,1,1,-1,1 -o triangle.png
  softlane draw lit.vert lit.frag -m pot.obj -i albedo=@clay.png -b camera=@camera.npy -o pot.png
  softlane draw cull.task grass.mesh grass.frag --groups 64,64 -o grass.png";

/// Draw with a vertex or a mesh shader and a fragment shader, and save the picture
///
/// A fragment shader alone draws the whole frame, and each of its inputs gets (u, v, 0, 1), where
/// u and v run from 0 to 1 from the top left.
#[derive(clap::Args)]
#[command(after_help = format!("{}\n\n{EXAMPLES}", resources::HELP))]
pub struct Args {
    /// Where to save the frame: as .png, .npy, .csv, .tsv, .txt or .json, or else as raw bytes
    #[arg(short, long, value_name = "FILE", required_unless_present = "compare")]
    output: Option<String>,
    /// Print the times to compile and to draw
    #[arg(short, long)]
    time: bool,
    /// Print the times and the comparison as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub check: Check,
    #[command(flatten)]
    pub pixel: PixelHistory,
    #[command(flatten)]
    driver: Driver,
    #[command(flatten)]
    compare: compare::Options,
    #[command(flatten)]
    shaders: shaders::Options,
    #[command(flatten, next_help_heading = "Vertices")]
    vertices: vertices::Options,
    #[command(flatten, next_help_heading = "Resources")]
    resources: resources::Options,
    #[command(flatten, next_help_heading = "Frame")]
    frame: frame::Options,
}

pub fn main(args: &Args, out: &mut dyn Write) -> Result<ExitCode> {
    // SAFETY: no other thread exists yet.
    unsafe { args.compare.prepare_timing(args.time) };
    let shaders = shaders::load(&args.shaders, args.vertices.gives_vertices(), &args.driver)?;
    let entries: Vec<_> = shaders.iter().map(|shader| &shader.entry).collect();
    args.frame.check(entries[entries.len() - 1])?;
    let resources = Resources::gather(&entries, &args.resources)?;
    let (draw, contents) = match entries[0].stage {
        reflect::Stage::Vertex => {
            vertices::plan(&entries[0].inputs, &args.vertices, resources.inputs.len())?
        }
        _ => (vertices::plan_groups(&args.vertices)?, Vec::new()),
    };
    let stages: &Vec<_> = &shaders.iter().map(shaders::Shader::stage).collect();
    let (image, picture) = (args.frame.image(), resources.inputs.len() + contents.len());
    let frame = Output {
        label: "frame".into(),
        buffer: picture,
        values: Values::Texels(image.format.clone()),
    };
    let shape = &Shape::of_texels(&image.format, &[1, 0].map(|axis| image.extent[axis] as usize));
    let plan =
        |file| Save::plan(file, Contents { shape, layout: Layout::Image(&image), updates: None });
    let save = args.output.as_deref().map(plan).transpose();
    let save = save.map_err(|error| wrong_call!("--output: {error}"))?;

    let mut scene = Scene { stages, resources, draw, contents };
    let peers = args.compare.run_peers(vec![frame], |device| scene.draw(args, device))?;
    let device = Device::open(&args.driver)?;
    let finished = scene.draw(args, &device)?;
    let comparison = peers.against(&args.driver, &device, &finished)?;
    let Finished { buffers, times } = finished;
    let [compile_ms, run_ms] = [times.compile, times.first_run].map(milliseconds);

    if let Some(save) = save {
        save.write(Value { shape, bytes: buffers[picture].bytes() })?;
    }
    if args.json {
        let mut all = json!({"compile_ms": compile_ms, "run_ms": run_ms});
        if let Some(comparison) = comparison {
            all["comparison"] = comparison.json();
        }
        writeln!(out, "{all}")?;
    } else {
        if args.time {
            writeln!(out, "compiled in {compile_ms} ms, drew in {run_ms} ms")?;
        }
        comparison.iter().try_for_each(|comparison| comparison.print(out))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// All that is drawn, before any device has it.
struct Scene<'a> {
    stages: &'a [Stage<'a>],
    resources: Resources<'a>,
    draw: Draw,
    /// Of the vertex and index buffers.
    contents: Vec<Vec<u8>>,
}

impl Scene<'_> {
    /// Moves the data to the device. The picture is the first buffer after the data's.
    fn draw<'d>(&mut self, args: &Args, device: &'d Device) -> Result<Finished<'d>> {
        if let Some(groups) = self.draw.groups {
            let checked = device.check_mesh_groups(groups, self.stages.len() == 3);
            checked.map_err(|error| wrong_call!("--groups: {error}"))?;
        }
        let mut buffers = self.resources.create(device)?;
        for bytes in self.contents.drain(..) {
            buffers.push(Buffer::new(device, &bytes, None)?);
        }
        let attachments = args.frame.attach(device, &mut buffers)?;
        let framebuffer = Framebuffer::new(device, &attachments, &buffers)?;
        let Resources { bindings, push, .. } = &self.resources;
        let program = Program { stages: self.stages, bindings, push_bytes: push.len() };
        let start = Instant::now();
        let pipeline =
            GraphicsPipeline::new(&program, &args.frame.state(), &framebuffer, &self.draw)?;
        args.compare.measure(start.elapsed(), buffers, |buffers| {
            framebuffer.clear(args.frame.clear_values(), buffers)?;
            pipeline.draw(buffers, push)
        })
    }
}
