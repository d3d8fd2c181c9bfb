//! Machine code, as bytes that can be saved and as pages that can run. Neither needs LLVM.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::Error;
use crate::host::code::{FilePages, Pages, Refusal, publish};

/// A function and its constants, linked. It works at the start of any page.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub(super) bytes: Vec<u8>,
    /// The offset of the function.
    pub(super) entry: usize,
}

/// An [`Image`] in sealed pages.
pub struct Code {
    pages: SealedPages,
    length: usize,
    entry: usize,
}

enum SealedPages {
    Anonymous(Pages),
    File(FilePages),
}

/// Where the system's policy lets this process keep machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExecutableMemory {
    /// In its own pages, as is usual.
    Anonymous,
    /// In files with no name, which are as fast.
    Files,
    /// Nowhere. Shaders are interpreted, and those that cannot be are refused.
    Denied,
}

/// A process cannot lift a policy, and each refusal may add a line to the system's audit log.
static PAGES_ARE_DENIED: AtomicBool = AtomicBool::new(false);
static FILES_ARE_DENIED: AtomicBool = AtomicBool::new(false);

/// Finds out by trying. `None` if there is too little memory to tell.
pub fn executable_memory() -> Option<ExecutableMemory> {
    match SealedPages::with(&[]) {
        Ok(SealedPages::Anonymous(_)) => Some(ExecutableMemory::Anonymous),
        Ok(SealedPages::File(_)) => Some(ExecutableMemory::Files),
        Err(Error::Denied) => Some(ExecutableMemory::Denied),
        Err(_) => None,
    }
}

/// Fails if compiling is known to be in vain.
pub fn check_not_denied() -> Result<(), Error> {
    if FILES_ARE_DENIED.load(Relaxed) { Err(Error::Denied) } else { Ok(()) }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::OutOfMemory => Self::OutOfMemory,
            Refusal::Denied => Self::Denied,
        }
    }
}

impl SealedPages {
    fn with(code: &[u8]) -> Result<Self, Error> {
        let unless = |is_denied: &AtomicBool, place: &dyn Fn() -> Result<Self, Error>| {
            let pages = if is_denied.load(Relaxed) { Err(Error::Denied) } else { place() };
            is_denied.fetch_or(matches!(pages, Err(Error::Denied)), Relaxed);
            pages
        };
        match unless(&PAGES_ARE_DENIED, &|| Ok(Self::Anonymous(Pages::with(code)?))) {
            Err(Error::Denied) => {
                unless(&FILES_ARE_DENIED, &|| Ok(Self::File(FilePages::with(code)?)))
            }
            pages => pages,
        }
    }
}

impl Code {
    pub fn new(image: &Image) -> Result<Self, Error> {
        Self::with(&image.bytes, image.entry)
    }

    /// A function that starts at its first byte, and works at any address.
    pub fn of_function(bytes: &[u8]) -> Result<Self, Error> {
        Self::with(bytes, 0)
    }

    fn with(bytes: &[u8], entry: usize) -> Result<Self, Error> {
        let code = Self { pages: SealedPages::with(bytes)?, length: bytes.len(), entry };
        // SAFETY: the pages have just been mapped.
        unsafe { publish(code.addresses()) };
        Ok(code)
    }

    /// The address of the function.
    pub fn entry(&self) -> *const () {
        ptr::with_exposed_provenance(self.addresses().start + self.entry)
    }

    pub fn addresses(&self) -> Range<usize> {
        let start = match &self.pages {
            SealedPages::Anonymous(pages) => pages.addresses().start,
            SealedPages::File(pages) => pages.start(),
        };
        start..start + self.length
    }

    /// The image that it was made from, unless a debugger has put a breakpoint in it.
    pub fn to_image(&self) -> Image {
        let start = ptr::with_exposed_provenance(self.addresses().start);
        // SAFETY: sealed pages are readable, and do not change.
        let bytes = unsafe { std::slice::from_raw_parts(start, self.length) };
        Image { bytes: bytes.to_vec(), entry: self.entry }
    }

    /// Keeps other code from ever having its addresses. Anonymous memory is still freed.
    pub fn keep_addresses(&mut self) {
        match &mut self.pages {
            SealedPages::Anonymous(pages) => pages.is_reusable = false,
            SealedPages::File(pages) => pages.keep_addresses(),
        }
    }
}
