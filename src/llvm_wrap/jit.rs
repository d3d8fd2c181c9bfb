//! Links an object file with MCJIT, into an image. The engine lives only for that.

use std::ffi::{CStr, CString, c_char, c_uint, c_void};
use std::ops::Range;
use std::ptr;

use llvm_sys::core::*;
use llvm_sys::execution_engine::*;
use llvm_sys::prelude::LLVMBool;

use super::{Error, Image, c_string, initialize, take_message};

unsafe extern "C" {
    fn softlane_add_object(engine: LLVMExecutionEngineRef, bytes: *const u8, size: usize) -> bool;
    fn softlane_loaded_size(bytes: *const u8, size: usize) -> usize;
    fn softlane_place_section(bytes: *mut u8, size: usize, name: *const c_char, address: usize);
}

/// Room for what the loader adds to an object's own sections: padding and stubs.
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

/// Links an object for this machine that needs nothing outside itself and has no writable data.
pub fn link(object: &[u8], symbol: &str) -> Result<(Image, Sections), Error> {
    let _no_fork = initialize();
    let fail = |why| Error::Internal("MCJIT", why);
    // Code that comes out the same at two addresses holds neither, and so can be moved anywhere.
    let mut buffers = [(); 2].map(|()| vec![0; PAGE_BYTES + object.len() + SLACK_BYTES]);
    let [first, second] = buffers.each_mut().map(|buffer| link_in(buffer, object, symbol));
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

fn link_in(buffer: &mut [u8], object: &[u8], symbol: &str) -> Result<(Image, Sections), String> {
    let base = buffer.as_mut_ptr().expose_provenance();
    let start = base.next_multiple_of(PAGE_BYTES);
    let mut room = Room { start, free: start..base + buffer.len(), sections: Sections::default() };
    let entry = run_engine(object, symbol, &mut room)? - start;
    let bytes = buffer[start - base..room.free.start - base].to_vec();
    Ok((Image { bytes, entry }, room.sections))
}

/// Copies the sections into `room`, relocates them and finds `symbol`.
fn run_engine(object: &[u8], symbol: &str, room: &mut Room) -> Result<usize, String> {
    // SAFETY: `object` and `room` outlive the engine, which owns the manager. The module that the
    // engine is made from is taken back so that it is not compiled, and goes with the context.
    unsafe {
        let context = LLVMContextCreate();
        let module = LLVMModuleCreateWithNameInContext(c"".as_ptr(), context);
        let size = size_of::<LLVMMCJITCompilerOptions>();
        let mut options = std::mem::zeroed();
        LLVMInitializeMCJITCompilerOptions(&mut options, size);
        options.MCJMM = LLVMCreateSimpleMCJITMemoryManager(
            ptr::from_mut(room).cast(),
            allocate_code,
            allocate_data,
            finalize,
            Some(destroy),
        );
        let (mut engine, mut message) = (ptr::null_mut(), ptr::null_mut());
        let result = match LLVMCreateMCJITCompilerForModule(
            &mut engine,
            module,
            &mut options,
            size,
            &mut message,
        ) {
            0 => {
                LLVMRemoveModule(engine, module, &mut ptr::null_mut(), &mut message);
                let result = match softlane_add_object(engine, object.as_ptr(), object.len()) {
                    true => match LLVMGetFunctionAddress(engine, c_string(symbol).as_ptr()) {
                        0 => Err(format!("the object does not define {symbol}")),
                        address => Ok(address as usize),
                    },
                    false => Err("the object is damaged, or calls a library".into()),
                };
                LLVMDisposeExecutionEngine(engine);
                result
            }
            _ => Err(take_message(message)),
        };
        LLVMContextDispose(context);
        result
    }
}

extern "C" fn allocate_code(
    room: *mut c_void,
    size: usize,
    alignment: c_uint,
    _section: c_uint,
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

extern "C" fn allocate_data(
    room: *mut c_void,
    size: usize,
    alignment: c_uint,
    section: c_uint,
    name: *const c_char,
    _read_only: LLVMBool,
) -> *mut u8 {
    allocate_code(room, size, alignment, section, name)
}

extern "C" fn finalize(_room: *mut c_void, _message: *mut *mut c_char) -> LLVMBool {
    0
}

extern "C" fn destroy(_room: *mut c_void) {}
