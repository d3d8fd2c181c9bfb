//! Types, values and blocks: handles that are valid while their module is borrowed.

use std::marker::PhantomData;

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMIntPredicate, LLVMTypeKind};

use super::Module;

macro_rules! handles {
    ($($name:ident($raw:ty);)*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name<'m>(pub(super) $raw, PhantomData<&'m Module>);

        impl $name<'_> {
            pub(super) fn new(raw: $raw) -> Self {
                Self(raw, PhantomData)
            }
        }
    )*};
}
handles! {
    Type(LLVMTypeRef);
    Value(LLVMValueRef);
    Block(LLVMBasicBlockRef);
}

/// Calls LLVM with handles, all of which are live for as long as they can be named.
macro_rules! llvm {
    ($call:expr) => {
        // SAFETY: the handles' lifetimes keep their context alive, and each pointer to a list or a
        // string is only read, during the call.
        unsafe { $call }
    };
}
pub(super) use llvm;

impl Module {
    pub fn int_type(&self, bits: u32) -> Type<'_> {
        Type::new(llvm!(LLVMIntTypeInContext(self.context, bits)))
    }

    /// The float type of 16, 32 or 64 bits.
    pub fn float_type(&self, bits: u32) -> Type<'_> {
        Type::new(match bits {
            16 => llvm!(LLVMHalfTypeInContext(self.context)),
            32 => llvm!(LLVMFloatTypeInContext(self.context)),
            _ => llvm!(LLVMDoubleTypeInContext(self.context)),
        })
    }

    pub fn pointer_type(&self) -> Type<'_> {
        Type::new(llvm!(LLVMPointerTypeInContext(self.context, 0)))
    }
}

impl<'m> Type<'m> {
    pub(super) fn list(types: &[Self]) -> *mut LLVMTypeRef {
        types.as_ptr().cast_mut().cast()
    }

    /// A vector of this scalar type.
    pub fn vector(self, lanes: u32) -> Self {
        Self::new(llvm!(LLVMVectorType(self.0, lanes)))
    }

    /// `None` for a scalar.
    pub fn lanes(self) -> Option<u32> {
        (self.kind() == LLVMTypeKind::LLVMVectorTypeKind).then(|| llvm!(LLVMGetVectorSize(self.0)))
    }

    /// The type of one lane; a scalar is its own.
    pub fn element(self) -> Self {
        self.lanes().map_or(self, |_| Self::new(llvm!(LLVMGetElementType(self.0))))
    }

    /// `element`, with as many lanes as this type has.
    pub fn with_element(self, element: Self) -> Self {
        self.lanes().map_or(element, |lanes| element.vector(lanes))
    }

    /// The integer type of this width, with as many lanes as this type has.
    pub fn with_int(self, bits: u32) -> Self {
        self.with_element(Self::new(llvm!(LLVMIntTypeInContext(LLVMGetTypeContext(self.0), bits))))
    }

    /// The width of one lane.
    pub fn element_bits(self) -> u32 {
        match self.element().kind() {
            LLVMTypeKind::LLVMIntegerTypeKind => llvm!(LLVMGetIntTypeWidth(self.element().0)),
            LLVMTypeKind::LLVMHalfTypeKind => 16,
            LLVMTypeKind::LLVMFloatTypeKind => 32,
            _ => 64,
        }
    }

    pub fn bytes(self) -> u32 {
        self.element_bits().div_ceil(8) * self.lanes().unwrap_or(1)
    }

    pub fn zero(self) -> Value<'m> {
        Value::new(llvm!(LLVMConstNull(self.0)))
    }

    pub fn ones(self) -> Value<'m> {
        Value::new(llvm!(LLVMConstAllOnes(self.0)))
    }

    /// The constant with this bit pattern, cut to size, in every lane.
    pub fn constant(self, bits: u64) -> Value<'m> {
        match self.lanes() {
            Some(lanes) => self.element().constants((0..lanes).map(|_| bits)),
            None => {
                let width = self.element_bits();
                let bits = bits & u64::MAX >> 64u32.saturating_sub(width);
                Value::new(llvm!(LLVMConstBitCast(
                    LLVMConstInt(self.with_int(width).0, bits, 0),
                    self.0
                )))
            }
        }
    }

    /// The integer with these 64-bit words, lowest first.
    pub fn wide_constant(self, words: &[u64]) -> Value<'m> {
        Value::new(llvm!(LLVMConstIntOfArbitraryPrecision(
            self.0,
            words.len() as u32,
            words.as_ptr()
        )))
    }

    /// A vector of this scalar type with these bit patterns.
    pub fn constants(self, lanes: impl IntoIterator<Item = u64>) -> Value<'m> {
        let lanes: Vec<Value> = lanes.into_iter().map(|bits| self.constant(bits)).collect();
        Value::new(llvm!(LLVMConstVector(Value::list(&lanes), lanes.len() as u32)))
    }

    fn kind(self) -> LLVMTypeKind {
        llvm!(LLVMGetTypeKind(self.0))
    }
}

impl<'m> Value<'m> {
    pub(super) fn list(values: &[Self]) -> *mut LLVMValueRef {
        values.as_ptr().cast_mut().cast()
    }

    pub fn ty(self) -> Type<'m> {
        Type::new(llvm!(LLVMTypeOf(self.0)))
    }

    /// The constant of this value's type with these bits in every lane.
    pub fn like(self, bits: u64) -> Self {
        self.ty().constant(bits)
    }

    pub fn is_constant(self) -> bool {
        llvm!(LLVMIsConstant(self.0)) != 0
    }

    /// `x`, if this is the comparison `x < 0` of signed integers.
    pub fn tested_for_sign(self) -> Option<Self> {
        let is_less = !llvm!(LLVMIsAICmpInst(self.0)).is_null()
            && llvm!(LLVMGetICmpPredicate(self.0)) == LLVMIntPredicate::LLVMIntSLT;
        let operand = |index| Self::new(llvm!(LLVMGetOperand(self.0, index)));
        is_less.then(|| [0, 1].map(operand)).filter(|[x, y]| *y == x.like(0)).map(|[x, _]| x)
    }

    /// Its bits, if it is a constant integer of at most 64 bits.
    pub fn to_integer(self) -> Option<u64> {
        let is_integer = !llvm!(LLVMIsAConstantInt(self.0)).is_null();
        (is_integer && self.ty().element_bits() <= 64)
            .then(|| llvm!(LLVMConstIntGetZExtValue(self.0)))
    }
}

impl Block<'_> {
    pub fn is_terminated(self) -> bool {
        !llvm!(LLVMGetBasicBlockTerminator(self.0)).is_null()
    }
}
