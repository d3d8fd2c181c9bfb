//! Makes the primitives that the rasteriser takes.
//!
//! A [`Producer`] makes a small batch at a time, and only when its consumer has used up the last. So a
//! job can pause between any two batches, and needs little memory however much it amplifies. The
//! vertex path is one producer, and meshes are another. Tessellation and geometry are others, which each consume another's.

mod assembly;
mod batch;
mod geometry;
pub mod indices;
mod mesh;
mod tessellation;
mod vertex;

use super::geometry::bins::Bins;
use super::prepared::PreparedDraw;
use super::records::DrawContext;
use super::runner::Runner;
use super::{ShaderStage, Statistics};
use crate::exec::{Kernel, Kind, Workgroups};
pub use batch::{Batch, Primitives};
use geometry::{Geometry, GeometryProducer};
use mesh::{MeshProducer, Meshes};
use tessellation::{Tessellation, TessellationProducer};
use vertex::{VertexPath, VertexProducer};

pub trait Producer {
    /// Makes the next batch. False if there is no more.
    fn advance(&mut self, statistics: &mut Statistics) -> bool;

    /// The same, for the rasteriser. A producer that can will write the varyings at the end of `bins`,
    /// where fragments read them, and not into the batch.
    fn advance_into(&mut self, _bins: &mut Bins, statistics: &mut Statistics) -> Option<Varyings> {
        self.advance(statistics).then_some(Varyings::InBatch)
    }

    /// The latest batch.
    fn batch(&self) -> Batch<'_>;
}

/// Where the varyings of a batch are.
#[derive(Clone, Copy)]
pub enum Varyings {
    InBatch,
    InBins { first_row: u32 },
}

/// One thread's working memory, which keeps a job's place while it pauses.
#[derive(Default)]
pub struct Producers {
    pub vertex: VertexPath,
    pub meshes: Meshes,
    tessellation: Tessellation,
    geometry: Geometry,
}

impl Producers {
    /// Forgets what a job that was given up has left.
    pub fn reset(&mut self) {
        (self.tessellation.pending, self.geometry.pending) = (0..0, 0..0);
    }

    /// Chains the producers of a draw's stages, and gives `consume` the last.
    pub fn with_last<T>(
        &mut self,
        shading: Shading,
        consume: impl FnOnce(&mut dyn Producer) -> T,
    ) -> T {
        let plan = &shading.draw.pipeline.plan;
        if let Some(plan) = &plan.mesh {
            return consume(&mut MeshProducer { own: &mut self.meshes, plan, shading });
        }
        let (mut tessellation, mut geometry);
        let mut last: &mut dyn Producer = &mut VertexProducer { own: &mut self.vertex, shading };
        if let Some(plan) = &plan.tessellation {
            let own = &mut self.tessellation;
            tessellation = TessellationProducer { own, plan, shading, patches: last };
            last = &mut tessellation;
        }
        if let Some(plan) = &plan.geometry {
            geometry = GeometryProducer { own: &mut self.geometry, plan, shading, inputs: last };
            last = &mut geometry;
        }
        consume(last)
    }
}

/// What all the stages of a job share.
#[derive(Clone, Copy)]
pub struct Shading<'a> {
    draw: &'a PreparedDraw,
    view: u32,
    runner: Runner<'a>,
}

impl<'a> Shading<'a> {
    pub fn new(draw: &'a PreparedDraw, view: u32, runner: Runner<'a>) -> Self {
        Self { draw, view, runner }
    }

    /// How many invocations a workgroup of a stage has.
    fn width(self, stage: ShaderStage) -> usize {
        self.draw.pipeline.kernels.of(stage).expect("the plan has the stage").invocations() as usize
    }

    /// `kernel` is the pipeline's for `stage`.
    ///
    /// # Safety
    /// The arrays in `arguments` are alive, and have room for this many workgroups.
    unsafe fn run<K: Kind<Context = DrawContext>>(
        self,
        kernel: (ShaderStage, &Option<Kernel<K>>),
        arguments: &K::Arguments,
        workgroups: usize,
    ) {
        // SAFETY: the arrays are alive, and have room for the first so many.
        unsafe { self.run_row(kernel, arguments, (0..workgroups as u32).into()) }
    }

    /// # Safety
    /// The arrays in `arguments` are alive, and have room for these workgroups.
    unsafe fn run_row<K: Kind<Context = DrawContext>>(
        self,
        (stage, kernel): (ShaderStage, &Option<Kernel<K>>),
        arguments: &K::Arguments,
        workgroups: Workgroups,
    ) {
        let kernel = kernel.as_ref().expect("the plan has the stage");
        let (choice, mut context) = (self.draw.choice(stage), self.draw.context);
        context.resources.callee = kernel.callee();
        // SAFETY: the context is the draw's and now has this kernel's callee, and the arrays have room.
        unsafe { self.runner.run(kernel, choice, &context, arguments, workgroups) };
    }
}
