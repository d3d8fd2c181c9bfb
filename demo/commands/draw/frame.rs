//! The frame that is drawn to, and the fixed-function state that goes with it.

use anyhow::{Result, ensure};
use ash::vk::{self, ImageUsageFlags as Usage};
use softlane::reflect::EntryPoint;

use super::vertices::components;
use crate::commands::size;
use crate::data::table::Table;
use crate::format::Format;
use crate::memory;
use crate::scalar::{Kind, Number};
use crate::usage::{WrongCall, wrong_call};
use crate::vulkan::{
    Attachments, Buffer, ClearValues, Device, GraphicsState, ImageInfo, MAX_BUFFER_BYTES,
};

#[derive(clap::Args)]
#[group(id = "frame")]
pub struct Options {
    /// The size of the frame
    #[arg(long, value_name = "WIDTHxHEIGHT", default_value = "640x480", value_parser = size)]
    size: [u32; 2],
    /// The frame's format, such as rgba32f or R8G8B8A8_SRGB
    #[arg(long, value_name = "FORMAT", default_value = "rgba8")]
    frame_format: Format,
    /// The colour behind what is drawn
    #[arg(long, value_name = "R,G,B[,A]", default_value = "0,0,0,1", value_parser = color)]
    clear: [f64; 4],
    /// Samples for each pixel: 4 smooths the edges
    #[arg(long, value_name = "N", default_value = "1", value_parser = samples)]
    samples: u32,
    /// Which fragments pass the depth test
    #[arg(long, value_enum, default_value = "less")]
    depth: Depth,
    /// The faces to leave out; the front is counter-clockwise
    #[arg(long, value_enum, default_value = "none")]
    cull: Cull,
    /// Blend with the frame by the fragment's alpha
    #[arg(long)]
    blend: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Depth {
    /// At most the depth so far, which starts at 1
    Less,
    /// At least the depth so far, which starts at 0
    Greater,
    /// All
    Off,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Cull {
    None,
    Front,
    Back,
}

fn color(text: &str) -> Result<[f64; 4], &'static str> {
    let (numbers, _) = Table::read(text, false).and_then(|it| it.numbers(None)).unwrap_or_default();
    match numbers.into_iter().map(|number| number.to_f64()).collect::<Vec<_>>()[..] {
        [r, g, b] => Ok([r, g, b, 1.0]),
        [r, g, b, a] => Ok([r, g, b, a]),
        _ => Err("expected three or four numbers, such as 0.5,0.7,1"),
    }
}

fn samples(text: &str) -> Result<u32, &'static str> {
    let samples = text.parse().ok().filter(|&count: &u32| count.is_power_of_two() && count <= 64);
    samples.ok_or("expected a power of two up to 64")
}

impl Options {
    /// The finished picture.
    pub fn image(&self) -> ImageInfo {
        ImageInfo::flat(self.frame_format.clone(), self.size, Usage::COLOR_ATTACHMENT)
    }

    /// Checks that the format holds what `fragment` writes, and the clear colour.
    pub fn check(&self, fragment: &EntryPoint) -> Result<()> {
        let format = &self.frame_format;
        let output = fragment.outputs.iter().find(|output| output.location == Some(0));
        if let Some((scalar, _)) = output.and_then(|output| components(&output.ty))
            && scalar.kind != format.shader_kind()
        {
            return Err(wrong_call!(
                "--frame-format: the shader writes {scalar}, which {format} does not hold"
            ));
        }
        if self.blend && format.shader_kind() != Kind::Float {
            return Err(wrong_call!("--blend: the integers of {format} cannot be blended"));
        }
        let mut texel = vec![0; format.texel_bytes()];
        for (channel, value) in format.channels.iter().zip(self.clear) {
            let stored = channel.store(Number::Float(value), &mut texel);
            stored.map_err(|error| wrong_call!("--clear: {error}"))?;
        }
        Ok(())
    }

    /// Adds the attachments to `buffers`. The first one that it adds is the finished picture.
    pub fn attach<'d>(
        &self,
        device: &'d Device,
        buffers: &mut Vec<Buffer<'d>>,
    ) -> Result<Attachments> {
        let mut add = |image: ImageInfo| {
            image.check(device).map_err(|error| wrong_call!("the frame: {error}"))?;
            ensure!(
                image.bytes() <= MAX_BUFFER_BYTES,
                WrongCall(format!("the frame holds at most {MAX_BUFFER_BYTES} bytes"))
            );
            buffers.push(Buffer::new(device, &memory::zeros(image.bytes())?, Some(&image))?);
            Ok(buffers.len() - 1)
        };
        let (picture, samples) = (add(self.image())?, self.samples);
        let mut attachments =
            Attachments { size: self.size, colors: vec![(picture, 0)], ..Default::default() };
        if samples > 1 {
            attachments.colors = vec![(add(ImageInfo { samples, ..self.image() })?, 0)];
            attachments.resolves = vec![picture];
        }
        if let Some(format) = Format::named("D32_SFLOAT").filter(|_| self.depth != Depth::Off) {
            let usage = Usage::DEPTH_STENCIL_ATTACHMENT;
            attachments.depth_stencil =
                Some(add(ImageInfo { format, samples, usage, ..self.image() })?);
        }
        Ok(attachments)
    }

    pub fn clear_values(&self) -> ClearValues {
        let color = match self.frame_format.shader_kind() {
            Kind::Float => vk::ClearColorValue { float32: self.clear.map(|value| value as f32) },
            Kind::Signed => vk::ClearColorValue { int32: self.clear.map(|value| value as i32) },
            Kind::Unsigned => vk::ClearColorValue { uint32: self.clear.map(|value| value as u32) },
        };
        let depth = if self.depth == Depth::Greater { 0.0 } else { 1.0 };
        ClearValues { color, depth_stencil: vk::ClearDepthStencilValue { depth, stencil: 0 } }
    }

    pub fn state(&self) -> GraphicsState {
        let mut state = GraphicsState::default();
        state.rasterization.cull_mode = match self.cull {
            Cull::None => vk::CullModeFlags::NONE,
            Cull::Front => vk::CullModeFlags::FRONT,
            Cull::Back => vk::CullModeFlags::BACK,
        };
        let comparison = match self.depth {
            Depth::Less => vk::CompareOp::LESS_OR_EQUAL,
            Depth::Greater => vk::CompareOp::GREATER_OR_EQUAL,
            Depth::Off => vk::CompareOp::ALWAYS,
        };
        let tests = self.depth != Depth::Off;
        state.depth_stencil = state
            .depth_stencil
            .depth_test_enable(tests)
            .depth_write_enable(tests)
            .depth_compare_op(comparison);
        state.blend = state
            .blend
            .blend_enable(self.blend)
            .src_color_blend_factor(vk::BlendFactor::SRC_ALPHA)
            .dst_color_blend_factor(vk::BlendFactor::ONE_MINUS_SRC_ALPHA)
            .dst_alpha_blend_factor(vk::BlendFactor::ONE_MINUS_SRC_ALPHA);
        state
    }
}
