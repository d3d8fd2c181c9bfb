//! Regions and exits. Where invocations stay together these are plain branches. Where they part,
//! an exit records its lanes and their values, and the region's end goes on with all that arrived.
//!
//! A split region works the same way on the mask of the whole workgroup, between phases.

use rustc_hash::FxHashMap;

use super::masks::whole_workgroup;
use super::spills::Spill;
use super::webs::Write;
use super::{Emitter, RemarkKind, Simd};
use crate::ir::analysis::Flow;
use crate::ir::{Op, Value};
use crate::llvm_wrap as llvm;

/// An arm that costs no more than this runs even for no lanes: that beats a mispredicted branch.
const MAX_UNGUARDED_COST: u32 = 16;
/// In a loop, a wrong guess also throws away the next iteration's loads, so more is worth running:
/// this much, for values of one register and of two.
const MAX_UNGUARDED_COST_IN_LOOP: [u32; 2] = [32, 20];
const BLEND_COST_IN_LOOP: u32 = 3;

/// Which invocations run the code that is being written, and the regions that they are in.
pub(super) struct MaskedFlow<'m> {
    simd: &'m Simd<'m>,
    mask: llvm::Value<'m>,
    idle: llvm::Block<'m>,
    /// Innermost last.
    open: Vec<OpenRegion<'m>>,
    /// The variable of each web, by its leader.
    webs: FxHashMap<Value, Spill<'m>>,
}

struct OpenRegion<'m> {
    marker: Value,
    flow: Flow,
    /// The mask and the idle block as it was entered.
    entry_mask: llvm::Value<'m>,
    outer_idle: llvm::Block<'m>,
    /// Where a jump to it goes: the head of a loop, and otherwise `end`.
    target: llvm::Block<'m>,
    end: llvm::Block<'m>,
    /// Holds the mask of the invocations that have exited to it.
    arrived: llvm::Value<'m>,
    phis: Vec<(Value, Spill<'m>)>,
    /// Where an `if` goes on to its second arm, with the mask to check there if it diverges.
    second_arm: Option<(llvm::Block<'m>, Option<llvm::Value<'m>>)>,
    /// Whether its phase leaves out the subgroups that would not enter it, and so must end with it.
    owns_phase: bool,
}

impl<'m> MaskedFlow<'m> {
    /// At the start of a workgroup, which ends at `done`.
    pub fn new(simd: &'m Simd<'m>, invocations: u32, done: llvm::Block<'m>) -> Self {
        let mask = whole_workgroup(simd.b.module, invocations, simd.lanes);
        Self { simd, mask, idle: done, open: Vec::new(), webs: FxHashMap::default() }
    }

    /// In a phase, the active lanes of the subgroup; between phases, those of the whole workgroup.
    pub fn mask(&self) -> llvm::Value<'m> {
        self.mask
    }

    /// Where to go when the mask becomes empty.
    pub fn idle(&self) -> llvm::Block<'m> {
        self.idle
    }

    /// Whether every lane is known to be active.
    pub fn is_full(&self) -> bool {
        self.mask == self.simd.full_mask()
    }

    /// The active lanes as a vector of booleans, or `None` if they are known to be all.
    pub fn active_lanes(&self) -> Option<llvm::Value<'m>> {
        (!self.is_full()).then(|| self.simd.mask_to_lanes(self.mask))
    }

    /// Replaces the mask and the idle block, without a test.
    pub fn go_on_with(&mut self, mask: llvm::Value<'m>, idle: llvm::Block<'m>) {
        (self.mask, self.idle) = (mask, idle);
    }

    /// Goes on with this mask, unless it is empty.
    pub fn narrow_mask(&mut self, mask: llvm::Value<'m>) {
        let b = self.simd.b;
        let next = b.new_block();
        b.branch(b.is_nonzero(mask), next, self.idle);
        b.continue_in(next);
        self.mask = mask;
    }
}

impl<'m> Emitter<'m> {
    pub(super) fn begin_region(&mut self, marker: Value) {
        let (b, inst, flow) = (self.b, &self.function[marker], self.analyses.shapes.flow(marker));
        let phis = self.function.phis(self.analyses.regions.phi_marker(self.function, marker));
        let phis: Vec<_> = phis
            .filter(|_| inst.op != Op::Routine)
            .map(|phi| (phi, self.spill_for(phi, flow)))
            .collect();
        let starts_phase = !flow.is_split && self.phases.current().is_none();
        let leading = starts_phase.then(|| self.leading_invocations(marker)).flatten();
        match leading {
            Some(invocations) => self.phases.open_for(invocations, &mut self.control),
            None if starts_phase => self.phases.open(&mut self.control),
            None => {}
        }
        let mut taken = None;
        match inst.op {
            Op::Loop => self.pass_values(marker, &inst.args, &phis, flow),
            Op::If => taken = self.lanes_that_take(marker, flow),
            _ => {}
        }
        if flow.is_split {
            self.phases.close(&mut self.control);
        }

        let end = b.new_block();
        let target = if inst.op == Op::Loop { b.new_block() } else { end };
        let (entry_mask, outer_idle) = (self.control.mask, self.control.idle);
        let arrived = b.alloca(entry_mask.ty());
        let mut region = OpenRegion {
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
            self.write_early(&region);
            b.store(entry_mask, arrived);
            b.jump(target);
            b.continue_in(target);
            if self.analyses.has_volatile_access(marker) {
                b.compiler_fence();
            }
            if flow.is_lossy() {
                self.control.mask = b.load(entry_mask.ty(), arrived);
            }
            region.phis.iter().for_each(|&(phi, spill)| self.define_from(phi, spill));
        } else {
            for &(phi, spill) in &region.phis {
                let leader = self.analyses.webs.leader(phi);
                if leader.map_or(flow.is_masked(), |leader| leader == phi) {
                    spill.clear();
                }
            }
            self.write_early(&region);
        }
        if flow.is_masked() {
            b.store(entry_mask.ty().zero(), arrived);
            self.control.idle = end;
        }
        if inst.op == Op::If {
            region.second_arm = Some(self.begin_first_arm(marker, taken));
        }
        self.control.open.push(region);
    }

    fn spill_for(&mut self, phi: Value, flow: Flow) -> Spill<'m> {
        let Some(leader) = self.analyses.webs.leader(phi) else {
            return self.new_spill(phi, flow.is_split && !self.analyses.is_shared(phi));
        };
        if leader == phi {
            let variable = self.new_spill(phi, false);
            self.control.webs.insert(leader, variable);
        }
        self.control.webs[&leader]
    }

    /// Does the writes that are due as a region begins, to its own phis or to those further out.
    fn write_early(&mut self, beginning: &OpenRegion<'m>) {
        for write in self.analyses.early_writes.at(beginning.marker) {
            let open = &self.control.open;
            let index = open.partition_point(|region| region.marker < write.region);
            let region = open.get(index).unwrap_or(beginning);
            let usual = if region.flow.is_masked() { Write::ActiveLanes } else { Write::AllLanes };
            let pair = (write.value, region.phis[write.phi]);
            self.write_phis(beginning.marker, [pair].into_iter(), usual);
        }
    }

    /// The mask of an `if`'s condition, unless all who reach it agree.
    fn lanes_that_take(&mut self, marker: Value, flow: Flow) -> Option<llvm::Value<'m>> {
        let (b, condition) = (self.b, self.function[marker].args[0]);
        if self.analyses.is_shared(condition)
            || !flow.is_split && self.analyses.is_uniform(condition)
        {
            return None;
        }
        if !self.analyses.is_uniform(condition) {
            self.remark(RemarkKind::DivergentBranch, marker);
        }
        if !flow.is_split {
            return Some(self.mask_of(condition));
        }
        let everyone = whole_workgroup(b.module, self.function.invocations, self.simd.lanes);
        let masks = b.alloca(everyone.ty());
        self.inside(self.phases.workgroup_block(), |_| b.store(everyone, masks));
        self.phases.open(&mut self.control);
        let mask = self.mask_of(condition);
        self.phases.write_own_part(masks, mask);
        self.phases.close(&mut self.control);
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
        let others = b.and(self.control.mask, b.not(taken));
        self.control.idle = second;
        self.enter_arm(marker, marker, b.and(self.control.mask, taken));
        (second, Some(others))
    }

    pub(super) fn begin_else(&mut self) {
        self.finish_arm();
        let region = self.control.open.last().expect("an open `if`");
        let (marker, (block, others)) = (region.marker, region.second_arm.expect("an `if`"));
        self.b.continue_in(block);
        self.control.mask = region.entry_mask;
        self.control.idle = if region.flow.is_masked() { region.end } else { region.outer_idle };
        if let (Some(others), Some(arm)) = (others, self.analyses.regions.else_marker(marker)) {
            self.enter_arm(marker, arm, others);
        }
    }

    /// Enters the arm that follows the marker `arm`, with a mask that may be empty.
    fn enter_arm(&mut self, marker: Value, arm: Value, mask: llvm::Value<'m>) {
        // Lanes that agree make a branch predictable, and then it is cheaper than any work.
        let is_cheap = match self.analyses.is_coherent(self.function[marker].args[0]) {
            true => self.function.is_cheap_arm(arm, 0),
            false => {
                self.function.is_cheap_arm(arm, MAX_UNGUARDED_COST) || self.is_cheap_in_loop(arm)
            }
        };
        if is_cheap && !self.analyses.shapes.flow(marker).is_split {
            self.control.mask = mask;
        } else {
            self.control.narrow_mask(mask);
        }
    }

    /// Whether the code after a marker in a loop may as well run for no lanes. Its exit must not be a
    /// jump, which would take the empty mask along.
    fn is_cheap_in_loop(&self, marker: Value) -> bool {
        let registers = self.simd.lanes.div_ceil(self.simd.isa.registers.lanes);
        let limit = MAX_UNGUARDED_COST_IN_LOOP.get(registers as usize - 1);
        let target = limit.and_then(|&it| self.function.cheap_exit(marker, it, BLEND_COST_IN_LOOP));
        let flow = target.map(|target| self.analyses.shapes.flow(target));
        self.analyses.regions.is_in_loop(marker)
            && flow.is_some_and(|flow| flow.is_masked() && !flow.is_split)
    }

    /// Whether the lanes that are left after a region are not worth a branch.
    fn goes_on_unguarded(&self, region: Value) -> bool {
        let (inst, end) = (&self.function[region], self.analyses.regions.end(region));
        let is_predictable = inst.op == Op::If && self.analyses.is_coherent(inst.args[0]);
        !is_predictable && !self.analyses.shapes.flow(region).is_split && self.is_cheap_in_loop(end)
    }

    /// Every invocation in the arm or body has exited by now.
    fn finish_arm(&mut self) {
        if self.control.open.last().is_some_and(|region| region.flow.is_split) {
            self.phases.close(&mut self.control);
        }
        self.simd.jump_if_open(self.control.idle);
    }

    pub(super) fn end_region(&mut self) {
        self.finish_arm();
        let (b, region) = (self.b, self.control.open.pop().expect("an open region"));
        b.continue_in(region.end);
        self.control.go_on_with(region.entry_mask, region.outer_idle);
        let arrived = || b.load(region.entry_mask.ty(), region.arrived);
        let is_loop = region.target != region.end;
        if is_loop && region.flow.is_masked() {
            return b.branch(b.is_nonzero(arrived()), region.target, self.control.idle);
        }
        if is_loop || self.analyses.regions.exits(region.marker).is_empty() {
            return b.jump(self.control.idle);
        }
        match (region.flow.is_lossy(), region.flow.is_masked()) {
            (true, true) if !self.goes_on_unguarded(region.marker) => {
                self.control.narrow_mask(arrived())
            }
            (true, _) => self.control.mask = arrived(),
            (false, _) => {}
        }
        region.phis.iter().for_each(|&(phi, spill)| self.define_from(phi, spill));
        if region.owns_phase {
            self.phases.close(&mut self.control);
        }
    }

    pub(super) fn exit(&mut self, exit: Value, target: Value) {
        let (b, args) = (self.b, &self.function[exit].args);
        let region =
            &self.control.open[self.control.open.partition_point(|region| region.marker < target)];
        let (flow, arrived, destination) = (region.flow, region.arrived, region.target);
        let spared = self.analyses.early_writes.spared(exit);
        let (args, phis): (Vec<_>, Vec<_>) = (args.iter().zip(&region.phis).enumerate())
            .filter(|(number, _)| spared.is_none_or(|spared| !spared.contains(number)))
            .map(|(_, (&arg, &phi))| (arg, phi))
            .unzip();
        if !flow.is_masked() {
            self.pass_values(exit, &args, &phis, flow);
            b.store(self.control.mask, arrived);
            return b.jump(destination);
        }

        self.phases.open(&mut self.control);
        // The first to arrive has nobody's values to keep. In a split loop, though, the spills still
        // hold the values of the current iteration.
        let is_loop = |region: Value| self.function[region].op == Op::Loop;
        let is_first = self.analyses.regions.exits(target)[0] == exit
            && spared.is_none()
            && !self.analyses.regions.leaves_loop(exit, target)
            && !(flow.is_split && is_loop(target));
        let usual = if is_first { Write::AllLanes } else { Write::ActiveLanes };
        self.write_phis(exit, args.iter().copied().zip(phis), usual);
        if flow.is_split {
            self.phases.write_own_part(
                arrived,
                b.or(self.phases.read_own_part(arrived), self.control.mask),
            );
            self.phases.note_lost_lanes();
        } else {
            b.store(b.or(b.load(self.control.mask.ty(), arrived), self.control.mask), arrived);
        }
        b.jump(self.control.idle);
    }

    /// Gives a region's phis their values on a jump to it. For a split region, that ends the phase.
    fn pass_values(
        &mut self,
        source: Value,
        args: &[Value],
        phis: &[(Value, Spill<'m>)],
        flow: Flow,
    ) {
        let pairs = args.iter().copied().zip(phis.iter().copied());
        let (own, shared): (Vec<_>, Vec<_>) =
            pairs.partition(|(_, (_, spill))| spill.is_per_subgroup());
        if !own.is_empty() {
            self.phases.open(&mut self.control);
            self.write_phis(
                source,
                own.into_iter().filter(|(arg, (phi, _))| arg != phi),
                Write::AllLanes,
            );
        }
        if flow.is_split {
            self.phases.close(&mut self.control);
        }
        self.write_phis(source, shared.into_iter(), Write::AllLanes);
    }

    /// Reads all the values before it writes any, since they may be each other's phis. `usual` is for
    /// those that are in no web.
    fn write_phis(
        &mut self,
        source: Value,
        pairs: impl Iterator<Item = (Value, (Value, Spill<'m>))>,
        usual: Write,
    ) {
        let mut writes = Vec::new();
        for (arg, (phi, spill)) in pairs {
            let lanes = match self.analyses.webs.write(source, phi).unwrap_or(usual) {
                Write::Nothing => continue,
                Write::ActiveLanes if !self.analyses.is_scalar(phi) => self.control.active_lanes(),
                _ => None,
            };
            writes.push((spill, self.get_like(arg, phi), lanes));
        }
        for (spill, value, lanes) in writes {
            spill.write(self.phases.running_subgroup(), value, lanes);
        }
    }
}
