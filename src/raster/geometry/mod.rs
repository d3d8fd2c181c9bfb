//! The first half of the tiler: from draws to bins of primitives, on any number of threads.

pub mod bins;
mod clip;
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
use super::produce::indices::IndexSource;
use super::produce::{Batch, Primitives, Producer, Producers, Shading, Varyings};
use super::runner::Runner;
use crate::profile;
use bins::Bins;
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
    producers: Producers,
    /// The primitives of the latest batch that are not in the bins yet.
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
    pub fn run(&mut self, job: Job, draw: &PreparedDraw, frame: &Frame, runner: Runner) {
        profile::charge_to(draw.profile_id);
        let (source, shading) =
            (IndexSource::new(draw, runner), Shading::new(draw, job.view, runner));
        self.producers.reset();
        self.producers.vertex.begin(&source, &job, draw, &mut self.statistics);
        self.unbinned = 0..0;
        self.work_on(job, draw, frame, shading);
    }

    /// Goes on with the paused job, if there is one.
    pub fn resume(&mut self, draws: &[PreparedDraw], frame: &Frame, runner: Runner) {
        let Some(job) = self.paused.take() else { return };
        let draw = &draws[job.draw];
        profile::charge_to(draw.profile_id);
        let shading = Shading::new(draw, job.view, runner);
        self.work_on(job, draw, frame, shading);
    }

    fn work_on(&mut self, job: Job, draw: &PreparedDraw, frame: &Frame, shading: Shading) {
        let Self {
            bins,
            captured,
            statistics,
            producers,
            unbinned,
            projected,
            stipple_counter,
            ..
        } = self;
        bins.begin_job(job.order, job.draw);
        let mut intake = Intake {
            job: &job,
            draw,
            frame,
            bins,
            captured,
            statistics,
            unbinned,
            projected,
            stipple_counter,
        };
        let is_done = producers.with_last(shading, |producer| intake.drain(producer));
        self.bins.close_segments();
        self.paused = (!is_done).then_some(job);
    }
}

/// Takes the batches of one job into the bins.
struct Intake<'a> {
    job: &'a Job,
    draw: &'a PreparedDraw,
    frame: &'a Frame,
    bins: &'a mut Bins,
    captured: &'a mut Captured,
    statistics: &'a mut Statistics,
    unbinned: &'a mut Range<usize>,
    projected: &'a mut Vec<ScreenVertex>,
    stipple_counter: &'a Cell<f64>,
}

impl Intake<'_> {
    /// Bins batches until there are no more, and then says so, or until the job has to pause.
    fn drain(&mut self, producer: &mut dyn Producer) -> bool {
        // Other jobs are small, and may have a successor that waits for their stipple counter.
        let amplifies = self.draw.pipeline.plan.amplifies();
        let limit = if amplifies { self.bytes() + MAX_JOB_BYTES } else { usize::MAX };
        let mut varyings = Varyings::InBatch;
        while self.bytes() <= limit {
            if Range::is_empty(self.unbinned) {
                let Some(place) = producer.advance_into(self.bins, self.statistics) else {
                    return true;
                };
                varyings = place;
                self.accept(producer.batch(), varyings);
                if !amplifies {
                    self.stipple_counter.set(self.job.relay.receive());
                    self.bin(producer.batch(), &mut varyings, usize::MAX);
                    self.job.relay.send(self.stipple_counter.get());
                }
            } else {
                let most = jobs::most_primitives(self.frame) as usize;
                self.bin(producer.batch(), &mut varyings, most);
            }
        }
        false
    }

    fn bytes(&self) -> usize {
        self.bins.bytes() + self.captured.bytes()
    }

    /// Counts a new batch, and lets transform feedback have it.
    fn accept(&mut self, batch: Batch, varyings: Varyings) {
        let (job, draw) = (self.job, self.draw);
        if draw.is_captured {
            let rows = match varyings {
                Varyings::InBatch => &batch.vertices.varyings[..],
                Varyings::InBins { first_row } => &self.bins.varyings[first_row as usize..],
            };
            self.captured.add(job.order, (job.draw, draw), rows, batch.streams);
        }
        let generated = self.statistics.primitives_generated.iter_mut();
        generated.zip(batch.streams).for_each(|(sum, new)| *sum += new.len() as u64);
        let count = rasterized(batch, draw).map_or(0, Primitives::len);
        self.statistics.clipping_invocations += count as u64;
        self.projected.clear();
        *self.unbinned = 0..count;
    }

    /// Bins up to `most` of the batch's primitives that are left, and its varyings if they are not yet.
    fn bin(&mut self, batch: Batch, varyings: &mut Varyings, most: usize) {
        let Some(primitives) = rasterized(batch, self.draw) else { return };
        let vertices = batch.vertices;
        let first_row = match *varyings {
            Varyings::InBins { first_row } => first_row,
            Varyings::InBatch => {
                let (first_row, rows) = (self.bins.next_row(), vertices.count * batch.varying_rows);
                self.bins.add_varyings(rows, rows).copy_from_slice(&vertices.varyings[..rows]);
                first_row
            }
        };
        *varyings = Varyings::InBins { first_row };
        let numbers = self.unbinned.start..self.unbinned.start + self.unbinned.len().min(most);
        self.unbinned.start = numbers.end;
        let shaded = Shaded {
            draw: self.draw,
            frame: self.frame,
            view: self.job.view,
            primitives: &primitives.corners()[numbers.clone()],
            ids: &primitives.ids[numbers.clone()],
            continues: primitives.continues.get(numbers).unwrap_or_default(),
            positions: &vertices.positions[..vertices.count],
            extras: &vertices.extras,
            first_row,
            stipple_counter: self.stipple_counter,
        };
        self.statistics.clipping_primitives += shaded.bin(self.bins, self.projected);
    }
}

/// The stream that goes on to the rasteriser, if any does.
fn rasterized<'b>(batch: Batch<'b>, draw: &PreparedDraw) -> Option<&'b Primitives> {
    let state = &draw.state.given;
    batch.streams.get(state.rasterization_stream as usize).filter(|_| !state.discards_primitives)
}
