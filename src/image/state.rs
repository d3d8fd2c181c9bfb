//! The parts of views and samplers that code is specialised on. Descriptors hold them as bits.

use ash::vk;

use super::format::Format;

/// What code must know of an image view or a buffer view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ViewState {
    /// Uncompressed, and of one aspect.
    pub format: &'static Format,
    pub swizzle: [Source; 4],
    /// Whether it has more than one level.
    pub is_mipmapped: bool,
    /// Whether it is too large for a span, so that addresses need 64 bits.
    pub is_huge: bool,
}

/// Where a component comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Red,
    Green,
    Blue,
    Alpha,
    Zero,
    One,
}

/// What code must know of a sampler. Its other parameters are data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SamplerState {
    pub magnifies_linearly: bool,
    pub minifies_linearly: bool,
    pub blends_levels: bool,
    pub is_anisotropic: bool,
    pub is_unnormalized: bool,
    pub address_modes: [vk::SamplerAddressMode; 3],
    pub compare: vk::CompareOp,
    pub reduction: vk::SamplerReductionMode,
}

impl Source {
    pub const IDENTITY: [Self; 4] = [Self::Red, Self::Green, Self::Blue, Self::Alpha];
    const ALL: [Self; 6] = [Self::Red, Self::Green, Self::Blue, Self::Alpha, Self::Zero, Self::One];
}

impl ViewState {
    /// Never 0, which stands for a null descriptor.
    pub fn to_bits(self) -> u32 {
        let flags = [self.is_mipmapped, self.is_huge].map(u32::from);
        let swizzle = self.swizzle.map(|source| source as u32);
        pack(&flags, &swizzle, self.format.index() as u32 + 1)
    }

    pub fn from_bits(bits: u32) -> Option<Self> {
        let ([is_mipmapped, is_huge], swizzle, format) = unpack::<2, 4>(bits);
        Some(Self {
            format: Format::all().get(format.checked_sub(1)? as usize)?,
            swizzle: swizzle.map(|source| Source::ALL[source as usize % Source::ALL.len()]),
            is_mipmapped,
            is_huge,
        })
    }
}

impl SamplerState {
    /// Never 0, which stands for a descriptor that was not written.
    pub fn to_bits(self) -> u32 {
        let flags = [
            self.magnifies_linearly,
            self.minifies_linearly,
            self.blends_levels,
            self.is_anisotropic,
            self.is_unnormalized,
        ];
        let [u, v, w] = self.address_modes.map(vk::SamplerAddressMode::as_raw);
        let choices = [u, v, w, self.compare.as_raw(), self.reduction.as_raw()];
        pack(&flags.map(u32::from), &choices.map(|choice| choice as u32), 1)
    }

    pub fn from_bits(bits: u32) -> Self {
        let (flags, choices, _) = unpack::<5, 5>(bits);
        let [magnifies_linearly, minifies_linearly, blends_levels, is_anisotropic, is_unnormalized] =
            flags;
        let [u, v, w, compare, reduction] = choices.map(|choice| choice as i32);
        Self {
            magnifies_linearly,
            minifies_linearly,
            blends_levels,
            is_anisotropic,
            is_unnormalized,
            address_modes: [u, v, w].map(vk::SamplerAddressMode::from_raw),
            compare: vk::CompareOp::from_raw(compare),
            reduction: vk::SamplerReductionMode::from_raw(reduction),
        }
    }
}

/// From the lowest bits up: flags of one bit, choices of three, and the rest.
fn pack(flags: &[u32], choices: &[u32], rest: u32) -> u32 {
    let upper = choices.iter().rev().fold(rest, |bits, choice| bits << 3 | choice & 7);
    flags.iter().rev().fold(upper, |bits, flag| bits << 1 | flag)
}

fn unpack<const FLAGS: usize, const CHOICES: usize>(
    bits: u32,
) -> ([bool; FLAGS], [u32; CHOICES], u32) {
    let flags = std::array::from_fn(|index| bits >> index & 1 != 0);
    let choices = std::array::from_fn(|index| bits >> (FLAGS + 3 * index) & 7);
    (flags, choices, bits >> (FLAGS + 3 * CHOICES))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_survive_being_bits() {
        for format in Format::all() {
            let swizzle = [Source::One, Source::Alpha, Source::Red, Source::Zero];
            let view = ViewState { format, swizzle, is_mipmapped: false, is_huge: true };
            assert_eq!(ViewState::from_bits(view.to_bits()), Some(view));
        }
        assert_eq!(ViewState::from_bits(0), None);
        let sampler = SamplerState {
            minifies_linearly: true,
            is_unnormalized: true,
            address_modes: [4, 0, 3].map(vk::SamplerAddressMode::from_raw),
            compare: vk::CompareOp::ALWAYS,
            reduction: vk::SamplerReductionMode::MAX,
            ..Default::default()
        };
        assert_eq!(SamplerState::from_bits(sampler.to_bits()), sampler);
    }
}
