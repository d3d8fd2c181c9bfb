//! `softlane draw`: one draw into one frame, with data from the command line.

mod frame;
mod shaders;
mod vertices;
mod whole_frame;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use ash::vk;

use super::milliseconds;
use crate::data::{Shape, npy, picture};
use crate::files;
use crate::resources::{self, Resources};
use crate::vulkan::{Buffer, Device, Driver, Framebuffer, GraphicsPipeline, ImageInfo, Program};

const EXAMPLES: &str = "\
Examples:
  softlane draw plasma.frag -o plasma.png --size 1280x720 -p time=2.5
  softlane draw flat.vert.spv flat.frag.spv -a position=0,-1,1,1,-1,1 -o triangle.png
  softlane draw lit.vert lit.frag -m pot.obj -i albedo=@clay.png -b camera=@camera.npy -o pot.png";

/// Draw with a vertex and a fragment shader, and save the picture
///
/// A fragment shader alone draws the whole frame, and each of its inputs gets (u, v, 0, 1), where
/// u and v run from 0 to 1 from the top left.
#[derive(clap::Args)]
#[command(after_help = format!("{}\n\n{EXAMPLES}", resources::HELP))]
pub struct Args {
    /// Where to save the frame: as .png, as .npy, or else as raw bytes
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Print the times to compile and to draw
    #[arg(short, long)]
    time: bool,
    #[command(flatten)]
    driver: Driver,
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
    files::check_output(&args.output)?;
    let [vertex, fragment] =
        shaders::load(&args.shaders, args.vertices.gives_vertices(), &args.driver)?;
    args.frame.check(&fragment.entry)?;
    let mut resources = Resources::gather(&[&vertex.entry, &fragment.entry], &args.resources)?;
    let (draw, contents) =
        vertices::plan(&vertex.entry.inputs, &args.vertices, resources.inputs.len())?;

    let device = Device::open(&args.driver)?;
    let mut buffers = resources.create(&device)?;
    for bytes in contents {
        buffers.push(Buffer::new(&device, &bytes, None)?);
    }
    let picture = buffers.len();
    let attachments = args.frame.attach(&device, &mut buffers)?;
    let framebuffer = Framebuffer::new(&device, &attachments, &buffers)?;
    let stages = &[
        vertex.module.stage(&vertex.entry, vk::ShaderStageFlags::VERTEX),
        fragment.module.stage(&fragment.entry, vk::ShaderStageFlags::FRAGMENT),
    ];
    let program =
        Program { stages, bindings: &resources.bindings, push_bytes: resources.push.len() };
    let start = Instant::now();
    let pipeline = GraphicsPipeline::new(&program, &args.frame.state(), &framebuffer, &draw)?;
    let compile_ms = milliseconds(start.elapsed());
    framebuffer.clear(args.frame.clear_values(), &mut buffers)?;
    let draw_ms = milliseconds(pipeline.draw(&mut buffers, &resources.push)?);

    save(args, &args.frame.image(), buffers[picture].bytes())?;
    if args.time {
        writeln!(out, "compiled in {compile_ms} ms, drew in {draw_ms} ms")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn save(args: &Args, image: &ImageInfo, bytes: &[u8]) -> Result<()> {
    let [width, height, _] = image.extent.map(|side| side as usize);
    let shape = Shape::of_texels(&image.format, &[height, width]);
    match files::extension(&args.output).as_str() {
        "png" => files::write(&args.output, &picture::encode_image(image, bytes)?),
        "npy" => files::write(&args.output, &npy::encode(&shape, bytes, None)?),
        _ => files::write(&args.output, bytes),
    }
}
