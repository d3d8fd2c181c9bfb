//! Descriptor sets: the memory in which shaders look up what is bound.

use std::sync::Mutex;

use ash::vk::DescriptorType;

use super::layout::{Place, SetLayout};
use crate::abi::{ImageDescriptor, SamplerDescriptor, Span};
use crate::host::memory::{MemoryBlock, Region};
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
    /// Also a texel buffer. The sampler is for a combined descriptor, unless its own is immutable.
    Image(ImageDescriptor, Option<SamplerDescriptor>),
    Sampler(SamplerDescriptor),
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
        let set = Self { layout, memory, dynamic };
        set.write_immutable_samplers();
        Ok(set)
    }

    fn write_immutable_samplers(&self) {
        for &(offset, sampler) in &self.layout.samplers {
            let place = Place::Memory { ty: DescriptorType::SAMPLER, offset, size: u64::MAX };
            self.write(place, Descriptor::Sampler(sampler));
        }
    }

    /// The value for `Resources::sets`.
    pub fn span(&self) -> Span {
        self.memory.region().span()
    }

    /// The array for `Resources::dynamic`. It takes one offset for each dynamic buffer.
    pub fn dynamic_spans(&self, offsets: &mut impl Iterator<Item = u32>) -> Vec<Span> {
        let buffers = self.dynamic.lock().unwrap();
        buffers.iter().map(|buffer| buffer.span(offsets.next().unwrap_or(0))).collect()
    }

    /// Where a descriptor of type `ty` goes. A mutable one first loses all that it held.
    pub fn prepare(&self, place: Place, ty: DescriptorType) -> Place {
        if let Place::Memory { ty: DescriptorType::MUTABLE_EXT, .. } = place {
            self.write(place, Descriptor::Null);
        }
        place.holding(ty)
    }

    pub fn write(&self, place: Place, descriptor: Descriptor) {
        match (place, descriptor) {
            (Place::Dynamic(index), Descriptor::Buffer(buffer)) => {
                self.dynamic.lock().unwrap()[index] = buffer
            }
            (Place::Dynamic(index), _) => {
                self.dynamic.lock().unwrap()[index] = BufferRange::default()
            }
            (Place::Memory { offset, size, .. }, descriptor) => {
                let target = self.memory.region().slice(offset, size);
                // SAFETY: the memory is ours, and a descriptor in use must not be updated.
                unsafe {
                    match descriptor {
                        Descriptor::Null => target.as_ptr().write_bytes(0, target.len()),
                        Descriptor::Buffer(buffer) => target.write_value(buffer.span(0)),
                        Descriptor::Image(image, sampler) => {
                            target.write_value(image);
                            let rest = target.slice(size_of_val(&image) as u64, u64::MAX);
                            sampler.into_iter().for_each(|sampler| rest.write_value(sampler));
                        }
                        Descriptor::Sampler(sampler) => target.write_value(sampler),
                        Descriptor::Byte(byte) => target.write_value(byte),
                    }
                }
            }
        }
    }

    pub fn copy(&self, to: Place, source: &Self, from: Place) {
        let (to, from) = match (to, from) {
            (Place::Memory { ty: new, .. }, Place::Memory { ty: old, .. }) if new != old => {
                (self.prepare(to, old), from.holding(new))
            }
            alike => alike,
        };
        match (to, from) {
            (Place::Memory { offset: to, size, .. }, Place::Memory { offset: from, .. }) => {
                let descriptor = source.memory.region().slice(from, size);
                // SAFETY: both sets are alive, and a descriptor in use must not be updated.
                unsafe { self.memory.region().slice(to, size).copy_from(descriptor) };
            }
            (_, Place::Dynamic(from)) => {
                let buffer = source.dynamic.lock().unwrap()[from];
                self.write(to, Descriptor::Buffer(buffer));
            }
            (Place::Dynamic(_), Place::Memory { .. }) => self.write(to, Descriptor::Null),
        }
    }

    /// Gives a new set of push descriptors the contents of the one before, if their layouts agree.
    pub fn inherit(&self, previous: &Self) {
        if self.layout.bindings == previous.layout.bindings {
            // SAFETY: both sets are alive, and neither is in use while it is being recorded.
            unsafe { self.memory.region().copy_from(previous.memory.region()) };
            self.write_immutable_samplers();
        }
    }
}
