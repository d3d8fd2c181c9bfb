//! What can be done with each format.

use ash::vk::{self, FormatFeatureFlags2 as Features};

use super::{Class, Format, Numeric};
use crate::acceleration::VertexFormat;

impl Format {
    /// The features of images with this tiling.
    pub fn image_features(&self, tiling: vk::ImageTiling) -> Features {
        // The host may write a linear image at any time, so it can have no decoded copy.
        let can_be_linear = self.aspects() == vk::ImageAspectFlags::COLOR && self.codec().is_none();
        let has_tiling = tiling == vk::ImageTiling::OPTIMAL
            || tiling == vk::ImageTiling::LINEAR && can_be_linear;
        let transfers =
            Features::TRANSFER_SRC | Features::TRANSFER_DST | Features::HOST_IMAGE_TRANSFER_EXT;
        match self.class {
            _ if !has_tiling || self.is_scaled() => Features::empty(),
            _ if self.needs_conversion() => transfers | self.conversion_features(),
            Class::Long => {
                transfers
                    | Features::STORAGE_IMAGE
                    | Features::STORAGE_IMAGE_ATOMIC
                    | WITHOUT_FORMAT
            }
            _ => transfers | self.ordinary_features(),
        }
    }

    fn conversion_features(&self) -> Features {
        let has_planes = self.ycbcr().is_some_and(|ycbcr| ycbcr.planes > 1);
        Features::SAMPLED_IMAGE
            | Features::SAMPLED_IMAGE_FILTER_LINEAR
            | Features::MIDPOINT_CHROMA_SAMPLES
            | Features::COSITED_CHROMA_SAMPLES
            | Features::SAMPLED_IMAGE_YCBCR_CONVERSION_LINEAR_FILTER
            | Features::SAMPLED_IMAGE_YCBCR_CONVERSION_SEPARATE_RECONSTRUCTION_FILTER
            | those_that_hold([(has_planes, Features::DISJOINT)])
    }

    fn ordinary_features(&self) -> Features {
        let has_depth = self.aspects().contains(vk::ImageAspectFlags::DEPTH);
        let is_attachment = self.is_whole_words();
        Features::SAMPLED_IMAGE
            | Features::BLIT_SRC
            | those_that_hold([
                (self.codec().is_none() && !self.has_alpha_of_one_step(), Features::BLIT_DST),
                (!self.is_integer(), Features::SAMPLED_IMAGE_FILTER_LINEAR),
                (!self.is_integer(), Features::SAMPLED_IMAGE_FILTER_MINMAX),
                (has_depth, Features::SAMPLED_IMAGE_DEPTH_COMPARISON),
                (self.is_storable(), Features::STORAGE_IMAGE | WITHOUT_FORMAT),
                (self.has_atomics(), Features::STORAGE_IMAGE_ATOMIC),
                (is_attachment, Features::COLOR_ATTACHMENT),
                (is_attachment && !self.is_integer(), Features::COLOR_ATTACHMENT_BLEND),
                (self.aspects() != vk::ImageAspectFlags::COLOR, Features::DEPTH_STENCIL_ATTACHMENT),
            ])
    }

    pub fn buffer_features(&self) -> Features {
        let is_color = self.class == Class::Color && !self.needs_conversion();
        those_that_hold([
            (is_color && self.numeric != Numeric::Srgb, Features::VERTEX_BUFFER),
            (
                VertexFormat::of(self.vk).is_some(),
                Features::ACCELERATION_STRUCTURE_VERTEX_BUFFER_KHR,
            ),
            (is_color && !self.is_scaled(), Features::UNIFORM_TEXEL_BUFFER),
            (self.is_storable(), Features::STORAGE_TEXEL_BUFFER | WITHOUT_FORMAT),
            (self.has_atomics(), Features::STORAGE_TEXEL_BUFFER_ATOMIC),
        ])
    }

    /// Colour that one access can write.
    fn is_whole_words(&self) -> bool {
        self.class == Class::Color && !self.needs_conversion() && self.bytes.is_power_of_two()
    }

    /// These are for vertex attributes only.
    fn is_scaled(&self) -> bool {
        matches!(self.numeric, Numeric::Uscaled | Numeric::Sscaled)
    }

    /// The least error in a source whose alpha is near a half would change the result by all of 1.
    fn has_alpha_of_one_step(&self) -> bool {
        matches!(
            self.vk,
            vk::Format::A2R10G10B10_SNORM_PACK32 | vk::Format::A2B10G10R10_SNORM_PACK32
        )
    }

    fn is_storable(&self) -> bool {
        // Vulkan does not say what becomes of a signed alpha that does not fit in its two bits.
        let has_tiny_alpha = matches!(
            self.vk,
            vk::Format::A2R10G10B10_SINT_PACK32 | vk::Format::A2B10G10R10_SINT_PACK32
        );
        self.class == Class::Long
            || self.is_whole_words()
                && !self.is_scaled()
                && self.numeric != Numeric::Srgb
                && !has_tiny_alpha
    }

    fn has_atomics(&self) -> bool {
        self.class == Class::Long
            || matches!(
                self.vk,
                vk::Format::R32_UINT | vk::Format::R32_SINT | vk::Format::R32_SFLOAT
            )
    }
}

const WITHOUT_FORMAT: Features = Features::from_raw(
    Features::STORAGE_READ_WITHOUT_FORMAT.as_raw()
        | Features::STORAGE_WRITE_WITHOUT_FORMAT.as_raw(),
);

fn those_that_hold<const N: usize>(rules: [(bool, Features); N]) -> Features {
    rules.into_iter().filter(|rule| rule.0).fold(Features::empty(), |all, rule| all | rule.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const COLUMNS: [(&str, Features, Features); 11] = [
        ("Sampled", Features::SAMPLED_IMAGE, Features::empty()),
        ("Filter", Features::SAMPLED_IMAGE_FILTER_LINEAR, Features::empty()),
        ("Blit to", Features::BLIT_DST, Features::empty()),
        ("Storage", Features::STORAGE_IMAGE, Features::empty()),
        ("Atomic", Features::STORAGE_IMAGE_ATOMIC, Features::empty()),
        ("Colour", Features::COLOR_ATTACHMENT, Features::empty()),
        ("Blend", Features::COLOR_ATTACHMENT_BLEND, Features::empty()),
        ("Depth", Features::DEPTH_STENCIL_ATTACHMENT, Features::empty()),
        ("Texel buffer", Features::empty(), Features::UNIFORM_TEXEL_BUFFER),
        ("Vertex", Features::empty(), Features::VERTEX_BUFFER),
        ("Rays", Features::empty(), Features::ACCELERATION_STRUCTURE_VERTEX_BUFFER_KHR),
    ];

    fn table() -> String {
        let line = |cells: Vec<&str>| format!("| {} |\n", cells.join(" | "));
        let titles = [&["Format", "Bytes", "Linear"][..], &COLUMNS.map(|column| column.0)].concat();
        let row = |format: &Format| {
            let (image, buffer) =
                (format.image_features(vk::ImageTiling::OPTIMAL), format.buffer_features());
            let mark = |holds| if holds { "yes" } else { "" };
            let (name, bytes) = (format!("`{}`", format.name), format.bytes.to_string());
            let linear = mark(!format.image_features(vk::ImageTiling::LINEAR).is_empty());
            let marks =
                COLUMNS.map(|column| mark(image.contains(column.1) && buffer.contains(column.2)));
            line([&[&*name, &bytes, linear][..], &marks].concat())
        };
        let head = [line(titles.clone()), line(vec!["---"; titles.len()])];
        head.into_iter().chain(Format::all().iter().map(row)).collect()
    }

    #[test]
    fn the_manual_has_the_current_table() {
        crate::manual::assert_current("formats.md", "| Format | Bytes |", &table());
    }
}
