//! Finds an `if` that only a workgroup's first invocations enter, as in each step of a reduction,
//! so that its phase need not visit the other subgroups.

use super::Emitter;
use super::values::is_shared;
use crate::ir::{Binary, Compare, Input, Op, Value};
use crate::llvm_wrap as llvm;

impl<'m> Emitter<'m> {
    /// Between phases: a 64-bit number of invocations, past which the region does nothing.
    pub(super) fn leading_invocations(&mut self, region: Value) -> Option<llvm::Value<'m>> {
        let (b, function) = (self.b, self.function);
        let else_marker = self.regions.else_marker(region)?;
        let (bound, inclusive, shift) = self.upper_bound(function[region].args[0])?;
        let end = self.regions.end(region);
        let stays_inside = |inst: &crate::ir::Instruction| match inst.op {
            Op::Exit(target) => target > region || target == region && inst.args.is_empty(),
            _ => true,
        };
        let body = &function.instructions[region.index()..end.index()];
        if end.index() != else_marker.index() + 2 || !body.iter().all(stays_inside) {
            return None;
        }
        let count = b.add(b.resize(self.get(bound), 64, false), b.u64(inclusive.into()));
        Some(b.shl(count, b.u64(shift)))
    }

    /// If the condition implies `InvocationIndex >> shift < bound`, or `<=`: those three.
    fn upper_bound(&self, condition: Value) -> Option<(Value, bool, u64)> {
        use Compare::*;
        let function = self.function;
        let is_index = |value: Value| function[value].op == Op::Input(Input::InvocationIndex);
        let direct = |condition: Value| {
            let (Op::Compare(op @ (ULt | SLt | ULe | SLe | Eq)), &[index, bound]) =
                (function[condition].op, &function[condition].args[..])
            else {
                return None;
            };
            let shift = match (function[index].op, &function[index].args[..]) {
                (Op::Binary(Binary::LShr), &[inner, by]) if is_index(inner) => {
                    function.constant(by)?
                }
                _ => is_index(index).then_some(0)?,
            };
            is_shared(self.shapes.of(bound)).then_some((bound, !matches!(op, ULt | SLt), shift))
        };
        match function[condition].op {
            Op::Binary(Binary::And) => function[condition].args.iter().copied().find_map(direct),
            _ => direct(condition),
        }
    }
}
