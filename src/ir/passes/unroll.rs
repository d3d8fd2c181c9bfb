//! Unrolls short loops with a constant count, so that their counters fold and the private arrays
//! that they index become values.

use rustc_hash::FxHashMap;

use super::rewrite::Rewriter;
use crate::ir::analysis::CountedLoop;
use crate::ir::writer::Writer;
use crate::ir::{Function, Hint, Op, Regions, Space, Value, image};

const MAX_ITERATIONS: u32 = 64;
/// The most that an unrolled loop may cost.
const MAX_COST: u32 = 256;
/// The most that it may cost if its counter indexes a private array of at most `MAX_ARRAY_BYTES`.
const MAX_COST_WITH_ARRAY: u32 = 2048;
const MAX_ARRAY_BYTES: u32 = 512;
/// So may a loop over this few images, such as the planes of a video frame. Each then has code for its own format.
const MAX_IMAGES: u32 = 4;
/// No function is unrolled past this many instructions, since compile time follows its size.
const MAX_INSTRUCTIONS: usize = 20_000;
/// Except for a loop that then costs at most this, which is quicker to compile than the loop is.
const MAX_COST_OF_A_LOOP: u32 = 64;

/// Unrolls the innermost loops that are worth it; `None` if there are none.
pub fn unroll(function: &Function) -> Option<Function> {
    let regions = Regions::new(function);
    let mut remaining = choose(function, &regions);
    if remaining.is_empty() {
        return None;
    }
    let mut rewriter = Rewriter::new(function, &regions);
    let mut next = 0;
    while next < function.instructions.len() {
        let value = Value::at(next);
        next += 1;
        let (marker, phis) = match function[value].op {
            Op::Loop if remaining.contains_key(&value) => (value, rewriter.args(value)),
            Op::End if remaining.contains_key(&regions.parent(value)) => {
                (regions.parent(value), rewriter.builder.with(Writer::end))
            }
            _ => {
                rewriter.copy(value);
                continue;
            }
        };
        match remaining.remove(&marker) {
            _ if !rewriter.builder.is_reachable() && marker != value => continue,
            Some(count @ 1..) => {
                remaining.insert(marker, count - 1);
                rewriter.begin_iteration(marker, phis);
            }
            _ => drop(rewriter.copy_with(marker, phis)),
        }
        next = marker.index() + 1;
    }
    Some(rewriter.finish())
}

/// The loops to unroll, none inside another, with how often each starts an iteration.
fn choose(function: &Function, regions: &Regions) -> FxHashMap<Value, u32> {
    let mut chosen = FxHashMap::default();
    let mut latest = Value::ROOT;
    let counts = running_counts(function);
    let mut size = counts[counts.len() - 1];
    for (end, _) in function.iter().filter(|(_, inst)| inst.op == Op::End) {
        let marker = regions.parent(end);
        let length = counts[end.index()] - counts[marker.index()];
        if function[marker].op != Op::Loop || latest > marker || length > 4 * MAX_COST as usize {
            continue;
        }
        let Some(counted) = CountedLoop::find(function, regions, marker, MAX_ITERATIONS) else {
            continue;
        };
        let growth = counted.iterations as usize * length;
        let most = if size + growth <= MAX_INSTRUCTIONS { u32::MAX } else { MAX_COST_OF_A_LOOP };
        if pays(function, marker, end, counted.iterations, most) {
            chosen.insert(marker, counted.iterations + 1);
            (latest, size) = (marker, size + growth);
        }
    }
    chosen
}

/// For each instruction, how many there are up to and including it. Marks are not counted.
fn running_counts(function: &Function) -> Vec<usize> {
    let (mut counts, mut count) = (Vec::with_capacity(function.instructions.len()), 0);
    for inst in &function.instructions {
        count += usize::from(!matches!(inst.op, Op::Mark(..) | Op::Suspect(_)));
        counts.push(count);
    }
    counts
}

fn pays(function: &Function, marker: Value, end: Value, iterations: u32, most: u32) -> bool {
    let phis = function.phis(marker).count();
    // Whether each instruction of the body is computed from the loop's own phis.
    let mut from_counter = vec![true; phis];
    let (mut cost, mut limit) = (0, MAX_COST);
    for value in (marker.index() + 1 + phis..end.index()).map(Value::at) {
        let inst = &function[value];
        let counted = |arg: Value| arg > marker && from_counter[arg.index() - marker.index() - 1];
        match inst.op {
            Op::Hint(Hint::KeepLoop) => return false,
            Op::Barrier | Op::Local(_) | Op::Routine if iterations > 1 => return false,
            op if matches!(op.memory(), Some((Space::Private, _))) => {
                let address = function.address(value);
                let small = function.constant(address.size) <= Some(MAX_ARRAY_BYTES.into());
                if small && address.terms.iter().any(|&(index, _)| counted(index)) {
                    limit = MAX_COST_WITH_ARRAY;
                }
            }
            op @ Op::Image(_) => {
                cost += op.cost();
                if iterations <= MAX_IMAGES
                    && image::handles(function, value).into_iter().any(counted)
                {
                    limit = MAX_COST_WITH_ARRAY;
                }
            }
            Op::Loop => cost += MAX_COST / 4,
            op => cost += op.cost(),
        }
        from_counter.push(inst.op.is_pure() && inst.args.iter().copied().any(counted));
    }
    (iterations <= 1 || cost * iterations <= limit) && cost * iterations <= most
}
