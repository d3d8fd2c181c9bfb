//! The device's clock, which is the host's monotonic one, and `VK_KHR_calibrated_timestamps`.

use ash::vk::{self, TimeDomainKHR as Domain};

use super::device::Device;
use super::error::{Error, Result};
use super::ffi::{Capacity, Count, Enumeration, Out, OutList, Ref};
use super::physical_device::PhysicalDevice;
use crate::host::clock;

const DOMAINS: [(Domain, fn() -> u64); 3] = [
    (Domain::DEVICE, now),
    (Domain::CLOCK_MONOTONIC, clock::monotonic),
    (Domain::CLOCK_MONOTONIC_RAW, clock::monotonic_raw),
];

/// A timestamp, in nanoseconds.
pub fn now() -> u64 {
    clock::monotonic()
}

pub fn get_domains(_: Ref<PhysicalDevice>, _: Capacity, out: Enumeration<Domain>) -> vk::Result {
    out.set(DOMAINS.map(|(domain, _)| domain))
}

pub fn get_calibrated(
    _: Ref<Device>,
    _: Count,
    infos: &[vk::CalibratedTimestampInfoKHR],
    mut timestamps: OutList<u64>,
    max_deviation: Out<u64>,
) -> Result<()> {
    let clock_of = |info: &vk::CalibratedTimestampInfoKHR| {
        let row = DOMAINS.iter().find(|(domain, _)| *domain == info.time_domain);
        row.map(|&(_, clock)| clock).ok_or(Error::Usage("the device has no such time domain"))
    };
    let clocks = infos.iter().map(clock_of).collect::<Result<Vec<_>>>()?;
    let start = now();
    timestamps.set(clocks.into_iter().map(|read| read()));
    // The readings lie in this interval, and each may be one tick old.
    max_deviation.set(now() - start + 1);
    Ok(())
}
