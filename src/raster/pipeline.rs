//! The generated code of a graphics pipeline.

use super::Description;
use crate::exec::CompileError;

/// `Send` and `Sync`.
pub struct Pipeline {}

impl Pipeline {
    /// Any thread may call this, and several at once.
    pub fn compile(_: &Description) -> Result<Self, CompileError> {
        Err(CompileError::Ir("drawing is not part of this build".into()))
    }

    /// What each thread needs in the `Scratch` of a pass that uses it.
    pub fn scratch_bytes(&self) -> usize {
        0
    }
}
