//! Finds two accesses to one place that nothing orders, of which at least one writes.
//!
//! Each place remembers its last write and two reads. Barriers are followed exactly, by counting
//! them. Synchronisation through atomics is judged from the code alone, and generously: see
//! [`Publication`].

mod record;
mod shadow;

use serde::{Deserialize, Serialize};
pub use shadow::Shadow;

use super::probes::Verb;

/// An access that is watched. Its call has the operands that [`operand`] numbers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Watch {
    pub is_in_workgroup: bool,
    pub writes: bool,
    pub bytes: u32,
    /// No write to this kind of memory is narrower than 2 to this power.
    pub cell_shift: u32,
    pub subgroup_size: u32,
    /// Whether its call's value is what it stores, so that a write of the same value is harmless.
    pub has_value: bool,
    /// A read of what the invocation itself has stored.
    pub follows_own_write: bool,
    pub within_workgroup: Publication,
    pub across_workgroups: Publication,
}

/// How an access may be ordered other than by a barrier.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Publication {
    /// It can serve as the flag through which others are ordered.
    pub is_flag: bool,
    /// A release and a write of a flag may follow it.
    pub is_released: bool,
    /// A read of a flag may come before it.
    pub is_acquired: bool,
}

pub mod operand {
    pub const BASE_LOW: usize = 0;
    pub const BASE_HIGH: usize = 1;
    pub const OFFSET: usize = 2;
    pub const SIZE: usize = 3;
    /// How many barriers the invocation has passed.
    pub const BARRIERS: usize = 4;
    pub const SUBGROUP_BARRIERS: usize = 5;
    pub const VALUE: usize = 6;
    /// For the report: the element, and how many there are, or 0 if it is in no array.
    pub const INDEX: usize = 7;
    pub const LENGTH: usize = 8;
    pub const COUNT: usize = 9;
}

impl Watch {
    pub fn verb(&self) -> Verb {
        if self.writes { Verb::Write } else { Verb::Read }
    }

    /// Whether the code may have ordered this access after `earlier`.
    #[inline]
    fn may_follow(&self, earlier: &Self, is_one_workgroup: bool) -> bool {
        let (first, second) = match is_one_workgroup {
            true => (&earlier.within_workgroup, &self.within_workgroup),
            false => (&earlier.across_workgroups, &self.across_workgroups),
        };
        first.is_flag && second.is_flag || first.is_released && second.is_acquired
    }
}

/// The workgroups of a dispatch.
#[derive(Clone, Copy)]
pub struct Grid {
    pub base: [u32; 3],
    pub count: [u32; 3],
}

impl Grid {
    fn number(self, id: [u32; 3]) -> u32 {
        let step = |number: u32, axis: usize| {
            number
                .wrapping_mul(self.count[axis])
                .wrapping_add(id[axis].wrapping_sub(self.base[axis]))
        };
        (0..3).rev().fold(0, step)
    }

    fn id(self, mut number: u32) -> [u32; 3] {
        [0, 1, 2].map(|axis| {
            let along = number % self.count[axis];
            number /= self.count[axis];
            self.base[axis].wrapping_add(along)
        })
    }
}
