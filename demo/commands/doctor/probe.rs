//! Asks the loader and the drivers what they offer, each in a process of its own.

use std::ffi::{CStr, OsString};
use std::path::Path;
use std::time::Duration;
use std::{env, mem};

use anyhow::{Context, Result, anyhow};
use ash::vk;
use libloading::Library;
use serde_json::{Value, json};

use super::search::Version;
use crate::isolate::{Failure, isolated};
use crate::vulkan::{API_VERSION, LOADER, instance_version, select_driver, set_variables};

/// What was found, or why nothing was.
pub type Finding<T> = std::result::Result<T, Failure>;

pub struct Loader {
    pub path: String,
    pub version: Version,
}

pub struct Device {
    pub name: String,
    pub kind: String,
    /// `VkPhysicalDeviceDriverProperties::driverInfo`.
    pub driver_info: String,
}

impl Device {
    pub fn is_softlane(&self) -> bool {
        self.name.starts_with("Softlane")
    }
}

/// Gives each question this long.
pub struct Prober(pub Duration);

impl Prober {
    pub fn loader(&self) -> Result<Finding<Loader>> {
        let reply = isolated(self.0, || {
            let function = open(LOADER.as_ref(), c"vkGetInstanceProcAddr")?;
            // SAFETY: the library is never unloaded.
            let version = unsafe { instance_version(function) }?;
            Ok(json!((file_of(function), version)))
        })?;
        decode(reply, |reply| {
            serde_json::from_value(reply).map(|(path, version)| Loader { path, version })
        })
    }

    /// Whether a library loads, and is a driver.
    pub fn library(&self, library: &Path) -> Result<Finding<()>> {
        let load = || open(library, c"vk_icdGetInstanceProcAddr").map(|_| Value::Null);
        Ok(isolated(self.0, load)?.map(drop))
    }

    /// What the loader offers a program: with the variables as they are, or from one manifest.
    pub fn devices(&self, manifest: Option<&Path>) -> Result<Finding<Vec<Device>>> {
        self.list(|| {
            if let Some(manifest) = manifest {
                // SAFETY: a forked process has one thread.
                unsafe { set_variables(select_driver(manifest)?) };
            }
            open(LOADER.as_ref(), c"vkGetInstanceProcAddr")
        })
    }

    /// The device of the driver that is linked in, with the variables `unset`.
    pub fn own_devices(&self, unset: &[&OsString]) -> Result<Finding<Vec<Device>>> {
        self.list(|| {
            // SAFETY: a forked process has one thread.
            unset.iter().for_each(|name| unsafe { env::remove_var(name) });
            Ok(softlane::get_instance_proc_addr)
        })
    }

    fn list(
        &self,
        find: impl FnOnce() -> Result<vk::PFN_vkGetInstanceProcAddr>,
    ) -> Result<Finding<Vec<Device>>> {
        decode(isolated(self.0, || Ok(json!(list_devices(&entry(find()?))?)))?, |reply| {
            let devices: Vec<[String; 3]> = serde_json::from_value(reply)?;
            let device =
                |[name, kind, driver_info]: [String; 3]| Device { name, kind, driver_info };
            Ok(devices.into_iter().map(device).collect())
        })
    }
}

fn decode<T>(
    reply: Finding<Value>,
    decode: impl FnOnce(Value) -> serde_json::Result<T>,
) -> Result<Finding<T>> {
    match reply {
        Ok(value) => Ok(Ok(decode(value)?)),
        Err(failure) => Ok(Err(failure)),
    }
}

/// The library stays loaded, since the process soon ends.
fn open(library: &Path, symbol: &CStr) -> Result<vk::PFN_vkGetInstanceProcAddr> {
    // SAFETY: whatever the library does, it does to a process that exists for this alone.
    unsafe {
        // The cause is the dynamic linker's message, which says all that there is to say.
        let library =
            Library::new(library).map_err(|error| anyhow!("{}", anyhow!(error).root_cause()))?;
        let function = library.get(symbol).ok();
        let function = *function.with_context(|| format!("it does not export {symbol:?}"))?;
        mem::forget(library);
        Ok(function)
    }
}

fn entry(get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr) -> ash::Entry {
    // SAFETY: the function's library is never unloaded.
    unsafe { ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr }) }
}

fn file_of(function: vk::PFN_vkGetInstanceProcAddr) -> String {
    // SAFETY: zeros are a valid `Dl_info`, and its name is a C string if the call succeeds.
    unsafe {
        let mut info = mem::zeroed();
        match libc::dladdr(function as *const _, &mut info) {
            0 => LOADER.into(),
            _ => CStr::from_ptr(info.dli_fname).to_string_lossy().into(),
        }
    }
}

/// The name, the kind and the driver's own words for each.
fn list_devices(entry: &ash::Entry) -> Result<Vec<[String; 3]>> {
    let application = vk::ApplicationInfo::default().api_version(API_VERSION);
    let info = vk::InstanceCreateInfo::default().application_info(&application);
    // SAFETY: `info` borrows all that it points to.
    let instance = unsafe { entry.create_instance(&info, None) }
        .map_err(|result| anyhow!("vkCreateInstance returned VK_{result:?}"))?;
    // SAFETY: the instance is alive.
    let devices = match unsafe { instance.enumerate_physical_devices() } {
        // This is how the loader says that the drivers found no hardware.
        Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
        listed => listed.map_err(|result| anyhow!("listing devices returned VK_{result:?}"))?,
    };
    let text = |text: Option<&CStr>| text.unwrap_or_default().to_string_lossy().into_owned();
    let describe = |device| {
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        // SAFETY: the device belongs to the instance, and is asked only what its version has.
        let properties = unsafe {
            let properties = instance.get_physical_device_properties(device);
            if properties.api_version >= vk::API_VERSION_1_2 {
                let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
                instance.get_physical_device_properties2(device, &mut chain);
            }
            properties
        };
        [
            text(properties.device_name_as_c_str().ok()),
            format!("{:?}", properties.device_type).to_lowercase(),
            text(driver.driver_info_as_c_str().ok()),
        ]
    };
    Ok(devices.into_iter().map(describe).collect())
}
