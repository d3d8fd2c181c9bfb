//! Keeps the addresses of freed device memory valid, so that a stale descriptor harms nothing.
//!
//! A descriptor holds a plain address, and may outlive its memory. So a freed block gives back its
//! pages, but stays until a later allocation of about its size takes it, or the device ends.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::MemoryBlock;
use crate::host::room::{self, OutOfMemory};

/// Sizes are rounded up to this many steps from one power of two to the next.
const STEPS: u64 = 4;

/// The freed blocks of a device, by size.
#[derive(Default)]
pub struct Spares(Mutex<BTreeMap<u64, Vec<MemoryBlock>>>);

impl Spares {
    /// At least `bytes` of zeros.
    pub(super) fn take(&self, bytes: u64) -> Result<MemoryBlock, OutOfMemory> {
        let step = 1 << (bytes / STEPS).max(1).ilog2();
        let rounded = bytes.checked_next_multiple_of(step).filter(|_| !room::is_limited());
        let size = rounded.unwrap_or(bytes);
        let spare = self.0.lock().unwrap().get_mut(&size).and_then(Vec::pop);
        // A stale descriptor may have written to it.
        if let Some(block) = spare.and_then(cleared) {
            return Ok(block);
        }
        MemoryBlock::lasting(size).or_else(|_| {
            self.0.lock().unwrap().clear();
            MemoryBlock::lasting(bytes)
        })
    }

    /// Keeps a freed block, unless addresses are limited: then the program needs them back.
    pub(super) fn keep(&self, block: MemoryBlock) {
        if !room::is_limited()
            && let Some(block) = cleared(block)
        {
            self.0.lock().unwrap().entry(block.region().len() as u64).or_default().push(block);
        }
    }
}

fn cleared(mut block: MemoryBlock) -> Option<MemoryBlock> {
    block.clear().ok().map(|()| block)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn a_freed_block_serves_a_similar_size_as_zeros() {
        let spares = Spares::default();
        for bytes in [1000, 100_000, 5_000_000] {
            let block = spares.take(bytes).unwrap();
            let region = block.region();
            spares.keep(block);
            // SAFETY: `spares` keeps the block mapped, and no other thread knows of it.
            unsafe { region.writable() }.write(&[7; 64]);
            let again = spares.take(bytes + 1).unwrap();
            assert_eq!(again.region().as_ptr(), region.as_ptr());
            assert!(again.words().iter().all(|word| word.load(Relaxed) == 0));
        }
    }
}
