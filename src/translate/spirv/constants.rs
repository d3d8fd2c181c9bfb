//! Constants, as scalars or as tables.

use super::places::Place;
use super::values::{Data, Value};
use super::{Result, Translator, limits};
use crate::spirv_parse::{ConstantId, TypeId};

impl<'b> Translator<'b> {
    pub(super) fn constant(&self, ty: TypeId, constant: ConstantId) -> Result<Value<'b>> {
        if self.types[ty].is_large() {
            return Ok(Value { ty, data: Data::Stored(self.table(ty, constant)?.into()) });
        }
        let cells = self.types.constant_cells(ty, constant)?;
        self.unflatten(
            ty,
            cells.into_iter().map(|(ty, _, bits)| self.b.constant(ty, bits)).collect(),
        )
    }

    /// Constant memory that holds a constant.
    pub(super) fn table(&self, ty: TypeId, constant: ConstantId) -> Result<Place<'b>> {
        if let Some(pointer) = self.memory.table(ty, constant) {
            return Ok(Place::new(pointer, ty));
        }
        // A read outside a table gives zero, so zero needs no bytes.
        let mut contents = Vec::new();
        if constant != ConstantId::ZERO {
            limits::TABLE_BYTES.check(self.types[ty].bytes.into())?;
            contents.resize(self.types[ty].bytes as usize, 0);
            for (ty, offset, bits) in self.types.constant_cells(ty, constant)? {
                let bytes = &bits.to_le_bytes()[..ty.bytes() as usize];
                contents[offset as usize..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        Ok(Place::new(self.memory.add_table(ty, constant, contents), ty))
    }
}
