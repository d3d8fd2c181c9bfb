//! Operations across the lanes of a subgroup.

use smallvec::smallvec;

use super::writer::Word;
use super::{Lanes, Lowering, Part, part};
use crate::ir::{Binary, Compare, Op, Scan, Type, Unary, Value};
use crate::translate::quick::steps::{Operation, Width};

impl<'w> Lowering<'w> {
    pub(super) fn ballot(&self, value: Value) -> Lanes<'w> {
        let condition = self.get(self.function[value].args[0]);
        let parts = self.control.mask.iter().enumerate();
        let holds = parts.map(|(number, &active)| active & part(&condition, number).word());
        smallvec![Part::Halves(self.bits(&holds.collect()))]
    }

    pub(super) fn shuffle(&self, value: Value) -> Lanes<'w> {
        let inst = &self.function[value];
        let (source, lane, last) = (inst.args[0], inst.args[1], self.options.lanes - 1);
        let source = if inst.op == Op::Peek { self.get(source) } else { self.active_or(source, 0) };
        if let (Some(base), Some((offsets, _))) =
            (self.shapes.known_base(lane), self.shapes.offsets(lane))
        {
            return self
                .pick(&source, inst.ty, |at| base.wrapping_add(offsets[at as usize]) & last);
        }
        let numbers = self.get(lane);
        let of_part = |number| {
            let lanes = part(&numbers, number).word() & last;
            Part::from_words(inst.ty, |word| {
                let from = |at: usize| permute(source[at].words()[word], lanes);
                (1..source.len()).fold(from(0), |lower, at| {
                    lanes.compare(Compare::SLt, at as u32 * self.w.lanes).select(lower, from(at))
                })
            })
        };
        (0..self.parts_of(value)).map(of_part).collect()
    }

    /// The order of the steps is part of the result for floats. It is that of `evaluate::scan`.
    pub(super) fn scan(&mut self, value: Value, op: Binary, scan: Scan) -> Lanes<'w> {
        let (inst, parts) = (&self.function[value], self.parts);
        let (identity, neutral) = op.identity(inst.ty).zip(op.neutral(inst.ty)).expect("verified");
        let (ty, mut x) = (inst.ty, self.active_or(inst.args[0], neutral));
        let cluster = if let Scan::Reduce(cluster) = scan { cluster } else { self.options.lanes };
        for distance in (0..cluster.ilog2()).map(|step| 1 << step) {
            x = if let Scan::Reduce(_) = scan {
                let pair =
                    [self.pick(&x, ty, |at| at & !distance), self.pick(&x, ty, |at| at | distance)];
                self.apply(Op::Binary(op), [ty; 2], &pair, parts)
            } else {
                let below = self.pick(&x, ty, |at| at & !distance | (distance - 1));
                let sum = self.apply(Op::Binary(op), [ty; 2], &[below, x.clone()], parts);
                let is_upper = self.lane_pattern(|at| u32::from(at & distance != 0).wrapping_neg());
                self.apply(Op::Select, [ty, Type::Bool], &[is_upper, sum, x], parts)
            };
        }
        if scan != Scan::Exclusive {
            return x;
        }
        let active = smallvec![Part::Halves(self.bits(&self.control.mask))];
        let first = self.apply(Op::Unary(Unary::TrailingZeros), [Type::I64; 2], &[active], 1)[0];
        let is_first =
            |lane: Part<'w>| Part::Word(lane.word().compare(Compare::Eq, first.halves()[0]));
        let is_first = self.lane_pattern(|at| at).into_iter().map(is_first).collect();
        let below = self.pick(&x, ty, |at| at.saturating_sub(1));
        let identity = smallvec![self.constant(ty, identity)];
        self.apply(Op::Select, [ty, Type::Bool], &[is_first, identity, below], parts)
    }

    /// A value with `bits` in its inactive lanes.
    fn active_or(&self, value: Value, bits: u64) -> Lanes<'w> {
        let (ty, lanes) = (self.function[value].ty, self.get(value));
        let otherwise = self.constant(ty, bits).words();
        let of_part = |(number, active): (usize, &Word<'w>)| {
            let words = part(&lanes, number).words();
            Part::from_words(ty, |at| active.select(words[at], otherwise[at]))
        };
        self.control.mask.iter().enumerate().map(of_part).collect()
    }

    /// In each lane of the subgroup, what the lane that `from` names has in `source`.
    fn pick(&self, source: &[Part<'w>], ty: Type, from: impl Fn(u32) -> u32) -> Lanes<'w> {
        let width = self.w.lanes;
        let of_part = |number: usize| {
            let from = |lane| from((number as u32 * width + lane) % self.options.lanes);
            let is_from = |at: usize, lane| from(lane) / width == at as u32;
            let stays = (0..width).all(|lane| from(lane) % width == lane);
            Part::from_words(ty, |word| {
                let used = (0..self.parts).filter(|&at| (0..width).any(|lane| is_from(at, lane)));
                let moved = used.map(|at| {
                    let word = part(source, at).words()[word];
                    (at, if stays { word } else { permute(word, self.w.pattern(from)) })
                });
                let merge = |(_, lower), (at, word)| {
                    let is_it = self.w.pattern(|lane| u32::from(is_from(at, lane)).wrapping_neg());
                    (at, is_it.select(word, lower))
                };
                moved.reduce(merge).expect("a lane comes from somewhere").1
            })
        };
        (0..self.parts).map(of_part).collect()
    }

    fn lane_pattern(&self, bits: impl Fn(u32) -> u32) -> Lanes<'w> {
        let of_part = |number| self.w.pattern(|lane| bits(number as u32 * self.w.lanes + lane));
        (0..self.parts).map(|number| Part::Word(of_part(number))).collect()
    }
}

fn permute<'w>(source: Word<'w>, lanes: Word<'w>) -> Word<'w> {
    if source.width() == Width::Word { source } else { lanes.binary(Operation::Permute, source) }
}
