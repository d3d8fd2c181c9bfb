//! Where each value is, and how to get it as a scalar or a vector, also from an earlier phase.
//!
//! A uniform value is a scalar. So is a linear value with one base: the scalar is its lane 0.

use super::Emitter;
use crate::ir::analysis::{Scope, Shape, Shapes};
use crate::ir::{Function, Op, Type, Value};
use crate::llvm_wrap as llvm;

/// A value that takes no more than this to recompute is not saved across a barrier.
const MAX_RECOMPUTE_COST: u32 = 6;

pub(super) struct Definitions<'m> {
    places: Vec<Option<Place<'m>>>,
    recompute_cost: Vec<u32>,
}

#[derive(Clone, Copy)]
enum Place<'m> {
    /// Made between phases, so every later phase can use it.
    Outside(llvm::Value<'m>),
    /// Made in this phase and block; `saved` once another phase has needed it.
    Phase { value: llvm::Value<'m>, phase: u32, block: llvm::Block<'m>, saved: Option<Slot<'m>> },
    /// Cheap, and not yet needed by any phase.
    Deferred,
    /// Computed by its one user, which may well be the rare path of an access.
    AtUse,
    /// A phi of a split region.
    Slot(Slot<'m>),
}

/// Memory for one value.
#[derive(Clone, Copy)]
pub(super) struct Slot<'m> {
    /// The value's type, and the type that is stored.
    types: [llvm::Type<'m>; 2],
    home: Home<'m>,
}

#[derive(Clone, Copy)]
enum Home<'m> {
    /// LLVM turns these into registers.
    Stack(llvm::Value<'m>),
    /// An array in scratch memory, with an element for each subgroup.
    PerSubgroup(u64),
}

impl Slot<'_> {
    pub fn is_per_subgroup(self) -> bool {
        matches!(self.home, Home::PerSubgroup(_))
    }
}

impl Definitions<'_> {
    pub fn new(function: &Function, shapes: &Shapes) -> Self {
        let mut recompute_cost: Vec<u32> = Vec::with_capacity(function.instructions.len());
        for (value, inst) in function.iter() {
            let operands = inst.args.iter().map(|arg| recompute_cost[arg.index()]);
            recompute_cost.push(match inst.op {
                _ if is_shared(shapes.of(value)) => 0,
                Op::Load(_) => u32::MAX,
                op if op.is_pure() => operands.fold(op.cost().max(1), u32::saturating_add),
                _ => u32::MAX,
            });
        }
        Self { places: vec![None; function.instructions.len()], recompute_cost }
    }
}

/// Whether all subgroups of a workgroup have the same value.
pub(super) fn is_shared(shape: Shape) -> bool {
    matches!(shape, Shape::Uniform(Scope::Dispatch | Scope::Workgroup))
}

impl<'m> Emitter<'m> {
    pub(super) fn define(&mut self, value: Value, result: llvm::Value<'m>) {
        let place = match self.phase_number() {
            Some(phase) => {
                Place::Phase { value: result, phase, block: self.b.block(), saved: None }
            }
            None => Place::Outside(result),
        };
        self.definitions.places[value.index()] = Some(place);
    }

    pub(super) fn define_outside(&mut self, value: Value, result: llvm::Value<'m>) {
        self.definitions.places[value.index()] = Some(Place::Outside(result));
    }

    pub(super) fn defer(&mut self, value: Value) {
        self.definitions.places[value.index()] = Some(Place::Deferred);
    }

    pub(super) fn leave_to_user(&mut self, value: Value) {
        self.definitions.places[value.index()] = Some(Place::AtUse);
    }

    /// Whether each phase that needs a value computes it for itself.
    pub(super) fn is_cheap(&self, value: Value) -> bool {
        !is_shared(self.shapes.of(value))
            && self.definitions.recompute_cost[value.index()] <= MAX_RECOMPUTE_COST
    }

    /// Gives a phi the contents of its slot: at once, or for a subgroup's slot, where it is used.
    pub(super) fn define_from(&mut self, phi: Value, slot: Slot<'m>) {
        match slot.is_per_subgroup() {
            true => self.definitions.places[phi.index()] = Some(Place::Slot(slot)),
            false => self.define(phi, self.read(slot)),
        }
    }

    pub(super) fn is_outside(&self, value: Value) -> bool {
        self.function.constant(value).is_some()
            || matches!(self.definitions.places[value.index()], Some(Place::Outside(_)))
    }

    pub(super) fn is_uniform(&self, value: Value) -> bool {
        matches!(self.shapes.of(value), Shape::Uniform(_))
    }

    /// Whether it is held as a scalar.
    pub(super) fn is_scalar(&self, value: Value) -> bool {
        self.shapes.offsets(value).is_some_and(|(_, run)| run == self.lanes)
    }

    /// The value as it is held.
    pub(super) fn get(&mut self, value: Value) -> llvm::Value<'m> {
        let known = self.shapes.known_base(value).map(u64::from);
        if let Some(bits) = self.function.constant(value).or(known) {
            return self.scalar_type(self.function[value].ty).constant(bits);
        }
        match self.definitions.places[value.index()].expect("defined before it is used") {
            Place::Outside(result) => result,
            Place::AtUse => self.compute(value),
            Place::Phase { value, phase, .. } if Some(phase) == self.phase_number() => value,
            Place::Slot(slot) | Place::Phase { saved: Some(slot), .. } => self.read(slot),
            Place::Phase { value: result, phase, block, saved: None } if !self.is_cheap(value) => {
                let slot = self.new_slot(value, !is_shared(self.shapes.of(value)));
                self.inside(block, |this| this.write_in_phase(slot, result, phase));
                let place = Place::Phase { value: result, phase, block, saved: Some(slot) };
                self.definitions.places[value.index()] = Some(place);
                self.read(slot)
            }
            Place::Phase { .. } | Place::Deferred => self.inside(self.phase_prologue(), |this| {
                let result = this.compute(value);
                this.define(value, result);
                result
            }),
        }
    }

    /// The value in every lane.
    pub(super) fn vector(&mut self, value: Value) -> llvm::Value<'m> {
        let held = self.get(value);
        if !self.is_scalar(value) {
            return held;
        }
        let base = self.b.splat(held, self.lanes);
        match self.shapes.offsets(value) {
            Some((offsets, _)) if !self.is_uniform(value) => {
                self.b.add(base, held.ty().constants(offsets.iter().map(|&offset| offset.into())))
            }
            _ => base,
        }
    }

    /// `value`, held the way that `like` is.
    pub(super) fn get_like(&mut self, value: Value, like: Value) -> llvm::Value<'m> {
        if self.is_scalar(like) { self.get(value) } else { self.vector(value) }
    }

    pub(super) fn new_slot(&mut self, value: Value, per_subgroup: bool) -> Slot<'m> {
        let scalar = self.scalar_type(self.function[value].ty);
        let held = if self.is_scalar(value) { scalar } else { scalar.vector(self.lanes) };
        // Without mask registers, LLVM would pack a vector of booleans into bytes and back.
        let widen = self.function[value].ty == Type::Bool && !self.isa.avx512;
        let stored = if widen { held.with_int(32) } else { held };
        let bytes = u64::from(stored.bytes() * self.subgroup_count());
        let home = match per_subgroup {
            true => Home::PerSubgroup(self.reserve_scratch(bytes)),
            false => Home::Stack(self.b.alloca(stored)),
        };
        Slot { types: [held, stored], home }
    }

    /// Makes sure that no lane of a slot is LLVM's `undef`, which could defeat a bounds check.
    pub(super) fn clear(&self, slot: Slot<'m>) {
        if let Home::Stack(pointer) = slot.home {
            self.b.store(slot.types[1].zero(), pointer);
        }
    }

    pub(super) fn read(&self, slot: Slot<'m>) -> llvm::Value<'m> {
        let stored = self.read_stored(slot);
        if slot.types[0] == slot.types[1] { stored } else { self.b.slt(stored, stored.like(0)) }
    }

    /// Writes the lanes that are set in `lanes`, or all of them.
    pub(super) fn write(
        &self,
        slot: Slot<'m>,
        value: llvm::Value<'m>,
        lanes: Option<llvm::Value<'m>>,
    ) {
        let mut stored = self.to_stored(slot, value);
        if let Some(lanes) = lanes.filter(|_| stored.ty().lanes().is_some()) {
            stored = self.b.select(lanes, stored, self.read_stored(slot));
        }
        self.b.store(stored, self.slot_pointer(slot, self.phase_number()));
    }

    fn write_in_phase(&self, slot: Slot<'m>, value: llvm::Value<'m>, phase: u32) {
        self.b.store(self.to_stored(slot, value), self.slot_pointer(slot, Some(phase)));
    }

    fn read_stored(&self, slot: Slot<'m>) -> llvm::Value<'m> {
        self.b.load(slot.types[1], self.slot_pointer(slot, self.phase_number()))
    }

    fn to_stored(&self, slot: Slot<'m>, value: llvm::Value<'m>) -> llvm::Value<'m> {
        if slot.types[0] == slot.types[1] { value } else { self.b.resize(value, 32, true) }
    }

    fn slot_pointer(&self, slot: Slot<'m>, phase: Option<u32>) -> llvm::Value<'m> {
        match slot.home {
            Home::Stack(pointer) => pointer,
            Home::PerSubgroup(offset) => {
                let subgroup = self.subgroup_in(phase.expect("in a phase"));
                self.scratch_element(offset, slot.types[1].bytes().into(), subgroup)
            }
        }
    }

    /// The address of element `index` of an array in scratch memory.
    pub(super) fn scratch_element(
        &self,
        offset: u64,
        stride: u64,
        index: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        let b = self.b;
        b.offset(b.offset(b.parameter(1), b.mul(index, b.u64(stride))), b.u64(offset))
    }
}
