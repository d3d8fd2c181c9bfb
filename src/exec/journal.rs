//! Lets a workgroup that runs for long give way to better code, which can only start from the top.

use super::scalars::{read, write};

/// Past this many stores, a workgroup must give way or go on for good.
const MAX_ENTRIES: usize = 1 << 18;
/// A list may have room for twice its length.
pub const JOURNAL_BYTES: u64 = (2 * MAX_ENTRIES * size_of::<Entry>()) as u64;

/// An address, the old contents, and their size.
type Entry = (u64, u64, u32);

/// What a workgroup's stores to buffers have overwritten.
#[derive(Default)]
pub struct Journal {
    entries: Vec<Entry>,
    is_open: bool,
}

/// Where a run stands when it asks whether to go on.
#[derive(Clone, Copy)]
pub struct Pause {
    /// The first workgroup along x that is not done.
    pub next: u32,
    /// Whether that one has stored too much to be undone later.
    pub is_last_chance: bool,
}

impl Journal {
    /// Forgets everything, and says whether to note what follows.
    pub fn reset(&mut self, is_open: bool) {
        self.entries.clear();
        self.is_open = is_open;
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn is_full(&self) -> bool {
        self.entries.len() >= MAX_ENTRIES
    }

    /// Keeps the scalar that is about to be overwritten.
    ///
    /// # Safety
    /// Its bytes must be readable and writable until the journal is reset or undone.
    #[inline(always)]
    pub unsafe fn note(&mut self, address: u64, bytes: u32) {
        if self.is_open {
            // SAFETY: the bytes are readable.
            self.entries.push((address, unsafe { read(address, bytes) }, bytes));
        }
    }

    /// Asks whether the workgroup `next`, which is under way, `goes_on`. If it is not to, and can be
    /// undone, this undoes it and returns false.
    pub fn pause(&mut self, next: u32, goes_on: &mut impl FnMut(Pause) -> bool) -> bool {
        let is_last_chance = self.is_full();
        if goes_on(Pause { next, is_last_chance }) || !self.is_open {
            if is_last_chance {
                self.reset(false);
            }
            return true;
        }
        for (address, old, bytes) in self.entries.drain(..).rev() {
            // SAFETY: whoever noted the bytes has vouched that they are writable.
            unsafe { write(address, bytes, old) };
        }
        false
    }
}
