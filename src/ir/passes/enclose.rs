//! Cuts the ties between each routine and the code around it, so that a back end can treat it as a
//! function of its own.
//!
//! A value that a routine takes from outside is computed again if that is cheap. Other such values,
//! and the variables that are used on both sides, get a *cell* of private memory.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::rewrite::Rewriter;
use crate::ir::{Expr, Function, Op, Pointer, Regions, Space, Type, Value};

/// A value that takes more instructions than this is not computed again.
const MAX_RECOMPUTED: u32 = 64;
const CELL_BYTES: u32 = 8;

/// `None` if only constants, inputs and locals cross the boundaries of routines.
pub(super) fn enclose(function: &Function) -> Option<Function> {
    let regions = function.has_routines().then(|| Regions::new(function))?;
    let ties = Ties::find(function, &regions)?;
    let rewriter = Rewriter::new(function, &regions);
    let frame = rewriter.builder.local(ties.frame_bytes()).base().value();
    let mut pass = Enclosing { function, regions: &regions, ties: &ties, rewriter, frame };
    let mut outer_values = Vec::new();
    for (value, inst) in function.iter() {
        pass.rewriter.builder.set_origin(inst);
        let has_cell = |variable: Value| ties.cells.contains_key(&variable);
        match inst.op {
            Op::Variable if has_cell(value) => pass.store(value, inst.args[0]),
            Op::Set if has_cell(inst.args[0]) => pass.store(inst.args[0], inst.args[1]),
            Op::Get if has_cell(inst.args[0]) => pass.load(inst.args[0], value),
            Op::Routine => outer_values = pass.begin_routine(value),
            Op::End if function[regions.parent(value)].op == Op::Routine => {
                pass.end_routine(regions.parent(value), &outer_values)
            }
            _ => pass.rewriter.copy(value),
        }
    }
    Some(pass.rewriter.finish())
}

/// What crosses the boundaries of routines.
#[derive(Default)]
struct Ties {
    /// The number of the cell of each variable and each value that has one.
    cells: FxHashMap<Value, u32>,
    /// For each routine, the values from outside that it needs.
    captures: FxHashMap<Value, BTreeSet<Value>>,
}

impl Ties {
    fn find(function: &Function, regions: &Regions) -> Option<Self> {
        let (mut ties, mut is_tied) = (Self::default(), false);
        let efforts = efforts(function, regions);
        for (user, inst) in function.iter() {
            let routine = regions.routine_around(user);
            for &arg in inst.args.iter().filter(|&&arg| regions.routine_around(arg) != routine) {
                match (function[arg].op, routine, regions.routine_around(arg)) {
                    (Op::Variable, ..) => ties.add_cell(arg),
                    (op, ..) if op.is_global() => continue,
                    (_, Some(routine), None) => {
                        let is_cheap = efforts[arg.index()] <= MAX_RECOMPUTED;
                        if !is_cheap || !regions.in_scope(function, arg, routine) {
                            ties.add_cell(arg);
                        }
                        ties.capture(function, routine, arg);
                    }
                    _ => {}
                }
                is_tied = true;
            }
        }
        is_tied.then_some(ties)
    }

    fn add_cell(&mut self, value: Value) {
        let next = self.cells.len() as u32;
        self.cells.entry(value).or_insert(next);
    }

    /// Adds `value`, and all that it takes to compute it again.
    fn capture(&mut self, function: &Function, routine: Value, value: Value) {
        let (captures, mut work) = (self.captures.entry(routine).or_default(), vec![value]);
        while let Some(value) = work.pop() {
            let is_new = !function[value].op.is_global() && captures.insert(value);
            if is_new && !self.cells.contains_key(&value) {
                work.extend(&function[value].args);
            }
        }
    }

    fn frame_bytes(&self) -> u32 {
        self.cells.len() as u32 * CELL_BYTES
    }
}

/// How many instructions it takes to compute each value from constants and inputs alone.
fn efforts(function: &Function, regions: &Regions) -> Vec<u32> {
    let mut efforts = Vec::with_capacity(function.instructions.len());
    for (value, inst) in function.iter() {
        let operands = inst.args.iter().map(|&arg| match regions.in_scope(function, arg, value) {
            true => efforts[arg.index()],
            false => u32::MAX,
        });
        let own = if inst.op.is_pure() { u32::from(!inst.op.is_global()) } else { u32::MAX };
        efforts.push(operands.fold(own, u32::saturating_add));
    }
    efforts
}

struct Enclosing<'f> {
    function: &'f Function,
    regions: &'f Regions,
    ties: &'f Ties,
    rewriter: Rewriter<'f>,
    /// The new local that holds the cells.
    frame: Value,
}

impl Enclosing<'_> {
    /// Returns each value that the routine captures, with what it has become outside.
    fn begin_routine(&mut self, marker: Value) -> Vec<(Value, Value)> {
        let ties = self.ties;
        let captures = || ties.captures.get(&marker).into_iter().flatten().copied();
        let outer_values = captures().map(|old| (old, self.rewriter.get(old).value())).collect();
        captures().filter(|old| ties.cells.contains_key(old)).for_each(|old| self.store(old, old));
        self.rewriter.copy(marker);
        for old in captures() {
            match ties.cells.contains_key(&old) {
                true => self.load(old, old),
                false => self.rewriter.copy(old),
            }
        }
        outer_values
    }

    /// A routine is on the way to nothing that follows it, so its own values are zero there.
    fn end_routine(&mut self, marker: Value, outer_values: &[(Value, Value)]) {
        self.rewriter.copy(self.regions.end(marker));
        outer_values.iter().for_each(|&(old, new)| self.rewriter.bind(old, new));
        for value in self.regions.contents(marker) {
            let inst = &self.function[value];
            if inst.ty != Type::Void && !inst.op.is_global() {
                let zero = self.rewriter.builder.constant(inst.ty, 0).value();
                self.rewriter.bind(value, zero);
            }
        }
    }

    fn store(&self, owner: Value, old: Value) {
        let value = self.rewriter.get(old);
        let stored =
            if value.ty() == Type::Bool { value.resize_unsigned(Type::I32) } else { value };
        self.cell(owner).store(stored);
    }

    /// Puts the contents of the cell of `owner` in the place of `old`.
    fn load(&mut self, owner: Value, old: Value) {
        let loaded: Expr = match self.function[old].ty {
            Type::Bool => self.cell(owner).load(Type::I32).ne(0),
            ty => self.cell(owner).load(ty),
        };
        self.rewriter.bind(old, loaded.value());
    }

    fn cell(&self, owner: Value) -> Pointer<'_> {
        let b = &self.rewriter.builder;
        Pointer::new(Space::Private, b.expr(self.frame), b.u32(self.ties.frame_bytes()))
            .offset(self.ties.cells[&owner] * CELL_BYTES)
    }
}
