//! The memory that code runs in. Each image takes whole pages from a few large
//! arenas, since a process may have only so many mappings. A page is writable until it is sealed,
//! executable after, and never both.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use memmap2::{Mmap, MmapMut};

use super::Refusal;
use crate::host::fork::StaticMutex;

const ARENA_BYTES: usize = 4 << 20;

static ARENAS: StaticMutex<Vec<Arena>> = StaticMutex::new(Vec::new());

/// A run of pages, which goes back to its arena when dropped.
pub struct Pages {
    addresses: Range<usize>,
    /// Whether other code may have these addresses later. If not, only the memory is given back.
    pub is_reusable: bool,
}

impl Pages {
    /// Sealed pages that start with `code`.
    pub fn with(code: &[u8]) -> Result<Self, Refusal> {
        let pages = Self::new(code.len())?;
        let start = std::ptr::with_exposed_provenance_mut(pages.addresses.start);
        // SAFETY: the pages are ours, writable and large enough.
        unsafe { std::ptr::copy_nonoverlapping(code.as_ptr(), start, code.len()) };
        pages.protect(libc::PROT_READ | libc::PROT_EXEC).map(|()| pages)
    }

    /// Writable pages for at least `bytes`.
    fn new(bytes: usize) -> Result<Self, Refusal> {
        let bytes = bytes.max(1).next_multiple_of(page_size());
        let mut arenas = ARENAS.lock();
        let start = match arenas.iter_mut().find_map(|arena| arena.take(bytes)) {
            Some(start) => start,
            None => {
                let mut arena = Arena::new(bytes.max(ARENA_BYTES)).ok_or(Refusal::OutOfMemory)?;
                let start = arena.take(bytes).ok_or(Refusal::OutOfMemory)?;
                arenas.push(arena);
                start
            }
        };
        drop(arenas);
        let pages = Self { addresses: start..start + bytes, is_reusable: true };
        pages.protect(libc::PROT_READ | libc::PROT_WRITE).map(|()| pages)
    }

    pub fn addresses(&self) -> Range<usize> {
        self.addresses.clone()
    }

    fn protect(&self, protection: i32) -> Result<(), Refusal> {
        // SAFETY: the pages are ours, and hold no code that is in use.
        let result =
            unsafe { libc::mprotect(self.addresses.start as _, self.addresses.len(), protection) };
        if result == 0 { Ok(()) } else { Err(refusal(io::Error::last_os_error())) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // They keep their protection, so that they stay one mapping with their neighbours.
        // SAFETY: the pages are ours, and their contents are finished with.
        unsafe {
            libc::madvise(self.addresses.start as _, self.addresses.len(), libc::MADV_DONTNEED)
        };
        if !self.is_reusable {
            return;
        }
        ARENAS.lock().retain_mut(|arena| {
            if arena.addresses().contains(&self.addresses.start) {
                arena.give(self.addresses.clone());
            }
            !arena.is_unused()
        });
    }
}

struct Arena {
    map: Mmap,
    /// The start and end of each free run. No two touch.
    free: BTreeMap<usize, usize>,
}

impl Arena {
    fn new(bytes: usize) -> Option<Self> {
        let map = MmapMut::map_anon(bytes).and_then(MmapMut::make_read_only).ok()?;
        let start = map.as_ptr().expose_provenance();
        Some(Self { map, free: [(start, start + bytes)].into() })
    }

    fn addresses(&self) -> Range<usize> {
        self.map.as_ptr().addr()..self.map.as_ptr().addr() + self.map.len()
    }

    fn is_unused(&self) -> bool {
        self.free.get(&self.addresses().start) == Some(&self.addresses().end)
    }

    fn take(&mut self, bytes: usize) -> Option<usize> {
        let (&start, &end) = self.free.iter().find(|&(start, end)| end - start >= bytes)?;
        self.free.remove(&start);
        if start + bytes < end {
            self.free.insert(start + bytes, end);
        }
        Some(start)
    }

    fn give(&mut self, run: Range<usize>) {
        let end = self.free.remove(&run.end).unwrap_or(run.end);
        let before = self.free.range(..run.start).next_back().filter(|&(_, &end)| end == run.start);
        self.free.insert(before.map_or(run.start, |(&start, _)| start), end);
    }
}

/// Tells a shortage, which may pass, from a policy.
pub(super) fn refusal(error: io::Error) -> Refusal {
    use libc::{EAGAIN, EDQUOT, EINTR, EMFILE, ENFILE, ENOMEM, ENOSPC};
    match error.raw_os_error() {
        Some(EAGAIN | EDQUOT | EINTR | EMFILE | ENFILE | ENOMEM | ENOSPC) => Refusal::OutOfMemory,
        _ => Refusal::Denied,
    }
}

pub(super) fn page_size() -> usize {
    // SAFETY: it only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_runs_merge_and_are_reused() {
        let page = page_size();
        let mut arena = Arena::new(4 * page).unwrap();
        let starts = [1, 2, 1].map(|pages| arena.take(pages * page).unwrap());
        assert_eq!(arena.take(page), None);
        arena.give(starts[0]..starts[1]);
        arena.give(starts[2]..starts[2] + page);
        assert_eq!(arena.take(2 * page), None);
        assert!(!arena.is_unused());
        arena.give(starts[1]..starts[2]);
        assert!(arena.is_unused());
        assert_eq!(arena.take(4 * page), Some(starts[0]));
    }

    #[test]
    fn more_than_the_address_space_is_an_error() {
        assert!(matches!(Pages::new(1 << 60), Err(Refusal::OutOfMemory)));
    }
}
