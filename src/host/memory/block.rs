//! Zeroed, aligned host memory whose allocation may fail.

use std::alloc::{self, Layout};
use std::sync::atomic::AtomicU64;

use memmap2::{Advice, MmapOptions, MmapRaw, UncheckedAdvice};

use super::{Readable, Region, Writable};
use crate::host::room::{self, OutOfMemory};

/// A cache line, and the widest vector.
pub const BLOCK_ALIGNMENT: usize = 64;
/// From this size on, fresh pages beat clearing the heap's, and freeing returns them to the system.
const MAPPED_BYTES: usize = 128 << 10;
/// Memory that lasts is mapped from this size on: its untouched pages save more than the calls cost.
pub const LASTING_MAPPED_BYTES: usize = 32 << 10;
pub(super) const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Owned memory that starts as zeros. It is aligned and padded to [`BLOCK_ALIGNMENT`].
pub struct MemoryBlock {
    region: Region,
    backing: Backing,
}

enum Backing {
    Heap(Layout),
    Mapping(MmapRaw),
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Dense,
    Sparse,
    Lasting,
}

impl MemoryBlock {
    /// Memory that will be used throughout, so a large block asks for huge pages.
    pub fn zeroed(bytes: u64) -> Result<Self, OutOfMemory> {
        Self::new(bytes, Use::Dense)
    }

    /// Memory of which little may ever be touched. It has small pages, whatever the system's default.
    pub fn sparse(bytes: u64) -> Result<Self, OutOfMemory> {
        Self::new(bytes, Use::Sparse)
    }

    /// As [`Self::sparse`], for memory that is kept for long. The caller keeps the total in bounds.
    pub(super) fn lasting(bytes: u64) -> Result<Self, OutOfMemory> {
        Self::new(bytes, Use::Lasting)
    }

    fn new(bytes: u64, usage: Use) -> Result<Self, OutOfMemory> {
        room::check(bytes)?;
        let least_mapped = if usage == Use::Lasting { LASTING_MAPPED_BYTES } else { MAPPED_BYTES };
        let len = usize::try_from(bytes).map_err(|_| OutOfMemory(bytes))?;
        if len >= least_mapped
            && let Some(block) = Self::mapped(len, usage)
        {
            return Ok(block);
        }
        // A process that is out of mappings may still have room on its heap.
        let block = if len < MAPPED_BYTES { Self::on_heap(len) } else { None };
        block.ok_or(OutOfMemory(bytes))
    }

    /// Whether it has pages of its own. It then starts a page, and a huge one if it is that large.
    pub(super) fn is_mapped(&self) -> bool {
        matches!(self.backing, Backing::Mapping(_))
    }

    /// Makes it zeros again, and gives its pages back. That fails if the process has locked them.
    pub(super) fn clear(&mut self) -> std::io::Result<()> {
        match &self.backing {
            Backing::Heap(_) => self.writable().fill_bytes(0),
            Backing::Mapping(pages) => {
                let _ = pages.advise(Advice::NoHugePage);
                // SAFETY: the block owns the pages and is borrowed mutably, so no reference sees
                // them turn to zeros.
                unsafe { pages.unchecked_advise(UncheckedAdvice::DontNeed) }?;
            }
        }
        Ok(())
    }

    pub fn region(&self) -> Region {
        self.region
    }

    pub fn readable(&self) -> Readable<'_> {
        // SAFETY: the block owns the memory, and outlives the view.
        unsafe { self.region.readable() }
    }

    pub fn writable(&mut self) -> Writable<'_> {
        // SAFETY: the block owns the memory, and is borrowed mutably for as long as the view lives.
        unsafe { self.region.writable() }
    }

    /// The memory as words that threads may share.
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the memory is ours, aligned and initialised, and atomics allow shared writes.
        unsafe { std::slice::from_raw_parts(self.region.as_ptr().cast(), self.region.len() / 8) }
    }

    fn on_heap(len: usize) -> Option<Self> {
        let layout = Layout::from_size_align(len.max(1), BLOCK_ALIGNMENT).ok()?.pad_to_align();
        // SAFETY: the layout is not empty.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        (!start.is_null())
            .then(|| Self { region: Region::new(start, len), backing: Backing::Heap(layout) })
    }

    fn mapped(len: usize, usage: Use) -> Option<Self> {
        // Only aligned addresses can get huge pages. The slack is never touched, so it is free.
        let slack = if len >= HUGE_PAGE_BYTES { HUGE_PAGE_BYTES } else { 0 };
        let mut options = MmapOptions::new();
        if usage == Use::Lasting {
            // Or `fork` would refuse a process whose spare blocks add up to more than its memory.
            options.no_reserve_swap();
        }
        let pages = MmapRaw::from(options.len(len.checked_add(slack)?).map_anon().ok()?);
        let skipped = pages.as_ptr().align_offset(slack.max(1));
        // A kernel without transparent huge pages refuses, and small pages serve as well.
        let _ = match usage {
            Use::Dense if slack > 0 => pages.advise_range(Advice::HugePage, skipped, len),
            _ => pages.advise(Advice::NoHugePage),
        };
        let region = Region::new(pages.as_mut_ptr().wrapping_add(skipped), len);
        Some(Self { region, backing: Backing::Mapping(pages) })
    }
}

impl Drop for MemoryBlock {
    fn drop(&mut self) {
        if let Backing::Heap(layout) = self.backing {
            // SAFETY: `on_heap` allocated this address with this layout.
            unsafe { alloc::dealloc(self.region.as_ptr(), layout) }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn blocks_of_every_backing_are_aligned_zeros() {
        for bytes in [0, 8, 4096, MAPPED_BYTES, HUGE_PAGE_BYTES + 8] {
            let block = MemoryBlock::zeroed(bytes as u64).unwrap();
            assert_eq!(block.region().len(), bytes);
            assert_eq!(block.region().as_ptr().align_offset(BLOCK_ALIGNMENT), 0);
            assert!(block.words().iter().all(|word| word.load(Relaxed) == 0));
        }
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        assert!(MemoryBlock::zeroed(1 << 60).is_err());
        assert!(MemoryBlock::zeroed(u64::MAX).is_err());
    }
}
