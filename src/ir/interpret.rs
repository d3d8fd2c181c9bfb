//! Runs the IR as written, for tests: the oracle that passes and both tiers are compared with.
//!
//! A workgroup runs in lockstep. Of its invocations, those furthest behind take the next step
//! together, which is exactly how they reconverge, and leaves a barrier nothing to do.

use super::evaluate::{self, evaluate};
use super::{
    Atomic, Binary, Builder, Expr, Function, Input, Op, Pointer, Regions, Space, Type, Value,
    verify,
};

/// Blocks of bytes at made-up addresses.
#[derive(Clone, Default)]
pub struct Memory(Vec<Vec<u8>>);

impl Memory {
    /// Adds a block and returns its address.
    pub fn add(&mut self, contents: Vec<u8>) -> u64 {
        self.0.push(contents);
        (self.0.len() as u64) << 32
    }

    /// The bytes from `address` to the end of its block.
    pub fn at(&mut self, address: u64) -> &mut [u8] {
        &mut self.0[(address >> 32) as usize - 1][address as u32 as usize..]
    }
}

/// Runs one workgroup. `MulAdd` is fused, and `Contractible` operations are not.
pub fn interpret(function: &Function, memory: &mut Memory, context: u64, group: [u32; 3]) {
    run_workgroup(function, memory, context, group, true);
}

fn run_workgroup(
    function: &Function,
    memory: &mut Memory,
    context: u64,
    group: [u32; 3],
    has_fma: bool,
) {
    let blocks = memory.0.len();
    let count = function.invocations as usize;
    let mut workgroup = Workgroup {
        function,
        regions: Regions::new(function),
        has_fma,
        context,
        group,
        shared: memory.add(vec![0; function.shared_bytes as usize]),
        tables: function.tables.iter().map(|table| memory.add(table.clone())).collect(),
        memory,
        values: vec![vec![0; function.instructions.len()]; count],
        next: vec![0; count],
    };
    workgroup.run();
    memory.0.truncate(blocks);
}

/// Applies `formula` to each row of `inputs`, which are bit patterns of these types, and returns the
/// bits of its results.
pub fn apply(
    types: &[Type],
    inputs: &[Vec<u64>],
    formula: impl for<'b> FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
) -> Vec<Vec<u64>> {
    apply_on(true, types, inputs, formula)
}

/// Like [`apply`], on a CPU without FMA.
pub fn apply_unfused(
    types: &[Type],
    inputs: &[Vec<u64>],
    formula: impl for<'b> FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
) -> Vec<Vec<u64>> {
    apply_on(false, types, inputs, formula)
}

fn apply_on(
    has_fma: bool,
    types: &[Type],
    inputs: &[Vec<u64>],
    formula: impl for<'b> FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
) -> Vec<Vec<u64>> {
    const ROW_BYTES: usize = 512;
    let b = Builder::new(1, 4);
    let row = Pointer::new(Space::Buffer, b.context(0).base(), b.u32(ROW_BYTES as u32));
    let cell = |index: usize| row.offset(8 * index as u32);
    let operands: Vec<Expr> = types.iter().enumerate().map(|(i, &ty)| cell(i).load(ty)).collect();
    let results = formula(&operands);
    for (index, result) in results.iter().enumerate() {
        cell(index).store(result.bits().resize_unsigned(Type::I64));
    }
    let result_count = results.len();
    let function = b.finish();
    verify(&function, false).unwrap();
    let run = |input: &Vec<u64>| {
        let mut bytes: Vec<u8> = input.iter().flat_map(|bits| bits.to_le_bytes()).collect();
        bytes.resize(ROW_BYTES, 0);
        let mut memory = Memory::default();
        let row = memory.add(bytes);
        run_workgroup(&function, &mut memory, row, [0; 3], has_fma);
        memory.at(row).chunks(8).take(result_count).map(read).collect()
    };
    inputs.iter().map(run).collect()
}

struct Workgroup<'a> {
    function: &'a Function,
    regions: Regions,
    memory: &'a mut Memory,
    has_fma: bool,
    context: u64,
    group: [u32; 3],
    shared: u64,
    tables: Vec<u64>,
    /// The bits of each value, for each invocation.
    values: Vec<Vec<u64>>,
    /// Each invocation's next instruction.
    next: Vec<usize>,
}

impl Workgroup<'_> {
    fn run(&mut self) {
        // A global value may be used where its instruction never ran.
        for (value, _) in self.function.iter().filter(|(_, inst)| inst.op.is_global()) {
            (0..self.next.len()).for_each(|id| self.step(value, id, &[]));
        }
        self.next.fill(0);
        let end = self.function.instructions.len();
        let mut active = Vec::new();
        while let Some(at) = self.next.iter().copied().min().filter(|&at| at < end) {
            active.clear();
            active.extend((0..self.next.len()).filter(|&id| self.next[id] == at));
            active.iter().for_each(|&id| self.step(Value::at(at), id, &active));
        }
    }

    fn step(&mut self, value: Value, id: usize, active: &[usize]) {
        let function = self.function;
        let inst = &function[value];
        let args: smallvec::SmallVec<[u64; 8]> =
            inst.args.iter().map(|arg| self.values[id][arg.index()]).collect();
        self.next[id] = value.index() + 1;
        let result = match inst.op {
            Op::If if args[0] == 0 => {
                self.next[id] = self.regions.else_marker(value).unwrap().index();
                return;
            }
            Op::Loop => return self.set_phis(value, id, &args),
            Op::Exit(target) => {
                self.next[id] = self.regions.end(target).index();
                return self.set_phis(target, id, &args);
            }
            Op::End if function[self.regions.parent(value)].op == Op::Loop => {
                self.next[id] = self.regions.parent(value).index() + 1;
                return;
            }
            Op::Routine => return self.next[id] = self.regions.end(value).index() + 1,
            // A routine comes before its callers, so it runs while the others wait. Its marker
            // holds the place to return to.
            Op::Invoke(routine) => {
                self.values[id][routine.index()] = self.next[id] as u64;
                self.next[id] = routine.index() + 1;
                return self.set_phis(routine, id, &args);
            }
            Op::End if function[self.regions.parent(value)].op == Op::Routine => {
                self.next[id] = self.values[id][self.regions.parent(value).index()] as usize;
                return;
            }
            Op::Set => return self.values[id][inst.args[0].index()] = args[1],
            Op::Nop | Op::Block | Op::If | Op::Else | Op::End | Op::Phi => return,
            Op::Fence(_) | Op::Barrier | Op::Hint(_) | Op::Clock => return,
            Op::Variable | Op::Get => args[0],
            Op::Input(Input::Context) => self.context,
            Op::Input(Input::Arguments) => unreachable!("compute kernels have none"),
            Op::Input(Input::Shared) => self.shared,
            Op::Input(Input::Table(table)) => self.tables[table.index()],
            Op::Input(Input::GroupId(axis)) => self.group[axis as usize].into(),
            Op::Input(Input::RowEnd) => u64::from(self.group[0]) + 1,
            Op::Input(Input::InvocationIndex) => id as u64,
            Op::Local(bytes) => self.memory.add(vec![0; bytes as usize]),
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) => self.access(value, id, &args),
            Op::Ballot | Op::Shuffle | Op::Peek | Op::Scan(..) => {
                self.across_lanes(value, id, active)
            }
            Op::MulAdd if !self.has_fma => {
                let product = evaluate::binary(Binary::FMul, inst.ty, args[0], args[1]);
                evaluate::binary(Binary::FAdd, inst.ty, product, args[2])
            }
            op => {
                let from = inst.args.first().map_or(inst.ty, |&arg| function[arg].ty);
                evaluate(if op == Op::MulAdd { Op::Fma } else { op }, inst.ty, from, &args).unwrap()
            }
        };
        self.values[id][value.index()] = result;
    }

    fn set_phis(&mut self, region: Value, id: usize, args: &[u64]) {
        let first = self.regions.phi_marker(self.function, region).index() + 1;
        self.values[id][first..first + args.len()].copy_from_slice(args);
    }

    fn access(&mut self, value: Value, id: usize, args: &[u64]) -> u64 {
        let inst = &self.function[value];
        let ty = self.function.accessed_type(value);
        let address = self.function.address(value);
        let of = |value: Value| u128::from(self.values[id][value.index()]);
        let terms = address.terms.iter().map(|&(index, stride)| of(index) * u128::from(stride));
        let offset = u128::from(address.offset) + terms.sum::<u128>();
        if offset + u128::from(ty.bytes()) > of(address.size) {
            return 0;
        }
        let bytes = &mut self.memory.at((of(address.base) + offset) as u64)[..ty.bytes() as usize];
        let old = read(bytes);
        let new = match inst.op {
            Op::Store(_) | Op::Atomic(_, Atomic::Store | Atomic::Exchange, _) => args[0],
            Op::Atomic(_, Atomic::CompareExchange, _) if old == args[1] => args[0],
            Op::Atomic(_, Atomic::Update(op), _) => evaluate::binary(op, ty, old, args[0]),
            _ => old,
        };
        bytes.copy_from_slice(&new.to_le_bytes()[..bytes.len()]);
        old
    }

    fn across_lanes(&self, value: Value, id: usize, active: &[usize]) -> u64 {
        let inst = &self.function[value];
        let size = self.function.subgroup_size.unwrap() as usize;
        let (first, lane) = (id - id % size, id % size);
        let operand = |lane: usize| {
            let id = first + lane;
            active.binary_search(&id).ok().map(|_| self.values[id][inst.args[0].index()])
        };
        let (op, scan) = match inst.op {
            Op::Scan(op, scan) => (op, scan),
            Op::Ballot => return (0..size).map(|lane| operand(lane).unwrap_or(0) << lane).sum(),
            _ => {
                return operand(self.values[id][inst.args[1].index()] as usize % size).unwrap_or(0);
            }
        };
        evaluate::scan(op, scan, inst.ty, &(0..size).map(operand).collect::<Vec<_>>())[lane]
    }
}

fn read(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
