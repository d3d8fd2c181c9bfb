//! Calls generated code on one thread.

use std::ops::Range;
use std::sync::OnceLock;

use super::records::DrawContext;
use crate::exec::image::Choice;
use crate::exec::{CompileError, Kernel, Scratch};

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub scratch: &'a Scratch,
    /// In the current loop of the pool.
    pub thread: usize,
    /// Takes the first reason why an image operation was not done.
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
        let (y, z) = (address as u32, (address >> 32) as u32);
        let result = kernel.with_best_code(choice, |best| {
            let kernel =
                if best.scratch_bytes() <= self.scratch.part_bytes() { best } else { kernel };
            // SAFETY: the caller's promise; this thread's part is its alone and large enough.
            unsafe { kernel.run(context, self.scratch.part(self.thread), workgroups, y, z) }
        });
        if let Err(error) = result {
            _ = self.failure.set(error);
        }
    }
}
