//! What ids stand for.

use std::rc::Rc;

use smallvec::SmallVec;

use super::control::Calls;
use super::places::Place;
use super::{Result, Translator};
use crate::ir::{Expr, Variable};
use crate::spirv_parse::{
    Declaration, Function, Id, Instruction, Module, TypeId, TypeKind, invalid,
};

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

/// The value of each id. No function is active twice, so one table serves every call.
pub struct Definitions<'b> {
    module: &'b Module,
    by_index: Vec<Option<Definition<'b>>>,
}

#[derive(Clone)]
struct Definition<'b> {
    value: Value<'b>,
    /// The block that defines it, if a function does.
    block: usize,
}

/// The variables that a phi or a function's result passes through.
#[derive(Clone)]
pub enum Carrier<'b> {
    Flat(TypeId, SmallVec<[Variable<'b>; 4]>),
    Stored(Place<'b>),
}

impl<'b> Definitions<'b> {
    pub fn new(module: &'b Module) -> Self {
        Self { module, by_index: vec![None; module.binary.id_count()] }
    }

    /// Forgets what an earlier call of a function has defined.
    pub fn forget(&mut self, function: &Function) {
        self.by_index[function.indices.clone()].fill(None);
    }

    /// Gives `id` its value, in the block that `calls` is at.
    pub fn set(&mut self, id: Id, value: Value<'b>, calls: &Calls) {
        if let Some(index) = self.module.binary.index(id) {
            self.by_index[index] = Some(Definition { value, block: calls.block() });
        }
    }

    /// The value of `id`, if the block that `calls` is at may use it.
    fn get(&self, id: Id, calls: &Calls) -> Option<&Value<'b>> {
        let index = self.module.binary.index(id)?;
        let Definition { value, block } = self.by_index.get(index)?.as_ref()?;
        let is_local = matches!(self.module.declaration(id), Declaration::Other);
        (!is_local || calls.can_use(index, *block)).then_some(value)
    }
}

impl<'b> Translator<'b> {
    /// The value of an operand.
    pub(super) fn value(&self, id: Id) -> Result<Value<'b>> {
        if let Declaration::Constant(ty, constant) = self.module.declaration(id) {
            return self.constant(ty, constant);
        }
        let value = self.definitions.get(id, &self.calls).cloned();
        value.ok_or_else(|| invalid!("%{id} is not a value that is defined on every path to here"))
    }

    /// The value of an operand that must be of type `ty`.
    pub(super) fn value_as(&self, id: Id, ty: TypeId) -> Result<Value<'b>> {
        self.retype(self.value(id)?, ty)
    }

    pub(super) fn result_type(&self, inst: &Instruction) -> Result<TypeId> {
        self.module.ty(inst.result_type)
    }

    /// Gives an instruction its result, which must be of its result type.
    pub(super) fn define(&mut self, inst: &Instruction, value: Value<'b>) -> Result<()> {
        let value = self.retype(value, self.result_type(inst)?)?;
        self.definitions.set(inst.result, value, &self.calls);
        Ok(())
    }

    /// Gives an instruction a result that was computed, so cannot be a logical pointer.
    pub(super) fn define_scalars(
        &mut self,
        inst: &Instruction,
        scalars: Scalars<'b>,
    ) -> Result<()> {
        let ty = self.result_type(inst)?;
        let footprint = &self.types[ty];
        let fits = footprint.scalars == scalars.len() as u64
            && !footprint.has_logical_pointers
            && self
                .types
                .scalar_types(ty)?
                .into_iter()
                .eq(scalars.iter().map(|scalar| scalar.ty()));
        if !fits {
            return Err(invalid!("its result type does not fit its operands"));
        }
        let value = self.unflatten(ty, scalars)?;
        self.definitions.set(inst.result, value, &self.calls);
        Ok(())
    }

    pub(super) fn retype(&self, value: Value<'b>, ty: TypeId) -> Result<Value<'b>> {
        self.types.check_alike(value.ty, ty)?;
        Ok(Value { ty, ..value })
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

    /// Declares a carrier here, which holds zero.
    pub(super) fn carrier(&self, ty: TypeId) -> Result<Carrier<'b>> {
        if self.types[ty].is_large() {
            return self.allocate(ty).map(Carrier::Stored);
        }
        let variable = |ty| self.b.variable(self.b.constant(ty, 0));
        Ok(Carrier::Flat(ty, self.types.scalar_types(ty)?.into_iter().map(variable).collect()))
    }

    pub(super) fn write_carrier(&self, carrier: &Carrier<'b>, value: Value<'b>) -> Result<()> {
        match carrier {
            Carrier::Stored(place) => self.store(place, value),
            Carrier::Flat(ty, variables) => {
                let scalars = self.flatten(&self.retype(value, *ty)?)?;
                variables.iter().zip(scalars).for_each(|(variable, scalar)| variable.set(scalar));
                self.progress.spend(variables.len())
            }
        }
    }

    pub(super) fn read_carrier(&self, carrier: &Carrier<'b>) -> Result<Value<'b>> {
        match carrier {
            Carrier::Stored(place) => self.load(place),
            Carrier::Flat(ty, variables) => {
                self.unflatten(*ty, variables.iter().map(|v| v.get()).collect())
            }
        }
    }
}
