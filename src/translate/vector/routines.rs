//! Each routine is a function of its own, which runs one subgroup from start to end:
//!
//! ```text
//! void routine(the kernel's parameters, with this workgroup's x as first_x, u64 subgroup, mask,
//!              its own parameters, each held as its shape says)
//! ```

use rustc_hash::FxHashMap;

use super::control::MaskedFlow;
use super::phases::Phases;
use super::{Analyses, Emitter, Simd, kernel_parameters};
use crate::ir::{Op, Type, Value};
use crate::llvm_wrap::{self as llvm, Builder};

const GROUP_X: u32 = 2;
const SUBGROUP: u32 = 7;
const MASK: u32 = 8;
const FIRST_OWN: u32 = 9;

/// Adds an empty function for each routine, in their order.
pub(super) fn declare<'m>(analyses: &Analyses, simd: &Simd<'m>) -> Vec<Builder<'m>> {
    let (function, module) = (analyses.function, simd.b.module);
    let longest_chain = longest_chain(analyses);
    let declare = |(number, &routine): (usize, &Value)| {
        let own = function.phis(routine).map(|phi| {
            let ty = if function[phi].ty == Type::Bool { Type::I32 } else { function[phi].ty };
            let scalar = simd.scalar_type(ty);
            if analyses.is_scalar(phi) { scalar } else { scalar.vector(simd.lanes) }
        });
        let common = kernel_parameters(module).into_iter();
        let parameters: Vec<_> =
            common.chain([module.int_type(64), simd.mask_type()]).chain(own).collect();
        let share = length(analyses, routine) as f64 / longest_chain as f64;
        Builder::internal(module, &format!("softlane_routine_{number}"), &parameters, share)
    };
    analyses.regions.routines().iter().enumerate().map(declare).collect()
}

/// The most instructions in routines that can be active at once. The stack is shared out by that.
fn longest_chain(analyses: &Analyses) -> usize {
    let (regions, mut chains) = (&analyses.regions, FxHashMap::<Value, usize>::default());
    for &routine in regions.routines().iter().rev() {
        let callers = regions.invokes(routine).iter().filter_map(|&it| regions.routine_around(it));
        let above = callers.map(|caller| chains[&caller]).max().unwrap_or(0);
        chains.insert(routine, above + length(analyses, routine));
    }
    chains.into_values().max().unwrap_or(0)
}

fn length(analyses: &Analyses, routine: Value) -> usize {
    analyses.regions.end(routine).index() - routine.index()
}

impl<'m> Emitter<'m> {
    pub(super) fn invoke(&mut self, invoke: Value, routine: Value) {
        let (b, function) = (self.b, self.function);
        let mut arguments: Vec<_> = (0..SUBGROUP).map(|index| b.parameter(index)).collect();
        arguments[GROUP_X as usize] = self.group_x;
        arguments.extend([self.phases.subgroup(), self.control.mask()]);
        for (&argument, phi) in function[invoke].args.iter().zip(function.phis(routine)) {
            let held = self.get_like(argument, phi);
            let is_boolean = function[phi].ty == Type::Bool;
            arguments.push(if is_boolean { b.resize(held, 32, true) } else { held });
        }
        b.call(self.simd_of(routine).b.function(), &arguments);
    }

    /// Defines the inputs that stand in routines, since the kernel may use them too.
    pub(super) fn define_inputs_of_routines(&mut self) {
        let regions = &self.analyses.regions;
        for value in regions.routines().iter().flat_map(|&routine| regions.contents(routine)) {
            if let Op::Input(_) = self.function[value].op {
                self.instruction(value);
            }
        }
    }

    /// Writes the function of a routine. The kernel must be done, since it declares the locals.
    pub(super) fn write_routine(self, routine: Value) -> Self {
        let (function, simd) = (self.function, self.simd_of(routine));
        let b = simd.b;
        let (entry, done) = (b.block(), b.new_block());
        let mut control = MaskedFlow::new(simd, function.invocations, done);
        control.go_on_with(b.parameter(MASK), done);
        let mut this = Self {
            b,
            simd,
            entry,
            group_x: b.parameter(GROUP_X),
            phases: Phases::of_routine(simd, function.invocations, b.parameter(SUBGROUP), &control),
            control,
            memory: self.memory.for_function(simd),
            lines: self.lines.map(|lines| lines.for_routine(b, function[routine].call)),
            ..self
        };
        this.define_inputs(routine);
        for (phi, index) in function.phis(routine).zip(FIRST_OWN..) {
            let (given, is_boolean) = (b.parameter(index), function[phi].ty == Type::Bool);
            this.define(phi, if is_boolean { b.slt(given, given.like(0)) } else { given });
        }
        let contents = this.analyses.regions.contents(routine);
        let is_input = |value: Value| matches!(function[value].op, Op::Input(_));
        contents.filter(|&value| !is_input(value)).for_each(|value| this.instruction(value));
        simd.jump_if_open(done);
        b.continue_in(done);
        b.ret();
        this
    }

    /// Defines the inputs that a routine uses from its own parameters.
    fn define_inputs(&mut self, routine: Value) {
        let function = self.function;
        let operands = self.analyses.regions.contents(routine).flat_map(|it| &function[it].args);
        let mut inputs: Vec<_> =
            operands.copied().filter(|&arg| matches!(function[arg].op, Op::Input(_))).collect();
        inputs.sort_unstable();
        inputs.dedup();
        for input in inputs {
            let result: llvm::Value = self.inside(self.entry, |this| this.compute(input));
            self.residences.define_outside(input, result);
        }
    }

    fn simd_of(&self, routine: Value) -> &'m Simd<'m> {
        &self.routines[self.analyses.regions.routines().partition_point(|&it| it < routine)]
    }
}
