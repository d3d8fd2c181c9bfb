//! What is remembered of one access. It is two words, so that it stays in registers.

use super::{Watch, operand};
use crate::check::monitor::Lane;

/// An access that the shadow remembers. All zeros stand for none.
#[derive(Clone, Copy, Default)]
pub struct PastAccess {
    /// The workgroup's number, above the count of barriers.
    epoch: u64,
    /// 16 bits each, from the lowest: the invocation, the count of subgroup barriers, one more than
    /// the number of the site, and a hash of the value written, whose lowest bit is `REPEATED`.
    fields: u64,
}

const REPEATED: u64 = 1 << 48;

impl PastAccess {
    /// Sites past this are not watched.
    pub const MAX_SITE: u32 = u16::MAX as u32 - 1;

    #[inline(always)]
    pub fn new(lane: Lane, workgroup: u32, site: u32) -> Self {
        let hash = u64::from(lane.operand(operand::VALUE).wrapping_mul(0x9E37_79B1) >> 17);
        Self {
            epoch: u64::from(workgroup) << 32 | u64::from(lane.operand(operand::BARRIERS)),
            fields: u64::from(lane.witness().identity[3] as u16)
                | u64::from(lane.operand(operand::SUBGROUP_BARRIERS) as u16) << 16
                | u64::from(site + 1) << 32
                | hash << 49,
        }
    }

    #[inline]
    pub fn workgroup(self) -> u32 {
        (self.epoch >> 32) as u32
    }

    #[inline]
    pub fn invocation(self) -> u32 {
        (self.fields as u16).into()
    }

    #[inline]
    pub fn site(self) -> u32 {
        u32::from((self.fields >> 32) as u16) - 1
    }

    #[inline]
    pub fn has_value_of(self, other: Self) -> bool {
        (self.fields ^ other.fields) >> 49 == 0
    }

    /// Whether several invocations wrote this value.
    #[inline]
    pub fn is_repeated(self) -> bool {
        self.fields & REPEATED != 0
    }

    #[inline]
    pub fn repeated(self) -> Self {
        Self { fields: self.fields | REPEATED, ..self }
    }

    /// Whether `earlier` is of another invocation, with no barrier between them.
    #[inline(always)]
    pub fn is_unordered(self, earlier: Self, watch: &Watch) -> bool {
        if earlier.fields == 0 {
            return false;
        }
        if earlier.epoch != self.epoch {
            // Another workgroup that had this workgroup memory has finished with it.
            return !watch.is_in_workgroup && earlier.workgroup() != self.workgroup();
        }
        let difference = (self.fields ^ earlier.fields) as u32;
        let (invocations, subgroup_barriers) = (difference & 0xFFFF, difference >> 16);
        invocations != 0 && (subgroup_barriers == 0 || invocations >= watch.subgroup_size)
    }
}
