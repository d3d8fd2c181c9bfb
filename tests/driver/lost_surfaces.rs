//! Windows, X servers and compositors that go away give a result, and leave the host running.

use std::ffi::{c_char, c_int, c_void};

use ash::{khr, vk};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::ConnectionExt;

use crate::chain::Chain;
use crate::gpu::Gpu;
use crate::process::alone;
use crate::weston::Weston;
use crate::xvfb::Xvfb;

const SIZE: [u32; 2] = [512, 300];

/// Calls `lose` in the middle of a frame. Whatever follows must fail, and say `why`.
fn assert_lost(gpu: &Gpu, chain: &Chain, lose: impl FnOnce(), why: &str) {
    let (index, _) = chain.acquire().unwrap();
    let (_, done) = chain.paint(chain.images[index as usize], &[]);
    lose();
    let assert_fails = |error| {
        assert_eq!(error, Some(vk::Result::ERROR_SURFACE_LOST_KHR));
        gpu.messages.expect(why);
    };
    assert_fails(chain.present(index, done).err());
    assert_fails(chain.acquire().err());
    assert_fails(gpu.capabilities(chain.info.surface).err());
    assert_fails(chain.replace(SIZE).err());
}

#[test]
fn a_closed_window_loses_its_surface_and_sends_the_application_no_error() {
    for arguments in [&[][..], &["-extension", "MIT-SHM"]] {
        let (server, gpu) = (Xvfb::start(24, "", arguments), Gpu::new());
        let window = server.window(SIZE);
        let chain = Chain::new(&gpu, server.surface(&gpu, window), SIZE);
        let close = || server.connection.destroy_window(window).unwrap().check().unwrap();
        assert_lost(&gpu, &chain, close, "its window no longer exists");
        drop(chain);
        assert!(server.connection.poll_for_event().unwrap().is_none());
    }
}

#[test]
fn a_server_that_ends_loses_its_surfaces() {
    alone(&[], || {
        // As in a C program. Rust's runtime ignores this signal.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        for arguments in [&[][..], &["-extension", "MIT-SHM"]] {
            let (mut server, gpu) = (Xvfb::start(24, "", arguments), Gpu::new());
            let window = server.window(SIZE);
            let chain = Chain::new(&gpu, server.surface(&gpu, window), SIZE);
            let why = "the connection to the X server is closed";
            assert_lost(&gpu, &chain, || server.stop(), why);
            assert!(gpu.capabilities(server.surface(&gpu, window)).is_err());
            gpu.messages.expect(why);
        }
    });
}

/// Xlib's default handler would end the process at the first error that it saw.
#[test]
fn an_xlib_window_shows_frames_and_can_be_closed() {
    type Open = unsafe extern "C" fn(*const c_char) -> *mut c_void;
    type Close = unsafe extern "C" fn(*mut c_void) -> c_int;
    alone(&[], || unsafe {
        let (server, gpu) = (Xvfb::new(), Gpu::new());
        let library = libloading::Library::new("libX11.so.6").unwrap();
        let display = library.get::<Open>("XOpenDisplay").unwrap()(server.display.as_ptr());
        let xlib = khr::xlib_surface::Instance::new(&gpu.entry, &gpu.instance);
        let visual = server.screen().root_visual;
        assert!(xlib.get_physical_device_xlib_presentation_support(
            gpu.physical,
            0,
            display,
            visual
        ));

        let window = server.window(SIZE);
        let info = vk::XlibSurfaceCreateInfoKHR::default().dpy(display).window(window.into());
        let chain = Chain::new(&gpu, gpu.own_surface(xlib.create_xlib_surface(&info, None)), SIZE);
        server.assert_shows(window, SIZE, &chain.show());
        let close = || server.connection.destroy_window(window).unwrap().check().unwrap();
        assert_lost(&gpu, &chain, close, "its window no longer exists");
        drop(chain);
        // This reads whatever the server has sent. The surface is destroyed after it.
        library.get::<Close>("XCloseDisplay").unwrap()(display);
    });
}

#[test]
fn a_compositor_that_dies_loses_its_surfaces() {
    alone(&[], || {
        // As in a C program. Rust's runtime ignores this signal.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        let (mut weston, gpu) = (Weston::new(), Gpu::new());
        let chain = weston.chain(&gpu);
        chain.show();
        let why = "the connection to the Wayland compositor is closed";
        assert_lost(&gpu, &chain, || weston.stop(), why);
    });
}
