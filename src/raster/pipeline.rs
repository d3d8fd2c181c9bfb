//! The generated code of a graphics pipeline.

use std::sync::Arc;

use ash::vk;
use rspirv::spirv::ExecutionModel;
use serde::{Deserialize, Serialize};

use super::code::vertex::VertexLayout;
use super::code::{Source, fragment, vertex};
use super::{Description, DrawState, FixedState, Shader, Slot};
use crate::check::Probes;
use crate::exec::compile::verified;
use crate::exec::passes::optimize;
use crate::exec::{self, Codegen, CompileError, FloatState, Kernel, SavedKernel};
use crate::image::format::Format;
use crate::ir::Function;
use crate::spirv_parse::Module;
use crate::translate::spirv::Options;

/// `Send` and `Sync`.
pub struct Pipeline {
    pub(super) vertex: Kernel,
    pub(super) fragment: Kernel,
    pub(super) layout: VertexLayout,
    pub(super) fixed: FixedState,
    pub(super) depth_plane: Option<&'static Format>,
    /// A bit for each colour attachment.
    written_colors: u32,
    /// If its shaders are instrumented: what the monitor of its draws needs.
    pub probes: Option<Arc<Probes>>,
}

/// What a cache keeps of a [`Pipeline`]: all that does not follow from its fixed state.
#[derive(Serialize, Deserialize)]
pub struct SavedPipeline {
    vertex: SavedKernel,
    fragment: SavedKernel,
    layout: VertexLayout,
    written_colors: u32,
}

impl Pipeline {
    /// Any thread may call this, and several at once.
    pub fn compile(description: &Description) -> Result<Self, CompileError> {
        let _float_state = FloatState::enter();
        let &Description { layout, subgroup_size, codegen, checks, fixed, .. } = description;
        let options = &Options { layout, subgroup_size, marking: checks.marking() };
        let parse = |shader: Shader, model| {
            let module = Module::parse(shader.spirv, shader.specialization)?;
            let entry = module.entry_point(shader.entry_point, model)?.clone();
            Ok::<_, CompileError>((module, entry))
        };
        let (module, entry) = &parse(description.vertex, ExecutionModel::Vertex)?;
        let vertex_source = Source { module, entry, options };
        let parsed = description.fragment.map(|shader| parse(shader, ExecutionModel::Fragment));
        let parsed = parsed.transpose()?;
        let fragment_source =
            parsed.as_ref().map(|(module, entry)| Source { module, entry, options });

        let fragment = fragment::build(fragment_source, fixed)?;
        let vertex = vertex::build(vertex_source, fixed, Some(&fragment.varyings))?;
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
        Ok(Self {
            vertex: kernel(vertex.function, Some(vertex_source))?,
            fragment: kernel(fragment.function, fragment_source)?,
            layout: vertex.layout,
            fixed: fixed.clone(),
            depth_plane: fixed.depth_plane(),
            written_colors: fragment.written_colors,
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
        Ok(Self {
            vertex: restore(&saved.vertex)?,
            fragment: restore(&saved.fragment)?,
            layout: saved.layout,
            fixed: fixed.clone(),
            depth_plane: fixed.depth_plane(),
            written_colors: saved.written_colors,
            probes: None,
        })
    }

    pub fn save(&self, save_kernel: fn(&Kernel) -> SavedKernel) -> SavedPipeline {
        SavedPipeline {
            vertex: save_kernel(&self.vertex),
            fragment: save_kernel(&self.fragment),
            layout: self.layout,
            written_colors: self.written_colors,
        }
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        [&self.vertex, &self.fragment].into_iter()
    }

    /// The one that holds a stage's shader.
    pub fn kernel_of(&self, stage: vk::ShaderStageFlags) -> Option<&Kernel> {
        if stage == vk::ShaderStageFlags::VERTEX {
            Some(&self.vertex)
        } else {
            Some(&self.fragment)
        }
    }

    /// What each thread needs in the `Scratch` of a pass that uses it.
    pub fn scratch_bytes(&self) -> usize {
        self.vertex.scratch_bytes().max(self.fragment.scratch_bytes())
    }

    /// A bit, by `Slot::index`, for each attachment that a draw uses, and for each that it writes.
    pub(super) fn slots(&self, state: &DrawState) -> (u32, u32) {
        let tests = self.fixed.depth_stencil.unwrap_or(state.depth_stencil);
        let slots = |depth: bool, stencil: bool| {
            self.written_colors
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
