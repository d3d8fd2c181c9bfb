//! Writes steps. A result is a word if its operands are, and goes to the prologue if they are there.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Shl, Shr, Sub};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::Compare;
use crate::translate::quick::steps::{
    Area, Label, Operation, Place, Program, Register, Slot, Spread, Step, Width,
};

pub struct Writer {
    /// Those of a machine register.
    pub lanes: u32,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    program: Program,
    words: FxHashMap<u32, Register>,
    longer: FxHashMap<SmallVec<[u32; 16]>, Register>,
}

/// A register, with operators for integers. `>>` shifts in zeros.
#[derive(Clone, Copy)]
pub struct Word<'w> {
    pub w: &'w Writer,
    pub register: Register,
}

/// A register, or a constant word.
pub trait Operand<'w> {
    fn to_word(self, w: &'w Writer) -> Word<'w>;
}

impl Writer {
    /// Lists that grow touch twice the pages, so it starts with room for so many `steps`.
    pub fn new(lanes: u32, steps: usize) -> Self {
        let (body, homes) = (Vec::with_capacity(steps), Vec::with_capacity(steps));
        let program = Program { body, homes, ..Program::default() };
        Self { lanes, state: RefCell::new(State { program, ..State::default() }) }
    }

    /// All that has been written.
    pub fn take(&self) -> Program {
        self.state.take().program
    }

    pub fn word(&self, bits: u32) -> Word<'_> {
        let State { program, words, .. } = &mut *self.state.borrow_mut();
        let add = || add_constant(program, &[bits], Width::Word);
        Word { w: self, register: *words.entry(bits).or_insert_with(add) }
    }

    pub fn long(&self, bits: u64) -> Word<'_> {
        self.longer([bits as u32, (bits >> 32) as u32].into_iter().collect(), Width::Long)
    }

    /// A constant with these bits in each lane.
    pub fn pattern(&self, bits: impl Fn(u32) -> u32) -> Word<'_> {
        let words: SmallVec<_> = (0..self.lanes).map(bits).collect();
        match words.iter().all(|&word| word == words[0]) {
            true => self.word(words[0]),
            false => self.longer(words, Width::Vector),
        }
    }

    fn longer(&self, words: SmallVec<[u32; 16]>, width: Width) -> Word<'_> {
        let State { program, longer, .. } = &mut *self.state.borrow_mut();
        let add = |words: &SmallVec<_>| add_constant(program, words, width);
        Word { w: self, register: *longer.entry(words).or_insert_with_key(add) }
    }

    pub fn label(&self) -> Label {
        let labels = &mut self.state.borrow_mut().program.labels;
        *labels += 1;
        Label(*labels - 1)
    }

    /// Adds a step that has no result.
    pub fn push(&self, step: Step) {
        self.state.borrow_mut().program.body.push(step);
    }

    pub fn push_to_prologue(&self, step: Step) {
        self.state.borrow_mut().program.prologue.push(step);
    }

    pub fn read(&self, slot: Slot) -> Word<'_> {
        self.define(Area::Frame, slot.width, |to| Step::Read { to, slot })
    }

    /// Reads a slot that stays the same for a whole row.
    pub fn read_once(&self, slot: Slot) -> Word<'_> {
        self.define(Area::Row, slot.width, |to| Step::Read { to, slot })
    }

    pub fn write(&self, slot: Slot, word: Word) {
        self.push(Step::Write { from: word.register, slot });
    }

    pub fn address_of(&self, slot: Slot) -> Word<'_> {
        self.define(Area::Frame, Width::Long, |to| Step::AddressOf { to, slot })
    }

    /// Memory that `is_constant` may be read ahead, in the prologue.
    pub fn load(&self, place: Place, is_constant: bool) -> Word<'_> {
        let step = |to| Step::Load { to, place };
        let area = if is_constant { self.widest(step(Register::NONE)).0 } else { Area::Frame };
        let width = match (place.spread, place.bytes) {
            (Spread::Scalar, 8) => Width::Long,
            (Spread::Scalar, _) => Width::Word,
            _ => Width::Vector,
        };
        self.define(area, width, step)
    }

    pub fn compute_doubles(&self, operation: Operation, operands: &[Word]) -> Word<'_> {
        let step = |to| Step::ComputeDoubles { operation, to, from: registers(operands) };
        self.define(self.widest(step(Register::NONE)).0, Width::Vector, step)
    }

    pub fn compute(&self, operation: Operation, operands: &[Word]) -> Word<'_> {
        let from = registers(operands);
        let step = |to| Step::Compute { operation, to, from };
        let (area, width) = self.widest(step(Register::NONE));
        let width = match operation {
            Operation::First | Operation::Bits | Operation::Low => Width::Word,
            Operation::Compare(_) if width == Width::Long => Width::Word,
            Operation::Join => Width::Long,
            Operation::Interleave(_) | Operation::Widen => Width::Vector,
            _ => width,
        };
        self.define(area, width, step)
    }

    /// The least area and width that cover a step's operands.
    fn widest(&self, step: Step) -> (Area, Width) {
        let homes = &self.state.borrow().program.homes;
        step.operands().fold((Area::Row, Width::Word), |(area, width), operand| {
            let home = homes[operand.index()];
            (area.max(home.area), width.max(home.width))
        })
    }

    fn define(&self, area: Area, width: Width, step: impl FnOnce(Register) -> Step) -> Word<'_> {
        let program = &mut self.state.borrow_mut().program;
        let register = Register(program.homes.len() as u32);
        program.homes.push(Slot { area, offset: 0, width });
        let steps = if area == Area::Row { &mut program.prologue } else { &mut program.body };
        steps.push(step(register));
        Word { w: self, register }
    }
}

fn registers(operands: &[Word]) -> [Register; 3] {
    std::array::from_fn(|at| operands.get(at).map_or(Register::NONE, |it| it.register))
}

fn add_constant(program: &mut Program, words: &[u32], width: Width) -> Register {
    let offset = 4 * program.constants.len() as i32;
    program.constants.extend(words);
    program.homes.push(Slot { area: Area::Constants, offset, width });
    Register(program.homes.len() as u32 - 1)
}

impl<'w> Word<'w> {
    pub fn width(self) -> Width {
        self.w.state.borrow().program.homes[self.register.index()].width
    }

    /// Its bits, if it is a constant word.
    pub fn constant(self) -> Option<u32> {
        let program = &self.w.state.borrow().program;
        let Slot { area, offset, width } = program.homes[self.register.index()];
        (area == Area::Constants && width == Width::Word)
            .then(|| program.constants[offset as usize / 4])
    }

    pub fn unary(self, operation: Operation) -> Self {
        self.w.compute(operation, &[self])
    }

    /// It leaves out what masks and addresses would otherwise do with constants.
    pub fn binary(self, operation: Operation, other: impl Operand<'w>) -> Self {
        use Operation::*;
        let other = other.to_word(self.w);
        match (operation, self.constant(), other.constant()) {
            (And, Some(a), Some(b)) => self.w.word(a & b),
            (And, Some(u32::MAX), _) | (Add | Or, Some(0), _) => other,
            (And, _, Some(u32::MAX)) | (Add | Or | Xor | Shl | LShr | AShr, _, Some(0)) => self,
            (Mul, _, Some(factor)) if factor.is_power_of_two() => self << factor.ilog2(),
            _ => self.w.compute(operation, &[self, other]),
        }
    }

    pub fn compare(self, compare: Compare, other: impl Operand<'w>) -> Self {
        self.binary(Operation::Compare(compare), other)
    }

    pub fn ashr(self, count: impl Operand<'w>) -> Self {
        self.binary(Operation::AShr, count)
    }

    pub fn umin(self, other: impl Operand<'w>) -> Self {
        self.binary(Operation::UMin, other)
    }

    pub fn umax(self, other: impl Operand<'w>) -> Self {
        self.binary(Operation::UMax, other)
    }

    pub fn saturating_add(self, other: Self) -> Self {
        self.umin(!other) + other
    }

    /// `self & !other`
    pub fn without(self, other: Self) -> Self {
        other.binary(Operation::AndNot, self)
    }

    pub fn select(self, first: impl Operand<'w>, second: impl Operand<'w>) -> Self {
        let (first, second) = (first.to_word(self.w), second.to_word(self.w));
        match self.constant() {
            Some(0) => second,
            Some(_) => first,
            None => self.w.compute(Operation::Select, &[self, first, second]),
        }
    }

    /// As a word, for a value that is known to be the same in all lanes.
    pub fn first(self) -> Self {
        if self.width() == Width::Vector { self.unary(Operation::First) } else { self }
    }
}

impl<'w> Operand<'w> for Word<'w> {
    fn to_word(self, _: &'w Writer) -> Self {
        self
    }
}

impl<'w> Operand<'w> for u32 {
    fn to_word(self, w: &'w Writer) -> Word<'w> {
        w.word(self)
    }
}

impl<'w> Operand<'w> for f32 {
    fn to_word(self, w: &'w Writer) -> Word<'w> {
        w.word(self.to_bits())
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $operation:ident,)*) => {$(
        impl<'w, T: Operand<'w>> $trait<T> for Word<'w> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Operation::$operation, other)
            }
        }
    )*};
}

operators! {
    Add add Add,
    Sub sub Sub,
    Mul mul Mul,
    BitAnd bitand And,
    BitOr bitor Or,
    BitXor bitxor Xor,
    Shl shl Shl,
    Shr shr LShr,
}

impl Not for Word<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ u32::MAX
    }
}
