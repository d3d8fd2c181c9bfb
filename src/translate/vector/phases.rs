//! Loops over the subgroups of a workgroup. A barrier ends one such phase, and the next begins
//! with the first instruction that a subgroup has to run for itself.

use super::Emitter;
use super::masks::whole_workgroup;
use crate::ir::{Op, Value};
use crate::llvm_wrap as llvm;

#[derive(Default)]
pub(super) struct Phases<'m> {
    current: Option<Phase<'m>>,
    /// The loop counter of each phase so far.
    counters: Vec<llvm::Value<'m>>,
    /// The workgroup's mask, in memory so that a subgroup can reach its part.
    active: Option<llvm::Value<'m>>,
}

struct Phase<'m> {
    /// Runs once, before the loop.
    before: llvm::Block<'m>,
    head: llvm::Block<'m>,
    /// Runs first for each subgroup that has an active lane.
    prologue: llvm::Block<'m>,
    /// The emitter's `mask` and `idle` outside the phase.
    workgroup_mask: llvm::Value<'m>,
    workgroup_idle: llvm::Block<'m>,
    /// Whether an invocation may exit to a split region.
    loses_lanes: bool,
    /// How many subgroups it visits, though it always visits one.
    subgroups: llvm::Value<'m>,
}

impl<'m> Emitter<'m> {
    /// Makes sure that a phase is open.
    pub(super) fn open_phase(&mut self) {
        if self.phases.current.is_some() {
            return;
        }
        let b = self.b;
        let (before, head, prologue, body) =
            (b.block(), b.new_block(), b.new_block(), b.new_block());
        let (workgroup_mask, workgroup_idle) = (self.mask, self.idle);
        self.idle = b.new_block();
        let invocations = self.function.invocations;
        let everyone = workgroup_mask == whole_workgroup(b.module, invocations, self.lanes);
        let known =
            everyone && (invocations.is_multiple_of(self.lanes) || invocations < self.lanes);
        if !known {
            b.store(workgroup_mask, self.active_mask(workgroup_mask));
        }
        b.jump(head);
        b.continue_in(head);
        let single = self.subgroup_count() == 1;
        self.phases.counters.push(if single { b.u64(0) } else { b.phi(&[(b.u64(0), before)]) });
        self.phases.current = Some(Phase {
            before,
            head,
            prologue,
            workgroup_mask,
            workgroup_idle,
            loses_lanes: false,
            subgroups: b.u64(self.subgroup_count().into()),
        });
        if known {
            self.mask = self.mask_type().constant(u64::MAX >> (64 - invocations.min(self.lanes)));
            b.jump(prologue);
        } else {
            let active = self.active_mask(workgroup_mask);
            self.mask = self.read_own_part(active);
            b.branch(b.is_nonzero(self.mask), prologue, self.idle);
        }
        b.continue_in(prologue);
        b.jump(body);
        b.continue_in(body);
    }

    /// Opens a phase for only the subgroups of the workgroup's first invocations.
    pub(super) fn open_phase_for(&mut self, invocations: llvm::Value<'m>) {
        let b = self.b;
        let needed = b.lshr(
            b.add(invocations, b.u64(u64::from(self.lanes) - 1)),
            b.u64(self.lanes.ilog2().into()),
        );
        let subgroups = b.generic("llvm.umin", &[needed, b.u64(self.subgroup_count().into())]);
        self.open_phase();
        self.phases.current.as_mut().expect("just opened").subgroups = subgroups;
    }

    /// Ends the open phase, if there is one.
    pub(super) fn close_phase(&mut self) {
        let Some(phase) = &self.phases.current else { return };
        let (b, head, workgroup_mask) = (self.b, phase.head, phase.workgroup_mask);
        let (workgroup_idle, subgroups) = (phase.workgroup_idle, phase.subgroups);
        let active = phase.loses_lanes.then(|| self.active_mask(workgroup_mask));
        let (latch, after) = (b.new_block(), b.new_block());
        for (block, mask) in [(b.block(), self.mask), (self.idle, self.mask_type().zero())] {
            if !block.is_terminated() {
                b.move_to(block);
                active.inspect(|&active| self.write_own_part(active, mask));
                b.jump(latch);
            }
        }
        b.continue_in(latch);
        if self.subgroup_count() == 1 {
            b.jump(after);
        } else {
            let next = b.add(self.subgroup(), b.u64(1));
            b.add_input(self.subgroup(), next, latch);
            b.branch(b.ult(next, subgroups), head, after);
        }
        b.continue_in(after);
        self.phases.current = None;
        (self.mask, self.idle) = (workgroup_mask, workgroup_idle);
        if let Some(active) = active {
            self.narrow_mask(b.load(workgroup_mask.ty(), active));
        }
    }

    pub(super) fn barrier(&mut self, barrier: Value) {
        // Arithmetic that follows may as well join this phase, if the phase ends right after it.
        let rest = &self.function.instructions[barrier.index() + 1..];
        let next = rest.iter().find(|inst| !inst.op.is_pure() || inst.op.memory().is_some());
        if self.subgroup_count() > 1 && !matches!(next.map(|inst| inst.op), Some(Op::Exit(_))) {
            self.close_phase();
        }
    }

    pub(super) fn note_lost_lanes(&mut self) {
        self.phases.current.as_mut().expect("in a phase").loses_lanes = true;
    }

    pub(super) fn phase_number(&self) -> Option<u32> {
        self.phases.current.as_ref().map(|_| self.phases.counters.len() as u32 - 1)
    }

    /// The latest block that runs once for the workgroup.
    pub(super) fn block_before_phase(&self) -> llvm::Block<'m> {
        self.phases.current.as_ref().map_or(self.b.block(), |phase| phase.before)
    }

    pub(super) fn phase_prologue(&self) -> llvm::Block<'m> {
        self.phases.current.as_ref().expect("in a phase").prologue
    }

    pub(super) fn subgroup_count(&self) -> u32 {
        self.function.invocations.div_ceil(self.lanes)
    }

    /// The number of the running subgroup, in 64 bits.
    pub(super) fn subgroup(&self) -> llvm::Value<'m> {
        self.subgroup_in(self.phase_number().expect("in a phase"))
    }

    pub(super) fn subgroup_in(&self, phase: u32) -> llvm::Value<'m> {
        self.phases.counters[phase as usize]
    }

    /// The running subgroup's part of a workgroup's mask in memory.
    pub(super) fn read_own_part(&self, masks: llvm::Value<'m>) -> llvm::Value<'m> {
        let part = self.b.load(self.b.module.int_type(self.lanes.max(8)), self.own_part(masks));
        self.b.resize(part, self.mask_type().element_bits(), false)
    }

    pub(super) fn write_own_part(&self, masks: llvm::Value<'m>, mask: llvm::Value<'m>) {
        self.b.store(self.b.resize(mask, self.lanes.max(8), false), self.own_part(masks));
    }

    fn own_part(&self, masks: llvm::Value<'m>) -> llvm::Value<'m> {
        let b = self.b;
        b.offset(masks, b.mul(self.subgroup(), b.u64(self.lanes.div_ceil(8).into())))
    }

    fn active_mask(&mut self, like: llvm::Value<'m>) -> llvm::Value<'m> {
        *self.phases.active.get_or_insert_with(|| self.b.alloca(like.ty()))
    }
}
