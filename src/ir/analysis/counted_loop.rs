//! Finds loops whose exit test depends only on counters that start from constants, by running it.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use crate::ir::evaluate::evaluate;
use crate::ir::{Function, Op, Regions, Value};

/// A test that takes more instructions than this is not followed.
const MAX_SLICE: usize = 24;

/// A loop that ends after a known number of iterations, if not sooner.
pub struct CountedLoop {
    /// How often the test lets the loop go on.
    pub iterations: u32,
    /// The `if` that leaves the loop.
    pub test: Value,
    /// The phis that the test depends on, with their least and greatest value when it passes.
    pub counters: Vec<(Value, u64, u64)>,
}

impl CountedLoop {
    /// `None` also if the loop may run more than `limit` times.
    pub fn find(function: &Function, regions: &Regions, marker: Value, limit: u32) -> Option<Self> {
        let &[latch] = regions.exits(marker) else { return None };
        if regions.parent(latch) != marker {
            return None;
        }
        // A loop with `continue` has its test in a block, where it counts if it comes before every exit.
        let with_start_of_block = |value: Value| {
            let exits = if function[value].op == Op::Block { regions.exits(value) } else { &[] };
            let end = exits.iter().copied().min().unwrap_or(value);
            std::iter::once(value).chain(children(function, regions, value, end))
        };
        children(function, regions, marker, latch).flat_map(with_start_of_block).find_map(|test| {
            let leaves_if = exit_test(function, regions, marker, test)?;
            Self::run(function, marker, latch, test, leaves_if, limit)
        })
    }

    fn run(
        function: &Function,
        marker: Value,
        latch: Value,
        test: Value,
        leaves_if: bool,
        limit: u32,
    ) -> Option<Self> {
        let phi_count = function[marker].args.len();
        let phi_index = |value: Value| {
            value.index().checked_sub(marker.index() + 1).filter(|&index| index < phi_count)
        };
        let condition = function[test].args[0];
        let (mut slice, mut work) = (BTreeSet::new(), vec![condition]);
        let mut values = BTreeMap::new();
        while let Some(value) = work.pop() {
            if !slice.insert(value) {
                continue;
            }
            match phi_index(value) {
                _ if slice.len() > MAX_SLICE => return None,
                Some(index) => {
                    values.insert(value, function.constant(function[marker].args[index])?);
                    work.push(function[latch].args[index]);
                }
                None if function[value].op.is_pure() => work.extend(&function[value].args),
                None => return None,
            }
        }

        let mut counters: Vec<_> =
            values.iter().map(|(&phi, &first)| (phi, first, first)).collect();
        for iterations in 0..=limit {
            for &value in slice.iter().filter(|&&value| phi_index(value).is_none()) {
                let inst = &function[value];
                let args: SmallVec<[u64; 3]> = inst.args.iter().map(|arg| values[arg]).collect();
                let from = inst.args.first().map_or(inst.ty, |&arg| function[arg].ty);
                let bits = match inst.op {
                    Op::Suspect(_) => args[0],
                    op => evaluate(op, inst.ty, from, &args)?,
                };
                values.insert(value, bits);
            }
            if (values[&condition] != 0) == leaves_if {
                return Some(Self { iterations, test, counters });
            }
            let mut updates = SmallVec::<[(Value, u64); 2]>::new();
            for (phi, least, greatest) in &mut counters {
                (*least, *greatest) = (values[phi].min(*least), values[phi].max(*greatest));
                updates.push((*phi, values[&function[latch].args[phi_index(*phi)?]]));
            }
            values.extend(updates);
        }
        None
    }
}

/// The instructions that stand directly in a region, before `end`.
fn children(
    function: &Function,
    regions: &Regions,
    marker: Value,
    end: Value,
) -> impl Iterator<Item = Value> {
    let next = move |last: Value| Some(Value::at(last.index() + 1)).filter(|&next| next < end);
    std::iter::successors(next(marker), move |&value| {
        next(if function[value].op.opens_region() { regions.end(value) } else { value })
    })
}

/// If `value` is an `if` with an arm that does nothing but leave the loop, whether that is its first.
fn exit_test(function: &Function, regions: &Regions, marker: Value, value: Value) -> Option<bool> {
    let else_marker = (function[value].op == Op::If).then(|| regions.else_marker(value))??;
    let leaves = |arm: Value| {
        let mut ops = function.instructions[arm.index() + 1..].iter().map(|inst| inst.op);
        matches!(ops.find(|op| !matches!(op, Op::Const(_) | Op::Mark(..))), Some(Op::Exit(to)) if to < marker)
    };
    if leaves(value) { Some(true) } else { leaves(else_marker).then_some(false) }
}
