//! Which regions invocations go through together, and which ones barriers split.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::ir::{Function, Op, Regions, Value};

/// Which invocations may part ways.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Divergence {
    #[default]
    None,
    /// Different subgroups of a workgroup, each as a whole.
    Subgroups,
    /// The lanes of one subgroup.
    Lanes,
}

/// How control moves through one region.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flow {
    /// Who may have exited to it, and be waiting, while others are still inside.
    pub divergence: Divergence,
    /// Who may leave for a region further out, while others do not.
    pub loss: Divergence,
    /// Whether it has one exit, which runs at most once each time round.
    pub has_one_arrival: bool,
    /// Whether the workgroup goes through it as a whole, with loops over its subgroups inside it.
    /// That is so if it holds a barrier, or steers the whole workgroup round one.
    pub is_split: bool,
}

impl Flow {
    /// Whether exits to it are gathered in a mask, rather than being jumps.
    pub fn is_masked(self) -> bool {
        self.divergence >= self.threshold()
    }

    /// Whether the mask after it may differ from the mask before.
    pub fn is_lossy(self) -> bool {
        self.loss >= self.threshold()
    }

    fn threshold(self) -> Divergence {
        if self.is_split { Divergence::Subgroups } else { Divergence::Lanes }
    }
}

/// The flow of each region, by its marker, before anything is known to diverge.
pub(super) fn initial_flows(function: &Function, regions: &Regions, split: bool) -> Vec<Flow> {
    let mut flows = vec![Flow::default(); function.instructions.len()];
    for (value, inst) in function.iter() {
        if inst.op == Op::Barrier && split {
            mark_split(&mut flows, regions, value);
        }
        if let Op::Exit(target) = inst.op {
            flows[target.index()].has_one_arrival =
                regions.exits(target).len() == 1 && !regions.leaves_loop(value, target);
        }
    }
    flows
}

/// Passes divergence from regions to the targets of the exits that leave them, in one walk over the
/// function. An exit costs the same however many regions it leaves.
#[derive(Default)]
pub(super) struct Spread {
    /// For `Subgroups` and for `Lanes`.
    levels: [Level; 2],
}

#[derive(Default)]
struct Level {
    /// The open regions that diverge at least this much.
    diverging: BTreeSet<Value>,
    /// For each open region that loses invocations so, the outermost region that they go to.
    lost_to: FxHashMap<Value, Value>,
}

impl Spread {
    /// Notes that an open region diverges at least this much. Returns whether that is new.
    pub fn raise(&mut self, flows: &mut [Flow], region: Value, divergence: Divergence) -> bool {
        let flow = &mut flows[region.index()];
        let rises = divergence > flow.divergence;
        flow.divergence = flow.divergence.max(divergence);
        for (_, level) in self.levels().filter(|&(least, _)| least <= flow.divergence) {
            level.diverging.insert(region);
        }
        rises
    }

    /// Returns whether the target's divergence has changed.
    pub fn exit(&mut self, flows: &mut [Flow], target: Value) -> bool {
        let mut divergence = Divergence::None;
        for (least, level) in self.levels() {
            if let Some(&innermost) = level.diverging.last().filter(|&&region| region > target) {
                level.lose(innermost, target);
                divergence = least;
            }
        }
        self.raise(flows, target, divergence)
    }

    pub fn end(&mut self, flows: &mut [Flow], region: Value, parent: Value) {
        for (least, level) in self.levels() {
            level.diverging.remove(&region);
            if let Some(target) = level.lost_to.remove(&region) {
                flows[region.index()].loss = flows[region.index()].loss.max(least);
                if target < parent {
                    level.lose(parent, target);
                }
            }
        }
    }

    fn levels(&mut self) -> impl Iterator<Item = (Divergence, &mut Level)> {
        [Divergence::Subgroups, Divergence::Lanes].into_iter().zip(&mut self.levels)
    }
}

impl Level {
    fn lose(&mut self, region: Value, target: Value) {
        self.lost_to.entry(region).and_modify(|to| *to = target.min(*to)).or_insert(target);
    }
}

/// A jump to a split region cannot come from inside a loop over subgroups, so the regions that it
/// crosses are split too.
pub(super) fn split_around_jumps(flows: &mut [Flow], function: &Function, regions: &Regions) {
    for (region, _) in function.iter().filter(|(_, inst)| inst.op.opens_region()) {
        if flows[region.index()].is_split && !flows[region.index()].is_masked() {
            regions.exits(region).iter().for_each(|&exit| mark_split(flows, regions, exit));
        }
    }
}

fn mark_split(flows: &mut [Flow], regions: &Regions, inside: Value) {
    let mut region = regions.parent(inside);
    while !std::mem::replace(&mut flows[region.index()].is_split, true) {
        region = regions.parent(region);
    }
}
