//! Access chains, variable pointers and buffer device addresses.

use std::mem::offset_of;
use std::rc::Rc;

use rspirv::spirv::{Op, StorageClass};
use smallvec::smallvec;

use super::places::Place;
use super::values::{Data, Scalars, Value};
use super::{Result, Translator};
use crate::abi::{Resources, Span};
use crate::ir::{Expr, Pointer, Space, Type};
use crate::spirv_parse::{Id, Instruction, Problem, TypeId, TypeKind, invalid};

impl<'b> Translator<'b> {
    /// The type of a pointer operand, and the place that it points to.
    pub(super) fn pointer(&self, id: Id) -> Result<(TypeId, Rc<Place<'b>>)> {
        match self.value(id)? {
            Value { ty, data: Data::Pointer(place) } => Ok((ty, place)),
            _ => Err(invalid!("%{id} is not a pointer")),
        }
    }

    /// The place that a pointer operand points to, which must hold data.
    pub(super) fn place(&self, id: Id) -> Result<Rc<Place<'b>>> {
        let (_, place) = self.pointer(id)?;
        match place.descriptors {
            None => Ok(place),
            Some(_) => Err(invalid!("%{id} points to an array of descriptors")),
        }
    }

    pub(super) fn access_chain(&mut self, inst: &Instruction) -> Result<()> {
        let (ty, base) = self.pointer(inst.operands[0])?;
        if self.module.is_untyped_pointer(ty) {
            return Err(invalid!("its base is an untyped pointer"));
        }
        let (place, indices) = match inst.op {
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                (self.neighbour(ty, &base, self.integer(inst.operands[1])?)?, &inst.operands[2..])
            }
            _ => (Rc::unwrap_or_clone(base), &inst.operands[1..]),
        };
        let place = self.follow_chain(place, indices)?;
        self.define(inst, Value { ty, data: Data::Pointer(place.into()) })
    }

    pub(super) fn follow_chain(&self, mut place: Place<'b>, indices: &[Id]) -> Result<Place<'b>> {
        self.progress.spend(indices.len())?;
        for &id in indices {
            let index = self.integer(id)?;
            place = match (&self.module[place.ty], index.constant().map(u32::try_from)) {
                (TypeKind::Struct { .. }, Some(Ok(member))) => self.part(&place, member)?,
                (TypeKind::Struct { .. }, _) => return Err(invalid!("%{id} names no member")),
                _ => self.element(&place, index)?,
            };
        }
        Ok(place)
    }

    /// The place that lies a signed number of strides from `place`.
    pub(super) fn neighbour(
        &self,
        pointer_type: TypeId,
        place: &Place<'b>,
        steps: Expr<'b>,
    ) -> Result<Place<'b>> {
        if steps.constant() == Some(0) {
            return Ok(place.clone());
        }
        if !matches!(place.pointer.space(), Space::Buffer | Space::Shared) {
            return Err(invalid!("its base is not in a storage buffer or in workgroup memory"));
        }
        let stride = self.pointer_stride(pointer_type, place);
        let wide = steps.resize_signed(Type::I64);
        let mut narrow = steps.resize_signed(Type::I32);
        if steps.ty() == Type::I64 {
            narrow = narrow.resize_signed(Type::I64).eq(wide).select(narrow, i32::MIN);
        }
        // Indices are unsigned. Counting strides from the base keeps a step back exact, sends one
        // past the base far outside, and leaves the index linear in `steps`.
        let offset = place.pointer.byte_offset();
        let pointer = place.pointer.start().index(offset.udiv(stride) + narrow, stride);
        let mut moved = place.clone();
        moved.pointer = pointer.index(offset.urem(stride), 1);
        moved.subscripts = None;
        moved.address = place.address.map(|address| address + wide * stride);
        Ok(moved)
    }

    /// Memory with no explicit layout ignores the decoration.
    fn pointer_stride(&self, pointer_type: TypeId, place: &Place) -> u32 {
        let stride = match self.module[pointer_type] {
            TypeKind::Pointer { stride: Some(stride), .. } if place.arrangement.is_explicit() => {
                stride
            }
            _ => self.types[place.ty].bytes,
        };
        stride.max(1)
    }

    /// `OpPtrEqual`, `OpPtrNotEqual` and `OpPtrDiff`.
    pub(super) fn compare_pointers(&mut self, inst: &Instruction) -> Result<()> {
        let ((ty, left), right) = (self.pointer(inst.operands[0])?, self.place(inst.operands[1])?);
        let location = |place: &Place<'b>| match place.address {
            Some(address) => Ok(address),
            None if place.pointer.space() == Space::Private => Err(not_variable()),
            None => {
                Ok(place.pointer.base() + place.pointer.byte_offset().resize_unsigned(Type::I64))
            }
        };
        let (first, second) = (location(&left)?, location(&right)?);
        let result = match inst.op {
            Op::PtrEqual => first.eq(second),
            Op::PtrNotEqual => first.ne(second),
            _ => {
                let strides = (first - second).sdiv(self.pointer_stride(ty, &left));
                strides.resize_signed(self.integer_result(inst)?)
            }
        };
        self.define_scalars(inst, smallvec![result])
    }

    pub(super) fn array_length(
        &mut self,
        inst: &Instruction,
        block: &Place<'b>,
        member: u32,
    ) -> Result<()> {
        let array = self.part(block, member)?;
        let stride = self.types.stride(array.ty, array.arrangement)?.offset;
        let (size, start) = (array.pointer.size(), array.pointer.byte_offset());
        let length = (size.umax(start) - start).udiv(stride);
        self.define_scalars(inst, smallvec![length.resize_unsigned(self.integer_result(inst)?)])
    }

    /// A pointer of type `ty` as data.
    pub(super) fn pointer_to_scalars(&self, ty: TypeId, place: &Place<'b>) -> Result<Scalars<'b>> {
        let TypeKind::Pointer { class, pointee, .. } = self.module[ty] else {
            return Err(not_variable());
        };
        // The type alone decides what the data is taken for, and descriptors hold host addresses.
        if place.descriptors.is_some() != self.bindings.is_buffer_array(class, pointee) {
            return Err(invalid!("a pointer to an array of descriptors has the wrong type"));
        }
        if place.descriptors.is_some_and(|descriptors| descriptors.are_mutable()) {
            let what = "variable pointers to whole arrays of mutable descriptors";
            return Err(crate::spirv_parse::Problem::Unsupported(what.into()));
        }
        let pointer = &place.pointer;
        match (class, place.address) {
            (StorageClass::PhysicalStorageBuffer, Some(address)) => Ok(smallvec![address]),
            (StorageClass::StorageBuffer | StorageClass::Workgroup, _) => {
                Ok(smallvec![pointer.base(), pointer.size(), pointer.byte_offset()])
            }
            _ => Err(not_variable()),
        }
    }

    pub(super) fn pointer_from_scalars(
        &self,
        class: StorageClass,
        pointee: TypeId,
        scalars: &[Expr<'b>],
    ) -> Result<Place<'b>> {
        let (space, base, size, offset) = match (class, scalars) {
            (StorageClass::PhysicalStorageBuffer, &[address]) => {
                return Ok(self.at_address(address, pointee));
            }
            (_, &[base, size, _]) if self.bindings.is_buffer_array(class, pointee) => {
                return Ok(self.bindings.buffer_array(
                    Pointer::new(Space::Constant, base, size),
                    pointee,
                    self.memory.has_coherent_variables(),
                ));
            }
            (StorageClass::StorageBuffer, &[base, size, offset]) => {
                (Space::Buffer, base, size, offset)
            }
            (StorageClass::Workgroup, &[base, size, offset]) => (Space::Shared, base, size, offset),
            // No other pointer can become data, so this one is null or undefined.
            _ => return Ok(Place::new(self.b.local(0), pointee)),
        };
        let pointer = Pointer::new(space, base, size)
            .index(offset, 1)
            .volatile(self.memory.has_coherent_variables());
        let is_explicit = space == Space::Buffer || self.memory.has_workgroup_blocks();
        Ok(if is_explicit {
            Place::explicit(pointer, pointee)
        } else {
            Place::new(pointer, pointee)
        })
    }

    fn at_address(&self, address: Expr<'b>, ty: TypeId) -> Place<'b> {
        let mut place = Place::explicit(self.at_device_address(address), ty);
        place.address = Some(address);
        place
    }

    pub(super) fn at_device_address(&self, address: Expr<'b>) -> Pointer<'b> {
        let (slot, offset) =
            ((address >> 32).resize_unsigned(Type::I32), address.resize_unsigned(Type::I32));
        let allocations =
            self.bindings.resources().offset(offset_of!(Resources, allocations) as u32);
        let span = allocations.load_span(Space::Constant).index(slot, size_of::<Span>() as u32);
        span.load_span(Space::Buffer).index(offset, 1)
    }
}

fn not_variable() -> Problem {
    invalid!("only a pointer into a storage buffer or workgroup memory may be used as data")
}
