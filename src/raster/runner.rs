//! Calls generated code on one thread.

use super::records::DrawContext;
use crate::exec::{Cause, Choice, Failure, Kernel, Kind, Scratch, Workgroups};

/// The right of one thread to run the kernels of a pass, and to read what its draws lead to.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    scratch: &'a Scratch,
    /// Which part of `scratch` is this thread's.
    thread: usize,
    /// Takes the first reason why some work was not done.
    failure: &'a Failure,
}

impl<'a> Runner<'a> {
    /// # Safety
    /// For as long as it is used: the buffers, images and descriptor sets of every draw that it is used
    /// with are alive, nothing writes their index buffers, no other thread has this part of `scratch`,
    /// and this thread is in a `FloatState`.
    pub unsafe fn new(scratch: &'a Scratch, thread: usize, failure: &'a Failure) -> Self {
        Self { scratch, thread, failure }
    }

    /// # Safety
    /// The memory that `arguments` leads to is alive, and has room for these workgroups. `context` is a
    /// draw's, with the kernel's callee, and `choice` is the kernel's for its descriptors.
    pub unsafe fn run<K: Kind<Context = DrawContext>>(
        self,
        kernel: &Kernel<K>,
        choice: &Choice,
        context: &DrawContext,
        arguments: &K::Arguments,
        workgroups: impl Into<Workgroups>,
    ) {
        let scratch = |bytes| self.scratch.part(self.thread, bytes);
        // SAFETY: `new` vouches for the draw's memory, the thread and its aligned part, and the caller
        // for the arguments and the choice.
        let outcome = unsafe { kernel.run(choice, context, arguments, scratch, workgroups.into()) };
        outcome.unwrap_or_else(|error| self.failure.set(Cause::Compile(error)));
    }
}
