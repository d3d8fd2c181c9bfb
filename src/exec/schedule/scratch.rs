//! The working memory of machine code: one part for each worker of a crew.

use std::sync::{Mutex, PoisonError};

use crate::exec::Pool;
use crate::host::memory::MemoryBlock;
use crate::host::room::OutOfMemory;

/// Whole pages, so that no thread's prefetches take lines from its neighbour.
const PART_ALIGNMENT: usize = 4096;
/// Enough for most code that is compiled after its work was accepted.
const MIN_PART_BYTES: usize = 64 << 10;

/// Memory for one crew. What work cannot do without is had before it is
/// accepted, since running work has no good way to report that there is none.
pub struct Scratch {
    block: MemoryBlock,
    part_bytes: usize,
    /// By thread: what it uses instead of its part, for code that needs more.
    larger: Vec<Mutex<Option<MemoryBlock>>>,
}

impl Scratch {
    pub fn new(pool: &Pool, part_bytes: usize) -> Result<Self, OutOfMemory> {
        let part_bytes = part_bytes.max(MIN_PART_BYTES).next_multiple_of(PART_ALIGNMENT);
        let bytes = (part_bytes as u64).saturating_mul(pool.threads() as u64);
        let block = MemoryBlock::sparse(bytes)?;
        Ok(Self {
            block,
            part_bytes,
            larger: (0..pool.threads()).map(|_| Mutex::default()).collect(),
        })
    }

    /// The bytes that each thread is sure to get.
    pub fn part_bytes(&self) -> usize {
        self.part_bytes
    }

    /// This many bytes for this worker, until it asks again.
    pub fn part(&self, thread: usize, bytes: usize) -> Result<*mut u8, OutOfMemory> {
        if bytes <= self.part_bytes {
            return Ok(self.block.region().as_ptr().wrapping_add(thread * self.part_bytes));
        }
        let mut larger = self.larger[thread].lock().unwrap_or_else(PoisonError::into_inner);
        let kept = larger.take().filter(|block| block.region().len() >= bytes);
        let block = kept.map_or_else(|| MemoryBlock::sparse(bytes as u64), Ok)?;
        Ok(larger.insert(block).region().as_ptr())
    }
}
