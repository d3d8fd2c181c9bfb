//! The state of one thread's interpreter: registers, masks and the next step.
//!
//! A register knows at run time whether its lanes differ. If not, only its first chunk is kept, and
//! an operation on such registers does one chunk's work.

use std::array;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::registers::Register;
use crate::exec::journal::Journal;
use crate::host::room::OutOfMemory;

/// The invocations of one chunk.
pub const LANES: usize = 16;
pub const MAX_INVOCATIONS: usize = 1024;
/// Loops pause after this many steps on one chunk, which is about a millisecond.
const FUEL: isize = 1 << 18;

pub type Chunk<T> = [T; LANES];

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct RegisterRow(Chunk<u32>);

// SAFETY: it is sixteen integers, with no padding.
unsafe impl Zeroable for RegisterRow {}
// SAFETY: it is sixteen integers, with no padding, so any bits are valid.
unsafe impl Pod for RegisterRow {}

/// A bit for each invocation, by chunk.
pub type Mask = [u16; MAX_INVOCATIONS / LANES];

/// The lanes of an open region that are not running.
#[derive(Clone, Copy)]
pub struct Waiting {
    /// Those that have exited to it.
    pub arrived: Mask,
    /// Those that will take its second arm. For a routine, those that have invoked it.
    pub other_arm: Mask,
    /// For a routine, the step to return to.
    pub caller: usize,
}

pub struct Machine {
    rows: Vec<RegisterRow>,
    /// By a register's first row.
    varies: Vec<bool>,
    pub chunks: usize,
    /// The active lanes. It is never empty in a step that computes.
    pub mask: Mask,
    /// From the first chunk that has an active lane to the last.
    span: Range<usize>,
    /// Regions that are never open at once share an element.
    pub waiting: Vec<Waiting>,
    pub next: usize,
    fuel: isize,
    /// The step to go on from.
    paused_at: Option<usize>,
    pub journal: Journal,
    pub context: *const u8,
}

impl Machine {
    pub fn bytes(rows: usize, depth: usize) -> u64 {
        (rows * size_of::<RegisterRow>() + depth * size_of::<Waiting>()) as u64
    }

    /// # Safety
    /// The steps that it is given access the spans that their registers hold, and call the callee
    /// in `context`. All of those must be alive.
    pub unsafe fn new(
        rows: usize,
        depth: usize,
        chunks: usize,
        context: *const u8,
    ) -> Result<Self, OutOfMemory> {
        fn filled<T: Clone>(count: usize, element: T) -> Result<Vec<T>, OutOfMemory> {
            let mut list = Vec::new();
            let bytes = (count * size_of::<T>()) as u64;
            list.try_reserve_exact(count).map_err(|_| OutOfMemory(bytes))?;
            list.resize(count, element);
            Ok(list)
        }
        Ok(Self {
            rows: filled(rows, RegisterRow::zeroed())?,
            varies: filled(rows, false)?,
            chunks,
            mask: [0; _],
            span: 0..0,
            waiting: filled(depth, Waiting { arrived: [0; _], other_arm: [0; _], caller: 0 })?,
            next: 0,
            fuel: 0,
            paused_at: None,
            journal: Journal::default(),
            context,
        })
    }

    /// Makes ready for a workgroup.
    pub fn start(&mut self, invocations: usize, may_undo: bool) {
        let lanes = |chunk: usize| invocations.saturating_sub(chunk * LANES).min(LANES);
        self.activate(array::from_fn(|chunk| ((1u32 << lanes(chunk)) - 1) as u16));
        (self.next, self.fuel) = (0, FUEL);
        self.journal.reset(may_undo);
    }

    /// Sets the mask. Returns whether any lane is active.
    #[inline(always)]
    pub fn activate(&mut self, mask: Mask) -> bool {
        self.mask = mask;
        let used = &self.mask[..self.chunks];
        let Some(first) = used.iter().position(|&lanes| lanes != 0) else { return false };
        self.span = first..1 + used.iter().rposition(|&lanes| lanes != 0).unwrap_or(first);
        true
    }

    #[inline(always)]
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// Goes back to an earlier step, or pauses if the workgroup has done that, or stored, a lot.
    #[inline(always)]
    pub fn repeat_from(&mut self, step: usize) {
        self.fuel -= ((self.next - step) * self.span.len()) as isize;
        self.next = step;
        if self.fuel < 0 || self.journal.is_full() {
            (self.paused_at, self.next) = (Some(step), usize::MAX);
        }
    }

    /// Has it pause at the next step that goes back.
    pub fn pause_soon(&mut self) {
        self.fuel = -1;
    }

    /// Returns whether it had paused rather than finished.
    pub fn resume(&mut self) -> bool {
        self.fuel = FUEL;
        self.paused_at.take().inspect(|&step| self.next = step).is_some()
    }

    #[inline(always)]
    pub fn varies(&self, register: Register) -> bool {
        self.varies[register.row as usize]
    }

    /// `T` is as wide as the register's lanes.
    #[inline(always)]
    pub fn get<T: Pod>(&self, register: Register, chunk: usize) -> Chunk<T> {
        let rows = rows_of::<T>(register, if self.varies(register) { chunk } else { 0 });
        *bytemuck::must_cast_slice(&self.rows[rows]).first_chunk().expect("a whole chunk")
    }

    #[inline(always)]
    pub fn put<T: Pod>(&mut self, register: Register, chunk: usize, lanes: Chunk<T>) {
        let rows = &mut self.rows[rows_of::<T>(register, chunk)];
        bytemuck::must_cast_slice_mut(rows).copy_from_slice(&lanes);
    }

    /// Writes the chunks that matter of a register: the first alone, unless it `varies`.
    #[inline(always)]
    pub fn define<T: Pod>(
        &mut self,
        register: Register,
        varies: bool,
        lanes: impl FnMut(&mut Self, usize) -> Chunk<T>,
    ) {
        self.define_with(register, varies, lanes, Self::put);
    }

    /// The lanes of a register of either width.
    #[inline(always)]
    pub fn get_bits(&self, register: Register, chunk: usize) -> Chunk<u64> {
        match register.is_wide {
            true => self.get(register, chunk),
            false => {
                let narrow = self.get::<u32>(register, chunk);
                lanes(|lane| narrow[lane].into())
            }
        }
    }

    /// Like [`Self::define`], for a register of either width.
    #[inline(always)]
    pub fn define_bits(
        &mut self,
        register: Register,
        varies: bool,
        bits: impl FnMut(&mut Self, usize) -> Chunk<u64>,
    ) {
        self.define_with(register, varies, bits, Self::put_bits);
    }

    #[inline(always)]
    fn define_with<T>(
        &mut self,
        register: Register,
        varies: bool,
        mut lanes: impl FnMut(&mut Self, usize) -> Chunk<T>,
        put: impl Fn(&mut Self, Register, usize, Chunk<T>),
    ) {
        for chunk in if varies { self.span() } else { 0..1 } {
            let lanes = lanes(self, chunk);
            put(self, register, chunk, lanes);
        }
        self.varies[register.row as usize] = varies;
    }

    #[inline(always)]
    fn put_bits(&mut self, register: Register, chunk: usize, bits: Chunk<u64>) {
        match register.is_wide {
            true => self.put(register, chunk, bits),
            false => self.put(register, chunk, lanes(|lane| bits[lane] as u32)),
        }
    }

    /// One invocation's value.
    #[inline(always)]
    pub fn lane(&self, register: Register, invocation: usize) -> u64 {
        let at = if self.varies(register) { invocation } else { 0 };
        let rows = &self.rows[register.row as usize..];
        match register.is_wide {
            true => bytemuck::must_cast_slice::<_, u64>(rows)[at],
            false => bytemuck::must_cast_slice::<_, u32>(rows)[at].into(),
        }
    }

    #[inline(always)]
    pub fn is_active(&self, invocation: usize) -> bool {
        self.mask[invocation / LANES] >> (invocation % LANES) & 1 != 0
    }

    /// Gives all lanes the same value.
    #[inline(always)]
    pub fn fill(&mut self, register: Register, bits: u64) {
        self.put_bits(register, 0, [bits; LANES]);
        self.varies[register.row as usize] = false;
    }

    pub fn fill_by_lane(&mut self, register: Register, bits: impl Fn(usize) -> u64) {
        for chunk in 0..self.chunks {
            self.put_bits(register, chunk, lanes(|lane| bits(chunk * LANES + lane)));
        }
        self.varies[register.row as usize] = true;
    }

    /// Copies a register. What its inactive lanes held is lost.
    #[inline(always)]
    pub fn copy(&mut self, to: Register, from: Register) {
        let varies = self.varies(from);
        let (chunks, shift) = (if varies { self.span() } else { 0..1 }, usize::from(to.is_wide));
        for row in chunks.start << shift..chunks.end << shift {
            self.rows[to.row as usize + row] = self.rows[from.row as usize + row];
        }
        self.varies[to.row as usize] = varies;
    }

    /// Copies the active lanes of a register, and keeps the others.
    #[inline(always)]
    pub fn merge<T: Pod>(&mut self, to: Register, from: Register) {
        if !self.varies(to) {
            let kept = self.get::<T>(to, 0);
            (1..self.chunks).for_each(|chunk| self.put(to, chunk, kept));
            self.varies[to.row as usize] = true;
        }
        for chunk in self.span() {
            let (old, new) = (self.get::<T>(to, chunk), self.get::<T>(from, chunk));
            let active = u32::from(self.mask[chunk]);
            let pick = |lane: usize| {
                std::hint::select_unpredictable(active & 1 << lane != 0, new[lane], old[lane])
            };
            self.put(to, chunk, lanes(pick));
        }
    }

    /// A bit for each active lane of a chunk in which a condition holds.
    #[inline(always)]
    pub fn holds(&self, condition: Register, chunk: usize) -> u16 {
        let lanes = self.get::<u32>(condition, chunk);
        let mut bits = 0;
        for (lane, truth) in lanes.into_iter().enumerate() {
            bits |= truth << lane;
        }
        bits as u16 & self.mask[chunk]
    }
}

/// Like `array::from_fn`, but sure to be inlined, and so compiled for its step's instruction set.
#[inline(always)]
pub fn lanes<T: Pod>(mut lane: impl FnMut(usize) -> T) -> Chunk<T> {
    let mut chunk = [T::zeroed(); LANES];
    let mut at = 0;
    while at < LANES {
        chunk[at] = lane(at);
        at += 1;
    }
    chunk
}

#[inline(always)]
fn rows_of<T>(register: Register, chunk: usize) -> Range<usize> {
    let count = size_of::<Chunk<T>>() / size_of::<RegisterRow>();
    let first = register.row as usize + chunk * count;
    first..first + count
}
