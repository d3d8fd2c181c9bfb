//! IR to vector LLVM: one lane for each invocation, with uniform values kept in scalars.
//!
//! The function that it writes runs a row of workgroups:
//!
//! ```text
//! void kernel(const void *context, void *scratch, u32 first_x, u32 end_x, u32 y, u32 z,
//!             const void *arguments)
//! ```
//!
//! Each workgroup is a sequence of *phases*, and each phase a loop over its subgroups. A mask is an
//! integer with a bit for each lane, and it is never empty where anything but arithmetic runs.

mod analyses;
mod arithmetic;
mod booleans;
mod call;
mod control;
mod conversions;
mod division;
mod dot_products;
mod early_writes;
mod guesses;
mod kernel_memory;
mod leading;
mod lines;
mod masks;
mod memory;
mod neon;
mod phases;
mod routines;
mod simd;
mod spills;
mod subgroup;
mod values;
mod webs;
mod width;

use crate::ir::analysis::{Scope, Shape};
use crate::ir::{Function, Input, Op, Value};
use crate::llvm_wrap::{self as llvm, Builder, Module};
use analyses::Analyses;
use control::MaskedFlow;
use kernel_memory::KernelMemory;
use lines::LineMarker;
use memory::{Ledger, Prefetches};
use phases::Phases;
use simd::Simd;
use values::Residences;

pub use lines::LineTable;
pub use width::{MAX_WIDE_INSTRUCTIONS, choose_lanes};

/// The name of the function.
pub const SYMBOL: &str = "softlane_kernel";

/// What the caller of the function, and the shader's author, need to know.
pub struct Summary {
    /// The size of `scratch`, which is 64-byte aligned and may hold anything.
    pub scratch_bytes: u64,
    /// The slow things that are left, by the position of their instruction.
    pub remarks: Vec<(RemarkKind, u32)>,
}

/// Something that costs much more than arithmetic in vector code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum RemarkKind {
    /// A load whose lanes go to unrelated places.
    Gather,
    /// A store or an atomic that is done one lane at a time.
    Scatter,
    /// A branch that the lanes of one vector may take differently.
    DivergentBranch,
}

impl std::fmt::Display for RemarkKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Gather => "gather",
            Self::Scatter => "scatter",
            Self::DivergentBranch => "divergent branch",
        })
    }
}

/// Adds the kernel to `module`. `function` is promoted and lowered, and `lanes` is its subgroup
/// size if it has one. With `lines`, the kernel has debug information.
pub fn emit(
    function: &Function,
    lanes: u32,
    lines: Option<&LineTable>,
    module: &Module,
) -> Summary {
    let analyses = &Analyses::new(function, lanes, simd::Isa::of(module.target()));
    let b = Builder::new(module, SYMBOL, &kernel_parameters(module));
    let lines = lines.map(|table| LineMarker::new(&b, table));

    let (entry, row, next, done) = (b.block(), b.new_block(), b.new_block(), b.new_block());
    b.branch(b.ult(b.parameter(2), b.parameter(3)), row, done);
    b.continue_in(row);
    let group_x = b.phi(&[(b.parameter(2), entry)]);

    let simd = &Simd::new(&b, lanes);
    let builders = routines::declare(analyses, simd);
    let routines: Vec<_> = builders.iter().map(|b| Simd::new(b, lanes)).collect();
    let mut emitter = Emitter {
        routines: &routines,
        function,
        b: &b,
        analyses,
        simd,
        entry,
        group_x,
        residences: Residences::new(analyses),
        control: MaskedFlow::new(simd, function.invocations, next),
        phases: Phases::new(simd, function.invocations),
        memory: KernelMemory::new(simd, function),
        prefetches: Prefetches::new(analyses),
        ledger: None,
        remarks: Vec::new(),
        lines,
    };
    emitter.define_inputs_of_routines();
    analyses.regions.outside_routines().for_each(|value| emitter.instruction(value));
    emitter.phases.close(&mut emitter.control);
    simd.jump_if_open(next);

    b.continue_in(next);
    let step = b.u32(1 + function.extra_groups);
    b.add_input(group_x, b.add(group_x, step), next);
    b.branch(b.ult(step, b.sub(b.parameter(3), group_x)), row, done);
    b.continue_in(done);
    emitter.settle_sums();
    b.ret();
    let emitter = analyses.regions.routines().iter().copied().fold(emitter, Emitter::write_routine);
    Summary { scratch_bytes: emitter.memory.scratch_bytes(), remarks: emitter.remarks }
}

fn kernel_parameters(module: &Module) -> [llvm::Type<'_>; 7] {
    let (pointer, word) = (module.pointer_type(), module.int_type(32));
    [pointer, pointer, word, word, word, word, pointer]
}

/// Writes the kernel or a routine. The first seven fields never change, and each part after them
/// keeps its state to its own file. Code that needs only one part is a method of that part.
struct Emitter<'m> {
    /// What writes the function of each routine.
    routines: &'m [Simd<'m>],
    function: &'m Function,
    b: &'m Builder<'m>,
    analyses: &'m Analyses<'m>,
    simd: &'m Simd<'m>,
    /// Runs once, before the first workgroup.
    entry: llvm::Block<'m>,
    group_x: llvm::Value<'m>,

    residences: Residences<'m>,
    control: MaskedFlow<'m>,
    phases: Phases<'m>,
    memory: KernelMemory<'m>,
    prefetches: Prefetches<'m>,
    /// Once there is a sum.
    ledger: Option<Ledger<'m>>,
    lines: Option<LineMarker<'m>>,
    remarks: Vec<(RemarkKind, u32)>,
}

impl<'m> Emitter<'m> {
    fn instruction(&mut self, value: Value) {
        self.mark_lines(value);
        match self.function[value].op {
            Op::Nop | Op::Const(_) | Op::Phi => {}
            Op::Block | Op::If | Op::Loop | Op::Routine => self.begin_region(value),
            Op::Else => self.begin_else(),
            Op::End => self.end_region(),
            Op::Exit(target) => self.exit(value, target),
            Op::Barrier => self.barrier(value),
            // It may be used after the region that it stands in.
            Op::Input(Input::InvocationIndex) => self.residences.defer(value),
            _ if self.analyses.blends.contains(value) => self.blend(value),
            _ => match self.block_outside_phases(value) {
                Some(block) => {
                    let result = self.inside(block, |this| this.compute(value));
                    self.residences.define_outside(value, result);
                }
                None if self.phases.current().is_none() && self.residences.is_cheap(value) => {
                    self.residences.defer(value)
                }
                None => {
                    self.phases.open(&mut self.control);
                    match self.analyses.guesses.get(value) {
                        Some(_) if self.analyses.use_count(value) == 1 => {
                            self.residences.leave_to_user(value)
                        }
                        _ => self.per_subgroup(value),
                    }
                    self.prepare_guess(value);
                }
            },
        }
    }

    /// Where a value that all subgroups share can be computed once.
    fn block_outside_phases(&self, value: Value) -> Option<llvm::Block<'m>> {
        let inst = &self.function[value];
        match self.analyses.shapes.of(value) {
            _ if !inst.op.is_pure() => None,
            Shape::Uniform(Scope::Dispatch) => Some(self.entry),
            Shape::Uniform(Scope::Workgroup)
                if inst.args.iter().all(|&a| self.residences.is_outside(a)) =>
            {
                Some(self.phases.workgroup_block())
            }
            _ => None,
        }
    }

    fn per_subgroup(&mut self, value: Value) {
        let result = match self.function[value].op {
            Op::Local(bytes) => return self.declare_local(value, bytes),
            Op::Load(_) => return self.load(value),
            Op::Store(_) => return self.store(value),
            Op::Fence(ordering) => return self.simd.fence(ordering),
            Op::Atomic(..) if self.analyses.sums.contains(value) => return self.sum(value),
            Op::Atomic(_, atomic, ordering) => self.atomic(value, atomic, ordering),
            Op::Hint(hint) => return self.hint(value, hint),
            Op::Call => return self.call(value),
            Op::Invoke(routine) => return self.invoke(value, routine),
            Op::Result(index) => self.call_result(index),
            Op::Ballot => self.ballot(value),
            Op::Shuffle | Op::Peek => self.shuffle(value),
            Op::Scan(op, scan) => self.scan(value, op, scan),
            Op::Clock => self.b.intrinsic("llvm.readcyclecounter", &[], &[]),
            _ => self.compute(value),
        };
        self.define(value, result);
    }

    /// A pure instruction that needs no branch.
    fn compute(&mut self, value: Value) -> llvm::Value<'m> {
        let (b, inst) = (self.b, &self.function[value]);
        let address = |pointer| b.cast(llvm::Opcode::LLVMPtrToInt, pointer, b.module.int_type(64));
        match inst.op {
            Op::Input(Input::Context) => address(b.parameter(0)),
            Op::Input(Input::Arguments) => address(b.parameter(6)),
            Op::Input(Input::Shared) => address(b.parameter(1)),
            Op::Input(Input::Table(table)) => address(self.memory.table(table)),
            Op::Input(Input::GroupId(0)) => self.group_x,
            Op::Input(Input::RowEnd) => b.parameter(3),
            Op::Input(Input::GroupId(axis)) => b.parameter(3 + u32::from(axis)),
            Op::Input(Input::InvocationIndex) => {
                b.resize(b.mul(self.phases.subgroup(), b.u64(self.simd.lanes.into())), 32, false)
            }
            Op::Load(_) => self.load_uniform(value),
            _ => self.arithmetic(value),
        }
    }

    /// Writes straight-line code at the end of an earlier block.
    fn inside<T>(&mut self, block: llvm::Block<'m>, write: impl FnOnce(&mut Self) -> T) -> T {
        let here = self.b.block();
        self.b.move_to(block);
        let result = write(self);
        self.b.move_to(here);
        result
    }

    /// Runs `usual` if the condition holds, as it nearly always does, and otherwise `rare`.
    fn usually(
        &mut self,
        condition: llvm::Value<'m>,
        usual: impl FnOnce(&mut Self) -> Vec<llvm::Value<'m>>,
        rare: impl FnOnce(&mut Self) -> Vec<llvm::Value<'m>>,
    ) -> Vec<llvm::Value<'m>> {
        match condition.to_integer() {
            Some(0) => return rare(self),
            Some(_) => return usual(self),
            None => {}
        }
        let b = self.b;
        let (first, second, join) = (b.new_block(), b.new_block(), b.new_block());
        b.branch_likely(condition, first, second);
        b.continue_in(first);
        let (usual, usual_end) = (usual(self), b.block());
        b.jump(join);
        b.continue_in(second);
        let (rare, rare_end) = (rare(self), b.block());
        b.jump(join);
        b.continue_in(join);
        usual.into_iter().zip(rare).map(|(x, y)| b.phi(&[(x, usual_end), (y, rare_end)])).collect()
    }

    fn remark(&mut self, kind: RemarkKind, value: Value) {
        self.remarks.push((kind, self.function[value].position));
    }
}
