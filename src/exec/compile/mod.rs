//! From SPIR-V to a kernel that can run.

pub(super) mod background;
pub mod cache;
mod census;
pub(super) mod codegen;
pub(super) mod cpu;
pub(super) mod kernel;
pub(super) mod kind;
pub(super) mod machine_code;
mod machines;
pub mod passes;
pub(super) mod policy;
pub mod reach;
pub(super) mod shared;
mod tiers;
mod units;
pub(super) mod variant;
pub(super) mod watchdog;

use std::sync::Arc;

use rspirv::spirv::ExecutionModel;

use super::tools::Symbols;
use super::{Codegen, Cpu, Kernel, KernelSource};
use crate::abi::Layout;
use crate::check::{Probes, Request};
use crate::host::FloatState;
use crate::host::room::{self, OutOfMemory};
use crate::ir::{self, Function};
use crate::llvm_wrap::{self, Division, TargetMachine};
pub use crate::spirv_parse::DEFAULT_SUBGROUP_SIZE;
use crate::spirv_parse::{self, EntryPoint, Module, Specialization};
use crate::translate::spirv;
use crate::translate::vector::{self, LineTable, Summary};
use machine_code::MachineCode;
use machines::Machine;
pub use machines::target_machine;
use passes::{lower_for, lower_for_width, optimize_compute};
pub use units::Effort;
use units::{Units, compile_module};

/// The optimisation level of the code that the driver runs.
pub const DEFAULT_LEVEL: u8 = 2;
/// The address space that LLVM may need. Most is for `malloc`, which takes it in aligned runs of
/// 64 MiB on a new thread.
const LLVM_BYTES: u64 = 160 << 20;
const LLVM_BYTES_PER_INSTRUCTION: u64 = 16 << 10;
/// The stack that LLVM is given: it recurses along chains of instructions.
const STACK_BYTES: usize = 1 << 20;
const STACK_BYTES_PER_INSTRUCTION: usize = 1 << 10;

/// A shader that is a kernel by itself, with all that its code depends on.
pub struct ShaderSource<'a> {
    pub spirv: &'a [u8],
    pub entry_point: &'a str,
    pub specialization: &'a Specialization,
    pub layout: &'a Layout,
    pub subgroup_size: u32,
    pub codegen: Codegen,
    pub checks: Request,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum CompileError {
    #[error(transparent)]
    Shader(#[from] spirv_parse::Error),
    #[error(transparent)]
    Llvm(#[from] llvm_wrap::Error),
    #[error("internal error in the IR: {0}")]
    Ir(String),
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
    #[error("the machine code was no longer wanted")]
    Abandoned,
}

impl ShaderSource<'_> {
    pub fn options(&self) -> spirv::Options<'_> {
        spirv::Options {
            layout: self.layout,
            subgroup_size: self.subgroup_size,
            marking: self.checks.marking(),
            poison: self.checks.poison,
            registers: self.codegen.cpu.registers(),
        }
    }
}

impl CompileError {
    /// Whether the system's policy allows no machine code.
    pub fn is_denied(&self) -> bool {
        matches!(self, Self::Llvm(llvm_wrap::Error::Denied))
    }

    pub fn is_out_of_memory(&self) -> bool {
        match self {
            Self::Shader(error) => error.is_out_of_memory(),
            _ => matches!(self, Self::Llvm(llvm_wrap::Error::OutOfMemory) | Self::OutOfMemory(_)),
        }
    }
}

/// Any thread may call this, and several at once.
pub fn compile_compute(shader: &ShaderSource) -> Result<Kernel, CompileError> {
    let _float_state = FloatState::enter();
    let module =
        Module::parse_for_subgroups(shader.spirv, shader.specialization, shader.subgroup_size)?;
    let entry = module.entry_point(shader.entry_point, ExecutionModel::GLCompute)?;
    let options = shader.options();
    let mut function = verified(spirv::translate(&module, entry, &options)?)?;
    if let Some(seed) = shader.checks.shuffle {
        function = seed.shuffle_subgroups(&function, shader.subgroup_size);
    }
    let function = optimize_compute(&function, options.registers);
    let mut probes = Probes::default();
    let function = probes.instrument(function, (&module, entry), shader.checks);
    let mut kernel =
        Kernel::new(KernelSource::of_shader(function, &module, entry, shader.codegen))?;
    kernel.probes = probes.finish();
    Ok(kernel)
}

/// Compiles an optimised function with no image operations, at the fastest width unless `lanes` is
/// given. The thread must be in a [`FloatState`].
pub(super) fn generate(
    level: u8,
    function: &Function,
    name: &str,
    cpu: Cpu,
    lanes: Option<u32>,
    symbols: Option<&Arc<Symbols>>,
    effort: Effort,
) -> Result<MachineCode, CompileError> {
    effort.go_on()?;
    check_room(function)?;
    let lines = symbols.and_then(|symbols| symbols.lines());
    // Unoptimised code keeps the order of its lines.
    let level = if lines.is_some() { 0 } else { level };
    let machine = Machine::take(cpu, level)?;
    let machine = machine.get();
    let function = lower_for(function, machine.target());
    let lanes = lanes.unwrap_or_else(|| vector::choose_lanes(&function, machine.target()));
    effort.go_on()?;
    with_stack_for(&function, || {
        let (mut module, summary) = vectorize(&function, name, lanes, lines, machine)?;
        effort.go_on()?;
        let division = if level > 0 {
            module.cut_long_functions()?;
            effort.go_on()?;
            module.divide()
        } else {
            Division::Whole(module)
        };
        let objects = match division {
            Division::Whole(module) => vec![compile_module(module, level, machine, effort)?],
            Division::Units(units) => {
                Units::new(name, cpu, level, units).compile(machine, effort)?
            }
        };
        Ok(MachineCode::link(objects, &summary, symbols)?)
    })
}

/// Whether LLVM could have the memory to compile `function`.
pub(super) fn check_room(function: &Function) -> Result<(), OutOfMemory> {
    room::check(LLVM_BYTES + LLVM_BYTES_PER_INSTRUCTION * function.instructions.len() as u64)
}

/// Checks a function as it was built.
pub fn verified(function: Function) -> Result<Function, CompileError> {
    ir::verify(&function, false).map_err(|error| CompileError::Ir(error.to_string()))?;
    Ok(function)
}

/// Lowered IR to a verified LLVM module.
pub fn vectorize(
    function: &Function,
    name: &str,
    lanes: u32,
    lines: Option<&LineTable>,
    machine: &TargetMachine,
) -> Result<(llvm_wrap::Module, Summary), CompileError> {
    let module = llvm_wrap::Module::new(name, machine);
    let summary = vector::emit(&lower_for_width(function, lanes), lanes, lines, &module);
    module.verify()?;
    Ok((module, summary))
}

/// Runs LLVM's work on `function` with enough stack, however little the caller's thread has.
pub fn with_stack_for<T>(function: &Function, work: impl FnOnce() -> T) -> T {
    let needed = STACK_BYTES + STACK_BYTES_PER_INSTRUCTION * function.instructions.len();
    stacker::maybe_grow(needed, needed, work)
}

/// What a message calls a shader.
pub fn describe(module: &Module, entry: &EntryPoint) -> String {
    format!(
        "entry point {:?} ({})",
        entry.name,
        module.place(module.binary.functions[entry.function].position)
    )
}
