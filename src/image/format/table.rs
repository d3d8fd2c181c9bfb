//! The one table of formats. A Vulkan format's name spells out its layout, so a row is mostly that.

use ash::vk;

use super::{Channel, Class, Codec, Format, Numeric, Ycbcr};
use crate::host::fork::Lazy;

macro_rules! plain {
    ($($name:ident)*) => { [$(plain(vk::Format::$name, stringify!($name))),*] };
}

macro_rules! depth_stencil {
    ($($depth:ident, $bytes:literal: $name:ident;)*) => { [$(Format {
        bytes: $bytes,
        class: Class::DepthStencil(vk::Format::$depth),
        ..named(vk::Format::$name, stringify!($name))
    }),*] };
}

macro_rules! compressed {
    ($($codec:ident, $bytes:literal, $decoded:ident: $($name:ident)*;)*) => { [$($(Format {
        bytes: $bytes,
        block: block_extent(stringify!($name)),
        class: Class::Compressed(Codec::$codec, vk::Format::$decoded),
        ..named(vk::Format::$name, stringify!($name))
    }),*),*] };
}

macro_rules! ycbcr {
    ($($one:ident, $two:ident, $four:ident: $($name:ident)*;)*) => { [$($({
        let parts = [plain!($one), plain!($two), plain!($four)].map(|[part]| part);
        ycbcr(vk::Format::$name, stringify!($name), parts)
    }),*),*] };
}

pub(super) static FORMATS: Lazy<Vec<Format>> = Lazy::new(|| {
    let plain = plain! {
        R4G4_UNORM_PACK8 R4G4B4A4_UNORM_PACK16 B4G4R4A4_UNORM_PACK16 A4R4G4B4_UNORM_PACK16
        A4B4G4R4_UNORM_PACK16 R5G6B5_UNORM_PACK16 B5G6R5_UNORM_PACK16 R5G5B5A1_UNORM_PACK16
        B5G5R5A1_UNORM_PACK16 A1R5G5B5_UNORM_PACK16 A1B5G5R5_UNORM_PACK16_KHR A8_UNORM_KHR
        R8_UNORM R8_SNORM R8_USCALED R8_SSCALED R8_UINT R8_SINT R8_SRGB
        R8G8_UNORM R8G8_SNORM R8G8_USCALED R8G8_SSCALED R8G8_UINT R8G8_SINT R8G8_SRGB
        R8G8B8_UNORM R8G8B8_SNORM R8G8B8_USCALED R8G8B8_SSCALED R8G8B8_UINT R8G8B8_SINT R8G8B8_SRGB
        B8G8R8_UNORM B8G8R8_SNORM B8G8R8_USCALED B8G8R8_SSCALED B8G8R8_UINT B8G8R8_SINT B8G8R8_SRGB
        R8G8B8A8_UNORM R8G8B8A8_SNORM R8G8B8A8_USCALED R8G8B8A8_SSCALED R8G8B8A8_UINT R8G8B8A8_SINT
        R8G8B8A8_SRGB
        B8G8R8A8_UNORM B8G8R8A8_SNORM B8G8R8A8_USCALED B8G8R8A8_SSCALED B8G8R8A8_UINT B8G8R8A8_SINT
        B8G8R8A8_SRGB
        A8B8G8R8_UNORM_PACK32 A8B8G8R8_SNORM_PACK32 A8B8G8R8_USCALED_PACK32 A8B8G8R8_SSCALED_PACK32
        A8B8G8R8_UINT_PACK32 A8B8G8R8_SINT_PACK32 A8B8G8R8_SRGB_PACK32
        A2R10G10B10_UNORM_PACK32 A2R10G10B10_SNORM_PACK32 A2R10G10B10_USCALED_PACK32
        A2R10G10B10_SSCALED_PACK32 A2R10G10B10_UINT_PACK32 A2R10G10B10_SINT_PACK32
        A2B10G10R10_UNORM_PACK32 A2B10G10R10_SNORM_PACK32 A2B10G10R10_USCALED_PACK32
        A2B10G10R10_SSCALED_PACK32 A2B10G10R10_UINT_PACK32 A2B10G10R10_SINT_PACK32
        R16_UNORM R16_SNORM R16_USCALED R16_SSCALED R16_UINT R16_SINT R16_SFLOAT
        R16G16_UNORM R16G16_SNORM R16G16_USCALED R16G16_SSCALED R16G16_UINT R16G16_SINT
        R16G16_SFLOAT
        R16G16B16_UNORM R16G16B16_SNORM R16G16B16_USCALED R16G16B16_SSCALED R16G16B16_UINT
        R16G16B16_SINT R16G16B16_SFLOAT
        R16G16B16A16_UNORM R16G16B16A16_SNORM R16G16B16A16_USCALED R16G16B16A16_SSCALED
        R16G16B16A16_UINT R16G16B16A16_SINT R16G16B16A16_SFLOAT
        R32_UINT R32_SINT R32_SFLOAT
        R32G32_UINT R32G32_SINT R32G32_SFLOAT
        R32G32B32_UINT R32G32B32_SINT R32G32B32_SFLOAT
        R32G32B32A32_UINT R32G32B32A32_SINT R32G32B32A32_SFLOAT
        R10X6_UNORM_PACK16 R10X6G10X6_UNORM_2PACK16 R10X6G10X6B10X6A10X6_UNORM_4PACK16
        R12X4_UNORM_PACK16 R12X4G12X4_UNORM_2PACK16 R12X4G12X4B12X4A12X4_UNORM_4PACK16
        B10G11R11_UFLOAT_PACK32 E5B9G9R9_UFLOAT_PACK32
        D16_UNORM X8_D24_UNORM_PACK32 D32_SFLOAT S8_UINT
    };
    // The format of the depth plane, and the bytes of both planes.
    let depth_stencil = depth_stencil! {
        D16_UNORM, 3: D16_UNORM_S8_UINT;
        X8_D24_UNORM_PACK32, 5: D24_UNORM_S8_UINT;
        D32_SFLOAT, 5: D32_SFLOAT_S8_UINT;
    };
    // The codec, the bytes of a block, and the format of the decoded copy.
    let compressed = compressed! {
        Bc1Opaque, 8, R8G8B8A8_UNORM: BC1_RGB_UNORM_BLOCK;
        Bc1Opaque, 8, R8G8B8A8_SRGB: BC1_RGB_SRGB_BLOCK;
        Bc1, 8, R8G8B8A8_UNORM: BC1_RGBA_UNORM_BLOCK;
        Bc1, 8, R8G8B8A8_SRGB: BC1_RGBA_SRGB_BLOCK;
        Bc2, 16, R8G8B8A8_UNORM: BC2_UNORM_BLOCK;
        Bc2, 16, R8G8B8A8_SRGB: BC2_SRGB_BLOCK;
        Bc3, 16, R8G8B8A8_UNORM: BC3_UNORM_BLOCK;
        Bc3, 16, R8G8B8A8_SRGB: BC3_SRGB_BLOCK;
        Bc4, 8, R8_UNORM: BC4_UNORM_BLOCK;
        Bc4, 8, R8_SNORM: BC4_SNORM_BLOCK;
        Bc5, 16, R8G8_UNORM: BC5_UNORM_BLOCK;
        Bc5, 16, R8G8_SNORM: BC5_SNORM_BLOCK;
        Bc6h, 16, R16G16B16A16_SFLOAT: BC6H_UFLOAT_BLOCK BC6H_SFLOAT_BLOCK;
        Bc7, 16, R8G8B8A8_UNORM: BC7_UNORM_BLOCK;
        Bc7, 16, R8G8B8A8_SRGB: BC7_SRGB_BLOCK;
        Etc2Opaque, 8, R8G8B8A8_UNORM: ETC2_R8G8B8_UNORM_BLOCK;
        Etc2Opaque, 8, R8G8B8A8_SRGB: ETC2_R8G8B8_SRGB_BLOCK;
        Etc2Punchthrough, 8, R8G8B8A8_UNORM: ETC2_R8G8B8A1_UNORM_BLOCK;
        Etc2Punchthrough, 8, R8G8B8A8_SRGB: ETC2_R8G8B8A1_SRGB_BLOCK;
        Etc2, 16, R8G8B8A8_UNORM: ETC2_R8G8B8A8_UNORM_BLOCK;
        Etc2, 16, R8G8B8A8_SRGB: ETC2_R8G8B8A8_SRGB_BLOCK;
        Eac, 8, R16_UNORM: EAC_R11_UNORM_BLOCK;
        Eac, 8, R16_SNORM: EAC_R11_SNORM_BLOCK;
        Eac, 16, R16G16_UNORM: EAC_R11G11_UNORM_BLOCK;
        Eac, 16, R16G16_SNORM: EAC_R11G11_SNORM_BLOCK;
        Astc, 16, R8G8B8A8_UNORM: ASTC_4X4_UNORM_BLOCK ASTC_5X4_UNORM_BLOCK ASTC_5X5_UNORM_BLOCK
            ASTC_6X5_UNORM_BLOCK ASTC_6X6_UNORM_BLOCK ASTC_8X5_UNORM_BLOCK ASTC_8X6_UNORM_BLOCK
            ASTC_8X8_UNORM_BLOCK ASTC_10X5_UNORM_BLOCK ASTC_10X6_UNORM_BLOCK ASTC_10X8_UNORM_BLOCK
            ASTC_10X10_UNORM_BLOCK ASTC_12X10_UNORM_BLOCK ASTC_12X12_UNORM_BLOCK;
        Astc, 16, R8G8B8A8_SRGB: ASTC_4X4_SRGB_BLOCK ASTC_5X4_SRGB_BLOCK ASTC_5X5_SRGB_BLOCK
            ASTC_6X5_SRGB_BLOCK ASTC_6X6_SRGB_BLOCK ASTC_8X5_SRGB_BLOCK ASTC_8X6_SRGB_BLOCK
            ASTC_8X8_SRGB_BLOCK ASTC_10X5_SRGB_BLOCK ASTC_10X6_SRGB_BLOCK ASTC_10X8_SRGB_BLOCK
            ASTC_10X10_SRGB_BLOCK ASTC_12X10_SRGB_BLOCK ASTC_12X12_SRGB_BLOCK;
    };
    // The plain formats with one, two and four such components.
    let ycbcr = ycbcr! {
        R8_UNORM, R8G8_UNORM, R8G8B8A8_UNORM:
            G8B8G8R8_422_UNORM B8G8R8G8_422_UNORM G8_B8_R8_3PLANE_420_UNORM
            G8_B8_R8_3PLANE_422_UNORM G8_B8_R8_3PLANE_444_UNORM G8_B8R8_2PLANE_420_UNORM
            G8_B8R8_2PLANE_422_UNORM G8_B8R8_2PLANE_444_UNORM;
        R10X6_UNORM_PACK16, R10X6G10X6_UNORM_2PACK16, R10X6G10X6B10X6A10X6_UNORM_4PACK16:
            G10X6B10X6G10X6R10X6_422_UNORM_4PACK16 B10X6G10X6R10X6G10X6_422_UNORM_4PACK16
            G10X6_B10X6_R10X6_3PLANE_420_UNORM_3PACK16 G10X6_B10X6_R10X6_3PLANE_422_UNORM_3PACK16
            G10X6_B10X6_R10X6_3PLANE_444_UNORM_3PACK16 G10X6_B10X6R10X6_2PLANE_420_UNORM_3PACK16
            G10X6_B10X6R10X6_2PLANE_422_UNORM_3PACK16 G10X6_B10X6R10X6_2PLANE_444_UNORM_3PACK16;
        R12X4_UNORM_PACK16, R12X4G12X4_UNORM_2PACK16, R12X4G12X4B12X4A12X4_UNORM_4PACK16:
            G12X4B12X4G12X4R12X4_422_UNORM_4PACK16 B12X4G12X4R12X4G12X4_422_UNORM_4PACK16
            G12X4_B12X4_R12X4_3PLANE_420_UNORM_3PACK16 G12X4_B12X4_R12X4_3PLANE_422_UNORM_3PACK16
            G12X4_B12X4_R12X4_3PLANE_444_UNORM_3PACK16 G12X4_B12X4R12X4_2PLANE_420_UNORM_3PACK16
            G12X4_B12X4R12X4_2PLANE_422_UNORM_3PACK16 G12X4_B12X4R12X4_2PLANE_444_UNORM_3PACK16;
        R16_UNORM, R16G16_UNORM, R16G16B16A16_UNORM:
            G16B16G16R16_422_UNORM B16G16R16G16_422_UNORM G16_B16_R16_3PLANE_420_UNORM
            G16_B16_R16_3PLANE_422_UNORM G16_B16_R16_3PLANE_444_UNORM G16_B16R16_2PLANE_420_UNORM
            G16_B16R16_2PLANE_422_UNORM G16_B16R16_2PLANE_444_UNORM;
    };
    let long = plain!(R64_UINT R64_SINT).map(|format| {
        let word = |offset| Some(Channel { offset, bits: 32 });
        Format { class: Class::Long, channels: [word(0), word(32), None, None], ..format }
    });
    let mut formats = [&plain[..], &long, &depth_stencil, &compressed, &ycbcr].concat();
    formats.sort_by_key(|format| format.vk);
    formats
});

/// A format with the numeric type in its name, and no channels yet.
fn named(vk: vk::Format, name: &'static str) -> Format {
    let numeric = name.split('_').find_map(|word| {
        Some(match word {
            "UNORM" => Numeric::Unorm,
            "SNORM" => Numeric::Snorm,
            "USCALED" => Numeric::Uscaled,
            "SSCALED" => Numeric::Sscaled,
            "UINT" => Numeric::Uint,
            "SINT" => Numeric::Sint,
            "UFLOAT" => Numeric::Ufloat,
            "SFLOAT" => Numeric::Sfloat,
            "SRGB" => Numeric::Srgb,
            _ => return None,
        })
    });
    let numeric = numeric.expect("every name has a numeric type");
    Format { vk, name, bytes: 0, block: [1, 1], numeric, channels: [None; 4], class: Class::Color }
}

/// An uncompressed format of one plane. Each packed word is named from its highest bits down.
fn plain(vk: vk::Format, name: &'static str) -> Format {
    let layout = name.split('_').take_while(|word| word.ends_with(|c: char| c.is_ascii_digit()));
    let mut fields: Vec<(&str, u32)> =
        layout.flat_map(|word| word.matches(char::is_alphabetic).zip(numbers(word))).collect();
    if name.contains("_PACK") {
        fields.reverse();
    } else if name.ends_with("PACK16") {
        fields.chunks_mut(2).for_each(<[_]>::reverse);
    }
    let mut format = named(vk, name);
    let mut offset = 0;
    for (letter, bits) in fields {
        let channel = Channel { offset, bits };
        offset += bits;
        match letter {
            "D" => (format.class, format.channels[0]) = (Class::Depth, Some(channel)),
            "S" => (format.class, format.channels[0]) = (Class::Stencil, Some(channel)),
            "E" => format.class = Class::SharedExponent(channel),
            _ => "RGBA".find(letter).into_iter().for_each(|at| format.channels[at] = Some(channel)),
        }
    }
    Format { bytes: offset / 8, ..format }
}

fn ycbcr(vk: vk::Format, name: &'static str, parts: [Format; 3]) -> Format {
    let (ycbcr, [one, _, four]) = (Ycbcr::new(name, parts.map(|part| part.vk)), parts);
    let (bytes, width) = if ycbcr.planes == 1 { (four.bytes, 2) } else { (one.bytes, 1) };
    Format { bytes, block: [width, 1], class: Class::Ycbcr(ycbcr), ..named(vk, name) }
}

fn block_extent(name: &str) -> [u32; 2] {
    match numbers(name).collect::<Vec<_>>()[..] {
        [width, height] if name.starts_with("ASTC") => [width, height],
        _ => [4, 4],
    }
}

fn numbers(text: &str) -> impl Iterator<Item = u32> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok())
}
