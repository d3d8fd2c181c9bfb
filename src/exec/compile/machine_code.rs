//! A compiled kernel: calling it, saving it, and making it known to tools.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::kernel::Addresses;
use crate::exec::Workgroups;
use crate::exec::tools::{Listing, Symbols};
use crate::llvm_wrap::{self, Code, Error, Image};
use crate::translate::vector::{RemarkKind, SYMBOL, Summary};

pub struct MachineCode {
    /// It comes first, so that a debugger forgets the code before its pages go.
    listing: Option<Listing>,
    code: Code,
    scratch_bytes: usize,
    slow_accesses: SlowAccesses,
}

/// What a cache keeps of [`MachineCode`].
#[derive(Serialize, Deserialize)]
pub struct SavedCode {
    image: Image,
    scratch_bytes: usize,
    slow_accesses: SlowAccesses,
}

/// The positions of the gathers, and those of the scatters.
type SlowAccesses = [Vec<u32>; 2];

impl MachineCode {
    /// Code that a debugger is to know is one object.
    pub fn link(
        mut objects: Vec<Vec<u8>>,
        summary: &Summary,
        symbols: Option<&Arc<Symbols>>,
    ) -> Result<Self, Error> {
        let (image, sections) = llvm_wrap::link(&objects, SYMBOL)?;
        let mut code = Code::new(&image)?;
        let listing = symbols.map(|symbols| {
            let mut object = objects.swap_remove(0);
            sections.place(&mut object, code.addresses().start);
            Listing::new(symbols.clone(), &mut code, object)
        });
        let slow_accesses = [RemarkKind::Gather, RemarkKind::Scatter].map(|kind| {
            let remarks = summary.remarks.iter().filter(|remark| remark.0 == kind);
            Vec::from_iter(remarks.map(|remark| remark.1).collect::<BTreeSet<_>>())
        });
        Ok(Self { listing, code, scratch_bytes: summary.scratch_bytes as usize, slow_accesses })
    }

    /// This does not start LLVM.
    pub fn restore(saved: &SavedCode) -> Result<Self, Error> {
        let code = Code::new(&saved.image)?;
        let slow_accesses = saved.slow_accesses.clone();
        Ok(Self { listing: None, code, scratch_bytes: saved.scratch_bytes, slow_accesses })
    }

    pub fn save(&self) -> SavedCode {
        let slow_accesses = self.slow_accesses.clone();
        SavedCode { image: self.code.to_image(), scratch_bytes: self.scratch_bytes, slow_accesses }
    }

    pub fn slow_accesses(&self) -> SlowAccesses {
        self.slow_accesses.clone()
    }

    /// What each thread that runs it needs for itself.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    /// # Safety
    /// `given` leads to the context and the arguments that the function was built for, and the memory
    /// that those lead to is alive and has room for this row. The thread is in a `FloatState`.
    /// `scratch` is [`Self::scratch_bytes`] long and 64-byte aligned, and has no other user.
    pub unsafe fn run(
        &self,
        given: Addresses,
        scratch: *mut u8,
        Workgroups { x, y, z }: Workgroups,
    ) {
        /// The signature that `translate::vector` gives it.
        type Entry = unsafe extern "C" fn(*const u8, *mut u8, u32, u32, u32, u32, *const u8);
        if let Some(listing) = &self.listing {
            listing.note_run(&self.code);
        }
        crate::host::code::refetch();
        // SAFETY: the code has this signature and lives as long as `self`. It checks every access
        // against the spans that the caller vouches for.
        unsafe {
            let entry = std::mem::transmute::<*const (), Entry>(self.code.entry());
            entry(given.context, scratch, x.start, x.end, y, z, given.arguments);
        }
    }
}
