//! The properties of the device.

mod commands;
pub mod drawing;
mod versions;

use std::ffi::c_char;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::limits::{
    MAX_BUFFER_BYTES, MAX_DESCRIPTORS, MAX_DYNAMIC_BUFFERS, MAX_RAY_INVOCATIONS, limits,
};
use super::{API_VERSION, PhysicalDevice};
use crate::exec::compile::cache::Key;
use crate::icd::ffi::{Out, Output, Ref};
use crate::icd::memory::IMPORT_ALIGNMENT;
use crate::icd::newer::vk;
use crate::raster::{MAX_FEEDBACK_BUFFERS, MAX_STREAMS};
use crate::rays;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn get(device: Ref<PhysicalDevice>, out: Out<vk::PhysicalDeviceProperties>) {
    out.set(vulkan10(&device));
}

pub fn get2(device: Ref<PhysicalDevice>, mut out: Output<vk::PhysicalDeviceProperties2>) {
    out.set(vk::PhysicalDeviceProperties2::default().properties(vulkan10(&device)));
    versions::set_vulkan11(&device, &out);
    versions::set_vulkan12(&device, &out);
    versions::set_vulkan13(&out);
    versions::set_vulkan14(&mut out);
    set_maintenance7(&mut out);
    set_rays(&out);
    commands::set(&out);
    drawing::set(&out);
    out.set_next(vk::PhysicalDeviceCooperativeMatrixPropertiesKHR {
        cooperative_matrix_supported_stages: vk::ShaderStageFlags::COMPUTE,
        ..Default::default()
    });
    out.set_next(vk::PhysicalDeviceCustomBorderColorPropertiesEXT {
        max_custom_border_color_samplers: MAX_DESCRIPTORS,
        ..Default::default()
    });
    out.set_next(vk::PhysicalDeviceGraphicsPipelineLibraryPropertiesEXT {
        graphics_pipeline_library_fast_linking: vk::TRUE,
        graphics_pipeline_library_independent_interpolation_decoration: vk::TRUE,
        ..Default::default()
    });
    out.set_next(vk::PhysicalDeviceExternalMemoryHostPropertiesEXT {
        min_imported_host_pointer_alignment: IMPORT_ALIGNMENT,
        ..Default::default()
    });
    out.set_next(
        vk::PhysicalDeviceMultiDrawPropertiesEXT::default().max_multi_draw_count(u32::MAX),
    );
    out.set_next(vk::PhysicalDeviceProvokingVertexPropertiesEXT {
        provoking_vertex_mode_per_pipeline: vk::TRUE,
        transform_feedback_preserves_triangle_fan_provoking_vertex: vk::TRUE,
        ..Default::default()
    });
    out.set_next(vk::PhysicalDeviceTransformFeedbackPropertiesEXT {
        max_transform_feedback_streams: MAX_STREAMS as u32,
        max_transform_feedback_buffers: MAX_FEEDBACK_BUFFERS as u32,
        max_transform_feedback_buffer_size: MAX_BUFFER_BYTES,
        max_transform_feedback_stream_data_size: 512,
        max_transform_feedback_buffer_data_size: 512,
        max_transform_feedback_buffer_data_stride: 2048,
        transform_feedback_queries: vk::TRUE,
        transform_feedback_streams_lines_triangles: vk::TRUE,
        transform_feedback_rasterization_stream_select: vk::TRUE,
        transform_feedback_draw: vk::TRUE,
        ..Default::default()
    });
    out.set_next(vk::PhysicalDeviceVertexAttributeDivisorPropertiesEXT {
        max_vertex_attrib_divisor: u32::MAX,
        ..Default::default()
    });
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
    let profile = device.settings.device_profile.as_ref();
    vk::PhysicalDeviceProperties {
        api_version: profile.map_or(API_VERSION, |it| it.api_version),
        driver_version: vk::make_api_version(0, major, minor, patch),
        vendor_id: 0,
        device_id: 0,
        device_type: vk::PhysicalDeviceType::CPU,
        device_name: c_array(&format!("Softlane ({})", device.settings.codegen.cpu.name())),
        pipeline_cache_uuid: uuid(Key::of(device.settings.codegen.cpu.name())),
        limits: profile.map_or_else(limits, |it| it.limits),
        sparse_properties: vk::PhysicalDeviceSparseProperties::default()
            .residency_standard2_d_block_shape(true)
            .residency_standard2_d_multisample_block_shape(true)
            .residency_standard3_d_block_shape(true),
    }
}

pub fn driver_uuid() -> [u8; vk::UUID_SIZE] {
    uuid(VERSION)
}

fn set_rays(out: &Output<vk::PhysicalDeviceProperties2>) {
    out.set_next(vk::PhysicalDeviceAccelerationStructurePropertiesKHR {
        max_geometry_count: (1 << 24) - 1,
        max_instance_count: (1 << 24) - 1,
        max_primitive_count: (1 << 29) - 1,
        max_per_stage_descriptor_acceleration_structures: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_acceleration_structures: MAX_DESCRIPTORS,
        max_descriptor_set_acceleration_structures: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_acceleration_structures: MAX_DESCRIPTORS,
        min_acceleration_structure_scratch_offset_alignment: 8,
        ..Default::default()
    });
    let handle_bytes = size_of::<rays::Handle>() as u32;
    out.set_next(vk::PhysicalDeviceRayTracingPipelinePropertiesKHR {
        shader_group_handle_size: handle_bytes,
        max_ray_recursion_depth: rays::MAX_RECURSION,
        max_shader_group_stride: 1 << 14,
        shader_group_base_alignment: 32,
        shader_group_handle_capture_replay_size: handle_bytes,
        max_ray_dispatch_invocation_count: MAX_RAY_INVOCATIONS,
        shader_group_handle_alignment: 16,
        max_ray_hit_attribute_size: crate::abi::MAX_ATTRIBUTE_BYTES as u32,
        ..Default::default()
    });
}

fn set_maintenance7(out: &mut Output<vk::PhysicalDeviceProperties2>) {
    out.set_next(vk::PhysicalDeviceMaintenance7PropertiesKHR {
        separate_depth_stencil_attachment_access: vk::TRUE,
        max_descriptor_set_total_uniform_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
        max_descriptor_set_total_storage_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
        max_descriptor_set_total_buffers_dynamic: 2 * MAX_DYNAMIC_BUFFERS,
        max_descriptor_set_update_after_bind_total_uniform_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
        max_descriptor_set_update_after_bind_total_storage_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
        max_descriptor_set_update_after_bind_total_buffers_dynamic: 2 * MAX_DYNAMIC_BUFFERS,
        ..Default::default()
    });
    // The driver is not a layer over another API.
    let _ = out.layered_apis().map(|apis| apis.set([]));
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
