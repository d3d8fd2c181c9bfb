//! Tells gdb about generated code, through its JIT interface: a list of object files in memory.

use std::fs::File;
use std::{io, ptr};

use libloading::Library;

use crate::host::fork::StaticMutex;
use crate::host::process;

/// Built from `gdb_hooks.c`.
const HOOKS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/gdb_hooks.so"));

/// Loaded for the first object, and then kept.
static INTERFACE: StaticMutex<Option<Interface>> = StaticMutex::new(None);

/// An object file that gdb knows about until this is dropped.
pub struct Registration {
    entry: *mut Entry,
    _object: Vec<u8>,
}

// SAFETY: the entry is only touched under the lock.
unsafe impl Send for Registration {}
// SAFETY: a reference gives no access at all.
unsafe impl Sync for Registration {}

impl Registration {
    /// The sections of `object` have the addresses at which they were loaded.
    pub fn new(object: Vec<u8>) -> io::Result<Self> {
        let mut interface = INTERFACE.lock();
        let interface = match &mut *interface {
            Some(interface) => interface,
            absent => absent.insert(Interface::load()?),
        };
        let (start, bytes) = (object.as_ptr(), object.len() as u64);
        // SAFETY: the lock is held, and the entries in the list are alive.
        unsafe {
            let next = (*interface.descriptor).first;
            let entry =
                Box::into_raw(Box::new(Entry { next, previous: ptr::null_mut(), start, bytes }));
            if let Some(next) = next.as_mut() {
                next.previous = entry;
            }
            (*interface.descriptor).first = entry;
            interface.announce(Action::Register, entry);
            Ok(Self { entry, _object: object })
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let Some(interface) = &*INTERFACE.lock() else { return };
        // SAFETY: the lock is held, and the entry is ours and in the list.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => (*interface.descriptor).first = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            interface.announce(Action::Unregister, self.entry);
            drop(Box::from_raw(self.entry));
        }
    }
}

/// gdb's `jit_code_entry`.
#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    start: *const u8,
    bytes: u64,
}

/// gdb's `jit_descriptor`.
#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

enum Action {
    Register = 1,
    Unregister = 2,
}

struct Interface {
    descriptor: *mut Descriptor,
    notify: extern "C" fn(),
    _library: Library,
    /// gdb reads the library through this, whenever it attaches.
    _file: File,
}

// SAFETY: the descriptor belongs to no thread.
unsafe impl Send for Interface {}

impl Interface {
    fn load() -> io::Result<Self> {
        let (file, path) = process::named_copy("softlane-gdb-hooks", HOOKS)?;
        // SAFETY: the library has no initialiser, and its symbols have these types.
        unsafe {
            let library = Library::new(path).map_err(io::Error::other)?;
            Ok(Self {
                descriptor: *library.get("__jit_debug_descriptor").map_err(io::Error::other)?,
                notify: *library.get("__jit_debug_register_code").map_err(io::Error::other)?,
                _library: library,
                _file: file,
            })
        }
    }

    /// # Safety
    /// The lock is held.
    unsafe fn announce(&self, action: Action, entry: *mut Entry) {
        // SAFETY: the library is loaded, and no other thread uses the descriptor.
        unsafe {
            (*self.descriptor).action = action as u32;
            (*self.descriptor).relevant = entry;
        }
        (self.notify)();
    }
}
