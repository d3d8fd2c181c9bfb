//! Arithmetic on 32-bit integers that are a base plus a constant offset in each lane.

use smallvec::SmallVec;

use crate::ir::evaluate;
use crate::ir::{Binary, Type};

/// What each lane adds to the base, modulo 2^32. Lane 0 adds nothing.
pub(super) type Offsets = SmallVec<[u32; 16]>;

/// The lowest bits of a base, as far as they are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct LowBits {
    count: u32,
    bits: u32,
}

impl LowBits {
    pub fn new(count: u32, bits: u32) -> Self {
        let count = count.min(32);
        Self { count, bits: bits & low_mask(count) }
    }

    /// The whole base, if it is known.
    pub fn all(self) -> Option<u32> {
        (self.count == 32).then_some(self.bits)
    }

    /// What holds of both.
    pub fn meet(self, other: Self) -> Self {
        let agreed = (self.bits ^ other.bits).trailing_zeros();
        Self::new(self.count.min(other.count).min(agreed), self.bits)
    }

    pub fn binary(self, op: Binary, other: Self) -> Self {
        use Binary::*;
        let zeros = |low: Self| low.bits.trailing_zeros().min(low.count);
        let count = match (op, other.all()) {
            (_, Some(_)) if self.count == 32 => 32,
            (And, Some(mask)) if mask & !low_mask(self.count) == 0 => 32,
            (And, _) => self.count.min(other.count).max(zeros(self)).max(zeros(other)),
            (Add | Sub | Or | Xor, _) => self.count.min(other.count),
            (Mul, _) => (self.count + zeros(other)).min(other.count + zeros(self)),
            (Shl, Some(by)) => self.count + by % 32,
            (LShr | AShr, Some(by)) => self.count.saturating_sub(by % 32),
            (URem, Some(divisor @ 1..)) => self.count.min(divisor.trailing_zeros()),
            _ => 0,
        };
        Self::new(count, apply(op, self.bits, other.bits))
    }
}

/// A value with the same offsets in every subgroup.
#[derive(Clone, Copy)]
pub(super) struct Linear<'a> {
    pub offsets: &'a [u32],
    pub base: LowBits,
}

/// The offsets of the result, if it is linear too.
pub(super) fn binary(op: Binary, a: Linear, b: Linear) -> Option<Offsets> {
    use Binary::*;
    // The result in each lane, were the unknown bits of both bases zero.
    let sampled = || {
        let lane = |(x, y): (&u32, &u32)| {
            apply(op, a.base.bits.wrapping_add(*x), b.base.bits.wrapping_add(*y))
        };
        let lanes: Offsets = a.offsets.iter().zip(b.offsets).map(lane).collect();
        lanes.iter().map(|lane| lane.wrapping_sub(lanes[0])).collect()
    };
    let known = low_mask(a.base.count);
    // Whether the lanes differ only in bits that are known, so that the unknown ones are shared.
    let no_carry = || a.offsets.iter().all(|offset| a.base.bits.wrapping_add(*offset) <= known);
    let constant = b.base.all().filter(|_| b.offsets.iter().all(|&offset| offset == 0));
    let exact = match (op, constant) {
        _ if a.base.all().and(b.base.all()).is_some() => true,
        (Add | Sub, _) | (Mul | Shl, Some(_)) => true,
        (And, Some(mask)) if mask & !known == 0 => true,
        (And | Or | Xor | LShr | AShr, Some(_)) => no_carry(),
        // With one such block of values inside each multiple of the divisor.
        (UDiv | URem, Some(divisor @ 1..)) => {
            let block = low_mask(a.base.count.min(divisor.trailing_zeros()));
            let low = a.base.bits & block;
            a.offsets.iter().all(|offset| low.wrapping_add(*offset) <= block)
        }
        _ => false,
    };
    exact.then(sampled)
}

fn apply(op: Binary, a: u32, b: u32) -> u32 {
    evaluate::binary(op, Type::I32, a.into(), b.into()) as u32
}

fn low_mask(count: u32) -> u32 {
    u32::MAX.checked_shr(32 - count).unwrap_or(0)
}
