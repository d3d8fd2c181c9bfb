//! Buffers and images as PNG pictures.

use anyhow::{Result, bail};
use png::{BitDepth, ColorType};

use super::Shape;
use crate::format::Numeric;
use crate::scalar::{Kind, Number};
use crate::vulkan::ImageInfo;

/// How the scalars of a buffer make up a picture.
#[derive(Clone, Copy)]
pub struct Picture {
    size: [u32; 2],
    colour: ColorType,
    /// Whether a pixel is one 32-bit integer, as `packUnorm4x8` makes it.
    packed: bool,
}

impl Picture {
    /// Finds the pixel format in which `shape` has `size` pixels.
    pub fn new(shape: &Shape, size: [u32; 2]) -> Result<Picture> {
        let Shape::Scalar(scalar) = shape.innermost() else {
            bail!("only an array of scalars or vectors can be a picture")
        };
        let (values, [width, height]) = (shape.scalars(), size);
        let pixels = width as usize * height as usize;
        let channels = values.checked_div(pixels).filter(|channels| channels * pixels == values);
        let packed = channels == Some(1) && scalar.kind != Kind::Float && scalar.bytes == 4;
        let colour = match channels {
            Some(1) if !packed => ColorType::Grayscale,
            Some(2) => ColorType::GrayscaleAlpha,
            Some(3) => ColorType::Rgb,
            Some(1 | 4) => ColorType::Rgba,
            _ => bail!("{values} values are not {width}x{height} pixels; give --size WIDTHxHEIGHT"),
        };
        Ok(Picture { size, colour, packed })
    }

    /// Floats run from 0 to 1 and integers from 0 to 255. Values outside are clamped.
    pub fn encode(self, shape: &Shape, bytes: &[u8]) -> Result<Vec<u8>> {
        let mut samples = Vec::new();
        shape.try_for_each(0, &mut |offset, scalar| {
            match scalar.load(&bytes[offset..]) {
                _ if self.packed => samples.extend_from_slice(&bytes[offset..][..4]),
                value => samples.push(sample(value, u8::MAX.into()) as u8),
            }
            anyhow::Ok(())
        })?;
        write(self.size, self.colour, BitDepth::Eight, &samples)
    }
}

/// Encodes an image, with its layers or slices one below the other. Normalised and integer
/// channels of 9 to 16 bits make a PNG of 16, and all others one of 8.
pub fn encode_image(image: &ImageInfo, bytes: &[u8]) -> Result<Vec<u8>> {
    use ColorType::*;
    let format = &image.format;
    let is_deep = (9..=16).contains(&format.channels[0].bits)
        && !matches!(format.channels[0].numeric, Numeric::Ufloat | Numeric::Sfloat);
    let mut samples = Vec::new();
    for texel in bytes.chunks_exact(format.texel_bytes()) {
        for value in format.channels.iter().map(|channel| channel.load(texel)) {
            if is_deep {
                samples.extend(sample(value, u16::MAX).to_be_bytes());
            } else {
                samples.push(sample(value, u8::MAX.into()) as u8);
            }
        }
    }
    let size = [image.extent[0], (image.texels() / image.extent[0] as usize) as u32];
    let colour = [Grayscale, GrayscaleAlpha, Rgb, Rgba][format.channels.len() - 1];
    write(size, colour, if is_deep { BitDepth::Sixteen } else { BitDepth::Eight }, &samples)
}

fn sample(value: Number, white: u16) -> u16 {
    match value {
        Number::Integer(integer) => integer.clamp(0, white.into()) as u16,
        Number::Float(float) => (float.clamp(0.0, 1.0) * f64::from(white)).round() as u16,
    }
}

fn write(
    [width, height]: [u32; 2],
    colour: ColorType,
    depth: BitDepth,
    samples: &[u8],
) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(samples)?;
    writer.finish()?;
    Ok(file)
}
