//! Cuts the draws of a pass into runs of primitives, which threads take in order.
//!
//! The cuts depend on the draws and the size of the frame, never on the threads.

use std::ops::Range;

use crate::raster::frame::Frame;
use crate::raster::front::Plan;
use crate::raster::prepared::PreparedDraw;
use crate::raster::produce::indices::IndexSource;
use crate::raster::runner::Runner;
use crate::raster::stipple::Relay;

/// Few enough for their vertices to stay in cache, and enough for few to be shaded twice.
pub const MAX_RUN_PRIMITIVES: u32 = 1024;
/// A run is shortened so that it has no more bin entries than this, were each primitive to cover
/// the whole frame.
const MAX_RUN_ENTRIES: u32 = 1 << 21;
/// One patch may become thousands of triangles.
const MAX_RUN_PATCHES: u32 = 8;
/// A run is shortened so that a geometry shader may emit this many vertices, but not below a vector.
const MAX_RUN_EMISSIONS: u32 = 1 << 14;
const MIN_RUN_INVOCATIONS: u32 = 16;

/// A part of one instance of a draw, or several whole ones.
pub struct Job {
    /// Counts up through the pass.
    pub order: u64,
    pub draw: usize,
    pub view: u32,
    /// Counted from the draw's first.
    pub instances: Range<u32>,
    /// Into the draw's indices. The job has the primitives that are completed here.
    pub positions: Range<u32>,
    pub strip: Strip,
    pub relay: Relay,
}

/// Where the latest primitive restart left off.
#[derive(Clone, Copy, Default)]
pub struct Strip {
    /// The position of its first index.
    pub start: u32,
    /// The `PrimitiveId` of its first primitive.
    pub first_id: u32,
}

/// The start of the next job.
#[derive(Default)]
pub struct Cursor {
    order: u64,
    draw: usize,
    /// The views of that draw that are finished.
    finished_views: u32,
    instance: u32,
    position: u32,
    strip: Strip,
    relay: Relay,
}

impl Cursor {
    pub fn is_at_end(&self, draws: &[PreparedDraw]) -> bool {
        self.draw == draws.len()
    }

    /// No draw may be empty.
    pub fn next(&mut self, draws: &[PreparedDraw], frame: &Frame, runner: Runner) -> Option<Job> {
        let draw = draws.get(self.draw)?;
        let (count, instance_count) = (draw.parameters.count, draw.parameters.instance_count);
        let topology = draw.topology();
        let length = run_primitives(&draw.pipeline.plan, frame) * topology.step;
        let view = (frame.views() & !self.finished_views).trailing_zeros();
        let instances = (length / count).clamp(1, instance_count - self.instance);
        let mut job = Job {
            order: self.order,
            draw: self.draw,
            view,
            instances: self.instance..self.instance + instances,
            positions: self.position..self.position.saturating_add(length).min(count),
            strip: self.strip,
            relay: std::mem::take(&mut self.relay),
        };

        self.order += 1;
        if job.positions.end < count {
            let source = IndexSource::new(draw, runner);
            self.position = job.positions.end;
            self.strip = source.for_each_strip(&job, topology, |_, _| {});
            let is_stippled = draw.state.given.stipples_lines && !draw.pipeline.plan.amplifies();
            if topology.is_line_strip() && is_stippled {
                self.relay = job.relay.link();
            }
            return Some(job);
        }
        (self.position, self.strip, self.instance) = (0, Strip::default(), job.instances.end);
        if self.instance == instance_count {
            (self.instance, self.finished_views) = (0, self.finished_views | 1 << view);
        }
        if self.finished_views == frame.views() {
            (self.finished_views, self.draw) = (0, self.draw + 1);
        }
        Some(job)
    }
}

/// How many primitives may be binned in one go.
pub fn most_primitives(frame: &Frame) -> u32 {
    MAX_RUN_ENTRIES / frame.tile_count().max(1) as u32
}

fn run_primitives(plan: &Plan, frame: &Frame) -> u32 {
    let most = match (&plan.tessellation, &plan.geometry) {
        (Some(_), _) => MAX_RUN_PATCHES,
        (None, Some(geometry)) => {
            let invocations = MAX_RUN_EMISSIONS / geometry.modes.max_vertices.max(1);
            invocations.max(MIN_RUN_INVOCATIONS).div_ceil(geometry.modes.invocations)
        }
        (None, None) => most_primitives(frame),
    };
    most.min(MAX_RUN_PRIMITIVES)
}
