//! The device's clock, which is the host's monotonic one, and `VK_KHR_calibrated_timestamps`.

use ash::vk::{self, TimeDomainKHR as Domain};

use super::device::Device;
use super::error::{Error, Result};
use super::ffi::{Capacity, Count, Enumeration, Out, OutList, Ref};
use super::physical_device::PhysicalDevice;

const DEVICE_CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;
const DOMAINS: [(Domain, libc::clockid_t); 3] = [
    (Domain::DEVICE, DEVICE_CLOCK),
    (Domain::CLOCK_MONOTONIC, libc::CLOCK_MONOTONIC),
    (Domain::CLOCK_MONOTONIC_RAW, libc::CLOCK_MONOTONIC_RAW),
];

/// A timestamp, in nanoseconds.
pub fn now() -> u64 {
    read(DEVICE_CLOCK)
}

fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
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
    timestamps.set(clocks.into_iter().map(read));
    // The readings lie in this interval, and each may be one tick old.
    max_deviation.set(now() - start + 1);
    Ok(())
}
