//! An X server for one test, and windows on it.

use std::ffi::CString;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use ash::{khr, vk};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{self, ConnectionExt, ImageFormat, WindowClass};
use x11rb::xcb_ffi::XCBConnection;

use crate::gpu::Gpu;

pub struct Xvfb {
    process: Child,
    pub display: CString,
    pub connection: XCBConnection,
}

impl Xvfb {
    pub fn new() -> Self {
        Self::start(24, "", &[])
    }

    /// `host` is empty for a Unix socket.
    pub fn start(depth: u8, host: &str, arguments: &[&str]) -> Self {
        let mut process = Command::new("Xvfb")
            .args(["-displayfd", "1", "-noreset", "-extension", "GLX"])
            .args(["-screen", "0", &format!("1024x512x{depth}")])
            .args(arguments)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("the package xvfb is needed");
        let mut number = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut number).unwrap();
        let display = CString::new(format!("{host}:{}", number.trim())).unwrap();
        let (connection, _) = XCBConnection::connect(Some(&display)).unwrap();
        Self { process, display, connection }
    }

    pub fn screen(&self) -> &xproto::Screen {
        &self.connection.setup().roots[0]
    }

    pub fn window(&self, [width, height]: [u32; 2]) -> xproto::Window {
        let (x, root) = (&self.connection, self.screen().root);
        let id = x.generate_id().unwrap();
        let (class, values) = (WindowClass::INPUT_OUTPUT, Default::default());
        x.create_window(0, id, root, 0, 0, width as u16, height as u16, 0, class, 0, &values)
            .unwrap();
        x.map_window(id).unwrap().check().unwrap();
        id
    }

    pub fn surface(&self, gpu: &Gpu, window: xproto::Window) -> vk::SurfaceKHR {
        let info = vk::XcbSurfaceCreateInfoKHR::default()
            .connection(self.connection.get_raw_xcb_connection())
            .window(window);
        let xcb = khr::xcb_surface::Instance::new(&gpu.entry, &gpu.instance);
        gpu.own_surface(unsafe { xcb.create_xcb_surface(&info, None) })
    }

    pub fn resize(&self, window: xproto::Window, [width, height]: [u32; 2]) {
        let size = xproto::ConfigureWindowAux::new().width(width).height(height);
        self.connection.configure_window(window, &size).unwrap().check().unwrap();
    }

    /// Asserts that the window starts with an image of this size, in the bits that it has.
    pub fn assert_shows(&self, window: xproto::Window, [width, height]: [u32; 2], image: &[u32]) {
        let (width, height) = (width as u16, height as u16);
        let request =
            self.connection.get_image(ImageFormat::Z_PIXMAP, window, 0, 0, width, height, !0);
        let reply = request.unwrap().reply().unwrap();
        let pixel_bytes = if reply.depth == 16 { 2 } else { 4 };
        let pixels = |row: &[u8]| -> Vec<u32> {
            let value = |bytes: &[u8]| bytes.iter().rfold(0, |all, &byte| all << 8 | byte as u32);
            row.chunks(pixel_bytes).map(|bytes| value(bytes) & ((1 << reply.depth) - 1)).collect()
        };
        let wanted = bytemuck::cast_slice(image).chunks(usize::from(width) * pixel_bytes);
        let shown = reply.data.chunks(reply.data.len() / usize::from(height));
        for (y, (shown, wanted)) in shown.zip(wanted).enumerate() {
            assert_eq!(pixels(&shown[..wanted.len()]), pixels(wanted), "row {y}");
        }
    }

    /// How many of the driver's images the server has mapped.
    pub fn shared_images(&self) -> usize {
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", self.process.id())).unwrap();
        maps.matches("softlane-frame").count()
    }

    pub fn stop(&mut self) {
        if self.process.try_wait().unwrap().is_none() {
            // Unlike `kill`, this lets it remove its socket.
            unsafe { libc::kill(self.process.id() as i32, libc::SIGTERM) };
            self.process.wait().unwrap();
        }
    }
}

impl Drop for Xvfb {
    fn drop(&mut self) {
        self.stop();
    }
}
