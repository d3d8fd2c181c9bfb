//! Checks a rectangle of pixels against one colour.

use anyhow::{Result, bail, ensure};

use super::expect::Comparison;
use crate::format::{Channel, Numeric};
use crate::module::list;
use crate::scalar::Number;
use crate::vulkan::ImageInfo;

pub struct Probe {
    pub origin: [u32; 2],
    pub size: [u32; 2],
    /// Red, green, blue and perhaps alpha, with 255 for 1.
    pub color: Vec<u8>,
    /// These are not scaled by 255.
    pub tolerances: [Comparison; 4],
}

impl Probe {
    pub const DEFAULT_TOLERANCE: Comparison = Comparison::Within(0.002);

    pub fn check(&self, image: &ImageInfo, bytes: &[u8]) -> Result<()> {
        let ImageInfo { format, extent: [width, height, _], .. } = image;
        let [columns, rows] = [0, 1].map(|axis| {
            let start = self.origin[axis] as usize;
            start..start + self.size[axis] as usize
        });
        let total = columns.len() * rows.len();
        let is_inside = columns.end <= *width as usize && rows.end <= *height as usize;
        ensure!(
            total > 0 && is_inside,
            "the rectangle is empty or outside its {width}x{height} pixels"
        );
        ensure!(image.samples == 1, "a multisampled image must be resolved before it is probed");
        ensure!(bytes.len() >= image.bytes(), "it has too few bytes for {width}x{height} pixels");
        let channels = self.channels(image);
        ensure!(!channels.is_empty(), "{format} has no colours to compare");

        let pixels = rows.flat_map(|y| columns.clone().map(move |x| (x, y)));
        let texel = |(x, y)| {
            &bytes[(y * *width as usize + x) * format.texel_bytes()..][..format.texel_bytes()]
        };
        // Most pixels repeat their neighbour, which saves decoding them.
        let mut last = (&[][..], true);
        let mut wrong = pixels.filter(|&pixel| {
            if last.0 != texel(pixel) {
                last = (texel(pixel), self.matches(&channels, texel(pixel)));
            }
            !last.1
        });
        let Some(pixel @ (x, y)) = wrong.next() else { return Ok(()) };
        let scaled = |&(_, channel): &_| (value(channel, texel(pixel)) * 25500.0).round() / 100.0;
        bail!(
            "pixel {x}, {y}: found {}, expected {} ({} of {total} pixels are wrong)",
            list(channels.iter().map(scaled)),
            list(channels.iter().map(|&(index, _)| self.color[index])),
            wrong.count() + 1,
        )
    }

    /// Those that both the image and the probe have, each with its index in `color`.
    fn channels(&self, image: &ImageInfo) -> Vec<(usize, Channel)> {
        let indexed =
            |&channel: &Channel| Some(("RGBA"[..self.color.len()].find(channel.letter)?, channel));
        let channels = image.format.channels.iter().filter_map(indexed);
        channels.filter(|_| image.format.has_separate_channels()).collect()
    }

    fn matches(&self, channels: &[(usize, Channel)], texel: &[u8]) -> bool {
        channels.iter().all(|&(index, channel)| {
            let expected = f64::from(f32::from(self.color[index]) / 255.0);
            // Amber takes a percentage of what it finds, not of what it expects.
            self.tolerances[index]
                .holds(Number::Float(expected), Number::Float(value(channel, texel)))
        })
    }
}

/// As a shader would read it.
fn value(channel: Channel, texel: &[u8]) -> f64 {
    match (channel.numeric, channel.load(texel).to_f64()) {
        (Numeric::Srgb, encoded @ ..=0.04045) => encoded / 12.92,
        (Numeric::Srgb, encoded) => ((encoded + 0.055) / 1.055).powf(2.4),
        (_, value) => value,
    }
}
