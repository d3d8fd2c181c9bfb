//! The X server, reached through the application's own connection.
//!
//! libxcb and libX11-xcb are opened here, at their first use. Every request is checked or has its
//! error discarded, so none reaches the application's event queue or Xlib's fatal error handler.

use std::ffi::{c_int, c_void};
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};
use std::ptr;

use libloading::Library;
use rustix::net::{AddressFamily, SocketAddrAny, SocketAddrUnix, getpeername, getsockname};
use x11rb::connection::{Connection, RequestConnection};
use x11rb::errors::ReplyOrIdError;
use x11rb::protocol::ErrorKind;
use x11rb::protocol::shm::{self, ConnectionExt};
use x11rb::protocol::xproto::Setup;
use x11rb::xcb_ffi::{XCBConnection, load_libxcb};

use crate::host::sigpipe;
use crate::icd::wsi::SurfaceError;
use crate::icd::wsi::claim::ServerIdentity;

type Result<T> = std::result::Result<T, SurfaceError>;
pub type Reply<T> = std::result::Result<T, ReplyOrIdError>;

/// The application's end of a connection.
pub struct Client {
    address: usize,
    /// Whether the address is a `Display`'s, rather than an `xcb_connection_t`'s.
    is_xlib: bool,
}

impl Client {
    /// # Safety
    /// `connection` must point to an `xcb_connection_t` that is open whenever the result, or a
    /// [`Server`] that came from it, is used.
    pub unsafe fn xcb(connection: *mut c_void) -> Self {
        Self { address: connection.expose_provenance(), is_xlib: false }
    }

    /// # Safety
    /// `display` must point to an Xlib `Display` that is open whenever the result, or a [`Server`]
    /// that came from it, is used.
    pub unsafe fn xlib(display: *mut c_void) -> Self {
        Self { address: display.expose_provenance(), is_xlib: true }
    }

    pub fn server(&self) -> Result<Server> {
        load_libxcb().map_err(|error| SurfaceError::Library(error.to_string()))?;
        let mut connection = ptr::with_exposed_provenance_mut(self.address);
        // SAFETY: these are the functions' prototypes, and a `Client`'s connection is open
        // whenever it is used. It stays the application's to close.
        unsafe {
            if self.is_xlib {
                connection = call("libX11-xcb.so.1", "XGetXCBConnection", connection)?;
            }
            // A failed connection may have no set-up, which x11rb reads unchecked.
            if call::<c_int>("libxcb.so.1", "xcb_connection_has_error", connection)? != 0 {
                return Err(SurfaceError::Disconnected);
            }
            let connection = XCBConnection::from_raw_xcb_connection(connection, false);
            connection.map(Server).map_err(|_| SurfaceError::Disconnected)
        }
    }
}

/// # Safety
/// The library must be safe to load and unload. The function must take just one pointer, for which
/// `argument` is valid, and return an `R` that outlives the library.
unsafe fn call<R>(library: &str, function: &str, argument: *mut c_void) -> Result<R> {
    let missing = |_| SurfaceError::Library(format!("{library} is missing, or lacks {function}"));
    // SAFETY: the library may be loaded, and the type is the function's prototype. The library stays
    // loaded until the function has returned.
    unsafe {
        let library = Library::new(library).map_err(missing)?;
        let function = library.get::<unsafe extern "C" fn(*mut c_void) -> R>(function);
        Ok(function.map_err(missing)?(argument))
    }
}

pub struct Server(XCBConnection);

impl Server {
    pub fn setup(&self) -> &Setup {
        self.0.setup()
    }

    pub fn address(&self) -> Option<SocketAddrAny> {
        getpeername(self.0.as_fd()).ok().flatten()
    }

    /// The same for all connections to one address. A socket pair has none, and stands for itself.
    pub fn identity(&self) -> ServerIdentity {
        let named =
            self.address().and_then(|address| match SocketAddrUnix::try_from(address.clone()) {
                // A server listens at the same name in the file system and in the abstract namespace.
                Ok(local) => local.path_bytes().or(local.abstract_name()).map(<[u8]>::to_vec),
                Err(_) => SocketAddr::try_from(address).ok().map(|it| it.to_string().into_bytes()),
            });
        let connection = ServerIdentity::Connection(self.0.get_raw_xcb_connection().addr());
        named.filter(|name| !name.is_empty()).map_or(connection, ServerIdentity::Address)
    }

    pub fn talk<T>(&self, requests: impl FnOnce(&XCBConnection) -> Reply<T>) -> Result<T> {
        talk(|| requests(&self.0))
    }

    /// Whether it is worth offering the server a file to map, which MIT-SHM takes from 1.2 on.
    pub fn can_map_files(&self) -> bool {
        let version = |x: &XCBConnection| {
            if x.extension_information(shm::X11_EXTENSION_NAME)?.is_none() {
                return Ok((0, 0));
            }
            let reply = x.shm_query_version()?.reply()?;
            Ok((reply.major_version, reply.minor_version))
        };
        self.talk(version).is_ok_and(|version| version >= (1, 2)) && carries_files(self.0.as_fd())
    }
}

/// All requests, on any connection, are made through this.
pub fn talk<T>(requests: impl FnOnce() -> Reply<T>) -> Result<T> {
    sigpipe::suppress(requests).map_err(|error| match error {
        ReplyOrIdError::X11Error(error) => match error.error_kind {
            ErrorKind::Window | ErrorKind::Drawable => SurfaceError::Closed,
            kind => SurfaceError::Refused {
                request: error.request_name.unwrap_or("a request"),
                reason: format!("Bad{kind:?}"),
            },
        },
        ReplyOrIdError::ConnectionError(_) | ReplyOrIdError::IdsExhausted => {
            SurfaceError::Disconnected
        }
    })
}

/// Only a Unix socket does, and libxcb closes a connection on which a file fails to pass.
fn carries_files(socket: BorrowedFd) -> bool {
    getsockname(socket).is_ok_and(|address| address.address_family() == AddressFamily::UNIX)
}
