//! A region with many exits and many phis would need their product in writes, though from one exit
//! to the next few values change. So a value that several exits in a row pass is written to its phi
//! once, before them, for all the lanes that get there. A lane that leaves otherwise overwrites it.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::analysis::Shapes;
use crate::ir::{Function, Op, Regions, Value};

/// With fewer, the writes are few enough, and better left to the exits that are taken.
pub(super) const MIN_EXITS: usize = 8;
const MIN_EXITS_IN_A_ROW: usize = 4;

#[derive(Default)]
pub(super) struct EarlyWrites {
    /// By the marker at which they are done.
    writes: FxHashMap<Value, Vec<EarlyWrite>>,
    /// For each exit to a region with early writes, the numbers of the phis that have their value.
    spared: FxHashMap<Value, FxHashSet<usize>>,
}

#[derive(Clone, Copy)]
pub(super) struct EarlyWrite {
    pub region: Value,
    /// The number of the region's phi.
    pub phi: usize,
    pub value: Value,
}

impl EarlyWrites {
    pub fn new(function: &Function, regions: &Regions, shapes: &Shapes, lanes: u32) -> Self {
        let mut this = Self::default();
        for (region, inst) in function.iter() {
            let is_busy =
                matches!(inst.op, Op::Block | Op::If) && regions.exits(region).len() >= MIN_EXITS;
            if !is_busy || shapes.flow(region).is_split {
                continue;
            }
            for (number, phi) in function.phis(regions.end(region)).enumerate() {
                // A scalar cannot be written for only some lanes.
                let is_scalar = shapes.offsets(phi).is_some_and(|(_, run)| run == lanes);
                if !(is_scalar && shapes.flow(region).is_masked()) {
                    this.add_phi(function, regions, region, number);
                }
            }
        }
        this
    }

    /// What is to be written as the region with this marker begins.
    pub fn at(&self, marker: Value) -> &[EarlyWrite] {
        self.writes.get(&marker).map_or(&[], Vec::as_slice)
    }

    /// `None` if nothing is written early to the exit's region.
    pub fn spared(&self, exit: Value) -> Option<&FxHashSet<usize>> {
        self.spared.get(&exit)
    }

    fn add_phi(&mut self, function: &Function, regions: &Regions, region: Value, phi: usize) {
        let (exits, passed) = (regions.exits(region), |exit: Value| function[exit].args[phi]);
        let mut chosen: Vec<(Value, Value)> = Vec::new();
        let rows = exits.chunk_by(|&a, &b| passed(a) == passed(b));
        for row in rows.filter(|row| row.len() >= MIN_EXITS_IN_A_ROW) {
            let value = passed(row[0]);
            // The outermost region around the first exit that comes after the value.
            let mut marker = row[0];
            while marker != region
                && (function.constant(value).is_some() || regions.parent(marker) > value)
            {
                marker = regions.parent(marker);
            }
            if marker != row[0] && chosen.last().is_none_or(|last| last.0 < marker) {
                chosen.push((marker, value));
                self.writes.entry(marker).or_default().push(EarlyWrite { region, phi, value });
            }
        }
        for &exit in exits.iter().filter(|_| !chosen.is_empty()) {
            let (spared, done) =
                (self.spared.entry(exit).or_default(), chosen.partition_point(|it| it.0 < exit));
            let Some(&(marker, value)) = chosen[..done].last() else { continue };
            // In a loop that begins after that write, a later one may have been done as well.
            let is_latest =
                done == chosen.len() || !regions.leaves_loop(exit, regions.parent(marker));
            if value == passed(exit) && is_latest && regions.in_scope(function, marker, exit) {
                spared.insert(phi);
            }
        }
    }
}
