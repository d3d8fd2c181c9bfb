//! The parts of views and samplers that code is specialised on. Descriptors hold them as bits.

use ash::vk;

use super::format::Format;

/// What code must know of an image view or a buffer view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ViewState {
    /// Uncompressed, and of one aspect.
    pub format: &'static Format,
    pub swizzle: [Swizzle; 4],
    /// Whether it has more than one level.
    pub is_mipmapped: bool,
    /// Whether it is too large for a span, so that addresses need 64 bits.
    pub is_huge: bool,
    /// Whether its descriptor's `min_lod` is above 0.
    pub has_min_lod: bool,
    /// Whether its texels are the blocks of a compressed image.
    pub shows_blocks: bool,
    /// If it shows the marks of a sparse image, the size of that one's texels. No descriptor has this.
    pub marked_bytes: Option<u32>,
}

/// Where a component comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Swizzle {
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
    /// Whether each face of a cube is sampled by itself.
    pub has_seams: bool,
    pub address_modes: [vk::SamplerAddressMode; 3],
    pub compare: vk::CompareOp,
    pub reduction: vk::SamplerReductionMode,
    pub conversion: Conversion,
}

/// A sampler's Y′CbCr conversion. The default changes no colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Conversion {
    pub model: vk::SamplerYcbcrModelConversion,
    pub has_narrow_range: bool,
    /// Along x and y, whether chroma lies on the even luma samples rather than between two.
    pub is_cosited: [bool; 2],
    /// The filter of chroma that has a lower resolution.
    pub filters_linearly: bool,
}

impl Swizzle {
    pub const IDENTITY: [Self; 4] = [Self::Red, Self::Green, Self::Blue, Self::Alpha];
    const ALL: [Self; 6] = [Self::Red, Self::Green, Self::Blue, Self::Alpha, Self::Zero, Self::One];
}

impl ViewState {
    /// The state of a small view with one level and no swizzle.
    pub fn plain(format: &'static Format) -> Self {
        let swizzle = Swizzle::IDENTITY;
        Self {
            format,
            swizzle,
            is_mipmapped: false,
            is_huge: false,
            has_min_lod: false,
            shows_blocks: false,
            marked_bytes: None,
        }
    }

    /// Never 0, which stands for a null descriptor.
    pub fn to_bits(self) -> u32 {
        let flags =
            [self.is_mipmapped, self.is_huge, self.has_min_lod, self.shows_blocks].map(u32::from);
        let swizzle = self.swizzle.map(|source| source as u32);
        pack(&flags, &swizzle, self.format.index() as u32 + 1)
    }

    pub fn from_bits(bits: u32) -> Option<Self> {
        let ([is_mipmapped, is_huge, has_min_lod, shows_blocks], swizzle, format) =
            unpack::<4, 4>(bits);
        Some(Self {
            format: Format::all().get(format.checked_sub(1)? as usize)?,
            swizzle: swizzle.map(|source| Swizzle::ALL[source as usize % Swizzle::ALL.len()]),
            is_mipmapped,
            is_huge,
            has_min_lod,
            shows_blocks,
            marked_bytes: None,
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
            self.has_seams,
            self.conversion.has_narrow_range,
            self.conversion.is_cosited[0],
            self.conversion.is_cosited[1],
            self.conversion.filters_linearly,
        ];
        let [u, v, w] = self.address_modes.map(vk::SamplerAddressMode::as_raw);
        let choices = [
            u,
            v,
            w,
            self.compare.as_raw(),
            self.reduction.as_raw(),
            self.conversion.model.as_raw(),
        ];
        pack(&flags.map(u32::from), &choices.map(|choice| choice as u32), 1)
    }

    pub fn from_bits(bits: u32) -> Self {
        let (flags, choices, _) = unpack::<10, 6>(bits);
        let [
            magnifies_linearly,
            minifies_linearly,
            blends_levels,
            is_anisotropic,
            is_unnormalized,
            ..,
        ] = flags;
        let [.., has_seams, has_narrow_range, cosited_x, cosited_y, filters_linearly] = flags;
        let [u, v, w, compare, reduction, model] = choices.map(|choice| choice as i32);
        Self {
            magnifies_linearly,
            minifies_linearly,
            blends_levels,
            is_anisotropic,
            is_unnormalized,
            has_seams,
            address_modes: [u, v, w].map(vk::SamplerAddressMode::from_raw),
            compare: vk::CompareOp::from_raw(compare),
            reduction: vk::SamplerReductionMode::from_raw(reduction),
            conversion: Conversion {
                model: vk::SamplerYcbcrModelConversion::from_raw(model),
                has_narrow_range,
                is_cosited: [cosited_x, cosited_y],
                filters_linearly,
            },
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
            let swizzle = [Swizzle::One, Swizzle::Alpha, Swizzle::Red, Swizzle::Zero];
            let view = ViewState { swizzle, is_huge: true, ..ViewState::plain(format) };
            assert_eq!(ViewState::from_bits(view.to_bits()), Some(view));
        }
        assert_eq!(ViewState::from_bits(0), None);
        let sampler = SamplerState {
            minifies_linearly: true,
            is_unnormalized: true,
            address_modes: [4, 0, 3].map(vk::SamplerAddressMode::from_raw),
            compare: vk::CompareOp::ALWAYS,
            reduction: vk::SamplerReductionMode::MAX,
            conversion: Conversion {
                model: vk::SamplerYcbcrModelConversion::YCBCR_2020,
                is_cosited: [false, true],
                ..Default::default()
            },
            ..Default::default()
        };
        assert_eq!(SamplerState::from_bits(sampler.to_bits()), sampler);
    }
}
