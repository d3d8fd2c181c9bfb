//! Scalar, structured SSA that describes one invocation.
//!
//! A [`Function`] is a flat list of instructions, and a [`Value`] is the index of the one that makes
//! it. Markers bracket the regions of the control-flow tree, so no pass needs recursion:
//!
//! ```text
//! block … end          an exit to it goes to its end, whose phis take the exit's operands
//! if c … else … end    the same, with two arms
//! loop … end           an exit to it starts the next iteration; its phis follow the marker
//! routine … end        runs only when it is invoked; its phis, the parameters, follow the marker
//! ```
//!
//! Invocations that part ways meet again at the `end` that they exit to. Every operation is defined
//! for every input, and every access is checked, so inactive lanes may compute whatever they like.
//! Build code with [`Builder`]; [`verify`] lists the invariants.

#![forbid(unsafe_code)]

mod address;
pub mod analysis;
mod builder;
pub mod evaluate;
mod expr;
mod ids;
pub mod image;
#[cfg(test)]
pub mod interpret;
pub mod marks;
pub mod maths;
mod op;
pub mod passes;
mod print;
mod regions;
mod simplify;
mod verify;
mod writer;

use std::ops::Index;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use address::Address;
pub use builder::{Builder, Pointer, Variable};
pub use expr::Expr;
pub use ids::{CallId, TableId};
pub use op::*;
pub use regions::Regions;
pub use verify::verify;
pub use writer::Label;

/// The code of one invocation. Instruction 0 is a `block` around all the others.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Function {
    /// In program order.
    pub instructions: Vec<Instruction>,
    /// Invocations in a workgroup.
    pub invocations: u32,
    /// How many more workgroups along x it does the work of, each time that it runs.
    pub extra_groups: u32,
    /// How many more of the shader's invocations each of its own runs, in turn.
    pub extra_invocations: u32,
    /// The subgroup size, if the code can observe it. Otherwise any vector width will do.
    pub subgroup_size: Option<u32>,
    /// The size of workgroup memory.
    pub shared_bytes: u32,
    /// Constant data, named by [`Input::Table`].
    pub tables: Vec<Vec<u8>>,
    /// The calls that were inlined, for a debugger's backtrace.
    pub inlined_calls: Vec<InlinedCall>,
}

/// Where a call stood: its position, and the call that it was part of.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct InlinedCall {
    pub position: u32,
    pub call: CallId,
}

/// An operation with its operands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Instruction {
    /// What it does.
    pub op: Op,
    /// The type of its result.
    pub ty: Type,
    /// Its operands, as [`Op`] describes them.
    pub args: Args,
    /// Where it came from, in terms that the producer of the function chooses.
    pub position: u32,
    /// The innermost call that it is part of.
    pub call: CallId,
}

/// A list of operands.
pub type Args = SmallVec<[Value; 4]>;

/// An instruction, or its result.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Value(u32);

impl Value {
    /// The region around the whole function.
    pub const ROOT: Self = Self(0);

    /// The instruction at this index.
    pub fn at(index: usize) -> Self {
        Self(index as u32)
    }

    /// Its index, for dense tables.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Index<Value> for Function {
    type Output = Instruction;

    fn index(&self, value: Value) -> &Instruction {
        &self.instructions[value.index()]
    }
}

impl Function {
    /// The instructions in program order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Value, &Instruction)> {
        self.instructions.iter().enumerate().map(|(index, inst)| (Value::at(index), inst))
    }

    /// The bits of `value`, if it is a constant.
    pub fn constant(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The first word of `value`, if that is a call and the word a constant.
    pub fn call_kind(&self, value: Value) -> Option<u32> {
        let first = self[value].args.first().filter(|_| self[value].op == Op::Call)?;
        self.constant(*first).map(|word| word as u32)
    }

    /// How often each value is an operand.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut uses = vec![0; self.instructions.len()];
        let users = self.instructions.iter().filter(|inst| !matches!(inst.op, Op::Mark(..)));
        users.flat_map(|inst| &inst.args).for_each(|arg| uses[arg.index()] += 1);
        uses
    }

    pub fn has_routines(&self) -> bool {
        self.instructions.iter().any(|inst| inst.op == Op::Routine)
    }

    /// Whether the arm after the marker `arm` is only arithmetic and an exit, which cost at most `limit`.
    pub fn is_cheap_arm(&self, arm: Value, limit: u32) -> bool {
        const BLEND_COST: u32 = 6;
        self.cheap_exit(arm, limit, BLEND_COST).is_some()
    }

    /// Where the code after `start` exits to, if it is only arithmetic that costs at most `limit`,
    /// with `blend_cost` for each value that the exit passes.
    pub fn cheap_exit(&self, start: Value, limit: u32, blend_cost: u32) -> Option<Value> {
        const DOUBLE_COST: u32 = 2;
        let mut cost = 0;
        for inst in &self.instructions[start.index() + 1..] {
            match inst.op {
                Op::Exit(target) => {
                    return (cost + blend_cost * inst.args.len() as u32 <= limit).then_some(target);
                }
                Op::Phi => {}
                op if op.is_pure() && op.memory().is_none() && cost <= limit => {
                    cost += op.cost() * if inst.ty == Type::F64 { DOUBLE_COST } else { 1 }
                }
                _ => break,
            }
        }
        None
    }

    /// The phis that follow a `loop`, `routine` or `end` marker.
    pub fn phis(&self, marker: Value) -> impl Iterator<Item = Value> {
        (marker.index() + 1..self.instructions.len())
            .map(Value::at)
            .take_while(|&value| self[value].op == Op::Phi)
    }
}
