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
mod descriptors;
mod dot_products;
mod extended;
mod floats;
mod flow_graph;
mod footprints;
mod glsl_std;
mod image_operands;
mod image_values;
mod images;
mod instructions;
mod integers;
mod limits;
mod memory;
mod numbers;
mod places;
mod pointers;
mod subgroups;
mod support;
mod tables;
#[cfg(test)]
mod tests;
mod values;
mod variables;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::ir::resources::Layout;
use crate::ir::{self, Builder, Label, Pointer};
use crate::spirv_parse::{ConstantId, EntryPoint, Error, Id, Module, Problem, TypeId};
use control::Frame;
use flow_graph::FlowGraph;
use footprints::Footprints;
use limits::Budget;
use values::Definition;

/// What a pipeline decides.
pub struct Options<'a> {
    pub layout: &'a Layout,
    /// A power of two from 4 to 64.
    pub subgroup_size: u32,
}

/// Translates an entry point. The position of each IR instruction is one for [`Module::place`].
pub fn translate(
    module: &Module,
    entry: &EntryPoint,
    options: &Options,
) -> Result<ir::Function, Error> {
    let result = translate_code(module, entry, options);
    // An instruction that needs a missing feature says more than the capability behind it.
    if !result.as_ref().is_err_and(Error::is_unsupported) {
        support::check_declarations(module)?;
    }
    result
}

fn translate_code(
    module: &Module,
    entry: &EntryPoint,
    options: &Options,
) -> Result<ir::Function, Error> {
    let workgroup_size =
        support::check_entry_point(module, entry).map_err(|p| module.error(entry.position, p))?;
    let builder = Builder::new(workgroup_size.iter().product(), options.subgroup_size);
    let mut translator = Translator {
        module,
        b: &builder,
        layout: options.layout,
        workgroup_size,
        contracts_by_default: floats::contracts_by_default(module, entry),
        footprints: Footprints::new(module),
        constant_variables: tables::constant_variables(module, entry),
        graphs: vec![None; module.binary.functions.len()],
        tables: RefCell::default(),
        definitions: vec![None; module.binary.id_count()],
        frames: Vec::new(),
        has_explicit_workgroup_layout: false,
        has_coherent_variables: memory::COHERENT.iter().any(|&d| module.binary.has_decoration(d)),
        private_bytes: Cell::new(0),
        budget: Budget::default(),
        position: entry.position,
    };
    let result = translator.declare_globals(entry);
    result
        .and_then(|()| translator.run(entry.function, Label::ROOT))
        .map_err(|problem| module.error(translator.position, problem))?;
    drop(translator);
    Ok(builder.finish())
}

/// An error is given its place, the translator's position, on the way out.
type Result<T, E = Problem> = std::result::Result<T, E>;

struct Translator<'b> {
    module: &'b Module,
    b: &'b Builder,
    layout: &'b Layout,
    workgroup_size: [u32; 3],
    /// Whether a float operation that says nothing itself may be fused.
    contracts_by_default: bool,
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
    budget: Budget,
    /// That of the instruction being translated.
    position: u32,
}

impl Translator<'_> {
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
