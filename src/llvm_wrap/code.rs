//! Machine code, as bytes that can be saved and as pages that can run. Neither needs LLVM.

use std::ops::Range;
use std::ptr;

use serde::{Deserialize, Serialize};

use super::Error;
use super::code_pages::Pages;

/// A function and its constants, linked. It works at the start of any page.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub(super) bytes: Vec<u8>,
    /// The offset of the function.
    pub(super) entry: usize,
}

/// An [`Image`] in sealed pages.
pub struct Code {
    pages: Pages,
    length: usize,
    entry: usize,
}

impl Code {
    pub fn new(image: &Image) -> Result<Self, Error> {
        let length = image.bytes.len();
        let code = Self { pages: Pages::new(length)?, length, entry: image.entry };
        let start = ptr::with_exposed_provenance_mut(code.addresses().start);
        // SAFETY: the pages are ours, writable and large enough.
        unsafe { ptr::copy_nonoverlapping(image.bytes.as_ptr(), start, length) };
        code.pages.seal().map(|()| code)
    }

    /// The address of the function.
    pub fn entry(&self) -> *const () {
        ptr::with_exposed_provenance(self.addresses().start + self.entry)
    }

    pub fn addresses(&self) -> Range<usize> {
        let start = self.pages.addresses().start;
        start..start + self.length
    }

    /// The image that it was made from, unless a debugger has put a breakpoint in it.
    pub fn to_image(&self) -> Image {
        let start = ptr::with_exposed_provenance(self.addresses().start);
        // SAFETY: sealed pages are readable, and do not change.
        let bytes = unsafe { std::slice::from_raw_parts(start, self.length) };
        Image { bytes: bytes.to_vec(), entry: self.entry }
    }

    /// Keeps other code from ever having its addresses. Its memory is still freed.
    pub fn keep_addresses(&mut self) {
        self.pages.is_reusable = false;
    }
}
