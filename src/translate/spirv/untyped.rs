//! Untyped pointers. Each instruction says what is behind one, which is always memory with an explicit layout.

use std::rc::Rc;

use rspirv::spirv::Op;

use super::image_values::Opaque;
use super::places::Place;
use super::values::{Data, Value};
use super::{Result, Translator};
use crate::ir::{Space, Type};
use crate::spirv_parse::{Id, Instruction, TypeId, TypeKind, invalid};

impl<'b> Translator<'b> {
    /// What a pointer operand points to. Behind an untyped one, that is of type `ty`.
    pub(super) fn place_of(&self, id: Id, ty: TypeId) -> Result<Place<'b>> {
        let place = Rc::unwrap_or_clone(self.place(id)?);
        if self.is_untyped(id)? { self.reinterpret(place, ty) } else { Ok(place) }
    }

    pub(super) fn is_untyped(&self, pointer: Id) -> Result<bool> {
        Ok(self.module.is_untyped_pointer(self.value(pointer)?.ty))
    }

    pub(super) fn untyped_access_chain(&mut self, inst: &Instruction) -> Result<()> {
        let ((pointer, base), ty) = (self.pointer(inst.operands[1])?, self.result_type(inst)?);
        let mut place =
            self.reinterpret(Rc::unwrap_or_clone(base), self.module.ty(inst.operands[0])?)?;
        let mut indices = &inst.operands[2..];
        if matches!(inst.op, Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR) {
            let has_stride =
                matches!(self.module[pointer], TypeKind::Pointer { stride: Some(_), .. });
            place = self.neighbour(
                if has_stride { pointer } else { ty },
                &place,
                self.integer(indices[0])?,
            )?;
            indices = &indices[1..];
        }
        let place = self.follow_chain(place, indices)?;
        self.define(inst, Value { ty, data: Data::Pointer(place.into()) })
    }

    /// `OpBitcast` between logical pointers.
    pub(super) fn cast_pointer(&mut self, inst: &Instruction) -> Result<()> {
        let (ty, place) = self.pointer(inst.operands[0])?;
        let place = match self.module[self.result_type(inst)?] {
            TypeKind::Pointer { pointee, .. } if self.module[pointee] != TypeKind::Untyped => {
                self.reinterpret(Rc::unwrap_or_clone(place), pointee)?.into()
            }
            _ => place,
        };
        self.define(inst, Value { ty, data: Data::Pointer(place) })
    }

    /// `OpCopyMemorySized`.
    pub(super) fn copy_bytes(&self, inst: &Instruction) -> Result<()> {
        let is_volatile = self.is_volatile(&inst.operands[3..]);
        let place = |id| self.place(id).map(|place| place.volatile(is_volatile));
        let (to, from, bytes) =
            (place(inst.operands[0])?, place(inst.operands[1])?, self.integer(inst.operands[2])?);
        if !to.arrangement.is_explicit()
            || !from.arrangement.is_explicit()
            || to.pointer.space() == Space::Constant
        {
            return Err(invalid!("it cannot copy bytes between these kinds of memory"));
        }
        // No more than the target has room for can matter.
        let bytes = bytes
            .resize_unsigned(Type::I64)
            .umin(to.pointer.size().resize_unsigned(Type::I64))
            .resize_unsigned(Type::I32);
        let copy = |at, ty: Type| to.pointer.index(at, 1).store(from.pointer.index(at, 1).load(ty));
        self.b.count_to(bytes >> 2, |word| copy(word << 2, Type::I32));
        self.b.count_to(bytes & 3, |byte| copy((bytes & !3) + byte, Type::I8));
        Ok(())
    }

    fn reinterpret(&self, mut place: Place<'b>, ty: TypeId) -> Result<Place<'b>> {
        if place.ty == ty {
            return Ok(place);
        }
        let is_alike = match (place.opaque.as_deref(), &self.module[ty]) {
            (Some(Opaque::Texel(_)), _) => self.types.check_alike(place.ty, ty).is_ok(),
            (Some(Opaque::Mapped(_)), TypeKind::Array { .. }) => true,
            (_, kind) => place.descriptors.is_some() && matches!(kind, TypeKind::Array { .. }),
        };
        if is_alike {
            place.ty = ty;
            return Ok(place);
        }
        if !place.arrangement.is_explicit() || place.descriptors.is_some() {
            return Err(invalid!(
                "only memory with an explicit layout can be taken for another type"
            ));
        }
        let mut other = Place::explicit(place.pointer, ty);
        other.address = place.address;
        Ok(other)
    }
}
