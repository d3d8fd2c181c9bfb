//! Copies a function instruction by instruction, so that a pass need only handle what it changes.

use std::borrow::Borrow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::writer::Writer;
use crate::ir::{Args, Builder, Expr, Function, Input, Label, Op, Regions, Value};

/// Copies `function`, but where `replace` gives a value for an instruction, uses that instead.
pub fn rewrite(
    function: &Function,
    mut replace: impl for<'r> FnMut(&'r Rewriter, Value) -> Option<Expr<'r>>,
) -> Function {
    let regions = Regions::new(function);
    let mut rewriter = Rewriter::new(function, &regions);
    for (value, inst) in function.iter() {
        rewriter.builder.set_origin(inst);
        match replace(&rewriter, value).map(Expr::value) {
            Some(new) => rewriter.bind(value, new),
            None => rewriter.copy(value),
        }
    }
    rewriter.finish()
}

/// Copies `function`, which has no exit but the last from its outermost block, into `b`. Each
/// [`Op::Link`] becomes what `answer` makes of its number and its operands.
pub fn splice<'b>(
    b: &'b Builder,
    function: &Function,
    mut answer: impl FnMut(u32, &[Expr<'b>]) -> Expr<'b>,
) {
    b.with(|w| w.function.inlined_calls.clone_from(&function.inlined_calls));
    b.with(|w| w.function.shared_bytes = w.function.shared_bytes.max(function.shared_bytes));
    if function.subgroup_size.is_some() {
        b.subgroup_size();
    }
    let regions = Regions::new(function);
    let mut rewriter = Rewriter::onto(b, function, &regions);
    for (value, inst) in function.iter() {
        let new = match inst.op {
            Op::Exit(Value::ROOT) => continue,
            Op::Input(Input::Table(table)) => {
                b.table(function.tables[table.index()].clone()).base()
            }
            Op::Link(request) => {
                b.set_origin(inst);
                let operands = rewriter.args(value).into_iter().map(|arg| b.expr(arg));
                answer(request, &operands.collect::<Vec<_>>())
            }
            _ => {
                rewriter.copy(value);
                continue;
            }
        };
        rewriter.bind(value, new.value());
    }
}

/// A copy in progress, into a builder of its own or one that it borrows.
pub struct Rewriter<'f, B = Builder> {
    pub builder: B,
    old: &'f Function,
    regions: &'f Regions,
    new: Vec<Value>,
    labels: Vec<Label>,
    /// For each loop that has phis which never change, which of its phis do.
    changing: FxHashMap<Value, Vec<bool>>,
    /// See [`constant_parameters`].
    constant_parameters: FxHashMap<Value, u64>,
}

impl<'f> Rewriter<'f> {
    pub(super) fn new(old: &'f Function, regions: &'f Regions) -> Self {
        let empty = Function {
            instructions: Vec::with_capacity(old.instructions.len()),
            tables: old.tables.clone(),
            inlined_calls: old.inlined_calls.clone(),
            ..*old
        };
        let builder = Builder::resume(Writer::new(empty), old.subgroup_size.unwrap_or(1));
        Self::onto(builder, old, regions)
    }

    pub(super) fn finish(self) -> Function {
        self.builder.finish()
    }
}

impl<'f, B: Borrow<Builder>> Rewriter<'f, B> {
    fn onto(builder: B, old: &'f Function, regions: &'f Regions) -> Self {
        let count = old.instructions.len();
        Self {
            builder,
            old,
            regions,
            new: vec![Value::ROOT; count],
            labels: vec![Label::ROOT; count],
            changing: FxHashMap::default(),
            constant_parameters: constant_parameters(old, regions),
        }
    }

    /// What an old value has become.
    pub fn get(&self, old: Value) -> Expr<'_> {
        self.builder.borrow().expr(self.new[old.index()])
    }

    /// What the operands of an old instruction have become.
    pub fn operands(&self, old: Value) -> SmallVec<[Expr<'_>; 4]> {
        self.old[old].args.iter().map(|&arg| self.get(arg)).collect()
    }

    pub(super) fn bind(&mut self, old: Value, new: Value) {
        self.new[old.index()] = new;
    }

    pub(super) fn args(&self, old: Value) -> Args {
        self.old[old].args.iter().map(|arg| self.new[arg.index()]).collect()
    }

    pub(super) fn copy(&mut self, value: Value) {
        self.copy_with(value, self.args(value));
    }

    /// Copies an instruction with these operands. A loop or an exit may have more than it had, and
    /// the phis that result from those are returned.
    pub(super) fn copy_with(&mut self, value: Value, mut args: Args) -> Args {
        let inst = &self.old[value];
        self.builder.borrow().set_origin(inst);
        match inst.op {
            Op::Nop | Op::Phi => {}
            Op::Block if value == Value::ROOT => {}
            Op::End if self.regions.parent(value) == Value::ROOT => {}
            Op::Block => self.labels[value.index()] = self.builder.borrow().begin_block(),
            Op::If => {
                self.labels[value.index()] = self.builder.borrow().with(|w| w.begin_if(args[0]))
            }
            Op::Else => self.builder.borrow().begin_else(),
            Op::Loop => return self.begin_loop(value, args),
            Op::Routine => self.begin_routine(value),
            Op::Invoke(routine) => {
                let op = Op::Invoke(self.new[routine.index()]);
                self.builder.borrow().with(|w| w.push(op, inst.ty, &args));
            }
            Op::End => {
                let results = self.builder.borrow().with(Writer::end);
                return self.bind_phis(value, results);
            }
            Op::Exit(target) => {
                self.drop_unchanging(target, &mut args);
                self.builder.borrow().with(|w| w.exit(self.labels[target.index()], &args));
            }
            op => {
                self.new[value.index()] = self.builder.borrow().with(|w| w.push(op, inst.ty, &args))
            }
        }
        Args::new()
    }

    /// Opens a block that stands for one iteration of a loop, and whose results start the next.
    pub(super) fn begin_iteration(&mut self, marker: Value, phis: Args) {
        self.changing.remove(&marker);
        self.labels[marker.index()] = self.builder.borrow().begin_block();
        self.bind_phis(marker, phis);
    }

    /// From now on, the old function returns by an exit to this block.
    pub(super) fn return_to(&mut self, block: Label) {
        self.labels[Value::ROOT.index()] = block;
    }

    /// Exits to an open loop, with its phis as they are.
    pub(super) fn repeat_iteration(&self, marker: Value) {
        let mut args = self.old.phis(marker).map(|phi| self.new[phi.index()]).collect();
        self.drop_unchanging(marker, &mut args);
        self.builder.borrow().with(|w| w.exit(self.labels[marker.index()], &args));
    }

    fn begin_loop(&mut self, marker: Value, mut values: Args) -> Args {
        let changes = |(index, phi): (usize, Value)| {
            let same = [phi, self.old[marker].args[index]];
            let exits = self.regions.exits(marker);
            exits.iter().any(|&exit| !same.contains(&self.old[exit].args[index]))
        };
        let changing: Vec<bool> = self.old.phis(marker).enumerate().map(changes).collect();
        if changing.contains(&false) {
            self.changing.insert(marker, changing.clone());
        }
        let mut initial = values.clone();
        self.drop_unchanging(marker, &mut initial);
        let (label, phis) = self.builder.borrow().with(|w| w.begin_loop(&initial));
        self.labels[marker.index()] = label;
        let kept = (0..values.len()).filter(|&index| changing.get(index) != Some(&false));
        kept.zip(phis).for_each(|(index, phi)| values[index] = phi);
        self.bind_phis(marker, values)
    }

    fn begin_routine(&mut self, marker: Value) {
        let b = self.builder.borrow();
        let types: Vec<_> = self.old.phis(marker).map(|phi| self.old[phi].ty).collect();
        let (new, parameters) = b.with(|w| w.begin_routine(&types));
        self.new[marker.index()] = new;
        self.labels[marker.index()] = b.with(|w| w.innermost());
        for (phi, parameter) in self.old.phis(marker).zip(parameters) {
            self.new[phi.index()] = match self.constant_parameters.get(&phi) {
                Some(&bits) => b.constant(self.old[phi].ty, bits).value(),
                None => parameter,
            };
        }
    }

    fn drop_unchanging(&self, region: Value, args: &mut Args) {
        if let Some(changing) = self.changing.get(&region) {
            let mut changing = changing.iter();
            args.retain(|_| changing.next() != Some(&false));
        }
    }

    /// Gives the phis after `marker` the first of `values`, and returns the rest. Unreachable phis
    /// have no values, and become zero.
    fn bind_phis(&mut self, marker: Value, values: Args) -> Args {
        let mut values = values.into_iter();
        for phi in self.old.phis(marker) {
            let zero = || self.builder.borrow().constant(self.old[phi].ty, 0).value();
            self.new[phi.index()] = values.next().unwrap_or_else(zero);
        }
        values.collect()
    }
}

/// The bits of each parameter that every invoke gives the same constant. That is how a routine
/// comes to know which descriptor it samples.
fn constant_parameters(function: &Function, regions: &Regions) -> FxHashMap<Value, u64> {
    let mut known = FxHashMap::default();
    for phi in regions.routines().iter().rev().flat_map(|&routine| function.phis(routine)) {
        let bits = |input| function.constant(input).or_else(|| known.get(&input).copied());
        let inputs = regions.phi_inputs(function, phi).map(bits);
        if let Some(Some(bits)) = inputs.reduce(|a, b| a.filter(|_| a == b)) {
            known.insert(phi, bits);
        }
    }
    known
}
