//! Hands operands to the caller of the code, and takes its results.

use std::mem::offset_of;

use super::control::Mask;
use super::frame::header;
use super::writer::Word;
use super::{Lanes, Lowering, Part, part};
use crate::abi::{CallFrame, CallRow};
use crate::ir::{Op, Type, Value};
use crate::translate::quick::protocol::{Header, Request};
use crate::translate::quick::steps::{Area, Operation, Slot, Step, Width};

/// The number of [`Request::Finish`].
pub const FINISH: u32 = 0;

impl<'w> Lowering<'w> {
    pub(super) fn ask(&mut self, request: Request) {
        self.w.push(Step::Ask(self.requests.len() as u32));
        self.requests.push(request);
    }

    /// Asks for the first `parts` of a result.
    pub(super) fn ask_for(&mut self, request: Request, ty: Type, parts: usize) -> Lanes<'w> {
        self.ask(request);
        let word =
            |number, word| self.w.read(self.row(offset_of!(CallFrame, results), word, number));
        (0..parts).map(|number| Part::from_words(ty, |at| word(number, at))).collect()
    }

    /// Lets the caller pause a region that repeats.
    pub(super) fn spend(&mut self, region: Value) {
        let fuel = ((self.regions.end(region).index() - region.index()) * self.parts) as u32;
        self.w.push(Step::Spend { fuel, request: self.requests.len() as u32 });
        self.requests.push(Request::Pause);
    }

    pub(super) fn evaluate(
        &mut self,
        op: Op,
        [ty, from]: [Type; 2],
        x: &[Lanes<'w>],
        parts: usize,
    ) -> Lanes<'w> {
        self.give_operands(x, parts);
        let is_shared = x.iter().flatten().all(|it| it.words()[0].width() != Width::Vector);
        let lanes = if is_shared && parts == 1 { 1 } else { parts as u32 * self.w.lanes };
        let result = self.ask_for(Request::Evaluate { op, ty, from, lanes }, ty, parts);
        if lanes == 1 { result.into_iter().map(Part::first).collect() } else { result }
    }

    pub(super) fn call(&mut self, call: Value) {
        let args = &self.function[call].args;
        assert!(args.len() <= CallFrame::MAX_WORDS);
        for (row, &arg) in args.iter().enumerate() {
            self.give(row, &self.get(arg), self.parts);
        }
        self.give_mask();
        self.ask(Request::Call);
        let word = |row, number| self.w.read(self.row(offset_of!(CallFrame, results), row, number));
        self.call_results = std::array::from_fn(|row| {
            (0..self.parts).map(|at| Part::Word(word(row, at))).collect()
        });
    }

    /// Comes before an effect that cannot be undone.
    pub(super) fn commit(&self) {
        if self.may_be_undone {
            self.w.write(header!(notes_stores), self.w.word(0));
            self.w.write(header!(may_undo), self.w.word(0));
        }
    }

    pub(super) fn give_operands(&self, operands: &[Lanes<'w>], parts: usize) {
        operands.iter().enumerate().for_each(|(at, lanes)| self.give(2 * at, lanes, parts));
    }

    pub(super) fn give_mask(&self) {
        let halves = self.bits(&self.control.mask);
        (0..2).for_each(|half| self.w.write(header!(active[half]), halves[half]));
    }

    /// Two words, with a bit for each lane of a mask.
    pub(super) fn bits(&self, mask: &Mask<'w>) -> [Word<'w>; 2] {
        let mut halves = [self.w.word(0); 2];
        for (first, part) in (0..).step_by(self.w.lanes as usize).zip(mask) {
            let half = &mut halves[first as usize / 32];
            *half = *half | part.unary(Operation::Bits) << (first % 32);
        }
        halves
    }

    /// Puts a value into one row of the call frame, or into two.
    fn give(&self, first_row: usize, lanes: &[Part<'w>], parts: usize) {
        for number in 0..parts {
            for (row, word) in (first_row..).zip(part(lanes, number).words()) {
                self.w.write(self.row(offset_of!(CallFrame, words), row, number), word);
            }
        }
    }

    /// A part of a row, among the rows that start at the offset `first`.
    fn row(&self, first: usize, row: usize, part: usize) -> Slot {
        let offset = first + row * size_of::<CallRow>() + part * 4 * self.w.lanes as usize;
        Slot {
            area: Area::Row,
            offset: Header::CALL_FRAME_OFFSET + offset as i32,
            width: Width::Vector,
        }
    }
}
