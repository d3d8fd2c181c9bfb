//! The properties of mesh shaders, and of the other optional ways to draw.

use crate::icd::ffi::{Output, Ref};
use crate::icd::image::formats::SAMPLE_COUNTS;
use crate::icd::newer::vk;
use crate::icd::physical_device::PhysicalDevice;
use crate::icd::physical_device::limits::{MAX_LAYERS, MAX_WORKGROUP_INVOCATIONS, limits};
use crate::raster::MAX_COLOR_ATTACHMENTS;

/// All pixels have the same sample locations.
const SAMPLE_GRID: vk::Extent2D = vk::Extent2D { width: 1, height: 1 };

pub fn set(out: &Output<vk::PhysicalDeviceProperties2>) {
    out.set_next(mesh_shaders());
    out.set_next(vk::PhysicalDeviceComputeShaderDerivativesPropertiesKHR {
        mesh_and_task_shader_derivatives: vk::TRUE,
        ..Default::default()
    });
    out.set_next(
        vk::PhysicalDeviceExtendedDynamicState3PropertiesEXT::default()
            .dynamic_primitive_topology_unrestricted(true),
    );
    out.set_next(vk::PhysicalDeviceFragmentShaderBarycentricPropertiesKHR::default());
    out.set_next(vk::PhysicalDeviceBlendOperationAdvancedPropertiesEXT {
        advanced_blend_max_color_attachments: MAX_COLOR_ATTACHMENTS as u32,
        advanced_blend_independent_blend: vk::TRUE,
        advanced_blend_non_premultiplied_src_color: vk::TRUE,
        advanced_blend_non_premultiplied_dst_color: vk::TRUE,
        advanced_blend_correlated_overlap: vk::TRUE,
        advanced_blend_all_operations: vk::TRUE,
        ..Default::default()
    });
    out.set_next(vk::PhysicalDeviceSampleLocationsPropertiesEXT {
        sample_location_sample_counts: SAMPLE_COUNTS,
        max_sample_location_grid_size: SAMPLE_GRID,
        sample_location_coordinate_range: [0.0, 15.0 / 16.0],
        sample_location_sub_pixel_bits: 4,
        variable_sample_locations: vk::TRUE,
        ..Default::default()
    });
    out.set_next(vk::PhysicalDeviceMaintenance10PropertiesKHR {
        rgba4_opaque_black_swizzled: vk::TRUE,
        resolve_srgb_format_applies_transfer_function: vk::TRUE,
        ..Default::default()
    });
}

pub fn get_multisample(
    _: Ref<PhysicalDevice>,
    samples: vk::SampleCountFlags,
    out: Output<vk::MultisamplePropertiesEXT>,
) {
    let grid = if SAMPLE_COUNTS.contains(samples) { SAMPLE_GRID } else { vk::Extent2D::default() };
    out.set(vk::MultisamplePropertiesEXT::default().max_sample_location_grid_size(grid));
}

fn mesh_shaders() -> vk::PhysicalDeviceMeshShaderPropertiesEXT<'static> {
    let (shared, payload, outputs) = (limits().max_compute_shared_memory_size, 1 << 16, 1 << 19);
    let (workgroups, invocations) = (1 << 26, MAX_WORKGROUP_INVOCATIONS);
    vk::PhysicalDeviceMeshShaderPropertiesEXT {
        max_task_work_group_total_count: workgroups,
        max_task_work_group_count: [workgroups; 3],
        max_task_work_group_invocations: invocations,
        max_task_work_group_size: [invocations; 3],
        max_task_payload_size: payload,
        max_task_shared_memory_size: shared,
        max_task_payload_and_shared_memory_size: payload + shared,
        max_mesh_work_group_total_count: workgroups,
        max_mesh_work_group_count: [workgroups; 3],
        max_mesh_work_group_invocations: invocations,
        max_mesh_work_group_size: [invocations; 3],
        max_mesh_shared_memory_size: shared,
        max_mesh_payload_and_shared_memory_size: payload + shared,
        max_mesh_output_memory_size: outputs,
        max_mesh_payload_and_output_memory_size: payload + outputs,
        max_mesh_output_components: limits().max_fragment_input_components,
        max_mesh_output_vertices: 256,
        max_mesh_output_primitives: 256,
        max_mesh_output_layers: MAX_LAYERS,
        max_mesh_multiview_view_count: 8,
        mesh_output_per_vertex_granularity: 1,
        mesh_output_per_primitive_granularity: 1,
        max_preferred_task_work_group_invocations: 64,
        max_preferred_mesh_work_group_invocations: 128,
        prefers_local_invocation_vertex_output: vk::TRUE,
        prefers_local_invocation_primitive_output: vk::TRUE,
        ..Default::default()
    }
}
