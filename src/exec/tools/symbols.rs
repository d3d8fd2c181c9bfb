//! The name of a kernel, and its lines.

use std::sync::{Mutex, PoisonError};

use rspirv::spirv::ExecutionModel;

use super::source_files::SourceFiles;
use super::{Tools, line_table};
use crate::ir::Function;
use crate::spirv_parse::{EntryPoint, Module};
use crate::translate::vector::LineTable;

/// What tools are told about all the variants of a kernel.
pub struct Symbols {
    pub(super) tools: Tools,
    default_name: String,
    /// Tells apart the kernels of one pipeline.
    part: Option<String>,
    object_name: Mutex<String>,
    /// With the files that it names, some of which last only as long as this.
    lines: Option<(LineTable, SourceFiles)>,
}

impl Symbols {
    /// For code that the driver wrote itself. `None` if no tool wants it.
    pub fn of_routine(name: &str, tools: Tools) -> Option<Self> {
        tools.any().then(|| Self {
            tools,
            default_name: name.into(),
            part: Some(name.into()),
            object_name: Mutex::default(),
            lines: tools.gdb.then(|| (line_table::without_lines(name), SourceFiles::default())),
        })
    }

    pub fn of_shader(
        function: &Function,
        module: &Module,
        entry: &EntryPoint,
        tools: Tools,
    ) -> Option<Self> {
        if !tools.any() {
            return None;
        }
        let stage = match entry.model {
            ExecutionModel::GLCompute => "compute".into(),
            model => format!("{model:?}").to_lowercase(),
        };
        let binary = &module.binary;
        let name = match line_table::first_line(binary, &binary.functions[entry.function]) {
            Some(line) if !line.file.is_empty() => format!("{}:{}", line.file, entry.name),
            _ => {
                let hash = blake3::hash(bytemuck::cast_slice(binary.words()));
                format!("{stage} shader {}", &hash.to_hex()[..8])
            }
        };
        let unlined = Self::of_routine(&name, tools)?;
        let lines = tools.gdb.then(|| line_table::of_shader(function, binary, entry)).flatten();
        Some(Self {
            part: (entry.model != ExecutionModel::GLCompute).then_some(stage),
            lines: lines.or(unlined.lines),
            ..unlined
        })
    }

    pub fn set_object_name(&self, name: &str) {
        *self.object_name.lock().unwrap_or_else(PoisonError::into_inner) = name.into();
    }

    pub fn lines(&self) -> Option<&LineTable> {
        self.lines.as_ref().map(|(table, _)| table)
    }

    pub(super) fn name(&self) -> String {
        let object_name = self.object_name.lock().unwrap_or_else(PoisonError::into_inner);
        match (object_name.as_str(), &self.part) {
            ("", _) => self.default_name.clone(),
            (name, None) => name.into(),
            (name, Some(part)) => format!("{name} ({part})"),
        }
    }
}
