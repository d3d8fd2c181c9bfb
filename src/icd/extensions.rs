//! The table of extensions.

use std::ffi::CStr;

use ash::{arm, google, nv, valve};

use super::error::{Error, Result};
use super::ffi::Enumeration;
use super::newer::{ext, khr, vk};

pub struct Extension {
    pub name: &'static CStr,
    version: u32,
    /// The version of Vulkan that took it in, for the manual's table.
    #[cfg(test)]
    promoted_to: &'static str,
}

/// A row is an extension and, after an arrow, what it has been promoted to.
macro_rules! extensions {
    ($($vendor:ident::$name:ident $(=> $promoted_to:literal)?,)*) => {
        &[$(Extension {
            name: $vendor::$name::NAME,
            version: $vendor::$name::SPEC_VERSION,
            #[cfg(test)]
            promoted_to: concat!($($promoted_to)?),
        }),*]
    };
}

pub const INSTANCE: &[Extension] = extensions![
    ext::debug_utils,
    ext::headless_surface,
    ext::surface_maintenance1 => "VK_KHR_surface_maintenance1",
    ext::swapchain_colorspace,
    google::surfaceless_query,
    khr::device_group_creation => "Vulkan 1.1",
    khr::external_fence_capabilities => "Vulkan 1.1",
    khr::external_memory_capabilities => "Vulkan 1.1",
    khr::external_semaphore_capabilities => "Vulkan 1.1",
    khr::get_physical_device_properties2 => "Vulkan 1.1",
    khr::get_surface_capabilities2,
    khr::surface,
    khr::surface_maintenance1,
    khr::wayland_surface,
    khr::xcb_surface,
    khr::xlib_surface,
];

pub const DEVICE: &[Extension] = extensions![
    arm::rasterization_order_attachment_access => "VK_EXT_rasterization_order_attachment_access",
    ext::_4444_formats => "Vulkan 1.3",
    ext::attachment_feedback_loop_dynamic_state,
    ext::attachment_feedback_loop_layout,
    ext::blend_operation_advanced,
    ext::border_color_swizzle,
    ext::calibrated_timestamps => "VK_KHR_calibrated_timestamps",
    ext::color_write_enable,
    ext::conditional_rendering,
    ext::custom_border_color,
    ext::debug_marker => "VK_EXT_debug_utils",
    ext::depth_bias_control,
    ext::depth_clip_control,
    ext::depth_clip_enable,
    ext::depth_range_unrestricted,
    ext::descriptor_buffer,
    ext::descriptor_heap,
    ext::descriptor_indexing => "Vulkan 1.2",
    ext::device_generated_commands,
    ext::dynamic_rendering_unused_attachments,
    ext::extended_dynamic_state => "Vulkan 1.3",
    ext::extended_dynamic_state2 => "Vulkan 1.3",
    ext::extended_dynamic_state3,
    ext::external_memory_host,
    ext::fragment_shader_interlock,
    ext::global_priority => "VK_KHR_global_priority",
    ext::global_priority_query => "VK_KHR_global_priority",
    ext::graphics_pipeline_library,
    ext::hdr_metadata,
    ext::host_image_copy => "Vulkan 1.4",
    ext::host_query_reset => "Vulkan 1.2",
    ext::image_2d_view_of_3d,
    ext::image_robustness => "Vulkan 1.3",
    ext::image_sliced_view_of_3d,
    ext::image_view_min_lod,
    ext::index_type_uint8 => "VK_KHR_index_type_uint8",
    ext::inline_uniform_block => "Vulkan 1.3",
    ext::legacy_vertex_attributes,
    ext::line_rasterization => "VK_KHR_line_rasterization",
    ext::load_store_op_none => "VK_KHR_load_store_op_none",
    ext::memory_budget,
    ext::memory_priority,
    ext::mesh_shader,
    ext::multi_draw,
    ext::multisampled_render_to_single_sampled,
    ext::multisampled_render_to_swapchain,
    ext::mutable_descriptor_type,
    ext::nested_command_buffer,
    ext::non_seamless_cube_map,
    ext::pageable_device_local_memory,
    ext::pipeline_creation_cache_control => "Vulkan 1.3",
    ext::pipeline_creation_feedback => "Vulkan 1.3",
    ext::pipeline_library_group_handles,
    ext::pipeline_robustness => "Vulkan 1.4",
    ext::post_depth_coverage,
    ext::primitive_restart_index,
    ext::primitive_topology_list_restart,
    ext::primitives_generated_query,
    ext::private_data => "Vulkan 1.3",
    ext::provoking_vertex,
    ext::queue_family_foreign,
    ext::rasterization_order_attachment_access,
    ext::robustness2 => "VK_KHR_robustness2",
    ext::sample_locations,
    ext::sampler_filter_minmax => "Vulkan 1.2",
    ext::scalar_block_layout => "Vulkan 1.2",
    ext::separate_stencil_usage => "Vulkan 1.2",
    ext::shader_atomic_float,
    ext::shader_atomic_float2,
    ext::shader_demote_to_helper_invocation => "Vulkan 1.3",
    ext::shader_image_atomic_int64,
    ext::shader_object,
    ext::shader_replicated_composites,
    ext::shader_stencil_export,
    ext::shader_subgroup_ballot,
    ext::shader_subgroup_partitioned,
    ext::shader_subgroup_vote,
    ext::shader_viewport_index_layer => "Vulkan 1.2",
    ext::subgroup_size_control => "Vulkan 1.3",
    ext::swapchain_maintenance1 => "VK_KHR_swapchain_maintenance1",
    ext::texel_buffer_alignment => "Vulkan 1.3",
    ext::tooling_info => "Vulkan 1.3",
    ext::transform_feedback,
    ext::vertex_attribute_divisor => "VK_KHR_vertex_attribute_divisor",
    ext::vertex_input_dynamic_state,
    ext::ycbcr_2plane_444_formats => "Vulkan 1.3",
    ext::ycbcr_image_arrays,
    ext::zero_initialize_device_memory,
    google::decorate_string,
    google::hlsl_functionality1,
    google::user_type,
    khr::_16bit_storage => "Vulkan 1.1",
    khr::_8bit_storage => "Vulkan 1.2",
    khr::acceleration_structure,
    khr::bind_memory2 => "Vulkan 1.1",
    khr::buffer_device_address => "Vulkan 1.2",
    khr::calibrated_timestamps,
    khr::compute_shader_derivatives,
    khr::cooperative_matrix,
    khr::copy_commands2 => "Vulkan 1.3",
    khr::copy_memory_indirect,
    khr::create_renderpass2 => "Vulkan 1.2",
    khr::dedicated_allocation => "Vulkan 1.1",
    khr::deferred_host_operations,
    khr::depth_stencil_resolve => "Vulkan 1.2",
    khr::descriptor_update_template => "Vulkan 1.1",
    khr::device_address_commands,
    khr::device_group => "Vulkan 1.1",
    khr::draw_indirect_count => "Vulkan 1.2",
    khr::driver_properties => "Vulkan 1.2",
    khr::dynamic_rendering => "Vulkan 1.3",
    khr::dynamic_rendering_local_read => "Vulkan 1.4",
    khr::external_fence => "Vulkan 1.1",
    khr::external_fence_fd,
    khr::external_memory => "Vulkan 1.1",
    khr::external_memory_fd,
    khr::external_semaphore => "Vulkan 1.1",
    khr::external_semaphore_fd,
    khr::format_feature_flags2 => "Vulkan 1.3",
    khr::fragment_shader_barycentric,
    khr::get_memory_requirements2 => "Vulkan 1.1",
    khr::global_priority => "Vulkan 1.4",
    khr::image_format_list => "Vulkan 1.2",
    khr::imageless_framebuffer => "Vulkan 1.2",
    khr::incremental_present,
    khr::index_type_uint8 => "Vulkan 1.4",
    khr::internally_synchronized_queues,
    khr::line_rasterization => "Vulkan 1.4",
    khr::load_store_op_none => "Vulkan 1.4",
    khr::maintenance1 => "Vulkan 1.1",
    khr::maintenance10,
    khr::maintenance11,
    khr::maintenance2 => "Vulkan 1.1",
    khr::maintenance3 => "Vulkan 1.1",
    khr::maintenance4 => "Vulkan 1.3",
    khr::maintenance5 => "Vulkan 1.4",
    khr::maintenance6 => "Vulkan 1.4",
    khr::maintenance7,
    khr::maintenance8,
    khr::maintenance9,
    khr::map_memory2 => "Vulkan 1.4",
    khr::multiview => "Vulkan 1.1",
    khr::pipeline_library,
    khr::present_id,
    khr::present_wait,
    khr::push_descriptor => "Vulkan 1.4",
    khr::ray_query,
    khr::ray_tracing_maintenance1,
    khr::ray_tracing_pipeline,
    khr::ray_tracing_position_fetch,
    khr::relaxed_block_layout => "Vulkan 1.1",
    khr::robustness2,
    khr::sampler_mirror_clamp_to_edge => "Vulkan 1.2",
    khr::sampler_ycbcr_conversion => "Vulkan 1.1",
    khr::separate_depth_stencil_layouts => "Vulkan 1.2",
    khr::shader_atomic_int64 => "Vulkan 1.2",
    khr::shader_bfloat16,
    khr::shader_clock,
    khr::shader_draw_parameters => "Vulkan 1.1",
    khr::shader_expect_assume => "Vulkan 1.4",
    khr::shader_float16_int8 => "Vulkan 1.2",
    khr::shader_float_controls => "Vulkan 1.2",
    khr::shader_float_controls2 => "Vulkan 1.4",
    khr::shader_integer_dot_product => "Vulkan 1.3",
    khr::shader_maximal_reconvergence,
    khr::shader_non_semantic_info => "Vulkan 1.3",
    khr::shader_quad_control,
    khr::shader_relaxed_extended_instruction,
    khr::shader_subgroup_extended_types => "Vulkan 1.2",
    khr::shader_subgroup_rotate => "Vulkan 1.4",
    khr::shader_subgroup_uniform_control_flow,
    khr::shader_terminate_invocation => "Vulkan 1.3",
    khr::shader_untyped_pointers,
    khr::spirv_1_4 => "Vulkan 1.2",
    khr::storage_buffer_storage_class => "Vulkan 1.1",
    khr::swapchain,
    khr::swapchain_maintenance1,
    khr::swapchain_mutable_format,
    khr::synchronization2 => "Vulkan 1.3",
    khr::timeline_semaphore => "Vulkan 1.2",
    khr::unified_image_layouts,
    khr::uniform_buffer_standard_layout => "Vulkan 1.2",
    khr::variable_pointers => "Vulkan 1.1",
    khr::vertex_attribute_divisor => "Vulkan 1.4",
    khr::vulkan_memory_model => "Vulkan 1.2",
    khr::workgroup_memory_explicit_layout,
    khr::zero_initialize_workgroup_memory => "Vulkan 1.3",
    nv::shader_subgroup_partitioned => "VK_EXT_shader_subgroup_partitioned",
    valve::mutable_descriptor_type => "VK_EXT_mutable_descriptor_type",
];

/// The extensions whose commands a program has with shader objects, whether or not it enables them.
const BROUGHT_BY_SHADER_OBJECTS: [&CStr; 4] = [
    ext::extended_dynamic_state::NAME,
    ext::extended_dynamic_state2::NAME,
    ext::extended_dynamic_state3::NAME,
    ext::vertex_input_dynamic_state::NAME,
];

/// The part of the API that an application has asked for.
#[derive(Clone)]
pub struct Enabled {
    pub api_version: u32,
    pub extensions: Vec<&'static CStr>,
}

impl Enabled {
    /// Adds the extensions with these names, which must all be in `table`.
    pub fn with<'a>(
        mut self,
        table: &[Extension],
        names: impl Iterator<Item = &'a CStr>,
    ) -> Result<Self> {
        for name in names {
            let found = table.iter().find(|extension| extension.name == name);
            let found = found.ok_or_else(|| Error::Extension(name.to_string_lossy().into()))?;
            self.extensions.push(found.name);
            if name == ext::shader_object::NAME {
                self.extensions.extend(BROUGHT_BY_SHADER_OBJECTS);
            }
        }
        Ok(self)
    }
}

/// Answers `vkEnumerate*ExtensionProperties`.
pub fn enumerate(
    table: impl IntoIterator<Item = &'static Extension>,
    layer: Option<&CStr>,
    out: Enumeration<vk::ExtensionProperties>,
) -> vk::Result {
    if layer.is_some() {
        return vk::Result::ERROR_LAYER_NOT_PRESENT;
    }
    out.set(Vec::from_iter(table).into_iter().map(|extension| {
        let properties = vk::ExtensionProperties::default().spec_version(extension.version);
        properties.extension_name(extension.name).expect("the names are Vulkan's own")
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(title: &str, extensions: &[Extension]) -> String {
        let row = |Extension { name, version, promoted_to }: &Extension| {
            format!("| `{}` | {version} | {promoted_to} |\n", name.to_str().unwrap())
        };
        let rows: String = extensions.iter().map(row).collect();
        format!("\n## {title}\n\n| Extension | Revision | Promoted to |\n|---|--:|---|\n{rows}")
    }

    #[test]
    fn the_manual_has_the_current_tables() {
        let tables = table("Instance extensions", INSTANCE) + &table("Device extensions", DEVICE);
        crate::manual::assert_current("extensions.md", "\n## Instance extensions", &tables);
    }
}
