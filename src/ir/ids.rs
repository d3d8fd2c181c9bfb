//! Names for the entries of a function's tables.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Names one of [`Function::tables`](super::Function::tables).
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableId(u32);

impl TableId {
    pub(super) fn at(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The printed IR shows the bare number.
impl fmt::Debug for TableId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names the entry point, or a call that was inlined into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallId(u16);

impl CallId {
    pub const ENTRY_POINT: Self = Self(0);

    /// The call at this index of [`Function::inlined_calls`](super::Function::inlined_calls).
    /// `None` if the ids have run out.
    pub fn of_inlined(index: usize) -> Option<Self> {
        u16::try_from(index + 1).ok().map(Self)
    }

    /// The inverse of [`Self::of_inlined`]. `None` for the entry point.
    pub fn inlined_index(self) -> Option<usize> {
        self.index().checked_sub(1)
    }

    /// Its index in a table that has the entry point first, and then the inlined calls.
    pub fn index(self) -> usize {
        self.0.into()
    }
}
