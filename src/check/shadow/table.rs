//! How generated code finds the shadow of an address: two levels of tables lead to a record.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::host::memory::Zeros;

pub const PAGE_SHIFT: u32 = 12;
/// One for each 4 GiB of addresses. It is the number of a leaf, and leaf 0 stays empty.
pub const TOPS: usize = 1 << 16;
/// Each entry is the number of a page's record, and record 0 stays empty.
pub const LEAF_ENTRIES: usize = 1 << (32 - PAGE_SHIFT);
pub const LEAVES: usize = 512;
pub const RECORDS: usize = 1 << 18;

/// The words of a record. The first four fields have two each.
pub mod field {
    pub const START: usize = 0;
    pub const BYTES: usize = 2;
    /// The address of the first plane, and the distance to the next.
    pub const PLANES: usize = 4;
    pub const STRIDE: usize = 6;
    /// A word of the first plane that is below this may not be read. If it is `u32::MAX`, none may be written.
    pub const FLOOR: usize = 8;
    /// The event that made the NaN which came here last.
    pub const LATEST_NAN: usize = 9;
    pub const COUNT: usize = 10;
}

/// The addresses of the three arrays.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Arrays {
    pub tops: u64,
    pub leaves: u64,
    pub records: u64,
}

pub struct Table {
    tops: Zeros,
    leaves: Zeros,
    records: Zeros,
    last_leaf: AtomicU32,
}

impl Table {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            tops: Zeros::new(TOPS)?,
            leaves: Zeros::new(LEAVES * LEAF_ENTRIES)?,
            records: Zeros::new(RECORDS * field::COUNT)?,
            last_leaf: AtomicU32::new(0),
        })
    }

    pub fn arrays(&self) -> Arrays {
        let [tops, leaves, records] =
            [&self.tops, &self.leaves, &self.records].map(|it| it.region().addresses().start);
        Arrays { tops, leaves, records }
    }

    pub fn record(&self, number: u32) -> &[AtomicU32] {
        &self.records.words()[number as usize * field::COUNT..][..field::COUNT]
    }

    /// Has these addresses lead to a record. Only one thread may do so at a time.
    pub fn link(&self, addresses: Range<u64>, record: u32) -> io::Result<()> {
        for page in addresses.start >> PAGE_SHIFT..addresses.end.div_ceil(1 << PAGE_SHIFT) {
            let top = &self.tops.words()[page as usize / LEAF_ENTRIES % TOPS];
            if top.load(Relaxed) == 0 {
                if self.last_leaf.load(Relaxed) as usize == LEAVES - 1 {
                    return Err(io::ErrorKind::OutOfMemory.into());
                }
                top.store(self.last_leaf.fetch_add(1, Relaxed) + 1, Relaxed);
            }
            let entry = top.load(Relaxed) as usize * LEAF_ENTRIES + page as usize % LEAF_ENTRIES;
            self.leaves.words()[entry].store(record, Relaxed);
        }
        Ok(())
    }
}
