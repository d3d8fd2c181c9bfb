//! Kernels by kind. A kind says what its code is given, and every tier is called through that.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use super::kernel::{Addresses, AnyKernel};
use crate::abi::Dispatch;
use crate::check::{self, Probes};
use crate::exec::{Choice, Codegen, CompileError, KernelSource, SavedKernel, Workgroups};
use crate::host::room::OutOfMemory;
use crate::profile;

/// Both types are `#[repr(C)]`, or empty.
pub trait Kind {
    /// What stays the same through a dispatch or a draw. For a shader, it starts with `Resources`.
    type Context;
    /// What changes from one run to the next.
    type Arguments;
    /// See [`KernelSource::is_minor`].
    const IS_MINOR: bool = false;
}

/// A lane is an invocation of a compute shader.
pub enum Compute {}

impl Kind for Compute {
    type Context = Dispatch;
    type Arguments = ();
}

/// Code of one kind, in the best form that there is so far. Pipelines may share it.
pub struct Kernel<K = Compute> {
    code: Arc<AnyKernel>,
    /// If a compute shader is instrumented: what the monitor of a dispatch needs.
    pub probes: Option<Arc<Probes>>,
    kind: PhantomData<fn(K)>,
}

impl<K: Kind> Kernel<K> {
    /// The function was built for this kind. The thread must be in a `FloatState`.
    pub fn new(mut source: KernelSource) -> Result<Self, CompileError> {
        source.is_minor = K::IS_MINOR;
        Ok(Self::sharing(Arc::new(AnyKernel::new(source)?)))
    }

    /// It was saved from this kind. The thread must be in a `FloatState`.
    pub fn restore(saved: &SavedKernel, codegen: Codegen) -> Result<Self, CompileError> {
        Ok(Self::sharing(Arc::new(AnyKernel::restore(saved, codegen, K::IS_MINOR)?)))
    }

    pub(super) fn sharing(code: Arc<AnyKernel>) -> Self {
        Self { code, probes: None, kind: PhantomData }
    }

    pub(super) fn code(&self) -> &Arc<AnyKernel> {
        &self.code
    }

    /// Runs workgroups in ascending order. After an error, some work has not been done.
    ///
    /// # Safety
    /// Until it returns, the memory that `context` and `arguments` lead to is alive, and has room for
    /// these workgroups. `choice` is this kernel's, for the descriptors in `context`. `scratch` gives as
    /// many bytes as it is asked for, 64-byte aligned and with no other user. The thread is in a
    /// `FloatState`.
    pub unsafe fn run(
        &self,
        choice: &Choice,
        context: &K::Context,
        arguments: &K::Arguments,
        scratch: impl Fn(usize) -> Result<*mut u8, OutOfMemory>,
        row: Workgroups,
    ) -> Result<(), CompileError> {
        let context = std::ptr::from_ref(context).cast();
        let given = Addresses { context, arguments: std::ptr::from_ref(arguments).cast() };
        // SAFETY: both addresses are of this kind's types, and are borrowed for the whole run.
        unsafe { self.code.run_untyped(choice, given, scratch, row) }
    }
}

impl Kernel {
    /// The code for a dispatch whose memory may all be read. The thread must be in a `FloatState`.
    pub fn without_doubts(&self) -> &Self {
        let KernelSource { function, name, codegen, lanes, .. } = &*self.source;
        let make = || {
            // Tools know a pipeline's code by the one kernel that it has.
            let function = check::without_doubts(function)
                .filter(|_| !codegen.tools.any() && !profile::is_on())?;
            let kernel =
                Self::new(KernelSource::new(function, name.clone(), *codegen, *lanes)).ok()?;
            self.shader().inspect(|shader| kernel.set_shader(shader));
            Some(kernel)
        };
        self.trusting.get_or_init(make).as_ref().unwrap_or(self)
    }
}

impl<K> Clone for Kernel<K> {
    fn clone(&self) -> Self {
        Self { code: self.code.clone(), probes: self.probes.clone(), kind: PhantomData }
    }
}

impl<K> Deref for Kernel<K> {
    type Target = AnyKernel;

    fn deref(&self) -> &AnyKernel {
        &self.code
    }
}
