//! Descriptor heaps: the variables that a pipeline maps into them, and the instructions that reach them directly.

use std::mem::offset_of;
use std::rc::Rc;

use ash::vk::DescriptorType;
use rspirv::spirv::{BuiltIn, Decoration, StorageClass};

use super::image_values::Opaque;
use super::places::Place;
use super::values::{Data, Scalars, Value};
use super::{Result, Translator};
use crate::abi::heaps::{
    Datum, EMBEDDED_SET, ENCODED_ADDRESS, ENCODED_BYTES, Heap, HeapPlace, MAX_HEAP_DESCRIPTORS,
    Mapping, MappingSource,
};
use crate::abi::{DESCRIPTOR_ALIGNMENT, ImageDescriptor, Resources, Span, descriptor_size};
use crate::ir::image::{Descriptor, DescriptorArray, Handle};
use crate::ir::{Expr, Pointer, Space, Type};
use crate::spirv_parse::{Annotated, Global, Instruction, TypeId, TypeKind, invalid};

/// A variable whose descriptors are in heaps.
#[derive(Clone, Copy)]
pub struct Mapped {
    own: HeapPlace,
    sampler: HeapPlace,
    embedded: Option<u32>,
    /// How far its binding is from the first of its mapping.
    first_element: u32,
    is_coherent: bool,
}

impl<'b> Translator<'b> {
    /// The place of a variable that has this set and binding.
    pub(super) fn mapped_place(
        &self,
        mappings: &[Mapping],
        global: &Global,
        set: u32,
        number: u32,
    ) -> Result<Place<'b>> {
        let kind = self.kind_of_resource(global);
        let serves = |it: &&Mapping| {
            it.set == set && it.bindings.contains(&number) && it.kinds >> kind & 1 != 0
        };
        let mapping = mappings.iter().find(serves).ok_or_else(|| {
            invalid!(
                "no mapping serves {}, at set {set}, binding {number}",
                self.module.binary.label(global.id)
            )
        })?;
        let is_coherent = self.is_coherent(global.id.into());
        let contents = match mapping.source {
            MappingSource::Descriptors { own, sampler, embedded } => {
                let mapped = Mapped {
                    own,
                    sampler,
                    embedded,
                    first_element: number - mapping.bindings.start,
                    is_coherent,
                };
                return match self.module[global.ty] {
                    TypeKind::Array { .. } => {
                        Ok(self.opaque_place(global.ty, Opaque::Mapped(mapped)))
                    }
                    _ => self.mapped_element(mapped, global.ty, self.b.u32(0)),
                };
            }
            MappingSource::Address(at)
                if self.module[global.ty] == TypeKind::AccelerationStructure =>
            {
                self.datum(at)?
            }
            MappingSource::Address(at) => {
                self.at_device_address(self.datum(at)?.load(Type::I64)).volatile(is_coherent)
            }
            MappingSource::Contents(at) => self.datum(at)?,
            MappingSource::HeapContents { offset, pushed } => {
                let start = self.datum(Datum::Pushed(pushed))?.load(Type::I32) + offset;
                self.bytes_of(Heap::Resources).index(start, 1)
            }
        };
        Ok(Place::explicit(contents, global.ty))
    }

    /// The element of type `ty` at this index of a variable.
    pub(super) fn mapped_element(
        &self,
        mapped: Mapped,
        ty: TypeId,
        index: Expr<'b>,
    ) -> Result<Place<'b>> {
        let element = index + mapped.first_element;
        let sampler = |place| -> Result<_> {
            match mapped.embedded {
                Some(number) => Ok(descriptor(EMBEDDED_SET, self.b.u32(number), true)),
                None => Ok(descriptor(Heap::Samplers as u32, self.slot(place, element)?, true)),
            }
        };
        let own = self.slot(mapped.own, element)?;
        let image = || descriptor(Heap::Resources as u32, own, false);
        let descriptors = match self.module[ty] {
            TypeKind::Sampler => vec![sampler(mapped.own)?],
            TypeKind::Image(_) => vec![image()],
            TypeKind::SampledImage(_) => vec![image(), sampler(mapped.sampler)?],
            TypeKind::AccelerationStructure => {
                return Ok(Place::new(self.buffer_descriptor(own), ty));
            }
            _ => return Ok(Place::explicit(self.buffer_at(own).volatile(mapped.is_coherent), ty)),
        };
        Ok(self.opaque_place(ty, Opaque::Found(descriptors)))
    }

    /// The variable `ResourceHeapEXT` or `SamplerHeapEXT`.
    pub(super) fn heap_variable(&self, global: &Global) -> Result<Place<'b>> {
        self.check_uses_heaps()?;
        let is_of_samplers = self.module.binary.decoration(global.id, Decoration::BuiltIn)
            == Some(BuiltIn::SamplerHeapEXT as u32);
        Ok(Place::explicit(
            self.bytes_of(if is_of_samplers { Heap::Samplers } else { Heap::Resources }),
            global.ty,
        ))
    }

    /// The value of a place with an explicit layout, if its type says that it is a descriptor in a heap.
    pub(super) fn load_from_heap(&self, place: &Place<'b>) -> Result<Option<Scalars<'b>>> {
        let heap = match self.module[place.ty] {
            TypeKind::Image(_) => Heap::Resources,
            TypeKind::Sampler => Heap::Samplers,
            TypeKind::AccelerationStructure => {
                return Ok(Some([place.pointer.load(Type::I64) & ENCODED_ADDRESS][..].into()));
            }
            _ => return Ok(None),
        };
        self.check_uses_heaps()?;
        let Descriptor { array, handle } =
            descriptor(heap as u32, slot_of(place), heap == Heap::Samplers);
        Ok(Some([array, handle][..].into()))
    }

    /// `OpBufferPointerEXT`.
    pub(super) fn buffer_pointer(&mut self, inst: &Instruction) -> Result<()> {
        self.check_uses_heaps()?;
        let ty = self.result_type(inst)?;
        let TypeKind::Pointer { pointee, .. } = self.module[ty] else {
            return Err(invalid!("its result is not a pointer"));
        };
        let buffer = self.buffer_at(slot_of(&*self.place(inst.operands[0])?));
        let place = Place::explicit(buffer.volatile(self.memory.has_coherent_variables()), pointee);
        self.define(inst, Value { ty, data: Data::Pointer(Rc::new(place)) })
    }

    /// Only then are the first sets what this file takes them for.
    fn check_uses_heaps(&self) -> Result<()> {
        self.bindings
            .mappings()
            .map(drop)
            .ok_or_else(|| invalid!("its pipeline was not created for descriptor heaps"))
    }

    /// The number of its bit in `VkSpirvResourceTypeFlagsEXT`.
    fn kind_of_resource(&self, global: &Global) -> u32 {
        let (binary, contents) = (&self.module.binary, self.types.innermost(global.ty).0);
        let id = self.module.type_id(contents);
        let is_read_only = |target: Annotated| binary.is_decorated(target, Decoration::NonWritable);
        let mut members = 0..self.module.part_count(contents).unwrap_or(1);
        let is_written = !is_read_only(global.id.into())
            && members.any(|at| !is_read_only(Annotated::member(id, at)));
        match self.module[contents] {
            TypeKind::Sampler => 0,
            TypeKind::Image(image) if image.storage => 2 + u32::from(is_written),
            TypeKind::Image(_) => 1,
            TypeKind::SampledImage(_) => 4,
            TypeKind::AccelerationStructure => 8,
            _ if global.class == StorageClass::Uniform
                && !binary.is_decorated(id, Decoration::BufferBlock) =>
            {
                5
            }
            _ => 6 + u32::from(is_written),
        }
    }

    /// How many descriptors come before that of an element.
    fn slot(&self, place: HeapPlace, element: Expr<'b>) -> Result<Expr<'b>> {
        let mut offset = element * place.array_stride.unwrap_or(0) + place.offset;
        if let Some(at) = place.index {
            let (first, [lowest, bits]) = (self.datum(at)?, place.index_bits);
            let word = if place.array_stride.is_some() { first } else { first.index(element, 4) };
            offset = offset
                + ((word.load(Type::I32) >> lowest) & !u32::MAX.unbounded_shl(bits))
                    * place.index_stride;
        }
        Ok(offset.udiv(ENCODED_BYTES))
    }

    fn datum(&self, at: Datum) -> Result<Pointer<'b>> {
        let pushed = |offset| self.bindings.push_data().offset(offset);
        Ok(match at {
            Datum::Pushed(offset) => pushed(offset),
            Datum::InRecord(offset) => self.shader_record()?.offset(offset),
            Datum::Behind { pushed: at, offset } => {
                self.at_device_address(pushed(at).load(Type::I64)).offset(offset)
            }
        })
    }

    fn bytes_of(&self, heap: Heap) -> Pointer<'b> {
        let array = offset_of!(Resources, dynamic) + heap.set_of_bytes() * size_of::<Span>();
        self.bindings
            .resources()
            .offset(array as u32)
            .load_span(Space::Constant)
            .load_span(Space::Constant)
    }

    fn buffer_descriptor(&self, slot: Expr<'b>) -> Pointer<'b> {
        let set = offset_of!(Resources, sets) + Heap::Resources as usize * size_of::<Span>();
        let all = self.bindings.resources().offset(set as u32).load_span(Space::Constant);
        all.index(slot, descriptor_size(DescriptorType::MUTABLE_EXT))
    }

    /// It is never constant memory, since a descriptor need be valid only if it is used.
    fn buffer_at(&self, slot: Expr<'b>) -> Pointer<'b> {
        self.buffer_descriptor(slot).load_span(Space::Buffer)
    }
}

fn slot_of<'b>(place: &Place<'b>) -> Expr<'b> {
    place.pointer.byte_offset().udiv(ENCODED_BYTES)
}

/// One that is known is an array of its own, so that code for its state can be inlined.
fn descriptor(set: u32, slot: Expr<'_>, is_sampler: bool) -> Descriptor<'_> {
    let (bytes, inside) = (
        descriptor_size(DescriptorType::MUTABLE_EXT),
        if is_sampler { size_of::<ImageDescriptor>() as u32 } else { 0 },
    );
    let array = |first: u32, count| DescriptorArray {
        first: Handle::new(set, first * bytes + inside),
        step: (bytes / DESCRIPTOR_ALIGNMENT) as u8,
        count,
    };
    match slot.constant().filter(|&known| known < MAX_HEAP_DESCRIPTORS.into()) {
        Some(known) => Descriptor::new(array(known as u32, 1), slot.like(0)),
        None => Descriptor::new(array(0, MAX_HEAP_DESCRIPTORS), slot),
    }
}
