//! Memory that is imported or exported: a program's own, or a file that processes share.

use std::ffi::c_void;
use std::io;
use std::os::fd::{BorrowedFd, FromRawFd, IntoRawFd, OwnedFd};
use std::sync::Arc;

use ash::vk::{
    self, ExternalMemoryFeatureFlags as Features, ExternalMemoryHandleTypeFlags as HandleType,
};

use super::{Backing, IMPORT_ALIGNMENT, Memory};
use crate::host::memory::{Region, SharedPages};
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Out, Output, Ref, Unused, Valid, members};

members! {
    vk::MemoryGetFdInfoKHR<'a> { memory: Ref<'a, Memory> = memory }
}

pub fn external_properties(
    handle_type: HandleType,
    is_sparse: bool,
) -> vk::ExternalMemoryProperties {
    let mut properties =
        vk::ExternalMemoryProperties::default().compatible_handle_types(handle_type);
    if handle_type == HandleType::OPAQUE_FD {
        properties.external_memory_features = Features::IMPORTABLE | Features::EXPORTABLE;
        properties.export_from_imported_handle_types = handle_type;
    } else if is_host_pointer(handle_type) && !is_sparse {
        properties.external_memory_features = Features::IMPORTABLE;
    }
    properties
}

fn is_host_pointer(handle_type: HandleType) -> bool {
    matches!(
        handle_type,
        HandleType::HOST_ALLOCATION_EXT | HandleType::HOST_MAPPED_FOREIGN_MEMORY_EXT
    )
}

pub(super) fn is_exported(info: Valid<vk::MemoryAllocateInfo>) -> bool {
    info.next::<vk::ExportMemoryAllocateInfo>()
        .is_some_and(|it| it.handle_types.contains(HandleType::OPAQUE_FD))
}

/// `None` if the allocation asks for no import.
pub(super) fn import(info: Valid<vk::MemoryAllocateInfo>) -> Result<Option<Backing>> {
    let size = info.allocation_size;
    if let Some(host) =
        info.next::<vk::ImportMemoryHostPointerInfoEXT>().filter(|it| !it.handle_type.is_empty())
    {
        check_pointer(host.handle_type, host.p_host_pointer)?;
        return Ok(Some(Backing::Host(Region::new(host.p_host_pointer.cast(), size as usize))));
    }
    let Some(file) =
        info.next::<vk::ImportMemoryFdInfoKHR>().filter(|it| !it.handle_type.is_empty())
    else {
        return Ok(None);
    };
    let is_opaque = file.handle_type == HandleType::OPAQUE_FD;
    // SAFETY: the import gives the descriptor to the driver.
    let pages = unsafe { take_file(file.fd, is_opaque, |file| SharedPages::of_file(file, size)) }?;
    Ok(Some(Backing::Shared(Arc::new(pages))))
}

/// Opens an opaque descriptor, and closes it if that succeeds, as every import must.
///
/// # Safety
/// The descriptor is negative, or is open and has no other owner once this has succeeded.
pub unsafe fn take_file<T>(
    raw: i32,
    is_opaque: bool,
    open: impl FnOnce(BorrowedFd) -> io::Result<T>,
) -> Result<T> {
    if raw < 0 || !is_opaque {
        return Err(Error::ImportFile(io::Error::other("only opaque descriptors can be imported")));
    }
    // SAFETY: it is open.
    let opened = open(unsafe { BorrowedFd::borrow_raw(raw) }).map_err(Error::ImportFile)?;
    // SAFETY: it is the driver's now.
    drop(unsafe { OwnedFd::from_raw_fd(raw) });
    Ok(opened)
}

fn check_pointer(handle_type: HandleType, pointer: *const c_void) -> Result<()> {
    let aligned = !pointer.is_null() && (pointer.addr() as u64).is_multiple_of(IMPORT_ALIGNMENT);
    if aligned && is_host_pointer(handle_type) { Ok(()) } else { Err(Error::Import) }
}

pub fn get_host_pointer_properties(
    _: Ref<Device>,
    handle_type: HandleType,
    pointer: *const c_void,
    out: Output<vk::MemoryHostPointerPropertiesEXT>,
) -> Result<()> {
    check_pointer(handle_type, pointer)?;
    out.set(vk::MemoryHostPointerPropertiesEXT::default().memory_type_bits(1));
    Ok(())
}

pub fn get_fd(_: Ref<Device>, info: Valid<vk::MemoryGetFdInfoKHR>, out: Out<i32>) -> Result<()> {
    let file =
        if let Backing::Shared(pages) = &info.memory().backing { pages.export() } else { None };
    let file = file.ok_or(Error::Usage("the memory was not allocated for export"))?;
    out.set(file.map_err(Error::Export)?.into_raw_fd());
    Ok(())
}

/// It is for descriptors that are not opaque.
pub fn get_fd_properties(
    _: Ref<Device>,
    _: Unused<HandleType>,
    _: Unused<i32>,
    _: Unused<*mut vk::MemoryFdPropertiesKHR>,
) -> Result<()> {
    Err(Error::ImportFile(io::Error::other("only opaque descriptors can be imported")))
}
