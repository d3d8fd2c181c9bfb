//! The `vkCmd*` entry points that draw.

use ash::vk;

use crate::host::memory::Region;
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
        let draw =
            Draw { first, count, first_instance, instance_count, draw_index, ..Default::default() };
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
        let draw =
            Draw { first, count, first_instance, instance_count, draw_index, ..Default::default() };
        record(&commands, draw, Some(vertex_offset.map_or(info.vertex_offset, |offset| *offset)));
    }
}

pub fn draw_meshes(commands: Ref<CommandBuffer>, x: u32, y: u32, z: u32) {
    record(&commands, Draw::of_meshes([x, y, z], 0), None);
}

/// A draw with a vertex offset is an indexed one.
fn record(commands: &CommandBuffer, draw: Draw, vertex_offset: Option<i32>) {
    commands.record_with(|recorder| {
        let indices = prepare(recorder, vertex_offset)?;
        recorder.push_draw(|bound| Command::Draw(Draw { indices, ..draw }, bound))
    });
}

/// Records the state if it has changed, and returns the indices of a draw that has some.
pub(super) fn prepare(
    recorder: &mut Recorder,
    vertex_offset: Option<i32>,
) -> Result<Option<Indices>> {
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
