//! Loads an object file with MCJIT. The engine lives only for the load; the code outlives it.

use std::ffi::{c_char, c_uint, c_void};
use std::ops::Range;
use std::ptr;

use llvm_sys::core::*;
use llvm_sys::execution_engine::*;
use llvm_sys::prelude::LLVMBool;

use super::code_pages::Pages;
use super::{Error, c_string, initialize, take_message};

unsafe extern "C" {
    fn softlane_add_object(engine: LLVMExecutionEngineRef, bytes: *const u8, size: usize) -> bool;
    fn softlane_loaded_size(bytes: *const u8, size: usize) -> usize;
}

/// Room for what the loader adds to an object's own sections: padding and stubs.
const SLACK_BYTES: usize = 1024;

/// Machine code and its constants, in sealed pages.
pub struct Code {
    entry: usize,
    _pages: Pages,
}

impl Code {
    /// Loads an object for this machine that needs nothing outside itself and has no writable data.
    pub fn load(object: &[u8], symbol: &str) -> Result<Self, Error> {
        let _no_fork = initialize();
        let mut pages = Pages::new(object.len() + SLACK_BYTES)?;
        let mut free = pages.addresses();
        let entry = link(object, symbol, &mut free).map_err(|why| Error::Internal("MCJIT", why))?;
        pages.seal(free.start)?;
        Ok(Self { entry, _pages: pages })
    }

    /// The address of the symbol.
    pub fn entry(&self) -> *const () {
        ptr::with_exposed_provenance(self.entry)
    }
}

/// The bytes of code and constants in an object.
pub fn loaded_size(object: &[u8]) -> usize {
    // SAFETY: the bytes are only read, during the call.
    unsafe { softlane_loaded_size(object.as_ptr(), object.len()) }
}

/// Copies the sections to the start of `free`, relocates them and finds `symbol`.
fn link(object: &[u8], symbol: &str, free: &mut Range<usize>) -> Result<usize, String> {
    // SAFETY: `object` and `free` outlive the engine, which owns the manager. The module that the
    // engine is made from is taken back so that it is not compiled, and goes with the context.
    unsafe {
        let context = LLVMContextCreate();
        let module = LLVMModuleCreateWithNameInContext(c"".as_ptr(), context);
        let size = size_of::<LLVMMCJITCompilerOptions>();
        let mut options = std::mem::zeroed();
        LLVMInitializeMCJITCompilerOptions(&mut options, size);
        options.MCJMM = LLVMCreateSimpleMCJITMemoryManager(
            ptr::from_mut(free).cast(),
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
    free: *mut c_void,
    size: usize,
    alignment: c_uint,
    _section: c_uint,
    _name: *const c_char,
) -> *mut u8 {
    // SAFETY: it is the range that `link` was given, and only the engine uses it meanwhile.
    let free = unsafe { &mut *free.cast::<Range<usize>>() };
    let start = free.start.next_multiple_of(alignment.max(16) as usize);
    if start + size > free.end {
        return ptr::null_mut();
    }
    free.start = start + size;
    ptr::with_exposed_provenance_mut(start)
}

extern "C" fn allocate_data(
    free: *mut c_void,
    size: usize,
    alignment: c_uint,
    section: c_uint,
    name: *const c_char,
    _read_only: LLVMBool,
) -> *mut u8 {
    allocate_code(free, size, alignment, section, name)
}

extern "C" fn finalize(_free: *mut c_void, _message: *mut *mut c_char) -> LLVMBool {
    0
}

extern "C" fn destroy(_free: *mut c_void) {}
