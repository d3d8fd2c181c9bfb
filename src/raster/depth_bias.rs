//! What depth bias adds to the depth of a polygon.

use ash::vk::DepthBiasRepresentationEXT as Representation;

use crate::image::format::{Format, Numeric};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DepthBias {
    pub constant: f32,
    pub clamp: f32,
    pub slope: f32,
    /// What `constant` counts, and whether that is so even where rounding could lose one of them.
    pub representation: Representation,
    pub is_exact: bool,
}

impl DepthBias {
    /// The unit of `constant` with this attachment, unless it depends on the depth.
    pub(super) fn unit(&self, depth_plane: Option<&Format>) -> Option<f32> {
        let fixed_point = depth_plane.filter(|format| format.numeric == Numeric::Unorm);
        let bits = match (self.representation, fixed_point.and_then(|format| format.channels[0])) {
            (Representation::FLOAT, _) => return Some(1.0),
            (_, Some(channel)) => channel.bits,
            (Representation::LEAST_REPRESENTABLE_VALUE_FORCE_UNORM, None) => f32::MANTISSA_DIGITS,
            (_, None) => return None,
        };
        let steps = (1u32 << bits) as f32;
        Some(match bits {
            _ if self.is_exact => 1.0 / steps,
            ..=16 => 1.0 / (steps - 1.0),
            // One step of so fine a format can vanish in the rounding of the interpolation. Vulkan
            // allows two.
            _ => 2.0 / steps,
        })
    }

    /// For a polygon with these changes of depth along x and y, and these depths at its corners.
    #[inline(always)]
    pub(super) fn offset(&self, unit: Option<f32>, steps: [f32; 2], depths: [f32; 3]) -> f32 {
        let unit = unit.unwrap_or_else(|| {
            let deepest = depths.iter().fold(0.0f32, |most, depth| most.max(depth.abs()));
            f32::from_bits(deepest.to_bits() & f32::INFINITY.to_bits()) * f32::EPSILON
        });
        let offset = steps[0].abs().max(steps[1].abs()) * self.slope + unit * self.constant;
        match self.clamp {
            clamp if clamp > 0.0 => offset.min(clamp),
            clamp if clamp < 0.0 => offset.max(clamp),
            _ => offset,
        }
    }
}

#[cfg(test)]
mod tests {
    use ash::vk;

    use super::*;

    #[test]
    fn the_unit_follows_the_representation() {
        let units = |representation, is_exact| {
            [vk::Format::D16_UNORM, vk::Format::X8_D24_UNORM_PACK32, vk::Format::D32_SFLOAT].map(
                |format| {
                    DepthBias { representation, is_exact, ..DepthBias::default() }
                        .unit(Format::of(format))
                },
            )
        };
        let [step, low, high, half] =
            [65_535.0, 65_536.0, 16_777_216.0, 8_388_608.0].map(|it| Some(1.0 / it));
        let (own, forced) = (
            Representation::LEAST_REPRESENTABLE_VALUE_FORMAT,
            Representation::LEAST_REPRESENTABLE_VALUE_FORCE_UNORM,
        );
        assert_eq!(units(own, false), [step, half, None]);
        assert_eq!(units(own, true), [low, high, None]);
        assert_eq!(units(forced, false), [step, half, half]);
        assert_eq!(units(forced, true), [low, high, high]);
        assert_eq!(units(Representation::FLOAT, false), [Some(1.0); 3]);
    }
}
