//! Draws whose parameters are in memory.

use ash::vk;

use super::commands::prepare;
use crate::host::memory::{Readable, Region};
use crate::icd::buffer::Buffer;
use crate::icd::command::buffer::Recorder;
use crate::icd::command::{Command, CommandBuffer};
use crate::icd::error::Result;
use crate::icd::ffi::Ref;
use crate::raster::{Draw, Indices};

/// Which structure holds the parameters.
#[derive(Clone, Copy, PartialEq)]
pub enum DrawKind {
    Plain,
    Indexed,
    Meshes,
}

/// The two entry points of each kind: one is given the count, and the other finds it in a buffer.
macro_rules! entry_points {
    ($($kind:ident: $given:ident, $counted:ident;)*) => {$(
        pub fn $given(commands: Ref<CommandBuffer>, buffer: Ref<Buffer>, offset: u64, count: u32, stride: u32) {
            let parameters = buffer.slice(offset, vk::WHOLE_SIZE);
            IndirectDraws::new(DrawKind::$kind, parameters, count, stride).record(&commands);
        }

        pub fn $counted(
            commands: Ref<CommandBuffer>,
            buffer: Ref<Buffer>,
            offset: u64,
            count_buffer: Ref<Buffer>,
            count_offset: u64,
            max_count: u32,
            stride: u32,
        ) {
            let parameters = buffer.slice(offset, vk::WHOLE_SIZE);
            let draws = IndirectDraws::new(DrawKind::$kind, parameters, max_count, stride);
            draws.counted(count_buffer.slice(count_offset, vk::WHOLE_SIZE)).record(&commands);
        }
    )*};
}

entry_points! {
    Plain: draw, draw_count;
    Indexed: draw_indexed, draw_indexed_count;
    Meshes: draw_meshes, draw_meshes_count;
}

pub struct IndirectDraws {
    kind: DrawKind,
    indices: Option<Indices>,
    parameters: Region,
    stride: u32,
    max_count: u32,
    /// Where a lower count may be.
    count: Option<Region>,
}

impl IndirectDraws {
    pub fn new(kind: DrawKind, parameters: Region, max_count: u32, stride: u32) -> Self {
        let last = u64::from(max_count.saturating_sub(1)) * u64::from(stride);
        let parameters =
            parameters.slice(0, last + size_of::<vk::DrawIndexedIndirectCommand>() as u64);
        Self { kind, indices: None, parameters, stride, max_count, count: None }
    }

    pub fn counted(self, count: Region) -> Self {
        Self { count: Some(count.slice(0, size_of::<u32>() as u64)), ..self }
    }

    pub fn record(self, commands: &CommandBuffer) {
        commands.record_with(|recorder| self.push(recorder));
    }

    pub fn push(self, recorder: &mut Recorder) -> Result<()> {
        let indices = prepare(recorder, (self.kind == DrawKind::Indexed).then_some(0))?;
        recorder.push_draw(|bound| Command::DrawIndirect(Box::new(Self { indices, ..self }), bound))
    }

    /// What [`Self::read`] reads.
    pub fn sources(&self) -> impl Iterator<Item = Region> {
        self.count.into_iter().chain([self.parameters])
    }

    /// The part of that which it really does.
    ///
    /// # Safety
    /// As for [`Self::read`].
    pub unsafe fn regions_read(&self) -> impl Iterator<Item = Region> {
        let bytes = match self.kind {
            DrawKind::Plain => size_of::<vk::DrawIndirectCommand>(),
            DrawKind::Indexed => size_of::<vk::DrawIndexedIndirectCommand>(),
            DrawKind::Meshes => size_of::<vk::DrawMeshTasksIndirectCommandEXT>(),
        };
        let own = move |draw: Draw| {
            self.parameters.slice(u64::from(draw.draw_index) * u64::from(self.stride), bytes as u64)
        };
        // SAFETY: the caller vouches for both buffers.
        self.count.into_iter().chain(unsafe { self.read(0) }.map(own))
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
        let (offset, draw) = (
            u64::from(draw_index) * u64::from(self.stride),
            Draw { draw_index, ..Draw::default() },
        );
        Some(match self.kind {
            DrawKind::Plain => {
                let [count, instance_count, first, first_instance] = parameters.read(offset)?;
                Draw { first, count, first_instance, instance_count, ..draw }
            }
            DrawKind::Indexed => {
                let [count, instance_count, first, vertex_offset, first_instance]: [u32; 5] =
                    parameters.read(offset)?;
                let indices = self
                    .indices
                    .map(|it| Indices { vertex_offset: vertex_offset.cast_signed(), ..it });
                Draw { indices, first, count, first_instance, instance_count, ..draw }
            }
            DrawKind::Meshes => Draw::of_meshes(parameters.read(offset)?, draw_index),
        })
    }
}
