//! Surfaces that a loader has made for another driver.

use ash::khr;
use ash::vk::{self, Handle};

use crate::chain::Chain;
use crate::gpu::Gpu;

#[test]
fn every_command_that_takes_a_surface_survives_another_drivers() {
    /// `VK_ICD_WSI_PLATFORM_DISPLAY`, which is all that such a surface is sure to start with.
    static LOADERS_OWN: u32 = 8;
    let gpu = Gpu::new();
    let (surfaces, physical) = (gpu.surfaces(), gpu.physical);
    let second = khr::get_surface_capabilities2::Instance::new(&gpu.entry, &gpu.instance);
    let swapchains = khr::swapchain::Instance::new(&gpu.entry, &gpu.instance);
    let chain = Chain::new(&gpu, gpu.headless_surface(), [4, 4]);
    let assert_refused = |error| {
        assert_eq!(error, Some(vk::Result::ERROR_SURFACE_LOST_KHR));
        gpu.messages.expect("it is another driver's");
    };
    // A layer's handle need not be an address.
    for surface in [(&raw const LOADERS_OWN).addr() as u64, 3].map(vk::SurfaceKHR::from_raw) {
        let info = vk::PhysicalDeviceSurfaceInfo2KHR::default().surface(surface);
        unsafe {
            assert_eq!(
                surfaces.get_physical_device_surface_support(physical, 0, surface),
                Ok(false)
            );
            let rectangles = swapchains.get_physical_device_present_rectangles(physical, surface);
            assert_eq!(rectangles, Ok(Vec::new()));
            assert_refused(gpu.capabilities(surface).err());
            assert_refused(
                surfaces.get_physical_device_surface_present_modes(physical, surface).err(),
            );
            assert_refused(second.get_physical_device_surface_formats2_len(physical, &info).err());
            let out = &mut Default::default();
            assert_refused(
                second.get_physical_device_surface_capabilities2(physical, &info, out).err(),
            );
            assert_refused(chain.api.get_device_group_surface_present_modes(surface).err());
            assert_refused(Chain::create(&gpu, chain.info.surface(surface)).err());
            let (list, mut count) = (surfaces.fp().get_physical_device_surface_formats_khr, 77);
            assert_refused(Some(list(physical, surface, &mut count, std::ptr::null_mut())));
            assert_eq!(count, 0);
            surfaces.destroy_surface(surface, None);
        }
    }
}
