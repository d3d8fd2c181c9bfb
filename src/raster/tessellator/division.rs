//! How a tessellation level divides an edge.

use serde::{Deserialize, Serialize};

/// `maxTessellationGenerationLevel`.
pub const MAX_LEVEL: u32 = 64;
/// Levels are rounded up to a multiple of one over this, so that no segment is too short for a float.
const LEVEL_STEPS: u32 = 1 << 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Spacing {
    Equal,
    FractionalEven,
    FractionalOdd,
}

/// Between two whole levels, a vertex moves in a line from its place in one to its place in the other. A
/// short segment grows in each half of the edge, where GPUs have it.
#[derive(Clone, Copy)]
pub struct Division {
    pub segments: u16,
    level: f32,
}

impl Division {
    /// NaN counts as the least level.
    pub fn new(level: f32, spacing: Spacing) -> Self {
        let (least, most) = match spacing {
            Spacing::Equal => (1, MAX_LEVEL),
            Spacing::FractionalEven => (2, MAX_LEVEL),
            Spacing::FractionalOdd => (1, MAX_LEVEL - 1),
        };
        let scaled = level.max(least as f32).min(most as f32) * LEVEL_STEPS as f32;
        let steps = scaled as u32 + u32::from((scaled as u32 as f32) < scaled);
        let (whole, fractional) = (steps.div_ceil(LEVEL_STEPS), steps as f32 / LEVEL_STEPS as f32);
        let (segments, level) = match spacing {
            Spacing::Equal => (whole, whole as f32),
            Spacing::FractionalEven => (whole.next_multiple_of(2), fractional),
            Spacing::FractionalOdd => (whole | 1, fractional),
        };
        Self { segments: segments as u16, level }
    }

    /// An inner level of 1 counts as infinitesimally more once any other level is above 1. With odd
    /// spacing, that puts the inner vertices on the edges.
    pub fn at_least_two(self, spacing: Spacing) -> Self {
        match (self.segments, spacing) {
            (1, Spacing::FractionalOdd) => Self { segments: 3, ..self },
            (1, _) => Self::new(2.0, spacing),
            _ => self,
        }
    }

    /// Where the vertex after this many segments is, from 0 to 1.
    pub fn at(self, vertex: u16) -> f32 {
        let from_end = vertex.min(self.segments - vertex);
        let distance = snap(match self.segments - 2 * from_end {
            0 => 0.5,
            _ if self.level >= f32::from(self.segments) => f32::from(from_end) / self.level,
            _ => {
                let fewer = self.segments - 2;
                let before = f32::from(from_end - u16::from(from_end > short_segment(fewer)))
                    / f32::from(fewer);
                let after = f32::from(from_end) / f32::from(self.segments);
                before + (after - before) * (self.level - f32::from(fewer)) / 2.0
            }
        });
        if from_end == vertex { distance } else { 1.0 - distance }
    }
}

/// The number of the segment that is added to so many. Each round of additions doubles those of a half edge.
fn short_segment(segments: u16) -> u16 {
    let half = segments / 2;
    half.checked_ilog2().map_or(0, |round| 2 * (half - (1 << round)) + 1)
}

/// Rounds a number from 0 to 1 to a multiple of 2^-23. Sums and differences of those are exact.
pub fn snap(x: f32) -> f32 {
    (x + 1.0) - 1.0
}
