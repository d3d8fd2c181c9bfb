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

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct HostAddressRangeEXT {
    pub address: *mut c_void,
    pub size: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct HostAddressRangeConstEXT {
    pub address: *const c_void,
    pub size: usize,
}

/// A union of structures, which have words and at most one pointer.
#[repr(C, align(8))]
#[derive(Clone, Copy, Debug, Default)]
pub struct DescriptorMappingSourceDataEXT {
    pub words: [u32; 14],
}

#[repr(transparent)]
pub struct EmbeddedSampler {
    pub pointer: *const c_void,
}

impl DescriptorMappingSourceDataEXT {
    pub fn pointers(&self) -> &[EmbeddedSampler; 7] {
        // SAFETY: the two have the same size and alignment, and any bits are a raw pointer.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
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
        image2_d_view_of3_d_sparse: Bool32,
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
    PhysicalDeviceMaintenance10FeaturesKHR = 1_000_630_000 {
        maintenance10: Bool32,
    }
    PhysicalDeviceMaintenance10PropertiesKHR = 1_000_630_001 {
        rgba4_opaque_black_swizzled: Bool32,
        resolve_srgb_format_applies_transfer_function: Bool32,
        resolve_srgb_format_supports_transfer_function_control: Bool32,
    }
    RenderingEndInfoKHR = 1_000_619_003 {
    }
    ResolveImageModeInfoKHR = 1_000_630_004 {
        flags: u32,
        resolve_mode: ResolveModeFlags,
        stencil_resolve_mode: ResolveModeFlags,
    }
    PhysicalDeviceMultisampledRenderToSwapchainFeaturesEXT = 1_000_616_000 {
        multisampled_render_to_swapchain: Bool32,
    }
    SwapchainFlagsSurfaceCapabilitiesEXT = 1_000_616_001 {
        swapchain_supported_flags: SwapchainCreateFlagsKHR,
    }
    PhysicalDeviceComputeShaderDerivativesPropertiesKHR = 1_000_511_000 {
        mesh_and_task_shader_derivatives: Bool32,
    }
    PhysicalDeviceShaderBfloat16FeaturesKHR = 1_000_141_000 {
        shader_bfloat16_type: Bool32,
        shader_bfloat16_dot_product: Bool32,
        shader_bfloat16_cooperative_matrix: Bool32,
    }
    PhysicalDeviceShaderSubgroupPartitionedFeaturesEXT = 1_000_662_000 {
        shader_subgroup_partitioned: Bool32,
    }
    PhysicalDeviceShaderReplicatedCompositesFeaturesEXT = 1_000_564_000 {
        shader_replicated_composites: Bool32,
    }
    PhysicalDeviceShaderUntypedPointersFeaturesKHR = 1_000_387_000 {
        shader_untyped_pointers: Bool32,
    }
    PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR = 1_000_558_000 {
        shader_relaxed_extended_instruction: Bool32,
    }
    TexelBufferDescriptorInfoEXT = 1_000_135_000 {
        format: Format,
        address_range: DeviceAddressRangeKHR,
    }
    ImageDescriptorInfoEXT = 1_000_135_001 {
        p_view: *const ImageViewCreateInfo<'a>,
        layout: ImageLayout,
    }
    ResourceDescriptorInfoEXT = 1_000_135_002 {
        ty: DescriptorType,
        data: *const c_void,
    }
    BindHeapInfoEXT = 1_000_135_003 {
        heap_range: DeviceAddressRangeKHR,
        reserved_range_offset: DeviceSize,
        reserved_range_size: DeviceSize,
    }
    PushDataInfoEXT = 1_000_135_004 {
        offset: u32,
        data: HostAddressRangeConstEXT,
    }
    DescriptorSetAndBindingMappingEXT = 1_000_135_005 {
        descriptor_set: u32,
        first_binding: u32,
        binding_count: u32,
        resource_mask: u32,
        source: u32,
        source_data: DescriptorMappingSourceDataEXT,
    }
    ShaderDescriptorSetAndBindingMappingInfoEXT = 1_000_135_006 {
        mapping_count: u32,
        p_mappings: *const DescriptorSetAndBindingMappingEXT<'a>,
    }
    PhysicalDeviceDescriptorHeapFeaturesEXT = 1_000_135_009 {
        descriptor_heap: Bool32,
        descriptor_heap_capture_replay: Bool32,
    }
    PhysicalDeviceDescriptorHeapPropertiesEXT = 1_000_135_008 {
        sampler_heap_alignment: DeviceSize,
        resource_heap_alignment: DeviceSize,
        max_sampler_heap_size: DeviceSize,
        max_resource_heap_size: DeviceSize,
        min_sampler_heap_reserved_range: DeviceSize,
        min_sampler_heap_reserved_range_with_embedded: DeviceSize,
        min_resource_heap_reserved_range: DeviceSize,
        sampler_descriptor_size: DeviceSize,
        image_descriptor_size: DeviceSize,
        buffer_descriptor_size: DeviceSize,
        sampler_descriptor_alignment: DeviceSize,
        image_descriptor_alignment: DeviceSize,
        buffer_descriptor_alignment: DeviceSize,
        max_push_data_size: DeviceSize,
        image_capture_replay_opaque_data_size: usize,
        max_descriptor_heap_embedded_samplers: u32,
        sampler_ycbcr_conversion_count: u32,
        sparse_descriptor_heaps: Bool32,
        protected_descriptor_heaps: Bool32,
    }
    CommandBufferInheritanceDescriptorHeapInfoEXT = 1_000_135_010 {
        p_sampler_heap_bind_info: *const BindHeapInfoEXT<'a>,
        p_resource_heap_bind_info: *const BindHeapInfoEXT<'a>,
    }
}
