//! The first tier where there is no quick code: runs the IR as it is, a whole workgroup at a time,
//! so that work which is done once need not wait for LLVM. It gives the same bits as machine code.
//!
//! Each instruction becomes a *step*, a closure that loops over the lanes of its registers. All
//! invocations move in lockstep under a mask, which leaves a barrier nothing to do. Machine code
//! cannot take over in the middle of a workgroup, so one that loops for long is undone instead.

mod arithmetic;
mod control;
mod machine;
mod memory;
mod registers;
mod rehearsal;
mod subgroup;

use std::ops::Range;

use crate::exec::compile::kernel::Addresses;
use crate::exec::journal::{JOURNAL_BYTES, Pause};
use crate::host::memory::MemoryBlock;
use crate::host::room::OutOfMemory;
use crate::ir::{Access, Atomic, Function, Input, Op, Regions, Space, Type, Value};
pub use machine::LANES as VECTOR_LANES;
use machine::{LANES, MAX_INVOCATIONS, Machine};
use registers::{Register, Registers};
pub use rehearsal::{Count, Rehearsal};

/// What one thread may need to interpret a workgroup. Machine code needs far less, since it works on
/// one subgroup at a time.
const MAX_BYTES: u64 = 32 << 20;

pub struct Interpreter {
    steps: Vec<Step>,
    /// For each instruction, how many steps come before it.
    step_numbers: Vec<u32>,
    /// The registers that are filled before the first step.
    given: Vec<(Register, Given)>,
    tables: Vec<Vec<u8>>,
    invocations: u32,
    groups_per_run: u32,
    chunks: usize,
    rows: usize,
    depth: usize,
    /// Workgroup memory, and then every invocation's copy of each local.
    memory_bytes: u64,
    has_loops: bool,
}

#[derive(Clone, Copy)]
enum Given {
    Constant(u64),
    Input(Input),
    Local { start: u64, bytes: u32 },
}

impl Interpreter {
    /// `None` if only machine code will do. `function` has no image operations, and `has_fma` tells
    /// how machine code would round a `MulAdd`.
    pub fn new(function: &Function, has_fma: bool) -> Option<Self> {
        Self::leaving_out(function, has_fma, &|_| false)
    }

    fn leaving_out(
        function: &Function,
        has_fma: bool,
        is_left_out: &dyn Fn(Value) -> bool,
    ) -> Option<Self> {
        let regions = Regions::new(function);
        let lanes = function.invocations.next_multiple_of(function.subgroup_size.unwrap_or(1));
        let chunks = (lanes as usize).div_ceil(LANES);
        if lanes as usize > MAX_INVOCATIONS {
            return None;
        }
        let registers = Registers::new(function, &regions, chunks)?;
        let mut memory_bytes = u64::from(function.shared_bytes).next_multiple_of(8);
        let mut given = Vec::new();
        let mut writer = Writer::new(function, &regions, &registers, has_fma);
        for (value, inst) in function.iter() {
            let what = match inst.op {
                Op::Clock => return None,
                Op::Const(bits) => Given::Constant(bits),
                Op::Input(input) => Given::Input(input),
                Op::Local(bytes) => {
                    let start = memory_bytes;
                    memory_bytes +=
                        (u64::from(bytes) * (chunks * LANES) as u64).next_multiple_of(8);
                    Given::Local { start, bytes }
                }
                _ => continue,
            };
            given.extend(registers.find(value).map(|register| (register, what)));
        }
        function.iter().for_each(|(value, _)| writer.instruction(value, is_left_out(value)));
        let this = Self {
            given,
            tables: function.tables.clone(),
            invocations: function.invocations,
            groups_per_run: 1 + function.extra_groups,
            chunks,
            rows: registers.rows(),
            depth: writer.places.iter().max().map_or(0, |&last| last as usize + 1),
            steps: writer.steps,
            step_numbers: writer.numbers,
            memory_bytes,
            has_loops: function.iter().any(|(_, inst)| matches!(inst.op, Op::Loop | Op::Routine)),
        };
        (this.heap_bytes() <= MAX_BYTES).then_some(this)
    }

    /// The most that one run allocates.
    pub fn heap_bytes(&self) -> u64 {
        let journal = if self.has_loops { JOURNAL_BYTES } else { 0 };
        Machine::bytes(self.rows, self.depth) + self.memory_bytes + journal
    }

    /// Whether a workgroup of `function`, which may have image operations, can be undone wherever
    /// it may still have long to run: up to the end of its last loop, or to its last invoke.
    pub fn can_undo(function: &Function) -> bool {
        let regions = Regions::new(function);
        let ends = function.iter().filter_map(|(value, inst)| match inst.op {
            Op::Loop => Some(regions.end(value).index()),
            Op::Invoke(_) => Some(value.index()),
            _ => None,
        });
        let end = ends.max().unwrap_or(0);
        function.iter().take(end).all(|(value, inst)| match inst.op {
            Op::Atomic(space, atomic, _) => space != Space::Buffer || atomic == Atomic::Load,
            Op::Store(Access { space, volatile }) => space != Space::Buffer || !volatile,
            Op::Image(_) => !inst.op.writes_buffers(),
            op => op != Op::Call || function.call_kind(value) == Some(crate::abi::QUERY_CALL),
        })
    }

    /// Runs a row of workgroups for as long as `goes_on` says. Returns the first that is not done,
    /// of which no trace is left.
    ///
    /// # Safety
    /// The addresses are what the function was built for, and the memory that they lead to is alive. The
    /// thread is in a `FloatState`.
    pub unsafe fn run(
        &self,
        given: Addresses,
        x: Range<u32>,
        y_and_z: [u32; 2],
        goes_on: impl FnMut(Pause) -> bool,
    ) -> Result<u32, OutOfMemory> {
        // SAFETY: the function has what it was built for, in memory that is alive.
        unsafe { self.run_watched(given, x, y_and_z, goes_on, |_| {}) }
    }

    /// The same, with a call of `watch` before each step.
    ///
    /// # Safety
    /// The addresses are what the function was built for, and the memory that they lead to is alive. The
    /// thread is in a `FloatState`.
    unsafe fn run_watched(
        &self,
        Addresses { context, arguments }: Addresses,
        x: Range<u32>,
        [y, z]: [u32; 2],
        mut goes_on: impl FnMut(Pause) -> bool,
        mut watch: impl FnMut(&mut Machine),
    ) -> Result<u32, OutOfMemory> {
        let memory = MemoryBlock::sparse(self.memory_bytes)?;
        let shared = memory.region().span().base;
        // SAFETY: the machine ends with this call, so the context's memory and `memory` outlive it.
        let mut machine = unsafe { Machine::new(self.rows, self.depth, self.chunks, context) }?;
        let mut group_x = None;
        for &(register, given) in &self.given {
            let bits = match given {
                Given::Constant(bits) => bits,
                Given::Input(Input::Context) => context.expose_provenance() as u64,
                Given::Input(Input::Arguments) => arguments.expose_provenance() as u64,
                Given::Input(Input::Shared) => shared,
                Given::Input(Input::Table(at)) => {
                    self.tables[at.index()].as_ptr().expose_provenance() as u64
                }
                Given::Input(Input::RowEnd) => x.end.into(),
                Given::Input(Input::GroupId(1)) => y.into(),
                Given::Input(Input::GroupId(2)) => z.into(),
                Given::Input(Input::GroupId(_)) => {
                    group_x = Some(register);
                    continue;
                }
                Given::Input(Input::InvocationIndex) => {
                    machine.fill_by_lane(register, |lane| lane as u64);
                    continue;
                }
                Given::Local { start, bytes } => {
                    let place = |lane| shared + start + lane as u64 * u64::from(bytes);
                    machine.fill_by_lane(register, place);
                    continue;
                }
            };
            machine.fill(register, bits);
        }
        for group in x.clone().step_by(self.groups_per_run as usize) {
            group_x.inspect(|&register| machine.fill(register, group.into()));
            if !self.run_workgroup(&mut machine, group, &mut goes_on, &mut watch) {
                return Ok(group);
            }
            let next = group.saturating_add(self.groups_per_run).min(x.end);
            if !goes_on(Pause { next, is_last_chance: false }) {
                return Ok(next);
            }
        }
        Ok(x.end)
    }

    /// Returns whether it finished.
    fn run_workgroup(
        &self,
        machine: &mut Machine,
        group: u32,
        goes_on: &mut impl FnMut(Pause) -> bool,
        watch: &mut impl FnMut(&mut Machine),
    ) -> bool {
        machine.start(self.invocations as usize, self.has_loops);
        loop {
            while let Some(step) = self.steps.get(machine.next) {
                watch(machine);
                machine.next += 1;
                step(machine);
            }
            if !machine.resume() {
                return true;
            }
            if !machine.journal.pause(group, goes_on) {
                return false;
            }
        }
    }
}

type Step = Box<dyn Fn(&mut Machine) + Send + Sync>;

/// Boxes a step, compiled for AVX2 where the host has it. Mark `body` as always inlined.
fn step(body: impl Fn(&mut Machine) + Send + Sync + 'static) -> Step {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,fma")]
        fn wide(body: impl Fn(&mut Machine) + Send + Sync + 'static) -> Step {
            Box::new(move |machine| body(machine))
        }
        if std::arch::is_x86_feature_detected!("avx2") && std::arch::is_x86_feature_detected!("fma")
        {
            // SAFETY: the host has both features.
            return unsafe { wide(body) };
        }
    }
    Box::new(body)
}

/// Turns instructions into steps.
struct Writer<'f> {
    function: &'f Function,
    regions: &'f Regions,
    registers: &'f Registers,
    has_fma: bool,
    /// For each instruction, how many steps come before it.
    numbers: Vec<u32>,
    /// The markers of the regions around the current instruction, outermost first.
    open: Vec<Value>,
    /// For each region, the index of the place where its lanes wait.
    places: Vec<u32>,
    steps: Vec<Step>,
}

impl<'f> Writer<'f> {
    fn new(
        function: &'f Function,
        regions: &'f Regions,
        registers: &'f Registers,
        has_fma: bool,
    ) -> Self {
        let mut count = 0;
        let numbers = function.iter().map(|(value, _)| {
            let before = count;
            count += u32::from(has_step(function, value));
            before
        });
        let (numbers, open, steps) = (numbers.collect(), Vec::new(), Vec::new());
        let places = control::waiting_places(function, regions);
        Self { function, regions, registers, has_fma, numbers, open, places, steps }
    }

    fn instruction(&mut self, value: Value, is_left_out: bool) {
        let step = match self.function[value].op {
            _ if !has_step(self.function, value) => return,
            Op::Atomic(..) if is_left_out => self.atomic(value, Atomic::Load),
            _ if is_left_out => Box::new(|_: &mut Machine| {}) as Step,
            Op::Block | Op::If | Op::Loop => self.begin_region(value),
            Op::Routine => self.skip_routine(value),
            Op::Invoke(routine) => self.invoke(value, routine),
            Op::Else => self.begin_else(),
            Op::End => self.end_region(),
            Op::Exit(target) => self.exit(value, target),
            Op::Local(bytes) => self.clear_local(value, bytes),
            Op::Load(_) => self.load(value),
            Op::Store(_) => self.store(value),
            Op::Atomic(_, atomic, _) => self.atomic(value, atomic),
            Op::Fence(_) => memory::fence(),
            Op::Call => self.call(value),
            Op::Ballot => self.ballot(value),
            Op::Shuffle | Op::Peek => self.shuffle(value),
            Op::Scan(op, scan) => self.scan(value, op, scan),
            _ => self.arithmetic(value),
        };
        self.steps.push(step);
    }

    fn operands<const N: usize>(&self, value: Value) -> [Register; N] {
        std::array::from_fn(|index| self.registers.of(self.function[value].args[index]))
    }
}

fn has_step(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Nop | Op::Const(_) | Op::Input(_) | Op::Phi | Op::Result(_) => false,
        Op::Barrier | Op::Hint(_) => false,
        _ => !registers::is_alias(function, value),
    }
}

/// Whether a lane of this type takes 64 bits. All others take 32, and are zero-extended.
fn is_wide(ty: Type) -> bool {
    ty.bits() > 32
}
