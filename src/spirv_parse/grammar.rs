//! Splits an instruction into operands, by rspirv's grammar tables.

use rspirv::dr;
use rspirv::grammar::{self, LogicalOperand, OperandKind as Kind, OperandQuantifier};
use rspirv::spirv::{self, Op};

use super::instruction::string_words;
use super::{Binary, Id, Instruction, InstructionSet, Problem, invalid};
use crate::host::fork::Lazy;

/// One operand after an instruction's result.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    Id(Id),
    /// An integer or a float, of one or two words.
    Number(&'a [u32]),
    String(&'a [u32]),
    Enumerant(Kind, u32),
}

/// The grammar of an opcode. rspirv's own lookup is linear.
pub fn syntax(opcode: u32) -> Option<&'static grammar::Instruction<'static>> {
    static BY_OPCODE: Lazy<Vec<Option<&grammar::Instruction>>> = Lazy::new(|| {
        let all = || grammar::INSTRUCTION_TABLE.iter();
        let mut table = vec![None; all().map(|s| s.opcode as usize + 1).max().unwrap_or(0)];
        for syntax in all() {
            table[syntax.opcode as usize].get_or_insert(syntax);
        }
        table
    });
    *BY_OPCODE.get(opcode as usize)?
}

pub fn missing_operand() -> Problem {
    invalid!("an operand is missing")
}

/// Visits the operands in order, and checks that none is missing or left over. `binary` holds at
/// least the instructions before this one.
pub fn walk<'a>(
    binary: &Binary,
    inst: &Instruction<'a>,
    visit: &mut dyn FnMut(Operand<'a>),
) -> Result<(), Problem> {
    let mut walker = Walker { binary, inst, rest: inst.operands, visit };
    walker.operands_of(inst.op as u32)?;
    match walker.rest.len() {
        0 => Ok(()),
        extra => Err(invalid!("it has too many operands ({extra} more words than it takes)")),
    }
}

struct Walker<'a, 'w> {
    binary: &'w Binary,
    inst: &'w Instruction<'a>,
    rest: &'a [u32],
    visit: &'w mut dyn FnMut(Operand<'a>),
}

impl<'a> Walker<'a, '_> {
    fn operands_of(&mut self, opcode: u32) -> Result<(), Problem> {
        let syntax = syntax(opcode).ok_or_else(|| invalid!("opcode {opcode} is unknown"))?;
        self.operands(syntax.operands)
    }

    fn operands(&mut self, operands: &[LogicalOperand]) -> Result<(), Problem> {
        for operand in operands {
            match operand.quantifier {
                OperandQuantifier::ZeroOrOne if self.rest.is_empty() => {}
                OperandQuantifier::One | OperandQuantifier::ZeroOrOne => {
                    self.operand(operand.kind)?;
                }
                OperandQuantifier::ZeroOrMore => {
                    while !self.rest.is_empty() {
                        self.operand(operand.kind)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn operand(&mut self, kind: Kind) -> Result<(), Problem> {
        match kind {
            Kind::IdResultType | Kind::IdResult => Ok(()),
            Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics => self.id(),
            Kind::LiteralInteger | Kind::LiteralFloat => self.number(1),
            Kind::LiteralContextDependentNumber => {
                self.number(self.binary.literal_words(self.inst.result_type))
            }
            Kind::PairIdRefIdRef => self.id().and_then(|()| self.id()),
            Kind::PairIdRefLiteralInteger => self.id().and_then(|()| self.number(1)),
            Kind::PairLiteralIntegerIdRef => {
                self.number(self.binary.case_words(self.inst))?;
                self.id()
            }
            Kind::LiteralString => {
                let unended = || invalid!("a string has no terminating zero");
                let words = self.take(string_words(self.rest).ok_or_else(unended)?)?;
                (self.visit)(Operand::String(words));
                Ok(())
            }
            _ => self.enumerant(kind),
        }
    }

    fn enumerant(&mut self, kind: Kind) -> Result<(), Problem> {
        let word = self.take(1)?[0];
        (self.visit)(Operand::Enumerant(kind, word));
        match kind {
            Kind::LiteralSpecConstantOpInteger if word == Op::SpecConstantOp as u32 => {
                Err(invalid!("it cannot name itself as its operation"))
            }
            Kind::LiteralSpecConstantOpInteger => self.operands_of(word),
            // Only these sets are known to take nothing but ids.
            Kind::LiteralExtInstInteger => match self.binary.instruction_set(self.inst.operands[0])
            {
                Some(InstructionSet::OldDebugInfo | InstructionSet::Unknown) => self.skip_rest(),
                _ => Ok(()),
            },
            Kind::Decoration | Kind::ExecutionMode => self.parameters(kind, word),
            Kind::ImageOperands
            | Kind::LoopControl
            | Kind::MemoryAccess
            | Kind::TensorAddressingOperands
            | Kind::TensorOperands => (0..u32::BITS - word.leading_zeros())
                .filter(|bit| word >> bit & 1 == 1)
                .try_for_each(|bit| self.parameters(kind, 1 << bit)),
            _ => Ok(()),
        }
    }

    /// The parameters of an enumerant that is newer than the tables cannot be told from what
    /// follows them.
    fn parameters(&mut self, kind: Kind, word: u32) -> Result<(), Problem> {
        match enumerant(kind, word) {
            Some(known) => self.operands(&known.additional_operands()),
            None => self.skip_rest(),
        }
    }

    fn skip_rest(&mut self) -> Result<(), Problem> {
        (0..self.rest.len()).try_for_each(|_| self.number(1))
    }

    fn id(&mut self) -> Result<(), Problem> {
        let id = self.take(1)?[0];
        (self.visit)(Operand::Id(id));
        Ok(())
    }

    fn number(&mut self, words: usize) -> Result<(), Problem> {
        let words = self.take(words)?;
        (self.visit)(Operand::Number(words));
        Ok(())
    }

    fn take(&mut self, count: usize) -> Result<&'a [u32], Problem> {
        self.rest.split_off(..count).ok_or_else(missing_operand)
    }
}

/// The enumerant or mask `word`, if it is of a kind that shaders use and rspirv knows it.
pub fn enumerant(kind: Kind, word: u32) -> Option<dr::Operand> {
    macro_rules! decode {
        (masks: $($mask:ident)*; enums: $($name:ident)*) => {
            match kind {
                $(Kind::$mask => spirv::$mask::from_bits(word).map(dr::Operand::$mask),)*
                $(Kind::$name => spirv::$name::from_u32(word).map(dr::Operand::$name),)*
                _ => None,
            }
        };
    }
    decode!(
        masks: ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl
            MemoryAccess RawAccessChainOperands CooperativeMatrixOperands TensorAddressingOperands
            TensorOperands;
        enums: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass
            Dim SamplerAddressingMode SamplerFilterMode ImageFormat FPRoundingMode LinkageType
            AccessQualifier FunctionParameterAttribute Decoration BuiltIn GroupOperation Capability
            PackedVectorFormat FPEncoding
    )
}
