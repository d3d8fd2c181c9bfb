//! The working memory of kernels: one part for each thread of a loop.

use super::{Block, OutOfMemory, Pool};

/// Whole pages, so that no thread's prefetches take lines from its neighbour.
const PART_ALIGNMENT: usize = 4096;

/// Memory for one [`Pool::for_each`] at a time. It is had before work is accepted, since running
/// work has no way to report that there is none.
pub struct Scratch {
    block: Block,
    part_bytes: usize,
}

impl Scratch {
    pub fn new(pool: &Pool, part_bytes: usize) -> Result<Self, OutOfMemory> {
        let part_bytes = part_bytes.next_multiple_of(PART_ALIGNMENT);
        let block = Block::zeroed((part_bytes as u64).saturating_mul(pool.threads() as u64))?;
        Ok(Self { block, part_bytes })
    }

    /// The bytes that each thread has.
    pub fn part_bytes(&self) -> usize {
        self.part_bytes
    }

    /// The part of this thread of the loop.
    pub fn part(&self, thread: usize) -> *mut u8 {
        self.block.region().as_ptr().wrapping_add(thread * self.part_bytes)
    }
}
