//! Routines. None is active twice, so each has slots of its own for its parameters and its way back.

use rustc_hash::FxHashMap;

use super::Lowering;
use super::control::Mask;
use super::phis::{Phis, Slots};
use crate::ir::Value;
use crate::translate::quick::steps::{Label, Slot, Step, Width};

#[derive(Default)]
pub struct Routines<'w> {
    by_marker: FxHashMap<Value, Routine>,
    open: Option<OpenRoutine<'w>>,
}

struct Routine {
    entry: Label,
    parameters: Phis,
    mask: Slots,
    way_back: Slot,
}

/// What the code around a routine goes on with.
struct OpenRoutine<'w> {
    after: Label,
    mask: Mask<'w>,
    idle: Label,
    way_back: Slot,
}

impl Lowering<'_> {
    pub(super) fn begin_routine(&mut self, marker: Value) {
        let (w, way_back) = (self.w, self.frame.slot(Width::Long));
        let (parameters, mask) = (self.new_phis(marker), self.new_mask_slots());
        let (entry, after) = (w.label(), w.label());
        w.push(Step::Jump(after));
        w.push(Step::BeginRoutine(entry));
        self.spend(marker);
        self.read_phis(&parameters);
        let own_mask = self.read_mask(&mask);
        self.routines.open = Some(OpenRoutine {
            after,
            mask: std::mem::replace(&mut self.control.mask, own_mask),
            idle: std::mem::replace(&mut self.control.idle, w.label()),
            way_back,
        });
        self.routines.by_marker.insert(marker, Routine { entry, parameters, mask, way_back });
        self.begin_region(marker);
    }

    pub(super) fn end_routine(&mut self) {
        let OpenRoutine { after, mask, idle, way_back } = self.routines.open.take().expect("begun");
        self.end_region();
        self.w.push(Step::Label(self.control.idle));
        self.w.push(Step::EndRoutine(way_back));
        self.w.push(Step::Label(after));
        (self.control.mask, self.control.idle) = (mask, idle);
        self.frame.keep_all();
    }

    pub(super) fn invoke(&self, invoke: Value, routine: Value) {
        let Routine { entry, parameters, mask, way_back } = &self.routines.by_marker[&routine];
        self.write_phis(&self.function[invoke].args, parameters, None);
        self.write_mask(mask);
        self.w.push(Step::Invoke(*entry, *way_back));
    }
}
