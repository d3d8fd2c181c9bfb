//! Which accesses to workgroup memory can meet with no barrier between them. Most cannot, and need no check.

use rustc_hash::FxHashMap;

use super::accesses::Access;
use super::context::Shader;
use super::shadow_memory::offset_in_workgroup;
use crate::check::probes::Verb;
use crate::ir::{Op, Space, Value};

/// What may be done to one variable between two barriers.
#[derive(Clone, Copy, Default)]
pub struct Company {
    pub reads: bool,
    pub writes: bool,
    /// Whether some access is not an atomic.
    pub is_plain: bool,
}

pub struct Phases {
    /// For each instruction. Those in routines have that of the root.
    phase_of: Vec<Value>,
    /// By phase, and by variable if each has a base of its own.
    companies: FxHashMap<(Value, Option<u64>), Company>,
    has_distinct_bases: bool,
}

impl Phases {
    pub fn new(shader: &Shader) -> Self {
        let in_workgroup =
            || shader.accesses().all().filter(|it| it.address.space == Space::Shared);
        let is_in_routine =
            in_workgroup().any(|it| shader.regions.routine_around(it.first()).is_some());
        let mut this = Self {
            phase_of: if is_in_routine { Vec::new() } else { phases(shader) },
            companies: FxHashMap::default(),
            has_distinct_bases: in_workgroup()
                .all(|it| offset_in_workgroup(shader.function, it.address.base).is_some()),
        };
        for access in in_workgroup() {
            let company = this.companies.entry(this.key(shader, access)).or_default();
            company.reads |= access.verb == Verb::Read;
            company.writes |= access.verb != Verb::Read;
            company.is_plain |= !matches!(shader.function[access.first()].op, Op::Atomic(..));
        }
        this
    }

    /// It is among them itself.
    pub fn company_of(&self, shader: &Shader, access: &Access) -> Company {
        self.companies[&self.key(shader, access)]
    }

    fn key(&self, shader: &Shader, access: &Access) -> (Value, Option<u64>) {
        let variable = offset_in_workgroup(shader.function, access.address.base);
        let phase = self.phase_of.get(access.first().index()).copied();
        (phase.unwrap_or(Value::ROOT), variable.filter(|_| self.has_distinct_bases))
    }
}

/// A phase is the places that are joined by control flow with no barrier. It starts as a barrier or as the
/// target of exits, and is named by one of those.
fn phases(shader: &Shader) -> Vec<Value> {
    fn root(parents: &mut [Value], mut value: Value) -> Value {
        while parents[value.index()] != value {
            parents[value.index()] = parents[parents[value.index()].index()];
            value = parents[value.index()];
        }
        value
    }
    let (function, regions) = (shader.function, shader.regions);
    let mut parents: Vec<_> = function.iter().map(|(value, _)| value).collect();
    let (mut starts, mut current) = (vec![Value::ROOT; parents.len()], Value::ROOT);
    for value in regions.outside_routines() {
        starts[value.index()] = current;
        let mut join = |other: Value| {
            let [ours, theirs] = [current, other].map(|it| root(&mut parents, it));
            parents[ours.index()] = theirs;
        };
        match function[value].op {
            Op::Barrier => current = value,
            Op::Loop => join(value),
            Op::If if regions.else_marker(value).is_none() => join(value),
            Op::Exit(target) if target != Value::ROOT => join(target),
            Op::Else => current = starts[regions.parent(value).index()],
            Op::End => current = regions.parent(value),
            _ => {}
        }
    }
    starts.into_iter().map(|start| root(&mut parents, start)).collect()
}
