//! Line stipple: the counter at each point of a segment.

use super::LineStipple;
use super::records::PIXEL;

/// Measures the stipple counter along one segment.
#[derive(Clone, Copy, Default)]
pub struct Ruler {
    /// In subpixels.
    pub start: [i32; 2],
    /// A unit vector.
    pub direction: [f64; 2],
    /// In pixels, each of which is one step of the counter.
    pub length: f64,
    /// At the start.
    pub counter: f64,
}

impl LineStipple {
    /// Whether a segment is drawn at a point, which is in subpixels.
    pub(super) fn keeps(self, ruler: &Ruler, at: [i32; 2]) -> bool {
        let along = |axis: usize| f64::from(at[axis] - ruler.start[axis]) * ruler.direction[axis];
        // The fringe of a smooth line goes with the end that it lies beyond.
        let subpixels = (along(0) + along(1)).min(ruler.length * f64::from(PIXEL) - 1.0).max(0.0);
        let counter = (ruler.counter + subpixels / f64::from(PIXEL)) as u64;
        self.pattern >> (counter / u64::from(self.factor.max(1)) % u64::from(u16::BITS)) & 1 != 0
    }
}
