//! What ids stand for, and the rules for taking one type for another.

use std::rc::Rc;

use smallvec::SmallVec;

use super::places::Place;
use super::{Result, Translator};
use crate::ir::{Expr, Type, Variable};
use crate::spirv_parse::{Declaration, Id, Instruction, TypeId, TypeKind, invalid};

/// The scalars of a value, depth first. A matrix goes column by column.
pub type Scalars<'b> = SmallVec<[Expr<'b>; 4]>;

#[derive(Clone)]
pub struct Value<'b> {
    pub ty: TypeId,
    pub data: Data<'b>,
}

/// The type of a value decides which of these it is.
#[derive(Clone)]
pub enum Data<'b> {
    Flat(Scalars<'b>),
    /// A large composite, in memory that does not change while the value is in use.
    Stored(Rc<Place<'b>>),
    Pointer(Rc<Place<'b>>),
}

#[derive(Clone)]
pub struct Definition<'b> {
    value: Value<'b>,
    /// The block that defines it, if a function does.
    block: usize,
}

/// A mutable value: what a phi or a function's result passes through.
#[derive(Clone)]
pub enum Slot<'b> {
    Flat(TypeId, SmallVec<[Variable<'b>; 4]>),
    Stored(Place<'b>),
}

impl<'b> Translator<'b> {
    /// The value of an operand.
    pub(super) fn value(&self, id: Id) -> Result<Value<'b>> {
        let is_local = match self.module.declaration(id) {
            Declaration::Constant(ty, constant) => return self.constant(ty, constant),
            declaration => matches!(declaration, Declaration::Other),
        };
        let index = self.module.binary.index(id).unwrap_or(usize::MAX);
        let is_in_scope =
            |block| self.frames.last().is_some_and(|frame| frame.can_use(index, block));
        match self.definitions.get(index) {
            Some(Some(found)) if !is_local || is_in_scope(found.block) => Ok(found.value.clone()),
            _ => Err(invalid!("%{id} is not a value that is defined on every path to here")),
        }
    }

    /// The value of an operand that must be of type `ty`.
    pub(super) fn value_as(&self, id: Id, ty: TypeId) -> Result<Value<'b>> {
        self.retype(self.value(id)?, ty)
    }

    pub(super) fn result_type(&self, inst: &Instruction) -> Result<TypeId> {
        self.module.ty(inst.result_type)
    }

    /// Gives `id` its value.
    pub(super) fn bind(&mut self, id: Id, value: Value<'b>) {
        let block = self.frames.last().map_or(0, |frame| frame.block);
        if let Some(index) = self.module.binary.index(id) {
            self.definitions[index] = Some(Definition { value, block });
        }
    }

    /// Gives an instruction its result, which must be of its result type.
    pub(super) fn define(&mut self, inst: &Instruction, value: Value<'b>) -> Result<()> {
        let value = self.retype(value, self.result_type(inst)?)?;
        self.bind(inst.result, value);
        Ok(())
    }

    /// Gives an instruction a result that was computed, so cannot be a logical pointer.
    pub(super) fn define_scalars(
        &mut self,
        inst: &Instruction,
        scalars: Scalars<'b>,
    ) -> Result<()> {
        let ty = self.result_type(inst)?;
        let footprint = &self.footprints[ty];
        let fits = footprint.scalars == scalars.len() as u64
            && !footprint.has_logical_pointers
            && self.scalar_types(ty)?.into_iter().eq(scalars.iter().map(|scalar| scalar.ty()));
        if !fits {
            return Err(invalid!("its result type does not fit its operands"));
        }
        self.bind(inst.result, self.unflatten(ty, scalars)?);
        Ok(())
    }

    pub(super) fn retype(&self, value: Value<'b>, ty: TypeId) -> Result<Value<'b>> {
        self.check_alike(value.ty, ty)?;
        Ok(Value { ty, ..value })
    }

    /// Accepts types that differ in name only, as producers' duplicates do. A pointer carries the
    /// type of what it points to, and large values are compared when they are copied.
    pub(super) fn check_alike(&self, found: TypeId, expected: TypeId) -> Result<()> {
        use TypeKind::Pointer;
        let (left, right) = (&self.footprints[found], &self.footprints[expected]);
        let is_alike = found == expected
            || match (&self.module[found], &self.module[expected]) {
                (Pointer { class, .. }, Pointer { class: other, .. }) => class == other,
                (Pointer { .. }, _) | (_, Pointer { .. }) => false,
                _ if left.has_logical_pointers || right.has_logical_pointers => false,
                _ if left.scalars != right.scalars => false,
                _ => left.is_large() || self.scalar_types(found)? == self.scalar_types(expected)?,
            };
        if is_alike {
            return Ok(());
        }
        let (found, expected) = (self.module.type_id(found), self.module.type_id(expected));
        Err(invalid!("a value of type %{found} stands where one of type %{expected} must"))
    }

    /// The types of the scalars of a type that is not large.
    pub(super) fn scalar_types(&self, ty: TypeId) -> Result<SmallVec<[Type; 16]>> {
        Ok(self.cells(ty, Default::default())?.into_iter().map(|(ty, _)| ty).collect())
    }

    /// The scalars of a value that is not large.
    pub(super) fn flatten(&self, value: &Value<'b>) -> Result<Scalars<'b>> {
        match &value.data {
            Data::Flat(scalars) => Ok(scalars.clone()),
            Data::Pointer(place) => self.pointer_to_scalars(value.ty, place),
            Data::Stored(_) => Err(invalid!("it cannot take a large composite")),
        }
    }

    /// The value of type `ty` that has these scalars, which must be of the right types.
    pub(super) fn unflatten(&self, ty: TypeId, scalars: Scalars<'b>) -> Result<Value<'b>> {
        let data = match self.module[ty] {
            TypeKind::Pointer { class, pointee, .. } => {
                Data::Pointer(self.pointer_from_scalars(class, pointee, &scalars)?.into())
            }
            _ => Data::Flat(scalars),
        };
        Ok(Value { ty, data })
    }

    /// Declares a slot here, which holds zero.
    pub(super) fn slot(&self, ty: TypeId) -> Result<Slot<'b>> {
        if self.footprints[ty].is_large() {
            return self.allocate(ty).map(Slot::Stored);
        }
        let variable = |ty| self.b.variable(self.b.constant(ty, 0));
        Ok(Slot::Flat(ty, self.scalar_types(ty)?.into_iter().map(variable).collect()))
    }

    pub(super) fn write_slot(&self, slot: &Slot<'b>, value: Value<'b>) -> Result<()> {
        match slot {
            Slot::Stored(place) => self.store(place, value),
            Slot::Flat(ty, variables) => {
                let scalars = self.flatten(&self.retype(value, *ty)?)?;
                variables.iter().zip(scalars).for_each(|(variable, scalar)| variable.set(scalar));
                self.spend(variables.len())
            }
        }
    }

    pub(super) fn read_slot(&self, slot: &Slot<'b>) -> Result<Value<'b>> {
        match slot {
            Slot::Stored(place) => self.load(place),
            Slot::Flat(ty, variables) => {
                self.unflatten(*ty, variables.iter().map(|v| v.get()).collect())
            }
        }
    }
}
