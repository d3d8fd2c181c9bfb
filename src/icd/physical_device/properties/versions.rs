//! The properties of Vulkan 1.1 to 1.4, and of the extensions that those versions took in.

use std::mem::offset_of;

use super::{VERSION, c_array, uuid};
use crate::icd::ffi::Output;
use crate::icd::image::formats::SAMPLE_COUNTS;
use crate::icd::image::host_copy;
use crate::icd::newer::vk::{
    self, ResolveModeFlags as Resolve, ShaderStageFlags as Stage, SubgroupFeatureFlags as Subgroup,
};
use crate::icd::physical_device::PhysicalDevice;
use crate::icd::physical_device::limits::{
    MAX_BUFFER_BYTES, MAX_DESCRIPTORS, MAX_DYNAMIC_BUFFERS, MAX_INLINE_UNIFORM_BLOCK_BYTES,
    MAX_WORKGROUP_INVOCATIONS, limits,
};
use crate::icd::settings::{MAX_SUBGROUP_SIZE, MIN_SUBGROUP_SIZE};
use crate::raster::SUBPIXEL_BITS;

const MAX_INLINE_UNIFORM_BLOCKS: u32 = 64;

/// Makes a version's structure, and sets each older one that holds some of the same members. A
/// member that the version names differently is written `older as newer`.
macro_rules! set_promoted {
    ($out:expr, $version:ident {
        $($part:ident { $($member:ident $(as $renamed:ident)?: $value:expr,)* },)*
        _ { $($own:ident: $own_value:expr,)* },
    }) => {{
        let mut version = vk::$version { $($own: $own_value,)* ..Default::default() };
        $(
            let part = vk::$part { $($member: $value,)* ..Default::default() };
            $(set_promoted!(@member version, $($renamed)? $member) = part.$member;)*
            $out.set_next(part);
        )*
        version
    }};
    (@member $version:ident, $name:ident $($older:ident)?) => { $version.$name };
}

pub fn set_vulkan11(device: &PhysicalDevice, out: &Output<vk::PhysicalDeviceProperties2>) {
    let subgroup_operations = Subgroup::BASIC
        | Subgroup::VOTE
        | Subgroup::ARITHMETIC
        | Subgroup::BALLOT
        | Subgroup::SHUFFLE
        | Subgroup::SHUFFLE_RELATIVE
        | Subgroup::CLUSTERED
        | Subgroup::QUAD
        | Subgroup::PARTITIONED_NV
        | Subgroup::ROTATE_KHR
        | Subgroup::ROTATE_CLUSTERED_KHR;
    let version = set_promoted!(out, PhysicalDeviceVulkan11Properties {
        PhysicalDeviceIDProperties {
            device_uuid: uuid("device"),
            driver_uuid: super::driver_uuid(),
        },
        PhysicalDeviceSubgroupProperties {
            subgroup_size: device.settings.subgroup_size,
            supported_stages as subgroup_supported_stages:
                crate::raster::ShaderStage::all_flags() | Stage::COMPUTE | crate::rays::Stage::all_flags(),
            supported_operations as subgroup_supported_operations: subgroup_operations,
            quad_operations_in_all_stages as subgroup_quad_operations_in_all_stages: vk::TRUE,
        },
        PhysicalDevicePointClippingProperties {
            point_clipping_behavior: vk::PointClippingBehavior::ALL_CLIP_PLANES,
        },
        PhysicalDeviceMultiviewProperties {
            max_multiview_view_count: 16,
            max_multiview_instance_index: u32::MAX,
        },
        PhysicalDeviceProtectedMemoryProperties {},
        PhysicalDeviceMaintenance3Properties {
            max_per_set_descriptors: MAX_DESCRIPTORS,
            // Vulkan requires a gibibyte, even where the heap is smaller.
            max_memory_allocation_size: device.heap.size().max(1 << 30),
        },
        _ {},
    });
    out.set_next(version);
}

pub fn set_vulkan12(device: &PhysicalDevice, out: &Output<vk::PhysicalDeviceProperties2>) {
    let picking_resolves = Resolve::SAMPLE_ZERO | Resolve::MIN | Resolve::MAX;
    let version = set_promoted!(out, PhysicalDeviceVulkan12Properties {
        // The driver id stays 0: Khronos has assigned none.
        PhysicalDeviceDriverProperties {
            driver_name: c_array("Softlane"),
            // `softlane doctor` reads this.
            driver_info: c_array(&format!(
                "{VERSION}; threads: {}; CPU features: {}",
                device.settings.threads,
                device.settings.codegen.cpu.features().collect::<Vec<_>>().join(" ")
            )),
            conformance_version: device.settings.conformance_version,
        },
        PhysicalDeviceFloatControlsProperties {
            denorm_behavior_independence: vk::ShaderFloatControlsIndependence::ALL,
            rounding_mode_independence: vk::ShaderFloatControlsIndependence::ALL,
            shader_signed_zero_inf_nan_preserve_float16: vk::TRUE,
            shader_signed_zero_inf_nan_preserve_float32: vk::TRUE,
            shader_signed_zero_inf_nan_preserve_float64: vk::TRUE,
            shader_denorm_preserve_float16: vk::TRUE,
            shader_denorm_preserve_float32: vk::TRUE,
            shader_denorm_preserve_float64: vk::TRUE,
            shader_denorm_flush_to_zero_float16: vk::TRUE,
            shader_denorm_flush_to_zero_float32: vk::TRUE,
            shader_denorm_flush_to_zero_float64: vk::TRUE,
            shader_rounding_mode_rtz_float16: vk::TRUE,
            shader_rounding_mode_rtz_float32: vk::TRUE,
            shader_rounding_mode_rtz_float64: vk::TRUE,
            shader_rounding_mode_rte_float16: vk::TRUE,
            shader_rounding_mode_rte_float32: vk::TRUE,
            shader_rounding_mode_rte_float64: vk::TRUE,
        },
        PhysicalDeviceDescriptorIndexingProperties {
            max_update_after_bind_descriptors_in_all_pools: u32::MAX,
            robust_buffer_access_update_after_bind: vk::TRUE,
            quad_divergent_implicit_lod: vk::TRUE,
            max_per_stage_descriptor_update_after_bind_samplers: MAX_DESCRIPTORS,
            max_per_stage_descriptor_update_after_bind_uniform_buffers: MAX_DESCRIPTORS,
            max_per_stage_descriptor_update_after_bind_storage_buffers: MAX_DESCRIPTORS,
            max_per_stage_descriptor_update_after_bind_sampled_images: MAX_DESCRIPTORS,
            max_per_stage_descriptor_update_after_bind_storage_images: MAX_DESCRIPTORS,
            max_per_stage_descriptor_update_after_bind_input_attachments: MAX_DESCRIPTORS,
            max_per_stage_update_after_bind_resources: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_samplers: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_uniform_buffers: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_uniform_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
            max_descriptor_set_update_after_bind_storage_buffers: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_storage_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
            max_descriptor_set_update_after_bind_sampled_images: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_storage_images: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_input_attachments: MAX_DESCRIPTORS,
        },
        PhysicalDeviceDepthStencilResolveProperties {
            supported_depth_resolve_modes: picking_resolves | Resolve::AVERAGE,
            supported_stencil_resolve_modes: picking_resolves,
            independent_resolve_none: vk::TRUE,
            independent_resolve: vk::TRUE,
        },
        PhysicalDeviceSamplerFilterMinmaxProperties {
            filter_minmax_single_component_formats: vk::TRUE,
            filter_minmax_image_component_mapping: vk::TRUE,
        },
        PhysicalDeviceTimelineSemaphoreProperties {
            max_timeline_semaphore_value_difference: u64::MAX,
        },
        _ {
            framebuffer_integer_color_sample_counts: SAMPLE_COUNTS,
        },
    });
    out.set_next(version);
}

pub fn set_vulkan13(out: &Output<vk::PhysicalDeviceProperties2>) {
    let texel_alignment = limits().min_texel_buffer_offset_alignment;
    let version = set_promoted!(out, PhysicalDeviceVulkan13Properties {
        PhysicalDeviceSubgroupSizeControlProperties {
            min_subgroup_size: MIN_SUBGROUP_SIZE,
            max_subgroup_size: MAX_SUBGROUP_SIZE,
            max_compute_workgroup_subgroups: MAX_WORKGROUP_INVOCATIONS / MIN_SUBGROUP_SIZE,
            required_subgroup_size_stages: crate::raster::ShaderStage::all_flags() | Stage::COMPUTE,
        },
        PhysicalDeviceInlineUniformBlockProperties {
            max_inline_uniform_block_size: MAX_INLINE_UNIFORM_BLOCK_BYTES,
            max_per_stage_descriptor_inline_uniform_blocks: MAX_INLINE_UNIFORM_BLOCKS,
            max_per_stage_descriptor_update_after_bind_inline_uniform_blocks:
                MAX_INLINE_UNIFORM_BLOCKS,
            max_descriptor_set_inline_uniform_blocks: MAX_INLINE_UNIFORM_BLOCKS,
            max_descriptor_set_update_after_bind_inline_uniform_blocks: MAX_INLINE_UNIFORM_BLOCKS,
        },
        PhysicalDeviceShaderIntegerDotProductProperties {
            integer_dot_product4x8_bit_packed_unsigned_accelerated: vk::TRUE,
            integer_dot_product4x8_bit_packed_signed_accelerated: vk::TRUE,
            integer_dot_product4x8_bit_packed_mixed_signedness_accelerated: vk::TRUE,
        },
        PhysicalDeviceTexelBufferAlignmentProperties {
            storage_texel_buffer_offset_alignment_bytes: texel_alignment,
            storage_texel_buffer_offset_single_texel_alignment: vk::TRUE,
            uniform_texel_buffer_offset_alignment_bytes: texel_alignment,
            uniform_texel_buffer_offset_single_texel_alignment: vk::TRUE,
        },
        PhysicalDeviceMaintenance4Properties {
            max_buffer_size: MAX_BUFFER_BYTES,
        },
        _ {
            max_inline_uniform_total_size:
                MAX_INLINE_UNIFORM_BLOCKS * MAX_INLINE_UNIFORM_BLOCK_BYTES,
        },
    });
    out.set_next(version);
}

/// Sets a structure that describes host copies, but for its arrays of layouts.
macro_rules! set_host_copy {
    ($out:expr, $structure:ident, $rest:expr) => {
        let value = vk::$structure {
            optimal_tiling_layout_uuid: uuid(("layout", VERSION)),
            identical_memory_type_requirements: vk::TRUE,
            ..$rest
        };
        let start = offset_of!(vk::$structure, copy_src_layout_count);
        let arrays = start..offset_of!(vk::$structure, optimal_tiling_layout_uuid);
        $out.next().inspect(|next| next.set_but(value, arrays));
    };
}

pub fn set_vulkan14(out: &mut Output<vk::PhysicalDeviceProperties2>) {
    // Every access is checked, whatever is enabled.
    let buffers = vk::PipelineRobustnessBufferBehaviorEXT::ROBUST_BUFFER_ACCESS_2;
    let version = set_promoted!(out, PhysicalDeviceVulkan14Properties {
        PhysicalDeviceLineRasterizationPropertiesKHR {
            line_sub_pixel_precision_bits: SUBPIXEL_BITS,
        },
        PhysicalDeviceVertexAttributeDivisorPropertiesKHR {
            max_vertex_attrib_divisor: u32::MAX,
            supports_non_zero_first_instance: vk::TRUE,
        },
        PhysicalDevicePushDescriptorPropertiesKHR {
            max_push_descriptors: 32,
        },
        PhysicalDeviceMaintenance5PropertiesKHR {
            early_fragment_multisample_coverage_after_sample_counting: vk::TRUE,
            early_fragment_sample_mask_test_before_sample_counting: vk::TRUE,
            depth_stencil_swizzle_one_support: vk::TRUE,
            polygon_mode_point_size: vk::TRUE,
        },
        PhysicalDeviceMaintenance6PropertiesKHR {
            block_texel_view_compatible_multiple_layers: vk::TRUE,
            max_combined_image_sampler_descriptor_count: 1,
        },
        PhysicalDevicePipelineRobustnessPropertiesEXT {
            default_robustness_storage_buffers: buffers,
            default_robustness_uniform_buffers: buffers,
            default_robustness_vertex_inputs: buffers,
            default_robustness_images: vk::PipelineRobustnessImageBehaviorEXT::ROBUST_IMAGE_ACCESS_2,
        },
        _ {
            dynamic_rendering_local_read_depth_stencil_attachments: vk::TRUE,
            dynamic_rendering_local_read_multisampled_attachments: vk::TRUE,
        },
    });
    set_host_copy!(out, PhysicalDeviceVulkan14Properties, version);
    set_host_copy!(out, PhysicalDeviceHostImageCopyPropertiesEXT, Default::default());
    for list in [
        Output::copy_source_layouts,
        Output::copy_target_layouts,
        Output::core_copy_source_layouts,
        Output::core_copy_target_layouts,
    ] {
        let _ = list(out).map(|layouts| layouts.set(host_copy::LAYOUTS));
    }
}
