//! Regions and exits. Where invocations stay together these are plain branches. Where they part,
//! an exit records its lanes and their values, and the region's end goes on with all that arrived.
//!
//! A split region works the same way on the mask of the whole workgroup, between phases.

use super::values::{Slot, is_shared};
use super::{Emitter, RemarkKind};
use crate::ir::analysis::Flow;
use crate::ir::{Op, Value};
use crate::llvm_wrap as llvm;

/// An arm that costs no more than this runs even for no lanes: that beats a mispredicted branch.
const MAX_UNGUARDED_COST: u32 = 16;
/// What it costs an exit to blend one value into its phi.
const BLEND_COST: u32 = 6;

/// An open region.
pub(super) struct Region<'m> {
    marker: Value,
    flow: Flow,
    /// The emitter's `mask` and `idle` as it was entered.
    entry_mask: llvm::Value<'m>,
    outer_idle: llvm::Block<'m>,
    /// Where a jump to it goes: the head of a loop, and otherwise `end`.
    target: llvm::Block<'m>,
    end: llvm::Block<'m>,
    /// Holds the mask of the invocations that have exited to it.
    arrived: llvm::Value<'m>,
    phis: Vec<(Value, Slot<'m>)>,
    /// Where an `if` goes on to its second arm, with the mask to check there if it diverges.
    second_arm: Option<(llvm::Block<'m>, Option<llvm::Value<'m>>)>,
    /// Whether its phase leaves out the subgroups that would not enter it, and so must end with it.
    owns_phase: bool,
}

impl<'m> Emitter<'m> {
    pub(super) fn begin_region(&mut self, marker: Value) {
        let (b, inst, flow) = (self.b, &self.function[marker], self.shapes.flow(marker));
        let phis = self.function.phis(self.regions.phi_marker(self.function, marker));
        let phis: Vec<_> = phis
            .map(|phi| (phi, self.new_slot(phi, flow.is_split && !is_shared(self.shapes.of(phi)))))
            .collect();
        let starts_phase = !flow.is_split && self.phase_number().is_none();
        let leading = starts_phase.then(|| self.leading_invocations(marker)).flatten();
        match leading {
            Some(invocations) => self.open_phase_for(invocations),
            None if starts_phase => self.open_phase(),
            None => {}
        }
        let mut taken = None;
        match inst.op {
            Op::Loop => self.pass_values(&inst.args, &phis, flow),
            Op::If => taken = self.lanes_that_take(marker, flow),
            _ => {}
        }
        if flow.is_split {
            self.close_phase();
        }

        let end = b.new_block();
        let target = if inst.op == Op::Loop { b.new_block() } else { end };
        let (entry_mask, outer_idle) = (self.mask, self.idle);
        let arrived = b.alloca(entry_mask.ty());
        let mut region = Region {
            marker,
            flow,
            entry_mask,
            outer_idle,
            target,
            end,
            arrived,
            phis,
            second_arm: None,
            owns_phase: leading.is_some(),
        };
        if inst.op == Op::Loop {
            b.store(entry_mask, arrived);
            b.jump(target);
            b.continue_in(target);
            if flow.is_lossy() {
                self.mask = b.load(entry_mask.ty(), arrived);
            }
            region.phis.iter().for_each(|&(phi, slot)| self.define_from(phi, slot));
        } else if flow.is_masked() {
            region.phis.iter().for_each(|&(_, slot)| self.clear(slot));
        }
        if flow.is_masked() {
            b.store(entry_mask.ty().zero(), arrived);
            self.idle = end;
        }
        if inst.op == Op::If {
            region.second_arm = Some(self.begin_first_arm(marker, taken));
        }
        self.open.push(region);
    }

    /// The mask of an `if`'s condition, unless all who reach it agree.
    fn lanes_that_take(&mut self, marker: Value, flow: Flow) -> Option<llvm::Value<'m>> {
        let (b, condition) = (self.b, self.function[marker].args[0]);
        if is_shared(self.shapes.of(condition)) || !flow.is_split && self.is_uniform(condition) {
            return None;
        }
        if !self.is_uniform(condition) {
            self.remark(RemarkKind::DivergentBranch, marker);
        }
        if !flow.is_split {
            return Some(self.mask_of(condition));
        }
        let everyone =
            super::masks::whole_workgroup(b.module, self.function.invocations, self.lanes);
        let masks = b.alloca(everyone.ty());
        self.inside(self.block_before_phase(), |_| b.store(everyone, masks));
        self.open_phase();
        let mask = self.mask_of(condition);
        self.write_own_part(masks, mask);
        self.close_phase();
        Some(b.load(everyone.ty(), masks))
    }

    fn begin_first_arm(
        &mut self,
        marker: Value,
        taken: Option<llvm::Value<'m>>,
    ) -> (llvm::Block<'m>, Option<llvm::Value<'m>>) {
        let (b, second) = (self.b, self.b.new_block());
        let Some(taken) = taken else {
            let first = b.new_block();
            b.branch(self.get(self.function[marker].args[0]), first, second);
            b.continue_in(first);
            return (second, None);
        };
        let others = b.and(self.mask, b.not(taken));
        self.idle = second;
        self.enter_arm(marker, marker, b.and(self.mask, taken));
        (second, Some(others))
    }

    pub(super) fn begin_else(&mut self) {
        self.finish_arm();
        let region = self.open.last().expect("an open `if`");
        let (marker, (block, others)) = (region.marker, region.second_arm.expect("an `if`"));
        self.b.continue_in(block);
        self.mask = region.entry_mask;
        self.idle = if region.flow.is_masked() { region.end } else { region.outer_idle };
        if let (Some(others), Some(arm)) = (others, self.regions.else_marker(marker)) {
            self.enter_arm(marker, arm, others);
        }
    }

    /// Enters the arm that follows the marker `arm`, with a mask that may be empty.
    fn enter_arm(&mut self, marker: Value, arm: Value, mask: llvm::Value<'m>) {
        // Lanes that agree make a branch predictable, and then it is cheaper than any work.
        let limit =
            if self.is_coherent(self.function[marker].args[0]) { 0 } else { MAX_UNGUARDED_COST };
        let mut cost = 0;
        for inst in &self.function.instructions[arm.index() + 1..] {
            match inst.op {
                Op::Exit(_) if cost + BLEND_COST * inst.args.len() as u32 <= limit => {
                    if self.shapes.flow(marker).is_split {
                        break;
                    }
                    self.mask = mask;
                    return;
                }
                op if op.is_pure() && op.memory().is_none() && cost <= limit => cost += op.cost(),
                _ => break,
            }
        }
        self.narrow_mask(mask);
    }

    /// Every invocation in the arm or body has exited by now.
    fn finish_arm(&mut self) {
        if self.open.last().is_some_and(|region| region.flow.is_split) {
            self.close_phase();
        }
        self.jump_if_open(self.idle);
    }

    pub(super) fn end_region(&mut self) {
        self.finish_arm();
        let (b, region) = (self.b, self.open.pop().expect("an open region"));
        b.continue_in(region.end);
        (self.mask, self.idle) = (region.entry_mask, region.outer_idle);
        let arrived = || b.load(region.entry_mask.ty(), region.arrived);
        let is_loop = region.target != region.end;
        if is_loop && region.flow.is_masked() {
            return b.branch(b.is_nonzero(arrived()), region.target, self.idle);
        }
        if is_loop || self.regions.exits(region.marker).is_empty() {
            return b.jump(self.idle);
        }
        match (region.flow.is_lossy(), region.flow.is_masked()) {
            (true, true) => self.narrow_mask(arrived()),
            (true, false) => self.mask = arrived(),
            (false, _) => {}
        }
        region.phis.iter().for_each(|&(phi, slot)| self.define_from(phi, slot));
        if region.owns_phase {
            self.close_phase();
        }
    }

    pub(super) fn exit(&mut self, exit: Value, target: Value) {
        let (b, args) = (self.b, &self.function[exit].args);
        let region = &self.open[self.open.partition_point(|region| region.marker < target)];
        let (flow, arrived, destination) = (region.flow, region.arrived, region.target);
        let phis = region.phis.clone();
        if !flow.is_masked() {
            self.pass_values(args, &phis, flow);
            b.store(self.mask, arrived);
            return b.jump(destination);
        }

        self.open_phase();
        // The first to arrive has nobody's values to keep. In a split loop, though, the slots still
        // hold the values of the current iteration.
        let is_loop = |region: Value| self.function[region].op == Op::Loop;
        let is_first = self.regions.exits(target)[0] == exit
            && !self.regions.crossed(exit, target).any(is_loop)
            && !(flow.is_split && is_loop(target));
        let lanes = self.active_lanes().filter(|_| !is_first);
        self.write_phis(args.iter().copied().zip(phis), lanes);
        if flow.is_split {
            self.write_own_part(arrived, b.or(self.read_own_part(arrived), self.mask));
            self.note_lost_lanes();
        } else {
            b.store(b.or(b.load(self.mask.ty(), arrived), self.mask), arrived);
        }
        b.jump(self.idle);
    }

    /// Gives a region's phis their values on a jump to it. For a split region, that ends the phase.
    fn pass_values(&mut self, args: &[Value], phis: &[(Value, Slot<'m>)], flow: Flow) {
        let pairs = args.iter().copied().zip(phis.iter().copied());
        let (own, shared): (Vec<_>, Vec<_>) =
            pairs.partition(|(_, (_, slot))| slot.is_per_subgroup());
        if !own.is_empty() {
            self.open_phase();
            self.write_phis(own.into_iter().filter(|(arg, (phi, _))| arg != phi), None);
        }
        if flow.is_split {
            self.close_phase();
        }
        self.write_phis(shared.into_iter(), None);
    }

    /// Reads all the values before it writes any, since they may be each other's phis.
    fn write_phis(
        &mut self,
        pairs: impl Iterator<Item = (Value, (Value, Slot<'m>))>,
        lanes: Option<llvm::Value<'m>>,
    ) {
        let values: Vec<_> =
            pairs.map(|(arg, (phi, slot))| (slot, self.get_like(arg, phi))).collect();
        values.into_iter().for_each(|(slot, value)| self.write(slot, value, lanes));
    }
}
