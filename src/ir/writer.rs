//! Appends instructions to a function, and simplifies as it goes: it folds constants, reuses equal
//! values, drops unreachable code and removes regions that make no difference.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Access, Address, Args, CallId, Function, Input, Instruction, Op, Space, Type, Value};

/// An `if` whose arms and results cost no more than this becomes selects.
const MAX_SELECT_COST: u32 = 10;

/// An open region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(usize);

impl Label {
    /// The whole function. An exit to it returns, from the routine if it is in one.
    pub const ROOT: Self = Self(0);

    /// How many regions are around it.
    pub fn depth(self) -> usize {
        self.0
    }
}

pub(super) struct Writer {
    pub function: Function,
    pub position: u32,
    pub call: CallId,
    open: Vec<PendingRegion>,
    /// The open routine, with its marker. Values from before that are not reused.
    routine: Option<(Label, Value)>,
    reachable: bool,
    /// The exit that made this point unreachable, if no marker has followed it.
    terminator: Option<Value>,
    /// The latest reusable instruction with each hash.
    by_hash: FxHashMap<u64, Value>,
    /// Whether each value is known to be in scope.
    visible: Vec<bool>,
    /// The visible values, but for global ones, oldest first.
    scope: Vec<Value>,
    /// For each space, the last instruction that may have changed it.
    changed: [Value; Space::COUNT],
}

struct PendingRegion {
    /// `None` if the region is unreachable.
    marker: Option<Value>,
    /// Until its `else`, whether the second arm of an `if` is reachable.
    pending_else: Option<bool>,
    else_marker: Option<Value>,
    exits: Vec<Value>,
    scope_depth: usize,
    /// The cost of its contents, while they are all pure.
    pure_cost: Option<u32>,
}

impl Writer {
    /// Starts writing into `function`, which has no instructions yet.
    pub fn new(function: Function) -> Self {
        let expected = function.instructions.capacity();
        let mut writer = Self {
            function,
            position: 0,
            call: CallId::ENTRY_POINT,
            open: Vec::new(),
            routine: None,
            reachable: true,
            terminator: None,
            by_hash: FxHashMap::with_capacity_and_hasher(expected, FxBuildHasher),
            visible: Vec::with_capacity(expected),
            scope: Vec::new(),
            changed: [Value::ROOT; _],
        };
        writer.begin_block();
        writer
    }

    pub fn finish(mut self) -> Function {
        assert_eq!(self.open.len(), 1, "a region is still open");
        self.exit(Label::ROOT, &[]);
        self.append(Op::End, Type::Void, &[]);
        self.function
    }

    pub fn is_reachable(&self) -> bool {
        self.reachable
    }

    pub fn is_in_routine(&self) -> bool {
        self.routine.is_some()
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.reuse_or_append(Op::Const(bits & ty.mask()), ty, &[])
    }

    /// Adds an instruction that is not a marker, an exit or a phi. Unreachable ones give zero.
    pub fn push(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if op.is_global() {
            return self.reuse_or_append(op, ty, args);
        }
        if !self.reachable {
            return self.constant(ty, 0);
        }
        if let Some((space, first)) = op.memory() {
            let address = Address::from_operands(&self.function, space, &args[first..]);
            return self.access(op, ty, &args[..first], address);
        }
        self.simplify(op, ty, args).unwrap_or_else(|| self.reuse_or_append(op, ty, args))
    }

    /// Adds a load, store or atomic.
    pub fn access(&mut self, op: Op, ty: Type, data: &[Value], mut address: Address) -> Value {
        self.simplify_address(&mut address);
        let bytes = data.first().map_or(ty, |&value| self.function[value].ty).bytes() as usize;
        let place = address.offset as usize..address.offset as usize + bytes;
        let size = self.function.constant(address.size).unwrap_or(u32::MAX.into());
        if !self.reachable || place.end as u64 > size {
            return self.constant(ty, 0);
        }
        if let (Op::Input(Input::Table(table)), []) =
            (self.function[address.base].op, &address.terms[..])
        {
            let contents = &self.function.tables[table.index()][place];
            let bits = contents.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            return self.constant(ty, bits);
        }
        let mut args = Args::from_slice(data);
        args.extend([address.base, address.size, self.constant(Type::I32, address.offset.into())]);
        for &(index, stride) in &address.terms {
            args.extend([index, self.constant(Type::I32, stride.into())]);
        }
        self.reuse_or_append(op, ty, &args)
    }

    pub fn begin_block(&mut self) -> Label {
        self.begin(Op::Block, &[], None)
    }

    pub fn begin_if(&mut self, condition: Value) -> Label {
        let Some(bits) = self.function.constant(condition) else {
            return self.begin(Op::If, &[condition], Some(self.reachable));
        };
        let label = self.begin(Op::Block, &[], Some(self.reachable && bits == 0));
        self.reachable &= bits != 0;
        label
    }

    /// Returns the loop and its phis.
    pub fn begin_loop(&mut self, initial: &[Value]) -> (Label, Args) {
        let label = self.begin(Op::Loop, initial, None);
        if !self.reachable {
            return (label, initial.into());
        }
        (label, initial.iter().map(|&v| self.append(Op::Phi, self.function[v].ty, &[])).collect())
    }

    /// Returns the routine's marker and its parameters. An unreachable one is never invoked.
    pub fn begin_routine(&mut self, parameters: &[Type]) -> (Value, Args) {
        assert!(self.routine.is_none(), "routines do not nest");
        let label = self.begin(Op::Routine, &[], None);
        let Some(marker) = self.open[label.0].marker else {
            return (Value::ROOT, parameters.iter().map(|&ty| self.constant(ty, 0)).collect());
        };
        self.routine = Some((label, marker));
        (marker, parameters.iter().map(|&ty| self.append(Op::Phi, ty, &[])).collect())
    }

    /// Removes the open routine, if there is one, with the regions that are open inside it.
    pub fn abandon_routine(&mut self) {
        let Some((label, marker)) = self.routine.take() else { return };
        for value in (marker.index()..self.visible.len()).map(Value::at) {
            let op = self.function[value].op;
            if !op.is_global() || op == Op::Variable {
                self.remove(value);
            }
        }
        self.leave_scope(self.open[label.0].scope_depth);
        self.open.truncate(label.0);
        self.reachable = true;
    }

    fn begin(&mut self, op: Op, args: &[Value], pending_else: Option<bool>) -> Label {
        let marker = self.reachable.then(|| self.append(op, Type::Void, args));
        self.open.push(PendingRegion {
            marker,
            pending_else,
            else_marker: None,
            exits: Vec::new(),
            scope_depth: self.scope.len(),
            pure_cost: Some(0),
        });
        Label(self.open.len() - 1)
    }

    /// Ends the first arm of the innermost region, which is an `if`.
    pub fn begin_else(&mut self) {
        let label = self.innermost();
        self.exit(label, &[]);
        let region = &mut self.open[label.0];
        self.reachable = region.pending_else.take().expect("an `if` in its first arm");
        if region.marker.is_some_and(|marker| self.function[marker].op == Op::If) {
            let depth = region.scope_depth;
            self.leave_scope(depth);
            self.open[label.0].else_marker = Some(self.append(Op::Else, Type::Void, &[]));
        }
    }

    pub fn exit(&mut self, label: Label, args: &[Value]) {
        let label = self.routine.map_or(label, |(routine, _)| Label(label.0.max(routine.0)));
        let (true, Some(marker)) = (self.reachable, self.open[label.0].marker) else { return };
        let exit = self.append(Op::Exit(marker), Type::Void, args);
        self.open[label.0].exits.push(exit);
        if label != self.innermost() {
            self.add_cost(None);
        }
        self.terminator = Some(exit);
        self.reachable = false;
    }

    /// Ends the innermost region; code that runs into the end exits to it, with no operands.
    /// Returns its results, or nothing if what follows is unreachable.
    pub fn end(&mut self) -> Args {
        let label = self.innermost();
        if self.open[label.0].pending_else.is_some() {
            self.begin_else();
        }
        self.exit(label, &[]);
        let region = self.open.pop().expect("an open region");
        let Some(marker) = region.marker else { return Args::new() };
        let op = self.function[marker].op;
        self.reachable = op == Op::Routine || op != Op::Loop && !region.exits.is_empty();
        self.routine.take_if(|_| op == Op::Routine);
        let results = |exit: Value| self.function[exit].args.len() as u32;
        match (op, &region.exits[..], region.pure_cost) {
            (Op::Block | Op::Loop, [], _) if self.function[marker].args.is_empty() => {
                self.add_cost(None);
                self.remove(marker)
            }
            (Op::Block, &[exit], cost) if self.terminator == Some(exit) => {
                self.add_cost(cost);
                self.remove(marker);
                self.remove(exit)
            }
            (Op::If, &[first, second], Some(cost))
                if cost == 0 || cost + results(first) <= MAX_SELECT_COST =>
            {
                self.add_cost(Some(cost));
                region.else_marker.map(|marker| self.remove(marker));
                let condition = self.remove(marker)[0];
                for at in marker.index()..second.index() {
                    if !self.function.instructions[at].guard(condition, at < first.index()) {
                        self.add_cost(None);
                    }
                }
                let arms = self.remove(first).into_iter().zip(self.remove(second));
                arms.map(|(a, b)| self.push(Op::Select, self.function[a].ty, &[condition, a, b]))
                    .collect()
            }
            _ => {
                self.add_cost(None);
                self.leave_scope(region.scope_depth);
                self.append(Op::End, Type::Void, &[]);
                if self.reachable && op != Op::Routine {
                    self.merge(&region.exits)
                } else {
                    Args::new()
                }
            }
        }
    }

    /// Makes a phi for each operand on which the exits differ.
    fn merge(&mut self, exits: &[Value]) -> Args {
        let first = self.function[exits[0]].args.clone();
        let mut differs: Vec<bool> = first.iter().map(|v| !self.visible[v.index()]).collect();
        for &exit in &exits[1..] {
            for (index, value) in self.function[exit].args.iter().enumerate() {
                differs[index] |= *value != first[index];
            }
        }
        for exit in exits {
            let mut keep = differs.iter();
            self.function.instructions[exit.index()].args.retain(|_| keep.next() == Some(&true));
        }
        let mut result = |(&value, differs): (&Value, bool)| match differs {
            true => self.append(Op::Phi, self.function[value].ty, &[]),
            false => value,
        };
        first.iter().zip(differs).map(&mut result).collect()
    }

    pub fn innermost(&self) -> Label {
        Label(self.open.len() - 1)
    }

    fn add_cost(&mut self, cost: Option<u32>) {
        if let Some(region) = self.open.last_mut() {
            region.pure_cost = region.pure_cost.zip(cost).map(|(a, b)| a.saturating_add(b));
        }
    }

    fn leave_scope(&mut self, depth: usize) {
        self.terminator = None;
        for value in self.scope.drain(depth..) {
            self.visible[value.index()] = false;
        }
    }

    /// Turns an instruction into a `Nop`, and returns its operands.
    fn remove(&mut self, value: Value) -> Args {
        let inst = &mut self.function.instructions[value.index()];
        inst.op = Op::Nop;
        std::mem::take(&mut inst.args)
    }

    fn reuse_or_append(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let valid_after = match op {
            Op::Const(_) | Op::Input(_) => Value::ROOT,
            _ if op.is_pure() => self.routine.map_or(Value::ROOT, |(_, marker)| marker),
            Op::Load(Access { space, volatile: false }) => self.changed[space as usize],
            _ => return self.append(op, ty, args),
        };
        let hash = FxBuildHasher.hash_one((op, ty, args));
        if let Some(&earlier) = self.by_hash.get(&hash) {
            let inst = &self.function[earlier];
            let same = inst.op == op && inst.ty == ty && inst.args[..] == *args;
            if same && earlier > valid_after && self.visible[earlier.index()] {
                return earlier;
            }
        }
        let value = self.append(op, ty, args);
        self.by_hash.insert(hash, value);
        value
    }

    fn append(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = Value::at(self.visible.len());
        let (position, call) = (self.position, self.call);
        self.function.instructions.push(Instruction {
            op,
            ty,
            args: Args::from_slice(args),
            position,
            call,
        });
        self.visible.push(true);
        if !op.is_global() {
            self.scope.push(value);
        }
        if !op.is_control() {
            let is_free = match op {
                Op::Mark(_, guards) => guards.has_room(),
                _ => op.is_pure() || matches!(op, Op::Suspect(_)),
            };
            self.add_cost(is_free.then(|| op.cost()));
        }
        match op {
            Op::Store(access) => self.changed[access.space as usize] = value,
            Op::Image(_) | Op::Call if op.has_effect() => {
                self.changed[Space::Buffer as usize] = value
            }
            Op::Local(_) => self.changed[Space::Private as usize] = value,
            Op::Loop | Op::Atomic(..) | Op::Fence(_) | Op::Barrier | Op::Link(_) => {
                self.changed = [value; _]
            }
            Op::Load(Access { volatile: true, .. }) | Op::Routine | Op::Invoke(_) => {
                self.changed = [value; _]
            }
            _ => {}
        }
        value
    }
}
