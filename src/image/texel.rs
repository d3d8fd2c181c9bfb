//! Between texels in memory and the four components that shaders see, for uncompressed formats.
//!
//! A texel in registers is its [`Words`]. Components are `I32` for integer formats, else `F32`.

use std::array;

use smallvec::SmallVec;

use super::format::{Channel, Class, Format, Numeric};
use super::srgb;
use crate::ir::maths::{self, ROUNDER, Rounding};
use crate::ir::{Builder, Expr, Pointer, Type, Variable};

/// The bytes of a texel as little-endian `I32` values, padded with zeros.
pub type Words<'b> = SmallVec<[Expr<'b>; 4]>;
/// Red, green, blue and alpha.
pub type Color<'b> = [Expr<'b>; 4];

pub const ALPHA: usize = 3;
/// What a shared exponent is above the power of two that scales whole-number channels.
const SHARED_EXPONENT_BIAS: u32 = 15 + 9;
const MAX_SHARED_EXPONENT_VALUE: f64 = 65_408.0;

/// The type of a format's components.
pub fn component_type(format: &Format) -> Type {
    if format.is_integer() { Type::I32 } else { Type::F32 }
}

pub fn load<'b>(format: &Format, texel: &Pointer<'b>) -> Words<'b> {
    let unit = access_unit(format);
    let word = |start: u32| {
        let parts = (start..format.bytes.min(start + 4)).step_by(unit.bytes() as usize);
        let parts =
            parts.map(|at| texel.offset(at).load(unit).resize_unsigned(Type::I32) << (at % 4 * 8));
        parts.reduce(|low, high| low | high)
    };
    (0..format.bytes).step_by(4).filter_map(word).collect()
}

pub fn store<'b>(format: &Format, texel: &Pointer<'b>, words: &[Expr<'b>]) {
    let unit = access_unit(format);
    for at in (0..format.bytes).step_by(unit.bytes() as usize) {
        texel.offset(at).store((words[at as usize / 4] >> (at % 4 * 8)).resize_unsigned(unit));
    }
}

/// The widest integer, up to a word, of which a texel is a whole number.
fn access_unit(format: &Format) -> Type {
    [Type::I8, Type::I16, Type::I32][format.bytes.trailing_zeros().min(2) as usize]
}

/// The components of a texel. Missing ones are 0, but for alpha, which is 1.
pub fn unpack<'b>(format: &Format, words: &[Expr<'b>]) -> Color<'b> {
    array::from_fn(|index| unpack_component(format, words, index))
}

/// One of those.
pub fn unpack_component<'b>(format: &Format, words: &[Expr<'b>], index: usize) -> Expr<'b> {
    let Some(channel) = format.channels[index] else {
        return number(format, words[0].builder(), (index == ALPHA).into());
    };
    let value = field(words, channel, format.is_signed() && format.numeric != Numeric::Sfloat);
    let half = |bits: Expr<'b>| bits.resize_unsigned(Type::I16).half_to_float();
    match (format.numeric, format.class) {
        (_, Class::SharedExponent(exponent)) => {
            let scale = power_of_two(field(words, exponent, false) - SHARED_EXPONENT_BIAS);
            value.signed_to_float(Type::F32) * scale
        }
        (Numeric::Srgb, _) if index != ALPHA => srgb::decode(value),
        (Numeric::Unorm | Numeric::Srgb, _) => maths::unorm_to_float(value, channel.bits),
        (Numeric::Snorm, _) => maths::snorm_to_float(value, channel.bits),
        (Numeric::Uscaled | Numeric::Sscaled, _) => value.signed_to_float(Type::F32),
        (Numeric::Uint | Numeric::Sint, _) => value,
        (Numeric::Sfloat, _) if channel.bits == 32 => value.bitcast(Type::F32),
        (Numeric::Sfloat, _) => half(words[channel.offset as usize / 32] >> (channel.offset % 32)),
        (Numeric::Ufloat, _) => half(value << (15 - channel.bits)),
    }
}

/// `component` of each channel that the format has, and the usual values for the others.
pub fn fill<'b>(
    format: &Format,
    b: &'b Builder,
    component: impl Fn(usize, Channel) -> Expr<'b>,
) -> Color<'b> {
    array::from_fn(|index| match format.channels[index] {
        Some(channel) => component(index, channel),
        None => number(format, b, (index == ALPHA).into()),
    })
}

/// A colour of this format's type, with every component 0.
pub fn zeros<'b>(format: &Format, b: &'b Builder) -> Color<'b> {
    [number(format, b, 0); 4]
}

/// Sets the variables that carry a colour out of a region.
pub fn assign<'b>(variables: [Variable<'b>; 4], color: Color<'b>) {
    variables.into_iter().zip(color).for_each(|(variable, component)| variable.set(component));
}

/// A small whole number as a component of this format.
pub fn number<'b>(format: &Format, b: &'b Builder, value: u32) -> Expr<'b> {
    if format.is_integer() { b.u32(value) } else { b.float(Type::F32, value.into()) }
}

/// The bits of one channel, extended to a word.
pub fn field<'b>(words: &[Expr<'b>], channel: Channel, is_signed: bool) -> Expr<'b> {
    let (word, shift) = (words[channel.offset as usize / 32], channel.offset % 32);
    let above = 32 - shift - channel.bits;
    match is_signed {
        true => (word << above).sar(above + shift),
        false if above == 0 => word >> shift,
        false => (word >> shift) & mask(channel),
    }
}

/// The texel nearest to a colour. What is out of range saturates.
pub fn pack<'b>(format: &Format, color: Color<'b>) -> Words<'b> {
    let mut words: Words =
        smallvec::smallvec![color[0].builder().u32(0); format.bytes.div_ceil(4) as usize];
    let mut insert = |channel: Channel, value: Expr<'b>| {
        let word = &mut words[channel.offset as usize / 32];
        *word = *word | (value << (channel.offset % 32));
    };
    let channels = format.channels.iter().enumerate().filter_map(|(index, c)| Some((index, (*c)?)));
    if let Class::SharedExponent(field) = format.class {
        let (exponent, values) = share_exponent([color[0], color[1], color[2]]);
        insert(field, exponent);
        channels.for_each(|(index, channel)| insert(channel, values[index]));
    } else {
        for (index, channel) in channels {
            insert(channel, encode(format.numeric, index, channel, color[index]));
        }
    }
    words
}

/// The bytes of the texel nearest to a colour, whose components are given as their bits.
pub fn pack_constant(format: &Format, color: [u32; 4]) -> SmallVec<[u8; 16]> {
    let b = Builder::new(1, 1);
    let words = pack(format, color.map(|bits| b.constant(component_type(format), bits.into())));
    let bits = words.iter().map(|word| word.constant().expect("packing folds: it has no MulAdd"));
    bits.flat_map(|bits| (bits as u32).to_le_bytes()).take(format.bytes as usize).collect()
}

fn encode<'b>(numeric: Numeric, index: usize, channel: Channel, x: Expr<'b>) -> Expr<'b> {
    let (bits, most) = (channel.bits, mask(channel));
    let signed = |x: Expr<'b>| x.smax(!(most >> 1)).smin(most >> 1) & most;
    match numeric {
        Numeric::Uint | Numeric::Sint | Numeric::Sfloat if bits == 32 => x.bits(),
        Numeric::Srgb if index != ALPHA => maths::float_to_unorm(srgb::encode(x), bits),
        Numeric::Unorm | Numeric::Srgb => maths::float_to_unorm(x, bits),
        Numeric::Snorm => maths::float_to_snorm(x, bits),
        Numeric::Uscaled => x.round_even().float_to_unsigned(Type::I32).umin(most),
        Numeric::Sscaled => signed(x.round_even().float_to_signed(Type::I32)),
        Numeric::Uint => x.umin(most),
        Numeric::Sint => signed(x),
        Numeric::Sfloat => x.float_to_half().resize_unsigned(Type::I32),
        Numeric::Ufloat => to_unsigned_float(x, bits),
    }
}

/// A half float without its sign and last bits. A finite number never becomes infinity.
fn to_unsigned_float(x: Expr<'_>, bits: u32) -> Expr<'_> {
    let dropped = 15 - bits;
    let infinity = 0x7C00u32 >> dropped;
    let half = maths::to_half(x.max(0.0), Rounding::TowardZero).resize_unsigned(Type::I32);
    let finite = ((half + (1u32 << (dropped - 1))) >> dropped).umin(infinity - 1);
    x.lt(f64::INFINITY).select(finite, x.eq(x).select(infinity, (1u32 << bits) - 1))
}

/// The exponent and the channels, by the specification's "RGB to Shared Exponent Conversion".
fn share_exponent<'b>(rgb: [Expr<'b>; 3]) -> (Expr<'b>, [Expr<'b>; 3]) {
    let rgb = rgb.map(|x| maths::clamp(x, 0.0, MAX_SHARED_EXPONENT_VALUE));
    // Rounding the largest to nine bits first lets it carry into the exponent.
    let largest = rgb[0].max(rgb[1]).max(rgb[2]).bits() + (1u32 << 14);
    let exponent = ((largest >> 23) - (127 - 16)).smax(0);
    let scale = power_of_two(exponent.like(SHARED_EXPONENT_BIAS) - exponent);
    (exponent, rgb.map(|x| ((x * scale + 0.5).floor() + ROUNDER).bits() & 0x1FF))
}

fn power_of_two(exponent: Expr<'_>) -> Expr<'_> {
    ((exponent + 127) << 23).bitcast(Type::F32)
}

fn mask(channel: Channel) -> u32 {
    u32::MAX >> (32 - channel.bits)
}

#[cfg(test)]
mod tests {
    use ash::vk;

    use super::*;
    use crate::ir::interpret::apply;

    fn packed(format: vk::Format, color: [f32; 4]) -> u64 {
        let bytes = pack_constant(Format::of(format).unwrap(), color.map(f32::to_bits));
        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    #[test]
    fn known_texels() {
        assert_eq!(packed(vk::Format::B8G8R8A8_UNORM, [1.0, 0.5, -3.0, 0.2]), 0x33FF_8000);
        assert_eq!(packed(vk::Format::R8G8B8A8_SRGB, [0.5, 0.002, 1.0, 0.5]), 0x80FF_07BC);
        assert_eq!(packed(vk::Format::R5G6B5_UNORM_PACK16, [1.0, 0.0, 0.5, 0.0]), 0xF810);
        assert_eq!(packed(vk::Format::R16G16_SNORM, [-2.0, 0.25, 0.0, 0.0]), 0x2000_8001);
        assert_eq!(packed(vk::Format::X8_D24_UNORM_PACK32, [1.0; 4]), 0xFF_FFFF);
        assert_eq!(packed(vk::Format::E5B9G9R9_UFLOAT_PACK32, [1.0, 0.5, 0.0, 0.0]), 0x8001_0100);
        let small_floats = packed(vk::Format::B10G11R11_UFLOAT_PACK32, [1.0, -1.0, 1e9, 0.0]);
        assert_eq!(small_floats, 0x3DF << 22 | 0x3C0);
    }

    #[test]
    fn every_format_packs_what_it_unpacked_to_the_same_colour() {
        let mut rng = fastrand::Rng::with_seed(1);
        for format in Format::all().iter().filter(|format| format.channels != [None; 4]) {
            let rows: Vec<Vec<u64>> =
                (0..40).map(|_| (0..4).map(|_| rng.u32(..).into()).collect()).collect();
            let colors = apply(&[Type::I32; 4], &rows, |words| {
                let color = unpack(format, words);
                [color, unpack(format, &pack(format, color))].concat()
            });
            let is_nan = |bits: u64| !format.is_integer() && f32::from_bits(bits as u32).is_nan();
            for (&first, &second) in colors.iter().flat_map(|both| both.iter().zip(&both[4..])) {
                assert!(first == second || is_nan(first) && is_nan(second), "{}", format.name);
            }
        }
    }
}
