//! The properties of the device.

use std::ffi::c_char;
use std::hash::{DefaultHasher, Hash, Hasher};

use ash::vk::{
    self, ResolveModeFlags as Resolve, ShaderStageFlags as Stage, SubgroupFeatureFlags as Subgroup,
};

use super::limits::{
    MAX_BUFFER_BYTES, MAX_DESCRIPTORS, MAX_DYNAMIC_BUFFERS, MAX_INLINE_UNIFORM_BLOCK_BYTES,
    MAX_WORKGROUP_INVOCATIONS, limits,
};
use super::{API_VERSION, PhysicalDevice};
use crate::exec::cache::Key;
use crate::icd::ffi::{Out, Output, Ref};
use crate::icd::image::formats::SAMPLE_COUNTS;
use crate::icd::image::host_copy;
use crate::icd::memory::IMPORT_ALIGNMENT;
use crate::icd::settings::{MAX_SUBGROUP_SIZE, MIN_SUBGROUP_SIZE};
use crate::raster::SUBPIXEL_BITS;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const MAX_INLINE_UNIFORM_BLOCKS: u32 = 32;

pub fn get(device: Ref<PhysicalDevice>, out: Out<vk::PhysicalDeviceProperties>) {
    out.set(vulkan10(&device));
}

pub fn get2(device: Ref<PhysicalDevice>, out: Output<vk::PhysicalDeviceProperties2>) {
    out.set(vk::PhysicalDeviceProperties2::default().properties(vulkan10(&device)));
    set_vulkan11(&device, &out);
    set_vulkan12(&device, &out);
    set_vulkan13(&out);
    host_copy::set_properties(&out);
    out.set_next(vk::PhysicalDeviceCustomBorderColorPropertiesEXT {
        max_custom_border_color_samplers: MAX_DESCRIPTORS,
        ..Default::default()
    });
    out.set_next(vk::PhysicalDeviceExternalMemoryHostPropertiesEXT {
        min_imported_host_pointer_alignment: IMPORT_ALIGNMENT,
        ..Default::default()
    });
    out.set_next(
        vk::PhysicalDeviceMultiDrawPropertiesEXT::default().max_multi_draw_count(u32::MAX),
    );
    out.set_next(vk::PhysicalDeviceLineRasterizationPropertiesKHR {
        line_sub_pixel_precision_bits: SUBPIXEL_BITS,
        ..Default::default()
    });
    out.set_next(vk::PhysicalDeviceProvokingVertexPropertiesEXT {
        provoking_vertex_mode_per_pipeline: vk::TRUE,
        ..Default::default()
    });
    out.set_next(vk::PhysicalDeviceVertexAttributeDivisorPropertiesEXT {
        max_vertex_attrib_divisor: u32::MAX,
        ..Default::default()
    });
    out.set_next(vk::PhysicalDeviceVertexAttributeDivisorPropertiesKHR {
        max_vertex_attrib_divisor: u32::MAX,
        supports_non_zero_first_instance: vk::TRUE,
        ..Default::default()
    });
    out.set_next(vk::PhysicalDevicePushDescriptorPropertiesKHR::default().max_push_descriptors(32));
    out.set_next(vk::PhysicalDeviceRobustness2PropertiesEXT {
        robust_storage_buffer_access_size_alignment: 1,
        robust_uniform_buffer_access_size_alignment: 1,
        ..Default::default()
    });
}

pub fn vulkan10(device: &PhysicalDevice) -> vk::PhysicalDeviceProperties {
    let [major, minor, patch] = [
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ]
    .map(|part| part.parse().unwrap_or(0));
    vk::PhysicalDeviceProperties {
        api_version: API_VERSION,
        driver_version: vk::make_api_version(0, major, minor, patch),
        vendor_id: 0,
        device_id: 0,
        device_type: vk::PhysicalDeviceType::CPU,
        device_name: c_array(&format!("Softlane ({})", device.settings.codegen.cpu.name())),
        pipeline_cache_uuid: uuid(Key::of(device.settings.codegen.cpu.name())),
        limits: limits(),
        sparse_properties: Default::default(),
    }
}

/// Sets a version's structure, and each older one that holds some of the same members. A member
/// that the version names differently is written `older as newer`.
macro_rules! set_promoted {
    ($out:expr, $version:ident {
        $($part:ident { $($member:ident $(as $renamed:ident)?: $value:expr,)* },)*
        _ { $($own:ident: $own_value:expr,)* },
    }) => {
        let mut version = vk::$version { $($own: $own_value,)* ..Default::default() };
        $(
            let part = vk::$part { $($member: $value,)* ..Default::default() };
            $(set_promoted!(@member version, $($renamed)? $member) = part.$member;)*
            $out.set_next(part);
        )*
        $out.set_next(version);
    };
    (@member $version:ident, $name:ident $($older:ident)?) => { $version.$name };
}

fn set_vulkan11(device: &PhysicalDevice, out: &Output<vk::PhysicalDeviceProperties2>) {
    let subgroup_operations = Subgroup::BASIC
        | Subgroup::VOTE
        | Subgroup::ARITHMETIC
        | Subgroup::BALLOT
        | Subgroup::SHUFFLE
        | Subgroup::SHUFFLE_RELATIVE
        | Subgroup::CLUSTERED
        | Subgroup::QUAD
        | Subgroup::ROTATE_KHR
        | Subgroup::ROTATE_CLUSTERED_KHR;
    set_promoted!(out, PhysicalDeviceVulkan11Properties {
        PhysicalDeviceIDProperties {
            device_uuid: uuid("device"),
            driver_uuid: uuid(VERSION),
        },
        PhysicalDeviceSubgroupProperties {
            subgroup_size: device.settings.subgroup_size,
            supported_stages as subgroup_supported_stages:
                Stage::VERTEX | Stage::FRAGMENT | Stage::COMPUTE,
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
}

fn set_vulkan12(device: &PhysicalDevice, out: &Output<vk::PhysicalDeviceProperties2>) {
    let picking_resolves = Resolve::SAMPLE_ZERO | Resolve::MIN | Resolve::MAX;
    set_promoted!(out, PhysicalDeviceVulkan12Properties {
        // The driver id stays 0: Khronos has assigned none.
        PhysicalDeviceDriverProperties {
            driver_name: c_array("Softlane"),
            // `softlane doctor` reads this.
            driver_info: c_array(&format!(
                "{VERSION}; threads: {}; CPU features: {}",
                device.settings.threads,
                device.settings.codegen.cpu.features().join(" ")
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
            shader_rounding_mode_rte_float16: vk::TRUE,
            shader_rounding_mode_rte_float32: vk::TRUE,
            shader_rounding_mode_rte_float64: vk::TRUE,
        },
        PhysicalDeviceDescriptorIndexingProperties {
            max_update_after_bind_descriptors_in_all_pools: u32::MAX,
            robust_buffer_access_update_after_bind: vk::TRUE,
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
}

fn set_vulkan13(out: &Output<vk::PhysicalDeviceProperties2>) {
    let texel_alignment = limits().min_texel_buffer_offset_alignment;
    set_promoted!(out, PhysicalDeviceVulkan13Properties {
        PhysicalDeviceSubgroupSizeControlProperties {
            min_subgroup_size: MIN_SUBGROUP_SIZE,
            max_subgroup_size: MAX_SUBGROUP_SIZE,
            max_compute_workgroup_subgroups: MAX_WORKGROUP_INVOCATIONS / MIN_SUBGROUP_SIZE,
            required_subgroup_size_stages: Stage::COMPUTE,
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
}

/// `text` as a C string, cut to fit.
fn c_array<const N: usize>(text: &str) -> [c_char; N] {
    let mut array = [0; N];
    array[..N - 1].iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte as c_char);
    array
}

pub fn uuid(identity: impl Hash) -> [u8; vk::UUID_SIZE] {
    let mut hasher = DefaultHasher::new();
    identity.hash(&mut hasher);
    bytemuck::cast([*b"softlane", hasher.finish().to_le_bytes()])
}
