//! Which accesses a shader may order through flags: a release and then a write of a flag on one
//! side, and a read of a flag on the other. Order in the code is all that it goes by.

use std::ops::Range;

use rspirv::spirv::Decoration;

use super::context::Shader;
use crate::check::races::Publication;
use crate::ir::image::Action;
use crate::ir::marks::Mark;
use crate::ir::{Atomic, Op, Value};

/// The instructions that matter for one scope, each list in ascending order.
#[derive(Default)]
pub struct Flags {
    releases: Vec<Value>,
    writes: Vec<Value>,
    /// The reads whose results are used.
    reads: Vec<Value>,
    all: Vec<Value>,
    /// Within a workgroup, a barrier orders everything, so nothing beyond one matters.
    barriers: Vec<Value>,
    /// Whether a release or a flag is in a routine, where its place says nothing of when it runs.
    is_in_routine: bool,
}

impl Flags {
    pub fn new(shader: &Shader, is_within_workgroup: bool) -> Self {
        let (function, mut flags) = (shader.function, Self::default());
        let uses = function.use_counts();
        let marks =
            function.iter().filter(|(_, inst)| matches!(inst.op, Op::Mark(Mark::Release, _)));
        flags.releases = marks.map(|(value, _)| value).collect();
        // Older shaders make flags of volatile memory, or of coherent memory and fences.
        let has_plain_flags = shader.origins.module.binary.has_decoration(Decoration::Volatile)
            || !is_within_workgroup && !flags.releases.is_empty();
        for (value, inst) in function.iter() {
            let writes = match inst.op {
                Op::Atomic(_, atomic, _) => atomic != Atomic::Load,
                Op::Image(op) if matches!(op.action, Action::Atomic(..)) => true,
                Op::Load(access) if access.volatile && has_plain_flags => false,
                Op::Store(access) if access.volatile && has_plain_flags => true,
                op => {
                    flags
                        .barriers
                        .extend((op == Op::Barrier && is_within_workgroup).then_some(value));
                    continue;
                }
            };
            flags.all.push(value);
            flags.writes.extend(writes.then_some(value));
            flags.reads.extend((uses[value.index()] > 0).then_some(value));
        }
        let is_in_routine = |&value: &Value| shader.regions.routine_around(value).is_some();
        flags.is_in_routine = flags.releases.iter().chain(&flags.all).any(is_in_routine);
        flags
    }

    pub fn publication(&self, shader: &Shader, access: Value) -> Publication {
        let (function, regions) = (shader.function, shader.regions);
        let is_flag = self.all.binary_search(&access).is_ok();
        if self.is_in_routine || regions.routine_around(access).is_some() {
            let is_released = !self.releases.is_empty() && !self.writes.is_empty();
            return Publication { is_flag, is_released, is_acquired: !self.reads.is_empty() };
        }
        let next_barrier = self.barriers.partition_point(|&barrier| barrier < access);
        let start = next_barrier.checked_sub(1).map_or(Value::ROOT, |last| self.barriers[last]);
        let end = self.barriers.get(next_barrier).copied().unwrap_or(regions.end(Value::ROOT));
        // All of a loop comes both before and after anything in it.
        let loops = regions.crossed(access, Value::ROOT).filter(|&at| function[at].op == Op::Loop);
        let (from, to) = loops.last().map_or((access, access), |outer| (outer, regions.end(outer)));
        let release = first_in(&self.releases, from.max(start)..end);
        Publication {
            is_flag,
            is_released: release.is_some_and(|release| {
                first_in(&self.writes, if release < to { from.max(start) } else { release }..end)
                    .is_some()
            }),
            is_acquired: first_in(&self.reads, start..to.min(end)).is_some(),
        }
    }
}

fn first_in(sorted: &[Value], range: Range<Value>) -> Option<Value> {
    sorted
        .get(sorted.partition_point(|&value| value < range.start))
        .copied()
        .filter(|&v| v < range.end)
}
