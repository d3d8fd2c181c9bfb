//! Finds an `if` that only a workgroup's first invocations enter, as in each step of a reduction,
//! so that its phase need not visit the other subgroups.

use super::{Analyses, Emitter};
use crate::ir::{Binary, Compare, Input, Instruction, Op, Value};
use crate::llvm_wrap as llvm;

/// `InvocationIndex >> shift < bound`, or `<=` if it is `inclusive`.
struct IndexBound {
    bound: Value,
    inclusive: bool,
    shift: u64,
}

impl<'m> Emitter<'m> {
    /// Between phases: a 64-bit number of invocations, past which the region does nothing.
    pub(super) fn leading_invocations(&mut self, region: Value) -> Option<llvm::Value<'m>> {
        let (b, function) = (self.b, self.function);
        let else_marker = self.analyses.regions.else_marker(region)?;
        let IndexBound { bound, inclusive, shift } =
            self.analyses.upper_bound(function[region].args[0])?;
        let end = self.analyses.regions.end(region);
        let stays_inside = |inst: &Instruction| match inst.op {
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
}

impl Analyses<'_> {
    /// A bound that the condition implies, and that is the same for the whole workgroup.
    fn upper_bound(&self, condition: Value) -> Option<IndexBound> {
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
            self.is_shared(bound).then_some(IndexBound {
                bound,
                inclusive: !matches!(op, ULt | SLt),
                shift,
            })
        };
        match function[condition].op {
            Op::Binary(Binary::And) => function[condition].args.iter().copied().find_map(direct),
            _ => direct(condition),
        }
    }
}
