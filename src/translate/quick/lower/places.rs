//! From an address of the IR to the place of a step, with a guess at how its lanes lie.

use smallvec::{SmallVec, smallvec};

use super::writer::Word;
use super::{Lanes, Lowering, Part, part};
use crate::ir::analysis::Shape;
use crate::ir::{Address, Compare, Type, Value};
use crate::translate::quick::steps::{Place, Register, Spread};

/// Indices, each with its stride.
type Terms = SmallVec<[(Value, u32); 2]>;

/// The sums of terms that the latest accesses have needed: the members of a vector share them.
pub type RecentOffsets<'w> = SmallVec<[(Terms, Lanes<'w>); 2]>;
const MAX_RECENT_OFFSETS: usize = 4;

impl<'w> Lowering<'w> {
    /// Where a part of an access with one span goes. Each lane has an offset if they differ, or if `by_lane`.
    pub(super) fn place(
        &mut self,
        address: &Address,
        ty: Type,
        part: usize,
        by_lane: bool,
    ) -> Place {
        let span = [address.base, address.size].map(|value| self.get_uniform(value));
        let (place, offsets) = self.place_in(span, address.terms.clone(), address.offset, part);
        let place = Place {
            bytes: ty.bytes() as u8,
            end: Some(address.offset.saturating_add(ty.bytes())),
            ..place
        };
        let Some(offsets) = offsets.or(by_lane.then(|| self.w.word(0))) else {
            // The builder leaves out an access that is outside a constant size.
            let is_inside = address.terms.is_empty() && span[1].constant().is_some();
            return Place { end: place.end.filter(|_| !is_inside), ..place };
        };
        match self.spread(address, ty, part, by_lane) {
            Spread::Scalar => Place { offsets: offsets.first().register, ..place },
            Spread::Vector => {
                let end = Some(address.offset + 4 * self.w.lanes);
                Place { offsets: offsets.first().register, end, spread: Spread::Vector, ..place }
            }
            spread => Place { offsets: offsets.register, spread, ..place },
        }
    }

    /// The place that all lanes share, not yet checked, and what each lane of a part adds to it.
    pub(super) fn place_in(
        &mut self,
        [base, size]: [Word; 2],
        terms: Terms,
        displacement: u32,
        number: usize,
    ) -> (Place, Option<Word<'w>>) {
        let (uniform, varying): (Terms, Terms) =
            terms.into_iter().partition(|term| self.is_uniform(term.0));
        let (index, stride) = match uniform[..] {
            [] => (Register::NONE, 0),
            [(index, stride)] if stride <= i32::MAX as u32 => {
                (self.get_uniform(index).register, stride)
            }
            _ => (self.sum(uniform)[0].word().register, 1),
        };
        let place = Place {
            base: base.register,
            size: size.register,
            index,
            stride,
            displacement,
            end: None,
            offsets: Register::NONE,
            bytes: 0,
            spread: Spread::Scalar,
        };
        (place, (!varying.is_empty()).then(|| part(&self.sum(varying), number).word()))
    }

    /// The sum of some terms, in 32 bits. If it overflows, it is past the end of any span.
    pub(super) fn sum(&mut self, terms: Terms) -> Lanes<'w> {
        if let Some((_, sum)) = self.recent_offsets.iter().find(|(recent, _)| *recent == terms) {
            return sum.clone();
        }
        let parts = terms.iter().map(|&(index, _)| self.parts_of(index)).max().unwrap_or(1);
        let (mut sum, mut most): (Lanes, u64) = (smallvec![Part::Word(self.w.word(0)); parts], 0);
        for &(index, stride) in &terms {
            let (indices, limit) = (self.get(index), u32::MAX / stride);
            let (is_first, reach) = (most == 0, self.ranges.max(index) * u64::from(stride));
            most = most.saturating_add(reach);
            for (number, sum) in sum.iter_mut().enumerate() {
                let index = part(&indices, number).word();
                let term = match reach <= u32::MAX.into() {
                    true => index * stride,
                    false if stride < 1 << 15 => index.umin(limit) * stride,
                    false => (index * stride) | self.w.word(limit).compare(Compare::ULt, index),
                };
                let cannot_wrap = is_first || most <= u32::MAX.into();
                *sum = Part::Word(if cannot_wrap {
                    sum.word() + term
                } else {
                    sum.word().saturating_add(term)
                });
            }
        }
        self.recent_offsets.truncate(MAX_RECENT_OFFSETS - 1);
        self.recent_offsets.insert(0, (terms, sum.clone()));
        sum
    }

    /// From the shapes of the indices. It is only a guess, if `by_lane`.
    pub(super) fn spread(&self, address: &Address, ty: Type, part: usize, by_lane: bool) -> Spread {
        let lanes = self.w.lanes.min(self.options.lanes) as usize;
        let (mut distances, mut shortest_run) = ([0u32; 16], u32::MAX);
        for &(index, stride) in &address.terms {
            let Some((offsets, run)) = self.shapes.offsets(index) else {
                let is_near = self.shapes.of(index) == Shape::Varying { near: true } && stride <= 4;
                return if is_near { Spread::Near } else { Spread::Far };
            };
            let own = &offsets[part * lanes..][..lanes];
            for (distance, offset) in distances.iter_mut().zip(own) {
                *distance =
                    distance.saturating_add(offset.wrapping_sub(own[0]).saturating_mul(stride));
            }
            shortest_run = shortest_run.min(run);
        }
        let is_near = distances.iter().all(|&distance| distance < 4 * self.w.lanes);
        let is_four =
            |four: &[u32]| (0..4).all(|at| four[at] == four[0].wrapping_add(4 * at as u32));
        let has_fours = ty.bytes() == 4 && distances[..lanes].chunks(4).all(is_four);
        let has_one_base = shortest_run as usize >= lanes;
        let steps_by = |step| {
            !by_lane
                && has_one_base
                && (0..self.w.lanes).all(|at| distances[at as usize] == step * at)
        };
        match (is_near, has_fours) {
            _ if ty.bytes() <= 4 && steps_by(0) => Spread::Scalar,
            _ if ty.bytes() == 4 && steps_by(4) && self.is_inside(address, ty) => Spread::Vector,
            (true, _) if has_one_base => Spread::Near,
            (_, true) => Spread::Fours,
            (true, _) => Spread::Near,
            _ => Spread::Far,
        }
    }

    /// Whether every lane is known to be inside.
    fn is_inside(&self, address: &Address, ty: Type) -> bool {
        let reach = |&(index, stride): &(Value, u32)| {
            u128::from(self.ranges.max(index) * u64::from(stride))
        };
        let end = address.terms.iter().map(reach).sum::<u128>()
            + u128::from(address.offset)
            + u128::from(ty.bytes());
        self.function.constant(address.size).is_some_and(|size| end <= size.into())
    }

    pub(super) fn has_one_span(&self, address: &Address) -> bool {
        self.is_uniform(address.base) && self.is_uniform(address.size)
    }
}

/// One of the words of a scalar, which lie this far apart. Both are inside, or neither is.
pub fn word_of(place: Place, word: usize, distance: u32) -> Place {
    let displacement = place.displacement.saturating_add(word as u32 * distance);
    Place { displacement, bytes: place.bytes.min(4), ..place }
}
