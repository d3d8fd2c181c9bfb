//! Ahead-of-time compilation: the driver's compiler, for any CPU, with each stage laid open.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::exec::compile::{self, CompileError, passes};
use crate::exec::{Cpu, CpuError};
use crate::host::FloatState;
use crate::host::environment::BadSetting;
use crate::llvm_wrap::{self, Architecture, FileType, TargetMachine};
use crate::raster;
use crate::spirv_parse::Module;
pub use crate::translate::vector::RemarkKind;
use crate::translate::{Registers, spirv, vector};

/// How to compile. The default is what the driver does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How hard LLVM tries, from 0 to 3. Results have the same bits at every level.
    pub level: u8,
    /// LLVM's passes, as for `opt -passes`, in place of those of the level.
    pub passes: Option<String>,
    /// LLVM's name for a CPU. By default, the one that the driver would use, or for another
    /// architecture a common one.
    pub cpu: Option<String>,
    /// By default, that of this machine.
    pub target: Option<Target>,
    /// What [`Report::output`] holds.
    pub emit: Option<Emit>,
    /// The bytes of specialisation constants, by `SpecId`.
    pub specialization: BTreeMap<u32, Vec<u8>>,
}

impl Default for Options {
    fn default() -> Self {
        let (level, specialization) = (compile::DEFAULT_LEVEL, BTreeMap::new());
        Self { level, passes: None, cpu: None, target: None, emit: None, specialization }
    }
}

/// An architecture, under Linux.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// x86-64.
    X86_64,
    /// 64-bit Arm.
    AArch64,
}

/// A form that the code takes on its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emit {
    /// Softlane's IR after its passes, as text.
    Ir,
    /// LLVM IR before LLVM's passes, as text.
    Llvm,
    /// LLVM IR after them, as text.
    LlvmOpt,
    /// The same as bitcode.
    Bitcode,
    /// Assembly.
    Assembly,
    /// An ELF object.
    Object,
}

/// What came of a compilation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// What [`Options::emit`] asked for.
    pub output: Vec<u8>,
    /// The size of the machine code and its constants.
    pub code_bytes: usize,
    /// How many invocations share a vector.
    pub lanes: u32,
    /// How long each stage took, in order.
    pub stages: Vec<(&'static str, Duration)>,
    /// The slow things that are left, in the order of the shader.
    pub remarks: Vec<Remark>,
}

/// Where a shader loses time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Remark {
    /// What is slow there.
    pub kind: RemarkKind,
    /// The source line, as in `blur.comp:14`, or else the instruction.
    pub place: String,
    /// How many there are, after inlining and unrolling.
    pub count: u32,
}

/// Why there is no report.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] Cause);

#[derive(Clone, Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Compile(#[from] CompileError),
    #[error(transparent)]
    Cpu(#[from] CpuError),
    #[error(transparent)]
    Setting(#[from] BadSetting),
    #[error("{0}")]
    Option(String),
}

impl Error {
    /// Whether the options are at fault, rather than the shader.
    pub fn is_bad_option(&self) -> bool {
        use llvm_wrap::Error::{Passes, UnknownCpu};
        match &self.0 {
            Cause::Compile(error) => {
                matches!(error, CompileError::Llvm(UnknownCpu(..) | Passes(_)))
            }
            Cause::Cpu(_) | Cause::Setting(_) | Cause::Option(_) => true,
        }
    }
}

/// Compiles the entry point with this index in the module's reflection, for a pipeline layout that
/// has just the bindings which the module declares.
pub fn compile(spirv: &[u8], entry: usize, options: &Options) -> Result<Report, Error> {
    let _float_state = FloatState::enter();
    passes::prints_ir().map_err(Cause::Setting)?;
    let machine = target_machine(options)?;
    let mut clock = Clock { last: Instant::now(), stages: Vec::new() };
    let module =
        Module::parse(spirv, &options.specialization).map_err(|e| Cause::Compile(e.into()))?;
    clock.lap("parse");
    if entry >= module.entry_points.len() {
        return Err(Cause::Option(format!("the module has no entry point number {entry}")).into());
    }
    Ok(run_stages(&module, entry, options, &machine, clock).map_err(Cause::Compile)?)
}

fn run_stages(
    module: &Module,
    entry: usize,
    options: &Options,
    machine: &TargetMachine,
    mut clock: Clock,
) -> Result<Report, CompileError> {
    let entry = &module.entry_points[entry];
    let layout = &crate::reflect::layout(module, entry)?;
    let registers = Registers::of(|feature| machine.target().has(feature));
    let translation = &spirv::Options { registers, ..spirv::Options::plain(layout) };
    let function = compile::verified(raster::standalone(module, entry, translation)?)?;
    clock.lap("translate");
    let function = match entry.model {
        rspirv::spirv::ExecutionModel::GLCompute => passes::optimize_compute(&function, registers),
        _ => passes::optimize(&function),
    };
    let function = passes::lower_images(&function, &[]);
    let function = passes::lower_for(&function, machine.target());
    clock.lap("optimize");

    compile::with_stack_for(&function, || {
        let lanes = vector::choose_lanes(&function, machine.target());
        let name = compile::describe(module, entry);
        let (mut llvm, summary) = compile::vectorize(&function, &name, lanes, None, machine)?;
        clock.lap("vectorize");
        let unoptimized = (options.emit == Some(Emit::Llvm)).then(|| llvm.to_text());
        let level = options.level;
        let machine = &compile::target_machine(machine.target(), level)?;
        clock.skip();
        if level > 0 && options.passes.is_none() {
            llvm.cut_long_functions()?;
        }
        llvm.run_passes(options.passes.as_deref().unwrap_or(passes::llvm_passes(level)), machine)?;
        clock.lap("llvm-passes");
        let output = match options.emit {
            Some(Emit::Ir) => function.to_string().into_bytes(),
            Some(Emit::LlvmOpt) => llvm.to_text().into_bytes(),
            Some(Emit::Bitcode) => llvm.to_bitcode(),
            Some(Emit::Assembly) => machine.emit_copy(&llvm, FileType::Assembly)?,
            _ => unoptimized.unwrap_or_default().into_bytes(),
        };
        clock.skip();
        let object = machine.emit(llvm, FileType::Object)?;
        clock.lap("codegen");
        Ok(Report {
            code_bytes: llvm_wrap::loaded_size(&object),
            output: if options.emit == Some(Emit::Object) { object } else { output },
            lanes,
            stages: clock.stages,
            remarks: count_by_place(module, summary.remarks),
        })
    })
}

fn target_machine(options: &Options) -> Result<TargetMachine, Cause> {
    if options.level > 3 {
        return Err(Cause::Option(format!("there is no optimisation level {}", options.level)));
    }
    let architecture = options.target.map_or(Architecture::HOST, |target| match target {
        Target::X86_64 => Architecture::X86_64,
        Target::AArch64 => Architecture::AArch64,
    });
    if architecture != Architecture::HOST {
        llvm_wrap::enable_cross_compilation();
    }
    let target = match (options.cpu.as_deref(), architecture) {
        (None, Architecture::HOST) => Cpu::from_environment()?.target(),
        (Some("native"), Architecture::HOST) => Cpu::Native.target(),
        (Some(cpu), _) => llvm_wrap::TargetCpu::named(architecture, cpu),
        (None, _) => llvm_wrap::TargetCpu::named(architecture, architecture.common_cpu()),
    };
    let target = target.map_err(CompileError::Llvm)?;
    if architecture == Architecture::X86_64 && !target.has("sse4.2") {
        return Err(Cause::Option(format!(
            "{} is below x86-64-v2, the least CPU that Softlane compiles for",
            target.cpu
        )));
    }
    Ok(compile::target_machine(&target, options.level).map_err(CompileError::Llvm)?)
}

fn count_by_place(module: &Module, mut found: Vec<(RemarkKind, u32)>) -> Vec<Remark> {
    // Position 0 is the module's header. It marks the driver's own code around a shader.
    found.retain(|&(_, position)| position != 0);
    found.sort_by_key(|&(kind, position)| (position, kind));
    let (mut remarks, mut indices) = (Vec::<Remark>::new(), BTreeMap::new());
    for (kind, position) in found {
        let index =
            *indices.entry((kind, module.place(position))).or_insert_with_key(|(_, place)| {
                remarks.push(Remark { kind, place: place.clone(), count: 0 });
                remarks.len() - 1
            });
        remarks[index].count += 1;
    }
    remarks
}

struct Clock {
    last: Instant,
    stages: Vec<(&'static str, Duration)>,
}

impl Clock {
    fn lap(&mut self, stage: &'static str) {
        self.stages.push((stage, self.last.elapsed()));
        self.skip();
    }

    /// Leaves out the time since the last lap.
    fn skip(&mut self) {
        self.last = Instant::now();
    }
}
