//! What the stages before a fragment kernel must know about it.

use serde::{Deserialize, Serialize};

/// What a fragment kernel does, besides computing colours.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Behavior {
    pub early_tests: EarlyTests,
    /// A bit for each colour attachment that it writes, and for each of those that it does not read.
    pub written_colors: u32,
    pub replaced_colors: u32,
    /// Whether some samples that it is given may not be written.
    pub changes_coverage: bool,
    /// Whether it writes to memory.
    pub has_effects: bool,
    /// Whether one fragment can tell that another is a helper, or that its own samples are hidden.
    pub sees_helpers: bool,
    pub reads_coverage: bool,
    pub shades_samples: bool,
    /// Whether one vector may have quads of several primitives.
    pub mixes_primitives: bool,
}

impl Behavior {
    /// That of a pipeline with no fragment shader.
    pub const ABSENT: Self = Self {
        early_tests: EarlyTests::Whole,
        written_colors: 0,
        replaced_colors: 0,
        changes_coverage: false,
        has_effects: false,
        sees_helpers: false,
        reads_coverage: false,
        shades_samples: false,
        mixes_primitives: true,
    };

    /// Whether running the kernel would change nothing.
    pub fn is_idle(&self) -> bool {
        self.written_colors == 0 && !self.has_effects && self.early_tests == EarlyTests::Whole
    }
}

/// What can be done before the shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EarlyTests {
    /// The tests themselves, with their writes.
    Whole,
    /// Dropping the samples that are sure to fail afterwards.
    Forecast,
    Impossible,
}
