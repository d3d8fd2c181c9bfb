//! The compositor, reached through the application's connection, but on an event queue of our own.

use std::marker::PhantomData;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::with_exposed_provenance_mut as pointer_at;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use wayland_client::backend::protocol::Message;
use wayland_client::backend::{Backend, ObjectData, ObjectId, WaylandError};
use wayland_client::protocol::wl_callback::WlCallback;
use wayland_client::protocol::wl_display;
use wayland_client::protocol::wl_registry::{self, WlRegistry};
use wayland_client::protocol::wl_shm::WlShm;
use wayland_client::protocol::wl_surface::WlSurface;
use wayland_client::{Connection, Proxy};

use super::pace::Pace;
use crate::icd::wsi::SurfaceError;

pub type Result<T> = std::result::Result<T, SurfaceError>;

const LIBRARY: &str = "libwayland-client.so.0";
/// Another thread may handle the event that one waits for, and nothing wakes the waiter then.
const LONGEST_SLEEP: Duration = Duration::from_millis(20);

pub struct Compositor {
    pub surface: WlSurface,
    pub shm: WlShm,
    pub pace: Pace,
    pub events: Events,
}

impl Compositor {
    /// # Safety
    /// These must be the addresses of a `wl_display` and one of its `wl_surface`s, which outlive
    /// the result.
    pub unsafe fn connect(display: usize, surface: usize) -> Result<Self> {
        // SAFETY: the library has no initialiser. The bindings would panic if it were missing.
        let _library = unsafe { libloading::Library::new(LIBRARY) }
            .map_err(|_| SurfaceError::Library(format!("{LIBRARY} is missing")))?;
        // SAFETY: the addresses are those of a display and of one of its surfaces, and both outlive
        // the compositor that keeps them.
        let (backend, id) = unsafe {
            let id = ObjectId::from_ptr(WlSurface::interface(), pointer_at(surface));
            (Backend::from_foreign_display(pointer_at(display)), id)
        };
        let events = Events(Connection::from_backend(backend));
        let surface = id.and_then(|id| WlSurface::from_id(&events.0, id));
        let surface = surface.map_err(|_| SurfaceError::Closed)?;
        Ok(Self { surface, shm: bind_shm(&events)?, pace: Pace::default(), events })
    }
}

fn bind_shm(events: &Events) -> Result<WlShm> {
    let (name, is_listed) = (Arc::new(OnceLock::new()), Arc::new(OnceLock::new()));
    let (display, found, listed) = (events.0.display(), name.clone(), is_listed.clone());
    let registry: WlRegistry =
        create(&display, wl_display::Request::GetRegistry {}, move |event| {
            if let wl_registry::Event::Global { name, interface, .. } = event
                && interface == WlShm::interface().name
            {
                found.get_or_init(|| name);
            }
        })?;
    create::<_, WlCallback>(&display, wl_display::Request::Sync {}, move |_| _ = listed.set(()))?;
    events.wait_until(Duration::MAX, &|| is_listed.get().is_some())?;
    let name = *name.get().ok_or(SurfaceError::NoSharedMemory)?;
    create(&registry, wl_registry::Request::Bind { name, id: (WlShm::interface(), 1) }, drop)
}

/// Sends a request that makes an object, whose events go to `listener`.
pub fn create<Parent: Proxy, Child: Proxy + 'static>(
    parent: &Parent,
    request: Parent::Request<'_>,
    listener: impl Fn(Child::Event) + Send + Sync + 'static,
) -> Result<Child> {
    let listener = Arc::new(Listener::<Child, _>(listener, PhantomData));
    parent.send_constructor(request, listener).map_err(|_| SurfaceError::Closed)
}

struct Listener<Object, F>(F, PhantomData<fn(Object)>);

impl<Object: Proxy + 'static, F: Fn(Object::Event) + Send + Sync + 'static> ObjectData
    for Listener<Object, F>
{
    fn event(
        self: Arc<Self>,
        backend: &Backend,
        message: Message<ObjectId, OwnedFd>,
    ) -> Option<Arc<dyn ObjectData>> {
        let connection = Connection::from_backend(backend.clone());
        if let Ok((_, event)) = Object::parse_event(&connection, message) {
            self.0(event);
        }
        None
    }

    fn destroyed(&self, _: ObjectId) {}
}

/// The event queue. Listeners run only while a thread waits on it.
pub struct Events(Connection);

impl Events {
    /// Sends the requests so far. Those that the socket has no room for go with the next ones.
    pub fn flush(&self) -> Result<()> {
        checked(self.0.flush())
    }

    /// Handles events until `is_ready`, and returns whether that came in time.
    pub fn wait_until(&self, timeout: Duration, is_ready: &dyn Fn() -> bool) -> Result<bool> {
        let start = Instant::now();
        while !is_ready() {
            let left = timeout.saturating_sub(start.elapsed());
            self.flush()?;
            // There is no guard while events that the application has read are in our queue.
            match self.0.prepare_read() {
                None => checked(self.0.backend().dispatch_inner_queue())?,
                Some(guard) if has_input(guard.connection_fd(), left) => checked(guard.read())?,
                Some(_) if left.is_zero() => return Ok(is_ready()),
                Some(_) => {}
            }
        }
        Ok(true)
    }
}

fn checked<T>(outcome: std::result::Result<T, WaylandError>) -> Result<()> {
    match outcome {
        Ok(_) => Ok(()),
        Err(WaylandError::Io(error)) if error.kind() == std::io::ErrorKind::WouldBlock => Ok(()),
        Err(WaylandError::Io(_)) => Err(SurfaceError::CompositorGone),
        Err(WaylandError::Protocol(error)) => Err(SurfaceError::Protocol(error.to_string())),
    }
}

/// Whether the socket can be read within `timeout`. That includes having been closed.
fn has_input(socket: BorrowedFd, timeout: Duration) -> bool {
    let mut watched = libc::pollfd { fd: socket.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    let milliseconds = timeout.min(LONGEST_SLEEP).as_micros().div_ceil(1000);
    // SAFETY: it is given one valid structure.
    unsafe { libc::poll(&mut watched, 1, milliseconds as i32) > 0 }
}
