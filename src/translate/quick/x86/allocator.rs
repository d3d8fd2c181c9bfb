//! Decides which values the vector registers hold. When none is free, the value whose next use is
//! furthest goes. All are saved before a jump or a label, so that paths meet without any move.

use super::assembler::Operand;
use super::forms::{VMOVD_STORE, VMOVUPS, VMOVUPS_STORE, VPBROADCASTD};
use super::{Emitter, Memory, TEMPORARIES, address};
use crate::translate::quick::steps::{Label, Register, Step, Width};

/// As the position of a use: there is none.
const NEVER: u32 = u32::MAX;
/// Like `NEVER`, once the last use has been dealt with.
const RELEASED: u32 = u32::MAX - 1;
/// A value that is needed again within this many steps is worth a register.
const SOON: u32 = 24;
const NOT_HELD: u8 = u8::MAX;

/// The value in each vector register.
type Contents = [Register; 32];

pub struct Allocator {
    /// For each operand of each step that is needed, the position of its next use. The last is first.
    later_uses: Vec<u32>,
    /// By register.
    next_use: Vec<u32>,
    holder: Vec<u8>,
    contents: Contents,
    /// These have a bit for each vector register.
    usable: u32,
    occupied: u32,
    /// Those whose value is not in its home.
    unsaved: u32,
    /// Those that the current step needs.
    pinned: u32,
    /// By label: what all the jumps to it so far have in common.
    arrivals: Vec<Option<Box<Contents>>>,
    is_reachable: bool,
    position: u32,
}

impl Allocator {
    pub fn new(steps: &[Step], registers: usize, labels: u32, vector_registers: u32) -> Self {
        let (mut next_use, mut later_uses) =
            (vec![NEVER; registers], Vec::with_capacity(2 * steps.len()));
        for (position, step) in steps.iter().enumerate().rev() {
            if step.result().is_none_or(|result| next_use[result.index()] != NEVER) {
                let first = later_uses.len();
                later_uses.extend(step.operands().map(|operand| next_use[operand.index()]));
                later_uses[first..].reverse();
                step.operands().for_each(|operand| next_use[operand.index()] = position as u32);
            }
        }
        Self {
            later_uses,
            next_use,
            holder: vec![NOT_HELD; registers],
            contents: [Register::NONE; _],
            usable: u32::MAX >> (32 - vector_registers) & u32::MAX << TEMPORARIES.len(),
            occupied: 0,
            unsaved: 0,
            pinned: 0,
            arrivals: vec![None; labels as usize],
            is_reachable: true,
            position: 0,
        }
    }

    /// Returns whether the step is needed.
    pub fn begin_step(&mut self, step: &Step, position: usize) -> bool {
        if step.result().is_some_and(|result| self.next_use[result.index()] == NEVER) {
            return false;
        }
        (self.pinned, self.position) = (0, position as u32);
        for operand in step.operands() {
            self.next_use[operand.index()] = self.later_uses.pop().expect("a use for each operand");
            self.pinned |= self.holder(operand).map_or(0, |held| 1 << held);
        }
        true
    }

    /// Follows a step, for each of its operands. Returns true once, after the last use.
    pub fn end_use(&mut self, operand: Register) -> bool {
        let is_last = self.next_use[operand.index()] == NEVER;
        if is_last {
            self.next_use[operand.index()] = RELEASED;
            self.holder(operand).inspect(|&held| self.vacate(held));
        }
        is_last
    }

    pub fn holder(&self, register: Register) -> Option<u8> {
        Some(self.holder[register.index()]).filter(|&held| held != NOT_HELD)
    }

    pub fn is_unsaved(&self, register: Register) -> bool {
        self.holder(register).is_some_and(|held| self.unsaved >> held & 1 != 0)
    }

    /// Whether no step after the current one uses it.
    pub fn is_dead(&self, register: Register) -> bool {
        self.next_use[register.index()] >= RELEASED
    }

    pub fn is_reachable(&self) -> bool {
        self.is_reachable
    }

    /// All values must have been saved.
    pub fn forget_all(&mut self, is_reachable: bool) {
        members(self.occupied).for_each(|held| self.vacate(held));
        self.is_reachable = is_reachable;
    }

    pub fn leave_for(&mut self, label: Label) {
        let common = self.arrivals[label.0 as usize].get_or_insert_with(|| Box::new(self.contents));
        for (common, own) in common.iter_mut().zip(self.contents) {
            *common = if *common == own { own } else { Register::NONE };
        }
    }

    pub fn arrive(&mut self, label: Label) {
        if self.is_reachable {
            self.leave_for(label);
        }
        let common = self.arrivals[label.0 as usize].take();
        self.forget_all(common.is_some());
        for (held, &register) in (0..).zip(common.iter().flat_map(|common| common.iter())) {
            if register != Register::NONE && !self.is_dead(register) {
                self.occupy(held, register);
            }
        }
    }

    fn occupy(&mut self, held: u8, register: Register) {
        (self.contents[usize::from(held)], self.holder[register.index()]) = (register, held);
        self.occupied |= 1 << held;
        self.pinned |= 1 << held;
    }

    fn vacate(&mut self, held: u8) {
        let register = std::mem::replace(&mut self.contents[usize::from(held)], Register::NONE);
        self.holder[register.index()] = NOT_HELD;
        self.occupied &= !(1 << held);
        self.unsaved &= !(1 << held);
    }

    fn value_in(&self, held: u8) -> Register {
        self.contents[usize::from(held)]
    }
}

/// The numbers of the bits that are set.
fn members(mut bits: u32) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as u8);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

impl Emitter {
    /// The vector register that holds an operand.
    pub(super) fn held(&mut self, register: Register) -> u8 {
        self.allocator.holder(register).unwrap_or_else(|| {
            let held = self.vacant();
            self.copy_to(held, register);
            self.allocator.occupy(held, register);
            held
        })
    }

    /// The last operand of an instruction, which may be in memory.
    pub(super) fn operand(&mut self, register: Register) -> Operand {
        let allocator = &self.allocator;
        let is_needed_soon = allocator.next_use[register.index()] < allocator.position + SOON;
        match self.width(register) {
            _ if allocator.holder(register).is_some() || is_needed_soon => {
                self.held(register).into()
            }
            Width::Vector => Operand::Memory(self.home(register)),
            _ if self.has_avx512() => Operand::Broadcast(self.home(register)),
            _ => self.held(register).into(),
        }
    }

    pub(super) fn copy_to(&mut self, to: u8, register: Register) {
        let (form, from) = match (self.allocator.holder(register), self.width(register)) {
            (Some(held), _) => (VMOVUPS, Operand::Register(held)),
            (None, Width::Vector) => (VMOVUPS, self.home(register).into()),
            (None, _) => (VPBROADCASTD, self.home(register).into()),
        };
        self.asm.vector(form, self.bytes, to, 0, from);
    }

    /// The vector register for a step's result. It may be that of an operand which is not needed
    /// later, so it is to be written last.
    pub(super) fn define(&mut self, result: Register) -> u8 {
        let allocator = &mut self.allocator;
        for held in members(allocator.pinned & allocator.occupied) {
            if allocator.is_dead(allocator.value_in(held)) {
                allocator.vacate(held);
            }
        }
        let held = self.vacant();
        self.define_in(held, result)
    }

    /// The same for an instruction that overwrites an operand: it holds that operand.
    pub(super) fn define_over(&mut self, result: Register, operand: Register) -> u8 {
        if let Some(held) =
            self.allocator.holder(operand).filter(|_| self.allocator.is_dead(operand))
        {
            self.allocator.vacate(held);
            return self.define_in(held, result);
        }
        let held = self.vacant();
        self.copy_to(held, operand);
        self.define_in(held, result)
    }

    fn define_in(&mut self, held: u8, result: Register) -> u8 {
        self.allocator.occupy(held, result);
        self.allocator.unsaved |= 1 << held;
        held
    }

    /// Memory that holds an operand.
    pub(super) fn home(&mut self, register: Register) -> Memory {
        self.allocator.holder(register).inspect(|&held| self.save(held));
        address(self.homes.of(register))
    }

    /// Saves what later steps need. It leaves the flags as they are.
    pub(super) fn save_all(&mut self) {
        for held in members(self.allocator.unsaved) {
            if !self.allocator.is_dead(self.allocator.value_in(held)) {
                self.save(held);
            }
        }
    }

    fn save(&mut self, held: u8) {
        if self.allocator.unsaved >> held & 1 != 0 {
            self.allocator.unsaved &= !(1 << held);
            let home = self.homes.of(self.allocator.value_in(held));
            self.store_held(held, address(home), home.width);
        }
    }

    pub(super) fn store_held(&mut self, held: u8, to: Memory, width: Width) {
        match width {
            Width::Vector => self.asm.vector(VMOVUPS_STORE, self.bytes, held, 0, to),
            _ => self.asm.vector(VMOVD_STORE, 16, held, 0, to),
        }
    }

    fn vacant(&mut self) -> u8 {
        let allocator = &self.allocator;
        members(allocator.usable & !allocator.occupied).next().unwrap_or_else(|| {
            let allocator = &self.allocator;
            let next_use = |&held: &u8| allocator.next_use[allocator.value_in(held).index()];
            let others = members(allocator.occupied & !allocator.pinned);
            let furthest = others.max_by_key(next_use).expect("a step has few operands");
            self.save(furthest);
            self.allocator.vacate(furthest);
            furthest
        })
    }
}
