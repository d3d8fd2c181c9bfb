//! Runs the control shader, the tessellator and the evaluation shader.

use std::ops::Range;

use ash::vk;

use super::Shading;
use super::batch::{Primitives, Vertices, grow};
use crate::raster::calls::{ControlCall, EvaluationCall, Levels, PatchVector, Row};
use crate::raster::front::TessellationPlan;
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
    pub vertices: Vertices,
    pub primitives: Primitives,
    gathered: Vec<Row>,
    patches: Vec<Row>,
    mesh: Mesh,
    coordinates: Vec<[f32; 2]>,
    vectors: Vec<PatchVector>,
}

impl Tessellation {
    /// Takes all the patches of a job, whose vertices have `rows` each.
    pub fn control(
        &mut self,
        shading: Shading,
        plan: &TessellationPlan,
        (vertices, patches): (&Vertices, &Primitives),
        rows: usize,
    ) {
        let per_group = shading.width(ShaderStage::Control) / plan.modes.points as usize;
        let padded = patches.len().next_multiple_of(per_group);
        let spare = (padded - patches.len()) * patches.stride;
        vertices.gather(&patches.places, rows, spare, &mut self.gathered);
        let call = ControlCall {
            vertices: address_of(&self.gathered),
            patches: address_of_mut(grow(&mut self.patches, padded * plan.patch_rows)),
            count: patches.len() as u32,
            first_id: patches.ids.first().copied().unwrap_or(0),
            points: patches.stride as u32,
            view: shading.view,
        };
        // SAFETY: both arrays have room for these workgroups.
        unsafe { shading.run(ShaderStage::Control, &call, padded / per_group) };
        self.pending = 0..patches.len();
    }

    /// Makes a batch of the first pending patches. `ids` are those of all the job's.
    pub fn evaluate(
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
        let call = EvaluationCall {
            vectors: address_of(&self.vectors),
            coordinates: address_of(&self.coordinates),
            outputs: self.vertices.prepare([count, count + lanes], &plan.layout, None),
            view: shading.view,
        };
        // SAFETY: the arrays have room for a whole vector from any vertex on.
        unsafe { shading.run(ShaderStage::Evaluation, &call, self.vectors.len()) };
        statistics.evaluation_invocations += count as u64;
    }
}
