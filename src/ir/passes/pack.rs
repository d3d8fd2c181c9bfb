//! Puts several tiny workgroups side by side in one, so that they fill a vector.

use super::rewrite::Rewriter;
use crate::ir::{Access, Function, Input, Label, Op, Regions, Type};

const PACKED_INVOCATIONS: u32 = 16;
const MAX_INVOCATIONS: u32 = 4;
/// Vector code takes longer to compile than the scalar code of a lone invocation.
const MAX_INSTRUCTIONS: usize = 1000;

/// `None` unless the workgroups are tiny and cannot tell that they run in lockstep.
pub fn pack_workgroups(function: &Function) -> Option<Function> {
    let size = function.invocations;
    let may_wait = function.iter().any(|(_, inst)| inst.op == Op::Loop);
    let is_independent = |op: Op| match op {
        Op::Input(Input::Shared) => false,
        Op::Load(Access { volatile, .. }) | Op::Store(Access { volatile, .. }) => {
            !(volatile && may_wait)
        }
        Op::Nop | Op::Phi | Op::Local(_) => true,
        op => op.is_pure() || op.is_control(),
    };
    let packs = size <= MAX_INVOCATIONS
        && size.is_power_of_two()
        && function.subgroup_size.is_none()
        && function.instructions.len() <= MAX_INSTRUCTIONS
        && function.iter().any(|(_, inst)| inst.op == Op::Input(Input::GroupId(0)))
        && function.iter().all(|(_, inst)| is_independent(inst.op));
    if !packs {
        return None;
    }

    let regions = Regions::new(function);
    let mut rewriter = Rewriter::new(function, &regions);
    let b = &rewriter.builder;
    b.with(|w| {
        w.function.invocations = PACKED_INVOCATIONS;
        w.function.extra_groups = PACKED_INVOCATIONS / size - 1;
    });
    let (first, member) = (b.group_id(0), b.invocation_index().udiv(size));
    b.exit_if(member.uge(b.push(Op::Input(Input::RowEnd), Type::I32, &[]) - first), Label::ROOT);
    let (group, index) = ((first + member).value(), b.invocation_index().urem(size).value());
    for (value, inst) in function.iter() {
        match inst.op {
            Op::Input(Input::GroupId(0)) => rewriter.bind(value, group),
            Op::Input(Input::InvocationIndex) => rewriter.bind(value, index),
            _ => rewriter.copy(value),
        }
    }
    Some(rewriter.finish())
}
