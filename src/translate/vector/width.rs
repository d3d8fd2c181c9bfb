//! Chooses how many invocations share a vector.

use super::Isa;
use crate::ir::Function;
use crate::llvm_wrap::Target;

const MIN_LANES: u32 = 4;

/// The subgroup size if the code can observe it, and otherwise what should be fastest.
pub fn choose_lanes(function: &Function, target: &Target) -> u32 {
    function.subgroup_size.unwrap_or_else(|| {
        // Two registers for each value hide the latency of one chain of arithmetic.
        let lanes = (2 * Isa::of(target).register_lanes()).min(16);
        lanes.min(function.invocations.next_power_of_two()).max(MIN_LANES)
    })
}
