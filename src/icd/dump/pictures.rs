//! The attachments of a pass as PNG files.

use super::Folder;
use super::extent::{Extent, Texels};
use crate::check::CommandName;
use crate::image::format::{Channel, Format, Numeric};
use crate::raster::{RenderTarget, Slot};

impl Folder {
    /// The pass must have ended, and nothing else may be running. A picture has the first layer, as resolved.
    pub fn save_pictures(&self, pass: &CommandName, target: &RenderTarget) {
        let ash::vk::Rect2D { offset, extent } = target.area;
        let size = [offset.x as u32 + extent.width, offset.y as u32 + extent.height];
        for (slot, attachment) in
            target.attachments().filter(|(_, it)| !it.is_discarded || it.resolve.is_some())
        {
            let texels =
                Texels::of_surface(&attachment.resolve.map_or(attachment.surface, |it| it.0), size);
            let slot = match slot {
                Slot::Color(number) => format!("color{number}"),
                other => format!("{other:?}").to_lowercase(),
            };
            let name = format!(
                "{}-submission{}-pass{}-{slot}.png",
                std::process::id(),
                pass.submission,
                pass.number
            );
            texels.and_then(encode).inspect(|file| self.save(&name, file));
        }
    }
}

fn encode(texels: Texels) -> Option<Vec<u8>> {
    let (format, [width, height, _], mut file) = (texels.format, texels.size, Vec::new());
    let bytes = Extent::Texels(Box::new(texels)).read().ok()?;
    let is_grey = format.channels[1..].iter().all(Option::is_none);
    let pixels = bytes.chunks(format.bytes as usize).flat_map(|texel| {
        let bits = texel.iter().rfold(0u128, |all, &byte| all << 8 | u128::from(byte));
        let of = |at: usize| {
            format.channels[at]
                .map_or(if at == 3 { u8::MAX } else { 0 }, |it| to_byte(format, it, bits))
        };
        [0, 1, 2, 3].map(|at| of(if is_grey && at < 3 { 0 } else { at }))
    });
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_compression(png::Compression::Fast);
    encoder.write_header().ok()?.write_image_data(&Vec::from_iter(pixels)).ok()?;
    Some(file)
}

/// An integer stands for itself, and any other number is cut to between 0 and 1.
fn to_byte(format: &Format, Channel { offset, bits }: Channel, texel: u128) -> u8 {
    let most = (1u128 << bits) - 1;
    let raw = (texel >> offset & most) as u64;
    let signed = (raw << (64 - bits)).cast_signed() >> (64 - bits);
    let value = match format.numeric {
        Numeric::Uint | Numeric::Uscaled => return raw.min(255) as u8,
        Numeric::Sint | Numeric::Sscaled => return signed.clamp(0, 255) as u8,
        Numeric::Unorm | Numeric::Srgb => raw as f32 / most as f32,
        Numeric::Snorm => signed as f32 / (most / 2) as f32,
        Numeric::Sfloat if bits == 32 => f32::from_bits(raw as u32),
        Numeric::Sfloat => half::f16::from_bits(raw as u16).to_f32(),
        Numeric::Ufloat => {
            half::f16::from_bits((raw << 15u32.saturating_sub(bits)) as u16).to_f32()
        }
    };
    (value * 255.0).round() as u8
}
