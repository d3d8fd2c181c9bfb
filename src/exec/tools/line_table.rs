//! From the positions in a function to the lines and calls of the shader's source.

use rustc_hash::FxHashMap;

use super::progress::Progress;
use super::source_files::SourceFiles;
use crate::ir;
use crate::llvm_wrap::{Line, Location, SourceFrame, Sources};
use crate::spirv_parse::{Binary, EntryPoint, Function, SourceLine};
use crate::translate::vector::LineTable;

/// `None` if the module gives the entry point no line.
pub fn of_shader(
    function: &ir::Function,
    binary: &Binary,
    entry: &EntryPoint,
) -> Option<(LineTable, SourceFiles)> {
    let main = &binary.functions[entry.function];
    let (mut files, embedded) = (SourceFiles::default(), binary.sources());
    let mut locate = |line: SourceLine| files.locate(&embedded, line);
    let start = Location { frame: 0, line: locate(first_line(binary, main)?) };

    let name = binary.name(main.id).unwrap_or_else(|| entry.name.clone());
    let mut frames = vec![SourceFrame { name, first_line: start.line, caller: None }];
    for call in &function.inlined_calls {
        let frame = call.call.index();
        let line = known_line(binary, call.position).map_or(frames[frame].first_line, &mut locate);
        let callee = binary.instruction(call.position).operands[0];
        let first_line = first_line(binary, &binary.functions[binary.function(callee).ok()?]);
        frames.push(SourceFrame {
            name: function_name(binary, callee),
            first_line: first_line.map_or(line, &mut locate),
            caller: Some(Location { frame, line }),
        });
    }

    let regions = ir::Regions::new(function);
    // A routine has many callers, which a debugger finds on the stack.
    regions.routines().iter().for_each(|&it| frames[function[it].call.index()].caller = None);

    let mut locations = FxHashMap::default();
    let mut progress = Progress::new(function, binary);
    for inst in regions
        .callers_first()
        .map(|value| &function[value])
        .filter(|inst| LineTable::covers(inst.op))
    {
        locations.entry((inst.call, inst.position)).or_insert_with(|| {
            // What the driver adds around the shader comes before the module's functions.
            if inst.position < binary.functions[0].position {
                return vec![start];
            }
            let location = |(call, position): (ir::CallId, u32)| {
                Some(Location { frame: call.index(), line: locate(known_line(binary, position)?) })
            };
            let passed = progress.advance((inst.call, inst.position));
            let mut lines: Vec<_> = passed.into_iter().filter_map(location).collect();
            lines.dedup();
            lines
        });
    }
    Some((LineTable { sources: Sources { files: files.paths(), frames }, locations }, files))
}

/// Enough to show code in a backtrace, and to unwind through it.
pub fn without_lines(name: &str) -> LineTable {
    let frames = vec![SourceFrame { name: name.into(), first_line: Line::default(), caller: None }];
    let sources = Sources { files: vec!["generated".into()], frames };
    LineTable { sources, locations: FxHashMap::default() }
}

/// That of its declaration, or else of its first instruction that has one.
pub fn first_line(binary: &Binary, function: &Function) -> Option<SourceLine> {
    let end = function.blocks.last()?.terminator + 1;
    binary.instructions(function.position, end).find_map(|inst| known_line(binary, inst.position))
}

fn known_line(binary: &Binary, position: u32) -> Option<SourceLine> {
    binary.line(position).filter(|line| line.number != 0)
}

/// glslang adds the types of the parameters, as in `shade(vf3;`.
fn function_name(binary: &Binary, id: u32) -> String {
    let name = binary.name(id).unwrap_or_else(|| format!("function_{id}"));
    name.split('(').next().unwrap_or_default().into()
}
