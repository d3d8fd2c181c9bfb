//! Fills variables that SPIR-V gives no first value, so that a shader that reads them shows it.

use super::places::Place;
use super::{Result, Translator};
use crate::ir::Type;
use crate::spirv_parse::TypeKind;

/// The stack that one level of a type is given: types may be nested a thousand deep.
const STACK_BYTES: usize = 64 << 10;

impl<'b> Translator<'b> {
    /// What each word of unset memory starts as, if it is poisoned.
    pub(super) fn poison_word(&self) -> Option<u32> {
        self.memory.poison().map(|byte| u32::from_ne_bytes([byte; 4]))
    }

    /// The place must hold no logical pointer, which is a host address. It is zero already.
    pub(super) fn poison_private(&self, place: &Place<'b>) -> Result<()> {
        match self.memory.poison() {
            Some(byte @ 1..) => self.fill(place, u64::from_ne_bytes([byte; 8])),
            _ => Ok(()),
        }
    }

    /// Stores scalars of the place's own types, so that it can still become values.
    fn fill(&self, place: &Place<'b>, bits: u64) -> Result<()> {
        if !self.types[place.ty].is_large() {
            let scalar = |ty: Type| {
                self.b.constant(ty, bits >> (64 - ty.bits()) | u64::from(ty == Type::Bool))
            };
            let scalars = self.types.scalar_types(place.ty)?.into_iter().map(scalar).collect();
            return self.store_scalars(place, scalars);
        }
        stacker::maybe_grow(STACK_BYTES, 8 * STACK_BYTES, || self.fill_parts(place, bits))
    }

    fn fill_parts(&self, place: &Place<'b>, bits: u64) -> Result<()> {
        let count = self.module.part_count(place.ty).unwrap_or(0);
        if let TypeKind::Array { .. } = self.module[place.ty] {
            self.progress.spend(1)?;
            let mut result = Ok(());
            self.b.count_to(self.b.u32(count), |index| {
                result = self.element(place, index).and_then(|element| self.fill(&element, bits));
            });
            return result;
        }
        self.progress.spend(count as usize)?;
        (0..count).try_for_each(|index| self.fill(&self.part(place, index)?, bits))
    }
}
