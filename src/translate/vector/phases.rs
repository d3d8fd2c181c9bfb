//! Loops over the subgroups of a workgroup. A barrier ends one such phase, and the next begins
//! with the first instruction that a subgroup has to run for itself.

use super::control::MaskedFlow;
use super::masks::whole_workgroup;
use super::{Emitter, Simd};
use crate::ir::{Op, Value};
use crate::llvm_wrap as llvm;

/// The phases so far, of which the last may be open.
pub(super) struct Phases<'m> {
    simd: &'m Simd<'m>,
    invocations: u32,
    open: Option<OpenPhase<'m>>,
    /// The loop counter of each phase.
    counters: Vec<llvm::Value<'m>>,
    /// The workgroup's mask, in memory so that a subgroup can reach its part.
    mask_in_memory: Option<llvm::Value<'m>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct PhaseId(usize);

#[derive(Clone, Copy)]
struct OpenPhase<'m> {
    /// Runs once, before the loop.
    before: llvm::Block<'m>,
    head: llvm::Block<'m>,
    /// Runs first for each subgroup that has an active lane.
    prologue: llvm::Block<'m>,
    /// The mask and the idle block outside the phase.
    workgroup_mask: llvm::Value<'m>,
    workgroup_idle: llvm::Block<'m>,
    /// Whether an invocation may exit to a split region.
    loses_lanes: bool,
    /// How many subgroups it visits, though it always visits one.
    subgroups: llvm::Value<'m>,
}

impl<'m> Phases<'m> {
    pub fn new(simd: &'m Simd<'m>, invocations: u32) -> Self {
        Self { simd, invocations, open: None, counters: Vec::new(), mask_in_memory: None }
    }

    /// A routine is one phase, which is open from here on, and never closed.
    pub fn of_routine(
        simd: &'m Simd<'m>,
        invocations: u32,
        subgroup: llvm::Value<'m>,
        control: &MaskedFlow<'m>,
    ) -> Self {
        let (b, mut this) = (simd.b, Self::new(simd, invocations));
        let (before, prologue, body) = (b.block(), b.new_block(), b.new_block());
        for block in [prologue, body] {
            b.jump(block);
            b.continue_in(block);
        }
        this.counters.push(if this.subgroup_count() == 1 { b.u64(0) } else { subgroup });
        this.open = Some(OpenPhase {
            before,
            head: prologue,
            prologue,
            workgroup_mask: control.mask(),
            workgroup_idle: control.idle(),
            loses_lanes: false,
            subgroups: b.u64(1),
        });
        this
    }

    /// Makes sure that a phase is open. The mask is then that of one subgroup.
    pub fn open(&mut self, control: &mut MaskedFlow<'m>) {
        if self.open.is_some() {
            return;
        }
        let (b, lanes, invocations) = (self.simd.b, self.simd.lanes, self.invocations);
        let (before, head, prologue, body) =
            (b.block(), b.new_block(), b.new_block(), b.new_block());
        let (workgroup_mask, workgroup_idle, idle) =
            (control.mask(), control.idle(), b.new_block());
        let are_all_active = workgroup_mask == whole_workgroup(b.module, invocations, lanes);
        let has_constant_mask =
            are_all_active && (invocations.is_multiple_of(lanes) || invocations < lanes);
        if !has_constant_mask {
            b.store(workgroup_mask, self.mask_in_memory(workgroup_mask.ty()));
        }
        b.jump(head);
        b.continue_in(head);
        let is_single = self.subgroup_count() == 1;
        self.counters.push(if is_single { b.u64(0) } else { b.phi(&[(b.u64(0), before)]) });
        self.open = Some(OpenPhase {
            before,
            head,
            prologue,
            workgroup_mask,
            workgroup_idle,
            loses_lanes: false,
            subgroups: b.u64(self.subgroup_count().into()),
        });
        if has_constant_mask {
            control.go_on_with(
                self.simd.mask_type().constant(u64::MAX >> (64 - invocations.min(lanes))),
                idle,
            );
            b.jump(prologue);
        } else {
            let masks = self.mask_in_memory(workgroup_mask.ty());
            control.go_on_with(self.read_own_part(masks), idle);
            b.branch(b.is_nonzero(control.mask()), prologue, idle);
        }
        b.continue_in(prologue);
        b.jump(body);
        b.continue_in(body);
    }

    /// Opens a phase for only the subgroups of the workgroup's first `invocations`.
    pub fn open_for(&mut self, invocations: llvm::Value<'m>, control: &mut MaskedFlow<'m>) {
        let (b, lanes) = (self.simd.b, self.simd.lanes);
        let rounded_up = b.add(invocations, b.u64(u64::from(lanes) - 1));
        let needed = b.lshr(rounded_up, b.u64(lanes.ilog2().into()));
        let subgroups = b.generic("llvm.umin", &[needed, b.u64(self.subgroup_count().into())]);
        self.open(control);
        self.open.as_mut().expect("just opened").subgroups = subgroups;
    }

    /// Ends the open phase, if there is one. The mask is then that of the whole workgroup.
    pub fn close(&mut self, control: &mut MaskedFlow<'m>) {
        let Some(phase) = self.open else { return };
        let b = self.simd.b;
        let masks = phase.loses_lanes.then(|| self.mask_in_memory(phase.workgroup_mask.ty()));
        let (latch, after) = (b.new_block(), b.new_block());
        let no_lanes = self.simd.mask_type().zero();
        for (block, mask) in [(b.block(), control.mask()), (control.idle(), no_lanes)] {
            if !block.is_terminated() {
                b.move_to(block);
                if let Some(masks) = masks {
                    self.write_own_part(masks, mask);
                }
                b.jump(latch);
            }
        }
        b.continue_in(latch);
        if self.subgroup_count() == 1 {
            b.jump(after);
        } else {
            let next = b.add(self.subgroup(), b.u64(1));
            b.add_input(self.subgroup(), next, latch);
            b.branch(b.ult(next, phase.subgroups), phase.head, after);
        }
        b.continue_in(after);
        self.open = None;
        control.go_on_with(phase.workgroup_mask, phase.workgroup_idle);
        if let Some(masks) = masks {
            control.narrow_mask(b.load(phase.workgroup_mask.ty(), masks));
        }
    }

    pub fn note_lost_lanes(&mut self) {
        self.open.as_mut().expect("in a phase").loses_lanes = true;
    }

    /// `None` between phases.
    pub fn current(&self) -> Option<PhaseId> {
        self.open.map(|_| PhaseId(self.counters.len() - 1))
    }

    /// The latest block that runs once for the workgroup.
    pub fn workgroup_block(&self) -> llvm::Block<'m> {
        self.open.map_or(self.simd.b.block(), |phase| phase.before)
    }

    pub fn prologue(&self) -> llvm::Block<'m> {
        self.open.expect("in a phase").prologue
    }

    pub fn subgroup_count(&self) -> u32 {
        self.invocations.div_ceil(self.simd.lanes)
    }

    /// The number of the running subgroup, in 64 bits; `None` between phases.
    pub fn running_subgroup(&self) -> Option<llvm::Value<'m>> {
        self.current().map(|phase| self.subgroup_in(phase))
    }

    /// The number of the running subgroup, where a phase is known to be open.
    pub fn subgroup(&self) -> llvm::Value<'m> {
        self.running_subgroup().expect("in a phase")
    }

    pub fn subgroup_in(&self, phase: PhaseId) -> llvm::Value<'m> {
        self.counters[phase.0]
    }

    /// The running subgroup's part of a workgroup's mask in memory.
    pub fn read_own_part(&self, masks: llvm::Value<'m>) -> llvm::Value<'m> {
        let b = self.simd.b;
        let part = b.load(b.module.int_type(self.part_bits()), self.own_part(masks));
        b.resize(part, self.simd.mask_type().element_bits(), false)
    }

    pub fn write_own_part(&self, masks: llvm::Value<'m>, mask: llvm::Value<'m>) {
        let b = self.simd.b;
        b.store(b.resize(mask, self.part_bits(), false), self.own_part(masks));
    }

    fn own_part(&self, masks: llvm::Value<'m>) -> llvm::Value<'m> {
        let b = self.simd.b;
        b.offset(masks, b.mul(self.subgroup(), b.u64((self.part_bits() / 8).into())))
    }

    /// Each subgroup has whole bytes of a workgroup's mask.
    fn part_bits(&self) -> u32 {
        self.simd.lanes.max(8)
    }

    fn mask_in_memory(&mut self, ty: llvm::Type<'m>) -> llvm::Value<'m> {
        *self.mask_in_memory.get_or_insert_with(|| self.simd.b.alloca(ty))
    }
}

impl Emitter<'_> {
    pub(super) fn barrier(&mut self, barrier: Value) {
        // Arithmetic that follows may as well join this phase, if the phase ends right after it.
        let rest = &self.function.instructions[barrier.index() + 1..];
        let next = rest.iter().find(|inst| !inst.op.is_pure() || inst.op.memory().is_some());
        if self.phases.subgroup_count() > 1
            && !matches!(next.map(|inst| inst.op), Some(Op::Exit(_)))
        {
            self.phases.close(&mut self.control);
        }
    }
}
