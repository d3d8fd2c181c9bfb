//! Runs a wide subgroup as several vectors, so that its loops keep their values in registers.
//!
//! Each *slice* of the subgroup becomes a subgroup of its own. An operation that reaches across slices
//! becomes an *exchange*: a store to workgroup memory, a barrier, and loads. Results keep their bits.

use super::rewrite::Rewriter;
use crate::ir::analysis::Presence;
use crate::ir::{Access, Binary, Builder, Expr, Function, Op, Regions, Scan, Space, Type, Value};

/// The width that most shaders run fastest at, on every CPU.
const SLICE: u32 = 16;
/// Each exchange is a barrier, which costs compile time too.
const MAX_EXCHANGES: usize = 64;
/// An exchange may make its loop several times slower, so for each instruction in such a loop there
/// must be this many in loops that gain.
const GAINING_PER_LOSING: usize = 4;

/// `None` unless the subgroups of this compute shader are wider than a slice, and cutting them pays.
pub fn slice_subgroups(function: &Function) -> Option<Function> {
    let size = function.subgroup_size.filter(|&size| size > SLICE)?;
    let regions = Regions::new(function);
    let fits_in_one = function.invocations <= SLICE;
    // Checked mode has to see the subgroups and barriers that the shader has.
    let is_checked = function.iter().any(|(_, it)| matches!(it.op, Op::Mark(..) | Op::Suspect(_)));
    if is_checked || !(fits_in_one || can_exchange(function, size)) {
        return None;
    }
    let narrow = Function { subgroup_size: Some(SLICE), ..function.clone() };
    let mut rewriter = Rewriter::new(&narrow, &regions);
    for (value, inst) in function.iter() {
        if !crosses_slices(function, value) {
            rewriter.copy(value);
            continue;
        }
        let (b, operands) = (&rewriter.builder, rewriter.operands(value));
        b.set_origin(inst);
        let result = match fits_in_one {
            true => within_one_slice(b, inst.op, inst.ty, &operands, size),
            false => across_slices(b, inst.op, &operands, size),
        };
        let result = result.value();
        if !fits_in_one && regions.is_in_loop(value) {
            // The next iteration uses the same slots.
            b.barrier();
        }
        drop(operands);
        rewriter.bind(value, result);
    }
    let mut sliced = rewriter.finish();
    let needs_lanes = |op| matches!(op, Op::Ballot | Op::Shuffle | Op::Peek | Op::Scan(..));
    if !fits_in_one && !sliced.iter().any(|(_, inst)| needs_lanes(inst.op)) {
        sliced.subgroup_size = None;
    }
    Some(sliced)
}

fn crosses_slices(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Scan(_, Scan::Reduce(cluster)) => cluster > SLICE,
        Op::Ballot | Op::Shuffle | Op::Peek | Op::Scan(..) => true,
        // A subgroup barrier is a fence, and counts on lockstep for the rest.
        Op::Fence(_) => function.instructions[value.index() + 1].op != Op::Barrier,
        _ => false,
    }
}

/// Whether the exchanges pay, and whole subgroups reach them.
fn can_exchange(function: &Function, size: u32) -> bool {
    let values = function.iter().map(|(value, _)| value);
    let exchanges: Vec<_> = values.filter(|&value| crosses_slices(function, value)).collect();
    let presence = std::cell::LazyCell::new(|| Presence::new(function, size));
    let is_simple = |&exchange: &Value| {
        !matches!(function[exchange].op, Op::Scan(_, Scan::Inclusive | Scan::Exclusive))
            && presence.is_complete(exchange)
    };
    function.invocations.is_multiple_of(size)
        // A routine cannot hold a barrier, and its accesses do not stand where they run.
        && !function.has_routines()
        && (exchanges.is_empty() || exchanges.len() <= MAX_EXCHANGES && most_loops_gain(function))
        && !may_count_on_lockstep(function)
        && exchanges.iter().all(is_simple)
}

/// Whether far more code is in loops without an exchange than in those with one.
fn most_loops_gain(function: &Function) -> bool {
    #[derive(Default)]
    struct OpenLoop {
        /// Leaves out those of its inner loops.
        instructions: usize,
        /// In it, or in an inner loop.
        has_exchange: bool,
    }
    let (mut regions, mut loops) = (Vec::new(), Vec::<OpenLoop>::new());
    let (mut gaining, mut losing) = (0, 0);
    for (value, inst) in function.iter() {
        if inst.op.opens_region() {
            regions.push(inst.op);
            if inst.op == Op::Loop {
                loops.push(OpenLoop::default());
            }
        } else if inst.op == Op::End && regions.pop() == Some(Op::Loop) {
            let ended = loops.pop().expect("it was opened");
            match ended.has_exchange {
                true => losing += ended.instructions,
                false => gaining += ended.instructions,
            }
            if let Some(outer) = loops.last_mut() {
                outer.has_exchange |= ended.has_exchange;
            }
        } else if let Some(innermost) = loops.last_mut() {
            innermost.instructions += 1;
            innermost.has_exchange |= crosses_slices(function, value);
        }
    }
    gaining > GAINING_PER_LOSING * losing
}

/// Whether invocations may talk through memory with no barrier, as code for one GPU's subgroups does.
fn may_count_on_lockstep(function: &Function) -> bool {
    let talks = |op| matches!(op, Op::Atomic(..) | Op::Load(Access { volatile: true, .. }));
    function.iter().any(|(_, inst)| talks(inst.op)) || shares_without_barrier(function)
}

/// Whether a load from workgroup memory follows a store to it, with no barrier between.
pub(super) fn shares_without_barrier(function: &Function) -> bool {
    let mut has_stored = false;
    function.iter().any(|(_, inst)| {
        match inst.op {
            Op::Load(Access { space: Space::Shared, volatile }) => return has_stored || volatile,
            Op::Store(Access { space: Space::Shared, .. }) => has_stored = true,
            Op::Barrier | Op::Fence(_) => has_stored = false,
            _ => {}
        }
        false
    })
}

/// The operation in a workgroup that fits in the first slice, so that the others are empty.
fn within_one_slice<'b>(
    b: &'b Builder,
    op: Op,
    ty: Type,
    operands: &[Expr<'b>],
    size: u32,
) -> Expr<'b> {
    match op {
        Op::Scan(binary, scan) => b.scan(binary, scan, operands[0]),
        Op::Shuffle | Op::Peek => {
            let exists = (operands[1] & (size - 1)).ult(SLICE);
            exists.select(b.push(op, ty, operands), b.constant(ty, 0))
        }
        _ => b.push(op, ty, operands),
    }
}

fn across_slices<'b>(b: &'b Builder, op: Op, operands: &[Expr<'b>], size: u32) -> Expr<'b> {
    let index = b.invocation_index();
    // What each slice of the invocation's cluster has made of `value`.
    let gather = |value, cluster: u32| {
        let read = exchange(value, index.udiv(SLICE), SLICE);
        let (first, count) = (index.udiv(cluster) * (cluster / SLICE), cluster / SLICE);
        (0..count).map(|slice| read(first + slice)).collect::<Vec<_>>()
    };
    match op {
        Op::Scan(binary, Scan::Reduce(cluster)) => {
            combine(binary, &gather(b.scan(binary, Scan::Reduce(SLICE), operands[0]), cluster))
        }
        Op::Ballot => {
            let parts = gather(b.ballot(operands[0]), size).into_iter().zip(0..);
            parts.fold(b.constant(Type::I64, 0), |all, (part, at)| all | part << (at * SLICE))
        }
        Op::Shuffle | Op::Peek => {
            exchange(operands[0], index, 1)(index.udiv(size) * size + (operands[1] & (size - 1)))
        }
        _ => {
            let fence = b.push(op, Type::Void, operands);
            b.barrier();
            fence
        }
    }
}

/// Publishes `value` in a slot that `sharers` invocations have in common, and gives a reader of slots.
fn exchange<'b>(value: Expr<'b>, slot: Expr<'b>, sharers: u32) -> impl Fn(Expr<'b>) -> Expr<'b> {
    let (b, is_bool) = (value.builder(), value.ty() == Type::Bool);
    let stored = if is_bool { value.select(b.u32(1), 0u32) } else { value };
    let (used, invocations) = b.with(|w| (w.function.shared_bytes, w.function.invocations));
    let bytes = stored.ty().bytes();
    let slots = b.shared(used.next_multiple_of(8), invocations / sharers * bytes);
    slots.index(slot, bytes).store(stored);
    b.barrier();
    move |slot| {
        let loaded = slots.index(slot, bytes).load(stored.ty());
        if is_bool { loaded.ne(0) } else { loaded }
    }
}

/// Reduces the parts as a balanced tree, in the order in which a whole subgroup would.
fn combine<'b>(binary: Binary, parts: &[Expr<'b>]) -> Expr<'b> {
    match parts.split_at(parts.len() / 2) {
        ([], only) => only[0],
        (lower, upper) => combine(binary, lower).binary(binary, combine(binary, upper)),
    }
}
