//! The generated code of a graphics pipeline.

use std::sync::Arc;

use ash::vk;
use serde::{Deserialize, Serialize};

use super::behavior::Behavior;
use super::code::outputs::{Consumer, VertexLayout};
use super::code::{StageSource, early, fragment};
use super::front::{Plan, Shaders};
use super::kernels::{KernelMaker, Kernels, SavedKernels};
use super::reusable::Translated;
use super::topology::Topology;
use super::{ByStage, Description, DrawState, FixedState, Reusable, ShaderStage, Slot};
use crate::check::Probes;
use crate::exec::compile::cache::Key;
use crate::exec::{AnyKernel, Codegen, CompileError, SavedKernel};
use crate::host::FloatState;
use crate::image::format::Format;
use crate::translate::spirv::{Options, PATCH_POINTS};

/// `Send` and `Sync`.
#[derive(Clone)]
pub struct Pipeline {
    pub(super) kernels: Kernels,
    pub(super) plan: Plan,
    /// What the last stage before rasterisation writes.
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
    kernels: SavedKernels,
    plan: Plan,
    behavior: Behavior,
}

impl Pipeline {
    /// Any thread may call this, and several at once.
    pub fn compile(description: &Description) -> Result<Self, CompileError> {
        let _float_state = FloatState::enter();
        let &Description { codegen, checks, fixed, reusable, .. } = description;
        let translated = translate(description)?;
        let mut maker = KernelMaker { codegen, checks, reusable, probes: Probes::default() };
        let pipeline = Self::link(translated.map(|shader| shader.source()), fixed, &mut maker)?;
        Ok(Self { probes: maker.probes.finish(), ..pipeline })
    }

    /// The fragment shader comes first, since each stage says what it reads of the one before.
    fn link(
        sources: ByStage<StageSource>,
        fixed: &FixedState,
        maker: &mut KernelMaker,
    ) -> Result<Self, CompileError> {
        let (shaders, fragment_source) = (Shaders::new(sources)?, sources[ShaderStage::Fragment]);
        let fixed = fixed.with_output(shaders.output());
        let registers = maker.codegen.cpu.registers();
        let fragment = fragment_source.map(|source| fragment::build(source, &fixed, registers));
        let behavior = fragment.as_ref().map_or(Behavior::ABSENT, |code| code.behavior);
        let shaded = fragment.as_ref().filter(|_| !behavior.is_idle());
        let varyings = shaded.map_or(&[][..], |code| &code.varyings);
        let rasterizer =
            Consumer::Rasterizer { varyings: Some(varyings), draws_points: fixed.draws_points() };
        let (mut kernels, plan) = shaders.link(&fixed, rasterizer, maker)?;
        if early::is_needed(&fixed, behavior.early_tests) {
            let state = fixed.for_tests();
            let link = || (early::build(&state, behavior.early_tests), VertexLayout::default());
            let recipe = Key::of(&(&state, behavior.early_tests as u8));
            kernels.tests = Some(maker.make_by_recipe(recipe, link, None)?.0);
        }
        if let Some(code) = fragment {
            kernels.fragment = Some(maker.make(code.function, fragment_source)?);
        }
        Ok(Self::new(kernels, plan, behavior, fixed))
    }

    fn new(kernels: Kernels, plan: Plan, behavior: Behavior, fixed: FixedState) -> Self {
        Self {
            kernels,
            layout: plan.layout().clone(),
            plan,
            behavior,
            depth_plane: fixed.depth_plane(),
            draws_triangles: fixed.draws_triangles(),
            fixed,
            probes: None,
        }
    }

    /// It has no probes yet. The thread must be in a `FloatState`.
    pub fn restore(
        saved: &SavedPipeline,
        fixed: &FixedState,
        codegen: Codegen,
        reusable: &Reusable,
    ) -> Result<Self, CompileError> {
        let (checks, probes) = Default::default();
        let mut maker = KernelMaker { codegen, checks, reusable, probes };
        let kernels = Kernels::restore(&saved.kernels, &mut maker)?;
        let fixed = fixed.with_output(saved.plan.output());
        Ok(Self::new(kernels, saved.plan.clone(), saved.behavior, fixed))
    }

    pub fn save(&self, save_kernel: fn(&AnyKernel) -> SavedKernel) -> SavedPipeline {
        let kernels = self.kernels.save(save_kernel);
        SavedPipeline { kernels, plan: self.plan.clone(), behavior: self.behavior }
    }

    pub fn fixed(&self) -> &FixedState {
        &self.fixed
    }

    pub fn kernels(&self) -> impl Iterator<Item = &AnyKernel> {
        self.kernels.all().into_iter().flatten()
    }

    /// The one that holds a stage's shader.
    pub fn kernel_of(&self, stage: ShaderStage) -> Option<&AnyKernel> {
        self.kernels.of(stage)
    }

    /// What each thread needs in the `Scratch` of a pass that uses it.
    pub fn scratch_bytes(&self) -> usize {
        self.kernels().map(AnyKernel::scratch_bytes).fold(0, usize::max)
    }

    /// That of a draw's vertices. Workgroups are counted like points.
    #[inline]
    pub(super) fn topology(&self, state: &DrawState) -> Topology {
        match self.plan.tessellation {
            Some(_) => Topology::of_patches(state.patch_points.clamp(1, PATCH_POINTS.most as u32)),
            None if self.plan.mesh.is_some() => Topology::new(vk::PrimitiveTopology::POINT_LIST),
            None => Topology::new(state.topology),
        }
    }

    /// A bit, by `Slot::index`, for each attachment that a draw uses, and for each that it writes.
    pub fn slots(&self, state: &DrawState) -> (u32, u32) {
        let tests = self.fixed.depth_stencil.unwrap_or(state.depth_stencil);
        let slots = |depth: bool, stencil: bool| {
            self.behavior.written_colors
                | u32::from(depth && self.depth_plane.is_some()) << Slot::Depth.index()
                | u32::from(stencil && self.fixed.has_stencil) << Slot::Stencil.index()
        };
        let masks_stencil = state.stencil_values.iter().all(|face| face.write_mask == 0);
        (
            self.fixed.read_formats.map_or(
                slots(tests.tests_depth || tests.tests_bounds, tests.tests_stencil),
                |_| u32::MAX,
            ),
            slots(tests.tests_depth && tests.writes_depth, tests.tests_stencil && !masks_stencil),
        )
    }
}

fn translate(description: &Description) -> Result<ByStage<Arc<Translated>>, CompileError> {
    let &Description { layout, checks, reusable, .. } = description;
    let (marking, poison) = (checks.marking(), checks.poison);
    let mut translated = ByStage::default();
    for (stage, &shader) in description.shaders.iter() {
        let options = Options {
            subgroup_size: shader.subgroup_size,
            marking,
            poison,
            ..Options::plain(shader.own_layout.unwrap_or(layout))
        };
        translated[stage] = Some(reusable.translate(shader, stage, &options)?);
    }
    Ok(translated)
}
