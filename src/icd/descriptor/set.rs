//! Descriptor sets: the memory in which shaders look up what is bound.

use std::sync::Mutex;

use ash::vk::DescriptorType;

use super::layout::{Place, SetLayout};
use crate::abi::{ImageDescriptor, SamplerDescriptor, Span};
use crate::host::memory::{MemoryBlock, Region, Writable};
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Object, Shared};

/// Shaders read the memory in place, so an update after binding needs nothing more. Descriptors
/// that were never written are zeros, which are null descriptors.
pub struct DescriptorSet {
    pub layout: Shared<SetLayout>,
    memory: MemoryBlock,
    dynamic: Mutex<Vec<BufferRange>>,
}

impl Object for DescriptorSet {
    type Handle = ash::vk::DescriptorSet;
}

/// What an update puts in one place.
pub enum Descriptor {
    Null,
    Buffer(BufferRange),
    /// An image or a texel buffer. A combined descriptor has a sampler too, unless that is immutable.
    Image(ImageDescriptor, Option<SamplerDescriptor>),
    Sampler(SamplerDescriptor),
    /// The device address of an acceleration structure.
    Structure(u64),
    /// One byte of an inline uniform block.
    Byte(u8),
}

#[derive(Clone, Copy, Default)]
pub struct BufferRange {
    /// From the descriptor's offset to the end of the buffer, which no dynamic offset may pass.
    pub rest: Region,
    pub range: u64,
}

impl BufferRange {
    fn span(self, dynamic_offset: u32) -> Span {
        self.rest.slice(dynamic_offset.into(), self.range).span()
    }
}

impl DescriptorSet {
    pub fn new(layout: Shared<SetLayout>, variable_count: u32) -> Result<Self> {
        let memory = MemoryBlock::sparse(layout.set_bytes(variable_count))
            .map_err(|error| Error::DeviceMemory("a descriptor set", error))?;
        let dynamic = Mutex::new(vec![BufferRange::default(); layout.dynamic_count]);
        let mut set = Self { layout, memory, dynamic };
        set.writer().write_immutable_samplers();
        Ok(set)
    }

    /// A writer for a set that has not been shared yet.
    pub fn writer(&mut self) -> SetWriter<'_> {
        SetWriter { layout: &self.layout, memory: self.memory.writable(), dynamic: &self.dynamic }
    }

    /// A writer for a set that may be bound, or be updated elsewhere.
    ///
    /// # Safety
    /// While the writer lives, no other thread may write the descriptors that are written through it,
    /// and no command that is running may use them.
    pub unsafe fn shared_writer(&self) -> SetWriter<'_> {
        // SAFETY: the set owns the memory and outlives the view. Only descriptors that no other
        // thread uses are written.
        let memory = unsafe { self.memory.region().writable() };
        SetWriter { layout: &self.layout, memory, dynamic: &self.dynamic }
    }

    /// The value for `Resources::sets`.
    pub fn span(&self) -> Span {
        self.memory.region().span()
    }

    /// The array for `Resources::dynamic`. It takes one offset for each dynamic buffer.
    pub fn dynamic_spans(&self, offsets: &mut impl Iterator<Item = u32>) -> Box<[Span]> {
        let buffers = self.dynamic.lock().unwrap();
        buffers.iter().map(|buffer| buffer.span(offsets.next().unwrap_or(0))).collect()
    }
}

/// The right to change descriptors of a set.
pub struct SetWriter<'a> {
    pub layout: &'a SetLayout,
    memory: Writable<'a>,
    dynamic: &'a Mutex<Vec<BufferRange>>,
}

impl SetWriter<'_> {
    /// Where a descriptor of type `ty` goes. A mutable one first loses all that it held.
    pub fn prepare(&self, place: Place, ty: DescriptorType) -> Place {
        if let Place::Memory { ty: DescriptorType::MUTABLE_EXT, .. } = place {
            self.write(place, Descriptor::Null);
        }
        place.holding(ty)
    }

    pub fn write(&self, place: Place, descriptor: Descriptor) {
        match place {
            Place::Dynamic(index) => {
                self.dynamic.lock().unwrap()[index] = match descriptor {
                    Descriptor::Buffer(buffer) => buffer,
                    _ => BufferRange::default(),
                };
            }
            Place::Memory { offset, size, .. } => descriptor.store(self.memory.slice(offset, size)),
        }
    }

    pub fn copy(&self, to: Place, source: &DescriptorSet, from: Place) {
        // The types differ only if one of the two is mutable.
        let (to, from) = match (to, from) {
            (Place::Memory { ty: new, .. }, Place::Memory { ty: old, .. }) if new != old => {
                (self.prepare(to, old), from.holding(new))
            }
            alike => alike,
        };
        match (to, from) {
            (Place::Memory { offset: to, size, .. }, Place::Memory { offset: from, .. }) => {
                self.memory.slice(to, size).copy_from(source.memory.readable().slice(from, size));
            }
            (_, Place::Dynamic(from)) => {
                let buffer = source.dynamic.lock().unwrap()[from];
                self.write(to, Descriptor::Buffer(buffer));
            }
            (Place::Dynamic(_), Place::Memory { .. }) => self.write(to, Descriptor::Null),
        }
    }

    /// Gives a new set of push descriptors the contents of the one before, if their layouts agree.
    pub fn inherit(&self, previous: &DescriptorSet) {
        if self.layout.bindings == previous.layout.bindings {
            self.memory.copy_from(previous.memory.readable());
            self.write_immutable_samplers();
        }
    }

    fn write_immutable_samplers(&self) {
        for &(offset, sampler) in &self.layout.samplers {
            self.memory.slice(offset, u64::MAX).write_value(sampler);
        }
    }
}

impl Descriptor {
    /// A part that does not fit is left out, which is how an immutable sampler is spared.
    fn store(self, target: Writable) {
        match self {
            Self::Null => target.fill_bytes(0),
            Self::Buffer(buffer) => target.write_value(buffer.span(0)),
            Self::Image(image, sampler) => {
                target.write_value(image);
                if let Some(sampler) = sampler {
                    target.slice(size_of_val(&image) as u64, u64::MAX).write_value(sampler);
                }
            }
            Self::Sampler(sampler) => target.write_value(sampler),
            // A shader that takes it for a buffer finds that empty.
            Self::Structure(address) => target.write_value(Span { base: address, size: 0 }),
            Self::Byte(byte) => target.write_value(byte),
        }
    }
}
