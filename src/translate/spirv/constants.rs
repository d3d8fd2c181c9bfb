//! Constants, as scalars or as tables.

use smallvec::{SmallVec, smallvec};

use super::places::{Arrangement, Place};
use super::values::{Data, Value};
use super::{Result, Translator, limits};
use crate::ir::Type;
use crate::spirv_parse::{Constant, ConstantId, TypeId};

impl<'b> Translator<'b> {
    pub(super) fn constant(&self, ty: TypeId, constant: ConstantId) -> Result<Value<'b>> {
        if self.footprints[ty].is_large() {
            return Ok(Value { ty, data: Data::Stored(self.table(ty, constant)?.into()) });
        }
        let cells = self.constant_cells(ty, constant)?;
        self.unflatten(
            ty,
            cells.into_iter().map(|(ty, _, bits)| self.b.constant(ty, bits)).collect(),
        )
    }

    /// Constant memory that holds a constant.
    pub(super) fn table(&self, ty: TypeId, constant: ConstantId) -> Result<Place<'b>> {
        if let Some(pointer) = self.tables.borrow().get(&(ty, constant)) {
            return Ok(Place::new(pointer.clone(), ty));
        }
        // A read outside a table gives zero, so zero needs no bytes.
        let mut contents = Vec::new();
        if constant != ConstantId::ZERO {
            limits::TABLE_BYTES.check(self.footprints[ty].bytes.into())?;
            contents.resize(self.footprints[ty].bytes as usize, 0);
            for (ty, offset, bits) in self.constant_cells(ty, constant)? {
                let bytes = &bits.to_le_bytes()[..ty.bytes() as usize];
                contents[offset as usize..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        let pointer = self.b.table(contents);
        self.tables.borrow_mut().insert((ty, constant), pointer.clone());
        Ok(Place::new(pointer, ty))
    }

    /// The type, offset and bits of each scalar.
    fn constant_cells(
        &self,
        ty: TypeId,
        constant: ConstantId,
    ) -> Result<SmallVec<[(Type, u32, u64); 4]>> {
        let mut cells = SmallVec::new();
        let mut pending: SmallVec<[_; 8]> = smallvec![(ty, constant, 0u32)];
        while let Some((ty, constant, start)) = pending.pop() {
            if let Constant::Composite(parts) = &self.module[constant] {
                self.spend(parts.len())?;
                for (index, &part) in parts.iter().enumerate().rev() {
                    let step = self.step(ty, Arrangement::default(), index as u32)?;
                    pending.push((step.ty, part, start + step.offset));
                }
            } else {
                let bits = self.module.constant_bits(constant);
                let own = self.cells(ty, Arrangement::default())?;
                cells.extend(own.into_iter().map(|(ty, offset)| (ty, start + offset, bits)));
            }
        }
        Ok(cells)
    }
}
