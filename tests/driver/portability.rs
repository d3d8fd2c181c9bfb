//! Device profiles, and commands that are shuffled.

use ash::vk;

use crate::gpu::{Gpu, Messages, entry};
use crate::process::alone;

const PROFILE: &str = r#"{
  "capabilities": {
    "base": {
      "extensions": {"VK_KHR_push_descriptor": 2, "VK_NV_not_ours": 1},
      "features": {"VkPhysicalDeviceFeatures": {"shaderInt64": true, "shaderFloat64": false}},
      "properties": {"VkPhysicalDeviceProperties": {"limits": {
        "maxImageDimension2D": 99999, "maxComputeWorkGroupSize": [512, 9999, 64], "minStorageBufferOffsetAlignment": 64
      }}}
    },
    "wide": {"properties": {"VkPhysicalDeviceVulkan11Properties": {"subgroupSize": 64}}}
  },
  "profiles": {"VP_TEST_card": {"api-version": "1.2.170", "capabilities": ["base", ["wide", "absent"]]}}
}"#;

#[test]
fn a_profile_lowers_what_is_offered_and_the_rest_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}{PROFILE}").replace('\n', "\r\n")).unwrap();
    alone(&[("SOFTLANE_DEVICE_PROFILE", file.path().to_str().unwrap())], || unsafe {
        let (application, messages) =
            (vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3), Messages::default());
        let extensions = [ash::ext::debug_utils::NAME.as_ptr()];
        let info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_extension_names(&extensions);
        let (entry, messenger) = (entry(), messages.messenger());
        let instance = entry.create_instance(&info, None).unwrap();
        ash::ext::debug_utils::Instance::new(&entry, &instance)
            .create_debug_utils_messenger(&messenger, None)
            .unwrap();
        let physical = instance.enumerate_physical_devices().unwrap()[0];

        let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups);
        instance.get_physical_device_properties2(physical, &mut all);
        let vk::PhysicalDeviceProperties { api_version, limits, .. } = all.properties;
        assert_eq!((vk::api_version_minor(api_version), subgroups.subgroup_size), (2, 64));
        assert_eq!(
            (limits.max_image_dimension2_d, limits.max_compute_work_group_size),
            (16_384, [512, 1024, 64])
        );
        assert_eq!(
            (limits.min_storage_buffer_offset_alignment, limits.max_push_constants_size),
            (64, 128)
        );
        let offered = instance.enumerate_device_extension_properties(physical).unwrap();
        assert_eq!(
            Vec::from_iter(offered.iter().map(|it| it.extension_name_as_c_str().unwrap())),
            [c"VK_KHR_push_descriptor"]
        );
        let core = instance.get_physical_device_features(physical);
        assert_eq!(
            [
                core.robust_buffer_access,
                core.shader_int64,
                core.shader_float64,
                core.geometry_shader
            ],
            [1, 1, 0, 0]
        );

        let (doubles, swapchain) = (
            vk::PhysicalDeviceFeatures::default().shader_float64(true),
            [c"VK_KHR_swapchain".as_ptr()],
        );
        let refusal =
            |info: vk::DeviceCreateInfo| instance.create_device(physical, &info, None).err();
        assert_eq!(
            refusal(vk::DeviceCreateInfo::default().enabled_features(&doubles)),
            Some(vk::Result::ERROR_FEATURE_NOT_PRESENT)
        );
        messages.expect("SOFTLANE_DEVICE_PROFILE leaves out the feature shader_float64");
        assert_eq!(
            refusal(vk::DeviceCreateInfo::default().enabled_extension_names(&swapchain)),
            Some(vk::Result::ERROR_EXTENSION_NOT_PRESENT)
        );
    });
}

#[test]
fn a_seed_reorders_commands_but_never_across_a_barrier() {
    alone(&[("SOFTLANE_SHUFFLE", "1")], || {
        let gpu = Gpu::new();
        let (source, target) = (gpu.buffer(1), gpu.buffer(1));
        let fill_then_copy = |word, has_barrier| {
            gpu.run(|commands| {
                unsafe { gpu.cmd_fill_buffer(commands, source.handle, 0, 4, word) };
                if has_barrier {
                    gpu.barrier(commands);
                }
                gpu.copy(commands, &source, &target);
            });
            target.read()[0]
        };
        assert_eq!([fill_then_copy(5, true), fill_then_copy(6, false)], [5, 5]);
    });
}
