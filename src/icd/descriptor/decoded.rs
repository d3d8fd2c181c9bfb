//! Turns the part of a descriptor buffer that is bound into an ordinary set, as commands run.
//!
//! Shaders then have the same code either way. A set is kept while its bytes and the catalog stay the same.

use std::sync::Arc;

use ash::vk::DescriptorType as Type;
use rustc_hash::FxHashMap;

use super::catalog::Catalog;
use super::encoding::{self, DESCRIPTOR_BYTES};
use super::set::Descriptor;
use super::{DescriptorSet, layout::SetLayout};
use crate::abi::Binding;
use crate::host::memory::Region;
use crate::icd::error::Result;
use crate::icd::ffi::Shared;

/// A set that so many batches in a row have not used is forgotten.
const PATIENCE: u64 = 16;

/// Those of one queue.
pub struct DecodedSets {
    catalog: Arc<Catalog>,
    /// By the addresses of the source and of the layout.
    sets: FxHashMap<(usize, usize), Decoded>,
    batch: u64,
    /// Within one, no descriptor buffer can have changed.
    period: u64,
}

struct Decoded {
    set: Arc<DescriptorSet>,
    source: Vec<u8>,
    /// As the catalog counts them.
    changes: u64,
    /// When it was last compared with its source.
    batch: u64,
    period: u64,
}

impl DecodedSets {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, sets: FxHashMap::default(), batch: 0, period: 0 }
    }

    pub fn begin_batch(&mut self) {
        self.batch += 1;
        self.expect_changes();
        if self.batch.is_multiple_of(PATIENCE) {
            self.sets.retain(|_, it| it.batch + PATIENCE >= self.batch);
        }
    }

    /// For a command after which writes to descriptor buffers must show.
    pub fn expect_changes(&mut self) {
        self.period += 1;
    }

    /// The set, if [`Self::decode`] has given it since changes were last expected.
    #[inline]
    pub fn current(&self, source: Region, layout: &SetLayout) -> Option<&DescriptorSet> {
        Some(&self.sets.get(&key(source, layout)).filter(|it| it.period == self.period)?.set)
    }

    /// # Safety
    /// The source must be alive during the call. What the host writes to it meanwhile is never used.
    pub unsafe fn decode(
        &mut self,
        source: Region,
        layout: &Shared<SetLayout>,
    ) -> Result<Arc<DescriptorSet>> {
        // SAFETY: it is alive, and any bytes are descriptors.
        let (bytes, changes) = (unsafe { source.bytes() }, self.catalog.changes());
        let (batch, period) = (self.batch, self.period);
        if let Some(known) = self
            .sets
            .get_mut(&key(source, layout))
            .filter(|it| it.changes == changes && it.source == bytes)
        {
            (known.batch, known.period) = (batch, period);
            return Ok(known.set.clone());
        }
        let copy = bytes.to_vec();
        let set = Arc::new(set_of(&copy, layout, &self.catalog)?);
        self.sets.insert(
            key(source, layout),
            Decoded { set: set.clone(), source: copy, changes, batch, period },
        );
        Ok(set)
    }
}

/// A set keeps its layout alive, so the address is not given to another.
fn key(source: Region, layout: &SetLayout) -> (usize, usize) {
    (source.as_ptr().addr(), std::ptr::from_ref(layout).addr())
}

/// Each binding, where it is in a descriptor buffer, and the bytes of each of its elements there.
pub fn places(layout: &SetLayout) -> impl Iterator<Item = (&Binding, u64, u64)> {
    layout.bindings.iter().scan(0, |end: &mut u64, binding| {
        let each = if binding.ty == Type::INLINE_UNIFORM_BLOCK { 1 } else { DESCRIPTOR_BYTES };
        let offset = end.next_multiple_of(DESCRIPTOR_BYTES);
        *end = offset + each * u64::from(binding.count);
        Some((binding, offset, each))
    })
}

pub fn encoded_bytes(layout: &SetLayout) -> u64 {
    places(layout)
        .last()
        .map_or(0, |(binding, offset, each)| offset + each * u64::from(binding.count))
}

fn set_of(source: &[u8], layout: &Shared<SetLayout>, catalog: &Catalog) -> Result<DescriptorSet> {
    let variable_count = places(layout)
        .last()
        .map_or(0, |(_, offset, each)| (source.len() as u64).saturating_sub(offset) / each);
    let mut set = DescriptorSet::new(layout.clone(), variable_count as u32)?;
    let (writer, entries) = (set.writer(), catalog.entries());
    for (binding, offset, each) in places(layout) {
        let elements =
            source.get(offset as usize..).unwrap_or_default().chunks_exact(each as usize);
        for (place, element) in
            layout.places(binding.number, 0).zip(elements).take(binding.count as usize)
        {
            if let [byte] = *element {
                writer.write(place, Descriptor::Byte(byte));
            } else if let Some((ty, descriptor)) = encoding::decode(
                bytemuck::pod_read_unaligned(element),
                binding.ty,
                (&entries, &catalog.addresses),
            ) {
                writer.write(place.holding(ty), descriptor);
            }
        }
    }
    drop(entries);
    Ok(set)
}
