//! The source text that a module carries, in `OpSource` or in `DebugSource`.

use std::collections::BTreeMap;

use rspirv::spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op};

use super::{Binary, Instruction};

impl Binary {
    /// The lines of the file with this name, by the numbers that the module's lines use.
    pub fn source_text(&self, file: &str) -> BTreeMap<u32, String> {
        let (mut text, mut is_wanted) = (String::new(), false);
        for inst in self.declarations().into_iter().map(|position| self.instruction(position)) {
            let Some((start, piece)) = self.source_piece(&inst) else { continue };
            if let Some(name) = start {
                is_wanted = text.is_empty() && name == file;
            }
            if is_wanted {
                text += &piece;
            }
        }
        numbered_lines(&text)
    }

    /// The name of the file that `inst` starts, unless it continues one, and its text.
    fn source_piece(&self, inst: &Instruction) -> Option<(Option<String>, String)> {
        let string = |at| inst.operands.get(at).and_then(|&id| self.string(id)).unwrap_or_default();
        Some(match (inst.op, self.debug_operation(inst)) {
            (Op::Source, _) => (Some(string(2)), inst.string(3).0),
            (Op::SourceContinued, _) => (None, inst.string(0).0),
            (_, Some(DebugOp::DebugSource)) => (Some(string(2)), string(3)),
            (_, Some(DebugOp::DebugSourceContinued)) => (None, string(2)),
            _ => return None,
        })
    }
}

/// Heeds `#line`, with which glslang follows the comments that it puts before the text.
fn numbered_lines(text: &str) -> BTreeMap<u32, String> {
    let (mut lines, mut number) = (BTreeMap::new(), 1u32);
    for line in text.lines() {
        let operands = line.trim_start().strip_prefix("#line");
        match operands.and_then(|words| words.split_whitespace().next()?.parse().ok()) {
            Some(next) => number = next,
            None => {
                lines.insert(number, line.into());
                number = number.saturating_add(1);
            }
        }
    }
    lines
}
