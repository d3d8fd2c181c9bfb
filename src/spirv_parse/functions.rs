//! Functions, their blocks, and the call graph.

use std::ops::Range;

use rspirv::spirv::Op;

use super::instruction::decode_number;
use super::{Binary, Error, Id, Instruction, Problem, invalid};

/// A function. It has no blocks if it is only declared.
#[derive(Debug, Default)]
pub struct Function {
    pub id: Id,
    pub position: u32,
    /// The positions of its `OpFunctionParameter`s.
    pub parameters: Vec<u32>,
    /// The entry block comes first.
    pub blocks: Vec<Block>,
    /// The [`Binary::index`] of each id that it defines, starting with its own.
    pub indices: Range<usize>,
    /// The positions of its `OpFunctionCall`s.
    pub calls: Vec<u32>,
    /// The ids from outside functions that it uses, in ascending order.
    pub uses: Vec<Id>,
}

/// A basic block, as positions of instructions.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub label: Id,
    /// The first instruction after the label.
    pub start: u32,
    /// The position of its `OpSelectionMerge` or `OpLoopMerge`.
    pub merge: Option<u32>,
    pub terminator: u32,
}

/// Gathers functions from a module's instructions, and checks that each stands where it may.
#[derive(Default)]
pub(super) struct FunctionReader {
    done: Vec<Function>,
    function: Option<Function>,
    block: Option<Block>,
}

impl FunctionReader {
    /// Notes an operand, which `is_declaration` if it is defined before the first function.
    pub fn note_use(&mut self, id: Id, is_declaration: bool) {
        if let (true, Some(function)) = (is_declaration, &mut self.function) {
            function.uses.push(id);
        }
    }

    /// Reads the next instruction. `index` is the one that its result will get.
    pub fn read(&mut self, inst: &Instruction, index: usize) -> Result<(), Problem> {
        if matches!(inst.op, Op::Nop | Op::Line | Op::NoLine) {
            return Ok(());
        }
        let Some(function) = &mut self.function else { return self.read_outside(inst, index) };
        match (inst.op, &mut self.block) {
            (Op::Function, _) => return Err(invalid!("the function before has no OpFunctionEnd")),
            (Op::FunctionParameter, None) if function.blocks.is_empty() => {
                function.parameters.push(inst.position);
            }
            (Op::Label, None) => {
                let start = inst.next();
                self.block = Some(Block { label: inst.result, start, merge: None, terminator: 0 });
            }
            (Op::FunctionEnd, None) => {
                function.indices.end = index;
                function.uses.sort_unstable();
                function.uses.dedup();
                self.done.extend(self.function.take());
            }
            (Op::ExtInst, None) => {}
            (_, None) => return Err(invalid!("it is not in a block")),
            (Op::Label | Op::FunctionEnd, Some(_)) => {
                return Err(invalid!("the block before has no terminator"));
            }
            (Op::SelectionMerge | Op::LoopMerge, Some(block)) => block.merge = Some(inst.position),
            (Op::FunctionCall, _) => function.calls.push(inst.position),
            (op, Some(block)) if is_terminator(op) => {
                function.blocks.push(Block { terminator: inst.position, ..*block });
                self.block = None;
            }
            (op, _) if is_declaration(op) || op == Op::FunctionParameter => {
                return Err(invalid!("it cannot stand in a block"));
            }
            _ => {}
        }
        Ok(())
    }

    fn read_outside(&mut self, inst: &Instruction, index: usize) -> Result<(), Problem> {
        match inst.op {
            Op::Function => {
                let (id, position, indices) = (inst.result, inst.position, index..index);
                self.function = Some(Function { id, position, indices, ..Function::default() });
                Ok(())
            }
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => Ok(()),
            _ if !self.done.is_empty() => Err(invalid!("it stands between functions")),
            op if is_declaration(op) => Ok(()),
            Op::Variable | Op::UntypedVariableKHR | Op::Undef => Ok(()),
            _ => Err(invalid!("it is not in a function")),
        }
    }

    pub fn finish(self) -> Result<Vec<Function>, Problem> {
        match self.function {
            Some(_) => Err(invalid!("the module is truncated: it ends inside a function")),
            None => Ok(self.done),
        }
    }
}

pub(super) fn is_terminator(op: Op) -> bool {
    use Op::*;
    matches!(op, Branch | BranchConditional | Switch | Return | ReturnValue | Unreachable)
        || matches!(op, Kill | TerminateInvocation | EmitMeshTasksEXT)
        || matches!(op, IgnoreIntersectionKHR | TerminateRayKHR)
}

/// Whether it may stand only before the first function.
fn is_declaration(op: Op) -> bool {
    use Op::*;
    op.is_type()
        || op.is_constant()
        || op.is_annotation()
        || op.is_debug()
        || matches!(op, Capability | Extension | ExtInstImport | MemoryModel | EntryPoint)
        || matches!(op, ExecutionMode | ExecutionModeId)
}

impl Binary {
    /// The index in [`Binary::functions`] of the function `id`.
    pub fn function(&self, id: Id) -> Result<usize, Problem> {
        let find = |index| self.functions.binary_search_by_key(&index, |f| f.indices.start).ok();
        self.index(id).and_then(find).ok_or_else(|| invalid!("%{id} is not a function"))
    }

    /// The index in `function.blocks` of the block `label`.
    pub fn block(&self, function: &Function, label: Id) -> Result<usize, Problem> {
        let found =
            function.blocks.binary_search_by_key(&self.index(label), |b| self.index(b.label));
        found.map_err(|_| invalid!("%{label} is not a block of this function"))
    }

    /// The literals of an `OpSwitch`, each with its label.
    pub fn cases<'a>(&self, switch: &Instruction<'a>) -> impl Iterator<Item = (u64, Id)> + use<'a> {
        let words = self.case_words(switch);
        let cases = switch.operands[2..].chunks_exact(words + 1);
        cases.map(move |case| (decode_number(&case[..words]), case[words]))
    }

    /// The function at index `root`, and all that it calls, directly or not.
    pub fn reachable_functions(&self, root: usize) -> Vec<&Function> {
        let mut seen = vec![false; self.functions.len()];
        let mut pending = vec![root];
        let mut found = Vec::new();
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut seen[index], true) {
                let function = &self.functions[index];
                pending.extend(function.calls.iter().filter_map(|&call| self.callee(call).ok()));
                found.push(function);
            }
        }
        found
    }

    fn callee(&self, call: u32) -> Result<usize, Problem> {
        self.function(self.instruction(call).operands[0])
    }

    /// Refuses recursion, by a depth-first search.
    pub(super) fn check_calls(&self) -> Result<(), Error> {
        #[derive(Clone, Copy, PartialEq)]
        enum State {
            New,
            OnPath,
            Done,
        }
        let mut states = vec![State::New; self.functions.len()];
        let mut path = Vec::new();
        for root in 0..self.functions.len() {
            path.push((root, self.functions[root].calls.iter()));
            while let Some((caller, calls)) = path.last_mut() {
                let Some(&call) = calls.next() else {
                    states[*caller] = State::Done;
                    path.pop();
                    continue;
                };
                states[*caller] = State::OnPath;
                let callee = self.callee(call).map_err(|problem| self.error(call, problem))?;
                match states[callee] {
                    State::New => path.push((callee, self.functions[callee].calls.iter())),
                    State::Done => {}
                    State::OnPath => {
                        let name = self.label(self.functions[callee].id);
                        let problem = invalid!("{name} is recursive, which shaders may not be");
                        return Err(self.error(call, problem));
                    }
                }
            }
        }
        Ok(())
    }
}
