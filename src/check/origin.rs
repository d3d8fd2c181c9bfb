//! Where an instruction comes from, and which variable it is about, in the terms of its source.

use std::cell::OnceCell;
use std::fmt;
use std::hash::BuildHasher;

use rspirv::spirv::Op;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use crate::spirv_parse::{Annotated, Id, Instruction, Module, SourceLine, Sources, TypeKind};

/// Longer lines and names are cut.
const MAX_TEXT_CHARS: usize = 400;
/// A condition is looked for this many lines before its first arm.
const MAX_CONDITION_LINES: u32 = 20;
/// A name follows this many instructions back.
const MAX_NAME_DEPTH: u32 = 16;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Origin {
    pub place: SourcePlace,
    pub variable: Option<String>,
}

/// What counts as one place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum SourcePlace {
    Line {
        file: String,
        number: u32,
        text: String,
    },
    /// An instruction of a module that has no source text, and perhaps no line numbers either.
    /// `module` tells that module from others.
    Instruction {
        line: Option<(String, u32)>,
        assembly: String,
        position: u32,
        module: u64,
    },
}

impl SourcePlace {
    pub fn file_and_line(&self) -> Option<(&str, u32)> {
        match self {
            Self::Line { file, number, .. } => Some((file, *number)),
            Self::Instruction { line, .. } => line.as_ref().map(|(file, at)| (&file[..], *at)),
        }
    }

    /// The text of the source line, or else of the instruction.
    pub fn text(&self) -> &str {
        match self {
            Self::Line { text, .. } | Self::Instruction { assembly: text, .. } => text,
        }
    }
}

impl fmt::Display for SourcePlace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.file_and_line(), self) {
            (Some(("", number)), _) => write!(f, "line {number}"),
            (Some((file, number)), _) => write!(f, "{file}:{number}"),
            (None, Self::Instruction { position, .. }) => write!(f, "word {position}"),
            (None, Self::Line { .. }) => Ok(()),
        }
    }
}

/// Finds origins in one module.
pub struct Origins<'m> {
    pub module: &'m Module,
    sources: OnceCell<Sources>,
    hash: OnceCell<u64>,
}

impl<'m> Origins<'m> {
    pub fn new(module: &'m Module) -> Self {
        Self { module, sources: OnceCell::new(), hash: OnceCell::new() }
    }

    pub fn at(&self, position: u32) -> Origin {
        let inst = self.module.binary.instruction(position);
        let variable = self.variable(&inst);
        let condition = variable.as_ref().and_then(|name| self.condition_line(&inst, name));
        let line = condition.or_else(|| self.module.binary.line(position));
        Origin { place: self.place(&inst, line.map(|it| (it.file, it.number))), variable }
    }

    fn sources(&self) -> &Sources {
        self.sources.get_or_init(|| self.module.binary.sources())
    }

    /// glslang gives the load in `if (name)` no line of its own, so it is looked for in the text, back
    /// from the line of the first arm.
    fn condition_line(&self, load: &Instruction, name: &str) -> Option<SourceLine> {
        let binary = &self.module.binary;
        let mut rest = binary.instructions(load.next(), binary.words().len() as u32);
        if load.op != Op::Load || rest.next()?.op != Op::SelectionMerge {
            return None;
        }
        let SourceLine { file, number: arm } =
            rest.take(8).skip(2).find_map(|it| binary.line(it.position))?;
        let number = (arm.saturating_sub(MAX_CONDITION_LINES)..=arm).rev().find(|&number| {
            let text = self.sources().line(&file, number).unwrap_or_default();
            text.replace(' ', "").contains(&format!("if({name})"))
        })?;
        Some(SourceLine { file, number })
    }

    fn place(&self, inst: &Instruction, line: Option<(String, u32)>) -> SourcePlace {
        let binary = &self.module.binary;
        if let Some((file, number)) = &line
            && let Some(text) = self.sources().line(file, *number)
        {
            return SourcePlace::Line {
                file: file.clone(),
                number: *number,
                text: cut(text.trim()),
            };
        }
        let result = if inst.result == 0 { String::new() } else { format!("%{} = ", inst.result) };
        SourcePlace::Instruction {
            line,
            assembly: cut(&(result + &binary.assembly(inst))),
            position: inst.position,
            module: *self.hash.get_or_init(|| FxBuildHasher.hash_one(binary.words())),
        }
    }

    /// The memory or image that it accesses, or its divisor or shift count.
    pub fn variable(&self, inst: &Instruction) -> Option<String> {
        use Op::*;
        let name = |index: usize| {
            let path = self.path(inst.operands[index], MAX_NAME_DEPTH)?;
            Some(cut(path.trim_end_matches("[]")))
        };
        let opcode = format!("{:?}", inst.op);
        match inst.op {
            CopyMemory => Some(format!("{} or {}", name(0)?, name(1)?)),
            UDiv | SDiv | UMod | SRem | SMod => name(1),
            ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => name(1),
            Load | Store | CompositeExtract => name(0),
            CooperativeMatrixLoadKHR | CooperativeMatrixStoreKHR => name(0),
            _ if opcode.starts_with("Atomic") || opcode.starts_with("Image") => name(0),
            _ => None,
        }
    }

    /// A pointer or an image as the source would spell it, without its indices: `lights[].colour`.
    fn path(&self, id: Id, depth: u32) -> Option<String> {
        use Op::*;
        let binary = &self.module.binary;
        let (inst, depth) = (binary.definition(id)?, depth.checked_sub(1)?);
        match inst.op {
            Variable | FunctionParameter => Some(binary.name(id).unwrap_or(format!("%{id}"))),
            AccessChain | InBoundsAccessChain => self.chain(inst.operands, 1, depth),
            PtrAccessChain | InBoundsPtrAccessChain => self.chain(inst.operands, 2, depth),
            Load | CopyObject | SampledImage | Image | ImageTexelPointer => {
                self.path(inst.operands[0], depth)
            }
            _ => binary.name(id),
        }
    }

    /// An access chain, whose indices start at operand `first`.
    fn chain(&self, operands: &[Id], first: usize, depth: u32) -> Option<String> {
        let (module, base) = (self.module, operands[0]);
        let pointer = module.ty(module.binary.definition(base)?.result_type).ok()?;
        let TypeKind::Pointer { pointee: mut ty, .. } = module[pointer] else { return None };
        let unnamed = format!("%{base}");
        let mut path = self.path(base, depth).unwrap_or(unnamed.clone());
        for &index in &operands[first..] {
            ty = match module[ty] {
                TypeKind::Struct { .. } => {
                    let member = module.integer_constant(index).ok()? as u32;
                    path = match module.binary.name(Annotated::member(module.type_id(ty), member)) {
                        // The members of a block with no name stand alone.
                        Some(name) if path == unnamed => name,
                        name => format!("{path}.{}", name.unwrap_or(member.to_string())),
                    };
                    module.part_type(ty, member).ok()?
                }
                TypeKind::Array { element, .. } => {
                    path += "[]";
                    element
                }
                _ => break,
            };
        }
        Some(path)
    }
}

fn cut(text: &str) -> String {
    match text.char_indices().nth(MAX_TEXT_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
