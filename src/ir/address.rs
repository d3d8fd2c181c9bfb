//! The operands that say where a memory access goes.

use smallvec::SmallVec;

use super::{Function, Space, Type, Value};

/// `base + offset + Σ index × stride`, in arithmetic that cannot wrap, with unsigned indices.
///
/// An access is inside if all its bytes lie within `size` of `base`. As operands it is
/// (base, size, offset, then each index and its stride), the offset and strides being constants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub space: Space,
    /// `I64`.
    pub base: Value,
    /// `I32`, at most `MAX_SPAN_BYTES`.
    pub size: Value,
    pub offset: u32,
    /// Each `I32` index with its stride in bytes, which is never 0.
    pub terms: SmallVec<[(Value, u32); 2]>,
}

impl Address {
    /// Reads the operands of an address.
    pub(super) fn from_operands(function: &Function, space: Space, operands: &[Value]) -> Self {
        let number = |value| function.constant(value).expect("a constant offset or stride") as u32;
        Self {
            space,
            base: operands[0],
            size: operands[1],
            offset: number(operands[2]),
            terms: operands[3..].chunks(2).map(|term| (term[0], number(term[1]))).collect(),
        }
    }
}

impl Function {
    /// Where a load, store or atomic goes.
    pub fn address(&self, access: Value) -> Address {
        let inst = &self[access];
        let (space, first) = inst.op.memory().expect("a memory access");
        Address::from_operands(self, space, &inst.args[first..])
    }

    /// The type that a load, store or atomic finds in memory.
    pub fn accessed_type(&self, access: Value) -> Type {
        let inst = &self[access];
        if inst.ty == Type::Void { self[inst.args[0]].ty } else { inst.ty }
    }
}
