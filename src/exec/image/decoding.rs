//! Keeps the decoded copy of a compressed image in step with its blocks.

use std::ptr::with_exposed_provenance_mut as pointer_at;
use std::sync::atomic::{Ordering, fence};

use crate::abi::ImageDescriptor;
use crate::exec::transfer::images::Grid;
use crate::host::memory::Region;
use crate::image::block_view::{DecodedCopies, DecodedCopy};
use crate::image::decode::{MAX_DECODED_BYTES, decode_block};
use crate::image::format::Format;
use crate::image::layout::ROW_ALIGNMENT;

/// Room for any block.
type BlockBytes = [u8; 16];

/// Decodes the blocks of one level into a copy.
pub struct Decoder {
    pub format: &'static Format,
    pub texels: Grid,
    /// Of `texels`. The last blocks may reach past it.
    pub extent: [u32; 2],
}

impl Decoder {
    /// Decodes blocks that lie side by side, the first of them at column `x` of this row and slice.
    ///
    /// # Safety
    /// `blocks` and `texels` must be alive, and no other thread may use these texels.
    pub unsafe fn decode(&self, blocks: Region, [x, y, z]: [u64; 3]) {
        let format = self.format;
        let ([width, height], texel_bytes) =
            (format.block.map(u64::from), u64::from(format.decoded().bytes));
        let (row_bytes, pitch) = (u64::from(self.extent[0]) * texel_bytes, width * texel_bytes);
        let lines = y * height..((y + 1) * height).min(self.extent[1].into());
        let mut decoded = [0; MAX_DECODED_BYTES];
        for (x, start) in (x..).zip((0..blocks.len() as u64).step_by(format.bytes as usize)) {
            // SAFETY: `blocks` is alive.
            let block = unsafe { read_block(blocks.slice(start, format.bytes.into())) };
            decode_block(format, &block[..format.bytes as usize], &mut decoded);
            for (line, bytes) in lines.clone().zip(decoded.chunks(pitch as usize)) {
                let row = self.texels.row(line, z, row_bytes);
                // SAFETY: the texels are alive, and this thread's alone.
                unsafe { row.slice(x * pitch, pitch).write(bytes) };
            }
        }
    }
}

/// Decodes blocks that have been written through a view, from column `x` of this row and slice.
///
/// # Safety
/// `copies` are the view's, and `blocks` are inside it. Its image's memory must be alive, and no
/// other thread may sample these blocks.
pub unsafe fn decode_written(copies: &DecodedCopies, blocks: Region, place: [u64; 3]) {
    for &DecodedCopy { format, address, row_pitch, slice_pitch, extent } in copies.iter().flatten()
    {
        let memory = Region::new(pointer_at(address as usize), usize::MAX - address as usize);
        let texels = Grid { memory, row_pitch: row_pitch.into(), slice_pitch };
        // SAFETY: the blocks are inside the view, so their texels are inside the image's memory.
        unsafe { Decoder { format, texels, extent }.decode(blocks, place) };
    }
}

/// Decodes the texel that a shader has just written through a block view, if it is inside.
///
/// # Safety
/// The memory of the view's image must be alive.
pub(super) unsafe fn decode_texel(view: &ImageDescriptor, [x, y, z]: [u32; 3], layer: u32) {
    let ([width, height, depth], copies) = (view.extent, DecodedCopy::of_descriptor(view));
    let is_inside = x < width && y < height && z < depth && layer < view.layers;
    let Some(bytes) = copies[0].map(|copy| copy.format.bytes).filter(|_| is_inside) else { return };
    let row_pitch = width.next_multiple_of(ROW_ALIGNMENT) + view.row_padding;
    let index = layer * view.layer_pitch + (z * height + y) * row_pitch + x;
    let address = view.base + u64::from(index) * u64::from(bytes);
    let block = Region::new(pointer_at(address as usize), bytes as usize);
    // Atomics of other threads may change the block meanwhile. The last to decode it must be right.
    let mut decoded = None;
    // SAFETY: the block is inside the view, whose memory is alive.
    while let Some(current) = Some(unsafe { read_block(block) }).filter(|&it| Some(it) != decoded) {
        let mut copy = current;
        let copy = Region::new(copy.as_mut_ptr(), bytes as usize);
        // SAFETY: likewise, and Vulkan forbids sampling a block while it is being written.
        unsafe { decode_written(&copies, copy, [x, y, z + layer].map(u64::from)) };
        fence(Ordering::SeqCst);
        decoded = Some(current);
    }
}

/// # Safety
/// The memory must be alive.
unsafe fn read_block(source: Region) -> BlockBytes {
    let mut block = BlockBytes::default();
    // SAFETY: `source` is alive, and the block is this thread's.
    unsafe { Region::new(block.as_mut_ptr(), block.len()).copy_from(source) };
    block
}
