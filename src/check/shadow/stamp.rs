//! What a word of a shadow says: which access last went to the word of memory that it stands for.
//!
//! From the highest bits down, a *stamp* has an event, a [`Scope`], a flag, and a bit for each byte.
//! An *event* numbers one site in one command.

/// With 0, for a word that nothing has written, these are below every stamp.
pub const DESTROYED: u32 = 1;
/// It was written by the host, or too long ago to matter.
pub const OLD: u32 = 2;

pub const EVENT_SHIFT: u32 = 7;
const SCOPE_SHIFT: u32 = 5;
/// Two accesses that both have it never race, as with two atomics.
pub const FLAG: u32 = 1 << 4;
pub const ALL_BYTES: u32 = 0b1111;

/// The parts of commands that barriers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Transfer,
    Compute,
    Geometry,
    Painting,
}

/// For each [`Scope`], the first event that no barrier has put before some command.
pub type Horizon = [u32; 4];

#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(pub u32);

impl Stamp {
    /// It has no bytes yet.
    pub fn new(event: u32, scope: Scope, is_flag: bool) -> Self {
        Self(event << EVENT_SHIFT | (scope as u32) << SCOPE_SHIFT | (u32::from(is_flag) * FLAG))
    }

    pub fn event(self) -> u32 {
        self.0 >> EVENT_SHIFT
    }

    /// Whether nothing orders it with `other`, which is of a command with this horizon.
    pub fn collides_with(self, other: Self, horizon: &Horizon) -> bool {
        let (scope, common) = (self.0 >> SCOPE_SHIFT & 3, self.0 & other.0);
        self.event() >= horizon[scope as usize].max(1)
            && common & ALL_BYTES != 0
            && common & FLAG == 0
    }
}
