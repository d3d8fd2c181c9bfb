//! Chooses how many invocations share a vector.

use super::simd::Isa;
use crate::ir::analysis::{Ranges, Shape, Shapes};
use crate::ir::{Function, Op, Regions, Value};
use crate::llvm_wrap::TargetCpu;

const MIN_LANES: u32 = 4;
/// Compile time grows with the width, so longer functions are not widened.
const MAX_WIDENED_INSTRUCTIONS: usize = 200;

/// The subgroup size if the code can observe it, and otherwise what should be fastest.
pub fn choose_lanes(function: &Function, target: &TargetCpu) -> u32 {
    if let Some(size) = function.subgroup_size {
        return size;
    }
    let isa = Isa::of(target);
    let most = function.invocations.next_power_of_two().max(MIN_LANES);
    // Two registers for each value hide the latency of one chain of arithmetic.
    let usual = (2 * isa.registers.lanes).min(16).min(most);
    if !function.iter().any(|(_, inst)| inst.op == Op::Loop) {
        return usual;
    }
    let regions = Regions::new(function);
    let survey = |lanes| Survey::new(function, &regions, lanes);
    let at_usual = survey(usual);
    let registers = isa.registers.count;
    let carried = |lanes: u32| at_usual.carried_words * lanes.div_ceil(isa.registers.lanes);
    if carried(usual) >= registers {
        return usual.min(isa.registers.lanes);
    }
    // Twice as wide halves the scalar work for each invocation, and hides more latency.
    let wide = 2 * usual;
    let widens = function.instructions.len() <= MAX_WIDENED_INSTRUCTIONS
        && function.invocations.is_multiple_of(wide)
        && carried(wide) <= registers / 2
        && !at_usual.has_ragged_loop
        && survey(wide).scalars >= at_usual.scalars;
    if widens { wide } else { usual }
}

/// What a function is like at one width.
#[derive(Default)]
struct Survey {
    /// The most 32-bit words, for each lane, that an innermost loop carries from one iteration to
    /// the next.
    carried_words: u32,
    /// Whether the lanes leave some loop when their data tells them to.
    has_ragged_loop: bool,
    /// How many values need no vector.
    scalars: usize,
}

impl Survey {
    fn new(function: &Function, regions: &Regions, lanes: u32) -> Self {
        let shapes = Shapes::new(function, regions, &Ranges::new(function, regions, lanes), lanes);
        let is_scalar = |value| shapes.offsets(value).is_some_and(|(_, run)| run == lanes);
        let (mut survey, mut latest_loop) = (Self::default(), Value::ROOT);
        for (value, inst) in function.iter() {
            survey.scalars += usize::from(is_scalar(value));
            match inst.op {
                Op::Loop => latest_loop = value,
                Op::End if regions.parent(value) == latest_loop && latest_loop != Value::ROOT => {
                    let vectors = function.phis(latest_loop).filter(|&phi| !is_scalar(phi));
                    let words = vectors.map(|phi| function[phi].ty.bytes().div_ceil(4)).sum();
                    survey.carried_words = survey.carried_words.max(words);
                }
                Op::If if function[regions.parent(value)].op == Op::Loop => {
                    let operands = function[inst.args[0]].args.iter();
                    let by_data = operands
                        .copied()
                        .any(|arg| matches!(shapes.of(arg), Shape::Varying { .. }));
                    survey.has_ragged_loop |= by_data && shapes.flow(value).is_lossy();
                }
                _ => {}
            }
        }
        survey
    }
}
