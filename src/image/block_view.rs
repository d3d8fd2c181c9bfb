//! Views that show the blocks of a compressed image as texels. Whoever writes such a texel decodes
//! it at once, so the view carries the way to the image's decoded copies.

use super::format::Format;
use super::layout::row_pitch;
use super::state::ViewState;
use crate::abi::ImageDescriptor;
use crate::host::memory::Region;
use crate::ir::Op;
use crate::ir::image::ImageOp;

/// Whether `op` changes a compressed image, through a view with these bits of state.
pub fn writes_blocks(op: ImageOp, state: u32) -> bool {
    Op::Image(op).writes_buffers() && ViewState::from_bits(state).is_some_and(|it| it.shows_blocks)
}

/// A block that has been written as a texel, and all that decoding it takes.
pub struct WrittenBlock {
    pub memory: Region,
    /// Its column, row, and slice or layer in the view.
    pub position: [u64; 3],
    pub copies: DecodedCopies,
}

impl WrittenBlock {
    /// The block at these coordinates of a view that shows blocks, unless they are outside it.
    pub fn find(view: &ImageDescriptor, [x, y, z]: [u32; 3], layer: u32) -> Option<Self> {
        let [width, height, depth] = view.extent;
        if x >= width || y >= height || z >= depth || layer >= view.layers {
            return None;
        }
        let copies = DecodedCopy::from_level_offsets(view.level_offsets);
        let bytes = copies[0]?.format.bytes;
        let in_layer = u64::from(z * height + y) * row_pitch(width, view.row_padding);
        let index = u64::from(layer * view.layer_pitch) + in_layer + u64::from(x);
        let memory = Region::at(view.base + index * u64::from(bytes), bytes as usize);
        // A view has several slices or several layers, never both.
        Some(Self { memory, position: [x, y, z + layer].map(u64::from), copies })
    }
}

/// One for each sign that the image's blocks may be read with.
pub type DecodedCopies = [Option<DecodedCopy>; 2];

/// The part of a decoded copy that goes with a view. Pitches are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct DecodedCopy {
    /// What the blocks are read as.
    pub format: &'static Format,
    /// The address of the first texel of the view's first slice or layer.
    pub address: u64,
    pub row_pitch: u32,
    /// The distance from one slice or layer to the next.
    pub slice_pitch: u64,
    /// In texels.
    pub extent: [u32; 2],
}

type PackedCopy = [u32; 8];

impl DecodedCopy {
    /// What a block view has in the place of its `level_offsets`, since it has one level.
    pub(super) fn to_level_offsets(copies: DecodedCopies) -> [u32; 16] {
        bytemuck::must_cast(copies.map(|copy| copy.map_or(PackedCopy::default(), Self::to_words)))
    }

    fn from_level_offsets(words: [u32; 16]) -> DecodedCopies {
        bytemuck::must_cast::<_, [PackedCopy; 2]>(words).map(Self::from_words)
    }

    fn to_words(self) -> PackedCopy {
        let [[low, high], [pitch_low, pitch_high]] =
            bytemuck::must_cast([self.address, self.slice_pitch]);
        // Formats count from 1, so that all zeros stands for no copy.
        let format = self.format.index() as u32 + 1;
        let [width, height] = self.extent;
        [format, self.row_pitch, width, height, low, high, pitch_low, pitch_high]
    }

    fn from_words([format, row_pitch, width, height, wide @ ..]: PackedCopy) -> Option<Self> {
        let [address, slice_pitch] = bytemuck::must_cast(wide);
        let format = Format::all().get(format.checked_sub(1)? as usize)?;
        Some(Self { format, address, row_pitch, slice_pitch, extent: [width, height] })
    }
}
