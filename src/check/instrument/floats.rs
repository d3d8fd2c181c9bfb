//! The first NaN or infinity that each invocation computes.
//!
//! Nearly every instruction has to be checked, so a check has no branch: the invocation holds on to
//! its latest result, unless the one that it holds is not finite. That one is reported later, where
//! the invocation is about to end or might never come back.

use rustc_hash::FxHashMap;

use super::{Check, Context};
use crate::check::probes::{Action, Fault};
use crate::ir::marks::Mark;
use crate::ir::{Expr, Op, Type, Value};

/// In place of the site of a result that has been reported.
const REPORTED: u32 = u32::MAX;

#[derive(Default)]
pub struct Floats {
    /// The [`Mark::Begin`] of the invocation.
    begin: Value,
    /// The variables for the `F32` result that is held, and for its site.
    variables: [Value; 2],
    /// What they are to be given at the end of this straight run.
    latest: Option<[Value; 2]>,
    /// Whether there may be a result to report.
    is_pending: bool,
    /// That, at the start of each region, and at the exits to it.
    pending_at: FxHashMap<Value, [bool; 2]>,
    /// For each position, the site of a NaN. That of an infinity is the next.
    sites: FxHashMap<u32, u32>,
}

impl Check for Floats {
    fn before_invocation(&mut self, cx: Context) {
        self.report(cx);
    }

    fn before(&mut self, cx: Context, value: Value) {
        let (b, function) = (cx.b, cx.shader.function);
        match function[value].op {
            Op::Mark(Mark::Begin, _) => {
                let initial = [b.float(Type::F32, 0.0), b.u32(REPORTED)];
                (self.begin, self.variables) = (value, initial.map(|it| b.variable(it).value()));
            }
            Op::Mark(Mark::Float, _) => self.hold(cx, value),
            Op::Loop | Op::Invoke(_) => self.report(cx),
            Op::Exit(target)
                if target < self.begin || matches!(function[target].op, Op::Loop | Op::Routine) =>
            {
                self.report(cx)
            }
            _ => {}
        }
        if function[value].op.is_control() {
            self.end_run(cx);
            self.follow(cx, value);
        }
    }
}

impl Floats {
    fn hold(&mut self, cx: Context, mark: Value) {
        let result = cx.get(cx.shader.marked(mark)[0]);
        let result = match result.ty() {
            Type::I16 => result.half_to_float(),
            Type::F64 => {
                let narrow = result.resize_float(Type::F32);
                is_finite(result).select(narrow.like(0.0), narrow)
            }
            _ => result,
        };
        if is_finite(result).constant() == Some(1) {
            return;
        }
        let position = cx.shader.function[mark].position;
        let own_site = *self.sites.entry(position).or_insert_with(|| {
            let add = |fault| cx.shader.add_site(position, Action::Report(fault, 0));
            [Fault::Nan, Fault::Infinity].map(add)[0]
        });
        let [held, site] = self.held(cx);
        let takes = is_finite(held) & (cx.is_reached(mark) & cx.is_real());
        let latest = [takes.select(result, held), takes.select(cx.b.u32(own_site), site)];
        (self.latest, self.is_pending) = (Some(latest.map(Expr::value)), true);
    }

    fn report(&mut self, cx: Context) {
        if !std::mem::take(&mut self.is_pending) {
            return;
        }
        let [held, site] = self.held(cx);
        let own_site = site + held.eq(held).resize_unsigned(Type::I32);
        cx.b.when(!is_finite(held) & site.ne(REPORTED), || cx.call(own_site, &[]));
        self.latest = Some([held.value(), cx.b.u32(REPORTED).value()]);
        self.end_run(cx);
    }

    fn held<'r>(&self, cx: Context<'r>) -> [Expr<'r>; 2] {
        match self.latest {
            Some(latest) => latest.map(|value| cx.b.expr(value)),
            None => self.variables.map(|variable| cx.variable(variable).get()),
        }
    }

    fn end_run(&mut self, cx: Context) {
        for (variable, value) in self.variables.iter().zip(self.latest.take().into_iter().flatten())
        {
            cx.variable(*variable).set(cx.b.expr(value));
        }
    }

    /// Finds whether a result may be pending after a marker or an exit.
    fn follow(&mut self, cx: Context, value: Value) {
        let (function, was_pending) = (cx.shader.function, self.is_pending);
        let region = match function[value].op {
            Op::Exit(target) => target,
            Op::Else | Op::End => cx.shader.regions.parent(value),
            _ => value,
        };
        let [at_start, at_exits] = self.pending_at.entry(region).or_insert([was_pending, false]);
        *at_exits |= was_pending && matches!(function[value].op, Op::Exit(_));
        self.is_pending = match function[value].op {
            Op::Routine | Op::Exit(_) => false,
            Op::End if function[region].op != Op::Routine => *at_exits,
            _ => *at_start,
        };
    }
}

fn is_finite(value: Expr) -> Expr {
    value.abs().lt(f64::INFINITY)
}
