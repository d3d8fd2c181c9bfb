//! Copies and fills of plain memory, spread over the pool when they are large.

pub mod images;
mod streaming;

use super::Pool;
use crate::host::memory::{Region, huge_pages};

/// What one item of the parallel loop moves.
const CHUNK_BYTES: u64 = 64 << 10;

/// Moving this many bytes, in rough instructions.
pub fn cost(bytes: usize) -> u64 {
    bytes as u64 / 8
}

/// Copies as much of `source` as fits.
///
/// # Safety
/// Both regions must be alive during the call, and must not overlap. No other thread may write
/// `source` or use `target` meanwhile.
pub unsafe fn copy(pool: &Pool, source: Region, target: Region) {
    huge_pages::will_fill(target.slice(0, source.len() as u64));
    for_each_chunk(pool, target.len(), |offset, len| {
        // SAFETY: both outlive the loop, and each chunk of the target goes to one thread.
        let (source, target) = unsafe { (source.readable(), target.writable()) };
        target.slice(offset, len).copy_from(source.slice(offset, len));
    });
}

/// Fills `target` with as many whole copies of `word` as fit.
///
/// # Safety
/// `target` must be alive during the call, and no other thread may use it meanwhile.
pub unsafe fn fill(pool: &Pool, target: Region, word: u32) {
    huge_pages::will_fill(target);
    for_each_chunk(pool, target.len(), |offset, len| {
        // SAFETY: the target outlives the loop, and each chunk goes to one thread.
        unsafe { target.slice(offset, len).writable() }.fill(word.to_ne_bytes());
    });
}

fn for_each_chunk(pool: &Pool, bytes: usize, body: impl Fn(u64, u64) + Sync) {
    let chunks = (bytes as u64).div_ceil(CHUNK_BYTES);
    pool.for_each(chunks, Some(cost(CHUNK_BYTES as usize)), |_, batch| {
        body(batch.start * CHUNK_BYTES, (batch.end - batch.start) * CHUNK_BYTES);
    });
}
