//! Tells the monitor of each access to memory that the dispatch may write.

use rustc_hash::{FxHashMap, FxHashSet};

use super::context::Shader;
use super::publication::Flags;
use super::{Check, Context};
use crate::check::probes::Action;
use crate::check::races::{Watch, operand};
use crate::ir::marks::Mark;
use crate::ir::{Address, Atomic, Binary, Expr, Function, Input, Op, Scan, Space, Type, Value};

/// A span that takes a longer chain of instructions to compute counts as unknown.
const MAX_SPAN_DEPTH: u32 = 12;
/// With more written buffers than this, every read is watched.
const MAX_WRITTEN_SPANS: usize = 16;

pub struct Races {
    /// The variables that count the barriers and the subgroup barriers that have been passed.
    clocks: [Value; 2],
    /// The flags that may order accesses within a workgroup, and those across workgroups.
    flags: [Flags; 2],
    /// For each space that is written, the width of its narrowest write, up to a word.
    cell_bytes: FxHashMap<Space, u32>,
    /// The base and the size of each buffer that is written, if all are known from the start.
    written: Option<Vec<[Value; 2]>>,
    /// The latest store to each address.
    stores: FxHashMap<Address, Value>,
}

impl Races {
    pub fn new(shader: &Shader) -> Self {
        let function = shader.function;
        let (mut cell_bytes, mut spans) = (FxHashMap::default(), FxHashSet::default());
        for (value, _) in function.iter().filter(|(_, inst)| writes(inst.op)) {
            let (address, bytes) = (function.address(value), function.accessed_type(value).bytes());
            let narrowest = cell_bytes.entry(address.space).or_insert(4);
            *narrowest = bytes.min(*narrowest);
            spans.extend((address.space == Space::Buffer).then_some([address.base, address.size]));
        }
        cell_bytes.remove(&Space::Private);
        let is_known = |&value: &Value| is_known_from_start(function, value, MAX_SPAN_DEPTH);
        let are_known = spans.len() <= MAX_WRITTEN_SPANS && spans.iter().flatten().all(is_known);
        Self {
            clocks: Default::default(),
            flags: [true, false].map(|is_within_workgroup| Flags::new(shader, is_within_workgroup)),
            cell_bytes,
            written: are_known.then(|| spans.into_iter().collect()),
            stores: FxHashMap::default(),
        }
    }

    fn watch(&mut self, cx: Context, access: Value, cell_bytes: u32) {
        let (b, shader) = (cx.b, cx.shader);
        let (function, inst) = (shader.function, &shader.function[access]);
        let (address, has_value) = (function.address(access), matches!(inst.op, Op::Store(_)));
        let own_write = self.stores.get(&address);
        let [within_workgroup, across_workgroups] =
            self.flags.each_ref().map(|flags| flags.publication(shader, access));
        let watch = Watch {
            is_in_workgroup: address.space == Space::Shared,
            writes: writes(inst.op),
            bytes: function.accessed_type(access).bytes(),
            cell_shift: cell_bytes.ilog2(),
            subgroup_size: function.subgroup_size.unwrap_or(1),
            has_value,
            follows_own_write: own_write
                .is_some_and(|&at| shader.regions.in_scope(function, at, access)),
            within_workgroup,
            across_workgroups,
        };
        let site = shader.add_site(inst.position, Action::Watch(watch));
        let pointer = cx.pointer(&address);
        let (base, size) = (pointer.base(), pointer.size());
        let may_be_written = match &self.written {
            Some(spans) if address.space == Space::Buffer && !watch.writes => {
                spans.iter().fold(b.bool(false), |any, span| {
                    let [other, other_size] = span.map(|value| recompute(cx, value));
                    any | base.ult(end(other, other_size)) & other.ult(end(base, size))
                })
            }
            _ => b.bool(true),
        };
        b.when(may_be_written, || {
            let mut operands = [b.u32(0); operand::COUNT];
            [operands[operand::BASE_LOW], operands[operand::BASE_HIGH]] = halves(base);
            [operands[operand::OFFSET], operands[operand::SIZE]] = [pointer.byte_offset(), size];
            [operands[operand::BARRIERS], operands[operand::SUBGROUP_BARRIERS]] =
                self.clocks.map(|clock| cx.variable(clock).get());
            if has_value {
                let [low, high] = halves(cx.get(inst.args[0]).bits().resize_unsigned(Type::I64));
                operands[operand::VALUE] = low + high * 0x0101_0101;
            }
            if let Some(element) = cx.element(access) {
                [operands[operand::INDEX], operands[operand::LENGTH]] = element;
            }
            cx.call(b.u32(site), &operands);
        });
        if has_value {
            self.stores.insert(address, access);
        }
    }
}

impl Check for Races {
    fn before(&mut self, cx: Context, value: Value) {
        let (b, op) = (cx.b, cx.shader.function[value].op);
        let [barriers, subgroup_barriers] = self.clocks.map(|clock| cx.variable(clock));
        match op {
            _ if value == Value::ROOT => {
                self.clocks = [(); 2].map(|()| b.variable(b.u32(0)).value())
            }
            Op::Barrier => barriers.set(barriers.get() + 1),
            // Its lanes may have passed different numbers of them.
            Op::Mark(Mark::SubgroupBarrier, _) => {
                let all = Scan::Reduce(b.subgroup_size());
                subgroup_barriers.set(b.scan(Binary::UMax, all, subgroup_barriers.get()) + 1);
            }
            _ => {
                let cell_bytes = op.memory().and_then(|(space, _)| self.cell_bytes.get(&space));
                if let Some(&bytes) = cell_bytes {
                    self.watch(cx, value, bytes);
                }
            }
        }
    }
}

fn writes(op: Op) -> bool {
    matches!(op, Op::Store(_)) || matches!(op, Op::Atomic(_, atomic, _) if atomic != Atomic::Load)
}

fn end<'r>(base: Expr<'r>, size: Expr<'r>) -> Expr<'r> {
    base + size.resize_unsigned(Type::I64)
}

fn halves(bits: Expr<'_>) -> [Expr<'_>; 2] {
    [bits, bits >> 32].map(|half| half.resize_unsigned(Type::I32))
}

/// Whether it is the same throughout the dispatch, and can be computed anywhere.
fn is_known_from_start(function: &Function, value: Value, depth: u32) -> bool {
    match function[value].op {
        Op::Input(input) => input == Input::Context,
        Op::Suspect(_) => false,
        op => {
            let is_known = |&arg: &Value| is_known_from_start(function, arg, depth - 1);
            op.is_pure() && depth > 0 && function[value].args.iter().all(is_known)
        }
    }
}

/// An old value that is known from the start, wherever it stood.
fn recompute<'r>(cx: Context<'r>, value: Value) -> Expr<'r> {
    let inst = &cx.shader.function[value];
    cx.b.push(
        inst.op,
        inst.ty,
        &inst.args.iter().map(|&arg| recompute(cx, arg)).collect::<Vec<_>>(),
    )
}
