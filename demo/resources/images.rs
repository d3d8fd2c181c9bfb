//! Makes the image that a shader declares from the texels that the user gives.

use anyhow::{Context, Result, anyhow, bail, ensure};
use ash::vk::{self, ImageUsageFlags as Usage, ImageViewType as View};
use softlane::reflect::{self, DescriptorType, ImageDim};

use super::inputs::Input;
use super::places::Place;
use super::sampler;
use crate::data::Dimensions;
use crate::data::texels::Texels;
use crate::format::Format;
use crate::scalar::Scalar;
use crate::vulkan::{ImageInfo, Levels, Sampler};

/// What other flags say of an image or a sampler.
#[derive(Clone)]
pub struct Settings {
    pub format: Option<Format>,
    pub sampler: Sampler,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { format: None, sampler: sampler::default() }
    }
}

pub fn read(
    place: &Place,
    image: &reflect::Image,
    text: &str,
    settings: &Settings,
) -> Result<Input> {
    let (view_type, axes) = view_type(image);
    let declared = image
        .format
        .as_deref()
        .map(str::parse::<Format>)
        .transpose()
        .map_err(|error| anyhow!(error))?;
    if let (Some(declared), Some(given)) = (&declared, &settings.format) {
        ensure!(declared == given, "the shader declares {declared}, but --format is {given}");
    }
    let known = declared.or(settings.format.clone());
    let mut texels =
        Texels::read(text, axes.len(), known.as_ref().map(|format| format.channels.len()))?;
    let scalar = Scalar::from(image.scalar);
    let format = known.or_else(|| texels.natural_format(scalar)).context("it needs a --format")?;
    ensure!(
        format.shader_kind() == scalar.kind,
        "the shader reads {scalar}, which {format} does not hold"
    );

    if texels.is_picture() {
        texels.dimensions = picture_dimensions(image, axes.len(), &texels.dimensions);
    }
    let found: Vec<_> = texels.dimensions.iter().rev().map(usize::to_string).collect();
    let found = found.join("x");
    ensure!(
        texels.dimensions.len() == axes.len(),
        "an {image} has a size of {}, not {found}",
        axes.join("x")
    );
    ensure!(!texels.dimensions.contains(&0), "an image cannot be {found}");
    let mut sides: Vec<_> =
        texels.dimensions.iter().rev().map(|&side| side.try_into().unwrap_or(u32::MAX)).collect();
    let is_layered = image.arrayed || image.dim == ImageDim::Cube;
    let layers = sides.pop_if(|_| is_layered).unwrap_or(1);
    let extent = [0, 1, 2].map(|axis| sides.get(axis).copied().unwrap_or(1));
    if image.dim == ImageDim::Cube {
        let is_whole = if image.arrayed { layers % 6 == 0 } else { layers == 6 };
        ensure!(extent[0] == extent[1] && is_whole, "a cube has six square faces, not {found}");
    }
    if image.multisampled && !texels.is_zeros() {
        bail!("a multisampled image can only start as zeros:{}", axes.join("x"));
    }
    let usage = match place.descriptor_type {
        _ if image.dim == ImageDim::Buffer => Usage::empty(),
        Some(DescriptorType::StorageImage) => Usage::STORAGE,
        _ => Usage::SAMPLED,
    };
    let is_mipmapped =
        usage == Usage::SAMPLED && !image.multisampled && sampler::uses_mipmaps(&settings.sampler);
    let levels = if is_mipmapped { Levels::Generated } else { Levels::Mirrored(1) };
    let samples = if image.multisampled { vk::SampleCountFlags::TYPE_4.as_raw() } else { 1 };
    let bytes = texels.encode(&format)?;
    let image = Some(ImageInfo {
        format,
        view_type,
        extent,
        layers,
        levels,
        samples,
        usage,
        swizzle: Default::default(),
    });
    Ok(Input {
        bytes,
        dimensions: Dimensions::OfArray(texels.dimensions),
        image,
        files: Vec::new(),
    })
}

/// With the names of its dimensions, the fastest first.
fn view_type(image: &reflect::Image) -> (View, &'static [&'static str]) {
    match (image.dim, image.arrayed) {
        (ImageDim::D1, true) => (View::TYPE_1D_ARRAY, &["WIDTH", "LAYERS"]),
        (ImageDim::D1 | ImageDim::Buffer, _) => (View::TYPE_1D, &["WIDTH"]),
        (ImageDim::D3, _) => (View::TYPE_3D, &["WIDTH", "HEIGHT", "DEPTH"]),
        (ImageDim::Cube, true) => (View::CUBE_ARRAY, &["WIDTH", "HEIGHT", "FACES"]),
        (ImageDim::Cube, false) => (View::CUBE, &["WIDTH", "HEIGHT", "FACES"]),
        (_, true) => (View::TYPE_2D_ARRAY, &["WIDTH", "HEIGHT", "LAYERS"]),
        (_, false) => (View::TYPE_2D, &["WIDTH", "HEIGHT"]),
    }
}

/// How a picture fills an image of another rank. Those that do not fit are left as they are.
fn picture_dimensions(image: &reflect::Image, rank: usize, dimensions: &[usize]) -> Vec<usize> {
    match (image.dim, rank, dimensions) {
        (ImageDim::Buffer, _, &[height, width]) | (_, 1, &[height @ 1, width]) => {
            vec![height * width]
        }
        (ImageDim::Cube, _, &[height, width]) if height % width == 0 => {
            vec![height / width, width, width]
        }
        (_, 3, &[height, width]) => vec![1, height, width],
        _ => dimensions.to_vec(),
    }
}
