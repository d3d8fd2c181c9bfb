//! Lets the monitor stop loops that run for too long.

use std::mem::offset_of;

use super::{Check, Context};
use crate::check::monitor::Board;
use crate::check::probes::Action;
use crate::ir::marks::Mark;
use crate::ir::{Label, Op, Type, Value};

/// An invocation asks the time once in this many iterations, of whichever loops.
const POLL_INTERVAL: u32 = 1024;

#[derive(Default)]
pub struct Loops {
    /// The variable that counts all iterations.
    ticks: Value,
    /// The shader's loops around this point, outermost first.
    open: Vec<Loop>,
}

struct Loop {
    marker: Value,
    site: u32,
    /// The variable that counts its iterations since it was entered.
    iterations: Value,
}

impl Check for Loops {
    fn before(&mut self, cx: Context, value: Value) {
        let (b, function) = (cx.b, cx.shader.function);
        let innermost = self.open.last().map(|open| open.marker);
        match function[value].op {
            _ if value == Value::ROOT => self.ticks = b.variable(b.u32(0)).value(),
            Op::Loop => {
                if let Some(mark) = own_mark(cx, value) {
                    let site = cx.shader.add_site(function[mark].position, Action::Poll);
                    let iterations = b.variable(b.constant(Type::I64, 0)).value();
                    self.open.push(Loop { marker: value, site, iterations });
                }
            }
            // Calls that multiply can run for as long as a loop, so each counts as an iteration.
            Op::Invoke(_) => {
                let site = cx.shader.add_site(function[value].position, Action::Poll);
                let iterations = b.variable(b.constant(Type::I64, 0)).value();
                self.open.push(Loop { marker: value, site, iterations });
                self.poll(cx);
                self.open.pop();
            }
            Op::End if innermost == Some(cx.shader.regions.parent(value)) => drop(self.open.pop()),
            Op::Mark(Mark::Loop, _) if innermost.and_then(|at| own_mark(cx, at)) == Some(value) => {
                self.poll(cx)
            }
            _ => {}
        }
    }
}

impl Loops {
    fn poll(&self, cx: Context) {
        let (b, ticks) = (cx.b, cx.variable(self.ticks));
        let Some(innermost) = self.open.last().map(|open| cx.variable(open.iterations)) else {
            return;
        };
        innermost.set(innermost.get() + 1);
        ticks.set(ticks.get() + 1);
        b.when(ticks.get().urem(POLL_INTERVAL).eq(0), || {
            // Of nested loops, the one that does not end is the one that has gone round most.
            let (mut site, mut most) = (b.u32(0), b.constant(Type::I64, 0));
            for open in &self.open {
                let iterations = cx.variable(open.iterations).get();
                site = iterations.ugt(most).select(open.site, site);
                most = most.umax(iterations);
            }
            cx.call(site, &[]);
        });
        let is_stopped = cx.changing_board(offset_of!(Board, is_stopped));
        b.exit_if(is_stopped.ne(0), Label::ROOT);
    }
}

/// The mark of a loop of the shader's. Those that the driver adds have none, and always end.
fn own_mark(cx: Context, marker: Value) -> Option<Value> {
    let function = cx.shader.function;
    let mut body = (marker.index() + 1..function.instructions.len()).map(Value::at);
    let first = body.find(|&value| !matches!(function[value].op, Op::Phi | Op::Const(_)))?;
    matches!(function[first].op, Op::Mark(Mark::Loop, _)).then_some(first)
}
