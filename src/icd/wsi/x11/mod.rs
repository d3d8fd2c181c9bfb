//! X11 windows, whether the application speaks xcb or Xlib.

mod frame;
mod own_connection;
mod server;
mod visual;

use std::sync::{Arc, OnceLock};

use ash::vk::{self, CompositeAlphaFlagsKHR as Alpha};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{self, ConnectionExt};

use self::frame::X11Frame;
use self::own_connection::OwnConnection;
use self::server::{Client, Server};
use super::claim::NativeWindow;
use super::surface::Surface;
use super::{Frame, Pixels, Window};
use crate::icd::debug_utils::{self, Messengers};
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, Out, Ref, Unused, Valid};
use crate::icd::instance::Instance;
use crate::icd::physical_device::PhysicalDevice;
use crate::image::layout::TexelLayout;

pub fn create_xcb_surface(
    instance: Ref<Instance>,
    info: Valid<vk::XcbSurfaceCreateInfoKHR>,
    _: Allocator,
    out: Out<vk::SurfaceKHR>,
) -> Result<()> {
    // SAFETY: the application keeps its connection for as long as it uses the surface.
    let client = unsafe { Client::xcb(info.connection) };
    out.set(Surface::create(&instance, X11Window::new(client, info.window)));
    Ok(())
}

pub fn create_xlib_surface(
    instance: Ref<Instance>,
    info: Valid<vk::XlibSurfaceCreateInfoKHR>,
    _: Allocator,
    out: Out<vk::SurfaceKHR>,
) -> Result<()> {
    // SAFETY: the application keeps its display for as long as it uses the surface.
    let client = unsafe { Client::xlib(info.dpy) };
    // Xlib keeps the protocol's 32-bit ids in longs.
    out.set(Surface::create(&instance, X11Window::new(client, info.window as u32)));
    Ok(())
}

pub fn get_xcb_support(
    _: Ref<PhysicalDevice>,
    _family: Unused<u32>,
    connection: *mut vk::xcb_connection_t,
    visual: vk::xcb_visualid_t,
) -> vk::Bool32 {
    // SAFETY: the connection is valid during the call.
    can_present(unsafe { Client::xcb(connection) }, visual).into()
}

pub fn get_xlib_support(
    _: Ref<PhysicalDevice>,
    _family: Unused<u32>,
    display: *mut vk::Display,
    visual: vk::VisualID,
) -> vk::Bool32 {
    // SAFETY: the display is valid during the call.
    can_present(unsafe { Client::xlib(display) }, visual).into()
}

fn can_present(client: Client, visual: xproto::Visualid) -> bool {
    client.server().is_ok_and(|server| visual::pixels(server.setup(), visual).is_some())
}

struct X11Window {
    client: Client,
    id: xproto::Window,
    /// Reached at the first use, as the loader has every driver create each surface.
    server: OnceLock<Arc<Server>>,
    /// Tried once, for the first swapchain.
    own_connection: OnceLock<Option<Arc<OwnConnection>>>,
}

impl X11Window {
    fn new(client: Client, id: xproto::Window) -> Self {
        Self { client, id, server: OnceLock::new(), own_connection: OnceLock::new() }
    }

    fn server(&self) -> Result<&Arc<Server>> {
        if let Some(server) = self.server.get() {
            return Ok(server);
        }
        let server = Arc::new(self.client.server()?);
        Ok(self.server.get_or_init(|| server))
    }

    fn geometry(&self) -> Result<xproto::GetGeometryReply> {
        Ok(self.server()?.talk(|x| Ok(x.get_geometry(self.id)?.reply()?))?)
    }
}

impl Window for X11Window {
    fn native(&self) -> Result<NativeWindow> {
        Ok(NativeWindow::X11 { server: self.server()?.identity(), id: self.id })
    }

    fn extent(&self) -> Result<Option<vk::Extent2D>> {
        let xproto::GetGeometryReply { width, height, .. } = self.geometry()?;
        Ok(Some(vk::Extent2D { width: width.into(), height: height.into() }))
    }

    fn pixels(&self) -> Result<Pixels> {
        let pixels = self.server()?.talk(|x| {
            Ok(visual::pixels(x.setup(), x.get_window_attributes(self.id)?.reply()?.visual))
        })?;
        Ok(pixels.unwrap_or(Pixels { formats: &[], alpha: Alpha::OPAQUE | Alpha::INHERIT }))
    }

    fn prepare_to_show_later(&self, messengers: &Messengers) -> Result<bool> {
        let server = self.server()?;
        let open = || {
            let opened = OwnConnection::open(server, self.id).inspect_err(|reason| {
                let effect = "vkQueuePresentKHR will wait for each image to be drawn";
                let text = format!("{effect}, for lack of a second X connection: {reason}");
                debug_utils::warn(Some(messengers), &text);
            });
            opened.ok().map(Arc::new)
        };
        Ok(self.own_connection.get_or_init(open).is_some())
    }

    fn create_frame(&self, layout: &TexelLayout, _: Alpha) -> Result<Arc<dyn Frame>> {
        let (server, own) = (self.server()?.clone(), self.own_connection.get().cloned().flatten());
        Ok(Arc::new(X11Frame::new(server, own, self.id, self.geometry()?.depth, layout)?))
    }
}
