//! Notes that the translator leaves for `check`, which removes them all after optimisation.
//!
//! The optimiser looks through them: they cost nothing, are no use of a value, and do not keep an
//! `if` from becoming selects. So a shader fuses the same products, and gives the same bits, with
//! them and without.

use serde::{Deserialize, Serialize};

use super::{Address, Builder, Expr, Function, Instruction, Op, Pointer, Space, Type, Value};

/// Which marks the translator leaves. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Marking {
    #[default]
    Nothing,
    Prints,
    Loops,
    /// All but [`Mark::Float`].
    Faults,
    Floats,
}

/// What an [`Op::Mark`] says. Operands are in parentheses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Mark {
    /// (whether it is a helper, the four words that identify an invocation): the shader starts.
    Begin,
    /// The invocation becomes a helper.
    Demote,
    /// The invocation has ended, though its lane goes on as a helper.
    Terminate,
    /// (each subscript's index and length, then an address unless the reach is `Variable`): the
    /// instruction at this position accesses `bytes` from there.
    Access {
        subscripts: u8,
        bytes: u32,
        reach: Reach,
    },
    /// (local): it counts as never written.
    Unwritten,
    /// (value): it was read from private or workgroup memory.
    Read,
    /// (value): it is the result of float arithmetic.
    Float,
    /// (whether the fragment has passed its tests, its four components): it goes to this attachment.
    Color(u8),
    SubgroupBarrier,
    /// Earlier accesses are published to whoever sees a later atomic.
    Release,
    /// Stands first in a loop of the shader's.
    Loop,
    /// (the `I32` words of its arguments): `DebugPrintf`.
    Print,
    /// (whether it has happened, then any number with its limit)
    Ray(RayFault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RayFault {
    /// Of its origin or its direction.
    NotFinite,
    Interval,
    TableIndex,
    Recursion,
}

impl Mark {
    pub fn changes_invocation(self) -> bool {
        matches!(self, Self::Begin | Self::Demote | Self::Terminate)
    }

    /// Whether it goes when nothing else needs its value.
    pub fn is_weak(self) -> bool {
        matches!(self, Self::Read | Self::Float)
    }
}

/// How an access finds its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reach {
    /// Its subscripts alone decide whether it is inside.
    Variable,
    Workgroup,
    /// Through a descriptor, or the push constants.
    Descriptor {
        is_uniform: bool,
    },
    DeviceAddress,
    /// Through the binding of a vertex buffer.
    Attribute,
}

impl Reach {
    pub fn is_in_device_memory(self) -> bool {
        !matches!(self, Self::Variable | Self::Workgroup)
    }
}

/// The conditions of the `if`s that a mark stood in before they became selects. They are its last
/// operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Guards {
    count: u8,
    /// A bit for each that must be false.
    negated: u16,
}

impl Guards {
    pub(super) fn has_room(self) -> bool {
        u32::from(self.count) < u16::BITS
    }

    /// A mark's own operands, and each condition with the value that it must have.
    pub fn split(self, args: &[Value]) -> (&[Value], impl Iterator<Item = (Value, bool)>) {
        let (own, conditions) = args.split_at(args.len() - usize::from(self.count));
        (own, conditions.iter().zip(0..).map(move |(&c, bit)| (c, self.negated >> bit & 1 == 0)))
    }
}

/// A value that SPIR-V may leave undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Suspect {
    /// The zero in a variable that was never written. No two are the same value.
    Unwritten,
    /// (quotient or remainder, divisor)
    Division,
    /// (result, count)
    Shift,
    /// (result, the number of the lane that it came from)
    Shuffle,
    /// (result, 0): an invocation of the quad may be missing.
    Derivative,
}

impl Suspect {
    /// Whether a result of type `ty` is defined when the second operand has these bits.
    pub(super) fn is_harmless(self, ty: Type, bits: u64) -> bool {
        match self {
            Self::Division => bits != 0,
            Self::Shift => bits < ty.bits().into(),
            Self::Unwritten | Self::Shuffle | Self::Derivative => false,
        }
    }
}

impl Instruction {
    /// If this is a mark, limits it to where `condition` has the value `holds`. Returns whether
    /// this may be done again.
    pub(super) fn guard(&mut self, condition: Value, holds: bool) -> bool {
        let Op::Mark(_, guards) = &mut self.op else { return true };
        guards.negated |= u16::from(!holds) << guards.count;
        guards.count += 1;
        self.args.push(condition);
        guards.has_room()
    }
}

impl Builder {
    pub fn mark(&self, mark: Mark, args: &[Expr]) {
        self.push(Op::Mark(mark, Guards::default()), Type::Void, args);
    }

    /// Adds a [`Mark::Access`].
    pub fn mark_access<'b>(
        &'b self,
        subscripts: &[[Expr<'b>; 2]],
        (pointer, bytes): (&Pointer<'b>, u32),
        reach: Reach,
    ) {
        let subscripts = &subscripts[subscripts.len().saturating_sub(u8::MAX.into())..];
        let mut args = subscripts.as_flattened().to_vec();
        if reach != Reach::Variable {
            let Address { offset, terms, .. } = pointer.address();
            args.extend([pointer.base(), pointer.size(), self.u32(*offset)]);
            args.extend(terms.iter().flat_map(|&(at, stride)| [self.expr(at), self.u32(stride)]));
        }
        self.mark(Mark::Access { subscripts: subscripts.len() as u8, bytes, reach }, &args);
    }
}

impl Function {
    pub fn has_marks(&self) -> bool {
        self.instructions.iter().any(|inst| matches!(inst.op, Op::Mark(..)))
    }

    /// The address that the operands of a [`Mark::Access`] end with.
    pub fn marked_address(&self, operands: &[Value]) -> Address {
        Address::from_operands(self, Space::Buffer, operands)
    }
}
