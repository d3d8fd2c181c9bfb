//! Decodes compressed blocks into the format of an image's decoded copy.

use super::astc;
use super::format::{Codec, Format};
use crate::host::fork::Lazy;

/// The largest decoded block: 12 × 12 texels of four bytes.
pub const MAX_DECODED_BYTES: usize = 12 * 12 * 4;

/// Writes the texels of one block, row after row with no gaps. Any bytes are a valid block.
pub fn decode_block(format: &'static Format, block: &[u8], texels: &mut [u8; MAX_DECODED_BYTES]) {
    let Some(codec) = format.codec() else { return };
    let pitch = (format.block[0] * format.decoded().bytes) as usize;
    let is_signed = format.is_signed();
    match codec {
        Codec::Bc1Opaque | Codec::Bc1 => bcdec_rs::bc1(block, texels, pitch),
        Codec::Bc2 => bcdec_rs::bc2(block, texels, pitch),
        Codec::Bc3 => bcdec_rs::bc3(block, texels, pitch),
        Codec::Bc4 => bcdec_rs::bc4(block, texels, pitch, is_signed),
        Codec::Bc5 => bcdec_rs::bc5(block, texels, pitch, is_signed),
        Codec::Bc6h => {
            let mut rgb = [0; 16 * 3];
            bcdec_rs::bc6h_half(block, &mut rgb, 4 * 3, is_signed);
            for (texel, rgb) in texels.chunks_mut(8).zip(rgb.chunks(3)) {
                texel[..6].copy_from_slice(bytemuck::cast_slice(rgb));
            }
        }
        Codec::Bc7 => bcdec_rs::bc7(block, texels, pitch),
        Codec::Etc2Opaque => {
            from_bgra(texture2ddecoder::decode_etc2_rgb_block, block, &mut texels[..4 * pitch])
        }
        Codec::Etc2Punchthrough => {
            from_bgra(texture2ddecoder::decode_etc2_rgba1_block, block, &mut texels[..4 * pitch]);
            // The decoder leaves a colour in transparent texels, which the format makes black.
            texels[..64]
                .chunks_mut(4)
                .filter(|texel| texel[3] == 0)
                .for_each(|texel| texel.fill(0));
        }
        Codec::Etc2 => {
            from_bgra(texture2ddecoder::decode_etc2_rgba8_block, block, &mut texels[..4 * pitch])
        }
        Codec::Eac => {
            let channels = block.len() / 8;
            for (channel, half) in block.as_chunks().0.iter().enumerate() {
                for (texel, value) in eac(half, is_signed).into_iter().enumerate() {
                    texels[2 * (texel * channels + channel)..][..2]
                        .copy_from_slice(&value.to_le_bytes());
                }
            }
        }
        Codec::Astc => {
            let decode = |block: &[u8], colors: &mut [u32]| {
                astc::decode(&block.as_chunks().0[0], format.block, colors)
            };
            from_bgra(decode, block, &mut texels[..pitch * format.block[1] as usize]);
        }
    }
}

/// Runs a decoder that writes blue first.
fn from_bgra(decode: impl Fn(&[u8], &mut [u32]), block: &[u8], texels: &mut [u8]) {
    let colors = &mut [0; MAX_DECODED_BYTES / 4][..texels.len() / 4];
    decode(block, colors);
    for (texel, color) in texels.chunks_mut(4).zip(colors) {
        let [blue, green, red, alpha] = color.to_le_bytes();
        texel.copy_from_slice(&[red, green, blue, alpha]);
    }
}

/// The 16 tables of modifiers that EAC shares with the alpha of ETC2, read out of that decoder: in a
/// block with a base of 128 and a multiplier of 1 whose texels all have one index.
static MODIFIERS: Lazy<[[i32; 8]; 16]> = Lazy::new(|| {
    std::array::from_fn(|table| {
        std::array::from_fn(|index| {
            let indices = index as u64 * 0o1111_1111_1111_1111;
            let block = (0x8010 | table as u64) << 48 | indices;
            let mut colors = [0; 16];
            texture2ddecoder::decode_etc2_a8_block(&block.to_be_bytes(), &mut colors);
            (colors[0] >> 24) as i32 - 128
        })
    })
});

/// One channel of 11 bits, widened to 16. The crate's own decoder keeps only eight.
fn eac(block: &[u8; 8], is_signed: bool) -> [u16; 16] {
    let multiplier = (i32::from(block[1] >> 4) * 8).max(1);
    let modifiers = MODIFIERS[usize::from(block[1] & 15)];
    let indices = u64::from_be_bytes(*block);
    std::array::from_fn(|texel| {
        let by_column = texel % 4 * 4 + texel / 4;
        let change = modifiers[(indices >> (45 - 3 * by_column)) as usize & 7] * multiplier;
        if is_signed {
            let value = (i32::from(block[0] as i8).max(-127) * 8 + change).clamp(-1023, 1023);
            (value.signum() * (value.abs() << 5 | value.abs() >> 5)) as u16
        } else {
            let value = (i32::from(block[0]) * 8 + 4 + change).clamp(0, 2047);
            (value << 5 | value >> 6) as u16
        }
    })
}

#[cfg(test)]
mod tests {
    use ash::vk;

    use super::*;

    fn decoded(format: vk::Format, block: &[u8]) -> [u8; MAX_DECODED_BYTES] {
        let mut texels = [0; MAX_DECODED_BYTES];
        decode_block(Format::of(format).unwrap(), block, &mut texels);
        texels
    }

    #[test]
    fn bc1_interpolates_between_its_ends() {
        let texels =
            decoded(vk::Format::BC1_RGBA_UNORM_BLOCK, &[0, 0xF8, 0x1F, 0, 0b10_01_00, 0, 0, 0]);
        assert_eq!(texels[..12], [255, 0, 0, 255, 0, 0, 255, 255, 170, 0, 85, 255]);
    }

    #[test]
    fn eac_keeps_eleven_bits_and_goes_by_column() {
        // Table 0 starts -3, -6. The second index is that of the texel below the first.
        let texels =
            decoded(vk::Format::EAC_R11_UNORM_BLOCK, &[100, 0, 0b0000_0100, 0, 0, 0, 0, 0]);
        let value =
            |texel: usize| u16::from_le_bytes([texels[2 * texel], texels[2 * texel + 1]]) >> 5;
        assert_eq!([value(0), value(1), value(4)], [801, 801, 798]);
    }

    #[test]
    fn astc_gives_a_void_extent_its_colour_and_illegal_blocks_magenta() {
        let first = |block: u128| {
            decoded(vk::Format::ASTC_6X6_UNORM_BLOCK, &block.to_le_bytes())[..4].to_vec()
        };
        let magenta = [255, 0, 255, 255];
        let void_extent = 0x4444_3333_2222_1111_FFFF_FFFF_FFFF_FDFC;
        assert_eq!(first(void_extent), [0x11, 0x22, 0x33, 0x44]);
        assert_eq!(first(void_extent | 1 << 9), magenta);
        assert_eq!(first(0), magenta);
        // Four by four weights of two bits, all 0, between the luminances 0x55 and 0.
        let luminance = 0x55 << 17 | 0x42;
        assert_eq!(first(luminance), [0x55, 0x55, 0x55, 0xFF]);
        assert_eq!(first(luminance | 2 << 13), magenta);
    }

    #[test]
    fn any_block_decodes_whatever_was_decoded_before() {
        let mut rng = fastrand::Rng::with_seed(1);
        for format in Format::all().iter().filter(|format| format.codec().is_some()) {
            let mut reused = [0; MAX_DECODED_BYTES];
            for _ in 0..500 {
                let block: Vec<u8> = (0..format.bytes).map(|_| rng.u8(..)).collect();
                decode_block(format, &block, &mut reused);
                assert_eq!(reused, decoded(format.vk, &block), "{}", format.name);
            }
        }
    }
}
