//! Orders that Vulkan leaves open, as a seed decides them. The seed 1 turns each of them round.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::ir::passes::rewrite;
use crate::ir::{Function, Input, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Seed(pub u32);

/// It takes `place` to `(first + place × step) mod count`.
#[derive(Clone, Copy)]
pub struct Permutation {
    count: u64,
    first: u64,
    step: u64,
}

impl Seed {
    pub fn permutation(self, count: u64) -> Permutation {
        let (count, random) =
            (count.max(1), |salt: u8| FxBuildHasher.hash_one((self.0, count, salt)) >> 8);
        if self.0 == 1 {
            return Permutation { count, first: count - 1, step: count - 1 };
        }
        let is_coprime = |&step: &u64| {
            let (mut a, mut b) = (step, count);
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a == 1
        };
        let step = (random(0) % count..).find(is_coprime).unwrap_or(1);
        Permutation { count, first: random(1) % count, step }
    }

    /// One that GPUs have, and that Softlane does not have by default.
    pub fn subgroup_size(self) -> u32 {
        [4, 8, 16, 64][self.0 as usize % 4]
    }

    /// A NaN or -1, which spreads through arithmetic, or a large number, which wins comparisons.
    pub fn poison(self) -> u8 {
        if self.0.is_multiple_of(3) { 0x5a } else { 0xff }
    }

    /// Has each whole subgroup of a compute shader do the work of another.
    pub fn shuffle_subgroups(self, function: &Function, size: u32) -> Function {
        let Permutation { count, first, step } =
            self.permutation((function.invocations / size).into());
        rewrite(function, |new, value| {
            (function[value].op == Op::Input(Input::InvocationIndex)).then(|| {
                let index = new.builder.invocation_index();
                let other = (index.udiv(size) * step as u32 + first as u32).urem(count as u32);
                index
                    .ult(function.invocations / size * size)
                    .select(other * size + index.urem(size), index)
            })
        })
    }
}

impl Permutation {
    pub fn of(self, place: u64) -> u64 {
        ((u128::from(self.first) + u128::from(place) * u128::from(self.step))
            % u128::from(self.count)) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_seed_gives_each_place_once() {
        for (seed, count) in (1..20).flat_map(|seed| (1..40).map(move |count| (Seed(seed), count)))
        {
            let mut places =
                Vec::from_iter((0..count).map(|place| seed.permutation(count).of(place)));
            assert!(seed.0 != 1 || places.iter().rev().is_sorted());
            places.sort();
            assert!(places.into_iter().eq(0..count));
        }
    }
}
