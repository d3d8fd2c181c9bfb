//! Runs the shaders that come before rasterisation, for one job.
//!
//! Each stage makes a small batch at a time, and only when the stage after it has used up the last.
//! So a job can pause between any two batches, and needs little memory however much it amplifies.

mod batch;
mod geometry;
mod tessellation;

use std::ops::Range;

use super::calls::{Row, VertexCall};
use super::prepared::PreparedDraw;
use super::records::address_of;
use super::runner::Runner;
use super::{ShaderStage, Statistics};
use crate::exec::{Choice, Kernel};
pub use batch::{Primitives, Vertices};
use geometry::Geometry;
use tessellation::Tessellation;

/// What all the stages of a job share.
#[derive(Clone, Copy)]
pub struct Shading<'a> {
    draw: &'a PreparedDraw,
    view: u32,
    runner: Runner<'a>,
}

impl<'a> Shading<'a> {
    /// # Safety
    /// As for `Renderer::begin`, for as long as it is used.
    pub unsafe fn new(draw: &'a PreparedDraw, view: u32, runner: Runner<'a>) -> Self {
        Self { draw, view, runner }
    }

    /// How many invocations a workgroup of a stage has.
    pub fn width(self, stage: ShaderStage) -> usize {
        self.kernel(stage).0.invocations() as usize
    }

    /// # Safety
    /// `call` is the stage's arguments, which hold for this many workgroups.
    unsafe fn run<T>(self, stage: ShaderStage, call: &T, workgroups: usize) {
        let ((kernel, choice), mut context) = (self.kernel(stage), self.draw.context);
        context.resources.callee = kernel.callee();
        // SAFETY: the caller's promise, and that of `new`.
        unsafe { self.runner.run(kernel, choice, &context, call, 0..workgroups as u32) };
    }

    fn kernel(self, stage: ShaderStage) -> (&'a Kernel, &'a Choice) {
        let (kernel, choice) = (&self.draw.pipeline.front[stage], &self.draw.front_choices[stage]);
        kernel.as_ref().zip(choice.as_ref()).expect("the plan has the stage")
    }
}

/// One thread's working memory.
#[derive(Default)]
pub struct Stages {
    /// What primitive assembly gives: the `VertexIndex` of each distinct vertex, and the primitives.
    pub indices: Vec<u32>,
    pub primitives: Primitives,
    /// After the vertex shader.
    pub vertices: Vertices,
    /// Those that have not been shaded.
    instances: Range<u32>,
    tessellation: Tessellation,
    geometry: Geometry,
}

impl Stages {
    /// Runs the vertex shader. Its varyings go to the room that `elsewhere` gives, if it gives any,
    /// when told how many rows matter and how many are written.
    pub fn shade_vertices<'r>(
        &mut self,
        shading: Shading,
        instance: u32,
        elsewhere: impl FnOnce(usize, usize) -> Option<&'r mut [Row]>,
    ) {
        let (count, lanes) = (self.indices.len(), shading.width(ShaderStage::Vertex));
        let (layout, padded) = (&shading.draw.pipeline.plan.vertex, count.next_multiple_of(lanes));
        let varyings = elsewhere(count * layout.varying_rows, padded * layout.varying_rows);
        self.indices.resize(padded, 0);
        let call = VertexCall {
            indices: address_of(&self.indices),
            outputs: self.vertices.prepare([count, padded], layout, varyings),
            count: count as u32,
            instance,
            view: shading.view,
        };
        // SAFETY: each array has room for these vectors.
        unsafe { shading.run(ShaderStage::Vertex, &call, padded / lanes) };
        self.indices.truncate(count);
    }

    /// Starts on a job that has been assembled.
    pub fn begin(&mut self, instances: Range<u32>) {
        self.instances = instances;
        (self.tessellation.pending, self.geometry.pending) = (0..0, 0..0);
    }

    /// Makes the last stage's next batch, for a pipeline that amplifies. False if there is no more.
    pub fn advance(&mut self, shading: Shading, statistics: &mut Statistics) -> bool {
        let plan = &shading.draw.pipeline.plan;
        loop {
            if let Some(own) = plan.geometry.as_ref().filter(|_| !self.geometry.pending.is_empty())
            {
                let Tessellation { vertices, primitives, .. } = &self.tessellation;
                let (input, layout) = match &plan.tessellation {
                    Some(before) => ((vertices, primitives), &before.layout),
                    None => ((&self.vertices, &self.primitives), &plan.vertex),
                };
                self.geometry.run(shading, own, input, layout.varying_rows, statistics);
                return true;
            }
            if let Some(own) =
                plan.tessellation.as_ref().filter(|_| !self.tessellation.pending.is_empty())
            {
                self.tessellation.evaluate(shading, own, &self.primitives.ids, statistics);
                if plan.geometry.is_none() {
                    return true;
                }
                self.geometry.pending = 0..self.tessellation.primitives.len();
                continue;
            }
            let Some(instance) = self.instances.next() else { return false };
            self.shade_vertices(shading, instance, |_, _| None);
            match &plan.tessellation {
                Some(own) => {
                    let input = (&self.vertices, &self.primitives);
                    self.tessellation.control(shading, own, input, plan.vertex.varying_rows);
                    statistics.control_patches += self.primitives.len() as u64;
                }
                None => self.geometry.pending = 0..self.primitives.len(),
            }
        }
    }

    /// The last stage's latest batch, with its primitives by stream.
    pub fn output(&self, draw: &PreparedDraw) -> (&Vertices, &[Primitives]) {
        let (plan, one) = (&draw.pipeline.plan, std::slice::from_ref);
        match (&plan.geometry, &plan.tessellation) {
            (Some(_), _) => (&self.geometry.vertices, &self.geometry.streams),
            (None, Some(_)) => (&self.tessellation.vertices, one(&self.tessellation.primitives)),
            (None, None) => (&self.vertices, one(&self.primitives)),
        }
    }
}
