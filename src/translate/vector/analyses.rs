//! What is known of a function before any of its code is written. It never changes afterwards.

use super::early_writes::EarlyWrites;
use crate::ir::analysis::{Groups, Guesses, Ranges, Scope, Shape, Shapes};
use crate::ir::{Function, Regions, Value};

pub(super) struct Analyses<'f> {
    pub function: &'f Function,
    pub lanes: u32,
    pub regions: Regions,
    pub ranges: Ranges,
    pub shapes: Shapes,
    pub guesses: Guesses,
    pub groups: Groups,
    pub early_writes: EarlyWrites,
    use_counts: Vec<u32>,
}

impl<'f> Analyses<'f> {
    pub fn new(function: &'f Function, lanes: u32) -> Self {
        let regions = Regions::new(function);
        let ranges = Ranges::new(function, &regions, lanes);
        let shapes = Shapes::new(function, &regions, &ranges, lanes);
        let guesses = Guesses::new(function, &regions, &shapes, lanes);
        let groups = Groups::new(function, &shapes);
        let early_writes = EarlyWrites::new(function, &regions, &shapes, lanes);
        let use_counts = function.use_counts();
        Self { function, lanes, regions, ranges, shapes, guesses, groups, early_writes, use_counts }
    }

    pub fn use_count(&self, value: Value) -> u32 {
        self.use_counts[value.index()]
    }

    /// Whether all lanes of a subgroup have the same value.
    pub fn is_uniform(&self, value: Value) -> bool {
        matches!(self.shapes.of(value), Shape::Uniform(_))
    }

    /// Whether all subgroups of a workgroup have the same value.
    pub fn is_shared(&self, value: Value) -> bool {
        matches!(self.shapes.of(value), Shape::Uniform(Scope::Dispatch | Scope::Workgroup))
    }

    /// Whether the value is held as a scalar.
    pub fn is_scalar(&self, value: Value) -> bool {
        self.shapes.offsets(value).is_some_and(|(_, run)| run == self.lanes)
    }
}
