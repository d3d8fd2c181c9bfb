//! Vulkan's uncompressed formats. A format's name spells out its layout, so there is no table.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};
use ash::vk;
use half::f16;

use crate::scalar::{Kind, Number, Scalar};

#[derive(Clone, Debug, PartialEq)]
pub struct Format {
    pub vk: vk::Format,
    /// Red, green, blue and alpha, or depth and stencil, as far as it has them.
    pub channels: Vec<Channel>,
    /// A texel in memory is `words` of these. Of depth and stencil, that is the depth alone.
    pub word: Scalar,
    pub words: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Channel {
    pub letter: char,
    pub numeric: Numeric,
    pub bits: usize,
    first_bit: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Numeric {
    Unorm,
    Snorm,
    Srgb,
    Uint,
    Sint,
    Ufloat,
    Sfloat,
}

/// The last format of Vulkan 1.0 that is not compressed.
const LAST: vk::Format = vk::Format::D32_SFLOAT_S8_UINT;

impl Format {
    /// By its name in Vulkan, without `VK_FORMAT_`.
    pub fn named(name: &str) -> Option<Format> {
        let mut all = (1..=LAST.as_raw()).map(vk::Format::from_raw);
        let vk = all.find(|format| format!("{format:?}") == name)?;
        let (fields, packed_bits) = match name.split_once("_PACK") {
            Some((fields, bits)) => (fields, Some(bits.parse::<usize>().ok()?)),
            None => (name, None),
        };
        let parts: Vec<_> = fields.trim_start_matches("X8_").split('_').collect();
        let mut channels = Vec::new();
        for group in parts.chunks_exact(2) {
            let letters = group[0].chars().filter(char::is_ascii_alphabetic);
            for (letter, bits) in letters.zip(group[0].split(char::is_alphabetic).skip(1)) {
                let numeric = Numeric::named(group[1], letter)?;
                channels.push(Channel { letter, numeric, bits: bits.parse().ok()?, first_bit: 0 });
            }
        }
        if packed_bits.is_some() {
            // A packed format names its highest bits first.
            channels.reverse();
        }
        let mut next_bit = 0;
        for channel in &mut channels {
            channel.first_bit = next_bit;
            next_bit += channel.bits;
        }
        let (word, words) = match (packed_bits, channels[0]) {
            (Some(bits), _) => (Scalar::new(Kind::Unsigned, bits)?, 1),
            (None, first) => (
                Scalar::new(first.numeric.kind(), first.bits.next_power_of_two())?,
                if first.letter == 'D' { 1 } else { channels.len() },
            ),
        };
        channels.sort_by_key(|channel| "RGBADSE".find(channel.letter));
        Some(Format { vk, channels, word, words })
    }

    /// `count` channels from red on, with a suffix such as `UNORM`.
    pub fn plain(count: usize, bits: usize, suffix: &str) -> Option<Format> {
        let channels = "RGBA".get(..count)?.chars().map(|letter| format!("{letter}{bits}"));
        Format::named(&format!("{}_{suffix}", channels.collect::<String>()))
    }

    /// The format that holds a vector just as a shader sees it.
    pub fn of_vector(scalar: Scalar, count: usize) -> Option<Format> {
        let suffix = match scalar.kind {
            Kind::Signed => "SINT",
            Kind::Unsigned => "UINT",
            Kind::Float => "SFLOAT",
        };
        Format::plain(count, 8 * scalar.bytes, suffix)
    }

    /// By its name in GLSL or SPIR-V, in capitals and without underscores.
    fn of_shader(name: &str) -> Option<Format> {
        match name {
            "R11FG11FB10F" => return Format::named("B10G11R11_UFLOAT_PACK32"),
            "RGB10A2" => return Format::named("A2B10G10R10_UNORM_PACK32"),
            "RGB10A2UI" => return Format::named("A2B10G10R10_UINT_PACK32"),
            _ => {}
        }
        let (letters, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let bits = rest.trim_end_matches(char::is_alphabetic);
        let suffix = match &rest[bits.len()..] {
            "" => "UNORM",
            "SNORM" => "SNORM",
            "F" => "SFLOAT",
            "I" => "SINT",
            "UI" => "UINT",
            _ => return None,
        };
        let count = "RGBA".starts_with(letters).then_some(letters.len())?;
        Format::plain(count, bits.parse().ok()?, suffix)
    }

    pub fn texel_bytes(&self) -> usize {
        self.words * self.word.bytes
    }

    pub fn aspects(&self) -> vk::ImageAspectFlags {
        let aspect = |channel: &Channel| match channel.letter {
            'D' => vk::ImageAspectFlags::DEPTH,
            'S' => vk::ImageAspectFlags::STENCIL,
            _ => vk::ImageAspectFlags::COLOR,
        };
        self.channels.iter().map(aspect).fold(vk::ImageAspectFlags::empty(), |a, b| a | b)
    }

    /// The type of the numbers that a shader reads from it.
    pub fn shader_kind(&self) -> Kind {
        match self.channels[0].numeric {
            Numeric::Uint => Kind::Unsigned,
            Numeric::Sint => Kind::Signed,
            _ => Kind::Float,
        }
    }

    /// Whether each channel can be loaded and stored by itself.
    pub fn has_separate_channels(&self) -> bool {
        let is_planar = self.aspects().as_raw().count_ones() > 1;
        !is_planar && self.vk != vk::Format::E5B9G9R9_UFLOAT_PACK32
    }
}

impl FromStr for Format {
    type Err = String;

    /// Accepts `R8G8B8A8_UNORM` and `rgba8`, in either case.
    fn from_str(text: &str) -> Result<Format, String> {
        let name = text.trim().to_uppercase();
        let format = Format::named(name.trim_start_matches("VK_FORMAT_"));
        let format = format.or_else(|| Format::of_shader(&name.replace('_', "")));
        format.filter(Format::has_separate_channels).ok_or_else(|| {
            format!("`{text}` is no format that can be used here; try rgba8, r32f or R8G8B8A8_SRGB")
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.vk)
    }
}

impl Channel {
    pub fn is_integer(self) -> bool {
        matches!(self.numeric, Numeric::Uint | Numeric::Sint)
    }

    /// The stored integer that stands for 1, if the channel is normalised.
    fn one(self) -> Option<f64> {
        match self.numeric {
            Numeric::Unorm | Numeric::Srgb => Some(((1_u64 << self.bits) - 1) as f64),
            Numeric::Snorm => Some(((1_u64 << (self.bits - 1)) - 1) as f64),
            _ => None,
        }
    }

    /// Its value in `texel`. A normalised value is a float, and sRGB stays encoded.
    pub fn load(self, texel: &[u8]) -> Number {
        let span = &texel[self.span()];
        let mut word = [0; 8];
        word[..span.len()].copy_from_slice(span);
        let unused = 64 - self.bits;
        let top = u64::from_le_bytes(word) >> (self.first_bit % 8) << unused;
        let bits = top >> unused;
        let integer = match self.numeric {
            Numeric::Sfloat => return self.float().load(&bits.to_le_bytes()),
            Numeric::Ufloat => {
                return Number::Float(f16::from_bits((bits << (15 - self.bits)) as u16).into());
            }
            Numeric::Snorm | Numeric::Sint => i128::from(top as i64 >> unused),
            _ => i128::from(bits),
        };
        let normalised = |one: f64| Number::Float((integer as f64 / one).max(-1.0));
        self.one().map_or(Number::Integer(integer), normalised)
    }

    /// Writes `value` to a texel whose bits are still clear. In a normalised channel, an integer
    /// is what is stored, and a float is what that stands for.
    pub fn store(self, value: Number, texel: &mut [u8]) -> Result<()> {
        let bits = match self.numeric {
            Numeric::Sfloat => {
                let mut word = [0; 8];
                self.float().store(self.float().admit(value)?, &mut word);
                u64::from_le_bytes(word)
            }
            Numeric::Ufloat => {
                ensure!(value.to_f64() >= 0.0, "{value} does not fit in an unsigned float");
                u64::from(f16::from_f64(value.to_f64().abs()).to_bits() >> (15 - self.bits))
            }
            _ => self.integer(value)? as u64 & (u64::MAX >> (64 - self.bits)),
        };
        let word = (bits << (self.first_bit % 8)).to_le_bytes();
        texel[self.span()].iter_mut().zip(word).for_each(|(byte, bits)| *byte |= bits);
        Ok(())
    }

    fn integer(self, value: Number) -> Result<i128> {
        let is_signed = self.numeric.kind() == Kind::Signed;
        if let (Some(one), Number::Float(float)) = (self.one(), value) {
            let low = if is_signed { -1.0 } else { 0.0 };
            ensure!((low..=1.0).contains(&float), "{value} is not between {low} and 1");
            return Ok((float * one).round() as i128);
        }
        let low = if is_signed { -1_i128 << (self.bits - 1) } else { 0 };
        let high = low + (1 << self.bits) - 1;
        let integer = value.to_integer().filter(|integer| (low..=high).contains(integer));
        integer.ok_or_else(|| anyhow::anyhow!("{value} is not an integer from {low} to {high}"))
    }

    fn span(self) -> std::ops::Range<usize> {
        self.first_bit / 8..(self.first_bit + self.bits).div_ceil(8)
    }

    fn float(self) -> Scalar {
        Scalar { kind: Kind::Float, bytes: self.bits / 8 }
    }
}

impl Numeric {
    fn named(suffix: &str, letter: char) -> Option<Numeric> {
        Some(match suffix {
            "SRGB" if letter != 'A' => Numeric::Srgb,
            "UNORM" | "SRGB" => Numeric::Unorm,
            "SNORM" => Numeric::Snorm,
            "UINT" | "USCALED" => Numeric::Uint,
            "SINT" | "SSCALED" => Numeric::Sint,
            "UFLOAT" => Numeric::Ufloat,
            "SFLOAT" => Numeric::Sfloat,
            _ => return None,
        })
    }

    /// How it is stored.
    fn kind(self) -> Kind {
        match self {
            Numeric::Unorm | Numeric::Srgb | Numeric::Uint => Kind::Unsigned,
            Numeric::Snorm | Numeric::Sint => Kind::Signed,
            Numeric::Ufloat | Numeric::Sfloat => Kind::Float,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_uncompressed_format_is_understood() {
        for raw in 1..=LAST.as_raw() {
            let name = format!("{:?}", vk::Format::from_raw(raw));
            assert_eq!(Format::named(&name).map(|format| format.vk.as_raw()), Some(raw), "{name}");
        }
    }

    #[test]
    fn channels_lie_where_vulkan_puts_them() {
        for (name, values, texel) in [
            ("B8G8R8A8_UNORM", &[1.0, 0.2, 0.0, 0.4][..], &[0, 51, 255, 102][..]),
            ("R5G6B5_UNORM_PACK16", &[1.0, 0.0, 0.0], &[0x00, 0xf8]),
            ("rgb10_a2ui", &[1.0, 2.0, 3.0, 2.0], &[0x01, 0x08, 0x30, 0x80]),
            ("r11f_g11f_b10f", &[1.0, 0.0, 2.0], &[0xc0, 0x03, 0x00, 0x80]),
            ("Rg8Snorm", &[-1.0, 1.0], &[0x81, 0x7f]),
            ("r16f", &[-2.0], &[0x00, 0xc0]),
            ("X8_D24_UNORM_PACK32", &[1.0], &[255, 255, 255, 0]),
        ] {
            let format: Format = name.parse().unwrap();
            let mut stored = vec![0; format.texel_bytes()];
            for (channel, &value) in format.channels.iter().zip(values) {
                channel.store(Number::Float(value), &mut stored).unwrap();
                assert_eq!(channel.load(texel).to_f64(), value, "{name}");
            }
            assert_eq!(stored, texel, "{name}");
        }
    }
}
