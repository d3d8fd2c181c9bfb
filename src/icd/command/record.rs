//! The `vkCmd*` entry points for pipelines, compute, buffers, events and queries.

use ash::vk;

use super::buffer::Recorder;
use super::dependency::Dependency;
use super::{Command, CommandBuffer, GroupCount};
use crate::icd::buffer::Buffer;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Count, Data, List, Objects, Ref, Unused, Valid, members};
use crate::icd::image;
use crate::icd::pipeline::Pipeline;
use crate::icd::query::{QueryPool, Request};
use crate::icd::sync::Event;
use crate::profile::{self, Note};

pub fn bind_pipeline(
    commands: Ref<CommandBuffer>,
    _: Unused<vk::PipelineBindPoint>,
    pipeline: Ref<Pipeline>,
) {
    commands.record_with(|recorder| bind(recorder, &pipeline));
}

pub fn bind(recorder: &mut Recorder, pipeline: &Pipeline) -> Result<()> {
    let note = match pipeline {
        Pipeline::Compute(kernel, recipe, ..) => {
            recorder.kernel = Some(kernel.clone());
            if let Some(recipe) = recipe {
                recorder.push(Command::DumpDispatches(recipe.clone()))?;
            }
            Note::BindCompute
        }
        Pipeline::Graphics(pipeline) => {
            recorder.graphics.bind(pipeline.clone());
            Note::BindGraphics
        }
        Pipeline::Rays(pipeline, _) => {
            recorder.ray_pipeline = Some(pipeline.clone());
            Note::BindRays
        }
        Pipeline::Library(_) => return Err(Error::Usage("a pipeline library is bound")),
    };
    if profile::is_on() {
        recorder.push(Command::Profile(note(pipeline.profile_id())))?;
    }
    Ok(())
}

pub fn dispatch(commands: Ref<CommandBuffer>, x: u32, y: u32, z: u32) {
    dispatch_base(commands, 0, 0, 0, x, y, z);
}

pub fn dispatch_base(
    commands: Ref<CommandBuffer>,
    base_x: u32,
    base_y: u32,
    base_z: u32,
    x: u32,
    y: u32,
    z: u32,
) {
    let (base, count) = ([base_x, base_y, base_z], GroupCount::Direct([x, y, z]));
    commands.record_with(|recorder| recorder.push_dispatch(base, count));
}

pub fn dispatch_indirect(commands: Ref<CommandBuffer>, buffer: Ref<Buffer>, offset: u64) {
    let count =
        GroupCount::Indirect(buffer.slice(offset, size_of::<vk::DispatchIndirectCommand>() as u64));
    commands.record_with(|recorder| recorder.push_dispatch([0; 3], count));
}

members! {
    vk::ConditionalRenderingBeginInfoEXT<'a> { buffer: Ref<'a, Buffer> = buffer }
    vk::CopyBufferInfo2<'a> {
        source: Ref<'a, Buffer> = src_buffer,
        target: Ref<'a, Buffer> = dst_buffer,
        regions: List<'a, vk::BufferCopy2<'a>> = p_regions[region_count],
    }
}

pub fn copy_buffer(
    commands: Ref<CommandBuffer>,
    source: Ref<Buffer>,
    target: Ref<Buffer>,
    _: Count,
    regions: &[vk::BufferCopy],
) {
    for region in regions {
        commands.record(copy(&source, region.src_offset, &target, region.dst_offset, region.size));
    }
}

pub fn copy_buffer2(commands: Ref<CommandBuffer>, info: Valid<vk::CopyBufferInfo2>) {
    let (source, target) = (info.source(), info.target());
    for region in info.regions().iter() {
        commands.record(copy(&source, region.src_offset, &target, region.dst_offset, region.size));
    }
}

fn copy(source: &Buffer, from: u64, target: &Buffer, to: u64, size: u64) -> Command {
    Command::Copy { source: source.slice(from, size), target: target.slice(to, size) }
}

pub fn fill_buffer(
    commands: Ref<CommandBuffer>,
    buffer: Ref<Buffer>,
    offset: u64,
    size: u64,
    word: u32,
) {
    commands.record(Command::Fill { target: buffer.slice(offset, size), word });
}

pub fn update_buffer(
    commands: Ref<CommandBuffer>,
    buffer: Ref<Buffer>,
    offset: u64,
    _: Count<u64>,
    Data(bytes): Data,
) {
    commands.record(Command::Update {
        target: buffer.slice(offset, bytes.len() as u64),
        bytes: bytes.into(),
    });
}

#[expect(clippy::too_many_arguments, reason = "the prototype is Vulkan's")]
pub fn pipeline_barrier(
    commands: Ref<CommandBuffer>,
    source: vk::PipelineStageFlags,
    target: vk::PipelineStageFlags,
    _: Unused<vk::DependencyFlags>,
    _: Count,
    globals: List<vk::MemoryBarrier>,
    _: Count,
    buffers: List<vk::BufferMemoryBarrier>,
    _: Count,
    images: List<vk::ImageMemoryBarrier>,
) {
    let dependency = Dependency::from_old(source, target);
    let is_global = globals.iter().len() > 0 || buffers.iter().len() + images.iter().len() == 0;
    commands.record(Command::Barrier(if is_global { dependency.global() } else { dependency }));
    image::commands::barriers(&commands, images);
}

pub fn pipeline_barrier2(commands: Ref<CommandBuffer>, info: Valid<vk::DependencyInfo>) {
    commands.record(Command::Barrier(Dependency::of(info)));
    image::commands::barriers2(&commands, info);
}

/// Whatever the scope, it is set when all earlier commands have finished.
pub fn set_event<Scope>(commands: Ref<CommandBuffer>, event: Ref<Event>, _: Unused<Scope>) {
    commands.record(Command::SetEvent { event: event.share(), signaled: true });
}

pub fn reset_event<Scope>(commands: Ref<CommandBuffer>, event: Ref<Event>, _: Unused<Scope>) {
    commands.record(Command::SetEvent { event: event.share(), signaled: false });
}

#[expect(clippy::too_many_arguments, reason = "the prototype is Vulkan's")]
pub fn wait_events(
    commands: Ref<CommandBuffer>,
    _: Count,
    events: Objects<Event>,
    _source: Unused<vk::PipelineStageFlags>,
    _target: Unused<vk::PipelineStageFlags>,
    _: Count,
    _: List<vk::MemoryBarrier>,
    _: Count,
    _: List<vk::BufferMemoryBarrier>,
    _: Count,
    images: List<vk::ImageMemoryBarrier>,
) {
    wait_for(&commands, &events);
    image::commands::barriers(&commands, images);
}

pub fn wait_events2(
    commands: Ref<CommandBuffer>,
    _: Count,
    events: Objects<Event>,
    infos: List<vk::DependencyInfo>,
) {
    wait_for(&commands, &events);
    infos.iter().for_each(|info| image::commands::barriers2(&commands, info));
}

fn wait_for(commands: &CommandBuffer, events: &Objects<Event>) {
    events.iter().for_each(|event| commands.record(Command::WaitEvent(event.share())));
}

pub fn reset_query_pool(
    commands: Ref<CommandBuffer>,
    pool: Ref<QueryPool>,
    first: u32,
    count: u32,
) {
    commands.record(Command::ResetQueries { pool: pool.share(), queries: first..first + count });
}

pub fn begin_query(
    commands: Ref<CommandBuffer>,
    pool: Ref<QueryPool>,
    query: u32,
    flags: Unused<vk::QueryControlFlags>,
) {
    begin_query_indexed(commands, pool, query, flags, 0);
}

pub fn begin_query_indexed(
    commands: Ref<CommandBuffer>,
    pool: Ref<QueryPool>,
    query: u32,
    _: Unused<vk::QueryControlFlags>,
    index: u32,
) {
    commands.record_with(|recorder| {
        recorder.push(Command::BeginQuery {
            pool: pool.share(),
            query,
            stream: pool.stream(index)?,
        })
    });
}

pub fn end_query(commands: Ref<CommandBuffer>, pool: Ref<QueryPool>, query: u32) {
    end_query_indexed(commands, pool, query, 0);
}

pub fn end_query_indexed(
    commands: Ref<CommandBuffer>,
    pool: Ref<QueryPool>,
    query: u32,
    index: u32,
) {
    commands.record_with(|recorder| {
        recorder.push(Command::EndQuery { pool: pool.share(), query, stream: pool.stream(index)? })
    });
}

pub fn write_timestamp<Stage>(
    commands: Ref<CommandBuffer>,
    _: Unused<Stage>,
    pool: Ref<QueryPool>,
    query: u32,
) {
    commands.record(Command::WriteTimestamp { pool: pool.share(), query });
}

#[expect(clippy::too_many_arguments, reason = "the prototype is Vulkan's")]
pub fn copy_query_pool_results(
    commands: Ref<CommandBuffer>,
    pool: Ref<QueryPool>,
    first: u32,
    count: u32,
    buffer: Ref<Buffer>,
    offset: u64,
    stride: u64,
    flags: vk::QueryResultFlags,
) {
    commands.record(Command::CopyQueryResults {
        pool: pool.share(),
        request: Request { queries: first..first + count, stride, flags },
        target: buffer.slice(offset, vk::WHOLE_SIZE),
    });
}

pub fn execute_commands(
    commands: Ref<CommandBuffer>,
    _: Count,
    secondaries: Objects<CommandBuffer>,
) {
    for secondary in secondaries.iter() {
        let recording = secondary.recording();
        commands.record_with(|recorder| recorder.push_secondary(recording?));
    }
}

pub fn begin_conditional_rendering(
    commands: Ref<CommandBuffer>,
    info: Valid<vk::ConditionalRenderingBeginInfoEXT>,
) {
    commands.record(Command::BeginCondition {
        predicate: info.buffer().slice(info.offset, size_of::<u32>() as u64),
        is_inverted: info.flags.contains(vk::ConditionalRenderingFlagsEXT::INVERTED),
    });
}

pub fn end_conditional_rendering(commands: Ref<CommandBuffer>) {
    commands.record(Command::EndCondition);
}

/// A group has one device, so there is one valid mask.
pub fn set_device_mask(_: Ref<CommandBuffer>, _: Unused<u32>) {}
