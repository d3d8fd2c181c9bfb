//! The buffers, images, samplers and push constants of shaders, as the command line gives them.

mod images;
mod inputs;
mod places;
mod sampler;

use std::convert::Infallible;

use anyhow::{Result, ensure};
use ash::vk;
use softlane::reflect::{DescriptorType, EntryPoint, Type};

use crate::module::assignment;
use crate::usage::wrong_call;
use crate::vulkan::{
    Binding, Bindings, Buffer, BufferRange, Descriptor, Device, Geometry, Instance,
};
use images::Settings;
pub use inputs::Input;
pub use places::Places;

pub const HELP: &str = "\
NAME is a variable's name in the shader, SET.BINDING, or one of a buffer's members: `params.scale`,
or just `scale`. An element of an array of descriptors is `NAME[2]`. `softlane inspect` lists them.

DATA is one of:
  1,2.5,0xff   every scalar, in the order of declaration; padding is added for you
  zeros:N      zeros, with N elements in the run-time array (just `zeros` if there is none)
  @in.npy      a NumPy array, converted to the shader's types
  @in.csv      numbers in a .csv, .tsv, .txt or .json file
  @in.obj      a mesh, as the positions of each triangle's three corners
  @in.bin      raw bytes
  @-           standard input
A file with another name is told by its contents, or by a prefix: @raw:FILE, @csv:FILE and so on.
An acceleration structure takes DATA too: nine coordinates for each opaque triangle.

TEXELS is @in.png, @in.npy (height, width, channels) or zeros:WIDTHxHEIGHT.

A sampler's OPTIONS have commas between them. The first of each kind is the default:
  linear, nearest
  repeat, mirrored-repeat, clamp-to-edge, clamp-to-border, mirror-clamp-to-edge
  transparent-black, opaque-black, opaque-white
  mipmap, anisotropy:N, compare:less (or another comparison), unnormalized";

/// The options of every subcommand that runs a shader.
#[derive(clap::Args)]
#[group(id = "resources")]
pub struct Options {
    /// Fill a storage or uniform buffer, one of its members, or an acceleration structure
    #[arg(short, long, visible_alias = "uniform", value_name = "NAME=DATA", value_parser = assignment)]
    buffer: Vec<(String, String)>,
    /// Set a push constant, or all of them if there is no name
    #[arg(short, long, value_name = "[NAME=]DATA", value_parser = optional_name, allow_hyphen_values = true)]
    push: Vec<(String, String)>,
    /// Fill an image or a texel buffer
    #[arg(short, long, visible_alias = "texture", value_name = "NAME=TEXELS", value_parser = assignment)]
    image: Vec<(String, String)>,
    /// An image's format, such as rgba16f or R8G8B8A8_SRGB [default: the shader's, else the file's]
    #[arg(long, value_name = "NAME=FORMAT", value_parser = assignment)]
    format: Vec<(String, String)>,
    /// Set a sampler, or all of them if there is no name
    #[arg(long, value_name = "[NAME=]OPTIONS", value_parser = optional_name)]
    sampler: Vec<(String, String)>,
}

fn optional_name(text: &str) -> Result<(String, String), Infallible> {
    let named = assignment(text).ok().filter(|_| !text.starts_with('@'));
    Ok(named.unwrap_or_else(|| (String::new(), text.to_owned())))
}

pub struct Resources<'a> {
    pub places: Places<'a>,
    /// One for each descriptor.
    pub inputs: Vec<Input>,
    pub bindings: Bindings,
    pub push: Vec<u8>,
}

impl<'a> Resources<'a> {
    /// Finds data for all that `entries` use, or says what is missing.
    pub fn gather(entries: &[&'a EntryPoint], options: &Options) -> Result<Resources<'a>> {
        let data = [&options.buffer[..], &options.image].concat();
        let names: Vec<_> =
            data.iter().chain(&options.sampler).map(|(name, _)| name.as_str()).collect();
        let places = Places::of_descriptors(entries, &names)?;
        for (name, _) in &options.image {
            find_image(&places, name).map_err(|error| wrong_call!("--image {name}: {error}"))?;
        }
        let settings = settings(&places, options)?;
        let inputs = inputs::fill(&places, "--buffer", &data, &settings)?;
        let mut push =
            inputs::fill(&Places::of_push_constants(entries), "--push", &options.push, &[])?;
        let missing = [inputs.missing, push.missing].concat();
        if !missing.is_empty() {
            return Err(wrong_call!("the shader needs data for:\n  {}", missing.join("\n  ")));
        }
        let (inputs, push) = (inputs.buffers, push.buffers.pop().unwrap_or_default().bytes);
        let mut bindings = Bindings::new();
        for (&slot, (kind, buffers)) in &places.bindings {
            let descriptor =
                |&buffer: &usize| descriptor(*kind, buffer, &inputs[buffer], &settings[buffer]);
            let descriptor_type = vk::DescriptorType::from_raw(kind.as_raw());
            let descriptors = buffers.iter().map(descriptor).collect();
            bindings.insert(slot, Binding { descriptor_type, descriptors });
        }
        Ok(Resources { places, inputs, bindings, push })
    }

    /// Moves the contents of the inputs to the device.
    pub fn create<'d>(&mut self, device: &'d Device) -> Result<Vec<Buffer<'d>>> {
        for place in self.places.blocks() {
            if let Some(image) = self.inputs[self.places.all[place].buffer].as_image() {
                let name = self.places.label(place);
                image.check(device).map_err(|error| wrong_call!("--image {name}: {error}"))?;
            }
        }
        let create = |(buffer, input): (usize, &mut Input)| {
            let bytes = std::mem::take(&mut input.bytes);
            match self.places.all.iter().any(|it| it.buffer == buffer && it.is_structure()) {
                true => Buffer::of_scene(device, &[opaque_triangles(&bytes)]),
                false => Buffer::new(device, &bytes, input.as_image()),
            }
        };
        self.inputs.iter_mut().enumerate().map(create).collect()
    }
}

fn opaque_triangles(bytes: &[u8]) -> Instance {
    let (kind, flags) = (vk::GeometryTypeKHR::TRIANGLES, vk::GeometryFlagsKHR::OPAQUE);
    Instance::of(
        [Geometry { kind, flags, coordinates: bytemuck::pod_collect_to_vec(bytes) }].into(),
    )
}

/// Gives the index of its input.
fn find_image(places: &Places, name: &str) -> Result<usize> {
    let place = &places.all[places.find(name)?];
    ensure!(matches!(place.ty, Type::Image(_)), "it is a {}, not an image", place.description);
    Ok(place.buffer)
}

/// Applies `--format` and `--sampler`, and gives the settings of each input.
fn settings(places: &Places, options: &Options) -> Result<Vec<Settings>> {
    let mut settings = vec![Settings::default(); places.buffer_count];
    for (name, text) in &options.format {
        let blame = |error: String| wrong_call!("--format {name}: {error}");
        let buffer = find_image(places, name).map_err(|error| blame(error.to_string()))?;
        settings[buffer].format = Some(text.parse().map_err(blame)?);
    }
    let inputs_of = |wanted: &[DescriptorType]| -> Vec<usize> {
        let bindings = places.bindings.values().filter(|(kind, _)| wanted.contains(kind));
        bindings.flat_map(|(_, buffers)| buffers.clone()).collect()
    };
    let samplers = inputs_of(&[DescriptorType::Sampler, DescriptorType::CombinedImageSampler]);
    let mut arguments: Vec<_> = options.sampler.iter().collect();
    // What is said of one sampler overrides what is said of all.
    arguments.sort_by_key(|(name, _)| !name.is_empty());
    for (name, text) in arguments {
        let mut apply = || {
            let named = (!name.is_empty()).then(|| places.find(name)).transpose()?;
            let is_meant =
                |&&buffer: &&usize| named.is_none_or(|index| places.all[index].buffer == buffer);
            let meant: Vec<_> = samplers.iter().filter(is_meant).collect();
            ensure!(!meant.is_empty(), "the shader has no such sampler");
            meant
                .into_iter()
                .try_for_each(|&buffer| sampler::apply(text, &mut settings[buffer].sampler))
        };
        apply()
            .map_err(|error| wrong_call!("{}: {error}", format!("--sampler {name}").trim_end()))?;
    }
    // An image with no sampler of its own may meet any of the separate ones.
    let separate = inputs_of(&[DescriptorType::Sampler]);
    if let Some(&mipmapped) =
        separate.iter().find(|&&buffer| sampler::uses_mipmaps(&settings[buffer].sampler))
    {
        for buffer in inputs_of(&[DescriptorType::SampledImage]) {
            settings[buffer].sampler = settings[mipmapped].sampler;
        }
    }
    Ok(settings)
}

fn descriptor(
    kind: DescriptorType,
    buffer: usize,
    input: &Input,
    settings: &Settings,
) -> Descriptor {
    match (kind, &input.image) {
        (DescriptorType::Sampler, _) => Descriptor::Sampler(settings.sampler),
        (DescriptorType::AccelerationStructure, _) => Descriptor::Structure { buffer },
        (_, None) => Descriptor::Buffer(BufferRange { buffer, ..BufferRange::default() }),
        (DescriptorType::UniformTexelBuffer | DescriptorType::StorageTexelBuffer, Some(image)) => {
            Descriptor::Texels { buffer, format: image.format.clone() }
        }
        (_, Some(image)) => {
            let sampler = sampler::for_format(settings.sampler, &image.format);
            let sampler = (kind == DescriptorType::CombinedImageSampler).then_some(sampler);
            Descriptor::Image { buffer, base_level: 0, sampler }
        }
    }
}
