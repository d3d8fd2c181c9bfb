//! Pages that can have several addresses, in this process or in others.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{MemfdFlags, SealFlags};
use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};

use super::Region;

/// They start as zeros.
pub struct SharedPages {
    pages: MmapRaw,
    /// Unless it was closed.
    file: Option<OwnedFd>,
}

/// A range of addresses that shows shared pages where it is told to, and pages of its own elsewhere.
pub struct Reservation(MmapRaw);

impl SharedPages {
    pub fn new(bytes: u64) -> io::Result<Self> {
        let file =
            rustix::fs::memfd_create("softlane", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        rustix::fs::ftruncate(&file, bytes.next_multiple_of(rustix::param::page_size() as u64))?;
        rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Self::of_file(file.as_fd(), bytes)
    }

    /// The first bytes of a file that [`Self::export`] has given. One that could shrink is refused, since
    /// an access past its end would kill the process.
    pub fn of_file(file: BorrowedFd, bytes: u64) -> io::Result<Self> {
        let file = File::from(file.try_clone_to_owned()?);
        if !rustix::fs::fcntl_get_seals(&file)?.contains(SealFlags::SHRINK)
            || file.metadata()?.len() < bytes
        {
            return Err(io::Error::other("it was not exported by Softlane, or is too small"));
        }
        Ok(Self {
            pages: MmapOptions::new().len(bytes as usize).map_raw(&file)?,
            file: Some(file.into()),
        })
    }

    /// It then takes no descriptor, and cannot be exported.
    pub fn closed(self) -> Self {
        Self { file: None, ..self }
    }

    pub fn export(&self) -> Option<io::Result<OwnedFd>> {
        self.file.as_ref().map(OwnedFd::try_clone)
    }

    pub fn region(&self) -> Region {
        Region::new(self.pages.as_mut_ptr(), self.pages.len())
    }
}

impl Reservation {
    pub fn new(bytes: u64) -> io::Result<Self> {
        Ok(Self(MmapOptions::new().len(bytes as usize).no_reserve_swap().map_anon()?.into()))
    }

    pub fn region(&self) -> Region {
        Region::new(self.0.as_mut_ptr(), self.0.len())
    }

    /// Shows so many bytes of `source` from its offset on, or else zeros. Both offsets are of whole pages.
    /// The addresses stay mapped throughout, so other threads may be using them.
    pub fn show(
        &self,
        offset: u64,
        bytes: u64,
        source: Option<(&SharedPages, u64)>,
    ) -> io::Result<()> {
        let target = self.region().slice(offset, bytes);
        let source =
            source.map(|(pages, offset)| pages.region().slice(offset, target.len() as u64));
        let (start, len) = (target.as_ptr().cast(), source.unwrap_or(target).len());
        // SAFETY: the target is part of this reservation, which is reached only through regions. An old
        // size of 0 leaves the source mapped.
        let outcome = unsafe {
            match source {
                _ if len == 0 => return Ok(()),
                Some(source) => {
                    mm::mremap_fixed(source.as_ptr().cast(), 0, len, MremapFlags::MAYMOVE, start)
                }
                None => {
                    let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
                    mm::mmap_anonymous(start, len, ProtFlags::READ | ProtFlags::WRITE, flags)
                }
            }
        };
        Ok(outcome.map(drop)?)
    }
}
