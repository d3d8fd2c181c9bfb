//! Chooses how many invocations share a vector.

use super::simd::Isa;
use crate::ir::analysis::{Ranges, Shape, Shapes};
use crate::ir::{Function, Op, Regions, Value};
use crate::llvm_wrap::TargetCpu;
use crate::translate::registers::Registers;

const MIN_LANES: u32 = 4;
const MAX_LANES: u32 = 32;
/// Compile time grows with the width, so longer functions do not get two registers of 16 lanes.
pub const MAX_WIDE_INSTRUCTIONS: usize = 2000;
/// Nor do those longer than this get four narrower ones.
const MAX_FOURFOLD_INSTRUCTIONS: usize = 200;
/// Code in a loop counts this many times as much as other code.
const LOOP_WEIGHT: usize = 32;
/// Values may cease to be scalar if they weigh one part in so many of the loops.
const NEGLIGIBLE: usize = 40;

/// The subgroup size if the code can observe it, and otherwise what should be fastest.
pub fn choose_lanes(function: &Function, target: &TargetCpu) -> u32 {
    if let Some(size) = function.subgroup_size {
        return size;
    }
    let Registers { lanes: register_lanes, count: registers } = Isa::of(target).registers;
    let most = function.invocations.next_power_of_two().max(MIN_LANES);
    // Two registers for each value hide the latency of one chain of arithmetic.
    let usual = (2 * register_lanes).min(MAX_LANES / 2).min(most);
    let (is_one_register, length) = (usual == register_lanes, function.instructions.len());
    let has_loop = function.iter().any(|(_, inst)| inst.op == Op::Loop);
    let wide = 2 * usual;
    let may_widen = function.invocations.is_multiple_of(wide)
        && match is_one_register {
            true => length <= MAX_WIDE_INSTRUCTIONS,
            // Four of NEON's are no wider than one of AVX-512's, and it has as many.
            false => {
                (has_loop || registers > Registers::AVX2.count)
                    && length <= MAX_FOURFOLD_INSTRUCTIONS
            }
        };
    if !has_loop && !may_widen {
        return usual;
    }
    let regions = Regions::new(function);
    let survey = |lanes| Survey::new(function, &regions, lanes);
    let at_usual = survey(usual);
    let carried = |lanes: u32| at_usual.carried_words * lanes.div_ceil(register_lanes);
    if carried(usual) >= registers {
        return usual.min(register_lanes);
    }
    // Twice as wide halves the scalar work for each invocation, and hides more latency. Lanes that wait
    // in a ragged loop cost less than the latency of one register, but more than that of two.
    let widens = may_widen
        && match is_one_register {
            true => carried(wide) < registers,
            false => carried(wide) <= registers / 2 && !at_usual.has_ragged_loop,
        }
        && survey(wide).scalars + at_usual.work / NEGLIGIBLE >= at_usual.scalars;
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
    /// How many instructions its loops have, and how many of all need no vector, by their weights.
    work: usize,
    scalars: usize,
}

impl Survey {
    fn new(function: &Function, regions: &Regions, lanes: u32) -> Self {
        let shapes = Shapes::new(function, regions, &Ranges::new(function, regions, lanes), lanes);
        let is_scalar = |value| shapes.offsets(value).is_some_and(|(_, run)| run == lanes);
        let (mut survey, mut latest_loop) = (Self::default(), Value::ROOT);
        for (value, inst) in function.iter() {
            let weight = if regions.is_in_loop(value) { LOOP_WEIGHT } else { 1 };
            survey.work += weight * usize::from(regions.is_in_loop(value));
            survey.scalars += weight * usize::from(is_scalar(value));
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
