//! The `vkCmd*` entry points for acceleration structures and ray pipelines.

use ash::vk;

use super::builds::{Description, Info, Ranges};
use super::structure::Structure;
use super::work::Work;
use crate::icd::command::{Command, CommandBuffer};
use crate::icd::ffi::{Count, List, Objects, Ref, Unused, Valid};
use crate::icd::query::QueryPool;
use crate::rays::TableRegion;

type Table<'a> = Valid<'a, vk::StridedDeviceAddressRegionKHR>;

/// The tables and the size of a launch, or where to find them.
#[derive(Clone, Copy)]
pub enum Parameters {
    Direct([TableRegion; 4], [u32; 3]),
    IndirectSize([TableRegion; 4], u64),
    Indirect(u64),
}

pub fn build(
    commands: Ref<CommandBuffer>,
    _: Count,
    infos: List<Info>,
    ranges: List<*const vk::AccelerationStructureBuildRangeInfoKHR>,
) {
    commands.record_with(|recorder| {
        let mut all = Description::all_direct(&infos, &ranges)?.into_iter();
        all.try_for_each(|build| recorder.push(command(Work::Build(build))))
    });
}

pub fn build_indirect(
    commands: Ref<CommandBuffer>,
    _: Count,
    infos: List<Info>,
    addresses: &[u64],
    strides: &[u32],
    limits: List<*const u32>,
) {
    commands.record_with(|recorder| {
        for (((info, &address), &stride), limits) in
            infos.iter().zip(addresses).zip(strides).zip(limits.iter())
        {
            let ranges = |count| Ranges::Indirect {
                address,
                stride,
                // SAFETY: the array has a count for each geometry.
                limits: unsafe { limits.array(count) }.to_vec(),
            };
            recorder.push(command(Work::Build(Description::new(info, ranges)?)))?;
        }
        Ok(())
    });
}

pub fn copy(commands: Ref<CommandBuffer>, info: Valid<vk::CopyAccelerationStructureInfoKHR>) {
    commands.record(command(Work::copy(info)));
}

pub fn serialize(
    commands: Ref<CommandBuffer>,
    info: Valid<vk::CopyAccelerationStructureToMemoryInfoKHR>,
) {
    commands.record(command(Work::serialize(info)));
}

pub fn deserialize(
    commands: Ref<CommandBuffer>,
    info: Valid<vk::CopyMemoryToAccelerationStructureInfoKHR>,
) {
    commands.record(command(Work::deserialize(info)));
}

pub fn write_properties(
    commands: Ref<CommandBuffer>,
    _: Count,
    structures: Objects<Structure>,
    ty: vk::QueryType,
    pool: Ref<QueryPool>,
    first: u32,
) {
    for (query, structure) in (first..).zip(structures.iter()) {
        commands.record(Command::QueryStructure {
            pool: pool.share(),
            query,
            ty,
            structure: structure.region(),
        });
    }
}

#[expect(clippy::too_many_arguments, reason = "the prototype is Vulkan's")]
pub fn trace(
    commands: Ref<CommandBuffer>,
    generation: Table,
    misses: Table,
    hits: Table,
    callables: Table,
    width: u32,
    height: u32,
    depth: u32,
) {
    let tables = [generation, misses, hits, callables].map(region);
    commands.record_with(|recorder| {
        recorder.push_trace(Parameters::Direct(tables, [width, height, depth]))
    });
}

pub fn trace_indirect(
    commands: Ref<CommandBuffer>,
    generation: Table,
    misses: Table,
    hits: Table,
    callables: Table,
    address: u64,
) {
    let tables = [generation, misses, hits, callables].map(region);
    commands.record_with(|recorder| recorder.push_trace(Parameters::IndirectSize(tables, address)));
}

pub fn trace_indirect2(commands: Ref<CommandBuffer>, address: u64) {
    commands.record_with(|recorder| recorder.push_trace(Parameters::Indirect(address)));
}

/// A thread takes memory for each depth of calls as it gets there.
pub fn set_stack_size(_: Ref<CommandBuffer>, _: Unused<u32>) {}

fn command(work: Work) -> Command {
    Command::Structure(Box::new(work))
}

fn region(table: Table) -> TableRegion {
    TableRegion { address: table.device_address, stride: table.stride, size: table.size }
}
