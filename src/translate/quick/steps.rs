//! The form between the IR and machine code: *steps* on 32-bit lanes, with plain jumps. Each is one
//! instruction or a few, on as many registers as it likes.

use crate::ir::Compare;

/// A kernel as steps.
#[derive(Default)]
pub struct Program {
    /// What runs once for a row of workgroups. It has no jumps.
    pub prologue: Vec<Step>,
    /// What each subgroup runs.
    pub body: Vec<Step>,
    /// By [`Register`]: where it lives while no machine register has it. Only a constant has its
    /// offset yet.
    pub homes: Vec<Slot>,
    pub constants: Vec<u32>,
    pub labels: u32,
    /// How much of a subgroup's frame its slots take.
    pub slot_bytes: u32,
}

/// The result of one step, or a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u32);

impl Register {
    /// Stands for an operand that a step does not have.
    pub const NONE: Self = Self(u32::MAX);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// Memory that a kernel has for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub area: Area,
    pub offset: i32,
    pub width: Width,
}

/// In the order of how often their contents change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Area {
    Constants,
    /// It starts with a `Header`.
    Row,
    /// The running subgroup's. Its private memory is at negative offsets.
    Frame,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    /// 32 bits that all lanes share.
    Word,
    /// 64 bits that all lanes share. They never meet a vector.
    Long,
    /// 32 bits for each lane of a machine register.
    Vector,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Compute {
        operation: Operation,
        to: Register,
        from: [Register; 3],
    },
    /// A float operation on vectors of doubles. A comparison gives 64 bits for each.
    ComputeDoubles {
        operation: Operation,
        to: Register,
        from: [Register; 3],
    },
    Read {
        to: Register,
        slot: Slot,
    },
    /// A word fills a slot that is a vector.
    Write {
        from: Register,
        slot: Slot,
    },
    AddressOf {
        to: Register,
        slot: Slot,
    },
    /// Zeroes this many vectors, from a slot on.
    Clear {
        slot: Slot,
        vectors: u32,
    },
    Load {
        to: Register,
        place: Place,
    },
    /// `lanes` is a word with a bit for each lane to store, if each has its own offset.
    Store {
        from: Register,
        lanes: Register,
        place: Place,
    },
    /// Moves four consecutive words for each lane, to or from the header's `columns`.
    MoveRows {
        stores: bool,
        lanes: Register,
        place: Place,
    },
    Fence,
    /// Only earlier steps jump to it.
    Label(Label),
    /// The steps up to the matching `EndLoop` may jump to it too.
    BeginLoop(Label),
    EndLoop,
    /// Only an `Invoke` leads to it.
    BeginRoutine(Label),
    /// Goes on after the `Invoke` that wrote this slot.
    EndRoutine(Slot),
    Invoke(Label, Slot),
    Jump(Label),
    /// Jumps if whether a boolean holds in any lane is `if_any`.
    Branch {
        condition: Register,
        if_any: bool,
        to: Label,
    },
    /// Returns to the caller with the number of a `Request`. It may be resumed.
    Ask(u32),
    /// Spends fuel, and asks if none is left. It follows a label that loops or is called.
    Spend {
        fuel: u32,
        request: u32,
    },
}

/// A boolean is all ones or zero. Operands have the width of the widest, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    And,
    /// `!a & b`
    AndNot,
    Or,
    Xor,
    /// The count of all three shifts is a word or a vector, and is below the width.
    Shl,
    LShr,
    AShr,
    UMin,
    UMax,
    SMin,
    SMax,
    /// Of words, by one that is not zero.
    UDiv,
    /// The 64-bit products of the even lanes, each in two lanes.
    MulEven,
    /// Each odd lane, there and in the even lane before it.
    OddLanes,
    SDot2,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FMin,
    FMax,
    Fma,
    Sqrt,
    Round(Rounding),
    SignedToFloat,
    /// Gives the least integer for all that is out of range.
    FloatToSigned,
    HalfToFloat,
    FloatToHalf,
    /// Doubles, of the floats in the first half of a vector.
    Widen,
    /// The opposite. The second half is zero.
    Narrow,
    /// Of each four lanes of two vectors, the first two or the last two, in turns.
    Interleave(Half),
    /// Of each four lanes, the two even or odd ones of a vector and then those of another.
    Deinterleave(Half),
    Compare(Compare),
    /// (boolean, if true, if false)
    Select,
    /// (lane numbers, which wrap; source)
    Permute,
    /// A word: a vector's first lane.
    First,
    /// A word with a bit for each lane in which a boolean holds.
    Bits,
    /// A long of two words, the low one first.
    Join,
    /// The low word of a long.
    Low,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    Low,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Even,
    Down,
    Up,
    ToZero,
}

/// `base + index × stride + displacement`, and then each lane's offset.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub base: Register,
    pub size: Register,
    /// A word, or none. The stride is below 2^31.
    pub index: Register,
    pub stride: u32,
    pub displacement: u32,
    /// It is inside if it would be within `size` with this for its displacement. `None` if it is
    /// known to be inside, which a place with offsets never is.
    pub end: Option<u32>,
    pub offsets: Register,
    /// The bytes of one scalar, which a register has zero-extended.
    pub bytes: u8,
    pub spread: Spread,
}

/// How the lanes of an access lie. From `Near` on, they only say what to try first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    /// One word or long. Its offsets, if any, are one word.
    Scalar,
    /// The same for a whole vector.
    Vector,
    /// Within a vector's length after the first lane.
    Near,
    /// Each four lanes are consecutive words.
    Fours,
    Far,
    /// That of [`Step::MoveRows`].
    Rows,
}

impl Step {
    pub fn result(&self) -> Option<Register> {
        match *self {
            Self::Compute { to, .. }
            | Self::ComputeDoubles { to, .. }
            | Self::Read { to, .. }
            | Self::AddressOf { to, .. }
            | Self::Load { to, .. } => Some(to),
            _ => None,
        }
    }

    pub fn operands(&self) -> impl Iterator<Item = Register> + use<> {
        const NONE: Register = Register::NONE;
        let at = |Place { base, size, index, offsets, .. }, from, lanes| {
            [base, size, index, offsets, from, lanes]
        };
        let all = match *self {
            Self::Compute { from: [a, b, c], .. }
            | Self::ComputeDoubles { from: [a, b, c], .. } => [a, b, c, NONE, NONE, NONE],
            Self::Write { from: a, .. } | Self::Branch { condition: a, .. } => {
                [a, NONE, NONE, NONE, NONE, NONE]
            }
            Self::Load { place, .. } => at(place, NONE, NONE),
            Self::MoveRows { lanes, place, .. } => at(place, NONE, lanes),
            Self::Store { from, lanes, place } => at(place, from, lanes),
            _ => [NONE; 6],
        };
        all.into_iter().filter(|&register| register != NONE)
    }
}
