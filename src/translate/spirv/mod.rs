//! SPIR-V to the IR of one invocation.
//!
//! Most calls are inlined, composites are split to scalars (but for large ones, which stay in memory),
//! and code that a constant rules out is never read. Each instruction checks the types of its
//! operands, so any module gives either an error or IR that passes the verifier. Nothing here
//! recurses, however deeply the module nests.

#![forbid(unsafe_code)]

mod accesses;
mod atomics;
mod built_ins;
mod call_graph;
mod composites;
mod constants;
mod control;
mod conversions;
mod cooperative;
mod denormals;
mod descriptors;
mod discards;
mod dot_products;
mod extended;
mod fast_math;
mod floats;
mod flow_graph;
mod footprints;
mod fragment;
mod glsl_std;
#[cfg(test)]
mod growth_tests;
mod heaps;
mod image_operands;
mod image_values;
mod images;
mod instructions;
mod integers;
mod limits;
mod locations;
mod marks;
mod memory;
mod mesh;
mod numbers;
mod passed_globals;
mod places;
mod pointers;
mod poison;
mod primitives;
mod ray_properties;
mod ray_queries;
mod ray_stages;
mod routines;
mod shader_calls;
mod stage;
mod stage_code;
mod stage_variables;
mod subgroups;
mod support;
mod switch;
mod tables;
#[cfg(test)]
mod tests;
mod types;
mod untyped;
mod values;
mod variables;

use std::rc::Rc;

use rspirv::spirv::{Decoration, ExecutionMode, ExecutionModel};

use super::Registers;
use crate::abi::Layout;
use crate::ir::marks::Marking;
use crate::ir::{self, Builder, Label};
use crate::spirv_parse::{DEFAULT_SUBGROUP_SIZE, EntryPoint, Error, Module, Problem};
use control::Calls;
use cooperative::Matrices;
use descriptors::Bindings;
use discards::Discards;
use fast_math::FastMath;
use limits::TranslationProgress;
pub use limits::{
    GEOMETRY_INVOCATIONS, GEOMETRY_VERTICES, LOCATIONS, MESH_OUTPUTS, PATCH_POINTS, STREAMS,
};
use marks::Marks;
use memory::OwnMemory;
pub use mesh::MeshOutputs;
use mesh::MeshStage;
use ray_stages::RayStage;
pub use ray_stages::{is_ray_stage, translate_ray_stage};
pub use stage::{Capture, Interpolation, Outputs, Position, Record, Stage, VertexArray, Word};
pub use stage_code::StageCode;
#[cfg(test)]
pub use stage_code::TRANSLATIONS;
use stage_variables::Graphics;
pub use support::check_declarations;
use types::Types;
use values::Definitions;

/// What a pipeline decides.
pub struct Options<'a> {
    pub layout: &'a Layout,
    /// A power of two from 4 to 64.
    pub subgroup_size: u32,
    pub marking: Marking,
    /// The byte that fills variables with no initialiser.
    pub poison: Option<u8>,
    pub registers: Registers,
}

impl<'a> Options<'a> {
    /// The options for code with no checks, and for no CPU in particular.
    pub fn plain(layout: &'a Layout) -> Self {
        Self {
            layout,
            subgroup_size: DEFAULT_SUBGROUP_SIZE,
            marking: Marking::default(),
            poison: None,
            registers: Registers::AVX2,
        }
    }
}

/// Translates a compute shader. The position of each IR instruction is one for [`Module::place`].
pub fn translate(
    module: &Module,
    entry: &EntryPoint,
    options: &Options,
) -> Result<ir::Function, Error> {
    with_declarations_checked(module, || {
        let size = support::check_entry_point(entry, false);
        let size = size.map_err(|problem| module.error(entry.position, problem))?;
        let builder = Builder::new(size.iter().product(), options.subgroup_size);
        Translator::new(&builder, module, entry, options, size).translate(entry, Label::ROOT)?;
        Ok(builder.finish())
    })
}

/// Writes a shader of a graphics pipeline into the code of its stage.
fn inline<'b>(
    b: &'b Builder,
    module: &'b Module,
    entry: &EntryPoint,
    options: &Options<'b>,
    stage: Rc<dyn Stage<'b> + 'b>,
) -> Result<Outputs<'b>, Error> {
    with_declarations_checked(module, || {
        let size = support::check_entry_point(entry, true);
        let size = size.map_err(|problem| module.error(entry.position, problem))?;
        let mut translator = Translator::new(b, module, entry, options, size);
        // With no contraction at all, one expression gives one position in every shader.
        translator.fast_math.is_invariant = entry.model != ExecutionModel::Fragment
            || module.binary.has_decoration(Decoration::Invariant);
        translator.discards = stage.helper().and_then(|_| translator.plan_discards(entry));
        let exit = b.begin_block();
        b.suppress_effects(stage.helper());
        translator.graphics = Some(Graphics {
            stage: stage.clone(),
            exit,
            inputs: Vec::new(),
            outputs: Vec::new(),
            discards: false,
            captures: module.captures_outputs(entry),
            input_record: Record::default(),
            vertex_counts: [b.u32(0); 2],
        });
        translator.translate(entry, exit)?;
        b.suppress_effects(None);
        b.end();
        b.set_position(entry.position);
        // Any invocation may have written the outputs of a patch.
        stage.barrier();
        let outputs = translator.outputs();
        let input_record = translator.graphics.map(|graphics| graphics.input_record);
        let mesh = translator.mesh.map(|stage| stage.outputs).unwrap_or_default();
        Ok(Outputs { input_record: input_record.unwrap_or_default(), mesh, ..outputs })
    })
}

fn with_declarations_checked<T>(
    module: &Module,
    translate: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    let result = translate();
    // An instruction that needs a missing feature says more than the capability behind it.
    if !result.as_ref().is_err_and(Error::is_unsupported) {
        support::check_declarations(module)?;
    }
    result
}

/// An error is given its place, the translator's position, on the way out.
type Result<T, E = Problem> = std::result::Result<T, E>;

/// Walks the entry point. The parts before `graphics` keep their state to their own modules, and
/// those before `progress` do not change during the walk.
struct Translator<'b> {
    module: &'b Module,
    b: &'b Builder,
    workgroup_size: [u32; 3],
    /// The mode that gives a shader with workgroups its quads.
    derivative_groups: Option<ExecutionMode>,
    types: Types<'b>,
    bindings: Bindings<'b>,
    marks: Marks<'b>,
    fast_math: FastMath,

    progress: Rc<TranslationProgress<'b>>,
    calls: Calls<'b>,
    definitions: Definitions<'b>,
    memory: OwnMemory<'b>,
    matrices: Matrices<'b>,
    /// A compute shader has neither of these two.
    graphics: Option<Graphics<'b>>,
    rays: Option<RayStage<'b>>,
    /// In a task or a mesh shader, which has `graphics` too.
    mesh: Option<MeshStage>,
    /// `None` unless discarded lanes go on as helpers.
    discards: Option<Discards<'b>>,
}

impl<'b> Translator<'b> {
    fn new(
        b: &'b Builder,
        module: &'b Module,
        entry: &EntryPoint,
        options: &Options<'b>,
        workgroup_size: [u32; 3],
    ) -> Self {
        let progress = Rc::new(TranslationProgress::new(b, entry.position));
        Self {
            module,
            b,
            workgroup_size,
            derivative_groups: module.modes(entry).map(|(mode, _)| mode).find(|mode| {
                matches!(
                    mode,
                    ExecutionMode::DerivativeGroupQuadsKHR
                        | ExecutionMode::DerivativeGroupLinearKHR
                )
            }),
            types: Types::new(module, progress.clone()),
            bindings: Bindings::new(b, module, options.layout),
            marks: Marks::new(b, module, options.marking),
            fast_math: FastMath::new(module, entry),
            progress,
            calls: Calls::new(module),
            definitions: Definitions::new(module),
            memory: OwnMemory::new(b, module, entry, options),
            matrices: Matrices::new(b, module, options.registers),
            graphics: None,
            rays: None,
            mesh: MeshStage::of(entry.model),
            discards: None,
        }
    }

    /// The region that an invocation leaves to end, in a stage where it can end early.
    fn stage_exit(&mut self) -> Option<&mut Label> {
        let of_rays = self.rays.as_mut().map(|stage| &mut stage.exit);
        self.graphics.as_mut().map(|graphics| &mut graphics.exit).or(of_rays)
    }

    /// The entry point's returns leave `exit`.
    fn translate(&mut self, entry: &EntryPoint, exit: Label) -> Result<(), Error> {
        self.mark_begin(entry.model);
        let result = self
            .declare_globals(entry)
            .and_then(|()| self.define_routines(entry))
            .and_then(|()| self.run(entry.function, Vec::new(), || exit));
        result.map_err(|problem| self.module.error(self.progress.position(), problem))
    }
}
