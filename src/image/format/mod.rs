//! Formats as data. Sizes, features, packing and unpacking all follow from a [`Format`].

mod features;
mod table;
mod ycbcr;

use ash::vk;

pub use self::ycbcr::{PLANE_ASPECTS, Ycbcr};

/// How the texels of one format lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    pub vk: vk::Format,
    /// Its name in the specification, without the prefix.
    pub name: &'static str,
    /// The size of a block, which is one texel unless the format is compressed or packed 4:2:2. Of
    /// several Y′CbCr planes, it is the first's.
    pub bytes: u32,
    /// The width and height of a block.
    pub block: [u32; 2],
    pub numeric: Numeric,
    /// Red, green, blue and alpha. Depth or stencil alone stands in red.
    pub channels: [Option<Channel>; 4],
    pub class: Class,
}

/// A run of bits in a texel, which is read as one little-endian number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Channel {
    pub offset: u32,
    pub bits: u32,
}

/// What the bits of a channel mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numeric {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Ufloat,
    Sfloat,
    /// Alpha is `Unorm`.
    Srgb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Color,
    /// Colour whose channels are scaled by this exponent.
    SharedExponent(Channel),
    /// One 64-bit integer. Its low and high words stand in red and green.
    Long,
    Depth,
    Stencil,
    /// Stored as a plane of this depth format and a plane of `S8_UINT`.
    DepthStencil(vk::Format),
    /// Sampled from a decoded copy in this format.
    Compressed(Codec, vk::Format),
    Ycbcr(Ycbcr),
}

/// A kind of compressed block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Codec {
    Bc1Opaque,
    Bc1,
    Bc2,
    Bc3,
    Bc4,
    Bc5,
    Bc6h,
    Bc7,
    Etc2Opaque,
    Etc2Punchthrough,
    Etc2,
    Eac,
    Astc,
}

impl Format {
    /// Every format, in ascending order of `vk`.
    pub fn all() -> &'static [Self] {
        &table::FORMATS
    }

    pub fn of(format: vk::Format) -> Option<&'static Self> {
        Self::all().binary_search_by_key(&format, |row| row.vk).ok().map(|at| &Self::all()[at])
    }

    /// Its place in [`Self::all`].
    pub fn index(&self) -> usize {
        Self::all().partition_point(|row| row.vk < self.vk)
    }

    pub fn aspects(&self) -> vk::ImageAspectFlags {
        match self.class {
            Class::Depth => vk::ImageAspectFlags::DEPTH,
            Class::Stencil => vk::ImageAspectFlags::STENCIL,
            Class::DepthStencil(_) => vk::ImageAspectFlags::DEPTH | vk::ImageAspectFlags::STENCIL,
            _ => vk::ImageAspectFlags::COLOR,
        }
    }

    /// The format in which one aspect is stored. Without `DEPTH`, that is the stencil.
    pub fn of_aspect(&'static self, aspect: vk::ImageAspectFlags) -> &'static Self {
        match self.class {
            Class::DepthStencil(depth) if aspect.contains(vk::ImageAspectFlags::DEPTH) => {
                row(depth)
            }
            Class::DepthStencil(_) => row(vk::Format::S8_UINT),
            _ => self,
        }
    }

    /// The format that shaders read: that of the decoded copy, if there is one.
    pub fn decoded(&'static self) -> &'static Self {
        match self.class {
            Class::Compressed(_, decoded) => row(decoded),
            _ => self,
        }
    }

    pub fn ycbcr(&self) -> Option<Ycbcr> {
        match self.class {
            Class::Ycbcr(ycbcr) => Some(ycbcr),
            _ => None,
        }
    }

    /// The plain format through which a Y′CbCr format's luma is read. Any other is its own.
    pub fn luma(&'static self) -> &'static Self {
        self.ycbcr().map_or(self, Ycbcr::luma)
    }

    /// Whether it is Y′CbCr, or has the unused low bits of a plane of one.
    pub fn is_for_video(&self) -> bool {
        self.ycbcr().is_some() || ["R10X6", "R12X4"].iter().any(|red| self.name.starts_with(red))
    }

    /// Whether it can be sampled only with a Y′CbCr conversion.
    pub fn needs_conversion(&self) -> bool {
        self.ycbcr().is_some() || self.name.ends_with("_4PACK16")
    }

    pub fn codec(&self) -> Option<Codec> {
        match self.class {
            Class::Compressed(codec, _) => Some(codec),
            _ => None,
        }
    }

    /// The compressed format that reads the same blocks with the other signedness.
    pub fn with_other_sign(&self) -> Option<&'static Self> {
        let codec = self.codec()?;
        Self::all().iter().find(|other| {
            (other.codec(), other.bytes) == (Some(codec), self.bytes)
                && other.is_signed() != self.is_signed()
        })
    }

    /// Whether shaders see integers rather than floats.
    pub fn is_integer(&self) -> bool {
        matches!(self.numeric, Numeric::Uint | Numeric::Sint)
    }

    pub fn is_signed(&self) -> bool {
        matches!(self.numeric, Numeric::Snorm | Numeric::Sscaled | Numeric::Sint | Numeric::Sfloat)
    }

    /// Whether it is filtered and blended in 16-bit integers.
    pub fn is_unorm8(&self) -> bool {
        self.numeric == Numeric::Unorm && self.channels.iter().flatten().all(|c| c.bits == 8)
    }

    /// Whether a texel is four half floats or four floats.
    pub fn has_four_floats(&self) -> bool {
        self.numeric == Numeric::Sfloat && self.channels.iter().all(Option::is_some)
    }
}

/// A format that the table itself names.
fn row(format: vk::Format) -> &'static Format {
    Format::of(format).expect("the table refers only to its own rows")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offsets(format: vk::Format) -> [Option<u32>; 4] {
        row(format).channels.map(|channel| channel.map(|channel| channel.offset))
    }

    #[test]
    fn packed_names_start_at_the_high_bits_and_others_at_the_first_byte() {
        assert_eq!(offsets(vk::Format::B8G8R8A8_SRGB), [16, 8, 0, 24].map(Some));
        assert_eq!(offsets(vk::Format::A2B10G10R10_UINT_PACK32), [0, 10, 20, 30].map(Some));
        assert_eq!(offsets(vk::Format::R5G6B5_UNORM_PACK16), [Some(11), Some(5), Some(0), None]);
        assert_eq!(offsets(vk::Format::X8_D24_UNORM_PACK32), [Some(0), None, None, None]);
        assert_eq!(offsets(vk::Format::R10X6G10X6_UNORM_2PACK16), [Some(6), Some(22), None, None]);
        assert_eq!(row(vk::Format::R16G16B16_SFLOAT).bytes, 6);
        assert_eq!(row(vk::Format::ASTC_10X6_SRGB_BLOCK).block, [10, 6]);
    }

    #[test]
    fn rows_refer_to_plain_formats() {
        for format in Format::all() {
            assert_eq!(Format::all()[format.index()], *format);
            let plain = format.of_aspect(vk::ImageAspectFlags::DEPTH).decoded().luma();
            assert!(plain.channels.iter().any(Option::is_some), "{}", format.name);
            assert_eq!(plain.numeric == Numeric::Srgb, format.numeric == Numeric::Srgb);
        }
        let other = |format| row(format).with_other_sign().map(|other| other.vk);
        assert_eq!(other(vk::Format::BC5_UNORM_BLOCK), Some(vk::Format::BC5_SNORM_BLOCK));
        assert_eq!(other(vk::Format::BC7_UNORM_BLOCK), None);
    }
}
