//! The table of features. Whatever it does not name is reported as false, and refused.

use std::mem::offset_of;

use super::{Structure, index_at};
use crate::icd::newer::vk::{self, TaggedStructure};

/// Builds [`STRUCTURES`]. A structure under a version's shares its features with that one.
macro_rules! features {
    (
        core: [$($core:ident),* $(,)?],
        versions: {$($version:ident {
            $($part:ident: [$($shared:ident),* $(,)?],)*
            _: [$($own:ident),* $(,)?],
        },)*},
        extensions: { $($extension:ident: [$($feature:ident),* $(,)?],)* },
    ) => {
        pub const CORE: Structure = Structure {
            tag: vk::PhysicalDeviceFeatures2::STRUCTURE_TYPE,
            count: size_of::<vk::PhysicalDeviceFeatures>() / size_of::<vk::Bool32>(),
            supported: &[
                $(offset_of!(vk::PhysicalDeviceFeatures, $core) / size_of::<vk::Bool32>()),*
            ],
            describe: || format!("{:?}", vk::PhysicalDeviceFeatures::default()),
        };
        pub const STRUCTURES: &[Structure] = &[
            CORE,
            $(
                features!(@structure $version: $($($shared)*)* $($own)*),
                $(features!(@structure $part: $($shared)*),)*
            )*
            $(features!(@structure $extension: $($feature)*),)*
        ];
    };
    (@structure $name:ident: $($feature:ident)*) => {
        Structure {
            tag: vk::$name::STRUCTURE_TYPE,
            // The marker follows the last feature, before any padding.
            count: index_at(offset_of!(vk::$name, _marker)),
            supported: &[$(index_at(offset_of!(vk::$name, $feature))),*],
            describe: || format!("{:?}", vk::$name::default()),
        }
    };
}

features! {
    core: [
        robust_buffer_access,
        pipeline_statistics_query,
        inherited_queries,
        shader_uniform_buffer_array_dynamic_indexing,
        shader_storage_buffer_array_dynamic_indexing,
        image_cube_array,
        sampler_anisotropy,
        texture_compression_etc2,
        texture_compression_astc_ldr,
        texture_compression_bc,
        shader_image_gather_extended,
        shader_storage_image_extended_formats,
        shader_storage_image_multisample,
        shader_storage_image_read_without_format,
        shader_storage_image_write_without_format,
        shader_sampled_image_array_dynamic_indexing,
        shader_storage_image_array_dynamic_indexing,
        shader_resource_min_lod,
        shader_float64,
        shader_int64,
        shader_int16,
        full_draw_index_uint32,
        multi_draw_indirect,
        draw_indirect_first_instance,
        vertex_pipeline_stores_and_atomics,
        shader_clip_distance,
        shader_cull_distance,
        multi_viewport,
        depth_clamp,
        depth_bias_clamp,
        fill_mode_non_solid,
        wide_lines,
        large_points,
        sample_rate_shading,
        fragment_stores_and_atomics,
        depth_bounds,
        occlusion_query_precise,
        alpha_to_one,
        independent_blend,
        dual_src_blend,
        logic_op,
        geometry_shader,
        tessellation_shader,
        shader_tessellation_and_geometry_point_size,
    ],
    versions: {
        PhysicalDeviceVulkan11Features {
            PhysicalDevice16BitStorageFeatures: [
                storage_buffer16_bit_access,
                uniform_and_storage_buffer16_bit_access,
                storage_push_constant16,
                storage_input_output16,
            ],
            PhysicalDeviceMultiviewFeatures: [
                multiview,
                multiview_geometry_shader,
                multiview_tessellation_shader,
            ],
            PhysicalDeviceProtectedMemoryFeatures: [],
            PhysicalDeviceSamplerYcbcrConversionFeatures: [sampler_ycbcr_conversion],
            PhysicalDeviceShaderDrawParametersFeatures: [shader_draw_parameters],
            PhysicalDeviceVariablePointersFeatures: [
                variable_pointers_storage_buffer,
                variable_pointers,
            ],
            _: [],
        },
        PhysicalDeviceVulkan12Features {
            PhysicalDevice8BitStorageFeatures: [
                storage_buffer8_bit_access,
                uniform_and_storage_buffer8_bit_access,
                storage_push_constant8,
            ],
            PhysicalDeviceBufferDeviceAddressFeatures: [buffer_device_address],
            PhysicalDeviceDescriptorIndexingFeatures: [
                shader_uniform_buffer_array_non_uniform_indexing,
                shader_storage_buffer_array_non_uniform_indexing,
                descriptor_binding_uniform_buffer_update_after_bind,
                descriptor_binding_storage_buffer_update_after_bind,
                shader_uniform_texel_buffer_array_dynamic_indexing,
                shader_storage_texel_buffer_array_dynamic_indexing,
                shader_sampled_image_array_non_uniform_indexing,
                shader_storage_image_array_non_uniform_indexing,
                shader_uniform_texel_buffer_array_non_uniform_indexing,
                shader_storage_texel_buffer_array_non_uniform_indexing,
                shader_input_attachment_array_dynamic_indexing,
                shader_input_attachment_array_non_uniform_indexing,
                descriptor_binding_sampled_image_update_after_bind,
                descriptor_binding_storage_image_update_after_bind,
                descriptor_binding_uniform_texel_buffer_update_after_bind,
                descriptor_binding_storage_texel_buffer_update_after_bind,
                descriptor_binding_update_unused_while_pending,
                descriptor_binding_partially_bound,
                descriptor_binding_variable_descriptor_count,
                runtime_descriptor_array,
            ],
            PhysicalDeviceHostQueryResetFeatures: [host_query_reset],
            PhysicalDeviceImagelessFramebufferFeatures: [imageless_framebuffer],
            PhysicalDeviceScalarBlockLayoutFeatures: [scalar_block_layout],
            PhysicalDeviceSeparateDepthStencilLayoutsFeatures: [separate_depth_stencil_layouts],
            PhysicalDeviceShaderAtomicInt64Features: [
                shader_buffer_int64_atomics,
                shader_shared_int64_atomics,
            ],
            PhysicalDeviceShaderFloat16Int8Features: [shader_float16, shader_int8],
            PhysicalDeviceShaderSubgroupExtendedTypesFeatures: [shader_subgroup_extended_types],
            PhysicalDeviceTimelineSemaphoreFeatures: [timeline_semaphore],
            PhysicalDeviceUniformBufferStandardLayoutFeatures: [uniform_buffer_standard_layout],
            PhysicalDeviceVulkanMemoryModelFeatures: [
                vulkan_memory_model,
                vulkan_memory_model_device_scope,
                vulkan_memory_model_availability_visibility_chains,
            ],
            _: [
                descriptor_indexing,
                draw_indirect_count,
                sampler_filter_minmax,
                sampler_mirror_clamp_to_edge,
                shader_output_layer,
                shader_output_viewport_index,
                subgroup_broadcast_dynamic_id,
            ],
        },
        PhysicalDeviceVulkan13Features {
            PhysicalDeviceDynamicRenderingFeatures: [dynamic_rendering],
            PhysicalDeviceImageRobustnessFeatures: [robust_image_access],
            PhysicalDeviceInlineUniformBlockFeatures: [
                inline_uniform_block,
                descriptor_binding_inline_uniform_block_update_after_bind,
            ],
            PhysicalDeviceMaintenance4Features: [maintenance4],
            PhysicalDevicePipelineCreationCacheControlFeatures: [pipeline_creation_cache_control],
            PhysicalDevicePrivateDataFeatures: [private_data],
            PhysicalDeviceShaderDemoteToHelperInvocationFeatures: [
                shader_demote_to_helper_invocation,
            ],
            PhysicalDeviceShaderIntegerDotProductFeatures: [shader_integer_dot_product],
            PhysicalDeviceShaderTerminateInvocationFeatures: [shader_terminate_invocation],
            PhysicalDeviceSubgroupSizeControlFeatures: [
                subgroup_size_control,
                compute_full_subgroups,
            ],
            PhysicalDeviceSynchronization2Features: [synchronization2],
            PhysicalDeviceTextureCompressionASTCHDRFeatures: [],
            PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures: [
                shader_zero_initialize_workgroup_memory,
            ],
            _: [],
        },
        PhysicalDeviceVulkan14Features {
            PhysicalDeviceDynamicRenderingLocalReadFeaturesKHR: [dynamic_rendering_local_read],
            PhysicalDeviceGlobalPriorityQueryFeaturesKHR: [global_priority_query],
            PhysicalDeviceHostImageCopyFeaturesEXT: [host_image_copy],
            PhysicalDeviceIndexTypeUint8FeaturesKHR: [index_type_uint8],
            PhysicalDeviceLineRasterizationFeaturesKHR: [
                rectangular_lines,
                bresenham_lines,
                smooth_lines,
                stippled_rectangular_lines,
                stippled_bresenham_lines,
                stippled_smooth_lines,
            ],
            PhysicalDeviceMaintenance5FeaturesKHR: [maintenance5],
            PhysicalDeviceMaintenance6FeaturesKHR: [maintenance6],
            PhysicalDevicePipelineProtectedAccessFeaturesEXT: [],
            PhysicalDevicePipelineRobustnessFeaturesEXT: [pipeline_robustness],
            PhysicalDeviceShaderExpectAssumeFeaturesKHR: [shader_expect_assume],
            PhysicalDeviceShaderFloatControls2FeaturesKHR: [shader_float_controls2],
            PhysicalDeviceShaderSubgroupRotateFeaturesKHR: [
                shader_subgroup_rotate,
                shader_subgroup_rotate_clustered,
            ],
            PhysicalDeviceVertexAttributeDivisorFeaturesKHR: [
                vertex_attribute_instance_rate_divisor,
                vertex_attribute_instance_rate_zero_divisor,
            ],
            _: [push_descriptor],
        },
    },
    extensions: {
        PhysicalDevice4444FormatsFeaturesEXT: [format_a4r4g4b4, format_a4b4g4r4],
        PhysicalDeviceAttachmentFeedbackLoopLayoutFeaturesEXT: [attachment_feedback_loop_layout],
        PhysicalDeviceBorderColorSwizzleFeaturesEXT: [
            border_color_swizzle,
            border_color_swizzle_from_image,
        ],
        PhysicalDeviceAccelerationStructureFeaturesKHR: [
            acceleration_structure,
            acceleration_structure_indirect_build,
            acceleration_structure_host_commands,
            descriptor_binding_acceleration_structure_update_after_bind,
        ],
        PhysicalDeviceRayQueryFeaturesKHR: [ray_query],
        PhysicalDeviceRayTracingPipelineFeaturesKHR: [
            ray_tracing_pipeline,
            ray_tracing_pipeline_trace_rays_indirect,
            ray_traversal_primitive_culling,
        ],
        PhysicalDeviceRayTracingMaintenance1FeaturesKHR: [
            ray_tracing_maintenance1,
            ray_tracing_pipeline_trace_rays_indirect2,
        ],
        PhysicalDeviceRayTracingPositionFetchFeaturesKHR: [ray_tracing_position_fetch],
        PhysicalDevicePipelineLibraryGroupHandlesFeaturesEXT: [pipeline_library_group_handles],
        PhysicalDeviceCooperativeMatrixFeaturesKHR: [
            cooperative_matrix,
            cooperative_matrix_robust_buffer_access,
        ],
        PhysicalDeviceCustomBorderColorFeaturesEXT: [
            custom_border_colors,
            custom_border_color_without_format,
        ],
        PhysicalDeviceDepthBiasControlFeaturesEXT: [
            depth_bias_control,
            least_representable_value_force_unorm_representation,
            float_representation,
            depth_bias_exact,
        ],
        PhysicalDeviceDepthClipControlFeaturesEXT: [depth_clip_control],
        PhysicalDeviceDepthClipEnableFeaturesEXT: [depth_clip_enable],
        PhysicalDeviceExtendedDynamicStateFeaturesEXT: [extended_dynamic_state],
        PhysicalDeviceFragmentShaderInterlockFeaturesEXT: [
            fragment_shader_sample_interlock,
            fragment_shader_pixel_interlock,
        ],
        PhysicalDeviceImage2DViewOf3DFeaturesEXT: [image2_d_view_of3_d, sampler2_d_view_of3_d],
        PhysicalDeviceImageSlicedViewOf3DFeaturesEXT: [image_sliced_view_of3_d],
        PhysicalDeviceMaintenance7FeaturesKHR: [maintenance7],
        PhysicalDeviceMaintenance8FeaturesKHR: [maintenance8],
        PhysicalDeviceMemoryPriorityFeaturesEXT: [memory_priority],
        PhysicalDevicePageableDeviceLocalMemoryFeaturesEXT: [pageable_device_local_memory],
        PhysicalDeviceZeroInitializeDeviceMemoryFeaturesEXT: [zero_initialize_device_memory],
        PhysicalDeviceExtendedDynamicState2FeaturesEXT: [
            extended_dynamic_state2,
            extended_dynamic_state2_logic_op,
            extended_dynamic_state2_patch_control_points,
        ],
        PhysicalDeviceExtendedDynamicState3FeaturesEXT: [
            extended_dynamic_state3_tessellation_domain_origin,
            extended_dynamic_state3_depth_clamp_enable,
            extended_dynamic_state3_polygon_mode,
            extended_dynamic_state3_rasterization_samples,
            extended_dynamic_state3_sample_mask,
            extended_dynamic_state3_alpha_to_coverage_enable,
            extended_dynamic_state3_alpha_to_one_enable,
            extended_dynamic_state3_logic_op_enable,
            extended_dynamic_state3_color_blend_enable,
            extended_dynamic_state3_color_blend_equation,
            extended_dynamic_state3_color_write_mask,
            extended_dynamic_state3_rasterization_stream,
            extended_dynamic_state3_depth_clip_enable,
            extended_dynamic_state3_provoking_vertex_mode,
            extended_dynamic_state3_line_rasterization_mode,
            extended_dynamic_state3_line_stipple_enable,
            extended_dynamic_state3_depth_clip_negative_one_to_one,
        ],
        PhysicalDeviceVertexInputDynamicStateFeaturesEXT: [vertex_input_dynamic_state],
        PhysicalDeviceColorWriteEnableFeaturesEXT: [color_write_enable],
        PhysicalDeviceAttachmentFeedbackLoopDynamicStateFeaturesEXT: [
            attachment_feedback_loop_dynamic_state,
        ],
        PhysicalDeviceConditionalRenderingFeaturesEXT: [
            conditional_rendering,
            inherited_conditional_rendering,
        ],
        PhysicalDeviceDynamicRenderingUnusedAttachmentsFeaturesEXT: [
            dynamic_rendering_unused_attachments,
        ],
        PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT: [graphics_pipeline_library],
        PhysicalDeviceImageViewMinLodFeaturesEXT: [min_lod],
        PhysicalDeviceMutableDescriptorTypeFeaturesEXT: [mutable_descriptor_type],
        PhysicalDeviceNonSeamlessCubeMapFeaturesEXT: [non_seamless_cube_map],
        PhysicalDeviceShaderImageAtomicInt64FeaturesEXT: [shader_image_int64_atomics],
        PhysicalDeviceYcbcr2Plane444FormatsFeaturesEXT: [ycbcr2plane444_formats],
        PhysicalDeviceYcbcrImageArraysFeaturesEXT: [ycbcr_image_arrays],
        PhysicalDeviceMultiDrawFeaturesEXT: [multi_draw],
        PhysicalDevicePresentIdFeaturesKHR: [present_id],
        PhysicalDevicePresentWaitFeaturesKHR: [present_wait],
        PhysicalDeviceSwapchainMaintenance1FeaturesEXT: [swapchain_maintenance1],
        PhysicalDevicePrimitiveTopologyListRestartFeaturesEXT: [
            primitive_topology_list_restart,
            primitive_topology_patch_list_restart,
        ],
        PhysicalDevicePrimitivesGeneratedQueryFeaturesEXT: [
            primitives_generated_query,
            primitives_generated_query_with_rasterizer_discard,
            primitives_generated_query_with_non_zero_streams,
        ],
        PhysicalDeviceTransformFeedbackFeaturesEXT: [transform_feedback, geometry_streams],
        PhysicalDeviceProvokingVertexFeaturesEXT: [
            provoking_vertex_last,
            transform_feedback_preserves_provoking_vertex,
        ],
        PhysicalDeviceTexelBufferAlignmentFeaturesEXT: [texel_buffer_alignment],
        PhysicalDeviceRobustness2FeaturesEXT: [
            robust_buffer_access2,
            robust_image_access2,
            null_descriptor,
        ],
        PhysicalDeviceShaderAtomicFloatFeaturesEXT: [
            shader_buffer_float32_atomics,
            shader_buffer_float32_atomic_add,
            shader_buffer_float64_atomics,
            shader_buffer_float64_atomic_add,
            shader_shared_float32_atomics,
            shader_shared_float32_atomic_add,
            shader_shared_float64_atomics,
            shader_shared_float64_atomic_add,
            shader_image_float32_atomics,
            shader_image_float32_atomic_add,
        ],
        PhysicalDeviceShaderAtomicFloat2FeaturesEXT: [
            shader_buffer_float32_atomic_min_max,
            shader_buffer_float64_atomic_min_max,
            shader_shared_float32_atomic_min_max,
            shader_shared_float64_atomic_min_max,
            shader_image_float32_atomic_min_max,
        ],
        PhysicalDeviceShaderClockFeaturesKHR: [shader_subgroup_clock, shader_device_clock],
        PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR: [shader_maximal_reconvergence],
        PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR: [
            shader_subgroup_uniform_control_flow,
        ],
        PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR: [
            workgroup_memory_explicit_layout,
            workgroup_memory_explicit_layout_scalar_block_layout,
            workgroup_memory_explicit_layout8_bit_access,
            workgroup_memory_explicit_layout16_bit_access,
        ],
    },
}
