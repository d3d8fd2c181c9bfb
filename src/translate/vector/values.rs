//! Where each value is, and how to get it as a scalar or a vector, also from an earlier phase.
//!
//! A uniform value is a scalar. So is a linear value with one base: the scalar is its lane 0.

use super::phases::PhaseId;
use super::spills::Spill;
use super::{Analyses, Emitter};
use crate::ir::{Op, Value};
use crate::llvm_wrap as llvm;

/// A value that takes no more than this to recompute is not saved across a barrier.
const MAX_RECOMPUTE_COST: u32 = 6;

/// Where each value is.
pub(super) struct Residences<'m> {
    analyses: &'m Analyses<'m>,
    by_value: Vec<Option<Residence<'m>>>,
    recompute_cost: Vec<u32>,
}

#[derive(Clone, Copy)]
enum Residence<'m> {
    /// Made between phases, so every later phase can use it.
    Outside(llvm::Value<'m>),
    /// Made in this phase and block; `saved` once another phase has needed it.
    InPhase {
        result: llvm::Value<'m>,
        phase: PhaseId,
        block: llvm::Block<'m>,
        saved: Option<Spill<'m>>,
    },
    /// Cheap, and not yet needed by any phase.
    Deferred,
    /// Computed by its one user, which may well be the rare path of an access.
    AtUse,
    /// A phi of a split region.
    Spilled(Spill<'m>),
}

impl<'m> Residences<'m> {
    pub fn new(analyses: &'m Analyses<'m>) -> Self {
        let count = analyses.function.instructions.len();
        let mut recompute_cost: Vec<u32> = Vec::with_capacity(count);
        for (value, inst) in analyses.function.iter() {
            let operands = inst.args.iter().map(|arg| recompute_cost[arg.index()]);
            recompute_cost.push(match inst.op {
                _ if analyses.is_shared(value) => 0,
                Op::Load(_) => u32::MAX,
                op if op.is_pure() => operands.fold(op.cost().max(1), u32::saturating_add),
                _ => u32::MAX,
            });
        }
        Self { analyses, by_value: vec![None; count], recompute_cost }
    }

    pub fn define_outside(&mut self, value: Value, result: llvm::Value<'m>) {
        self.set(value, Residence::Outside(result));
    }

    pub fn defer(&mut self, value: Value) {
        self.set(value, Residence::Deferred);
    }

    pub fn leave_to_user(&mut self, value: Value) {
        self.set(value, Residence::AtUse);
    }

    /// Whether each phase that needs a value computes it for itself.
    pub fn is_cheap(&self, value: Value) -> bool {
        !self.analyses.is_shared(value) && self.recompute_cost[value.index()] <= MAX_RECOMPUTE_COST
    }

    /// Whether code between phases can use a value.
    pub fn is_outside(&self, value: Value) -> bool {
        self.analyses.function.constant(value).is_some()
            || matches!(self.by_value[value.index()], Some(Residence::Outside(_)))
    }

    pub fn is_defined(&self, value: Value) -> bool {
        self.by_value[value.index()].is_some()
    }

    fn of(&self, value: Value) -> Residence<'m> {
        self.by_value[value.index()].expect("defined before it is used")
    }

    fn set(&mut self, value: Value, residence: Residence<'m>) {
        self.by_value[value.index()] = Some(residence);
    }
}

impl<'m> Emitter<'m> {
    pub(super) fn define(&mut self, value: Value, result: llvm::Value<'m>) {
        let residence = match self.phases.current() {
            Some(phase) => Residence::InPhase { result, phase, block: self.b.block(), saved: None },
            None => Residence::Outside(result),
        };
        self.residences.set(value, residence);
    }

    /// Gives a phi the contents of its spill: at once, or for a subgroup's spill, where it is used.
    pub(super) fn define_from(&mut self, phi: Value, spill: Spill<'m>) {
        match spill.is_per_subgroup() {
            true => self.residences.set(phi, Residence::Spilled(spill)),
            false => self.define(phi, spill.read(None)),
        }
    }

    /// The value as it is held.
    pub(super) fn get(&mut self, value: Value) -> llvm::Value<'m> {
        let known = self.analyses.shapes.known_base(value).map(u64::from);
        if let Some(bits) = self.function.constant(value).or(known) {
            return self.simd.scalar_type(self.function[value].ty).constant(bits);
        }
        let subgroup = self.phases.running_subgroup();
        match self.residences.of(value) {
            Residence::Outside(result) => result,
            Residence::AtUse => self.compute(value),
            Residence::InPhase { result, phase, .. } if Some(phase) == self.phases.current() => {
                result
            }
            Residence::Spilled(spill) | Residence::InPhase { saved: Some(spill), .. } => {
                spill.read(subgroup)
            }
            Residence::InPhase { result, phase, block, saved: None }
                if !self.residences.is_cheap(value) =>
            {
                let spill = self.new_spill(value, !self.analyses.is_shared(value));
                self.inside(block, |this| {
                    spill.write(Some(this.phases.subgroup_in(phase)), result, None)
                });
                self.residences
                    .set(value, Residence::InPhase { result, phase, block, saved: Some(spill) });
                spill.read(subgroup)
            }
            Residence::InPhase { .. } | Residence::Deferred => {
                self.inside(self.phases.prologue(), |this| {
                    let result = this.compute(value);
                    this.define(value, result);
                    result
                })
            }
        }
    }

    /// The value in every lane.
    pub(super) fn vector(&mut self, value: Value) -> llvm::Value<'m> {
        let held = self.get(value);
        if !self.analyses.is_scalar(value) {
            return held;
        }
        let base = self.b.splat(held, self.simd.lanes);
        match self.analyses.shapes.offsets(value) {
            Some((offsets, _)) if !self.analyses.is_uniform(value) => {
                self.b.add(base, held.ty().constants(offsets.iter().map(|&offset| offset.into())))
            }
            _ => base,
        }
    }

    /// `value`, held the way that `like` is.
    pub(super) fn get_like(&mut self, value: Value, like: Value) -> llvm::Value<'m> {
        if self.analyses.is_scalar(like) { self.get(value) } else { self.vector(value) }
    }

    pub(super) fn new_spill(&mut self, value: Value, per_subgroup: bool) -> Spill<'m> {
        let scalar = self.simd.scalar_type(self.function[value].ty);
        let held =
            if self.analyses.is_scalar(value) { scalar } else { scalar.vector(self.simd.lanes) };
        match per_subgroup {
            true => Spill::per_subgroup(self.simd, held, &self.phases, &mut self.memory),
            false => Spill::on_stack(self.simd, held),
        }
    }
}
