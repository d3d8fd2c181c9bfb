//! Puts several workgroups side by side in one: tiny ones, so that they fill a vector, and any whose
//! lanes are better off running across workgroups.

use super::promote;
use super::rewrite::Rewriter;
use crate::ir::image::Action;
use crate::ir::{Builder, Expr, Function, Input, Label, Op, Regions, Space, Type, Value};

const PACKED_INVOCATIONS: u32 = 16;
const MAX_INVOCATIONS: u32 = 4;
/// Vector code takes longer to compile than the scalar code of a lone invocation.
const MAX_INSTRUCTIONS: usize = 1000;

/// `None` unless the workgroups are tiny and cannot tell that they run in lockstep.
pub fn pack_workgroups(function: &Function) -> Option<Function> {
    let size = function.invocations;
    let packs = size <= MAX_INVOCATIONS
        && size.is_power_of_two()
        && function.instructions.len() <= MAX_INSTRUCTIONS
        && can_pack(function);
    packs.then(|| {
        let regions = Regions::new(function);
        let mut rewriter = Rewriter::new(function, &regions);
        let b = &rewriter.builder;
        let group = begin(b, PACKED_INVOCATIONS, PACKED_INVOCATIONS / size, |lane| lane.udiv(size));
        let index = b.invocation_index().urem(size).value();
        copy(function, &mut rewriter, group, index);
        rewriter.finish()
    })
}

/// Gives each lane a workgroup, whose invocations it runs in turn. It needs [`can_pack`].
pub(super) fn run_across_workgroups(function: &Function) -> Function {
    let regions = Regions::new(function);
    let mut rewriter = Rewriter::new(function, &regions);
    let b = &rewriter.builder;
    let group = begin(b, PACKED_INVOCATIONS, PACKED_INVOCATIONS, |lane| lane);
    b.with(|w| w.function.extra_invocations = function.invocations - 1);
    let (counter, done) = (b.variable(b.u32(0)), b.begin_block());
    b.begin_loop();
    let index = counter.get();
    b.exit_if(index.uge(function.invocations), done);
    counter.set(index + 1u32);
    let (index, invocation) = (index.value(), b.begin_block());
    rewriter.return_to(invocation);
    copy(function, &mut rewriter, group, index);
    (0..3).for_each(|_| rewriter.builder.end());
    promote(&rewriter.finish())
}

/// Whether workgroups differ along x, share nothing, and wait for nothing.
pub(super) fn can_pack(function: &Function) -> bool {
    let is_independent = |op: Op| match op {
        Op::Input(Input::Shared) => false,
        Op::Load(_) | Op::Store(_) | Op::Nop | Op::Phi | Op::Local(_) | Op::Result(_) => true,
        Op::Image(op) => !matches!(op.action, Action::Atomic(..) | Action::Read { volatile: true }),
        op => op.is_pure() || op.is_control(),
    };
    function.subgroup_size.is_none()
        && function.iter().any(|(_, inst)| inst.op == Op::Input(Input::GroupId(0)))
        && function.iter().all(|(_, inst)| is_independent(inst.op))
        && !may_wait(function)
}

/// Whether a branch in a loop may depend on what a loop reads from other threads.
fn may_wait(function: &Function) -> bool {
    let is_volatile = |op| matches!(op, Op::Load(access) if access.volatile);
    if !function.iter().any(|(_, inst)| is_volatile(inst.op)) {
        return false;
    }
    let regions = Regions::new(function);
    let branches =
        function.iter().filter(|(it, inst)| inst.op == Op::If && regions.is_in_loop(*it));
    let mut work: Vec<Value> = branches.map(|(_, inst)| inst.args[0]).collect();
    let mut is_seen = vec![false; function.instructions.len()];
    while let Some(value) = work.pop() {
        match function[value].op {
            _ if std::mem::replace(&mut is_seen[value.index()], true) => {}
            Op::Load(it)
                if (it.volatile || it.space == Space::Private) && regions.is_in_loop(value) =>
            {
                return true;
            }
            Op::Phi => work.extend(regions.phi_inputs(function, value)),
            _ => work.extend(&function[value].args),
        }
    }
    false
}

/// Starts a function for `count` workgroups, and returns the x of a lane's. `member` says which of them
/// that is.
pub(super) fn begin<'b>(
    b: &'b Builder,
    invocations: u32,
    count: u32,
    member: impl FnOnce(Expr<'b>) -> Expr<'b>,
) -> Value {
    b.with(|w| {
        w.function.invocations = invocations;
        w.function.extra_groups = count - 1;
    });
    let (first, member) = (b.group_id(0), member(b.invocation_index()));
    b.exit_if(member.uge(b.push(Op::Input(Input::RowEnd), Type::I32, &[]) - first), Label::ROOT);
    (first + member).value()
}

pub(super) fn copy(function: &Function, rewriter: &mut Rewriter, group: Value, index: Value) {
    for (value, inst) in function.iter() {
        match inst.op {
            Op::Input(Input::GroupId(0)) => rewriter.bind(value, group),
            Op::Input(Input::InvocationIndex) => rewriter.bind(value, index),
            _ => rewriter.copy(value),
        }
    }
}
