//! Calls generated code on one thread.

use std::ops::Range;
use std::sync::OnceLock;

use super::records::DrawContext;
use crate::exec::{Choice, CompileError, Kernel, Kind, Scratch};

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub scratch: &'a Scratch,
    /// Which part of `scratch` is this thread's.
    pub thread: usize,
    /// Takes the first reason why some work was not done.
    pub failure: &'a OnceLock<CompileError>,
}

impl Runner<'_> {
    /// # Safety
    /// The memory that `context` and `arguments` lead to is alive, and has room for these workgroups.
    /// `context` has the kernel's callee, and `choice` is the kernel's for its descriptors. No other
    /// thread uses this one's part of the scratch memory. The thread is in a `FloatState`.
    pub unsafe fn run<K: Kind<Context = DrawContext>>(
        self,
        kernel: &Kernel<K>,
        choice: &Choice,
        context: &DrawContext,
        arguments: &K::Arguments,
        workgroups: Range<u32>,
    ) {
        let scratch = |bytes| self.scratch.part(self.thread, bytes);
        // SAFETY: this function's contract is that of `Kernel::run`, and a part is aligned.
        let outcome = unsafe { kernel.run(choice, context, arguments, scratch, workgroups.into()) };
        outcome.unwrap_or_else(|error| _ = self.failure.set(error));
    }
}
