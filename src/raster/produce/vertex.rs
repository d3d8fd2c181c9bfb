//! Assembles the primitives of a job, and runs the vertex shader. Each instance is a batch.

use std::ops::Range;

use super::assembly::Assembly;
use super::batch::{Batch, Primitives, Vertices};
use super::indices::IndexSource;
use super::{Producer, Shading, Varyings};
use crate::raster::geometry::bins::Bins;
use crate::raster::geometry::jobs::Job;
use crate::raster::kinds::VertexArguments;
use crate::raster::prepared::PreparedDraw;
use crate::raster::records::address_of;
use crate::raster::{ShaderStage, Statistics};

#[derive(Default)]
pub struct VertexPath {
    assembly: Assembly,
    /// The `VertexIndex` of each distinct vertex.
    indices: Vec<u32>,
    primitives: Primitives,
    vertices: Vertices,
    /// Those that have not been shaded.
    instances: Range<u32>,
}

impl VertexPath {
    pub fn begin(
        &mut self,
        source: &IndexSource,
        job: &Job,
        draw: &PreparedDraw,
        statistics: &mut Statistics,
    ) {
        let Self { assembly, indices, primitives, .. } = self;
        let index_count = assembly.assemble(source, job, draw, indices, primitives);
        let instances = job.instances.len() as u64;
        statistics.input_vertices += instances * u64::from(index_count);
        statistics.input_primitives += instances * primitives.len() as u64;
        statistics.vertex_invocations += instances * indices.len() as u64;
        self.instances = job.instances.clone();
    }
}

pub struct VertexProducer<'a> {
    pub own: &'a mut VertexPath,
    pub shading: Shading<'a>,
}

impl VertexProducer<'_> {
    /// Shades the next instance, if there is one.
    fn shade(&mut self, bins: Option<&mut Bins>) -> bool {
        let (shading, VertexPath { indices, vertices, instances, .. }) =
            (self.shading, &mut *self.own);
        let Some(instance) = instances.next() else { return false };
        let pipeline = &shading.draw.pipeline;
        let (count, lanes) = (indices.len(), shading.width(ShaderStage::Vertex));
        let (layout, padded) = (&pipeline.plan.vertex, count.next_multiple_of(lanes));
        let rows = layout.varying_rows;
        let varyings = bins.map(|bins| bins.add_varyings(count * rows, padded * rows));
        indices.resize(padded, 0);
        let arguments = VertexArguments {
            indices: address_of(indices),
            outputs: vertices.prepare([count, padded], layout, varyings),
            count: count as u32,
            instance,
            view: shading.view,
        };
        let kernel = (ShaderStage::Vertex, &pipeline.kernels.vertex);
        // SAFETY: each array has just been given room for these vectors, and stays where it is.
        unsafe { shading.run(kernel, &arguments, padded / lanes) };
        indices.truncate(count);
        true
    }
}

impl Producer for VertexProducer<'_> {
    fn advance(&mut self, _: &mut Statistics) -> bool {
        self.shade(None)
    }

    fn advance_into(&mut self, bins: &mut Bins, _: &mut Statistics) -> Option<Varyings> {
        let first_row = bins.next_row();
        self.shade(Some(bins)).then_some(Varyings::InBins { first_row })
    }

    fn batch(&self) -> Batch<'_> {
        let VertexPath { vertices, primitives, .. } = &*self.own;
        let varying_rows = self.shading.draw.pipeline.plan.vertex.varying_rows;
        Batch { vertices, varying_rows, streams: std::slice::from_ref(primitives) }
    }
}
