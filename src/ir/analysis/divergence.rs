//! Which regions invocations go through together, and which ones barriers split.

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
            flows[target.index()].has_one_arrival = regions.exits(target).len() == 1
                && regions.crossed(value, target).all(|region| function[region].op != Op::Loop);
        }
    }
    flows
}

/// Passes the divergence around an exit on to its target. Returns whether anything changed.
pub(super) fn follow_exit(flows: &mut [Flow], regions: &Regions, exit: Value, to: Value) -> bool {
    let mut divergence = Divergence::None;
    for region in regions.crossed(exit, to) {
        let flow = &mut flows[region.index()];
        divergence = divergence.max(flow.divergence);
        flow.loss = flow.loss.max(divergence);
    }
    raise(&mut flows[to.index()], divergence)
}

pub(super) fn raise(flow: &mut Flow, divergence: Divergence) -> bool {
    let rises = divergence > flow.divergence;
    flow.divergence = flow.divergence.max(divergence);
    rises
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
