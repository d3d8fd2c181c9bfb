//! Fences and semaphores as opaque file descriptors.

use std::os::fd::IntoRawFd;

use ash::vk::{
    self, ExternalFenceHandleTypeFlags as FenceType,
    ExternalSemaphoreHandleTypeFlags as SemaphoreType,
};

use super::payload::{Payload, Payloads};
use super::{Fence, Semaphore};
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Out, Output, Ref, Valid, members};
use crate::icd::memory::take_file;
use crate::icd::physical_device::PhysicalDevice;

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
    let opaque = vk::ExternalFenceProperties::default()
        .export_from_imported_handle_types(FenceType::OPAQUE_FD)
        .compatible_handle_types(FenceType::OPAQUE_FD)
        .external_fence_features(Features::EXPORTABLE | Features::IMPORTABLE);
    out.set(if info.handle_type == FenceType::OPAQUE_FD { opaque } else { Default::default() });
}

pub fn get_fence_fd(
    _: Ref<Device>,
    info: Valid<vk::FenceGetFdInfoKHR>,
    out: Out<i32>,
) -> Result<()> {
    export(&info.fence().payloads, out)
}

pub fn import_fence_fd(device: Ref<Device>, info: Valid<vk::ImportFenceFdInfoKHR>) -> Result<()> {
    let is_opaque = info.handle_type == FenceType::OPAQUE_FD;
    // SAFETY: the import gives the descriptor to the driver.
    let payload =
        unsafe { take_file(info.fd, is_opaque, |file| Payload::of_file(file, &device.progress)) }?;
    info.fence().payloads.import(payload, info.flags.contains(vk::FenceImportFlags::TEMPORARY));
    Ok(())
}

pub fn get_semaphore_properties(
    _: Ref<PhysicalDevice>,
    info: Valid<vk::PhysicalDeviceExternalSemaphoreInfo>,
    out: Output<vk::ExternalSemaphoreProperties>,
) {
    use vk::ExternalSemaphoreFeatureFlags as Features;
    let opaque = vk::ExternalSemaphoreProperties::default()
        .export_from_imported_handle_types(SemaphoreType::OPAQUE_FD)
        .compatible_handle_types(SemaphoreType::OPAQUE_FD)
        .external_semaphore_features(Features::EXPORTABLE | Features::IMPORTABLE);
    out.set(if info.handle_type == SemaphoreType::OPAQUE_FD { opaque } else { Default::default() });
}

pub fn get_semaphore_fd(
    _: Ref<Device>,
    info: Valid<vk::SemaphoreGetFdInfoKHR>,
    out: Out<i32>,
) -> Result<()> {
    export(&info.semaphore().payloads, out)
}

pub fn import_semaphore_fd(
    device: Ref<Device>,
    info: Valid<vk::ImportSemaphoreFdInfoKHR>,
) -> Result<()> {
    let is_opaque = info.handle_type == SemaphoreType::OPAQUE_FD;
    // SAFETY: the import gives the descriptor to the driver.
    let payload =
        unsafe { take_file(info.fd, is_opaque, |file| Payload::of_file(file, &device.progress)) }?;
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
