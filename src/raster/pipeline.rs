//! The generated code of a graphics pipeline.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::behavior::Behavior;
use super::code::outputs::{Consumer, VertexLayout};
use super::code::{Source, early, fragment};
use super::front::{Plan, Shaders};
use super::{ByStage, Description, DrawState, FixedState, ShaderStage, Slot};
use crate::check::Probes;
use crate::exec::compile::passes::optimize;
use crate::exec::compile::verified;
use crate::exec::{self, Codegen, CompileError, Kernel, SavedKernel};
use crate::host::FloatState;
use crate::image::format::Format;
use crate::ir::Function;
use crate::translate::spirv::Options;

/// `Send` and `Sync`.
pub struct Pipeline {
    /// Those of the stages before rasterisation.
    pub(super) front: ByStage<Kernel>,
    pub(super) plan: Plan,
    /// The early depth and stencil tests.
    pub(super) tests: Option<Kernel>,
    pub(super) fragment: Option<Kernel>,
    /// What the last of `front` writes.
    pub(super) layout: VertexLayout,
    pub(super) behavior: Behavior,
    /// Its topology is that of what reaches the rasteriser.
    pub(super) fixed: FixedState,
    pub(super) depth_plane: Option<&'static Format>,
    pub(super) draws_triangles: bool,
    /// If its shaders are instrumented: what the monitor of its draws needs.
    pub probes: Option<Arc<Probes>>,
}

/// What a cache keeps of a [`Pipeline`]: all that does not follow from its fixed state.
#[derive(Serialize, Deserialize)]
pub struct SavedPipeline {
    front: ByStage<SavedKernel>,
    plan: Plan,
    tests: Option<SavedKernel>,
    fragment: Option<SavedKernel>,
    behavior: Behavior,
}

impl Pipeline {
    /// Any thread may call this, and several at once.
    pub fn compile(description: &Description) -> Result<Self, CompileError> {
        let _float_state = FloatState::enter();
        let &Description { layout, subgroup_size, codegen, checks, fixed, .. } = description;
        let options = &Options {
            subgroup_size,
            marking: checks.marking(),
            poison: checks.poison,
            ..Options::plain(layout)
        };
        let mut parsed = ByStage::default();
        for (stage, shader) in description.shaders.iter() {
            parsed[stage] = Some(shader.parse(stage)?);
        }
        let sources = parsed.map(|(module, entry)| Source { module, entry, options });
        let (shaders, fragment_source) = (Shaders::new(sources)?, sources[ShaderStage::Fragment]);
        let fixed = &fixed.with_output(shaders.output());

        let fragment = fragment_source.map(|source| fragment::build(source, fixed)).transpose()?;
        let behavior = fragment.as_ref().map_or(Behavior::ABSENT, |code| code.behavior);
        let shaded = fragment.as_ref().filter(|_| !behavior.is_idle());
        let varyings = shaded.map_or(&[][..], |code| &code.varyings);
        let rasterizer =
            Consumer::Rasterizer { varyings: Some(varyings), draws_points: fixed.draws_points() };
        let tests = early::build(fixed, behavior.early_tests);
        let mut probes = Probes::default();
        let mut kernel = |function: Function, source: Option<Source>| {
            let function = optimize(&verified(function)?);
            Kernel::new(match source {
                Some(Source { module, entry, .. }) => {
                    let function = probes.instrument(function, (module, entry), checks);
                    exec::Source::of_shader(function, module, entry, codegen)
                }
                None => {
                    exec::Source::new(function, "depth and stencil tests".into(), codegen, None)
                }
            })
        };
        let (front, plan) =
            shaders.compile(&fixed.attributes, rasterizer, |function, source| {
                kernel(function, Some(source))
            })?;
        Ok(Self {
            front,
            tests: tests.map(|function| kernel(function, None)).transpose()?,
            fragment: fragment.map(|code| kernel(code.function, fragment_source)).transpose()?,
            behavior,
            draws_triangles: fixed.draws_triangles(),
            layout: plan.layout().clone(),
            plan,
            fixed: fixed.clone(),
            depth_plane: fixed.depth_plane(),
            probes: probes.finish(),
        })
    }

    /// The thread must be in a `FloatState`.
    pub fn restore(
        saved: &SavedPipeline,
        fixed: &FixedState,
        codegen: Codegen,
    ) -> Result<Self, CompileError> {
        let restore = |kernel| Kernel::restore(kernel, codegen);
        let fixed = &fixed.with_output(saved.plan.output());
        Ok(Self {
            front: saved.front.map(restore).transpose()?,
            plan: saved.plan.clone(),
            tests: saved.tests.as_ref().map(restore).transpose()?,
            fragment: saved.fragment.as_ref().map(restore).transpose()?,
            layout: saved.plan.layout().clone(),
            fixed: fixed.clone(),
            depth_plane: fixed.depth_plane(),
            behavior: saved.behavior,
            draws_triangles: fixed.draws_triangles(),
            probes: None,
        })
    }

    pub fn save(&self, save_kernel: fn(&Kernel) -> SavedKernel) -> SavedPipeline {
        SavedPipeline {
            front: self.front.map(save_kernel),
            plan: self.plan.clone(),
            tests: self.tests.as_ref().map(save_kernel),
            fragment: self.fragment.as_ref().map(save_kernel),
            behavior: self.behavior,
        }
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.front.iter().map(|(_, kernel)| kernel).chain(&self.tests).chain(&self.fragment)
    }

    /// The one that holds a stage's shader.
    pub fn kernel_of(&self, stage: ShaderStage) -> Option<&Kernel> {
        match stage {
            ShaderStage::Fragment => self.fragment.as_ref(),
            _ => self.front[stage].as_ref(),
        }
    }

    /// What each thread needs in the `Scratch` of a pass that uses it.
    pub fn scratch_bytes(&self) -> usize {
        self.kernels().map(Kernel::scratch_bytes).fold(0, usize::max)
    }

    /// A bit, by `Slot::index`, for each attachment that a draw uses, and for each that it writes.
    pub(super) fn slots(&self, state: &DrawState) -> (u32, u32) {
        let tests = self.fixed.depth_stencil.unwrap_or(state.depth_stencil);
        let slots = |depth: bool, stencil: bool| {
            self.behavior.written_colors
                | u32::from(depth && self.depth_plane.is_some()) << Slot::Depth.index()
                | u32::from(stencil && self.fixed.has_stencil) << Slot::Stencil.index()
        };
        let masks_stencil = state.stencil_values.iter().all(|face| face.write_mask == 0);
        (
            slots(tests.tests_depth || tests.tests_bounds, tests.tests_stencil),
            slots(tests.tests_depth && tests.writes_depth, tests.tests_stencil && !masks_stencil),
        )
    }
}
