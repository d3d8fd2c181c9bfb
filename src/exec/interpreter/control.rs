//! Steps for regions and exits. Lanes that exit wait at their region until no others are inside.

use std::array;

use super::machine::{Machine, Mask, Waiting};
use super::registers::Register;
use super::{Step, Writer, step};
use crate::ir::{Function, Op, Regions, Value};

/// The registers that an exit fills, each with the one that it takes from.
type Moves = Box<[(Register, Register)]>;

const NO_LANES: Mask = [0; _];

impl Writer<'_> {
    pub(super) fn begin_region(&mut self, marker: Value) -> Step {
        let place = self.waiting_place(marker);
        self.open.push(marker);
        let Some(else_marker) = self.regions.else_marker(marker) else {
            let is_loop = self.function[marker].op == Op::Loop;
            let phis = self.function.phis(marker).filter(|_| is_loop);
            let moves = self.moves(phis.map(|phi| self.registers.of(phi)), marker);
            return step(
                #[inline(always)]
                move |machine| {
                    machine.waiting[place].arrived = NO_LANES;
                    copy(machine, &moves);
                },
            );
        };
        let ([condition], second_arm) = (self.operands(marker), self.number(else_marker));
        step(
            #[inline(always)]
            move |machine| {
                let (mask, mut taken) = (machine.mask, NO_LANES);
                for chunk in machine.span() {
                    taken[chunk] = machine.holds(condition, chunk);
                }
                machine.waiting[place].arrived = NO_LANES;
                machine.waiting[place].other_arm = array::from_fn(|at| mask[at] & !taken[at]);
                if !machine.activate(taken) {
                    machine.next = second_arm;
                }
            },
        )
    }

    pub(super) fn begin_else(&mut self) -> Step {
        let marker = *self.open.last().expect("an open `if`");
        let (place, end) = (self.waiting_place(marker), self.number(self.regions.end(marker)));
        step(
            #[inline(always)]
            move |machine| {
                if !machine.activate(machine.waiting[place].other_arm) {
                    machine.next = end;
                }
            },
        )
    }

    /// Only a marker follows an exit, and that sets the mask.
    pub(super) fn exit(&mut self, exit: Value, target: Value) -> Step {
        let place = self.waiting_place(target);
        let is_loop = self.function[target].op == Op::Loop;
        let register =
            |phi| if is_loop { self.registers.staged(phi) } else { self.registers.of(phi) };
        let phis = self.function.phis(self.regions.phi_marker(self.function, target));
        let moves = self.moves(phis.map(register), exit);
        step(
            #[inline(always)]
            move |machine| {
                let (mask, arrived) = (machine.mask, machine.waiting[place].arrived);
                machine.waiting[place].arrived = array::from_fn(|at| arrived[at] | mask[at]);
                // The first to arrive keep values that are the same in all lanes so.
                if arrived[..machine.chunks].iter().all(|&lanes| lanes == 0) {
                    return copy(machine, &moves);
                }
                for &(to, from) in &moves {
                    match to.is_wide {
                        true => machine.merge::<u64>(to, from),
                        false => machine.merge::<u32>(to, from),
                    }
                }
            },
        )
    }

    pub(super) fn end_region(&mut self) -> Step {
        let marker = self.open.pop().expect("an open region");
        let place = self.waiting_place(marker);
        if self.function[marker].op == Op::Routine {
            return Box::new(move |machine| {
                machine.activate(machine.waiting[place].other_arm);
                machine.next = machine.waiting[place].caller;
            });
        }
        // With no lane left, the next thing to do is the marker that ends the arm around it.
        let idle = self.open.last().map_or(usize::MAX, |&outer| {
            let second_arm = self.regions.else_marker(outer).filter(|&at| marker < at);
            self.number(second_arm.unwrap_or(self.regions.end(outer)))
        });
        let body = (self.function[marker].op == Op::Loop).then(|| self.number(marker) + 1);
        let phis = self.function.phis(marker).filter(|_| body.is_some());
        let moves: Moves =
            phis.map(|phi| (self.registers.of(phi), self.registers.staged(phi))).collect();
        step(
            #[inline(always)]
            move |machine| {
                if !machine.activate(machine.waiting[place].arrived) {
                    machine.next = idle;
                } else if let Some(body) = body {
                    machine.waiting[place].arrived = NO_LANES;
                    copy(machine, &moves);
                    machine.repeat_from(body);
                }
            },
        )
    }

    pub(super) fn skip_routine(&mut self, marker: Value) -> Step {
        self.open.push(marker);
        let after = self.number(self.regions.end(marker)) + 1;
        Box::new(move |machine| machine.next = after)
    }

    pub(super) fn invoke(&self, invoke: Value, routine: Value) -> Step {
        let moves = self.moves(self.function.phis(routine).map(|it| self.registers.of(it)), invoke);
        let (place, body) = (self.waiting_place(routine), self.number(routine) + 1);
        step(
            #[inline(always)]
            move |machine| {
                machine.waiting[place] =
                    Waiting { arrived: NO_LANES, other_arm: machine.mask, caller: machine.next };
                copy(machine, &moves);
                // Calls that multiply can run for as long as a loop.
                machine.repeat_from(body);
            },
        )
    }

    fn waiting_place(&self, region: Value) -> usize {
        self.places[region.index()] as usize
    }

    fn moves(&self, targets: impl Iterator<Item = Register>, source: Value) -> Moves {
        targets.zip(self.function[source].args.iter().map(|&arg| self.registers.of(arg))).collect()
    }

    fn number(&self, marker: Value) -> usize {
        self.numbers[marker.index()] as usize
    }
}

/// Numbers the regions so that those which may be open at once differ: by their depth, and each
/// routine after its callers.
pub(super) fn waiting_places(function: &Function, regions: &Regions) -> Vec<u32> {
    let (mut places, mut last) = (vec![0; function.instructions.len()], 0);
    for marker in regions.callers_first().skip(1).filter(|&it| function[it].op.opens_region()) {
        let is_routine = function[marker].op == Op::Routine;
        let place = 1 + if is_routine { last } else { places[regions.parent(marker).index()] };
        (places[marker.index()], last) = (place, last.max(place));
    }
    places
}

#[inline(always)]
fn copy(machine: &mut Machine, moves: &Moves) {
    for &(to, from) in moves {
        machine.copy(to, from);
    }
}
