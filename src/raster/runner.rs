//! Calls generated code on one thread.

use std::ops::Range;
use std::sync::OnceLock;

use super::records::DrawContext;
use crate::exec::{Choice, CompileError, Kernel, Row, Scratch};

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub scratch: &'a Scratch,
    /// In the current loop of the pool.
    pub thread: usize,
    /// Takes the first reason why some work was not done.
    pub failure: &'a OnceLock<CompileError>,
}

impl Runner<'_> {
    /// # Safety
    /// As for `Renderer::begin`. `context` has the kernel's callee, and `call` is its arguments,
    /// which hold for these workgroups.
    pub unsafe fn run<T>(
        self,
        kernel: &Kernel,
        choice: &Choice,
        context: &DrawContext,
        call: &T,
        workgroups: Range<u32>,
    ) {
        let address = std::ptr::from_ref(call).expose_provenance() as u64;
        let row = Row { x: workgroups, y: address as u32, z: (address >> 32) as u32 };
        let scratch = |bytes| self.scratch.part(self.thread, bytes);
        // SAFETY: the caller's promise; this thread's part is its alone.
        if let Err(error) = unsafe { kernel.run(choice, context, scratch, row) } {
            _ = self.failure.set(error);
        }
    }
}
