//! The commands on acceleration structures that the host runs.

use ash::vk::{self, Handle};

use super::builds::{Description, Info};
use super::deferred::{self, DeferredOperation};
use super::structure::{self, Structure};
use super::work::Work;
use crate::acceleration::{Addresses, Pointers, Threads};
use crate::exec::Pool;
use crate::host::FloatState;
use crate::icd::device::Device;
use crate::icd::error::Result;
use crate::icd::ffi::{Count, List, Objects, OutData, Ref, Valid};
use crate::profile::{self, Part};

type Deferred<'a> = Option<Ref<'a, DeferredOperation>>;

pub fn build(
    device: Ref<Device>,
    deferred: Deferred,
    _: Count,
    infos: List<Info>,
    ranges: List<*const vk::AccelerationStructureBuildRangeInfoKHR>,
) -> Result<vk::Result> {
    run(&device, deferred, Description::all_direct(&infos, &ranges)?.into_iter().map(Work::Build))
}

pub fn copy(
    device: Ref<Device>,
    deferred: Deferred,
    info: Valid<vk::CopyAccelerationStructureInfoKHR>,
) -> Result<vk::Result> {
    run(&device, deferred, [Work::copy(info)])
}

pub fn serialize(
    device: Ref<Device>,
    deferred: Deferred,
    info: Valid<vk::CopyAccelerationStructureToMemoryInfoKHR>,
) -> Result<vk::Result> {
    run(&device, deferred, [Work::serialize(info)])
}

pub fn deserialize(
    device: Ref<Device>,
    deferred: Deferred,
    info: Valid<vk::CopyMemoryToAccelerationStructureInfoKHR>,
) -> Result<vk::Result> {
    run(&device, deferred, [Work::deserialize(info)])
}

pub fn write_properties(
    _: Ref<Device>,
    _: Count,
    structures: Objects<Structure>,
    ty: vk::QueryType,
    _: Count<usize>,
    mut data: OutData,
    stride: usize,
) -> Result<()> {
    for (at, structure) in structures.iter().enumerate() {
        // SAFETY: the program keeps the structure alive, and does not build it meanwhile.
        let value = unsafe { structure::property(structure.region(), ty) }?;
        data.write(at * stride, &value.to_le_bytes());
    }
    Ok(())
}

fn run(
    device: &Device,
    deferred: Deferred,
    all: impl IntoIterator<Item = Work>,
) -> Result<vk::Result> {
    let (_scope, _float_state) = (profile::enter(Part::Rays), FloatState::enter());
    for work in all {
        // SAFETY: the program gives addresses of memory that nothing else uses during the call, and its
        // instances refer to live structures.
        unsafe {
            let addresses = Addresses::new(device.addresses.span());
            work.run(Pointers::of_host(address_of), addresses, &*device.pool)?;
        }
    }
    Ok(deferred::outcome(deferred))
}

/// # Safety
/// It must be the handle of a live structure.
unsafe fn address_of(handle: u64) -> u64 {
    // SAFETY: the structure is alive.
    unsafe { Ref::<Structure>::of(vk::AccelerationStructureKHR::from_raw(handle)) }
        .map_or(0, |it| it.address())
}

impl Threads for Pool {
    fn for_each(&self, count: usize, body: &(dyn Fn(usize) + Sync)) {
        Pool::for_each(self, count as u64, None, |_, jobs| jobs.for_each(|job| body(job as usize)));
    }
}
