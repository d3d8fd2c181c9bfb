//! Decides which functions stay functions, rather than being inlined at each call.
//!
//! It goes by the module alone, so the choice, and with it the bits of results, is the same with
//! checks and without. No function that could be kept adds more than a constant to the code by being
//! inlined, so the IR is linear in the size of the module.

use rspirv::spirv::{Op, Scope, StorageClass};

use super::Translator;
use crate::spirv_parse::{Binary, Function, Instruction, TypeKind};

/// Sizes are in quarters of a scalar operation, which is what it counts to move a scalar.
const OPERATION: u64 = 4;
/// From the fastest code to the smallest. The first that keeps the whole within its budget is taken.
const POLICIES: [Policy; 3] = [
    Policy { min_size: 256 * OPERATION, max_growth: 4096 * OPERATION },
    Policy { min_size: 128 * OPERATION, max_growth: 1024 * OPERATION },
    Policy { min_size: 32 * OPERATION, max_growth: 128 * OPERATION },
];
/// The budget is this, and `BUDGET_FACTOR` times the size of the functions as they are written.
const BASE_BUDGET: u64 = 32_768 * OPERATION;
const BUDGET_FACTOR: u64 = 4;
const CALL_SIZE: u64 = 16 * OPERATION;

/// A function that becomes a routine.
pub struct Kept {
    /// Its index in the module.
    pub index: usize,
    /// The position of one call of it.
    pub call: u32,
    /// Whether it, or anything that it calls, names a `Private` variable.
    pub uses_private: bool,
}

struct Policy {
    /// A smaller function is inlined everywhere: a call would cost too much beside its work.
    min_size: u64,
    /// So is one whose copies, less one, come to no more than this.
    max_growth: u64,
}

#[derive(Clone, Default)]
struct Node {
    /// The position of each call of it.
    calls: Vec<u32>,
    /// How often it would be inlined, if each caller that can be kept were.
    copies: u64,
    /// That of its own instructions.
    size: u64,
    has_barrier: bool,
    can_be_kept: bool,
    uses_private: bool,
}

impl Translator<'_> {
    /// The functions to keep, of those that the function `root` reaches. Callees come first.
    pub(super) fn kept_functions(&self, root: usize) -> Vec<Kept> {
        let binary = &self.module.binary;
        let mut nodes = vec![Node::default(); binary.functions.len()];
        let order = callees_first(binary, [root]);
        for (call, callee) in order.iter().flat_map(|&index| callees(binary, index)) {
            nodes[callee].calls.push(call);
        }
        if nodes.iter().all(|node| node.calls.len() < 2) {
            return Vec::new();
        }
        order.iter().for_each(|&index| self.survey(index, &mut nodes));
        nodes[root].copies = 1;
        for &index in order.iter().rev() {
            let copies = if nodes[index].can_be_kept { 1 } else { nodes[index].copies };
            for (_, callee) in callees(binary, index) {
                nodes[callee].copies = nodes[callee].copies.saturating_add(copies);
            }
        }

        let budget = BASE_BUDGET + BUDGET_FACTOR * nodes.iter().map(|node| node.size).sum::<u64>();
        let mut kept = Vec::new();
        for policy in POLICIES {
            let total;
            (kept, total) = policy.apply(binary, &order, &nodes);
            if total <= budget {
                break;
            }
        }
        kept
    }

    /// Fills in what the function's own instructions say, once that is done for its callees.
    fn survey(&self, index: usize, nodes: &mut [Node]) {
        let binary = &self.module.binary;
        let function = &binary.functions[index];
        let is_private = |&id| {
            let is_private = |it: Instruction| it.operands[0] == StorageClass::Private as u32;
            binary.definition(id).filter(|it| it.op == Op::Variable).is_some_and(is_private)
        };
        let below = || callees(binary, index).map(|(_, callee)| &nodes[callee]);
        let uses_private = function.uses.iter().any(is_private) || below().any(|n| n.uses_private);
        let has_barrier = body(binary, function).any(|inst| self.is_workgroup_barrier(&inst))
            || below().any(|node| node.has_barrier);
        let takes_all =
            function.parameters.iter().all(|&at| self.can_pass(&binary.instruction(at)));
        let node = &mut nodes[index];
        node.size = body(binary, function).map(|inst| self.size_of(&inst)).sum();
        (node.uses_private, node.has_barrier) = (uses_private, has_barrier);
        node.can_be_kept = takes_all && !has_barrier;
    }

    fn is_workgroup_barrier(&self, inst: &Instruction) -> bool {
        inst.op == Op::ControlBarrier && self.scope(inst.operands[0]).ok() != Some(Scope::Subgroup)
    }

    fn can_pass(&self, parameter: &Instruction) -> bool {
        use StorageClass::*;
        self.result_type(parameter).is_ok_and(|ty| match self.module[ty] {
            TypeKind::Pointer { class, .. } => matches!(
                class,
                Function
                    | Private
                    | UniformConstant
                    | StorageBuffer
                    | Workgroup
                    | PhysicalStorageBuffer
            ),
            _ => true,
        })
    }

    /// A rough measure of the code that an instruction becomes.
    fn size_of(&self, inst: &Instruction) -> u64 {
        use Op::*;
        let result = self.result_type(inst).ok().map(|ty| &self.types[ty]);
        let scalars = result.filter(|it| !it.is_large()).map_or(1, |it| it.scalars.max(1));
        match inst.op {
            _ if self.module.binary.is_non_semantic(inst) => 0,
            Nop | Line | NoLine => 0,
            Variable | AccessChain | InBoundsAccessChain => 1,
            Load | Phi | CopyObject | CopyLogical | Bitcast | Undef | FunctionCall => scalars,
            CompositeConstruct | CompositeExtract | CompositeInsert | VectorShuffle => scalars,
            Switch => inst.operands.len() as u64,
            ExtInst | Dot | MatrixTimesVector | VectorTimesMatrix | MatrixTimesMatrix => {
                4 * OPERATION * scalars
            }
            op if super::images::Form::of(op).is_some() => 60 * OPERATION,
            _ if result.is_none() => 1,
            _ => OPERATION * scalars,
        }
    }
}

impl Policy {
    /// The functions that it keeps, and the size of all the code then. `order` ends with the root.
    fn apply(&self, binary: &Binary, order: &[usize], nodes: &[Node]) -> (Vec<Kept>, u64) {
        // What a call of each function adds to its caller.
        let mut added = vec![0; nodes.len()];
        let (mut kept, mut in_routines, mut size) = (Vec::new(), 0u64, 0);
        for &index in order {
            let node = &nodes[index];
            let calls = callees(binary, index).map(|(_, callee)| added[callee]);
            size = calls.fold(node.size, u64::saturating_add);
            added[index] = size;
            let growth = size.saturating_mul(node.copies - 1);
            if node.can_be_kept && size > self.min_size && growth > self.max_growth {
                kept.push(Kept { index, call: node.calls[0], uses_private: node.uses_private });
                (added[index], in_routines) = (CALL_SIZE, in_routines.saturating_add(size));
            }
        }
        (kept, in_routines.saturating_add(size))
    }
}

/// The instructions of a function's blocks.
pub fn body<'b>(binary: &'b Binary, function: &Function) -> impl Iterator<Item = Instruction<'b>> {
    let blocks = function.blocks.iter();
    blocks.flat_map(|block| binary.instructions(block.start, block.terminator + 1))
}

/// The position of each call in a function, with the index of its callee.
pub fn callees(binary: &Binary, index: usize) -> impl Iterator<Item = (u32, usize)> {
    let callee = |&call| Some((call, binary.function(binary.instruction(call).operands[0]).ok()?));
    binary.functions[index].calls.iter().filter_map(callee)
}

/// The functions that `roots` reach, each after all that it calls.
pub fn callees_first(binary: &Binary, roots: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let (mut order, mut path) = (Vec::new(), Vec::new());
    let mut seen = vec![false; binary.functions.len()];
    let mut visit = |index: usize| {
        (!std::mem::replace(&mut seen[index], true)).then(|| (index, callees(binary, index)))
    };
    for root in roots {
        path.extend(visit(root));
        while let Some((index, rest)) = path.last_mut() {
            match rest.next() {
                Some((_, callee)) => path.extend(visit(callee)),
                None => {
                    order.push(*index);
                    path.pop();
                }
            }
        }
    }
    order
}
