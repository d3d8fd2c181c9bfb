//! The texels of an image as the user gives them, and their conversion to a format.

use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};

use super::{Data, json, literal, npy};
use crate::format::{Channel, Format};
use crate::memory;
use crate::scalar::{Kind, Number, Scalar};
use crate::vulkan::MAX_BUFFER_BYTES;

/// Keeps a small file from asking for all the memory there is.
const MAX_PNG_SIDE: u32 = 16_384;

pub struct Texels {
    /// The slowest first, and without the channels.
    pub dimensions: Vec<usize>,
    channels: usize,
    values: Values,
}

enum Values {
    Zeros,
    /// Big-endian samples of one or two bytes. Those of fewer bits were multiplied by `scale`.
    Png {
        samples: Vec<u8>,
        bytes: usize,
        scale: u32,
    },
    Npy(npy::Array),
    Numbers {
        numbers: Vec<Number>,
        /// Beside 0.5, a 1 in a normalised format means 1.0.
        has_floats: bool,
    },
}

impl Texels {
    /// Reads `zeros:SIZE`, `@FILE` or numbers, for an image of `rank` dimensions. `channels` are
    /// those of its format, if that is known.
    pub fn read(text: &str, rank: usize, channels: Option<usize>) -> Result<Texels> {
        if let Some(size) = text.strip_prefix("zeros") {
            let counts = literal::counts(size.trim_start_matches(':'));
            ensure!(!counts.is_empty(), "zeros need a size, such as zeros:640x480");
            let dimensions = counts.into_iter().rev().map(|count| count as usize).collect();
            let channels = channels.unwrap_or(4);
            return Ok(Texels { dimensions, channels, values: Values::Zeros });
        }
        Data::read(text, |data| match data {
            Data::Png(file) => Texels::of_png(&file),
            Data::Npy(array) => {
                ensure!(array.scalar().is_some(), "an array of records cannot be an image");
                Texels::of_array(array.dimensions.clone(), rank, Values::Npy(array))
            }
            Data::Json(value) => match json::numbers(&value, None)? {
                (numbers, dimensions) if dimensions.len() > 1 => {
                    Texels::of_array(dimensions, rank, Values::of(numbers))
                }
                (numbers, dimensions) => Texels::of_rows(numbers, &dimensions, rank, channels),
            },
            Data::Table(table) => {
                let (numbers, dimensions) = table.numbers(None)?;
                Texels::of_rows(numbers, &dimensions, rank, channels)
            }
            _ => bail!("an image is read from a .png, a .npy or a text file"),
        })
    }

    /// With more than `rank` dimensions, the last is the channels.
    fn of_array(mut dimensions: Vec<usize>, rank: usize, values: Values) -> Result<Texels> {
        let has_channels = dimensions.len() == rank + 1;
        let channels = dimensions.pop_if(|_| has_channels).unwrap_or(1);
        ensure!(
            (1..=4).contains(&channels),
            "the array's last dimension gives {channels} channels, not 1 to 4"
        );
        Ok(Texels { dimensions, channels, values })
    }

    /// The rows of a table are those of a 2D image. For a 1D image they are one list of texels.
    fn of_rows(
        numbers: Vec<Number>,
        dimensions: &[usize],
        rank: usize,
        channels: Option<usize>,
    ) -> Result<Texels> {
        let channels = channels.or((rank == 1).then_some(4));
        let channels = channels.context("a table needs a --format, to tell its texels apart")?;
        let count = numbers.len();
        let dimensions = match *dimensions {
            [rows, columns] if rank > 1 || (rows > 1 && columns > 1) => {
                ensure!(
                    columns % channels == 0,
                    "rows of {columns} do not fill texels of {channels}"
                );
                if rank > 1 { vec![rows, columns / channels] } else { vec![count / channels] }
            }
            _ => vec![count / channels],
        };
        ensure!(count.is_multiple_of(channels), "{count} values do not fill texels of {channels}");
        Ok(Texels { dimensions, channels, values: Values::of(numbers) })
    }

    pub fn of_png(file: &[u8]) -> Result<Texels> {
        const DAMAGED: &str = "not a whole PNG file";
        let mut decoder = png::Decoder::new(Cursor::new(file));
        decoder.set_transformations(png::Transformations::EXPAND);
        let header = decoder.read_header_info().context(DAMAGED)?;
        let ((width, height), bits) = (header.size(), header.bit_depth as u32);
        let is_scaled = header.color_type == png::ColorType::Grayscale && bits < 8;
        let scale = if is_scaled { 255 / ((1 << bits) - 1) } else { 1 };
        ensure!(
            width.max(height) <= MAX_PNG_SIDE,
            "it is {width}x{height}; the limit is {MAX_PNG_SIDE} a side"
        );
        let mut reader = decoder.read_info().context(DAMAGED)?;
        let mut samples = memory::zeros(reader.output_buffer_size().context(DAMAGED)?)?;
        let frame = reader.next_frame(&mut samples).context(DAMAGED)?;
        Ok(Texels {
            dimensions: vec![frame.height as usize, frame.width as usize],
            channels: frame.color_type.samples(),
            values: Values::Png { samples, bytes: frame.bit_depth as usize / 8, scale },
        })
    }

    pub fn is_picture(&self) -> bool {
        matches!(self.values, Values::Png { .. })
    }

    pub fn is_zeros(&self) -> bool {
        matches!(self.values, Values::Zeros)
    }

    /// The format that keeps the values, for a shader that reads them as `scalar`.
    pub fn natural_format(&self, scalar: Scalar) -> Option<Format> {
        let (stored, channels) = match &self.values {
            &Values::Png { bytes, .. } => (Scalar { kind: Kind::Unsigned, bytes }, 4),
            // Few devices have images with three channels.
            Values::Npy(array) => (array.scalar()?, self.channels.next_power_of_two()),
            _ => (scalar, self.channels),
        };
        match (scalar.kind, stored.kind, stored.bytes) {
            (Kind::Float, Kind::Unsigned, bytes @ ..=2) => {
                Format::plain(channels, 8 * bytes, "UNORM")
            }
            (wanted, kind, ..=2) if wanted == kind => Format::of_vector(stored, channels),
            _ => Format::of_vector(scalar, channels),
        }
    }

    /// Lays the texels out in `format`. Grey fills red, green and blue, and alpha is opaque if it
    /// is not given. No channel is dropped.
    pub fn encode(&self, format: &Format) -> Result<Vec<u8>> {
        ensure!(format.has_separate_channels(), "texels cannot be converted to {format}");
        let size =
            self.dimensions.iter().fold(format.texel_bytes(), |n, &side| n.saturating_mul(side));
        ensure!(size <= MAX_BUFFER_BYTES, "an image holds at most {MAX_BUFFER_BYTES} bytes");
        let mut bytes = memory::zeros(size)?;
        let sources = match (self.channels, format.channels.len()) {
            _ if self.is_zeros() => return Ok(bytes),
            (given, wanted) if given == wanted => [Some(0), Some(1), Some(2), Some(3)],
            (1, 3..) => [Some(0), Some(0), Some(0), None],
            (2, 4) if self.is_picture() => [Some(0), Some(0), Some(0), Some(1)],
            (3, 4) => [Some(0), Some(1), Some(2), None],
            (given, wanted) => bail!("it has {given} channels, but {format} has {wanted}"),
        };
        for (index, texel) in bytes.chunks_exact_mut(format.texel_bytes()).enumerate() {
            for (&channel, source) in format.channels.iter().zip(sources) {
                let value = source.map_or(Number::Float(1.0), |source| {
                    self.value(index * self.channels + source, channel)
                });
                channel
                    .store(value, texel)
                    .with_context(|| format!("texel {index}, as {format}"))?;
            }
        }
        Ok(bytes)
    }

    fn value(&self, index: usize, channel: Channel) -> Number {
        match self.values {
            Values::Zeros => Number::Integer(0),
            Values::Png { ref samples, bytes, scale } => {
                let sample = samples[index * bytes..][..bytes]
                    .iter()
                    .fold(0, |high, &low| high << 8 | u32::from(low));
                if channel.is_integer() {
                    Number::Integer((sample / scale).into())
                } else {
                    Number::Float(f64::from(sample) / f64::from((1 << (8 * bytes)) - 1))
                }
            }
            Values::Npy(ref array) => array.get(index),
            Values::Numbers { ref numbers, has_floats: true } if !channel.is_integer() => {
                Number::Float(numbers[index].to_f64())
            }
            Values::Numbers { ref numbers, .. } => numbers[index],
        }
    }
}

impl Values {
    fn of(numbers: Vec<Number>) -> Values {
        let has_floats = numbers.iter().any(|number| matches!(number, Number::Float(_)));
        Values::Numbers { numbers, has_floats }
    }
}
