//! Address space of which very little may ever be used.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU32;

use memmap2::{Advice, MmapOptions, MmapRaw, UncheckedAdvice};

use super::Region;

/// Words that start as 0. Only the pages that are written take memory, and none is promised.
pub struct Zeros(MmapRaw);

impl Zeros {
    pub fn new(words: usize) -> io::Result<Self> {
        let bytes = words.checked_mul(size_of::<u32>()).ok_or(io::ErrorKind::OutOfMemory)?;
        let pages = MmapRaw::from(MmapOptions::new().len(bytes).no_reserve_swap().map_anon()?);
        let _ = pages.advise(Advice::NoHugePage);
        Ok(Self(pages))
    }

    pub fn region(&self) -> Region {
        Region::new(self.0.as_mut_ptr(), self.0.len())
    }

    pub fn words(&self) -> &[AtomicU32] {
        // SAFETY: the memory is ours, aligned and initialised, and atomics allow shared writes.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / 4) }
    }

    /// Makes the words from `first` on 0 again, and with them the rest of its page.
    pub fn clear_from(&self, first: usize) {
        let offset = first * size_of::<u32>();
        // SAFETY: the memory is only ever seen as atomics, which may change at any time.
        let _ = unsafe {
            self.0.unchecked_advise_range(UncheckedAdvice::DontNeed, offset, self.0.len() - offset)
        };
    }
}

/// The pages of `region` that have been touched and not swapped out, as offsets. It starts a page.
pub fn resident_pages(region: Region) -> impl Iterator<Item = Range<usize>> {
    const PAGES_PER_CALL: usize = 4096;
    let page = rustix::param::page_size();
    (0..region.len()).step_by(PAGES_PER_CALL * page).flat_map(move |offset| {
        let part = region.slice(offset as u64, (PAGES_PER_CALL * page) as u64);
        let mut states = vec![0u8; part.len().div_ceil(page)];
        // SAFETY: it only writes a byte for each page, for which `states` has room.
        unsafe { libc::mincore(part.as_ptr().cast(), part.len(), states.as_mut_ptr()) };
        let starts = (offset..).step_by(page).zip(states).filter(|(_, state)| state & 1 == 1);
        starts.map(move |(start, _)| start..region.len().min(start + page))
    })
}
