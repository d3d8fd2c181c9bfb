//! Chooses the driver, and creates an instance on it.

use std::env;
use std::ffi::{CString, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ash::vk;
use libloading::Library;

use crate::files;
use crate::usage::wrong_call;

/// The version of Vulkan that this client asks any driver for.
pub const API_VERSION: u32 = vk::API_VERSION_1_3;

pub const LOADER: &str = "libvulkan.so.1";

/// The driver that is linked in, or one behind the system's loader.
#[derive(clap::Args)]
pub struct Driver {
    /// Go through the system's Vulkan loader to the driver with this manifest
    #[arg(long = "driver", value_name = "MANIFEST", value_parser = existing_file)]
    pub manifest: Option<PathBuf>,
}

pub fn existing_file(text: &str) -> std::io::Result<PathBuf> {
    let path = std::path::absolute(text)?;
    files::protect(&path);
    if path.metadata()?.is_dir() { Err(std::io::ErrorKind::IsADirectory.into()) } else { Ok(path) }
}

/// The environment variables that make the loader offer one driver and no other.
pub fn select_driver(manifest: &Path) -> Result<[(&'static str, Option<OsString>); 5]> {
    let list = env::join_paths([manifest]).map_err(|_| {
        wrong_call!("the Vulkan loader cannot take a path with a colon: {}", manifest.display())
    })?;
    Ok([
        ("VK_DRIVER_FILES", Some(list.clone())),
        // Loaders before 1.3.207 know only this name.
        ("VK_ICD_FILENAMES", Some(list)),
        ("VK_ADD_DRIVER_FILES", None),
        ("VK_LOADER_DRIVERS_SELECT", None),
        ("VK_LOADER_DRIVERS_DISABLE", None),
    ])
}

/// Sets or removes each in this process.
///
/// # Safety
/// The process has one thread.
pub unsafe fn set_variables(variables: impl IntoIterator<Item = (&'static str, Option<OsString>)>) {
    for (name, value) in variables {
        // SAFETY: the caller's promise.
        unsafe {
            match value {
                Some(value) => env::set_var(name, value),
                None => env::remove_var(name),
            }
        }
    }
}

/// An instance with every extension that is offered.
pub struct Instance {
    pub api: ash::Instance,
    pub extensions: Vec<CString>,
    entry: ash::Entry,
    _loader: Option<Library>,
}

/// The major, minor and patch numbers of the Vulkan that a loader or a driver offers.
///
/// # Safety
/// The function's library must be loaded.
pub unsafe fn instance_version(
    get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
) -> Result<[u32; 3]> {
    // SAFETY: the caller's promise.
    let version = unsafe {
        ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr })
            .try_enumerate_instance_version()
    }?;
    let parts = [vk::api_version_major, vk::api_version_minor, vk::api_version_patch];
    Ok(parts.map(|part| part(version.unwrap_or(vk::API_VERSION_1_0))))
}

impl Instance {
    /// May change the environment, so it must be called before any thread is started.
    pub fn new(driver: &Driver) -> Result<Instance> {
        let (loader, get_instance_proc_addr) = match &driver.manifest {
            Some(manifest) => open_loader(manifest).map(|(lib, entry)| (Some(lib), entry))?,
            None => (None, softlane::get_instance_proc_addr as vk::PFN_vkGetInstanceProcAddr),
        };
        // SAFETY: the function is a `vkGetInstanceProcAddr` whose library outlives the instance.
        let entry = unsafe { ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr }) };
        // SAFETY: the call has no preconditions.
        let offered = unsafe { entry.enumerate_instance_extension_properties(None) };
        let extensions = extension_names(&offered.context("cannot list instance extensions")?);
        let names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
        let application =
            vk::ApplicationInfo::default().application_name(c"softlane").api_version(API_VERSION);
        let info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_extension_names(&names);
        // SAFETY: `info` borrows all that it points to.
        let api = unsafe { entry.create_instance(&info, None) };
        let api = api.with_context(|| match &driver.manifest {
            Some(manifest) => format!("the Vulkan loader cannot start {}", manifest.display()),
            None => "cannot start the driver".to_owned(),
        })?;
        Ok(Instance { api, extensions, entry, _loader: loader })
    }

    /// The release (the 239 of 1.3.239) of the Khronos validation layer, if that is active.
    ///
    /// # Safety
    /// `physical` belongs to the instance, and offers `VK_EXT_tooling_info`.
    pub unsafe fn validation_release(&self, physical: vk::PhysicalDevice) -> Option<u32> {
        // Older layers answer only to the extension's name for this query, not to the core's.
        let tooling = ash::ext::tooling_info::Instance::new(&self.entry, &self.api);
        // SAFETY: the caller's promise.
        let tools = unsafe { tooling.get_physical_device_tool_properties(physical) }.ok()?;
        let layer = tools
            .iter()
            .find(|tool| tool.layer_as_c_str() == Ok(c"VK_LAYER_KHRONOS_validation"))?;
        layer.version_as_c_str().ok()?.to_str().ok()?.rsplit('.').next()?.parse().ok()
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: a device owns its instance, and is destroyed first.
        unsafe { self.api.destroy_instance(None) }
    }
}

fn open_loader(manifest: &Path) -> Result<(Library, vk::PFN_vkGetInstanceProcAddr)> {
    // SAFETY: the process has one thread, as `Instance::new` requires.
    unsafe { set_variables(select_driver(manifest)?) };
    // SAFETY: this is the Vulkan loader's name, and the symbol has this type in it.
    unsafe {
        let library = Library::new(LOADER)
            .context("this needs the Vulkan loader; Debian and Ubuntu have it in libvulkan1")?;
        let entry = *library.get(c"vkGetInstanceProcAddr")?;
        Ok((library, entry))
    }
}

pub fn extension_names(offered: &[vk::ExtensionProperties]) -> Vec<CString> {
    offered.iter().filter_map(|e| e.extension_name_as_c_str().ok()).map(CString::from).collect()
}
