//! The commands that only extensions have.

use super::EntryPoint;
use crate::icd::command::record;
use crate::icd::device::destroy_child;
use crate::icd::draw::{
    commands as draws, dynamic_state, feedback, indirect, rendering, vertex_input,
};
use crate::icd::image;
use crate::icd::newer::{ext, khr, vk};
use crate::icd::physical_device;
use crate::icd::sync::external;
use crate::icd::wsi::{headless, present, surface, swapchain, wayland, x11};
use crate::icd::{clock, debug_utils, memory};

pub static ENTRY_POINTS: &[EntryPoint] = entry_points! {
    PhysicalDevice, Extension(ext::calibrated_timestamps::NAME) {
        PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT => clock::get_domains(..),
    }
    Device, Extension(ext::calibrated_timestamps::NAME) {
        PFN_vkGetCalibratedTimestampsEXT => clock::get_calibrated(..),
    }
    PhysicalDevice, Extension(khr::calibrated_timestamps::NAME) {
        PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR => clock::get_domains,
    }
    Device, Extension(khr::calibrated_timestamps::NAME) {
        PFN_vkGetCalibratedTimestampsKHR => clock::get_calibrated,
    }
    Instance, Extension(ext::debug_utils::NAME) {
        PFN_vkCreateDebugUtilsMessengerEXT => debug_utils::create_messenger,
        PFN_vkDestroyDebugUtilsMessengerEXT => debug_utils::destroy_messenger,
        PFN_vkSubmitDebugUtilsMessageEXT => debug_utils::submit_message,
    }
    Device, Extension(ext::debug_utils::NAME) {
        PFN_vkSetDebugUtilsObjectNameEXT => debug_utils::set_object_name,
        PFN_vkSetDebugUtilsObjectTagEXT => debug_utils::annotate_object,
        PFN_vkQueueBeginDebugUtilsLabelEXT => debug_utils::begin_queue_label,
        PFN_vkQueueInsertDebugUtilsLabelEXT => debug_utils::insert_label,
        PFN_vkQueueEndDebugUtilsLabelEXT => debug_utils::end_queue_label,
        PFN_vkCmdBeginDebugUtilsLabelEXT => debug_utils::begin_label,
        PFN_vkCmdInsertDebugUtilsLabelEXT => debug_utils::insert_label,
        PFN_vkCmdEndDebugUtilsLabelEXT => debug_utils::end_label,
    }
    Device, Extension(ext::extended_dynamic_state2::NAME) {
        PFN_vkCmdSetLogicOpEXT => dynamic_state::set_logic_op,
        PFN_vkCmdSetPatchControlPointsEXT => dynamic_state::set_patch_control_points,
    }
    Device, Extension(ext::extended_dynamic_state3::NAME) {
        PFN_vkCmdSetTessellationDomainOriginEXT => dynamic_state::set_domain_origin,
        PFN_vkCmdSetDepthClampEnableEXT => dynamic_state::set_depth_clamp_enable,
        PFN_vkCmdSetPolygonModeEXT => dynamic_state::set_polygon_mode,
        PFN_vkCmdSetRasterizationSamplesEXT => dynamic_state::set_rasterization_samples,
        PFN_vkCmdSetSampleMaskEXT => dynamic_state::set_sample_mask,
        PFN_vkCmdSetAlphaToCoverageEnableEXT => dynamic_state::set_alpha_to_coverage_enable,
        PFN_vkCmdSetAlphaToOneEnableEXT => dynamic_state::set_alpha_to_one_enable,
        PFN_vkCmdSetLogicOpEnableEXT => dynamic_state::set_logic_op_enable,
        PFN_vkCmdSetColorBlendEnableEXT => dynamic_state::set_color_blend_enable,
        PFN_vkCmdSetColorBlendEquationEXT => dynamic_state::set_color_blend_equation,
        PFN_vkCmdSetColorWriteMaskEXT => dynamic_state::set_color_write_mask,
        PFN_vkCmdSetRasterizationStreamEXT => dynamic_state::set_rasterization_stream,
        PFN_vkCmdSetSampleLocationsEnableEXT => dynamic_state::set_sample_locations_enable,
        PFN_vkCmdSetColorBlendAdvancedEXT => dynamic_state::set_color_blend_advanced,
        PFN_vkCmdSetDepthClipEnableEXT => dynamic_state::set_depth_clip_enable,
        PFN_vkCmdSetProvokingVertexModeEXT => dynamic_state::set_provoking_vertex_mode,
        PFN_vkCmdSetLineRasterizationModeEXT => dynamic_state::set_line_mode,
        PFN_vkCmdSetLineStippleEnableEXT => dynamic_state::set_line_stipple_enable,
        PFN_vkCmdSetDepthClipNegativeOneToOneEXT =>
            dynamic_state::set_depth_clip_negative_one_to_one,
    }
    Device, Extension(ext::mesh_shader::NAME) {
        PFN_vkCmdDrawMeshTasksEXT => draws::draw_meshes,
        PFN_vkCmdDrawMeshTasksIndirectEXT => indirect::draw_meshes,
        PFN_vkCmdDrawMeshTasksIndirectCountEXT => indirect::draw_meshes_count,
    }
    PhysicalDevice, Extension(ext::sample_locations::NAME) {
        PFN_vkGetPhysicalDeviceMultisamplePropertiesEXT =>
            physical_device::properties::drawing::get_multisample,
    }
    Device, Extension(ext::sample_locations::NAME) {
        PFN_vkCmdSetSampleLocationsEXT => dynamic_state::set_sample_locations,
    }
    Device, Extension(khr::maintenance10::NAME) {
        PFN_vkCmdEndRendering2KHR => rendering::end2,
    }
    Device, Extension(ext::depth_bias_control::NAME) {
        PFN_vkCmdSetDepthBias2EXT => dynamic_state::set_depth_bias2,
    }
    Device, Extension(ext::vertex_input_dynamic_state::NAME) {
        PFN_vkCmdSetVertexInputEXT => vertex_input::set,
    }
    Device, Extension(ext::color_write_enable::NAME) {
        PFN_vkCmdSetColorWriteEnableEXT => dynamic_state::set_color_write_enable,
    }
    Device, Extension(ext::attachment_feedback_loop_dynamic_state::NAME) {
        PFN_vkCmdSetAttachmentFeedbackLoopEnableEXT => dynamic_state::set_feedback_loop_enable,
    }
    Device, Extension(ext::conditional_rendering::NAME) {
        PFN_vkCmdBeginConditionalRenderingEXT => record::begin_conditional_rendering,
        PFN_vkCmdEndConditionalRenderingEXT => record::end_conditional_rendering,
    }
    Device, Extension(ext::transform_feedback::NAME) {
        PFN_vkCmdBindTransformFeedbackBuffersEXT => feedback::bind_buffers,
        PFN_vkCmdBeginTransformFeedbackEXT => feedback::begin,
        PFN_vkCmdEndTransformFeedbackEXT => feedback::end,
        PFN_vkCmdBeginQueryIndexedEXT => record::begin_query_indexed,
        PFN_vkCmdEndQueryIndexedEXT => record::end_query_indexed,
        PFN_vkCmdDrawIndirectByteCountEXT => draws::draw_byte_count,
    }
    Device, Extension(ext::external_memory_host::NAME) {
        PFN_vkGetMemoryHostPointerPropertiesEXT => memory::get_host_pointer_properties,
    }
    Device, Extension(ext::host_image_copy::NAME) {
        PFN_vkGetImageSubresourceLayout2EXT => image::get_subresource_layout2(..),
    }
    Device, Extension(ext::line_rasterization::NAME) {
        PFN_vkCmdSetLineStippleEXT => dynamic_state::set_line_stipple(..),
    }
    Device, Extension(ext::multi_draw::NAME) {
        PFN_vkCmdDrawMultiEXT => draws::draw_multi,
        PFN_vkCmdDrawMultiIndexedEXT => draws::draw_multi_indexed,
    }
    Device, Extension(ext::pageable_device_local_memory::NAME) {
        PFN_vkSetDeviceMemoryPriorityEXT => memory::set_priority,
    }
    Device, Extension(khr::external_memory_fd::NAME) {
        PFN_vkGetMemoryFdKHR => memory::get_fd,
        PFN_vkGetMemoryFdPropertiesKHR => memory::get_fd_properties,
    }
    Device, Extension(khr::external_fence_fd::NAME) {
        PFN_vkGetFenceFdKHR => external::get_fence_fd,
        PFN_vkImportFenceFdKHR => external::import_fence_fd,
    }
    Device, Extension(khr::external_semaphore_fd::NAME) {
        PFN_vkGetSemaphoreFdKHR => external::get_semaphore_fd,
        PFN_vkImportSemaphoreFdKHR => external::import_semaphore_fd,
    }
    Device, Extension(ext::primitive_restart_index::NAME) {
        PFN_vkCmdSetPrimitiveRestartIndexEXT => draws::set_restart_index,
    }
    Device, Extension(ext::debug_marker::NAME) {
        PFN_vkDebugMarkerSetObjectNameEXT => debug_utils::set_marker_name,
        PFN_vkDebugMarkerSetObjectTagEXT => debug_utils::annotate_object,
        PFN_vkCmdDebugMarkerBeginEXT => debug_utils::begin_marker,
        PFN_vkCmdDebugMarkerInsertEXT => debug_utils::insert_label,
        PFN_vkCmdDebugMarkerEndEXT => debug_utils::end_label,
    }
    Device, Extension(ext::hdr_metadata::NAME) {
        PFN_vkSetHdrMetadataEXT => swapchain::set_hdr_metadata,
    }
    Device, Extension(khr::swapchain_maintenance1::NAME) {
        PFN_vkReleaseSwapchainImagesKHR => swapchain::release_images,
    }
    Instance, Extension(khr::surface::NAME) {
        PFN_vkDestroySurfaceKHR => surface::destroy,
    }
    PhysicalDevice, Extension(khr::surface::NAME) {
        PFN_vkGetPhysicalDeviceSurfaceSupportKHR => surface::get_support,
        PFN_vkGetPhysicalDeviceSurfaceCapabilitiesKHR => surface::get_capabilities,
        PFN_vkGetPhysicalDeviceSurfaceFormatsKHR => surface::get_formats,
        PFN_vkGetPhysicalDeviceSurfacePresentModesKHR => surface::get_present_modes,
    }
    PhysicalDevice, Extension(khr::get_surface_capabilities2::NAME) {
        PFN_vkGetPhysicalDeviceSurfaceCapabilities2KHR => surface::get_capabilities2,
        PFN_vkGetPhysicalDeviceSurfaceFormats2KHR => surface::get_formats2,
    }
    Instance, Extension(ext::headless_surface::NAME) {
        PFN_vkCreateHeadlessSurfaceEXT => headless::create_surface,
    }
    Instance, Extension(khr::wayland_surface::NAME) {
        PFN_vkCreateWaylandSurfaceKHR => wayland::create_surface,
    }
    PhysicalDevice, Extension(khr::wayland_surface::NAME) {
        PFN_vkGetPhysicalDeviceWaylandPresentationSupportKHR => wayland::get_support,
    }
    Instance, Extension(khr::xcb_surface::NAME) {
        PFN_vkCreateXcbSurfaceKHR => x11::create_xcb_surface,
    }
    PhysicalDevice, Extension(khr::xcb_surface::NAME) {
        PFN_vkGetPhysicalDeviceXcbPresentationSupportKHR => x11::get_xcb_support,
    }
    Instance, Extension(khr::xlib_surface::NAME) {
        PFN_vkCreateXlibSurfaceKHR => x11::create_xlib_surface,
    }
    PhysicalDevice, Extension(khr::xlib_surface::NAME) {
        PFN_vkGetPhysicalDeviceXlibPresentationSupportKHR => x11::get_xlib_support,
    }
    PhysicalDevice, Extension(khr::cooperative_matrix::NAME) {
        PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR =>
            physical_device::cooperative_matrix::get_properties,
    }
    PhysicalDevice, Extension(khr::swapchain::NAME) {
        PFN_vkGetPhysicalDevicePresentRectanglesKHR => surface::get_present_rectangles,
    }
    Device, Extension(khr::swapchain::NAME) {
        PFN_vkCreateSwapchainKHR => swapchain::create,
        PFN_vkDestroySwapchainKHR => destroy_child::<swapchain::Swapchain>,
        PFN_vkGetSwapchainImagesKHR => swapchain::get_images,
        PFN_vkAcquireNextImageKHR => swapchain::acquire,
        PFN_vkAcquireNextImage2KHR => swapchain::acquire2,
        PFN_vkQueuePresentKHR => present::present,
        PFN_vkGetDeviceGroupPresentCapabilitiesKHR => surface::get_group_capabilities,
        PFN_vkGetDeviceGroupSurfacePresentModesKHR => surface::get_group_present_modes,
    }
    Device, Extension(ext::swapchain_maintenance1::NAME) {
        PFN_vkReleaseSwapchainImagesEXT => swapchain::release_images,
    }
    Device, Extension(khr::present_wait::NAME) {
        PFN_vkWaitForPresentKHR => swapchain::wait_for_present,
    }
};
