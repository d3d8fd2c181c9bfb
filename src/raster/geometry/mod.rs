//! The first half of the tiler: from draws to bins of primitives, on any number of threads.

mod assembly;
pub mod bins;
mod clip;
mod indices;
pub mod jobs;
mod lines;
mod primitives;
mod project;
mod setup;

use std::cell::Cell;
use std::ops::Range;

use super::Statistics;
use super::feedback::Captured;
use super::frame::Frame;
use super::prepared::PreparedDraw;
use super::runner::Runner;
use super::stages::{Primitives, Shading, Stages};
use assembly::Assembly;
use bins::Bins;
use indices::IndexSource;
use jobs::Job;
use primitives::Shaded;
use project::ScreenVertex;

/// A job that amplifies pauses when it has added this much to the bins.
pub const MAX_JOB_BYTES: usize = 8 << 20;

/// One thread's bins and working memory.
#[derive(Default)]
pub struct Binner {
    pub bins: Bins,
    pub captured: Captured,
    pub statistics: Statistics,
    /// A job to go on with once the bins have been emptied.
    pub paused: Option<Job>,
    assembly: Assembly,
    stages: Stages,
    /// The primitives of the last stage's latest batch that are not in the bins yet.
    unbinned: Range<usize>,
    projected: Vec<ScreenVertex>,
    stipple_counter: Cell<f64>,
}

impl Binner {
    pub fn reset(&mut self, frame: &Frame) {
        self.bins.reset(frame);
        self.captured.clear();
    }

    /// The memory that waits for the end of a round.
    pub fn bytes(&self) -> usize {
        self.bins.bytes() + self.captured.bytes()
    }

    /// Shades a job of this draw, and bins its primitives. It may leave the job paused.
    ///
    /// # Safety
    /// As for `Renderer::begin`.
    pub unsafe fn run(&mut self, job: Job, draw: &PreparedDraw, frame: &Frame, runner: Runner) {
        // SAFETY: the caller's promise.
        let (source, shading) =
            unsafe { (IndexSource::new(draw), Shading::new(draw, job.view, runner)) };
        let Stages { indices, primitives, .. } = &mut self.stages;
        let index_count = self.assembly.assemble(&source, &job, draw, indices, primitives);
        let instances = job.instances.len() as u64;
        self.statistics.input_vertices += instances * u64::from(index_count);
        self.statistics.input_primitives += instances * primitives.len() as u64;
        self.statistics.vertex_invocations += instances * indices.len() as u64;
        self.bins.begin_job(job.order, job.draw);
        if draw.pipeline.plan.amplifies() {
            self.stages.begin(job.instances.clone());
            self.unbinned = 0..0;
            return self.amplify(job, draw, frame, shading);
        }

        for instance in job.instances.clone() {
            // The kernel writes the varyings where fragments will read them.
            let first_row = self.bins.next_row();
            self.stages.shade_vertices(shading, instance, |kept, written| {
                Some(self.bins.add_varyings(kept, written))
            });
            if draw.is_captured {
                let (varyings, streams) =
                    (&self.bins.varyings[first_row as usize..], self.stages.output(draw).1);
                self.captured.add(job.order, (job.draw, draw), varyings, streams);
            }
            let all = self.accept_batch(draw);
            self.stipple_counter.set(job.relay.receive());
            self.bin(&job, draw, frame, all, first_row);
            job.relay.send(self.stipple_counter.get());
        }
        self.bins.close_segments();
    }

    /// Goes on with the paused job, if there is one.
    ///
    /// # Safety
    /// As for `Renderer::begin`.
    pub unsafe fn resume(&mut self, draws: &[PreparedDraw], frame: &Frame, runner: Runner) {
        let Some(job) = self.paused.take() else { return };
        let draw = &draws[job.draw];
        // SAFETY: the caller's promise.
        let shading = unsafe { Shading::new(draw, job.view, runner) };
        self.bins.begin_job(job.order, job.draw);
        self.amplify(job, draw, frame, shading);
    }

    /// Bins the batches of a job's last stage, until there are no more or it has to pause.
    fn amplify(&mut self, job: Job, draw: &PreparedDraw, frame: &Frame, shading: Shading) {
        let (limit, mut first_row) = (self.bytes() + MAX_JOB_BYTES, None);
        while self.bytes() <= limit {
            if self.unbinned.is_empty() {
                if !self.stages.advance(shading, &mut self.statistics) {
                    return self.bins.close_segments();
                }
                if draw.is_captured {
                    let (vertices, streams) = self.stages.output(draw);
                    self.captured.add(job.order, (job.draw, draw), &vertices.varyings, streams);
                }
                (self.unbinned, first_row) = (self.accept_batch(draw), None);
                continue;
            }
            let first_row = *first_row.get_or_insert_with(|| {
                let (vertices, first) = (self.stages.output(draw).0, self.bins.next_row());
                let rows = vertices.count * draw.pipeline.layout.varying_rows;
                self.bins.add_varyings(rows, rows).copy_from_slice(&vertices.varyings[..rows]);
                first
            });
            let Range { start, end } = self.unbinned;
            self.unbinned.start = end.min(start + jobs::most_primitives(frame) as usize);
            self.bin(&job, draw, frame, start..self.unbinned.start, first_row);
        }
        self.bins.close_segments();
        self.paused = Some(job);
    }

    /// Counts the last stage's new batch, and returns the numbers of the primitives to rasterise.
    fn accept_batch(&mut self, draw: &PreparedDraw) -> Range<usize> {
        let generated = self.statistics.primitives_generated.iter_mut();
        generated.zip(self.stages.output(draw).1).for_each(|(sum, new)| *sum += new.len() as u64);
        let count = rasterized(&self.stages, draw).map_or(0, Primitives::len);
        self.statistics.clipping_invocations += count as u64;
        self.projected.clear();
        0..count
    }

    /// Bins some primitives of the last stage's batch, whose varyings are in the bins.
    fn bin(
        &mut self,
        job: &Job,
        draw: &PreparedDraw,
        frame: &Frame,
        numbers: Range<usize>,
        first_row: u32,
    ) {
        let Some(primitives) = rasterized(&self.stages, draw) else { return };
        let vertices = self.stages.output(draw).0;
        let shaded = Shaded {
            draw,
            frame,
            view: job.view,
            primitives: &primitives.corners()[numbers.clone()],
            ids: &primitives.ids[numbers.clone()],
            continues: primitives.continues.get(numbers).unwrap_or_default(),
            positions: &vertices.positions[..vertices.count],
            extras: &vertices.extras,
            first_row,
            stipple_counter: &self.stipple_counter,
        };
        self.statistics.clipping_primitives += shaded.bin(&mut self.bins, &mut self.projected);
    }
}

/// The stream that goes on to the rasteriser, if any does.
fn rasterized<'s>(stages: &'s Stages, draw: &PreparedDraw) -> Option<&'s Primitives> {
    let (state, streams) = (&draw.state.given, stages.output(draw).1);
    streams.get(state.rasterization_stream as usize).filter(|_| !state.discards_primitives)
}
