//! Copies what a dispatch's descriptors lead to.

use crate::host::process::OwnMemory;
use std::io;
use std::ops::Range;

use ash::vk::{self, DescriptorType as Type};
use rspirv::spirv::Dim;

use super::{Interface, Refusal, UsedBinding, samplers};
use crate::abi::{ImageDescriptor, SamplerDescriptor, Span, descriptor_size};
use crate::exec::image::BoundSets;
use crate::host::memory::Readable;
use crate::image::format::{Class, Format};
use crate::image::layout::row_pitch;
use crate::image::state::{Swizzle, ViewState};

/// The most data of one dispatch. As text, it is about three times as large.
pub const MAX_BYTES: u64 = 32 << 20;
const MAX_ARRAY_LENGTH: u32 = 1024;

pub struct Capture {
    pub memories: Vec<CapturedMemory>,
    pub bindings: Vec<Bound>,
    pub push_constants: Option<Vec<u8>>,
    /// Whether the results may depend on the subgroup size.
    pub observes_subgroups: bool,
}

/// An image, a texel buffer, or all the ranges of a buffer that overlap.
pub struct CapturedMemory {
    pub extent: Extent,
    /// Before the dispatch, without the padding of rows.
    pub bytes: Vec<u8>,
}

/// Where a [`CapturedMemory`] is in this process.
#[derive(Clone, PartialEq)]
pub enum Extent {
    Bytes(Range<u64>),
    Texels { base: u64, format: &'static Format, dim: Dim, size: [u32; 3], row_texels: u64 },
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
    pub(super) fn new(interface: &Interface, sets: BoundSets) -> Result<Self, Refusal> {
        let bind = |used| Bound::new(used, sets);
        let bindings: Vec<_> = interface.bindings.iter().map(bind).collect::<Result<_, _>>()?;
        let extents = merge(bindings.iter().flat_map(|bound| &bound.extents).cloned().collect());
        if extents.iter().map(Extent::size).fold(0, u64::saturating_add) > MAX_BYTES {
            return Err(Refusal::TooLarge);
        }
        let copy = |extent: Extent| Ok(CapturedMemory { bytes: extent.read()?, extent });
        let memories = extents.into_iter().map(copy).collect::<io::Result<_>>()?;
        let push_constants =
            interface.has_push_constants.then(|| sets.resources().push_constants.into());
        Ok(Self {
            memories,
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
        let image = || Extent::of_image(&descriptor.read(0).unwrap_or_default(), used);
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

impl Extent {
    fn of_span(Span { base, size }: Span) -> Result<Self, Refusal> {
        let bytes = (size > 0).then(|| Self::Bytes(base..base + u64::from(size)));
        bytes.ok_or(Refusal::Inexpressible("a null descriptor"))
    }

    fn of_image(descriptor: &ImageDescriptor, used: &UsedBinding) -> Result<Self, Refusal> {
        let (Some(view), Some(image)) = (ViewState::from_bits(descriptor.state), used.image) else {
            return Err(Refusal::Inexpressible("a null descriptor"));
        };
        let obstacles = [
            (image.arrayed || image.dim == Dim::DimCube, "an image with layers"),
            (image.multisampled, "the samples of an image"),
            (view.is_mipmapped, "the contents of mip levels"),
            (view.swizzle != Swizzle::IDENTITY, "a swizzled view"),
            (view.format.vk > vk::Format::D32_SFLOAT, "the format of an image"),
            (view.format.class == Class::Long, "64-bit texels"),
        ];
        if let Some((_, obstacle)) = obstacles.into_iter().find(|&(applies, _)| applies) {
            return Err(Refusal::Inexpressible(obstacle));
        }
        let (base, size) = (descriptor.base, descriptor.extent);
        let row_texels = row_pitch(size[0], descriptor.row_padding);
        Ok(Self::Texels { base, format: view.format, dim: image.dim, size, row_texels })
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(range) => range.end - range.start,
            Self::Texels { format, size, .. } => {
                size.map(u64::from).into_iter().fold(format.bytes.into(), u64::saturating_mul)
            }
        }
    }

    /// Goes through the kernel, since a descriptor that the shader never reaches may lead to memory
    /// that has been freed.
    fn read(&self) -> io::Result<Vec<u8>> {
        let process = OwnMemory::open()?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(self.size() as usize)?;
        bytes.resize(self.size() as usize, 0);
        let (base, row_bytes, pitch) = match *self {
            Self::Bytes(ref range) => (range.start, bytes.len(), 0),
            Self::Texels { base, format, size, row_texels, .. } => {
                (base, (size[0] * format.bytes) as usize, row_texels * u64::from(format.bytes))
            }
        };
        for (index, row) in (0..).zip(bytes.chunks_mut(row_bytes.max(1))) {
            process.read(base + index * pitch, row)?;
        }
        Ok(bytes)
    }
}
