//! A size past the process's memory is an error like any other, never an abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;

use crate::usage::wrong_call;

/// For a size that the user has chosen.
pub fn zeros(bytes: usize) -> Result<Vec<u8>> {
    bytemuck::try_zeroed_vec(bytes)
        .map_err(|()| wrong_call!("there is not enough memory for {bytes} bytes"))
}

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// For the handler of `SIGABRT`, which is how Rust's collections answer a failed allocation.
pub fn exit_if_exhausted() {
    const MESSAGE: &str = "error: there is not enough memory for data of this size\n";
    if HAS_FAILED.load(Relaxed) {
        // SAFETY: the length is the message's, and both calls are safe in a handler.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(2);
        }
    }
}

/// The system's allocator, which notes that it has failed.
pub struct Allocator;

fn noted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        HAS_FAILED.store(true, Relaxed);
    }
    memory
}

// SAFETY: every call goes to the system's allocator unchanged, and so does its result.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the layout is not empty, as this trait requires.
        noted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the layout is not empty, as this trait requires.
        noted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the memory came from the system's allocator, with this layout.
        noted(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the memory came from the system's allocator, with this layout.
        unsafe { System.dealloc(memory, layout) }
    }
}
