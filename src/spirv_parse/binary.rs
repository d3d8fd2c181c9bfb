//! A module's words, checked against the grammar and indexed.

use rspirv::spirv::{self, Op};

use super::annotations::Annotations;
use super::functions::{Function, FunctionReader};
use super::grammar::{self, Operand};
use super::lines::Lines;
use super::{Error, Id, Instruction, Problem, invalid, limits};

pub(super) const HEADER_WORDS: u32 = 5;

/// The part of a module that specialisation does not change.
#[derive(Debug)]
pub struct Binary {
    pub functions: Vec<Function>,
    pub(super) words: Vec<u32>,
    pub(super) annotations: Annotations,
    pub(super) lines: Lines,
    /// For each id, one more than its index, or 0 if it is not defined. The pages of unused ids are
    /// never touched.
    indices: Vec<u32>,
    /// At the index of each id, the position of the instruction that defines it.
    definitions: Vec<u32>,
    /// In ascending order of id.
    instruction_sets: Vec<(Id, InstructionSet)>,
    /// The position of the first function, or of the end.
    declarations_end: u32,
}

/// What an `OpExtInstImport` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    Glsl,
    /// `NonSemantic.Shader.DebugInfo.100`.
    DebugInfo,
    /// The older sets of debug information, which have no meaning either, but take literal
    /// operands.
    OldDebugInfo,
    /// `NonSemantic.DebugPrintf`.
    DebugPrintf,
    NonSemantic,
    Unknown,
}

impl Binary {
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let words = read_words(bytes).map_err(Error::of_module)?;
        /// What reading a module may take, for each of its words and ids.
        const TABLE_BYTES_PER_WORD: u64 = 64;
        let needed = TABLE_BYTES_PER_WORD * (words.len() as u64 + u64::from(words[3]));
        crate::host::room::check(needed).map_err(Problem::NoRoom).map_err(Error::of_module)?;
        let mut binary = Binary {
            functions: Vec::new(),
            annotations: Annotations::default(),
            lines: Lines::default(),
            indices: vec![0; words[3] as usize],
            definitions: Vec::new(),
            instruction_sets: Vec::new(),
            declarations_end: words.len() as u32,
            words: words.clone(),
        };
        let mut functions = FunctionReader::default();
        let mut forward_uses = Vec::new();
        let mut position = HEADER_WORDS;
        while (position as usize) < words.len() {
            position = Instruction::decode(&words[position as usize..], position)
                .and_then(|inst| {
                    binary.read(&inst, &mut functions, &mut forward_uses)?;
                    Ok(inst.next())
                })
                .map_err(|problem| binary.error(position, problem))?;
        }
        binary.functions = functions.finish().map_err(Error::of_module)?;
        binary.check_complete(&forward_uses)?;
        binary.annotations = Annotations::read(&binary)?;
        binary.check_calls()?;
        Ok(binary)
    }

    fn read(
        &mut self,
        inst: &Instruction,
        functions: &mut FunctionReader,
        forward_uses: &mut Vec<(Id, u32)>,
    ) -> Result<(), Problem> {
        // Tools that strip code often leave its names and decorations behind.
        let may_dangle = inst.op.is_annotation() || matches!(inst.op, Op::Name | Op::MemberName);
        self.for_each_id(inst, |id| match self.index(id) {
            Some(index) => functions.note_use(id, self.definitions[index] < self.declarations_end),
            None if may_dangle => {}
            None => forward_uses.push((id, inst.position)),
        })?;
        if inst.result_type != 0 && self.index(inst.result_type).is_none() {
            forward_uses.push((inst.result_type, inst.position));
        }
        functions.read(inst, self.definitions.len())?;
        match inst.op {
            Op::Function => self.declarations_end = self.declarations_end.min(inst.position),
            Op::ExtInstImport => self.import(inst),
            _ => {}
        }
        self.track_lines(inst);
        if inst.result != 0 { self.define(inst) } else { Ok(()) }
    }

    fn define(&mut self, inst: &Instruction) -> Result<(), Problem> {
        let (id, bound) = (inst.result, self.indices.len());
        match self.indices.get_mut(id as usize) {
            None => Err(invalid!("%{id} is not below the module's id bound of {bound}")),
            Some(index @ 0) => {
                self.definitions.push(inst.position);
                *index = self.definitions.len() as u32;
                Ok(())
            }
            Some(_) => Err(invalid!("%{id} is defined twice")),
        }
    }

    fn import(&mut self, inst: &Instruction) {
        let set = match inst.string(0).0.as_str() {
            "GLSL.std.450" => InstructionSet::Glsl,
            "NonSemantic.Shader.DebugInfo.100" => InstructionSet::DebugInfo,
            "DebugInfo" | "OpenCL.DebugInfo.100" => InstructionSet::OldDebugInfo,
            "NonSemantic.DebugPrintf" => InstructionSet::DebugPrintf,
            name if name.starts_with("NonSemantic.") => InstructionSet::NonSemantic,
            _ => InstructionSet::Unknown,
        };
        let at = self.instruction_sets.partition_point(|&(id, _)| id < inst.result);
        self.instruction_sets.insert(at, (inst.result, set));
    }

    /// Catches a module that was cut between two instructions.
    fn check_complete(&self, forward_uses: &[(Id, u32)]) -> Result<(), Error> {
        if let Some(&(id, user)) = forward_uses.iter().find(|(id, _)| self.index(*id).is_none()) {
            return Err(self.error(user, invalid!("%{id} is never defined")));
        }
        for op in [Op::MemoryModel, Op::EntryPoint] {
            if self.declared(op).next().is_none() {
                return Err(Error::of_module(invalid!("the module has no Op{op:?}")));
            }
        }
        Ok(())
    }

    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// The major and minor version of SPIR-V.
    pub fn version(&self) -> (u8, u8) {
        version(self.words[1])
    }

    /// How many ids are defined.
    pub fn id_count(&self) -> usize {
        self.definitions.len()
    }

    /// Numbers the defined ids from 0, in the order of their definitions.
    pub fn index(&self, id: Id) -> Option<usize> {
        (*self.indices.get(id as usize)? as usize).checked_sub(1)
    }

    /// The instruction that defines `id`.
    pub fn definition(&self, id: Id) -> Option<Instruction<'_>> {
        Some(self.instruction(self.definitions[self.index(id)?]))
    }

    /// The instruction that starts at `position`.
    pub fn instruction(&self, position: u32) -> Instruction<'_> {
        Instruction::from_checked(&self.words[position as usize..], position)
    }

    /// The instructions from position `from` up to position `to`.
    pub fn instructions(&self, from: u32, to: u32) -> impl Iterator<Item = Instruction<'_>> {
        self.positions(from, to).map(|position| self.instruction(position))
    }

    /// The instructions of all functions.
    pub fn in_functions(&self) -> impl Iterator<Item = Instruction<'_>> {
        self.instructions(self.declarations_end, self.words.len() as u32)
    }

    /// The instructions with this opcode before the first function.
    pub fn declared(&self, op: Op) -> impl Iterator<Item = Instruction<'_>> {
        self.positions(HEADER_WORDS, self.declarations_end)
            .filter(move |&position| self.words[position as usize] & 0xFFFF == op as u32)
            .map(|position| self.instruction(position))
    }

    /// The positions of the instructions before the first function.
    pub(super) fn declarations(&self) -> Vec<u32> {
        self.positions(HEADER_WORDS, self.declarations_end).collect()
    }

    fn positions(&self, from: u32, to: u32) -> impl Iterator<Item = u32> {
        let next = |&at: &u32| Some(at + (self.words.get(at as usize)? >> 16));
        std::iter::successors(Some(from), next).take_while(move |&at| at < to)
    }

    pub(super) fn words_at(&self, position: u32) -> &[u32] {
        let words = &self.words[position as usize..];
        &words[..words[0] as usize >> 16]
    }

    pub fn instruction_set(&self, id: Id) -> Option<InstructionSet> {
        let at = self.instruction_sets.binary_search_by_key(&id, |&(id, _)| id).ok()?;
        Some(self.instruction_sets[at].1)
    }

    pub fn imports(&self, set: InstructionSet) -> bool {
        self.instruction_sets.iter().any(|&(_, imported)| imported == set)
    }

    /// Whether an instruction is of an extended set that has no effect on results.
    pub fn is_non_semantic(&self, inst: &Instruction) -> bool {
        use InstructionSet::{DebugInfo, DebugPrintf, NonSemantic, OldDebugInfo};
        matches!(inst.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR)
            && matches!(
                self.instruction_set(inst.operands[0]),
                Some(DebugInfo | OldDebugInfo | DebugPrintf | NonSemantic)
            )
    }

    /// Visits the ids among an instruction's operands.
    pub fn for_each_id(
        &self,
        inst: &Instruction,
        mut visit: impl FnMut(Id),
    ) -> Result<(), Problem> {
        grammar::walk(self, inst, &mut |operand| {
            if let Operand::Id(id) = operand {
                visit(id);
            }
        })
    }

    /// How many words a literal of type `ty` takes.
    pub(super) fn literal_words(&self, ty: Id) -> usize {
        match self.definition(ty) {
            Some(Instruction { op: Op::TypeInt | Op::TypeFloat, operands: [64, ..], .. }) => 2,
            _ => 1,
        }
    }

    /// How many words each literal of an `OpSwitch` takes.
    pub(super) fn case_words(&self, switch: &Instruction) -> usize {
        let selector = self.definition(switch.operands[0]).filter(|s| s.position < switch.position);
        selector.map_or(1, |selector| self.literal_words(selector.result_type))
    }

    pub fn place(&self, position: u32) -> String {
        self.source_line(position).unwrap_or_else(|| self.describe(position))
    }

    pub(super) fn error(&self, position: u32, problem: Problem) -> Error {
        Error::at(self.source_line(position), self.describe(position), problem)
    }

    fn describe(&self, position: u32) -> String {
        let opcode = self.words.get(position as usize).map_or(0, |word| word & 0xFFFF);
        match grammar::syntax(opcode) {
            Some(syntax) => format!("Op{} (word {position})", syntax.opname),
            None => format!("opcode {opcode} (word {position})"),
        }
    }
}

/// Checks the header, and brings the words into the host's byte order.
fn read_words(bytes: &[u8]) -> Result<Vec<u32>, Problem> {
    let (words, odd_bytes) = bytes.as_chunks::<4>();
    let decode = match words.first() {
        _ if bytes.is_empty() => return Err(invalid!("the module is empty")),
        Some(&magic) if u32::from_le_bytes(magic) == spirv::MAGIC_NUMBER => u32::from_le_bytes,
        Some(&magic) if u32::from_be_bytes(magic) == spirv::MAGIC_NUMBER => u32::from_be_bytes,
        _ => return Err(invalid!("this is not SPIR-V: it does not start with 0x07230203")),
    };
    limits::MODULE_BYTES.check(bytes.len() as u64)?;
    if words.len() < HEADER_WORDS as usize {
        return Err(invalid!("the module is truncated: it ends inside its header"));
    }
    if !odd_bytes.is_empty() {
        let size = bytes.len();
        return Err(invalid!("the module is truncated: {size} bytes are not a multiple of 4"));
    }
    let (major, minor) = version(decode(words[1]));
    if major != 1 || minor > 6 {
        return Err(Problem::Unsupported(format!("SPIR-V {major}.{minor}")));
    }
    limits::ID_BOUND.check(decode(words[3]).into())?;
    Ok(words.iter().map(|&word| decode(word)).collect())
}

fn version(word: u32) -> (u8, u8) {
    let [_, major, minor, _] = word.to_be_bytes();
    (major, minor)
}
