//! Instances, and the commands that need none.

use std::ffi::{CStr, c_char};
use std::sync::Arc;

use ash::vk;

use super::debug_utils::{self, Messengers};
use super::error::{Error, Result};
use super::extensions::{self, Enabled};
use super::ffi::{
    Allocator, Capacity, Children, Enumeration, List, Object, Out, Owned, Ref, Shared, Valid,
    members,
};
use super::physical_device::{API_VERSION, PhysicalDevice};
use super::settings::Settings;

pub struct Instance {
    pub messengers: Arc<Messengers>,
    pub physical_device: Shared<PhysicalDevice>,
}

impl Object for Instance {
    type Handle = vk::Instance;

    fn messengers(&self) -> Option<&Messengers> {
        Some(&self.messengers)
    }
}

members! {
    vk::InstanceCreateInfo<'a> {
        application: Option<Valid<'a, vk::ApplicationInfo<'a>>> = p_application_info,
        layers: List<'a, *const c_char> = pp_enabled_layer_names[enabled_layer_count],
        extensions: List<'a, *const c_char> = pp_enabled_extension_names[enabled_extension_count],
    }
}

impl Instance {
    fn new(info: Valid<vk::InstanceCreateInfo>) -> Result<Self> {
        // The loader passes on the layers that it has loaded itself, and marks the chain.
        let has_loader =
            info.chain().any(|(tag, _)| tag == vk::StructureType::LOADER_INSTANCE_CREATE_INFO);
        if !has_loader && let Some(layer) = info.layers().strings().next() {
            return Err(Error::Layer(layer.to_string_lossy().into()));
        }
        let asked = info.application().map_or(0, |application| application.api_version);
        let enabled = Enabled { api_version: asked.max(vk::API_VERSION_1_0), extensions: vec![] }
            .with(extensions::INSTANCE, info.extensions().strings())?;
        let messengers = Arc::<Messengers>::default();
        let physical_device = Shared::new(PhysicalDevice {
            settings: Settings::from_environment()?,
            enabled,
            heap: Arc::default(),
            messengers: messengers.clone(),
            surfaces: Children::new(),
        });
        Ok(Self { messengers, physical_device })
    }
}

pub fn create(
    info: Valid<vk::InstanceCreateInfo>,
    _: Allocator,
    out: Out<vk::Instance>,
) -> vk::Result {
    match Instance::new(info) {
        Ok(instance) => {
            out.create(instance);
            vk::Result::SUCCESS
        }
        Err(error) => {
            // A messenger in the chain is there for just this failure.
            let messengers = Messengers::default();
            if let Some(messenger) = info.next() {
                messengers.add(messenger);
            }
            debug_utils::report(Some(&messengers), "vkCreateInstance", &error);
            error.code()
        }
    }
}

pub fn destroy(_: Owned<Instance>, _: Allocator) {}

pub fn enumerate_version(out: Out<u32>) -> Result<()> {
    out.set(API_VERSION);
    Ok(())
}

pub fn enumerate_extensions(
    layer: Option<&CStr>,
    _: Capacity,
    out: Enumeration<vk::ExtensionProperties>,
) -> vk::Result {
    extensions::enumerate(extensions::INSTANCE, layer, out)
}

pub fn enumerate_layers(_: Capacity, out: Enumeration<vk::LayerProperties>) -> vk::Result {
    out.set([])
}

pub fn enumerate_physical_devices(
    instance: Ref<Instance>,
    _: Capacity,
    out: Enumeration<vk::PhysicalDevice>,
) -> vk::Result {
    out.set([instance.physical_device.handle()])
}

pub fn enumerate_physical_device_groups(
    instance: Ref<Instance>,
    _: Capacity,
    out: Enumeration<vk::PhysicalDeviceGroupProperties>,
) -> vk::Result {
    let group = vk::PhysicalDeviceGroupProperties::default();
    out.set_chained([group.physical_devices(&[instance.physical_device.handle()])])
}
