//! Values with operators, so that code which builds IR reads like the formula that it computes.

use std::{fmt, ops};

use super::{Binary, Builder, Compare, Convert, Op, Type, Unary, Value};

/// A value and the builder that it belongs to.
///
/// `+ - *` and negation work on integers and floats, `/` on floats, `& | ^ !` on integers and
/// booleans, and `>>` is logical. Float operators are never contracted: ask with [`Self::mul_add`].
/// A literal operand takes the type of the other side.
#[derive(Clone, Copy)]
pub struct Expr<'b> {
    builder: &'b Builder,
    value: Value,
}

/// An [`Expr`] or a literal.
pub trait Operand<'b>: Copy {
    /// The value, with the type `ty` if it is a literal.
    fn to_expr(self, builder: &'b Builder, ty: Type) -> Expr<'b>;

    /// Its type, unless it is a literal.
    fn own_type(self) -> Option<Type> {
        None
    }
}

impl<'b> Operand<'b> for Expr<'b> {
    fn to_expr(self, _: &'b Builder, _: Type) -> Self {
        self
    }

    fn own_type(self) -> Option<Type> {
        Some(self.ty())
    }
}

macro_rules! literals {
    ($($literal:ty),*) => {$(
        impl<'b> Operand<'b> for $literal {
            fn to_expr(self, builder: &'b Builder, ty: Type) -> Expr<'b> {
                match ty.is_float() {
                    true => builder.float(ty, self as f64),
                    false => builder.constant(ty, self as i128 as u64),
                }
            }
        }
    )*};
}
literals!(i32, u32, u64, f64);

macro_rules! methods {
    (unary: $($name:ident $op:ident),*) => {$(
        pub fn $name(self) -> Self {
            self.builder.push(Op::Unary(Unary::$op), self.ty(), &[self])
        }
    )*};
    (binary: $($name:ident $op:ident),*) => {$(
        pub fn $name(self, other: impl Operand<'b>) -> Self {
            self.binary(Binary::$op, other)
        }
    )*};
    (order: $($less:ident $greater:ident $op:ident),*) => {$(
        pub fn $less(self, other: impl Operand<'b>) -> Self {
            self.compare(Compare::$op, other)
        }

        pub fn $greater(self, other: impl Operand<'b>) -> Self {
            self.like(other).compare(Compare::$op, self)
        }
    )*};
    (convert: $($name:ident $op:ident),*) => {$(
        pub fn $name(self, to: Type) -> Self {
            self.convert(Convert::$op, to)
        }
    )*};
}

impl<'b> Expr<'b> {
    pub(super) fn new(builder: &'b Builder, value: Value) -> Self {
        Self { builder, value }
    }

    pub fn builder(self) -> &'b Builder {
        self.builder
    }

    pub fn value(self) -> Value {
        self.value
    }

    pub fn ty(self) -> Type {
        self.builder.with(|w| w.function[self.value].ty)
    }

    /// Its bits, if it is known to be a constant already.
    pub fn constant(self) -> Option<u64> {
        self.builder.with(|w| w.function.constant(self.value))
    }

    /// `other`, with this value's type if it is a literal.
    pub fn like(self, other: impl Operand<'b>) -> Self {
        other.to_expr(self.builder, self.ty())
    }

    pub fn binary(self, op: Binary, other: impl Operand<'b>) -> Self {
        self.builder.push(Op::Binary(op), self.ty(), &[self, self.like(other)])
    }

    /// `FAdd`, `FSub` or `FMul` that the compiler may fuse with its neighbour.
    pub fn contractible(self, op: Binary, other: impl Operand<'b>) -> Self {
        self.builder.push(Op::Contractible(op), self.ty(), &[self, self.like(other)])
    }

    pub fn compare(self, op: Compare, other: impl Operand<'b>) -> Self {
        self.builder.push(Op::Compare(op), Type::Bool, &[self, self.like(other)])
    }

    pub fn convert(self, op: Convert, to: Type) -> Self {
        self.builder.push(Op::Convert(op), to, &[self])
    }

    methods!(unary: abs FAbs, sqrt Sqrt, floor Floor, ceil Ceil, trunc Trunc, round_even RoundEven,
        count_ones CountOnes, leading_zeros LeadingZeros, trailing_zeros TrailingZeros,
        reverse_bits ReverseBits);
    methods!(binary: udiv UDiv, sdiv SDiv, urem URem, srem SRem, sar AShr, umin UMin, umax UMax,
        smin SMin, smax SMax, min FMin, max FMax);
    methods!(order: lt gt FLt, le ge FLe, ult ugt ULt, ule uge ULe, slt sgt SLt, sle sge SLe);
    methods!(convert: bitcast Bitcast, signed_to_float SignedToFloat,
        unsigned_to_float UnsignedToFloat, float_to_signed FloatToSigned,
        float_to_unsigned FloatToUnsigned, resize_float FloatResize);

    /// Equality of integers, booleans or floats.
    pub fn eq(self, other: impl Operand<'b>) -> Self {
        self.compare(if self.ty().is_float() { Compare::FEq } else { Compare::Eq }, other)
    }

    /// The opposite of [`Self::eq`], so it holds for NaN.
    pub fn ne(self, other: impl Operand<'b>) -> Self {
        !self.eq(other)
    }

    /// Chooses by this boolean. Between two literals, the result is an `I32`.
    pub fn select(self, if_true: impl Operand<'b>, if_false: impl Operand<'b>) -> Self {
        let b = self.builder;
        let ty = if_true.own_type().or(if_false.own_type()).unwrap_or(Type::I32);
        b.push(Op::Select, ty, &[self, if_true.to_expr(b, ty), if_false.to_expr(b, ty)])
    }

    /// `self × factor + addend`, always rounded once, which is slow on a CPU without FMA.
    pub fn fma(self, factor: impl Operand<'b>, addend: impl Operand<'b>) -> Self {
        self.builder.push(Op::Fma, self.ty(), &[self, self.like(factor), self.like(addend)])
    }

    /// `self × factor + addend`, rounded once on a CPU with FMA and twice on others.
    pub fn mul_add(self, factor: impl Operand<'b>, addend: impl Operand<'b>) -> Self {
        self.builder.push(Op::MulAdd, self.ty(), &[self, self.like(factor), self.like(addend)])
    }

    /// Its bit pattern, as an integer.
    pub fn bits(self) -> Self {
        self.bitcast(self.ty().to_int())
    }

    /// Truncates or zero-extends an integer or a boolean.
    pub fn resize_unsigned(self, to: Type) -> Self {
        self.resize(Convert::ZeroExtend, to)
    }

    /// Truncates or sign-extends an integer.
    pub fn resize_signed(self, to: Type) -> Self {
        self.resize(Convert::SignExtend, to)
    }

    fn resize(self, extend: Convert, to: Type) -> Self {
        self.convert(if to.bits() < self.ty().bits() { Convert::Truncate } else { extend }, to)
    }

    /// From the `I16` bits of a half float to `F32`.
    pub fn half_to_float(self) -> Self {
        self.convert(Convert::HalfToFloat, Type::F32)
    }

    /// From `F32` to the `I16` bits of the nearest half float.
    pub fn float_to_half(self) -> Self {
        self.convert(Convert::FloatToHalf, Type::I16)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $integer:ident $float:ident),*) => {$(
        impl<'b, T: Operand<'b>> ops::$trait<T> for Expr<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                let op = [Binary::$integer, Binary::$float][usize::from(self.ty().is_float())];
                self.binary(op, other)
            }
        }

        operators!(literal first: $trait $method f64);
        operators!(literal first: $trait $method i32);
    )*};
    (literal first: $trait:ident $method:ident $literal:ty) => {
        impl<'b> ops::$trait<Expr<'b>> for $literal {
            type Output = Expr<'b>;

            fn $method(self, other: Expr<'b>) -> Expr<'b> {
                other.like(self).$method(other)
            }
        }
    };
}
operators!(Add add Add FAdd, Sub sub Sub FSub, Mul mul Mul FMul, Div div FDiv FDiv,
    BitAnd bitand And And, BitOr bitor Or Or, BitXor bitxor Xor Xor, Shl shl Shl Shl,
    Shr shr LShr LShr);

impl ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        match self.ty().is_float() {
            true => self.builder.push(Op::Unary(Unary::FNeg), self.ty(), &[self]),
            false => self.like(0u32).binary(Binary::Sub, self),
        }
    }
}

impl ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.binary(Binary::Xor, u64::MAX)
    }
}

impl fmt::Debug for Expr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.value)
    }
}
