//! Removes the instructions, phis and routines whose results make no difference.

use crate::ir::{Function, Op, Regions, Value};

/// `function` must be promoted.
pub fn sweep(mut function: Function) -> Function {
    let mut regions = Regions::new(&function);
    if remove_idle_routines(&mut function, &regions) {
        regions = Regions::new(&function);
    }
    let live = live_instructions(&function, &regions);
    let first_phis: Vec<Option<usize>> = (function.iter())
        .map(|(value, inst)| match inst.op {
            Op::Loop => Some(value.index() + 1),
            Op::Exit(target) | Op::Invoke(target) => {
                Some(regions.phi_marker(&function, target).index() + 1)
            }
            _ => None,
        })
        .collect();

    let mut renumbered = Vec::with_capacity(live.len());
    let mut kept = 0;
    function.instructions.retain_mut(|inst| {
        let index = renumbered.len();
        renumbered.push(Value::at(kept));
        kept += usize::from(live[index]);
        if let Some(first) = first_phis[index] {
            let mut phis = live[first..].iter();
            inst.args.retain(|_| phis.next() == Some(&true));
        }
        if let Op::Exit(target) | Op::Invoke(target) = &mut inst.op {
            *target = renumbered[target.index()];
        }
        inst.args.iter_mut().for_each(|arg| *arg = renumbered[arg.index()]);
        live[index]
    });
    function
}

/// Turns the routines that nothing invokes into `Nop`s. Returns whether there were any.
fn remove_idle_routines(function: &mut Function, regions: &Regions) -> bool {
    let mut has_removed = false;
    for &routine in regions.routines().iter().rev() {
        if regions.invokes(routine).iter().all(|&invoke| function[invoke].op == Op::Nop) {
            has_removed = true;
            for value in regions.contents(routine) {
                let inst = &mut function.instructions[value.index()];
                inst.op = if inst.op.is_global() { inst.op } else { Op::Nop };
            }
        }
    }
    has_removed
}

fn live_instructions(function: &Function, regions: &Regions) -> Vec<bool> {
    let mut live = vec![false; function.instructions.len()];
    let is_root = |op: Op| op.has_effect() || op.is_control();
    let work: Vec<Value> =
        function.iter().filter(|(_, inst)| is_root(inst.op)).map(|(value, _)| value).collect();
    spread(function, regions, &mut live, work);
    let weak_marks = function.iter().filter(|(_, inst)| {
        matches!(inst.op, Op::Mark(mark, _) if mark.is_weak()) && live[inst.args[0].index()]
    });
    let work = weak_marks.map(|(value, _)| value).collect();
    spread(function, regions, &mut live, work);
    live
}

/// Makes these instructions live, and all that they need.
fn spread(function: &Function, regions: &Regions, live: &mut [bool], mut work: Vec<Value>) {
    while let Some(value) = work.pop() {
        if std::mem::replace(&mut live[value.index()], true) {
            continue;
        }
        match function[value].op {
            Op::Loop | Op::Exit(_) | Op::Invoke(_) => {}
            Op::Phi => work.extend(regions.phi_inputs(function, value)),
            _ => work.extend(&function[value].args),
        }
    }
}
