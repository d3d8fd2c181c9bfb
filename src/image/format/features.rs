//! What can be done with each format.

use ash::vk::{self, FormatFeatureFlags2 as Features};

use super::{Class, Format, Numeric};

impl Format {
    /// The features of images with this tiling.
    pub fn image_features(&self, tiling: vk::ImageTiling) -> Features {
        let is_color = matches!(self.class, Class::Color | Class::SharedExponent(_));
        // A linear image is one plane, which the host may write at any time.
        if tiling != vk::ImageTiling::OPTIMAL && !(tiling == vk::ImageTiling::LINEAR && is_color) {
            return Features::empty();
        }
        let has_depth = self.aspects().contains(vk::ImageAspectFlags::DEPTH);
        let is_attachment = self.is_whole_words() && !self.is_scaled();
        let always = Features::TRANSFER_SRC
            | Features::TRANSFER_DST
            | Features::HOST_IMAGE_TRANSFER_EXT
            | Features::SAMPLED_IMAGE
            | Features::BLIT_SRC;
        always
            | those_that_hold([
                (self.codec().is_none(), Features::BLIT_DST),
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
        let is_linear_color = self.class == Class::Color && self.numeric != Numeric::Srgb;
        those_that_hold([
            (is_linear_color, Features::VERTEX_BUFFER),
            (is_linear_color && !self.is_scaled(), Features::UNIFORM_TEXEL_BUFFER),
            (self.is_storable(), Features::STORAGE_TEXEL_BUFFER | WITHOUT_FORMAT),
            (self.has_atomics(), Features::STORAGE_TEXEL_BUFFER_ATOMIC),
        ])
    }

    /// Colour that one access can write.
    fn is_whole_words(&self) -> bool {
        self.class == Class::Color && self.bytes.is_power_of_two()
    }

    fn is_scaled(&self) -> bool {
        matches!(self.numeric, Numeric::Uscaled | Numeric::Sscaled)
    }

    fn is_storable(&self) -> bool {
        self.is_whole_words() && !self.is_scaled() && self.numeric != Numeric::Srgb
    }

    fn has_atomics(&self) -> bool {
        matches!(self.vk, vk::Format::R32_UINT | vk::Format::R32_SINT | vk::Format::R32_SFLOAT)
    }
}

const WITHOUT_FORMAT: Features = Features::from_raw(
    Features::STORAGE_READ_WITHOUT_FORMAT.as_raw()
        | Features::STORAGE_WRITE_WITHOUT_FORMAT.as_raw(),
);

fn those_that_hold<const N: usize>(rules: [(bool, Features); N]) -> Features {
    rules.into_iter().filter(|rule| rule.0).fold(Features::empty(), |all, rule| all | rule.1)
}
