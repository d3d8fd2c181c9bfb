//! The `vkCmd*` entry points that draw.

use ash::vk;

use crate::host::memory::{Readable, Region};
use crate::icd::buffer::Buffer;
use crate::icd::command::buffer::Recorder;
use crate::icd::command::{Command, CommandBuffer};
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Opaque, Ref, Valid};
use crate::profile::{self, Note};
use crate::raster::{Draw, Indices};

pub fn bind_index_buffer(
    commands: Ref<CommandBuffer>,
    buffer: Option<Ref<Buffer>>,
    offset: u64,
    ty: vk::IndexType,
) {
    bind_index_buffer2(commands, buffer, offset, vk::WHOLE_SIZE, ty);
}

/// With no buffer, every index is outside, and so 0.
pub fn bind_index_buffer2(
    commands: Ref<CommandBuffer>,
    buffer: Option<Ref<Buffer>>,
    offset: u64,
    size: u64,
    ty: vk::IndexType,
) {
    let bytes = buffer.map(|buffer| buffer.slice(offset, size)).unwrap_or_default();
    commands.record_with(|recorder| recorder.graphics.bind_indices(bytes, ty));
}

pub fn set_restart_index(commands: Ref<CommandBuffer>, index: u32) {
    commands.record_with(|recorder| {
        recorder.graphics.indices.iter_mut().for_each(|indices| indices.restart = index);
        Ok(())
    });
}

pub fn draw(
    commands: Ref<CommandBuffer>,
    count: u32,
    instance_count: u32,
    first: u32,
    first_instance: u32,
) {
    let draw = Draw { first, count, first_instance, instance_count, ..Default::default() };
    record(&commands, draw, None);
}

pub fn draw_indexed(
    commands: Ref<CommandBuffer>,
    count: u32,
    instance_count: u32,
    first: u32,
    vertex_offset: i32,
    first_instance: u32,
) {
    let draw = Draw { first, count, first_instance, instance_count, ..Default::default() };
    record(&commands, draw, Some(vertex_offset));
}

pub fn draw_multi(
    commands: Ref<CommandBuffer>,
    draw_count: u32,
    infos: Opaque<vk::MultiDrawInfoEXT>,
    instance_count: u32,
    first_instance: u32,
    stride: u32,
) {
    for draw_index in 0..draw_count {
        // SAFETY: Vulkan requires `draw_count` structures, `stride` bytes apart.
        let info = unsafe { infos.element(draw_index, stride) };
        let (first, count) = (info.first_vertex, info.vertex_count);
        let draw = Draw { indices: None, first, count, first_instance, instance_count, draw_index };
        record(&commands, draw, None);
    }
}

pub fn draw_multi_indexed(
    commands: Ref<CommandBuffer>,
    draw_count: u32,
    infos: Opaque<vk::MultiDrawIndexedInfoEXT>,
    instance_count: u32,
    first_instance: u32,
    stride: u32,
    vertex_offset: Option<Valid<i32>>,
) {
    for draw_index in 0..draw_count {
        // SAFETY: Vulkan requires `draw_count` structures, `stride` bytes apart.
        let info = unsafe { infos.element(draw_index, stride) };
        let (first, count) = (info.first_index, info.index_count);
        let draw = Draw { indices: None, first, count, first_instance, instance_count, draw_index };
        record(&commands, draw, Some(vertex_offset.map_or(info.vertex_offset, |offset| *offset)));
    }
}

/// A draw with a vertex offset is an indexed one.
fn record(commands: &CommandBuffer, draw: Draw, vertex_offset: Option<i32>) {
    commands.record_with(|recorder| {
        let indices = prepare(recorder, vertex_offset)?;
        recorder.push_draw(|bound| Command::Draw(Draw { indices, ..draw }, bound))
    });
}

/// Records the state if it has changed, and returns the indices of a draw that has some.
fn prepare(recorder: &mut Recorder, vertex_offset: Option<i32>) -> Result<Option<Indices>> {
    if let Some(prepared) = recorder.graphics.prepare()? {
        if let Some(id) = recorder.graphics.profile_id_of_objects().filter(|_| profile::is_on()) {
            recorder.push(Command::Profile(Note::BindGraphics(id)))?;
        }
        recorder.push(Command::PrepareDraws(prepared))?;
    }
    let Some(vertex_offset) = vertex_offset else { return Ok(None) };
    let bound = recorder.graphics.indices;
    let bound = bound.ok_or(Error::Usage("an indexed draw has no index buffer bound"))?;
    Ok(Some(Indices { vertex_offset, ..bound }))
}

pub fn draw_indirect(
    commands: Ref<CommandBuffer>,
    buffer: Ref<Buffer>,
    offset: u64,
    draw_count: u32,
    stride: u32,
) {
    record_indirect(
        &commands,
        IndirectDraws::new(buffer.slice(offset, vk::WHOLE_SIZE), draw_count, stride),
        false,
    );
}

pub fn draw_indirect_count(
    commands: Ref<CommandBuffer>,
    buffer: Ref<Buffer>,
    offset: u64,
    count_buffer: Ref<Buffer>,
    count_offset: u64,
    max_count: u32,
    stride: u32,
) {
    let draws = IndirectDraws::new(buffer.slice(offset, vk::WHOLE_SIZE), max_count, stride);
    record_indirect(
        &commands,
        draws.counted(count_buffer.slice(count_offset, vk::WHOLE_SIZE)),
        false,
    );
}

pub fn draw_indexed_indirect(
    commands: Ref<CommandBuffer>,
    buffer: Ref<Buffer>,
    offset: u64,
    draw_count: u32,
    stride: u32,
) {
    record_indirect(
        &commands,
        IndirectDraws::new(buffer.slice(offset, vk::WHOLE_SIZE), draw_count, stride),
        true,
    );
}

pub fn draw_indexed_indirect_count(
    commands: Ref<CommandBuffer>,
    buffer: Ref<Buffer>,
    offset: u64,
    count_buffer: Ref<Buffer>,
    count_offset: u64,
    max_count: u32,
    stride: u32,
) {
    let draws = IndirectDraws::new(buffer.slice(offset, vk::WHOLE_SIZE), max_count, stride);
    record_indirect(
        &commands,
        draws.counted(count_buffer.slice(count_offset, vk::WHOLE_SIZE)),
        true,
    );
}

/// Draws the vertices that a transform feedback has captured.
pub fn draw_byte_count(
    commands: Ref<CommandBuffer>,
    instance_count: u32,
    first_instance: u32,
    buffer: Ref<Buffer>,
    offset: u64,
    skipped: u32,
    stride: u32,
) {
    record_captured(
        &commands,
        [first_instance, instance_count],
        buffer.slice(offset, vk::WHOLE_SIZE),
        skipped,
        stride,
    );
}

pub fn record_captured(
    commands: &CommandBuffer,
    [first_instance, instance_count]: [u32; 2],
    counter: Region,
    skipped: u32,
    stride: u32,
) {
    let draw = Draw { first_instance, instance_count, ..Default::default() };
    let counter = counter.slice(0, size_of::<u32>() as u64);
    commands.record_with(|recorder| {
        prepare(recorder, None)?;
        let captured = Box::new(CapturedDraw { draw, counter, skipped, stride });
        recorder.push_draw(|bound| Command::DrawCaptured(captured, bound))
    });
}

/// A draw whose vertex count follows from a count of bytes.
pub struct CapturedDraw {
    draw: Draw,
    pub counter: Region,
    skipped: u32,
    stride: u32,
}

impl CapturedDraw {
    /// # Safety
    /// The counter's buffer must be alive during the call, and nothing may write the counter.
    pub unsafe fn read(&self) -> Draw {
        // SAFETY: the view ends with this call, and only the counter is read.
        let captured: u32 = unsafe { self.counter.readable() }.read(0).unwrap_or(0);
        let bytes = captured.saturating_sub(self.skipped);
        Draw { count: bytes.checked_div(self.stride).unwrap_or(0), ..self.draw }
    }
}

pub fn record_indirect(commands: &CommandBuffer, draws: IndirectDraws, is_indexed: bool) {
    commands.record_with(|recorder| push_indirect(recorder, draws, is_indexed));
}

pub fn push_indirect(
    recorder: &mut Recorder,
    draws: IndirectDraws,
    is_indexed: bool,
) -> Result<()> {
    let indices = prepare(recorder, is_indexed.then_some(0))?;
    let draws = Box::new(IndirectDraws { indices, ..draws });
    recorder.push_draw(|bound| Command::DrawIndirect(draws, bound))
}

/// Draws whose parameters are in a buffer.
pub struct IndirectDraws {
    indices: Option<Indices>,
    parameters: Region,
    stride: u32,
    max_count: u32,
    /// Where a lower count may be.
    count: Option<Region>,
}

impl IndirectDraws {
    pub fn new(parameters: Region, max_count: u32, stride: u32) -> Self {
        let last = u64::from(max_count.saturating_sub(1)) * u64::from(stride);
        let parameters =
            parameters.slice(0, last + size_of::<vk::DrawIndexedIndirectCommand>() as u64);
        Self { indices: None, parameters, stride, max_count, count: None }
    }

    pub fn counted(self, count: Region) -> Self {
        Self { count: Some(count.slice(0, size_of::<u32>() as u64)), ..self }
    }

    /// What [`Self::read`] reads.
    pub fn sources(&self) -> impl Iterator<Item = Region> {
        self.count.into_iter().chain([self.parameters])
    }

    /// The draws from the `first` on. They end where the buffer does.
    ///
    /// # Safety
    /// Until the iterator is dropped, both buffers must be alive, and nothing may write the count or
    /// the draws' parameters.
    pub unsafe fn read(&self, first: u32) -> impl Iterator<Item = Draw> {
        // SAFETY: both views end with the iterator, and only the count and the parameters are read.
        let (parameters, count) =
            unsafe { (self.parameters.readable(), self.count.map(|count| count.readable())) };
        let count = count.map_or(u32::MAX, |count| count.read(0).unwrap_or(0));
        (first..count.min(self.max_count)).map_while(move |index| self.read_one(parameters, index))
    }

    fn read_one(&self, parameters: Readable, draw_index: u32) -> Option<Draw> {
        let offset = u64::from(draw_index) * u64::from(self.stride);
        let Some(bound) = self.indices else {
            // `VkDrawIndirectCommand`.
            let [count, instance_count, first, first_instance] = parameters.read(offset)?;
            let indices = None;
            return Some(Draw {
                indices,
                first,
                count,
                first_instance,
                instance_count,
                draw_index,
            });
        };
        // `VkDrawIndexedIndirectCommand`.
        let [count, instance_count, first, vertex_offset, first_instance]: [u32; 5] =
            parameters.read(offset)?;
        let indices = Some(Indices { vertex_offset: vertex_offset.cast_signed(), ..bound });
        Some(Draw { indices, first, count, first_instance, instance_count, draw_index })
    }
}
