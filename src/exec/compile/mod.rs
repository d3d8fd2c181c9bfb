//! From SPIR-V to a kernel that can run.

pub(super) mod background;
pub mod cache;
pub(super) mod codegen;
pub(super) mod cpu;
pub(super) mod kernel;
pub(super) mod kind;
pub(super) mod machine_code;
pub mod passes;
pub(super) mod shared;
pub(super) mod variant;

use std::sync::Arc;

use rspirv::spirv::ExecutionModel;

use super::tools::Symbols;
use super::{Codegen, Cpu, Kernel, KernelSource};
use crate::abi::Layout;
use crate::check::{Probes, Request};
use crate::host::FloatState;
use crate::host::fork::StaticMutex;
use crate::host::room::{self, OutOfMemory};
use crate::ir::{self, Function};
use crate::llvm_wrap::{self, FileType, TargetCpu, TargetMachine};
pub use crate::spirv_parse::DEFAULT_SUBGROUP_SIZE;
use crate::spirv_parse::{self, EntryPoint, Module, Specialization};
use crate::translate::spirv;
use crate::translate::vector::{self, LineTable, Summary};
use machine_code::MachineCode;
use passes::{llvm_passes, lower_for, lower_for_width, optimize_compute};

/// The optimisation level of the code that the driver runs.
pub const DEFAULT_LEVEL: u8 = 2;
/// The address space that LLVM may need. Most is for `malloc`, which takes it in aligned runs of
/// 64 MiB on a new thread.
const LLVM_BYTES: u64 = 160 << 20;
const LLVM_BYTES_PER_INSTRUCTION: u64 = 16 << 10;
/// The stack that LLVM is given: it recurses along chains of instructions.
const STACK_BYTES: usize = 1 << 20;
const STACK_BYTES_PER_INSTRUCTION: usize = 1 << 10;

/// A compute shader, with all that its code depends on.
pub struct ComputeShader<'a> {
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
pub fn compile_compute(shader: &ComputeShader) -> Result<Kernel, CompileError> {
    let _float_state = FloatState::enter();
    let module =
        Module::parse_for_subgroups(shader.spirv, shader.specialization, shader.subgroup_size)?;
    let entry = module.entry_point(shader.entry_point, ExecutionModel::GLCompute)?;
    let options = spirv::Options {
        layout: shader.layout,
        subgroup_size: shader.subgroup_size,
        marking: shader.checks.marking(),
        poison: shader.checks.poison,
        registers: shader.codegen.cpu.registers(),
    };
    let function = optimize_compute(&verified(spirv::translate(&module, entry, &options)?)?);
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
) -> Result<MachineCode, CompileError> {
    check_room(function)?;
    let machine = Machine::take(cpu)?;
    let machine = machine.get();
    let function = lower_for(function, machine.target());
    let lanes = lanes.unwrap_or_else(|| vector::choose_lanes(&function, machine.target()));
    with_stack_for(&function, || {
        let lines = symbols.and_then(|symbols| symbols.lines());
        let (mut module, summary) = vectorize(&function, name, lanes, lines, machine)?;
        // Unoptimised code keeps the order of its lines.
        let level = if lines.is_some() { 0 } else { level };
        let other = (level != DEFAULT_LEVEL)
            .then(|| target_machine(machine.target(), level))
            .transpose()?;
        let machine = other.as_ref().unwrap_or(machine);
        if level > 0 {
            module.outline(machine)?;
        }
        module.run_passes(llvm_passes(level), machine)?;
        let object = machine.emit(module, FileType::Object)?;
        Ok(MachineCode::link(object, summary.scratch_bytes as usize, symbols)?)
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
    let improved = lower_for_width(function, lanes);
    let summary = vector::emit(improved.as_ref().unwrap_or(function), lanes, lines, &module);
    module.verify()?;
    Ok((module, summary))
}

/// Runs LLVM's work on `function` with enough stack, however little the caller's thread has.
pub fn with_stack_for<T>(function: &Function, work: impl FnOnce() -> T) -> T {
    let needed = STACK_BYTES + STACK_BYTES_PER_INSTRUCTION * function.instructions.len();
    stacker::maybe_grow(needed, needed, work)
}

/// A code generator for an optimisation level. LLVM's own level 2 gains nothing on its level 1.
pub fn target_machine(target: &TargetCpu, level: u8) -> Result<TargetMachine, llvm_wrap::Error> {
    TargetMachine::new(target, if level == 2 { 1 } else { level })
}

/// What a message calls a shader.
pub fn describe(module: &Module, entry: &EntryPoint) -> String {
    format!(
        "entry point {:?} ({})",
        entry.name,
        module.place(module.binary.functions[entry.function].position)
    )
}

/// A target machine, borrowed from those that earlier compilations have warmed up.
struct Machine(Cpu, Option<TargetMachine>);

static IDLE_MACHINES: StaticMutex<Vec<(Cpu, TargetMachine)>> = StaticMutex::new(Vec::new());

impl Machine {
    fn take(cpu: Cpu) -> Result<Self, llvm_wrap::Error> {
        let mut idle = IDLE_MACHINES.lock();
        let found =
            idle.iter().position(|machine| machine.0 == cpu).map(|at| idle.swap_remove(at).1);
        drop(idle);
        let new = || target_machine(&cpu.target()?, DEFAULT_LEVEL);
        Ok(Self(cpu, Some(found.map_or_else(new, Ok)?)))
    }

    fn get(&self) -> &TargetMachine {
        self.1.as_ref().expect("there until dropped")
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        let mut idle = IDLE_MACHINES.lock();
        idle.extend(self.1.take().map(|machine| (self.0, machine)));
    }
}
