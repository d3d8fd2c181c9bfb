//! Walks blocks and calls, and opens and closes the regions that the flow graph asks for.

use std::collections::BTreeMap;
use std::rc::Rc;

use rspirv::spirv::Op;

use super::flow_graph::FlowGraph;
use super::limits::TranslationProgress;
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
    /// Innermost last.
    active: Vec<ActiveCall<'b>>,
}

/// A call that is being inlined.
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
enum Task<'b> {
    Enter(usize),
    /// Goes on with a block from this position.
    Resume(usize, u32),
    Branch {
        from: usize,
        to: usize,
    },
    /// Opens an `if` on this condition.
    If(Expr<'b>),
    Else,
    /// Opens an `if` whose arm can only end in a discard.
    Doom(Expr<'b>),
    EndDoom,
    /// Ends the innermost region, which is the way to this block if there is one.
    End(Option<usize>),
    /// Ends this call.
    Return(InlinedCall),
}

type Tasks<'b> = Vec<Task<'b>>;

impl<'b> Calls<'b> {
    pub fn new(module: &Module) -> Self {
        Self { graphs: vec![None; module.binary.functions.len()], active: Vec::new() }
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
    /// Translates the entry point's function, whose returns leave `exit`.
    pub(super) fn run(&mut self, function: usize, exit: Label) -> Result<()> {
        let mut tasks = Tasks::new();
        self.begin_function(function, Vec::new(), || exit, &mut tasks)?;
        while let Some(task) = tasks.pop() {
            match task {
                Task::If(condition) => _ = self.b.begin_if(condition),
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
                Task::Enter(block) => self.enter(block, &mut tasks)?,
                Task::Resume(block, position) => self.resume(block, position, &mut tasks)?,
                Task::Branch { from, to } => self.branch(from, to, &mut tasks)?,
            }
        }
        Ok(())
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
        let arguments =
            call.operands[1..].iter().map(|&id| self.value(id)).collect::<Result<_>>()?;
        let b = self.b;
        tasks.push(Task::Return(b.enter_call()));
        self.begin_function(callee, arguments, || b.begin_block(), tasks)
    }

    fn end_call(&mut self, site: InlinedCall) -> Result<()> {
        let position = site.position;
        self.b.leave_call(site);
        self.progress.move_to(position)?;
        self.b.end();
        let result = match self.calls.active.pop().expect("an active call").returned {
            Returned::Once(ty, _) if self.module[ty] == TypeKind::Void => return Ok(()),
            _ if !self.b.is_reachable() => return Ok(()),
            Returned::Once(_, Some(value)) => value,
            Returned::Once(ty, None) => self.constant(ty, ConstantId::ZERO)?,
            Returned::Through(carrier) => self.read_carrier(&carrier)?,
        };
        self.define(&self.module.binary.instruction(position), result)
    }

    fn enter(&mut self, block: usize, tasks: &mut Tasks<'b>) -> Result<()> {
        let call = self.calls.innermost();
        call.block = block;
        let (graph, start) = (call.graph.clone(), call.function.blocks[block].start);
        let node = &graph.nodes[block];
        if node.is_loop {
            self.open_joins(&node.joins[node.inner_joins..], tasks)?;
            self.calls.innermost().targets[block].label = Some(self.b.begin_loop());
            let header = self.calls.innermost().function.blocks[block];
            self.progress.move_to(header.merge.unwrap_or(header.terminator))?;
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
    fn open_joins(&mut self, joins: &[usize], tasks: &mut Tasks<'b>) -> Result<()> {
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
        self.open_joins(joins, tasks)?;
        match inst.op {
            Op::Branch => tasks.push(Task::Branch { from, to: self.block(inst.operands[0])? }),
            Op::BranchConditional => {
                tasks.push(Task::Branch { from, to: self.block(inst.operands[1])? })
            }
            Op::Switch => self.switch(from, inst, tasks)?,
            Op::Return | Op::Unreachable => self.b.exit(self.calls.innermost().exit),
            Op::ReturnValue => self.return_value(self.value(inst.operands[0])?)?,
            Op::Kill | Op::TerminateInvocation => self.discard()?,
            op => return Err(support::refuse(op)),
        }
        Ok(())
    }

    fn block(&mut self, label: Id) -> Result<usize> {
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
    fn goes_on_after(&mut self, block: usize, other: usize) -> bool {
        let has_helpers = self.discards.is_some();
        let nodes = &self.calls.innermost().graph.nodes;
        has_helpers && nodes[block].is_doomed && !nodes[block].is_join && !nodes[other].is_doomed
    }

    /// A run of `if`s that each end in an exit, then the default.
    fn switch(&mut self, from: usize, inst: &Instruction, tasks: &mut Tasks<'b>) -> Result<()> {
        let (selector, default) = (self.integer(inst.operands[0])?, self.block(inst.operands[1])?);
        let mut conditions = BTreeMap::new();
        for (literal, label) in self.module.binary.cases(inst) {
            self.progress.spend(1)?;
            let condition = conditions.entry(self.block(label)?).or_insert(self.b.bool(false));
            *condition = *condition | selector.eq(literal);
        }
        conditions.remove(&default);
        tasks.push(Task::Branch { from, to: default });
        for (&to, &condition) in conditions.iter().rev() {
            let case = Task::Branch { from, to };
            tasks.extend(match self.goes_on_after(to, default) {
                true => [Task::EndDoom, case, Task::Doom(condition)],
                false => [Task::End(None), case, Task::If(condition)],
            });
        }
        Ok(())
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
            let pairs = self.module.binary.instruction(phi).operands;
            // Comparing labels is far cheaper than a step.
            self.progress.spend(pairs.len() / 64)?;
            let pair = pairs.chunks(2).find(|pair| pair[1] == source.label);
            let pair =
                pair.ok_or_else(|| invalid!("it has no value for block %{}", source.label))?;
            self.write_carrier(carrier, self.value(pair[0])?)?;
        }
        match label {
            Some(label) => self.b.exit(label),
            None => tasks.push(Task::Enter(to)),
        }
        Ok(())
    }
}
