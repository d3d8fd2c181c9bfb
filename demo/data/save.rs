//! Saves a buffer or an image in the form that its file's name asks for.

use anyhow::Result;

use super::kind::Kind;
use super::picture::{self, Picture};
use super::print::Value;
use super::{Dimensions, Shape, npy, table};
use crate::files::{Identity, Output};
use crate::vulkan::ImageInfo;

/// Planned before the work, so that a wrong flag costs no time.
pub struct Save {
    output: Output,
    encoding: Encoding,
}

/// What is saved.
pub struct Contents<'a> {
    pub shape: &'a Shape,
    pub layout: Layout<'a>,
    /// The input that they are the new values of.
    pub updates: Option<Identity>,
}

pub enum Layout<'a> {
    Image(&'a ImageInfo),
    Buffer { dimensions: &'a Dimensions, picture_size: [u32; 2] },
}

enum Encoding {
    Raw,
    Npy { dimensions: Option<Vec<usize>> },
    Png(Picture),
    ImagePng(ImageInfo),
    Json(Shape),
    Table { rows: Shape, separator: u8 },
}

impl Save {
    /// `name` is `FILE` or `KIND:FILE`.
    pub fn plan(name: &str, Contents { shape, layout, updates }: Contents) -> Result<Save> {
        let (kind, path) = Kind::of_name(name)?;
        let dimensions = match layout {
            Layout::Image(_) => &Dimensions::None,
            Layout::Buffer { dimensions, .. } => dimensions,
        };
        let nested = || match dimensions {
            Dimensions::OfText(lengths) | Dimensions::OfArray(lengths) => shape.reshaped(lengths),
            Dimensions::None => shape.clone(),
        };
        let table = |separator| Encoding::Table { rows: nested(), separator };
        let encoding = match (kind.unwrap_or(Kind::Raw), layout, dimensions) {
            (Kind::Raw, ..) => Encoding::Raw,
            (Kind::Npy, _, Dimensions::OfArray(lengths)) => {
                Encoding::Npy { dimensions: Some(lengths.clone()) }
            }
            (Kind::Npy, ..) => Encoding::Npy { dimensions: None },
            (Kind::Png, Layout::Image(image), _) => Encoding::ImagePng(image.clone()),
            (Kind::Png, Layout::Buffer { picture_size, .. }, _) => {
                Encoding::Png(Picture::new(shape, picture_size)?)
            }
            (Kind::Json, ..) => Encoding::Json(nested()),
            (Kind::Csv, ..) => table(b','),
            (Kind::Tsv, ..) => table(b'\t'),
            (Kind::Txt, ..) => table(b' '),
        };
        Ok(Save { output: Output::updating(path, updates)?, encoding })
    }

    /// The value has the shape that was planned for.
    pub fn write(&self, Value { shape, bytes }: Value) -> Result<()> {
        let file = match &self.encoding {
            Encoding::Raw => return self.output.write(&bytes[..shape.size()]),
            Encoding::Npy { dimensions } => npy::encode(shape, bytes, dimensions.as_deref())?,
            Encoding::Png(picture) => picture.encode(shape, bytes)?,
            Encoding::ImagePng(image) => picture::encode_image(image, bytes)?,
            Encoding::Json(shape) => format!("{:#}\n", Value { shape, bytes }).into_bytes(),
            Encoding::Table { rows, separator } => table::encode(rows, bytes, *separator)?,
        };
        self.output.write(&file)
    }
}
