//! Views that show the blocks of a compressed image as texels. Whoever writes such a texel decodes
//! it at once, so the view carries the way to the image's decoded copies.

use super::format::Format;
use crate::abi::ImageDescriptor;

/// One for each sign that the image's blocks may be read with.
pub type DecodedCopies = [Option<DecodedCopy>; 2];

/// The part of a decoded copy that goes with a view. Pitches are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct DecodedCopy {
    /// What the blocks are read as.
    pub format: &'static Format,
    /// Of the first texel of the view's first slice or layer.
    pub address: u64,
    pub row_pitch: u32,
    /// Between slices or layers.
    pub slice_pitch: u64,
    /// In texels.
    pub extent: [u32; 2],
}

type PackedCopy = [u32; 8];

impl DecodedCopy {
    /// What a block view has in the place of its `level_offsets`, since it has one level.
    pub fn to_level_offsets(copies: DecodedCopies) -> [u32; 16] {
        bytemuck::must_cast(copies.map(|copy| copy.map_or(PackedCopy::default(), Self::to_words)))
    }

    /// The inverse, for a descriptor whose state says that it shows blocks.
    pub fn of_descriptor(descriptor: &ImageDescriptor) -> DecodedCopies {
        bytemuck::must_cast::<_, [PackedCopy; 2]>(descriptor.level_offsets).map(Self::from_words)
    }

    fn to_words(self) -> PackedCopy {
        let [[low, high], [pitch_low, pitch_high]] =
            bytemuck::must_cast([self.address, self.slice_pitch]);
        let (format, [width, height]) = (self.format.index() as u32 + 1, self.extent);
        [format, self.row_pitch, width, height, low, high, pitch_low, pitch_high]
    }

    fn from_words([format, row_pitch, width, height, wide @ ..]: PackedCopy) -> Option<Self> {
        let [address, slice_pitch] = bytemuck::must_cast(wide);
        let format = Format::all().get(format.checked_sub(1)? as usize)?;
        Some(Self { format, address, row_pitch, slice_pitch, extent: [width, height] })
    }
}
