//! Links object files with MCJIT, into an image. The engine lives only for that.

use std::ffi::{CStr, CString, c_char, c_uint, c_void};
use std::ops::Range;
use std::ptr;

use super::{Error, Image, c_string, initialize};

#[repr(C)]
struct Bytes {
    start: *const u8,
    size: usize,
}

unsafe extern "C" {
    fn softlane_link(
        objects: *const Bytes,
        count: usize,
        symbol: *const c_char,
        allocate: extern "C" fn(*mut c_void, usize, c_uint, *const c_char) -> *mut u8,
        room: *mut c_void,
        address: *mut usize,
    ) -> *const c_char;
    fn softlane_loaded_size(bytes: *const u8, size: usize) -> usize;
    fn softlane_place_section(bytes: *mut u8, size: usize, name: *const c_char, address: usize);
}

/// Room for what the loader adds to an object's own sections: padding.
const SLACK_BYTES: usize = 1024;
/// The smallest page, on whose boundaries AArch64's addressing depends.
const PAGE_BYTES: usize = 4096;

/// The offset of each of an object's sections in its image.
#[derive(Default)]
pub struct Sections(Vec<(CString, usize)>);

impl Sections {
    /// Writes into the object where its sections are, as a debugger needs it.
    pub fn place(&self, object: &mut [u8], image_address: usize) {
        for (name, offset) in &self.0 {
            let (bytes, size) = (object.as_mut_ptr(), object.len());
            // SAFETY: the bytes and the name are only used during the call.
            unsafe { softlane_place_section(bytes, size, name.as_ptr(), image_address + offset) };
        }
    }
}

/// Links objects for this machine that need only each other and have no writable data.
pub fn link(objects: &[Vec<u8>], symbol: &str) -> Result<(Image, Sections), Error> {
    let _no_fork = initialize();
    let fail = |why| Error::Internal("MCJIT", why);
    // Code that comes out the same at two addresses holds neither, and so can be moved anywhere.
    let bytes: usize = objects.iter().map(|object| object.len() + SLACK_BYTES).sum();
    let mut buffers = [(); 2].map(|()| vec![0; PAGE_BYTES + bytes]);
    let [first, second] = buffers.each_mut().map(|buffer| link_in(buffer, objects, symbol));
    let (first, second) = (first.map_err(fail)?, second.map_err(fail)?);
    if first.0 == second.0 { Ok(first) } else { Err(fail("the code holds its own address".into())) }
}

/// The bytes of code and constants in an object.
pub fn loaded_size(object: &[u8]) -> usize {
    // SAFETY: the bytes are only read, during the call.
    unsafe { softlane_loaded_size(object.as_ptr(), object.len()) }
}

/// The memory that the engine is handed.
struct Room {
    start: usize,
    free: Range<usize>,
    sections: Sections,
}

fn link_in(
    buffer: &mut [u8],
    objects: &[Vec<u8>],
    symbol: &str,
) -> Result<(Image, Sections), String> {
    let base = buffer.as_mut_ptr().expose_provenance();
    let start = base.next_multiple_of(PAGE_BYTES);
    let mut room = Room { start, free: start..base + buffer.len(), sections: Sections::default() };
    let entry = run_engine(objects, symbol, &mut room)? - start;
    let bytes = buffer[start - base..room.free.start - base].to_vec();
    Ok((Image { bytes, entry }, room.sections))
}

/// Copies the sections into `room`, relocates them and finds `symbol`.
fn run_engine(objects: &[Vec<u8>], symbol: &str, room: &mut Room) -> Result<usize, String> {
    let objects: Vec<_> =
        objects.iter().map(|object| Bytes { start: object.as_ptr(), size: object.len() }).collect();
    let (symbol, room, mut address) = (c_string(symbol), ptr::from_mut(room).cast(), 0);
    // SAFETY: the objects, the symbol and the room are only used during the call, and a problem is
    // a static C string.
    unsafe {
        let (first, count) = (objects.as_ptr(), objects.len());
        match softlane_link(first, count, symbol.as_ptr(), allocate, room, &mut address) {
            problem if problem.is_null() => Ok(address),
            problem => Err(CStr::from_ptr(problem).to_string_lossy().into_owned()),
        }
    }
}

extern "C" fn allocate(
    room: *mut c_void,
    size: usize,
    alignment: c_uint,
    name: *const c_char,
) -> *mut u8 {
    // SAFETY: it is the room that `run_engine` was given, which only the engine uses meanwhile, and
    // the name is a C string.
    let (room, name) = unsafe { (&mut *room.cast::<Room>(), CStr::from_ptr(name)) };
    let free = &mut room.free;
    let start = free.start.next_multiple_of(alignment.max(16) as usize);
    if start + size > free.end {
        return ptr::null_mut();
    }
    free.start = start + size;
    room.sections.0.push((name.into(), start - room.start));
    ptr::with_exposed_provenance_mut(start)
}
