//! Rays that Vulkan does not define, and calls of shaders that a pipeline does not allow.

use super::{Check, Context};
use crate::check::probes::Fault;
use crate::ir::marks::Mark;
use crate::ir::{Op, Value};

pub struct Rays;

impl Check for Rays {
    fn before(&mut self, cx: Context, mark: Value) {
        let Op::Mark(Mark::Ray(fault), _) = cx.shader.function[mark].op else { return };
        let operands = cx.shader.marked(mark);
        let details =
            || operands[1..].chunks(2).map(|pair| [cx.get(pair[0]), cx.get(pair[1])]).collect();
        cx.report_if(cx.get(operands[0]), mark, Fault::Ray(fault), details);
    }
}
