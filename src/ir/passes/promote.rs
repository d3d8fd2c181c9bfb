//! Turns variables, and values that are used after their region, into phis.
//!
//! Both are *slots*. A region gets a phi for each slot that is assigned in it and read after it.

use rustc_hash::FxHashMap;

use super::enclose::enclose;
use super::rewrite::Rewriter;
use crate::ir::{Args, Function, Op, Regions, Value};

/// Returns `function` with no variables, and with every value used in its scope.
pub fn promote(function: &Function) -> Function {
    let enclosed = enclose(function);
    let function = enclosed.as_ref().unwrap_or(function);
    let regions = Regions::new(function);
    let last_read = last_reads(function, &regions);
    let carried = carried_slots(function, &regions, &last_read);
    let slots_of = |region: Value| carried.get(&region).map_or(&[][..], Vec::as_slice);

    let mut rewriter = Rewriter::new(function, &regions);
    let mut slots =
        Assignments { values: vec![None; function.instructions.len()], undo: Vec::new() };
    let mut undo_marks = Vec::new();
    for (value, inst) in function.iter() {
        let read = |slot: Value| {
            let zero = || rewriter.builder.constant(function[slot].ty, 0).value();
            slots.values[slot.index()].unwrap_or_else(zero)
        };
        let operand = |&arg: &Value| match last_read[arg.index()] {
            Some(_) => read(arg),
            None => rewriter.get(arg).value(),
        };
        let mut args: Args = inst.args.iter().map(operand).collect();
        let region = match inst.op {
            Op::Exit(target) => target,
            Op::Else | Op::End => regions.parent(value),
            _ => value,
        };
        if matches!(inst.op, Op::Loop | Op::Exit(_)) {
            args.extend(slots_of(region).iter().map(|&slot| read(slot)));
        }
        match inst.op {
            Op::Variable => slots.assign(value, args[0]),
            Op::Set => slots.assign(inst.args[0], args[1]),
            Op::Get => rewriter.bind(value, args[0]),
            op => {
                if op.opens_region() {
                    undo_marks.push(slots.undo.len());
                } else if matches!(op, Op::Else | Op::End) {
                    slots.roll_back(*undo_marks.last().expect("an open region"));
                    if op == Op::End {
                        undo_marks.pop();
                    }
                }
                let phis = rewriter.copy_with(value, args);
                for (&phi, &slot) in phis.iter().zip(slots_of(region)) {
                    slots.assign(slot, phi);
                }
            }
        }
        if inst.op != Op::Variable && last_read[value.index()].is_some() {
            slots.assign(value, rewriter.get(value).value());
        }
    }
    rewriter.finish()
}

/// The value of each slot at the point being copied.
struct Assignments {
    values: Vec<Option<Value>>,
    undo: Vec<(Value, Option<Value>)>,
}

impl Assignments {
    fn assign(&mut self, slot: Value, value: Value) {
        self.undo.push((slot, self.values[slot.index()].replace(value)));
    }

    fn roll_back(&mut self, mark: usize) {
        for (slot, value) in self.undo.drain(mark..).rev() {
            self.values[slot.index()] = value;
        }
    }
}

/// For each slot that is read, the last point at which its value matters.
fn last_reads(function: &Function, regions: &Regions) -> Vec<Option<Value>> {
    let mut last_read = vec![None; function.instructions.len()];
    let mut loops: Vec<Value> = Vec::new();
    for (value, inst) in function.iter() {
        for (index, &arg) in inst.args.iter().enumerate() {
            let is_read = match inst.op {
                Op::Get => true,
                Op::Set if index == 0 => false,
                _ => last_read[arg.index()].is_some() || !regions.in_scope(function, arg, value),
            };
            if is_read {
                // A loop that starts after the declaration reads it again in each iteration.
                let outermost = loops.get(loops.partition_point(|&marker| marker < arg));
                let until = outermost.map_or(value, |&marker| regions.end(marker));
                last_read[arg.index()] = last_read[arg.index()].max(Some(until));
            }
        }
        match inst.op {
            Op::Loop => loops.push(value),
            Op::End if loops.last() == Some(&regions.parent(value)) => drop(loops.pop()),
            _ => {}
        }
    }
    last_read
}

/// The slots that each region needs phis for.
fn carried_slots(
    function: &Function,
    regions: &Regions,
    last_read: &[Option<Value>],
) -> FxHashMap<Value, Vec<Value>> {
    let mut carried = FxHashMap::default();
    // The slots assigned in the open regions, and where each region's share of them starts.
    let (mut assigned, mut starts) = (Vec::new(), Vec::new());
    for (value, inst) in function.iter() {
        match inst.op {
            op if op.opens_region() => starts.push(assigned.len()),
            Op::Set => assigned.push(inst.args[0]),
            Op::End => {
                let region = regions.parent(value);
                let mut slots = assigned.split_off(starts.pop().unwrap_or(0));
                slots.retain(|slot| last_read[slot.index()] >= Some(value));
                slots.sort_unstable();
                slots.dedup();
                assigned.extend(&slots);
                if function[region].op == Op::Loop {
                    slots.retain(|&slot| slot < region);
                } else {
                    slots.retain(|slot| last_read[slot.index()] > Some(value));
                }
                if !slots.is_empty() {
                    carried.insert(region, slots);
                }
            }
            _ if last_read[value.index()].is_some() => assigned.push(value),
            _ => {}
        }
    }
    carried
}
