//! A connection of the driver's own to the application's X server, for showing images.
//!
//! A thread of the driver must not use the application's connection. Xlib may own it without being
//! prepared for threads, even if the surface is xcb's; the application may close it while an image
//! is queued; and reading it takes the events that the application is polling the socket for.
//! Windows, graphics contexts and segments have the same ids on every connection, so they are still
//! made on the application's.

use std::error::Error;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::io::ioctl_fionbio;
use rustix::net::sockopt::{Timeout, set_socket_timeout, set_tcp_nodelay};
use rustix::net::{self, AddressFamily, SocketAddrAny, SocketAddrUnix, SocketFlags, SocketType};
use x11rb::connection::{Connection, RequestConnection};
use x11rb::protocol::xproto::{self, ConnectionExt as _};
use x11rb::protocol::xtest::{self, ConnectionExt as _};
use x11rb::reexports::x11rb_protocol::connect::Connect;
use x11rb::reexports::x11rb_protocol::xauth::get_auth;
use x11rb::rust_connection::{DefaultStream, RustConnection, Stream};

use super::server::{Reply, Server, talk};
use crate::host::sigpipe;
use crate::icd::wsi::SurfaceError;

type Attempt<T> = Result<T, Box<dyn Error>>;

/// A server that the application has grabbed lets nobody in.
const PATIENCE: Duration = Duration::from_secs(2);
/// That of display 0.
const FIRST_PORT: u16 = 6000;
/// The size of a pixmap that no other server is likely to have under the same id.
const PROBE_SIZE: (u16, u16) = (251, 3);

pub struct OwnConnection(RustConnection);

impl OwnConnection {
    /// The error is a reason for people to read.
    pub fn open(server: &Server, window: xproto::Window) -> Attempt<Self> {
        let address = server.address().ok_or("the server has no address")?;
        let own = Self(sigpipe::suppress(|| connect(&address))?);
        if own.talk(|x| Ok(x.extension_information(xtest::X11_EXTENSION_NAME)?))?.is_none() {
            return Err("the server has no XTEST".into());
        }
        // Or an application that grabs the server and then waits for an image would wait for ever.
        own.talk(|x| Ok(x.xtest_grab_control(true)?.check()?))?;
        // In a container, the address that the server knows itself by may be another's.
        if !own.reaches(server, window).unwrap_or(false) {
            return Err("the server's address leads to another server".into());
        }
        Ok(own)
    }

    pub fn talk<T>(
        &self,
        requests: impl FnOnce(&RustConnection) -> Reply<T>,
    ) -> Result<T, SurfaceError> {
        talk(|| {
            let reply = requests(&self.0);
            // Some events go to every client, and would pile up.
            while self.0.poll_for_event()?.is_some() {}
            reply
        })
    }

    /// Whether `server` sees what is made through this connection.
    fn reaches(&self, server: &Server, window: xproto::Window) -> Result<bool, SurfaceError> {
        let probe = self.talk(|x| {
            let id = x.generate_id()?;
            x.create_pixmap(1, id, window, PROBE_SIZE.0, PROBE_SIZE.1)?.check()?;
            Ok(id)
        })?;
        let seen = server.talk(|x| Ok(x.get_geometry(probe)?.reply()?))?;
        Ok((seen.width, seen.height) == PROBE_SIZE)
    }
}

/// x11rb's own way to connect takes the name of a display, and has no time limit.
fn connect(address: &SocketAddrAny) -> Attempt<RustConnection> {
    let display = display_number(address).ok_or("the server's address is not a display's")?;
    let socket = open_socket(address)?;
    let (stream, (family, host)) = if address.address_family() == AddressFamily::UNIX {
        DefaultStream::from_unix_stream(socket.into())?
    } else {
        set_tcp_nodelay(&socket, true)?;
        DefaultStream::from_tcp_stream(socket.into())?
    };
    let (method, secret) = get_auth(family, &host, display).ok().flatten().unwrap_or_default();
    let (mut handshake, request) = Connect::with_authorization(method, secret);
    // The socket's time limits hold only while it blocks.
    ioctl_fionbio(&stream, false)?;
    stream.write(&request, &mut Vec::new())?;
    loop {
        match stream.read(handshake.buffer(), &mut Vec::new()) {
            Ok(0) | Err(_) => return Err("the server does not answer".into()),
            Ok(bytes) if handshake.advance(bytes) => break,
            Ok(_) => {}
        }
    }
    ioctl_fionbio(&stream, true)?;
    Ok(RustConnection::for_connected_stream(stream, handshake.into_setup()?)?)
}

fn open_socket(address: &SocketAddrAny) -> std::io::Result<OwnedFd> {
    let family = address.address_family();
    let socket = net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    for direction in [Timeout::Send, Timeout::Recv] {
        set_socket_timeout(&socket, direction, Some(PATIENCE))?;
    }
    net::connect(&socket, address)?;
    Ok(socket)
}

/// It picks the secret in the user's `.Xauthority`.
fn display_number(address: &SocketAddrAny) -> Option<u16> {
    let Ok(local) = SocketAddrUnix::try_from(address.clone()) else {
        return SocketAddr::try_from(address.clone()).ok()?.port().checked_sub(FIRST_PORT);
    };
    let name = str::from_utf8(local.path_bytes().or(local.abstract_name())?).ok()?;
    name.rsplit_once("/X")?.1.parse().ok()
}
