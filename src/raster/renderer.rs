//! Collects the draws of a pass, and runs them.

use std::sync::Arc;

use super::{ClearRegion, ClearValue, Draw, DrawState, Pipeline, Slot, Statistics, Target};
use crate::exec::{Pool, Scratch};
use crate::ir::resources::Resources;

/// The memory that passes work in. It starts empty and grows to a bound, so a queue keeps one.
#[derive(Default)]
pub struct Workspace {}

/// One pass. Draws are only noted, and run at a flush or when many have gathered.
pub struct Renderer<'a>(&'a mut Workspace);

impl<'a> Renderer<'a> {
    /// # Safety
    /// Until the pass ends, the target's surfaces, and the memory that each draw leads to, must be
    /// alive and free of races. `scratch` was made for `pool`, suits every pipeline and has no other
    /// user. The thread is in a `FloatState`.
    pub unsafe fn begin(_: &'a Pool, _: &'a Scratch, work: &'a mut Workspace, _: &Target) -> Self {
        Self(work)
    }

    /// Copies what it needs of its arguments.
    pub fn draw(&mut self, _: &Arc<Pipeline>, _: &DrawState, _: &Resources, _: &Draw) {}

    /// `vkCmdClearAttachments`.
    pub fn clear(&mut self, _: Slot, _: ClearValue, _: &ClearRegion) {}

    /// Whether later draws count their fragments and samples.
    pub fn count_fragments(&mut self, _: bool) {}

    /// Brings memory up to date, as a barrier or a query needs. Returns what was counted since the
    /// last call.
    pub fn flush(&mut self) -> Statistics {
        Statistics::default()
    }

    /// Flushes and resolves.
    pub fn end(self) -> Statistics {
        Statistics::default()
    }
}
