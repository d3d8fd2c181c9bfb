//! The commands of Vulkan's versions.

use super::EntryPoint;
use crate::icd::command::{binding, buffer as command_buffer, record};
use crate::icd::descriptor::{layout, pool, update};
use crate::icd::device::{self, destroy_child};
use crate::icd::draw::{commands as draws, dynamic_state, indirect, rendering, vertex_input};
use crate::icd::image::sparse_properties;
use crate::icd::image::{
    self, commands as image_commands, conversion, formats, host_copy, sampler, view,
};
use crate::icd::newer::{ext, khr, vk};
use crate::icd::physical_device::{self, features, properties};
use crate::icd::pipeline::{self, cache, compute, graphics, shader};
use crate::icd::render_pass::{RenderPass, commands as passes, declaration, framebuffer};
use crate::icd::{buffer, instance, loader, memory, private_data, query, queue, submit, sync};

pub static ENTRY_POINTS: &[EntryPoint] = entry_points! {
    Any, Core(vk::API_VERSION_1_0) {
        PFN_vkGetInstanceProcAddr => loader::find_for_instance,
    }
    Global, Core(vk::API_VERSION_1_0) {
        PFN_vkCreateInstance => instance::create,
        PFN_vkEnumerateInstanceExtensionProperties => instance::enumerate_extensions,
        PFN_vkEnumerateInstanceLayerProperties => instance::enumerate_layers,
    }
    Global, Core(vk::API_VERSION_1_1) {
        PFN_vkEnumerateInstanceVersion => instance::enumerate_version,
    }
    Instance, Core(vk::API_VERSION_1_0) {
        PFN_vkDestroyInstance => instance::destroy,
        PFN_vkEnumeratePhysicalDevices => instance::enumerate_physical_devices,
    }
    Instance, Core(vk::API_VERSION_1_1) {
        PFN_vkEnumeratePhysicalDeviceGroups | khr::device_group_creation =>
            instance::enumerate_physical_device_groups,
    }
    PhysicalDevice, Core(vk::API_VERSION_1_0) {
        PFN_vkGetPhysicalDeviceFeatures => features::get,
        PFN_vkGetPhysicalDeviceProperties => properties::get,
        PFN_vkGetPhysicalDeviceQueueFamilyProperties => physical_device::get_queue_families,
        PFN_vkGetPhysicalDeviceMemoryProperties => physical_device::get_memory,
        PFN_vkCreateDevice => device::create,
        PFN_vkEnumerateDeviceExtensionProperties => physical_device::enumerate_extensions,
        PFN_vkEnumerateDeviceLayerProperties => physical_device::enumerate_none,
        PFN_vkGetPhysicalDeviceFormatProperties => formats::get_properties,
        PFN_vkGetPhysicalDeviceImageFormatProperties => formats::get_image_properties,
        PFN_vkGetPhysicalDeviceSparseImageFormatProperties => sparse_properties::of_format,
    }
    PhysicalDevice, Core(vk::API_VERSION_1_1) {
        PFN_vkGetPhysicalDeviceFeatures2 | khr::get_physical_device_properties2 => features::get2,
        PFN_vkGetPhysicalDeviceProperties2 | khr::get_physical_device_properties2 =>
            properties::get2,
        PFN_vkGetPhysicalDeviceQueueFamilyProperties2 | khr::get_physical_device_properties2 =>
            physical_device::get_queue_families2,
        PFN_vkGetPhysicalDeviceMemoryProperties2 | khr::get_physical_device_properties2 =>
            physical_device::get_memory2,
        PFN_vkGetPhysicalDeviceExternalBufferProperties | khr::external_memory_capabilities =>
            physical_device::get_external_buffer,
        PFN_vkGetPhysicalDeviceExternalFenceProperties | khr::external_fence_capabilities =>
            sync::external::get_fence_properties,
        PFN_vkGetPhysicalDeviceExternalSemaphoreProperties | khr::external_semaphore_capabilities =>
            sync::external::get_semaphore_properties,
        PFN_vkGetPhysicalDeviceFormatProperties2 | khr::get_physical_device_properties2 =>
            formats::get_properties2,
        PFN_vkGetPhysicalDeviceImageFormatProperties2 | khr::get_physical_device_properties2 =>
            formats::get_image_properties2,
        PFN_vkGetPhysicalDeviceSparseImageFormatProperties2
            | khr::get_physical_device_properties2 => sparse_properties::of_format2,
    }
    PhysicalDevice, Core(vk::API_VERSION_1_3) {
        PFN_vkGetPhysicalDeviceToolProperties | ext::tooling_info =>
            physical_device::enumerate_none,
    }
    Device, Core(vk::API_VERSION_1_0) {
        PFN_vkGetDeviceProcAddr => loader::find_for_device,
        PFN_vkDestroyDevice => device::destroy,
        PFN_vkGetDeviceQueue => device::get_queue,
        PFN_vkQueueSubmit => submit::submit,
        PFN_vkQueueWaitIdle => queue::wait_idle,
        PFN_vkDeviceWaitIdle => device::wait_idle,
        PFN_vkAllocateMemory => memory::allocate,
        PFN_vkFreeMemory => destroy_child::<memory::Memory>,
        PFN_vkMapMemory => memory::map,
        PFN_vkUnmapMemory => memory::unmap,
        PFN_vkFlushMappedMemoryRanges => memory::synchronize,
        PFN_vkInvalidateMappedMemoryRanges => memory::synchronize,
        PFN_vkGetDeviceMemoryCommitment => memory::get_commitment,
        PFN_vkBindBufferMemory => buffer::bind,
        PFN_vkGetBufferMemoryRequirements => buffer::get_requirements,
        PFN_vkCreateFence => sync::create_fence,
        PFN_vkDestroyFence => destroy_child::<sync::Fence>,
        PFN_vkResetFences => sync::reset_fences,
        PFN_vkGetFenceStatus => sync::get_fence_status,
        PFN_vkWaitForFences => sync::wait_for_fences,
        PFN_vkCreateSemaphore => sync::create_semaphore,
        PFN_vkDestroySemaphore => destroy_child::<sync::Semaphore>,
        PFN_vkCreateEvent => sync::create_event,
        PFN_vkDestroyEvent => destroy_child::<sync::Event>,
        PFN_vkGetEventStatus => sync::get_event_status,
        PFN_vkSetEvent => sync::set_event,
        PFN_vkResetEvent => sync::reset_event,
        PFN_vkCreateQueryPool => query::create_pool,
        PFN_vkDestroyQueryPool => destroy_child::<query::QueryPool>,
        PFN_vkGetQueryPoolResults => query::get_results,
        PFN_vkCreateBuffer => buffer::create,
        PFN_vkDestroyBuffer => destroy_child::<buffer::Buffer>,
        PFN_vkCreateShaderModule => shader::create_module,
        PFN_vkDestroyShaderModule => destroy_child::<shader::ShaderModule>,
        PFN_vkCreatePipelineCache => cache::create,
        PFN_vkDestroyPipelineCache => destroy_child::<cache::PipelineCache>,
        PFN_vkGetPipelineCacheData => cache::get_data,
        PFN_vkMergePipelineCaches => cache::merge,
        PFN_vkCreateComputePipelines => compute::create,
        PFN_vkDestroyPipeline => destroy_child::<pipeline::Pipeline>,
        PFN_vkCreatePipelineLayout => layout::create_pipeline_layout,
        PFN_vkDestroyPipelineLayout => destroy_child::<layout::PipelineLayout>,
        PFN_vkCreateDescriptorSetLayout => layout::create_set_layout,
        PFN_vkDestroyDescriptorSetLayout => destroy_child::<layout::SetLayout>,
        PFN_vkCreateDescriptorPool => pool::create,
        PFN_vkDestroyDescriptorPool => destroy_child::<pool::DescriptorPool>,
        PFN_vkResetDescriptorPool => pool::reset,
        PFN_vkAllocateDescriptorSets => pool::allocate_sets,
        PFN_vkFreeDescriptorSets => pool::free_sets,
        PFN_vkUpdateDescriptorSets => update::update_sets,
        PFN_vkCreateCommandPool => command_buffer::create_pool,
        PFN_vkDestroyCommandPool => destroy_child::<command_buffer::CommandPool>,
        PFN_vkResetCommandPool => command_buffer::reset_pool,
        PFN_vkAllocateCommandBuffers => command_buffer::allocate,
        PFN_vkFreeCommandBuffers => command_buffer::free,
        PFN_vkBeginCommandBuffer => command_buffer::begin,
        PFN_vkEndCommandBuffer => command_buffer::end,
        PFN_vkResetCommandBuffer => command_buffer::reset,
        PFN_vkCmdBindPipeline => record::bind_pipeline,
        PFN_vkCmdBindDescriptorSets => binding::bind_sets,
        PFN_vkCmdDispatch => record::dispatch,
        PFN_vkCmdDispatchIndirect => record::dispatch_indirect,
        PFN_vkCmdCopyBuffer => record::copy_buffer,
        PFN_vkCmdUpdateBuffer => record::update_buffer,
        PFN_vkCmdFillBuffer => record::fill_buffer,
        PFN_vkCmdSetEvent => record::set_event,
        PFN_vkCmdResetEvent => record::reset_event,
        PFN_vkCmdWaitEvents => record::wait_events,
        PFN_vkCmdPipelineBarrier => record::pipeline_barrier,
        PFN_vkCmdBeginQuery => record::begin_query,
        PFN_vkCmdEndQuery => record::end_query,
        PFN_vkCmdResetQueryPool => record::reset_query_pool,
        PFN_vkCmdWriteTimestamp => record::write_timestamp,
        PFN_vkCmdCopyQueryPoolResults => record::copy_query_pool_results,
        PFN_vkCmdPushConstants => binding::push_constants,
        PFN_vkCmdExecuteCommands => record::execute_commands,
        PFN_vkBindImageMemory => image::bind,
        PFN_vkGetImageMemoryRequirements => image::get_requirements,
        PFN_vkGetImageSparseMemoryRequirements => sparse_properties::of_image,
        PFN_vkQueueBindSparse => memory::sparse::bind,
        PFN_vkCreateBufferView => view::create_buffer_view,
        PFN_vkDestroyBufferView => destroy_child::<view::BufferView>,
        PFN_vkCreateImage => image::create,
        PFN_vkDestroyImage => image::destroy,
        PFN_vkGetImageSubresourceLayout => image::get_subresource_layout,
        PFN_vkCreateImageView => view::create_image_view,
        PFN_vkDestroyImageView => view::destroy_image_view,
        PFN_vkCreateGraphicsPipelines => graphics::create,
        PFN_vkCreateSampler => sampler::create,
        PFN_vkDestroySampler => sampler::destroy,
        PFN_vkCreateFramebuffer => framebuffer::create,
        PFN_vkDestroyFramebuffer => destroy_child::<framebuffer::Framebuffer>,
        PFN_vkCreateRenderPass => declaration::create,
        PFN_vkDestroyRenderPass => destroy_child::<RenderPass>,
        PFN_vkGetRenderAreaGranularity => declaration::get_granularity,
        PFN_vkCmdSetViewport => dynamic_state::set_viewport,
        PFN_vkCmdSetScissor => dynamic_state::set_scissor,
        PFN_vkCmdSetLineWidth => dynamic_state::set_line_width,
        PFN_vkCmdSetDepthBias => dynamic_state::set_depth_bias,
        PFN_vkCmdSetBlendConstants => dynamic_state::set_blend_constants,
        PFN_vkCmdSetDepthBounds => dynamic_state::set_depth_bounds,
        PFN_vkCmdSetStencilCompareMask => dynamic_state::set_stencil_compare_mask,
        PFN_vkCmdSetStencilWriteMask => dynamic_state::set_stencil_write_mask,
        PFN_vkCmdSetStencilReference => dynamic_state::set_stencil_reference,
        PFN_vkCmdBindIndexBuffer => draws::bind_index_buffer,
        PFN_vkCmdBindVertexBuffers => vertex_input::bind_buffers,
        PFN_vkCmdDraw => draws::draw,
        PFN_vkCmdDrawIndexed => draws::draw_indexed,
        PFN_vkCmdDrawIndirect => indirect::draw,
        PFN_vkCmdDrawIndexedIndirect => indirect::draw_indexed,
        PFN_vkCmdCopyImage => image_commands::copy_image,
        PFN_vkCmdBlitImage => image_commands::blit_image,
        PFN_vkCmdCopyBufferToImage => image_commands::copy_buffer_to_image,
        PFN_vkCmdCopyImageToBuffer => image_commands::copy_image_to_buffer,
        PFN_vkCmdClearColorImage => image_commands::clear_color_image,
        PFN_vkCmdClearDepthStencilImage => image_commands::clear_depth_stencil_image,
        PFN_vkCmdClearAttachments => rendering::clear_attachments,
        PFN_vkCmdResolveImage => image_commands::resolve_image,
        PFN_vkCmdBeginRenderPass => passes::begin,
        PFN_vkCmdNextSubpass => passes::next_subpass,
        PFN_vkCmdEndRenderPass => passes::end,
    }
    Device, Core(vk::API_VERSION_1_1) {
        PFN_vkBindBufferMemory2 | khr::bind_memory2 => buffer::bind2,
        PFN_vkGetDeviceGroupPeerMemoryFeatures | khr::device_group =>
            device::get_peer_memory_features,
        PFN_vkCmdSetDeviceMask | khr::device_group => record::set_device_mask,
        PFN_vkCmdDispatchBase | khr::device_group => record::dispatch_base,
        PFN_vkGetBufferMemoryRequirements2 | khr::get_memory_requirements2 =>
            buffer::get_requirements2,
        PFN_vkTrimCommandPool | khr::maintenance1 => command_buffer::trim_pool,
        PFN_vkGetDeviceQueue2 => device::get_queue2,
        PFN_vkCreateDescriptorUpdateTemplate | khr::descriptor_update_template =>
            update::create_template,
        PFN_vkDestroyDescriptorUpdateTemplate | khr::descriptor_update_template =>
            destroy_child::<update::UpdateTemplate>,
        PFN_vkUpdateDescriptorSetWithTemplate | khr::descriptor_update_template =>
            update::update_with_template,
        PFN_vkGetDescriptorSetLayoutSupport | khr::maintenance3 => layout::get_support,
        PFN_vkBindImageMemory2 | khr::bind_memory2 => image::bind2,
        PFN_vkGetImageMemoryRequirements2 | khr::get_memory_requirements2 => image::get_requirements2,
        PFN_vkGetImageSparseMemoryRequirements2 | khr::get_memory_requirements2 =>
            sparse_properties::of_image2,
        PFN_vkCreateSamplerYcbcrConversion | khr::sampler_ycbcr_conversion => conversion::create,
        PFN_vkDestroySamplerYcbcrConversion | khr::sampler_ycbcr_conversion =>
            destroy_child::<conversion::YcbcrConversion>,
    }
    Device, Core(vk::API_VERSION_1_2) {
        PFN_vkResetQueryPool | ext::host_query_reset => query::reset,
        PFN_vkGetSemaphoreCounterValue | khr::timeline_semaphore => sync::get_semaphore_value,
        PFN_vkWaitSemaphores | khr::timeline_semaphore => sync::wait_semaphores,
        PFN_vkSignalSemaphore | khr::timeline_semaphore => sync::signal_semaphore,
        PFN_vkGetBufferDeviceAddress | khr::buffer_device_address => buffer::get_device_address,
        PFN_vkGetBufferOpaqueCaptureAddress | khr::buffer_device_address =>
            buffer::get_device_address,
        PFN_vkGetDeviceMemoryOpaqueCaptureAddress | khr::buffer_device_address =>
            memory::get_opaque_capture_address,
        PFN_vkCmdDrawIndirectCount | khr::draw_indirect_count => indirect::draw_count,
        PFN_vkCmdDrawIndexedIndirectCount | khr::draw_indirect_count =>
            indirect::draw_indexed_count,
        PFN_vkCreateRenderPass2 | khr::create_renderpass2 => declaration::create2,
        PFN_vkCmdBeginRenderPass2 | khr::create_renderpass2 => passes::begin,
        PFN_vkCmdNextSubpass2 | khr::create_renderpass2 => passes::next_subpass2,
        PFN_vkCmdEndRenderPass2 | khr::create_renderpass2 => passes::end2,
    }
    Device, Core(vk::API_VERSION_1_3) {
        PFN_vkCreatePrivateDataSlot | ext::private_data => private_data::create_slot,
        PFN_vkDestroyPrivateDataSlot | ext::private_data =>
            destroy_child::<private_data::PrivateDataSlot>,
        PFN_vkSetPrivateData | ext::private_data => private_data::set,
        PFN_vkGetPrivateData | ext::private_data => private_data::get,
        PFN_vkCmdSetEvent2 | khr::synchronization2 => record::set_event,
        PFN_vkCmdResetEvent2 | khr::synchronization2 => record::reset_event,
        PFN_vkCmdWaitEvents2 | khr::synchronization2 => record::wait_events2,
        PFN_vkCmdPipelineBarrier2 | khr::synchronization2 => record::pipeline_barrier2,
        PFN_vkCmdWriteTimestamp2 | khr::synchronization2 => record::write_timestamp,
        PFN_vkQueueSubmit2 | khr::synchronization2 => submit::submit2,
        PFN_vkCmdCopyBuffer2 | khr::copy_commands2 => record::copy_buffer2,
        PFN_vkGetDeviceBufferMemoryRequirements | khr::maintenance4 =>
            buffer::get_device_requirements,
        PFN_vkCmdCopyImage2 | khr::copy_commands2 => image_commands::copy_image2,
        PFN_vkCmdCopyBufferToImage2 | khr::copy_commands2 => image_commands::copy_buffer_to_image2,
        PFN_vkCmdCopyImageToBuffer2 | khr::copy_commands2 => image_commands::copy_image_to_buffer2,
        PFN_vkCmdBlitImage2 | khr::copy_commands2 => image_commands::blit_image2,
        PFN_vkCmdResolveImage2 | khr::copy_commands2 => image_commands::resolve_image2,
        PFN_vkCmdBeginRendering | khr::dynamic_rendering => rendering::begin,
        PFN_vkCmdEndRendering | khr::dynamic_rendering => rendering::end,
        PFN_vkCmdSetCullMode | ext::extended_dynamic_state => dynamic_state::set_cull_mode,
        PFN_vkCmdSetFrontFace | ext::extended_dynamic_state => dynamic_state::set_front_face,
        PFN_vkCmdSetPrimitiveTopology | ext::extended_dynamic_state =>
            dynamic_state::set_primitive_topology,
        PFN_vkCmdSetViewportWithCount | ext::extended_dynamic_state =>
            dynamic_state::set_viewport_with_count,
        PFN_vkCmdSetScissorWithCount | ext::extended_dynamic_state =>
            dynamic_state::set_scissor_with_count,
        PFN_vkCmdBindVertexBuffers2 | ext::extended_dynamic_state =>
            vertex_input::bind_buffers2,
        PFN_vkCmdSetDepthTestEnable | ext::extended_dynamic_state =>
            dynamic_state::set_depth_test_enable,
        PFN_vkCmdSetDepthWriteEnable | ext::extended_dynamic_state =>
            dynamic_state::set_depth_write_enable,
        PFN_vkCmdSetDepthCompareOp | ext::extended_dynamic_state =>
            dynamic_state::set_depth_compare_op,
        PFN_vkCmdSetDepthBoundsTestEnable | ext::extended_dynamic_state =>
            dynamic_state::set_depth_bounds_test_enable,
        PFN_vkCmdSetStencilTestEnable | ext::extended_dynamic_state =>
            dynamic_state::set_stencil_test_enable,
        PFN_vkCmdSetStencilOp | ext::extended_dynamic_state => dynamic_state::set_stencil_op,
        PFN_vkCmdSetRasterizerDiscardEnable | ext::extended_dynamic_state2 =>
            dynamic_state::set_rasterizer_discard_enable,
        PFN_vkCmdSetDepthBiasEnable | ext::extended_dynamic_state2 =>
            dynamic_state::set_depth_bias_enable,
        PFN_vkCmdSetPrimitiveRestartEnable | ext::extended_dynamic_state2 =>
            dynamic_state::set_primitive_restart_enable,
        PFN_vkGetDeviceImageMemoryRequirements | khr::maintenance4 =>
            image::get_device_requirements,
        PFN_vkGetDeviceImageSparseMemoryRequirements | khr::maintenance4 =>
            sparse_properties::of_description,
    }
    Device, Core(vk::API_VERSION_1_4) {
        PFN_vkMapMemory2 | khr::map_memory2 => memory::map2,
        PFN_vkUnmapMemory2 | khr::map_memory2 => memory::unmap2,
        PFN_vkCmdBindIndexBuffer2 | khr::maintenance5 => draws::bind_index_buffer2,
        PFN_vkGetRenderingAreaGranularity | khr::maintenance5 => declaration::get_granularity,
        PFN_vkGetDeviceImageSubresourceLayout | khr::maintenance5 =>
            image::get_device_subresource_layout,
        PFN_vkGetImageSubresourceLayout2 | khr::maintenance5 => image::get_subresource_layout2,
        PFN_vkCmdPushDescriptorSet | khr::push_descriptor => binding::push_set,
        PFN_vkCmdPushDescriptorSetWithTemplate | khr::push_descriptor =>
            binding::push_set_with_template,
        PFN_vkCmdBindDescriptorSets2 | khr::maintenance6 => binding::bind_sets2,
        PFN_vkCmdPushConstants2 | khr::maintenance6 => binding::push_constants2,
        PFN_vkCmdPushDescriptorSet2 | khr::maintenance6 => binding::push_set2,
        PFN_vkCmdPushDescriptorSetWithTemplate2 | khr::maintenance6 =>
            binding::push_set_with_template2,
        PFN_vkCopyMemoryToImage | ext::host_image_copy => host_copy::copy_memory_to_image,
        PFN_vkCopyImageToMemory | ext::host_image_copy => host_copy::copy_image_to_memory,
        PFN_vkCopyImageToImage | ext::host_image_copy => host_copy::copy_image_to_image,
        PFN_vkTransitionImageLayout | ext::host_image_copy => host_copy::transition_layouts,
        PFN_vkCmdSetLineStipple | khr::line_rasterization => dynamic_state::set_line_stipple,
        PFN_vkCmdSetRenderingAttachmentLocations | khr::dynamic_rendering_local_read =>
            dynamic_state::set_attachment_locations,
        PFN_vkCmdSetRenderingInputAttachmentIndices | khr::dynamic_rendering_local_read =>
            dynamic_state::set_input_attachment_indices,
    }
};
