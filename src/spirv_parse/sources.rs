//! The source text that a module carries, by file and line.

use std::collections::BTreeMap;

use rspirv::spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op};
use rustc_hash::FxHashMap;

use super::Binary;

/// The text in `OpSource` and `DebugSource`, with lines numbered as `#line` directives say.
#[derive(Debug, Default)]
pub struct Sources(FxHashMap<String, BTreeMap<u32, String>>);

impl Sources {
    pub fn line(&self, file: &str, number: u32) -> Option<&str> {
        Some(self.file(file)?.get(&number)?)
    }

    /// The lines of a file, by number.
    pub fn file(&self, name: &str) -> Option<&BTreeMap<u32, String>> {
        self.0.get(name)
    }

    /// Where two lines have one number the later stays, since glslang puts a preamble first.
    fn add(&mut self, mut file: String, text: &str) {
        let mut number = 1u32;
        for line in text.lines() {
            if let Some((next, name)) = line_directive(line) {
                number = next;
                file = name.map_or(file, str::to_owned);
                continue;
            }
            self.0.entry(file.clone()).or_default().insert(number, line.to_owned());
            number = number.saturating_add(1);
        }
    }
}

impl Binary {
    pub fn sources(&self) -> Sources {
        let string = |id: Option<&u32>| id.and_then(|&id| self.string(id)).unwrap_or_default();
        let mut files: Vec<(String, String)> = Vec::new();
        for inst in self.declarations().into_iter().map(|position| self.instruction(position)) {
            let more = match (inst.op, self.debug_operation(&inst)) {
                (Op::Source, _) => {
                    files.push((string(inst.operands.get(2)), String::new()));
                    inst.string(3).0
                }
                (_, Some(DebugOp::DebugSource)) => {
                    files.push((string(inst.operands.get(2)), String::new()));
                    string(inst.operands.get(3))
                }
                (Op::SourceContinued, _) => inst.string(0).0,
                (_, Some(DebugOp::DebugSourceContinued)) => string(inst.operands.get(2)),
                _ => continue,
            };
            if let Some((_, text)) = files.last_mut() {
                text.push_str(&more);
            }
        }
        let mut sources = Sources::default();
        files.into_iter().for_each(|(file, text)| sources.add(file, &text));
        sources
    }
}

/// The number of the next line, and the name of its file if that changes.
fn line_directive(line: &str) -> Option<(u32, Option<&str>)> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("line")?;
    Some((rest.split_whitespace().next()?.parse().ok()?, rest.split('"').nth(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directives_renumber_lines_and_change_files() {
        let mut sources = Sources::default();
        let text = "// preamble\n#line 1\none\r\ntwo\n # line 40 \"other.glsl\"\nforty\n";
        sources.add("main.comp".into(), text);
        assert_eq!(sources.line("main.comp", 1), Some("one"));
        assert_eq!(sources.line("main.comp", 2), Some("two"));
        assert_eq!(sources.line("other.glsl", 40), Some("forty"));
        assert_eq!(sources.line("main.comp", 3), None);
    }
}
