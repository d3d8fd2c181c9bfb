//! Integer steps on words and longs, in general registers.

use super::Emitter;
use super::assembler::{Arithmetic, Condition, Memory, RAX, RCX, RDX};
use crate::ir::Compare;
use crate::translate::quick::steps::{Operation, Register, Width};

impl Emitter {
    /// Operands that have just come from a vector register, as floats do, are best left there.
    pub(super) fn suits_scalars(
        &self,
        operation: Operation,
        to: Register,
        from: [Register; 3],
    ) -> bool {
        use Operation::*;
        let operands = || from.into_iter().filter(|&it| it != Register::NONE);
        match operation {
            _ if self.width(to) == Width::Vector => false,
            UDiv | Join => true,
            _ if operands().any(|it| self.width(it) == Width::Long) => true,
            _ if operands().any(|it| self.allocator.is_unsaved(it)) => false,
            Compare(compare) => !compare.is_float(),
            _ => matches!(
                operation,
                Add | Sub
                    | Mul
                    | And
                    | Or
                    | Xor
                    | Shl
                    | LShr
                    | AShr
                    | UMin
                    | UMax
                    | SMin
                    | SMax
                    | Select
            ),
        }
    }

    pub(super) fn compute_scalar(
        &mut self,
        operation: Operation,
        to: Register,
        from: [Register; 3],
    ) {
        let [a, b, c] = from.map(|it| (it != Register::NONE).then(|| self.home(it)));
        let is_long = operation != Operation::Low && self.width(from[0]) == Width::Long;
        self.asm.load(is_long, RAX, a.expect("an operand"));
        if let Some(b) = b {
            self.combine(operation, is_long, b, c);
        }
        self.define_scalar(to);
    }

    /// The first operand and the result are in `rax`.
    fn combine(&mut self, operation: Operation, is_long: bool, b: Memory, c: Option<Memory>) {
        use Operation::*;
        let asm = &mut self.asm;
        match operation {
            Add => asm.arithmetic(Arithmetic::Add, is_long, RAX, b),
            Sub => asm.arithmetic(Arithmetic::Sub, is_long, RAX, b),
            And => asm.arithmetic(Arithmetic::And, is_long, RAX, b),
            Or => asm.arithmetic(Arithmetic::Or, is_long, RAX, b),
            Xor => asm.arithmetic(Arithmetic::Xor, is_long, RAX, b),
            Mul => asm.general(is_long, &[0x0F, 0xAF], RAX, b),
            Shl | LShr | AShr => {
                asm.load(false, RCX, b);
                let which = if operation == Shl {
                    4
                } else if operation == LShr {
                    5
                } else {
                    7
                };
                asm.general(is_long, &[0xD3], which, RAX);
            }
            UMin | UMax | SMin | SMax => {
                let takes_second = match operation {
                    UMin => Condition::Above,
                    UMax => Condition::Below,
                    SMin => Condition::Greater,
                    _ => Condition::Less,
                };
                asm.arithmetic(Arithmetic::Compare, is_long, RAX, b);
                asm.move_if(takes_second, is_long, RAX, b);
            }
            UDiv => {
                asm.load_constant(RDX, 0);
                asm.general(false, &[0xF7], 6, b);
            }
            Compare(compare) => {
                asm.arithmetic(Arithmetic::Compare, is_long, RAX, b);
                asm.load_constant(RAX, 0);
                asm.load_constant(RCX, u32::MAX);
                asm.move_if(condition(compare), false, RAX, RCX);
            }
            Select => {
                asm.by_constant(Arithmetic::Compare, false, RAX, 0);
                asm.load(false, RAX, b);
                asm.move_if(Condition::Equal, false, RAX, c.expect("three operands"));
            }
            Join => {
                asm.load(false, RCX, b);
                asm.general(true, &[0xC1], 4, RCX);
                asm.raw(&[32]);
                asm.arithmetic(Arithmetic::Or, true, RAX, RCX);
            }
            _ => unreachable!("{operation:?} takes vectors"),
        }
    }

    /// The result is in `rax`.
    pub(super) fn define_scalar(&mut self, result: Register) {
        let (bytes, home) = (scalar_bytes(self.width(result)), self.home(result));
        self.asm.store_bytes(bytes, home, RAX);
    }
}

pub fn scalar_bytes(width: Width) -> u8 {
    if width == Width::Long { 8 } else { 4 }
}

fn condition(compare: Compare) -> Condition {
    match compare {
        Compare::Eq => Condition::Equal,
        Compare::Ne => Condition::NotEqual,
        Compare::ULt => Condition::Below,
        Compare::ULe => Condition::BelowOrEqual,
        Compare::SLt => Condition::Less,
        Compare::SLe => Condition::LessOrEqual,
        _ => unreachable!("floats are compared in vectors"),
    }
}
