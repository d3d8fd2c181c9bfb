//! How reports name shaders and commands.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::spirv_parse::Specialization;

/// Deeper labels, and the rest of longer ones, are left out.
const MAX_LABELS: usize = 64;
const MAX_LABEL_CHARS: usize = 200;

/// A shader of a pipeline.
pub struct ShaderId {
    pub spirv: Arc<[u8]>,
    pub entry_point: String,
    pub specialization: Specialization,
    pub subgroup_size: u32,
    pub stage: String,
    /// The debug-utils name of its module, which may be empty.
    pub module_name: String,
    pub hash: OnceLock<String>,
}

impl ShaderId {
    pub fn hash(&self) -> &str {
        self.hash.get_or_init(|| module_hash(&self.spirv))
    }
}

/// Modules may share a name, so it always has the hash.
impl fmt::Display for ShaderId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = format!("{} {} {}", self.stage, self.entry_point, &self.hash()[..8]);
        match &self.module_name[..] {
            "" => f.write_str(&name),
            module => write!(f, "{module} ({name})"),
        }
    }
}

/// The name of a module's file. That of a shader has the start of it.
pub fn module_hash(spirv: &[u8]) -> String {
    blake3::hash(spirv).to_hex()[..16].to_owned()
}

/// The debug-utils labels that are open, outermost first.
#[derive(Clone, Default)]
pub struct Labels {
    open: Arc<Vec<Arc<str>>>,
    /// How many more are too deep.
    ignored: usize,
}

impl Labels {
    pub fn shortened(text: &str) -> Arc<str> {
        text.chars().take(MAX_LABEL_CHARS).collect::<String>().into()
    }

    pub fn begin(&mut self, text: Arc<str>) {
        match self.open.len() {
            MAX_LABELS.. => self.ignored += 1,
            _ => Arc::make_mut(&mut self.open).push(text),
        }
    }

    pub fn end(&mut self) {
        match self.ignored {
            0 => _ = Arc::make_mut(&mut self.open).pop(),
            _ => self.ignored -= 1,
        }
    }
}

/// A command as it ran.
#[derive(Clone, Default)]
pub struct CommandName {
    /// Such as "draw".
    pub noun: &'static str,
    /// Among those of its noun in its submission. Both count from 1.
    pub number: u32,
    pub submission: u64,
    /// It only tells one queue from another.
    pub queue: usize,
    /// Those of the queue, and those of its command buffers.
    pub labels: [Labels; 2],
}

impl CommandName {
    pub fn labels(&self) -> Vec<&str> {
        self.labels.iter().flat_map(|labels| labels.open.iter().map(|text| &**text)).collect()
    }

    pub fn without_labels(&self) -> String {
        format!("{} {} of submission {}", self.noun, self.number, self.submission)
    }
}

impl fmt::Display for CommandName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.without_labels())?;
        match &self.labels()[..] {
            [] => Ok(()),
            labels => write!(f, ", under '{}'", labels.join(" > ")),
        }
    }
}
