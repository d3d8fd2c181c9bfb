//! The types and operations of the IR. `evaluate` gives the arithmetic ones their exact meaning.

use serde::{Deserialize, Serialize};

use super::Value;
use super::image::ImageOp;
use super::marks::{Guards, Mark, Suspect};

/// A scalar type. Integers have no sign, addresses are `I64`, and a half float is its `I16` bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Type {
    /// No result.
    Void,
    /// Cannot be in memory.
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Type {
    /// The integer type of this width.
    pub fn int(bits: u32) -> Option<Self> {
        [Self::I8, Self::I16, Self::I32, Self::I64].into_iter().find(|ty| ty.bits() == bits)
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The type of this one's bit pattern.
    pub fn to_int(self) -> Self {
        Self::int(self.bits()).unwrap_or(self)
    }

    /// All of its bits set.
    pub fn mask(self) -> u64 {
        u64::MAX.checked_shr(64 - self.bits()).unwrap_or(0)
    }

    /// `bits` read as a signed number of this width.
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits().max(1);
        (bits << unused) as i64 >> unused
    }
}

/// An operation. Operands are in parentheses; *address* stands for those of an `Address`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// Left behind by a simplification.
    Nop,
    /// These bits, zero-extended.
    Const(u64),
    Input(Input),
    Unary(Unary),
    Binary(Binary),
    /// `FAdd`, `FSub` or `FMul` that may become part of an `Fma`.
    Contractible(Binary),
    Compare(Compare),
    Convert(Convert),
    /// (condition, if true, if false)
    Select,
    /// (a, b, c): a × b + c, rounded once.
    Fma,
    /// `Fma` on a CPU that has it, else a product and a sum.
    MulAdd,

    /// (initial value): declares a variable. Variables last until the `promote` pass.
    Variable,
    /// (variable)
    Get,
    /// (variable, value)
    Set,

    /// Declares this many zeroed bytes of [`Space::Private`]. Only a base can use its result.
    Local(u32),
    /// (address): 0 if outside.
    Load(Access),
    /// (value, address): dropped if outside.
    Store(Access),
    /// (value, comparator, address): the old contents; 0, and no effect, if outside.
    Atomic(Space, Atomic, Ordering),
    /// Orders buffer accesses against those of other workgroups.
    Fence(Ordering),
    /// Waits for every invocation of the workgroup that has not returned.
    Barrier,
    Hint(Hint),
    /// An `I64` counter that never runs backwards.
    Clock,

    /// (descriptors, operands): see [`ImageOp`]. It is lowered before code is generated.
    Image(ImageOp),
    /// (`I32` words): hands a vector to the context's `Callee`, which may access any buffer.
    Call,
    /// (image operation or call): one of its `I32` results, which follow it at once.
    Result(u8),

    /// (whatever the request takes): one of a stage's requests to the code around it, by number.
    /// Linking puts the answer in its place.
    Link(u32),

    /// See [`Mark`]. Like the next, it is removed before code is generated.
    Mark(Mark, Guards),
    /// Its first operand, or zero.
    Suspect(Suspect),

    /// (condition): an `I64` with a bit for each active lane where it holds.
    Ballot,
    /// (value, `I32` lane): that lane's value, or 0 if it is inactive. The lane number wraps.
    Shuffle,
    /// Like `Shuffle`, but an inactive lane gives whatever it has computed. That differs between
    /// tiers unless the value is *settled*, which the `settle` pass sees to.
    Peek,
    /// (value): combines the active lanes' values.
    Scan(Binary, Scan),
    /// The `settle` pass removes these.
    Quad(Quad),

    Block,
    /// (condition)
    If,
    Else,
    /// (the first values of its phis)
    Loop,
    End,
    /// (values for the phis of that region)
    Exit(Value),
    /// Opens a region that normal flow skips. Its phis are its parameters, and an exit to it has
    /// no operands and returns. It holds no barrier, no other routine and no exit to the outside.
    /// After `promote`, only global values cross its boundary, so results pass through a `Local`.
    Routine,
    /// (values for the phis of that routine): runs it with the active lanes, and then goes on with
    /// all of them. The routine has ended before this point, so none is ever active twice.
    Invoke(Value),
    /// Follows a `loop`, `routine` or `end` marker, or another phi.
    Phi,
}

impl Op {
    /// Whether the result depends on the operands alone.
    pub fn is_pure(self) -> bool {
        use Op::*;
        matches!(
            self,
            Const(_)
                | Input(_)
                | Unary(_)
                | Binary(_)
                | Contractible(_)
                | Compare(_)
                | Convert(_)
                | Select
                | Fma
                | MulAdd
                | Load(Access { space: Space::Constant, .. })
                | Suspect(self::Suspect::Division | self::Suspect::Shift)
        )
    }

    /// Whether it must run even if its result is unused.
    pub fn has_effect(self) -> bool {
        use Op::*;
        match self {
            Image(op) => op.action.has_effect(),
            Mark(mark, _) => !mark.is_weak(),
            Quad(quad) => quad == self::Quad::Whole,
            _ => matches!(
                self,
                Set | Store(_)
                    | Atomic(..)
                    | Fence(_)
                    | Barrier
                    | Hint(_)
                    | Call
                    | Link(_)
                    | Invoke(_)
            ),
        }
    }

    /// Whether it changes memory that other threads can see.
    pub fn writes_buffers(self) -> bool {
        use super::image::Action;
        match self {
            Op::Image(op) => matches!(op.action, Action::Write { .. } | Action::Atomic(..)),
            Op::Store(Access { space, .. }) | Op::Atomic(space, ..) => space == Space::Buffer,
            _ => false,
        }
    }

    /// Whether its result may be used anywhere after it, whatever region it stands in.
    pub fn is_global(self) -> bool {
        matches!(self, Op::Const(_) | Op::Input(_) | Op::Local(_) | Op::Variable)
    }

    pub fn opens_region(self) -> bool {
        matches!(self, Op::Block | Op::If | Op::Loop | Op::Routine)
    }

    /// Whether it starts or ends a straight run of code.
    pub fn is_control(self) -> bool {
        self.opens_region() || matches!(self, Op::Else | Op::End | Op::Exit(_))
    }

    /// For a memory access, its space and how many operands come before the address.
    pub fn memory(self) -> Option<(Space, usize)> {
        match self {
            Op::Load(access) => Some((access.space, 0)),
            Op::Store(access) => Some((access.space, 1)),
            Op::Atomic(space, ..) => Some((space, 2)),
            _ => None,
        }
    }

    /// Roughly how many simple instructions it is worth.
    pub fn cost(self) -> u32 {
        use self::Binary::*;
        match self {
            Op::Nop | Op::Const(_) | Op::Input(_) | Op::Convert(Convert::Bitcast) | Op::Phi => 0,
            Op::Block | Op::Else | Op::End | Op::Exit(_) | Op::Mark(..) | Op::Suspect(_) => 0,
            Op::Unary(Unary::Sqrt) | Op::Binary(FDiv) | Op::Load(_) | Op::Store(_) => 4,
            Op::Quad(Quad::Difference { .. }) => 3,
            Op::Image(op) if op.action.has_sampler() => 60,
            Op::Image(_) => 12,
            Op::Link(_) => 30,
            Op::Call | Op::Invoke(_) => 200,
            Op::Binary(UDiv | SDiv | URem | SRem) | Op::Scan(..) | Op::Atomic(..) => 12,
            _ => 1,
        }
    }
}

/// An operation on the 2 × 2 pixels of a fragment shader, whose lanes go left to right and then down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Quad {
    /// From here to the end of the arm, a quad is active as a whole or not at all.
    Whole,
    /// (value): its change along x (axis 0) or y. A coarse one is taken at the quad's first lane.
    Difference { axis: u8, is_coarse: bool },
    /// (condition): whether it holds in all the quad's active lanes. The one use is to leave the
    /// shader, so a quad that is active as a whole may get the answer late.
    All,
}

/// Advice on speed, which changes no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Hint {
    /// The loops around it are not to be unrolled, and the innermost is not to prefetch.
    KeepLoop,
    /// (`I64` host address): lane 0's will be read soon. It need not be valid.
    Prefetch,
}

/// What an invocation is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Input {
    /// The address of the stage's context, which starts with `Resources`.
    Context,
    /// The address of what the kernel's kind is given for each run.
    Arguments,
    /// The address of workgroup memory.
    Shared,
    /// The address of one of `Function::tables`.
    Table(super::TableId),
    /// `WorkgroupId` along axis 0, 1 or 2.
    GroupId(u8),
    /// The first `WorkgroupId` along x that this call of the kernel is not to run.
    RowEnd,
    /// `LocalInvocationIndex`. Consecutive invocations share a subgroup.
    InvocationIndex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unary {
    FNeg,
    FAbs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    CountOnes,
    /// The width, for 0.
    LeadingZeros,
    /// The width, for 0.
    TrailingZeros,
    ReverseBits,
}

impl Unary {
    pub fn is_float(self) -> bool {
        use Unary::*;
        matches!(self, FNeg | FAbs | Sqrt | Floor | Ceil | Trunc | RoundEven)
    }
}

/// Both operands have the type of the result. `And`, `Or` and `Xor` take `Bool` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    UMulHigh,
    SMulHigh,
    /// All four divisions take a divisor of 0 as 1, and wrap on overflow.
    UDiv,
    SDiv,
    URem,
    /// Has the sign of the dividend.
    SRem,
    And,
    Or,
    Xor,
    /// All three shifts take their count modulo the width.
    Shl,
    LShr,
    AShr,
    UMin,
    UMax,
    SMin,
    SMax,
    UAddSat,
    SAddSat,
    /// The dot product of the four bytes of each `I32`: signed, unsigned, and signed by unsigned.
    SDot4,
    UDot4,
    SUDot4,
    /// The dot product of the two signed halves of each `I32`.
    SDot2,
    FAdd,
    FSub,
    FMul,
    FDiv,
    /// `a < b ? a : b`, so `b` if either is NaN.
    FMin,
    /// `a > b ? a : b`, so `b` if either is NaN.
    FMax,
    /// Like `FMin`, but NaN only if both are.
    NMin,
    /// Like `FMax`, but NaN only if both are.
    NMax,
}

impl Binary {
    pub fn is_float(self) -> bool {
        use Binary::*;
        matches!(self, FAdd | FSub | FMul | FDiv | FMin | FMax | NMin | NMax)
    }

    pub fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax | FAdd | FMul)
    }

    /// Where a scan starts from, for the operations that a scan can use.
    pub fn identity(self, ty: Type) -> Option<u64> {
        use Binary::*;
        let float = |value: f64| super::evaluate::float_bits(ty, value);
        Some(match self {
            Add | Or | Xor | UMax | FAdd => 0,
            Mul => 1,
            And | UMin => ty.mask(),
            SMin => ty.mask() >> 1,
            SMax => ty.mask() ^ ty.mask() >> 1,
            FMul => float(1.0),
            NMin => float(f64::INFINITY),
            NMax => float(f64::NEG_INFINITY),
            _ => return None,
        })
    }

    /// What an inactive lane adds to a scan: unlike the identity, it leaves -0 and NaN as they are.
    pub fn neutral(self, ty: Type) -> Option<u64> {
        match self {
            Self::FAdd => Some(super::evaluate::float_bits(ty, -0.0)),
            Self::NMin | Self::NMax => Some(super::evaluate::float_bits(ty, f64::NAN)),
            _ => self.identity(ty),
        }
    }
}

/// Of the float comparisons, only `FNe` holds for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Compare {
    Eq,
    Ne,
    ULt,
    ULe,
    SLt,
    SLe,
    FEq,
    FNe,
    FLt,
    FLe,
}

impl Compare {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FEq | Self::FNe | Self::FLt | Self::FLe)
    }
}

/// Conversions round to nearest even.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Convert {
    /// Also from `Bool`.
    ZeroExtend,
    SignExtend,
    Truncate,
    Bitcast,
    SignedToFloat,
    UnsignedToFloat,
    /// Truncates and saturates; NaN gives 0.
    FloatToSigned,
    /// Truncates and saturates; NaN gives 0.
    FloatToUnsigned,
    /// Between `F32` and `F64`.
    FloatResize,
    /// `I16` to `F32`.
    HalfToFloat,
    /// `F32` to `I16`.
    FloatToHalf,
}

/// Kinds of memory. An access in one never overlaps a store in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Space {
    /// Unchanged while the code runs: descriptors, push constants, uniform buffers, tables.
    Constant,
    /// Seen by other threads.
    Buffer,
    /// Workgroup memory, which one thread owns.
    Shared,
    /// The attachments of the tile that this thread is painting. It outlives the workgroup.
    Tile,
    /// A [`Op::Local`]. Each place in it is only ever accessed at one width.
    Private,
}

impl Space {
    pub const COUNT: usize = Self::Private as usize + 1;

    /// Whether all lanes of a vector reach it, and no other thread does. It has slack at its end.
    pub fn is_of_thread(self) -> bool {
        matches!(self, Self::Shared | Self::Tile)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub space: Space,
    /// Volatile, coherent or made available or visible: it is never moved out of a loop.
    pub volatile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Atomic {
    Load,
    Store,
    Exchange,
    /// Integers only.
    CompareExchange,
    /// `Add`, `Sub`, `And`, `Or`, `Xor`, an integer minimum or maximum, `FAdd`, `NMin` or `NMax`.
    Update(Binary),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    SequentiallyConsistent,
}

/// Which lanes a lane's result combines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scan {
    /// Those of its cluster, whose size is this power of two. Neighbours combine first.
    Reduce(u32),
    /// Itself and those below.
    Inclusive,
    /// Those below.
    Exclusive,
}
