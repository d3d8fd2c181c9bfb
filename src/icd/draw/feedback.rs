//! The `vkCmd*` entry points of transform feedback.

use ash::vk;

use crate::host::memory::Region;
use crate::icd::buffer::Buffer;
use crate::icd::command::{Command, CommandBuffer};
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Count, Objects, Optional, Ref};
use crate::raster::{Feedback, MAX_FEEDBACK_BUFFERS};

pub type ByBuffer = [Option<Region>; MAX_FEEDBACK_BUFFERS];

const TOO_MANY: Error = Error::Usage("a transform feedback buffer is past the limit");

/// Where a transform feedback starts or ends.
pub struct Boundary {
    buffers: ByBuffer,
    /// The words that hold how much of each buffer is used.
    counters: ByBuffer,
}

impl Boundary {
    /// The feedback that goes on from where the counters stand.
    ///
    /// # Safety
    /// The counters' buffers must be alive during the call, and nothing may write the counters.
    pub unsafe fn resume(&self) -> Feedback {
        // SAFETY: the view ends with this call, and only the counter is read.
        let read = |counter: Region| unsafe { counter.readable() }.read::<u32>(0);
        let offsets = self.counters.map(|counter| counter.and_then(read).unwrap_or(0).into());
        Feedback { buffers: self.buffers, offsets }
    }

    /// All that `feedback` and [`Self::pause`] have written.
    pub fn written(&self, feedback: &Feedback) -> impl Iterator<Item = Region> {
        let buffers = feedback.buffers.into_iter().zip(feedback.offsets);
        let counters = self.counters.map(|counter| (counter, size_of::<u32>() as u64));
        buffers.chain(counters).filter_map(|(region, bytes)| Some(region?.slice(0, bytes)))
    }

    /// Saves in the counters how far `feedback` has come.
    ///
    /// # Safety
    /// The counters' buffers must be alive during the call, and no other thread may use the counters.
    pub unsafe fn pause(&self, feedback: &Feedback) {
        for (counter, offset) in self.counters.iter().zip(feedback.offsets) {
            let Some(counter) = counter else { continue };
            // SAFETY: the buffer is alive, and the four bytes are the counter's.
            unsafe { counter.write_value(offset as u32) };
        }
    }
}

pub fn bind_buffers(
    commands: Ref<CommandBuffer>,
    first: u32,
    _: Count,
    buffers: Objects<Buffer>,
    offsets: &[u64],
    Optional(sizes): Optional<&[u64]>,
) {
    commands.record_with(|recorder| {
        for (at, buffer) in buffers.iter().enumerate() {
            let size = sizes.get(at).copied().unwrap_or(vk::WHOLE_SIZE);
            put(
                &mut recorder.graphics.feedback_buffers,
                first as usize + at,
                Some(buffer.slice(offsets[at], size)),
            )?;
        }
        Ok(())
    });
}

pub fn begin(
    commands: Ref<CommandBuffer>,
    first: u32,
    _: Count,
    Optional(counters): Optional<Objects<Buffer>>,
    Optional(offsets): Optional<&[u64]>,
) {
    record(&commands, Command::BeginFeedback, counter_words(first, counters, offsets));
}

pub fn end(
    commands: Ref<CommandBuffer>,
    first: u32,
    _: Count,
    Optional(counters): Optional<Objects<Buffer>>,
    Optional(offsets): Optional<&[u64]>,
) {
    record(&commands, Command::EndFeedback, counter_words(first, counters, offsets));
}

pub fn put(all: &mut ByBuffer, at: usize, region: Option<Region>) -> Result<()> {
    *all.get_mut(at).ok_or(TOO_MANY)? = region;
    Ok(())
}

pub fn record(
    commands: &CommandBuffer,
    command: fn(Box<Boundary>) -> Command,
    counters: Result<ByBuffer>,
) {
    commands.record_with(|recorder| {
        let boundary =
            Boundary { buffers: recorder.graphics.feedback_buffers, counters: counters? };
        recorder.push(command(Box::new(boundary)))
    });
}

fn counter_words(first: u32, buffers: Objects<Buffer>, offsets: &[u64]) -> Result<ByBuffer> {
    let mut words = ByBuffer::default();
    for (at, buffer) in buffers.iter_nullable().enumerate() {
        let offset = offsets.get(at).copied().unwrap_or(0);
        put(
            &mut words,
            first as usize + at,
            buffer.map(|buffer| buffer.slice(offset, vk::WHOLE_SIZE)),
        )?;
    }
    Ok(words)
}
