//! The table of extensions.

use std::ffi::CStr;

use ash::{ext, khr, vk};

use super::error::{Error, Result};
use super::ffi::Enumeration;

pub struct Extension {
    pub name: &'static CStr,
    version: u32,
}

macro_rules! extensions {
    ($($vendor:ident::$name:ident,)*) => {
        &[$(Extension { name: $vendor::$name::NAME, version: $vendor::$name::SPEC_VERSION }),*]
    };
}

pub const INSTANCE: &[Extension] = extensions![
    ext::debug_utils,
    khr::device_group_creation,
    khr::external_fence_capabilities,
    khr::external_memory_capabilities,
    khr::external_semaphore_capabilities,
    khr::get_physical_device_properties2,
];

pub const DEVICE: &[Extension] = extensions![
    ext::_4444_formats,
    ext::border_color_swizzle,
    ext::custom_border_color,
    ext::depth_clip_enable,
    ext::descriptor_indexing,
    ext::extended_dynamic_state,
    ext::extended_dynamic_state2,
    ext::external_memory_host,
    ext::host_image_copy,
    ext::host_query_reset,
    ext::image_robustness,
    ext::index_type_uint8,
    ext::inline_uniform_block,
    ext::load_store_op_none,
    ext::memory_budget,
    ext::multi_draw,
    ext::pipeline_creation_cache_control,
    ext::pipeline_creation_feedback,
    ext::primitive_topology_list_restart,
    ext::private_data,
    ext::provoking_vertex,
    ext::robustness2,
    ext::sampler_filter_minmax,
    ext::scalar_block_layout,
    ext::separate_stencil_usage,
    ext::shader_atomic_float,
    ext::shader_atomic_float2,
    ext::shader_demote_to_helper_invocation,
    ext::shader_viewport_index_layer,
    ext::subgroup_size_control,
    ext::texel_buffer_alignment,
    ext::tooling_info,
    ext::vertex_attribute_divisor,
    khr::_16bit_storage,
    khr::_8bit_storage,
    khr::bind_memory2,
    khr::buffer_device_address,
    khr::copy_commands2,
    khr::create_renderpass2,
    khr::dedicated_allocation,
    khr::depth_stencil_resolve,
    khr::descriptor_update_template,
    khr::device_group,
    khr::draw_indirect_count,
    khr::driver_properties,
    khr::dynamic_rendering,
    khr::external_fence,
    khr::external_memory,
    khr::external_semaphore,
    khr::format_feature_flags2,
    khr::get_memory_requirements2,
    khr::image_format_list,
    khr::imageless_framebuffer,
    khr::index_type_uint8,
    khr::load_store_op_none,
    khr::maintenance1,
    khr::maintenance2,
    khr::maintenance3,
    khr::maintenance4,
    khr::multiview,
    khr::push_descriptor,
    khr::relaxed_block_layout,
    khr::sampler_mirror_clamp_to_edge,
    khr::separate_depth_stencil_layouts,
    khr::shader_atomic_int64,
    khr::shader_clock,
    khr::shader_draw_parameters,
    khr::shader_expect_assume,
    khr::shader_float16_int8,
    khr::shader_float_controls,
    khr::shader_integer_dot_product,
    khr::shader_maximal_reconvergence,
    khr::shader_non_semantic_info,
    khr::shader_subgroup_extended_types,
    khr::shader_subgroup_rotate,
    khr::shader_subgroup_uniform_control_flow,
    khr::shader_terminate_invocation,
    khr::spirv_1_4,
    khr::storage_buffer_storage_class,
    khr::synchronization2,
    khr::timeline_semaphore,
    khr::uniform_buffer_standard_layout,
    khr::variable_pointers,
    khr::vertex_attribute_divisor,
    khr::vulkan_memory_model,
    khr::workgroup_memory_explicit_layout,
    khr::zero_initialize_workgroup_memory,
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
        }
        Ok(self)
    }
}

/// Answers `vkEnumerate*ExtensionProperties`.
pub fn enumerate(
    table: &[Extension],
    layer: Option<&CStr>,
    out: Enumeration<vk::ExtensionProperties>,
) -> vk::Result {
    if layer.is_some() {
        return vk::Result::ERROR_LAYER_NOT_PRESENT;
    }
    out.set(table.iter().map(|extension| {
        let properties = vk::ExtensionProperties::default().spec_version(extension.version);
        properties.extension_name(extension.name).expect("the names are Vulkan's own")
    }))
}
