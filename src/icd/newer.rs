//! All that the driver uses of Vulkan and that is newer than ash 0.38, whose header is 1.3.281.
//!
//! Each module here is ash's module of that name with additions, named as ash would name them.

/// Declares an extension as ash does.
macro_rules! extension {
    ($module:ident, $name:literal, $version:literal) => {
        pub mod $module {
            pub const NAME: &std::ffi::CStr = $name;
            pub const SPEC_VERSION: u32 = $version;
        }
    };
}

pub mod ext {
    pub use ash::ext::*;

    extension!(zero_initialize_device_memory, c"VK_EXT_zero_initialize_device_memory", 1);
}

pub mod khr {
    pub use ash::khr::*;

    extension!(maintenance7, c"VK_KHR_maintenance7", 1);
    extension!(maintenance8, c"VK_KHR_maintenance8", 1);
    extension!(robustness2, c"VK_KHR_robustness2", 1);
}

pub mod vk {
    use std::ffi::c_void;
    use std::marker::PhantomData;

    pub use ash::vk::*;
    // Vulkan 1.4 has these commands of extensions without their suffixes.
    pub use ash::vk::{
        PFN_vkCmdBindDescriptorSets2KHR as PFN_vkCmdBindDescriptorSets2,
        PFN_vkCmdBindIndexBuffer2KHR as PFN_vkCmdBindIndexBuffer2,
        PFN_vkCmdPushConstants2KHR as PFN_vkCmdPushConstants2,
        PFN_vkCmdPushDescriptorSet2KHR as PFN_vkCmdPushDescriptorSet2,
        PFN_vkCmdPushDescriptorSetKHR as PFN_vkCmdPushDescriptorSet,
        PFN_vkCmdPushDescriptorSetWithTemplate2KHR as PFN_vkCmdPushDescriptorSetWithTemplate2,
        PFN_vkCmdPushDescriptorSetWithTemplateKHR as PFN_vkCmdPushDescriptorSetWithTemplate,
        PFN_vkCmdSetLineStippleKHR as PFN_vkCmdSetLineStipple,
        PFN_vkCmdSetRenderingAttachmentLocationsKHR as PFN_vkCmdSetRenderingAttachmentLocations,
        PFN_vkCmdSetRenderingInputAttachmentIndicesKHR as PFN_vkCmdSetRenderingInputAttachmentIndices,
        PFN_vkCopyImageToImageEXT as PFN_vkCopyImageToImage,
        PFN_vkCopyImageToMemoryEXT as PFN_vkCopyImageToMemory,
        PFN_vkCopyMemoryToImageEXT as PFN_vkCopyMemoryToImage,
        PFN_vkGetDeviceImageSubresourceLayoutKHR as PFN_vkGetDeviceImageSubresourceLayout,
        PFN_vkGetImageSubresourceLayout2KHR as PFN_vkGetImageSubresourceLayout2,
        PFN_vkGetRenderingAreaGranularityKHR as PFN_vkGetRenderingAreaGranularity,
        PFN_vkMapMemory2KHR as PFN_vkMapMemory2,
        PFN_vkTransitionImageLayoutEXT as PFN_vkTransitionImageLayout,
        PFN_vkUnmapMemory2KHR as PFN_vkUnmapMemory2,
    };

    /// The revision of the specification that the driver follows.
    pub const HEADER_VERSION_COMPLETE: u32 = make_api_version(0, 1, 4, 315);
    pub const API_VERSION_1_4: u32 = make_api_version(0, 1, 4, 0);

    pub const IMAGE_LAYOUT_ZERO_INITIALIZED_EXT: ImageLayout = ImageLayout::from_raw(1_000_620_000);
    pub const MEMORY_ALLOCATE_ZERO_INITIALIZE_EXT: MemoryAllocateFlags =
        MemoryAllocateFlags::from_raw(1 << 3);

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
    }
}
