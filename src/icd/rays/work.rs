//! What is done to acceleration structures, whether a queue asks for it or the host.

use std::borrow::Cow;

use ash::vk::{self, AccelerationStructureBuildRangeInfoKHR as Range};

use super::builds::{Description, Ranges};
use super::structure::{Structure, version};
use crate::acceleration::{Addresses, Build, Pointers, Sizes, Threads, copies};
use crate::exec::schedule::Footprint;
use crate::exec::transfer;
use crate::host::memory::Region;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Ref, Valid, members};

/// Of building with one primitive, in rough instructions.
const PRIMITIVE_COST: u64 = 500;

pub enum Work {
    Build(Description),
    Copy { source: Region, target: Region },
    Serialize { source: Region, target: u64 },
    Deserialize { source: u64, target: Region },
}

members! {
    vk::CopyAccelerationStructureInfoKHR<'a> {
        source: Ref<'a, Structure> = src,
        target: Ref<'a, Structure> = dst,
    }
    vk::CopyAccelerationStructureToMemoryInfoKHR<'a> { source: Ref<'a, Structure> = src }
    vk::CopyMemoryToAccelerationStructureInfoKHR<'a> { target: Ref<'a, Structure> = dst }
}

impl Work {
    pub fn copy(info: Valid<vk::CopyAccelerationStructureInfoKHR>) -> Self {
        Self::Copy { source: info.source().region(), target: info.target().region() }
    }

    pub fn serialize(info: Valid<vk::CopyAccelerationStructureToMemoryInfoKHR>) -> Self {
        Self::Serialize {
            source: info.source().region(),
            // SAFETY: both members are a 64-bit address.
            target: unsafe { info.dst.device_address },
        }
    }

    pub fn deserialize(info: Valid<vk::CopyMemoryToAccelerationStructureInfoKHR>) -> Self {
        Self::Deserialize {
            // SAFETY: both members are a 64-bit address.
            source: unsafe { info.src.device_address },
            target: info.target().region(),
        }
    }

    /// In rough instructions.
    pub fn cost(&self) -> u64 {
        match self {
            Self::Build(build) => (1 + build.most_primitives()).saturating_mul(PRIMITIVE_COST),
            Self::Copy { source: region, .. }
            | Self::Serialize { source: region, .. }
            | Self::Deserialize { target: region, .. } => transfer::cost(region.len()),
        }
    }

    /// The memory in which its result may lie.
    pub fn target(&self, addresses: Addresses) -> Region {
        match self {
            Self::Build(build) => build.target,
            Self::Copy { target, .. } | Self::Deserialize { target, .. } => *target,
            Self::Serialize { target, .. } => addresses.at(*target).region(),
        }
    }

    /// For a queue's.
    pub fn add_to(&self, footprint: &mut Footprint, addresses: Addresses) {
        if let Self::Build(build) = self {
            let bytes = Sizes::of(build.contents, build.most_primitives()).scratch;
            footprint.add(Some(addresses.at(build.scratch).region().slice(0, bytes)), true);
        }
        footprint.add(Some(self.target(addresses)), true);
        footprint.add(None, false);
    }

    /// # Safety
    /// All memory that it names must be alive during the call. No other thread may use what it writes,
    /// or write what it reads. The thread must be in a `FloatState`.
    pub unsafe fn run(
        &self,
        pointers: Pointers,
        addresses: Addresses,
        threads: &dyn Threads,
    ) -> Result<()> {
        let at = |address| pointers.follow(address, addresses);
        // SAFETY: the memory is alive and has no other user. What is written lies apart from any slice.
        unsafe {
            match *self {
                Self::Copy { source, target } => copy(source, target)?,
                Self::Serialize { source, target } => {
                    let bytes = copies::properties(source.bytes()).serialized_bytes;
                    let target = apart(at(target).region().slice(0, bytes.max(1 << 6)), source)?;
                    copies::serialize(source.bytes(), version(), target.writable());
                }
                Self::Deserialize { source, target } => {
                    copies::deserialize(at(source), version(), target.writable())
                }
                Self::Build(
                    ref description @ Description { contents, ref geometries, target, .. },
                ) => {
                    let ranges = &*ranges(&description.ranges, addresses);
                    let build = Build { contents, geometries, ranges, pointers, addresses };
                    let Sizes { structure, scratch } = Sizes::of(contents, build.primitives());
                    if let Some(source) = description.source {
                        copy(source, target)?;
                        build.update(target.bytes_mut(), threads)?;
                    } else {
                        let target = target.slice(0, structure);
                        let scratch =
                            apart(at(description.scratch).region().slice(0, scratch), target)?;
                        build.build(target.bytes_mut(), scratch.bytes_mut(), threads)?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// # Safety
/// Both must be alive during the call. No other thread may use the target, or write to the source.
unsafe fn copy(source: Region, target: Region) -> Result<()> {
    if source.as_ptr() != target.as_ptr() {
        // SAFETY: they are alive and apart, and have no other user.
        unsafe { copies::copy(source.bytes(), apart(target, source)?.writable()) };
    }
    Ok(())
}

/// `region`, unless it overlaps the other.
fn apart(region: Region, other: Region) -> Result<Region> {
    let [own, other] = [region, other].map(|it| it.as_ptr().addr()..it.as_ptr().addr() + it.len());
    match own.start.max(other.start) < own.end.min(other.end) {
        true => Err(Error::Usage("an acceleration structure overlaps other memory of its command")),
        false => Ok(region),
    }
}

fn ranges<'a>(ranges: &'a Ranges, addresses: Addresses) -> Cow<'a, [Range]> {
    match *ranges {
        Ranges::Direct(ref ranges) => ranges.into(),
        Ranges::Indirect { address, stride, ref limits } => {
            let read = |(at, &limit): (u64, &u32)| {
                let words: [u32; 4] =
                    addresses.at(address).read(at * u64::from(stride)).unwrap_or_default();
                let [count, primitive_offset, first_vertex, transform_offset] = words;
                Range {
                    primitive_count: count.min(limit),
                    primitive_offset,
                    first_vertex,
                    transform_offset,
                }
            };
            (0..).zip(limits).map(read).collect()
        }
    }
}
