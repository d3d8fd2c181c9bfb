//! Structures, by their rows in the registry.

use std::ffi::c_void;
use std::marker::PhantomData;

use super::vk::*;

/// A row is a structure, its `sType`, and its members after `pNext`.
macro_rules! structures {
    ($($name:ident = $tag:literal { $($member:ident: $ty:ty,)* })*) => {$(
        #[repr(C)]
        #[derive(Clone, Copy, Debug)]
        pub struct $name<'a> {
            pub s_type: StructureType,
            pub p_next: *mut c_void,
            $(pub $member: $ty,)*
            pub _marker: PhantomData<&'a ()>,
        }

        impl Default for $name<'_> {
            fn default() -> Self {
                Self {
                    s_type: Self::STRUCTURE_TYPE,
                    p_next: std::ptr::null_mut(),
                    $($member: Default::default(),)*
                    _marker: PhantomData,
                }
            }
        }

        // SAFETY: it starts like a `BaseOutStructure`, and this is its tag.
        unsafe impl TaggedStructure for $name<'_> {
            const STRUCTURE_TYPE: StructureType = StructureType::from_raw($tag);
        }
    )*};
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct StridedDeviceAddressRangeKHR {
    pub address: DeviceAddress,
    pub size: DeviceSize,
    pub stride: DeviceSize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct DeviceAddressRangeKHR {
    pub address: DeviceAddress,
    pub size: DeviceSize,
}

structures! {
    PhysicalDeviceVulkan14Features = 55 {
        global_priority_query: Bool32,
        shader_subgroup_rotate: Bool32,
        shader_subgroup_rotate_clustered: Bool32,
        shader_float_controls2: Bool32,
        shader_expect_assume: Bool32,
        rectangular_lines: Bool32,
        bresenham_lines: Bool32,
        smooth_lines: Bool32,
        stippled_rectangular_lines: Bool32,
        stippled_bresenham_lines: Bool32,
        stippled_smooth_lines: Bool32,
        vertex_attribute_instance_rate_divisor: Bool32,
        vertex_attribute_instance_rate_zero_divisor: Bool32,
        index_type_uint8: Bool32,
        dynamic_rendering_local_read: Bool32,
        maintenance5: Bool32,
        maintenance6: Bool32,
        pipeline_protected_access: Bool32,
        pipeline_robustness: Bool32,
        host_image_copy: Bool32,
        push_descriptor: Bool32,
    }
    PhysicalDeviceVulkan14Properties = 56 {
        line_sub_pixel_precision_bits: u32,
        max_vertex_attrib_divisor: u32,
        supports_non_zero_first_instance: Bool32,
        max_push_descriptors: u32,
        dynamic_rendering_local_read_depth_stencil_attachments: Bool32,
        dynamic_rendering_local_read_multisampled_attachments: Bool32,
        early_fragment_multisample_coverage_after_sample_counting: Bool32,
        early_fragment_sample_mask_test_before_sample_counting: Bool32,
        depth_stencil_swizzle_one_support: Bool32,
        polygon_mode_point_size: Bool32,
        non_strict_single_pixel_wide_lines_use_parallelogram: Bool32,
        non_strict_wide_lines_use_parallelogram: Bool32,
        block_texel_view_compatible_multiple_layers: Bool32,
        max_combined_image_sampler_descriptor_count: u32,
        fragment_shading_rate_clamp_combiner_inputs: Bool32,
        default_robustness_storage_buffers: PipelineRobustnessBufferBehaviorEXT,
        default_robustness_uniform_buffers: PipelineRobustnessBufferBehaviorEXT,
        default_robustness_vertex_inputs: PipelineRobustnessBufferBehaviorEXT,
        default_robustness_images: PipelineRobustnessImageBehaviorEXT,
        copy_src_layout_count: u32,
        p_copy_src_layouts: *mut ImageLayout,
        copy_dst_layout_count: u32,
        p_copy_dst_layouts: *mut ImageLayout,
        optimal_tiling_layout_uuid: [u8; UUID_SIZE],
        identical_memory_type_requirements: Bool32,
    }
    PhysicalDeviceMaintenance7FeaturesKHR = 1_000_562_000 {
        maintenance7: Bool32,
    }
    PhysicalDeviceMaintenance7PropertiesKHR = 1_000_562_001 {
        robust_fragment_shading_rate_attachment_access: Bool32,
        separate_depth_stencil_attachment_access: Bool32,
        max_descriptor_set_total_uniform_buffers_dynamic: u32,
        max_descriptor_set_total_storage_buffers_dynamic: u32,
        max_descriptor_set_total_buffers_dynamic: u32,
        max_descriptor_set_update_after_bind_total_uniform_buffers_dynamic: u32,
        max_descriptor_set_update_after_bind_total_storage_buffers_dynamic: u32,
        max_descriptor_set_update_after_bind_total_buffers_dynamic: u32,
    }
    PhysicalDeviceLayeredApiPropertiesListKHR = 1_000_562_002 {
        layered_api_count: u32,
        p_layered_apis: *mut BaseOutStructure<'a>,
    }
    PhysicalDeviceMaintenance8FeaturesKHR = 1_000_574_000 {
        maintenance8: Bool32,
    }
    PhysicalDeviceZeroInitializeDeviceMemoryFeaturesEXT = 1_000_620_000 {
        zero_initialize_device_memory: Bool32,
    }
    PhysicalDeviceMaintenance9FeaturesKHR = 1_000_584_000 {
        maintenance9: Bool32,
    }
    PhysicalDeviceMaintenance9PropertiesKHR = 1_000_584_001 {
        image2_dview_of3_dsparse: Bool32,
        default_vertex_attribute_value: u32,
    }
    QueueFamilyOwnershipTransferPropertiesKHR = 1_000_584_002 {
        optimal_image_transfer_to_queue_families: u32,
    }
    PhysicalDeviceMaintenance11FeaturesKHR = 1_000_657_000 {
        maintenance11: Bool32,
    }
    QueueFamilyOptimalImageTransferGranularityPropertiesKHR = 1_000_657_001 {
        optimal_image_transfer_granularity: Extent3D,
    }
    CopyMemoryIndirectInfoKHR = 1_000_549_002 {
        src_copy_flags: u32,
        dst_copy_flags: u32,
        copy_count: u32,
        copy_address_range: StridedDeviceAddressRangeKHR,
    }
    CopyMemoryToImageIndirectInfoKHR = 1_000_549_003 {
        src_copy_flags: u32,
        copy_count: u32,
        copy_address_range: StridedDeviceAddressRangeKHR,
        dst_image: Image,
        dst_image_layout: ImageLayout,
        p_image_subresources: *const ImageSubresourceLayers,
    }
    PhysicalDeviceCopyMemoryIndirectFeaturesKHR = 1_000_549_000 {
        indirect_memory_copy: Bool32,
        indirect_memory_to_image_copy: Bool32,
    }
    PhysicalDeviceCopyMemoryIndirectPropertiesKHR = 1_000_426_001 {
        supported_queues: QueueFlags,
    }
    DeviceMemoryCopyKHR = 1_000_318_000 {
        src_range: DeviceAddressRangeKHR,
        src_flags: u32,
        dst_range: DeviceAddressRangeKHR,
        dst_flags: u32,
    }
    CopyDeviceMemoryInfoKHR = 1_000_318_001 {
        region_count: u32,
        p_regions: *const DeviceMemoryCopyKHR<'a>,
    }
    DeviceMemoryImageCopyKHR = 1_000_318_002 {
        address_range: DeviceAddressRangeKHR,
        address_flags: u32,
        address_row_length: u32,
        address_image_height: u32,
        image_subresource: ImageSubresourceLayers,
        image_layout: ImageLayout,
        image_offset: Offset3D,
        image_extent: Extent3D,
    }
    CopyDeviceMemoryImageInfoKHR = 1_000_318_003 {
        image: Image,
        region_count: u32,
        p_regions: *const DeviceMemoryImageCopyKHR<'a>,
    }
    MemoryRangeBarriersInfoKHR = 1_000_318_004 {
        memory_range_barrier_count: u32,
        p_memory_range_barriers: *const MemoryRangeBarrierKHR<'a>,
    }
    MemoryRangeBarrierKHR = 1_000_318_005 {
        src_stage_mask: PipelineStageFlags2,
        src_access_mask: AccessFlags2,
        dst_stage_mask: PipelineStageFlags2,
        dst_access_mask: AccessFlags2,
        src_queue_family_index: u32,
        dst_queue_family_index: u32,
        address_range: DeviceAddressRangeKHR,
        address_flags: u32,
    }
    PhysicalDeviceDeviceAddressCommandsFeaturesKHR = 1_000_318_006 {
        device_address_commands: Bool32,
    }
    BindIndexBuffer3InfoKHR = 1_000_318_007 {
        address_range: DeviceAddressRangeKHR,
        address_flags: u32,
        index_type: IndexType,
    }
    BindVertexBuffer3InfoKHR = 1_000_318_008 {
        set_stride: Bool32,
        address_range: StridedDeviceAddressRangeKHR,
        address_flags: u32,
    }
    DrawIndirect2InfoKHR = 1_000_318_009 {
        address_range: StridedDeviceAddressRangeKHR,
        address_flags: u32,
        draw_count: u32,
    }
    DrawIndirectCount2InfoKHR = 1_000_318_010 {
        address_range: StridedDeviceAddressRangeKHR,
        address_flags: u32,
        count_address_range: DeviceAddressRangeKHR,
        count_address_flags: u32,
        max_draw_count: u32,
    }
    DispatchIndirect2InfoKHR = 1_000_318_011 {
        address_range: DeviceAddressRangeKHR,
        address_flags: u32,
    }
    ConditionalRenderingBeginInfo2EXT = 1_000_318_012 {
        address_range: DeviceAddressRangeKHR,
        address_flags: u32,
        flags: ConditionalRenderingFlagsEXT,
    }
    BindTransformFeedbackBuffer2InfoEXT = 1_000_318_013 {
        address_range: DeviceAddressRangeKHR,
        address_flags: u32,
    }
    AccelerationStructureCreateInfo2KHR = 1_000_318_015 {
        create_flags: AccelerationStructureCreateFlagsKHR,
        address_range: DeviceAddressRangeKHR,
        address_flags: u32,
        ty: AccelerationStructureTypeKHR,
    }
    PhysicalDeviceUnifiedImageLayoutsFeaturesKHR = 1_000_527_000 {
        unified_image_layouts: Bool32,
        unified_image_layouts_video: Bool32,
    }
    PhysicalDeviceInternallySynchronizedQueuesFeaturesKHR = 1_000_504_000 {
        internally_synchronized_queues: Bool32,
    }
    PhysicalDevicePrimitiveRestartIndexFeaturesEXT = 1_000_678_000 {
        primitive_restart_index: Bool32,
    }
    PhysicalDeviceLegacyVertexAttributesFeaturesEXT = 1_000_495_000 {
        legacy_vertex_attributes: Bool32,
    }
    PhysicalDeviceLegacyVertexAttributesPropertiesEXT = 1_000_495_001 {
        native_unaligned_performance: Bool32,
    }
    PhysicalDeviceDeviceGeneratedCommandsFeaturesEXT = 1_000_572_000 {
        device_generated_commands: Bool32,
        dynamic_generated_pipeline_layout: Bool32,
    }
    PhysicalDeviceDeviceGeneratedCommandsPropertiesEXT = 1_000_572_001 {
        max_indirect_pipeline_count: u32,
        max_indirect_shader_object_count: u32,
        max_indirect_sequence_count: u32,
        max_indirect_commands_token_count: u32,
        max_indirect_commands_token_offset: u32,
        max_indirect_commands_indirect_stride: u32,
        supported_indirect_commands_input_modes: u32,
        supported_indirect_commands_shader_stages: ShaderStageFlags,
        supported_indirect_commands_shader_stages_pipeline_binding: ShaderStageFlags,
        supported_indirect_commands_shader_stages_shader_binding: ShaderStageFlags,
        device_generated_commands_transform_feedback: Bool32,
        device_generated_commands_multi_draw_indirect_count: Bool32,
    }
    GeneratedCommandsMemoryRequirementsInfoEXT = 1_000_572_002 {
        indirect_execution_set: IndirectExecutionSetEXT,
        indirect_commands_layout: IndirectCommandsLayoutEXT,
        max_sequence_count: u32,
        max_draw_count: u32,
    }
    IndirectExecutionSetCreateInfoEXT = 1_000_572_003 {
        ty: u32,
        info: IndirectExecutionSetInfoEXT,
    }
    IndirectExecutionSetPipelineInfoEXT = 1_000_572_010 {
        initial_pipeline: Pipeline,
        max_pipeline_count: u32,
    }
    IndirectExecutionSetShaderInfoEXT = 1_000_572_011 {
        shader_count: u32,
        p_initial_shaders: *const ShaderEXT,
        p_set_layout_infos: *const IndirectExecutionSetShaderLayoutInfoEXT<'a>,
        max_shader_count: u32,
        push_constant_range_count: u32,
        p_push_constant_ranges: *const PushConstantRange,
    }
    IndirectExecutionSetShaderLayoutInfoEXT = 1_000_572_012 {
        set_layout_count: u32,
        p_set_layouts: *const DescriptorSetLayout,
    }
    GeneratedCommandsInfoEXT = 1_000_572_004 {
        shader_stages: ShaderStageFlags,
        indirect_execution_set: IndirectExecutionSetEXT,
        indirect_commands_layout: IndirectCommandsLayoutEXT,
        indirect_address: DeviceAddress,
        indirect_address_size: DeviceSize,
        preprocess_address: DeviceAddress,
        preprocess_size: DeviceSize,
        max_sequence_count: u32,
        sequence_count_address: DeviceAddress,
        max_draw_count: u32,
    }
    WriteIndirectExecutionSetPipelineEXT = 1_000_572_008 {
        index: u32,
        pipeline: Pipeline,
    }
    WriteIndirectExecutionSetShaderEXT = 1_000_572_009 {
        index: u32,
        shader: ShaderEXT,
    }
    IndirectCommandsLayoutCreateInfoEXT = 1_000_572_006 {
        flags: u32,
        shader_stages: ShaderStageFlags,
        indirect_stride: u32,
        pipeline_layout: PipelineLayout,
        token_count: u32,
        p_tokens: *const IndirectCommandsLayoutTokenEXT<'a>,
    }
    IndirectCommandsLayoutTokenEXT = 1_000_572_007 {
        ty: u32,
        data: IndirectCommandsTokenDataEXT,
        offset: u32,
    }
}
