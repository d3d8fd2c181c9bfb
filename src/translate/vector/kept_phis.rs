//! Where lanes leave a loop at different times with one of its phis, such as a sum, that phi is *kept*:
//! only the lanes that go on write to it. So the result needs no register beside it.

use rustc_hash::FxHashMap;

use super::early_writes::MIN_EXITS;
use crate::ir::analysis::{Guesses, Shape, Shapes};
use crate::ir::{Function, Op, Regions, Value};

#[derive(Default)]
pub(super) struct KeptPhis {
    /// For each, the phi of the block around its loop that it becomes.
    results: FxHashMap<Value, Value>,
}

impl KeptPhis {
    pub fn new(function: &Function, regions: &Regions, shapes: &Shapes, guesses: &Guesses) -> Self {
        let mut this = Self::default();
        // A derivative counts on inactive lanes to go on computing.
        if function.iter().any(|(_, inst)| inst.op == Op::Peek) {
            return this;
        }
        // So does any shape but this.
        let varies =
            |phi| matches!(shapes.of(phi), Shape::Varying { .. }) && guesses.get(phi).is_none();
        for (block, _) in function.iter().filter(|(_, inst)| inst.op == Op::Block) {
            let flow = shapes.flow(block);
            if !flow.is_masked() || flow.is_split || regions.exits(block).len() >= MIN_EXITS {
                continue;
            }
            for result in function.phis(regions.end(block)).filter(|&result| varies(result)) {
                let mut inputs = regions.phi_inputs(function, result);
                let Some(phi) = inputs.next().filter(|&it| function[it].op == Op::Phi) else {
                    continue;
                };
                let marker = regions.phi_region(phi);
                let is_own = function[marker].op == Op::Loop && regions.parent(marker) == block;
                if is_own && varies(phi) && inputs.all(|input| input == phi) {
                    this.results.entry(phi).or_insert(result);
                }
            }
        }
        this
    }

    /// The phi whose memory a kept one shares.
    pub fn result_of(&self, phi: Value) -> Option<Value> {
        self.results.get(&phi).copied()
    }
}
