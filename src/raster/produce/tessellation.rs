//! Runs the control shader, the tessellator and the evaluation shader.

use std::ops::Range;

use ash::vk;

use super::batch::{Batch, Primitives, Vertices, grow};
use super::{Producer, Shading};
use crate::raster::front::TessellationPlan;
use crate::raster::kinds::{ControlArguments, EvaluationArguments, Levels, PatchVector, Row};
use crate::raster::records::{address_of, address_of_mut};
use crate::raster::tessellator::Mesh;
use crate::raster::{ShaderStage, Statistics};

/// A batch ends with the patch that brings it to this many vertices.
const BATCH_VERTICES: usize = 512;

#[derive(Default)]
pub struct Tessellation {
    /// The patches that have been through the control shader only.
    pub pending: Range<usize>,
    /// The latest batch.
    vertices: Vertices,
    primitives: Primitives,
    gathered: Vec<Row>,
    patches: Vec<Row>,
    mesh: Mesh,
    coordinates: Vec<[f32; 2]>,
    vectors: Vec<PatchVector>,
}

pub struct TessellationProducer<'a> {
    pub own: &'a mut Tessellation,
    pub plan: &'a TessellationPlan,
    pub shading: Shading<'a>,
    pub patches: &'a mut dyn Producer,
}

impl Producer for TessellationProducer<'_> {
    fn advance(&mut self, statistics: &mut Statistics) -> bool {
        while self.own.pending.is_empty() {
            if !self.patches.advance(statistics) {
                return false;
            }
            self.own.control(self.shading, self.plan, self.patches.batch());
            statistics.control_patches += self.own.pending.len() as u64;
        }
        self.own.evaluate(
            self.shading,
            self.plan,
            &self.patches.batch().streams[0].ids,
            statistics,
        );
        true
    }

    fn batch(&self) -> Batch<'_> {
        let Tessellation { vertices, primitives, .. } = &*self.own;
        let varying_rows = self.plan.layout.varying_rows;
        Batch { vertices, varying_rows, streams: std::slice::from_ref(primitives) }
    }
}

impl Tessellation {
    /// Takes all the patches of a batch.
    fn control(&mut self, shading: Shading, plan: &TessellationPlan, input: Batch) {
        let (vertices, rows, patches) = (input.vertices, input.varying_rows, &input.streams[0]);
        let per_group = shading.width(ShaderStage::Control) / plan.modes.points as usize;
        let padded = patches.len().next_multiple_of(per_group);
        let spare = (padded - patches.len()) * patches.stride;
        vertices.gather(&patches.places, rows, spare, &mut self.gathered);
        let arguments = ControlArguments {
            vertices: address_of(&self.gathered),
            patches: address_of_mut(grow(&mut self.patches, padded * plan.patch_rows)),
            count: patches.len() as u32,
            first_id: patches.ids.first().copied().unwrap_or(0),
            points: patches.stride as u32,
            view: shading.view,
        };
        let kernel = (ShaderStage::Control, &shading.draw.pipeline.kernels.control);
        // SAFETY: both arrays have room for these workgroups.
        unsafe { shading.run(kernel, &arguments, padded / per_group) };
        self.pending = 0..patches.len();
    }

    /// Makes a batch of the first pending patches. `ids` are those of all the job's.
    fn evaluate(
        &mut self,
        shading: Shading,
        plan: &TessellationPlan,
        ids: &[u32],
        statistics: &mut Statistics,
    ) {
        let (pattern, lanes) = (plan.modes.pattern, shading.width(ShaderStage::Evaluation));
        let origin = shading.draw.state.given.domain_origin;
        let is_mirrored = pattern.vertices_per_primitive() == 3
            && plan.modes.is_clockwise == (origin == vk::TessellationDomainOrigin::LOWER_LEFT);
        self.coordinates.clear();
        self.vectors.clear();
        self.primitives.clear(3);
        while self.coordinates.len() < BATCH_VERTICES
            && let Some(number) = self.pending.next()
        {
            let (patch, id) = (&self.patches[number * plan.patch_rows..], ids[number]);
            self.mesh.make(pattern, Levels::of(patch));
            let first = self.coordinates.len();
            self.coordinates.extend_from_slice(&self.mesh.coordinates);
            self.vectors.extend((first..self.coordinates.len()).step_by(lanes).map(|first| {
                let count = (self.coordinates.len() - first).min(lanes) as u32;
                PatchVector { patch: address_of(patch), id, first: first as u32, count }
            }));
            let Primitives { places, ids, .. } = &mut self.primitives;
            let start = places.len();
            places.extend(self.mesh.primitives.as_flattened().iter().map(|at| at + first as u16));
            if is_mirrored {
                places[start..]
                    .as_chunks_mut::<3>()
                    .0
                    .iter_mut()
                    .for_each(|corners| corners.swap(1, 2));
            }
            ids.resize(places.len() / 3, id);
        }

        let count = self.coordinates.len();
        self.coordinates.resize(count + lanes, [0.0; 2]);
        let arguments = EvaluationArguments {
            vectors: address_of(&self.vectors),
            coordinates: address_of(&self.coordinates),
            outputs: self.vertices.prepare([count, count + lanes], &plan.layout, None),
            view: shading.view,
        };
        let kernel = (ShaderStage::Evaluation, &shading.draw.pipeline.kernels.evaluation);
        // SAFETY: the arrays have room for a whole vector from any vertex on.
        unsafe { shading.run(kernel, &arguments, self.vectors.len()) };
        statistics.evaluation_invocations += count as u64;
    }
}
