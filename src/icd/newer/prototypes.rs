//! The prototypes of commands, against which their entry points are checked.
#![expect(non_camel_case_types, reason = "the names are Vulkan's")]

use std::ffi::c_void;

use super::vk::*;

pub type PFN_vkCmdCopyMemoryIndirectKHR =
    unsafe extern "system" fn(CommandBuffer, *const CopyMemoryIndirectInfoKHR<'_>);
pub type PFN_vkCmdCopyMemoryToImageIndirectKHR =
    unsafe extern "system" fn(CommandBuffer, *const CopyMemoryToImageIndirectInfoKHR<'_>);
pub type PFN_vkCmdBindIndexBuffer3KHR =
    unsafe extern "system" fn(CommandBuffer, *const BindIndexBuffer3InfoKHR<'_>);
pub type PFN_vkCmdBindVertexBuffers3KHR =
    unsafe extern "system" fn(CommandBuffer, u32, u32, *const BindVertexBuffer3InfoKHR<'_>);
pub type PFN_vkCmdDrawIndirect2KHR =
    unsafe extern "system" fn(CommandBuffer, *const DrawIndirect2InfoKHR<'_>);
pub type PFN_vkCmdDrawIndexedIndirect2KHR =
    unsafe extern "system" fn(CommandBuffer, *const DrawIndirect2InfoKHR<'_>);
pub type PFN_vkCmdDispatchIndirect2KHR =
    unsafe extern "system" fn(CommandBuffer, *const DispatchIndirect2InfoKHR<'_>);
pub type PFN_vkCmdCopyMemoryKHR =
    unsafe extern "system" fn(CommandBuffer, *const CopyDeviceMemoryInfoKHR<'_>);
pub type PFN_vkCmdCopyMemoryToImageKHR =
    unsafe extern "system" fn(CommandBuffer, *const CopyDeviceMemoryImageInfoKHR<'_>);
pub type PFN_vkCmdCopyImageToMemoryKHR =
    unsafe extern "system" fn(CommandBuffer, *const CopyDeviceMemoryImageInfoKHR<'_>);
pub type PFN_vkCmdUpdateMemoryKHR = unsafe extern "system" fn(
    CommandBuffer,
    *const DeviceAddressRangeKHR,
    u32,
    DeviceSize,
    *const c_void,
);
pub type PFN_vkCmdFillMemoryKHR =
    unsafe extern "system" fn(CommandBuffer, *const DeviceAddressRangeKHR, u32, u32);
pub type PFN_vkCmdCopyQueryPoolResultsToMemoryKHR = unsafe extern "system" fn(
    CommandBuffer,
    QueryPool,
    u32,
    u32,
    *const StridedDeviceAddressRangeKHR,
    u32,
    QueryResultFlags,
);
pub type PFN_vkCmdDrawIndirectCount2KHR =
    unsafe extern "system" fn(CommandBuffer, *const DrawIndirectCount2InfoKHR<'_>);
pub type PFN_vkCmdDrawIndexedIndirectCount2KHR =
    unsafe extern "system" fn(CommandBuffer, *const DrawIndirectCount2InfoKHR<'_>);
pub type PFN_vkCmdBeginConditionalRendering2EXT =
    unsafe extern "system" fn(CommandBuffer, *const ConditionalRenderingBeginInfo2EXT<'_>);
pub type PFN_vkCmdBindTransformFeedbackBuffers2EXT = unsafe extern "system" fn(
    CommandBuffer,
    u32,
    u32,
    *const BindTransformFeedbackBuffer2InfoEXT<'_>,
);
pub type PFN_vkCmdBeginTransformFeedback2EXT = unsafe extern "system" fn(
    CommandBuffer,
    u32,
    u32,
    *const BindTransformFeedbackBuffer2InfoEXT<'_>,
);
pub type PFN_vkCmdEndTransformFeedback2EXT = unsafe extern "system" fn(
    CommandBuffer,
    u32,
    u32,
    *const BindTransformFeedbackBuffer2InfoEXT<'_>,
);
pub type PFN_vkCmdDrawIndirectByteCount2EXT = unsafe extern "system" fn(
    CommandBuffer,
    u32,
    u32,
    *const BindTransformFeedbackBuffer2InfoEXT<'_>,
    u32,
    u32,
);
pub type PFN_vkCreateAccelerationStructure2KHR = unsafe extern "system" fn(
    Device,
    *const AccelerationStructureCreateInfo2KHR<'_>,
    *const AllocationCallbacks<'_>,
    *mut AccelerationStructureKHR,
) -> Result;
pub type PFN_vkCmdSetPrimitiveRestartIndexEXT = unsafe extern "system" fn(CommandBuffer, u32);
pub type PFN_vkGetGeneratedCommandsMemoryRequirementsEXT = unsafe extern "system" fn(
    Device,
    *const GeneratedCommandsMemoryRequirementsInfoEXT<'_>,
    *mut MemoryRequirements2<'_>,
);
pub type PFN_vkCmdPreprocessGeneratedCommandsEXT =
    unsafe extern "system" fn(CommandBuffer, *const GeneratedCommandsInfoEXT<'_>, CommandBuffer);
pub type PFN_vkCmdExecuteGeneratedCommandsEXT =
    unsafe extern "system" fn(CommandBuffer, Bool32, *const GeneratedCommandsInfoEXT<'_>);
pub type PFN_vkCreateIndirectCommandsLayoutEXT = unsafe extern "system" fn(
    Device,
    *const IndirectCommandsLayoutCreateInfoEXT<'_>,
    *const AllocationCallbacks<'_>,
    *mut IndirectCommandsLayoutEXT,
) -> Result;
pub type PFN_vkDestroyIndirectCommandsLayoutEXT =
    unsafe extern "system" fn(Device, IndirectCommandsLayoutEXT, *const AllocationCallbacks<'_>);
pub type PFN_vkCreateIndirectExecutionSetEXT = unsafe extern "system" fn(
    Device,
    *const IndirectExecutionSetCreateInfoEXT<'_>,
    *const AllocationCallbacks<'_>,
    *mut IndirectExecutionSetEXT,
) -> Result;
pub type PFN_vkDestroyIndirectExecutionSetEXT =
    unsafe extern "system" fn(Device, IndirectExecutionSetEXT, *const AllocationCallbacks<'_>);
pub type PFN_vkUpdateIndirectExecutionSetPipelineEXT = unsafe extern "system" fn(
    Device,
    IndirectExecutionSetEXT,
    u32,
    *const WriteIndirectExecutionSetPipelineEXT<'_>,
);
pub type PFN_vkUpdateIndirectExecutionSetShaderEXT = unsafe extern "system" fn(
    Device,
    IndirectExecutionSetEXT,
    u32,
    *const WriteIndirectExecutionSetShaderEXT<'_>,
);
pub type PFN_vkReleaseSwapchainImagesKHR = PFN_vkReleaseSwapchainImagesEXT;
pub type PFN_vkCmdEndRendering2KHR =
    unsafe extern "system" fn(CommandBuffer, *const RenderingEndInfoKHR<'_>);
pub type PFN_vkCmdDrawMeshTasksIndirect2EXT =
    unsafe extern "system" fn(CommandBuffer, *const DrawIndirect2InfoKHR<'_>);
pub type PFN_vkCmdDrawMeshTasksIndirectCount2EXT =
    unsafe extern "system" fn(CommandBuffer, *const DrawIndirectCount2InfoKHR<'_>);
pub type PFN_vkWriteSamplerDescriptorsEXT = unsafe extern "system" fn(
    Device,
    u32,
    *const SamplerCreateInfo<'_>,
    *const HostAddressRangeEXT,
) -> Result;
pub type PFN_vkWriteResourceDescriptorsEXT = unsafe extern "system" fn(
    Device,
    u32,
    *const ResourceDescriptorInfoEXT<'_>,
    *const HostAddressRangeEXT,
) -> Result;
pub type PFN_vkCmdBindSamplerHeapEXT =
    unsafe extern "system" fn(CommandBuffer, *const BindHeapInfoEXT<'_>);
pub type PFN_vkCmdBindResourceHeapEXT =
    unsafe extern "system" fn(CommandBuffer, *const BindHeapInfoEXT<'_>);
pub type PFN_vkCmdPushDataEXT =
    unsafe extern "system" fn(CommandBuffer, *const PushDataInfoEXT<'_>);
pub type PFN_vkGetImageOpaqueCaptureDataEXT =
    unsafe extern "system" fn(Device, u32, *const Image, *mut HostAddressRangeEXT) -> Result;
pub type PFN_vkGetPhysicalDeviceDescriptorSizeEXT =
    unsafe extern "system" fn(PhysicalDevice, DescriptorType) -> u64;
pub type PFN_vkRegisterCustomBorderColorEXT = unsafe extern "system" fn(
    Device,
    *const SamplerCustomBorderColorCreateInfoEXT<'_>,
    Bool32,
    *mut u32,
) -> Result;
pub type PFN_vkUnregisterCustomBorderColorEXT = unsafe extern "system" fn(Device, u32);
