//! Fences and semaphores as file descriptors.
//!
//! Only the kernel can make a sync file, and it is sure to be signalled soon. So exporting one waits, and gives
//! the -1 that stands for one that is signalled. Importing one waits too.

use std::os::fd::{BorrowedFd, IntoRawFd};

use ash::vk::{
    self, ExternalFenceHandleTypeFlags as FenceType,
    ExternalSemaphoreHandleTypeFlags as SemaphoreType,
};

use rustix::event::{PollFd, PollFlags, poll};

use super::payload::{Payload, Payloads};
use super::{Fence, Semaphore, TimePoint};
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Out, Output, Ref, Valid, members};
use crate::icd::memory::take_file;
use crate::icd::physical_device::PhysicalDevice;

const SIGNALED: i32 = -1;

members! {
    vk::FenceGetFdInfoKHR<'a> { fence: Ref<'a, Fence> = fence }
    vk::ImportFenceFdInfoKHR<'a> { fence: Ref<'a, Fence> = fence }
    vk::SemaphoreGetFdInfoKHR<'a> { semaphore: Ref<'a, Semaphore> = semaphore }
    vk::ImportSemaphoreFdInfoKHR<'a> { semaphore: Ref<'a, Semaphore> = semaphore }
}

pub fn get_fence_properties(
    _: Ref<PhysicalDevice>,
    info: Valid<vk::PhysicalDeviceExternalFenceInfo>,
    out: Output<vk::ExternalFenceProperties>,
) {
    use vk::ExternalFenceFeatureFlags as Features;
    let known = vk::ExternalFenceProperties::default()
        .export_from_imported_handle_types(info.handle_type | FenceType::SYNC_FD)
        .compatible_handle_types(FenceType::OPAQUE_FD | FenceType::SYNC_FD)
        .external_fence_features(Features::EXPORTABLE | Features::IMPORTABLE);
    out.set(if known.compatible_handle_types.intersects(info.handle_type) {
        known
    } else {
        Default::default()
    });
}

pub fn get_fence_fd(
    device: Ref<Device>,
    info: Valid<vk::FenceGetFdInfoKHR>,
    out: Out<i32>,
) -> Result<()> {
    let fence = info.fence();
    if info.handle_type != FenceType::SYNC_FD {
        return export(&fence.payloads, out);
    }
    // The work of a device that is lost has ended too.
    _ = device.progress.wait(u64::MAX, || fence.is_signaled());
    fence.reset();
    out.set(SIGNALED);
    Ok(())
}

pub fn import_fence_fd(device: Ref<Device>, info: Valid<vk::ImportFenceFdInfoKHR>) -> Result<()> {
    // SAFETY: the import gives the descriptor to the driver.
    let payload = unsafe { import(&device, info.fd, info.handle_type == FenceType::SYNC_FD) }?;
    info.fence().payloads.import(payload, info.flags.contains(vk::FenceImportFlags::TEMPORARY));
    Ok(())
}

pub fn get_semaphore_properties(
    _: Ref<PhysicalDevice>,
    info: Valid<vk::PhysicalDeviceExternalSemaphoreInfo>,
    out: Output<vk::ExternalSemaphoreProperties>,
) {
    use vk::ExternalSemaphoreFeatureFlags as Features;
    let is_timeline = info
        .next::<vk::SemaphoreTypeCreateInfo>()
        .is_some_and(|it| it.semaphore_type == vk::SemaphoreType::TIMELINE);
    let sync = if is_timeline { SemaphoreType::empty() } else { SemaphoreType::SYNC_FD };
    let known = vk::ExternalSemaphoreProperties::default()
        .export_from_imported_handle_types(info.handle_type | sync)
        .compatible_handle_types(SemaphoreType::OPAQUE_FD | sync)
        .external_semaphore_features(Features::EXPORTABLE | Features::IMPORTABLE);
    out.set(if known.compatible_handle_types.intersects(info.handle_type) {
        known
    } else {
        Default::default()
    });
}

pub fn get_semaphore_fd(
    device: Ref<Device>,
    info: Valid<vk::SemaphoreGetFdInfoKHR>,
    out: Out<i32>,
) -> Result<()> {
    if info.handle_type != SemaphoreType::SYNC_FD {
        return export(&info.semaphore().payloads, out);
    }
    let mut point = TimePoint::new(info.semaphore(), 0);
    point.submit_wait();
    _ = device.progress.wait(u64::MAX, || point.is_reached());
    out.set(SIGNALED);
    Ok(())
}

pub fn import_semaphore_fd(
    device: Ref<Device>,
    info: Valid<vk::ImportSemaphoreFdInfoKHR>,
) -> Result<()> {
    // SAFETY: the import gives the descriptor to the driver.
    let payload = unsafe { import(&device, info.fd, info.handle_type == SemaphoreType::SYNC_FD) }?;
    info.semaphore()
        .payloads
        .import(payload, info.flags.contains(vk::SemaphoreImportFlags::TEMPORARY));
    Ok(())
}

/// Those of a new object.
pub(super) fn payloads(device: &Device, value: u64, is_exportable: bool) -> Result<Payloads> {
    Ok(Payloads::new(match is_exportable {
        true => Payload::exportable(value, &device.progress)
            .map_err(|error| Error::System("a shared signal", error))?,
        false => Payload::new(value),
    }))
}

fn export(payloads: &Payloads, out: Out<i32>) -> Result<()> {
    let file =
        payloads.current().export().ok_or(Error::Usage("the object was not created for export"))?;
    out.set(file.map_err(Error::Export)?.into_raw_fd());
    Ok(())
}

/// # Safety
/// The descriptor is negative, or is open and has no other owner once this has succeeded.
unsafe fn import(device: &Device, file: i32, is_sync_file: bool) -> Result<Payload> {
    let open = |file: BorrowedFd| {
        if !is_sync_file {
            return Payload::of_file(file, &device.progress);
        }
        rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&file, PollFlags::IN)], None))?;
        Ok(Payload::new(1))
    };
    if is_sync_file && file == SIGNALED {
        return Ok(Payload::new(1));
    }
    // SAFETY: it is open, and is the driver's now.
    unsafe { take_file(file, true, open) }
}
