//! Shader binding tables.

use bytemuck::{Pod, Zeroable};

use super::Handle;
use crate::abi::{RayRecord, Span};
use crate::acceleration::Addresses;
use crate::host::memory::Readable;

/// A `VkStridedDeviceAddressRegionKHR`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct TableRegion {
    pub address: u64,
    pub stride: u64,
    pub size: u64,
}

/// It reaches to the end of its buffer, since GPUs ignore a region's size and programs get it wrong.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    memory: Readable<'a>,
    stride: u64,
    /// How many records the program says that it has.
    length: u32,
}

impl<'a> Table<'a> {
    pub fn new(
        TableRegion { address, stride, size }: TableRegion,
        addresses: Addresses<'a>,
    ) -> Self {
        let records = size.checked_sub(size_of::<Handle>() as u64).map_or(Some(0), |rest| {
            rest.checked_div(stride).and_then(|more| u32::try_from(more + 1).ok())
        });
        Self { memory: addresses.at(address), stride, length: records.unwrap_or(u32::MAX) }
    }

    pub fn span(&self) -> Span {
        self.memory.region().span()
    }

    /// Points a ray's record at the data of an entry, and gives that entry's handle. `None` if it is
    /// outside the buffer. Every entry of a table with no buffer is the group with no shaders.
    #[inline]
    pub fn select(&self, index: u32, record: &mut RayRecord) -> Option<Handle> {
        if index >= self.length {
            record.bad_index = [index, self.length];
        }
        let offset = self.stride.saturating_mul(index.into());
        record.data_offset = (offset as u32).wrapping_add(size_of::<Handle>() as u32);
        if self.memory.len() == 0 { Some(Handle::default()) } else { self.memory.read(offset) }
    }
}
