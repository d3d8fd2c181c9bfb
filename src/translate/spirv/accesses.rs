//! Loads, stores and copies of whole values.

use rspirv::spirv::MemoryAccess;

use super::memory::COHERENT;
use super::places::{Cells, Place};
use super::values::{Data, Scalars, Value};
use super::{Result, Translator};
use crate::ir::{Expr, Space, Type, Variable};
use crate::spirv_parse::{Annotated, Instruction, TypeId, TypeKind, invalid};

/// What is left to do of a copy.
#[expect(clippy::large_enum_variant, reason = "nearly all are the large one")]
enum Transfer<'b> {
    Value {
        to: Place<'b>,
        from: Place<'b>,
    },
    /// Closes the loop over an array's elements.
    NextElement(Variable<'b>, Expr<'b>),
}

impl<'b> Translator<'b> {
    pub(super) fn load_instruction(&mut self, inst: &Instruction) -> Result<()> {
        let place = self
            .place_of(inst.operands[0], self.result_type(inst)?)?
            .volatile(self.is_volatile(&inst.operands[1..]));
        self.define(inst, self.load(&place)?)
    }

    pub(super) fn store_instruction(&self, inst: &Instruction) -> Result<()> {
        // The table holds the only value that is ever stored.
        if self.memory.only_value(inst.operands[0]).is_some() {
            return Ok(());
        }
        let value = self.value(inst.operands[1])?;
        let place = self.place_of(inst.operands[0], value.ty)?;
        self.store(&place.volatile(self.is_volatile(&inst.operands[2..])), value)
    }

    pub(super) fn copy_instruction(&self, inst: &Instruction) -> Result<()> {
        let is_volatile = self.is_volatile(&inst.operands[2..]);
        let [to, from] = [inst.operands[0], inst.operands[1]];
        let ty = self.place(if self.is_untyped(to)? { from } else { to })?.ty;
        self.copy(
            self.place_of(to, ty)?.volatile(is_volatile),
            self.place_of(from, ty)?.volatile(is_volatile),
        )
    }

    /// Whether memory operands, of which a copy has two sets, ask to see or be seen by other threads.
    pub(super) fn is_volatile(&self, mut operands: &[u32]) -> bool {
        while let Some(&mask) = operands.split_off_first() {
            let access = MemoryAccess::from_bits_truncate(mask);
            let mut parameter =
                |flag| access.contains(flag).then(|| operands.split_off_first()).flatten();
            let [_alignment, available, visible] = [
                MemoryAccess::ALIGNED,
                MemoryAccess::MAKE_POINTER_AVAILABLE,
                MemoryAccess::MAKE_POINTER_VISIBLE,
            ]
            .map(&mut parameter);
            let mut scopes = [available, visible].into_iter().flatten();
            if access.contains(MemoryAccess::VOLATILE) || scopes.any(|&s| self.spans_threads(s)) {
                return true;
            }
        }
        false
    }

    pub(super) fn is_coherent(&self, target: Annotated) -> bool {
        COHERENT.iter().any(|&decoration| self.module.binary.is_decorated(target, decoration))
    }

    /// New private memory, which holds zero.
    pub(super) fn allocate(&self, ty: TypeId) -> Result<Place<'b>> {
        self.types.check_has_values(ty)?;
        Ok(Place::new(self.memory.allocate(self.types[ty].bytes)?, ty))
    }

    /// The value that a place holds now.
    pub(super) fn load(&self, place: &Place<'b>) -> Result<Value<'b>> {
        if self.types[place.ty].is_large() && place.pointer.space() != Space::Constant {
            let snapshot = self.allocate(place.ty)?;
            self.copy(snapshot.clone(), place.clone())?;
            return self.view(snapshot);
        }
        self.view(place.clone())
    }

    /// The value of a place that will not change.
    pub(super) fn view(&self, place: Place<'b>) -> Result<Value<'b>> {
        match self.types[place.ty].is_large() {
            true => Ok(Value { ty: place.ty, data: Data::Stored(place.into()) }),
            false => self.unflatten(place.ty, self.load_scalars(&place)?),
        }
    }

    pub(super) fn store(&self, place: &Place<'b>, value: Value<'b>) -> Result<()> {
        match self.retype(value, place.ty)? {
            Value { data: Data::Stored(from), .. } => self.copy(place.clone(), (*from).clone()),
            value => self.store_scalars(place, self.flatten(&value)?),
        }
    }

    fn load_scalars(&self, place: &Place<'b>) -> Result<Scalars<'b>> {
        if let Some(opaque) = &place.opaque {
            self.marks.access(place, &[]);
            return self.load_opaque(place.ty, opaque);
        }
        if place.arrangement.is_explicit()
            && let Some(descriptor) = self.load_from_heap(place)?
        {
            return Ok(descriptor);
        }
        let word = |ty, offset| self.marks.read(place, place.pointer.offset(offset).load(ty));
        let load = |(ty, offset)| match ty {
            Type::Bool => word(Type::I32, offset).ne(0),
            _ => word(ty, offset),
        };
        Ok(self.cells_of(place)?.into_iter().map(load).collect())
    }

    pub(super) fn store_scalars(&self, place: &Place<'b>, scalars: Scalars<'b>) -> Result<()> {
        if place.pointer.space() == Space::Constant {
            return Err(invalid!("it writes to read-only memory"));
        }
        for ((ty, offset), scalar) in self.cells_of(place)?.into_iter().zip(scalars) {
            let word = if ty == Type::Bool { scalar.resize_unsigned(Type::I32) } else { scalar };
            place.pointer.offset(offset).store(word);
        }
        Ok(())
    }

    /// The cells of a place that is about to be accessed.
    ///
    /// A shader could write anything over a logical pointer that is not in private memory.
    fn cells_of(&self, place: &Place<'b>) -> Result<Cells> {
        let is_private = match place.pointer.space() {
            Space::Private => true,
            Space::Constant => !place.arrangement.is_explicit(),
            Space::Buffer | Space::Shared | Space::Tile => false,
        };
        if self.types[place.ty].has_logical_pointers && !is_private {
            return Err(invalid!("only Function and Private variables may hold logical pointers"));
        }
        self.types
            .cells(place.ty, place.arrangement)
            .inspect(|cells| self.marks.access(place, cells))
    }

    /// Copies between types that match but for their layouts. A large array takes a loop.
    pub(super) fn copy(&self, to: Place<'b>, from: Place<'b>) -> Result<()> {
        let mut pending = vec![Transfer::Value { to, from }];
        while let Some(next) = pending.pop() {
            match next {
                Transfer::Value { to, from } => self.copy_level(&to, &from, &mut pending)?,
                Transfer::NextElement(counter, index) => {
                    counter.set(index + 1);
                    self.b.end();
                    self.b.end();
                }
            }
        }
        Ok(())
    }

    fn copy_level(
        &self,
        to: &Place<'b>,
        from: &Place<'b>,
        pending: &mut Vec<Transfer<'b>>,
    ) -> Result<()> {
        self.types.check_alike(from.ty, to.ty)?;
        if !self.types[to.ty].is_large() {
            return self.store(to, self.view(from.clone())?);
        }
        let count = self.module.part_count(to.ty).unwrap_or(0);
        if self.module.part_count(from.ty) != Some(count) {
            return Err(invalid!("its source and its target have different types"));
        }
        if let TypeKind::Array { .. } = self.module[to.ty] {
            let counter = self.b.variable(self.b.u32(0));
            let done = self.b.begin_block();
            self.b.begin_loop();
            let index = counter.get();
            self.b.exit_if(index.uge(count), done);
            pending.push(Transfer::NextElement(counter, index));
            pending.push(Transfer::Value {
                to: self.element(to, index)?,
                from: self.element(from, index)?,
            });
            return self.progress.spend(1);
        }
        for index in (0..count).rev() {
            pending
                .push(Transfer::Value { to: self.part(to, index)?, from: self.part(from, index)? });
        }
        self.progress.spend(count as usize)
    }
}
