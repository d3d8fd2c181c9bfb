//! The limits of the device.

use ash::vk;

use crate::abi::{MAX_PUSH_CONSTANT_BYTES, MAX_SETS, MAX_SPAN_BYTES};
use crate::host::memory::BLOCK_ALIGNMENT;
use crate::icd::image::formats::SAMPLE_COUNTS;
use crate::image::sample::axis::WEIGHT_BITS;
use crate::image::sample::{MAX_ANISOTROPY, MAX_LOD_BIAS};
use crate::raster::{
    MAX_COLOR_ATTACHMENTS, MAX_DISTANCES, MAX_LEVEL, MAX_VERTEX_INPUTS, MAX_VIEWPORTS, MAX_WIDTH,
    SUBPIXEL_BITS,
};
use crate::translate::spirv::{GEOMETRY_INVOCATIONS, GEOMETRY_VERTICES, LOCATIONS, PATCH_POINTS};

/// The most descriptors of one type in a stage, a set or a pipeline. They are plain memory, so this
/// is generous.
pub const MAX_DESCRIPTORS: u32 = 1 << 20;
pub const MAX_DYNAMIC_BUFFERS: u32 = MAX_DESCRIPTORS / 2;
pub const MAX_INLINE_UNIFORM_BLOCK_BYTES: u32 = 1 << 20;
pub const MAX_WORKGROUP_INVOCATIONS: u32 = 1024;
pub const MAX_RAY_INVOCATIONS: u32 = 1 << 30;
pub const MAX_BUFFER_BYTES: u64 = MAX_SPAN_BYTES as u64;
pub const MAX_IMAGE_SIDE: u32 = 16_384;
pub const MAX_LAYERS: u32 = 2048;
pub const MAX_VOLUME_SIDE: u32 = 4096;
/// How deep command buffers may be nested.
pub const MAX_NESTING: u32 = 1024;
const STAGE_COMPONENTS: u32 = 4 * LOCATIONS.most as u32;

pub fn limits() -> vk::PhysicalDeviceLimits {
    let samples = SAMPLE_COUNTS;
    vk::PhysicalDeviceLimits {
        max_uniform_buffer_range: MAX_SPAN_BYTES,
        max_storage_buffer_range: MAX_SPAN_BYTES,
        max_push_constants_size: MAX_PUSH_CONSTANT_BYTES as u32,
        max_memory_allocation_count: u32::MAX,
        buffer_image_granularity: 1,
        sparse_address_space_size: 1 << 40,
        min_memory_map_alignment: BLOCK_ALIGNMENT,
        min_texel_buffer_offset_alignment: 16,
        min_uniform_buffer_offset_alignment: 16,
        min_storage_buffer_offset_alignment: 16,
        optimal_buffer_copy_offset_alignment: BLOCK_ALIGNMENT as u64,
        optimal_buffer_copy_row_pitch_alignment: BLOCK_ALIGNMENT as u64,
        non_coherent_atom_size: BLOCK_ALIGNMENT as u64,

        max_bound_descriptor_sets: MAX_SETS as u32,
        max_per_stage_descriptor_samplers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_uniform_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_storage_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_sampled_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_storage_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_input_attachments: MAX_DESCRIPTORS,
        max_per_stage_resources: MAX_DESCRIPTORS,
        max_descriptor_set_samplers: MAX_DESCRIPTORS,
        max_descriptor_set_uniform_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_uniform_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
        max_descriptor_set_storage_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_storage_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
        max_descriptor_set_sampled_images: MAX_DESCRIPTORS,
        max_descriptor_set_storage_images: MAX_DESCRIPTORS,
        max_descriptor_set_input_attachments: MAX_DESCRIPTORS,

        max_compute_shared_memory_size: 64 << 10,
        max_compute_work_group_count: [i32::MAX as u32, 65_535, 65_535],
        max_compute_work_group_invocations: MAX_WORKGROUP_INVOCATIONS,
        max_compute_work_group_size: [MAX_WORKGROUP_INVOCATIONS; 3],
        timestamp_compute_and_graphics: vk::TRUE,
        timestamp_period: 1.0,
        discrete_queue_priorities: 2,

        max_image_dimension1_d: MAX_IMAGE_SIDE,
        max_image_dimension2_d: MAX_IMAGE_SIDE,
        max_image_dimension3_d: MAX_VOLUME_SIDE,
        max_image_dimension_cube: MAX_IMAGE_SIDE,
        max_image_array_layers: MAX_LAYERS,
        max_texel_buffer_elements: 1 << 27,
        max_sampler_allocation_count: MAX_DESCRIPTORS,
        sub_texel_precision_bits: WEIGHT_BITS,
        mipmap_precision_bits: WEIGHT_BITS,
        max_sampler_lod_bias: MAX_LOD_BIAS,
        max_sampler_anisotropy: MAX_ANISOTROPY,
        min_texel_offset: -32,
        max_texel_offset: 31,
        min_texel_gather_offset: -32,
        max_texel_gather_offset: 31,
        sampled_image_color_sample_counts: samples,
        sampled_image_integer_sample_counts: samples,
        sampled_image_depth_sample_counts: samples,
        sampled_image_stencil_sample_counts: samples,
        // Each format offers more, but Zink takes this limit for one of textures too.
        storage_image_sample_counts: SAMPLE_COUNTS,

        max_vertex_input_attributes: MAX_VERTEX_INPUTS as u32,
        max_vertex_input_bindings: MAX_VERTEX_INPUTS as u32,
        max_vertex_input_attribute_offset: 2047,
        max_vertex_input_binding_stride: 2048,
        max_vertex_output_components: STAGE_COMPONENTS,
        max_tessellation_generation_level: MAX_LEVEL,
        max_tessellation_patch_size: PATCH_POINTS.most as u32,
        max_tessellation_control_per_vertex_input_components: STAGE_COMPONENTS,
        max_tessellation_control_per_vertex_output_components: STAGE_COMPONENTS,
        max_tessellation_control_per_patch_output_components: STAGE_COMPONENTS,
        max_tessellation_control_total_output_components: (PATCH_POINTS.most as u32 + 1)
            * STAGE_COMPONENTS,
        max_tessellation_evaluation_input_components: STAGE_COMPONENTS,
        max_tessellation_evaluation_output_components: STAGE_COMPONENTS,
        max_geometry_shader_invocations: GEOMETRY_INVOCATIONS.most as u32,
        max_geometry_input_components: STAGE_COMPONENTS,
        max_geometry_output_components: STAGE_COMPONENTS,
        max_geometry_output_vertices: GEOMETRY_VERTICES.most as u32,
        max_geometry_total_output_components: 1024,
        max_fragment_input_components: STAGE_COMPONENTS,
        max_fragment_output_attachments: MAX_COLOR_ATTACHMENTS as u32,
        max_fragment_dual_src_attachments: MAX_COLOR_ATTACHMENTS as u32,
        max_fragment_combined_output_resources: MAX_DESCRIPTORS,
        max_color_attachments: MAX_COLOR_ATTACHMENTS as u32,
        sub_pixel_precision_bits: SUBPIXEL_BITS,
        max_draw_indexed_index_value: u32::MAX,
        max_draw_indirect_count: u32::MAX,
        max_viewports: MAX_VIEWPORTS as u32,
        viewport_sub_pixel_bits: SUBPIXEL_BITS,
        max_viewport_dimensions: [MAX_IMAGE_SIDE; 2],
        viewport_bounds_range: [-2.0 * MAX_IMAGE_SIDE as f32, 2.0 * MAX_IMAGE_SIDE as f32],
        max_framebuffer_width: MAX_IMAGE_SIDE,
        max_framebuffer_height: MAX_IMAGE_SIDE,
        max_framebuffer_layers: MAX_LAYERS,
        framebuffer_color_sample_counts: samples,
        framebuffer_depth_sample_counts: samples,
        framebuffer_stencil_sample_counts: samples,
        framebuffer_no_attachments_sample_counts: samples,
        max_sample_mask_words: 1,
        standard_sample_locations: vk::TRUE,
        min_interpolation_offset: -2.0,
        max_interpolation_offset: 2.0,
        sub_pixel_interpolation_offset_bits: 8,
        max_clip_distances: MAX_DISTANCES as u32,
        max_cull_distances: MAX_DISTANCES as u32,
        max_combined_clip_and_cull_distances: MAX_DISTANCES as u32,
        point_size_range: [1.0, MAX_WIDTH],
        point_size_granularity: 1.0 / 128.0,
        line_width_range: [1.0, MAX_WIDTH],
        line_width_granularity: 1.0 / 128.0,
        strict_lines: vk::TRUE,
    }
}
