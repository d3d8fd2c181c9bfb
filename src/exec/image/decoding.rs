//! Keeps the decoded copy of a compressed image in step with its blocks.

use std::sync::atomic::{Ordering, fence};

use crate::exec::transfer::images::Grid;
use crate::host::memory::{Readable, Region};
use crate::image::block_view::{DecodedCopies, DecodedCopy, WrittenBlock};
use crate::image::decode::{MAX_DECODED_BYTES, decode_block};
use crate::image::format::Format;

/// Room for any block.
type BlockBytes = [u8; 16];

/// Decodes the blocks of one level into a copy.
pub struct Decoder {
    pub format: &'static Format,
    pub texels: Grid,
    /// The width and height of `texels`. The last blocks may reach past it.
    pub extent: [u32; 2],
}

impl Decoder {
    fn of_copy(copy: &DecodedCopy) -> Self {
        let &DecodedCopy { format, address, row_pitch, slice_pitch, extent } = copy;
        let memory = Region::unbounded(address);
        Self { format, texels: Grid { memory, row_pitch: row_pitch.into(), slice_pitch }, extent }
    }

    /// Decodes blocks that lie side by side, the first of them at column `x` of this row and slice.
    ///
    /// # Safety
    /// The texels of these blocks must be alive during the call, and no other thread may use them.
    pub unsafe fn decode(&self, blocks: Readable, [x, y, z]: [u64; 3]) {
        let format = self.format;
        let [block_width, block_height] = format.block.map(u64::from);
        let texel_bytes = u64::from(format.decoded().bytes);
        let row_bytes = u64::from(self.extent[0]) * texel_bytes;
        let line_bytes = block_width * texel_bytes;
        let lines = y * block_height..((y + 1) * block_height).min(self.extent[1].into());
        let mut decoded = [0; MAX_DECODED_BYTES];
        for (x, start) in (x..).zip((0..blocks.len() as u64).step_by(format.bytes as usize)) {
            let block = read_block(blocks.slice(start, format.bytes.into()));
            decode_block(format, &block[..format.bytes as usize], &mut decoded);
            for (line, bytes) in lines.clone().zip(decoded.chunks(line_bytes as usize)) {
                let texels = self.texels.row(line, z, row_bytes).slice(x * line_bytes, line_bytes);
                // SAFETY: these are texels of one of the blocks, so alive and this thread's alone.
                unsafe { texels.writable() }.write(bytes);
            }
        }
    }
}

/// Decodes blocks that have been written through a view, from column `x` of this row and slice.
///
/// # Safety
/// `copies` must be the view's, and the position of every block inside it. `blocks` and the memory of
/// the view's image must be alive during the call, and no other thread may sample these blocks.
pub unsafe fn decode_written(copies: &DecodedCopies, blocks: Region, position: [u64; 3]) {
    for copy in copies.iter().flatten() {
        // SAFETY: the blocks are alive. They are inside the view, so their texels are inside the
        // image's memory, where only sampling reads them.
        unsafe { Decoder::of_copy(copy).decode(blocks.readable(), position) };
    }
}

/// Decodes a block that a shader has just written. Atomics of other threads may change it meanwhile,
/// so this repeats until the block has stayed the same: whoever decodes it last leaves the right texels.
///
/// # Safety
/// The memory of the block's image must be alive during the call, and no other thread may sample
/// the block.
pub(super) unsafe fn decode_block_of_shader(block: &WrittenBlock) {
    // SAFETY: the block is in the image's memory. Any bytes decode, and torn ones are read again.
    let memory = unsafe { block.memory.readable() };
    let mut bytes = read_block(memory);
    loop {
        let snapshot = Readable::from(&bytes[..memory.len()]).region();
        // SAFETY: `bytes` outlives the call. The position and the copies are those of a block inside
        // the view, whose image is alive and not sampled there.
        unsafe { decode_written(&block.copies, snapshot, block.position) };
        fence(Ordering::SeqCst);
        let latest = read_block(memory);
        if latest == bytes {
            return;
        }
        bytes = latest;
    }
}

fn read_block(source: Readable) -> BlockBytes {
    let mut block = BlockBytes::default();
    source.copy_to(&mut block);
    block
}
