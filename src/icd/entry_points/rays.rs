//! The commands of ray tracing.

use super::EntryPoint;
use crate::icd::device::destroy_child;
use crate::icd::newer::{khr, vk};
use crate::icd::pipeline::rays as pipelines;
use crate::icd::rays::{builds, commands, deferred, host, structure};

pub static ENTRY_POINTS: &[EntryPoint] = entry_points! {
    Device, Extension(khr::acceleration_structure::NAME) {
        PFN_vkCreateAccelerationStructureKHR => structure::create,
        PFN_vkDestroyAccelerationStructureKHR => destroy_child::<structure::Structure>,
        PFN_vkGetAccelerationStructureDeviceAddressKHR => structure::get_address,
        PFN_vkGetDeviceAccelerationStructureCompatibilityKHR => structure::get_compatibility,
        PFN_vkGetAccelerationStructureBuildSizesKHR => builds::get_sizes,
        PFN_vkCmdBuildAccelerationStructuresKHR => commands::build,
        PFN_vkCmdBuildAccelerationStructuresIndirectKHR => commands::build_indirect,
        PFN_vkCmdCopyAccelerationStructureKHR => commands::copy,
        PFN_vkCmdCopyAccelerationStructureToMemoryKHR => commands::serialize,
        PFN_vkCmdCopyMemoryToAccelerationStructureKHR => commands::deserialize,
        PFN_vkCmdWriteAccelerationStructuresPropertiesKHR => commands::write_properties,
        PFN_vkBuildAccelerationStructuresKHR => host::build,
        PFN_vkCopyAccelerationStructureKHR => host::copy,
        PFN_vkCopyAccelerationStructureToMemoryKHR => host::serialize,
        PFN_vkCopyMemoryToAccelerationStructureKHR => host::deserialize,
        PFN_vkWriteAccelerationStructuresPropertiesKHR => host::write_properties,
    }
    Device, Extension(khr::deferred_host_operations::NAME) {
        PFN_vkCreateDeferredOperationKHR => deferred::create,
        PFN_vkDestroyDeferredOperationKHR => destroy_child::<deferred::DeferredOperation>,
        PFN_vkGetDeferredOperationMaxConcurrencyKHR => deferred::get_max_concurrency,
        PFN_vkGetDeferredOperationResultKHR => deferred::get_result,
        PFN_vkDeferredOperationJoinKHR => deferred::get_result,
    }
    Device, Extension(khr::ray_tracing_pipeline::NAME) {
        PFN_vkCreateRayTracingPipelinesKHR => pipelines::create,
        PFN_vkGetRayTracingShaderGroupHandlesKHR => pipelines::get_handles,
        PFN_vkGetRayTracingCaptureReplayShaderGroupHandlesKHR => pipelines::get_handles,
        PFN_vkGetRayTracingShaderGroupStackSizeKHR => pipelines::get_stack_size,
        PFN_vkCmdTraceRaysKHR => commands::trace,
        PFN_vkCmdTraceRaysIndirectKHR => commands::trace_indirect,
        PFN_vkCmdSetRayTracingPipelineStackSizeKHR => commands::set_stack_size,
    }
    Device, Extension(khr::ray_tracing_maintenance1::NAME) {
        PFN_vkCmdTraceRaysIndirect2KHR => commands::trace_indirect2,
    }
};
