//! Getting an image into an X window: from memory that the server maps, or else down the socket.

use std::sync::Arc;

use ash::vk;
use x11rb::connection::Connection;
use x11rb::protocol::shm::{self, ConnectionExt as _};
use x11rb::protocol::xproto::{self, ConnectionExt as _, CreateGCAux, ImageFormat};
use x11rb::xcb_ffi::XCBConnection;

use super::own_connection::OwnConnection;
use super::server::{Reply, Server};
use super::visual::SCANLINE_ALIGNMENT;
use crate::host::memory::{MemoryBlock, Region};
use crate::icd::error::Result;
use crate::icd::wsi::{Frame, SharedMemory, Showing, SurfaceError, private_memory};
use crate::image::layout::TexelLayout;

/// What `PutImage` needs besides its pixels, in the form for big requests.
const REQUEST_HEADER_BYTES: usize = 28;
/// The most pixels in one request, so that they are still in the cache when they are sent.
const STRIP_BYTES: usize = 256 << 10;

pub struct X11Frame {
    target: Destination,
    /// Without it, the image is shown through the application's.
    own_connection: Option<Arc<OwnConnection>>,
    storage: Storage,
    /// No side of an image, even with its padding, is too long for the protocol's 16 bits.
    width: u16,
    height: u16,
    pixel_bytes: usize,
    row_pitch: usize,
}

enum Storage {
    Shared(Segment),
    Private(MemoryBlock),
}

impl X11Frame {
    pub fn new(
        server: Arc<Server>,
        own_connection: Option<Arc<OwnConnection>>,
        window: xproto::Window,
        depth: u8,
        layout: &TexelLayout,
    ) -> Result<Self> {
        let target = Destination::new(server.clone(), window, depth)?;
        let storage = match Segment::new(server, layout.bytes) {
            Some(segment) => Storage::Shared(segment),
            None => Storage::Private(private_memory(layout)?),
        };
        let level = layout.plane(vk::ImageAspectFlags::COLOR).subresource(0, 0);
        Ok(Self {
            target,
            own_connection,
            storage,
            width: level.extent[0] as u16,
            height: level.extent[1] as u16,
            pixel_bytes: layout.shape.format.bytes as usize,
            row_pitch: level.row_pitch as usize,
        })
    }

    /// # Safety
    /// No thread may write the frame's memory meanwhile.
    unsafe fn put(&self, x: &impl Connection) -> Reply<()> {
        match &self.storage {
            Storage::Shared(segment) => self.put_shared(x, segment),
            Storage::Private(block) => {
                let memory = block.region();
                // SAFETY: the frame owns the block, and no thread writes it until this returns.
                self.put_strips(x, unsafe {
                    std::slice::from_raw_parts(memory.as_ptr(), memory.len())
                })
            }
        }
    }

    fn put_shared(&self, x: &impl Connection, segment: &Segment) -> Reply<()> {
        let request = shm::PutImageRequest {
            drawable: self.target.window,
            gc: self.target.context,
            total_width: (self.row_pitch / self.pixel_bytes) as u16,
            total_height: self.height,
            src_x: 0,
            src_y: 0,
            src_width: self.width,
            src_height: self.height,
            dst_x: 0,
            dst_y: 0,
            depth: self.target.depth,
            format: ImageFormat::Z_PIXMAP.into(),
            send_event: false,
            shmseg: segment.id,
            offset: 0,
        };
        // The check is a round trip, after which the server has finished with the memory.
        Ok(x.send_trait_request_without_reply(request)?.check()?)
    }

    fn put_strips(&self, x: &impl Connection, image: &[u8]) -> Reply<()> {
        let Destination { window, context, depth, .. } = self.target;
        // Rows have padding enough in memory to be rounded up.
        let row_bytes =
            (usize::from(self.width) * self.pixel_bytes).next_multiple_of(SCANLINE_ALIGNMENT);
        let room = STRIP_BYTES.min(x.maximum_request_bytes().saturating_sub(REQUEST_HEADER_BYTES));
        let strip_rows = (room / row_bytes).max(1);
        let image = &image[..usize::from(self.height) * self.row_pitch];
        let mut strip = Vec::with_capacity(strip_rows * row_bytes);
        let mut requests = Vec::new();
        for (index, rows) in image.chunks(strip_rows * self.row_pitch).enumerate() {
            strip.clear();
            rows.chunks(self.row_pitch).for_each(|row| strip.extend_from_slice(&row[..row_bytes]));
            let (top, height) = ((index * strip_rows) as i16, (strip.len() / row_bytes) as u16);
            let (format, width) = (ImageFormat::Z_PIXMAP, self.width);
            requests.push(
                x.put_image(format, window, context, width, height, 0, top, 0, depth, &strip)?,
            );
        }
        // Only the first check waits for the server. Each is made, so that no error is kept.
        let checks: Vec<_> = requests.into_iter().map(|request| request.check()).collect();
        Ok(checks.into_iter().collect::<std::result::Result<(), _>>()?)
    }
}

impl Frame for X11Frame {
    fn memory(&self) -> Region {
        match &self.storage {
            Storage::Shared(segment) => segment.pages.region(),
            Storage::Private(block) => block.region(),
        }
    }

    /// Damage is ignored: only the application hears when a part of its window has been uncovered.
    unsafe fn show(&self, _: &Showing) -> Result<(), SurfaceError> {
        // SAFETY: no thread writes the frame's memory while it is shown.
        unsafe {
            match &self.own_connection {
                Some(connection) => connection.talk(|x| self.put(x)),
                None => self.target.server.talk(|x| self.put(x)),
            }
        }
    }
}

/// A window, with a graphics context for drawing in it.
struct Destination {
    server: Arc<Server>,
    window: xproto::Window,
    context: xproto::Gcontext,
    depth: u8,
}

impl Destination {
    fn new(server: Arc<Server>, window: xproto::Window, depth: u8) -> Result<Self> {
        let context = server.talk(|x| {
            let context = x.generate_id()?;
            x.create_gc(context, window, &CreateGCAux::new().graphics_exposures(0))?.check()?;
            Ok(context)
        })?;
        Ok(Self { server, window, context, depth })
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        // A server that has gone holds nothing to free.
        let _ = self.server.talk(|x| Ok(x.free_gc(self.context)?.check()?));
    }
}

/// Memory that both this process and the server have mapped.
struct Segment {
    server: Arc<Server>,
    id: shm::Seg,
    pages: SharedMemory,
}

impl Segment {
    /// None if either side cannot share memory, as when the server is behind a proxy.
    fn new(server: Arc<Server>, bytes: u64) -> Option<Self> {
        if !server.can_map_files() {
            return None;
        }
        let (pages, file) = SharedMemory::new(bytes).ok()?;
        let attach = |x: &XCBConnection| {
            let id = x.generate_id()?;
            x.shm_attach_fd(id, file, true)?.check()?;
            Ok(id)
        };
        let id = server.talk(attach).ok()?;
        Some(Self { server, id, pages })
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // A server that has gone holds nothing to free.
        let _ = self.server.talk(|x| Ok(x.shm_detach(self.id)?.check()?));
    }
}
