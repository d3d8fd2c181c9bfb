//! A headless Wayland compositor for one test, and windows on it.

use std::fs;
use std::io::BufReader;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};

use ash::{khr, vk};
use tempfile::TempDir;
use wayland_client::globals::{GlobalListContents, registry_queue_init};
use wayland_client::protocol::wl_compositor::WlCompositor;
use wayland_client::protocol::wl_registry::{self, WlRegistry};
use wayland_client::protocol::wl_surface::WlSurface;
use wayland_client::{Connection, Dispatch, EventQueue, Proxy, QueueHandle, delegate_noop};
use wayland_protocols::xdg::shell::client::xdg_surface::{self, XdgSurface};
use wayland_protocols::xdg::shell::client::xdg_toplevel::XdgToplevel;
use wayland_protocols::xdg::shell::client::xdg_wm_base::XdgWmBase;

use crate::chain::Chain;
use crate::gpu::Gpu;
use crate::process::eventually;

/// A window that starts at least this large is put at the top left.
pub const SCREEN: [u32; 2] = [250, 220];
pub const BACKGROUND: [u8; 3] = [0, 0, 255];
const SOCKET: &str = "wayland-test";
const CONFIGURATION: &str = "
[shell]
background-color=0xff0000ff
panel-position=none
startup-animation=none
[input-method]
path=
";

pub struct Weston {
    process: Child,
    folder: TempDir,
    connection: Connection,
    queue: EventQueue<Client>,
    compositor: WlCompositor,
    shell: XdgWmBase,
}

impl Weston {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let configuration = folder.path().join("weston.ini");
        fs::write(&configuration, CONFIGURATION).unwrap();
        let mut process = Command::new("weston")
            .args(["--backend=headless-backend.so", "--use-pixman"])
            .args(["--debug", "--idle-time=0", &format!("--socket={SOCKET}")])
            .args([format!("--width={}", SCREEN[0]), format!("--height={}", SCREEN[1])])
            .arg(format!("--config={}", configuration.display()))
            .env("XDG_RUNTIME_DIR", folder.path())
            .stderr(Stdio::null())
            .spawn()
            .expect("the package weston is needed");
        let mut socket = None;
        eventually("weston listens", || {
            assert_eq!(process.try_wait().unwrap(), None, "weston has ended");
            socket = UnixStream::connect(folder.path().join(SOCKET)).ok();
            socket.is_some()
        });
        let connection = Connection::from_socket(socket.unwrap()).unwrap();
        let (globals, queue) = registry_queue_init::<Client>(&connection).unwrap();
        let compositor = globals.bind(&queue.handle(), 4..=4, ()).unwrap();
        let shell = globals.bind(&queue.handle(), 1..=1, ()).unwrap();
        let weston = Self { process, folder, connection, queue, compositor, shell };
        // Another client draws it. Each screenshot waits for a frame.
        assert!((0..1000).any(|_| weston.screenshot([1, 1]) == [BACKGROUND]), "no background");
        weston
    }

    /// One of its clients.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("XDG_RUNTIME_DIR", self.folder.path()).env("WAYLAND_DISPLAY", SOCKET);
        command
    }

    /// A surface with no role, which is never shown.
    pub fn hidden_window(&self) -> WlSurface {
        self.compositor.create_surface(&self.queue.handle(), ())
    }

    fn window(&mut self) -> WlSurface {
        let (window, handle) = (self.hidden_window(), self.queue.handle());
        self.shell.get_xdg_surface(&window, &handle, ()).get_toplevel(&handle, ());
        window.commit();
        let mut client = Client { is_configured: false };
        while !client.is_configured {
            self.queue.blocking_dispatch(&mut client).unwrap();
        }
        window
    }

    pub fn surface(&self, gpu: &Gpu, window: &WlSurface) -> vk::SurfaceKHR {
        let info = vk::WaylandSurfaceCreateInfoKHR::default()
            .display(self.connection.backend().display_ptr().cast())
            .surface(window.id().as_ptr().cast());
        let wayland = khr::wayland_surface::Instance::new(&gpu.entry, &gpu.instance);
        gpu.own_surface(unsafe { wayland.create_wayland_surface(&info, None) })
    }

    /// A swapchain for a new window that fills the screen.
    pub fn chain<'a>(&mut self, gpu: &'a Gpu) -> Chain<'a> {
        let window = self.window();
        let mut chain = Chain::new(gpu, self.surface(gpu, &window), SCREEN);
        // A screenshot takes the unused byte of an opaque image for alpha.
        chain.forced_bits = 0xff << 24;
        chain
    }

    /// The red, green and blue of the pixels at the top left of the screen, once all is drawn.
    pub fn screenshot(&self, [width, height]: [u32; 2]) -> Vec<[u8; 3]> {
        self.connection.roundtrip().unwrap();
        let pictures = TempDir::new().unwrap();
        let mut shooter = self.command("weston-screenshooter");
        shooter.current_dir(pictures.path()).env("XDG_PICTURES_DIR", pictures.path());
        assert!(shooter.status().unwrap().success());
        let path = fs::read_dir(pictures.path()).unwrap().next().unwrap().unwrap().path();
        let file = BufReader::new(fs::File::open(path).unwrap());
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let samples = reader.next_frame(&mut bytes).unwrap().color_type.samples();
        let places = (0..width * height).map(|at| at / width * SCREEN[0] + at % width);
        places.map(|at| *bytes[at as usize * samples..].first_chunk().unwrap()).collect()
    }

    /// How many of the driver's images the compositor has mapped.
    pub fn shared_images(&self) -> usize {
        self.connection.roundtrip().unwrap();
        let maps = fs::read_to_string(format!("/proc/{}/maps", self.process.id())).unwrap();
        maps.matches("softlane-frame").count()
    }

    pub fn stop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for Weston {
    fn drop(&mut self) {
        self.stop();
    }
}

struct Client {
    is_configured: bool,
}

impl Dispatch<XdgSurface, ()> for Client {
    fn event(
        client: &mut Self,
        surface: &XdgSurface,
        event: xdg_surface::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if let xdg_surface::Event::Configure { serial } = event {
            surface.ack_configure(serial);
            client.is_configured = true;
        }
    }
}

impl Dispatch<WlRegistry, GlobalListContents> for Client {
    fn event(
        _: &mut Self,
        _: &WlRegistry,
        _: wl_registry::Event,
        _: &GlobalListContents,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
    }
}

delegate_noop!(Client: WlCompositor);
delegate_noop!(Client: ignore WlSurface);
delegate_noop!(Client: ignore XdgWmBase);
delegate_noop!(Client: ignore XdgToplevel);
