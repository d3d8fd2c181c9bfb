//! What is known of a function before any of its code is written. It never changes afterwards.

use super::early_writes::EarlyWrites;
use super::memory::Blends;
use super::simd::Isa;
use super::webs::{Facts, Webs};
use crate::ir::analysis::{Groups, Guesses, Ranges, Scope, Shape, Shapes, Sums};
use crate::ir::{Function, Op, Ordering, Regions, Value};

pub(super) struct Analyses<'f> {
    pub function: &'f Function,
    pub lanes: u32,
    pub regions: Regions,
    pub ranges: Ranges,
    pub shapes: Shapes,
    pub guesses: Guesses,
    pub groups: Groups,
    pub sums: Sums,
    pub blends: Blends,
    pub early_writes: EarlyWrites,
    pub webs: Webs,
    /// Whether any fence orders accesses between threads.
    pub has_fences: bool,
    /// The volatile accesses, in order.
    volatile: Vec<Value>,
    use_counts: Vec<u32>,
}

impl<'f> Analyses<'f> {
    pub fn new(function: &'f Function, lanes: u32, isa: Isa) -> Self {
        let regions = Regions::new(function);
        let ranges = Ranges::new(function, &regions, lanes);
        let shapes = Shapes::new(function, &regions, &ranges, lanes);
        let guesses = Guesses::new(function, &regions, &shapes, lanes);
        let use_counts = function.use_counts();
        let sums = Sums::new(function, &regions, &shapes, &use_counts);
        let is_fence = |op| matches!(op, Op::Fence(ordering) if ordering != Ordering::Relaxed);
        let is_volatile = |op| matches!(op, Op::Load(it) | Op::Store(it) if it.volatile);
        let volatile = function.iter().filter(|(_, inst)| is_volatile(inst.op));
        let groups = Groups::with_steps(function, &shapes, &guesses, &sums);
        let blends = || Blends::new(function, (&shapes, &ranges, &groups), &use_counts);
        let facts = Facts {
            function,
            regions: &regions,
            ranges: &ranges,
            shapes: &shapes,
            guesses: &guesses,
        };
        Self {
            blends: Blends::suit(isa, lanes).then(blends).unwrap_or_default(),
            groups,
            early_writes: EarlyWrites::new(function, &regions, &shapes, lanes),
            webs: Webs::new(&facts),
            has_fences: function.iter().any(|(_, inst)| is_fence(inst.op)),
            volatile: volatile.map(|(value, _)| value).collect(),
            function,
            lanes,
            regions,
            ranges,
            shapes,
            guesses,
            sums,
            use_counts,
        }
    }

    pub fn has_volatile_access(&self, region: Value) -> bool {
        let next = self.volatile.get(self.volatile.partition_point(|&access| access < region));
        next.is_some_and(|&access| access < self.regions.end(region))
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
