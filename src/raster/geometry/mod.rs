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

use super::Statistics;
use super::frame::Frame;
use super::prepared::PreparedDraw;
use super::records::{Extras, VertexCall, address_of, address_of_mut};
use super::runner::Runner;
use super::topology::Topology;
use assembly::Assembly;
use bins::Bins;
use indices::IndexSource;
use jobs::Job;
use primitives::Shaded;
use project::ScreenVertex;

/// One thread's bins and working memory.
#[derive(Default)]
pub struct Binner {
    pub bins: Bins,
    pub statistics: Statistics,
    assembly: Assembly,
    positions: Vec<[f32; 4]>,
    extras: Vec<Extras>,
    projected: Vec<ScreenVertex>,
}

impl Binner {
    /// Shades the vertices of a job of this draw, and bins its primitives.
    ///
    /// # Safety
    /// As for `Renderer::begin`.
    pub unsafe fn run(&mut self, job: &Job, draw: &PreparedDraw, frame: &Frame, runner: Runner) {
        let (pipeline, kernel) = (&draw.pipeline, &draw.pipeline.vertex);
        let mut context = draw.context;
        context.resources.callee = kernel.callee();
        let topology = Topology::new(draw.state.given.topology);
        // SAFETY: the caller's promise.
        let source = unsafe { IndexSource::new(draw) };
        self.assembly.assemble(&source, job, topology, pipeline.fixed.is_last_vertex_provoking);
        self.count_inputs(job.instances.len() as u64, draw);

        let count = self.assembly.vertices.len();
        let padded = count.next_multiple_of(kernel.invocations() as usize);
        let extras = if pipeline.layout.has_extras { padded } else { 0 };
        self.assembly.vertices.resize(padded, 0);
        self.positions.resize(padded, [0.0; 4]);
        self.extras.resize(extras, Extras::default());
        self.bins.begin_job(job.order, job.draw);
        for instance in job.instances.clone() {
            let rows = pipeline.layout.varying_rows;
            let (first_row, varyings) = self.bins.add_varyings(count * rows, padded * rows);
            let call = VertexCall {
                indices: address_of(&self.assembly.vertices),
                positions: address_of_mut(&mut self.positions),
                extras: address_of_mut(&mut self.extras),
                varyings: address_of_mut(varyings),
                count: count as u32,
                instance,
                view: job.view,
            };
            let vectors = 0..padded as u32 / kernel.invocations();
            // SAFETY: each array has room for these vectors; the rest is the caller's promise.
            unsafe { runner.run(kernel, &draw.vertex_choice, &context, &call, vectors) };
            if !draw.state.given.discards_primitives {
                let (positions, extras) = (&self.positions[..count], &self.extras[..]);
                let (view, assembly) = (job.view, &self.assembly);
                let stipple_counter = &Cell::new(job.relay.receive());
                let shaded = Shaded {
                    draw,
                    frame,
                    view,
                    assembly,
                    positions,
                    extras,
                    first_row,
                    stipple_counter,
                };
                self.statistics.clipping_primitives +=
                    shaded.bin(&mut self.bins, &mut self.projected);
                job.relay.send(stipple_counter.get());
            }
        }
        self.bins.close_segments();
    }

    fn count_inputs(&mut self, instances: u64, draw: &PreparedDraw) {
        let (assembly, statistics) = (&self.assembly, &mut self.statistics);
        let primitives = instances * assembly.primitives.len() as u64;
        statistics.input_vertices += instances * u64::from(assembly.index_count);
        statistics.input_primitives += primitives;
        statistics.vertex_invocations += instances * assembly.vertices.len() as u64;
        if !draw.state.given.discards_primitives {
            statistics.clipping_invocations += primitives;
        }
    }
}
