//! Transform feedback.
//!
//! Where a primitive goes depends on how many came before it, which is not known while jobs run in
//! parallel. So each chunk keeps what it captures, and that is written out at the end of a round.

use super::geometry::chunk::Due;
use super::kinds::Row;
use super::prepared::PreparedDraw;
use super::produce::Primitives;
use super::{MAX_FEEDBACK_BUFFERS, Statistics};
use crate::host::memory::Region;
use crate::translate::spirv::Capture;

/// The buffers of a transform feedback that is active.
#[derive(Clone, Copy, Default)]
pub struct Feedback {
    /// `None` for one that is not bound.
    pub buffers: [Option<Region>; MAX_FEEDBACK_BUFFERS],
    /// Where the next vertex goes in each, in bytes.
    pub offsets: [u64; MAX_FEEDBACK_BUFFERS],
}

/// What one chunk has captured.
#[derive(Default)]
pub struct Captured {
    parts: Vec<Part>,
    /// All the captured words of each vertex of each primitive.
    words: Vec<u32>,
}

/// The primitives of one batch in one stream.
struct Part {
    job: u64,
    draw: usize,
    stream: u32,
    primitives: u64,
    first_word: usize,
}

impl Captured {
    pub fn clear(&mut self) {
        self.parts.clear();
        self.words.clear();
    }

    /// The memory in use.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.parts[..]) + size_of_val(&self.words[..])
    }

    /// Keeps the primitives of a batch, by stream. `number` is that of the draw.
    pub fn add(
        &mut self,
        job: u64,
        (number, draw): (usize, &PreparedDraw),
        varyings: &[Row],
        streams: &[Primitives],
    ) {
        let (layout, corners) =
            (&draw.pipeline.layout, draw.pipeline.fixed.vertices_per_primitive() as usize);
        for (stream, primitives) in (0..).zip(streams).filter(|(_, it)| it.len() > 0) {
            let first_word = self.words.len();
            self.parts.push(Part {
                job,
                draw: number,
                stream,
                primitives: primitives.len() as u64,
                first_word,
            });
            for &place in primitives.corners().iter().flat_map(|all| &all[..corners]) {
                let own = varyings[usize::from(place) * layout.varying_rows..].as_flattened();
                self.words
                    .extend_from_slice(&own[layout.first_captured..][..layout.captures.len()]);
            }
        }
    }
}

impl Feedback {
    /// Finds the places of what some chunks have captured, in the order of the jobs.
    pub(super) fn place(&mut self, chunks: &[Due]) -> Vec<Writing> {
        let mut parts = Vec::new();
        for (at, Due { chunk, jobs }) in chunks.iter().enumerate() {
            let due = chunk.captured.parts.iter().filter(|part| jobs.contains(&part.job));
            parts.extend(due.map(|part| (at, part, &chunk.draws[part.draw])));
        }
        parts.sort_by_key(|(_, part, _)| part.job);
        let reserve = |(chunk, part, draw): (usize, &Part, &PreparedDraw)| {
            let (pipeline, start) = (draw.pipeline, *self);
            let (captures, corners) =
                (&pipeline.layout.captures[..], pipeline.fixed.vertices_per_primitive());
            let (fitting, mut statistics) =
                (self.reserve(captures, part, corners.into()), Statistics::default());
            statistics.primitives_needed[part.stream as usize] = part.primitives;
            statistics.primitives_written[part.stream as usize] = fitting;
            draw.count_geometry(&mut statistics);
            let (&Part { stream, first_word, .. }, vertices) = (part, fitting * u64::from(corners));
            Writing { start, captures, stream, chunk, first_word, vertices }
        };
        parts.into_iter().map(reserve).collect()
    }

    /// Moves past as many of a part's primitives as fit every buffer of its stream, and counts them.
    fn reserve(&mut self, captures: &[Capture], part: &Part, corners: u64) -> u64 {
        let sizes: [_; MAX_FEEDBACK_BUFFERS] = std::array::from_fn(|buffer| {
            let is_own = |it: &&Capture| it.stream == part.stream && it.buffer as usize == buffer;
            captures.iter().find(is_own).map_or(0, |capture| u64::from(capture.stride) * corners)
        });
        let room = |buffer: usize| {
            let left = (self.buffers[buffer]?.len() as u64).saturating_sub(self.offsets[buffer]);
            left.checked_div(sizes[buffer])
        };
        let fitting = (0..MAX_FEEDBACK_BUFFERS).filter_map(room).fold(part.primitives, u64::min);
        self.offsets.iter_mut().zip(sizes).for_each(|(offset, size)| *offset += fitting * size);
        fitting
    }
}

/// A part whose place is known.
pub struct Writing {
    start: Feedback,
    captures: &'static [Capture],
    stream: u32,
    chunk: usize,
    first_word: usize,
    vertices: u64,
}

impl Writing {
    /// How many it writes.
    pub fn words(&self) -> u64 {
        self.vertices * self.captures.len() as u64
    }

    /// `chunks` are those that it was placed from.
    ///
    /// # Safety
    /// The buffers are alive, and no other thread accesses the bytes that were reserved for it.
    pub unsafe fn run(&self, chunks: &[Due]) {
        let all_words = &chunks[self.chunk].chunk.captured.words[self.first_word..];
        let captures = self.captures.iter().enumerate().filter(|(_, it)| it.stream == self.stream);
        for (index, &Capture { buffer, stride, offset, .. }) in captures {
            let Some(&Some(region)) = self.start.buffers.get(buffer as usize) else { continue };
            let own = region
                .slice(self.start.offsets[buffer as usize], self.vertices * u64::from(stride));
            let words = all_words.iter().skip(index).step_by(self.captures.len());
            for (vertex, &word) in (0..self.vertices).zip(words) {
                let place = own.slice(vertex * u64::from(stride) + u64::from(offset), 4);
                // SAFETY: `slice` keeps the place within those bytes.
                unsafe { place.write_value(word) };
            }
        }
    }
}
