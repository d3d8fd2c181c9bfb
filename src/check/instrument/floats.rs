//! The first NaN or infinity that each invocation computes.

use super::{Check, Context};
use crate::check::probes::Fault;
use crate::ir::marks::Mark;
use crate::ir::{Op, Type, Value};

#[derive(Default)]
pub struct Floats {
    /// The variable that is true until the invocation has had a result that is not finite.
    is_clean: Value,
}

impl Check for Floats {
    fn before(&mut self, cx: Context, mark: Value) {
        match cx.shader.function[mark].op {
            Op::Mark(Mark::Begin, _) => self.is_clean = cx.b.variable(cx.b.bool(true)).value(),
            Op::Mark(Mark::Float, _) => {
                let (is_clean, result) =
                    (cx.variable(self.is_clean), cx.get(cx.shader.marked(mark)[0]));
                let result = if result.ty() == Type::I16 { result.half_to_float() } else { result };
                let is_first = !result.abs().lt(f64::INFINITY) & is_clean.get();
                cx.when(mark, is_first, || {
                    cx.report_if(result.ne(result), mark, Fault::Nan, Vec::new);
                    cx.report_if(result.eq(result), mark, Fault::Infinity, Vec::new);
                    is_clean.set(cx.b.bool(false));
                });
            }
            _ => {}
        }
    }
}
