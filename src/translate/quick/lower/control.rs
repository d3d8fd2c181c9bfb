//! Regions and exits. Where lanes stay together these are plain jumps. Where they part, an exit
//! leaves its lanes and their values in slots, and the region's end goes on with all that arrived.

use smallvec::SmallVec;

use super::phis::{Phis, Slots};
use super::requests::FINISH;
use super::writer::{Word, Writer};
use super::{Lowering, part};
use crate::ir::analysis::Flow;
use crate::ir::{Op, Value};
use crate::translate::quick::protocol::Request;
use crate::translate::quick::steps::{Label, Slot, Step};

/// An arm that costs no more than this runs even for no lanes: that beats a mispredicted branch.
const MAX_UNGUARDED_COST: u32 = 16;

/// A boolean for each part.
pub type Mask<'w> = SmallVec<[Word<'w>; 4]>;

pub struct Control<'w> {
    /// The active lanes. It is never empty where anything but arithmetic runs.
    pub mask: Mask<'w>,
    /// Where to go when the mask becomes empty.
    pub idle: Label,
    /// Innermost last.
    open: Vec<OpenRegion<'w>>,
}

struct OpenRegion<'w> {
    marker: Value,
    flow: Flow,
    entry_mask: Mask<'w>,
    outer_idle: Label,
    /// Where a jump to it goes: the head of a loop, and otherwise `end`.
    target: Label,
    end: Label,
    arrivals: Arrivals<'w>,
    phis: Phis,
    /// Where an `if` goes on to its second arm, with the mask there if it diverges.
    second_arm: Option<(Label, Option<Mask<'w>>)>,
    frame_mark: u32,
}

/// The lanes that exit to a region.
enum Arrivals<'w> {
    /// They are known as it is entered.
    Known(Mask<'w>),
    Gathered(Slots),
}

impl Control<'_> {
    pub fn new(w: &Writer) -> Self {
        Self { mask: Mask::new(), idle: w.label(), open: Vec::new() }
    }
}

impl<'w> Lowering<'w> {
    pub(super) fn begin_region(&mut self, marker: Value) {
        let (w, inst, flow) = (self.w, &self.function[marker], self.shapes.flow(marker));
        let frame_mark = self.frame.mark();
        let phis = match inst.op {
            Op::Routine => Phis::new(),
            _ => self.new_phis(self.regions.phi_marker(self.function, marker)),
        };
        let arms = (inst.op == Op::If && !self.is_uniform(inst.args[0])).then(|| self.arms(marker));
        let arrivals = match self.known_arrivals(marker, arms.as_ref()) {
            Some(mask) => Arrivals::Known(mask),
            None => Arrivals::Gathered(self.new_mask_slots()),
        };
        let (end, entry_mask) = (w.label(), self.control.mask.clone());
        let mut region = OpenRegion {
            marker,
            flow,
            entry_mask,
            outer_idle: self.control.idle,
            target: if inst.op == Op::Loop { w.label() } else { end },
            end,
            arrivals,
            phis,
            second_arm: None,
            frame_mark,
        };
        if inst.op == Op::Loop {
            self.pass_on(&inst.args, &region);
            w.push(Step::BeginLoop(region.target));
            self.spend(marker);
            self.take_over(&region);
        }
        if flow.is_masked() {
            region.arrivals.slots().iter().for_each(|&slot| w.write(slot, w.word(0)));
            self.control.idle = end;
        }
        if inst.op == Op::If {
            region.second_arm = Some(self.begin_first_arm(marker, arms));
        }
        self.control.open.push(region);
    }

    /// The lanes that take each arm of an `if`.
    fn arms(&self, marker: Value) -> [Mask<'w>; 2] {
        let condition = self.get(self.function[marker].args[0]);
        let pairs = || {
            self.control.mask.iter().enumerate().map(|(at, &it)| (it, part(&condition, at).word()))
        };
        [
            pairs().map(|(active, holds)| active & holds).collect(),
            pairs().map(|(active, holds)| active.without(holds)).collect(),
        ]
    }

    /// They are all who enter, if none is lost on the way. In `if (c) break;` they are one arm's.
    fn known_arrivals(&self, marker: Value, arms: Option<&[Mask<'w>; 2]>) -> Option<Mask<'w>> {
        let flow = self.shapes.flow(marker);
        if let (Some(arms), &[exit]) = (arms, self.regions.exits(marker)) {
            let starts = [marker, self.regions.else_marker(marker)?];
            let arm = starts.iter().position(|start| start.index() + 1 == exit.index());
            return arm.map(|arm| arms[arm].clone());
        }
        // A loop needs them to know whether it goes on, and a subgroup whether it is still there.
        let is_needed = flow.is_masked() && (self.function[marker].op == Op::Loop || flow.is_split);
        (!flow.is_lossy() && !is_needed).then(|| self.control.mask.clone())
    }

    fn begin_first_arm(
        &mut self,
        marker: Value,
        arms: Option<[Mask<'w>; 2]>,
    ) -> (Label, Option<Mask<'w>>) {
        let second = self.w.label();
        let Some([taken, others]) = arms else {
            let condition = self.get_uniform(self.function[marker].args[0]).register;
            self.w.push(Step::Branch { condition, if_any: false, to: second });
            return (second, None);
        };
        self.control.idle = second;
        self.enter_arm(marker, marker, taken);
        (second, Some(others))
    }

    pub(super) fn begin_else(&mut self) {
        self.w.push(Step::Jump(self.control.idle));
        let region = self.control.open.last_mut().expect("an open `if`");
        let (label, others) = region.second_arm.take().expect("an `if`");
        let (marker, flow) = (region.marker, region.flow);
        self.control.mask = region.entry_mask.clone();
        self.control.idle = if flow.is_masked() { region.end } else { region.outer_idle };
        self.w.push(Step::Label(label));
        self.keep_in_step(flow);
        if let (Some(others), Some(arm)) = (others, self.regions.else_marker(marker)) {
            self.enter_arm(marker, arm, others);
        }
    }

    /// Enters the arm that follows the marker `arm`, with a mask that may be empty.
    fn enter_arm(&mut self, marker: Value, arm: Value, mask: Mask<'w>) {
        self.control.mask = mask;
        let is_cheap = self.function.is_cheap_arm(arm, MAX_UNGUARDED_COST);
        if self.shapes.flow(marker).is_split || !is_cheap {
            self.leave_if_idle();
        }
    }

    fn leave_if_idle(&self) {
        self.branch(&self.control.mask, false, self.control.idle);
    }

    fn branch(&self, mask: &[Word<'w>], if_any: bool, to: Label) {
        let any = mask.iter().copied().reduce(|any, part| any | part).expect("a part");
        self.w.push(Step::Branch { condition: any.register, if_any, to });
    }

    pub(super) fn end_region(&mut self) {
        let (w, region) = (self.w, self.control.open.pop().expect("an open region"));
        w.push(Step::Jump(self.control.idle));
        w.push(Step::Label(region.end));
        self.control.idle = region.outer_idle;
        if region.marker != Value::ROOT {
            self.keep_in_step(region.flow);
        }
        if region.target != region.end {
            if region.flow.is_masked() {
                self.branch(&self.arrived(&region), true, region.target);
            }
            w.push(Step::EndLoop);
            w.push(Step::Jump(self.control.idle));
        } else if self.regions.exits(region.marker).is_empty() {
            w.push(Step::Jump(self.control.idle));
        } else {
            self.take_over(&region);
            if region.flow.is_masked() && (region.flow.is_lossy() || region.flow.is_split) {
                self.leave_if_idle();
            }
        }
        self.frame.release(region.frame_mark);
    }

    pub(super) fn end_subgroup(&mut self) {
        self.w.push(Step::Label(self.control.idle));
        self.w.push(Step::Ask(FINISH));
    }

    pub(super) fn exit(&mut self, exit: Value, target: Value) {
        let (w, args) = (self.w, &self.function[exit].args);
        let region = &self.control.open[self.control.open.partition_point(|it| it.marker < target)];
        if !region.flow.is_masked() {
            self.pass_on(args, region);
            return w.push(Step::Jump(region.target));
        }
        // The first to arrive has nobody's values to keep.
        let is_first =
            self.regions.exits(target)[0] == exit && !self.regions.leaves_loop(exit, target);
        if is_first {
            self.pass_on(args, region);
        } else {
            self.write_phis(args, &region.phis, Some(&self.control.mask));
            for (&slot, &active) in region.arrivals.slots().iter().zip(&self.control.mask) {
                w.write(slot, w.read(slot) | active);
            }
        }
        w.push(Step::Jump(self.control.idle));
    }

    pub(super) fn barrier(&mut self) {
        if self.function.invocations > self.options.lanes {
            self.ask(Request::Barrier);
        }
    }

    /// Where subgroups part around a barrier, those that are ahead wait as they would in lockstep.
    fn keep_in_step(&mut self, flow: Flow) {
        if flow.is_split && flow.is_masked() {
            self.ask(Request::Barrier);
        }
    }

    /// Makes the active lanes, with these values, the only ones that have come to a region.
    fn pass_on(&self, args: &[Value], region: &OpenRegion) {
        self.write_phis(args, &region.phis, None);
        self.write_mask(region.arrivals.slots());
    }

    /// Goes on with the lanes that have come to a region, and their values.
    fn take_over(&mut self, region: &OpenRegion<'w>) {
        self.control.mask = self.arrived(region);
        self.read_phis(&region.phis);
    }

    fn arrived(&self, region: &OpenRegion<'w>) -> Mask<'w> {
        match &region.arrivals {
            Arrivals::Known(mask) => mask.clone(),
            Arrivals::Gathered(slots) => self.read_mask(slots),
        }
    }
}

impl Arrivals<'_> {
    fn slots(&self) -> &[Slot] {
        if let Self::Gathered(slots) = self { slots } else { &[] }
    }
}
