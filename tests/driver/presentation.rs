//! Swapchains, in real windows and headless.

use ash::{ext, khr, vk};
use x11rb::protocol::xproto::ConnectionExt;

use crate::chain::{Chain, IMAGES};
use crate::gpu::{Gpu, PATIENCE, entry};
use crate::picture::picture_info;
use crate::process::alone;
use crate::xvfb::Xvfb;

/// Rows that end inside their padding, and rows with extra padding that need several requests.
const SIZES: [[u32; 2]; 3] = [[1, 1], [37, 21], [512, 300]];

fn assert_frames_reach_the_window(server: &Xvfb, shared_images: usize) {
    let gpu = Gpu::new();
    for size in SIZES {
        let window = server.window(size);
        let chain = Chain::new(&gpu, server.surface(&gpu, window), size);
        assert_eq!(server.shared_images(), shared_images);
        for _ in 0..=IMAGES {
            server.assert_shows(window, size, &chain.show());
        }
        let burst: Vec<_> = (0..3 * IMAGES).map(|_| chain.send()).collect();
        chain.settle();
        server.assert_shows(window, size, burst.last().unwrap());
    }
    assert_eq!(server.shared_images(), 0);
}

#[test]
fn a_local_server_reads_the_images_from_shared_memory() {
    assert_frames_reach_the_window(&Xvfb::new(), IMAGES);
}

#[test]
fn a_server_without_shared_memory_is_sent_the_images() {
    assert_frames_reach_the_window(&Xvfb::start(24, "", &["-extension", "MIT-SHM"]), 0);
}

#[test]
fn a_server_across_tcp_is_sent_the_images() {
    assert_frames_reach_the_window(&Xvfb::start(24, "127.0.0.1", &["-listen", "tcp"]), 0);
}

#[test]
fn a_server_without_xtest_is_sent_each_image_within_the_call() {
    let (server, gpu, size) = (Xvfb::start(24, "", &["-extension", "XTEST"]), Gpu::new(), [9, 9]);
    let window = server.window(size);
    let chain = Chain::new(&gpu, server.surface(&gpu, window), size);
    for _ in 0..=IMAGES {
        server.assert_shows(window, size, &chain.send());
    }
}

#[test]
fn a_program_that_grabs_the_server_can_still_present() {
    let (server, gpu, size) = (Xvfb::new(), Gpu::new(), [9, 9]);
    let window = server.window(size);
    let before = Chain::new(&gpu, server.surface(&gpu, window), size);
    server.connection.grab_server().unwrap().check().unwrap();
    server.assert_shows(window, size, &before.show());
    drop(before);
    // Now the server accepts no new connection.
    let during = Chain::new(&gpu, server.surface(&gpu, window), size);
    during.send();
    server.assert_shows(window, size, &during.send());
}

#[test]
fn screens_of_16_and_30_bits_work() {
    assert_frames_reach_the_window(&Xvfb::start(16, "", &["-extension", "MIT-SHM"]), 0);
    assert_frames_reach_the_window(&Xvfb::start(16, "", &[]), IMAGES);
    assert_frames_reach_the_window(&Xvfb::start(30, "", &[]), IMAGES);
}

#[test]
fn only_visuals_with_a_matching_format_can_be_presented_to() {
    let gpu = Gpu::new();
    let xcb = khr::xcb_surface::Instance::new(&gpu.entry, &gpu.instance);
    for (depth, is_supported) in [(24, true), (8, false)] {
        let server = Xvfb::start(depth, "", &[]);
        let surface = server.surface(&gpu, server.window([8, 8]));
        unsafe {
            let of_visual = (xcb.fp().get_physical_device_xcb_presentation_support_khr)(
                gpu.physical,
                0,
                server.connection.get_raw_xcb_connection(),
                server.screen().root_visual,
            );
            let of_surface =
                gpu.surfaces().get_physical_device_surface_support(gpu.physical, 0, surface);
            assert_eq!((of_visual, of_surface), (is_supported.into(), Ok(is_supported)));
        }
    }
}

#[test]
fn a_resized_window_makes_its_swapchain_suboptimal_until_it_is_replaced() {
    let (server, gpu) = (Xvfb::new(), Gpu::new());
    let (before, after) = ([40, 30], [64, 50]);
    let window = server.window(before);
    let surface = server.surface(&gpu, window);
    let old = Chain::new(&gpu, surface, before);
    old.show();

    server.resize(window, after);
    let (index, is_suboptimal) = old.acquire().unwrap();
    let (noise, done) = old.paint(old.images[index as usize], &[]);
    assert_eq!((is_suboptimal, old.present(index, done)), (true, Ok(true)));
    old.settle();
    server.assert_shows(window, before, &noise);

    let extent = gpu.capabilities(surface).unwrap().current_extent;
    assert_eq!([extent.width, extent.height], after);
    server.assert_shows(window, after, &old.replace(after).unwrap().show());
}

#[test]
fn one_call_presents_to_several_windows_with_a_result_for_each() {
    let (server, gpu, size) = (Xvfb::new(), Gpu::new(), [20, 10]);
    let windows = [server.window(size), server.window(size)];
    let aside = x11rb::protocol::xproto::ConfigureWindowAux::new().x(100);
    server.connection.configure_window(windows[1], &aside).unwrap().check().unwrap();
    let chains = windows.map(|window| Chain::new(&gpu, server.surface(&gpu, window), size));
    chains[1].show();
    let indices = chains.each_ref().map(|chain| chain.acquire().unwrap().0);
    let painted = [0, 1].map(|at| chains[at].paint(chains[at].images[indices[at] as usize], &[]));
    server.resize(windows[0], [30, 10]);

    let (waits, handles) = ([painted[0].1, painted[1].1], [chains[0].handle, chains[1].handle]);
    let mut results = [vk::Result::ERROR_UNKNOWN; 2];
    let info = vk::PresentInfoKHR::default()
        .wait_semaphores(&waits)
        .swapchains(&handles)
        .image_indices(&indices)
        .results(&mut results);
    assert_eq!(unsafe { chains[0].api.queue_present(gpu.queues[1], &info) }, Ok(true));
    assert_eq!(results, [vk::Result::SUBOPTIMAL_KHR, vk::Result::SUCCESS]);
    chains[0].settle();
    for (window, (noise, _)) in windows.into_iter().zip(painted) {
        server.assert_shows(window, size, &noise);
    }
}

#[test]
fn an_image_that_is_bound_to_a_swapchain_is_what_it_presents() {
    let (server, gpu, size) = (Xvfb::new(), Gpu::new(), [256, 9]);
    let window = server.window(size);
    let chain = Chain::new(&gpu, server.surface(&gpu, window), size);
    chain.show();
    let (index, _) = chain.acquire().unwrap();
    let mut of_swapchain = vk::ImageSwapchainCreateInfoKHR::default().swapchain(chain.handle);
    let info = picture_info(chain.info.image_format, size[0], size[1])
        .usage(chain.info.image_usage)
        .push_next(&mut of_swapchain);
    let alias = unsafe { gpu.create_image(&info, None) }.unwrap();
    let mut memory =
        vk::BindImageMemorySwapchainInfoKHR::default().swapchain(chain.handle).image_index(index);
    let bind = vk::BindImageMemoryInfo::default().image(alias).push_next(&mut memory);
    unsafe { gpu.bind_image_memory2(&[bind]) }.unwrap();

    let (noise, done) = chain.paint(alias, &[]);
    chain.present(index, done).unwrap();
    chain.settle();
    server.assert_shows(window, size, &noise);
    unsafe {
        gpu.device_wait_idle().unwrap();
        gpu.destroy_image(alias, None);
    }
}

#[test]
fn a_headless_surface_takes_any_size_and_gives_out_its_images_in_turn() {
    let gpu = Gpu::new();
    let surface = gpu.headless_surface();
    assert_eq!(gpu.capabilities(surface).unwrap().current_extent.width, u32::MAX);
    let chain = Chain::new(&gpu, surface, [300, 7]);
    let turns = (0..5).map(|_| {
        let (index, _) = chain.acquire().unwrap();
        let (_, done) = chain.paint(chain.images[index as usize], &[]);
        (index, chain.present(index, done))
    });
    assert_eq!(Vec::from_iter(turns), [0, 1, 2, 0, 1].map(|index| (index, Ok(false))));
}

#[test]
fn a_presentation_signals_its_fence_and_completes_its_id() {
    let gpu = Gpu::new();
    let chain = Chain::new(&gpu, gpu.headless_surface(), [16, 16]);
    let waiter = khr::present_wait::Device::new(&gpu.instance, &gpu);
    let handle = chain.handle;
    let wait = |id, timeout| unsafe { waiter.wait_for_present(handle, id, timeout) };
    assert_eq!(wait(7, 0), Err(vk::Result::TIMEOUT));

    let (index, _) = chain.acquire().unwrap();
    let (_, done) = chain.paint(chain.images[index as usize], &[]);
    let fences = [gpu.fence()];
    let mut fence = vk::SwapchainPresentFenceInfoEXT::default().fences(&fences);
    let mut id = vk::PresentIdKHR::default().present_ids(&[7]);
    let info = vk::PresentInfoKHR::default().push_next(&mut fence).push_next(&mut id);
    chain.present_with(index, done, info).unwrap();
    gpu.wait(fences[0]);
    assert_eq!([wait(7, PATIENCE), wait(8, 0)], [Ok(()), Err(vk::Result::TIMEOUT)]);
}

#[test]
fn images_run_out_until_one_is_released() {
    let gpu = Gpu::open(entry(), &[]);
    let chain = Chain::new(&gpu, gpu.headless_surface(), [4, 4]);
    let acquire = |timeout| unsafe {
        chain.api.acquire_next_image(chain.handle, timeout, vk::Semaphore::null(), gpu.fence())
    };
    assert_eq!([0; IMAGES].map(acquire), [0, 1, 2].map(|index| Ok((index, false))));
    assert_eq!([0, 1000].map(acquire), [Err(vk::Result::NOT_READY), Err(vk::Result::TIMEOUT)]);

    let maintenance = ext::swapchain_maintenance1::Device::new(&gpu.instance, &gpu);
    let info =
        vk::ReleaseSwapchainImagesInfoEXT::default().swapchain(chain.handle).image_indices(&[1]);
    unsafe { maintenance.release_swapchain_images(&info) }.unwrap();
    assert_eq!(acquire(0), Ok((1, false)));

    let _new = chain.replace([8, 8]).unwrap();
    assert_eq!(acquire(0), Err(vk::Result::ERROR_OUT_OF_DATE_KHR));
}

#[test]
fn headless_presentation_loads_no_window_library() {
    alone(&[], || {
        let gpu = Gpu::open(entry(), &[]);
        Chain::new(&gpu, gpu.headless_surface(), [4, 4]).show();
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let libraries = ["libxcb", "libX11", "libwayland"];
        assert!(!libraries.iter().any(|name| maps.contains(name)), "{maps}");
    });
}
