//! A thread's memory for one depth of calls.

use std::cell::{OnceCell, RefCell};

use super::trace::Flights;
use crate::abi::{RAYS_IN_FLIGHT, RayBatch, RayRecord};
use crate::host::memory::{MemoryBlock, Region};
use crate::host::room::OutOfMemory;

/// Enough for most code that is compiled later.
const MIN_SCRATCH_BYTES: usize = 64 << 10;

/// What a shader runs in, and the records of the calls that it makes. Nothing stays borrowed while a
/// shader runs, since it writes to the records, and calls back.
pub struct Level {
    pub records: RefCell<Vec<RayRecord>>,
    pub flights: RefCell<Flights>,
    payloads: MemoryBlock,
    scratch: RefCell<Option<MemoryBlock>>,
    next: OnceCell<Box<Level>>,
}

impl Level {
    pub fn new(payload_words: u32) -> Result<Box<Self>, OutOfMemory> {
        Ok(Box::new(Self {
            records: RefCell::new(vec![RayRecord::default(); RAYS_IN_FLIGHT]),
            flights: RefCell::default(),
            payloads: MemoryBlock::sparse(4 * u64::from(payload_words) * RAYS_IN_FLIGHT as u64)?,
            scratch: RefCell::default(),
            next: OnceCell::new(),
        }))
    }

    /// That of the shaders that this level's shader calls.
    pub fn next(&self, payload_words: u32) -> Result<&Self, OutOfMemory> {
        if let Some(next) = self.next.get() {
            return Ok(next);
        }
        Self::new(payload_words).map(|new| &**self.next.get_or_init(|| new))
    }

    pub fn batch(&self) -> RayBatch {
        let mut records = self.records.borrow_mut();
        let bytes = records.len() * size_of::<RayRecord>();
        let records = Region::new(records.as_mut_ptr().cast(), bytes).span();
        RayBatch { records, payloads: self.payloads.region().span() }
    }

    /// This many bytes, until it is asked again.
    pub fn scratch(&self, bytes: usize) -> Result<*mut u8, OutOfMemory> {
        let mut scratch = self.scratch.borrow_mut();
        let kept = scratch.take().filter(|block| block.region().len() >= bytes);
        let block =
            kept.map_or_else(|| MemoryBlock::sparse(bytes.max(MIN_SCRATCH_BYTES) as u64), Ok)?;
        Ok(scratch.insert(block).region().as_ptr())
    }
}
