//! The commands of the newer ways to bind resources and shaders, and to give commands.

use super::EntryPoint;
use crate::icd::command::{addressed, indirect_copies};
use crate::icd::descriptor::buffers;
use crate::icd::descriptor::heaps;
use crate::icd::device::destroy_child;
use crate::icd::draw::dynamic_state;
use crate::icd::generated::{self, execution_set, layout};
use crate::icd::newer::{ext, khr, vk};
use crate::icd::pipeline::object;
use crate::icd::rays::structure;

pub static ENTRY_POINTS: &[EntryPoint] = entry_points! {
    Device, Extension(ext::descriptor_buffer::NAME) {
        PFN_vkGetDescriptorSetLayoutSizeEXT => buffers::get_layout_size,
        PFN_vkGetDescriptorSetLayoutBindingOffsetEXT => buffers::get_binding_offset,
        PFN_vkGetDescriptorEXT => buffers::get(..),
        PFN_vkCmdBindDescriptorBuffersEXT => buffers::bind,
        PFN_vkCmdSetDescriptorBufferOffsetsEXT => buffers::set_offsets,
        PFN_vkCmdBindDescriptorBufferEmbeddedSamplersEXT => buffers::bind_embedded_samplers,
        PFN_vkGetBufferOpaqueCaptureDescriptorDataEXT => buffers::capture_buffer(..),
        PFN_vkGetImageViewOpaqueCaptureDescriptorDataEXT => buffers::capture_view(..),
        PFN_vkGetSamplerOpaqueCaptureDescriptorDataEXT => buffers::capture_sampler(..),
        PFN_vkGetImageOpaqueCaptureDescriptorDataEXT => buffers::capture_nothing(..),
        PFN_vkGetAccelerationStructureOpaqueCaptureDescriptorDataEXT =>
            buffers::capture_nothing(..),
        PFN_vkCmdSetDescriptorBufferOffsets2EXT => buffers::set_offsets2,
        PFN_vkCmdBindDescriptorBufferEmbeddedSamplers2EXT => buffers::bind_embedded_samplers2,
    }
    Device, Extension(ext::shader_object::NAME) {
        PFN_vkCreateShadersEXT => object::create,
        PFN_vkDestroyShaderEXT => destroy_child::<object::ShaderObject>,
        PFN_vkGetShaderBinaryDataEXT => object::get_binary,
        PFN_vkCmdBindShadersEXT => object::bind,
    }
    Device, Extension(ext::device_generated_commands::NAME) {
        PFN_vkGetGeneratedCommandsMemoryRequirementsEXT => generated::get_requirements,
        PFN_vkCmdPreprocessGeneratedCommandsEXT => generated::preprocess,
        PFN_vkCmdExecuteGeneratedCommandsEXT => generated::execute,
        PFN_vkCreateIndirectCommandsLayoutEXT => layout::create,
        PFN_vkDestroyIndirectCommandsLayoutEXT => destroy_child::<layout::CommandsLayout>,
        PFN_vkCreateIndirectExecutionSetEXT => execution_set::create,
        PFN_vkDestroyIndirectExecutionSetEXT => destroy_child::<execution_set::ExecutionSet>,
        PFN_vkUpdateIndirectExecutionSetPipelineEXT => execution_set::update_pipelines,
        PFN_vkUpdateIndirectExecutionSetShaderEXT => execution_set::update_objects,
    }
    PhysicalDevice, Extension(ext::descriptor_heap::NAME) {
        PFN_vkGetPhysicalDeviceDescriptorSizeEXT => heaps::get_descriptor_size,
    }
    Device, Extension(ext::descriptor_heap::NAME) {
        PFN_vkWriteSamplerDescriptorsEXT => heaps::write_samplers,
        PFN_vkWriteResourceDescriptorsEXT => heaps::write_resources,
        PFN_vkCmdBindSamplerHeapEXT => heaps::bind_samplers,
        PFN_vkCmdBindResourceHeapEXT => heaps::bind_resources,
        PFN_vkCmdPushDataEXT => heaps::push_data,
        PFN_vkGetImageOpaqueCaptureDataEXT => heaps::capture_images,
        PFN_vkRegisterCustomBorderColorEXT => heaps::register_border_color,
        PFN_vkUnregisterCustomBorderColorEXT => heaps::unregister_border_color,
    }
    Device, Extension(ext::shader_object::NAME) {
        PFN_vkCmdSetConservativeRasterizationModeEXT => dynamic_state::set_absent(..),
        PFN_vkCmdSetExtraPrimitiveOverestimationSizeEXT => dynamic_state::set_absent(..),
        PFN_vkCmdSetCoverageModulationModeNV => dynamic_state::set_absent(..),
        PFN_vkCmdSetCoverageModulationTableEnableNV => dynamic_state::set_absent(..),
        PFN_vkCmdSetCoverageModulationTableNV => dynamic_state::set_absent(..),
        PFN_vkCmdSetCoverageReductionModeNV => dynamic_state::set_absent(..),
        PFN_vkCmdSetCoverageToColorEnableNV => dynamic_state::set_absent(..),
        PFN_vkCmdSetCoverageToColorLocationNV => dynamic_state::set_absent(..),
        PFN_vkCmdSetRepresentativeFragmentTestEnableNV => dynamic_state::set_absent(..),
        PFN_vkCmdSetShadingRateImageEnableNV => dynamic_state::set_absent(..),
        PFN_vkCmdSetViewportSwizzleNV => dynamic_state::set_absent(..),
        PFN_vkCmdSetViewportWScalingEnableNV => dynamic_state::set_absent(..),
    }
    Device, Extension(khr::copy_memory_indirect::NAME) {
        PFN_vkCmdCopyMemoryIndirectKHR => indirect_copies::to_memory,
        PFN_vkCmdCopyMemoryToImageIndirectKHR => indirect_copies::to_image,
    }
    Device, Extension(khr::device_address_commands::NAME) {
        PFN_vkCmdBindIndexBuffer3KHR => addressed::bind_indices,
        PFN_vkCmdBindVertexBuffers3KHR => addressed::bind_vertices,
        PFN_vkCmdDrawIndirect2KHR => addressed::draw,
        PFN_vkCmdDrawIndexedIndirect2KHR => addressed::draw_indexed,
        PFN_vkCmdDrawIndirectCount2KHR => addressed::draw_count,
        PFN_vkCmdDrawIndexedIndirectCount2KHR => addressed::draw_indexed_count,
        PFN_vkCmdDrawMeshTasksIndirect2EXT => addressed::draw_meshes,
        PFN_vkCmdDrawMeshTasksIndirectCount2EXT => addressed::draw_meshes_count,
        PFN_vkCmdDrawIndirectByteCount2EXT => addressed::draw_byte_count,
        PFN_vkCmdDispatchIndirect2KHR => addressed::dispatch,
        PFN_vkCmdCopyMemoryKHR => addressed::copy,
        PFN_vkCmdCopyMemoryToImageKHR => addressed::copy_to_image,
        PFN_vkCmdCopyImageToMemoryKHR => addressed::copy_from_image,
        PFN_vkCmdUpdateMemoryKHR => addressed::update,
        PFN_vkCmdFillMemoryKHR => addressed::fill,
        PFN_vkCmdCopyQueryPoolResultsToMemoryKHR => addressed::copy_query_results,
        PFN_vkCmdBeginConditionalRendering2EXT => addressed::begin_condition,
        PFN_vkCmdBindTransformFeedbackBuffers2EXT => addressed::bind_feedback,
        PFN_vkCmdBeginTransformFeedback2EXT => addressed::begin_feedback,
        PFN_vkCmdEndTransformFeedback2EXT => addressed::end_feedback,
        PFN_vkCreateAccelerationStructure2KHR => structure::create2,
    }
};
