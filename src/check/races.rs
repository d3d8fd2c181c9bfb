//! What the monitor needs to judge two accesses within a command that generated code found unordered.
//!
//! Barriers are followed exactly, by counting them. Synchronisation through atomics is judged from the
//! code alone, and generously: see [`Publication`].

use serde::{Deserialize, Serialize};

use super::probes::{CheckedStage, Verb};

/// An access that is watched. The operands of its call are the other access's stamp, number and clock,
/// and then its own index and the length of its array.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Watch {
    pub verb: Verb,
    /// How many invocations a workgroup has.
    pub invocations: u32,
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

impl Watch {
    /// Whether the code may have ordered this access after `earlier`.
    pub fn may_follow(&self, earlier: &Self, is_one_workgroup: bool) -> bool {
        let (first, second) = match is_one_workgroup {
            true => (&earlier.within_workgroup, &self.within_workgroup),
            false => (&earlier.across_workgroups, &self.across_workgroups),
        };
        first.is_flag && second.is_flag || first.is_released && second.is_acquired
    }

    /// The identity of the invocation with this number and clock, as the check has made them.
    pub fn identity(
        &self,
        stage: CheckedStage,
        [number, clock]: [u32; 2],
        grid: [u32; 2],
    ) -> [u32; 4] {
        let number = number.wrapping_sub(1);
        match stage {
            _ if stage.has_workgroups() => {
                let (group, [width, height]) =
                    (number / self.invocations, grid.map(|it| it.max(1)));
                [
                    group % width,
                    group / width % height,
                    group / width / height,
                    number % self.invocations,
                ]
            }
            CheckedStage::Fragment => [number & 0xFFFF, number >> 16, clock, 0],
            _ => [clock, number, 0, 0],
        }
    }
}
