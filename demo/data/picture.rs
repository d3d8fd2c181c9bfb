//! Buffers as PNG pictures.

use anyhow::{Result, bail};
use png::ColorType;

use super::Shape;
use crate::scalar::{Kind, Number};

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
        let mut item = shape.unwrapped();
        while let Shape::Array { element, .. } = item {
            item = element.unwrapped();
        }
        let Shape::Scalar(scalar) = item else {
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
                Number::Integer(integer) => samples.push(integer.clamp(0, 255) as u8),
                Number::Float(float) => samples.push((float * 255.0).round() as u8),
            }
            anyhow::Ok(())
        })?;
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.size[0], self.size[1]);
        encoder.set_color(self.colour);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&samples)?;
        writer.finish()?;
        Ok(file)
    }
}
