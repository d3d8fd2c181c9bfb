//! Runs the geometry shader, and joins the vertices that it emits into primitives.

use std::ops::Range;

use super::Shading;
use super::batch::{Primitives, Vertices, grow};
use crate::raster::calls::{Emission, GeometryCall, Row};
use crate::raster::front::GeometryPlan;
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
    pub vertices: Vertices,
    pub streams: [Primitives; MAX_STREAMS],
    gathered: Vec<Row>,
    ids: Vec<u32>,
    /// As the kernel leaves them, with gaps.
    emitted: Vertices,
    emissions: Vec<Emission>,
    counts: Vec<u32>,
}

impl Geometry {
    /// Makes a batch of the first pending primitives, whose vertices have `rows` each.
    pub fn run(
        &mut self,
        shading: Shading,
        plan: &GeometryPlan,
        (vertices, primitives): (&Vertices, &Primitives),
        rows: usize,
        statistics: &mut Statistics,
    ) {
        let (modes, lanes) = (plan.modes, shading.width(ShaderStage::Geometry));
        let [inputs, most, invocations] =
            [modes.input_vertices, modes.max_vertices, modes.invocations].map(|it| it as usize);
        let vectors = (BATCH_VERTICES / (lanes * most.max(1))).max(1);
        let taken = (vectors * lanes / invocations).clamp(1, self.pending.len());
        let numbers = self.pending.start..self.pending.start + taken;
        self.pending.start = numbers.end;

        // Idle lanes read too, so there is room for a vector's worth more.
        let stride = primitives.stride;
        let own = primitives.places[numbers.start * stride..numbers.end * stride].chunks(stride);
        let places = own.flat_map(|own| (0..inputs).map(|at| own[at.min(stride - 1)]));
        vertices.gather(places, rows, lanes * inputs, &mut self.gathered);
        self.ids.clear();
        self.ids.extend(&primitives.ids[numbers]);
        self.ids.resize(taken + lanes, 0);

        let count = taken * invocations;
        let padded = count.next_multiple_of(lanes);
        let call = GeometryCall {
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
        // SAFETY: each array has room for these vectors.
        unsafe { shading.run(ShaderStage::Geometry, &call, padded / lanes) };
        self.join(plan, count, lanes, shading.draw.pipeline.fixed.is_last_vertex_provoking);
        statistics.geometry_invocations += count as u64;
        statistics.geometry_primitives +=
            self.streams.iter().map(|it| it.len() as u64).sum::<u64>();
    }

    /// Puts the vertices in order with no gaps, and cuts their strips into primitives.
    fn join(
        &mut self,
        plan: &GeometryPlan,
        invocations: usize,
        lanes: usize,
        is_last_provoking: bool,
    ) {
        let Self { vertices, streams, emitted, emissions, counts, .. } = self;
        let (rows, most) = (plan.layout.varying_rows, plan.modes.max_vertices as usize);
        let total = counts[..invocations].iter().map(|&count| count as usize).sum();
        vertices.prepare([total; 2], &plan.layout, None);
        streams.iter_mut().for_each(|stream| stream.clear(3));
        // By stream: the place and the id of the last three vertices.
        let mut latest = [[(0, 0); 3]; MAX_STREAMS];
        let slots = counts[..invocations].iter().enumerate().flat_map(|(invocation, &count)| {
            let first = invocation / lanes * lanes * most + invocation % lanes;
            (0..count as usize).map(move |number| first + number * lanes)
        });
        slots.enumerate().for_each(|(place, slot)| {
            vertices.positions[place] = emitted.positions[slot];
            if plan.layout.has_extras {
                vertices.extras[place] = emitted.extras[slot];
            }
            (0..rows).for_each(|row| {
                vertices.varyings[place * rows + row] = emitted.varyings[slot * rows + row]
            });

            let Emission { stream, in_strip, id } = emissions[slot];
            let (latest, stream) = (&mut latest[stream as usize], &mut streams[stream as usize]);
            *latest = [latest[1], latest[2], (place as u16, id)];
            let [a, b, c] = *latest;
            let corners = match plan.modes.output_vertices {
                needed if in_strip + 1 < needed => return,
                1 => [c, c, c],
                2 => {
                    stream.continues.push(in_strip > 1);
                    [b, c, c]
                }
                _ if in_strip % 2 == 0 => [a, b, c],
                _ if is_last_provoking => [b, a, c],
                _ => [a, c, b],
            };
            stream.places.extend(corners.map(|(place, _)| place));
            stream.ids.push(corners[if is_last_provoking { 2 } else { 0 }].1);
        });
    }
}
