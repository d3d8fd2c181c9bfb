//! Walks blocks and calls, and opens and closes the regions that the flow graph asks for.

use std::ops::Range;
use std::rc::Rc;

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::flow_graph::FlowGraph;
use super::limits::TranslationProgress;
use super::routines::Routine;
use super::switch::Cases;
use super::values::{Carrier, Value};
use super::{Result, Translator, support};
use crate::ir::marks::{Mark, Marking};
use crate::ir::{Expr, InlinedCall, Label};
use crate::spirv_parse::{
    Binary, ConstantId, Function, Id, Instruction, Module, TypeId, TypeKind, invalid,
};

/// What a call costs of the budget, beyond its ids.
const CALL_STEPS: usize = 32;

/// Where the translation is in the module's functions.
pub struct Calls<'b> {
    /// The flow graph of each function, made at its first call.
    graphs: Vec<Option<Rc<FlowGraph>>>,
    /// The functions that have been translated once for all calls, by their index.
    routines: FxHashMap<usize, Rc<Routine<'b>>>,
    /// Innermost last.
    active: Vec<ActiveCall<'b>>,
}

/// A function that is being translated.
struct ActiveCall<'b> {
    function: &'b Function,
    graph: Rc<FlowGraph>,
    /// The block being translated.
    block: usize,
    /// The way to each block of the function.
    targets: Vec<BranchTarget<'b>>,
    /// The region that a return leaves.
    exit: Label,
    returned: Returned<'b>,
}

/// How a branch gets to a block.
#[derive(Clone, Default)]
struct BranchTarget<'b> {
    /// The open region that ends before it, or the open loop that it heads.
    label: Option<Label>,
    phis: Vec<Carrier<'b>>,
}

enum Returned<'b> {
    /// The function has at most one `OpReturnValue`, whose operand is then the result.
    Once(TypeId, Option<Value<'b>>),
    Through(Carrier<'b>),
}

/// What is left to do, which stands in for recursion.
pub enum Task<'b> {
    Enter(usize),
    /// Goes on with a block from this position.
    Resume(usize, u32),
    Branch {
        from: usize,
        to: usize,
    },
    /// Opens an `if` on this condition.
    If(Expr<'b>),
    /// Opens an `if` on whether the number has reached this bound.
    IfAtLeast(Expr<'b>, u32),
    Else,
    /// Opens a region that is the way to this join.
    Open(usize),
    /// Sends each lane to its case, which is in one of these chains.
    Search(Rc<Cases<'b>>, Range<usize>),
    /// Opens an `if` whose arm can only end in a discard.
    Doom(Expr<'b>),
    EndDoom,
    /// Ends the innermost region, which is the way to this block if there is one.
    End(Option<usize>),
    /// Ends this call.
    Return(InlinedCall),
}

pub type Tasks<'b> = Vec<Task<'b>>;

impl<'b> Calls<'b> {
    pub fn new(module: &Module) -> Self {
        let graphs = vec![None; module.binary.functions.len()];
        Self { graphs, routines: FxHashMap::default(), active: Vec::new() }
    }

    pub fn add_routine(&mut self, function: usize, routine: Routine<'b>) {
        self.routines.insert(function, Rc::new(routine));
    }

    /// Leaves all functions, after an error.
    pub fn abandon(&mut self) {
        self.active.clear();
    }

    /// The flow graph of the function that is being translated.
    pub fn current_graph(&mut self) -> Rc<FlowGraph> {
        self.innermost().graph.clone()
    }

    /// The block that is being translated. It is 0 outside functions.
    pub fn block(&self) -> usize {
        self.active.last().map_or(0, |call| call.block)
    }

    /// Whether the id with this index, defined in `block`, is in scope.
    pub fn can_use(&self, index: usize, block: usize) -> bool {
        self.active.last().is_some_and(|call| {
            call.function.indices.contains(&index) && call.graph.dominates(block, call.block)
        })
    }

    fn innermost(&mut self) -> &mut ActiveCall<'b> {
        self.active.last_mut().expect("tasks run inside a function")
    }

    /// The flow graph of the function with this index.
    fn graph(
        &mut self,
        binary: &Binary,
        index: usize,
        progress: &TranslationProgress,
    ) -> Result<Rc<FlowGraph>> {
        if let Some(graph) = &self.graphs[index] {
            return Ok(graph.clone());
        }
        let graph = Rc::new(FlowGraph::new(binary, &binary.functions[index], progress)?);
        Ok(self.graphs[index].insert(graph).clone())
    }
}

impl<'b> Translator<'b> {
    /// Translates a function, whose returns leave the region that `exit` gives.
    pub(super) fn run(
        &mut self,
        function: usize,
        arguments: Vec<Value<'b>>,
        exit: impl FnOnce() -> Label,
    ) -> Result<()> {
        let mut tasks = Tasks::new();
        self.begin_function(function, arguments, exit, &mut tasks)?;
        while let Some(task) = tasks.pop() {
            match task {
                Task::If(condition) => _ = self.b.begin_if(condition),
                Task::IfAtLeast(number, bound) => _ = self.b.begin_if(number.uge(bound)),
                Task::Open(join) => {
                    self.declare_phis(join)?;
                    self.calls.innermost().targets[join].label = Some(self.b.begin_block());
                }
                Task::Else => self.b.begin_else(),
                Task::Doom(condition) => self.begin_doomed_arm(condition),
                Task::EndDoom => self.end_doomed_arm()?,
                Task::End(block) => {
                    self.b.end();
                    if let Some(block) = block {
                        self.calls.innermost().targets[block].label = None;
                    }
                }
                Task::Return(call) => self.end_call(call)?,
                _ if !self.b.is_reachable() => {}
                Task::Search(cases, chains) => cases.search(chains, &mut tasks),
                Task::Enter(block) => self.enter(block, &mut tasks)?,
                Task::Resume(block, position) => self.resume(block, position, &mut tasks)?,
                Task::Branch { from, to } => self.branch(from, to, &mut tasks)?,
            }
        }
        Ok(())
    }

    /// Translates a function in a region of its own, and returns its result if it has one.
    pub(super) fn run_to_result(
        &mut self,
        function: usize,
        arguments: Vec<Value<'b>>,
    ) -> Result<Option<Value<'b>>> {
        let b = self.b;
        self.run(function, arguments, || b.begin_block())?;
        self.end_function()
    }

    fn begin_function(
        &mut self,
        index: usize,
        arguments: Vec<Value<'b>>,
        exit: impl FnOnce() -> Label,
        tasks: &mut Tasks<'b>,
    ) -> Result<()> {
        let binary = &self.module.binary;
        let function = &binary.functions[index];
        self.progress.spend(CALL_STEPS + function.indices.len())?;
        if arguments.len() != function.parameters.len() {
            let (name, count) = (binary.label(function.id), function.parameters.len());
            return Err(invalid!("{name} takes {count} arguments, not {}", arguments.len()));
        }
        let graph = self.calls.graph(binary, index, &self.progress)?;
        self.definitions.forget(function);

        let ty = self.result_type(&binary.instruction(function.position))?;
        let terminators = function.blocks.iter().map(|block| binary.instruction(block.terminator));
        let returned = match terminators.filter(|inst| inst.op == Op::ReturnValue).count() {
            0 | 1 => Returned::Once(ty, None),
            _ => Returned::Through(self.carrier(ty)?),
        };
        let targets = vec![BranchTarget::default(); function.blocks.len()];
        self.calls.active.push(ActiveCall {
            function,
            graph,
            block: 0,
            targets,
            exit: exit(),
            returned,
        });
        for (&parameter, argument) in function.parameters.iter().zip(arguments) {
            self.define(&binary.instruction(parameter), argument)?;
        }
        tasks.push(Task::Enter(0));
        Ok(())
    }

    fn begin_call(&mut self, call: &Instruction, tasks: &mut Tasks<'b>) -> Result<()> {
        let callee = self.module.binary.function(call.operands[0])?;
        let arguments: Vec<_> =
            call.operands[1..].iter().map(|&id| self.value(id)).collect::<Result<_>>()?;
        let routine = self.calls.routines.get(&callee).cloned();
        if let Some(routine) = routine.filter(|routine| self.can_invoke(routine, &arguments)) {
            return self.invoke(call, routine, arguments);
        }
        let b = self.b;
        tasks.push(Task::Return(b.enter_call()));
        self.begin_function(callee, arguments, || b.begin_block(), tasks)
    }

    fn end_call(&mut self, site: InlinedCall) -> Result<()> {
        let position = site.position;
        self.b.leave_call(site);
        self.progress.move_to(position)?;
        match self.end_function()? {
            Some(result) => self.define(&self.module.binary.instruction(position), result),
            None => Ok(()),
        }
    }

    fn end_function(&mut self) -> Result<Option<Value<'b>>> {
        self.b.end();
        Ok(Some(match self.calls.active.pop().expect("an active call").returned {
            Returned::Once(ty, _) if self.module[ty] == TypeKind::Void => return Ok(None),
            _ if !self.b.is_reachable() => return Ok(None),
            Returned::Once(_, Some(value)) => value,
            Returned::Once(ty, None) => self.constant(ty, ConstantId::ZERO)?,
            Returned::Through(carrier) => self.read_carrier(&carrier)?,
        }))
    }

    fn enter(&mut self, block: usize, tasks: &mut Tasks<'b>) -> Result<()> {
        let call = self.calls.innermost();
        call.block = block;
        let (graph, start) = (call.graph.clone(), call.function.blocks[block].start);
        let node = &graph.nodes[block];
        if node.is_loop {
            self.open_joins(&node.joins[node.inner_joins..], tasks)?;
            let header = self.calls.innermost().function.blocks[block];
            self.progress.move_to(header.merge.unwrap_or(header.terminator))?;
            self.calls.innermost().targets[block].label = Some(self.b.begin_loop());
            self.marks.add(Marking::Loops, Mark::Loop, &[]);
            tasks.push(Task::End(Some(block)));
        }
        for (carrier, &phi) in
            self.calls.innermost().targets[block].phis.clone().iter().zip(&node.phis)
        {
            self.progress.move_to(phi)?;
            self.define(&self.module.binary.instruction(phi), self.read_carrier(carrier)?)?;
        }
        tasks.push(Task::Resume(block, start));
        Ok(())
    }

    /// Opens a region for each join, and has the join follow its end.
    pub(super) fn open_joins(&mut self, joins: &[usize], tasks: &mut Tasks<'b>) -> Result<()> {
        let b = self.b;
        joins.iter().rev().try_for_each(|&join| self.open_join(join, || b.begin_block(), tasks))
    }

    fn open_join(
        &mut self,
        join: usize,
        open: impl FnOnce() -> Label,
        tasks: &mut Tasks<'b>,
    ) -> Result<()> {
        self.declare_phis(join)?;
        self.calls.innermost().targets[join].label = Some(open());
        tasks.extend([Task::Enter(join), Task::End(Some(join))]);
        Ok(())
    }

    fn declare_phis(&mut self, block: usize) -> Result<()> {
        let graph = self.calls.innermost().graph.clone();
        let carrier =
            |&phi: &u32| self.carrier(self.result_type(&self.module.binary.instruction(phi))?);
        self.calls.innermost().targets[block].phis =
            graph.nodes[block].phis.iter().map(carrier).collect::<Result<_>>()?;
        Ok(())
    }

    fn resume(&mut self, block: usize, position: u32, tasks: &mut Tasks<'b>) -> Result<()> {
        let binary = &self.module.binary;
        let call = self.calls.innermost();
        call.block = block;
        let terminator = call.function.blocks[block].terminator;
        for inst in binary.instructions(position, terminator) {
            self.progress.move_to(inst.position)?;
            if inst.op == Op::FunctionCall {
                tasks.push(Task::Resume(block, inst.next()));
                return self.begin_call(&inst, tasks);
            }
            self.instruction(&inst)?;
            self.flush_result(&inst)?;
            self.mark_floats(&inst);
        }
        self.progress.move_to(terminator)?;
        self.terminate(block, &binary.instruction(terminator), tasks)
    }

    fn terminate(&mut self, from: usize, inst: &Instruction, tasks: &mut Tasks<'b>) -> Result<()> {
        let graph = self.calls.innermost().graph.clone();
        let joins = &graph.nodes[from].joins[..graph.nodes[from].inner_joins];
        if let (Op::BranchConditional, &[condition, yes, no, ..]) = (inst.op, inst.operands)
            && yes != no
        {
            let arms = [self.block(yes)?, self.block(no)?];
            return self.branch_conditional(from, self.boolean(condition)?, arms, joins, tasks);
        }
        if inst.op == Op::Switch {
            return self.switch(from, inst, joins, tasks);
        }
        self.open_joins(joins, tasks)?;
        match inst.op {
            Op::Branch => tasks.push(Task::Branch { from, to: self.block(inst.operands[0])? }),
            Op::BranchConditional => {
                tasks.push(Task::Branch { from, to: self.block(inst.operands[1])? })
            }
            Op::Return | Op::Unreachable => self.b.exit(self.calls.innermost().exit),
            Op::ReturnValue => self.return_value(self.value(inst.operands[0])?)?,
            Op::Kill | Op::TerminateInvocation => self.discard()?,
            Op::IgnoreIntersectionKHR | Op::TerminateRayKHR => self.end_any_hit(inst.op)?,
            Op::EmitMeshTasksEXT => self.emit_mesh_tasks(inst)?,
            op => return Err(support::refuse(op)),
        }
        Ok(())
    }

    pub(super) fn block(&mut self, label: Id) -> Result<usize> {
        self.module.binary.block(self.calls.innermost().function, label)
    }

    fn branch_conditional(
        &mut self,
        from: usize,
        condition: Expr<'b>,
        arms: [usize; 2],
        joins: &[usize],
        tasks: &mut Tasks<'b>,
    ) -> Result<()> {
        let b = self.b;
        let merge = self.calls.innermost().function.blocks[from].merge;
        let is_selection =
            merge.is_some_and(|at| self.module.binary.instruction(at).op == Op::SelectionMerge);
        let [yes, no] = arms.map(|to| Task::Branch { from, to });
        let is_yes_doomed = self.goes_on_after(arms[0], arms[1]);
        if is_yes_doomed || self.goes_on_after(arms[1], arms[0]) {
            let (doomed, other, condition) =
                if is_yes_doomed { (yes, no, condition) } else { (no, yes, !condition) };
            self.open_joins(joins, tasks)?;
            tasks.extend([other, Task::EndDoom, doomed, Task::Doom(condition)]);
            return Ok(());
        }
        if let (true, [first, outer @ ..]) = (is_selection, joins) {
            self.open_joins(outer, tasks)?;
            self.open_join(*first, || b.begin_if(condition), tasks)?;
            tasks.extend([no, Task::Else, yes]);
            return Ok(());
        }
        // The side that leaves goes into the `if`, and the other follows it.
        self.open_joins(joins, tasks)?;
        let depths = arms
            .map(|to| self.calls.innermost().targets[to].label.map_or(usize::MAX, Label::depth));
        tasks.extend(match depths[0] <= depths[1] {
            true => [no, Task::End(None), yes, Task::If(condition)],
            false => [yes, Task::End(None), no, Task::If(!condition)],
        });
        Ok(())
    }

    /// Whether the lanes that branch to `block` discard there, and then go on to `other` as helpers.
    pub(super) fn goes_on_after(&mut self, block: usize, other: usize) -> bool {
        let has_helpers = self.discards.is_some();
        let nodes = &self.calls.innermost().graph.nodes;
        has_helpers && nodes[block].is_doomed && !nodes[block].is_join && !nodes[other].is_doomed
    }

    fn return_value(&mut self, value: Value<'b>) -> Result<()> {
        match &mut self.calls.innermost().returned {
            Returned::Once(_, result) => *result = Some(value),
            Returned::Through(carrier) => {
                let carrier = carrier.clone();
                self.write_carrier(&carrier, value)?;
            }
        }
        self.b.exit(self.calls.innermost().exit);
        Ok(())
    }

    fn branch(&mut self, from: usize, to: usize, tasks: &mut Tasks<'b>) -> Result<()> {
        let call = self.calls.innermost();
        call.block = from;
        let (graph, source, label) =
            (call.graph.clone(), call.function.blocks[from], call.targets[to].label);
        self.progress.move_to(source.terminator)?;
        if !graph.is_forward(from, to) {
            self.release_abandoned_lanes();
        }
        if label.is_none() {
            if graph.nodes[to].is_join || !graph.is_forward(from, to) {
                return Err(invalid!("this branch breaks the rules of structured control flow"));
            }
            self.declare_phis(to)?;
        }
        for (carrier, &phi) in
            self.calls.innermost().targets[to].phis.clone().iter().zip(&graph.nodes[to].phis)
        {
            self.progress.move_to(phi)?;
            let input = graph.phi_input(&self.module.binary.instruction(phi), source.label);
            let input =
                input.ok_or_else(|| invalid!("it has no value for block %{}", source.label))?;
            self.write_carrier(carrier, self.value(input)?)?;
        }
        match label {
            Some(label) => self.b.exit(label),
            None => tasks.push(Task::Enter(to)),
        }
        Ok(())
    }
}
