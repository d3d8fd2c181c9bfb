//! Reads the descriptors of the sets that are bound.

use std::mem::offset_of;

use crate::abi::{ImageDescriptor, Resources, SamplerDescriptor, Span};
use crate::host::memory::{Readable, Region};
use crate::ir::image::Handle;

/// Resources whose descriptor sets are known to be alive. That says nothing of the memory that their
/// descriptors lead to.
#[derive(Clone, Copy)]
pub struct BoundSets<'a>(&'a Resources);

impl<'a> BoundSets<'a> {
    /// # Safety
    /// The spans in `resources.sets` and `resources.dynamic` must stay alive for `'a`. The application
    /// may update a descriptor that no invocation uses at any moment, so what is read of such a one
    /// must not be followed.
    pub unsafe fn new(resources: &'a Resources) -> Self {
        Self(resources)
    }

    pub fn resources(self) -> &'a Resources {
        self.0
    }

    /// The descriptor memory of a set, which is empty if none is bound.
    pub fn set(self, set: usize) -> Readable<'a> {
        self.view(|resources| resources.sets.get(set))
    }

    /// The spans of a set's dynamic buffers.
    pub fn dynamic_buffers(self, set: usize) -> Readable<'a> {
        self.view(|resources| resources.dynamic.get(set))
    }

    /// The memory of a set from a descriptor on, which is empty for a null handle.
    pub fn descriptor(self, handle: Handle) -> Readable<'a> {
        self.set(handle.set()).slice(handle.offset().into(), u64::MAX)
    }

    fn view(self, choose: impl FnOnce(&Resources) -> Option<&Span>) -> Readable<'a> {
        let span = choose(self.0).copied().unwrap_or_default();
        // SAFETY: the span is empty, or one of those that `new` requires to be alive for `'a`.
        unsafe { Region::from(span).readable() }
    }
}

/// The state of an image's descriptor, which is 0 for a null one.
pub(super) fn image_state(descriptor: Readable) -> u32 {
    descriptor.read(offset_of!(ImageDescriptor, state) as u64).unwrap_or(0)
}

/// The state of a sampler's descriptor, which is 0 for a null one.
pub(super) fn sampler_state(descriptor: Readable) -> u32 {
    descriptor.read(offset_of!(SamplerDescriptor, state) as u64).unwrap_or(0)
}
