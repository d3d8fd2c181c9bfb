//! Copies what a command's descriptors and addresses lead to.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use ash::vk::DescriptorType as Type;

use super::extent::Extent;
use super::{Interface, Refusal, UsedBinding, samplers};
use crate::abi::{ImageDescriptor, SamplerDescriptor, Span, descriptor_size};
use crate::exec::image::BoundSets;
use crate::host::memory::{Readable, Region};

/// The most data of one command.
pub const MAX_BYTES: u64 = 256 << 20;
const MAX_ARRAY_LENGTH: u32 = 1024;

pub struct Capture {
    pub memories: Vec<CapturedMemory>,
    /// The device address of each that is a whole buffer, and that a shader may reach so.
    pub addresses: BTreeMap<usize, u64>,
    pub bindings: Vec<Bound>,
    pub push_constants: Option<Vec<u8>>,
    /// Whether the results may depend on the subgroup size.
    pub observes_subgroups: bool,
}

/// An image, a texel buffer, or all the ranges of a buffer that overlap.
pub struct CapturedMemory {
    pub extent: Extent,
    /// Before the command, without the padding of rows.
    pub bytes: Vec<u8>,
}

pub struct Bound {
    pub set: u32,
    pub number: u32,
    pub ty: Type,
    /// One for each descriptor, unless they are only samplers.
    pub extents: Vec<Extent>,
    /// In the words of a `SAMPLER` statement.
    pub samplers: Vec<String>,
}

impl Capture {
    /// A draw has `others` besides what its descriptors lead to.
    pub(super) fn new(
        interface: &Interface,
        sets: BoundSets,
        others: Vec<Extent>,
    ) -> Result<Self, Refusal> {
        let bind = |used| Bound::new(used, sets);
        let bindings: Vec<_> = interface.bindings.iter().map(bind).collect::<Result<_, _>>()?;
        let mut extents: Vec<_> =
            bindings.iter().flat_map(|bound| &bound.extents).cloned().chain(others).collect();
        let push_constants: Option<Vec<u8>> =
            interface.has_push_constants.then(|| sets.resources().push_constants.into());
        let mut addressed = BTreeMap::new();
        if interface.has_addresses {
            addressed = buffers_reached(
                &extents,
                push_constants.as_deref().unwrap_or_default(),
                sets.resources().allocations,
            )?;
            extents.extend(addressed.values().cloned());
        }
        let extents = merge(extents);
        if extents.iter().map(Extent::size).fold(0, u64::saturating_add) > MAX_BYTES {
            return Err(Refusal::TooLarge);
        }
        let address = |(address, own): (u64, Extent)| {
            Some((extents.iter().position(|it| *it == own)?, address))
        };
        let count = addressed.len();
        let addresses: BTreeMap<_, _> = addressed.into_iter().filter_map(address).collect();
        Refusal::if_any([(addresses.len() < count, "buffers with addresses that share memory")])?;
        let copy = |extent: Extent| Ok(CapturedMemory { bytes: extent.read()?, extent });
        let memories = extents.into_iter().map(copy).collect::<io::Result<_>>()?;
        Ok(Self {
            memories,
            addresses,
            bindings,
            push_constants,
            observes_subgroups: interface.observes_subgroups,
        })
    }

    /// The index and the present contents of each memory that has changed. If none has, that is
    /// the result, and all are given.
    pub fn results(&self) -> io::Result<Vec<(usize, Vec<u8>)>> {
        let mut results = Vec::new();
        for (index, memory) in self.memories.iter().enumerate() {
            let bytes = memory.extent.read()?;
            if bytes != memory.bytes {
                results.push((index, bytes));
            }
        }
        if results.is_empty() {
            results.extend(self.memories.iter().map(|memory| memory.bytes.clone()).enumerate());
        }
        Ok(results)
    }

    /// The index of the memory that a descriptor leads to, and its offset there.
    pub fn locate(&self, extent: &Extent) -> (usize, u64) {
        let mut memories = self.memories.iter().enumerate();
        let found = memories.find_map(|(index, memory)| match (&memory.extent, extent) {
            (Extent::Bytes(whole), Extent::Bytes(part)) => {
                whole.contains(&part.start).then(|| (index, part.start - whole.start))
            }
            (whole, _) => (whole == extent).then_some((index, 0)),
        });
        found.expect("the memories were made from the descriptors")
    }
}

/// By their addresses: the buffers that some word names, in the push constants, these extents, or those
/// buffers. While a program is dumped, its addresses are captured, so few other words look like one.
fn buffers_reached(
    extents: &[Extent],
    pushed: &[u8],
    allocations: Span,
) -> Result<BTreeMap<u64, Extent>, Refusal> {
    // SAFETY: the table is the device's, and outlives its commands.
    let table = unsafe { Region::from(allocations).readable() };
    let (mut found, mut total) = (BTreeMap::new(), 0);
    let mut unread: Vec<_> =
        extents.iter().filter(|it| matches!(it, Extent::Bytes(_))).cloned().collect();
    let mut bytes = pushed.to_vec();
    loop {
        for slot in bytes.as_chunks().0.iter().map(|&word| u64::from(u32::from_ne_bytes(word))) {
            if let Some(Ok(extent)) =
                table.read(slot * size_of::<Span>() as u64).map(Extent::of_span)
                && found.insert(slot << 32, extent.clone()).is_none()
            {
                total += extent.size();
                unread.push(extent);
            }
        }
        match unread.pop() {
            Some(extent) if total.max(extent.size()) > MAX_BYTES => return Err(Refusal::TooLarge),
            Some(extent) => bytes = extent.read()?,
            None => return Ok(found),
        }
    }
}

/// Ranges that overlap become one, so that they still alias when they are replayed.
fn merge(mut extents: Vec<Extent>) -> Vec<Extent> {
    let overlap = |a: &Range<u64>, b: &Range<u64>| a.start < b.end && b.start < a.end;
    let mut merged = Vec::new();
    // The order is that of the bindings, not of addresses, so that every run writes the same script.
    while !extents.is_empty() {
        let mut whole = extents.remove(0);
        while let Some(at) = extents.iter().position(|other| match (&whole, other) {
            (Extent::Bytes(a), Extent::Bytes(b)) => overlap(a, b),
            _ => whole == *other,
        }) {
            if let (Extent::Bytes(a), Extent::Bytes(b)) = (&mut whole, extents.remove(at)) {
                *a = a.start.min(b.start)..a.end.max(b.end);
            }
        }
        merged.push(whole);
    }
    merged
}

impl Bound {
    fn new(used: &UsedBinding, sets: BoundSets) -> Result<Self, Refusal> {
        let UsedBinding { set, binding, .. } = *used;
        let mut bound =
            Self { set, number: binding.number, ty: binding.ty, extents: vec![], samplers: vec![] };
        let is_dynamic =
            matches!(binding.ty, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC);
        let table =
            if is_dynamic { sets.dynamic_buffers(set as usize) } else { sets.set(set as usize) };
        let descriptors = table.slice(binding.offset.into(), u64::MAX);
        // A binding of variable length ends with its set.
        let stride = descriptor_size(binding.ty);
        let count = binding.count.min(descriptors.len() as u32 / stride);
        if count == 0 {
            return Err(Refusal::Inexpressible("a null descriptor"));
        }
        if binding.ty == Type::MUTABLE_EXT {
            return Err(Refusal::Inexpressible("a mutable descriptor"));
        }
        if binding.ty == Type::ACCELERATION_STRUCTURE_KHR {
            return Err(Refusal::Inexpressible("an acceleration structure that is already built"));
        }
        if binding.ty == Type::INLINE_UNIFORM_BLOCK {
            let start = descriptors.region().span().base;
            bound.extents.push(Extent::Bytes(start..start + u64::from(count)));
            return Ok(bound);
        }
        if count > MAX_ARRAY_LENGTH {
            return Err(Refusal::Inexpressible("so long an array of descriptors"));
        }
        for index in 0..count {
            bound.add(used, descriptors.slice((index * stride).into(), stride.into()))?;
        }
        if binding.ty == Type::COMBINED_IMAGE_SAMPLER {
            bound.samplers.dedup();
            if bound.samplers.len() > 1 {
                return Err(Refusal::Inexpressible("an array of images with different samplers"));
            }
        }
        Ok(bound)
    }

    fn add(&mut self, used: &UsedBinding, descriptor: Readable) -> Result<(), Refusal> {
        let image = || {
            Extent::of_image(
                &descriptor.read(0).unwrap_or_default(),
                used.image,
                self.ty == Type::STORAGE_IMAGE,
            )
        };
        let sampler = |offset: usize| {
            let sampler: SamplerDescriptor = descriptor.read(offset as u64).unwrap_or_default();
            samplers::describe(&sampler)
        };
        match self.ty {
            Type::SAMPLER => self.samplers.push(sampler(0)?),
            Type::COMBINED_IMAGE_SAMPLER => {
                self.extents.push(image()?);
                self.samplers.push(sampler(size_of::<ImageDescriptor>())?);
            }
            _ if used.image.is_some() => self.extents.push(image()?),
            _ => self.extents.push(Extent::of_span(descriptor.read(0).unwrap_or_default())?),
        }
        Ok(())
    }
}
