//! Enables every feature that a device offers, and looks features and properties up by name.

use std::ffi::CString;

use ash::{ext, khr, vk};

use super::driver::Instance;

/// What a device offers. The `p_next` pointers inside are stale, and never followed.
#[derive(Default)]
pub struct Features {
    core: vk::PhysicalDeviceFeatures,
    vulkan11: vk::PhysicalDeviceVulkan11Features<'static>,
    vulkan12: vk::PhysicalDeviceVulkan12Features<'static>,
    vulkan13: vk::PhysicalDeviceVulkan13Features<'static>,
    depth_clamp: vk::PhysicalDeviceDepthClampZeroOneFeaturesEXT<'static>,
    index_type: vk::PhysicalDeviceIndexTypeUint8FeaturesKHR<'static>,
    structures: vk::PhysicalDeviceAccelerationStructureFeaturesKHR<'static>,
    ray_pipelines: vk::PhysicalDeviceRayTracingPipelineFeaturesKHR<'static>,
    ray_queries: vk::PhysicalDeviceRayQueryFeaturesKHR<'static>,
    position_fetch: vk::PhysicalDeviceRayTracingPositionFetchFeaturesKHR<'static>,
    pub rays: vk::PhysicalDeviceRayTracingPipelinePropertiesKHR<'static>,
    meshes: vk::PhysicalDeviceMeshShaderFeaturesEXT<'static>,
    pub mesh_limits: vk::PhysicalDeviceMeshShaderPropertiesEXT<'static>,
    float_controls: vk::PhysicalDeviceFloatControlsProperties<'static>,
    subgroup: vk::PhysicalDeviceSubgroupProperties<'static>,
    pub subgroup_sizes: vk::PhysicalDeviceSubgroupSizeControlProperties<'static>,
}

/// Pairs the names of boolean fields with their values.
macro_rules! named {
    ($($structure:expr => [$($field:ident)*])*) => {
        [$($((stringify!($field), $structure.$field != vk::FALSE),)*)*]
    };
}

impl Features {
    /// Queries `physical`, and gives `enable` the chain that turns on all that it has.
    ///
    /// # Safety
    /// `physical` belongs to `instance`, and offers `version` (at least 1.1) and `extensions`.
    pub unsafe fn query<T>(
        instance: &Instance,
        physical: vk::PhysicalDevice,
        version: u32,
        extensions: &[CString],
        enable: impl FnOnce(&mut vk::PhysicalDeviceFeatures2) -> T,
    ) -> (Features, T) {
        let has = |name| extensions.iter().any(|offered| offered.as_c_str() == name);
        let mut found = Features::default();

        let mut properties =
            vk::PhysicalDeviceProperties2::default().push_next(&mut found.subgroup);
        let mut chain = vk::PhysicalDeviceFeatures2::default();
        if version >= vk::API_VERSION_1_2 {
            properties = properties.push_next(&mut found.float_controls);
            chain = chain.push_next(&mut found.vulkan11).push_next(&mut found.vulkan12);
        }
        if version >= vk::API_VERSION_1_3 {
            properties = properties.push_next(&mut found.subgroup_sizes);
            chain = chain.push_next(&mut found.vulkan13);
        }
        if has(ext::depth_clamp_zero_one::NAME) {
            chain = chain.push_next(&mut found.depth_clamp);
        }
        if has(khr::index_type_uint8::NAME) || has(ext::index_type_uint8::NAME) {
            chain = chain.push_next(&mut found.index_type);
        }
        if has(khr::acceleration_structure::NAME) {
            chain = chain.push_next(&mut found.structures);
        }
        if has(khr::ray_query::NAME) {
            chain = chain.push_next(&mut found.ray_queries);
        }
        if has(khr::ray_tracing_pipeline::NAME) {
            properties = properties.push_next(&mut found.rays);
            chain = chain.push_next(&mut found.ray_pipelines);
        }
        if has(ext::mesh_shader::NAME) {
            properties = properties.push_next(&mut found.mesh_limits);
            chain = chain.push_next(&mut found.meshes);
        }
        // SAFETY: the caller's promise, and the device has the extension.
        let layer =
            has(ext::tooling_info::NAME).then(|| unsafe { instance.validation_release(physical) });
        // A validation layer reports structures that are newer than itself as errors.
        let known = layer.flatten().unwrap_or(u32::MAX);
        if has(khr::ray_tracing_position_fetch::NAME) && known >= 249 {
            chain = chain.push_next(&mut found.position_fetch);
        }
        macro_rules! chain_if_offered {
            ($($release:literal $vendor:ident::$extension:ident => $structure:ident,)*) => {$(
                let mut features = vk::$structure::default();
                if has($vendor::$extension::NAME) && $release <= known {
                    chain = chain.push_next(&mut features);
                }
            )*};
        }
        // The extensions beyond Vulkan 1.3 whose features change what a shader may do, each after
        // the release of the specification that added it.
        chain_if_offered! {
            139 ext::robustness2 => PhysicalDeviceRobustness2FeaturesEXT,
            148 ext::shader_atomic_float => PhysicalDeviceShaderAtomicFloatFeaturesEXT,
            185 ext::shader_atomic_float2 => PhysicalDeviceShaderAtomicFloat2FeaturesEXT,
            155 ext::shader_image_atomic_int64 => PhysicalDeviceShaderImageAtomicInt64FeaturesEXT,
            255 khr::cooperative_matrix => PhysicalDeviceCooperativeMatrixFeaturesKHR,
            260 khr::maintenance5 => PhysicalDeviceMaintenance5FeaturesKHR,
            213 khr::ray_tracing_maintenance1 => PhysicalDeviceRayTracingMaintenance1FeaturesKHR,
            124 khr::shader_clock => PhysicalDeviceShaderClockFeaturesKHR,
            276 khr::shader_expect_assume => PhysicalDeviceShaderExpectAssumeFeaturesKHR,
            276 khr::shader_float_controls2 => PhysicalDeviceShaderFloatControls2FeaturesKHR,
            276 khr::shader_maximal_reconvergence =>
                PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR,
            276 khr::shader_quad_control => PhysicalDeviceShaderQuadControlFeaturesKHR,
            276 khr::shader_subgroup_rotate => PhysicalDeviceShaderSubgroupRotateFeaturesKHR,
            180 khr::shader_subgroup_uniform_control_flow =>
                PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR,
            168 khr::workgroup_memory_explicit_layout =>
                PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR,
        }
        // SAFETY: the chains hold only structures that the version or an extension defines.
        unsafe {
            instance.api.get_physical_device_properties2(physical, &mut properties);
            instance.api.get_physical_device_features2(physical, &mut chain);
        }
        found.core = chain.features;
        // It needs the features of shading rates, which nothing here uses.
        // SAFETY: every structure of the chain starts so, and has the type that it names.
        unsafe {
            let mut next = chain.p_next.cast::<vk::BaseOutStructure>();
            while !next.is_null() {
                if (*next).s_type == vk::StructureType::PHYSICAL_DEVICE_MESH_SHADER_FEATURES_EXT {
                    (*next.cast::<vk::PhysicalDeviceMeshShaderFeaturesEXT>())
                        .primitive_fragment_shading_rate_mesh_shader = vk::FALSE;
                }
                next = (*next).p_next;
            }
        }
        let enabled = enable(&mut chain);
        (found, enabled)
    }

    /// Whether the device has the feature or boolean property with this name in the specification.
    /// `None` if the name is unknown.
    pub fn has(&self, name: &str) -> Option<bool> {
        let table = named! {
            self.core => [
                robust_buffer_access full_draw_index_uint32 image_cube_array independent_blend
                geometry_shader tessellation_shader sample_rate_shading dual_src_blend logic_op
                multi_draw_indirect draw_indirect_first_instance depth_clamp depth_bias_clamp
                fill_mode_non_solid depth_bounds wide_lines large_points alpha_to_one
                multi_viewport sampler_anisotropy texture_compression_etc2
                texture_compression_astc_ldr texture_compression_bc occlusion_query_precise
                pipeline_statistics_query vertex_pipeline_stores_and_atomics
                fragment_stores_and_atomics shader_tessellation_and_geometry_point_size
                shader_image_gather_extended shader_storage_image_extended_formats
                shader_storage_image_multisample shader_storage_image_read_without_format
                shader_storage_image_write_without_format
                shader_uniform_buffer_array_dynamic_indexing
                shader_sampled_image_array_dynamic_indexing
                shader_storage_buffer_array_dynamic_indexing
                shader_storage_image_array_dynamic_indexing shader_clip_distance
                shader_cull_distance shader_float64 shader_int64 shader_int16
                shader_resource_residency shader_resource_min_lod sparse_binding
                sparse_residency_buffer sparse_residency_image2_d sparse_residency_image3_d
                sparse_residency2_samples sparse_residency4_samples sparse_residency8_samples
                sparse_residency16_samples sparse_residency_aliased variable_multisample_rate
                inherited_queries
            ]
            self.vulkan11 => [
                storage_buffer16_bit_access uniform_and_storage_buffer16_bit_access
                storage_push_constant16 storage_input_output16 variable_pointers
                variable_pointers_storage_buffer
            ]
            self.vulkan12 => [
                storage_buffer8_bit_access uniform_and_storage_buffer8_bit_access
                storage_push_constant8 shader_float16 shader_int8 shader_subgroup_extended_types
                buffer_device_address
                buffer_device_address_capture_replay
            ]
            self.vulkan13 => [subgroup_size_control compute_full_subgroups]
            self.depth_clamp => [depth_clamp_zero_one]
            self.index_type => [index_type_uint8]
            self.structures => [acceleration_structure]
            self.ray_pipelines => [ray_tracing_pipeline]
            self.ray_queries => [ray_query]
            self.meshes => [task_shader mesh_shader]
            self.position_fetch => [ray_tracing_position_fetch]
            self.float_controls => [
                shader_signed_zero_inf_nan_preserve_float16
                shader_signed_zero_inf_nan_preserve_float32
                shader_signed_zero_inf_nan_preserve_float64
                shader_denorm_preserve_float16 shader_denorm_preserve_float32
                shader_denorm_preserve_float64 shader_denorm_flush_to_zero_float16
                shader_denorm_flush_to_zero_float32 shader_denorm_flush_to_zero_float64
                shader_rounding_mode_rte_float16 shader_rounding_mode_rte_float32
                shader_rounding_mode_rte_float64 shader_rounding_mode_rtz_float16
                shader_rounding_mode_rtz_float32 shader_rounding_mode_rtz_float64
            ]
        };
        look_up(&table, name)
    }

    pub fn has_subgroup_operation(&self, name: &str) -> Option<bool> {
        use vk::SubgroupFeatureFlags as Operation;
        let table = [
            ("basic", Operation::BASIC),
            ("vote", Operation::VOTE),
            ("arithmetic", Operation::ARITHMETIC),
            ("ballot", Operation::BALLOT),
            ("shuffle", Operation::SHUFFLE),
            ("shuffle_relative", Operation::SHUFFLE_RELATIVE),
            ("clustered", Operation::CLUSTERED),
            ("quad", Operation::QUAD),
        ];
        look_up(&table, name).map(|flag| self.subgroup.supported_operations.contains(flag))
    }

    pub fn has_subgroups_in_stage(&self, name: &str) -> Option<bool> {
        use vk::ShaderStageFlags as Stage;
        let table = [
            ("vertex", Stage::VERTEX),
            ("tessellation_control", Stage::TESSELLATION_CONTROL),
            ("tessellation_evaluation", Stage::TESSELLATION_EVALUATION),
            ("geometry", Stage::GEOMETRY),
            ("fragment", Stage::FRAGMENT),
            ("compute", Stage::COMPUTE),
        ];
        look_up(&table, name).map(|flag| self.subgroup.supported_stages.contains(flag))
    }
}

/// Finds a camel-case name in a table of snake-case ones.
fn look_up<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    let name = name.replace('_', "");
    table.iter().find(|(key, _)| key.replace('_', "").eq_ignore_ascii_case(&name)).map(|row| row.1)
}
