//! What is known of each word of device memory. Generated code keeps most of it up to date, and calls
//! its monitor only where something looks wrong.

pub mod block;
pub mod events;
pub mod stamp;
pub mod table;

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, RwLock};

use super::{CommandName, Probes};
use crate::host::memory::Region;
use crate::host::memory::huge_pages::Allocation;
use block::Block;
use events::Events;
use table::{RECORDS, Table};

/// Freed memory is not handed out again while it is among the latest so many allocations and bytes.
const MAX_FREED: usize = 1024;
const MAX_FREED_BYTES: usize = 1 << 30;

/// Those of one device.
pub struct Shadows {
    pub(super) table: Arc<Table>,
    blocks: RwLock<Blocks>,
    events: Mutex<Events>,
}

#[derive(Default)]
struct Blocks {
    by_address: BTreeMap<u64, Arc<Block>>,
    unused_records: Vec<u32>,
    freed: VecDeque<Arc<Allocation>>,
}

/// Memory that has a shadow, until this is dropped.
pub struct Shadowed {
    shadows: Arc<Shadows>,
    block: Arc<Block>,
    /// If it is the driver's own.
    allocation: Option<Arc<Allocation>>,
}

/// The bytes of a buffer or an image, until this is dropped.
pub struct Lease(Arc<Block>, Range<u64>);

impl Shadows {
    pub fn new() -> io::Result<Self> {
        let table = Arc::new(Table::new()?);
        Ok(Self { table, blocks: RwLock::default(), events: Mutex::default() })
    }

    /// `region` must start a page. Unless it is that of an `allocation`, all of it counts as written.
    pub(super) fn add(
        self: &Arc<Self>,
        region: Region,
        allocation: Option<Arc<Allocation>>,
    ) -> io::Result<Option<Shadowed>> {
        let (addresses, mut blocks) = (region.addresses(), self.blocks.write().unwrap());
        let before = blocks.by_address.range(..addresses.end).rev().map(|(_, block)| block);
        let shared = before.take_while(|block| block.region.addresses().end > addresses.start);
        if shared.inspect(|block| block.trust()).count() > 0 {
            return Ok(None);
        }
        let number = blocks.unused_records.pop().unwrap_or(blocks.by_address.len() as u32 + 1);
        if number as usize == RECORDS || !addresses.start.is_multiple_of(1 << table::PAGE_SHIFT) {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let made = Block::new(region, number, &self.table).and_then(|block| {
            let unlink = |_: &_| _ = self.table.link(addresses.clone(), 0);
            self.table.link(addresses.clone(), number).inspect_err(unlink).map(|()| block)
        });
        let block = Arc::new(made.inspect_err(|_| blocks.unused_records.push(number))?);
        if allocation.is_none() {
            block.trust();
        }
        blocks.by_address.insert(addresses.start, block.clone());
        Ok(Some(Shadowed { shadows: self.clone(), block, allocation }))
    }

    pub(super) fn find(&self, address: u64) -> Option<Arc<Block>> {
        let blocks = self.blocks.read().unwrap();
        let (_, block) = blocks.by_address.range(..=address).next_back()?;
        block.region.addresses().contains(&address).then(|| block.clone())
    }

    /// Whether all of `region` may be read.
    pub fn is_sound(&self, region: Region) -> bool {
        let addresses = region.addresses();
        self.find(addresses.start).is_none_or(|block| block.is_sound(&addresses))
    }

    /// For what the driver writes outside the checks.
    pub fn mark_written(&self, region: Region) {
        let addresses = region.addresses();
        self.find(addresses.start).inspect(|block| block.mark_written(&addresses));
    }

    /// It must come between the host's writes and the commands that read them.
    pub fn look_for_host_writes(&self) {
        self.all().iter().for_each(|block| block.look_for_host_writes());
    }

    /// Counts the events so far.
    pub fn now(&self) -> u64 {
        self.events().now()
    }

    pub(super) fn events(&self) -> MutexGuard<'_, Events> {
        self.events.lock().unwrap()
    }

    /// Returns the command's first event.
    pub(super) fn begin(&self, name: Arc<CommandName>, probes: Option<Arc<Probes>>) -> u32 {
        let mut events = self.events();
        let (first, begins_era) = events.begin(name, probes);
        if begins_era {
            self.all().iter().for_each(|block| block.forget());
        }
        first
    }

    fn all(&self) -> Vec<Arc<Block>> {
        self.blocks.read().unwrap().by_address.values().cloned().collect()
    }

    fn remove(&self, blocks: &mut Blocks, region: Region) {
        let _ = self.table.link(region.addresses(), 0);
        let block = blocks.by_address.remove(&region.addresses().start);
        blocks.unused_records.extend(block.map(|block| block.number));
    }
}

impl Shadowed {
    pub fn block(&self) -> &Block {
        &self.block
    }

    pub fn lease(&self, region: Region) -> Lease {
        self.block.bind(region.addresses());
        Lease(self.block.clone(), region.addresses())
    }
}

impl Drop for Shadowed {
    fn drop(&mut self) {
        let mut blocks = self.shadows.blocks.write().unwrap();
        let Some(allocation) = self.allocation.take() else {
            return self.shadows.remove(&mut blocks, self.block.region);
        };
        self.block.free();
        allocation.discard();
        let bytes =
            |blocks: &Blocks| blocks.freed.iter().map(|it| it.region().len()).sum::<usize>();
        while (blocks.freed.len() >= MAX_FREED || bytes(&blocks) > MAX_FREED_BYTES)
            && let Some(oldest) = blocks.freed.pop_front()
        {
            self.shadows.remove(&mut blocks, oldest.region());
        }
        blocks.freed.push_back(allocation);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.unbind(&self.1);
    }
}
