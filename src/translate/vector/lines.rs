//! Gives the generated code source lines, for a debugger.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Emitter;
use crate::ir::{CallId, Op, Value};
use crate::llvm_wrap::{self as llvm, Builder, DebugInfo, Location, Sources};

/// Where the instructions of a function come from.
pub struct LineTable {
    pub sources: Sources,
    /// By an instruction's call and position: the lines before it that have left no instruction,
    /// and then its own. One that is not here goes with the one before.
    pub locations: FxHashMap<(CallId, u32), Vec<Location>>,
}

impl LineTable {
    /// Whether instructions with this operation have lines. The others only give the code its
    /// shape.
    pub fn covers(op: Op) -> bool {
        !matches!(op, Op::Nop | Op::Phi | Op::Block | Op::Else | Op::End)
    }
}

pub(super) struct LineMarker<'m> {
    table: &'m LineTable,
    debug_info: DebugInfo<'m>,
    /// The call and position of the last instruction, and its line.
    current: Option<((CallId, u32), Location)>,
    /// Each source line starts with a store to this variable.
    line_variable: llvm::Value<'m>,
    /// The outermost frame around each frame.
    roots: Vec<usize>,
    /// That of the function which is being written, if it has lines. It can have no others.
    root: Option<usize>,
    /// Those that a function has had. Each can belong to only one.
    used_roots: FxHashSet<usize>,
}

impl<'m> LineMarker<'m> {
    pub fn new(b: &'m Builder<'m>, table: &'m LineTable) -> Self {
        let debug_info = DebugInfo::new(b, &table.sources);
        let mut roots = Vec::new();
        for (index, frame) in table.sources.frames.iter().enumerate() {
            roots.push(frame.caller.map_or(index, |caller| roots[caller.frame]));
        }
        let (line_variable, used_roots) =
            (b.alloca(b.module.int_type(32)), [0].into_iter().collect());
        Self { table, debug_info, current: None, line_variable, roots, root: Some(0), used_roots }
    }

    /// Goes on in the function of the routine whose marker is part of `call`.
    pub fn for_routine(mut self, b: &'m Builder<'m>, call: CallId) -> Self {
        let frame = call.index();
        let is_free = self.roots.get(frame) == Some(&frame) && self.used_roots.insert(frame);
        if is_free {
            let line = self.table.sources.frames[frame].first_line;
            self.debug_info.begin_function(b, Location { frame, line });
        }
        let line_variable = b.alloca(b.module.int_type(32));
        Self { current: None, line_variable, root: is_free.then_some(frame), ..self }
    }
}

impl Emitter<'_> {
    /// Starts the lines that `value` does. Arithmetic may be hoisted or left to its user, so a line
    /// gets a store of its own, where each subgroup passes it in the order of the source.
    pub(super) fn mark_lines(&mut self, value: Value) {
        let Some(mut marker) = self.lines.take() else { return };
        let inst = &self.function[value];
        let origin = (inst.call, inst.position);
        let is_new = marker.current.is_none_or(|(last, _)| last != origin);
        if is_new && LineTable::covers(inst.op) && !self.b.block().is_terminated() {
            for &location in marker.table.locations.get(&origin).into_iter().flatten() {
                if Some(marker.roots[location.frame]) != marker.root {
                    continue;
                }
                let previous = marker.current.replace((origin, location));
                if previous.is_some_and(|(_, line)| line == location) {
                    continue;
                }
                if !inst.op.is_control() && inst.op != Op::Barrier {
                    self.phases.open(&mut self.control);
                }
                marker.debug_info.move_to(location);
                self.b.store_with(self.b.u32(location.line.number), marker.line_variable, true);
            }
        }
        self.lines = Some(marker);
    }
}
