//! Deferred operations. None is ever deferred, since each uses all cores as it is.

use ash::vk;

use crate::icd::device::Device;
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, Object, Out, Ref};

pub struct DeferredOperation;

impl Object for DeferredOperation {
    type Handle = vk::DeferredOperationKHR;
}

/// What a command returns when it has done its work at once.
pub fn outcome(operation: Option<Ref<DeferredOperation>>) -> vk::Result {
    operation.map_or(vk::Result::SUCCESS, |_| vk::Result::OPERATION_NOT_DEFERRED_KHR)
}

pub fn create(_: Ref<Device>, _: Allocator, out: Out<vk::DeferredOperationKHR>) -> Result<()> {
    out.create(DeferredOperation);
    Ok(())
}

/// Like any that is complete, it needs no thread.
pub fn get_max_concurrency(_: Ref<Device>, _: Ref<DeferredOperation>) -> u32 {
    0
}

/// Serves both to join it and to get its result.
pub fn get_result(_: Ref<Device>, _: Ref<DeferredOperation>) -> vk::Result {
    vk::Result::SUCCESS
}
