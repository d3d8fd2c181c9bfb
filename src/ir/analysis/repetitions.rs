//! Finds long runs of accesses that repeat one pattern, with only its constants changing.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Binary, Function, Op, Space, Type, Value};

/// A shorter run is quick to compile, and may have been unrolled for its speed.
const MIN_ACCESSES: usize = 96;
const MIN_ITERATIONS: usize = 6;
const MAX_PERIOD: usize = 64;
/// So many stores stay side by side, where they can be done as one.
const STORES_TOGETHER: usize = 4;
/// Copies and fills compute little. An access has at most this many nodes, give or take an operation.
const MAX_NODES: usize = 32;
/// A value with more uses is taken to be the same in all iterations.
const MAX_OWN_USES: u32 = 5;

/// Whole iterations of accesses. Nothing else between them has an effect, or reads what they write,
/// and nothing needs what they load but the iteration itself.
pub struct Repetition {
    pub accesses: Vec<Pattern>,
    /// How many accesses an iteration has.
    pub period: usize,
}

/// An access, with the arithmetic that leads to it.
#[derive(Clone)]
pub struct Pattern {
    pub value: Value,
    /// Each operation comes before its operands.
    pub nodes: Vec<Node>,
    /// The bits of each `Number` and `Offset`.
    pub numbers: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    /// An operation with this many operands.
    Apply(Op, Type, usize),
    Same(Value),
    /// The result of the access that stands this many before.
    Loaded(usize),
    Number(Type),
    /// The constant offset of an address.
    Offset,
}

/// `function` must be promoted. The runs are in order.
pub fn repetitions(function: &Function) -> Vec<Repetition> {
    let runs = straight_runs(function);
    if runs.is_empty() {
        return Vec::new();
    }
    let search = Search { function, uses: function.use_counts(), reach: reach(function) };
    runs.into_iter().flat_map(|run| search.in_run(&search.own_accesses(&run))).collect()
}

/// The accesses of each long run of code that does nothing else but arithmetic.
fn straight_runs(function: &Function) -> Vec<Vec<Value>> {
    let (mut runs, mut run) = (Vec::new(), Vec::new());
    for (value, inst) in function.iter().filter(|(_, inst)| !inst.op.is_pure()) {
        match inst.op {
            Op::Load(access) | Op::Store(access) if !access.volatile => run.push(value),
            _ if run.len() >= MIN_ACCESSES => runs.push(std::mem::take(&mut run)),
            _ => run.clear(),
        }
    }
    runs
}

/// For each value, the last instruction other than arithmetic that depends on it, also through loads.
fn reach(function: &Function) -> Vec<Value> {
    let mut reach = vec![Value::ROOT; function.instructions.len()];
    for (value, inst) in function.iter().rev() {
        let last = match inst.op {
            op if op.is_pure() => reach[value.index()],
            Op::Load(_) => value.max(reach[value.index()]),
            _ => value,
        };
        inst.args.iter().for_each(|arg| reach[arg.index()] = last.max(reach[arg.index()]));
    }
    reach
}

struct Search<'f> {
    function: &'f Function,
    uses: Vec<u32>,
    reach: Vec<Value>,
}

impl Search<'_> {
    /// The patterns of a run. A load that could as well stand at the store of its result is part of that.
    fn own_accesses(&self, run: &[Value]) -> Vec<Pattern> {
        let function = self.function;
        let is_store = |access: &&Value| function[**access].op.has_effect();
        let memory = |access: Value| match function.address(access) {
            address if address.space == Space::Private => (address.space, address.base),
            address => (address.space, Value::ROOT),
        };
        let written: FxHashSet<_> = run.iter().filter(is_store).map(|&it| memory(it)).collect();
        let is_movable = |load: Value| {
            let user = self.reach[load.index()];
            let is_stored =
                matches!(function[user].op, Op::Store(_)) && function[user].args[0] == load;
            is_stored
                && self.uses[load.index()] == 1
                && run.binary_search(&user).is_ok()
                && !written.contains(&memory(load))
        };
        let (moved, own): (Vec<Value>, Vec<Value>) =
            run.iter().partition(|&&access| is_movable(access));
        (0..own.len()).map(|last| self.pattern(&own[..=last], &moved)).collect()
    }

    /// The pattern of the last of these accesses.
    fn pattern(&self, accesses: &[Value], moved: &[Value]) -> Pattern {
        enum Role {
            Operand,
            Offset,
            /// A base, a size or a stride.
            Fixed,
        }
        let (function, own) = (self.function, accesses[accesses.len() - 1]);
        let mut pattern = Pattern { value: own, nodes: Vec::new(), numbers: Vec::new() };
        let mut work = vec![(own, Role::Operand)];
        while let Some((value, role)) = work.pop() {
            let inst = &function[value];
            let is_own = self.uses[value.index()] <= MAX_OWN_USES;
            let is_part =
                is_light(inst.op) && is_own && pattern.nodes.len() + work.len() < MAX_NODES;
            let node = match (role, inst.op) {
                (Role::Offset, _) => Node::Offset,
                (Role::Fixed, _) => Node::Same(value),
                (_, Op::Const(_)) if inst.ty != Type::Bool => Node::Number(inst.ty),
                _ if value == own || is_part || moved.binary_search(&value).is_ok() => {
                    Node::Apply(inst.op, inst.ty, inst.args.len())
                }
                _ => match accesses.binary_search(&value) {
                    Ok(at) if is_own => Node::Loaded(accesses.len() - 1 - at),
                    _ => Node::Same(value),
                },
            };
            pattern.nodes.push(node);
            match node {
                Node::Number(_) | Node::Offset => pattern.numbers.extend(function.constant(value)),
                Node::Apply(..) => {
                    work.extend(inst.args.iter().enumerate().rev().map(|(at, &arg)| {
                        match inst.op.memory().and_then(|(_, first)| at.checked_sub(first)) {
                            Some(2) => (arg, Role::Offset),
                            Some(at) if at == 1 || at % 2 == 0 => (arg, Role::Fixed),
                            _ => (arg, Role::Operand),
                        }
                    }))
                }
                Node::Same(_) | Node::Loaded(_) => {}
            }
        }
        pattern
    }

    fn in_run(&self, accesses: &[Pattern]) -> Vec<Repetition> {
        let mut numbered = FxHashMap::<&[Node], usize>::default();
        let kinds: Vec<usize> = (accesses.iter().enumerate())
            .map(|(at, access)| *numbered.entry(&access.nodes).or_insert(at))
            .collect();
        // For each period, the first access from `start` on that the next period does not repeat.
        let mut repeats_until = [0; MAX_PERIOD + 1];
        let (mut found, mut start) = (Vec::new(), 0);
        while start + MIN_ACCESSES <= accesses.len() {
            let (mut period, mut end) = (1, start);
            for (length, until) in repeats_until.iter_mut().enumerate().skip(1) {
                *until = start.max(*until);
                while kinds.get(*until + length).is_some_and(|&kind| kind == kinds[*until]) {
                    *until += 1;
                }
                if *until + length > end && *until - start >= (MIN_ITERATIONS - 1) * length {
                    (period, end) = (length, *until + length);
                }
            }
            let repetition = self.repetition(&accesses[start..end], period);
            start += repetition.as_ref().map_or(1, |it| it.accesses.len());
            found.extend(repetition);
        }
        found
    }

    /// The first iterations of accesses that repeat with this period, if enough of them stand alone.
    fn repetition(&self, accesses: &[Pattern], period: usize) -> Option<Repetition> {
        let is_store = |access: &&Pattern| self.function[access.value].op.has_effect();
        let stores = accesses.get(..period)?.iter().filter(is_store).count();
        let rounds =
            (1..=STORES_TOGETHER).find(|it| (it * stores).is_multiple_of(STORES_TOGETHER))?;
        let period = period * rounds;
        let stands_alone = |iteration: &&[Pattern]| {
            iteration.iter().enumerate().all(|(at, access)| {
                let is_earlier =
                    |node: &Node| matches!(*node, Node::Loaded(distance) if distance > at);
                self.reach[access.value.index()] <= iteration[period - 1].value
                    && !access.nodes.iter().any(is_earlier)
            })
        };
        let iterations = accesses.chunks_exact(period).take_while(stands_alone).count();
        let accesses = &accesses[..iterations * period];
        (iterations >= MIN_ITERATIONS && accesses.len() >= MIN_ACCESSES)
            .then(|| Repetition { accesses: accesses.to_vec(), period })
    }
}

/// Whether an operation is pure, and no slower if its constants are unknown.
fn is_light(op: Op) -> bool {
    use Binary::*;
    match op {
        Op::Binary(op) | Op::Contractible(op) => {
            matches!(op, Add | Sub | Mul | And | Or | Xor | FAdd | FSub | FMul)
        }
        Op::Load(access) => access.space == Space::Constant,
        _ => matches!(op, Op::Convert(_) | Op::Compare(_) | Op::Select | Op::MulAdd),
    }
}
