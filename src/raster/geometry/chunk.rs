//! What one worker makes of some jobs: their draws, their bins, and what transform feedback has captured.

use std::ops::{Index, Range};
use std::sync::Arc;

use super::bins::Bins;
use crate::raster::feedback::Captured;
use crate::raster::frame::Frame;
use crate::raster::prepared::{PreparedDraw, PreparedState};

/// A draw's number has that of its chunk above so many bits.
const DRAW_BITS: u32 = 16;

#[derive(Default)]
pub struct Chunk {
    /// Each worker prepares those that it has jobs of, so none waits for another. Once their flush has
    /// ended they refer to freed memory, and may only be dropped.
    pub draws: Vec<PreparedDraw>,
    pub bins: Bins,
    pub captured: Captured,
    most_bytes: usize,
}

/// A chunk, and those of its jobs that one round paints. Earlier ones have been painted, and later ones
/// wait for a job that has paused.
#[derive(Clone)]
pub struct Due {
    pub chunk: Arc<Chunk>,
    pub jobs: Range<u64>,
}

/// The draws of all the chunks of a round.
#[derive(Clone, Copy)]
pub struct Draws<'a>(pub &'a [Due]);

impl Chunk {
    pub fn reset(&mut self, frame: &Frame) {
        self.draws.clear();
        self.bins.reset(frame);
        self.captured.clear();
    }

    /// The memory in use.
    pub fn bytes(&self) -> usize {
        let draws = self.draws.len() * (size_of::<PreparedDraw>() + size_of::<PreparedState>());
        draws + self.bins.bytes() + self.captured.bytes()
    }

    /// The most that it has held when it was sealed.
    pub fn most_bytes(&self) -> usize {
        self.most_bytes
    }

    /// Makes it ready to be painted.
    pub fn seal(&mut self) {
        self.bins.sort_segments();
        self.most_bytes = self.most_bytes.max(self.bytes());
    }
}

impl Draws<'_> {
    /// That of a chunk's draw.
    pub fn number(chunk: usize, draw: u32) -> u32 {
        const { assert!(crate::raster::renderer::MAX_LISTED <= 1 << DRAW_BITS) };
        (chunk as u32) << DRAW_BITS | draw
    }
}

impl Index<usize> for Draws<'_> {
    type Output = PreparedDraw;

    #[inline]
    fn index(&self, number: usize) -> &PreparedDraw {
        &self.0[number >> DRAW_BITS].chunk.draws[number % (1 << DRAW_BITS)]
    }
}
