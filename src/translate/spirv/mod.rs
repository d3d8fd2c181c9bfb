//! SPIR-V to the IR of one invocation.
//!
//! Calls are inlined, composites are split to scalars (but for large ones, which stay in memory),
//! and code that a constant rules out is never read. Each instruction checks the types of its
//! operands, so any module gives either an error or IR that passes the verifier. Nothing here
//! recurses, however deeply the module nests.

#![forbid(unsafe_code)]

mod atomics;
mod built_ins;
mod composites;
mod constants;
mod control;
mod conversions;
mod cooperative;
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
mod image_operands;
mod image_values;
mod images;
mod instructions;
mod integers;
mod limits;
mod locations;
mod marks;
mod memory;
mod numbers;
mod places;
mod pointers;
mod poison;
mod primitives;
mod stage;
mod stage_variables;
mod subgroups;
mod support;
mod tables;
#[cfg(test)]
mod tests;
mod values;
mod variables;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rspirv::spirv::{Decoration, ExecutionModel};
use rustc_hash::FxHashMap;

use super::Registers;
use crate::abi::Layout;
use crate::ir::marks::Marking;
use crate::ir::{self, Builder, Label, Pointer};
use crate::spirv_parse::{
    ConstantId, DEFAULT_SUBGROUP_SIZE, EntryPoint, Error, Id, InstructionSet, Module, Problem,
    TypeId,
};
use control::Frame;
use flow_graph::FlowGraph;
use footprints::Footprints;
use limits::Budget;
pub use limits::{GEOMETRY_INVOCATIONS, GEOMETRY_VERTICES, LOCATIONS, PATCH_POINTS, STREAMS};
pub use stage::{Capture, Interpolation, Outputs, Position, Record, Stage, VertexArray, Word};
use stage_variables::Graphics;
pub use support::check_declarations;
use values::Definition;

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
    /// With no checks, and for no CPU in particular.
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
        let size = support::check_entry_point(module, entry, false);
        let size = size.map_err(|problem| module.error(entry.position, problem))?;
        let builder = Builder::new(size.iter().product(), options.subgroup_size);
        Translator::new(&builder, module, entry, options, size).translate(entry, Label::ROOT)?;
        Ok(builder.finish())
    })
}

/// Writes a shader of a graphics pipeline into the code of its stage.
pub fn inline<'b>(
    b: &'b Builder,
    module: &'b Module,
    entry: &EntryPoint,
    options: &Options<'b>,
    stage: Rc<dyn Stage<'b> + 'b>,
) -> Result<Outputs<'b>, Error> {
    with_declarations_checked(module, || {
        let size = support::check_entry_point(module, entry, true);
        let size = size.map_err(|problem| module.error(entry.position, problem))?;
        let mut translator = Translator::new(b, module, entry, options, size);
        // With no contraction at all, one expression gives one position in every shader.
        translator.is_invariant = entry.model != ExecutionModel::Fragment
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
        Ok(Outputs { input_record: input_record.unwrap_or_default(), ..outputs })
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

struct Translator<'b> {
    module: &'b Module,
    b: &'b Builder,
    layout: &'b Layout,
    marking: Marking,
    poison: Option<u8>,
    registers: Registers,
    workgroup_size: [u32; 3],
    /// `None` in a compute shader.
    graphics: Option<Graphics<'b>>,
    discards: Option<discards::Discards<'b>>,
    /// Whether no float operation may be fused, whatever it says.
    is_invariant: bool,
    /// For the float operations that say nothing themselves.
    fast_math: fast_math::Defaults,
    footprints: Footprints,
    /// The variables that only ever hold one constant, with its id.
    constant_variables: FxHashMap<Id, Id>,
    /// By function, made at its first call.
    graphs: Vec<Option<Rc<FlowGraph>>>,
    /// The constants that have been put in memory.
    tables: RefCell<FxHashMap<(TypeId, ConstantId), Pointer<'b>>>,
    /// By the index of an id. No function is active twice, so one table serves every call.
    definitions: Vec<Option<Definition<'b>>>,
    /// The calls being inlined, innermost last.
    frames: Vec<Frame<'b>>,
    has_explicit_workgroup_layout: bool,
    /// Whether a pointer of unknown origin may be to volatile or coherent memory.
    has_coherent_variables: bool,
    private_bytes: Cell<u64>,
    homes: cooperative::Homes<'b>,
    /// What the products that follow are to prefetch.
    upcoming: Vec<cooperative::Upcoming<'b>>,
    budget: Budget,
    /// That of the instruction being translated.
    position: u32,
}

impl<'b> Translator<'b> {
    fn new(
        b: &'b Builder,
        module: &'b Module,
        entry: &EntryPoint,
        options: &Options<'b>,
        workgroup_size: [u32; 3],
    ) -> Self {
        Self {
            module,
            b,
            layout: options.layout,
            registers: options.registers,
            // Checked mode must find them unwritten.
            poison: options.poison.filter(|_| options.marking < Marking::Faults),
            marking: match options.marking {
                Marking::Prints if !module.binary.imports(InstructionSet::DebugPrintf) => {
                    Marking::Nothing
                }
                marking => marking,
            },
            workgroup_size,
            graphics: None,
            discards: None,
            is_invariant: false,
            fast_math: fast_math::Defaults::new(module, entry),
            footprints: Footprints::new(module),
            constant_variables: tables::constant_variables(module, entry),
            graphs: vec![None; module.binary.functions.len()],
            tables: RefCell::default(),
            definitions: vec![None; module.binary.id_count()],
            frames: Vec::new(),
            has_explicit_workgroup_layout: false,
            has_coherent_variables: memory::COHERENT
                .iter()
                .any(|&d| module.binary.has_decoration(d)),
            private_bytes: Cell::new(0),
            homes: Default::default(),
            upcoming: Vec::new(),
            budget: Budget::default(),
            position: entry.position,
        }
    }

    /// The entry point's returns leave `exit`.
    fn translate(&mut self, entry: &EntryPoint, exit: Label) -> Result<(), Error> {
        self.mark_begin(entry.model);
        let result = self.declare_globals(entry).and_then(|()| self.run(entry.function, exit));
        result.map_err(|problem| self.module.error(self.position, problem))
    }

    /// Starts on the instruction at `position`.
    fn move_to(&mut self, position: u32) -> Result<()> {
        self.position = position;
        self.b.set_position(position);
        self.spend(1)
    }

    /// Accounts for work, and refuses a shader that has grown too large.
    fn spend(&self, steps: usize) -> Result<()> {
        limits::INSTRUCTIONS.check(self.b.instruction_count() as u64)?;
        self.budget.spend(steps)
    }
}
