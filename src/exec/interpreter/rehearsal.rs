//! Runs a workgroup without its effects, and counts the lanes of each step.

use std::time::Instant;

use super::Interpreter;
use super::machine::{Chunk, LANES, Machine};
use super::memory::Place;
use super::registers::Registers;
use crate::exec::Workgroups;
use crate::exec::compile::kernel::Addresses;
use crate::exec::journal::Pause;
use crate::host::room::OutOfMemory;
use crate::ir::{Function, Op, Regions, Space, Value};

/// The clock is read after each so many steps on one chunk, which is about 0.1 ms.
const WORK_PER_READING: usize = 1 << 15;
/// Lanes are in one run while each is at most this many bytes from the last.
const MAX_STRIDE: u64 = 64;
/// A vector with more runs than this is scattered. A workgroup that is four wide has as many.
const MAX_RUNS: usize = 4;

pub struct Rehearsal {
    interpreter: Interpreter,
    /// By step, for the accesses to memory that lanes share.
    places: Vec<Option<Place>>,
    /// How many chunks can run without the others.
    independent_chunks: usize,
}

pub struct Counts {
    pub by_instruction: Vec<Count>,
    /// Whether the workgroup came to its end.
    pub is_whole: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Count {
    /// How many vectors ran it, and how many of their lanes were active.
    pub vectors: u64,
    pub lanes: u64,
    /// How many of those vectors went to memory in many places.
    pub scattered: u64,
}

impl Rehearsal {
    /// A store or a call that `is_left_out` does nothing, and such an atomic only loads. `None` if
    /// `function` cannot be interpreted.
    pub fn new(
        function: &Function,
        has_fma: bool,
        is_left_out: &dyn Fn(Value) -> bool,
    ) -> Option<Self> {
        let interpreter = Interpreter::leaving_out(function, has_fma, is_left_out)?;
        let registers = Registers::new(function, &Regions::new(function), interpreter.chunks)?;
        let mut places = Vec::from_iter(interpreter.steps.iter().map(|_| None));
        for ((value, inst), &step) in function.iter().zip(&interpreter.step_numbers) {
            if let Some((Space::Buffer | Space::Constant | Space::Shared, _)) = inst.op.memory() {
                places[step as usize] = Some(Place::new(function, &registers, value));
            }
        }
        let independent_chunks = match function.iter().any(|(_, inst)| inst.op == Op::Barrier) {
            true => interpreter.chunks,
            false => (function.subgroup_size.unwrap_or(1) as usize).div_ceil(LANES),
        };
        Some(Self { interpreter, places, independent_chunks })
    }

    /// Runs the first workgroup of a row, and gives up soon after `deadline`. With `only_part`, one
    /// subgroup that this number picks stands for all, unless they meet at barriers.
    ///
    /// # Safety
    /// The addresses are what the function was built for, and the memory that they lead to is alive and
    /// has room for this row. The thread is in a `FloatState`.
    pub unsafe fn run(
        &self,
        given: Addresses,
        Workgroups { x, y, z }: Workgroups,
        mut only_part: Option<u32>,
        deadline: Instant,
    ) -> Result<Counts, OutOfMemory> {
        let (first, mut work) = (x.start, 0);
        let mut by_step = vec![Count::default(); self.places.len()];
        let watch = |machine: &mut Machine| {
            if let Some(part) = only_part.take() {
                self.leave_one_part(machine, part);
            }
            by_step[machine.next].add(machine, self.places[machine.next].as_ref());
            work += machine.span().len();
            if work >= WORK_PER_READING {
                work = 0;
                machine.pause_soon();
            }
        };
        let goes_on = |pause: Pause| pause.next == first && Instant::now() < deadline;
        // SAFETY: the function has what it was built for, in memory that is alive.
        let next = unsafe { self.interpreter.run_watched(given, x, [y, z], goes_on, watch) }?;
        let of_step = |&step: &u32| by_step.get(step as usize).copied().unwrap_or_default();
        let by_instruction = self.interpreter.step_numbers.iter().map(of_step).collect();
        Ok(Counts { by_instruction, is_whole: next != first })
    }

    fn leave_one_part(&self, machine: &mut Machine, number: u32) {
        let (mask, size) = (machine.mask, self.independent_chunks);
        let part = number as usize % machine.span().end.div_ceil(size);
        machine.activate(std::array::from_fn(|at| if at / size == part { mask[at] } else { 0 }));
    }
}

impl Count {
    /// The addresses of the first vector stand for those of all.
    fn add(&mut self, machine: &Machine, place: Option<&Place>) {
        let addresses = place.and_then(|place| place.first_addresses(machine));
        let is_scattered = addresses.is_some_and(|it| runs(it) > MAX_RUNS);
        for &mask in machine.mask[machine.span()].iter().filter(|&&mask| mask != 0) {
            self.vectors += 1;
            self.lanes += u64::from(mask.count_ones());
            self.scattered += u64::from(is_scattered);
        }
    }
}

fn runs(addresses: Chunk<u64>) -> usize {
    let mut last = 0;
    let starts_run =
        |&address: &u64| address.abs_diff(std::mem::replace(&mut last, address)) > MAX_STRIDE;
    addresses.into_iter().filter(|&address| address != 0).filter(starts_run).count()
}
