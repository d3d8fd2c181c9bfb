//! The passes, in order: ours, on the IR, and then LLVM's.

use std::borrow::Cow;
use std::io::Write;

use crate::host::environment::{BadSetting, Variable};
use crate::host::fork::Lazy;
use crate::image;
use crate::ir::passes::{
    Native, choose_axes, contract, hoist_lookups, improve_accesses, lower, make_private_rows,
    pack_workgroups, promote, refill_lanes, settle, shorten_copies, slice_subgroups, split_locals,
    sweep, unroll, widen_workgroups,
};
use crate::ir::{Function, verify};
use crate::llvm_wrap::{Architecture, TargetCpu};
use crate::translate::Registers;

/// Each round unrolls one level of a nest of loops.
const MAX_UNROLL_ROUNDS: usize = 5;

/// Takes a function as it was built, and decides all that affects the bits of its results. Nothing
/// here depends on the CPU or the vector width.
pub fn optimize(function: &Function) -> Function {
    let function = after("contract", sweep(contract(&simplify(function))));
    let function = settle(&function).map_or(function, |settled| after("settle", sweep(settled)));
    // Checks must see the accesses as the shader has them, so marked code has this done after them.
    if function.has_marks() { function } else { after("copies", shorten_copies(function)) }
}

/// The part of that which a stage can have before it is linked, so that its kernels have less to do.
pub fn simplify(function: &Function) -> Function {
    let mut function = to_values(function);
    for _ in 0..MAX_UNROLL_ROUNDS {
        let Some(unrolled) = unroll(&function) else { break };
        function = to_values(&after("unroll", unrolled));
    }
    function
}

/// Inlines the image operations whose states are known, and makes calls of the others. It comes
/// after contraction, so every choice of states gives the same bits.
pub fn lower_images(function: &Function, known: &[image::lower::Inlining]) -> Function {
    after("images", sweep(promote(&image::lower::lower(function, known))))
}

/// The same for a compute shader, whose workgroups are free to share a vector, or to take several.
pub fn optimize_compute(function: &Function, registers: Registers) -> Function {
    let function = optimize(function);
    let function = choose_axes(&function).map_or(function, |it| after("axes", sweep(it)));
    let function = slice_subgroups(&function).map_or(function, |it| after("slice", sweep(it)));
    if let Some(widened) = widen_workgroups(&function, registers.lanes) {
        return after("widen", sweep(widened));
    }
    pack_workgroups(&function).map_or(function, |packed| after("pack", sweep(packed)))
}

/// Leaves only operations that `target` has.
pub fn lower_for(function: &Function, target: &TargetCpu) -> Function {
    let is_arm = target.architecture == Architecture::AArch64;
    let native =
        Native { fma: is_arm || target.has("fma"), half_conversions: is_arm || target.has("f16c") };
    after("lower", sweep(lower(function, native)))
}

/// Suits the loops and the memory accesses to a vector width.
pub fn lower_for_width(function: &Function, lanes: u32) -> Cow<'_, Function> {
    let mut function = Cow::Borrowed(function);
    if let Some(hoisted) = hoist_lookups(&function) {
        function = Cow::Owned(after("hoist", sweep(hoisted)));
    }
    if let Some(refilled) = refill_lanes(&function, lanes) {
        function = Cow::Owned(after("refill", sweep(promote(&refilled))));
    }
    if let Some(with_rows) = make_private_rows(&function, lanes) {
        function = Cow::Owned(after("rows", sweep(promote(&with_rows))));
    }
    let Some(improved) = improve_accesses(&function, lanes) else { return function };
    let improved = after("accesses", sweep(improved));
    Cow::Owned(split_locals(&improved).map_or(improved, |split| to_values(&split)))
}

/// LLVM's passes at an optimisation level. Our own have done the work that needs to know about
/// lanes, and most of the time goes to code generation, so the list is short. Rotation and
/// sinking keep what is hoisted from costing more than a short loop itself. Rotation has a
/// walk of its own, since keeping MemorySSA up to date would grow with the square of the loops.
pub fn llvm_passes(level: u8) -> &'static str {
    match level {
        0 => "",
        1 => "sroa,early-cse",
        2 => "sroa,adce,early-cse,simplifycfg,loop(loop-rotate),loop-mssa(licm),adce,loop-sink",
        _ => {
            "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,\
             loop(loop-rotate),loop-mssa(licm),gvn,adce,loop-sink"
        }
    }
}

/// Turns variables and private memory into values, wherever it can.
fn to_values(function: &Function) -> Function {
    let split = split_locals(function);
    let mut function = after("promote", sweep(promote(split.as_ref().unwrap_or(function))));
    // An index that was in a variable may have turned out to be constant.
    while let Some(split) = split_locals(&function) {
        function = after("promote", sweep(promote(&split)));
    }
    function
}

pub fn prints_ir() -> Result<bool, BadSetting> {
    Variable::read("SOFTLANE_PRINT_IR").is_on()
}

/// Verifies the result of a pass in a debug build, and prints it if `SOFTLANE_PRINT_IR` is set.
fn after(pass: &str, function: Function) -> Function {
    // Whoever starts the compiler has refused a bad value.
    static PRINT: Lazy<bool> = Lazy::new(|| prints_ir().unwrap_or(false));
    if *PRINT {
        let _ = writeln!(std::io::stderr(), "; after {pass}\n{function}");
    }
    debug_assert_eq!(verify(&function, true), Ok(()), "after {pass}");
    function
}
