//! How commands are found: the library's exports for the loader, and `vkGet*ProcAddr`.

use std::ffi::{CStr, c_char};

use ash::vk;

use super::device::Device;
use super::entry_points::{self, CommandLevel, EntryPoint, Provider};
use super::extensions;
use super::ffi::{Named, Ref, Unused, erase, trampoline};
use super::instance::Instance;

/// The newest version of the loader's driver interface that the driver follows.
const INTERFACE_VERSION: u32 = 7;

type Negotiate = unsafe extern "system" fn(*mut u32) -> vk::Result;

/// The driver's `vkGetInstanceProcAddr`, for use in the same process with no Vulkan loader.
///
/// # Safety
/// `instance` must be null or one that this driver created, and `name` must be a C string.
#[unsafe(export_name = "vk_icdGetInstanceProcAddr")]
pub unsafe extern "system" fn get_instance_proc_addr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the instance is null or alive, and the name is a C string that outlives the call.
    unsafe { trampoline(Export, find_for_instance)(instance, name) }
}

/// # Safety
/// `name` must be a C string.
#[unsafe(export_name = "vk_icdGetPhysicalDeviceProcAddr")]
unsafe extern "system" fn get_physical_device_proc_addr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the instance is not used, and the name is a C string that outlives the call.
    unsafe { trampoline(Export, find_for_physical_device)(instance, name) }
}

/// # Safety
/// `version` must point to a writable word that holds the loader's newest version, and that nothing
/// else uses during the call.
#[unsafe(export_name = "vk_icdNegotiateLoaderICDInterfaceVersion")]
unsafe extern "system" fn negotiate_interface_version(version: *mut u32) -> vk::Result {
    // SAFETY: the word is initialised and writable, and only this call uses it.
    unsafe { *version = INTERFACE_VERSION.min(*version) };
    vk::Result::SUCCESS
}

struct Export;

impl Named for Export {
    const NAME: &str = "vkGetInstanceProcAddr";
}

pub fn find_for_instance(
    instance: Option<Ref<Instance>>,
    name: Option<&CStr>,
) -> vk::PFN_vkVoidFunction {
    // From version 7 on, the loader may ask for the exports by name too.
    match name?.to_bytes() {
        b"vk_icdNegotiateLoaderICDInterfaceVersion" => {
            return Some(erase::<Negotiate>(negotiate_interface_version, None));
        }
        b"vk_icdGetPhysicalDeviceProcAddr" => {
            return Some(erase::<vk::PFN_vkGetInstanceProcAddr>(
                get_physical_device_proc_addr,
                None,
            ));
        }
        _ => {}
    }
    find(name?, |entry, provider| match (&instance, provider) {
        (None, _) => matches!(entry.level, CommandLevel::Global | CommandLevel::Any),
        (Some(_), Provider::Core(_)) => entry.level != CommandLevel::Global,
        (Some(instance), Provider::Extension(name)) => {
            instance.physical_device.enabled.extensions.contains(&name)
                || extensions::DEVICE.iter().any(|extension| extension.name == name)
        }
    })
}

fn find_for_physical_device(
    _: Unused<vk::Instance>,
    name: Option<&CStr>,
) -> vk::PFN_vkVoidFunction {
    find(name?, |entry, _| entry.level == CommandLevel::PhysicalDevice)
}

pub fn find_for_device(device: Ref<Device>, name: Option<&CStr>) -> vk::PFN_vkVoidFunction {
    find(name?, |entry, provider| {
        entry.level == CommandLevel::Device
            && match provider {
                Provider::Core(version) => version <= device.enabled.api_version,
                Provider::Extension(name) => device.enabled.extensions.contains(&name),
            }
    })
}

fn find(name: &CStr, visible: impl Fn(&EntryPoint, Provider) -> bool) -> vk::PFN_vkVoidFunction {
    let (entry, provider) = entry_points::find(name.to_str().ok()?)?;
    visible(entry, provider).then(entry.pointer)
}
