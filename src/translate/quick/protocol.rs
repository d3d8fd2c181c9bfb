//! How quick code and its caller talk. The code never calls: it returns with a [`Request`], and is
//! resumed. So a barrier, or a rare operation, takes only a few instructions.

use crate::abi::CallFrame;
use crate::ir::{Atomic, Op, Type};

/// The code starts with this function. It takes the addresses of the header, of a subgroup's frame,
/// of the constants and of where to go on, and returns the number of a request.
pub type Resume = unsafe extern "C" fn(*mut Header, *mut u8, *const u32, *const u8) -> u32;

/// What a thread keeps for a row of workgroups. The words that the code works out for the whole row
/// follow it, and a [`CallFrame`] for the operands of requests comes before it.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Header {
    /// For the code's own use.
    pub spare: [[u32; 16]; 5],
    pub columns: [[u32; 16]; 4],
    pub context: u64,
    pub arguments: u64,
    pub shared: u64,
    /// A bit for each lane that a request is for.
    pub active: [u32; 2],
    pub group: [u32; 3],
    pub row_end: u32,
    /// That of the subgroup which is starting.
    pub first_invocation: u32,
    /// Roughly how many instructions may run before the next [`Request::Pause`].
    pub fuel: i32,
    /// Booleans: whether stores are to be noted, and whether all effects so far have been.
    pub notes_stores: u32,
    pub may_undo: u32,
}

impl Header {
    pub const CALL_FRAME_OFFSET: i32 = -(size_of::<CallFrame>() as i32);

    /// Follows an effect that cannot be undone.
    pub fn commit(&mut self) {
        (self.notes_stores, self.may_undo) = (0, 0);
    }
}

/// The operands and the result of all but a call take two rows each: the low words, then the high.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// The prologue, or the subgroup, has ended.
    Finish,
    /// The subgroups that wait at the barrier with the lowest number go on first, which keeps the
    /// order of lockstep.
    Barrier,
    Pause,
    /// An [`Op::Call`].
    Call,
    Clock,
    /// Arithmetic of type `ty`, in the first `lanes` lanes. The first operand has the type `from`.
    Evaluate {
        op: Op,
        ty: Type,
        from: Type,
        lanes: u32,
    },
    /// (base, size, offset, value, comparator)
    Access(Access, Type),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Load,
    Store,
    Atomic(Atomic),
    /// One on workgroup memory, which no other thread sees.
    SharedAtomic(Atomic),
    /// Keeps what a store is about to overwrite.
    Note,
}
