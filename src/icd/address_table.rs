//! The table through which shaders follow buffer device addresses.
//!
//! Each buffer has a slot of its own, so a pointer is checked against the buffer that it came from,
//! and the allocation around it may be of any size.

use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use super::error::{Error, Result, check_limit};
use crate::abi::Span;
use crate::host::memory::{MemoryBlock, Region};

/// The table never moves, since shaders read it while buffers come and go. Unused pages are free.
const SLOTS: u32 = 1 << 22;
const SLOT_BYTES: u64 = size_of::<Span>() as u64;
const WORD_BYTES: usize = size_of::<u64>();
const SLOT_WORDS: usize = size_of::<Span>() / WORD_BYTES;

#[derive(Default)]
pub struct AddressTable {
    spans: OnceLock<MemoryBlock>,
    indices: Mutex<Indices>,
}

#[derive(Default)]
struct Indices {
    /// The highest in use so far. Slot 0 stays empty, for null.
    highest: u32,
    free: Vec<u32>,
}

impl AddressTable {
    /// The value of `Resources::allocations`.
    pub fn span(&self) -> Span {
        self.spans.get().map(MemoryBlock::region).unwrap_or_default().span()
    }

    pub fn take_slot(self: &Arc<Self>) -> Result<AddressSlot> {
        let mut indices = self.indices.lock().unwrap();
        if self.spans.get().is_none() {
            let spans = MemoryBlock::sparse(u64::from(SLOTS) * SLOT_BYTES)
                .map_err(|error| Error::DeviceMemory("the table of device addresses", error))?;
            self.spans.get_or_init(|| spans);
        }
        let index = match indices.free.pop() {
            Some(index) => index,
            None => {
                let next = indices.highest + 1;
                check_limit(
                    "the number of buffers with addresses",
                    next.into(),
                    (SLOTS - 1).into(),
                )?;
                indices.highest = next;
                next
            }
        };
        Ok(AddressSlot { table: self.clone(), index })
    }
}

/// One buffer's place in the table.
pub struct AddressSlot {
    table: Arc<AddressTable>,
    index: u32,
}

impl AddressSlot {
    pub fn address(&self) -> u64 {
        u64::from(self.index) << 32
    }

    pub fn set(&self, target: Region) {
        let spans = self.table.spans.get().expect("taking a slot has made the table");
        let (entries, _) = spans.words().as_chunks::<SLOT_WORDS>();
        let entry = &entries[self.index as usize];
        let Span { base, size } = target.span();
        // Freeing the memory and destroying the buffer may happen at once.
        let _exclusive = self.table.indices.lock().unwrap();
        entry[offset_of!(Span, base) / WORD_BYTES].store(base, Relaxed);
        entry[offset_of!(Span, size) / WORD_BYTES].store(bytemuck::must_cast([size, 0]), Relaxed);
    }
}

impl Drop for AddressSlot {
    fn drop(&mut self) {
        self.set(Region::default());
        self.table.indices.lock().unwrap().free.push(self.index);
    }
}
