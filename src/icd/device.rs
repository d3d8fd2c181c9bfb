//! Logical devices.

use std::ffi::c_char;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ash::vk;

use super::address_table::AddressTable;
use super::debug_utils::{self, Messengers};
use super::descriptor::catalog::Catalog;
use super::error::{Error, Result};
use super::extensions::{self, Enabled};
use super::ffi::{Allocator, List, Object, Out, Owned, Ref, Shared, Unused, Valid, members};
use super::image::residency::Residents;
use super::newer::vk::DEVICE_QUEUE_CREATE_INTERNALLY_SYNCHRONIZED_KHR;
use super::physical_device::{PhysicalDevice, QUEUE_FAMILIES, features};
use super::pipeline::program::{DeviceState, Programs};
use super::pipeline::recent::Recent;
use super::progress::Progress;
use super::queue::Queue;
use crate::check::{Checker, Message, Request, Robustness};
use crate::exec::{Compiler, Kernel, Pool, Watchdog};
use crate::host::memory::{Lookout, Spares};
use crate::host::stop::Stop;
use crate::profile::{self, Part};

pub struct Device {
    pub physical: Shared<PhysicalDevice>,
    /// The instance's extensions and its own.
    pub enabled: Enabled,
    pub progress: Arc<Progress>,
    pub addresses: Arc<AddressTable>,
    /// Whether it has imported memory or sparse resources, so that some bytes may have several addresses.
    pub has_aliases: Arc<AtomicBool>,
    pub catalog: Arc<Catalog>,
    pub checker: Arc<Checker>,
    pub programs: Arc<Programs>,
    pub residents: Arc<Residents>,
    pub kernels: Arc<Recent<Kernel>>,
    pub spares: Arc<Spares>,
    pub lookout: Arc<Lookout>,
    /// Only devices and their queues hold it, so its threads end with the last device.
    pub pool: Arc<Pool>,
    /// Each after its family, its flags and its index.
    queues: Vec<((u32, vk::DeviceQueueCreateFlags, u32), Shared<Queue>)>,
    /// The devices of a process share it, and its threads end with the last of them.
    _compiler: Arc<Compiler>,
}

impl Object for Device {
    type Handle = vk::Device;

    fn messengers(&self) -> Option<&Messengers> {
        Some(&self.physical.messengers)
    }
}

impl Device {
    fn queue(&self, name: (u32, vk::DeviceQueueCreateFlags, u32)) -> vk::Queue {
        self.queues.iter().find(|it| it.0 == name).map(|it| it.1.handle()).unwrap_or_default()
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // A queue that still waits for a signal would never be joined.
        self.progress.lose();
    }
}

members! {
    vk::DeviceCreateInfo<'a> {
        queues: List<'a, vk::DeviceQueueCreateInfo<'a>> =
            p_queue_create_infos[queue_create_info_count],
        extensions: List<'a, *const c_char> = pp_enabled_extension_names[enabled_extension_count],
    }
}

pub fn create(
    physical: Ref<PhysicalDevice>,
    info: Valid<vk::DeviceCreateInfo>,
    _: Allocator,
    out: Out<vk::Device>,
) -> Result<()> {
    let enabled = physical.enabled.clone().with(extensions::DEVICE, info.extensions().strings())?;
    physical
        .settings
        .device_profile
        .iter()
        .try_for_each(|it| it.check(info.extensions().strings()))?;
    features::check(&physical, info)?;
    physical.settings.start_profile()?;
    let pool = Pool::shared(physical.settings.threads);
    let (progress, addresses) =
        (Arc::new(Progress::new(watchdog(&physical))), Arc::<AddressTable>::default());
    let programs = Arc::new(Programs::new(
        DeviceState {
            has_unrestricted_depth: enabled
                .extensions
                .contains(&ash::ext::depth_range_unrestricted::NAME),
            logs_pixel: physical.settings.pixel.is_some(),
        },
        physical.settings.dump.clone(),
    ));
    let mut device = Device {
        physical: physical.share(),
        enabled,
        catalog: Arc::new(Catalog::new(addresses.clone())),
        addresses,
        has_aliases: Arc::default(),
        checker: Arc::new(checker(&physical, info, progress.stop.clone())?),
        progress,
        programs,
        residents: Arc::default(),
        kernels: Arc::default(),
        spares: Arc::default(),
        lookout: Arc::new(Lookout::new(|look| {
            let _scope = profile::enter(Part::Pages);
            look()
        })),
        pool: pool.clone(),
        _compiler: Compiler::shared(&pool),
        queues: Vec::new(),
    };
    for request in info.queues().iter() {
        let (family, count) = (request.queue_family_index, request.queue_count);
        if QUEUE_FAMILIES.get(family as usize).is_none_or(|family| count > family.queue_count) {
            return Err(Error::Queues { family, count });
        }
        if !DEVICE_QUEUE_CREATE_INTERNALLY_SYNCHRONIZED_KHR.contains(request.flags) {
            return Err(Error::Feature("protected_memory".into()));
        }
        for index in 0..count {
            let queue = Shared::new(Queue::new(&device, pool.clone()));
            device.queues.push(((family, request.flags, index), queue));
        }
    }
    if let Some(flag) = &physical.settings.device_flag {
        // A program may outlive the `softlane exec` that asked, and with it the flag's folder.
        let _ = std::fs::File::create_new(flag);
    }
    out.create(device);
    Ok(())
}

fn watchdog(physical: &PhysicalDevice) -> Option<Watchdog> {
    let messengers = physical.messengers.clone();
    Some(Watchdog::new(physical.settings.patience?, move |text| {
        debug_utils::warn(Some(&messengers), text)
    }))
}

fn checker(
    physical: &PhysicalDevice,
    info: Valid<vk::DeviceCreateInfo>,
    stop: Stop,
) -> Result<Checker> {
    let (settings, messengers) = (&physical.settings, physical.messengers.clone());
    let robustness = match settings.checks.ignores_robustness() {
        true => Robustness::default(),
        false => features::robustness(info),
    };
    let (kinds, timeout, poison) = (settings.checks, settings.timeout, settings.poison);
    let request = Request { kinds, robustness, timeout, poison, shuffle: settings.shuffle };
    let listener = move |message: Message| debug_utils::relay(&messengers, message);
    Checker::new(request, settings.check_log.clone(), stop, listener)
        .map_err(|error| Error::System("the shadows of checked mode", error))
}

pub fn destroy(_: Owned<Device>, _: Allocator) {}

/// Destroys an object of a device. Commands that refer to it keep what they need.
pub fn destroy_child<T: Object>(_: Ref<Device>, _: Owned<T>, _: Allocator) {}

pub fn get_queue(device: Ref<Device>, family: u32, index: u32, out: Out<vk::Queue>) {
    out.set(device.queue((family, Default::default(), index)));
}

pub fn get_queue2(device: Ref<Device>, info: Valid<vk::DeviceQueueInfo2>, out: Out<vk::Queue>) {
    out.set(device.queue((info.queue_family_index, info.flags, info.queue_index)));
}

pub fn wait_idle(device: Ref<Device>) -> vk::Result {
    device.progress.wait(u64::MAX, || device.queues.iter().all(|(_, queue)| queue.has_finished()))
}

pub fn get_peer_memory_features(
    _: Ref<Device>,
    _heap: Unused<u32>,
    _local_device: Unused<u32>,
    _remote_device: Unused<u32>,
    out: Out<vk::PeerMemoryFeatureFlags>,
) {
    use vk::PeerMemoryFeatureFlags as Peer;
    out.set(Peer::COPY_SRC | Peer::COPY_DST | Peer::GENERIC_SRC | Peer::GENERIC_DST);
}
