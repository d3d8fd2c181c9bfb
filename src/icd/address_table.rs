//! The table through which shaders follow buffer device addresses.
//!
//! Each buffer has a slot of its own, so a pointer is checked against the buffer that it came from,
//! and the allocation around it may be of any size.

use std::collections::BTreeSet;
use std::mem::offset_of;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::error::{Error, Result, check_limit};
use crate::abi::Span;
use crate::host::memory::{MemoryBlock, Region};

/// The table never moves, since shaders read it while buffers come and go. Unused pages are free.
const SLOTS: u32 = 2 * CAPTURED;
/// The slots from this one on are for addresses that a tool captures, so that they are free at its replay.
const CAPTURED: u32 = 1 << 21;
const SLOT_BYTES: u64 = size_of::<Span>() as u64;
const WORD_BYTES: usize = size_of::<u64>();
const SLOT_WORDS: usize = size_of::<Span>() / WORD_BYTES;

#[derive(Default)]
pub struct AddressTable {
    spans: OnceLock<MemoryBlock>,
    indices: Mutex<Indices>,
    changes: AtomicU64,
}

#[derive(Default)]
struct Indices {
    /// The highest in use so far. Slot 0 stays empty, for null.
    highest: u32,
    free: Vec<u32>,
    /// Those in use for capturing, and how many have been handed out in turn.
    captured: BTreeSet<u32>,
    turns: u32,
}

impl AddressTable {
    /// The value of `Resources::allocations`.
    pub fn span(&self) -> Span {
        self.spans.get().map(MemoryBlock::region).unwrap_or_default().span()
    }

    /// So many bytes at an address, as far as its buffer has them.
    pub fn region(&self, address: u64, bytes: u64) -> Region {
        let entries = self.spans.get().map_or(&[][..], |it| it.words().as_chunks::<SLOT_WORDS>().0);
        let Some(entry) = entries.get((address >> 32) as usize) else { return Region::default() };
        let word = |offset: usize| entry[offset / WORD_BYTES].load(Relaxed);
        let [size, _]: [u32; 2] = bytemuck::must_cast(word(offset_of!(Span, size)));
        Region::at(word(offset_of!(Span, base)), size as usize)
            .slice(address & u64::from(u32::MAX), bytes)
    }

    /// It grows whenever some address leads elsewhere.
    pub fn changes(&self) -> u64 {
        self.changes.load(Relaxed)
    }

    /// The slot of an address that was captured, or else a new one to capture.
    pub fn take_captured_slot(self: &Arc<Self>, address: Option<u64>) -> Result<AddressSlot> {
        let indices = &mut *self.lock()?;
        check_limit(
            "the number of buffers whose addresses are captured",
            indices.captured.len() as u64 + 1,
            CAPTURED.into(),
        )?;
        loop {
            let index = address
                .map_or(CAPTURED + indices.turns % CAPTURED, |address| (address >> 32) as u32);
            indices.turns = indices.turns.wrapping_add(1);
            match address {
                _ if (CAPTURED..SLOTS).contains(&index) && indices.captured.insert(index) => {
                    return Ok(AddressSlot { table: self.clone(), index });
                }
                Some(address) => return Err(Error::CapturedAddress(address)),
                None => {}
            }
        }
    }

    /// It makes the table if there is none.
    fn lock(&self) -> Result<MutexGuard<'_, Indices>> {
        let indices = self.indices.lock().unwrap();
        if self.spans.get().is_none() {
            let spans = MemoryBlock::sparse(u64::from(SLOTS) * SLOT_BYTES)
                .map_err(|error| Error::DeviceMemory("the table of device addresses", error))?;
            self.spans.get_or_init(|| spans);
        }
        Ok(indices)
    }

    pub fn take_slot(self: &Arc<Self>) -> Result<AddressSlot> {
        let mut indices = self.lock()?;
        let index = match indices.free.pop() {
            Some(index) => index,
            None => {
                let next = indices.highest + 1;
                check_limit(
                    "the number of buffers with addresses",
                    next.into(),
                    (CAPTURED - 1).into(),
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
        self.table.changes.fetch_add(1, Relaxed);
    }
}

impl Drop for AddressSlot {
    fn drop(&mut self) {
        self.set(Region::default());
        let mut indices = self.table.indices.lock().unwrap();
        if !indices.captured.remove(&self.index) {
            indices.free.push(self.index);
        }
    }
}
