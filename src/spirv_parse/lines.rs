//! Source lines, from `OpLine` and from NonSemantic.Shader.DebugInfo.100.

use rspirv::spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op};

use super::functions::is_terminator;
use super::{Binary, Id, Instruction, InstructionSet};

/// From each position on, in ascending order, the line that applies.
#[derive(Debug, Default)]
pub(super) struct Lines(Vec<(u32, Option<Line>)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Line {
    /// An `OpString`.
    file: Id,
    number: u32,
}

/// A line of a shader's source.
pub struct SourceLine {
    /// It may be empty.
    pub file: String,
    pub number: u32,
}

impl Binary {
    /// The line of the instruction at `position`, if the module gives one.
    pub fn line(&self, position: u32) -> Option<SourceLine> {
        let after = self.lines.0.partition_point(|&(from, _)| from <= position);
        let &(_, line) = self.lines.0[..after].last()?;
        let Line { file, number } = line?;
        Some(SourceLine { file: self.string(file)?, number })
    }

    /// `blur.comp:14`, if the module says so.
    pub(super) fn source_line(&self, position: u32) -> Option<String> {
        let SourceLine { file, number } = self.line(position)?;
        Some(if file.is_empty() { format!("line {number}") } else { format!("{file}:{number}") })
    }

    /// The text of an `OpString`.
    pub fn string(&self, id: Id) -> Option<String> {
        Some(self.definition(id).filter(|inst| inst.op == Op::String)?.string(0).0)
    }

    /// Notes the line of what follows `inst`.
    pub(super) fn track_lines(&mut self, inst: &Instruction) {
        let line = match inst.op {
            Op::Line => Some(Line { file: inst.operands[0], number: inst.operands[1] }),
            Op::NoLine => None,
            op if is_terminator(op) => None,
            _ => match self.debug_operation(inst) {
                Some(DebugOp::DebugLine) => self.debug_line(inst),
                Some(DebugOp::DebugNoLine) => None,
                _ => return,
            },
        };
        if self.lines.0.last().and_then(|&(_, current)| current) != line {
            self.lines.0.push((inst.next(), line));
        }
    }

    pub(super) fn debug_operation(&self, inst: &Instruction) -> Option<DebugOp> {
        let is_debug_info = inst.op == Op::ExtInst
            && self.instruction_set(inst.operands[0]) == Some(InstructionSet::DebugInfo);
        if is_debug_info { DebugOp::from_u32(inst.operands[1]) } else { None }
    }

    /// Debug information has no meaning, so a faulty line is only left out.
    fn debug_line(&self, inst: &Instruction) -> Option<Line> {
        let &[_, _, source, first_line, ..] = inst.operands else { return None };
        let source = self.definition(source)?;
        let number = self.definition(first_line).filter(|line| line.op == Op::Constant)?;
        self.debug_operation(&source).filter(|&op| op == DebugOp::DebugSource)?;
        Some(Line { file: *source.operands.get(2)?, number: number.operands[0] })
    }
}
