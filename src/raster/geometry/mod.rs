//! The first half of the tiler: from draws to bins of primitives, on any number of threads.

pub mod bins;
pub mod chunk;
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
use super::flush::Flush;
use super::frame::Frame;
use super::prepared::{Counting, PreparedDraw};
use super::produce::indices::IndexSource;
use super::produce::{Batch, Primitives, Producer, Producers, Shading, Varyings};
use super::runner::Runner;
use crate::profile;
use bins::Bins;
use chunk::Chunk;
use jobs::{Job, Ticket};
use primitives::Shaded;
use project::ScreenVertex;

/// A ticket pauses when it has added this much to its chunk.
pub const MAX_TICKET_BYTES: usize = 8 << 20;

/// One thread's working memory. A ticket that pauses keeps its place in it.
#[derive(Default)]
pub struct Binner {
    statistics: Statistics,
    /// Whether the ticket has paused within a job.
    is_in_job: bool,
    producers: Producers,
    /// The primitives of the latest batch that are not in the bins yet.
    unbinned: Range<usize>,
    projected: Vec<ScreenVertex>,
    stipple_counter: f64,
}

impl Binner {
    /// Shades the jobs of a ticket, and bins their primitives. It leaves some if it has to pause, and must
    /// then be given the same ticket next.
    pub fn run(&mut self, ticket: &mut Ticket, chunk: &mut Chunk, flush: &Flush, runner: Runner) {
        let (limit, frame) = (chunk.bytes() + MAX_TICKET_BYTES, flush.frame());
        while !ticket.jobs.is_empty() && chunk.bytes() <= limit {
            let listed = flush.advance_to_draw(ticket);
            profile::charge_to(listed.given.profile_id);
            if chunk.draws.last().is_none_or(|last| last.number != ticket.draw) {
                chunk.draws.push(flush.prepare(ticket.draw, chunk.draws.last(), runner));
            }
            let room = limit.saturating_sub(chunk.bytes());
            let Chunk { draws, bins, captured, .. } = chunk;
            let (number, draw) = (draws.len() - 1, &draws[draws.len() - 1]);
            let job =
                flush.tickets().job(ticket, (&listed.given, listed.first_job), draw, frame, runner);
            if !std::mem::take(&mut self.is_in_job) {
                self.begin(&job, draw, runner);
            }
            let Self { statistics, producers, unbinned, projected, stipple_counter, .. } = self;
            bins.begin_job(job.order, number);
            let mut intake = Intake {
                job: &job,
                draw,
                number,
                frame,
                bins,
                captured,
                statistics,
                unbinned,
                projected,
                stipple_counter: Cell::from_mut(stipple_counter),
            };
            let shading = Shading::new(draw, job.view, runner);
            self.is_in_job = !producers.with_last(shading, |producer| intake.drain(producer, room));
            bins.close_segments();
            draw.count_geometry(&mut self.statistics);
            if self.is_in_job {
                return;
            }
            ticket.jobs.start += 1;
        }
    }

    fn begin(&mut self, job: &Job, draw: &PreparedDraw, runner: Runner) {
        if draw.counting == Counting::All {
            self.statistics = Statistics::default();
        }
        self.unbinned = 0..0;
        if let Some(plan) = &draw.pipeline.plan.mesh {
            let has_tasks = draw.pipeline.kernels.task.is_some();
            return self.producers.meshes.begin(job, &draw.parameters, plan, has_tasks);
        }
        self.producers.reset();
        self.producers.vertex.begin(
            &IndexSource::new(draw, runner),
            job,
            draw,
            &mut self.statistics,
        );
    }
}

/// Takes the batches of one job into the bins.
struct Intake<'a> {
    job: &'a Job,
    draw: &'a PreparedDraw,
    /// That of the draw in its chunk.
    number: usize,
    frame: &'a Frame,
    bins: &'a mut Bins,
    captured: &'a mut Captured,
    statistics: &'a mut Statistics,
    unbinned: &'a mut Range<usize>,
    projected: &'a mut Vec<ScreenVertex>,
    stipple_counter: &'a Cell<f64>,
}

impl Intake<'_> {
    /// Bins batches until there are no more, and then says so, or until they have filled `room`.
    fn drain(&mut self, producer: &mut dyn Producer, room: usize) -> bool {
        // Other jobs are small, and write their varyings straight into the bins.
        let amplifies = self.draw.pipeline.plan.amplifies();
        let limit = if amplifies { self.bytes() + room } else { usize::MAX };
        let mut varyings = Varyings::InBatch;
        while self.bytes() <= limit {
            if Range::is_empty(self.unbinned) {
                let Some(place) = producer.advance_into(self.bins, self.statistics) else {
                    return true;
                };
                varyings = place;
                self.accept(producer.batch(), varyings);
                if !amplifies {
                    if !self.job.continues_stipple {
                        self.stipple_counter.set(0.0);
                    }
                    self.bin(producer.batch(), &mut varyings, usize::MAX);
                }
            } else {
                let most = self.frame.most_primitives() as usize;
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
            self.captured.add(job.order, (self.number, draw), rows, batch.streams);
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
