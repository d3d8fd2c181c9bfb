//! Runs the geometry shader, and joins the vertices that it emits into primitives.

use std::ops::Range;

use super::batch::{Batch, Primitives, Vertices, grow, pick};
use super::{Producer, Shading};
use crate::raster::front::GeometryPlan;
use crate::raster::kinds::{Emission, GeometryArguments, Row};
use crate::raster::records::{address_of, address_of_mut};
use crate::raster::{MAX_STREAMS, ShaderStage, Statistics};

/// A batch may emit this many vertices, or else it is one vector or one primitive. That is never
/// more than a `u16` can number.
const BATCH_VERTICES: usize = 1024;

#[derive(Default)]
pub struct Geometry {
    /// The primitives of the stage before that it has not taken.
    pub pending: Range<usize>,
    /// The latest batch.
    vertices: Vertices,
    streams: [Primitives; MAX_STREAMS],
    places: Vec<u16>,
    gathered: Vec<Row>,
    ids: Vec<u32>,
    /// As the kernel leaves them, with gaps.
    emitted: Vertices,
    emissions: Vec<Emission>,
    counts: Vec<u32>,
    /// Where each vertex of the batch is among those.
    slots: Vec<u32>,
}

pub struct GeometryProducer<'a> {
    pub own: &'a mut Geometry,
    pub plan: &'a GeometryPlan,
    pub shading: Shading<'a>,
    pub inputs: &'a mut dyn Producer,
}

impl Producer for GeometryProducer<'_> {
    fn advance(&mut self, statistics: &mut Statistics) -> bool {
        while self.own.pending.is_empty() {
            if !self.inputs.advance(statistics) {
                return false;
            }
            self.own.pending = 0..self.inputs.batch().streams[0].len();
        }
        self.own.run(self.shading, self.plan, self.inputs.batch(), statistics);
        true
    }

    fn batch(&self) -> Batch<'_> {
        let Geometry { vertices, streams, .. } = &*self.own;
        Batch { vertices, varying_rows: self.plan.layout.varying_rows, streams }
    }
}

impl Geometry {
    /// Makes a batch of the first pending primitives.
    fn run(
        &mut self,
        shading: Shading,
        plan: &GeometryPlan,
        input: Batch,
        statistics: &mut Statistics,
    ) {
        let (vertices, rows, primitives) = (input.vertices, input.varying_rows, &input.streams[0]);
        let (modes, lanes) = (plan.modes, shading.width(ShaderStage::Geometry));
        let [inputs, most, invocations] =
            [modes.input_vertices, modes.max_vertices, modes.invocations].map(|it| it as usize);
        let vectors = (BATCH_VERTICES / (lanes * most.max(1))).max(1);
        let taken = (vectors * lanes / invocations).clamp(1, self.pending.len());
        let numbers = self.pending.start..self.pending.start + taken;
        self.pending.start = numbers.end;

        // Idle lanes read too, so there is room for a vector's worth more.
        let stride = primitives.stride;
        let mut places = &primitives.places[numbers.start * stride..numbers.end * stride];
        if stride != inputs {
            self.places.clear();
            for own in places.chunks(stride) {
                self.places.extend((0..inputs).map(|at| own[at.min(stride - 1)]));
            }
            places = &self.places;
        }
        vertices.gather(places, rows, lanes * inputs, &mut self.gathered);
        self.ids.clear();
        self.ids.extend(&primitives.ids[numbers]);
        self.ids.resize(taken + lanes, 0);

        let count = taken * invocations;
        let padded = count.next_multiple_of(lanes);
        let arguments = GeometryArguments {
            vertices: address_of(&self.gathered),
            ids: address_of(&self.ids),
            outputs: self.emitted.prepare([padded * most; 2], &plan.layout, None),
            emissions: address_of_mut(grow(&mut self.emissions, padded * most)),
            counts: address_of_mut(grow(&mut self.counts, padded)),
            count: count as u32,
            view: shading.view,
        };
        // They stay 0 if the kernel fails to run.
        self.counts[..count].fill(0);
        let kernel = (ShaderStage::Geometry, &shading.draw.pipeline.kernels.geometry);
        // SAFETY: each array has room for these vectors.
        unsafe { shading.run(kernel, &arguments, padded / lanes) };
        self.compact(plan, count, lanes);
        self.join(plan, shading.draw.pipeline.fixed.is_last_vertex_provoking);
        statistics.geometry_invocations += count as u64;
        statistics.geometry_primitives +=
            self.streams.iter().map(|it| it.len() as u64).sum::<u64>();
    }

    /// Puts the vertices in order, with no gaps.
    fn compact(&mut self, plan: &GeometryPlan, invocations: usize, lanes: usize) {
        let Self { vertices, emitted, counts, slots, .. } = self;
        let (rows, most) = (plan.layout.varying_rows, plan.modes.max_vertices as usize);
        slots.clear();
        for (vector, counts) in counts[..invocations].chunks(lanes).enumerate() {
            for (first, &count) in (vector * lanes * most..).zip(counts) {
                slots.extend((0..count as usize).map(|number| (first + number * lanes) as u32));
            }
        }
        vertices.prepare([slots.len(); 2], &plan.layout, None);
        pick(&emitted.positions, slots, 1, &mut vertices.positions);
        pick(&emitted.extras, slots, plan.layout.has_extras.into(), &mut vertices.extras);
        pick(&emitted.varyings, slots, rows, &mut vertices.varyings);
    }

    /// Cuts the strips of those vertices into primitives.
    fn join(&mut self, plan: &GeometryPlan, is_last_provoking: bool) {
        let (needed, emissions) = (plan.modes.output_vertices, &self.emissions[..]);
        self.streams.iter_mut().for_each(|stream| stream.clear(3));
        // By stream: the place and the id of the last two vertices.
        let mut latest = [[(0, 0); 2]; MAX_STREAMS];
        for (place, &slot) in self.slots.iter().enumerate() {
            let Emission { stream, in_strip, id } = emissions[slot as usize];
            let (latest, stream) =
                (&mut latest[stream as usize], &mut self.streams[stream as usize]);
            let ([a, b], c) = (*latest, (place as u32, id));
            *latest = [b, c];
            let corners = match needed {
                _ if in_strip + 1 < needed => continue,
                1 => [c, c, c],
                2 => {
                    stream.continues.push(in_strip > 1);
                    [b, c, c]
                }
                _ if in_strip % 2 == 0 => [a, b, c],
                _ if is_last_provoking => [b, a, c],
                _ => [a, c, b],
            };
            stream.places.extend_from_slice(&corners.map(|(place, _)| place as u16));
            stream.ids.push(corners[if is_last_provoking { 2 } else { 0 }].1);
        }
    }
}
