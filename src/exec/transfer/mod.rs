//! Copies and fills of plain memory, in chunks that any threads may take.

pub mod images;
mod streaming;

use std::ops::Range;

use crate::host::memory::Region;

const CHUNK_BYTES: u64 = 64 << 10;

/// Moving this many bytes, in rough instructions.
pub fn cost(bytes: usize) -> u64 {
    bytes as u64 / 8
}

/// How many a target of this size has.
pub fn chunks(bytes: usize) -> u64 {
    (bytes as u64).div_ceil(CHUNK_BYTES)
}

pub fn chunk_cost(bytes: usize) -> u64 {
    cost(bytes.min(CHUNK_BYTES as usize))
}

/// Copies as much of these chunks of `source` as fits.
///
/// # Safety
/// Both regions must be alive during the call, and must not overlap. No other thread may write these
/// chunks of `source` or use those of `target` meanwhile.
pub unsafe fn copy(source: Region, target: Region, chunks: Range<u64>) {
    // SAFETY: both are alive, and the target's chunks are this thread's.
    unsafe { part(target, &chunks).writable().copy_from(part(source, &chunks).readable()) };
}

/// Fills these chunks of `target` with as many whole copies of `word` as fit.
///
/// # Safety
/// `target` must be alive during the call, and no other thread may use these chunks meanwhile.
pub unsafe fn fill(target: Region, word: u32, chunks: Range<u64>) {
    // SAFETY: the chunks are alive, and this thread's.
    unsafe { part(target, &chunks).writable() }.fill(word.to_ne_bytes());
}

fn part(whole: Region, chunks: &Range<u64>) -> Region {
    whole.slice(chunks.start * CHUNK_BYTES, (chunks.end - chunks.start) * CHUNK_BYTES)
}
