//! A window has only one swapchain that is not retired.

use ash::{khr, vk};
use x11rb::xcb_ffi::XCBConnection;

use crate::chain::Chain;
use crate::gpu::Gpu;
use crate::weston::Weston;
use crate::xvfb::Xvfb;

const SIZE: [u32; 2] = [8, 8];

/// Each surface is of the device beside it, and all are of one window.
fn assert_one_at_a_time(first: (&Gpu, vk::SurfaceKHR), second: (&Gpu, vk::SurfaceKHR)) {
    let old = Chain::new(first.0, first.1, SIZE);
    let create = |(gpu, surface)| Chain::create(gpu, old.info.surface(surface));
    let assert_in_use = || {
        for (gpu, surface) in [first, second] {
            let refusal = create((gpu, surface)).err();
            assert_eq!(refusal, Some(vk::Result::ERROR_NATIVE_WINDOW_IN_USE_KHR));
            gpu.messages.expect("the window has a swapchain already");
        }
    };
    assert_in_use();
    old.show();

    // Destroying a retired swapchain frees nothing, and destroying the current one does.
    let middle = old.replace(SIZE).unwrap();
    let new = middle.replace(SIZE).unwrap();
    drop(middle);
    assert_in_use();
    drop(new);
    drop(create(second).unwrap());

    // A replacement that fails retires the old one all the same.
    let last = create(first).unwrap();
    assert!(last.replace_with(last.info.image_format(vk::Format::R8_UINT)).is_err());
    first.0.messages.expect("R8_UINT");
    create(second).unwrap().show();
}

#[test]
fn an_x11_window_is_in_use_for_every_connection_and_instance() {
    let (servers, gpus) = ([Xvfb::new(), Xvfb::new()], [Gpu::new(), Gpu::new()]);
    let windows = servers.each_ref().map(|server| server.window(SIZE));
    assert_eq!(windows[0], windows[1], "the same id on another server is another window");
    let _elsewhere = Chain::new(&gpus[0], servers[1].surface(&gpus[0], windows[1]), SIZE);

    let (connection, _) = XCBConnection::connect(Some(&servers[0].display)).unwrap();
    let info = vk::XcbSurfaceCreateInfoKHR::default()
        .connection(connection.get_raw_xcb_connection())
        .window(windows[0]);
    let xcb = khr::xcb_surface::Instance::new(&gpus[1].entry, &gpus[1].instance);
    let second = gpus[1].own_surface(unsafe { xcb.create_xcb_surface(&info, None) });
    assert_one_at_a_time((&gpus[0], servers[0].surface(&gpus[0], windows[0])), (&gpus[1], second));
}

#[test]
fn a_wayland_window_is_in_use_for_every_surface() {
    let (weston, gpus) = (Weston::new(), [Gpu::new(), Gpu::new()]);
    let window = weston.hidden_window();
    let [first, second] = gpus.each_ref().map(|gpu| (gpu, weston.surface(gpu, &window)));
    let _other = Chain::new(first.0, weston.surface(first.0, &weston.hidden_window()), SIZE);
    assert_one_at_a_time(first, second);
}

#[test]
fn each_headless_surface_is_a_window_of_its_own() {
    let gpu = Gpu::new();
    let _other = Chain::new(&gpu, gpu.headless_surface(), SIZE);
    let surface = gpu.headless_surface();
    assert_one_at_a_time((&gpu, surface), (&gpu, surface));
}
