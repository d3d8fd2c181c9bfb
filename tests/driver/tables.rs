//! What the driver reports agrees with what it accepts.

use std::ffi::CStr;

use ash::{ext, khr, vk};

use crate::gpu::{Gpu, entry};

fn names(extensions: &[vk::ExtensionProperties]) -> Vec<&CStr> {
    extensions.iter().map(|extension| extension.extension_name_as_c_str().unwrap()).collect()
}

/// Asserts that each command in these tables of ash is found.
macro_rules! assert_found {
    ($find:expr, $($table:ty),* $(,)?) => {$(
        <$table>::load(|name| {
            // The table of `VK_KHR_synchronization2` also has commands that need other extensions.
            let foreign = name.to_bytes().ends_with(b"AMD") || name.to_bytes().ends_with(b"NV");
            assert_eq!($find(name).is_none(), foreign, "{name:?}");
            std::ptr::null()
        });
    )*};
}

#[test]
fn every_core_command_exists() {
    let gpu = Gpu::new();
    let global = |name: &CStr| unsafe {
        gpu.entry.get_instance_proc_addr(vk::Instance::null(), name.as_ptr())
    };
    let instance = |name: &CStr| unsafe {
        gpu.entry.get_instance_proc_addr(gpu.instance.handle(), name.as_ptr())
    };
    let device =
        |name: &CStr| unsafe { gpu.instance.get_device_proc_addr(gpu.handle(), name.as_ptr()) };
    assert_found!(global, ash::EntryFnV1_0, ash::EntryFnV1_1);
    assert_found!(
        instance,
        ash::InstanceFnV1_0,
        ash::InstanceFnV1_1,
        ash::InstanceFnV1_3,
        ash::DeviceFnV1_0
    );
    assert_found!(
        device,
        ash::DeviceFnV1_0,
        ash::DeviceFnV1_1,
        ash::DeviceFnV1_2,
        ash::DeviceFnV1_3
    );
    assert!(global(c"vkCreateDevice").is_none());
    for hidden in [c"vkCreateDevice", c"vkQueueSubmit2KHR", c"vkQueueSubmit2EXT", c"vk", c"vké"] {
        assert!(device(hidden).is_none(), "{hidden:?}");
    }
}

#[test]
fn every_extension_can_be_enabled_and_brings_its_commands() {
    let entry = entry();
    unsafe {
        let of_instance = entry.enumerate_instance_extension_properties(None).unwrap();
        let pointers = Vec::from_iter(names(&of_instance).iter().map(|name| name.as_ptr()));
        let info = vk::InstanceCreateInfo::default().enabled_extension_names(&pointers);
        let instance = entry.create_instance(&info, None).unwrap();
        assert_found!(
            |name: &CStr| entry.get_instance_proc_addr(instance.handle(), name.as_ptr()),
            ext::debug_utils::InstanceFn,
            ext::headless_surface::InstanceFn,
            ext::tooling_info::InstanceFn,
            khr::device_group_creation::InstanceFn,
            khr::external_fence_capabilities::InstanceFn,
            khr::external_memory_capabilities::InstanceFn,
            khr::external_semaphore_capabilities::InstanceFn,
            khr::get_physical_device_properties2::InstanceFn,
            khr::get_surface_capabilities2::InstanceFn,
            khr::surface::InstanceFn,
            khr::swapchain::InstanceFn,
            khr::xcb_surface::InstanceFn,
            khr::xlib_surface::InstanceFn,
        );

        let physical = instance.enumerate_physical_devices().unwrap()[0];
        let of_device = instance.enumerate_device_extension_properties(physical).unwrap();
        let pointers = Vec::from_iter(names(&of_device).iter().map(|name| name.as_ptr()));
        let info = vk::DeviceCreateInfo::default().enabled_extension_names(&pointers);
        let device = instance.create_device(physical, &info, None).unwrap();
        assert_found!(
            |name: &CStr| instance.get_device_proc_addr(device.handle(), name.as_ptr()),
            ext::debug_utils::DeviceFn,
            ext::extended_dynamic_state::DeviceFn,
            ext::extended_dynamic_state2::DeviceFn,
            ext::external_memory_host::DeviceFn,
            ext::host_query_reset::DeviceFn,
            ext::line_rasterization::DeviceFn,
            ext::multi_draw::DeviceFn,
            ext::private_data::DeviceFn,
            ext::swapchain_maintenance1::DeviceFn,
            ext::calibrated_timestamps::DeviceFn,
            ext::pageable_device_local_memory::DeviceFn,
            khr::bind_memory2::DeviceFn,
            khr::buffer_device_address::DeviceFn,
            khr::copy_commands2::DeviceFn,
            khr::create_renderpass2::DeviceFn,
            khr::descriptor_update_template::DeviceFn,
            khr::device_group::DeviceFn,
            khr::draw_indirect_count::DeviceFn,
            khr::dynamic_rendering::DeviceFn,
            khr::get_memory_requirements2::DeviceFn,
            khr::line_rasterization::DeviceFn,
            khr::maintenance1::DeviceFn,
            khr::maintenance3::DeviceFn,
            khr::maintenance4::DeviceFn,
            khr::present_wait::DeviceFn,
            khr::push_descriptor::DeviceFn,
            khr::sampler_ycbcr_conversion::DeviceFn,
            khr::swapchain::DeviceFn,
            khr::synchronization2::DeviceFn,
            khr::timeline_semaphore::DeviceFn,
        );
        device.destroy_device(None);
        instance.destroy_instance(None);
    }
}

/// Asks for each feature of a structure alone. `end` is where its last feature ends.
fn assert_accepted_as_reported<T>(gpu: &Gpu, end: usize)
where
    T: Default + vk::ExtendsPhysicalDeviceFeatures2 + vk::ExtendsDeviceCreateInfo,
{
    let mut reported = T::default();
    unsafe {
        gpu.instance.get_physical_device_features2(
            gpu.physical,
            &mut vk::PhysicalDeviceFeatures2::default().push_next(&mut reported),
        );
        for offset in (size_of::<vk::BaseOutStructure>()..end).step_by(size_of::<vk::Bool32>()) {
            let supported =
                *(&raw const reported).byte_add(offset).cast::<vk::Bool32>() == vk::TRUE;
            let mut asked = T::default();
            *(&raw mut asked).byte_add(offset).cast() = vk::TRUE;
            let device = gpu.instance.create_device(
                gpu.physical,
                &vk::DeviceCreateInfo::default().push_next(&mut asked),
                None,
            );
            assert_eq!(device.is_ok(), supported, "at offset {offset}");
            match device {
                Ok(device) => device.destroy_device(None),
                Err(_) => gpu.messages.expect("does not have the feature"),
            }
        }
    }
}

#[test]
fn a_feature_is_accepted_exactly_when_it_is_reported() {
    let gpu = Gpu::new();
    macro_rules! walk {
        ($($structure:ident),*) => {$(
            let end = std::mem::offset_of!(vk::$structure, _marker);
            assert_accepted_as_reported::<vk::$structure>(&gpu, end);
        )*};
    }
    walk!(
        PhysicalDeviceVulkan11Features,
        PhysicalDeviceVulkan12Features,
        PhysicalDeviceVulkan13Features,
        PhysicalDeviceDescriptorIndexingFeatures,
        PhysicalDeviceRobustness2FeaturesEXT,
        PhysicalDeviceShaderAtomicFloatFeaturesEXT,
        PhysicalDeviceShaderAtomicFloat2FeaturesEXT
    );
}

#[test]
fn the_device_is_an_uncertified_cpu_with_the_chosen_subgroup_size() {
    crate::process::alone(&[("SOFTLANE_SUBGROUP_SIZE", "16")], || {
        let gpu = Gpu::new();
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut vulkan11 = vk::PhysicalDeviceVulkan11Properties::default();
        let mut all = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut driver)
            .push_next(&mut vulkan11);
        unsafe { gpu.instance.get_physical_device_properties2(gpu.physical, &mut all) };
        let core = all.properties;
        assert_eq!((core.device_type, core.vendor_id), (vk::PhysicalDeviceType::CPU, 0));
        assert_eq!(
            [vk::api_version_major, vk::api_version_minor].map(|part| part(core.api_version)),
            [1, 4]
        );
        assert_eq!(driver.driver_name_as_c_str(), Ok(c"Softlane"));
        assert_eq!((driver.driver_id.as_raw(), driver.conformance_version.major), (0, 0));
        assert_eq!(vulkan11.subgroup_size, 16);
    });
}

#[test]
fn subgroups_have_32_invocations_by_default() {
    let gpu = Gpu::new();
    let data = gpu.buffer(2);
    let glsl = "#extension GL_KHR_shader_subgroup_arithmetic : require
        layout(local_size_x = 64) in;
        void main() { data[0] = gl_SubgroupSize; data[1] = subgroupAdd(1); }";
    let kernel = gpu.kernel(&data, glsl);
    gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
    assert_eq!(data.read(), [32, 32]);
}

#[test]
fn the_user_can_set_the_conformance_version() {
    crate::process::alone(&[("SOFTLANE_CONFORMANCE_VERSION", "1.3.8.2")], || {
        let gpu = Gpu::new();
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut vulkan12 = vk::PhysicalDeviceVulkan12Properties::default();
        let mut all = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut driver)
            .push_next(&mut vulkan12);
        unsafe { gpu.instance.get_physical_device_properties2(gpu.physical, &mut all) };
        for version in [driver.conformance_version, vulkan12.conformance_version] {
            assert_eq!(
                [version.major, version.minor, version.subminor, version.patch],
                [1, 3, 8, 2]
            );
        }
        assert_eq!(driver.driver_id.as_raw(), 0);
    });
}

#[test]
fn a_plain_device_hides_newer_and_extension_commands() {
    unsafe {
        let instance = entry().create_instance(&Default::default(), None).unwrap();
        let physical = instance.enumerate_physical_devices().unwrap()[0];
        let device = instance.create_device(physical, &Default::default(), None).unwrap();
        let found = [c"vkQueueSubmit", c"vkQueueSubmit2", c"vkCmdBeginDebugUtilsLabelEXT"]
            .map(|name| instance.get_device_proc_addr(device.handle(), name.as_ptr()).is_some());
        assert_eq!(found, [true, false, false]);
        device.destroy_device(None);
        instance.destroy_instance(None);
    }
}
