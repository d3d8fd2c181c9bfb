//! Keeps the lanes of an inner loop busy, as in the walk of a tree with a stack.
//!
//! Once half the lanes of the outer loop are waiting, those in the inner one are *parked*: they note
//! its phis and go round the outer loop with the others, which find new work. A parked lane retraces
//! its way in. It has no effect on that way, and its loads give what they gave before.

use rustc_hash::FxHashMap;

use super::rewrite::Rewriter;
use crate::ir::analysis::{Divergence, Ranges, Shape, Shapes};
use crate::ir::{Args, Builder, Expr, Function, Op, Regions, Space, Type, Value, Variable};

/// An outer loop and the only loop in it.
#[derive(Clone, Copy)]
struct Nest {
    outer: Value,
    inner: Value,
    /// The last instruction of the inner loop's test, before which nothing has happened.
    test: Value,
}

/// The variables of a nest, in the new function.
#[derive(Default)]
struct State {
    is_parked: Value,
    /// Whether the inner loop has gone round since it was entered, so that parking cannot stall it.
    has_run: Value,
    /// For the loads on the way in, and for the inner loop's phis.
    notes: FxHashMap<Value, Value>,
    /// How many lanes have begun this round of the outer loop.
    lanes: Value,
}

/// `None` unless some loops gain, and nothing shows which lanes run together. The result has variables.
pub fn refill_lanes(function: &Function, lanes: u32) -> Option<Function> {
    let loops = function.iter().filter(|(_, inst)| inst.op == Op::Loop).map(|(marker, _)| marker);
    let loops: Vec<_> = loops.collect();
    if function.subgroup_size.is_some() || loops.len() < 2 {
        return None;
    }
    let regions = Regions::new(function);
    let shapes = std::cell::LazyCell::new(|| {
        Shapes::new(function, &regions, &Ranges::new(function, &regions, lanes), lanes)
    });
    let nest = |at: usize| {
        let (outer, inner, end) = (loops[at - 1], loops[at], regions.end(loops[at - 1]));
        let is_only = inner < end && loops.get(at + 1).is_none_or(|&next| next > end);
        (is_only && gains(function, &regions, &shapes, outer, inner)).then(|| Nest {
            outer,
            inner,
            test: end_of_test(function, &regions, inner),
        })
    };
    let nests: Vec<_> = (1..loops.len()).filter_map(nest).collect();
    if nests.is_empty() {
        return None;
    }
    let (mut rewriter, mut next) = (Rewriter::new(function, &regions), 0);
    rewriter.builder.with(|w| w.function.subgroup_size = Some(lanes));
    for nest in nests {
        (next..nest.outer.index()).for_each(|at| rewriter.copy(Value::at(at)));
        nest.copy_start(function, &mut rewriter);
        next = nest.test.index() + 1;
    }
    (next..function.instructions.len()).for_each(|at| rewriter.copy(Value::at(at)));
    Some(rewriter.finish())
}

/// The data must steer both loops, so that no value has a shape to lose, and going round the outer one
/// must cost less than an iteration of the inner one.
fn gains(
    function: &Function,
    regions: &Regions,
    shapes: &Shapes,
    outer: Value,
    inner: Value,
) -> bool {
    let varies = |value| matches!(shapes.of(value), Shape::Varying { .. });
    let is_plain = |value: Value| match function[value].op {
        Op::Load(access) => !access.volatile || access.space == Space::Buffer,
        Op::Store(access) => !access.space.is_of_thread(),
        op => op.is_pure() || op.is_control() || op == Op::Phi,
    };
    let is_lookup = |value: &Value| matches!(function[*value].op, Op::Load(access) if access.space != Space::Constant);
    let cost = |region| regions.contents(region).map(|it| function[it].op.cost()).sum::<u32>();
    [outer, inner].iter().all(|&marker| shapes.flow(marker).loss == Divergence::Lanes)
        && function.phis(outer).chain(function.phis(inner)).all(varies)
        && regions.contents(outer).all(is_plain)
        && regions.contents(outer).take_while(|&it| it < inner).filter(is_lookup).all(varies)
        && regions.contents(inner).filter(is_lookup).any(varies)
        && cost(outer) <= 2 * cost(inner)
}

/// The `end` of the first `if` of a loop, if only arithmetic comes before that. Otherwise its last phi.
fn end_of_test(function: &Function, regions: &Regions, marker: Value) -> Value {
    let start = function.phis(marker).last().unwrap_or(marker);
    let is_idle = |op: Op| op.is_pure() || op.is_control() && op != Op::End;
    let mut rest = regions.contents(marker).skip_while(|&value| value <= start);
    let end = rest.find(|&value| !is_idle(function[value].op));
    let is_test = |&end: &Value| {
        let region = regions.parent(end);
        let is_outermost = |around: Value| function[around].op == Op::Block;
        (function[end].op, function[region].op) == (Op::End, Op::If)
            && regions.crossed(region, marker).all(is_outermost)
    };
    end.filter(is_test).map_or(start, |end| function.phis(end).last().unwrap_or(end))
}

impl Nest {
    /// Copies the nest as far as the inner loop's test, and parks lanes there.
    fn copy_start(self, function: &Function, rewriter: &mut Rewriter) {
        let mut state = self.declare(function, &rewriter.builder);
        rewriter.copy(self.outer);
        state.lanes = active_lanes(&rewriter.builder).value();
        self.copy_way_in(function, rewriter, &state);

        let b = &rewriter.builder;
        let variable = |value| Variable::at(b, value);
        let resume = |(phi, first)| {
            variable(state.is_parked).get().select(variable(state.notes[&phi]).get(), first).value()
        };
        let firsts: Args =
            function.phis(self.inner).zip(rewriter.operands(self.inner)).map(resume).collect();
        variable(state.is_parked).set(b.bool(false));
        state.has_run = b.variable(b.bool(false)).value();
        rewriter.copy_with(self.inner, firsts);
        (self.inner.index() + 1..=self.test.index()).for_each(|at| rewriter.copy(Value::at(at)));
        self.park(function, rewriter, &state);
    }

    fn declare(self, function: &Function, b: &Builder) -> State {
        let loads = self.way_in().filter(|&it| is_access(function[it].op));
        let noted =
            loads.chain(function.phis(self.inner)).filter(|&it| function[it].ty != Type::Void);
        let note = |value: Value| (value, b.variable(b.constant(function[value].ty, 0)).value());
        let is_parked = b.variable(b.bool(false)).value();
        State { is_parked, notes: noted.map(note).collect(), ..State::default() }
    }

    fn way_in(self) -> impl Iterator<Item = Value> {
        (self.outer.index() + 1..self.inner.index()).map(Value::at)
    }

    fn copy_way_in(self, function: &Function, rewriter: &mut Rewriter, state: &State) {
        let values: Vec<_> = self.way_in().collect();
        let accesses = |value: &Value| is_access(function[*value].op);
        for run in values.chunk_by(|a, b| accesses(a) == accesses(b)) {
            if !accesses(&run[0]) {
                run.iter().for_each(|&value| rewriter.copy(value));
                continue;
            }
            rewriter.builder.begin_if(!Variable::at(&rewriter.builder, state.is_parked).get());
            run.iter().for_each(|&access| rewriter.copy(access));
            let noted = run.iter().filter_map(|load| Some((*load, *state.notes.get(load)?)));
            for (load, note) in noted.clone() {
                Variable::at(&rewriter.builder, note).set(rewriter.get(load));
            }
            rewriter.builder.end();
            for (load, note) in noted {
                let result = Variable::at(&rewriter.builder, note).get().value();
                rewriter.bind(load, result);
            }
        }
    }

    fn park(self, function: &Function, rewriter: &Rewriter, state: &State) {
        let b = &rewriter.builder;
        let are_few = (active_lanes(b) * 2u32).ule(b.expr(state.lanes));
        let has_run = Variable::at(b, state.has_run);
        b.when(has_run.get() & are_few, || {
            for phi in function.phis(self.inner) {
                Variable::at(b, state.notes[&phi]).set(rewriter.get(phi));
            }
            Variable::at(b, state.is_parked).set(b.bool(true));
            rewriter.repeat_iteration(self.outer);
        });
        has_run.set(b.bool(true));
    }
}

fn is_access(op: Op) -> bool {
    op.memory().is_some() && !op.is_pure()
}

fn active_lanes(b: &Builder) -> Expr<'_> {
    b.push(Op::Ballot, Type::I64, &[b.bool(true)]).count_ones()
}
